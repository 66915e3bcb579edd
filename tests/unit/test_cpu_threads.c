#include "backend/cpu/thread_pool.h"
#include "backend/files.h"
#include "backend/host.h"
#include "support/runtime_rig.h"

#include <limits.h>
#include <semaphore.h>
#include <string.h>
#include <time.h>

enum { THREADS = 4, PLENTY = 1 << 30 };

static ThreadPool *open_pool(void)
{
    ThreadPool *pool;
    Error error;
    assert_ok(thread_pool_create(&system_allocator, THREADS, &pool, &error), error);
    return pool;
}

static void count_visits(const void *context, int thread, int64_t begin, int64_t end)
{
    (void)thread;
    for (int64_t task = begin; task < end; task++)
        ((int *)context)[task]++;
}

static void every_task_runs_once(Arena *arena)
{
    enum { MOST = 300 };
    ThreadPool *pool = open_pool();
    int *visits = NEW_ARRAY(arena, int, MOST);
    for (int round = 0; round < 10 * MOST; round++) {
        int count = round % MOST;
        memset(visits, 0, MOST * sizeof *visits);
        thread_pool_run(pool, count, round % 7 * CYCLES_PER_THREAD, count_visits, visits);
        for (int task = 0; task < MOST; task++)
            assert_int_equal(visits[task], task < count);
        if (round % 100 == 0) /* lets the workers fall asleep */
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    thread_pool_destroy(pool);
}

static void add_lengths(const void *context, int thread, int64_t begin, int64_t end)
{
    ((int64_t *)context)[thread] += end - begin;
}

static void small_work_stays_on_the_caller_and_huge_counts_add_up(Arena *arena)
{
    (void)arena;
    ThreadPool *pool = open_pool();
    int64_t done[THREADS] = {0}, huge = (INT64_C(1) << 40) + 7;
    thread_pool_run(pool, 1000, CYCLES_PER_THREAD, add_lengths, done);
    assert_int_equal(done[0], 1000);
    thread_pool_run(pool, huge, PLENTY, add_lengths, done);
    assert_int_equal(done[0] + done[1] + done[2] + done[3], huge + 1000);
    thread_pool_destroy(pool);
}

typedef struct Meeting {
    pthread_barrier_t barrier;
    int thread_of[THREADS];
} Meeting;

static void meet(const void *context, int thread, int64_t begin, int64_t end)
{
    (void)end;
    Meeting *meeting = (Meeting *)context;
    meeting->thread_of[begin] = thread;
    pthread_barrier_wait(&meeting->barrier);
}

/* No task can end before all have begun, so every worker must take one. */
static void sleeping_workers_all_wake(Arena *arena)
{
    (void)arena;
    ThreadPool *pool = open_pool();
    Meeting meeting;
    pthread_barrier_init(&meeting.barrier, NULL, THREADS);
    for (int round = 0; round < 20; round++) {
        thread_pool_run(pool, THREADS, PLENTY, meet, &meeting);
        int seen = 0;
        for (int task = 0; task < THREADS; task++)
            seen |= 1 << meeting.thread_of[task];
        assert_int_equal(seen, (1 << THREADS) - 1);
        nanosleep(&(struct timespec){.tv_nsec = round * 100000L}, NULL);
    }
    pthread_barrier_destroy(&meeting.barrier);
    thread_pool_destroy(pool);
}

enum { STALLED_TASKS = 64 };

typedef struct Stall {
    atomic_int done;
    sem_t rest_is_done;
} Stall;

/* The first claim of all stalls until every other task is done. */
static void stall_at_first(const void *context, int thread, int64_t begin, int64_t end)
{
    (void)thread;
    Stall *stall = (Stall *)context;
    int count = (int)(end - begin);
    if (atomic_fetch_add(&stall->done, count) + count == STALLED_TASKS)
        sem_post(&stall->rest_is_done);
    if (begin == 0)
        sem_wait(&stall->rest_is_done);
}

static void the_share_of_a_stalled_thread_is_taken_by_others(Arena *arena)
{
    (void)arena;
    ThreadPool *pool = open_pool();
    Stall stall = {0};
    sem_init(&stall.rest_is_done, 0, 0);
    thread_pool_run(pool, STALLED_TASKS, PLENTY, stall_at_first, &stall);
    assert_int_equal(stall.done, STALLED_TASKS);
    thread_pool_destroy(pool);
}

static void put(Arena *arena, const char *folder, const char *name, const char *text)
{
    assert_true(write_new_file(arena_printf(arena, "%s/%s", folder, name), text, strlen(text)));
}

static void the_tightest_cgroup_quota_counts(Arena *arena)
{
    const char *root = scratch_folder(arena);
    assert_true(make_folders(arena_printf(arena, "%s/outer/inner", root)));
    put(arena, root, "outer/inner/cpu.max", "max 100000\n");
    assert_int_equal(host_cgroup_cores(root, "/outer/inner\n"), INT_MAX);
    put(arena, root, "outer/cpu.max", "250000 100000\n");
    assert_int_equal(host_cgroup_cores(root, "/outer/inner\n1:other:/\n"), 3);
    assert_int_equal(host_cgroup_cores(root, "/outermost"), INT_MAX);
    put(arena, root, "cpu.cfs_quota_us", "200000\n");
    put(arena, root, "cpu.cfs_period_us", "100000\n");
    assert_int_equal(host_cgroup_cores(root, "/outer/inner"), 2);
    assert_int_equal(host_cgroup_cores(root, ""), 2);
    remove_tree(root);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(every_task_runs_once),
        arena_test(small_work_stays_on_the_caller_and_huge_counts_add_up),
        arena_test(sleeping_workers_all_wake),
        arena_test(the_share_of_a_stalled_thread_is_taken_by_others),
        arena_test(the_tightest_cgroup_quota_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
