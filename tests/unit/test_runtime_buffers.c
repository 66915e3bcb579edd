/* Uploads, donation, pins and the memory pool. */
#include "support/runtime_rig.h"

#include <string.h>

static uint32_t next_random(uint32_t *state, uint32_t bound)
{
    *state = *state * 1664525 + 1013904223;
    return (*state >> 8) % bound;
}

static void check_upload(Arena *arena, Client *client, Type type, const char *origin,
                         const int64_t *strides)
{
    int size = element_bytes(type.element);
    char *expected = NEW_ARRAY(arena, char, type_bytes(type));
    for (int64_t position = 0; position < type_count(type); position++) {
        int64_t offset = 0, rest = position;
        for (int d = type.rank - 1; d >= 0; rest /= type.dims[d--])
            offset += rest % type.dims[d] * strides[d];
        memcpy(expected + position * size, origin + offset, (size_t)size);
    }
    Buffer *buffer;
    void *address;
    Error error;
    assert_ok(buffer_upload(client, 0, type, origin, strides, &buffer, &error), error);
    assert_ok(buffer_address(buffer, &address, &error), error);
    assert_int_equal((uintptr_t)address % BUFFER_ALIGNMENT, 0);
    assert_memory_equal(address, expected, (size_t)type_bytes(type));
    buffer_destroy(buffer);
}

static void uploads_follow_any_strides(Arena *arena)
{
    enum { REACH = 1 << 20 };
    char *source = NEW_ARRAY(arena, char, 2 * REACH);
    uint32_t seed = 1;
    for (int at = 0; at < 2 * REACH; at++)
        source[at] = (char)next_random(&seed, 256);
    Client *client = open_client((ClientOptions){0});
    const Element elements[] = {ELEMENT_I8, ELEMENT_F16, ELEMENT_F32, ELEMENT_F64, ELEMENT_C128};
    for (int trial = 0; trial < 2000; trial++) {
        int64_t dims[4], strides[4];
        Type type = {elements[trial % 5], .rank = (int)next_random(&seed, 5), .dims = dims};
        int64_t dense = element_bytes(type.element);
        for (int d = type.rank - 1; d >= 0; dense = strides[d] * dims[d], d--) {
            dims[d] = next_random(&seed, 5);
            const int64_t choices[] = {dense, dense, -dense, 0, 2 * dense, next_random(&seed, 40)};
            strides[d] = choices[next_random(&seed, COUNT_OF(choices))];
        }
        check_upload(arena, client, type, source + REACH + trial % 3, strides);
    }
    Type large = {ELEMENT_F32, .rank = 2, .dims = (int64_t[]){301, 517}};
    check_upload(arena, client, large, source + REACH, (int64_t[]){4, -4 * 301});
    check_upload(arena, client, large, source + REACH, (int64_t[]){4 * 517, 4});
    client_destroy(client);
}

static void bad_uploads_are_refused(Arena *arena)
{
    (void)arena;
    Client *client = open_client((ClientOptions){0});
    Buffer *buffer;
    Error error;
    int64_t dims[] = {INT64_C(1) << 40, INT64_C(1) << 40, -1};
    Type type = {ELEMENT_C128, .rank = 2, .dims = dims};
    assert_refused(buffer_upload(client, 1, type, dims, NULL, &buffer, &error), error, ERR_INVALID,
                   "no device 1");
    assert_refused(buffer_upload(client, 0, type, dims, NULL, &buffer, &error), error, ERR_INVALID,
                   "more than");
    type.dims++;
    assert_refused(buffer_upload(client, 0, type, dims, NULL, &buffer, &error), error, ERR_INVALID,
                   "dimension 1");
    assert_refused(buffer_upload(client, 0, type_scalar(ELEMENT_I8), NULL, NULL, &buffer, &error),
                   error, ERR_INVALID, "NULL");
    client_destroy(client);
}

static void *address_of(Buffer *buffer)
{
    void *address;
    Error error;
    assert_ok(buffer_address(buffer, &address, &error), error);
    return address;
}

static void donation_reuses_memory_and_deletes_the_argument(Arena *arena)
{
    (void)arena;
    Client *client = open_client((ClientOptions){0});
    Executable *executable = load_sketch(client, sketch_increment(client, 2, true));
    Buffer *argument = upload_ints(client, 0, INTS(1, 2)), *other;
    void *address = address_of(argument);
    Buffer *result = run_for_result(executable, &argument, 1);
    assert_ptr_equal(address_of(result), address);
    assert_ints(result, INTS(2, 3));

    assert_true(buffer_is_deleted(argument));
    assert_int_equal(buffer_type(argument).dims[0], 2);
    Event *done;
    Error error;
    assert_refused(wait_for_buffer(argument, &error), error, ERR_INVALID, "deleted");
    assert_refused(buffer_download(argument, &other, &done, &error), error, ERR_INVALID, "deleted");
    assert_refused(buffer_copy(argument, 0, &other, &error), error, ERR_INVALID, "deleted");
    assert_refused(buffer_address(argument, &address, &error), error, ERR_INVALID, "deleted");
    assert_refused(executable_run(executable, &(DeviceRun){&argument, &other, NULL},
                                  (RunOptions){.argument_count = 1}, &error),
                   error, ERR_INVALID, "argument 0 has been deleted");
    buffer_destroy(argument);
    buffer_destroy(result);
    executable_release(executable);
    client_destroy(client);
}

static void kept_and_pinned_arguments_are_not_overwritten(Arena *arena)
{
    (void)arena;
    Client *client = open_client((ClientOptions){0});
    Executable *executable = load_sketch(client, sketch_increment(client, 2, true));
    Buffer *argument = upload_ints(client, 0, INTS(1, 2)), *result;
    Error error;
    assert_ok(executable_run(executable, &(DeviceRun){&argument, &result, NULL},
                             (RunOptions){1, (int64_t[]){0}, 1}, &error),
              error);
    assert_ints(result, INTS(2, 3));
    assert_ints(argument, INTS(1, 2));
    buffer_destroy(result);

    assert_ok(buffer_pin(argument, &error), error);
    result = run_for_result(executable, &argument, 1);
    assert_ints(result, INTS(2, 3));
    assert_true(buffer_is_deleted(argument));
    assert_int_equal(*(int32_t *)address_of(argument), 1);
    int64_t pinned = client_device_statistics(client, 0).bytes_in_use;
    assert_ok(buffer_unpin(argument, &error), error);
    assert_true(client_device_statistics(client, 0).bytes_in_use < pinned);
    assert_refused(buffer_unpin(argument, &error), error, ERR_INVALID, "no external reference");
    buffer_destroy(argument);
    buffer_destroy(result);
    executable_release(executable);
    client_destroy(client);
}

static void a_buffer_may_be_donated_and_passed_again(Arena *arena)
{
    (void)arena;
    Client *client = open_client((ClientOptions){0});
    for (int both = 0; both < 2; both++) {
        Program *program = sketch_program(client);
        int first = sketch_argument(program, 1, both), second = sketch_argument(program, 1, true);
        sketch_alias(program, 1);
        int kernel = sketch_kernel(program, "*a[1] += 10; *a[1] += *a[0];", 1);
        sketch_launch(program, &program->steps, kernel, first, second);
        Executable *executable = load_sketch(client, program);
        Buffer *argument = upload_ints(client, 0, INTS(1));
        Buffer *result = run_for_result(executable, (Buffer *[]){argument, argument}, 2);
        assert_ints(result, INTS(12));
        assert_true(buffer_is_deleted(argument));
        buffer_destroy(argument);
        buffer_destroy(result);
        executable_release(executable);
    }
    client_destroy(client);
}

static void the_steady_state_allocates_nothing(Arena *arena)
{
    enum { COUNT = 10000 };
    WatchedAllocator watched;
    watch_allocator(&watched);
    Client *client = open_client((ClientOptions){.allocator = &watched.allocator});
    Program *program = sketch_increment(client, COUNT, false);
    sketch_temporary(program, COUNT);
    Executable *executable = load_sketch(client, program);
    Buffer *argument = upload_ints(client, 0, NEW_ARRAY(arena, int32_t, COUNT), COUNT);
    long requests = 0;
    void *address = NULL;
    for (int run = 0; run < 50; run++) {
        Buffer *result = run_for_result(executable, &argument, 1);
        Error error;
        assert_ok(wait_for_buffer(result, &error), error);
        if (run == 0) {
            requests = watched.requests;
            address = address_of(result);
        }
        assert_ptr_equal(address_of(result), address);
        buffer_destroy(result);
    }
    assert_int_equal(watched.requests, requests);
    buffer_destroy(argument);
    executable_release(executable);
    assert_int_equal(client_device_statistics(client, 0).bytes_in_use, 0);
    client_destroy(client);
    assert_int_equal(watched.live, 0);
}

/* Gives a buffer of `count` integers without touching its memory. */
static Buffer *make_untouched(Client *client, int64_t count)
{
    Program *program = sketch_program(client);
    sketch_result(program, count);
    Executable *executable = load_sketch(client, program);
    Buffer *result = run_for_result(executable, NULL, 0);
    executable_release(executable);
    return result;
}

static void the_pool_is_bounded_and_forgets(Arena *arena)
{
    (void)arena;
    Client *client = open_client((ClientOptions){0});
    for (int64_t count = 1; count < 10 << 20; count += count / 9 + 1) {
        Buffer *buffer = make_untouched(client, count);
        int64_t used = client_device_statistics(client, 0).bytes_in_use;
        assert_in_range(used, 4 * count, 4 * count + count / 2 + 2 * BUFFER_ALIGNMENT);
        buffer_destroy(buffer);
    }
    DeviceStatistics statistics = client_device_statistics(client, 0);
    assert_in_range(statistics.bytes_pooled, 32 << 20,
                    statistics.peak_bytes_in_use * 3 / 2 + (64 << 20));
    for (int at = 0; at < 70000; at++)
        buffer_destroy(upload_ints(client, 0, INTS(1)));
    assert_in_range(client_device_statistics(client, 0).bytes_pooled, 1, 1024);
    client_destroy(client);
}

static void large_buffers_start_at_different_places_in_a_page(Arena *arena)
{
    (void)arena;
    Client *client = open_client((ClientOptions){0});
    Buffer *buffers[8];
    for (int at = 0; at < COUNT_OF(buffers); at++) {
        buffers[at] = make_untouched(client, 1 << 20);
        for (int earlier = 0; earlier < at; earlier++) {
            uintptr_t gap =
                (uintptr_t)address_of(buffers[at]) - (uintptr_t)address_of(buffers[earlier]);
            assert_in_range(gap % 4096, 128, 4096 - 128);
        }
    }
    for (int at = 0; at < COUNT_OF(buffers); at++)
        buffer_destroy(buffers[at]);
    client_destroy(client);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(uploads_follow_any_strides),
        arena_test(bad_uploads_are_refused),
        arena_test(donation_reuses_memory_and_deletes_the_argument),
        arena_test(kept_and_pinned_arguments_are_not_overwritten),
        arena_test(a_buffer_may_be_donated_and_passed_again),
        arena_test(the_steady_state_allocates_nothing),
        arena_test(the_pool_is_bounded_and_forgets),
        arena_test(large_buffers_start_at_different_places_in_a_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
