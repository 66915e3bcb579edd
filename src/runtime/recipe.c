#include "runtime/recipe.h"

#include "base/hash.h"

#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>

/* Every version begins with these bytes and its number. A change to anything after them takes a new
 * number, and the readers of the old ones stay. */
#define MAGIC "\x89Plait\r\n"
#define SUBJECT "the serialized executable "

enum {
    VERSION = 1,
    WORD = 8,
    VERSION_AT = WORD,
    SIZE_AT = 2 * WORD,
    HEADER_BYTES = 3 * WORD,
    CHECKSUM_BYTES = sizeof(Digest) - 1,
};

enum { FIELD_NAME, FIELD_PROGRAM, FIELD_PJRT_OPTIONS, FIELD_DEVICES, FIELD_COUNT };

static Bytes copy_of(Arena *arena, Bytes bytes)
{
    return (Bytes){arena_copy(arena, bytes.data, bytes.size, 1), bytes.size};
}

Recipe recipe_copy(Arena *arena, const Recipe *recipe)
{
    DeviceList devices = recipe->devices;
    return (Recipe){.name = arena_string(arena, recipe->name, strlen(recipe->name)),
                    .program = copy_of(arena, recipe->program),
                    .pjrt_options = copy_of(arena, recipe->pjrt_options),
                    .devices = {COPY_ARRAY(arena, devices.items, devices.count), devices.count},
                    .replicas = recipe->replicas,
                    .partitions = recipe->partitions};
}

static uint8_t *put_word(uint8_t *at, uint64_t word)
{
    for (int byte = 0; byte < WORD; byte++)
        at[byte] = (uint8_t)(word >> 8 * byte);
    return at + WORD;
}

static uint8_t *put_bytes(uint8_t *at, const void *data, size_t size)
{
    if (size)
        memcpy(at, data, size);
    return at + size;
}

static uint8_t *put_field(uint8_t *at, const void *data, size_t size)
{
    return put_bytes(put_word(at, size), data, size);
}

Status recipe_encode(const Allocator *allocator, const Recipe *recipe, void **bytes, size_t *size,
                     Error *error)
{
    size_t name_bytes = strlen(recipe->name), device_bytes = (size_t)recipe->devices.count * WORD;
    size_t total = HEADER_BYTES + (size_t)FIELD_COUNT * WORD + name_bytes + recipe->program.size +
                   recipe->pjrt_options.size + device_bytes + CHECKSUM_BYTES;
    uint8_t *start = allocate_aligned(allocator, total, WORD);
    if (!start)
        return fail(error, ERR_NO_MEMORY, "out of memory serializing %s", recipe->name);
    uint8_t *at = put_bytes(start, MAGIC, WORD);
    at = put_word(at, VERSION);
    at = put_word(at, total);
    at = put_field(at, recipe->name, name_bytes);
    at = put_field(at, recipe->program.data, recipe->program.size);
    at = put_field(at, recipe->pjrt_options.data, recipe->pjrt_options.size);
    at = put_word(at, device_bytes);
    for (int index = 0; index < recipe->devices.count; index++)
        at = put_word(at, (uint64_t)recipe->devices.items[index]);
    Digest checksum = digest_bytes(start, total - CHECKSUM_BYTES);
    put_bytes(at, checksum.hex, CHECKSUM_BYTES);
    *bytes = start;
    *size = total;
    return OK;
}

static Bytes skip(Bytes bytes, size_t count)
{
    return (Bytes){(const uint8_t *)bytes.data + count, bytes.size - count};
}

static uint64_t word_at(Bytes bytes, size_t offset)
{
    uint64_t word = 0;
    for (int byte = 0; byte < WORD; byte++)
        word |= (uint64_t)((const uint8_t *)bytes.data)[offset + byte] << 8 * byte;
    return word;
}

/* Gives what lies between the header and the checksum. */
static Status unwrap(Bytes stored, Bytes *body, Error *error)
{
    if (!stored.size || memcmp(stored.data, MAGIC, stored.size < WORD ? stored.size : WORD) != 0)
        return fail(error, ERR_INVALID, "these %zu bytes are not a serialized Plait executable",
                    stored.size);
    uint64_t version = stored.size < SIZE_AT ? VERSION : word_at(stored, VERSION_AT);
    if (version > VERSION)
        return fail(error, ERR_UNSUPPORTED,
                    SUBJECT "has format version %" PRIu64 ", and Plait " PLAIT_VERSION_TEXT
                            " reads up to version %d: a newer release wrote it, or it is damaged",
                    version, VERSION);
    if (stored.size < HEADER_BYTES + CHECKSUM_BYTES)
        return fail(error, ERR_INVALID, SUBJECT "is truncated: it has only %zu bytes", stored.size);
    uint64_t total = word_at(stored, SIZE_AT);
    if (stored.size != total)
        return fail(error, ERR_INVALID, SUBJECT "is %s: it has %zu bytes and should have %" PRIu64,
                    stored.size < total ? "truncated" : "damaged", stored.size, total);
    Bytes covered = {stored.data, stored.size - CHECKSUM_BYTES};
    Digest checksum = digest_bytes(covered.data, covered.size);
    if (memcmp(skip(stored, covered.size).data, checksum.hex, CHECKSUM_BYTES) != 0)
        return fail(error, ERR_INVALID, SUBJECT "is damaged: its checksum does not match");
    *body = skip(covered, HEADER_BYTES);
    return OK;
}

static bool split_fields(Bytes body, Bytes fields[FIELD_COUNT])
{
    for (int at = 0; at < FIELD_COUNT; at++) {
        if (body.size < WORD || word_at(body, 0) > body.size - WORD)
            return false;
        fields[at] = (Bytes){skip(body, WORD).data, word_at(body, 0)};
        body = skip(body, WORD + fields[at].size);
    }
    return body.size == 0;
}

static bool read_devices(Arena *arena, Bytes field, DeviceList *devices)
{
    size_t count = field.size / WORD;
    if (field.size % WORD || count > INT_MAX)
        return false;
    int *items = NEW_ARRAY(arena, int, count);
    for (size_t at = 0; at < count; at++) {
        uint64_t device = word_at(field, at * WORD);
        if (device > INT_MAX)
            return false;
        items[at] = (int)device;
    }
    *devices = (DeviceList){items, (int)count};
    return true;
}

Status recipe_decode(Arena *arena, Bytes stored, Recipe *recipe, Error *error)
{
    Bytes body, fields[FIELD_COUNT];
    TRY(unwrap(stored, &body, error));
    recipe->replicas = recipe->partitions = 0;
    if (word_at(stored, VERSION_AT) != VERSION || !split_fields(body, fields) ||
        !read_devices(arena, fields[FIELD_DEVICES], &recipe->devices))
        return fail(error, ERR_INVALID, SUBJECT "is damaged: its fields are malformed");
    recipe->name = arena_string(arena, fields[FIELD_NAME].data, fields[FIELD_NAME].size);
    recipe->program = fields[FIELD_PROGRAM];
    recipe->pjrt_options = fields[FIELD_PJRT_OPTIONS];
    return OK;
}
