/* The Profiler extension, through which jax.profiler collects the clients' traces.
 *
 * Its calls name no client, so this file has the plugin's only global state: a list of them. */
#include "backend/host.h"
#include "pjrt/plugin.h"
#include "pjrt/xspace.h"
#include "runtime/observe.h"

#include <unistd.h>

struct PjrtProfiler {
    Arena *arena;
    Text space;
    Error failure; /* the first, for when the data is collected */
};

static struct {
    pthread_mutex_t lock;
    PjrtClient *clients;
    PjrtProfiler *started;
} process = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock(void)
{
    host_defer_forks();
    pthread_mutex_lock(&process.lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&process.lock);
    host_allow_forks();
}

static void note_failure(const Error *error)
{
    if (process.started->failure.status == OK)
        process.started->failure = *error;
}

static void start_client(PjrtClient *client)
{
    Error error;
    if (trace_listen(client_trace(client->runtime), &client->profiled_since, &error) != OK) {
        client->profiled_since = 0;
        note_failure(&error);
    }
}

static Status add_planes(void *context)
{
    const PjrtClient *client = context;
    Arena *arena = arena_child(process.started->arena);
    Timeline timeline =
        trace_timeline(arena, client_trace(client->runtime), client->profiled_since, trace_clock());
    xspace_add(&process.started->space, &timeline);
    arena_destroy(arena);
    return OK;
}

static void stop_client(PjrtClient *client)
{
    if (!client->profiled_since)
        return;
    Error error;
    if (arena_guard(process.started->arena, &error, add_planes, client) != OK)
        note_failure(&error);
    trace_leave(client_trace(client->runtime));
    client->profiled_since = 0;
}

void pjrt_enlist_client(PjrtClient *client)
{
    lock();
    client->process = getpid();
    client->next = process.clients;
    process.clients = client;
    if (process.started)
        start_client(client);
    unlock();
}

void pjrt_delist_client(PjrtClient *client)
{
    lock();
    stop_client(client);
    PjrtClient **link = &process.clients;
    while (*link != client)
        link = &(*link)->next;
    *link = client->next;
    unlock();
}

/* Python seldom destroys its clients, and PLAIT_TRACE has been promised a file. Another thread may
 * be stopped for good with the lock. */
__attribute__((destructor)) static void save_traces(void)
{
    if (pthread_mutex_trylock(&process.lock) != 0)
        return;
    for (PjrtClient *client = process.clients; client; client = client->next)
        if (client->process == getpid())
            client_trace_to(client->runtime, NULL, &(Error){0});
    pthread_mutex_unlock(&process.lock);
}

static PjrtError *create(ProfilerCreate *record)
{
    PjrtProfiler *profiler = allocate_zeroed(&system_allocator, 1, sizeof *profiler);
    Arena *arena = profiler ? arena_create(&system_allocator) : NULL;
    if (!arena) {
        deallocate(&system_allocator, profiler);
        return pjrt_fail(ERR_NO_MEMORY, "out of memory");
    }
    profiler->arena = profiler->space.arena = arena;
    record->profiler = profiler;
    return NULL;
}

static PjrtError *start(ProfilerCommand *record)
{
    lock();
    bool may_start = record->profiler && !process.started;
    if (may_start) {
        process.started = record->profiler;
        for (PjrtClient *client = process.clients; client; client = client->next)
            start_client(client);
    }
    unlock();
    return may_start ? NULL : pjrt_fail(ERR_INVALID, "Plait can take only one profile at a time");
}

static PjrtError *stop(ProfilerCommand *record)
{
    lock();
    if (process.started == record->profiler) {
        for (PjrtClient *client = process.clients; client; client = client->next)
            stop_client(client);
        process.started = NULL;
    }
    unlock();
    return NULL;
}

static PjrtError *destroy(ProfilerCommand *record)
{
    if (record->profiler) {
        stop(record);
        arena_destroy(record->profiler->arena);
        deallocate(&system_allocator, record->profiler);
    }
    return NULL;
}

/* The header describes two calls, the second with room to fill. XLA makes one, and reads the
 * plugin's own memory. This serves both. */
static PjrtError *collect(ProfilerCollect *record)
{
    const PjrtProfiler *profiler = record->profiler;
    if (!profiler)
        return pjrt_fail(ERR_INVALID, "there is no profile to collect");
    if (profiler->failure.status != OK)
        return pjrt_error_from(&profiler->failure);
    record->byte_count = profiler->space.length;
    if (record->bytes)
        memmove(record->bytes, text_string(&profiler->space), profiler->space.length);
    else
        record->bytes = profiler->space.chars;
    return NULL;
}

static const ProfilerCalls calls = {
    .head = {SIZE_OF_ProfilerCalls, NULL},
    .error_destroy = pjrt_error_destroy,
    .error_message = pjrt_error_message,
    .error_code = pjrt_error_code,
    .create = create,
    .destroy = destroy,
    .start = start,
    .stop = stop,
    .collect = collect,
};

const ProfilerExtension pjrt_profiler_extension = {
    .base = {SIZE_OF_ProfilerExtension, EXTENSION_PROFILER, NULL},
    .calls = &calls,
};
