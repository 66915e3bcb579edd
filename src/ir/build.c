#include "ir/build.h"

#include "base/arith.h"

Dims dims_filled(int count, int64_t item)
{
    Dims dims = {0};
    while (dims.count < count)
        dims_push(&dims, item);
    return dims;
}

Dims dims_range(int first, int count)
{
    Dims dims = {0};
    while (dims.count < count)
        dims_push(&dims, first + dims.count);
    return dims;
}

Dims dims_inverse(Dims permutation)
{
    Dims inverse = {.count = permutation.count};
    for (int d = 0; d < permutation.count; d++)
        inverse.items[permutation.items[d]] = d;
    return inverse;
}

static Dims dims_of(Ints ints)
{
    Dims dims = {0};
    while (dims.count < ints.count)
        dims_push(&dims, ints.items[dims.count]);
    return dims;
}

Dims type_dims(Type type)
{
    return dims_of((Ints){type.dims, type.rank});
}

Dims node_dims(const Node *node, Key key)
{
    return dims_of(node_ints(node, key));
}

Node *draft_node(Builder *b, Op op, Value *const *operands, int count)
{
    Node *node = NEW(b->module->arena, Node);
    node->op = op;
    node->location = b->location;
    node->operands = (Values){COPY_ARRAY(b->module->arena, operands, count), count, count};
    return node;
}

Node *draft_like(Builder *b, const Node *model, Value *const *operands, int count)
{
    Node *node = draft_node(b, model->op, operands, count);
    int attr_count = model->attrs.count;
    node->attrs = (Attrs){COPY_ARRAY(b->module->arena, model->attrs.items, attr_count), attr_count,
                          attr_count};
    node->regions = model->regions;
    return node;
}

void draft_attr(Builder *b, Node *node, Attr attr)
{
    const Attr *old = attrs_find(node->attrs, attr.key);
    if (old)
        node->attrs.items[old - node->attrs.items] = attr;
    else
        vec_push(b->module->arena, &node->attrs, attr);
}

void draft_dims(Builder *b, Node *node, Key key, Dims dims)
{
    draft_attr(b, node, attr_ints(b->module->arena, key, dims.items, dims.count));
}

Values build_node(Builder *b, Node *node)
{
    if (b->intercept)
        return b->intercept(b, node);
    vec_push(b->module->arena, &b->region->nodes, node);
    return node->results;
}

static Value *build_typed(Builder *b, Node *node, Type type)
{
    node_add_result(b->module, node, type);
    return build_node(b, node).items[0];
}

Value *build_result(Builder *b, Node *node, Element element, Dims shape)
{
    return build_typed(b, node, type_tensor(b->module->arena, element, shape.count, shape.items));
}

Value *build_constant(Builder *b, Literal literal)
{
    Node *node = draft_node(b, OP_CONSTANT, NULL, 0);
    draft_attr(b, node, attr_literal(KEY_VALUE, literal));
    return build_typed(b, node, literal.type);
}

Value *build_splat(Builder *b, Type type, const void *element)
{
    void *data = arena_copy(b->module->arena, element, 1, (size_t)element_bytes(type.element));
    return build_constant(b, (Literal){type, type_count(type) > 0, data});
}

Value *build_integer(Builder *b, Type type, int64_t value)
{
    uint64_t element;
    store_integer(type.element, &element, value);
    return build_splat(b, type, &element);
}

Value *build_number(Builder *b, Type type, double value)
{
    if (element_is(type.element, CLASS_LOGICAL))
        return build_integer(b, type, (int64_t)value);
    uint64_t element[2] = {0};
    store_float(element_part(type.element), element, value);
    return build_splat(b, type, element);
}

Value *build_iota(Builder *b, Element element, Dims shape, int axis)
{
    Node *node = draft_node(b, OP_IOTA, NULL, 0);
    draft_attr(b, node, attr_int(KEY_IOTA_DIMENSION, axis));
    return build_result(b, node, element, shape);
}

Value *build_unary(Builder *b, Op op, Value *x)
{
    Type type = x->type;
    if (op == OP_IS_FINITE)
        type.element = ELEMENT_BOOL;
    else if (op == OP_REAL || op == OP_IMAG || op == OP_ABS)
        type.element = element_part(type.element);
    return build_typed(b, draft_node(b, op, &x, 1), type);
}

Value *build_binary(Builder *b, Op op, Value *x, Value *y)
{
    Type type = x->type;
    if (op == OP_COMPLEX)
        type.element = type.element == ELEMENT_F32 ? ELEMENT_C64 : ELEMENT_C128;
    return build_typed(b, draft_node(b, op, (Value *[]){x, y}, 2), type);
}

Value *build_compare(Builder *b, Direction direction, Value *x, Value *y)
{
    CompareType kind = element_is(x->type.element, CLASS_INEXACT)  ? COMPARE_FLOAT
                       : element_is(x->type.element, CLASS_SIGNED) ? COMPARE_SIGNED
                                                                   : COMPARE_UNSIGNED;
    Node *node = draft_node(b, OP_COMPARE, (Value *[]){x, y}, 2);
    draft_attr(b, node, attr_int(KEY_COMPARE_TYPE, kind));
    draft_attr(b, node, attr_int(KEY_COMPARISON_DIRECTION, direction));
    return build_typed(b, node, type_with_element(x->type, ELEMENT_BOOL));
}

Value *build_select(Builder *b, Value *predicate, Value *on_true, Value *on_false)
{
    Node *node = draft_node(b, OP_SELECT, (Value *[]){predicate, on_true, on_false}, 3);
    return build_typed(b, node, on_true->type);
}

Value *build_convert(Builder *b, Value *x, Element element)
{
    return build_typed(b, draft_node(b, OP_CONVERT, &x, 1), type_with_element(x->type, element));
}

Value *build_bitcast(Builder *b, Value *x, Element element)
{
    Dims shape = type_dims(x->type);
    int from = element_bits(x->type.element), to = element_bits(element);
    if (from > to)
        dims_push(&shape, from / to);
    else if (from < to)
        shape.count--;
    return build_result(b, draft_node(b, OP_BITCAST_CONVERT, &x, 1), element, shape);
}

Value *build_broadcast(Builder *b, Value *x, Dims shape, Dims axes)
{
    Node *node = draft_node(b, OP_BROADCAST_IN_DIM, &x, 1);
    draft_dims(b, node, KEY_BROADCAST_DIMENSIONS, axes);
    return build_result(b, node, x->type.element, shape);
}

Value *build_fill(Builder *b, Value *scalar, Dims shape)
{
    return build_broadcast(b, scalar, shape, (Dims){0});
}

Value *build_reshape(Builder *b, Value *x, Dims shape)
{
    return build_result(b, draft_node(b, OP_RESHAPE, &x, 1), x->type.element, shape);
}

Value *build_transpose(Builder *b, Value *x, Dims permutation)
{
    Dims shape = {0};
    FOR_EACH (axis, permutation)
        dims_push(&shape, x->type.dims[axis]);
    Node *node = draft_node(b, OP_TRANSPOSE, &x, 1);
    draft_dims(b, node, KEY_PERMUTATION, permutation);
    return build_result(b, node, x->type.element, shape);
}

Value *build_reverse(Builder *b, Value *x, Dims axes)
{
    Node *node = draft_node(b, OP_REVERSE, &x, 1);
    draft_dims(b, node, KEY_DIMENSIONS, axes);
    return build_typed(b, node, x->type);
}

/* The extent that `count` elements cover when they lie `step` apart. */
static int64_t span(int64_t count, int64_t step)
{
    return count ? (count - 1) * step + 1 : 0;
}

Value *build_slice(Builder *b, Value *x, Dims starts, Dims sizes, Dims strides)
{
    Dims limits = {0};
    for (int d = 0; d < sizes.count; d++) {
        dims_push(&limits, starts.items[d] + span(sizes.items[d], strides.items[d]));
        if (sizes.items[d] <= 1)
            strides.items[d] = 1;
    }
    Node *node = draft_node(b, OP_SLICE, &x, 1);
    draft_dims(b, node, KEY_LIMIT_INDICES, limits);
    draft_dims(b, node, KEY_START_INDICES, starts);
    draft_dims(b, node, KEY_STRIDES, strides);
    return build_result(b, node, x->type.element, sizes);
}

Value *build_entry(Builder *b, Value *x, int axis, int64_t at)
{
    int rank = x->type.rank;
    Dims starts = dims_filled(rank, 0), sizes = type_dims(x->type), shape = {0};
    starts.items[axis] = at;
    sizes.items[axis] = 1;
    for (int d = 0; d < rank; d++)
        if (d != axis)
            dims_push(&shape, sizes.items[d]);
    return build_reshape(b, build_slice(b, x, starts, sizes, dims_filled(rank, 1)), shape);
}

Value *build_pad(Builder *b, Value *x, Value *padding, Dims low, Dims high, Dims interior)
{
    Dims shape = {0};
    for (int d = 0; d < x->type.rank; d++)
        dims_push(&shape,
                  low.items[d] + span(x->type.dims[d], interior.items[d] + 1) + high.items[d]);
    Node *node = draft_node(b, OP_PAD, (Value *[]){x, padding}, 2);
    draft_dims(b, node, KEY_EDGE_PADDING_HIGH, high);
    draft_dims(b, node, KEY_EDGE_PADDING_LOW, low);
    draft_dims(b, node, KEY_INTERIOR_PADDING, interior);
    return build_result(b, node, x->type.element, shape);
}

Value *build_concatenate(Builder *b, Value *const *pieces, int count, int axis)
{
    Dims shape = type_dims(pieces[0]->type);
    for (int at = 1; at < count; at++)
        shape.items[axis] += pieces[at]->type.dims[axis];
    Node *node = draft_node(b, OP_CONCATENATE, pieces, count);
    draft_attr(b, node, attr_int(KEY_DIMENSION, axis));
    return build_result(b, node, pieces[0]->type.element, shape);
}

Value *build_windows(Builder *b, Value *x, Dims sizes, Dims strides, Dims dilations)
{
    Dims shape = {0};
    for (int d = 0; d < x->type.rank; d++) {
        int64_t slack = x->type.dims[d] - span(sizes.items[d], dilations.items[d]);
        dims_push(&shape, max_i64(floor_div(slack, strides.items[d]) + 1, 0));
    }
    FOR_EACH (size, sizes)
        dims_push(&shape, size);
    Node *node = draft_node(b, OP_WINDOWS, &x, 1);
    draft_dims(b, node, KEY_WINDOW_DILATIONS, dilations);
    draft_dims(b, node, KEY_WINDOW_DIMENSIONS, sizes);
    draft_dims(b, node, KEY_WINDOW_STRIDES, strides);
    return build_result(b, node, x->type.element, shape);
}

Value *build_dynamic_slice(Builder *b, Value *x, Value *const *starts, Dims sizes)
{
    Node *node = draft_node(b, OP_DYNAMIC_SLICE, &x, 1);
    for (int d = 0; d < x->type.rank; d++)
        vec_push(b->module->arena, &node->operands, starts[d]);
    draft_dims(b, node, KEY_SLICE_SIZES, sizes);
    return build_result(b, node, x->type.element, sizes);
}

Value *build_dynamic_update_slice(Builder *b, Value *x, Value *update, Value *const *starts)
{
    Node *node = draft_node(b, OP_DYNAMIC_UPDATE_SLICE, (Value *[]){x, update}, 2);
    for (int d = 0; d < x->type.rank; d++)
        vec_push(b->module->arena, &node->operands, starts[d]);
    return build_typed(b, node, x->type);
}

Values build_reduce(Builder *b, Values operands, Dims axes, Region *reducer)
{
    Arena *arena = b->module->arena;
    Type input = operands.items[0]->type;
    Dims shape = {0};
    for (int d = 0; d < input.rank; d++)
        if (ints_find(dims_ints(&axes), d) < 0)
            dims_push(&shape, input.dims[d]);
    Node *node = draft_node(b, OP_REDUCE, operands.items, operands.count);
    draft_dims(b, node, KEY_DIMENSIONS, axes);
    vec_push(arena, &node->regions, reducer);
    FOR_EACH (result, reducer->results)
        node_add_result(b->module, node,
                        type_tensor(arena, result->type.element, shape.count, shape.items));
    return build_node(b, node);
}

Value *build_sum(Builder *b, Value *x, Value *initial, Dims axes)
{
    Type scalar = type_scalar(x->type.element);
    Builder inner = {b->module, NEW(b->module->arena, Region), b->location, NULL};
    Value *left = region_add_parameter(b->module, inner.region, scalar);
    Value *right = region_add_parameter(b->module, inner.region, scalar);
    vec_push(b->module->arena, &inner.region->results, build_binary(&inner, OP_ADD, left, right));
    Value *operands[] = {x, initial};
    return build_reduce(b, (Values){operands, 2, 2}, axes, inner.region).items[0];
}

DotSide dot_side(const Node *dot, int side)
{
    return (DotSide){
        node_operand(dot, side),
        node_dims(dot, side ? KEY_RHS_BATCHING_DIMENSIONS : KEY_LHS_BATCHING_DIMENSIONS),
        node_dims(dot, side ? KEY_RHS_CONTRACTING_DIMENSIONS : KEY_LHS_CONTRACTING_DIMENSIONS)};
}

Dims dot_free_axes(const DotSide *side)
{
    Dims axes = {0};
    for (int d = 0; d < side->value->type.rank; d++)
        if (ints_find(dims_ints(&side->batch), d) < 0 &&
            ints_find(dims_ints(&side->contracting), d) < 0)
            dims_push(&axes, d);
    return axes;
}

static void push_extents(Dims *shape, const Value *x, Dims axes)
{
    FOR_EACH (axis, axes)
        dims_push(shape, x->type.dims[axis]);
}

Value *build_dot(Builder *b, const DotSide *lhs, const DotSide *rhs, Element element,
                 Ints precision)
{
    Dims shape = {0};
    push_extents(&shape, lhs->value, lhs->batch);
    push_extents(&shape, lhs->value, dot_free_axes(lhs));
    push_extents(&shape, rhs->value, dot_free_axes(rhs));
    Node *node = draft_node(b, OP_DOT_GENERAL, (Value *[]){lhs->value, rhs->value}, 2);
    draft_dims(b, node, KEY_LHS_BATCHING_DIMENSIONS, lhs->batch);
    draft_dims(b, node, KEY_LHS_CONTRACTING_DIMENSIONS, lhs->contracting);
    if (precision.count)
        draft_dims(b, node, KEY_PRECISION_CONFIG, dims_of(precision));
    draft_dims(b, node, KEY_RHS_BATCHING_DIMENSIONS, rhs->batch);
    draft_dims(b, node, KEY_RHS_CONTRACTING_DIMENSIONS, rhs->contracting);
    return build_result(b, node, element, shape);
}
