/* Arithmetic on complex numbers. Functions are taken in long double, whose range holds the square
 * of any double, and have the special values of C's Annex G. */
#include "eval/scalar.h"

typedef long double complex Wide;

static bool is_less(Complex a, Complex b)
{
    return creal(a) == creal(b) ? cimag(a) < cimag(b) : creal(a) < creal(b);
}

static bool has_nan(Complex z)
{
    return isnan(creal(z)) || isnan(cimag(z));
}

static Complex maximum(Complex a, Complex b)
{
    return !has_nan(a) && (has_nan(b) || is_less(a, b)) ? b : a;
}

static Complex minimum(Complex a, Complex b)
{
    return !has_nan(a) && (has_nan(b) || is_less(b, a)) ? b : a;
}

/* StableHLO gives no limit for an infinite angle, where C picks one. */
static Wide exponential(Wide z)
{
    return isinf(cimagl(z)) ? CMPLXL(NAN, NAN) : cexpl(z);
}

static Wide exp_minus_one(Wide z)
{
    long double x = creall(z), y = cimagl(z), half_sine = sinl(y / 2);
    if (!(fabsl(x) < 1))
        return exponential(z) - 1;
    return CMPLXL(expm1l(x) * cosl(y) - 2 * half_sine * half_sine, expl(x) * sinl(y));
}

/* a + b, with what rounding took from it added to `lost`. */
static long double add_keeping(long double a, long double b, long double *lost)
{
    long double sum = a + b, of_b = sum - a;
    *lost += (a - (sum - of_b)) + (b - of_b);
    return sum;
}

static Wide log_plus_one(Wide z)
{
    long double x = creall(z), y = cimagl(z), radius = hypotl(1 + x, y), angle = atan2l(y, 1 + x);
    if (!(radius > 0.5L && radius < 2))
        return CMPLXL(logl(radius), angle);
    /* Near the unit circle, the terms of |1 + z|^2 - 1 cancel. */
    long double lost = fmal(x, x, -(x * x)) + fmal(y, y, -(y * y));
    long double excess = add_keeping(add_keeping(2 * x, y * y, &lost), x * x, &lost);
    return CMPLXL(log1pl(excess + lost) / 2, angle);
}

static Wide square(Wide z)
{
    long double x = creall(z), y = cimagl(z);
    return CMPLXL((x - y) * (x + y), 2 * x * y);
}

static Wide cube_root(Wide z)
{
    long double radius = cbrtl(cabsl(z)), angle = cargl(z) / 3;
    return CMPLXL(radius * cosl(angle), angle == 0 ? angle : radius * sinl(angle));
}

static Wide power(Wide base, Wide exponent)
{
    if (exponent == 0 || base == 1)
        return 1;
    if (base == 0 && creall(exponent) > 0)
        return 0;
    /* C's own product would recover infinities that `multiply` does not. */
    Wide logarithm = clogl(base);
    long double a = creall(exponent), b = cimagl(exponent), x = creall(logarithm),
                y = cimagl(logarithm);
    return exponential(CMPLXL(a * x - b * y, a * y + b * x));
}

static Wide arc_tangent(Wide y, Wide x)
{
    Wide angle = clogl((x + CMPLXL(-cimagl(y), creall(y))) / csqrtl(x * x + y * y));
    return CMPLXL(cimagl(angle), -creall(angle));
}

static Wide (*const functions[OP_COUNT])(Wide) = {
    [OP_SQRT] = csqrtl,         [OP_CBRT] = cube_root, [OP_EXP] = exponential,
    [OP_EXPM1] = exp_minus_one, [OP_LOG] = clogl,      [OP_LOG1P] = log_plus_one,
    [OP_SIN] = csinl,           [OP_COS] = ccosl,      [OP_TAN] = ctanl,
    [OP_TANH] = ctanhl,         [OP_ACOS] = cacosl,    [OP_ACOSH] = cacoshl,
    [OP_ASIN] = casinl,         [OP_ASINH] = casinhl,  [OP_ATAN] = catanl,
    [OP_ATANH] = catanhl,       [OP_COSH] = ccoshl,    [OP_SINH] = csinhl,
    [OP_SQUARE] = square,
};

static Complex product(const Formula *formula, Complex a, Complex b)
{
    if (formula->operand == ELEMENT_C128)
        return formula->is_fused ? CMPLX(fma(creal(a), creal(b), -cimag(a) * cimag(b)),
                                         fma(cimag(a), creal(b), creal(a) * cimag(b)))
                                 : complex_product(a, b);
    float complex x = (float complex)a, y = (float complex)b;
    return formula->is_fused ? CMPLXF(fmaf(crealf(x), crealf(y), -cimagf(x) * cimagf(y)),
                                      fmaf(cimagf(x), crealf(y), crealf(x) * cimagf(y)))
                             : complex_product_f32(x, y);
}

static Complex arithmetic(const Formula *formula, const Scalar *x)
{
    Complex a = x[0].pair, b = formula->operand_count > 1 ? x[1].pair : 0;
    switch (formula->op) {
    case OP_ABS: return (double)cabsl(a); /* cabs would let a signalling NaN beat an infinity */
    case OP_REAL: return creal(a);
    case OP_IMAG: return cimag(a);
    case OP_NEGATE: return -a;
    case OP_CONJ: return conj(a);
    case OP_SIGN: return has_nan(a) ? CMPLX(NAN, NAN) : a == 0 ? a : (Complex)(a / cabsl(a));
    case OP_RSQRT: return (Complex)(1 / csqrtl(a));
    case OP_LOGISTIC: return (Complex)(1 / (1 + cexpl(-a)));
    case OP_ADD: return a + b;
    case OP_SUBTRACT: return a - b;
    case OP_MULTIPLY: return product(formula, a, b);
    case OP_DIVIDE: return (Complex)((Wide)a / (Wide)b);
    case OP_POWER: return (Complex)power(a, b);
    case OP_ATAN2: return (Complex)arc_tangent(a, b);
    case OP_MAXIMUM: return maximum(a, b);
    case OP_MINIMUM: return minimum(a, b);
    case OP_CLAMP: return minimum(maximum(b, a), x[2].pair);
    default: return (Complex)functions[formula->op](a);
    }
}

Scalar complex_formula(const Formula *formula, const Scalar *x)
{
    /* A real result is the pair's first half. */
    return (Scalar){.pair = arithmetic(formula, x)};
}
