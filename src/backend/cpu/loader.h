/* Getting a CPU's kernels from the disk cache or the C compiler. */
#ifndef PLAIT_BACKEND_CPU_LOADER_H
#define PLAIT_BACKEND_CPU_LOADER_H

#include "backend/kernel_cache.h"

/* What a kernel's `entry` is. */
typedef void KernelFunction(void *const *arguments, void *scratch, int64_t task);

typedef struct CpuLoader {
    DeviceOptions options;
    Error compiler_fault; /* why an optional compiler is unusable, once that is known */
    bool has_swept;
} CpuLoader;

KernelMaker cpu_kernel_maker(CpuLoader *loader);

#endif
