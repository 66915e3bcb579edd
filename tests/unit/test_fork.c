/* The child of a fork, taken at the worst moments. */
#include "support/errands.h"
#include "support/host_rig.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void count_call(void *calls, const Error *failure)
{
    (void)failure;
    ++*(atomic_int *)calls;
}

static void unfinished_work_fails_in_the_child_alone(Arena *arena)
{
    (void)arena;
    Client *client = open_client((ClientOptions){0});
    Executable *endless = load_sketch(client, sketch_endless(client));
    Program *program = sketch_increment(client, 3, false);
    program->kernels.items[0].work = INT64_C(1) << 40;
    Executable *increment = load_sketch(client, program);
    Buffer *ready = upload_ints(client, 0, INTS(1, 2, 3));
    Buffer *stuck = run_for_result(endless, NULL, 0),
           *queued = run_for_result(increment, &ready, 1);
    Event *event = buffer_ready_event(queued);
    atomic_int calls = 0;
    Error error;
    assert_ok(event_on_ready(event, count_call, &calls, &error), error);

    pid_t child = start_child();
    if (!child) {
        assert_refused(wait_for_buffer(stuck, &error), error, ERR_CANCELLED, "forked");
        assert_refused(wait_for_buffer(queued, &error), error, ERR_CANCELLED, "forked");
        assert_int_equal(calls, 0); /* it may be about to exec, and the callback is the parent's */
        /* Nobody waits for this, so it needs a thread. */
        Buffer *result = run_for_result(increment, &ready, 1);
        await(event_is_ready(buffer_ready_event(result)));
        assert_ints(result, INTS(2, 3, 4));
        client_destroy(client);
        _exit(0);
    }
    assert_int_equal(await_child(child), 0);
    assert_false(event_is_ready(event));
    event_release(event);
    Buffer *all[] = {ready, stuck, queued};
    for (int at = 0; at < COUNT_OF(all); at++)
        buffer_destroy(all[at]);
    executable_release(endless);
    executable_release(increment);
    client_destroy(client);
    assert_int_equal(calls, 1);
}

static void *load_numbers(void *client)
{
    Executable *executable = NULL;
    executable_load(client, sketch_numbers(client, 1), (Digest){{0}}, (DeviceList){0}, &executable,
                    &(Error){0});
    executable_release(executable);
    return NULL;
}

static void a_child_compiles_though_its_parent_was_compiling(Arena *arena)
{
    const char *folder = scratch_folder(arena);
    Client *client =
        open_client((ClientOptions){.engine = "compiled",
                                    .cache_folder = NO_CACHE,
                                    .compiler = write_hanging_compiler(arena, folder)});
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, load_numbers, client), 0);
    pid_t sleeper = await_hanging_compiler(folder);
    write_script(arena, folder, "hanging cc", "exec cc \"$@\"");
    pid_t child = start_child();
    if (!child) {
        assert_numbers(load_sketch(client, sketch_numbers(client, 2)), 2);
        _exit(0);
    }
    int outcome = await_child(child);
    assert_true(is_alive(sleeper));
    kill(sleeper, SIGKILL);
    pthread_join(thread, NULL);
    assert_int_equal(outcome, 0);
    client_destroy(client);
    remove_tree(folder);
}

static void a_driver_is_refused_in_the_child(Arena *arena)
{
    (void)arena;
    Client *client = open_client((ClientOptions){.devices = "opencl"});
    Buffer *buffer = upload_ints(client, 0, INTS(1, 2, 3));
    pid_t child = start_child();
    if (!child) {
        int32_t values[3] = {0};
        Error error;
        Buffer *other;
        assert_refused(buffer_download(buffer, values, &(Event *){NULL}, &error), error,
                       ERR_UNSUPPORTED, "child of a fork");
        assert_refused(buffer_upload(client, 0, buffer_type(buffer), values, NULL, &other, &error),
                       error, ERR_UNSUPPORTED, "child of a fork");
        buffer_destroy(buffer);
        client_destroy(client);
        _exit(0);
    }
    assert_int_equal(await_child(child), 0);
    assert_ints(buffer, INTS(1, 2, 3));
    buffer_destroy(buffer);
    client_destroy(client);
}

static void a_child_stays_out_of_collectives_between_processes(Arena *arena)
{
    (void)arena;
    Setting setting = setting_open(errand_named("sharded again"), NULL);
    pid_t child = start_child();
    if (!child) {
        const Program *program = executable_program((Executable *)setting.executable);
        program->collectives.items[0].transport = TRANSPORT_MPI; /* as under mpirun */
        Outcome outcome = {0};
        assert_int_equal(setting.errand->work(&setting, &outcome), PLAIT_UNSUPPORTED);
        assert_non_null(strstr(outcome.error.message, "child of a fork"));
        _exit(0);
    }
    assert_int_equal(await_child(child), 0);
    setting_close(&setting);
}

/* The locks of AddressSanitizer's own allocator do not survive such a fork. */
#ifndef __SANITIZE_ADDRESS__

typedef struct Bustle {
    Setting setting;
    atomic_int rounds;
    atomic_bool is_over;
} Bustle;

static void *keep_busy(void *context)
{
    Bustle *bustle = context;
    for (; !bustle->is_over; bustle->rounds++)
        errand_run(&bustle->setting);
    return NULL;
}

static void a_child_works_whatever_other_threads_were_doing(Arena *arena)
{
    const char *wanted = getenv("PLAIT_FORK_COUNT"), *folder = scratch_folder(arena);
    long forks = wanted ? strtol(wanted, NULL, 10) : 8;
    for (const Errand *errand = errands; errand->name; errand++) {
        Bustle bustle = {setting_open(errand, folder), 0, false};
        uint64_t expected = errand_run(&bustle.setting);
        pthread_t threads[2];
        for (int at = 0; at < COUNT_OF(threads); at++)
            assert_int_equal(pthread_create(&threads[at], NULL, keep_busy, &bustle), 0);
        await(bustle.rounds > 0);
        int outcome = 0;
        for (long at = 0; at < forks && !outcome; at++) {
            pid_t child = start_child();
            if (!child) {
                assert_true(errand_run(&bustle.setting) == expected);
                setting_close(&bustle.setting);
                _exit(0);
            }
            outcome = await_child(child);
        }
        bustle.is_over = true;
        for (int at = 0; at < COUNT_OF(threads); at++)
            pthread_join(threads[at], NULL);
        if (outcome)
            fail_msg("%s: the child ends with %#x", errand->name, outcome);
        setting_close(&bustle.setting);
    }
    remove_tree(folder);
}

#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(unfinished_work_fails_in_the_child_alone),
        arena_test(a_child_compiles_though_its_parent_was_compiling),
#ifndef __SANITIZE_ADDRESS__
        arena_test(a_child_works_whatever_other_threads_were_doing),
#endif
        arena_test(a_child_stays_out_of_collectives_between_processes),
        arena_test(a_driver_is_refused_in_the_child),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
