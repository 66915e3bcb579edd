#include "pjrt/plugin.h"

#include <inttypes.h>

#define PLATFORM "plait"

typedef struct Creation {
    Arena *arena;
    const ClientCreate *request;
    PjrtClient *client;
    Error error;
} Creation;

static Status check_single_process(const ClientCreate *request, Error *error)
{
    for (size_t i = 0; i < request->option_count; i++) {
        const NamedValue *option = &request->options[i];
        if (pjrt_string_is(option->name, "num_nodes") && option->kind == VALUE_INT64 &&
            option->integer > 1)
            return fail(error, ERR_UNSUPPORTED,
                        "Plait runs in a single process, and jax.distributed has %" PRId64,
                        option->integer);
    }
    return OK;
}

/* The Python package passes addresses as integer options. Gives NULL if there is no such option. */
static const void *find_address(const ClientCreate *request, const char *name)
{
    for (size_t i = 0; i < request->option_count; i++) {
        const NamedValue *option = &request->options[i];
        if (pjrt_string_is(option->name, name) && option->kind == VALUE_INT64)
            return option->chars;
    }
    return NULL;
}

static ClientOptions read_options(const ClientCreate *request, PjrtClient *owner)
{
    ClientOptions options = {.owner = owner,
                             .explains_only = find_address(request, "explains_only") != NULL};
    const HandlerRegistry *registry = find_address(request, "handler_registry");
    if (registry)
        options.handlers = *registry;
    const void *function = find_address(request, "notice_function"); /* PJRT has no way to warn */
    memcpy(&options.notices.receive, &function, sizeof function);
    return options;
}

static void add_device(PjrtClient *client, int id)
{
    Arena *arena = client->arena;
    PjrtDevice *device = client->devices[id] = NEW(arena, PjrtDevice);
    device->client = client;
    device->id = id;
    device->short_name = arena_printf(arena, PLATFORM ":%d", id);
    device->name = arena_printf(arena, "PlaitDevice(id=%d, kind=%s)", id,
                                client_device_kind(client->runtime, id));
    client->memories[id] = NEW(arena, PjrtMemory);
    client->memories[id]->device = device;
}

static Status create(void *context)
{
    Creation *c = context;
    TRY(check_single_process(c->request, &c->error));
    PjrtClient *client = c->client = NEW(c->arena, PjrtClient);
    client->arena = c->arena;
    ClientOptions options = read_options(c->request, client);
    TRY(client_create(&options, &client->runtime, &c->error));
    client->device_count = client_device_count(client->runtime);
    client->devices = NEW_ARRAY(c->arena, PjrtDevice *, client->device_count);
    client->memories = NEW_ARRAY(c->arena, PjrtMemory *, client->device_count);
    for (int id = 0; id < client->device_count; id++)
        add_device(client, id);
    return OK;
}

PjrtError *pjrt_client_create(ClientCreate *record)
{
    Creation c = {.arena = arena_create(&system_allocator), .request = record};
    if (!c.arena)
        return pjrt_fail(ERR_NO_MEMORY, "out of memory");
    if (arena_guard(c.arena, &c.error, create, &c) != OK) {
        client_destroy(c.client ? c.client->runtime : NULL);
        arena_destroy(c.arena);
        return pjrt_error_from(&c.error);
    }
    record->client = c.client;
    return NULL;
}

PjrtError *pjrt_client_destroy(Command *record)
{
    PjrtClient *client = record->self;
    if (client) {
        client_destroy(client->runtime);
        arena_destroy(client->arena);
    }
    return NULL;
}

PjrtError *pjrt_client_platform_name(StringQuery *record)
{
    record->answer = pjrt_string(PLATFORM);
    return NULL;
}

PjrtError *pjrt_client_platform_version(StringQuery *record)
{
    record->answer = pjrt_string("Plait " PLAIT_VERSION_TEXT);
    return NULL;
}

PjrtError *pjrt_process_index(IntQuery *record)
{
    record->answer = 0;
    return NULL;
}

PjrtError *pjrt_client_devices(ListQuery *record)
{
    const PjrtClient *client = record->self;
    record->answer = (List){client->devices, (size_t)client->device_count};
    return NULL;
}

PjrtError *pjrt_client_memories(ListQuery *record)
{
    const PjrtClient *client = record->self;
    record->answer = (List){client->memories, (size_t)client->device_count};
    return NULL;
}

PjrtError *pjrt_client_lookup_device(LookupDevice *record)
{
    const PjrtClient *client = record->client;
    if (record->id < 0 || record->id >= client->device_count)
        return pjrt_fail(ERR_INVALID, "there is no device %d among Plait's %d", record->id,
                         client->device_count);
    record->device = client->devices[record->id];
    return NULL;
}
