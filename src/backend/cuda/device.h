/* An open CUDA device, as the files of its back end and NCCL's see it.
 *
 * It shares the primary context with whatever else uses the GPU, and owns its streams, memory pool
 * and modules. Its context is current only between cuda_enter and cuda_leave. */
#ifndef PLAIT_BACKEND_CUDA_DEVICE_H
#define PLAIT_BACKEND_CUDA_DEVICE_H

#include "backend/cpu/thread_pool.h"
#include "backend/cuda/driver.h"
#include "backend/kernel_cache.h"

#include <stdatomic.h>

enum { MOST_CUDA_DEVICES = 64, STAGING_CHUNKS = 2, REPLAY_BUCKETS = 256 };

/* Pinned memory that transfers pass through: the host fills one chunk while the other moves. */
typedef struct Staging {
    pthread_mutex_t lock; /* held throughout a transfer */
    CUstream stream;
    CUevent work_done, chunk_done[STAGING_CHUNKS];
    char *memory;
    atomic_uint *cancellations; /* follows the chunks, for kernels to watch */
} Staging;

typedef struct Graphs {
    pthread_mutex_t lock; /* held throughout a capture */
    bool is_off;
    CUstream stream;            /* only ever captures, so no other thread's work is caught */
    _Atomic pthread_t recorder; /* zero between captures */
    struct Replay *buckets[REPLAY_BUCKETS];
} Graphs;

struct Device {
    DeviceOptions options;
    Driver cu;
    CudaFacts facts;
    CUcontext context;
    CUstream work;
    Device *siblings[MOST_CUDA_DEVICES]; /* the client's devices; only the first has them */
    ThreadPool *helpers;                 /* compile, and fill the staging memory */

    CUmemoryPool pool;
    CUstream allocations; /* always idle, so allocating waits for no kernel */
    atomic_uint releases;

    Staging staging;
    Graphs graphs;
    struct Nvrtc *nvrtc;
    KernelCache kernels;
    struct Blas *blas; /* NULL if cuBLASLt cannot be had */
    Error blas_failure;
};

static inline Status cuda_check(const Device *device, CUresult result, const char *action,
                                Error *error)
{
    return driver_check(&device->cu, result, action, error);
}

static inline Status cuda_enter(const Device *device, Error *error)
{
    return cuda_check(device, device->cu.cuCtxPushCurrent(device->context), "use the device",
                      error);
}

/* Passes `status` on. */
static inline Status cuda_leave(const Device *device, Status status)
{
    device->cu.cuCtxPopCurrent(&(CUcontext){0});
    return status;
}

/* Where the calling thread's launches go. */
static inline CUstream cuda_stream(const Device *device)
{
    return pthread_equal(device->graphs.recorder, pthread_self()) ? device->graphs.stream
                                                                  : device->work;
}

static inline CUdeviceptr device_pointer(const void *address)
{
    return (CUdeviceptr)(uintptr_t)address;
}

/* Those that open and close a part need the context to be current, and closing is due after a
 * failure too. The others are as Backend's. */

/* cuda.c */

Status cuda_open_stream(const Device *device, CUstream *stream, Error *error);
Status cuda_open_event(const Device *device, CUevent *event, Error *error);
void cuda_close_stream(const Device *device, CUstream stream);
void cuda_close_event(const Device *device, CUevent event);
Status cuda_finish(Device *device, Error *error);

/* memory.c */

Status cuda_open_memory(Device *device, Error *error);
void cuda_close_memory(Device *device);
Memory cuda_allocate(Device *device, int64_t bytes);
void cuda_release(Device *device, Memory memory);
Status cuda_copy(Device *device, void *to, const void *from, int64_t bytes, Error *error);

/* staging.c */

Status cuda_open_staging(Device *device, Error *error);
void cuda_close_staging(Device *device);
Status cuda_write(Device *device, void *address, const HostArray *source, Error *error);
Status cuda_read(Device *device, void *host, const void *address, int64_t bytes, Error *error);

/* modules.c */

Status cuda_open_compiler(Device *device, Error *error);
KernelMaker cuda_kernel_maker(Device *device);

/* launch.c */

Status cuda_load(Device *device, const ProgramKernel *kernels, int count, LoadedKernel **code,
                 Cancellation cancellation, Error *error);
Status cuda_launch(Device *device, const Launch *launch, Error *error);

/* Between the polls of a wait that began at `start`. It yields at first, and later sleeps. */
void cuda_pause(int64_t start);

/* graphs.c */

Status cuda_open_graphs(Device *device, Error *error);
Status cuda_replay(Device *device, const Stretch *stretch, Error *error);
void cuda_forget(Device *device, const Program *program);

/* blas.c */

/* Fails only for want of memory; a missing library leaves `blas_failure`. */
Status cuda_open_blas(Device *device, Error *error);
void cuda_close_blas(Device *device);
const MatmulLibrary *cuda_matmul_library(Device *device);

#endif
