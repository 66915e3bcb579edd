#include "runtime/interrupt.h"

#include "backend/host.h"
#include "runtime/perform.h"
#include "runtime/roster.h"

#include <poll.h>

enum {
    GRACE_NANOSECONDS = 400000000,
    /* A whole queue of endless loops should not take that long each. */
    LATER_GRACE_NANOSECONDS = 20000000,
    CLEANUP_NANOSECONDS = 700000000,
};

static Run *run_of(const Job *job)
{
    return job->kind == &run_kind ? job->details : NULL;
}

/* Cancels what the device is running, and of the runs that wait, those up to `last`. */
static void cancel_up_to(Executor *executor, int64_t last)
{
    atomic_fetch_add(&executor->cancellations, 1);
    for (const Job *job = executor->stream.head; job; job = job->next) {
        Run *run = run_of(job);
        if (!run || job->has_started || run->id <= last)
            continue;
        run->cancellations++;
        if (run->member)
            run->member->cancellations++;
    }
}

static const Job *first_watched(const Executor *executor)
{
    const Job *job = executor->stream.head;
    while (job && !run_of(job))
        job = job->next;
    return job && run_of(job)->id <= executor->client->interrupt.last_run ? job : NULL;
}

static bool begin(Client *client)
{
    atomic_fetch_add(&client->compile_cancellations, 1);
    pthread_mutex_lock(&client->lock);
    for (int at = 0; at < client->executor_count; at++)
        if (first_watched(&client->executors[at]))
            cancel_up_to(&client->executors[at], client->runs);
    client->interrupt = (Interrupt){.last_run = client->runs};
    pthread_mutex_unlock(&client->lock);
    return false;
}

void interrupt_begin(void)
{
    roster_visit(begin);
}

static void judge(Executor *executor, const Run *run)
{
    Interrupt *interrupt = &executor->client->interrupt;
    Sighting *sighting = &executor->sighting;
    int64_t now = host_nanoseconds();
    if (sighting->run != run->id)
        *sighting = (Sighting){run->id, now};
    int64_t grace = interrupt->has_cancelled ? LATER_GRACE_NANOSECONDS : GRACE_NANOSECONDS;
    if (now - sighting->since > 2 * run->placement->last_nanoseconds + grace &&
        run->cancellations == atomic_load(&executor->cancellations)) {
        cancel_up_to(executor, 0);
        interrupt->has_cancelled = true;
    }
}

static bool pursue(Client *client)
{
    bool has_any = false;
    pthread_mutex_lock(&client->lock);
    for (int at = 0; at < client->executor_count; at++) {
        const Job *job = first_watched(&client->executors[at]);
        if (job && job->has_started)
            judge(&client->executors[at], run_of(job));
        has_any |= job != NULL;
    }
    pthread_mutex_unlock(&client->lock);
    return has_any;
}

bool interrupt_pursue(void)
{
    return roster_visit(pursue);
}

static bool cancel_compiles(Client *client)
{
    atomic_fetch_add(&client->compile_cancellations, 1);
    return client->compiles;
}

void interrupt_compiles(void)
{
    int64_t deadline = host_nanoseconds() + CLEANUP_NANOSECONDS;
    while (roster_visit(cancel_compiles) && host_nanoseconds() < deadline)
        poll(NULL, 0, 1);
}
