/* Gather and scatter. Both relate three tensors: a table, the indices into it, and the windows that
 * are read or written there (gather's result, scatter's updates). */
#include "ir/verify/rules.h"
#include "ir/window_keys.h"

typedef struct Indexing {
    const WindowKeys *keys;
    Type table, indices, windows;
    AxisSet window_axes; /* of the windows */
    AxisSet unit_axes;   /* of the table: those that a window does not extend along */
} Indexing;

static Status require_batch_axes(const Check *check, const Indexing *indexing, AxisSet vector_axis)
{
    const WindowKeys *keys = indexing->keys;
    Ints of_table = node_ints(check->node, keys->operand_batching);
    Ints of_indices = node_ints(check->node, keys->indices_batching);
    TRY(require_length(check, keys->indices_batching, of_table.count));
    TRY(require_axes(check, keys->indices_batching, indexing->indices.rank, &vector_axis));
    for (int at = 0; at < of_table.count; at++)
        REQUIRE(check,
                indexing->table.dims[of_table.items[at]] ==
                    indexing->indices.dims[of_indices.items[at]],
                "batching axis %" PRId64 " of the operand and %" PRId64
                " of the indices differ in extent",
                of_table.items[at], of_indices.items[at]);
    return OK;
}

/* Checks all but the extents of a window, and fills the sets of axes. */
static Status require_indexing(const Check *check, Indexing *indexing)
{
    const WindowKeys *keys = indexing->keys;
    Type table = indexing->table, indices = indexing->indices, windows = indexing->windows;
    REQUIRE(check, element_is(indices.element, CLASS_INTEGER), "the indices should be integers");
    TRY(require_range(check, KEY_INDEX_VECTOR_DIM, 0, indices.rank));
    int vector_axis = (int)node_int(check->node, KEY_INDEX_VECTOR_DIM);
    int64_t vector_length = vector_axis < indices.rank ? indices.dims[vector_axis] : 1;
    REQUIRE(check, node_ints(check->node, keys->index_map).count == vector_length,
            "`%s` should have length %" PRId64 ", as an index has", key_name(keys->index_map),
            vector_length);

    TRY(require_sorted_axes(check, keys->operand_batching, table.rank, &indexing->unit_axes));
    TRY(require_axes(check, keys->index_map, table.rank, &(AxisSet){indexing->unit_axes}));
    TRY(require_sorted_axes(check, keys->collapsed, table.rank, &indexing->unit_axes));
    TRY(require_batch_axes(check, indexing, (AxisSet)1 << vector_axis));
    TRY(require_length(check, keys->window,
                       table.rank - __builtin_popcountll(indexing->unit_axes)));
    TRY(require_sorted_axes(check, keys->window, windows.rank, &indexing->window_axes));

    Shape expected = {0}, actual = {0};
    shape_add_others(&expected, indices, (AxisSet)1 << vector_axis);
    shape_add_others(&actual, windows, indexing->window_axes);
    REQUIRE(check, type_same_shape(shaped(ELEMENT_BOOL, &actual), shaped(ELEMENT_BOOL, &expected)),
            "the axes outside `%s` should have the shape of the batch of indices",
            key_name(keys->window));
    return OK;
}

/* The extent of a window along each axis of the table. */
static Shape window_shape(const Check *check, const Indexing *indexing)
{
    Ints axes = node_ints(check->node, indexing->keys->window);
    Shape shape = {0};
    for (int d = 0, next = 0; d < indexing->table.rank; d++)
        shape_add(&shape, has_axis(indexing->unit_axes, d)
                              ? 1
                              : indexing->windows.dims[axes.items[next++]]);
    return shape;
}

static Status require_windows_fit(const Check *check, const Indexing *indexing)
{
    Shape window = window_shape(check, indexing);
    for (int d = 0; d < window.rank; d++)
        REQUIRE(check,
                has_axis(indexing->unit_axes, d) || window.dims[d] <= indexing->table.dims[d],
                "a window of extent %" PRId64 " does not fit axis %d", window.dims[d], d);
    return OK;
}

static Status refuse_empty_slice(const Check *check)
{
    return fail(check->error, ERR_UNSUPPORTED, "an empty slice cannot fill a result that is not");
}

static Status require_gather(const Check *check, Indexing *indexing)
{
    *indexing = (Indexing){&gather_keys, operand_type(check, 0), operand_type(check, 1),
                           .windows = result_type(check, 0)};
    TRY(require_result(check, 0, type_with_element(indexing->windows, indexing->table.element)));
    TRY(require_indexing(check, indexing));
    TRY(require_windows_fit(check, indexing));
    if (type_count(indexing->windows) && !type_count(indexing->table))
        return refuse_empty_slice(check);
    return OK;
}

Status verify_gather(const Check *check)
{
    Indexing indexing;
    TRY(require_gather(check, &indexing));
    TRY(require_length(check, KEY_SLICE_SIZES, indexing.table.rank));
    Shape window = window_shape(check, &indexing);
    for (int d = 0; d < window.rank; d++) {
        int64_t size = node_ints(check->node, KEY_SLICE_SIZES).items[d];
        bool is_empty_unit = size == 0 && has_axis(indexing.unit_axes, d);
        if (is_empty_unit && type_count(indexing.windows))
            return refuse_empty_slice(check);
        REQUIRE(check, size == window.dims[d] || is_empty_unit,
                "`slice_sizes` holds %" PRId64 " for axis %d, but the result has %" PRId64, size, d,
                window.dims[d]);
        REQUIRE(check, size <= indexing.table.dims[d],
                "a window of extent %" PRId64 " does not fit axis %d", size, d);
    }
    return OK;
}

Status verify_dynamic_gather(const Check *check)
{
    TRY(require_index_list(check, 2, operand_type(check, 0).rank));
    return require_gather(check, &(Indexing){0});
}

Status verify_scatter(const Check *check)
{
    const Node *node = check->node;
    int count = node->results.count;
    REQUIRE(check, count, "expected at least 1 result");
    TRY(require_count(check, "operand", node->operands.count, 2 * count + 1));
    Indexing indexing = {&scatter_keys, operand_type(check, 0), operand_type(check, count),
                         .windows = operand_type(check, count + 1)};
    TRY(require_same_shapes(check, 0, count));
    TRY(require_indexing(check, &indexing));
    TRY(require_windows_fit(check, &indexing));
    TRY(require_combiner(check, 0, values_span(node->operands, 0, count)));
    for (int at = 0; at < count; at++) {
        TRY(require_operand(check, count + 1 + at,
                            type_with_element(indexing.windows, operand_type(check, at).element)));
        TRY(require_result(check, at,
                           type_with_element(indexing.table, combined_element(check, 0, at))));
    }
    return OK;
}
