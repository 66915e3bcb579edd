/* The elementary functions of generated kernels, for the host: each result has the bits that a
 * kernel for the same target gives, NaN payloads aside. docs/internals/math.md has their error
 * bounds.
 *
 * Kernels compute narrower floats with the f32 function, and round its result. */
#ifndef PLAIT_MATH_MATH_H
#define PLAIT_MATH_MATH_H

#include "ir/op.h"
#include "ir/target.h"

/* A function of one operand ignores the second. */
typedef float MathF32(float a, float b);
typedef double MathF64(double a, double b);

/* For exp, expm1, log, log1p, logistic, tanh, erf, sin, cos, tan, power, atan2, cbrt and rsqrt.
 * NULL for any other operation: kernels round those correctly. */
MathF32 *math_f32(Op op, const Target *target);
MathF64 *math_f64(Op op, const Target *target);

#endif
