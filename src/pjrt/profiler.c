/* The Profiler extension, through which jax.profiler collects traces. Its calls name no client, so
 * a profile covers all that the plugin has from its start to its stop. */
#include "pjrt/plugin.h"
#include "pjrt/xspace.h"
#include "runtime/observe.h"
#include "runtime/roster.h"

struct PjrtProfiler {
    Arena *arena;
    Text space;
    Error failure; /* for when the data is collected */
};

static void start_client(Client *runtime, void *context)
{
    PjrtProfiler *profiler = context;
    PjrtClient *client = client_owner(runtime);
    if (client && !client->profiler &&
        trace_listen(client_trace(runtime), &client->profiled_since, &profiler->failure) == OK)
        client->profiler = profiler;
}

static Status add_planes(void *runtime)
{
    const PjrtClient *client = client_owner(runtime);
    Arena *arena = arena_child(client->profiler->arena);
    Timeline timeline =
        trace_timeline(arena, client_trace(runtime), client->profiled_since, trace_clock());
    xspace_add(&client->profiler->space, &timeline);
    arena_destroy(arena);
    return OK;
}

static void stop_client(Client *runtime, void *context)
{
    PjrtProfiler *profiler = context;
    PjrtClient *client = client_owner(runtime);
    if (!client || client->profiler != profiler)
        return;
    arena_guard(profiler->arena, &profiler->failure, add_planes, runtime);
    trace_leave(client_trace(runtime));
    client->profiler = NULL;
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

/* XLA goes on with no profiler if making one failed. */

static PjrtError *start(ProfilerCommand *record)
{
    if (record->profiler)
        roster_each(start_client, record->profiler);
    return NULL;
}

static PjrtError *stop(ProfilerCommand *record)
{
    if (record->profiler)
        roster_each(stop_client, record->profiler);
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
