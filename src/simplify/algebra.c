/* Identities that hold for every input, NaN, infinities and signed zeros included. */
#include "simplify/rewriter.h"

#include <math.h>

static bool is_float(const Value *value, double number)
{
    const void *element = splat_element(value);
    if (!element || !element_is(value->type.element, CLASS_FLOAT))
        return false;
    double held = load_float(value->type.element, element);
    return held == number && !signbit(held) == !signbit(number);
}

/* -1 stands for all ones, whatever the element. */
static bool is_integer(const Value *value, int64_t number)
{
    Element element = value->type.element;
    if (!splat_element(value) || !element_is(element, CLASS_LOGICAL))
        return false;
    uint64_t wrapped;
    store_integer(element, &wrapped, number);
    return load_integer(element, splat_element(value)) == load_integer(element, &wrapped);
}

/* A sum is -0 only if all of its terms are. */
static bool is_sum_with_zero(const Value *value)
{
    const Node *node = value->node;
    if (defined_by(value, OP_ADD))
        return is_float(node_operand(node, 1), 0.0);
    return defined_by(value, OP_REDUCE) && reduces_by(node, OP_ADD) &&
           is_float(node_operand(node, 1), 0.0);
}

/* Whether `x op y` is x for every x. */
static bool is_neutral(Op op, const Value *y)
{
    switch (op) {
    case OP_ADD: return is_integer(y, 0) || is_float(y, -0.0);
    case OP_SUBTRACT: return is_integer(y, 0) || is_float(y, 0.0);
    case OP_MULTIPLY:
    case OP_DIVIDE:
    case OP_POWER: return is_integer(y, 1) || is_float(y, 1);
    case OP_MAXIMUM: return is_float(y, -INFINITY);
    case OP_MINIMUM: return is_float(y, INFINITY);
    case OP_AND: return is_integer(y, -1);
    case OP_OR:
    case OP_XOR:
    case OP_SHIFT_LEFT:
    case OP_SHIFT_RIGHT_ARITHMETIC:
    case OP_SHIFT_RIGHT_LOGICAL: return is_integer(y, 0);
    default: return false;
    }
}

/* Whether `x op y` is y for every x. */
static bool absorbs(Op op, const Value *y)
{
    return op == OP_OR ? is_integer(y, -1)
                       : (op == OP_AND || op == OP_MULTIPLY) && is_integer(y, 0);
}

static Value *negated_source(const Value *value)
{
    return defined_by(value, OP_NEGATE) ? node_operand(value->node, 0) : NULL;
}

static Value *divide_by_power_of_two(Builder *b, Value *x, const Value *divisor)
{
    Element element = divisor->type.element;
    if (!splat_element(divisor) || !element_is(element, CLASS_FLOAT))
        return NULL;
    double number = load_float(element, splat_element(divisor)), reciprocal = 1 / number;
    uint64_t stored;
    store_float(element, &stored, reciprocal);
    if (fabs(frexp(number, &(int){0})) != 0.5 || !isfinite(reciprocal) ||
        load_float(element, &stored) != reciprocal)
        return NULL;
    return build_binary(b, OP_MULTIPLY, x, build_splat(b, x->type, &stored));
}

/* Each of these is correctly rounded, which a general power is not. */
static Value *small_power(Builder *b, Value *x, const Value *exponent)
{
    if (is_float(exponent, 0.0) || is_integer(exponent, 0))
        return build_number(b, x->type, 1);
    if (is_float(exponent, 2) || is_integer(exponent, 2))
        return build_binary(b, OP_MULTIPLY, x, x);
    if (is_float(exponent, -1))
        return build_binary(b, OP_DIVIDE, build_number(b, x->type, 1), x);
    return NULL;
}

static Value *with_itself(Builder *b, Op op, Value *x)
{
    if (op == OP_AND || op == OP_OR || op == OP_MAXIMUM || op == OP_MINIMUM)
        return x;
    if ((op == OP_XOR || op == OP_SUBTRACT) && element_is(x->type.element, CLASS_LOGICAL))
        return build_integer(b, x->type, 0);
    return NULL;
}

/* Tried with the operands either way round if the operation commutes. */
static Value *simplify_binary(Builder *b, Op op, Value *x, Value *y)
{
    if (is_neutral(op, y) || (op == OP_ADD && is_float(y, 0.0) && is_sum_with_zero(x)))
        return x;
    if (absorbs(op, y))
        return y;
    if (x == y)
        return with_itself(b, op, x);
    /* A format with no sign cannot negate. */
    bool has_sign = x->type.element != ELEMENT_F8E8M0FNU;
    if ((op == OP_ADD || op == OP_SUBTRACT) && negated_source(y) && has_sign)
        return build_binary(b, op == OP_ADD ? OP_SUBTRACT : OP_ADD, x, negated_source(y));
    if (op == OP_DIVIDE)
        return divide_by_power_of_two(b, x, y);
    return op == OP_POWER ? small_power(b, x, y) : NULL;
}

static Value *simplify_compare(Builder *b, const Node *node)
{
    Value *x = node_operand(node, 0);
    if (x != node_operand(node, 1) || !element_is(x->type.element, CLASS_LOGICAL))
        return NULL;
    Direction direction = (Direction)node_int(node, KEY_COMPARISON_DIRECTION);
    return build_integer(b, only_result(node)->type,
                         direction == DIRECTION_EQ || direction == DIRECTION_GE ||
                             direction == DIRECTION_LE);
}

static Value *simplify_select(Builder *b, const Node *node)
{
    Value *predicate = node_operand(node, 0);
    Value *on_true = node_operand(node, 1), *on_false = node_operand(node, 2);
    if (is_integer(predicate, 1) || on_true == on_false)
        return on_true;
    if (is_integer(predicate, 0))
        return on_false;
    if (defined_by(predicate, OP_NOT))
        return build_select(b, node_operand(predicate->node, 0), on_false, on_true);
    if (type_equal(predicate->type, on_true->type) && is_integer(on_true, 1) &&
        is_integer(on_false, 0))
        return predicate;
    return NULL;
}

static Value *simplify_convert(Builder *b, Value *x, Element element)
{
    if (x->type.element == element)
        return x;
    if (!defined_by(x, OP_CONVERT))
        return NULL;
    Value *source = node_operand(x->node, 0);
    Element first = source->type.element, middle = x->type.element;
    /* An integer too large for the result wraps, but saturates if it has become a float. */
    bool changes_overflow = element_is(first, CLASS_INTEGER) && element_is(middle, CLASS_FLOAT) &&
                            element_is(element, CLASS_INTEGER) && !converts_exactly(first, element);
    return converts_exactly(first, middle) && !changes_overflow ? build_convert(b, source, element)
                                                                : NULL;
}

static Value *simplify_unary(Builder *b, Op op, Value *x)
{
    bool is_real = !element_is(x->type.element, CLASS_COMPLEX);
    if (op == OP_REAL && is_real)
        return x;
    if (op == OP_IMAG && is_real)
        return build_number(b, x->type, 0);
    if ((op == OP_REAL || op == OP_IMAG) && defined_by(x, OP_COMPLEX))
        return node_operand(x->node, op == OP_IMAG);
    if (!defined_by(x, op))
        return NULL;
    if (op == OP_NOT || (op == OP_NEGATE && x->type.element != ELEMENT_F8E8M0FNU))
        return node_operand(x->node, 0);
    return op == OP_ABS || op == OP_FLOOR || op == OP_CEIL ? x : NULL;
}

Value *simplify_algebra(Rewriter *r, Node *node)
{
    Builder *b = &r->builder;
    Value *x = node_operand(node, 0);
    switch (node->op) {
    case OP_COMPARE: return simplify_compare(b, node);
    case OP_SELECT: return simplify_select(b, node);
    case OP_CONVERT: return simplify_convert(b, x, only_result(node)->type.element);
    default: break;
    }
    if (node->operands.count != 2)
        return node->operands.count == 1 ? simplify_unary(b, node->op, x) : NULL;
    Value *y = node_operand(node, 1);
    ENSURE(r->scratch, x && y);
    Value *result = simplify_binary(b, node->op, x, y);
    return result || !op_has(node->op, TRAIT_COMMUTES) ? result
                                                       : simplify_binary(b, node->op, y, x);
}
