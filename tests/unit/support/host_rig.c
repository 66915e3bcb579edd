#include "support/host_rig.h"

#include "backend/files.h"
#include "backend/host.h"

#include <dirent.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

void pause_briefly(void)
{
    poll(NULL, 0, 1);
}

pid_t start_child(void)
{
    fflush(NULL);
    pid_t child = fork();
    assert_true(child >= 0);
    if (!child) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        alarm(PATIENCE_SECONDS);
    }
    return child;
}

int await_child(pid_t child)
{
    int outcome;
    assert_int_equal(waitpid(child, &outcome, 0), child);
    return outcome;
}

bool is_alive(pid_t process)
{
    char facts[256];
    host_read_line(facts, sizeof facts, "/proc/%d/stat", process);
    return facts[0] && !strstr(facts, ") Z ");
}

const char *write_script(Arena *arena, const char *folder, const char *name, const char *commands)
{
    const char *path = arena_printf(arena, "%s/%s", folder, name);
    const char *script = arena_printf(arena, "#!/bin/sh\n%s\n", commands);
    unlink(path);
    assert_true(write_new_file(path, script, strlen(script)));
    assert_int_equal(chmod(path, 0700), 0);
    return path;
}

const char *write_hanging_compiler(Arena *arena, const char *folder)
{
    return write_script(
        arena, folder, "hanging cc",
        arena_printf(arena, ": > \"$TMPDIR/litter\"; sleep %d & echo $! > '%s/child'; wait",
                     2 * PATIENCE_SECONDS, folder));
}

pid_t await_hanging_compiler(const char *folder)
{
    char line[32];
    await((host_read_line(line, sizeof line, "%s/child", folder), strchr(line, '\n')));
    return (pid_t)strtol(line, NULL, 10);
}

int count_entries(const char *folder)
{
    DIR *opened = opendir(folder);
    if (!opened)
        fail_msg("cannot list %s", folder);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(opened));)
        count += entry->d_name[0] != '.';
    closedir(opened);
    return count;
}

/* It goes by way of libm, which kernels borrow from the process. */
Program *sketch_numbers(Client *client, int count)
{
    Program *program = sketch_program(client);
    int output = sketch_result(program, count);
    for (int k = 0; k < count; k++) {
        const char *body =
            arena_printf(program->module->arena,
                         "volatile double x = %d; a[0][%d] = __builtin_fmod(x, 99);", k, k);
        int kernel = sketch_kernel(program, body, 1);
        sketch_launch(program, &program->steps, kernel, output);
    }
    return program;
}

void assert_numbers(Executable *executable, int count)
{
    Buffer *result = run_for_result(executable, NULL, 0);
    assert_ints(result, (const int32_t[]){0, 1, 2, 3, 4}, count);
    buffer_destroy(result);
}

int64_t compiled_for(ClientOptions options, int count)
{
    Client *client = open_client(options);
    Executable *executable = load_sketch(client, sketch_numbers(client, count));
    assert_numbers(executable, count);
    DeviceStatistics statistics = client_device_statistics(client, 0);
    assert_int_equal(statistics.kernels_compiled + statistics.kernels_from_disk, count);
    executable_release(executable);
    client_destroy(client);
    return statistics.kernels_compiled;
}
