/* What the compiler knows of the machine that will run its kernels. The thread count is left out
 * on purpose: nothing that decides the order of a sum may depend on it. */
#ifndef PLAIT_IR_TARGET_H
#define PLAIT_IR_TARGET_H

#include <stdbool.h>
#include <stdint.h>

typedef enum Isa {
    ISA_GENERIC,
    ISA_SSE2,
    ISA_AVX2,
    ISA_AVX512,
    ISA_NEON,
    ISA_OPENCL,
    ISA_CUDA,
} Isa;

/* The least work, in cycles, that pays for one more of a CPU's threads. */
enum { CYCLES_PER_THREAD = 20000 };

typedef struct GpuLimits {
    int processors; /* compute units */
    int warp;       /* threads that run in step; blocks are best a multiple of it */
    int block_threads;
    int64_t threads[3], blocks[3]; /* the most along x, y and z */
    int64_t shared_bytes;          /* for each block */
    /* Multiply-adds from which a product goes to the device's library; 0 if it has none. */
    int64_t least_library_volume;
    bool has_f64;
    bool has_grid_barriers; /* blocks may wait for each other, if they all fit at once */
    bool has_exchange;      /* the threads of a warp can read each other's registers */
} GpuLimits;

typedef struct Target {
    Isa isa;
    int vector_bytes, vector_registers;
    bool has_fma;
    int64_t l1_bytes, l2_bytes; /* for each core */
    int64_t l3_bytes;           /* shared */
    GpuLimits gpu;
} Target;

static inline bool target_is_gpu(const Target *target)
{
    return target->isa == ISA_OPENCL || target->isa == ISA_CUDA;
}

static inline bool target_has_f64(const Target *target)
{
    return !target_is_gpu(target) || target->gpu.has_f64;
}

#endif
