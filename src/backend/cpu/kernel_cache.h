/* The kernels that one device has loaded. Each comes from memory, the disk cache or the compiler,
 * and is unloaded with its last user. */
#ifndef PLAIT_BACKEND_CPU_KERNEL_CACHE_H
#define PLAIT_BACKEND_CPU_KERNEL_CACHE_H

#include "backend/backend.h"

#include <pthread.h>

typedef void KernelFunction(void *const *arguments, void *scratch, int64_t task);

struct LoadedKernel {
    KernelFunction *function;
    void *library; /* a reference from dlopen */
    Digest digest;
    int references;
    LoadedKernel *next; /* in its bucket */
};

enum { KERNEL_BUCKETS = 1024 };

typedef struct KernelCache {
    DeviceOptions options;
    /* Held throughout a load, so that two threads never compile the same kernel. */
    pthread_mutex_t load_lock;
    Error compiler_fault; /* why an optional compiler is unusable, once that is known */
    /* Guards the rest, and is never held for long. */
    pthread_mutex_t lock;
    KernelCounts counts;
    LoadedKernel *buckets[KERNEL_BUCKETS];
} KernelCache;

void kernel_cache_init(KernelCache *cache, const DeviceOptions *options);
void kernel_cache_finish(KernelCache *cache);

/* As Backend's load, unload and count_kernels. */
Status kernel_cache_load(KernelCache *cache, const ProgramKernel *kernels, int count,
                         LoadedKernel **code, Error *error);
void kernel_cache_unload(KernelCache *cache, LoadedKernel *const *code, int count);
KernelCounts kernel_cache_counts(KernelCache *cache);

#endif
