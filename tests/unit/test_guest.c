/* What Plait leaves alone in its host: the floating-point mode, the cores, and work worth keeping.
 */
#include "backend/host.h"
#include "runtime/interrupt.h"
#include "support/errands.h"
#include "support/host_rig.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct Mode {
    int rounding, traps, flags;
    unsigned control;
} Mode;

static Mode current_mode(void)
{
    Mode mode = {fegetround(), fegetexcept(), fetestexcept(FE_ALL_EXCEPT), 0};
#ifdef __x86_64__
    mode.control = __builtin_ia32_stmxcsr();
#endif
    return mode;
}

/* Where the processor can trap, any arithmetic on floats that Plait does in this mode is fatal. */
static void enter_strange_mode(void)
{
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_ALL_EXCEPT);
#ifdef __x86_64__
    enum { FLUSH_SUBNORMALS = 0x8040 };
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | FLUSH_SUBNORMALS);
#endif
}

static uint64_t run_in_mode(const Errand *errand, const char *folder, bool is_strange)
{
    fesetenv(FE_DFL_ENV);
    if (is_strange)
        enter_strange_mode();
    Mode before = current_mode();
    Setting setting = setting_open(errand, folder);
    uint64_t digest = errand_run(&setting);
    setting_close(&setting);
    Mode after = current_mode();
    fesetenv(FE_DFL_ENV);
    if (memcmp(&before, &after, sizeof before) != 0)
        fail_msg("%s changes the mode, or raises the flags %#x", errand->name, after.flags);
    return digest;
}

static void the_float_mode_is_left_as_found_and_changes_nothing(Arena *arena)
{
    const char *folder = scratch_folder(arena);
    for (const Errand *errand = errands; errand->name; errand++)
        if (run_in_mode(errand, folder, false) != run_in_mode(errand, folder, true))
            fail_msg("%s depends on the mode", errand->name);
    remove_tree(folder);
}

/* Each of its tasks notes who runs it, and dawdles so that any other thread would get a share. */
static int count_computing_threads(const char *threads)
{
    enum { TASKS = 16 };
    setenv("PLAIT_THREADS", threads, 1);
    Client *client;
    Error error;
    assert_ok(client_create(&(ClientOptions){.devices = "cpu"}, &client, &error), error);
    Program *program = sketch_program(client);
    int output = sketch_result(program, TASKS);
    int kernel = sketch_kernel(
        program, "int gettid(void), usleep(unsigned); usleep(5000); a[0][task] = gettid();", TASKS);
    program->kernels.items[kernel].work = INT64_C(1) << 40;
    sketch_launch(program, &program->steps, kernel, output);
    Executable *executable = load_sketch(client, program);
    Buffer *result = run_for_result(executable, NULL, 0);
    void *address;
    assert_ok(wait_for_buffer(result, &error), error);
    assert_ok(buffer_address(result, &address, &error), error);
    int changes = 0;
    for (const int32_t *ids = address, *id = ids + 1; id < ids + TASKS; id++)
        changes += id[0] != id[-1];
    buffer_destroy(result);
    executable_release(executable);
    client_destroy(client);
    return changes ? 2 : 1;
}

static void one_thread_means_one(Arena *arena)
{
    assert_int_equal(count_computing_threads("1"), 1);
    await(count_computing_threads("2") == 2);

    const char *folder = scratch_folder(arena);
    const char *alone = write_script(
        arena, folder, "cc",
        arena_printf(arena, "mkdir '%s/busy' && cc \"$@\" && rmdir '%s/busy'", folder, folder));
    ClientOptions options = {
        .threads = 1, .engine = "compiled", .compiler = alone, .cache_folder = NO_CACHE};
    assert_int_equal(compiled_for(options, 2), 2);
    remove_tree(folder);
}

/* It stands still only while every other thread sleeps. */
static int64_t activity_of_others(void)
{
    int64_t sum = 0;
    DIR *threads = opendir("/proc/self/task");
    for (const struct dirent *entry; threads && (entry = readdir(threads));) {
        if (entry->d_name[0] == '.' || strtol(entry->d_name, NULL, 10) == gettid())
            continue;
        char facts[4096];
        host_read_line(facts, sizeof facts, "/proc/self/task/%s/status", entry->d_name);
        const char *switches = strstr(facts, "\nvoluntary_ctxt_switches:");
        if (!switches || !strstr(facts, "S (sleeping)"))
            sum += host_nanoseconds();
        else
            sum += strtol(strchr(switches, ':') + 1, NULL, 10);
    }
    if (threads)
        closedir(threads);
    return sum;
}

static bool others_sleep_on(void)
{
    int64_t before = activity_of_others();
    usleep(1100000);
    return activity_of_others() == before;
}

/* The errands are too small to wake them. */
static void give_workers_work(Client *client)
{
    Program *program = sketch_program(client);
    int kernel = sketch_kernel(program, "int usleep(unsigned); usleep(20000); a[0][task] = 7;", 2);
    program->kernels.items[kernel].work = INT64_C(1) << 40;
    sketch_launch(program, &program->steps, kernel, sketch_result(program, 2));
    Executable *executable = load_sketch(client, program);
    Buffer *result = run_for_result(executable, NULL, 0);
    assert_ints(result, INTS(7, 7));
    buffer_destroy(result);
    executable_release(executable);
}

static void an_idle_client_never_wakes(Arena *arena)
{
    const char *folder = scratch_folder(arena);
    VEC(Setting) settings = {0};
    for (const Errand *errand = errands; errand->name; errand++) {
        vec_push(arena, &settings, setting_open(errand, folder));
        errand_run(&vec_last(settings));
    }
    Client *client = open_client((ClientOptions){0});
    give_workers_work(client);
    usleep(50000);
    for (int tries = 1; !others_sleep_on(); tries++)
        assert_true(tries < 10);
    client_destroy(client);
    FOR_EACH (setting, settings)
        setting_close(&setting);
    remove_tree(folder);
}

/* It sleeps for as many microseconds as its argument says, and then takes another step. */
static Executable *load_nap(Client *client)
{
    Program *program = sketch_program(client);
    int length = sketch_argument(program, 1, false), output = sketch_result(program, 1);
    int nap = sketch_kernel(program, "int usleep(unsigned); usleep(a[0][0]);", 1);
    program->kernels.items[nap].work = INT64_C(1) << 40;
    sketch_launch(program, &program->steps, nap, length);
    sketch_launch(program, &program->steps, sketch_kernel(program, "a[0][0] = 7;", 1), output);
    return load_sketch(client, program);
}

static void pursue_to_the_end(void)
{
    await(!interrupt_pursue());
}

static void assert_cancelled(Buffer *buffer)
{
    Error error;
    assert_refused(wait_for_buffer(buffer, &error), error, ERR_CANCELLED, "cancelled");
    buffer_destroy(buffer);
}

static void assert_finished(Buffer *buffer)
{
    assert_ints(buffer, INTS(7));
    buffer_destroy(buffer);
}

static void an_interrupt_ends_only_what_is_overdue(Arena *arena)
{
    (void)arena;
    Client *client = open_client((ClientOptions){0});
    Executable *nap = load_nap(client), *endless = load_sketch(client, sketch_endless(client));
    Buffer *length = upload_ints(client, 0, INTS(600000));
    assert_finished(run_for_result(nap, &length, 1));

    Buffer *usual = run_for_result(nap, &length, 1);
    Buffer *stuck = run_for_result(endless, NULL, 0), *stuck_too = run_for_result(endless, NULL, 0);
    interrupt_begin();
    Buffer *later = run_for_result(nap, &length, 1);
    pursue_to_the_end();
    assert_finished(usual);
    assert_cancelled(stuck);
    assert_cancelled(stuck_too);
    assert_finished(later);

    /* A second one does not wait. */
    usual = run_for_result(nap, &length, 1);
    Buffer *next = run_for_result(nap, &length, 1);
    interrupt_begin();
    interrupt_begin();
    assert_cancelled(next);
    buffer_destroy(usual);

    buffer_destroy(length);
    executable_release(nap);
    executable_release(endless);
    client_destroy(client);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(the_float_mode_is_left_as_found_and_changes_nothing),
        arena_test(one_thread_means_one),
        arena_test(an_idle_client_never_wakes),
        arena_test(an_interrupt_ends_only_what_is_overdue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
