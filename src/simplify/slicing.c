/* Taking parts of arrays, and putting them together. */
#include "base/arith.h"
#include "simplify/rewriter.h"

typedef struct Slice {
    Dims starts, sizes, strides;
} Slice;

static Value *take(Builder *b, Value *x, const Slice *slice)
{
    return build_slice(b, x, slice->starts, slice->sizes, slice->strides);
}

static int64_t last_index(const Slice *slice, int axis)
{
    return slice->starts.items[axis] + (slice->sizes.items[axis] - 1) * slice->strides.items[axis];
}

static Slice slice_of(const Node *node)
{
    Slice slice = {node_dims(node, KEY_START_INDICES), shape_of(only_result(node)), {0}};
    FOR_EACH (size, slice.sizes)
        dims_push(&slice.strides, size == 1 ? 1 : node_int_at(node, KEY_STRIDES, size_at, 1));
    return slice;
}

static Value *slice_slice(Builder *b, const Node *source, Slice slice)
{
    Slice inner = slice_of(source);
    FOR_EACH (stride, inner.strides) {
        slice.starts.items[stride_at] =
            inner.starts.items[stride_at] + slice.starts.items[stride_at] * stride;
        slice.strides.items[stride_at] *= stride;
    }
    return take(b, node_operand(source, 0), &slice);
}

static Value *slice_broadcast(Builder *b, const Node *source, const Slice *slice)
{
    Value *x = node_operand(source, 0);
    Dims axes = node_dims(source, KEY_BROADCAST_DIMENSIONS);
    Slice inner = {0};
    FOR_EACH (axis, axes) {
        bool repeats = x->type.dims[axis_at] == 1;
        dims_push(&inner.starts, repeats ? 0 : slice->starts.items[axis]);
        dims_push(&inner.sizes, repeats ? 1 : slice->sizes.items[axis]);
        dims_push(&inner.strides, slice->strides.items[axis]);
    }
    return build_broadcast(b, take(b, x, &inner), slice->sizes, axes);
}

static Value *slice_concatenate(Builder *b, const Node *source, Slice slice)
{
    int axis = (int)node_int(source, KEY_DIMENSION);
    FOR_EACH (piece, source->operands) {
        int64_t extent = piece->type.dims[axis];
        if (slice.starts.items[axis] < extent)
            return last_index(&slice, axis) < extent ? take(b, piece, &slice) : NULL;
        slice.starts.items[axis] -= extent;
    }
    return NULL;
}

/* Works if the slice takes only the operand's elements, or lies wholly in an edge. */
static Value *slice_pad(Builder *b, const Node *source, Slice slice)
{
    Value *x = node_operand(source, 0);
    bool is_inside = true;
    for (int d = 0; d < x->type.rank; d++) {
        int64_t low = node_int_at(source, KEY_EDGE_PADDING_LOW, d, 0);
        int64_t step =
            x->type.dims[d] > 1 ? node_int_at(source, KEY_INTERIOR_PADDING, d, 0) + 1 : 1;
        int64_t first = slice.starts.items[d] - low, last = last_index(&slice, d) - low;
        int64_t end = (x->type.dims[d] - 1) * step;
        if (last < 0 || first > end)
            return build_fill(b, node_operand(source, 1), slice.sizes);
        is_inside &= first >= 0 && last <= end && first % step == 0 &&
                     (first == last || slice.strides.items[d] % step == 0);
        slice.starts.items[d] = first / step;
        slice.strides.items[d] /= step;
    }
    return is_inside ? take(b, x, &slice) : NULL;
}

static Value *simplify_slice(Builder *b, const Node *node)
{
    Value *x = node_operand(node, 0);
    if (type_same_shape(x->type, only_result(node)->type))
        return x;
    if (splat_element(x))
        return build_splat(b, only_result(node)->type, splat_element(x));
    Slice slice = slice_of(node);
    switch (x->node ? x->node->op : OP_COUNT) {
    case OP_SLICE: return slice_slice(b, x->node, slice);
    case OP_BROADCAST_IN_DIM: return slice_broadcast(b, x->node, &slice);
    case OP_CONCATENATE: return slice_concatenate(b, x->node, slice);
    case OP_PAD: return slice_pad(b, x->node, slice);
    default: return NULL;
    }
}

static Value *simplify_pad(Builder *b, const Node *node)
{
    Value *x = node_operand(node, 0), *padding = node_operand(node, 1);
    Dims shape = shape_of(only_result(node)), starts = {0};
    if (is_empty(x->type) || same_splat(x, padding))
        return build_fill(b, padding, shape);
    for (int d = 0; d < x->type.rank; d++) {
        int64_t low = node_int_at(node, KEY_EDGE_PADDING_LOW, d, 0);
        if (low > 0 || node_int_at(node, KEY_EDGE_PADDING_HIGH, d, 0) > 0 ||
            (x->type.dims[d] > 1 && node_int_at(node, KEY_INTERIOR_PADDING, d, 0)))
            return NULL;
        dims_push(&starts, -low);
    }
    return build_slice(b, x, starts, shape, dims_filled(shape.count, 1));
}

static Value *simplify_concatenate(Rewriter *r, const Node *node)
{
    Values pieces = {0};
    bool is_splat = true;
    FOR_EACH (piece, node->operands) {
        if (is_empty(piece->type))
            continue;
        vec_push(r->scratch, &pieces, piece);
        is_splat &= same_splat(piece, pieces.items[0]);
    }
    ENSURE(r->scratch, pieces.count);
    if (pieces.count == 1)
        return pieces.items[0];
    if (is_splat)
        return build_splat(&r->builder, only_result(node)->type, splat_element(pieces.items[0]));
    if (pieces.count == node->operands.count)
        return NULL;
    return build_concatenate(&r->builder, pieces.items, pieces.count,
                             (int)node_int(node, KEY_DIMENSION));
}

/* A start matters only where the slice has room to move and the operand varies. */
static Value *simplify_dynamic_slice(Builder *b, const Node *node)
{
    Value *x = node_operand(node, 0);
    AxisSet varying = varying_axes(x);
    Dims starts = {0}, sizes = shape_of(only_result(node));
    for (int d = 0; d < x->type.rank; d++) {
        const Value *start = node_operand(node, 1 + d);
        int64_t room = has_axis(varying, d) ? x->type.dims[d] - sizes.items[d] : 0;
        if (room && !splat_element(start))
            return NULL;
        int64_t index = room ? load_index(start->type.element, splat_element(start)) : 0;
        dims_push(&starts, clamp_i64(index, 0, room));
    }
    return build_slice(b, x, starts, sizes, dims_filled(sizes.count, 1));
}

static Value *simplify_dynamic_update_slice(const Node *node)
{
    Value *x = node_operand(node, 0), *update = node_operand(node, 1);
    if (type_same_shape(x->type, update->type))
        return update;
    return is_empty(update->type) || same_splat(x, update) ? x : NULL;
}

Value *simplify_slicing(Rewriter *r, Node *node)
{
    switch (node->op) {
    case OP_SLICE: return simplify_slice(&r->builder, node);
    case OP_PAD: return simplify_pad(&r->builder, node);
    case OP_CONCATENATE: return simplify_concatenate(r, node);
    case OP_DYNAMIC_SLICE: return simplify_dynamic_slice(&r->builder, node);
    default: return simplify_dynamic_update_slice(node);
    }
}
