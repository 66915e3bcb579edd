/* Printing kernels as source code. These run under the guard of the arena that they are given. */
#ifndef PLAIT_EMIT_EMIT_H
#define PLAIT_EMIT_EMIT_H

#include "base/hash.h"
#include "ir/target.h"
#include "kernel/kernel.h"

typedef struct KernelSource {
    /* Covers the code, the target and the helpers' text: equal digests are the same kernel. */
    Digest digest;
    const char *symbol;
    const char *code; /* the function alone */
    /* The helpers that `code` calls, which emit_unit defines once for a whole file. */
    VEC(const char *) helpers;
    int argument_count, barrier_count; /* of a GPU's kernel */
    bool is_cooperative;               /* its blocks wait for each other */
} KernelSource;

/* An OpenCL kernel has a buffer for each argument, and then for each a 32-bit offset into it, in
 * units of BUFFER_ALIGNMENT. So many fit the 1,024 bytes of parameters that every device takes. */
enum { MOST_GPU_ARGUMENTS = 84 };

/* In the target's language. The result lives in `arena` and keeps no pointer into `kernel`. */
KernelSource emit_kernel(Arena *arena, const Kernel *kernel, const Target *target);

/* A whole file that includes nothing, and defines each kernel under its symbol. */
void emit_unit(Text *text, const KernelSource *const *kernels, int count, const Target *target);

/* What NVRTC and nvcc need, beside an architecture, for a CUDA file to be right. */
enum { CUDA_FLAG_COUNT = 5 };
extern const char *const emit_cuda_flags[CUDA_FLAG_COUNT];

/* So many addresses fit the 4 KiB of parameters that every device takes. */
enum { MOST_CUDA_ARGUMENTS = 512 };

/* A CUDA kernel of one block, whose statements are `body`. That has its arguments as memory0 and so
 * on, and may call each callee as inline_<symbol>(block, thread, arguments...). */
typedef struct CudaCaller {
    const char *body;
    int argument_count;
    int64_t threads, shared_bytes;
    const KernelSource *const *callees; /* which must live as long as the result */
    int callee_count;
} CudaCaller;

KernelSource emit_cuda_caller(Arena *arena, const CudaCaller *caller, const Target *target);

/* The rest is for CPUs alone. */

KernelSource emit_c_kernel(Arena *arena, const Kernel *kernel, const Target *target);

/* A kernel whose statements are `body`, which may call each of `callees` as inline_<symbol>. The
 * callees must live as long as `arena`. */
KernelSource emit_c_caller(Arena *arena, const char *body, const KernelSource *const *callees,
                           int count, const Target *target);

/* A whole C file that includes nothing and exports each kernel under its symbol. */
void emit_c_unit(Text *text, const KernelSource *const *kernels, int count, const Target *target);

/* The macros that kernels and helpers use, apart from KERNEL, ROUNDED and IS_ALIGNED. */
extern const char emit_c_macros[];

/* The flags, NULL-terminated, that gcc and clang need for such a file to be right and fast on the
 * target. Those that choose the kind of output are the caller's. AVX2 includes FMA and F16C here,
 * and AVX-512 includes VL, BW and DQ. Kernels call no library, except libm's fma where the target
 * has no such instruction, and its sqrt likewise. */
const char *const *emit_c_flags(const Target *target);

#endif
