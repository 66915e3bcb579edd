/* What CUDA C spells in its own way, for compute capability 8.0 and later. Only instructions whose
 * results are exact are used, and no header. */

typedef Wide<uW, LANES> uWxN;

CONSTANT fW infinity_fW = __builtin_bit_cast(f32, 0x7f800000u);
CONSTANT fW nan_fW = __builtin_bit_cast(f32, 0x7fc00000u);

INLINE u32 bits_of_f32(f32 a) { return __float_as_uint(a); }
INLINE u64 bits_of_f64(f64 a) { return (u64)__double_as_longlong(a); }
INLINE f32 float_of_u32(u32 a) { return __uint_as_float(a); }
INLINE f64 float_of_u64(u64 a) { return __longlong_as_double((i64)a); }

INLINE f32 fma_f32(f32 a, f32 b, f32 c) { return __fmaf_rn(a, b, c); }
INLINE f64 fma_f64(f64 a, f64 b, f64 c) { return __fma_rn(a, b, c); }
INLINE f32 sqrt_f32(f32 a) { return __fsqrt_rn(a); }
INLINE f64 sqrt_f64(f64 a) { return __dsqrt_rn(a); }
INLINE f32 floor_f32(f32 a) { return floorf(a); }
INLINE f64 floor_f64(f64 a) { return floor(a); }
INLINE f32 ceil_f32(f32 a) { return ceilf(a); }
INLINE f64 ceil_f64(f64 a) { return ceil(a); }
INLINE f32 round_even_f32(f32 a) { return rintf(a); }
INLINE f64 round_even_f64(f64 a) { return rint(a); }

INLINE u64 multiply_high(u64 a, u64 b) { return __umul64hi(a, b); }
INLINE u32 popcount_u32(u32 a) { return __popc(a); }
INLINE u64 popcount_u64(u64 a) { return __popcll(a); }
INLINE u32 bit_length_u32(u32 a) { return 32 - __clz((i32)a); }
INLINE u64 bit_length_u64(u64 a) { return 64 - __clzll((i64)a); }

/* These two order the zeros, and give NaN for one. */
INLINE f32 maximum_f32(f32 a, f32 b)
{
    f32 result;
    asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
    return result;
}

INLINE f32 minimum_f32(f32 a, f32 b)
{
    f32 result;
    asm("min.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
    return result;
}

INLINE f32 load_half_u16(u16 bits)
{
    f32 result;
    asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(bits));
    return result;
}

INLINE u16 store_half_f32(f32 a)
{
    u16 result;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result) : "f"(a));
    return result;
}

/* The first of the pair goes in the upper half, which is where an f32 wants it. */
INLINE f32 round_bfloat_f32(f32 a)
{
    u32 result;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(result) : "f"(a), "f"(0.0f));
    return float_of_u32(result);
}

/* The lanes that exist in this thread's warp. Only a block's last warp can lack some. */
INLINE u32 lanes_in_warp(u32 thread, u32 threads)
{
    return thread / 32 < threads / 32 ? 0xffffffffu : (1u << threads % 32) - 1;
}

/* For a value that all threads have read from one place: none goes on to overwrite it too soon. */
INLINE i32 once_all_have(i32 value)
{
    __syncthreads();
    return value;
}

/* The counter is in the host's memory, so it is read seldom, and by one thread for all. */
INLINE i32 is_cancelled(u32 trips, const u8 *counter, u32 at_start)
{
    return trips % 1024 == 0 &&
           __syncthreads_or(threadIdx.x == 0 && *(const volatile u32 *)counter != at_start);
}

/* All the threads of a block take part. */
INLINE void move_bytes(u8 *to, const u8 *from, u32 bytes)
{
    if (bytes % 4 == 0)
        for (u32 at = threadIdx.x; at < bytes / 4; at += blockDim.x)
            ((u32 *)to)[at] = ((const u32 *)from)[at];
    else
        for (u32 at = threadIdx.x; at < bytes; at += blockDim.x)
            to[at] = from[at];
    __syncthreads();
}

INLINE uint3 position_in(u32 number, u32 x, u32 y)
{
    return uint3{number % x, number / x % y, number / x / y};
}

/* The kernels of a module share these, since they run one after another. */
static __device__ u32 grid_arrivals;
static __device__ u32 grid_rounds;

/* Sound only under a cooperative launch, which keeps every block resident. */
INLINE void grid_barrier()
{
    __syncthreads();
    if (threadIdx.x + threadIdx.y + threadIdx.z == 0) {
        u32 present = atomicAdd(&grid_rounds, 0u);
        __threadfence();
        if (atomicAdd(&grid_arrivals, 1u) == gridDim.x * gridDim.y * gridDim.z - 1) {
            atomicExch(&grid_arrivals, 0u);
            __threadfence();
            atomicAdd(&grid_rounds, 1u);
        }
        while (atomicAdd(&grid_rounds, 0u) == present)
            __nanosleep(32);
        __threadfence();
    }
    __syncthreads();
}
