#include "runtime/roster.h"

#include "backend/host.h"
#include "backend/stand_in.h"
#include "runtime/observe.h"
#include "runtime/state.h"
#include "trace/recorder.h"

static struct {
    pthread_once_t once;
    bool hears_of_forks;
    pthread_mutex_t lock; /* is taken before any other */
    Client *first;
} roster = {PTHREAD_ONCE_INIT, .lock = PTHREAD_MUTEX_INITIALIZER};

static void locks_at_fork(Client *client, ForkPhase phase)
{
    mutex_at_fork(&client->lock, phase);
    for (int at = 0; at < client->executor_count; at++)
        matmul_cache_at_fork(client->executors[at].matmuls, phase);
    trace_at_fork(client->trace, phase);
}

/* What other threads were doing is given up where it stood, with the memory that it held. */
static void start_afresh(Client *client)
{
    if (!client->backend->after_fork) {
        client->backend_in_child = unusable_in_child(client->backend);
        client->backend = &client->backend_in_child;
    }
    for (int at = 0; at < client->executor_count; at++) {
        Executor *executor = &client->executors[at];
        executor->pool.backend = client->backend;
        client->backend->after_fork(executor->device);
        stream_after_fork(executor);
    }
    comm_after_fork(client->comm);
    pthread_cond_init(&client->progress, NULL);
    client->sleepers = 0;
    client->open_jobs = NULL;
    client->compiles = 0;
    client->interrupt = (Interrupt){0};
}

static void before_fork(void)
{
    pthread_mutex_lock(&roster.lock);
    host_begin_fork();
    for (Client *client = roster.first; client; client = client->next_in_roster)
        locks_at_fork(client, FORK_BEFORE);
}

static void after_fork(ForkPhase phase)
{
    for (Client *client = roster.first; client; client = client->next_in_roster)
        locks_at_fork(client, phase);
    host_end_fork(phase == FORK_IN_CHILD);
    pthread_mutex_unlock(&roster.lock);
}

static void in_parent(void)
{
    after_fork(FORK_IN_PARENT);
}

static void in_child(void)
{
    after_fork(FORK_IN_CHILD);
    for (Client *client = roster.first; client; client = client->next_in_roster)
        start_afresh(client);
}

static void hear_of_forks(void)
{
    roster.hears_of_forks = pthread_atfork(before_fork, in_parent, in_child) == 0;
}

Status roster_join(Client *client, Error *error)
{
    pthread_once(&roster.once, hear_of_forks);
    if (!roster.hears_of_forks)
        return fail(error, ERR_NO_MEMORY, "out of memory preparing for forks");
    pthread_mutex_lock(&roster.lock);
    client->next_in_roster = roster.first;
    roster.first = client;
    pthread_mutex_unlock(&roster.lock);
    return OK;
}

void roster_leave(Client *client)
{
    pthread_mutex_lock(&roster.lock);
    Client **link = &roster.first;
    while (*link && *link != client)
        link = &(*link)->next_in_roster;
    if (*link)
        *link = client->next_in_roster;
    pthread_mutex_unlock(&roster.lock);
}

bool roster_visit(bool (*visit)(Client *client))
{
    bool was_any = false;
    pthread_mutex_lock(&roster.lock);
    for (Client *client = roster.first; client; client = client->next_in_roster)
        was_any |= visit(client);
    pthread_mutex_unlock(&roster.lock);
    return was_any;
}

void roster_each(void (*visit)(Client *client, void *context), void *context)
{
    pthread_mutex_lock(&roster.lock);
    for (Client *client = roster.first; client; client = client->next_in_roster)
        visit(client, context);
    pthread_mutex_unlock(&roster.lock);
}

/* Many hosts exit without destroying their clients, Python among them, and a trace has been
 * promised a file. Another thread may be stopped for good with the lock. */
__attribute__((destructor)) static void save_traces(void)
{
    if (pthread_mutex_trylock(&roster.lock) != 0)
        return;
    for (Client *client = roster.first; client; client = client->next_in_roster)
        client_trace_to(client, NULL, &(Error){0});
    pthread_mutex_unlock(&roster.lock);
}
