/* plait.h: DLPack tensors, in and out. */
#include "api/dlpack_abi.h"
#include "api/handles.h"
#include "base/arith.h"
#include "runtime/sharing.h"

#include <inttypes.h>

/* DLPack packs 4-bit integers, and has no tokens. */
static const struct {
    Element element;
    int code;
} elements[] = {
    {ELEMENT_BOOL, DLPACK_BOOL},           {ELEMENT_I8, DLPACK_SIGNED},
    {ELEMENT_I16, DLPACK_SIGNED},          {ELEMENT_I32, DLPACK_SIGNED},
    {ELEMENT_I64, DLPACK_SIGNED},          {ELEMENT_U8, DLPACK_UNSIGNED},
    {ELEMENT_U16, DLPACK_UNSIGNED},        {ELEMENT_U32, DLPACK_UNSIGNED},
    {ELEMENT_U64, DLPACK_UNSIGNED},        {ELEMENT_BF16, DLPACK_BFLOAT},
    {ELEMENT_F16, DLPACK_FLOAT},           {ELEMENT_F32, DLPACK_FLOAT},
    {ELEMENT_F64, DLPACK_FLOAT},           {ELEMENT_C64, DLPACK_COMPLEX},
    {ELEMENT_C128, DLPACK_COMPLEX},        {ELEMENT_F8E3M4, DLPACK_F8E3M4},
    {ELEMENT_F8E4M3, DLPACK_F8E4M3},       {ELEMENT_F8E4M3B11FNUZ, DLPACK_F8E4M3B11FNUZ},
    {ELEMENT_F8E4M3FN, DLPACK_F8E4M3FN},   {ELEMENT_F8E4M3FNUZ, DLPACK_F8E4M3FNUZ},
    {ELEMENT_F8E5M2, DLPACK_F8E5M2},       {ELEMENT_F8E5M2FNUZ, DLPACK_F8E5M2FNUZ},
    {ELEMENT_F8E8M0FNU, DLPACK_F8E8M0FNU},
};

static Status check_sharing(plait_sharing sharing, Error *error)
{
    if ((unsigned)sharing > PLAIT_COPY)
        return fail(error, ERR_INVALID, "there is no kind of sharing %d", sharing);
    return OK;
}

static Status read_type(const DlpackTensor *tensor, Type *type, Error *error)
{
    for (int at = 0; at < COUNT_OF(elements) && tensor->lanes == 1; at++) {
        if (elements[at].code == tensor->element_code &&
            8 * element_bytes(elements[at].element) == tensor->element_bits) {
            *type = (Type){elements[at].element, .rank = tensor->rank, .dims = tensor->dims};
            return buffer_check_type(*type, error);
        }
    }
    return fail(error, ERR_UNSUPPORTED,
                "Plait has no element type for DLPack's code %d with %d bits and %d lanes",
                tensor->element_code, tensor->element_bits, tensor->lanes);
}

/* An axis of one element never takes its stride, which may then be anything. */
static Status read_strides(const DlpackTensor *tensor, Type type, int64_t *byte_strides,
                           Error *error)
{
    const int64_t farthest = INT64_C(1) << 52;
    for (int d = 0; d < type.rank; d++) {
        int64_t stride = type.dims[d] > 1 ? tensor->strides[d] : 0;
        if (stride > farthest / type.dims[d] || stride < -farthest / type.dims[d])
            return fail(error, ERR_INVALID, "dimension %d has the stride %" PRId64, d, stride);
        byte_strides[d] = stride * element_bytes(type.element);
    }
    return OK;
}

/* Leaves the data NULL for an empty tensor. `byte_strides` is room for the array's. */
static Status read_tensor(const DlpackTensor *tensor, HostArray *array, int64_t *byte_strides,
                          Error *error)
{
    if (tensor->major != DLPACK_MAJOR)
        return fail(error, ERR_UNSUPPORTED,
                    "the tensor is of DLPack %" PRIu32 ".%" PRIu32 ", and Plait reads %d.x",
                    tensor->major, tensor->minor, DLPACK_MAJOR);
    if (tensor->device_kind != DLPACK_HOST && tensor->device_kind != DLPACK_PINNED_BY_CUDA &&
        tensor->device_kind != DLPACK_PINNED_BY_ROCM)
        return fail(error, ERR_UNSUPPORTED,
                    "the tensor is on DLPack's device type %" PRId32 ", not in the host's memory",
                    tensor->device_kind);
    *array = (HostArray){0};
    TRY(read_type(tensor, &array->type, error));
    if (!type_count(array->type))
        return OK;
    if (!tensor->data)
        return fail(error, ERR_INVALID, "the tensor's data is NULL");
    array->data = (const char *)tensor->data + tensor->byte_offset;
    if (!tensor->strides)
        return OK;
    array->byte_strides = byte_strides;
    return read_strides(tensor, array->type, byte_strides, error);
}

static void delete_theirs(void *context)
{
    DlpackTensor *tensor = context;
    if (tensor->deleter)
        tensor->deleter(tensor);
}

static Status import_tensor(Client *client, int device, DlpackTensor *tensor, plait_sharing sharing,
                            Buffer **buffer, Error *error)
{
    TRY(check_sharing(sharing, error));
    HostArray array;
    int64_t byte_strides[MAX_RANK];
    TRY(read_tensor(tensor, &array, byte_strides, error));
    if (array.data && sharing != PLAIT_COPY) {
        if (buffer_can_borrow(client, &array, error) == OK)
            return buffer_borrow(client, device, &array, delete_theirs, tensor, buffer, error);
        if (sharing == PLAIT_SHARE) {
            error_prefix(error, "cannot share the tensor's memory: ");
            return error->status;
        }
    }
    TRY(buffer_upload(client, device, array.type, array.data, array.byte_strides, buffer, error));
    delete_theirs(tensor);
    return OK;
}

plait_status plait_buffer_from_dlpack(plait_client *client, int device, DlpackTensor *tensor,
                                      plait_sharing sharing, plait_buffer **buffer,
                                      plait_error *error)
{
    REQUIRE(client);
    REQUIRE(tensor);
    REQUIRE(buffer);
    Buffer *made = NULL;
    Error cause;
    Status status = import_tensor((Client *)client, device, tensor, sharing, &made, &cause);
    *buffer = (plait_buffer *)made;
    return api_finish(status, &cause, error);
}

/* A copy's elements follow this in the same allocation. */
typedef struct Exported {
    DlpackTensor tensor;
    const Allocator *allocator;
    Lease lease; /* empty for a copy */
    int64_t dims[MAX_RANK], strides[MAX_RANK];
} Exported;

static void delete_ours(DlpackTensor *tensor)
{
    Exported *exported = tensor->context;
    if (exported->lease.storage)
        lease_end(exported->lease);
    deallocate(exported->allocator, exported);
}

static void describe(Exported *exported, Type type, int code)
{
    exported->tensor = (DlpackTensor){.major = DLPACK_MAJOR,
                                      .minor = DLPACK_MINOR,
                                      .context = exported,
                                      .deleter = delete_ours,
                                      .device_kind = DLPACK_HOST,
                                      .rank = type.rank,
                                      .element_code = (uint8_t)code,
                                      .element_bits = (uint8_t)(8 * element_bytes(type.element)),
                                      .lanes = 1,
                                      .dims = exported->dims,
                                      .strides = exported->strides};
    int64_t stride = 1;
    for (int d = type.rank - 1; d >= 0; d--) {
        exported->dims[d] = type.dims[d];
        exported->strides[d] = stride;
        stride *= max_i64(type.dims[d], 1);
    }
}

static Status find_code(Element element, int *code, Error *error)
{
    for (int at = 0; at < COUNT_OF(elements); at++) {
        *code = elements[at].code;
        if (elements[at].element == element)
            return OK;
    }
    return fail(error, ERR_UNSUPPORTED, "a buffer of %s cannot become a DLPack tensor",
                element_name(element));
}

static Status export_buffer(Buffer *buffer, plait_sharing sharing, DlpackTensor **tensor,
                            Error *error)
{
    TRY(check_sharing(sharing, error));
    Type type = buffer_type(buffer);
    int code;
    TRY(find_code(type.element, &code, error));
    bool copies = sharing == PLAIT_COPY || !buffer_is_on_host(buffer);
    if (copies && sharing == PLAIT_SHARE)
        return fail(error, ERR_UNSUPPORTED, "the host cannot read this device's memory in place");
    const Allocator *allocator = client_allocator(buffer_client(buffer));
    int64_t head = round_up(sizeof(Exported), BUFFER_ALIGNMENT), bytes = type_bytes(type);
    Exported *exported =
        allocate_aligned(allocator, (size_t)(head + (copies ? bytes : 0)), BUFFER_ALIGNMENT);
    if (!exported)
        return fail(error, ERR_NO_MEMORY, "out of memory making a DLPack tensor");
    *exported = (Exported){.allocator = allocator};
    void *copy = (char *)exported + head;
    Status status =
        copies ? buffer_read(buffer, copy, error) : buffer_lease(buffer, &exported->lease, error);
    if (status != OK) {
        deallocate(allocator, exported);
        return status;
    }
    describe(exported, type, code);
    exported->tensor.flags = copies ? DLPACK_IS_COPIED : DLPACK_READ_ONLY;
    if (bytes)
        exported->tensor.data = copies ? copy : exported->lease.address;
    *tensor = &exported->tensor;
    return OK;
}

plait_status plait_buffer_to_dlpack(plait_buffer *buffer, plait_sharing sharing,
                                    DlpackTensor **tensor, plait_error *error)
{
    REQUIRE(buffer);
    REQUIRE(tensor);
    *tensor = NULL;
    Error cause;
    return api_finish(export_buffer((Buffer *)buffer, sharing, tensor, &cause), &cause, error);
}
