/* Elementwise work, at the smallest shape that holds its distinct results. */
#include "simplify/rewriter.h"

/* It also gives scalar predicates and bounds the shape of the other operands. */
static Value *narrow(Builder *b, const Node *node)
{
    Type type = only_result(node)->type;
    AxisSet varying = 0;
    bool has_scalar = false;
    FOR_EACH (operand, node->operands) {
        varying |= varying_axes(operand);
        has_scalar |= operand->type.rank < type.rank;
    }
    Dims shape = dims_at(type_dims(type), varying);
    if (shape.count == type.rank && !has_scalar)
        return NULL;
    Node *small = draft_like(b, node, node->operands.items, node->operands.count);
    FOR_EACH (operand, node->operands)
        small->operands.items[operand_at] =
            operand->type.rank ? keep_axes(b, operand, varying) : build_fill(b, operand, shape);
    return build_broadcast(b, build_result(b, small, type.element, shape), type_dims(type),
                           axes_in(varying));
}

Value *simplify_elementwise(Rewriter *r, Node *node)
{
    Value *result = simplify_algebra(r, node);
    /* Views of a complex value are taken of its parts, so these three must not take views of it. */
    if (!result && node->op != OP_COMPLEX && node->op != OP_REAL && node->op != OP_IMAG)
        result = narrow(&r->builder, node);
    return result ? result : expand_chlo(r, node);
}

/* Little-endian: the first entry of the last axis holds the lowest bits. */
static Value *split_bits(Builder *b, Value *x, Element narrow_bits, Dims shape)
{
    Element wide_bits = x->type.element;
    Value *places = build_iota(b, wide_bits, shape, x->type.rank);
    Value *shifts = build_binary(b, OP_MULTIPLY, places,
                                 build_integer(b, places->type, element_bits(narrow_bits)));
    Value *copies = build_broadcast(b, x, shape, dims_range(0, x->type.rank));
    return build_convert(b, build_binary(b, OP_SHIFT_RIGHT_LOGICAL, copies, shifts), narrow_bits);
}

static Value *join_bits(Builder *b, Value *x, Element wide_bits)
{
    int last = x->type.rank - 1;
    Value *joined = NULL;
    for (int64_t at = 0; at < x->type.dims[last]; at++) {
        Value *part = build_convert(b, build_entry(b, x, last, at), wide_bits);
        part = build_binary(b, OP_SHIFT_LEFT, part,
                            build_integer(b, part->type, at * element_bits(x->type.element)));
        joined = joined ? build_binary(b, OP_OR, joined, part) : part;
    }
    return joined;
}

Value *expand_bitcast(Rewriter *r, Node *node)
{
    Builder *b = &r->builder;
    Value *x = node_operand(node, 0);
    Type type = only_result(node)->type;
    if (type_equal(x->type, type))
        return x;
    if (defined_by(x, OP_BITCAST_CONVERT) && type_equal(node_operand(x->node, 0)->type, type))
        return node_operand(x->node, 0);
    if (x->type.rank == type.rank)
        return narrow(b, node);
    Element from = unsigned_of_width(element_bits(x->type.element));
    Element to = unsigned_of_width(element_bits(type.element));
    if (from == ELEMENT_COUNT || to == ELEMENT_COUNT || element_is(type.element, CLASS_COMPLEX) ||
        element_is(x->type.element, CLASS_COMPLEX))
        return NULL;
    Value *bits = build_bitcast(b, x, from);
    bits = type.rank > x->type.rank ? split_bits(b, bits, to, type_dims(type))
                                    : join_bits(b, bits, to);
    return build_bitcast(b, bits, type.element);
}
