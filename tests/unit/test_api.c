/* plait.h, as its users see it. */
#include "backend/files.h"
#include "plait.h"
#include "support/runtime_rig.h"

#include <string.h>

static const char program[] =
    "func.func @main(%x: tensor<2x2xf32>, %y: tensor<f32>) -> tensor<2x2xf32> {\n"
    "  %b = stablehlo.broadcast_in_dim %y, dims = [] : (tensor<f32>) -> tensor<2x2xf32>\n"
    "  %z = stablehlo.add %x, %b : tensor<2x2xf32>\n"
    "  return %z : tensor<2x2xf32>\n}\n";

#define assert_fine(call)                                                                          \
    do {                                                                                           \
        if ((call) != PLAIT_OK)                                                                    \
            fail_msg("%s", error.message);                                                         \
    } while (0)

static void check_failure(plait_status status, const plait_error *error, plait_status expected,
                          const char *words)
{
    assert_int_equal(status, expected);
    assert_int_equal(error->status, expected);
    if (!strstr(error->message, words))
        fail_msg("'%s' is not in: %s", words, error->message);
}

static plait_client *open_two_devices(void)
{
    plait_client_options options = {sizeof options, .devices = "cpu:2", .engine = "reference"};
    plait_client *client;
    plait_error error;
    assert_fine(plait_client_create(&options, &client, &error));
    return client;
}

static void count_success(void *user, const plait_error *failure)
{
    *(atomic_int *)user += !failure;
}

static void a_file_runs_on_two_devices(Arena *arena)
{
    const char *folder = scratch_folder(arena), *path = arena_printf(arena, "%s/add.mlir", folder);
    assert_true(write_new_file(path, program, strlen(program)));
    plait_client *client = open_two_devices();
    plait_compile_options options = {sizeof options, .devices = (int[]){1, 0}, .device_count = 2};
    plait_executable *executable;
    plait_error error;
    assert_fine(plait_compile_file(client, path, &options, &executable, &error));
    remove_tree(folder);
    assert_int_equal(plait_explain_count(executable, "reference_ops"), 2);
    assert_int_equal(plait_explain_count(executable, "nonsense"), -1);
    assert_int_equal(plait_result_type(executable, 0).element, PLAIT_F32);
    assert_int_equal(plait_result_type(executable, 1).element, 0);

    const float matrix[] = {1, 2, 3, 4}, ten = 10, twenty = 20;
    plait_type square = plait_argument_type(executable, 0), scalar = {.element = PLAIT_F32};
    plait_buffer *arguments[4], *results[2];
    plait_event *done[2];
    assert_fine(
        plait_buffer_upload(client, 1, square, matrix, (int64_t[]){4, 8}, &arguments[0], &error));
    assert_fine(plait_buffer_upload(client, 1, scalar, &ten, NULL, &arguments[1], &error));
    assert_fine(plait_buffer_copy(arguments[0], 0, &arguments[2], &error));
    assert_fine(plait_buffer_upload(client, 0, scalar, &twenty, NULL, &arguments[3], &error));
    check_failure(plait_run(executable, arguments, 2, results, 2, NULL, done, &error), &error,
                  PLAIT_INVALID, "takes 4 arguments, not 2");
    check_failure(plait_run(executable, arguments, 4, results, 1, NULL, done, &error), &error,
                  PLAIT_INVALID, "gives 2 results, not 1");
    check_failure(plait_run(executable, arguments, 4, arguments + 2, 2, NULL, done, &error), &error,
                  PLAIT_INVALID, "overlap");
    assert_fine(plait_run(executable, arguments, 4, results, 2, NULL, done, &error));
    plait_executable_destroy(executable);
    atomic_int successes = 0;
    for (int at = 0; at < 2; at++) {
        assert_fine(plait_event_on_ready(done[at], count_success, &successes, &error));
        plait_event_destroy(done[at]);
    }

    float first[4];
    const void *second;
    check_failure(plait_buffer_read(results[0], first, 4, &error), &error, PLAIT_INVALID,
                  "holds 16 bytes");
    assert_fine(plait_buffer_read(results[0], first, sizeof first, &error));
    assert_memory_equal(first, ((float[]){11, 13, 12, 14}), sizeof first);
    assert_fine(plait_buffer_map(results[1], &second, &error));
    assert_memory_equal(second, ((float[]){21, 23, 22, 24}), sizeof first);
    assert_fine(plait_buffer_unmap(results[1], &error));
    for (int at = 0; at < 6; at++)
        plait_buffer_destroy(at < 4 ? arguments[at] : results[at - 4]);
    plait_client_destroy(client);
    assert_int_equal(successes, 2);
}

static void mistakes_are_named(Arena *arena)
{
    (void)arena;
    plait_client *client = open_two_devices();
    plait_executable *executable;
    plait_buffer *buffer;
    plait_error error;
    plait_compile_options named = {sizeof named, .name = "cut.mlir"};
    check_failure(plait_compile(client, program, 50, &named, &executable, &error), &error,
                  PLAIT_INVALID, "cut.mlir:1");
    assert_null(executable);
    assert_int_equal(plait_compile(client, program, 50, NULL, &executable, NULL), PLAIT_INVALID);
    check_failure(plait_compile(NULL, program, 50, NULL, &executable, &error), &error,
                  PLAIT_INVALID, "plait_compile: client is NULL");
    check_failure(plait_compile_file(client, "absent.mlir", NULL, &executable, &error), &error,
                  PLAIT_INVALID, "cannot open absent.mlir");
    check_failure(plait_compile_file(client, ".", NULL, &executable, &error), &error, PLAIT_INVALID,
                  "cannot read .");
    check_failure(plait_buffer_upload(client, 0, (plait_type){0}, "", NULL, &buffer, &error),
                  &error, PLAIT_INVALID, "no element type 0");
    assert_null(plait_device_kind(client, 2));
    assert_string_equal(plait_device_kind(client, 1), "cpu");
    plait_client_destroy(client);
}

static void element_numbers_are_fixed(Arena *arena)
{
    Text names = {.arena = arena};
    for (int number = 1; plait_element_name((plait_element)number); number++)
        text_printf(&names, "%s ", plait_element_name((plait_element)number));
    assert_string_equal(text_string(&names),
                        "i1 i4 i8 i16 i32 i64 ui4 ui8 ui16 ui32 ui64 bf16 f16 f32 f64 complex<f32> "
                        "complex<f64> f8E3M4 f8E4M3 f8E4M3FN f8E4M3FNUZ f8E4M3B11FNUZ f8E5M2 "
                        "f8E5M2FNUZ f8E8M0FNU token ");
    assert_int_equal(plait_type_bytes((plait_type){PLAIT_BF16, 2, (int64_t[]){3, 5}}), 30);
    assert_int_equal(plait_type_bytes((plait_type){PLAIT_BF16, 1, (int64_t[]){-3}}), -1);
}

static void options_may_come_from_older_and_newer_headers(Arena *arena)
{
    (void)arena;
    struct {
        plait_client_options known;
        int64_t future;
    } options = {{offsetof(plait_client_options, engine), .devices = "cpu:3", .engine = "x"}, 0};
    plait_client *client;
    plait_error error;
    assert_fine(plait_client_create(&options.known, &client, &error));
    assert_int_equal(plait_device_count(client), 3);
    plait_client_destroy(client);

    options.known = (plait_client_options){.size = sizeof options};
    assert_fine(plait_client_create(&options.known, &client, &error));
    plait_client_destroy(client);
    options.future = 1;
    check_failure(plait_client_create(&options.known, &client, &error), &error, PLAIT_UNSUPPORTED,
                  "newer");
    options.known.size = 0;
    check_failure(plait_client_create(&options.known, &client, &error), &error, PLAIT_INVALID,
                  "sizeof");
}

static plait_status add_once(plait_client *client, float sums[4])
{
    plait_executable *executable;
    plait_buffer *buffers[3] = {NULL};
    const float values[] = {1, 2, 3, 4};
    plait_status status = plait_compile(client, program, strlen(program), NULL, &executable, NULL);
    for (int at = 0; at < 2 && status == PLAIT_OK; at++)
        status = plait_buffer_upload(client, 0, plait_argument_type(executable, at), values, NULL,
                                     &buffers[at], NULL);
    if (status == PLAIT_OK)
        status = plait_run(executable, buffers, 2, &buffers[2], 1, NULL, NULL, NULL);
    if (status == PLAIT_OK)
        status = plait_buffer_read(buffers[2], sums, sizeof values, NULL);
    for (int at = 0; at < 3; at++)
        plait_buffer_destroy(buffers[at]);
    plait_executable_destroy(executable);
    return status;
}

static void a_client_still_works_after_any_allocation_fails(Arena *arena)
{
    (void)arena;
    WatchedAllocator watched;
    watch_allocator(&watched);
    plait_allocator allocator = {watched.allocator.allocate, watched.allocator.release, &watched};
    plait_client_options options = {sizeof options, &allocator, .engine = "compiled", .threads = 1};
    int failures = 0;
    for (long nth = 1, is_reached = true; is_reached; nth++) {
        plait_client *client;
        plait_error error;
        watched.fail_at = 0;
        assert_fine(plait_client_create(&options, &client, &error));
        watched.fail_at = watched.requests + nth;
        float sums[4];
        plait_status status = add_once(client, sums);
        is_reached = watched.requests >= watched.fail_at;
        if (status != PLAIT_OK) {
            assert_int_equal(status, PLAIT_NO_MEMORY);
            assert_int_equal(add_once(client, sums), PLAIT_OK);
            failures++;
        }
        assert_memory_equal(sums, ((float[]){2, 3, 4, 5}), sizeof sums);
        plait_client_destroy(client);
        assert_int_equal(watched.live, 0);
    }
    assert_true(failures > 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(a_file_runs_on_two_devices),
        arena_test(mistakes_are_named),
        arena_test(element_numbers_are_fixed),
        arena_test(options_may_come_from_older_and_newer_headers),
        arena_test(a_client_still_works_after_any_allocation_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
