#include "simplify/complex_math.h"

static Parts choose(Builder *b, Value *predicate, Parts on_true, Parts on_false)
{
    Value *real = build_select(b, predicate, on_true.real, on_false.real);
    return (Parts){real, build_select(b, predicate, on_true.imag, on_false.imag)};
}

static Parts each_with(Builder *b, Op op, Parts z, Value *factor)
{
    Value *real = build_binary(b, op, z.real, factor);
    return (Parts){real, build_binary(b, op, z.imag, factor)};
}

static Value *has_infinity(Builder *b, Parts z)
{
    return either(b, is_infinite(b, z.real), is_infinite(b, z.imag));
}

static Value *equals(Builder *b, Parts z, double number)
{
    Value *is_real = compared(b, z.imag, DIRECTION_EQ, 0);
    return both(b, is_real, compared(b, z.real, DIRECTION_EQ, number));
}

/* Both parts are differences of products, which are never contracted, so z * conj(z) is real. */
Parts complex_multiply(Builder *b, Parts x, Parts y)
{
    Value *real = minus(b, times(b, x.real, y.real), times(b, x.imag, y.imag));
    return (Parts){real, minus(b, times(b, x.real, y.imag), times(b, negated(b, x.imag), y.real))};
}

static Parts times_conjugate(Builder *b, Parts x, Parts y)
{
    Value *real = plus(b, times(b, x.real, y.real), times(b, x.imag, y.imag));
    return (Parts){real, minus(b, times(b, x.imag, y.real), times(b, x.real, y.imag))};
}

/* Each part as 1 if it is infinite and else 0, with its sign. */
static Parts direction(Builder *b, Parts z)
{
    Value *real = with_sign_of(b, build_convert(b, is_infinite(b, z.real), ELEMENT_F64), z.real);
    return (Parts){real,
                   with_sign_of(b, build_convert(b, is_infinite(b, z.imag), ELEMENT_F64), z.imag)};
}

/* What C's Annex G gives where the plain formula has NaN in both parts. */
static Parts recovered_quotient(Builder *b, Parts x, Parts y)
{
    Value *infinity = like(b, x.real, INFINITY), *zero = like(b, x.real, 0);
    Parts of_infinity = each_with(b, OP_MULTIPLY, times_conjugate(b, direction(b, x), y), infinity);
    Parts halved = each_with(b, OP_MULTIPLY, direction(b, y), like(b, zero, 0.5)); /* no overflow */
    Parts by_infinity = each_with(b, OP_MULTIPLY, times_conjugate(b, x, halved), zero);
    Parts by_zero = each_with(b, OP_MULTIPLY, x, with_sign_of(b, infinity, y.real));
    Parts unknown = {like(b, x.real, NAN), like(b, x.real, NAN)};
    Value *is_zero = equals(b, y, 0);
    Parts result = choose(b, has_infinity(b, x), of_infinity, unknown);
    return choose(b, is_zero, by_zero, choose(b, has_infinity(b, y), by_infinity, result));
}

static Value *larger_part(Builder *b, Parts z)
{
    return build_binary(b, OP_MAXIMUM, magnitude(b, z.real), magnitude(b, z.imag));
}

/* Rescales (1, ratio) so that sums of its products with `x` and with the divisor, whose larger part
 * is `sorted.real`, neither overflow nor round as subnormals do. */
static Parts within_range(Builder *b, Parts unit, Parts x, Parts sorted)
{
    Value *divisor = magnitude(b, sorted.real);
    Value *largest = build_binary(b, OP_MAXIMUM, larger_part(b, x), divisor);
    Value *may_overflow = both(b, compared(b, magnitude(b, unit.imag), DIRECTION_GT, 0x1p-60),
                               compared(b, divisor, DIRECTION_GT, 0x1p-900));
    Value *scale = build_select(b, may_overflow, like(b, divisor, 0.5), unit.real);
    scale = build_select(b, compared(b, largest, DIRECTION_LT, 0x1p900), like(b, scale, 0x1p100),
                         scale);
    Value *ratio = times(b, unit.imag, scale);
    /* A ratio that underflowed would turn an infinity into NaN. Only its sign matters then. */
    Value *is_lost = both(b, has_infinity(b, x), compared(b, ratio, DIRECTION_EQ, 0));
    return (Parts){
        scale, build_select(b, is_lost, with_sign_of(b, magnitude(b, sorted.imag), ratio), ratio)};
}

/* Smith's method: the divisor is scaled so that its larger part is 1, and nothing is squared. */
Parts complex_divide(Builder *b, Parts x, Parts y)
{
    Element element = x.real->type.element;
    x = converted(b, x, ELEMENT_F64);
    y = converted(b, y, ELEMENT_F64);
    Value *is_flat = build_compare(b, DIRECTION_GE, magnitude(b, y.real), magnitude(b, y.imag));
    Parts sorted = choose(b, is_flat, y, (Parts){y.imag, y.real});
    Parts unit = {like(b, x.real, 1), over(b, sorted.imag, sorted.real)};
    if (element == ELEMENT_F64)
        unit = within_range(b, unit, x, sorted);
    Parts plain =
        each_with(b, OP_DIVIDE,
                  times_conjugate(b, x, choose(b, is_flat, unit, (Parts){unit.imag, unit.real})),
                  times_conjugate(b, sorted, unit).real);
    Value *is_lost = both(b, is_nan(b, plain.real), is_nan(b, plain.imag));
    return converted(b, choose(b, is_lost, recovered_quotient(b, x, y), plain), element);
}

/* One of three numbers, by whether the squares of parts that were widened from `element` could
 * underflow or overflow. */
static Value *by_range(Builder *b, Parts z, Element element, double if_tiny, double if_huge,
                       double otherwise)
{
    Value *scale = like(b, z.real, otherwise);
    if (element != ELEMENT_F64)
        return scale;
    Value *larger = larger_part(b, z);
    scale = build_select(b, compared(b, larger, DIRECTION_LT, 0x1p-400), like(b, scale, if_tiny),
                         scale);
    return build_select(b, compared(b, larger, DIRECTION_GT, 0x1p400), like(b, scale, if_huge),
                        scale);
}

static Parts rescaled(Builder *b, Parts z, Element element)
{
    return each_with(b, OP_MULTIPLY, z, by_range(b, z, element, 0x1p600, 0x1p-600, 1));
}

static Value *length_of(Builder *b, Parts safe)
{
    return build_unary(b, OP_SQRT, times_conjugate(b, safe, safe).real);
}

/* An infinite part outweighs a NaN in the other. */
static Value *unless_infinite(Builder *b, Parts z, Value *value)
{
    return build_select(b, has_infinity(b, z), like(b, value, INFINITY), value);
}

Value *complex_abs(Builder *b, Parts z)
{
    Element element = z.real->type.element;
    z = converted(b, z, ELEMENT_F64);
    Value *length = length_of(b, rescaled(b, z, element));
    length = times(b, length, by_range(b, z, element, 0x1p-600, 0x1p600, 1));
    return build_convert(b, unless_infinite(b, z, length), element);
}

Parts complex_sign(Builder *b, Parts z)
{
    Element element = z.real->type.element;
    z = converted(b, z, ELEMENT_F64);
    Parts safe = rescaled(b, z, element);
    Parts unit = each_with(b, OP_DIVIDE, safe, length_of(b, safe));
    return converted(b, choose(b, equals(b, z, 0), z, unit), element);
}

Parts complex_square(Builder *b, Parts z)
{
    Element element = z.real->type.element;
    z = converted(b, z, ELEMENT_F64);
    Value *x = magnitude(b, z.real), *y = magnitude(b, z.imag), *gap = minus(b, x, y);
    /* The sum of equal parts may overflow. */
    Value *real =
        build_select(b, compared(b, gap, DIRECTION_EQ, 0), gap, times(b, gap, plus(b, x, y)));
    return converted(b, (Parts){real, scaled(b, times(b, z.real, z.imag), 2)}, element);
}

/* The larger part of the root comes from a sum that cannot cancel, and the other from it. */
Parts complex_sqrt(Builder *b, Parts z)
{
    Element element = z.real->type.element;
    z = converted(b, z, ELEMENT_F64);
    Parts safe = rescaled(b, z, element);
    Value *mean = scaled(b, plus(b, length_of(b, safe), magnitude(b, safe.real)), 0.5);
    Value *larger = build_unary(b, OP_SQRT, mean), *height = magnitude(b, z.imag);
    larger = unless_infinite(b, z, times(b, larger, by_range(b, z, element, 0x1p-300, 0x1p300, 1)));
    Value *is_limit = either(b, compared(b, larger, DIRECTION_EQ, 0), is_infinite(b, height));
    Value *smaller = build_select(b, is_limit, larger, over(b, height, scaled(b, larger, 2)));
    Parts root = choose(b, compared(b, z.real, DIRECTION_LT, 0), (Parts){smaller, larger},
                        (Parts){larger, smaller});
    return converted(b, (Parts){root.real, with_sign_of(b, root.imag, z.imag)}, element);
}

/* Of f64 parts, for a result that is to be rounded to `element`. */
static Parts exponential(Builder *b, Parts z, Element element)
{
    /* exp(x) may overflow though its product with a sine does not, so it is taken in steps. */
    const double step = 700;
    Value *x = z.real, *cosine = build_unary(b, OP_COS, z.imag);
    Parts turn = {cosine, build_unary(b, OP_SIN, z.imag)};
    for (int round = 0; element == ELEMENT_F64 && round < 2; round++) {
        Value *is_steep = compared(b, x, DIRECTION_GT, step);
        turn = choose(b, is_steep, each_with(b, OP_MULTIPLY, turn, like(b, x, exp(step))), turn);
        x = build_select(b, is_steep, shifted(b, x, -step), x);
    }
    Value *radius = build_unary(b, OP_EXP, x);
    Parts result = each_with(b, OP_MULTIPLY, turn, radius);
    result.imag = build_select(b, compared(b, z.imag, DIRECTION_EQ, 0), z.imag, result.imag);
    return choose(b, both(b, is_infinite(b, x), is_nan(b, z.imag)),
                  (Parts){radius, scaled(b, radius, 0)}, result);
}

Parts complex_exp(Builder *b, Parts z)
{
    Element element = z.real->type.element;
    return converted(b, exponential(b, converted(b, z, ELEMENT_F64), element), element);
}

/* What rounding took from `square`, by Dekker's splitting of x into two short halves. */
static Value *lost_from_square(Builder *b, Value *x, Value *square)
{
    Value *bits = build_bitcast(b, x, ELEMENT_I64);
    Value *high =
        build_bitcast(b, both(b, bits, build_integer(b, bits->type, -(1 << 27))), ELEMENT_F64);
    Value *low = minus(b, x, high), *lost = minus(b, times(b, high, high), square);
    lost = plus(b, lost, times(b, scaled(b, high, 2), low));
    return plus(b, lost, times(b, low, low));
}

/* Of f64 parts that were widened from `element`. Near the unit circle, what rounding takes from
 * the sum of squares is most of the real part, so it is put back. */
static Parts logarithm(Builder *b, Parts z, Element element)
{
    Parts safe = rescaled(b, z, element);
    Value *left = times(b, safe.real, safe.real), *right = times(b, safe.imag, safe.imag);
    Value *sum = plus(b, left, right), *of_right = minus(b, sum, left);
    Value *lost = minus(b, left, minus(b, sum, of_right));
    lost = plus(b, lost, minus(b, right, of_right));
    if (element == ELEMENT_F64) {
        lost = plus(b, lost, lost_from_square(b, safe.real, left));
        lost = plus(b, lost, lost_from_square(b, safe.imag, right));
    }
    Value *real = build_unary(b, OP_LOG, sum);
    real =
        build_select(b, compared(b, sum, DIRECTION_EQ, 0), real, plus(b, real, over(b, lost, sum)));
    real = plus(b, scaled(b, real, 0.5), by_range(b, z, element, -600 * M_LN2, 600 * M_LN2, -0.0));
    real = unless_infinite(b, z, real);
    return (Parts){real, build_binary(b, OP_ATAN2, z.imag, z.real)};
}

Parts complex_log(Builder *b, Parts z)
{
    Element element = z.real->type.element;
    return converted(b, logarithm(b, converted(b, z, ELEMENT_F64), element), element);
}

Parts complex_power(Builder *b, Parts base, Parts exponent)
{
    Parts z = converted(b, base, ELEMENT_F64), w = converted(b, exponent, ELEMENT_F64);
    Parts result =
        exponential(b, complex_multiply(b, w, logarithm(b, z, ELEMENT_F32)), ELEMENT_F32);
    Value *zero = like(b, z.real, 0), *one = like(b, z.real, 1), *is_zero = equals(b, z, 0);
    result = choose(b, both(b, is_zero, compared(b, w.real, DIRECTION_GT, 0)), (Parts){zero, zero},
                    result);
    Value *is_one = equals(b, z, 1);
    result = choose(b, either(b, is_one, equals(b, w, 0)), (Parts){one, zero}, result);
    return converted(b, result, ELEMENT_F32);
}
