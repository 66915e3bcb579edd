/* The C compiler's process, and the folder that it works in. */
#include "backend/files.h"
#include "backend/host.h"
#include "runtime/state.h"
#include "support/host_rig.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

static Client *open_with(const char *compiler)
{
    return open_client(
        (ClientOptions){.engine = "compiled", .compiler = compiler, .cache_folder = NO_CACHE});
}

static Status load_kernel(Client *client, const char *body, Error *error)
{
    Program *program = sketch_program(client);
    sketch_kernel(program, body, 1);
    Executable *executable = NULL;
    Status status =
        executable_load(client, program, (Digest){{0}}, (DeviceList){0}, &executable, error);
    executable_release(executable);
    return status;
}

static Status try_kernel(const char *compiler, const char *body, Error *error)
{
    Client *client = open_with(compiler);
    Status status = load_kernel(client, body, error);
    client_destroy(client);
    return status;
}

static void a_compilers_failure_is_explained(Arena *arena)
{
    Error error;
    assert_refused(try_kernel("no-such-cc", "", &error), error, ERR_SYSTEM, "find the C compiler");
    assert_refused(try_kernel("true", "", &error), error, ERR_SYSTEM, "made no output");
    assert_refused(try_kernel("false", "", &error), error, ERR_SYSTEM, "failed with status 1");
    assert_refused(try_kernel(NULL, "unheard_of = 1;", &error), error, ERR_SYSTEM, "unheard_of");
    assert_refused(try_kernel(NULL, "void absent(void); absent();", &error), error, ERR_SYSTEM,
                   "absent");
    const char *folder = scratch_folder(arena);
    assert_refused(try_kernel(write_script(arena, folder, "cc", "kill -9 $$"), "", &error), error,
                   ERR_SYSTEM, "died of signal 9");
    remove_tree(folder);
}

static void no_shell_reads_the_command(Arena *arena)
{
    (void)arena;
    Error error;
    assert_refused(try_kernel("cc; true", "", &error), error, ERR_SYSTEM, "find the C compiler");
    assert_ok(
        try_kernel("cc -DTEXT=\"$(x);*>'\"", "_Static_assert(sizeof TEXT == 9, \"\");", &error),
        error);
}

static void the_host_may_ignore_its_children(Arena *arena)
{
    (void)arena;
    Error error;
    signal(SIGCHLD, SIG_IGN);
    assert_ok(try_kernel(NULL, "", &error), error);
    assert_refused(try_kernel(NULL, "unheard_of = 1;", &error), error, ERR_SYSTEM, "unheard_of");
    signal(SIGCHLD, SIG_DFL);
}

/* Gives a folder for the test's own files, and sets TMPDIR to an empty one inside it. */
static const char *enter_folder(Arena *arena)
{
    const char *folder = scratch_folder(arena), *temporary = arena_printf(arena, "%s/tmp", folder);
    assert_true(make_folders(temporary));
    setenv("TMPDIR", temporary, 1);
    return folder;
}

static void leave_folder(Arena *arena, const char *folder, int litter)
{
    unsetenv("TMPDIR");
    assert_int_equal(count_entries(arena_printf(arena, "%s/tmp", folder)), litter);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    remove_tree(folder);
}

static void a_compiler_that_hangs_is_killed_with_its_children(Arena *arena)
{
    const char *folder = enter_folder(arena);
    int descriptors = count_entries("/proc/self/fd");
    setenv("PLAIT_CC_TIMEOUT", "1", 1);
    Error error;
    Status status = try_kernel(write_hanging_compiler(arena, folder), "", &error);
    unsetenv("PLAIT_CC_TIMEOUT");
    assert_refused(status, error, ERR_SYSTEM, "did not finish in 1 s");
    await(!is_alive(await_hanging_compiler(folder)));
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
    leave_folder(arena, folder, 0);
}

typedef struct Compiling {
    Client *client;
    pthread_t thread;
    Status status;
    Error error;
} Compiling;

static void *compile_text(void *context)
{
    static const char text[] = "func.func @main(%x: tensor<9xi32>) -> tensor<9xi32> {\n"
                               "  %y = stablehlo.negate %x : tensor<9xi32>\n"
                               "  return %y : tensor<9xi32>\n}";
    Compiling *c = context;
    Executable *executable = NULL;
    c->status = executable_compile(c->client, "negate", text, sizeof text - 1, (DeviceList){0},
                                   &executable, &c->error);
    executable_release(executable);
    return NULL;
}

static void cancelling_ends_the_compiler_and_those_who_wait_for_it(Arena *arena)
{
    const char *folder = enter_folder(arena);
    Client *client = open_with(write_hanging_compiler(arena, folder));
    Compiling both[2] = {{.client = client}, {.client = client}};
    for (int at = 0; at < 2; at++)
        assert_int_equal(pthread_create(&both[at].thread, NULL, compile_text, &both[at]), 0);
    pid_t grandchild = await_hanging_compiler(folder);
    await(client->compiles == 2);
    client_cancel(client);
    for (int at = 0; at < 2; at++) {
        pthread_join(both[at].thread, NULL);
        assert_refused(both[at].status, both[at].error, ERR_CANCELLED, "cancelled");
    }
    await(!is_alive(grandchild));
    write_script(arena, folder, "hanging cc", "exec cc \"$@\"");
    compile_text(&both[0]);
    assert_ok(both[0].status, both[0].error);
    client_destroy(client);
    leave_folder(arena, folder, 0);
}

/* The host ties the compiler to itself just after starting it. */
static bool is_tied(pid_t process)
{
    char facts[256];
    host_read_line(facts, sizeof facts, "/proc/%d/fdinfo/3", process);
    const char *flags = strstr(facts, "flags:");
    return flags && strtol(flags + strlen("flags:"), NULL, 8) & O_ASYNC;
}

static void a_killed_host_takes_its_compiler_along_and_is_swept_up_after(Arena *arena)
{
    const char *folder = enter_folder(arena), *compiler = write_hanging_compiler(arena, folder);
    const char *temporary = arena_printf(arena, "%s/tmp", folder);
    pid_t host = start_child();
    if (!host)
        _exit(try_kernel(compiler, "", &(Error){0}));
    pid_t grandchild = await_hanging_compiler(folder);
    await(is_tied(grandchild));
    kill(host, SIGKILL);
    await_child(host);
    await(!is_alive(grandchild));

    const char *old = arena_printf(arena, "%s/plait-compiling-abcdef", temporary);
    const char *users = arena_printf(arena, "%s/plait-backup", temporary);
    const struct timespec long_ago[] = {{.tv_sec = 1000}, {.tv_sec = 1000}};
    assert_true(make_folders(old) && make_folders(users));
    write_script(arena, old, "left", "");
    assert_int_equal(
        utimensat(AT_FDCWD, old, long_ago, 0) | utimensat(AT_FDCWD, users, long_ago, 0), 0);
    Error error;
    assert_ok(try_kernel(NULL, "", &error), error);
    assert_int_equal(access(old, F_OK), -1);
    leave_folder(arena, folder, 2); /* the user's, and one too young to be sure of */
}

static void take_no_notice(int signal)
{
    (void)signal;
}

/* A terminal signals a whole process group, as this compiler does to its host's. */
static void a_ctrl_c_that_the_host_survives_does_not_fail_a_compile(Arena *arena)
{
    const char *folder = enter_folder(arena);
    const char *compiler = write_script(arena, folder, "cc", "kill -INT -$PPID && exec cc \"$@\"");
    pid_t host = start_child();
    if (!host) {
        assert_int_equal(setpgid(0, 0), 0);
        sigaction(SIGINT, &(struct sigaction){.sa_handler = take_no_notice}, NULL);
        _exit(try_kernel(compiler, "", &(Error){0}));
    }
    assert_int_equal(await_child(host), 0);
    leave_folder(arena, folder, 0);
}

static void a_temporary_folder_that_others_control_is_passed_over(Arena *arena)
{
    const char *folder = enter_folder(arena), *temporary = arena_printf(arena, "%s/tmp", folder);
    const char *compiler = write_script(arena, folder, "cc", "echo \"in $TMPDIR\"; exit 1");
    Error error;
    assert_int_equal(chmod(temporary, 01777), 0);
    assert_refused(try_kernel(compiler, "", &error), error, ERR_SYSTEM, temporary);
    assert_int_equal(chmod(temporary, 0777), 0);
    assert_refused(try_kernel(compiler, "", &error), error, ERR_SYSTEM, "in /tmp/plait-compiling-");
    leave_folder(arena, folder, 0);
}

/* The evaluator would otherwise take over for good. */
static void a_shortage_of_descriptors_is_not_blamed_on_the_compiler(Arena *arena)
{
    const char *folder = enter_folder(arena);
    Client *client = open_client((ClientOptions){.engine = "auto", .cache_folder = NO_CACHE});
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    int first_free = dup(STDERR_FILENO);
    close(first_free);
    for (int spare = 0; spare < 2; spare++) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)first_free + spare, usual.rlim_max});
        Error error;
        Status status = load_kernel(client, "", &error);
        setrlimit(RLIMIT_NOFILE, &usual);
        assert_refused(status, error, ERR_NO_MEMORY, "Too many open files");
    }
    Error error;
    assert_ok(load_kernel(client, "", &error), error);
    client_destroy(client);
    leave_folder(arena, folder, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(a_compilers_failure_is_explained),
        arena_test(no_shell_reads_the_command),
        arena_test(the_host_may_ignore_its_children),
        arena_test(a_compiler_that_hangs_is_killed_with_its_children),
        arena_test(cancelling_ends_the_compiler_and_those_who_wait_for_it),
        arena_test(a_killed_host_takes_its_compiler_along_and_is_swept_up_after),
        arena_test(a_ctrl_c_that_the_host_survives_does_not_fail_a_compile),
        arena_test(a_temporary_folder_that_others_control_is_passed_over),
        arena_test(a_shortage_of_descriptors_is_not_blamed_on_the_compiler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
