/* Each thread is dealt the same contiguous share of every loop, so that it finds its data in its
 * own cache. It eats its share from the front, then the others' from the back. A loop ends when its
 * tasks are done, not when its threads have checked in, so a worker that is asleep or has no core
 * delays nobody. */
#include "backend/cpu/thread_pool.h"

#include "backend/host.h"
#include "base/arith.h"

#include <errno.h>
#include <sched.h>
#include <semaphore.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>

enum {
    /* Neighbouring cache lines are fetched in pairs. */
    APART = 128,
    /* Long enough to span the host's work between two calls; a wake-up costs a fifth of it. */
    WORKER_SPIN_NANOSECONDS = 250000,
    CALLER_SPIN_NANOSECONDS = 150000,
    PAUSES_PER_CHECK = 128,
    /* A claim takes this fraction of what is left of a share: few claims, and small last ones. */
    CLAIM_DIVISOR = 4,
    MOST_UNITS = 1 << 30,
};

typedef struct Thread {
    /* The unclaimed units of this thread's share: the first in the low half, the end in the high.
     */
    alignas(APART) _Atomic uint64_t share;
    atomic_bool is_asleep;
    sem_t alarm;
    pthread_t handle;
    ThreadPool *pool;
} Thread;

/* Read only by a thread that holds a claim, and so keeps the loop from ending. */
typedef struct Loop {
    TaskRange *body;
    const void *context;
    int64_t task_count, tasks_per_unit;
} Loop;

struct ThreadPool {
    const Allocator *allocator;
    int thread_count;
    atomic_bool is_stopping;
    alignas(APART) atomic_bool is_busy;
    atomic_int share_count, callers_core;
    _Atomic int64_t unfinished_units;
    Loop loop;
    Thread threads[]; /* the first stands for the caller */
};

static uint64_t pack_share(int64_t begin, int64_t end)
{
    return (uint64_t)begin | (uint64_t)end << 32;
}

static int64_t share_begin(uint64_t share)
{
    return (uint32_t)share;
}

static int64_t share_size(uint64_t share)
{
    return (int64_t)(share >> 32) - share_begin(share);
}

typedef bool Condition(Thread *thread);

static bool has_orders(Thread *worker)
{
    return share_size(atomic_load(&worker->share)) || atomic_load(&worker->pool->is_stopping);
}

static bool loop_has_ended(Thread *caller)
{
    return atomic_load(&caller->pool->unfinished_units) == 0;
}

static bool is_on_callers_core(const Thread *thread)
{
    const ThreadPool *pool = thread->pool;
    return thread != pool->threads &&
           sched_getcpu() == atomic_load_explicit(&pool->callers_core, memory_order_relaxed);
}

/* A thread gives way only to the caller: giving way to another process costs a whole time slice. */
static bool spin_until(Thread *thread, Condition *holds, int64_t nanoseconds)
{
    for (int64_t deadline = 0;;) {
        for (int pauses = 0; pauses < PAUSES_PER_CHECK; pauses++) {
            if (holds(thread))
                return true;
            host_pause();
        }
        int64_t now = host_nanoseconds();
        if (!deadline)
            deadline = now + nanoseconds;
        if (now >= deadline)
            return false;
        if (is_on_callers_core(thread))
            sched_yield();
    }
}

/* May return before the condition holds. Whoever clears `is_asleep` first settles whether the alarm
 * rings, so no wake-up is lost and none is left over. */
static void sleep_unless(Thread *thread, Condition *holds)
{
    atomic_store(&thread->is_asleep, true);
    if (holds(thread) && atomic_exchange(&thread->is_asleep, false))
        return;
    while (sem_wait(&thread->alarm) != 0 && errno == EINTR)
        continue;
}

static void wake(Thread *thread)
{
    if (atomic_load(&thread->is_asleep) && atomic_exchange(&thread->is_asleep, false))
        sem_post(&thread->alarm);
}

/* Works on the share of thread `owner` until none is left, and counts the units done. */
static int64_t drain_share(ThreadPool *pool, int self, int owner)
{
    _Atomic uint64_t *place = &pool->threads[owner].share;
    int64_t done = 0;
    for (uint64_t share; share = atomic_load(place), share_size(share);) {
        int64_t begin = share_begin(share), end = begin + share_size(share);
        int64_t count = max_i64(share_size(share) / CLAIM_DIVISOR, 1);
        int64_t first = self == owner ? begin : end - count;
        uint64_t rest = self == owner ? pack_share(begin + count, end) : pack_share(begin, first);
        if (!atomic_compare_exchange_weak(place, &share, rest))
            continue;
        const Loop *loop = &pool->loop;
        loop->body(loop->context, self, first * loop->tasks_per_unit,
                   min_i64((first + count) * loop->tasks_per_unit, loop->task_count));
        done += count;
    }
    return done;
}

static void take_part(ThreadPool *pool, int self)
{
    int64_t done = drain_share(pool, self, self);
    int shares = atomic_load(&pool->share_count);
    for (int step = 1; step < shares; step++)
        done += drain_share(pool, self, (self + step) % shares);
    if (done && atomic_fetch_sub(&pool->unfinished_units, done) == done)
        wake(&pool->threads[0]);
}

static void *work(void *context)
{
    Thread *self = context;
    ThreadPool *pool = self->pool;
    sleep_unless(self, has_orders);
    while (!atomic_load(&pool->is_stopping)) {
        if (spin_until(self, has_orders, WORKER_SPIN_NANOSECONDS))
            take_part(pool, (int)(self - pool->threads));
        else
            sleep_unless(self, has_orders);
    }
    return NULL;
}

int thread_pool_size(const ThreadPool *pool)
{
    return pool->thread_count;
}

void thread_pool_run(ThreadPool *pool, int64_t task_count, int64_t cycles, TaskRange *body,
                     const void *context)
{
    int shares = (int)min_i64(min_i64(cycles / CYCLES_PER_THREAD, task_count), pool->thread_count);
    if (shares < 2 || atomic_exchange(&pool->is_busy, true)) {
        body(context, 0, 0, task_count);
        return;
    }
    pool->loop = (Loop){body, context, task_count, ceil_div(task_count, MOST_UNITS)};
    int64_t units = ceil_div(task_count, pool->loop.tasks_per_unit);
    atomic_store_explicit(&pool->unfinished_units, units, memory_order_relaxed);
    atomic_store_explicit(&pool->share_count, shares, memory_order_relaxed);
    atomic_store_explicit(&pool->callers_core, sched_getcpu(), memory_order_relaxed);
    for (int t = 0; t < shares; t++)
        atomic_store(&pool->threads[t].share,
                     pack_share(units * t / shares, units * (t + 1) / shares));
    for (int t = 1; t < shares; t++)
        wake(&pool->threads[t]);
    take_part(pool, 0);
    while (!spin_until(&pool->threads[0], loop_has_ended, CALLER_SPIN_NANOSECONDS))
        sleep_unless(&pool->threads[0], loop_has_ended);
    atomic_store_explicit(&pool->is_busy, false, memory_order_release);
}

Status thread_pool_create(const Allocator *allocator, int threads, ThreadPool **result,
                          Error *error)
{
    size_t size = sizeof(ThreadPool) + (size_t)threads * sizeof(Thread);
    ThreadPool *pool = allocate_aligned(allocator, size, alignof(ThreadPool));
    if (!pool)
        return fail(error, ERR_NO_MEMORY, "out of memory for %d threads", threads);
    memset(pool, 0, size);
    pool->allocator = allocator;
    for (; pool->thread_count < threads; pool->thread_count++) {
        Thread *thread = &pool->threads[pool->thread_count];
        thread->pool = pool;
        sem_init(&thread->alarm, 0, 0);
        if (pool->thread_count &&
            host_start_thread(&thread->handle, "plait-worker", work, thread, error) != OK) {
            sem_destroy(&thread->alarm);
            thread_pool_destroy(pool);
            return error->status;
        }
    }
    *result = pool;
    return OK;
}

void thread_pool_after_fork(ThreadPool *pool)
{
    pool->thread_count = 1;
}

void thread_pool_destroy(ThreadPool *pool)
{
    if (!pool)
        return;
    atomic_store(&pool->is_stopping, true);
    for (int t = 1; t < pool->thread_count; t++) {
        wake(&pool->threads[t]);
        pthread_join(pool->threads[t].handle, NULL);
    }
    for (int t = 0; t < pool->thread_count; t++)
        sem_destroy(&pool->threads[t].alarm);
    deallocate(pool->allocator, pool);
}
