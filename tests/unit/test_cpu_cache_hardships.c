/* The kernel cache among other processes, and on disks that do not cooperate. Each hardship that
 * needs a mount, made in a namespace of the test's own, has a form that needs no right at all. */
#include "backend/disk_cache.h"
#include "backend/files.h"
#include "support/host_rig.h"

#include <fcntl.h>
#include <glob.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PROCESSES = 8, CANNOT_MOUNT = 77 };

static int count_matches(const char *pattern)
{
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0)
        return 0;
    int count = (int)found.gl_pathc;
    globfree(&found);
    return count;
}

static void at_once(Arena *arena, void (*work)(Arena *, const char *, int), const char *folder)
{
    int gate[2];
    assert_int_equal(pipe(gate), 0);
    pid_t children[PROCESSES];
    for (int at = 0; at < PROCESSES; at++) {
        if ((children[at] = start_child()))
            continue;
        close(gate[1]);
        assert_int_equal(read(gate[0], &(char){0}, 1), 0);
        work(arena, folder, at);
        _exit(0);
    }
    close(gate[0]);
    close(gate[1]);
    for (int at = 0; at < PROCESSES; at++)
        assert_int_equal(await_child(children[at]), 0);
}

static void compile_some(Arena *arena, const char *folder, int process)
{
    (void)arena;
    compiled_for((ClientOptions){.cache_folder = folder, .threads = 1}, 1 + process % 4);
}

static void eight_processes_fill_one_cache(Arena *arena)
{
    const char *folder = scratch_folder(arena), *cache = arena_printf(arena, "%s/a/b", folder);
    at_once(arena, compile_some, cache);
    assert_int_equal(compiled_for((ClientOptions){.cache_folder = cache}, 4), 0);
    assert_int_equal(count_matches(arena_printf(arena, "%s/*/staged-*", cache)), 0);
    remove_tree(folder);
}

static Binary filled(Arena *arena, size_t size, int byte)
{
    return (Binary){memset(NEW_ARRAY(arena, char, size), byte, size), size};
}

/* The dynamic loader opens an entry after it has been checked, so what is under a name must be
 * whole at every moment, whoever is replacing it. */
static void replace_and_look(Arena *arena, const char *folder, int process)
{
    enum { BYTES = 200000, ROUNDS = 60 };
    Binary own = filled(arena, BYTES, process);
    Digest key = digest_bytes("", 0);
    DiskCache cache = disk_cache_open(arena, folder);
    const char *path = arena_printf(arena, "%s/%s.so", cache.folder, key.hex);
    char *seen = NEW_ARRAY(arena, char, BYTES);
    for (int round = 0; round < ROUNDS; round++) {
        disk_cache_write(&cache, own, &key, 1);
        sched_yield();
        int file = open(path, O_RDONLY);
        if (file < 0)
            continue;
        assert_int_equal(read(file, seen, BYTES), BYTES);
        assert_int_equal(memcmp(seen, seen + 1, BYTES - 1), 0);
        close(file);
    }
}

static void an_entry_is_whole_while_eight_processes_replace_it(Arena *arena)
{
    const char *folder = scratch_folder(arena);
    at_once(arena, replace_and_look, folder);
    remove_tree(folder);
}

/* The limit on a file's size stops a writer at an exact byte: by a fatal signal, or if that is
 * ignored, by an error as a full disk does. */
static int write_until(DiskCache *cache, Binary binary, Digest key, rlim_t bytes, bool dies)
{
    pid_t child = start_child();
    if (!child) {
        signal(SIGXFSZ, dies ? SIG_DFL : SIG_IGN);
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, bytes}), 0);
        disk_cache_write(cache, binary, &key, 1);
        _exit(0);
    }
    return await_child(child);
}

static void a_write_that_is_cut_short_loses_nothing(Arena *arena)
{
    enum { BYTES = 9000 };
    const char *folder = scratch_folder(arena);
    const char *staged = arena_printf(arena, "%s/*/staged-*", folder);
    DiskCache cache = disk_cache_open(arena, folder);
    Digest key = digest_bytes("", 0);
    Binary first = filled(arena, BYTES, 1), second = filled(arena, BYTES, 2);
    disk_cache_write(&cache, first, &key, 1);
    const rlim_t cuts[] = {100, BYTES / 2, BYTES, BYTES + 20};
    for (int at = 0; at < 2 * COUNT_OF(cuts); at++) {
        bool dies = at % 2;
        assert_int_equal(WTERMSIG(write_until(&cache, second, key, cuts[at / 2], dies)),
                         dies ? SIGXFSZ : 0);
        assert_int_equal(count_matches(staged), (at + 1) / 2);
        cache.sound_files.count = 0;
        Binary kept = disk_cache_read(&cache, key);
        assert_int_equal(kept.size, BYTES);
        assert_memory_equal(kept.bytes, first.bytes, BYTES);
    }
    assert_int_equal(compiled_for((ClientOptions){.cache_folder = folder}, 1), 1);
    assert_int_equal(compiled_for((ClientOptions){.cache_folder = folder}, 1), 0);

    glob_t found;
    assert_int_equal(glob(staged, 0, NULL, &found), 0);
    const struct timespec long_ago[] = {{.tv_sec = 1000}, {.tv_sec = 1000}};
    assert_int_equal(utimensat(AT_FDCWD, found.gl_pathv[0], long_ago, 0), 0);
    globfree(&found);
    cache.limit_bytes = INT64_C(20) * BYTES; /* ample, but a trim is due */
    disk_cache_write(&cache, second, &key, 1);
    assert_int_equal(count_matches(staged), COUNT_OF(cuts) - 1);
    disk_cache_close(&cache);
    remove_tree(folder);
}

/* Runs `test` in a child whose home is an empty folder, and says so if the child lacked a mount. */
static void run_with_home(Arena *arena, const char *name,
                          void (*test)(Arena *arena, const char *home))
{
    const char *home = scratch_folder(arena);
    pid_t child = start_child();
    if (!child) {
        unsetenv("PLAIT_CACHE_DIR");
        unsetenv("XDG_CACHE_HOME");
        setenv("HOME", home, 1);
        setenv("TMPDIR", home, 1);
        test(arena, home);
        _exit(0);
    }
    int outcome = await_child(child);
    remove_tree(home);
    if (WEXITSTATUS(outcome) == CANNOT_MOUNT)
        print_message("%s cannot run here\n", name);
    else
        assert_int_equal(outcome, 0);
}

#define with_home(arena, test) run_with_home((arena), #test, (test))

static bool write_setting(const char *path, const char *text)
{
    int file = open(path, O_WRONLY);
    return file >= 0 && write_all(file, text, strlen(text)) && close(file) == 0;
}

static bool enter_namespace(Arena *arena)
{
    const char *user = arena_printf(arena, "%u %u 1", geteuid(), geteuid());
    const char *group = arena_printf(arena, "%u %u 1", getegid(), getegid());
    return unshare(CLONE_NEWNS) == 0 || (unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
                                         write_setting("/proc/self/setgroups", "deny") &&
                                         write_setting("/proc/self/uid_map", user) &&
                                         write_setting("/proc/self/gid_map", group));
}

static void mount_own(Arena *arena, const char *folder, unsigned long flags, const char *options)
{
    if (!enter_namespace(arena) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("none", folder, "tmpfs", flags, options) != 0)
        _exit(CANNOT_MOUNT);
}

static int64_t compiled(int count)
{
    return compiled_for((ClientOptions){.engine = "compiled", .threads = 1}, count);
}

/* The first kernel has been kept, and no other can be. */
static void assert_frozen(void)
{
    assert_int_equal(compiled(2), 1);
    assert_int_equal(compiled(2), 1);
}

static void fill_the_disk(Arena *arena, const char *home)
{
    mount_own(arena, home, 0, "size=256k,mode=700");
    assert_int_equal(compiled(1), 1);
    const char *ballast = arena_printf(arena, "%s/ballast", home);
    assert_false(write_new_file(ballast, NEW_ARRAY(arena, char, 1 << 18), 1 << 18));
    assert_frozen();
    assert_int_equal(count_matches(arena_printf(arena, "%s/.cache/plait/*/staged-*", home)), 0);
    assert_int_equal(unlink(ballast), 0);
    assert_int_equal(compiled(2), 1);
    assert_int_equal(compiled(2), 0);
}

static void a_full_disk_only_costs_time(Arena *arena)
{
    with_home(arena, fill_the_disk);
}

static void mount_read_only(Arena *arena, const char *home)
{
    mount_own(arena, home, 0, "mode=700");
    assert_int_equal(compiled(1), 1);
    assert_int_equal(mount(NULL, home, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL), 0);
    assert_frozen();
}

/* Without its capabilities, root is bound by permissions like anyone else. */
static void forbid_writing(Arena *arena, const char *home)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    assert_int_equal(syscall(SYS_capset, &header, none), 0);
    assert_int_equal(chmod(home, 0500), 0);
    assert_int_equal(compiled(1), 1);
    assert_int_equal(count_entries(home) + count_matches(arena_printf(arena, "%s/.c*", home)), 0);
    assert_int_equal(chmod(home, 0700), 0);
    assert_int_equal(compiled(1), 1);
    const char *kernels = arena_printf(arena, "%s/.cache/plait/kernels-1", home);
    assert_int_equal(chmod(home, 0500) | chmod(kernels, 0500), 0);
    assert_frozen();
    assert_int_equal(chmod(home, 0700) | chmod(kernels, 0700), 0);
}

static void a_read_only_home_still_serves_what_it_has(Arena *arena)
{
    with_home(arena, mount_read_only);
    with_home(arena, forbid_writing);
}

static void assert_nothing_is_kept(Arena *arena, const char *home)
{
    assert_int_equal(compiled(1), 1);
    assert_int_equal(compiled(1), 1);
    assert_int_equal(count_matches(arena_printf(arena, "%s/.cache/plait/*/*", home)), 0);
}

static void mount_noexec(Arena *arena, const char *home)
{
    mount_own(arena, home, MS_NOEXEC, "mode=700");
    assert_nothing_is_kept(arena, home);
}

/* Containers that forbid mounts have one of their own that is noexec. */
static void borrow_noexec(Arena *arena, const char *unused)
{
    (void)unused;
    const char *home =
        allows_code("/dev/shm") ? NULL : mkdtemp(arena_printf(arena, "/dev/shm/plait-test-XXXXXX"));
    if (!home)
        _exit(CANNOT_MOUNT);
    setenv("HOME", home, 1);
    setenv("TMPDIR", home, 1);
    assert_nothing_is_kept(arena, home);
    remove_tree(home);
}

static void a_noexec_home_is_worked_around(Arena *arena)
{
    with_home(arena, mount_noexec);
    with_home(arena, borrow_noexec);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(eight_processes_fill_one_cache),
        arena_test(an_entry_is_whole_while_eight_processes_replace_it),
        arena_test(a_write_that_is_cut_short_loses_nothing),
        arena_test(a_full_disk_only_costs_time),
        arena_test(a_read_only_home_still_serves_what_it_has),
        arena_test(a_noexec_home_is_worked_around),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
