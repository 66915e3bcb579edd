/* Commands. Each one's event is kept until it has been waited for, since only the event is sure to
 * tell of a failure. */
#include "backend/opencl/device.h"

#include "backend/cpu/copy.h"

#include <inttypes.h>

static int32_t first_failure(const Device *device)
{
    const OpenCl *cl = &device->cl;
    int32_t code = cl->WaitForEvents((uint32_t)device->pending_count, device->pending);
    for (int at = 0; code && at < device->pending_count; at++) {
        int32_t state = 0;
        cl->GetEventInfo(device->pending[at], OPENCL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state,
                         &state, NULL);
        if (state < 0)
            return state;
    }
    return code;
}

/* Needs the queue's lock, as does `note`. */
static Status settle(Device *device, Error *error)
{
    int32_t code = device->pending_count ? first_failure(device) : 0;
    if (code) {
        device->cl.Finish(device->queue); /* a transfer may still be using the caller's memory */
        if (device->fault.status == OK)
            opencl_check(code, "finish its work", &device->fault);
    }
    while (device->pending_count)
        device->cl.ReleaseEvent(device->pending[--device->pending_count]);
    if (device->fault.status != OK)
        *error = device->fault;
    return device->fault.status;
}

static ClEvent *next_event(Device *device)
{
    return &device->pending[device->pending_count];
}

/* Takes what enqueuing a command with next_event gave. */
static Status note(Device *device, int32_t code, const char *action, bool waits, Error *error)
{
    TRY(opencl_check(code, action, error));
    device->pending_count++;
    return waits || device->pending_count == MOST_PENDING ? settle(device, error) : OK;
}

Status opencl_finish(Device *device, Error *error)
{
    pthread_mutex_lock(&device->queue_lock);
    Status status = settle(device, error);
    pthread_mutex_unlock(&device->queue_lock);
    return status;
}

static Status write_bytes(Place to, const void *host, int64_t bytes, Error *error)
{
    Device *device = to.device;
    pthread_mutex_lock(&device->queue_lock);
    int32_t code = device->cl.EnqueueWriteBuffer(device->queue, to.memory, false, to.offset,
                                                 (size_t)bytes, host, 0, NULL, next_event(device));
    Status status = note(device, code, "write to the device", true, error);
    pthread_mutex_unlock(&device->queue_lock);
    return status;
}

static Status read_bytes(void *host, Place from, int64_t bytes, Error *error)
{
    Device *device = from.device;
    pthread_mutex_lock(&device->queue_lock);
    int32_t code = device->cl.EnqueueReadBuffer(device->queue, from.memory, false, from.offset,
                                                (size_t)bytes, host, 0, NULL, next_event(device));
    Status status = note(device, code, "read from the device", true, error);
    pthread_mutex_unlock(&device->queue_lock);
    return status;
}

static Status take_host_memory(const Device *device, int64_t bytes, void **host, Error *error)
{
    *host = allocate_aligned(device->options.allocator, (size_t)bytes, BUFFER_ALIGNMENT);
    return *host ? OK
                 : fail(error, ERR_NO_MEMORY, "out of host memory moving %" PRId64 " bytes", bytes);
}

Status opencl_write(Device *device, void *address, const HostArray *source, Error *error)
{
    int64_t bytes = type_bytes(source->type);
    if (!bytes)
        return OK;
    void *packed;
    TRY(pack_if_strided(device->packer, device->options.allocator, source, &packed, error));
    Status status =
        write_bytes(opencl_place(device, address), packed ? packed : source->data, bytes, error);
    deallocate(device->options.allocator, packed);
    return status;
}

Status opencl_read(Device *device, void *host, const void *address, int64_t bytes, Error *error)
{
    return bytes ? read_bytes(host, opencl_place(device, address), bytes, error) : OK;
}

static Status copy_through_host(Place to, Place from, int64_t bytes, Error *error)
{
    void *host;
    TRY(take_host_memory(from.device, bytes, &host, error));
    Status status = read_bytes(host, from, bytes, error);
    if (status == OK)
        status = write_bytes(to, host, bytes, error);
    deallocate(from.device->options.allocator, host);
    return status;
}

Status opencl_copy(Device *device, void *to, const void *from, int64_t bytes, Error *error)
{
    if (!bytes || to == from)
        return OK;
    Place target = opencl_place(device, to), source = opencl_place(device, from);
    if (target.device != device || source.device != device)
        return copy_through_host(target, source, bytes, error);
    pthread_mutex_lock(&device->queue_lock);
    int32_t code =
        device->cl.EnqueueCopyBuffer(device->queue, source.memory, target.memory, source.offset,
                                     target.offset, (size_t)bytes, 0, NULL, next_event(device));
    Status status = note(device, code, "copy a buffer", false, error);
    pthread_mutex_unlock(&device->queue_lock);
    return status;
}

static int32_t enqueue_kernel(Device *device, const Launch *launch)
{
    const OpenCl *cl = &device->cl;
    ClKernel kernel = launch->code->handles.entry;
    uint32_t count = (uint32_t)launch->kernel->source.argument_count;
    for (uint32_t at = 0; at < count; at++) {
        Place place = opencl_place(device, launch->arguments[at]);
        uint32_t offset = (uint32_t)(place.offset / BUFFER_ALIGNMENT);
        int32_t code = cl->SetKernelArg(kernel, at, sizeof(ClMemory), &place.memory);
        code = code ? code : cl->SetKernelArg(kernel, count + at, sizeof offset, &offset);
        if (code)
            return code;
    }
    const Grid *grid = &launch->kernel->grid;
    size_t all[3], block[3];
    for (int axis = 0; axis < 3; axis++) {
        block[axis] = (size_t)grid->threads[axis];
        all[axis] = (size_t)grid->blocks[axis] * block[axis];
    }
    return cl->EnqueueNDRangeKernel(device->queue, kernel, 3, NULL, all, block, 0, NULL,
                                    next_event(device));
}

Status opencl_launch(Device *device, const Launch *launch, Error *error)
{
    pthread_mutex_lock(&device->queue_lock);
    Status status = note(device, enqueue_kernel(device, launch), "launch a kernel", false, error);
    pthread_mutex_unlock(&device->queue_lock);
    return status;
}
