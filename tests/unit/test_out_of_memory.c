/* Each allocation of each errand fails in turn. The linker sends Plait's calls of the C library's
 * allocator here, which takes in the plugin, where a host can give no allocator of its own. */
#include "support/errands.h"
#include "support/host_rig.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef enum Hardship { FAIL_ONE, FAIL_THE_REST, CANCEL } Hardship;

static struct {
    atomic_long requests, live, nth; /* counted from 1; 0 for none */
    Hardship hardship;
    plait_client *client;
} heap;

static bool refuses(void)
{
    long request = ++heap.requests, nth = heap.nth;
    if (!nth || request < nth)
        return false;
    if (heap.hardship == CANCEL && request == nth)
        plait_client_cancel(heap.client);
    return heap.hardship == FAIL_THE_REST || (heap.hardship == FAIL_ONE && request == nth);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the linker's names. */
void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
int __real_posix_memalign(void **memory, size_t alignment, size_t size);
int __wrap_posix_memalign(void **memory, size_t alignment, size_t size);
void __real_free(void *memory), __wrap_free(void *memory);

void *__wrap_malloc(size_t size)
{
    void *memory = refuses() ? NULL : __real_malloc(size);
    heap.live += memory != NULL;
    return memory;
}

int __wrap_posix_memalign(void **memory, size_t alignment, size_t size)
{
    int code = refuses() ? ENOMEM : __real_posix_memalign(memory, alignment, size);
    heap.live += !code;
    return code;
}

void __wrap_free(void *memory)
{
    heap.live -= memory != NULL;
    __real_free(memory);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

typedef struct Tally {
    long tried, failed;
} Tally;

/* A fresh client each time, or what an earlier try had cached would shift the count. Gives false
 * once the errand ends before its nth request. */
static bool try_errand(const Errand *errand, const char *folder, long nth, uint64_t expected,
                       Tally *tally)
{
    long live = heap.live;
    Setting setting = setting_open(errand, folder);
    heap.client = setting.client;
    heap.requests = 0;
    heap.nth = nth;
    Outcome outcome = {0};
    plait_status status = errand->work(&setting, &outcome);
    heap.nth = 0;
    bool was_reached = heap.requests >= nth;
    tally->tried += was_reached;
    if (status != PLAIT_OK) {
        bool cancels = heap.hardship == CANCEL;
        if (!was_reached || status != (cancels ? PLAIT_CANCELLED : PLAIT_NO_MEMORY) ||
            outcome.error.status != status ||
            !strstr(outcome.error.message, cancels ? "cancelled" : "memory"))
            fail_msg("%s, request %ld: status %d: %s", errand->name, nth, status,
                     outcome.error.message);
        tally->failed++;
        outcome.digest = errand_run(&setting);
    }
    if (outcome.digest != expected)
        fail_msg("%s, request %ld: the outcome is wrong", errand->name, nth);
    setting_close(&setting);
    if (heap.live != live)
        fail_msg("%s, request %ld: %ld blocks leak", errand->name, nth, heap.live - live);
    return was_reached;
}

/* Each allocation fails by itself in every run of the tests. The rest is sampled, to save time. */
static long stride(void)
{
    if (getenv("PLAIT_EVERY_ALLOCATION"))
        return 1;
#ifdef __SANITIZE_ADDRESS__
    return heap.hardship == FAIL_ONE ? 7 : 17;
#else
    return heap.hardship == FAIL_ONE ? 1 : 5;
#endif
}

static Tally sweep(const Errand *errand, const char *folder, Hardship hardship)
{
    Setting calm = setting_open(errand, folder);
    uint64_t expected = errand_run(&calm);
    setting_close(&calm);
    int descriptors = count_entries("/proc/self/fd");
    heap.hardship = hardship;
    Tally tally = {0};
    for (long nth = 1; try_errand(errand, folder, nth, expected, &tally);)
        nth += stride();
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
    return tally;
}

static void sweep_all(Arena *arena, Hardship hardship)
{
    const char *folder = scratch_folder(arena);
    long total = 0;
    for (const Errand *errand = errands; errand->name; errand++) {
        Tally tally = sweep(errand, folder, hardship);
        /* A few allocations are only for a cache or a trace, which can do without. */
        if (2 * tally.failed < tally.tried || !tally.failed)
            fail_msg("%s: only %ld of %ld fail", errand->name, tally.failed, tally.tried);
        total += tally.tried;
    }
    print_message("%ld allocations\n", total);
    remove_tree(folder);
}

static void any_one_allocation_may_fail(Arena *arena)
{
    sweep_all(arena, FAIL_ONE);
}

static void giving_up_needs_no_memory(Arena *arena)
{
    sweep_all(arena, FAIL_THE_REST);
}

static void a_compile_may_be_cancelled_anywhere(Arena *arena)
{
    (void)arena;
    static const char *const names[] = {"sharded", "export"};
    for (int at = 0; at < COUNT_OF(names); at++) {
        Tally tally = sweep(errand_named(names[at]), NULL, CANCEL);
        assert_true(10 * tally.failed > 6 * tally.tried);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(any_one_allocation_may_fail),
        arena_test(giving_up_needs_no_memory),
        arena_test(a_compile_may_be_cancelled_anywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
