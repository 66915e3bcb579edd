/* plait_export, and what it rests on. tests/python/test_export.py builds and runs what it gives. */
#include "fft/fft.h"
#include "plait.h"
#include "read/read.h"
#include "support/runtime_rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* JAX 0.10.2's export, for tpu and cpu, of f(unused: i16[2,3], x: f32[4], key) = -x. */
#define JAX_EXPORT "tests/unit/saved/jax_export.bin"

static const char program[] = "func.func @main(%x: tensor<4xi32>) -> tensor<3xcomplex<f32>> {\n"
                              "  %w = stablehlo.constant dense<[1, -2, 3, 5]> : tensor<4xi32>\n"
                              "  %y = stablehlo.multiply %x, %w : tensor<4xi32>\n"
                              "  %f = stablehlo.convert %y : (tensor<4xi32>) -> tensor<4xf32>\n"
                              "  %z = stablehlo.fft %f, type = RFFT, length = [4]\n"
                              "      : (tensor<4xf32>) -> tensor<3xcomplex<f32>>\n"
                              "  return %z : tensor<3xcomplex<f32>>\n}\n";

static plait_client *open_public(const plait_allocator *allocator)
{
    plait_client_options options = {.size = sizeof options,
                                    .allocator = allocator,
                                    .devices = "cpu",
                                    .compiler = "/absent/cc",
                                    .engine = "auto",
                                    .threads = 1};
    plait_client *client;
    assert_int_equal(plait_client_create(&options, &client, NULL), PLAIT_OK);
    return client;
}

static plait_status export_with(plait_client *client, plait_export_options options,
                                plait_exported *files, plait_error *error)
{
    options.size = sizeof options;
    return plait_export(client, program, strlen(program), &options, files, error);
}

static void free_files(plait_client *client, plait_exported files)
{
    plait_free(client, files.source);
    plait_free(client, files.header);
    plait_free(client, files.weights);
}

static void version_1_of_the_weights_stays_as_it_is(void **state)
{
    (void)state;
    const uint64_t expected[16] = {
        0x5354575449414c50, 1, 128, 0xb0c7125cc4206d6d, [8] = 0xfffffffe00000001,
        0x0000000500000003};
    plait_client *client = open_public(NULL);
    plait_exported files;
    plait_export_options options = {.weights = PLAIT_WEIGHTS_IN_FILE};
    assert_int_equal(export_with(client, options, &files, NULL), PLAIT_OK);
    assert_int_equal(files.weights_size, sizeof expected);
    assert_memory_equal(files.weights, expected, sizeof expected);
    free_files(client, files);
    plait_client_destroy(client);
}

static void options_name_things_or_are_refused(void **state)
{
    (void)state;
    plait_client *client = open_public(NULL);
    plait_exported files;
    plait_error error;
    assert_int_equal(plait_export(client, program, strlen(program), NULL, &files, NULL), PLAIT_OK);
    assert_non_null(strstr(files.header, "MODEL_IN_0 = 0"));
    assert_null(files.weights);
    free_files(client, files);

    const char *names[] = {"counts", "spare"};
    plait_export_options named = {.name = "net", .argument_names = names, .argument_name_count = 1};
    assert_int_equal(export_with(client, named, &files, NULL), PLAIT_OK);
    assert_non_null(strstr(files.header, "NET_IN_COUNTS = 0"));
    free_files(client, files);

    named.argument_name_count = 2;
    assert_int_equal(export_with(client, named, &files, &error), PLAIT_INVALID);
    assert_non_null(strstr(error.message, "takes 1 arguments, but 2 are named"));
    assert_null(files.source);
    assert_int_equal(export_with(client, (plait_export_options){.weights = 3}, &files, NULL),
                     PLAIT_INVALID);
    assert_int_equal(export_with(client, (plait_export_options){.name = ""}, &files, NULL),
                     PLAIT_INVALID);
    assert_int_equal(plait_export(client, NULL, 0, NULL, &files, NULL), PLAIT_INVALID);
    plait_client_destroy(client);
}

static void each_allocation_may_fail(void **state)
{
    (void)state;
    WatchedAllocator watched;
    watch_allocator(&watched);
    plait_client *client = open_public(
        &(plait_allocator){watched.allocator.allocate, watched.allocator.release, &watched});
    long live = watched.live, failures = 0;
    plait_export_options options = {.weights = PLAIT_WEIGHTS_IN_FILE};
    plait_exported files;
    for (plait_status status = PLAIT_NO_MEMORY; status != PLAIT_OK; failures++) {
        assert_int_equal(status, PLAIT_NO_MEMORY);
        assert_int_equal(watched.live, live);
        watched.fail_at = watched.requests + failures + 1;
        status = export_with(client, options, &files, NULL);
    }
    assert_true(failures > 10);
    free_files(client, files);
    assert_int_equal(watched.live, live);
    plait_client_destroy(client);
}

/* An exported transform has only what this allows. Lengths take each of the methods. */
static void transforms_stay_within_their_scratch(Arena *arena)
{
    enum { FENCE = 4096, UNTOUCHED = 0x5a };
    static const int64_t lengths[] = {1,    2,    3,    61,   67,   255, 2039,
                                      2053, 4096, 4097, 4099, 4100, 7442};
    for (int at = 0; at < 2 * COUNT_OF(lengths); at++) {
        Arena *scratch = arena_child(arena);
        int64_t length = lengths[at / 2], count = length < 2048 ? 33 : 1, bytes = at % 2 ? 8 : 4;
        FftLines from = {NEW_ARRAY(scratch, char, count *length *bytes), length, count, true};
        FftLines to = {NEW_ARRAY(scratch, char, 2 * count * length * bytes), length / 2 + 1, count,
                       false};
        Fft fft = {to, from, 0, count, length, false};
        int64_t room = fft_scratch_bytes(fft, (int)bytes);
        char *memory = memset(NEW_ARRAY(scratch, char, room + FENCE), UNTOUCHED, room + FENCE);
        (at % 2 ? fft_f64 : fft_f32)(fft, memory);
        for (int64_t place = room; place < room + FENCE; place++)
            assert_int_equal(memory[place], UNTOUCHED);
        arena_destroy(scratch);
    }
}

/* From memory of exactly that size, so that a sanitizer sees a read beyond it. */
static Status read_copy(Arena *arena, const void *bytes, size_t size, Module **module)
{
    void *copy = malloc(size);
    assert_non_null(copy);
    memcpy(copy, bytes, size);
    Status status = read_module(arena, "export", copy, size, module, &(Error){0});
    free(copy);
    return status;
}

static void a_damaged_export_of_jax_is_read_or_refused(Arena *arena)
{
    unsigned char bytes[4096];
    FILE *file = fopen(JAX_EXPORT, "rb");
    assert_non_null(file);
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    Module *module;
    assert_int_equal(read_copy(arena, bytes, size, &module), OK);
    Values arguments = module_function(module, "main")->body->parameters;
    const char *types[] = {"tensor<2x3xi16>", "tensor<4xf32>", "tensor<2xui32>"};
    assert_int_equal(arguments.count, COUNT_OF(types));
    FOR_EACH (argument, arguments)
        assert_string_equal(type_string(arena, argument->type), types[argument_at]);

    static const unsigned char changes[] = {1, 4, 0x80, 0xff};
    for (size_t at = 0; at < size; at++) {
        Arena *scratch = arena_child(arena);
        for (int turn = 0; turn < COUNT_OF(changes); turn++) {
            bytes[at] ^= changes[turn];
            assert_in_range(read_copy(scratch, bytes, size, &module), OK, ERR_UNSUPPORTED);
            bytes[at] ^= changes[turn];
        }
        assert_in_range(read_copy(scratch, bytes, at + 1, &module), OK, ERR_UNSUPPORTED);
        arena_destroy(scratch);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_1_of_the_weights_stays_as_it_is),
        cmocka_unit_test(options_name_things_or_are_refused),
        cmocka_unit_test(each_allocation_may_fail),
        arena_test(transforms_stay_within_their_scratch),
        arena_test(a_damaged_export_of_jax_is_read_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
