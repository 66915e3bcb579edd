#include "comm/mpi/progress.h"

#include "backend/host.h"
#include "base/arith.h"

#include <sched.h>
#include <sys/prctl.h>

enum {
    /* MPI advances only while it is polled, which takes a core from compute unless that waits. */
    OVERLAP_NAP_NANOSECONDS = 200000,
    /* The peer may be waiting for this very core, and yielding does not reliably hand it over. So
     * a wait spins only briefly, and then naps for a fraction of the time that it has lasted. */
    SPIN_NANOSECONDS = 40000,
    NAP_DIVISOR = 8,
    LONGEST_NAP_NANOSECONDS = 500000,
    TIMER_SLACK_NANOSECONDS = 2000,
    FAREWELL_NANOSECONDS = 500000000,
};

Status mpi_refuse(const Mpi *mpi, const Post *post, Error *error)
{
    *error = mpi->failure;
    error_prefix(error, "the processes are out of step since this failure: ");
    return blame_collective(error, post);
}

typedef struct Advance {
    Mpi *mpi;
    Exchange *exchange;
    bool has_progressed;
    Error error;
} Advance;

static Status advance(void *context)
{
    Advance *a = context;
    Exchange *x = a->exchange;
    if (x->round < 0)
        TRY(exchange_plan(x, &a->error));
    while (x->round < ROUNDS) {
        TRY(exchange_poll(x, &a->mpi->link, &a->has_progressed, &a->error));
        if (x->pending)
            break;
        a->has_progressed = true;
        exchange_move(x, ++x->round);
        if (x->round < ROUNDS)
            TRY(exchange_post(x, &a->mpi->link, &a->error));
    }
    int64_t now = host_nanoseconds();
    if (a->has_progressed)
        x->last_progress = now;
    if (now - x->last_progress > x->comm->options.timeout_seconds * INT64_C(1000000000))
        return exchange_time_out(x, &a->error);
    return OK;
}

/* Gives the meeting its exchange, at the end of the active ones. */
static Status admit(Mpi *mpi, Meeting *meeting, Error *error)
{
    const Allocator *allocator = mpi->comm->options.allocator;
    if (!mpi->spare) {
        Arena *arena = arena_create(allocator);
        mpi->spare = arena ? allocate_zeroed(allocator, 1, sizeof(Exchange)) : NULL;
        if (!mpi->spare) {
            arena_destroy(arena);
            return fail(error, ERR_NO_MEMORY, "out of memory starting a collective");
        }
        *mpi->spare = (Exchange){.comm = mpi->comm, .arena = arena};
    }
    Exchange *x = mpi->spare, **end = &mpi->active;
    mpi->spare = x->next;
    x->meeting = meeting;
    x->round = -1;
    x->pending = x->messages.count = 0;
    x->next = NULL;
    while (*end)
        end = &(*end)->next;
    *end = x;
    return OK;
}

static void retire_finished(Mpi *mpi)
{
    for (Exchange **link = &mpi->active, *x; (x = *link);) {
        if (x->round < ROUNDS) {
            link = &x->next;
            continue;
        }
        *link = x->next;
        x->next = mpi->spare;
        mpi->spare = x;
        meeting_advance(x->meeting, STAGE_DONE);
    }
}

/* How a link came to break. */
typedef struct Fault {
    Error error;
    const Meeting *culprit; /* whose error this is as it stands; may be NULL */
    bool is_hearsay;
} Fault;

static Status hear_notice(Mpi *mpi, Fault *fault)
{
    int has_come = 0;
    MpiStatus status;
    const MpiLibrary *library = mpi->link.mpi;
    TRY(mpi_outcome(library, library->Test(&mpi->notice_request, &has_come, &status),
                    &fault->error));
    fault->is_hearsay = has_come;
    if (!has_come)
        return OK;
    return fail(&fault->error, ERR_SYSTEM, "rank %d has failed: %.900s", status.source,
                mpi->notice.message);
}

/* Notices are heard before anything is called finished, since the memory that a failed process was
 * sending from may have changed. */
static Status advance_all(Mpi *mpi, bool *has_progressed, Fault *fault)
{
    Status status = OK;
    for (Exchange *x = mpi->active; x && status == OK; x = x->next) {
        Advance a;
        a.mpi = mpi, a.exchange = x, a.has_progressed = false;
        status = arena_guard(x->arena, &a.error, advance, &a);
        *has_progressed |= a.has_progressed;
        if (status != OK) {
            fault->error = a.error;
            fault->culprit = x->meeting;
        }
    }
    if (status == OK && (status = hear_notice(mpi, fault)) != OK)
        fault->culprit = mpi->active->meeting;
    if (status != OK)
        return blame_collective(&fault->error, fault->culprit->any);
    retire_finished(mpi);
    return OK;
}

/* A process that is stalled may never take its notice, so this gives up soon. */
static void tell_the_others(Mpi *mpi)
{
    const Link *link = &mpi->link;
    const Topology *topology = &mpi->comm->topology;
    int count = 0, index, has_ended;
    for (int process = 0; process < topology->process_count; process++)
        if (process != topology->process)
            count +=
                !link->mpi->Isend(&mpi->failure, sizeof mpi->failure, link->mpi->byte, process,
                                  NOTICE_TAG, link->communicator, &mpi->farewell_requests[count]);
    int64_t deadline = host_nanoseconds() + FAREWELL_NANOSECONDS;
    for (int left = count; left && host_nanoseconds() < deadline; sched_yield()) {
        link->mpi->Testany(count, mpi->farewell_requests, &index, &has_ended, &(MpiStatus){0});
        left -= has_ended && index >= 0;
    }
}

static void fail_meeting(const Mpi *mpi, Meeting *meeting, const Fault *fault)
{
    if (fault->culprit && meeting == fault->culprit)
        meeting->failure = fault->error;
    else
        mpi_refuse(mpi, meeting->any, &meeting->failure);
    meeting_advance(meeting, STAGE_FAILED);
}

/* Called with the lock, which it keeps so that no collective starts meanwhile. */
static void break_link(Mpi *mpi, const Fault *fault)
{
    mpi_library_hold(1);
    if (!mpi->is_broken)
        mpi->failure = fault->error;
    mpi->is_broken = true;
    for (Exchange *x = mpi->active; x; x = x->next) {
        exchange_cancel(x, &mpi->link);
        x->meeting->is_stranded = true;
    }
    if (!fault->is_hearsay)
        tell_the_others(mpi);
    for (Exchange *x = mpi->active; x; x = x->next)
        fail_meeting(mpi, x->meeting, fault);
    for (Meeting *meeting = mpi->first_new, *next; meeting; meeting = next) {
        next = meeting->next;
        fail_meeting(mpi, meeting, fault);
    }
    mpi->is_quiet = true;
    pthread_cond_broadcast(&mpi->has_let_go);
}

static void nap(Mpi *mpi, int64_t nanoseconds)
{
    int64_t until = host_nanoseconds() + nanoseconds;
    pthread_cond_clockwait(&mpi->has_news, &mpi->lock, CLOCK_MONOTONIC,
                           &(struct timespec){until / 1000000000, until % 1000000000});
}

/* Called with the lock, and returns with it when no exchange is left or the link is to break. */
static Status serve(Mpi *mpi, Fault *fault)
{
    for (int64_t idle_since = 0; !mpi->is_broken && (mpi->active || mpi->first_new);) {
        for (; mpi->first_new; mpi->first_new = mpi->first_new->next)
            TRY(admit(mpi, mpi->first_new, &fault->error));
        pthread_mutex_unlock(&mpi->lock);
        bool has_progressed = false;
        Status status = advance_all(mpi, &has_progressed, fault);
        int64_t now = host_nanoseconds();
        pthread_mutex_lock(&mpi->lock);
        TRY(status);
        bool is_awaited = atomic_load(&mpi->waiters);
        if (has_progressed)
            idle_since = now;
        if (has_progressed || mpi->first_new || mpi->is_broken)
            continue;
        if (!is_awaited) {
            nap(mpi, OVERLAP_NAP_NANOSECONDS);
            idle_since = host_nanoseconds();
        } else if (now - idle_since > SPIN_NANOSECONDS) {
            nap(mpi, min_i64((now - idle_since) / NAP_DIVISOR, LONGEST_NAP_NANOSECONDS));
        }
    }
    return OK;
}

void *mpi_make_progress(void *context)
{
    Mpi *mpi = context;
    prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NANOSECONDS);
    pthread_mutex_lock(&mpi->lock);
    while (!mpi->is_stopping && !mpi->is_quiet) {
        Fault fault;
        fault.culprit = NULL, fault.is_hearsay = false;
        mpi_library_hold(1);
        if (serve(mpi, &fault) != OK || mpi->is_broken)
            break_link(mpi, &fault);
        mpi_library_hold(-1);
        if (!mpi->is_stopping && !mpi->is_quiet)
            pthread_cond_wait(&mpi->has_news, &mpi->lock);
    }
    pthread_mutex_unlock(&mpi->lock);
    return NULL;
}
