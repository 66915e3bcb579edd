#include "pjrt/options.h"

enum { OPTIONS_BUILD = 3 };
enum { BUILD_REPLICAS = 4, BUILD_PARTITIONS = 5, BUILD_DEVICE_ASSIGNMENT = 9 };
enum { ASSIGNMENT_PARTITION = 3 };
enum { PARTITION_DEVICES = 1 };

enum { WIRE_VARINT = 0, WIRE_FIXED_64 = 1, WIRE_BYTES = 2, WIRE_FIXED_32 = 5 };

/* A field has one of the two; both are empty when it is absent. */
typedef struct Field {
    uint64_t integer;
    String bytes;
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
    *field = (Field){0};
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

/* The list of devices is normally packed into bytes, but may be one integer after another. */
static bool read_first_device(String assignment, uint64_t *device)
{
    Field partition, devices;
    if (!find_field(assignment, ASSIGNMENT_PARTITION, &partition) ||
        !find_field(partition.bytes, PARTITION_DEVICES, &devices))
        return false;
    *device = devices.integer;
    return !devices.bytes.length || take_varint(&devices.bytes, device);
}

Status pjrt_read_placement(String options, Placement *placement, Error *error)
{
    Field build, replicas, partitions, assignment;
    if (!find_field(options, OPTIONS_BUILD, &build) ||
        !find_field(build.bytes, BUILD_REPLICAS, &replicas) ||
        !find_field(build.bytes, BUILD_PARTITIONS, &partitions) ||
        !find_field(build.bytes, BUILD_DEVICE_ASSIGNMENT, &assignment) ||
        !read_first_device(assignment.bytes, &placement->first_device))
        return fail(error, ERR_INVALID, "the compile options are not a valid protocol buffer");
    placement->replicas = replicas.integer ? replicas.integer : 1;
    placement->partitions = partitions.integer ? partitions.integer : 1;
    placement->device_assignment = assignment.bytes;
    return OK;
}
