#include "pjrt/plugin.h"

/* PJRT's numbers; 0 means none. */
static const int element_numbers[ELEMENT_COUNT] = {
    [ELEMENT_BOOL] = 1,        [ELEMENT_I8] = 2,          [ELEMENT_I16] = 3,
    [ELEMENT_I32] = 4,         [ELEMENT_I64] = 5,         [ELEMENT_U8] = 6,
    [ELEMENT_U16] = 7,         [ELEMENT_U32] = 8,         [ELEMENT_U64] = 9,
    [ELEMENT_F16] = 10,        [ELEMENT_F32] = 11,        [ELEMENT_F64] = 12,
    [ELEMENT_BF16] = 13,       [ELEMENT_C64] = 14,        [ELEMENT_C128] = 15,
    [ELEMENT_F8E5M2] = 16,     [ELEMENT_F8E4M3FN] = 17,   [ELEMENT_F8E4M3B11FNUZ] = 18,
    [ELEMENT_F8E5M2FNUZ] = 19, [ELEMENT_F8E4M3FNUZ] = 20, [ELEMENT_I4] = 21,
    [ELEMENT_U4] = 22,         [ELEMENT_TOKEN] = 23,      [ELEMENT_F8E4M3] = 26,
    [ELEMENT_F8E3M4] = 27,     [ELEMENT_F8E8M0FNU] = 28,
};

static Status find_element(int number, Element *element, Error *error)
{
    for (int candidate = 0; number && candidate < ELEMENT_COUNT; candidate++) {
        if (element_numbers[candidate] == number) {
            *element = (Element)candidate;
            return OK;
        }
    }
    return fail(error, ERR_UNSUPPORTED,
                "Plait has no integers under 4 bits or floats under 8 (PJRT element type %d)",
                number);
}

static Status upload(BufferFromHost *record, Error *error)
{
    size_t rank = record->dims.count, stride_count = record->byte_strides.count;
    TRY(pjrt_check_rank(rank, error));
    if (stride_count && stride_count != rank)
        return fail(error, ERR_INVALID, "an array of rank %zu came with %zu strides", rank,
                    stride_count);
    Type type = {.rank = (int)rank, .dims = record->dims.items};
    TRY(find_element(record->element, &type.element, error));
    TRY(pjrt_check_layout(record->layout, type, error));
    const PjrtDevice *device = record->memory ? record->memory->device : record->device;
    TRY(buffer_upload(record->client->runtime, device->id, type, record->data,
                      stride_count ? record->byte_strides.items : NULL, &record->buffer, error));
    buffer_set_label(record->buffer, record->memory ? (int)record->memory->kind : MEMORY_DEVICE);
    record->done_with_data = buffer_ready_event(record->buffer);
    return OK;
}

PjrtError *pjrt_buffer_from_host(BufferFromHost *record)
{
    Error error;
    return pjrt_outcome(upload(record, &error), &error);
}

static Status download(BufferToHost *record, Error *error)
{
    Type type = buffer_type(record->buffer);
    size_t size = (size_t)type_bytes(type);
    TRY(pjrt_check_layout(record->layout, type, error));
    if (!record->destination) {
        record->size = size;
        record->done = NULL;
        return OK;
    }
    if (record->size < size)
        return fail(error, ERR_INVALID, "an array of %zu bytes does not fit in %zu", size,
                    record->size);
    return buffer_download(record->buffer, record->destination, &record->done, error);
}

PjrtError *pjrt_buffer_to_host(BufferToHost *record)
{
    Error error;
    return pjrt_outcome(download(record, &error), &error);
}

static PjrtError *copy_to(const PjrtMemory *memory, BufferCopy *record)
{
    if (memory->device->client->runtime != buffer_client(record->buffer))
        return pjrt_fail(ERR_INVALID, "cannot copy an array to a device of another client");
    Error error;
    if (buffer_copy(record->buffer, memory->device->id, &record->copy, &error) != OK)
        return pjrt_error_from(&error);
    buffer_set_label(record->copy, (int)memory->kind);
    return NULL;
}

PjrtError *pjrt_buffer_copy_to_device(BufferCopy *record)
{
    const PjrtDevice *device = record->target;
    return copy_to(device->memories[MEMORY_DEVICE], record);
}

PjrtError *pjrt_buffer_copy_to_memory(BufferCopy *record)
{
    return copy_to(record->target, record);
}

PjrtError *pjrt_buffer_destroy(Command *record)
{
    buffer_destroy(record->self);
    return NULL;
}

PjrtError *pjrt_buffer_delete(Command *record)
{
    buffer_delete(record->self);
    return NULL;
}

PjrtError *pjrt_buffer_is_deleted(BoolQuery *record)
{
    record->answer = buffer_is_deleted(record->self);
    return NULL;
}

PjrtError *pjrt_buffer_ready_event(PointerQuery *record)
{
    record->answer = buffer_ready_event(record->self);
    return NULL;
}

PjrtError *pjrt_buffer_element(IntQuery *record)
{
    record->answer = element_numbers[buffer_type(record->self).element];
    return NULL;
}

PjrtError *pjrt_buffer_dimensions(ListQuery *record)
{
    Type type = buffer_type(record->self);
    record->answer = (List){type.dims, (size_t)type.rank};
    return NULL;
}

PjrtError *pjrt_buffer_dynamic_dimensions(ListQuery *record)
{
    record->answer = (List){0};
    return NULL;
}

PjrtError *pjrt_buffer_size(SizeQuery *record)
{
    record->answer = (size_t)type_bytes(buffer_type(record->self));
    return NULL;
}

PjrtError *pjrt_buffer_device(PointerQuery *record)
{
    const PjrtClient *client = client_owner(buffer_client(record->self));
    record->answer = client->devices[buffer_device(record->self)];
    return NULL;
}

PjrtError *pjrt_buffer_memory(PointerQuery *record)
{
    const PjrtClient *client = client_owner(buffer_client(record->self));
    record->answer =
        client->devices[buffer_device(record->self)]->memories[buffer_label(record->self)];
    return NULL;
}

/* With these four, NumPy reads an array in place. */

PjrtError *pjrt_buffer_is_on_host(BoolQuery *record)
{
    record->answer = buffer_is_on_host(record->self);
    return NULL;
}

PjrtError *pjrt_buffer_pin(Command *record)
{
    Error error;
    return pjrt_outcome(buffer_pin(record->self, &error), &error);
}

PjrtError *pjrt_buffer_unpin(Command *record)
{
    Error error;
    return pjrt_outcome(buffer_unpin(record->self, &error), &error);
}

PjrtError *pjrt_buffer_address(PointerQuery *record)
{
    Error error;
    return pjrt_outcome(buffer_address(record->self, &record->answer, &error), &error);
}
