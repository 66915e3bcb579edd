/* Transfers between the host and a device, in chunks through pinned memory. */
#include "backend/cpu/copy.h"
#include "backend/cuda/device.h"
#include "base/arith.h"

enum { CHUNK_BYTES = 4 << 20 };

Status cuda_open_staging(Device *device, Error *error)
{
    Staging *staging = &device->staging;
    TRY(cuda_open_stream(device, &staging->stream, error));
    TRY(cuda_open_event(device, &staging->work_done, error));
    for (int at = 0; at < STAGING_CHUNKS; at++)
        TRY(cuda_open_event(device, &staging->chunk_done[at], error));
    void *memory;
    size_t bytes = (size_t)STAGING_CHUNKS * CHUNK_BYTES;
    TRY(cuda_check(device, device->cu.cuMemHostAlloc(&memory, bytes + sizeof(atomic_uint), 0),
                   "pin host memory", error));
    staging->memory = memory;
    staging->cancellations = (atomic_uint *)(staging->memory + bytes);
    return OK;
}

void cuda_close_staging(Device *device)
{
    const Staging *staging = &device->staging;
    cuda_close_stream(device, staging->stream);
    cuda_close_event(device, staging->work_done);
    for (int at = 0; at < STAGING_CHUNKS; at++)
        cuda_close_event(device, staging->chunk_done[at]);
    if (staging->memory)
        device->cu.cuMemFreeHost(staging->memory);
}

typedef struct Transfer {
    Device *device;
    bool is_upload;
    char *host;
    CUdeviceptr address;
    int64_t bytes;
    CUstream stream;
} Transfer;

typedef struct Chunk {
    int64_t offset, bytes;
    char *pinned;
    CUevent done;
} Chunk;

static Chunk chunk_of(const Transfer *transfer, int64_t number)
{
    const Staging *staging = &transfer->device->staging;
    return (Chunk){.offset = number * CHUNK_BYTES,
                   .bytes = min_i64(CHUNK_BYTES, transfer->bytes - number * CHUNK_BYTES),
                   .pinned = staging->memory + number % STAGING_CHUNKS * CHUNK_BYTES,
                   .done = staging->chunk_done[number % STAGING_CHUNKS]};
}

static CUresult start_chunk(const Transfer *t, Chunk chunk)
{
    const Driver *cu = &t->device->cu;
    CUdeviceptr address = t->address + (CUdeviceptr)chunk.offset;
    size_t bytes = (size_t)chunk.bytes;
    if (t->is_upload)
        copy_bytes(t->device->helpers, chunk.pinned, t->host + chunk.offset, chunk.bytes);
    CUresult result = t->is_upload ? cu->cuMemcpyHtoDAsync(address, chunk.pinned, bytes, t->stream)
                                   : cu->cuMemcpyDtoHAsync(chunk.pinned, address, bytes, t->stream);
    return result ? result : cu->cuEventRecord(chunk.done, t->stream);
}

static CUresult finish_chunk(const Transfer *t, Chunk chunk)
{
    CUresult result = t->device->cu.cuEventSynchronize(chunk.done);
    if (!result && !t->is_upload)
        copy_bytes(t->device->helpers, t->host + chunk.offset, chunk.pinned, chunk.bytes);
    return result;
}

/* A long transfer follows the work so far on a stream of its own, beside whatever comes next. */
static CUresult choose_stream(Transfer *t)
{
    const Device *device = t->device;
    t->stream = t->bytes > CHUNK_BYTES ? device->staging.stream : device->work;
    if (t->stream == device->work)
        return CUDA_SUCCESS;
    CUresult result = device->cu.cuEventRecord(device->staging.work_done, device->work);
    return result ? result : device->cu.cuStreamWaitEvent(t->stream, device->staging.work_done, 0);
}

static CUresult move_chunks(Transfer *t)
{
    int64_t count = ceil_div(t->bytes, CHUNK_BYTES), started = 0, finished = 0;
    CUresult result = choose_stream(t);
    while (!result && finished < count)
        result = started < min_i64(count, finished + STAGING_CHUNKS)
                     ? start_chunk(t, chunk_of(t, started++))
                     : finish_chunk(t, chunk_of(t, finished++));
    if (result) /* the next transfer will want the pinned memory */
        t->device->cu.cuStreamSynchronize(t->stream);
    return result;
}

static Status transfer(Transfer t, Error *error)
{
    if (!t.bytes)
        return OK;
    TRY(cuda_enter(t.device, error));
    pthread_mutex_lock(&t.device->staging.lock);
    CUresult result = move_chunks(&t);
    pthread_mutex_unlock(&t.device->staging.lock);
    const char *action = t.is_upload ? "write to the device" : "read from the device";
    return cuda_leave(t.device, cuda_check(t.device, result, action, error));
}

Status cuda_write(Device *device, void *address, const HostArray *source, Error *error)
{
    void *packed;
    TRY(pack_if_strided(device->helpers, device->options.allocator, source, &packed, error));
    Status status = transfer((Transfer){.device = device,
                                        .is_upload = true,
                                        .host = packed ? packed : (void *)source->data,
                                        .address = device_pointer(address),
                                        .bytes = type_bytes(source->type)},
                             error);
    deallocate(device->options.allocator, packed);
    return status;
}

Status cuda_read(Device *device, void *host, const void *address, int64_t bytes, Error *error)
{
    return transfer(
        (Transfer){
            .device = device, .host = host, .address = device_pointer(address), .bytes = bytes},
        error);
}
