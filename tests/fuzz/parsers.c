/* libFuzzer's entry, for the parser that PLAIT_FUZZ_PARSER names. Any refusal will do, and so will
 * running out of memory; a crash, a hang or an internal error is a finding. */
#include "base/hash.h"
#include "cli/file.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "pjrt/options.h"
#include "read/npy.h"
#include "read/read.h"
#include "shard/shard.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BYTES = 256 << 20, MOST_PARTITIONS = 64 };

typedef struct Input {
    Arena *arena;
    const uint8_t *bytes;
    size_t size;
    Error error;
} Input;

/* Shardings are kept as text, which only the shard pass parses. */
static Status read_program(Input *input)
{
    Module *module;
    TRY(read_module(input->arena, "input", input->bytes, input->size, &module, &input->error));
    print_module(&(Text){.arena = input->arena}, module, (PrintOptions){0});
    const Attr *partitions = attrs_named(module->attrs, "mhlo.num_partitions");
    if (partitions && partitions->kind == ATTR_INT && partitions->integer > MOST_PARTITIONS)
        return OK;
    TRY(shard_module(module, &(Distribution){0}, &input->error));
    return verify_module(module, &input->error) == OK ? OK : ERR_INTERNAL;
}

static Status fuzz_text(void *context)
{
    Input *input = context;
    bool is_text =
        !is_bytecode(input->bytes, input->size) && !is_jax_export(input->bytes, input->size);
    return is_text ? read_program(input) : OK;
}

static Status fuzz_bytecode(void *context)
{
    Input *input = context;
    return is_bytecode(input->bytes, input->size) ? read_program(input) : OK;
}

static Status fuzz_jax_export(void *context)
{
    Input *input = context;
    return is_jax_export(input->bytes, input->size) ? read_program(input) : OK;
}

static Status fuzz_options(void *context)
{
    Input *input = context;
    Recipe recipe = {.pjrt_options = {input->bytes, input->size}};
    return pjrt_read_options(input->arena, &recipe, &(String){0}, &input->error);
}

/* What was read must come back from its own file. */
static Status read_array(Input *input, const void *bytes, size_t size)
{
    static const Element expected[] = {ELEMENT_F32, ELEMENT_BF16, ELEMENT_I4, ELEMENT_F8E5M2};
    for (int at = 0; at < COUNT_OF(expected); at++) {
        HostArray array, again;
        Text file = {.arena = input->arena};
        if (read_npy(input->arena, "input", bytes, size, expected[at], &array, &input->error) != OK)
            continue;
        write_npy(&file, array);
        ENSURE(input->arena, read_npy(input->arena, "copy", file.chars, file.length, expected[at],
                                      &again, &input->error) == OK);
        ENSURE(input->arena, type_equal(array.type, again.type));
        ENSURE(input->arena, memcmp(array.data, again.data, (size_t)type_bytes(array.type)) == 0);
    }
    return OK;
}

static Status fuzz_npy(void *context)
{
    Input *input = context;
    return read_array(input, input->bytes, input->size);
}

static Status fuzz_npz(void *context)
{
    Input *input = context;
    NamedFile archive = {"input", {.arena = input->arena}};
    NamedFiles members = {0};
    text_append(&archive.contents, (const char *)input->bytes, input->size);
    if (!is_archive(&archive.contents))
        return OK;
    TRY(unpack_archive(input->arena, &archive, 0, &members, &input->error));
    FOR_EACH (member, members)
        TRY(read_array(input, text_string(&member.contents), member.contents.length));
    return OK;
}

/* Once as it is, and once with a right size and checksum, which would otherwise stop every mutant.
 */
static Status fuzz_stored(void *context)
{
    enum { SIZE_AT = 16, CHECKSUM_BYTES = sizeof(Digest) - 1 };
    Input *input = context;
    Recipe recipe;
    uint64_t size = input->size;
    Status status =
        recipe_decode(input->arena, (Bytes){input->bytes, size}, &recipe, &input->error);
    if (status == ERR_INTERNAL || size < SIZE_AT + sizeof size + CHECKSUM_BYTES)
        return status;
    char *mended = arena_copy(input->arena, input->bytes, size, 1);
    memcpy(mended + SIZE_AT, &size, sizeof size);
    Digest checksum = digest_bytes(mended, size - CHECKSUM_BYTES);
    memcpy(mended + size - CHECKSUM_BYTES, checksum.hex, CHECKSUM_BYTES);
    TRY(recipe_decode(input->arena, (Bytes){mended, size}, &recipe, &input->error));
    recipe = recipe_copy(input->arena, &recipe);
    return pjrt_read_options(input->arena, &recipe, &(String){0}, &input->error);
}

static const struct {
    const char *name;
    Status (*parse)(void *input);
} parsers[] = {
    {"text", fuzz_text},       {"bytecode", fuzz_bytecode}, {"jax_export", fuzz_jax_export},
    {"options", fuzz_options}, {"npy", fuzz_npy},           {"npz", fuzz_npz},
    {"stored", fuzz_stored},
};

static void *allocate_within_cap(void *spent, size_t size, size_t alignment)
{
    if (size > MOST_BYTES - *(size_t *)spent)
        return NULL;
    *(size_t *)spent += size;
    return allocate_aligned(&system_allocator, size, alignment);
}

static void release(void *spent, void *memory)
{
    (void)spent;
    deallocate(&system_allocator, memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *name = getenv("PLAIT_FUZZ_PARSER");
    int at = 0;
    while (at < COUNT_OF(parsers) && (!name || strcmp(name, parsers[at].name) != 0))
        at++;
    Allocator allocator = {allocate_within_cap, release, &(size_t){0}};
    Input input = {
        arena_create(&allocator), bytes, size, {ERR_INTERNAL, "PLAIT_FUZZ_PARSER names no parser"}};
    if (at == COUNT_OF(parsers) ||
        arena_guard(input.arena, &input.error, parsers[at].parse, &input) == ERR_INTERNAL) {
        fprintf(stderr, "%s\n", input.error.message);
        abort();
    }
    arena_destroy(input.arena);
    return 0;
}
