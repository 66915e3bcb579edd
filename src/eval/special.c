#include "eval/special.h"

#include "base/vec.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>

static const long double pi = 3.14159265358979323846264338327950288L;

/* B2, B4 and so on: enough for long double from ASYMPTOTIC_FROM upward. */
static const long double bernoulli[] = {
    1.0L / 6,       -1.0L / 30, 1.0L / 42,      -1.0L / 30,     5.0L / 66,
    -691.0L / 2730, 7.0L / 6,   -3617.0L / 510, 43867.0L / 798, -174611.0L / 330,
};

enum { ASYMPTOTIC_FROM = 24 };

static bool is_integer(long double x)
{
    return x == floorl(x);
}

long double special_erf_inv(long double x)
{
    long double size = fabsl(x);
    if (!(size < 1))
        return size == 1 ? x * INFINITY : NAN;
    /* Halley's method, from the first term of the series at 0 or of the expansion at 1. */
    bool in_tail = size > 0.7L;
    long double logarithm = -logl((1 - size) * sqrtl(pi));
    long double y = in_tail ? sqrtl(logarithm - logl(logarithm) / 2) : size * sqrtl(pi) / 2;
    for (int round = 0; round < 8; round++) {
        long double excess = in_tail ? (1 - size) - erfcl(y) : erfl(y) - size;
        long double step = excess * expl(y * y) * sqrtl(pi) / 2;
        y -= step / (1 + y * step);
        if (fabsl(step) <= y * 1e-8L)
            break;
    }
    return copysignl(y, x);
}

long double special_lgamma(long double x)
{
    int sign; /* plain lgamma would write it to a global */
    return lgammal_r(x, &sign);
}

long double special_digamma(long double x)
{
    if (x <= 0)
        return is_integer(x) ? NAN : special_digamma(1 - x) - pi / tanl(pi * (x - roundl(x)));
    long double sum = 0;
    while (x < ASYMPTOTIC_FROM)
        sum -= 1 / x++;
    long double power = 1;
    for (int k = 0; k < COUNT_OF(bernoulli); k++) {
        power /= x * x;
        sum -= bernoulli[k] * power / (2 * k + 2);
    }
    return sum + logl(x) - 1 / (2 * x);
}

long double special_bessel_i1e(long double x)
{
    long double size = fabsl(x), term = 1, sum = 1;
    bool is_small = size < ASYMPTOTIC_FROM;
    for (int k = 1; fabsl(term) > LDBL_EPSILON * sum && (is_small || k < 2 * size); k++) {
        term *= is_small ? size * size / (4 * k * (k + 1))
                         : ((2 * k - 1) * (2 * k - 1) - 4) / (8 * k * size);
        sum += term;
    }
    return copysignl(is_small ? sum * size / 2 * expl(-size) : sum / sqrtl(2 * pi * size), x);
}

/* By Euler and Maclaurin's formula, for q > 0. */
static long double zeta_positive(long double s, long double q)
{
    long double sum = 0, edge = q + ASYMPTOTIC_FROM, last = powl(edge, -s);
    for (int k = 0; k < ASYMPTOTIC_FROM; k++)
        sum += powl(q + k, -s);
    if (last == 0)
        return sum;
    sum += last * edge / (s - 1) + last / 2;
    long double factor = last * s / (2 * edge);
    for (int k = 1; k <= COUNT_OF(bernoulli); k++) {
        sum += bernoulli[k - 1] * factor;
        factor *= (s + 2 * k - 1) * (s + 2 * k) / ((2 * k + 1) * (2 * k + 2) * edge * edge);
    }
    return sum;
}

long double special_zeta(long double s, long double q)
{
    if (s == 1)
        return INFINITY;
    if (!(s > 1) || isnan(q))
        return NAN;
    if (q > 0)
        return zeta_positive(s, q);
    if (!is_integer(s))
        return NAN;
    bool is_even = is_integer(s / 2);
    if (is_integer(q))
        return is_even ? INFINITY : NAN;
    /* The terms below zero are a difference of two sums over their magnitudes. */
    long double below = zeta_positive(s, ceill(q) - q) - zeta_positive(s, 1 - q);
    return zeta_positive(s, q - floorl(q)) + (is_even ? below : -below);
}

long double special_polygamma(long double order, long double x)
{
    if (order == 0)
        return special_digamma(x);
    if (order < 0 || !is_integer(order))
        return NAN;
    return (is_integer(order / 2) ? -1 : 1) * tgammal(order + 1) * special_zeta(order + 1, x);
}
