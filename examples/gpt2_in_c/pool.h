/* A parallel-for on POSIX threads, for any exported model. Include the model's header first. */
#ifndef POOL_H
#define POOL_H

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { MOST_THREADS = 256 };

/* A model's loops come microseconds apart, so the workers do not sleep between them. Stop the pool
 * when there is nothing to do for long. */
typedef struct Pool {
    pthread_t workers[MOST_THREADS];
    int threads;
    atomic_int started, stops, width;
    _Atomic int64_t unclaimed, unfinished;
    /* Read only by a thread that holds a claim, and so keeps the loop from ending. */
    plait_model_tasks *tasks;
    void *job;
    int64_t count;
} Pool;

/* Each claim is a share of what is left: few claims, and small last ones. */
static void pool_take_part(Pool *pool, int thread)
{
    for (int64_t left; (left = pool->unclaimed) && thread < pool->width;) {
        int64_t share = 1 + (left - 1) / (2 * (int64_t)pool->width);
        if (atomic_compare_exchange_weak(&pool->unclaimed, &left, left - share)) {
            pool->tasks(pool->job, thread, pool->count - left, pool->count - left + share);
            pool->unfinished -= share;
        }
    }
}

static void *pool_work(void *shared)
{
    Pool *pool = shared;
    for (int thread = ++pool->started; !pool->stops; sched_yield())
        pool_take_part(pool, thread);
    return NULL;
}

/* A plait_model_parallel_for, for one caller at a time. It waits for tasks, not for workers, so one
 * that has no core delays nobody. */
static void pool_for(void *user, int64_t count, int width, plait_model_tasks *tasks, void *job)
{
    Pool *pool = user;
    pool->tasks = tasks;
    pool->job = job;
    pool->count = count;
    pool->width = width;
    pool->unfinished = count;
    pool->unclaimed = count;
    pool_take_part(pool, 0);
    while (pool->unfinished)
        continue;
}

/* Takes a zeroed pool, and gives how many threads it has, the caller's included. */
static int pool_start(Pool *pool, int threads)
{
    pool->threads = 1;
    while (pool->threads < threads && pool->threads < MOST_THREADS &&
           pthread_create(&pool->workers[pool->threads], NULL, pool_work, pool) == 0)
        pool->threads++;
    return pool->threads;
}

static void pool_stop(Pool *pool)
{
    pool->stops = 1;
    for (int thread = 1; thread < pool->threads; thread++)
        pthread_join(pool->workers[thread], NULL);
}

#endif
