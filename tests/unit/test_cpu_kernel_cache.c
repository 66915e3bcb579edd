/* Keeping kernels in memory and on disk. */
#include "backend/cpu/c_compiler.h"
#include "backend/cpu/target.h"
#include "backend/disk_cache.h"
#include "backend/files.h"
#include "support/host_rig.h"

#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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
    Client *client = open_client((ClientOptions){.cache_folder = NO_CACHE});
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

static CCompiler compiler_for(Arena *arena, const char *command, Isa isa)
{
    CCompiler compiler;
    Error error;
    assert_ok(c_compiler_find(arena, command, &(Target){.isa = isa}, &compiler, &error), error);
    return compiler;
}

static void the_key_has_the_compiler_and_the_processor(Arena *arena)
{
    const char *folder = scratch_folder(arena),
               *path = write_script(arena, folder, "own-cc", "exec cc \"$@\"");
    ClientOptions options = {.cache_folder = folder, .compiler = path};
    assert_int_equal(compiled_for(options, 1), 1);
    assert_int_equal(compiled_for(options, 1), 0);
    write_script(arena, folder, "own-cc", "exec cc \"$@\" # upgraded");
    assert_int_equal(compiled_for(options, 1), 1);

    const char *usual_path = arena_printf(arena, "%s", getenv("PATH"));
    setenv("PATH", arena_printf(arena, "%s:%s", folder, usual_path), 1);
    CCompiler before = compiler_for(arena, "env own-cc", ISA_SSE2);
    write_script(arena, folder, "own-cc", "");
    CCompiler after = compiler_for(arena, "env own-cc", ISA_SSE2);
    setenv("PATH", usual_path, 1);
    assert_string_not_equal(before.identity.hex, after.identity.hex);

    const char *const commands[] = {"cc", "cc -march=native"};
    for (int is_native = 0; is_native < 2; is_native++) {
        CCompiler here = compiler_for(arena, commands[is_native], ISA_SSE2), there = here;
        assert_string_not_equal(here.flags.hex,
                                compiler_for(arena, commands[is_native], ISA_AVX2).flags.hex);
        c_compiler_identify(arena, &there, cpu_features());
        assert_string_equal(here.identity.hex, there.identity.hex);
        c_compiler_identify(arena, &there, digest_bytes("other", 5));
        assert_string_not_equal(here.identity.hex, there.identity.hex);
        assert_int_equal(strcmp(here.flags.hex, there.flags.hex) != 0, is_native);
    }
    remove_tree(folder);
}

static void damaged_entries_are_rebuilt(Arena *arena)
{
    ClientOptions options = {.cache_folder = scratch_folder(arena)};
    assert_int_equal(compiled_for(options, 1), 1);
    const char *entry = only_entry(arena, options.cache_folder);
    const off_t lengths[] = {0, 2000};
    for (int at = 0; at < COUNT_OF(lengths); at++) {
        assert_int_equal(truncate(entry, lengths[at]), 0);
        assert_int_equal(compiled_for(options, 1), 1);
    }
    int file = open(entry, O_WRONLY);
    assert_int_equal(pwrite(file, "damage", 6, 3000), 6);
    close(file);
    assert_int_equal(compiled_for(options, 1), 1);
    assert_int_equal(compiled_for(options, 1), 0);
    remove_tree(options.cache_folder);
}

static void count_distrust(void *count, const char *message)
{
    *(int *)count += strstr(message, "only this user can write to") != NULL;
}

static void what_others_can_write_to_is_not_trusted(Arena *arena)
{
    int notices = 0;
    const char *root = scratch_folder(arena);
    ClientOptions options = {.cache_folder = root, .notices = {count_distrust, &notices}};
    mode_t usual = umask(0);
    assert_int_equal(compiled_for(options, 1), 1);
    umask(usual);
    const char *entry = only_entry(arena, root);
    const char *folder = arena_string(arena, entry, strrchr(entry, '/') - entry);
    struct stat facts[2];
    assert_int_equal(stat(entry, &facts[0]) | stat(folder, &facts[1]), 0);
    assert_int_equal((facts[0].st_mode | facts[1].st_mode) & 077, 0);

    assert_int_equal(chmod(entry, 0620), 0);
    assert_int_equal(compiled_for(options, 1), 1);
    if (chown(entry, geteuid() + 1, getegid()) == 0) /* only root can */
        assert_int_equal(compiled_for(options, 1), 1);
    assert_int_equal(notices, 0);
    const char *const folders[] = {folder, root};
    for (int at = 0; at < COUNT_OF(folders); at++) {
        assert_int_equal(chmod(folders[at], 0777), 0);
        assert_int_equal(compiled_for(options, 1), 1);
        assert_int_equal(notices, at + 1);
        assert_int_equal(chmod(folders[at], 0700), 0);
        assert_int_equal(compiled_for(options, 1), 0);
    }
    remove_tree(root);
}

static void a_folder_that_is_swapped_after_the_check_is_not_loaded_from(Arena *arena)
{
    const char *above = scratch_folder(arena), *root = arena_printf(arena, "%s/cache", above);
    Digest key = digest_bytes("", 0);
    DiskCache own = disk_cache_open(arena, root);
    disk_cache_write(&own, (Binary){"checked", 8}, &key, 1);
    const char *path = disk_cache_find(&own, key);
    assert_int_equal(rename(root, arena_printf(arena, "%s/moved", above)), 0);
    DiskCache other = disk_cache_open(arena, root);
    disk_cache_write(&other, (Binary){"planted", 8}, &key, 1);
    char loaded[8];
    assert_true(read_file_start(path, loaded, sizeof loaded));
    assert_string_equal(loaded, "checked");
    disk_cache_close(&own);
    disk_cache_close(&other);
    remove_tree(above);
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
        disk_cache_close(&cache);
    }
    DiskCache cache = disk_cache_open(arena, folder);
    int kept = 0;
    for (int at = 0; at < STORES; at++)
        kept += disk_cache_find(&cache, kernels[at]) != NULL;
    assert_in_range(kept, 5, LIMIT / OBJECT_BYTES);
    assert_null(disk_cache_find(&cache, kernels[1]));
    disk_cache_close(&cache);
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
        assert_false(process_maps("plait-compiling-"));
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
        arena_test(the_key_has_the_compiler_and_the_processor),
        arena_test(damaged_entries_are_rebuilt),
        arena_test(what_others_can_write_to_is_not_trusted),
        arena_test(a_folder_that_is_swapped_after_the_check_is_not_loaded_from),
        arena_test(clients_may_fill_one_cache_at_once),
        arena_test(the_disk_cache_drops_what_was_used_longest_ago),
        arena_test(each_allocation_of_a_compile_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
