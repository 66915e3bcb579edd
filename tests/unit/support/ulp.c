#include "support/ulp.h"

#include "base/hash.h"
#include "base/vec.h"

#include <float.h>
#include <math.h>

const MathBound math_bounds[MATH_FUNCTION_COUNT] = {
    {OP_EXP, 1.5}, {OP_EXPM1, 1.5}, {OP_LOGISTIC, 3}, {OP_TANH, 2.5}, {OP_ERF, 1.5},
    {OP_LOG, 1.5}, {OP_LOG1P, 1.5}, {OP_POWER, 1},    {OP_CBRT, 1},   {OP_RSQRT, 1.5},
    {OP_SIN, 1.5}, {OP_COS, 1.5},   {OP_TAN, 3.5},    {OP_ATAN2, 2},
};

static long double reference(Op op, long double a, long double b)
{
    switch (op) {
    case OP_EXP: return expl(a);
    case OP_EXPM1: return expm1l(a);
    case OP_LOGISTIC: return 1 / (1 + expl(-a));
    case OP_TANH: return tanhl(a);
    case OP_ERF: return erfl(a);
    case OP_LOG: return logl(a);
    case OP_LOG1P: return log1pl(a);
    case OP_POWER: return powl(a, b);
    case OP_CBRT: return cbrtl(a);
    case OP_RSQRT: return 1 / sqrtl(a);
    case OP_SIN: return sinl(a);
    case OP_COS: return cosl(a);
    case OP_TAN: return tanl(a);
    case OP_ASIN: return asinl(a);
    case OP_ACOS: return acosl(a);
    case OP_ATAN: return atanl(a);
    case OP_SINH: return sinhl(a);
    case OP_COSH: return coshl(a);
    case OP_ASINH: return asinhl(a);
    case OP_ACOSH: return acoshl(a);
    case OP_ATANH: return atanhl(a);
    case OP_ERFC: return erfcl(a);
    default: return atan2l(a, b);
    }
}

static double ulps_between(long double found, long double exact, int width)
{
    if (isnan(found) || isnan(exact))
        return isnan(found) && isnan(exact) ? 0 : INFINITY;
    if (!signbit(found) != !signbit(exact))
        return INFINITY;
    /* Infinity stands one unit beyond the largest number. */
    long double beyond = width == 32 ? 0x1p128L : 0x1p1024L;
    long double least = width == 32 ? FLT_MIN : DBL_MIN;
    exact = isinf(found) ? fminl(fabsl(exact), beyond) : fabsl(exact);
    found = fminl(fabsl(found), beyond);
    int exponent = ilogbl(fminl(fmaxl(exact, least), beyond / 2));
    return (double)ldexpl(fabsl(found - exact), (width == 32 ? 23 : 52) - exponent);
}

static double narrowed(long double value, int width)
{
    return width == 32 ? (float)value : (double)value;
}

static bool is_zero_or_infinite(long double value)
{
    return value == 0 || isinf(value);
}

void ulp_record(UlpSurvey *survey, double a, double b, double found)
{
    long double exact = reference(survey->op, a, b);
    bool is_special = is_zero_or_infinite(exact) || is_zero_or_infinite(a) ||
                      (op_info(survey->op)->operand_count == 2 && is_zero_or_infinite(b));
    bool is_wrong = is_special && narrowed(exact, survey->width) == exact && found != exact;
    double ulps = is_wrong ? INFINITY : ulps_between(found, exact, survey->width);
    if (ulps > survey->ulps)
        *survey = (UlpSurvey){survey->op, survey->width, survey->target, ulps, a, b};
}

static double uniform(uint64_t *state)
{
    *state = hash_word(*state, 0);
    return (double)(*state >> 11) * 0x1p-52 - 1;
}

static double random_operand(uint64_t *state, int width, int64_t kind)
{
    double u = uniform(state), v = uniform(state);
    switch (kind % 6) {
    case 0: return ldexp(u, (int)(v * (width == 32 ? 150 : 1075)));
    case 1: return ldexp(u, (int)(v * 34));
    case 2: return u * (width == 32 ? 110 : 750);
    case 3: return 1 + ldexp(u, (int)(v * 8) - 7);
    case 4: return round(ldexp(u, (int)(v * 18) + 18)) * M_PI_2;
    default: return u * 4;
    }
}

/* The last two are the nearest that a float and a double come to a multiple of pi / 2. */
// clang-format off
static const double special_values[] = {
    0, 0.5, 0.625, 1, 2, 2.5, 3, 88.72, 88.73, 103.9, 709.78, 709.79, 745.1,
    0x1p23 + 1, 0x1p24, 0x1p53, 0x1p52 + 1,
    FLT_TRUE_MIN, FLT_MIN, FLT_MAX, DBL_TRUE_MIN, DBL_MIN, DBL_MAX, INFINITY, NAN,
    0x1.f37c8ap+95, 0x1.6ac5b262ca1ffp+849,
};
// clang-format on

enum { SIGNED_SPECIAL_COUNT = 2 * COUNT_OF(special_values) };

static double special_operand(int64_t number)
{
    return (number % 2 ? -1 : 1) * special_values[number / 2];
}

void ulp_operands(const UlpSurvey *survey, int64_t number, double *a, double *b)
{
    int64_t second_count = op_info(survey->op)->operand_count == 2 ? SIGNED_SPECIAL_COUNT : 1;
    if (number < SIGNED_SPECIAL_COUNT * second_count) {
        *a = special_operand(number / second_count);
        *b = special_operand(number % second_count);
    } else {
        uint64_t state = hash_word(0, (uint64_t)number);
        *a = random_operand(&state, survey->width, number);
        *b = random_operand(&state, survey->width, number / 6);
        /* Most powers would overflow or vanish; spread half of them over the range of results. */
        if (survey->op == OP_POWER && number / 36 % 2) {
            *a = fabs(*a);
            *b = random_operand(&state, survey->width, 2) / log(*a);
        }
    }
    *a = narrowed(*a, survey->width);
    *b = narrowed(*b, survey->width);
}

void ulp_sample(UlpSurvey *survey, int64_t count)
{
    for (int64_t number = 0; number < count; number++) {
        double a, b;
        ulp_operands(survey, number, &a, &b);
        ulp_record(survey, a, b,
                   survey->width == 32 ? math_f32(survey->op, &survey->target)((float)a, (float)b)
                                       : math_f64(survey->op, &survey->target)(a, b));
    }
}
