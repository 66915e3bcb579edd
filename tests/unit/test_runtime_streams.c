/* Clients, queues, events and several devices. An endless loop holds a stream for as long as a test
 * needs, so that nothing here depends on timing. */
#include "support/runtime_rig.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

static void options_come_before_variables_and_both_are_checked(Arena *arena)
{
    (void)arena;
    setenv("PLAIT_DEVICES", "cpu:3", 1);
    setenv("PLAIT_ENGINE", "reference", 1);
    Client *client;
    Error error;
    assert_ok(client_create(&(ClientOptions){.engine = "compiled", .threads = 7, .isa = "generic"},
                            &client, &error),
              error);
    unsetenv("PLAIT_DEVICES");
    unsetenv("PLAIT_ENGINE");
    assert_int_equal(client_device_count(client), 3);
    assert_int_equal(client_thread_count(client, 2), 2);
    assert_int_equal(client_compile_options(client)->engine, ENGINE_COMPILED);
    assert_int_equal(client_compile_options(client)->target.isa, ISA_GENERIC);
    client_destroy(client);

    const struct {
        ClientOptions options;
        Status status;
        const char *words;
    } cases[] = {
        {{.devices = "tpu"}, ERR_UNSUPPORTED, "'tpu'"},
        {{.devices = "cp"}, ERR_UNSUPPORTED, "'cp'"},
        {{.devices = "cpu:"}, ERR_INVALID, "PLAIT_DEVICES"},
        {{.devices = "cpu:0"}, ERR_INVALID, "PLAIT_DEVICES"},
        {{.devices = "cpu:2x"}, ERR_INVALID, "PLAIT_DEVICES"},
        {{.devices = "cpu:99999999999999999999"}, ERR_INVALID, "PLAIT_DEVICES"},
        {{.engine = "fast"}, ERR_INVALID, "PLAIT_ENGINE"},
        {{.threads = -1}, ERR_INVALID, "PLAIT_THREADS"},
        {{.isa = "mmx"}, ERR_INVALID, "PLAIT_ISA"},
#ifdef __x86_64__
        {{.isa = "neon"}, ERR_UNSUPPORTED, "cannot run neon"},
#endif
    };
    for (int at = 0; at < COUNT_OF(cases); at++)
        assert_refused(client_create(&cases[at].options, &client, &error), error, cases[at].status,
                       cases[at].words);
}

static Buffer *hold_stream(Client *client)
{
    Executable *endless = load_sketch(client, sketch_endless(client));
    Buffer *result = run_for_result(endless, NULL, 0);
    executable_release(endless);
    return result;
}

typedef struct Notice {
    sem_t came;
    int calls;
    Status status;
    Event *to_release;
} Notice;

static void take_notice(void *user, const Error *failure)
{
    Notice *notice = user;
    event_release(notice->to_release);
    notice->calls++;
    notice->status = failure ? failure->status : OK;
    sem_post(&notice->came);
}

/* Hears of the buffer as JAX does, by a callback and without helping the stream. */
static void listen_to(Buffer *buffer, Notice *notice)
{
    *notice = (Notice){.to_release = buffer_ready_event(buffer)};
    sem_init(&notice->came, 0, 0);
    Error error;
    assert_ok(event_on_ready(notice->to_release, take_notice, notice, &error), error);
}

static void a_failure_that_cannot_be_recorded_is_still_one(Arena *arena)
{
    (void)arena;
    WatchedAllocator watched;
    watch_allocator(&watched);
    Client *client = open_client((ClientOptions){.allocator = &watched.allocator});
    Buffer *stuck = hold_stream(client);
    watched.fail_at = watched.requests + 1;
    client_cancel(client);
    Error error;
    assert_refused(wait_for_buffer(stuck, &error), error, ERR_NO_MEMORY, "out of memory");
    buffer_destroy(stuck);
    client_destroy(client);
    assert_int_equal(watched.live, 0);
}

static void a_failure_reaches_all_that_depends_on_it_and_nothing_else(Arena *arena)
{
    (void)arena;
    Client *client = open_client((ClientOptions){.devices = "cpu:2"});
    Executable *increment = load_sketch(client, sketch_increment(client, 3, false));
    Buffer *finished = upload_ints(client, 0, INTS(1, 2, 3));
    Buffer *stuck = hold_stream(client), *next = run_for_result(increment, &stuck, 1), *far, *apart;
    Error error;
    assert_ok(buffer_copy(next, 1, &far, &error), error);
    assert_ok(buffer_copy(finished, 1, &apart, &error), error);
    Notice early, late;
    listen_to(far, &early);
    assert_int_equal(early.calls, 0);
    assert_ints(finished, INTS(1, 2, 3)); /* does not queue behind the loop */

    client_cancel(client);
    sem_wait(&early.came);
    assert_int_equal(early.status, ERR_CANCELLED);
    assert_refused(wait_for_buffer(next, &error), error, ERR_CANCELLED, "cancelled");
    listen_to(far, &late);
    assert_int_equal(late.calls, 1);
    assert_int_equal(late.status, ERR_CANCELLED);
    assert_ints(apart, INTS(1, 2, 3));

    Buffer *tainted = run_for_result(increment, &next, 1);
    assert_refused(wait_for_buffer(tainted, &error), error, ERR_CANCELLED, "cancelled");
    Buffer *fresh = run_for_result(increment, &finished, 1);
    assert_ints(fresh, INTS(2, 3, 4));
    Buffer *all[] = {finished, stuck, next, far, apart, tainted, fresh};
    for (int at = 0; at < COUNT_OF(all); at++)
        buffer_destroy(all[at]);
    executable_release(increment);
    client_destroy(client);
    assert_int_equal(early.calls, 1);
}

static void short_work_is_done_on_return(Arena *arena)
{
    (void)arena;
    Client *client = open_client((ClientOptions){0});
    Executable *executable = load_sketch(client, sketch_increment(client, 1, false));
    Buffer *argument = upload_ints(client, 0, INTS(1));
    Buffer *result = run_for_result(executable, &argument, 1);
    Notice notice;
    listen_to(result, &notice);
    assert_int_equal(notice.calls, 1);
    assert_int_equal(notice.status, OK);
    buffer_destroy(argument);
    buffer_destroy(result);
    executable_release(executable);
    client_destroy(client);
}

static void destroying_a_client_ends_an_endless_loop(Arena *arena)
{
    (void)arena;
    WatchedAllocator watched;
    watch_allocator(&watched);
    Client *client = open_client((ClientOptions){.allocator = &watched.allocator});
    Buffer *stuck = hold_stream(client);
    Notice notice;
    listen_to(stuck, &notice);
    buffer_destroy(stuck);
    client_destroy(client);
    assert_int_equal(notice.status, ERR_CANCELLED);
    assert_int_equal(watched.live, 0);
}

static void a_run_on_several_devices_happens_on_all_or_none(Arena *arena)
{
    (void)arena;
    Client *client = open_client((ClientOptions){.devices = "cpu:3"});
    Executable *executable;
    Error error;
    assert_refused(executable_load(client, sketch_endless(client), (Digest){{0}},
                                   (DeviceList){(int[]){1, 1}, 2}, &executable, &error),
                   error, ERR_INVALID, "listed twice");
    assert_ok(executable_load(client, sketch_increment(client, 1, true), (Digest){{0}},
                              (DeviceList){(int[]){2, 0}, 2}, &executable, &error),
              error);
    Buffer *arguments[] = {upload_ints(client, 2, INTS(20)), upload_ints(client, 0, INTS(0)),
                           upload_ints(client, 1, INTS(10)), upload_ints(client, 0, INTS(1, 2))};
    Buffer *results[2];
    DeviceRun runs[] = {{&arguments[0], &results[0], NULL}, {&arguments[2], &results[1], NULL}};
    RunOptions options = {.argument_count = 1};
    assert_refused(executable_run(executable, runs, options, &error), error, ERR_INVALID,
                   "argument 0 is on device 1, not on device 0");
    runs[1].arguments = &arguments[3];
    assert_refused(executable_run(executable, runs, options, &error), error, ERR_INVALID,
                   "must be tensor<1xi32>, not tensor<2xi32>");
    assert_refused(executable_run(executable, runs, (RunOptions){0}, &error), error, ERR_INVALID,
                   "takes 1 arguments, not 0");
    assert_false(buffer_is_deleted(arguments[0]));

    runs[1].arguments = &arguments[1];
    assert_ok(executable_run(executable, runs, options, &error), error);
    assert_int_equal(buffer_device(results[0]), 2);
    assert_ints(results[0], INTS(21));
    assert_ints(results[1], INTS(1));
    for (int at = 0; at < COUNT_OF(arguments); at++)
        buffer_destroy(arguments[at]);
    buffer_destroy(results[0]);
    buffer_destroy(results[1]);
    executable_release(executable);
    client_destroy(client);
}

enum { RELAY_COUNT = 5000, RELAY_LAPS = 300 };

typedef struct Relay {
    Executable *const *increments; /* in place, one for each of two devices */
    Buffer *baton;
} Relay;

/* Never waits, so runs pile up, and each donation follows a copy that has yet to read the memory.
 */
static void *run_relay(void *context)
{
    Relay *relay = context;
    for (int lap = 0; lap < RELAY_LAPS; lap++) {
        Executable *increment = relay->increments[lap % 2];
        Buffer *raised = run_for_result(increment, &relay->baton, 1);
        buffer_destroy(relay->baton);
        Error error;
        assert_ok(buffer_copy(raised, 1 - lap % 2, &relay->baton, &error), error);
        buffer_destroy(run_for_result(increment, &raised, 1));
        buffer_destroy(raised);
    }
    return NULL;
}

static void many_threads_pass_buffers_between_devices(Arena *arena)
{
    Client *client = open_client((ClientOptions){.devices = "cpu:2"});
    Executable *increments[2];
    Error error;
    for (int device = 0; device < 2; device++)
        assert_ok(executable_load(client, sketch_increment(client, RELAY_COUNT, true),
                                  (Digest){{0}}, (DeviceList){&device, 1}, &increments[device],
                                  &error),
                  error);
    assert_string_not_equal(executable_fingerprint(increments[0]),
                            executable_fingerprint(increments[1]));
    int32_t *values = NEW_ARRAY(arena, int32_t, RELAY_COUNT);
    Relay relays[3];
    pthread_t threads[3];
    for (int at = 0; at < COUNT_OF(relays); at++) {
        relays[at] = (Relay){increments, upload_ints(client, 0, values, RELAY_COUNT)};
        assert_int_equal(pthread_create(&threads[at], NULL, run_relay, &relays[at]), 0);
    }
    for (int at = 0; at < RELAY_COUNT; at++)
        values[at] = RELAY_LAPS;
    for (int at = 0; at < COUNT_OF(relays); at++) {
        pthread_join(threads[at], NULL);
        assert_ints(relays[at].baton, values, RELAY_COUNT);
        buffer_destroy(relays[at].baton);
    }
    executable_release(increments[0]);
    executable_release(increments[1]);
    client_destroy(client);
}

/* Uses most of the runtime, giving up at the first failure. */
static Status exercise(const Allocator *allocator, int32_t *answer, Error *error)
{
    Client *client;
    TRY(client_create(&(ClientOptions){allocator, .devices = "cpu:2", .threads = 2}, &client,
                      error));
    Program *program = sketch_increment(client, 1, true);
    sketch_result(program, 100);
    sketch_temporary(program, 1000);
    Executable *executable = NULL;
    Buffer *buffers[7] = {NULL};
    Event *done = NULL;
    char *text = NULL;
    Type type = {ELEMENT_I32, .rank = 1, .dims = (int64_t[]){1}};
    DeviceRun runs[] = {{&buffers[0], &buffers[2], NULL}, {&buffers[1], &buffers[4], NULL}};
    bool is_done =
        executable_load(client, program, (Digest){{0}}, (DeviceList){(int[]){0, 1}, 2}, &executable,
                        error) == OK &&
        executable_explain(executable, EXPLAIN_JSON, &text, error) == OK &&
        buffer_upload(client, 0, type, &(int32_t){41}, NULL, &buffers[0], error) == OK &&
        buffer_copy(buffers[0], 1, &buffers[1], error) == OK &&
        executable_run(executable, runs, (RunOptions){1, (int64_t[]){0}, 1}, error) == OK &&
        buffer_copy(buffers[4], 0, &buffers[6], error) == OK &&
        buffer_download(buffers[6], answer, &done, error) == OK && event_wait(done, error) == OK;
    deallocate(allocator, text);
    event_release(done);
    for (int at = 0; at < COUNT_OF(buffers); at++)
        buffer_destroy(buffers[at]);
    executable_release(executable);
    client_destroy(client);
    return is_done ? OK : error->status;
}

static void each_allocation_may_fail(Arena *arena)
{
    (void)arena;
    int failures = 0;
    for (long fail_at = 1;; fail_at++) {
        WatchedAllocator watched;
        watch_allocator(&watched);
        watched.fail_at = fail_at;
        int32_t answer = 0;
        Error error;
        Status status = exercise(&watched.allocator, &answer, &error);
        assert_int_equal(watched.live, 0);
        if (status == OK)
            assert_int_equal(answer, 42);
        else
            assert_refused(status, error, ERR_NO_MEMORY, "out of memory");
        failures += status != OK;
        if (watched.requests < fail_at)
            break;
    }
    assert_true(failures > 30);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(options_come_before_variables_and_both_are_checked),
        arena_test(a_failure_reaches_all_that_depends_on_it_and_nothing_else),
        arena_test(short_work_is_done_on_return),
        arena_test(destroying_a_client_ends_an_endless_loop),
        arena_test(a_run_on_several_devices_happens_on_all_or_none),
        arena_test(many_threads_pass_buffers_between_devices),
        arena_test(each_allocation_may_fail),
        arena_test(a_failure_that_cannot_be_recorded_is_still_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
