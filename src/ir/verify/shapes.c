/* Sources, and operations that rearrange elements. */
#include "base/arith.h"
#include "ir/verify/rules.h"

#include <stdlib.h>

static Status require_rearranged(const Check *check, const Shape *shape)
{
    return require_result(check, 0, shaped(operand_type(check, 0).element, shape));
}

static Status require_same_element(const Check *check)
{
    Shape shape = shape_of(result_type(check, 0));
    return require_rearranged(check, &shape);
}

Status verify_constant(const Check *check)
{
    const Attr *value = attrs_find(check->node->attrs, KEY_VALUE);
    REQUIRE(check, value, "`value` is missing");
    return require_result(check, 0, value->literal.type);
}

Status verify_iota(const Check *check)
{
    return require_axis(check, KEY_IOTA_DIMENSION, result_type(check, 0).rank);
}

Status verify_broadcast(const Check *check)
{
    Type operand = operand_type(check, 0), result = result_type(check, 0);
    TRY(require_length(check, KEY_BROADCAST_DIMENSIONS, operand.rank));
    TRY(require_axes(check, KEY_BROADCAST_DIMENSIONS, result.rank, &(AxisSet){0}));
    Ints axes = node_ints(check->node, KEY_BROADCAST_DIMENSIONS);
    for (int d = 0; d < operand.rank; d++)
        REQUIRE(check, operand.dims[d] == 1 || operand.dims[d] == result.dims[axes.items[d]],
                "cannot broadcast axis %d from extent %" PRId64 " to %" PRId64, d, operand.dims[d],
                result.dims[axes.items[d]]);
    return require_same_element(check);
}

Status verify_reshape(const Check *check)
{
    int64_t from = type_count(operand_type(check, 0)), to = type_count(result_type(check, 0));
    REQUIRE(check, from == to, "cannot turn %" PRId64 " elements into %" PRId64, from, to);
    return require_same_element(check);
}

Status verify_transpose(const Check *check)
{
    Type operand = operand_type(check, 0);
    TRY(require_length(check, KEY_PERMUTATION, operand.rank));
    TRY(require_axes(check, KEY_PERMUTATION, operand.rank, &(AxisSet){0}));
    Shape shape = {0};
    FOR_EACH (axis, node_ints(check->node, KEY_PERMUTATION))
        shape_add(&shape, operand.dims[axis]);
    return require_rearranged(check, &shape);
}

Status verify_reverse(const Check *check)
{
    TRY(require_axes(check, KEY_DIMENSIONS, operand_type(check, 0).rank, &(AxisSet){0}));
    return require_result(check, 0, operand_type(check, 0));
}

Status verify_slice(const Check *check)
{
    const Node *node = check->node;
    Type operand = operand_type(check, 0);
    TRY(require_length(check, KEY_START_INDICES, operand.rank));
    TRY(require_length(check, KEY_LIMIT_INDICES, operand.rank));
    TRY(require_length(check, KEY_STRIDES, operand.rank));
    TRY(require_items_in(check, KEY_STRIDES, 1, MAX_ELEMENTS));
    Shape shape = {0};
    int64_t reach = 1;
    for (int d = 0; d < operand.rank; d++) {
        int64_t start = node_ints(node, KEY_START_INDICES).items[d];
        int64_t limit = node_ints(node, KEY_LIMIT_INDICES).items[d];
        int64_t stride = node_ints(node, KEY_STRIDES).items[d];
        REQUIRE(check, 0 <= start && start <= limit && limit <= operand.dims[d],
                "%" PRId64 ":%" PRId64 " is not a range within axis %d", start, limit, d);
        TRY(require_reach(check, &reach, max_i64(stride, operand.dims[d])));
        shape_add(&shape, ceil_div(limit - start, stride));
    }
    return require_rearranged(check, &shape);
}

Status verify_pad(const Check *check)
{
    static const Key keys[] = {KEY_EDGE_PADDING_LOW, KEY_EDGE_PADDING_HIGH, KEY_INTERIOR_PADDING};
    const Node *node = check->node;
    Type operand = operand_type(check, 0);
    TRY(require_operand(check, 1, type_scalar(operand.element)));
    for (int k = 0; k < COUNT_OF(keys); k++) {
        TRY(require_length(check, keys[k], operand.rank));
        TRY(require_items_in(check, keys[k], keys[k] == KEY_INTERIOR_PADDING ? 0 : -MAX_ELEMENTS,
                             MAX_ELEMENTS));
    }
    Shape shape = {0};
    int64_t reach = 1;
    for (int d = 0; d < operand.rank; d++) {
        int64_t low = node_ints(node, KEY_EDGE_PADDING_LOW).items[d];
        int64_t high = node_ints(node, KEY_EDGE_PADDING_HIGH).items[d];
        int64_t step = node_ints(node, KEY_INTERIOR_PADDING).items[d] + 1;
        int64_t spread = dilated_extent(operand.dims[d], step);
        TRY(require_reach(check, &reach, max_i64(spread, step) + llabs(low) + llabs(high)));
        REQUIRE(check, low + spread + high >= 0, "the padding removes more than all of axis %d", d);
        shape_add(&shape, low + spread + high);
    }
    return require_rearranged(check, &shape);
}

Status verify_concatenate(const Check *check)
{
    REQUIRE(check, check->node->operands.count, "expected at least 1 operand");
    Type first = operand_type(check, 0);
    TRY(require_axis(check, KEY_DIMENSION, first.rank));
    int64_t axis = node_int(check->node, KEY_DIMENSION), total = 0;
    Shape shape = shape_of(first);
    for (int at = 0; at < check->node->operands.count; at++) {
        Type piece = operand_type(check, at);
        if (piece.rank == first.rank)
            shape.dims[axis] = piece.dims[axis];
        TRY(require_operand(check, at, shaped(first.element, &shape)));
        total = min_i64(total + shape.dims[axis], MAX_ELEMENTS + 1);
    }
    shape.dims[axis] = total;
    return require_rearranged(check, &shape);
}

/* The operands from `first` on are one scalar index for each axis of operand 0. */
static Status require_start_indices(const Check *check, int first)
{
    int count = check->node->operands.count;
    TRY(require_count(check, "operand", count, first + (count ? operand_type(check, 0).rank : 0)));
    for (int at = first; at < count; at++) {
        Element element = operand_type(check, first).element;
        REQUIRE(check, element_is(element, CLASS_INTEGER), "start indices should be integers");
        TRY(require_operand(check, at, type_scalar(element)));
    }
    return OK;
}

static Status require_fits_operand(const Check *check, const char *what, const Shape *part)
{
    Type operand = operand_type(check, 0);
    REQUIRE(check, part->rank == operand.rank, "the %s should have rank %d", what, operand.rank);
    for (int d = 0; d < operand.rank; d++)
        REQUIRE(check, part->dims[d] >= 0 && part->dims[d] <= operand.dims[d],
                "the %s's extent %" PRId64 " does not fit axis %d", what, part->dims[d], d);
    return OK;
}

Status verify_dynamic_slice(const Check *check)
{
    TRY(require_start_indices(check, 1));
    TRY(require_length(check, KEY_SLICE_SIZES, operand_type(check, 0).rank));
    Shape shape = {0};
    FOR_EACH (size, node_ints(check->node, KEY_SLICE_SIZES))
        shape_add(&shape, size);
    TRY(require_fits_operand(check, "slice", &shape));
    return require_rearranged(check, &shape);
}

Status verify_dynamic_update_slice(const Check *check)
{
    TRY(require_start_indices(check, 2));
    Shape update = shape_of(operand_type(check, 1));
    TRY(require_operand(check, 1, shaped(operand_type(check, 0).element, &update)));
    TRY(require_fits_operand(check, "update", &update));
    return require_result(check, 0, operand_type(check, 0));
}

Status verify_get_dimension_size(const Check *check)
{
    TRY(require_axis(check, KEY_DIMENSION, operand_type(check, 0).rank));
    return require_result(check, 0, type_scalar(ELEMENT_I32));
}

/* Below, shapes are operands. Whoever learns their values must hold them against the result. */

Status require_index_list(const Check *check, int index, int length)
{
    Type list = operand_type(check, index);
    REQUIRE(check,
            element_is(list.element, CLASS_INTEGER) && list.rank == 1 && list.dims[0] == length,
            "operand %d should be a list of %d integers", index, length);
    return OK;
}

Status verify_dynamic_iota(const Check *check)
{
    TRY(require_index_list(check, 0, result_type(check, 0).rank));
    return verify_iota(check);
}

Status verify_dynamic_broadcast(const Check *check)
{
    TRY(require_index_list(check, 1, result_type(check, 0).rank));
    return verify_broadcast(check);
}

Status verify_dynamic_reshape(const Check *check)
{
    TRY(require_index_list(check, 1, result_type(check, 0).rank));
    return verify_reshape(check);
}

/* The operands from `first` on have one integer for each axis. */
static Status require_axis_lists(const Check *check, int first)
{
    int rank = operand_type(check, 0).rank;
    for (int at = first; at < check->node->operands.count; at++)
        TRY(require_index_list(check, at, rank));
    REQUIRE(check, result_type(check, 0).rank == rank, "the result should have rank %d", rank);
    return require_same_element(check);
}

Status verify_real_dynamic_slice(const Check *check)
{
    TRY(require_axis_lists(check, 1));
    Shape shape = shape_of(result_type(check, 0));
    return require_fits_operand(check, "slice", &shape);
}

Status verify_dynamic_pad(const Check *check)
{
    TRY(require_operand(check, 1, type_scalar(operand_type(check, 0).element)));
    return require_axis_lists(check, 2);
}
