/* A device's queue of jobs, which run one at a time and in order.
 *
 * The stream has a thread, but any thread may run the job at its head: the one that submits short
 * work, or one that would otherwise wait for it.
 *
 * A job that calls back into the host program is the exception, since that code may queue work and
 * wait for it. Such a job runs on one of the stream's own threads, with another standing by, and
 * while it is open a job may overtake those that other threads submitted. Each thread's own jobs
 * stay in order, which jax.effects_barrier relies on.
 *
 * Everything here needs the client's lock, which the functions that run or wait give up meanwhile.
 */
#ifndef PLAIT_RUNTIME_STREAM_H
#define PLAIT_RUNTIME_STREAM_H

#include "runtime/event.h"
#include "runtime/pool.h"

#include <pthread.h>
#include <sys/types.h>

typedef struct Executor Executor;
typedef struct Job Job;

typedef struct JobKind {
    /* Called without the lock, unless something that a job waits for has failed. There is one job,
     * unless the kind's maker gave several to stream_run. */
    Status (*perform)(Job *const *jobs, int count, Error *error);
    /* Called without the lock after that, in any case; may be NULL, as `failure` is on success. */
    void (*retire)(Job *job, const Error *failure);
} JobKind;

struct Job {
    const JobKind *kind;
    void *details; /* the kind's own */
    Executor *executor;
    Event *done;
    int64_t nanoseconds; /* expected */
    int64_t fresh_bytes; /* allocated for it ahead of its turn */
    /* The job has a reference to each of these. */
    PoolBlock **held;
    Event **awaited;
    int held_count, awaited_count;
    size_t size;
    bool calls_back;
    bool keeps_order;  /* it overwrites what an earlier job may use, and so overtakes nothing */
    bool meets_others; /* it waits for jobs of other streams, which must keep the same order */
    bool is_nested;    /* submitted by a callback */
    bool has_started;
    pid_t submitter;  /* a thread's id; unset if the job can neither overtake nor be overtaken */
    pthread_t thread; /* of an open job */
    Job *next, *next_open;
};

enum { MOST_STREAM_THREADS = 32 };

typedef struct Stream {
    Job *head, *tail; /* a job stays while it runs */
    int length;
    int64_t fresh_bytes;
    bool is_running; /* a job that does not call back */
    bool is_stopping;
    int open_count, thread_count;
    pthread_t threads[MOST_STREAM_THREADS];
    pthread_cond_t has_work;
} Stream;

/* These two are called without the lock. Stopping first finishes the queue. */
Status stream_start(Executor *executor, Error *error);
void stream_stop(Executor *executor);

/* In the child, with no other thread: fails the jobs that were queued. The next starts a thread. */
void stream_after_fork(Executor *executor);

/* Makes a job with room to hold `most_held` blocks and to await as many events. */
Status job_create(Executor *executor, const JobKind *kind, size_t details_size, int most_held,
                  Job **result, Error *error);

/* Takes over a reference to `storage`. */
void job_hold(Job *job, PoolBlock *storage);
void job_await(Job *job, Event *event);

/* For a job that will not be queued after all. */
void job_discard(Job *job);

/* Whether this thread is running an open job, for whose end it therefore cannot wait. */
bool is_in_callback(const Client *client);

/* Waits until the queue is short enough to add to, so that a caller who never waits for results
 * cannot fill memory with them. */
void stream_make_room(Executor *executor);

/* Whether the job, were it queued now, could start at once. */
bool job_could_start(const Job *job);

/* Queues the job. True if it is short and can start, and the caller must now call stream_advance;
 * otherwise the stream's thread will see to it. */
bool stream_add(Job *job);

/* Runs, as one, jobs of one kind that can start on different streams. They share one outcome. */
void stream_run(Job *const *jobs, int count);

/* Runs the next job; false if there is none that can start on a thread from outside. */
bool stream_advance(Executor *executor);

/* Runs a job, or failing that sleeps until some job of the client has ended. */
void stream_help(Executor *executor);

#endif
