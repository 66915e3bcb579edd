/* The math functions by operation, as targets with and without a fused multiply-add compute them.
 */
#ifndef PLAIT_MATH_TABLE_H
#define PLAIT_MATH_TABLE_H

#include "math/math.h"

typedef struct MathFunction {
    MathF32 *f32;
    MathF64 *f64;
} MathFunction;

extern const MathFunction math_fused[OP_COUNT], math_unfused[OP_COUNT];

#endif
