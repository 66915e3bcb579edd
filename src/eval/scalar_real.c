/* Arithmetic on real floats. A double has over twice the digits of any narrower float, so the basic
 * operations are correctly rounded although they round twice. */
#include "eval/scalar.h"
#include "eval/special.h"

static double maximum(double a, double b)
{
    return isnan(a) || a > b || (a == b && signbit(b)) ? a : b;
}

static double minimum(double a, double b)
{
    return isnan(a) || a < b || (a == b && signbit(a)) ? a : b;
}

static double multiply_add(Element element, double a, double b, double c)
{
    if (element == ELEMENT_F64)
        return fma(a, b, c);
    /* The product is exact. An inexact sum is made odd, so that the store cannot take it for a tie.
     */
    double product = a * b, sum = product + c, of_c = sum - product;
    double lost = (product - (sum - of_c)) + (c - of_c);
    if (isfinite(sum) && lost != 0 && !(load_bits(ELEMENT_F64, &sum) & 1))
        return nextafter(sum, copysign(INFINITY, lost));
    return sum;
}

/* A double is wide enough, and much faster, for results narrower than one. */
static const struct {
    long double (*widest)(long double);
    double (*wide)(double);
} functions[OP_COUNT] = {
    [OP_CBRT] = {cbrtl, cbrt},
    [OP_EXP] = {expl, exp},
    [OP_EXPM1] = {expm1l, expm1},
    [OP_LOG] = {logl, log},
    [OP_LOG1P] = {log1pl, log1p},
    [OP_SIN] = {sinl, sin},
    [OP_COS] = {cosl, cos},
    [OP_TAN] = {tanl, tan},
    [OP_TANH] = {tanhl, tanh},
    [OP_ACOS] = {acosl, acos},
    [OP_ACOSH] = {acoshl, acosh},
    [OP_ASIN] = {asinl, asin},
    [OP_ASINH] = {asinhl, asinh},
    [OP_ATAN] = {atanl, atan},
    [OP_ATANH] = {atanhl, atanh},
    [OP_COSH] = {coshl, cosh},
    [OP_SINH] = {sinhl, sinh},
    [OP_ERF] = {erfl, erf},
    [OP_ERFC] = {erfcl, erfc},
    [OP_ERF_INV] = {special_erf_inv, NULL},
    [OP_LGAMMA] = {special_lgamma, NULL},
    [OP_DIGAMMA] = {special_digamma, NULL},
    [OP_BESSEL_I1E] = {special_bessel_i1e, NULL},
};

static double transcendental(const Formula *formula, double a, double b)
{
    if (formula->kernel_f32)
        return formula->kernel_f32((float)a, (float)b);
    if (formula->kernel_f64)
        return formula->kernel_f64(a, b);
    bool narrow = formula->operand != ELEMENT_F64;
    switch (formula->op) {
    case OP_RSQRT: return (double)(1 / sqrtl(a));
    case OP_LOGISTIC: return narrow ? 1 / (1 + exp(-a)) : (double)(1 / (1 + expl(-a)));
    case OP_POWER: return narrow ? pow(a, b) : (double)powl(a, b);
    case OP_ATAN2: return narrow ? atan2(a, b) : (double)atan2l(a, b);
    case OP_ZETA: return (double)special_zeta(a, b);
    case OP_POLYGAMMA: return (double)special_polygamma(a, b);
    default:
        return narrow && functions[formula->op].wide ? functions[formula->op].wide(a)
                                                     : (double)functions[formula->op].widest(a);
    }
}

static double arithmetic(const Formula *formula, const Scalar *x)
{
    double a = x[0].real, b = formula->operand_count > 1 ? x[1].real : 0;
    switch (formula->op) {
    case OP_ABS: return fabs(a);
    case OP_NEGATE: return -a;
    case OP_SIGN: return a == 0 || isnan(a) ? a : copysign(1, a);
    case OP_CEIL: return ceil(a);
    case OP_FLOOR: return floor(a);
    case OP_ROUND_NEAREST_AFZ: return round(a);
    case OP_ROUND_NEAREST_EVEN: return nearbyint(a);
    case OP_REAL:
    case OP_CONJ: return a;
    case OP_IMAG: return 0;
    case OP_SQRT: return sqrt(a);
    case OP_SQUARE: return a * a;
    case OP_ADD: return a + b;
    case OP_SUBTRACT: return a - b;
    case OP_MULTIPLY: return a * b;
    case OP_DIVIDE: return a / b;
    case OP_REMAINDER: return fmod(a, b);
    case OP_MAXIMUM: return maximum(a, b);
    case OP_MINIMUM: return minimum(a, b);
    case OP_CLAMP: return minimum(maximum(b, a), x[2].real);
    case OP_FMA: return multiply_add(formula->operand, a, b, x[2].real);
    default: return transcendental(formula, a, b);
    }
}

Scalar real_formula(const Formula *formula, const Scalar *x)
{
    double a = x[0].real;
    switch (formula->op) {
    case OP_IS_FINITE: return (Scalar){.integer = isfinite(a) != 0};
    case OP_IS_INF: return (Scalar){.integer = isinf(a) != 0};
    case OP_IS_POS_INF: return (Scalar){.integer = a == INFINITY};
    case OP_IS_NEG_INF: return (Scalar){.integer = a == -INFINITY};
    case OP_COMPLEX: return (Scalar){.pair = CMPLX(a, x[1].real)};
    default: return (Scalar){.real = arithmetic(formula, x)};
    }
}
