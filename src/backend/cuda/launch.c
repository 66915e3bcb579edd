/* Readying kernels for their grids, and launching them. */
#include "backend/cuda/device.h"

#include "backend/host.h"

#include <inttypes.h>
#include <sched.h>
#include <unistd.h>

/* More must be asked for, kernel by kernel. */
enum { USUAL_SHARED_BYTES = 48 << 10 };

static Status check_occupancy(const Device *device, const ProgramKernel *kernel,
                              CUfunction function, Error *error)
{
    int each = 0;
    CUresult result = device->cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(
        &each, function, (int)grid_threads(&kernel->grid), (size_t)kernel->shared_bytes);
    TRY(cuda_check(device, result, "find a kernel's occupancy", error));
    int64_t most = (int64_t)each * device->facts.limits.processors;
    if (grid_blocks(&kernel->grid) > most)
        return fail(error, ERR_UNSUPPORTED,
                    "a cooperative launch needs its %" PRId64
                    " blocks at once, and %s holds %" PRId64
                    "; without PLAIT_ISA=cooperative it is two launches",
                    grid_blocks(&kernel->grid), device->facts.name, most);
    return OK;
}

static Status ready(const Device *device, const ProgramKernel *kernel, CUfunction function,
                    Error *error)
{
    if (kernel->shared_bytes > USUAL_SHARED_BYTES)
        TRY(cuda_check(
            device,
            device->cu.cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                          (int)kernel->shared_bytes),
            "give a kernel its shared memory", error));
    return kernel->source.is_cooperative ? check_occupancy(device, kernel, function, error) : OK;
}

Status cuda_load(Device *device, const ProgramKernel *kernels, int count, LoadedKernel **code,
                 Cancellation cancellation, Error *error)
{
    TRY(cuda_enter(device, error));
    Status status = kernel_cache_load(&device->kernels, kernels, count, code, cancellation, error);
    for (int at = 0; at < count && status == OK; at++)
        status = ready(device, &kernels[at], code[at]->handles.entry, error);
    return cuda_leave(device, status);
}

static CUresult enqueue(const Device *device, const Launch *launch, void *const *watched)
{
    const ProgramKernel *kernel = launch->kernel;
    void *parameters[MOST_CUDA_ARGUMENTS];
    int own = kernel->source.argument_count - (watched ? 2 : 0);
    for (int at = 0; at < kernel->source.argument_count; at++)
        parameters[at] = (void *)(at < own ? &launch->arguments[at] : &watched[at - own]);
    unsigned b[3], t[3], shared = (unsigned)kernel->shared_bytes;
    for (int axis = 0; axis < 3; axis++) {
        b[axis] = (unsigned)kernel->grid.blocks[axis];
        t[axis] = (unsigned)kernel->grid.threads[axis];
    }
    CUfunction function = launch->code->handles.entry;
    if (kernel->source.is_cooperative)
        return device->cu.cuLaunchCooperativeKernel(function, b[0], b[1], b[2], t[0], t[1], t[2],
                                                    shared, cuda_stream(device), parameters);
    return device->cu.cuLaunchKernel(function, b[0], b[1], b[2], t[0], t[1], t[2], shared,
                                     cuda_stream(device), parameters, NULL);
}

void cuda_pause(int64_t start)
{
    enum { YIELD_NANOSECONDS = 2000000, NAP_MICROSECONDS = 50 };
    if (host_nanoseconds() - start < YIELD_NANOSECONDS)
        sched_yield();
    else
        usleep(NAP_MICROSECONDS);
}

/* The kernel cannot see the runtime's counter of cancellations, so the host stays to copy it into
 * pinned memory, which it can. */
static CUresult run_unbounded(const Device *device, const Launch *launch)
{
    void *const *last = launch->arguments + launch->kernel->source.argument_count - 2;
    const atomic_uint *counter = last[0];
    uintptr_t at_start = *(const unsigned *)last[1];
    atomic_uint *copy = device->staging.cancellations;
    *copy = *counter;
    CUresult result = enqueue(
        device, launch, (void *[]){copy, (void *)at_start}); /* NOLINT(performance-no-int-to-ptr) */
    if (result)
        return result;
    for (int64_t start = host_nanoseconds();
         (result = device->cu.cuStreamQuery(device->work)) == CUDA_ERROR_NOT_READY;
         cuda_pause(start))
        *copy = *counter;
    return result;
}

Status cuda_launch(Device *device, const Launch *launch, Error *error)
{
    TRY(cuda_enter(device, error));
    CUresult result = launch->kernel->is_unbounded ? run_unbounded(device, launch)
                                                   : enqueue(device, launch, NULL);
    return cuda_leave(device, cuda_check(device, result, "launch a kernel", error));
}
