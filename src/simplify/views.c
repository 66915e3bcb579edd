/* Views that rearrange axes. Broadcasts move outwards, past the others. */
#include "simplify/rewriter.h"

static Value *simplify_iota(Builder *b, const Node *node)
{
    Type type = only_result(node)->type;
    int axis = (int)node_int(node, KEY_IOTA_DIMENSION);
    if (type.dims[axis] == 1)
        return build_number(b, type, 0);
    if (type.rank == 1)
        return NULL;
    Value *line = build_iota(b, type.element, dims_filled(1, type.dims[axis]), 0);
    return build_broadcast(b, line, type_dims(type), dims_filled(1, axis));
}

/* Looks each entry of `inner` up in `outer`. */
static Dims compose(Dims outer, Dims inner)
{
    for (int d = 0; d < inner.count; d++)
        inner.items[d] = outer.items[inner.items[d]];
    return inner;
}

static Value *simplify_broadcast(Builder *b, const Node *node)
{
    Value *x = node_operand(node, 0);
    Dims shape = shape_of(only_result(node)), axes = node_dims(node, KEY_BROADCAST_DIMENSIONS);
    const Node *inner = defined_by(x, OP_BROADCAST_IN_DIM);
    if (inner)
        return build_broadcast(b, node_operand(inner, 0), shape,
                               compose(axes, node_dims(inner, KEY_BROADCAST_DIMENSIONS)));
    AxisSet wide = wide_axes(x->type), targets = axis_set(axes);
    if (axes_in(wide).count < x->type.rank)
        return build_broadcast(b, keep_axes(b, x, wide), shape, dims_at(axes, wide));
    Dims order = {0};
    FOR_EACH (axis, axes)
        dims_push(&order, axis_position(targets, axis));
    if (!is_identity(order))
        return build_broadcast(b, build_transpose(b, x, dims_inverse(order)), shape,
                               axes_in(targets));
    return axes.count == shape.count ? x : NULL;
}

/* Works if no axis of `shape` mixes axes along which the broadcast varies with others. */
static Value *reshape_under_broadcast(Builder *b, Value *x, Dims shape)
{
    AxisSet varying = varying_axes(x), kept = 0;
    Dims sources = axes_in(wide_axes(x->type));
    int next = 0;
    int64_t run = 1; /* what is left of a run of axes that are all of one kind */
    bool run_varies = false;
    FOR_EACH (extent, shape) {
        if (run == 1) {
            run_varies = has_axis(varying, sources.items[next]);
            while (next < sources.count && has_axis(varying, sources.items[next]) == run_varies)
                run *= x->type.dims[sources.items[next++]];
        }
        if (run % extent)
            return NULL;
        run /= extent;
        kept |= (AxisSet)run_varies << extent_at;
    }
    Dims axes = node_dims(x->node, KEY_BROADCAST_DIMENSIONS);
    for (int d = 1; d < axes.count; d++)
        if (axes.items[d - 1] > axes.items[d])
            return NULL;
    Value *source = build_reshape(b, node_operand(x->node, 0), dims_at(shape, kept));
    return build_broadcast(b, source, shape, axes_in(kept));
}

static Value *simplify_reshape(Builder *b, const Node *node)
{
    Value *x = node_operand(node, 0);
    Type type = only_result(node)->type;
    Dims shape = type_dims(type);
    if (type_same_shape(x->type, type))
        return x;
    if (defined_by(x, OP_RESHAPE))
        return build_reshape(b, node_operand(x->node, 0), shape);
    AxisSet wide = wide_axes(type);
    if (axes_in(wide).count < type.rank)
        return build_broadcast(b, build_reshape(b, x, dims_at(shape, wide)), shape, axes_in(wide));
    if (value_literal(x))
        return build_constant(b, (Literal){type, false, value_literal(x)->data});
    return defined_by(x, OP_BROADCAST_IN_DIM) ? reshape_under_broadcast(b, x, shape) : NULL;
}

static Value *simplify_transpose(Rewriter *r, Node *node)
{
    Builder *b = &r->builder;
    Value *x = node_operand(node, 0);
    Dims permutation = node_dims(node, KEY_PERMUTATION);
    if (is_identity(permutation))
        return x;
    if (defined_by(x, OP_TRANSPOSE))
        return build_transpose(b, node_operand(x->node, 0),
                               compose(node_dims(x->node, KEY_PERMUTATION), permutation));
    if (defined_by(x, OP_BROADCAST_IN_DIM) || axes_in(wide_axes(x->type)).count < x->type.rank)
        return build_broadcast(b, x, shape_of(only_result(node)), dims_inverse(permutation));
    return swap_transposed_dot(r, node);
}

static Value *simplify_reverse(Builder *b, const Node *node)
{
    Value *x = node_operand(node, 0);
    AxisSet given = axis_set(node_dims(node, KEY_DIMENSIONS)), axes = given & varying_axes(x);
    if (!axes)
        return x;
    if (defined_by(x, OP_REVERSE))
        return build_reverse(b, node_operand(x->node, 0),
                             axes_in(axes ^ axis_set(node_dims(x->node, KEY_DIMENSIONS))));
    return axes == given ? NULL : build_reverse(b, x, axes_in(axes));
}

/* Windows that tile the operand, such as those of most pooling, are its own elements in order. */
static Value *simplify_windows(Builder *b, const Node *node)
{
    Value *x = node_operand(node, 0);
    Type type = only_result(node)->type;
    int rank = x->type.rank;
    Dims interleaved = {0}, order = {.count = 2 * rank};
    for (int d = 0; d < rank; d++) {
        int64_t count = type.dims[d], size = type.dims[rank + d];
        if (count * size != x->type.dims[d] ||
            (count > 1 && node_int_at(node, KEY_WINDOW_STRIDES, d, 1) != size) ||
            (size > 1 && node_int_at(node, KEY_WINDOW_DILATIONS, d, 1) != 1))
            return NULL;
        order.items[d] = interleaved.count;
        dims_push(&interleaved, count);
        order.items[rank + d] = interleaved.count;
        dims_push(&interleaved, size);
    }
    return build_transpose(b, build_reshape(b, x, interleaved), order);
}

Value *simplify_view(Rewriter *r, Node *node)
{
    Builder *b = &r->builder;
    if (node->op == OP_IOTA)
        return simplify_iota(b, node);
    const void *element = splat_element(node_operand(node, 0));
    if (element)
        return build_splat(b, only_result(node)->type, element);
    switch (node->op) {
    case OP_BROADCAST_IN_DIM: return simplify_broadcast(b, node);
    case OP_RESHAPE: return simplify_reshape(b, node);
    case OP_TRANSPOSE: return simplify_transpose(r, node);
    case OP_REVERSE: return simplify_reverse(b, node);
    default: return simplify_windows(b, node);
    }
}
