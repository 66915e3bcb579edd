/* Special functions. They are worked out in f64, whose spare digits absorb the cancellation. */
#include "simplify/formula.h"

#include "eval/special.h"

enum { ERFC_FRACTION_TERMS = 16, GAMMA_SHIFT = 8, ERF_INV_TERMS = 22, ERF_INV_HALF_RANGE = 8 };

static Value *reciprocal(Builder *b, Value *x)
{
    return over(b, like(b, x, 1), x);
}

static Value *one_minus(Builder *b, Value *x)
{
    return minus(b, like(b, x, 1), x);
}

/* The coefficients go from the constant term up. */
static Value *polynomial(Builder *b, Value *x, const double *coefficients, int count)
{
    Value *sum = like(b, x, coefficients[count - 1]);
    for (int at = count - 2; at >= 0; at--)
        sum = shifted(b, times(b, sum, x), coefficients[at]);
    return sum;
}

/* Laplace's continued fraction takes over where 1 - erf(x) has lost too many digits. */
Value *build_erfc(Builder *b, Value *x)
{
    Value *fraction = x;
    for (int term = ERFC_FRACTION_TERMS; term; term--)
        fraction = plus(b, x, over(b, like(b, x, term / 2.0), fraction));
    Value *bell = scaled(b, build_unary(b, OP_EXP, negated(b, times(b, x, x))), M_2_SQRTPI / 2);
    return build_select(b, compared(b, x, DIRECTION_GT, 3.5), over(b, bell, fraction),
                        one_minus(b, build_unary(b, OP_ERF, x)));
}

/* erf_inv(x) / x is smooth in w = -log(1 - x^2), which stays under 16 for any f32. */
static double erf_inv_ratio(double place)
{
    long double x = sqrtl(-expm1l(-(place + 1) * ERF_INV_HALF_RANGE));
    return (double)(special_erf_inv(x) / x);
}

/* The polynomial that meets `function` at Chebyshev's nodes in [-1, 1], from the constant term up.
 */
static void interpolate(double (*function)(double), double coefficients[ERF_INV_TERMS])
{
    enum { COUNT = ERF_INV_TERMS };
    double values[COUNT], basis[COUNT] = {1}, before[COUNT] = {0, 1};
    for (int node = 0; node < COUNT; node++) {
        values[node] = function(cos(M_PI * (node + 0.5) / COUNT));
        coefficients[node] = 0;
    }
    for (int degree = 0; degree < COUNT; degree++) {
        double weight = 0;
        for (int node = 0; node < COUNT; node++)
            weight += values[node] * cos(M_PI * degree * (node + 0.5) / COUNT);
        for (int power = COUNT - 1; power >= 0; power--) {
            coefficients[power] += weight * (degree ? 2 : 1) / COUNT * basis[power];
            double next = (power ? 2 * basis[power - 1] : 0) - before[power];
            before[power] = basis[power];
            basis[power] = next;
        }
    }
}

/* Within 2e-9. The even and odd powers are summed apart, so that neither waits for the other. */
Value *build_erf_inv(Builder *b, Value *x)
{
    double coefficients[ERF_INV_TERMS], halves[2][ERF_INV_TERMS / 2];
    interpolate(erf_inv_ratio, coefficients);
    for (int power = 0; power < ERF_INV_TERMS; power++)
        halves[power % 2][power / 2] = coefficients[power];
    Value *logarithm = build_unary(b, OP_LOG, one_minus(b, times(b, x, x)));
    Value *place = shifted(b, scaled(b, logarithm, -1.0 / ERF_INV_HALF_RANGE), -1);
    Value *square = times(b, place, place),
          *even = polynomial(b, square, halves[0], ERF_INV_TERMS / 2);
    Value *ratio =
        plus(b, even, times(b, place, polynomial(b, square, halves[1], ERF_INV_TERMS / 2)));
    Value *is_end = compared(b, magnitude(b, x), DIRECTION_EQ, 1);
    return times(b, x, build_select(b, is_end, like(b, x, INFINITY), ratio));
}

/* Pi times the distance from the nearest integer, for the reflection formulas. */
static Value *reflection_angle(Builder *b, Value *x)
{
    return scaled(b, minus(b, x, build_unary(b, OP_ROUND_NEAREST_EVEN, x)), M_PI);
}

/* Stirling's series, after the recurrence has moved the argument to where that converges. */
Value *build_lgamma(Builder *b, Value *x)
{
    static const double series[] = {1.0 / 12,   -1.0 / 360,      1.0 / 1260, -1.0 / 1680,
                                    1.0 / 1188, -691.0 / 360360, 1.0 / 156};
    Value *reflects = compared(b, x, DIRECTION_LT, 0);
    Value *y = build_select(b, reflects, one_minus(b, x), x), *product = y;
    for (int step = 1; step < GAMMA_SHIFT; step++)
        product = times(b, product, shifted(b, y, step));
    Value *is_far = compared(b, y, DIRECTION_GE, GAMMA_SHIFT);
    Value *z = build_select(b, is_far, y, shifted(b, y, GAMMA_SHIFT)), *inverse = reciprocal(b, z);
    product = build_select(b, is_far, like(b, x, 1), product);
    Value *tail = polynomial(b, times(b, inverse, inverse), series, COUNT_OF(series));
    Value *result = minus(b, times(b, shifted(b, z, -0.5), build_unary(b, OP_LOG, z)), z);
    result = plus(b, shifted(b, result, log(2 * M_PI) / 2), times(b, tail, inverse));
    result = minus(b, result, build_unary(b, OP_LOG, magnitude(b, product)));

    Value *sine = magnitude(b, build_unary(b, OP_SIN, reflection_angle(b, x)));
    Value *reflected = minus(b, build_unary(b, OP_LOG, over(b, like(b, x, M_PI), sine)), result);
    Value *is_root = either(b, compared(b, x, DIRECTION_EQ, 1), compared(b, x, DIRECTION_EQ, 2));
    result = build_select(b, is_root, like(b, x, 0), build_select(b, reflects, reflected, result));
    return build_select(b, is_infinite(b, x), like(b, x, INFINITY), result);
}

Value *build_digamma(Builder *b, Value *x)
{
    static const double series[] = {0,          1.0 / 12,  -1.0 / 120,     1.0 / 252,
                                    -1.0 / 240, 1.0 / 132, -691.0 / 32760, 1.0 / 12};
    Value *reflects = compared(b, x, DIRECTION_LE, 0);
    Value *y = build_select(b, reflects, one_minus(b, x), x);
    Value *z = shifted(b, y, GAMMA_SHIFT), *inverse = reciprocal(b, z);
    Value *result = minus(b, build_unary(b, OP_LOG, z), scaled(b, inverse, 0.5));
    result = minus(b, result, polynomial(b, times(b, inverse, inverse), series, COUNT_OF(series)));
    for (int step = GAMMA_SHIFT - 1; step >= 0; step--)
        result = minus(b, result, reciprocal(b, shifted(b, y, step)));

    Value *angle = reflection_angle(b, x);
    Value *reflected = minus(b, result, over(b, like(b, x, M_PI), build_unary(b, OP_TAN, angle)));
    reflected = build_select(b, compared(b, angle, DIRECTION_EQ, 0), like(b, x, NAN), reflected);
    return build_select(b, reflects, reflected, result);
}
