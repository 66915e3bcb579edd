/* plait.h: where arguments and results lie, and callers' arrays checked against that. */
#include "api/handles.h"

#include <inttypes.h>

_Static_assert(PLAIT_MAX_RANK == (int)MAX_RANK, "a plait_shard holds any rank");

/* One argument or result, on one device. */
typedef struct Portion {
    const char *what;
    int index;
    const ShardedType *type;
    Type stored; /* the buffer's */
    plait_shard shard;
} Portion;

static void describe_part(Portion *part, int partition)
{
    const ShardedType *type = part->type;
    const Mesh *mesh = type->sharding.mesh;
    plait_shard *shard = &part->shard;
    *shard = (plait_shard){.element = api_type(type->global).element,
                           .rank = type->global.rank,
                           .is_held = !mesh || mesh->positions[partition] >= 0};
    int64_t stride = element_bytes(type->global.element);
    for (int at = shard->rank - 1; at >= 0; at--) {
        int d = (int)type->order.items[at];
        shard->global[d] = type->global.dims[d];
        shard->shape[d] = type->local.dims[d];
        shard->start[d] =
            shard->is_held ? sharding_part_on(&type->sharding, d, partition) * shard->shape[d] : 0;
        shard->byte_strides[d] = stride;
        stride *= shard->shape[d];
    }
}

static Status find_part(const plait_executable *handle, bool is_result, int index, int device,
                        Portion *part, Error *error)
{
    const Executable *executable = (const Executable *)handle;
    const Program *program = executable_program(executable);
    ShardedTypes types =
        is_result ? program->distribution.results : program->distribution.arguments;
    *part = (Portion){.what = is_result ? "result" : "argument", .index = index};
    if (index < 0 || index >= types.count)
        return fail(error, ERR_INVALID, "the program has no %s %d", part->what, index);
    part->type = &types.items[index];
    part->stored =
        is_result ? program->results.items[index].type : program->arguments.items[index].type;
    DeviceList devices = executable_devices(executable);
    FOR_EACH (listed, devices) {
        if (listed == device) {
            describe_part(part, listed_at % program->distribution.partitions);
            return OK;
        }
    }
    return fail(error, ERR_INVALID, "the program does not run on device %d", device);
}

static Status check_sizes(const Portion *part, plait_type given, Error *error)
{
    const plait_shard *shard = &part->shard;
    Type type;
    TRY(api_read_type(given, &type, error));
    if (given.element != shard->element || given.rank != shard->rank)
        return fail(error, ERR_INVALID, "%s %d is %s of rank %d, not %s of rank %d", part->what,
                    part->index, element_name(part->stored.element), shard->rank,
                    element_name(type.element), type.rank);
    for (int d = 0; d < shard->rank; d++)
        if (given.dims[d] != shard->shape[d])
            return fail(error, ERR_INVALID,
                        "a device has %" PRId64 " of the %" PRId64
                        " entries along axis %d of %s %d, not %" PRId64,
                        shard->shape[d], shard->global[d], d, part->what, part->index,
                        given.dims[d]);
    return OK;
}

/* From the innermost axis outwards. The stride of an axis that is never stepped along is free. */
static Status check_array(const Portion *part, plait_type given, const int64_t *byte_strides,
                          Error *error)
{
    TRY(check_sizes(part, given, error));
    Type local = part->type->local;
    for (int at = local.rank - 1; at >= 0 && type_count(local); at--) {
        int d = (int)part->type->order.items[at];
        int64_t stride = byte_strides
                             ? byte_strides[d]
                             : type_span(local, d + 1, local.rank) * element_bytes(local.element);
        if (local.dims[d] > 1 && stride != part->shard.byte_strides[d])
            return fail(error, ERR_INVALID,
                        "axis %d of %s %d has a stride of %" PRId64
                        " bytes, but it is at position %d of a dense "
                        "allocation domain, which needs %" PRId64,
                        d, part->what, part->index, stride, at, part->shard.byte_strides[d]);
    }
    return OK;
}

int plait_executable_device(const plait_executable *executable, int position)
{
    DeviceList devices = executable_devices((const Executable *)executable);
    return position >= 0 && position < devices.count ? devices.items[position] : -1;
}

static plait_status give_shard(const plait_executable *executable, bool is_result, int index,
                               int device, plait_shard *shard, plait_error *error)
{
    REQUIRE(executable);
    REQUIRE(shard);
    Portion part;
    Error cause;
    Status status = find_part(executable, is_result, index, device, &part, &cause);
    if (status == OK)
        *shard = part.shard;
    return api_finish(status, &cause, error);
}

plait_status plait_argument_shard(const plait_executable *executable, int index, int device,
                                  plait_shard *shard, plait_error *error)
{
    return give_shard(executable, false, index, device, shard, error);
}

plait_status plait_result_shard(const plait_executable *executable, int index, int device,
                                plait_shard *shard, plait_error *error)
{
    return give_shard(executable, true, index, device, shard, error);
}

plait_status plait_argument_upload(const plait_executable *executable, int index, int device,
                                   plait_type type, const void *data, const int64_t *byte_strides,
                                   plait_buffer **buffer, plait_error *error)
{
    REQUIRE(executable);
    REQUIRE(buffer);
    *buffer = NULL;
    Portion part;
    Error cause;
    Status status = find_part(executable, false, index, device, &part, &cause);
    if (status == OK)
        status = check_array(&part, type, byte_strides, &cause);
    if (status != OK)
        return api_finish(status, &cause, error);
    plait_client *client = (plait_client *)executable_client((const Executable *)executable);
    return plait_buffer_upload(client, device, api_type(part.stored), data, NULL, buffer, error);
}

plait_status plait_result_read(const plait_executable *executable, int index, plait_buffer *buffer,
                               plait_type type, void *destination, const int64_t *byte_strides,
                               plait_error *error)
{
    REQUIRE(executable);
    REQUIRE(buffer);
    Portion part;
    Error cause;
    Status status = find_part(executable, true, index, plait_buffer_device(buffer), &part, &cause);
    if (status == OK && !type_equal(buffer_type((Buffer *)buffer), part.stored))
        status = fail(&cause, ERR_INVALID, "the buffer does not have the type of result %d", index);
    if (status == OK)
        status = check_array(&part, type, byte_strides, &cause);
    if (status != OK)
        return api_finish(status, &cause, error);
    return plait_buffer_read(buffer, destination, (size_t)type_bytes(part.stored), error);
}
