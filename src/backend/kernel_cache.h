/* The kernels that one device has loaded. Each comes from memory, the disk cache or a compiler,
 * and is unloaded with its last user. */
#ifndef PLAIT_BACKEND_KERNEL_CACHE_H
#define PLAIT_BACKEND_KERNEL_CACHE_H

#include "backend/backend.h"
#include "backend/disk_cache.h"

#include <pthread.h>
#include <semaphore.h>

/* The back end's own. */
typedef struct KernelHandles {
    void *entry, *library;
} KernelHandles;

struct LoadedKernel {
    KernelHandles handles;
    Digest digest;
    int references;
    LoadedKernel *next; /* in its bucket */
};

typedef struct KernelCache KernelCache;

/* One call of kernel_cache_load. */
typedef struct KernelLoad {
    KernelCache *cache;
    const ProgramKernel *kernels;
    int count;
    LoadedKernel **code;
    Arena *arena;
    DiskCache disk;
    Error *error;
} KernelLoad;

typedef struct KernelMaker {
    /* Adds every kernel that is wanted. It runs under the guard of the load's arena, and never
     * twice at once. */
    Status (*make)(void *context, KernelLoad *load);
    void (*close)(void *context, KernelHandles handles);
    void *context;
} KernelMaker;

enum { KERNEL_BUCKETS = 1024 };

struct KernelCache {
    const Allocator *allocator;
    const char *folder;
    KernelMaker maker;
    /* Taken throughout a load, so that two threads never compile the same kernel. */
    sem_t turn;
    /* Guards the rest, and is never held for long. */
    pthread_mutex_t lock;
    KernelCounts counts;
    LoadedKernel *buckets[KERNEL_BUCKETS];
};

void kernel_cache_init(KernelCache *cache, const DeviceOptions *options, KernelMaker maker);
void kernel_cache_finish(KernelCache *cache);
void kernel_cache_after_fork(KernelCache *cache);

/* As Backend's load, unload and count_kernels. */
Status kernel_cache_load(KernelCache *cache, const ProgramKernel *kernels, int count,
                         LoadedKernel **code, Cancellation cancellation, Error *error);
void kernel_cache_unload(KernelCache *cache, LoadedKernel *const *code, int count);
KernelCounts kernel_cache_counts(KernelCache *cache);

/* For makers. */

typedef struct Wanted {
    const KernelSource *source;
    LoadedKernel **code;
} Wanted;

typedef VEC(Wanted) WantedList;

/* The distinct kernels that the load still lacks. */
WantedList kernels_wanted(const KernelLoad *load);

typedef enum KernelOrigin { FROM_COMPILER, FROM_DISK } KernelOrigin;

/* Takes over the handles, even if it fails. */
Status kernel_add(KernelLoad *load, Wanted wanted, KernelHandles handles, KernelOrigin origin);

/* Where the disk cache has what the compiler called `maker` made of a kernel. */
Digest kernel_disk_key(Digest maker, const KernelSource *source);

/* Kernels that are compiled together, to one binary. */
typedef struct KernelBatch {
    const Wanted *wanted;
    const Digest *keys;
    int count;
    const char *source;
} KernelBatch;

KernelBatch kernel_batch(const KernelLoad *load, Digest maker, const Target *target,
                         const Wanted *wanted, int count);

/* `add` takes a kernel from the binary that was opened last. */
typedef struct BinaryLoader {
    Status (*open)(void *context, Binary binary);
    Status (*add)(void *context, Wanted wanted, KernelOrigin origin);
    void *context;
} BinaryLoader;

/* A binary that the driver no longer takes leaves its kernels to be compiled. */
void kernels_from_disk(KernelLoad *load, Digest maker, BinaryLoader loader);

#endif
