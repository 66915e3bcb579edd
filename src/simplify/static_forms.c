/* Operations whose meaning is settled before the program runs: shapes given as values, and talk
 * between devices when there is just one. A shape that contradicts the result's type is left for
 * the evaluator to report. */
#include "ir/foreign.h"
#include "simplify/rewriter.h"

#include <string.h>

/* Reads `count` integers from `first` on, `step` apart. */
static bool read_integers(Rewriter *r, Value *value, int first, int step, int count, Dims *dims)
{
    Literal literal;
    *dims = (Dims){0};
    if (count && (first + (count - 1) * step >= type_count(value->type) ||
                  !evaluate_value(r, value, &literal)))
        return false;
    for (int at = 0; at < count; at++) {
        int64_t item = load_index(value->type.element, literal_at(&literal, first + at * step));
        if (item < -MAX_ELEMENTS || item > MAX_ELEMENTS)
            return false;
        dims_push(dims, item);
    }
    return true;
}

/* An operand that holds an integer for each axis of the first. */
static bool read_axes(Rewriter *r, const Node *node, int operand, Dims *dims)
{
    int rank = node_operand(node, 0)->type.rank;
    return read_integers(r, node_operand(node, operand), 0, 1, rank, dims);
}

static bool has_stated_shape(Rewriter *r, const Node *node)
{
    Type type = only_result(node)->type;
    Dims shape;
    return read_integers(r, vec_last(node->operands), 0, 1, type.rank, &shape) &&
           type_same_shape(type, (Type){.rank = shape.count, .dims = shape.items});
}

static Value *static_slice(Rewriter *r, const Node *node)
{
    Value *x = node_operand(node, 0);
    Dims starts, limits, strides, sizes = shape_of(only_result(node));
    if (!read_axes(r, node, 1, &starts) || !read_axes(r, node, 2, &limits) ||
        !read_axes(r, node, 3, &strides))
        return NULL;
    FOR_EACH (size, sizes) {
        int64_t start = starts.items[size_at], limit = limits.items[size_at];
        int64_t stride = strides.items[size_at];
        if (start < 0 || limit <= start || limit > x->type.dims[size_at] || stride < 1 ||
            (limit - start - 1) / stride + 1 != size)
            return NULL;
    }
    return build_slice(&r->builder, x, starts, sizes, strides);
}

/* The extent that `count` elements cover when they lie `step` apart, or -1 if that is absurd. */
static int64_t checked_span(int64_t count, int64_t step)
{
    if (step < 1 || (count > 1 && step > MAX_ELEMENTS / (count - 1)))
        return -1;
    return count ? (count - 1) * step + 1 : 0;
}

static Value *static_pad(Rewriter *r, const Node *node)
{
    Value *x = node_operand(node, 0);
    Dims low, high, interior;
    if (!read_axes(r, node, 2, &low) || !read_axes(r, node, 3, &high) ||
        !read_axes(r, node, 4, &interior))
        return NULL;
    for (int d = 0; d < x->type.rank; d++) {
        int64_t span = checked_span(x->type.dims[d], interior.items[d] + 1);
        if (span < 0 || low.items[d] + span + high.items[d] != only_result(node)->type.dims[d])
            return NULL;
    }
    return build_pad(&r->builder, x, node_operand(node, 1), low, high, interior);
}

static Value *build_as(Builder *b, Op op, const Node *node, Attr attr)
{
    Node *copy = draft_like(b, node, node->operands.items, 2);
    copy->op = op;
    draft_attr(b, copy, attr);
    return build_result(b, copy, only_result(node)->type.element, shape_of(only_result(node)));
}

static Value *static_gather(Rewriter *r, const Node *node)
{
    Builder *b = &r->builder;
    AxisSet hidden = axis_set(node_dims(node, KEY_COLLAPSED_SLICE_DIMS)) |
                     axis_set(node_dims(node, KEY_OPERAND_BATCHING_DIMS));
    Dims sizes, offsets = node_dims(node, KEY_OFFSET_DIMS);
    if (!read_axes(r, node, 2, &sizes))
        return NULL;
    FOR_EACH (size, sizes) {
        int64_t expected =
            has_axis(hidden, size_at)
                ? 1
                : only_result(node)->type.dims[offsets.items[axis_position(~hidden, size_at)]];
        if (size != expected || size > node_operand(node, 0)->type.dims[size_at])
            return NULL;
    }
    return build_as(b, OP_GATHER, node,
                    attr_ints(b->module->arena, KEY_SLICE_SIZES, sizes.items, sizes.count));
}

static Value *static_convolution(Rewriter *r, const Node *node)
{
    Dims low, high, inputs = node_dims(node, KEY_INPUT_SPATIAL_DIMENSIONS);
    if (!read_integers(r, node_operand(node, 2), 0, 2, inputs.count, &low) ||
        !read_integers(r, node_operand(node, 2), 1, 2, inputs.count, &high))
        return NULL;
    int64_t padding[2 * MAX_RANK];
    for (int at = 0; at < inputs.count; at++) {
        int64_t kernel_axis = node_int_at(node, KEY_KERNEL_SPATIAL_DIMENSIONS, at, 0);
        int64_t output_axis = node_int_at(node, KEY_OUTPUT_SPATIAL_DIMENSIONS, at, 0);
        int64_t input = checked_span(node_operand(node, 0)->type.dims[inputs.items[at]],
                                     node_int_at(node, KEY_LHS_DILATION, at, 1));
        int64_t window = checked_span(node_operand(node, 1)->type.dims[kernel_axis],
                                      node_int_at(node, KEY_RHS_DILATION, at, 1));
        int64_t slack = low.items[at] + input + high.items[at] - window;
        if (input < 0 || window < 0 || slack < 0 ||
            slack / node_int_at(node, KEY_WINDOW_STRIDES, at, 1) + 1 !=
                only_result(node)->type.dims[output_axis])
            return NULL;
        padding[2 * at] = low.items[at];
        padding[2 * at + 1] = high.items[at];
    }
    return build_as(&r->builder, OP_CONVOLUTION, node,
                    attr_ints(r->builder.module->arena, KEY_PADDING, padding, 2 * inputs.count));
}

Value *make_static(Rewriter *r, Node *node)
{
    Builder *b = &r->builder;
    Value *x = node_operand(node, 0);
    Type type = only_result(node)->type;
    switch (node->op) {
    case OP_GET_DIMENSION_SIZE:
        return build_integer(b, type, x->type.dims[node_int(node, KEY_DIMENSION)]);
    case OP_REAL_DYNAMIC_SLICE: return static_slice(r, node);
    case OP_DYNAMIC_PAD: return static_pad(r, node);
    case OP_DYNAMIC_GATHER: return static_gather(r, node);
    case OP_DYNAMIC_CONV: return static_convolution(r, node);
    default: break;
    }
    if (!has_stated_shape(r, node))
        return NULL;
    if (node->op == OP_DYNAMIC_IOTA)
        return build_iota(b, type.element, type_dims(type),
                          (int)node_int(node, KEY_IOTA_DIMENSION));
    if (node->op == OP_DYNAMIC_RESHAPE)
        return build_reshape(b, x, type_dims(type));
    return build_broadcast(b, x, type_dims(type), node_dims(node, KEY_BROADCAST_DIMENSIONS));
}

static bool has_one_device(const Module *module)
{
    const Attr *partitions = attrs_named(module->attrs, "mhlo.num_partitions");
    const Attr *replicas = attrs_named(module->attrs, "mhlo.num_replicas");
    return (!partitions || (partitions->kind == ATTR_INT && partitions->integer <= 1)) &&
           (!replicas || (replicas->kind == ATTR_INT && replicas->integer <= 1));
}

/* How many device numbers a collective lists, or -1 if one of them is not 0. */
static int64_t listed_devices(const Node *node)
{
    Key key = node->op == OP_COLLECTIVE_PERMUTE ? KEY_SOURCE_TARGET_PAIRS : KEY_REPLICA_GROUPS;
    const Attr *list = attrs_find(node->attrs, key);
    if (!list || is_empty(list->literal.type))
        return 0;
    const Literal *devices = &list->literal;
    bool is_zero = devices->splat && load_integer(devices->type.element, devices->data) == 0;
    return is_zero ? type_count(devices->type) : -1;
}

Values simplify_single_device(Rewriter *r, Node *node)
{
    Builder *b = &r->builder;
    Values results = {0};
    if (!has_one_device(b->module))
        return results;
    if (node->op == OP_PARTITION_ID || node->op == OP_REPLICA_ID)
        return one_value(r, build_integer(b, only_result(node)->type, 0));
    int64_t listed = listed_devices(node);
    if (listed < 0 || node->operands.count != node->results.count ||
        (node->op == OP_CUSTOM_CALL && !is_annotation(node)))
        return results;
    FOR_EACH (result, node->results) {
        Type given = node_operand(node, result_at)->type;
        if (node->regions.count ? !type_same_shape(given, result->type)
                                : !type_equal(given, result->type))
            return results;
    }
    bool receives_nothing = node->op == OP_COLLECTIVE_PERMUTE && !listed;
    if (!node->regions.count && !receives_nothing)
        return node->operands;
    FOR_EACH (result, node->results)
        vec_push(r->scratch, &results,
                 receives_nothing
                     ? build_number(b, result->type, 0)
                     : build_convert(b, node_operand(node, result_at), result->type.element));
    return results;
}
