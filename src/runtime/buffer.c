/* Buffers' handles. Moving their contents is in transfer.c. */
#include "runtime/state.h"

#include <string.h>

static size_t handle_size(int rank)
{
    return sizeof(Buffer) + (size_t)rank * sizeof(int64_t);
}

Status buffer_create(Executor *executor, Type type, PoolBlock *storage, Event *ready,
                     Buffer **result, Error *error)
{
    Buffer *buffer = record_take(&executor->client->records, handle_size(type.rank));
    if (!buffer)
        return fail(error, ERR_NO_MEMORY, "out of memory making a buffer");
    *buffer = (Buffer){.executor = executor,
                       .type = {.element = type.element, .rank = type.rank, .dims = buffer->dims},
                       .storage = pool_block_retain(storage),
                       .ready = event_share(ready)};
    if (type.rank)
        memcpy(buffer->dims, type.dims, (size_t)type.rank * sizeof *type.dims);
    *result = buffer;
    return OK;
}

static void release_if_unused(Buffer *buffer)
{
    if (buffer->is_deleted && !buffer->pins) {
        pool_block_release(buffer->storage);
        buffer->storage = NULL;
    }
}

void buffer_mark_deleted(Buffer *buffer)
{
    buffer->is_deleted = true;
    release_if_unused(buffer);
}

void buffer_free(Buffer *buffer)
{
    pool_block_release(buffer->storage);
    event_drop(buffer->ready);
    record_give(&buffer_client(buffer)->records, buffer, handle_size(buffer->type.rank));
}

Type buffer_type(const Buffer *buffer)
{
    return buffer->type;
}

int buffer_device(const Buffer *buffer)
{
    return buffer->executor->index;
}

Client *buffer_client(const Buffer *buffer)
{
    return buffer->executor->client;
}

int buffer_label(const Buffer *buffer)
{
    return buffer->label;
}

void buffer_set_label(Buffer *buffer, int label)
{
    buffer->label = label;
}

bool buffer_is_on_host(const Buffer *buffer)
{
    return buffer_client(buffer)->backend->has_host_memory;
}

Event *buffer_ready_event(Buffer *buffer)
{
    Client *client = buffer_client(buffer);
    client_lock(client);
    Event *event = event_share(buffer->is_deleted ? &client->deleted : buffer->ready);
    client_unlock(client);
    return event;
}

void buffer_delete(Buffer *buffer)
{
    client_lock(buffer_client(buffer));
    buffer_mark_deleted(buffer);
    client_unlock(buffer_client(buffer));
}

bool buffer_is_deleted(Buffer *buffer)
{
    client_lock(buffer_client(buffer));
    bool is_deleted = buffer->is_deleted;
    client_unlock(buffer_client(buffer));
    return is_deleted;
}

void buffer_destroy(Buffer *buffer)
{
    if (!buffer)
        return;
    Client *client = buffer_client(buffer);
    client_lock(client);
    buffer_free(buffer);
    client_unlock(client);
}

Status buffer_pin(Buffer *buffer, Error *error)
{
    Client *client = buffer_client(buffer);
    client_lock(client);
    bool is_deleted = buffer->is_deleted;
    buffer->pins += !is_deleted;
    client_unlock(client);
    return is_deleted ? fail_deleted(error) : OK;
}

Status buffer_unpin(Buffer *buffer, Error *error)
{
    client_lock(buffer_client(buffer));
    bool is_pinned = buffer->pins > 0;
    buffer->pins -= is_pinned;
    release_if_unused(buffer);
    client_unlock(buffer_client(buffer));
    return is_pinned ? OK : fail(error, ERR_INVALID, "the buffer has no external reference");
}

Status buffer_address(Buffer *buffer, void **address, Error *error)
{
    Client *client = buffer_client(buffer);
    client_lock(client);
    *address = buffer->storage ? buffer->storage->memory.address : NULL;
    client_unlock(client);
    return *address ? OK : fail_deleted(error);
}
