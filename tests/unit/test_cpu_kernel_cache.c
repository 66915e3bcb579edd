/* Compiling kernels, and keeping them in memory and on disk. */
#include "backend/cpu/c_compiler.h"
#include "backend/disk_cache.h"
#include "backend/files.h"
#include "support/runtime_rig.h"

#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Kernel k stores k, by way of libm. */
static Program *sketch_numbers(Client *client, int count)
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

static void assert_numbers(Executable *executable, int count)
{
    Buffer *result = run_for_result(executable, NULL, 0);
    assert_ints(result, (const int32_t[]){0, 1, 2, 3, 4}, count);
    buffer_destroy(result);
}

/* Runs the kernels in a new client, and tells how many it had to compile. */
static int64_t compiled_for(ClientOptions options, int count)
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

static bool process_maps(const char *words)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    assert_non_null(maps);
    bool found = false;
    for (char line[1024]; fgets(line, sizeof line, maps);)
        found |= strstr(line, words) != NULL;
    fclose(maps);
    return found;
}

static void kernels_are_shared_and_go_with_their_last_user(Arena *arena)
{
    const char *folder = scratch_folder(arena);
    setenv("TMPDIR", folder, 1);
    Client *client = open_client((ClientOptions){.cache_folder = "/dev/null/unusable"});
    Program *repeating = sketch_numbers(client, 3);
    vec_push(repeating->module->arena, &repeating->kernels, repeating->kernels.items[0]);
    Executable *three = load_sketch(client, repeating);
    Executable *five = load_sketch(client, sketch_numbers(client, 5));
    unsetenv("TMPDIR");
    assert_int_equal(client_device_statistics(client, 0).kernels_compiled, 5);
    assert_numbers(five, 5);
    executable_release(five);
    assert_int_equal(client_device_statistics(client, 0).kernels_loaded, 3);
    assert_numbers(three, 3);
    assert_true(process_maps(folder));
    executable_release(three);
    assert_int_equal(client_device_statistics(client, 0).kernels_loaded, 0);
    assert_false(process_maps(folder));
    client_destroy(client);
    assert_int_equal(rmdir(folder), 0); /* nothing was left behind */
}

/* One of the two names of the only kernel's file. */
static const char *only_entry(Arena *arena, const char *folder)
{
    glob_t found;
    assert_int_equal(glob(arena_printf(arena, "%s/*/*.so", folder), 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 2);
    const char *path = arena_printf(arena, "%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

static void the_disk_cache_serves_single_kernels_for_the_same_flags(Arena *arena)
{
    const char *folder = scratch_folder(arena);
    ClientOptions options = {.cache_folder = arena_printf(arena, "%s/made/on/demand", folder)};
    assert_int_equal(compiled_for(options, 4), 4);
    assert_int_equal(compiled_for(options, 2), 0);
    assert_int_equal(compiled_for(options, 5), 1);
    options.compiler = " cc  -DOTHER ";
    assert_int_equal(compiled_for(options, 1), 1);
    struct stat facts;
    assert_int_equal(stat(options.cache_folder, &facts), 0);
    assert_int_equal(facts.st_mode & 0777, 0700);
    remove_tree(folder);
}

static void damaged_or_exposed_entries_are_rebuilt(Arena *arena)
{
    ClientOptions options = {.cache_folder = scratch_folder(arena)};
    assert_int_equal(compiled_for(options, 1), 1);
    const char *entry = only_entry(arena, options.cache_folder);
    assert_int_equal(truncate(entry, 2000), 0);
    assert_int_equal(compiled_for(options, 1), 1);

    int file = open(entry, O_WRONLY);
    assert_int_equal(pwrite(file, "damage", 6, 3000), 6);
    close(file);
    assert_int_equal(compiled_for(options, 1), 1);

    assert_int_equal(chmod(entry, 0666), 0);
    assert_int_equal(compiled_for(options, 1), 1);
    assert_int_equal(compiled_for(options, 1), 0);

    assert_int_equal(chmod(arena_string(arena, entry, strrchr(entry, '/') - entry), 0777), 0);
    assert_int_equal(compiled_for(options, 1), 1);
    remove_tree(options.cache_folder);
}

static void *compile_in_own_client(void *options)
{
    compiled_for(*(ClientOptions *)options, 3);
    return NULL;
}

static void clients_may_fill_one_cache_at_once(Arena *arena)
{
    ClientOptions options = {.cache_folder = scratch_folder(arena), .threads = 1};
    pthread_t threads[4];
    for (int at = 0; at < COUNT_OF(threads); at++)
        assert_int_equal(pthread_create(&threads[at], NULL, compile_in_own_client, &options), 0);
    for (int at = 0; at < COUNT_OF(threads); at++)
        pthread_join(threads[at], NULL);
    assert_int_equal(compiled_for(options, 3), 0);
    remove_tree(options.cache_folder);
}

static void the_disk_cache_drops_what_was_used_longest_ago(Arena *arena)
{
    enum { OBJECT_BYTES = 8000, LIMIT = 10 * OBJECT_BYTES, STORES = 40 };
    const char *folder = scratch_folder(arena), *object = arena_printf(arena, "%s/object", folder);
    assert_true(write_new_file(object, NEW_ARRAY(arena, char, OBJECT_BYTES), OBJECT_BYTES));
    Digest kernels[STORES];
    for (int at = 0; at < STORES; at++) {
        DiskCache cache = disk_cache_open(arena, folder);
        cache.limit_bytes = LIMIT;
        kernels[at] = digest_bytes(&at, sizeof at);
        disk_cache_store(&cache, object, &kernels[at], 1);
        const char *path = disk_cache_find(&cache, kernels[at]);
        assert_non_null(path);
        const struct timespec long_ago[] = {{.tv_sec = 1000 + at}, {.tv_sec = 1000 + at}};
        assert_int_equal(utimensat(AT_FDCWD, path, long_ago, 0), 0);
        cache.sound_files.count = 0;
        assert_non_null(disk_cache_find(&cache, kernels[0]));
    }
    DiskCache cache = disk_cache_open(arena, folder);
    int kept = 0;
    for (int at = 0; at < STORES; at++)
        kept += disk_cache_find(&cache, kernels[at]) != NULL;
    assert_in_range(kept, 5, LIMIT / OBJECT_BYTES);
    assert_null(disk_cache_find(&cache, kernels[1]));
    remove_tree(folder);
}

static Status try_kernel(const char *compiler, const char *body, Error *error)
{
    Client *client = open_client((ClientOptions){
        .engine = "compiled", .compiler = compiler, .cache_folder = "/dev/null/unusable"});
    Program *program = sketch_program(client);
    sketch_kernel(program, body, 1);
    Executable *executable = NULL;
    Status status =
        executable_load(client, program, (Digest){{0}}, (DeviceList){0}, &executable, error);
    executable_release(executable);
    client_destroy(client);
    return status;
}

static void a_compilers_failure_is_explained(Arena *arena)
{
    (void)arena;
    Error error;
    assert_refused(try_kernel("no-such-cc", "", &error), error, ERR_SYSTEM, "find the C compiler");
    assert_refused(try_kernel("true", "", &error), error, ERR_SYSTEM, "made no output");
    assert_refused(try_kernel("cc; true", "", &error), error, ERR_SYSTEM, "find the C compiler");
    assert_refused(try_kernel(NULL, "unheard_of = 1;", &error), error, ERR_SYSTEM, "unheard_of");
    assert_refused(try_kernel(NULL, "void absent(void); absent();", &error), error, ERR_SYSTEM,
                   "absent");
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

static void a_compiler_that_hangs_is_stopped(Arena *arena)
{
    const char *folder = scratch_folder(arena), *path = arena_printf(arena, "%s/slow cc", folder);
    const char script[] = "#!/bin/sh\nexec sleep 100\n";
    assert_true(write_new_file(path, script, strlen(script)));
    assert_int_equal(chmod(path, 0700), 0);
    CCompiler compiler;
    Error error;
    assert_ok(c_compiler_find(arena, path, &(Target){0}, &compiler, &error), error);
    compiler.patience_seconds = 0;
    assert_refused(c_compiler_run(arena, &compiler, &path, 1, 1, &error), error, ERR_SYSTEM,
                   "did not finish");
    remove_tree(folder);
}

/* With an empty cache each time, which takes in the paths that the other such test misses. */
static void each_allocation_of_a_compile_may_fail(Arena *arena)
{
    WatchedAllocator watched;
    watch_allocator(&watched);
    const char *folder = scratch_folder(arena);
    Client *client = open_client(
        (ClientOptions){.allocator = &watched.allocator, .cache_folder = folder, .threads = 1});
    for (long nth = 1; watched.requests >= watched.fail_at; nth++) {
        watched.fail_at = watched.requests + nth;
        Executable *executable = NULL;
        Error error;
        Status status = executable_load(client, sketch_numbers(client, 2), (Digest){{0}},
                                        (DeviceList){0}, &executable, &error);
        if (status != OK)
            assert_refused(status, error, ERR_NO_MEMORY, "out of memory");
        executable_release(executable);
        assert_int_equal(client_device_statistics(client, 0).kernels_loaded, 0);
        assert_true(make_folders(folder));
        remove_tree(folder);
    }
    client_destroy(client);
    assert_int_equal(watched.live, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(kernels_are_shared_and_go_with_their_last_user),
        arena_test(the_disk_cache_serves_single_kernels_for_the_same_flags),
        arena_test(damaged_or_exposed_entries_are_rebuilt),
        arena_test(clients_may_fill_one_cache_at_once),
        arena_test(the_disk_cache_drops_what_was_used_longest_ago),
        arena_test(a_compilers_failure_is_explained),
        arena_test(the_host_may_ignore_its_children),
        arena_test(a_compiler_that_hangs_is_stopped),
        arena_test(each_allocation_of_a_compile_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
