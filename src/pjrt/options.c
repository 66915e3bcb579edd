#include "pjrt/options.h"

#include "base/vec.h"
#include "shard/sharding.h"

#include <inttypes.h>
#include <limits.h>

enum { OPTIONS_BUILD = 3 };
enum { BUILD_REPLICAS = 4, BUILD_PARTITIONS = 5, BUILD_DEVICE_ASSIGNMENT = 9 };
enum { ASSIGNMENT_PARTITION = 3 };
enum { PARTITION_DEVICES = 1 };

enum { WIRE_VARINT = 0, WIRE_FIXED_64 = 1, WIRE_BYTES = 2, WIRE_FIXED_32 = 5 };

/* A field has one of the two; both are empty when it is absent. */
typedef struct Field {
    uint64_t integer;
    String bytes;
    bool has_bytes;
} Field;

static bool take_bytes(String *rest, uint64_t length, String *bytes)
{
    if (length > rest->length)
        return false;
    *bytes = (String){rest->chars, length};
    *rest = (String){rest->chars + length, rest->length - length};
    return true;
}

static bool take_varint(String *rest, uint64_t *value)
{
    *value = 0;
    String byte;
    for (int shift = 0; shift < 64 && take_bytes(rest, 1, &byte); shift += 7) {
        *value |= (uint64_t)(*byte.chars & 0x7F) << shift;
        if (!(*byte.chars & 0x80))
            return true;
    }
    return false;
}

static bool take_field(String *rest, uint64_t *number, Field *field)
{
    uint64_t tag, length;
    if (!take_varint(rest, &tag))
        return false;
    *number = tag >> 3;
    *field = (Field){.has_bytes = (tag & 7) != WIRE_VARINT};
    switch (tag & 7) {
    case WIRE_VARINT: return take_varint(rest, &field->integer);
    case WIRE_FIXED_64: return take_bytes(rest, 8, &field->bytes);
    case WIRE_BYTES: return take_varint(rest, &length) && take_bytes(rest, length, &field->bytes);
    case WIRE_FIXED_32: return take_bytes(rest, 4, &field->bytes);
    default: return false;
    }
}

/* Finds the first field with that number. Gives false if the message is malformed before it. */
static bool find_field(String message, uint64_t wanted, Field *field)
{
    while (message.length) {
        uint64_t number;
        if (!take_field(&message, &number, field))
            return false;
        if (number == wanted)
            return true;
    }
    *field = (Field){0};
    return true;
}

typedef VEC(uint64_t) Numbers;

/* A list of devices is normally packed into bytes, but may be one integer after another. */
static bool read_partition(Arena *arena, String partition, Numbers *devices)
{
    uint64_t number, device;
    for (Field field; partition.length;) {
        if (!take_field(&partition, &number, &field))
            return false;
        if (number == PARTITION_DEVICES && !field.has_bytes)
            vec_push(arena, devices, field.integer);
        while (number == PARTITION_DEVICES && field.bytes.length) {
            if (!take_varint(&field.bytes, &device))
                return false;
            vec_push(arena, devices, device);
        }
    }
    return true;
}

/* Partition after partition. */
static bool read_assignment(Arena *arena, String assignment, Numbers *devices)
{
    uint64_t number;
    for (Field field; assignment.length;)
        if (!take_field(&assignment, &number, &field) ||
            (number == ASSIGNMENT_PARTITION && !read_partition(arena, field.bytes, devices)))
            return false;
    return true;
}

/* The runtime lists replica after replica. */
static Status list_devices(Arena *arena, Numbers assigned, Recipe *recipe, Error *error)
{
    if (assigned.count && assigned.count != recipe->replicas * recipe->partitions)
        return fail(error, ERR_INVALID, "%d devices are assigned to %d replicas of %d partitions",
                    assigned.count, recipe->replicas, recipe->partitions);
    int *devices = NEW_ARRAY(arena, int, assigned.count);
    FOR_EACH (device, assigned) {
        if (device > INT_MAX)
            return fail(error, ERR_INVALID, "there is no device %" PRIu64, device);
        devices[device_at % recipe->replicas * recipe->partitions + device_at / recipe->replicas] =
            (int)device;
    }
    recipe->devices = (DeviceList){devices, assigned.count};
    return OK;
}

Status pjrt_read_options(Arena *arena, Recipe *recipe, String *assignment, Error *error)
{
    String options = {recipe->pjrt_options.data, recipe->pjrt_options.size};
    Field build, replicas, partitions, devices;
    Numbers assigned = {0};
    if (!find_field(options, OPTIONS_BUILD, &build) ||
        !find_field(build.bytes, BUILD_REPLICAS, &replicas) ||
        !find_field(build.bytes, BUILD_PARTITIONS, &partitions) ||
        !find_field(build.bytes, BUILD_DEVICE_ASSIGNMENT, &devices) ||
        !read_assignment(arena, devices.bytes, &assigned))
        return fail(error, ERR_INVALID, "the compile options are not a valid protocol buffer");
    if (replicas.integer > MAX_DEVICES || partitions.integer > MAX_DEVICES ||
        replicas.integer * partitions.integer > MAX_DEVICES)
        return fail(error, ERR_UNSUPPORTED, "a program can run on at most %d devices", MAX_DEVICES);
    recipe->replicas = replicas.integer ? (int)replicas.integer : 1;
    recipe->partitions = partitions.integer ? (int)partitions.integer : 1;
    *assignment = devices.bytes;
    return list_devices(arena, assigned, recipe, error);
}
