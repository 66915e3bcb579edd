#include "sweep_reference.h"

#include <math.h>

/* glibc declares its vector forms (libmvec) only under -ffast-math, which would lose the NaNs.
 * Without them the same loops call the scalar forms. */
#if defined(__x86_64__) && __GLIBC__ * 100 + __GLIBC_MINOR__ >= 235 && !defined(__clang__)
__attribute__((simd("notinbranch"), const)) double exp(double), expm1(double), tanh(double),
    erf(double), log(double), log1p(double), cbrt(double), sin(double), cos(double), tan(double),
    asin(double), acos(double), atan(double), sinh(double), cosh(double), asinh(double),
    acosh(double), atanh(double), erfc(double);
#endif

static double logistic(double x)
{
    return 1 / (1 + exp(-x));
}
static double inverse_root(double x)
{
    return 1 / sqrt(x);
}

static void apply(Op op, const float *restrict inputs, double *restrict values, int count)
{
#define MAP(id, function)                                                                          \
    case id:                                                                                       \
        for (int k = 0; k < count; k++)                                                            \
            values[k] = function(inputs[k]);                                                       \
        break
    switch (op) {
        MAP(OP_EXP, exp);
        MAP(OP_EXPM1, expm1);
        MAP(OP_LOGISTIC, logistic);
        MAP(OP_TANH, tanh);
        MAP(OP_ERF, erf);
        MAP(OP_LOG, log);
        MAP(OP_LOG1P, log1p);
        MAP(OP_CBRT, cbrt);
        MAP(OP_RSQRT, inverse_root);
        MAP(OP_SIN, sin);
        MAP(OP_COS, cos);
        MAP(OP_TAN, tan);
        MAP(OP_ASIN, asin);
        MAP(OP_ACOS, acos);
        MAP(OP_ATAN, atan);
        MAP(OP_SINH, sinh);
        MAP(OP_COSH, cosh);
        MAP(OP_ASINH, asinh);
        MAP(OP_ACOSH, acosh);
        MAP(OP_ATANH, atanh);
        MAP(OP_ERFC, erfc);
    default: break;
    }
#undef MAP
}

/* The C library reduces a large angle slowly. A block's angles are evenly spaced, so the addition
 * formulas give them all from the first, except where they cancel. */
static void add_angles(Reference *reference, const float *inputs)
{
    double first = inputs[0], step = inputs[1] - first;
    for (int k = 0; step != reference->step && k < BLOCK; k++) {
        reference->sines[k] = sin(k * step);
        reference->cosines[k] = cos(k * step);
    }
    reference->step = step;

    Op op = reference->op;
    double first_sine = sin(first), first_cosine = cos(first);
    for (int k = 0; k < BLOCK; k++) {
        double sine = first_sine * reference->cosines[k] + first_cosine * reference->sines[k];
        double cosine = first_cosine * reference->cosines[k] - first_sine * reference->sines[k];
        double value = op == OP_SIN ? sine : op == OP_COS ? cosine : sine / cosine;
        reference->values[k] = fabs(sine * cosine) < 0x1p-12 ? 0 : value;
    }
    for (int k = 0; k < BLOCK; k++)
        if (reference->values[k] == 0)
            apply(op, &inputs[k], &reference->values[k], 1);
}

static void compute_values(Reference *reference, const float *inputs)
{
    Op op = reference->op;
    bool is_periodic = op == OP_SIN || op == OP_COS || op == OP_TAN;
    if (is_periodic && isfinite(inputs[0]) && fabsf(inputs[0]) >= 0x1p20f) {
        add_angles(reference, inputs);
        return;
    }
    /* The others are monotonic on each side of zero, and defined on one interval: ends that agree
     * settle the block. That keeps NaN, overflow and underflow off the library's slow paths. */
    double ends[2] = {0};
    apply(op, (const float[]){inputs[0], inputs[BLOCK - 1]}, ends, 2);
    if ((isnan(ends[0]) && isnan(ends[1])) || (!is_periodic && ends[0] == ends[1])) {
        for (int k = 0; k < BLOCK; k++)
            reference->values[k] = ends[0];
        return;
    }
    apply(op, inputs, reference->values, BLOCK);
}

void reference_compute(Reference *reference, const float *inputs)
{
    compute_values(reference, inputs);
    for (int k = 0; k < BLOCK; k++)
        reference->nearest[k] = (float)reference->values[k];
}
