// What CUDA C++ has built in, for compiling Plait's kernels for the host.
#include "machine.h"

#define EXPORTED extern "C" __attribute__((visibility("default")))
#define UNCHECKED __attribute__((no_sanitize("kernel-address", "undefined")))

extern "C" {
__attribute__((visibility("default"))) Machine machine;
unsigned char (*shared_window)[];
}

#define __device__
#define __global__
#define __shared__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define shared (*shared_window)

// Macros would not do for these, since a function's parameters may hide them.
typedef Triple uint3;
static const uint3 &threadIdx = machine.thread, &blockIdx = machine.block;
static const uint3 &blockDim = machine.threads, &gridDim = machine.blocks;

static inline void find_shared_memory()
{
    shared_window = (unsigned char(*)[])machine.shared_memory;
}

template <class To, class From> static inline To recast(From from)
{
    To to = 0;
    __builtin_memcpy(&to, &from, sizeof from < sizeof to ? sizeof from : sizeof to);
    return to;
}

template <class T> static inline T shuffle(int line, unsigned mask, T value, int distance)
{
    static_assert(sizeof(T) >= 4, "a shuffle moves 32 or 64 bits");
    return recast<T>(machine.shuffle(line, mask, recast<unsigned long long>(value), distance));
}

#define __syncthreads() (machine.barrier(__LINE__, 0), find_shared_memory())
#define __syncthreads_or(vote) machine.barrier(__LINE__, vote)
#define __nanosleep(time) (machine.sleep(), find_shared_memory())
#define __shfl_xor_sync(mask, value, distance) shuffle(__LINE__, mask, value, distance)
#define __threadfence() __asm__ volatile("" ::: "memory")
#define atomicAdd(place, value) __atomic_fetch_add(place, value, __ATOMIC_SEQ_CST)
#define atomicExch(place, value) __atomic_exchange_n(place, value, __ATOMIC_SEQ_CST)

#define __float_as_uint recast<unsigned, float>
#define __uint_as_float recast<float, unsigned>
#define __double_as_longlong recast<long long, double>
#define __longlong_as_double recast<double, long long>
#define __fmaf_rn __builtin_fmaf
#define __fma_rn __builtin_fma
#define __fsqrt_rn __builtin_sqrtf
#define __dsqrt_rn __builtin_sqrt
#define floorf __builtin_floorf
#define floor __builtin_floor
#define ceilf __builtin_ceilf
#define ceil __builtin_ceil
#define rintf __builtin_rintf
#define rint __builtin_rint
#define __popc __builtin_popcount
#define __popcll __builtin_popcountll
#define __clz(a) ((a) ? __builtin_clz(a) : 32)
#define __clzll(a) ((a) ? __builtin_clzll(a) : 64)
#define __umul64hi(a, b) (unsigned long long)((unsigned __int128)(a) * (b) >> 64)

// An asm statement becomes a call of one of these. A NaN comes out as PTX's canonical one.

static inline void ptx_max_NaN_f32(float &result, float a, float b)
{
    bool takes_a = a > b || (a == b && __builtin_signbit(b));
    result = a != a || b != b ? recast<float>(0x7fffffffu) : takes_a ? a : b;
}

static inline void ptx_min_NaN_f32(float &result, float a, float b)
{
    bool takes_a = a < b || (a == b && __builtin_signbit(a));
    result = a != a || b != b ? recast<float>(0x7fffffffu) : takes_a ? a : b;
}

static inline void ptx_cvt_f32_f16(float &result, unsigned short a)
{
    result = (a & 0x7fff) > 0x7c00 ? recast<float>(0x7fffffffu) : (float)recast<_Float16>(a);
}

static inline void ptx_cvt_rn_f16_f32(unsigned short &result, float a)
{
    result = a != a ? 0x7fff : recast<unsigned short>((_Float16)a);
}

static inline unsigned nearest_bfloat(float a)
{
    unsigned bits = recast<unsigned>(a), kept = bits >> 16, dropped = bits & 0xffff;
    return a != a ? 0x7fff : kept + (dropped > 0x8000 || (dropped == 0x8000 && kept % 2));
}

static inline void ptx_cvt_rn_bf16x2_f32(unsigned &result, float upper, float lower)
{
    result = nearest_bfloat(upper) << 16 | nearest_bfloat(lower);
}

// The compiler's sanitizers call these, in place of their own libraries.

UNCHECKED __attribute__((noinline)) static void check_access(unsigned long at, unsigned long bytes)
{
    if (at - machine.region.start >= machine.region.bytes)
        return;
    for (const Range *range = machine.ranges; range < machine.ranges + machine.range_count; range++)
        if (at >= range->start && at + bytes <= range->start + range->bytes)
            return;
    machine.fault("an access is out of bounds");
}

#define CHECK_ACCESS(kind)                                                                         \
    UNCHECKED void __asan_##kind##1_noabort(void *at)                                              \
    {                                                                                              \
        check_access((unsigned long)at, 1);                                                        \
    }                                                                                              \
    UNCHECKED void __asan_##kind##2_noabort(void *at)                                              \
    {                                                                                              \
        check_access((unsigned long)at, 2);                                                        \
    }                                                                                              \
    UNCHECKED void __asan_##kind##4_noabort(void *at)                                              \
    {                                                                                              \
        check_access((unsigned long)at, 4);                                                        \
    }                                                                                              \
    UNCHECKED void __asan_##kind##8_noabort(void *at)                                              \
    {                                                                                              \
        check_access((unsigned long)at, 8);                                                        \
    }                                                                                              \
    UNCHECKED void __asan_##kind##16_noabort(void *at)                                             \
    {                                                                                              \
        check_access((unsigned long)at, 16);                                                       \
    }                                                                                              \
    UNCHECKED void __asan_##kind##N_noabort(void *at, long n)                                      \
    {                                                                                              \
        check_access((unsigned long)at, n);                                                        \
    }

#pragma GCC visibility push(hidden)
extern "C" {
CHECK_ACCESS(load)
CHECK_ACCESS(store)
UNCHECKED void __asan_handle_no_return()
{
}
UNCHECKED void __asan_before_dynamic_init(const void *)
{
}
UNCHECKED void __asan_after_dynamic_init()
{
}
UNCHECKED void __ubsan_handle_type_mismatch_v1(void *, void *)
{
    machine.fault("an access is misaligned");
}
UNCHECKED void __ubsan_handle_out_of_bounds(void *, void *)
{
    machine.fault("a thread overran its own array");
}
}
#pragma GCC visibility pop
