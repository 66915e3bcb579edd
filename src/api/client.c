/* plait.h: clients and events. */
#include "api/handles.h"

#include "base/arith.h"

#include <limits.h>

static Status create_client(const plait_client_options *given, Client **client, Error *error)
{
    plait_client_options known;
    TRY(api_read_options(given, &known, sizeof known, error));
    Allocator allocator = system_allocator;
    if (known.allocator)
        allocator =
            (Allocator){known.allocator->allocate, known.allocator->release, known.allocator->user};
    if (!allocator.allocate || !allocator.release)
        return fail(error, ERR_INVALID, "an allocator needs both of its functions");
    ClientOptions options = {.allocator = &allocator,
                             .devices = known.devices,
                             .engine = known.engine,
                             .threads = (int)clamp_i64(known.threads, INT_MIN, INT_MAX),
                             .cache_folder = known.cache_dir,
                             .compiler = known.compiler,
                             .isa = known.isa,
                             .dump_folder = known.dump_dir,
                             .explains_only = known.explains_only != 0,
                             .notices = {known.notice, known.notice_user}};
    options.timeout_seconds = (int)clamp_i64(known.timeout_seconds, INT_MIN, INT_MAX);
    if (known.joins_processes &&
        !comm_find_launcher(&options.process, &options.process_count, &(int){0}))
        return fail(
            error, ERR_INVALID,
            "there are no processes to join, since no launcher started this one; use mpirun");
    return client_create(&options, client, error);
}

plait_status plait_client_create(const plait_client_options *options, plait_client **client,
                                 plait_error *error)
{
    REQUIRE(client);
    Client *made = NULL;
    Error cause;
    Status status = create_client(options, &made, &cause);
    *client = (plait_client *)made;
    return api_finish(status, &cause, error);
}

void plait_client_destroy(plait_client *client)
{
    client_destroy((Client *)client);
}

void plait_client_cancel(plait_client *client)
{
    client_cancel((Client *)client);
}

int plait_device_count(const plait_client *client)
{
    return client_device_count((const Client *)client);
}

int plait_process(const plait_client *client)
{
    return client_topology((const Client *)client)->process;
}

int plait_device_process(const plait_client *client, int device)
{
    bool exists = device >= 0 && device < plait_device_count(client);
    return exists ? client_topology((const Client *)client)->processes[device] : -1;
}

const char *plait_device_kind(const plait_client *client, int device)
{
    bool exists = device >= 0 && device < plait_device_count(client);
    return exists ? client_device_kind((const Client *)client, device) : NULL;
}

void plait_free(plait_client *client, void *memory)
{
    if (memory)
        deallocate(client_allocator((Client *)client), memory);
}

int plait_event_is_ready(const plait_event *event)
{
    return event_is_ready((const Event *)event);
}

plait_status plait_event_wait(plait_event *event, plait_error *error)
{
    REQUIRE(event);
    Error cause;
    return api_finish(event_wait((Event *)event, &cause), &cause, error);
}

typedef struct Callback {
    plait_callback *function;
    void *user;
    const Allocator *allocator; /* that this came from, if any */
} Callback;

static void call_back(void *context, const Error *failure)
{
    Callback callback = *(Callback *)context;
    if (callback.allocator)
        deallocate(callback.allocator, context);
    plait_error error;
    if (failure)
        api_finish(failure->status, failure, &error);
    callback.function(callback.user, failure ? &error : NULL);
}

static Status add_callback(Event *event, plait_callback *function, void *user, Error *error)
{
    if (event_is_ready(event)) /* and so it calls back at once, with no need to allocate */
        return event_on_ready(event, call_back, &(Callback){function, user, NULL}, error);
    const Allocator *allocator = client_allocator(event_client(event));
    Callback *callback = allocate_zeroed(allocator, 1, sizeof *callback);
    if (!callback)
        return fail(error, ERR_NO_MEMORY, "out of memory adding a callback");
    *callback = (Callback){function, user, allocator};
    Status status = event_on_ready(event, call_back, callback, error);
    if (status != OK)
        deallocate(allocator, callback);
    return status;
}

plait_status plait_event_on_ready(plait_event *event, plait_callback *callback, void *user,
                                  plait_error *error)
{
    REQUIRE(event);
    REQUIRE(callback);
    Error cause;
    return api_finish(add_callback((Event *)event, callback, user, &cause), &cause, error);
}

void plait_event_destroy(plait_event *event)
{
    event_release((Event *)event);
}
