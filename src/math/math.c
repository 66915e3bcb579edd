#include "math/math.h"

#include "math/table.h"

MathF32 *math_f32(Op op, const Target *target)
{
    return (target->has_fma ? math_fused : math_unfused)[op].f32;
}

MathF64 *math_f64(Op op, const Target *target)
{
    return (target->has_fma ? math_fused : math_unfused)[op].f64;
}
