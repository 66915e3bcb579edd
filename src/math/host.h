/* Compiles the .inc files of this folder for the host, with vectors of one lane. The file that
 * includes this names the flavour of multiply-add in MULTIPLY_ADD, and its table in FUNCTIONS. */
#include "math/table.h"

#include <stdint.h>

typedef float f32;
typedef double f64;
typedef int32_t i32;
typedef int64_t i64;
typedef uint32_t u32;
typedef uint64_t u64;
typedef f32 f32xN __attribute__((vector_size(4)));
typedef i32 i32xN __attribute__((vector_size(4)));
typedef u32 u32xN __attribute__((vector_size(4)));
typedef f64 f64xN __attribute__((vector_size(8)));
typedef i64 i64xN __attribute__((vector_size(8)));
typedef u64 u64xN __attribute__((vector_size(8)));

enum { LANES = 1, K = 0 };
#define EACH(lane) lane
#define INLINE static inline __attribute__((unused))
#define COLD static
#define CONSTANT static const
#define RARELY(condition) __builtin_expect(condition, 0)
#define ROUNDED(product) (product)

/* The build writes each file under instances/ out twice, for W of 32 and of 64. In this order,
 * each uses only what is above it. */
#include "instances/primitives.inc"

#include MULTIPLY_ADD

#include "math/fitted.inc"

#include "instances/exponential.inc"

#include "instances/logarithm.inc"

#include "instances/trigonometric.inc"

#define UNARY(op, name)                                                                            \
    static f32 name##_of_f32(f32 a, f32 b)                                                         \
    {                                                                                              \
        return (void)b, name##_f32xN((f32xN){a})[0];                                               \
    }                                                                                              \
    static f64 name##_of_f64(f64 a, f64 b)                                                         \
    {                                                                                              \
        return (void)b, name##_f64xN((f64xN){a})[0];                                               \
    }
#define BINARY(op, name)                                                                           \
    static f32 name##_of_f32(f32 a, f32 b)                                                         \
    {                                                                                              \
        return name##_f32xN((f32xN){a}, (f32xN){b})[0];                                            \
    }                                                                                              \
    static f64 name##_of_f64(f64 a, f64 b)                                                         \
    {                                                                                              \
        return name##_f64xN((f64xN){a}, (f64xN){b})[0];                                            \
    }
#include "math/functions.def"
#undef UNARY
#undef BINARY

const MathFunction FUNCTIONS[OP_COUNT] = {
#define UNARY(op, name) [OP_##op] = {name##_of_f32, name##_of_f64},
#define BINARY UNARY
#include "math/functions.def"
};
