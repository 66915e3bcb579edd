/* plait_graph.h: elementwise operations, reductions and products. */
#include "api/operations.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const char *const comparisons[] = {
    [DIRECTION_EQ] = "eq", [DIRECTION_NE] = "ne", [DIRECTION_GE] = "ge",
    [DIRECTION_GT] = "gt", [DIRECTION_LE] = "le", [DIRECTION_LT] = "lt"};

/* OP_COUNT if no elementwise operation of that many operands has the name. */
static Op find_elementwise(const char *name, int operands)
{
    for (Op op = 0; op < OP_COUNT; op++)
        if (op_has(op, TRAIT_ELEMENTWISE) && op_info(op)->operand_count == operands &&
            op != OP_COMPARE && strcmp(strchr(op_name(op), '.') + 1, name) == 0)
            return op;
    return OP_COUNT;
}

/* Gives the operands one shape, by NumPy's rule. */
static Status broadcast_operands(Operation *o)
{
    int count = o->call.ids.count, rank = 0;
    for (int at = 0; at < count; at++)
        rank = o->operands[at]->type.rank > rank ? o->operands[at]->type.rank : rank;
    Dims shape = dims_filled(rank, 1);
    for (int at = 0; at < count; at++) {
        Type type = o->operands[at]->type;
        for (int d = 0, to = rank - type.rank; d < type.rank; d++, to++) {
            if (type.dims[d] != 1 && shape.items[to] != 1 && type.dims[d] != shape.items[to])
                return refuse_operation(o, "axis %d has extents %" PRId64 " and %" PRId64, to,
                                        shape.items[to], type.dims[d]);
            shape.items[to] = type.dims[d] == 1 ? shape.items[to] : type.dims[d];
        }
    }
    for (int at = 0; at < count; at++) {
        Type type = o->operands[at]->type;
        if (!type_same_shape(type, (Type){.rank = rank, .dims = shape.items}))
            o->operands[at] = build_broadcast(o->builder, o->operands[at], shape,
                                              dims_range(rank - type.rank, type.rank));
    }
    return OK;
}

static Status add_elementwise(Operation *o)
{
    Value *const *x = o->operands;
    int count = o->call.ids.count;
    TRY(broadcast_operands(o));
    for (int direction = 0; count == 2 && direction < COUNT_OF(comparisons); direction++) {
        if (strcmp(comparisons[direction], o->name) == 0) {
            build_compare(o->builder, (Direction)direction, x[0], x[1]);
            return OK;
        }
    }
    Op op = find_elementwise(o->name, count);
    if (op == OP_COUNT)
        return refuse_operation(o, "there is no such operation on %d tensors", count);
    if (count == 1)
        build_unary(o->builder, op, x[0]);
    else if (count == 2)
        build_binary(o->builder, op, x[0], x[1]);
    else
        build_select(o->builder, x[0], x[1], x[2]);
    return OK;
}

plait_tensor plait_unary(plait_graph *graph, const char *op, plait_tensor x, plait_error *error)
{
    return api_build(
        graph, &(Operation){{.tensors = {x}, 1}, add_elementwise, .name = op ? op : "NULL"}, error);
}

plait_tensor plait_binary(plait_graph *graph, const char *op, plait_tensor x, plait_tensor y,
                          plait_error *error)
{
    return api_build(
        graph, &(Operation){{.tensors = {x, y}, 2}, add_elementwise, .name = op ? op : "NULL"},
        error);
}

plait_tensor plait_select(plait_graph *graph, plait_tensor choice, plait_tensor yes,
                          plait_tensor no, plait_error *error)
{
    return api_build(
        graph, &(Operation){{.tensors = {choice, yes, no}, 3}, add_elementwise, .name = "select"},
        error);
}

static Status add_convert(Operation *o)
{
    Type type;
    TRY(operation_type(o, &type));
    build_convert(o->builder, o->operands[0], type.element);
    return OK;
}

plait_tensor plait_convert(plait_graph *graph, plait_tensor x, plait_element element,
                           plait_error *error)
{
    Operation o = {
        {.tensors = {x}, 1, .type = {.element = element}}, add_convert, .name = "convert"};
    return api_build(graph, &o, error);
}

static Status add_copy(Operation *o)
{
    build_convert(o->builder, o->operands[0], o->operands[0]->type.element);
    return OK;
}

plait_tensor plait_copy(plait_graph *graph, plait_tensor x, plait_error *error)
{
    return api_build(graph, &(Operation){{.tensors = {x}, 1}, add_copy, .name = "copy"}, error);
}

/* NULL if the type has none, as a float with no infinity has not for a maximum. */
static Value *build_identity(Builder *b, Op op, Type scalar)
{
    Element element = scalar.element;
    bool is_extremum = op == OP_MAXIMUM || op == OP_MINIMUM;
    if (is_extremum && element_is(element, CLASS_FLOAT)) {
        Value *bound = build_number(b, scalar, op == OP_MAXIMUM ? -INFINITY : INFINITY);
        return isinf(load_float(element, value_literal(bound)->data)) ? bound : NULL;
    }
    if (is_extremum && element_is(element, CLASS_SIGNED)) {
        int64_t most = (int64_t)(UINT64_MAX >> (65 - element_bits(element)));
        return build_integer(b, scalar, op == OP_MAXIMUM ? -most - 1 : most);
    }
    if (is_extremum && element_is(element, CLASS_COMPLEX))
        return NULL;
    return build_number(b, scalar,
                        op == OP_MULTIPLY                  ? 1
                        : op == OP_MINIMUM || op == OP_AND ? -1
                                                           : 0);
}

static Status add_reduce(Operation *o)
{
    Builder *b = o->builder;
    Op op = find_elementwise(o->call.word, 2);
    if (op == OP_COUNT || !op_has(op, TRAIT_COMMUTES))
        return refuse_operation(o, "`%.100s` is no reduction", o->call.word);
    TRY(operation_axes(o, o->lists[0], 0));
    Type scalar = type_scalar(o->operands[0]->type.element);
    Value *operands[] = {o->operands[0], build_identity(b, op, scalar)};
    if (!operands[1])
        return refuse_operation(o, "%s has no infinity to start from",
                                element_name(scalar.element));
    Builder inner = {.module = b->module, .region = NEW(b->module->arena, Region)};
    Value *left = region_add_parameter(b->module, inner.region, scalar);
    Value *right = region_add_parameter(b->module, inner.region, scalar);
    vec_push(b->module->arena, &inner.region->results, build_binary(&inner, op, left, right));
    build_reduce(b, (Values){operands, 2, 2}, o->lists[0], inner.region);
    return OK;
}

plait_tensor plait_reduce(plait_graph *graph, const char *op, plait_tensor x, plait_list axes,
                          plait_error *error)
{
    Operation o = {{.tensors = {x}, 1, .lists = {axes}, .word = op ? op : "NULL"},
                   add_reduce,
                   .name = "reduce"};
    return api_build(graph, &o, error);
}

static Status add_dot(Operation *o)
{
    DotSide sides[2];
    int64_t batch_rank = o->call.number, rank = batch_rank;
    for (int s = 0; s < 2; s++) {
        TRY(operation_axes(o, o->lists[s], s));
        if (batch_rank < 0 || batch_rank > o->operands[s]->type.rank)
            return refuse_operation(o, "they have no %" PRId64 " batch axes", batch_rank);
        sides[s] = (DotSide){o->operands[s], dims_range(0, (int)batch_rank), o->lists[s]};
        rank += dot_free_axes(&sides[s]).count;
    }
    if (rank > MAX_RANK)
        return refuse_operation(o, "a tensor has at most %d axes", MAX_RANK);
    build_dot(o->builder, &sides[0], &sides[1], o->operands[0]->type.element, (Ints){0});
    return OK;
}

plait_tensor plait_dot(plait_graph *graph, plait_tensor x, plait_tensor y, plait_list x_axes,
                       plait_list y_axes, int64_t batch_rank, plait_error *error)
{
    Operation o = {{.tensors = {x, y}, 2, .lists = {x_axes, y_axes}, .number = batch_rank},
                   add_dot,
                   .name = "dot"};
    return api_build(graph, &o, error);
}
