/* CHLO in core operations. Its real functions are worked out in f64 and rounded once. */
#include "ir/float_format.h"
#include "simplify/formula.h"
#include "simplify/rewriter.h"

/* Beyond this, 1 is lost beside x * x; and a little further, x * x overflows. */
static const double huge = 1e150;

/* Beyond this, exp(x) is close to overflowing though half of it is not. */
static const double steep = 700;

/* sqrt(1 - x * x), with no cancellation near 1. */
static Value *other_leg(Builder *b, Value *x)
{
    return build_unary(b, OP_SQRT, times(b, minus(b, like(b, x, 1), x), shifted(b, x, 1)));
}

static Value *build_asin(Builder *b, Value *x)
{
    return build_binary(b, OP_ATAN2, x, other_leg(b, x));
}

static Value *build_acos(Builder *b, Value *x)
{
    return build_binary(b, OP_ATAN2, other_leg(b, x), x);
}

static Value *build_atan(Builder *b, Value *x)
{
    return build_binary(b, OP_ATAN2, x, like(b, x, 1));
}

static Value *build_atanh(Builder *b, Value *x)
{
    Value *rising = build_unary(b, OP_LOG1P, x);
    return scaled(b, minus(b, rising, build_unary(b, OP_LOG1P, negated(b, x))), 0.5);
}

/* log(1 + excess), where that is log(2 * x) for a huge x. */
static Value *area_logarithm(Builder *b, Value *x, Value *excess)
{
    Value *is_huge = compared(b, x, DIRECTION_GT, huge);
    Value *logarithm = build_unary(b, OP_LOG1P, build_select(b, is_huge, x, excess));
    return build_select(b, is_huge, shifted(b, logarithm, M_LN2), logarithm);
}

static Value *build_asinh(Builder *b, Value *x)
{
    Value *size = magnitude(b, x), *square = times(b, x, x);
    Value *root = build_unary(b, OP_SQRT, shifted(b, square, 1));
    Value *excess = plus(b, size, over(b, square, shifted(b, root, 1)));
    return with_sign_of(b, area_logarithm(b, size, excess), x);
}

static Value *build_acosh(Builder *b, Value *x)
{
    Value *above = shifted(b, x, -1);
    Value *root = build_unary(b, OP_SQRT, times(b, above, shifted(b, x, 1)));
    return build_select(b, compared(b, x, DIRECTION_LT, 1), like(b, x, NAN),
                        area_logarithm(b, x, plus(b, above, root)));
}

/* `moderate`, or exp(size) / 2 where that is all that counts. */
static Value *unless_steep(Builder *b, Value *size, Value *moderate)
{
    Value *root = build_unary(b, OP_EXP, scaled(b, size, 0.5));
    return build_select(b, compared(b, size, DIRECTION_GT, steep),
                        times(b, scaled(b, root, 0.5), root), moderate);
}

static Value *build_sinh(Builder *b, Value *x)
{
    Value *size = magnitude(b, x), *growth = build_unary(b, OP_EXPM1, size);
    Value *twice = plus(b, growth, over(b, growth, shifted(b, growth, 1)));
    return with_sign_of(b, unless_steep(b, size, scaled(b, twice, 0.5)), x);
}

static Value *build_cosh(Builder *b, Value *x)
{
    Value *size = magnitude(b, x), *power = build_unary(b, OP_EXP, size);
    return unless_steep(b, size, scaled(b, plus(b, power, over(b, like(b, x, 1), power)), 0.5));
}

/* Neighbouring floats of one sign have neighbouring bit patterns. */
static Value *build_next_after(Builder *b, Value *x, Value *target)
{
    Element element = x->type.element, pattern = unsigned_of_width(element_bits(element));
    if (float_format(element).specials != SPECIALS_IEEE)
        return NULL;
    Value *bits = build_bitcast(b, x, pattern), *one = build_integer(b, bits->type, 1);
    Value *rises = build_compare(b, DIRECTION_GT, target, x);
    Value *grows = build_compare(b, DIRECTION_EQ, rises, compared(b, x, DIRECTION_GT, 0));
    Value *stepped =
        build_bitcast(b, build_select(b, grows, plus(b, bits, one), minus(b, bits, one)), element);
    Value *least = build_bitcast(b, one, element);
    Value *next = build_select(b, compared(b, x, DIRECTION_EQ, 0),
                               build_select(b, rises, least, negated(b, least)), stepped);
    next = build_select(b, build_compare(b, DIRECTION_EQ, x, target), target, next);
    return build_select(b, either(b, is_nan(b, x), is_nan(b, target)), like(b, x, NAN), next);
}

static Value *shifted_right(Builder *b, Value *x, int distance)
{
    Op op = element_is(x->type.element, CLASS_SIGNED) ? OP_SHIFT_RIGHT_ARITHMETIC
                                                      : OP_SHIFT_RIGHT_LOGICAL;
    return build_binary(b, op, x, build_integer(b, x->type, distance));
}

/* Long multiplication in two digits, of which only the upper is signed. No sum overflows. */
static Value *build_mulhi(Builder *b, Value *x, Value *y)
{
    int half = element_bits(x->type.element) / 2;
    Value *mask = build_integer(b, x->type, (INT64_C(1) << half) - 1);
    Value *x_low = both(b, x, mask), *x_high = shifted_right(b, x, half);
    Value *y_low = both(b, y, mask), *y_high = shifted_right(b, y, half);
    Value *carry = both(b, shifted_right(b, times(b, x_low, y_low), half), mask);
    Value *first = plus(b, times(b, x_high, y_low), carry);
    Value *second = plus(b, times(b, x_low, y_high), both(b, first, mask));
    Value *high = plus(b, times(b, x_high, y_high), shifted_right(b, first, half));
    return plus(b, high, shifted_right(b, second, half));
}

static const struct {
    Value *(*build)(Builder *b, Value *x);
    bool serves_f64;
} functions[OP_COUNT] = {
    [OP_ACOS] = {build_acos, true},      [OP_ACOSH] = {build_acosh, true},
    [OP_ASIN] = {build_asin, true},      [OP_ASINH] = {build_asinh, true},
    [OP_ATAN] = {build_atan, true},      [OP_ATANH] = {build_atanh, true},
    [OP_COSH] = {build_cosh, true},      [OP_SINH] = {build_sinh, true},
    [OP_ERFC] = {build_erfc, false},     [OP_ERF_INV] = {build_erf_inv, false},
    [OP_LGAMMA] = {build_lgamma, false}, [OP_DIGAMMA] = {build_digamma, false},
};

bool is_worked_out_in_f64(Op op)
{
    return functions[op].build != NULL;
}

Value *expand_chlo(Rewriter *r, Node *node)
{
    Builder *b = &r->builder;
    Value *x = node_operand(node, 0);
    Element element = x->type.element;
    if (element_is(element, CLASS_COMPLEX))
        return NULL;
    /* Where a format has no infinity these compare with NaN, and are rightly false. */
    switch (node->op) {
    case OP_CONJ: return x;
    case OP_SQUARE: return times(b, x, x);
    case OP_IS_INF: return is_infinite(b, x);
    case OP_IS_POS_INF: return compared(b, x, DIRECTION_EQ, INFINITY);
    case OP_IS_NEG_INF: return compared(b, x, DIRECTION_EQ, -INFINITY);
    case OP_NEXT_AFTER: return build_next_after(b, x, node_operand(node, 1));
    case OP_MULHI: return build_mulhi(b, x, node_operand(node, 1));
    default: break;
    }
    if (!functions[node->op].build || !target_has_f64(r->options->target) ||
        (element == ELEMENT_F64 && !functions[node->op].serves_f64))
        return NULL;
    return build_convert(b, functions[node->op].build(b, build_convert(b, x, ELEMENT_F64)),
                         element);
}
