/* Memory, descriptors, mappings and threads stay flat, however much a client has done. */
#include "backend/host.h"
#include "support/errands.h"
#include "support/host_rig.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A sanitizer keeps the heap to itself, and finds leaks with no need of many rounds. */
#ifdef __SANITIZE_ADDRESS__
enum { SEES_HEAP = false, ROUNDS = 50 };
#else
enum { SEES_HEAP = true, ROUNDS = 1000 };
#endif

typedef struct Footprint {
    long heap_bytes, resident_bytes, mappings, descriptors, threads;
} Footprint;

static Footprint measure(void)
{
    char pages[128];
    host_read_line(pages, sizeof pages, "/proc/self/statm");
    struct mallinfo2 heap = mallinfo2();
    Footprint footprint = {(long)(heap.uordblks + heap.hblkhd),
                           strtol(strchr(pages, ' '), NULL, 10) * sysconf(_SC_PAGESIZE), 0,
                           count_entries("/proc/self/fd"), count_entries("/proc/self/task")};
    FILE *maps = fopen("/proc/self/maps", "r");
    if (!maps)
        fail_msg("cannot list the mappings");
    for (int c; (c = getc(maps)) != EOF;)
        footprint.mappings += c == '\n';
    fclose(maps);
    return footprint;
}

/* The slack is for what the C library caches, and does not grow with the count. */
static void assert_flat(const char *what, long count, Footprint before)
{
    enum { HEAP_SLACK = 48 << 10, RESIDENT_SLACK = 2 << 20, MAPPING_SLACK = 4 };
    Footprint after = measure();
    print_message("%ld %s: heap %ld -> %ld, resident %ld -> %ld, mappings %ld -> %ld, "
                  "descriptors %ld -> %ld\n",
                  count, what, before.heap_bytes, after.heap_bytes, before.resident_bytes,
                  after.resident_bytes, before.mappings, after.mappings, before.descriptors,
                  after.descriptors);
    assert_int_equal(after.descriptors, before.descriptors);
    assert_int_equal(after.threads, before.threads);
    if (!SEES_HEAP)
        return;
    assert_true(after.heap_bytes <= before.heap_bytes + HEAP_SLACK);
    assert_true(after.resident_bytes <= before.resident_bytes + RESIDENT_SLACK);
    assert_true(after.mappings <= before.mappings + MAPPING_SLACK);
}

static long count_from(const char *variable, long usual)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : usual;
}

/* Each has a kernel of its own, and its size comes round again after a while. */
static void compile_distinct(Setting *setting, long number)
{
    char type[32], program[512];
    snprintf(type, sizeof type, "tensor<%ldxf32>", 1 + number % 16);
    setting->size = (size_t)snprintf(program, sizeof program,
                                     "func.func @main(%%x: %s) -> (%s, %s) {\n"
                                     "  %%k = stablehlo.constant dense<%ld.5> : %s\n"
                                     "  %%y = stablehlo.multiply %%x, %%k : %s\n"
                                     "  return %%y, %%x : %s, %s\n}",
                                     type, type, type, number, type, type, type, type);
    setting->program = program;
    errand_run(setting);
    setting->program = NULL;
}

static void distinct_compiles_leave_nothing(Arena *arena)
{
    enum { WARM_UP = 4 };
    const char *folder = scratch_folder(arena), *usual = getenv("PLAIT_CACHE_DIR");
    usual = arena_printf(arena, "%s", usual ? usual : "");
    setenv("PLAIT_CACHE_DIR", folder, 1);
    Setting settings[] = {setting_open(errand_named("loops"), NULL),
                          setting_open(errand_named("plugin"), NULL)};
    setenv("PLAIT_CACHE_DIR", usual, 1);
    for (int at = 0; at < COUNT_OF(settings); at++)
        free((char *)settings[at].program);
    long count = count_from("PLAIT_COMPILE_COUNT", 16);
    for (long number = 0; number < WARM_UP; number++)
        compile_distinct(&settings[number % 2], number);
    Footprint before = measure();
    for (long number = WARM_UP; number < WARM_UP + count; number++)
        compile_distinct(&settings[number % 2], number);
    assert_flat("distinct compiles", count, before);
    Client *client = (Client *)settings[0].client;
    assert_true(client_device_statistics(client, 0).kernels_compiled >= (WARM_UP + count) / 2);

    before = measure();
    for (long round = 0; round < ROUNDS + count; round++)
        compile_distinct(&settings[round % 2], WARM_UP + count - 1 - round % count);
    assert_flat("loads from the disk cache", ROUNDS + count, before);
    for (int at = 0; at < COUNT_OF(settings); at++)
        setting_close(&settings[at]);
    remove_tree(folder);
}

static void calls_leave_nothing(Arena *arena)
{
    (void)arena;
    static const char *const names[] = {"tiny again", "sharded again"};
    for (int at = 0; at < COUNT_OF(names); at++) {
        Setting setting = setting_open(errand_named(names[at]), NULL);
        uint64_t expected = errand_run(&setting);
        long count = count_from("PLAIT_CALL_COUNT", 10L * ROUNDS);
        Footprint before = measure();
        for (long call = 0; call < count; call++)
            assert_true(errand_run(&setting) == expected);
        assert_flat("calls", count, before);
        setting_close(&setting);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(distinct_compiles_leave_nothing),
        arena_test(calls_leave_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
