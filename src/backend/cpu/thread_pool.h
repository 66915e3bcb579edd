/* A parallel loop over tasks, on the calling thread and a few workers. */
#ifndef PLAIT_BACKEND_CPU_THREAD_POOL_H
#define PLAIT_BACKEND_CPU_THREAD_POOL_H

#include "base/allocator.h"
#include "base/status.h"
#include "ir/target.h"

#include <stdint.h>

typedef struct ThreadPool ThreadPool;

/* `threads` counts the caller, so 1 starts none. */
Status thread_pool_create(const Allocator *allocator, int threads, ThreadPool **result,
                          Error *error);

/* The child of a fork has no workers, so its callers work alone. */
void thread_pool_after_fork(ThreadPool *pool);

/* Accepts NULL. */
void thread_pool_destroy(ThreadPool *pool);

int thread_pool_size(const ThreadPool *pool);

/* `thread` is below the pool's size, and differs between the bodies of a loop that run at once. */
typedef void TaskRange(const void *context, int thread, int64_t begin, int64_t end);

/* Covers [0, task_count) exactly once and then returns. `cycles` estimates the whole, and bounds
 * the threads used. While another thread's loop has the workers, the caller works alone. */
void thread_pool_run(ThreadPool *pool, int64_t task_count, int64_t cycles, TaskRange *body,
                     const void *context);

#endif
