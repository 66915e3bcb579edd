/* An open OpenCL device, as the files of its back end see it. It has a context of its own, and one
 * queue, which keeps order. */
#ifndef PLAIT_BACKEND_OPENCL_DEVICE_H
#define PLAIT_BACKEND_OPENCL_DEVICE_H

#include "backend/cpu/thread_pool.h"
#include "backend/kernel_cache.h"
#include "backend/opencl/discover.h"

typedef struct BufferEntry {
    ClMemory memory; /* NULL while the entry is free */
    int64_t bytes;
    int next_free;
} BufferEntry;

typedef struct BufferTable {
    pthread_mutex_t lock; /* never held while waiting for the device */
    BufferEntry *entries;
    int capacity, first_free; /* the free list ends at `capacity` */
    int64_t bytes;
} BufferTable;

/* A longer queue would only delay a cancellation. */
enum { MOST_PENDING = 256 };

struct Device {
    DeviceOptions options;
    OpenCl cl;
    OpenClDevice facts;
    ClContext context;
    Device *siblings[MOST_OPENCL_DEVICES]; /* the client's devices; only the first has them */
    ThreadPool *packer;                    /* lays out strided uploads */
    BufferTable buffers;
    KernelCache kernels;

    pthread_mutex_t queue_lock; /* guards the rest, and the kernels' arguments */
    ClQueue queue;
    ClEvent pending[MOST_PENDING];
    int pending_count;
    /* Once a command has failed, OpenCL promises nothing more of its context. */
    Error fault;
};

/* memory.c */

typedef struct Place {
    Device *device;
    ClMemory memory;
    size_t offset;
} Place;

/* `address` may be on any device of the client. */
Place opencl_place(Device *device, const void *address);

Memory opencl_allocate(Device *device, int64_t bytes);
void opencl_release(Device *device, Memory memory);

/* queue.c */

Status opencl_write(Device *device, void *address, const HostArray *source, Error *error);
Status opencl_read(Device *device, void *host, const void *address, int64_t bytes, Error *error);
Status opencl_copy(Device *device, void *to, const void *from, int64_t bytes, Error *error);
Status opencl_launch(Device *device, const Launch *launch, Error *error);
Status opencl_finish(Device *device, Error *error);

/* programs.c */

KernelMaker opencl_kernel_maker(Device *device);

#endif
