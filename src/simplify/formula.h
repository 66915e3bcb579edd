/* Short names for writing formulas on floating-point tensors of one shape. */
#ifndef PLAIT_SIMPLIFY_FORMULA_H
#define PLAIT_SIMPLIFY_FORMULA_H

#include "ir/build.h"

#include <math.h>

static inline Value *like(Builder *b, const Value *model, double number)
{
    return build_number(b, model->type, number);
}

static inline Value *plus(Builder *b, Value *x, Value *y)
{
    return build_binary(b, OP_ADD, x, y);
}

static inline Value *minus(Builder *b, Value *x, Value *y)
{
    return build_binary(b, OP_SUBTRACT, x, y);
}

static inline Value *times(Builder *b, Value *x, Value *y)
{
    return build_binary(b, OP_MULTIPLY, x, y);
}

static inline Value *over(Builder *b, Value *x, Value *y)
{
    return build_binary(b, OP_DIVIDE, x, y);
}

static inline Value *both(Builder *b, Value *x, Value *y)
{
    return build_binary(b, OP_AND, x, y);
}

static inline Value *either(Builder *b, Value *x, Value *y)
{
    return build_binary(b, OP_OR, x, y);
}

static inline Value *shifted(Builder *b, Value *x, double number)
{
    return plus(b, x, like(b, x, number));
}

static inline Value *scaled(Builder *b, Value *x, double number)
{
    return times(b, x, like(b, x, number));
}

static inline Value *magnitude(Builder *b, Value *x)
{
    return build_unary(b, OP_ABS, x);
}

static inline Value *negated(Builder *b, Value *x)
{
    return build_unary(b, OP_NEGATE, x);
}

static inline Value *compared(Builder *b, Value *x, Direction direction, double number)
{
    return build_compare(b, direction, x, like(b, x, number));
}

static inline Value *is_nan(Builder *b, Value *x)
{
    return build_compare(b, DIRECTION_NE, x, x);
}

static inline Value *is_infinite(Builder *b, Value *x)
{
    return compared(b, magnitude(b, x), DIRECTION_EQ, INFINITY);
}

/* `size`, negated where the f64 `model` has its sign bit set. */
static inline Value *with_sign_of(Builder *b, Value *size, Value *model)
{
    Value *is_negative = compared(b, build_bitcast(b, model, ELEMENT_I64), DIRECTION_LT, 0);
    return build_select(b, is_negative, negated(b, size), size);
}

/* special.c: of f64 values, with the accuracy that an f32 result needs. */
Value *build_erfc(Builder *b, Value *x);
Value *build_erf_inv(Builder *b, Value *x);
Value *build_lgamma(Builder *b, Value *x);
Value *build_digamma(Builder *b, Value *x);

#endif
