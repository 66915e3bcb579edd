#include "pjrt/plugin.h"

#define PLATFORM "plait"

typedef struct Creation {
    Arena *arena;
    const ClientCreate *request;
    PjrtClient *client;
    Error error;
} Creation;

/* An absent option reads as 0, and so as NULL: the Python package passes addresses as integers. */
static NamedValue find_option(const ClientCreate *request, const char *name)
{
    for (size_t i = 0; i < request->option_count; i++) {
        const NamedValue *option = &request->options[i];
        if (pjrt_string_is(option->name, name) && option->kind == VALUE_INT64)
            return *option;
    }
    return (NamedValue){.integer = 0};
}

static ClientOptions read_options(const ClientCreate *request, PjrtClient *owner)
{
    ClientOptions options = {.owner = owner,
                             .calls_back_in_child = true,
                             .explains_only = find_option(request, "explains_only").integer};
    if (!options.explains_only) {
        options.process = (int)find_option(request, "node_id").integer;
        options.process_count = (int)find_option(request, "num_nodes").integer;
    }
    const void *registry = find_option(request, "handler_registry").chars;
    if (registry)
        options.handlers = *(const HandlerRegistry *)registry;
    const void *function =
        find_option(request, "notice_function").chars; /* PJRT has no way to warn */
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
    device->memories = client->memories + (size_t)id * (size_t)client->memory_kind_count;
    for (int kind = 0; kind < client->memory_kind_count; kind++) {
        device->memories[kind] = NEW(arena, PjrtMemory);
        *device->memories[kind] = (PjrtMemory){.device = device, .kind = (MemoryKind)kind};
    }
    client->own_device_count += client_owns_device(client->runtime, id);
}

static Status create(void *context)
{
    Creation *c = context;
    PjrtClient *client = c->client = NEW(c->arena, PjrtClient);
    client->arena = c->arena;
    ClientOptions options = read_options(c->request, client);
    TRY(client_create(&options, &client->runtime, &c->error));
    client->topology = client_topology(client->runtime);
    int count = client->topology->device_count;
    client->memory_kind_count = client_has_host_memory(client->runtime) ? MEMORY_KINDS : 1;
    client->devices = NEW_ARRAY(c->arena, PjrtDevice *, count);
    client->memories = NEW_ARRAY(c->arena, PjrtMemory *, count * client->memory_kind_count);
    for (int id = 0; id < count; id++)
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

PjrtError *pjrt_client_process(IntQuery *record)
{
    const PjrtClient *client = record->self;
    record->answer = client->topology->process;
    return NULL;
}

PjrtError *pjrt_client_devices(ListQuery *record)
{
    const PjrtClient *client = record->self;
    record->answer = (List){client->devices, (size_t)client->topology->device_count};
    return NULL;
}

PjrtError *pjrt_client_own_devices(ListQuery *record)
{
    const PjrtClient *client = record->self;
    record->answer =
        (List){client->devices + client->topology->first_device, (size_t)client->own_device_count};
    return NULL;
}

PjrtError *pjrt_client_memories(ListQuery *record)
{
    const PjrtClient *client = record->self;
    record->answer = (List){client->devices[client->topology->first_device]->memories,
                            (size_t)client->own_device_count * (size_t)client->memory_kind_count};
    return NULL;
}

static PjrtError *look_up(LookupDevice *record, int first, int count)
{
    if (record->id < 0 || record->id >= count)
        return pjrt_fail(ERR_INVALID, "there is no device %d among Plait's %d", record->id, count);
    record->device = record->client->devices[first + record->id];
    return NULL;
}

PjrtError *pjrt_client_lookup_device(LookupDevice *record)
{
    return look_up(record, 0, record->client->topology->device_count);
}

PjrtError *pjrt_client_lookup_own_device(LookupDevice *record)
{
    const PjrtClient *client = record->client;
    return look_up(record, client->topology->first_device, client->own_device_count);
}
