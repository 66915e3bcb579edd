/* Moving arrays between the host and devices, and from one device to another. */
#include "runtime/state.h"

#include <inttypes.h>

enum { BYTES_PER_NANOSECOND = 8 };

Status buffer_check_type(Type type, Error *error)
{
    if (type.element == ELEMENT_TUPLE)
        return fail(error, ERR_UNSUPPORTED, "a buffer cannot hold a tuple");
    if (type.rank < 0 || type.rank > (type.element == ELEMENT_TOKEN ? 0 : MAX_RANK))
        return fail(error, ERR_INVALID, "a buffer of %s cannot have rank %d",
                    element_name(type.element), type.rank);
    if (type.rank && !type.dims)
        return fail(error, ERR_INVALID, "a type of rank %d has no dimensions", type.rank);
    int64_t count = 1;
    for (int d = 0; d < type.rank; d++) {
        if (type.dims[d] < 0)
            return fail(error, ERR_INVALID, "dimension %d has the size %" PRId64, d, type.dims[d]);
        if (type.dims[d] > MAX_ELEMENTS / count)
            return fail(error, ERR_INVALID, "a buffer cannot have more than %" PRId64 " elements",
                        MAX_ELEMENTS);
        count *= type.dims[d] ? type.dims[d] : 1;
    }
    return OK;
}

static Status create_with_memory(Executor *executor, Type type, Event *ready, Buffer **buffer,
                                 Error *error)
{
    PoolBlock *storage;
    TRY(pool_take(&executor->pool, type_bytes(type), &storage, error));
    Status status = buffer_create(executor, type, storage, ready, buffer, error);
    pool_block_release(storage);
    return status;
}

/* Fresh memory has no readers to wait for, so an upload needs no place in the stream. */
Status buffer_upload(Client *client, int device, Type type, const void *data,
                     const int64_t *byte_strides, Buffer **buffer, Error *error)
{
    TRY(client_check_device(client, device, error));
    TRY(buffer_check_type(type, error));
    if (!data && type_bytes(type))
        return fail(error, ERR_INVALID, "the data to upload is NULL");
    Executor *executor = client_executor(client, device);
    client_lock(client);
    Status status = create_with_memory(executor, type, &client->succeeded, buffer, error);
    client_unlock(client);
    TRY(status);
    int64_t start = trace_begin(executor->tracer);
    status = client->backend->write(executor->device, (*buffer)->storage->memory.address,
                                    &(HostArray){type, data, byte_strides}, error);
    if (start)
        trace_end(executor->tracer, TRACK_TRANSFERS, start, "upload", "bytes", type_bytes(type));
    if (status != OK) {
        buffer_destroy(*buffer);
        *buffer = NULL;
    }
    return status;
}

typedef struct Transfer {
    const char *name;
    Status (*move)(Device *device, void *to, const void *from, int64_t bytes, Error *error);
    void *to;
    const void *from;
    int64_t bytes;
} Transfer;

static Status perform_transfer(Job *const *jobs, int count, Error *error)
{
    (void)count;
    const Job *job = jobs[0];
    const Transfer *transfer = job->details;
    Executor *executor = job->executor;
    int64_t start = trace_begin(executor->tracer);
    TRY(transfer->move(executor->device, transfer->to, transfer->from, transfer->bytes, error));
    TRY(backend_finish(executor->client->backend, executor->device, error));
    trace_end(executor->tracer, TRACK_TRANSFERS, start, transfer->name, "bytes", transfer->bytes);
    return OK;
}

static const JobKind transfer_kind = {.perform = perform_transfer};

/* Makes a job that reads `source`, and leaves the caller to say where to and how. */
static Status begin_transfer(Buffer *source, Job **job, Error *error)
{
    stream_make_room(source->executor);
    if (source->is_deleted)
        return fail_deleted(error);
    TRY(job_create(source->executor, &transfer_kind, sizeof(Transfer), 2, job, error));
    Transfer *transfer = (*job)->details;
    *transfer =
        (Transfer){.from = source->storage->memory.address, .bytes = type_bytes(source->type)};
    (*job)->nanoseconds = transfer->bytes / BYTES_PER_NANOSECOND;
    job_hold(*job, pool_block_retain(source->storage));
    job_await(*job, source->ready);
    return OK;
}

static Status queue_download(Buffer *buffer, void *destination, Event **done, Error *error)
{
    Job *job;
    TRY(begin_transfer(buffer, &job, error));
    Transfer *transfer = job->details;
    transfer->move = buffer_client(buffer)->backend->read;
    transfer->name = "download";
    transfer->to = destination;
    *done = event_share(job->done);
    if (stream_add(job))
        stream_advance(buffer->executor);
    return OK;
}

static Status check_destination(const Buffer *buffer, const void *destination, Error *error)
{
    if (!destination && type_bytes(buffer->type))
        return fail(error, ERR_INVALID, "the destination of a download is NULL");
    return OK;
}

/* A finished result need not wait behind later work; a pin keeps that from overwriting it. */
static Status read_finished(Buffer *buffer, void *destination, Error *error)
{
    TRY(buffer_pin(buffer, error));
    int64_t bytes = type_bytes(buffer->type);
    int64_t start = trace_begin(buffer->executor->tracer);
    Status status =
        buffer->ready->failure
            ? OK
            : buffer_client(buffer)->backend->read(buffer->executor->device, destination,
                                                   buffer->storage->memory.address, bytes, error);
    trace_end(buffer->executor->tracer, TRACK_TRANSFERS, start, "download", "bytes", bytes);
    TRY(buffer_unpin(buffer, error));
    return status;
}

Status buffer_download(Buffer *buffer, void *destination, Event **done, Error *error)
{
    TRY(check_destination(buffer, destination, error));
    if (event_is_ready(buffer->ready)) {
        TRY(read_finished(buffer, destination, error));
        *done = event_retain(buffer->ready);
        return OK;
    }
    Client *client = buffer_client(buffer);
    client_lock(client);
    Status status = queue_download(buffer, destination, done, error);
    client_unlock(client);
    return status;
}

Status buffer_read(Buffer *buffer, void *destination, Error *error)
{
    TRY(check_destination(buffer, destination, error));
    TRY(event_wait(buffer->ready, error));
    return read_finished(buffer, destination, error);
}

static Status queue_copy(Buffer *buffer, Executor *target, Buffer **copy, Error *error)
{
    Job *job;
    TRY(begin_transfer(buffer, &job, error));
    Status status = create_with_memory(target, buffer->type, job->done, copy, error);
    if (status != OK) {
        job_discard(job);
        return status;
    }
    Transfer *transfer = job->details;
    transfer->move = target->client->backend->copy;
    transfer->name = target == buffer->executor ? "copy" : "copy to another device";
    transfer->to = (*copy)->storage->memory.address;
    job->fresh_bytes = transfer->bytes;
    job_hold(job, pool_block_retain((*copy)->storage));
    if (stream_add(job))
        stream_advance(buffer->executor);
    return OK;
}

Status buffer_copy(Buffer *buffer, int device, Buffer **copy, Error *error)
{
    Client *client = buffer_client(buffer);
    TRY(client_check_device(client, device, error));
    client_lock(client);
    Status status = queue_copy(buffer, client_executor(client, device), copy, error);
    client_unlock(client);
    return status;
}
