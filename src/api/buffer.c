/* plait.h: buffers. */
#include "api/handles.h"

#include <inttypes.h>

plait_status plait_buffer_upload(plait_client *client, int device, plait_type type,
                                 const void *data, const int64_t *byte_strides,
                                 plait_buffer **buffer, plait_error *error)
{
    REQUIRE(client);
    REQUIRE(buffer);
    Type checked;
    Buffer *made = NULL;
    Error cause;
    Status status = api_read_type(type, &checked, &cause);
    if (status == OK)
        status =
            buffer_upload((Client *)client, device, checked, data, byte_strides, &made, &cause);
    *buffer = (plait_buffer *)made;
    return api_finish(status, &cause, error);
}

static Status check_size(const Buffer *buffer, size_t size, Error *error)
{
    int64_t bytes = type_bytes(buffer_type(buffer));
    if (size != (uint64_t)bytes)
        return fail(error, ERR_INVALID, "the buffer holds %" PRId64 " bytes, not %zu", bytes, size);
    return OK;
}

plait_status plait_buffer_download(plait_buffer *buffer, void *destination, size_t size,
                                   plait_event **done, plait_error *error)
{
    REQUIRE(buffer);
    REQUIRE(done);
    Event *made = NULL;
    Error cause;
    Status status = check_size((Buffer *)buffer, size, &cause);
    if (status == OK)
        status = buffer_download((Buffer *)buffer, destination, &made, &cause);
    *done = (plait_event *)made;
    return api_finish(status, &cause, error);
}

static Status wait_for(Buffer *buffer, Error *error)
{
    Event *ready = buffer_ready_event(buffer);
    Status status = event_wait(ready, error);
    event_release(ready);
    return status;
}

plait_status plait_buffer_read(plait_buffer *buffer, void *destination, size_t size,
                               plait_error *error)
{
    REQUIRE(buffer);
    Error cause;
    Status status = check_size((Buffer *)buffer, size, &cause);
    if (status == OK)
        status = buffer_read((Buffer *)buffer, destination, &cause);
    return api_finish(status, &cause, error);
}

plait_status plait_buffer_copy(plait_buffer *buffer, int device, plait_buffer **copy,
                               plait_error *error)
{
    REQUIRE(buffer);
    REQUIRE(copy);
    Buffer *made = NULL;
    Error cause;
    Status status = buffer_copy((Buffer *)buffer, device, &made, &cause);
    *copy = (plait_buffer *)made;
    return api_finish(status, &cause, error);
}

static Status map(Buffer *buffer, void **address, Error *error)
{
    if (!buffer_is_on_host(buffer))
        return fail(error, ERR_UNSUPPORTED, "the host cannot read this device's memory in place");
    TRY(wait_for(buffer, error));
    TRY(buffer_pin(buffer, error));
    return buffer_address(buffer, address, error);
}

plait_status plait_buffer_map(plait_buffer *buffer, const void **data, plait_error *error)
{
    REQUIRE(buffer);
    REQUIRE(data);
    void *address = NULL;
    Error cause;
    Status status = map((Buffer *)buffer, &address, &cause);
    *data = address;
    return api_finish(status, &cause, error);
}

plait_status plait_buffer_unmap(plait_buffer *buffer, plait_error *error)
{
    REQUIRE(buffer);
    Error cause;
    return api_finish(buffer_unpin((Buffer *)buffer, &cause), &cause, error);
}

plait_type plait_buffer_type(const plait_buffer *buffer)
{
    return api_type(buffer_type((const Buffer *)buffer));
}

int plait_buffer_device(const plait_buffer *buffer)
{
    return buffer_device((const Buffer *)buffer);
}

plait_event *plait_buffer_ready_event(plait_buffer *buffer)
{
    return (plait_event *)buffer_ready_event((Buffer *)buffer);
}

int plait_buffer_is_donated(plait_buffer *buffer)
{
    return buffer_is_deleted((Buffer *)buffer);
}

void plait_buffer_destroy(plait_buffer *buffer)
{
    buffer_destroy((Buffer *)buffer);
}
