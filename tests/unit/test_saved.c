/* Serialized executables, through plait.h. */
#include "base/hash.h"
#include "plait.h"
#include "support/runtime_rig.h"

#include <stdio.h>
#include <string.h>

/* Saved by Plait 0.1.0 from JAX, so it holds bytecode and compile options. Three times over, with
 * i from 0, it takes v = cumsum(v) + i, starting from x * [1, -2, 3, 5]. Never replace it. */
#define VERSION_1 "tests/unit/saved/version1.bin"

enum { VERSION_AT = 8, FIRST_FIELD_AT = 24, CHECKSUM_BYTES = 32 };

static const char negate[] = "func.func @main(%x: tensor<4xi32> {jax.buffer_donor = true})\n"
                             "    -> tensor<4xi32> {\n"
                             "  %y = stablehlo.negate %x : tensor<4xi32>\n"
                             "  return %y : tensor<4xi32>\n}\n";

typedef struct Saved {
    uint8_t *bytes;
    size_t size;
} Saved;

static plait_client *open_public(plait_client_options options)
{
    options.size = sizeof options;
    plait_client *client;
    assert_int_equal(plait_client_create(&options, &client, NULL), PLAIT_OK);
    return client;
}

static Saved save(Arena *arena, plait_client *client, const plait_executable *executable)
{
    void *bytes;
    size_t size;
    assert_int_equal(plait_executable_save(executable, &bytes, &size, NULL), PLAIT_OK);
    Saved saved = {arena_copy(arena, bytes, size, 1), size};
    plait_free(client, bytes);
    return saved;
}

static Saved save_negate(Arena *arena, int device)
{
    plait_client *client = open_public((plait_client_options){.devices = "cpu:2"});
    plait_compile_options options = {sizeof options, "negate.mlir", &device, 1};
    plait_executable *executable;
    assert_int_equal(plait_compile(client, negate, strlen(negate), &options, &executable, NULL),
                     PLAIT_OK);
    Saved saved = save(arena, client, executable);
    plait_executable_destroy(executable);
    plait_client_destroy(client);
    return saved;
}

static plait_executable *load(plait_client *client, Saved saved,
                              const plait_compile_options *options)
{
    plait_executable *executable;
    plait_error error;
    if (plait_executable_load(client, saved.bytes, saved.size, options, &executable, &error))
        fail_msg("%s", error.message);
    return executable;
}

static void assert_maps_1234(plait_client *client, plait_executable *executable, int device,
                             const int32_t expected[4])
{
    int32_t values[] = {1, 2, 3, 4};
    plait_buffer *argument, *result;
    plait_type type = plait_argument_type(executable, 0);
    assert_int_equal(plait_buffer_upload(client, device, type, values, NULL, &argument, NULL), 0);
    assert_int_equal(plait_run(executable, &argument, 1, &result, 1, NULL, NULL, NULL), 0);
    assert_int_equal(plait_buffer_read(result, values, sizeof values, NULL), 0);
    assert_memory_equal(values, expected, sizeof values);
    plait_buffer_destroy(argument);
    plait_buffer_destroy(result);
}

/* The bytes are copied, so that the sanitizer sees any read past their end. */
static void assert_unloadable(Arena *arena, plait_client *client, Saved saved,
                              plait_status expected, const char *words)
{
    plait_executable *executable;
    plait_error error;
    const void *bytes = arena_copy(arena, saved.bytes, saved.size, 1);
    assert_int_equal(plait_executable_load(client, bytes, saved.size, NULL, &executable, &error),
                     expected);
    assert_null(executable);
    if (!strstr(error.message, words))
        fail_msg("'%s' is not in: %s", words, error.message);
}

static void another_client_gets_it_whole(Arena *arena)
{
    Saved saved = save_negate(arena, 1);
    plait_client *client = open_public(
        (plait_client_options){.devices = "cpu:2", .engine = "compiled", .isa = "generic"});
    plait_executable *executable = load(client, saved, NULL);
    assert_int_equal(plait_explain_count(executable, "kernels"), 1);
    assert_true(plait_argument_is_donated(executable, 0));
    assert_maps_1234(client, executable, 1, (int32_t[]){-1, -2, -3, -4});
    Saved again = save(arena, client, executable);
    assert_int_equal(again.size, saved.size);
    assert_memory_equal(again.bytes, saved.bytes, saved.size);
    plait_executable_destroy(executable);
    plait_client_destroy(client);
}

static void the_devices_can_be_replaced(Arena *arena)
{
    Saved saved = save_negate(arena, 1);
    plait_client *client = open_public((plait_client_options){.devices = "cpu"});
    assert_unloadable(arena, client, saved, PLAIT_INVALID, "no device 1");
    plait_compile_options options = {sizeof options, .devices = (int[]){0}, .device_count = 1};
    plait_executable *executable = load(client, saved, &options);
    assert_maps_1234(client, executable, 0, (int32_t[]){-1, -2, -3, -4});
    plait_executable_destroy(executable);
    plait_client_destroy(client);
}

static void version_1_still_opens(Arena *arena)
{
    enum { ROOM = 1 << 14 };
    Saved saved = {.bytes = NEW_ARRAY(arena, uint8_t, ROOM)};
    FILE *file = fopen(VERSION_1, "rb");
    assert_non_null(file);
    saved.size = fread(saved.bytes, 1, ROOM, file);
    fclose(file);
    plait_client *client = open_public((plait_client_options){0});
    plait_executable *executable = load(client, saved, NULL);
    assert_maps_1234(client, executable, 0, (int32_t[]){4, 3, 8, 39});
    /* While version 1 is the one written, nothing is lost on the way through. */
    Saved again = save(arena, client, executable);
    assert_int_equal(again.size, saved.size);
    assert_memory_equal(again.bytes, saved.bytes, saved.size);
    plait_executable_destroy(executable);
    plait_client_destroy(client);
}

static void every_cut_and_every_flipped_byte_is_named(Arena *arena)
{
    Saved saved = save_negate(arena, 0);
    plait_client *client = open_public((plait_client_options){0});
    for (size_t size = 1; size < saved.size; size++)
        assert_unloadable(arena, client, (Saved){saved.bytes, size}, PLAIT_INVALID, "truncated");
    for (size_t at = 0; at < saved.size; at++) {
        saved.bytes[at] ^= 0x10;
        if (at / 8 == VERSION_AT / 8)
            assert_unloadable(arena, client, saved, PLAIT_UNSUPPORTED, "a newer release");
        else
            assert_unloadable(arena, client, saved, PLAIT_INVALID,
                              at < VERSION_AT       ? "not a serialized Plait executable"
                              : at < FIRST_FIELD_AT ? "and should have"
                                                    : "checksum");
        saved.bytes[at] ^= 0x10;
    }
    Saved foreign = {(uint8_t *)negate, sizeof negate};
    assert_unloadable(arena, client, foreign, PLAIT_INVALID, "not a serialized Plait executable");
    foreign.size = 0;
    assert_unloadable(arena, client, foreign, PLAIT_INVALID, "not a serialized Plait executable");
    plait_client_destroy(client);
}

static Saved with_byte(Arena *arena, Saved saved, size_t at, uint8_t value)
{
    saved.bytes = COPY_ARRAY(arena, saved.bytes, saved.size);
    saved.bytes[at] = value;
    size_t covered = saved.size - CHECKSUM_BYTES;
    memcpy(saved.bytes + covered, digest_bytes(saved.bytes, covered).hex, CHECKSUM_BYTES);
    return saved;
}

static void a_right_checksum_is_not_trusted(Arena *arena)
{
    Saved saved = save_negate(arena, 0);
    plait_client *client = open_public((plait_client_options){0});
    assert_unloadable(arena, client, with_byte(arena, saved, VERSION_AT, 2), PLAIT_UNSUPPORTED,
                      "format version 2");
    size_t device_at = saved.size - CHECKSUM_BYTES - 8;
    const size_t places[] = {VERSION_AT,    FIRST_FIELD_AT, FIRST_FIELD_AT + 7,
                             device_at - 8, device_at - 1,  device_at + 4};
    const uint8_t values[] = {0, 0, 0xFF, 0, 0xFF, 1};
    for (int at = 0; at < COUNT_OF(places); at++)
        assert_unloadable(arena, client, with_byte(arena, saved, places[at], values[at]),
                          PLAIT_INVALID, "damaged");
    size_t program_at = FIRST_FIELD_AT + 8 + strlen("negate.mlir") + 8;
    assert_unloadable(arena, client, with_byte(arena, saved, program_at, '?'), PLAIT_INVALID,
                      "negate.mlir:1");
    plait_client_destroy(client);
}

static void each_allocation_may_fail(Arena *arena)
{
    Saved saved = save_negate(arena, 0);
    WatchedAllocator watched;
    watch_allocator(&watched);
    plait_allocator allocator = {watched.allocator.allocate, watched.allocator.release, &watched};
    plait_client *client =
        open_public((plait_client_options){.allocator = &allocator, .engine = "auto"});
    for (long nth = 1; watched.requests >= watched.fail_at; nth++) {
        watched.fail_at = watched.requests + nth;
        plait_executable *executable;
        void *bytes = NULL;
        plait_status status =
            plait_executable_load(client, saved.bytes, saved.size, NULL, &executable, NULL);
        if (status == PLAIT_OK)
            status = plait_executable_save(executable, &bytes, &(size_t){0}, NULL);
        assert_int_equal(status, watched.requests >= watched.fail_at ? PLAIT_NO_MEMORY : PLAIT_OK);
        plait_free(client, bytes);
        plait_executable_destroy(executable);
    }
    plait_client_destroy(client);
    assert_int_equal(watched.live, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(another_client_gets_it_whole),
        arena_test(the_devices_can_be_replaced),
        arena_test(version_1_still_opens),
        arena_test(every_cut_and_every_flipped_byte_is_named),
        arena_test(a_right_checksum_is_not_trusted),
        arena_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
