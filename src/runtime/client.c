#include "backend/disk_cache.h"
#include "backend/host.h"
#include "backend/stand_in.h"
#include "base/arith.h"
#include "runtime/roster.h"
#include "runtime/settings.h"
#include "runtime/tune.h"
#include "trace/recorder.h"

/* Handing work to a stream's thread and hearing back takes two wake-ups, about 0.1 ms. That pays
 * as soon as the caller has a core or another device to go on with. If one device computes on every
 * core, the caller could only go on at its expense, so only work long enough to overlap the
 * caller's waits for input is handed over. */
enum { SHORT_NANOSECONDS = 100000, SHORT_WITHOUT_SPARE_CORE_NANOSECONDS = 20000000 };

typedef struct Opening {
    Client *client;
    const ClientOptions *options;
    Error *error;
} Opening;

static void tell(const Client *client, const char *message)
{
    if (message && client->notices.receive)
        client->notices.receive(client->notices.user, message);
}

static Status open_matmuls(Executor *executor, const Settings *settings, Error *error)
{
    const Client *client = executor->client;
    MatmulContext context = {.target = client->compile_options.target};
    context.library = client->backend->matmul_library
                          ? client->backend->matmul_library(executor->device)
                          : client->backend->typical_library;
    if (settings->autotunes && client->backend->describe)
        context.tuner = tuner_create(client->arena, executor, settings->cache_folder);
    return matmul_cache_create(&client->allocator, &context, MATMUL_CACHE_CAPACITY,
                               &executor->matmuls, error);
}

static Status open_executor(Client *client, const Settings *settings, Error *error)
{
    Executor *executor = &client->executors[client->executor_count];
    executor->client = client;
    executor->index = client_topology(client)->first_device + client->executor_count;
    executor->threads = (int)max_i64(settings->threads / settings->device_count, 1);
    executor->tracer = (Tracer){client->trace, executor->index};
    DeviceOptions options = {.allocator = &client->allocator,
                             .tracer = executor->tracer,
                             .target = client->compile_options.target,
                             .threads = executor->threads,
                             .compiler_jobs = (int)min_i64(settings->threads, settings->cores),
                             .compiler_seconds = settings->compiler_seconds,
                             .index = client->executor_count,
                             .first = client->executors[0].device,
                             .compiler = settings->compiler,
                             .cache_folder = settings->cache_folder,
                             .is_compiler_optional = settings->engine == ENGINE_AUTO};
    TRY(client->backend->open(&options, &executor->device, error));
    executor->pool = (Pool){
        .allocator = &client->allocator, .backend = client->backend, .device = executor->device};
    client->executor_count++;
    if (client->backend->caveat && executor == client->executors)
        tell(client, client->backend->caveat(executor->device));
    TRY(stream_start(executor, error));
    return open_matmuls(executor, settings, error);
}

static Status find_target(Client *client, const char *isa, bool explains_only, Error *error)
{
    const Backend *real = client->backend;
    Status status = real->find_target(isa, &client->compile_options.target, error);
    if (!explains_only || !real->typical_target)
        return status;
    Backend stand_in = stand_in_for(real);
    client->backend = COPY_ARRAY(client->arena, &stand_in, 1);
    if (status != ERR_UNSUPPORTED)
        return status;
    client->compile_options.target = *real->typical_target;
    tell(client,
         arena_printf(client->arena, "Assuming a typical device, since %s.", error->message));
    return OK;
}

static Status open_comm(Client *client, const ClientOptions *given, const Settings *settings,
                        Error *error)
{
    CommOptions options = {.allocator = &client->allocator,
                           .device_count = settings->device_count,
                           .device_kind = settings->backend->name,
                           .has_spare_cores = max_i64(settings->threads, settings->device_count) <=
                                              settings->own_cores,
                           .timeout_seconds = settings->timeout_seconds,
                           .process = given->process,
                           .process_count = given->process_count};
    return comm_open(&options, &client->comm, error);
}

static Status open_client(void *context)
{
    const Opening *opening = context;
    Client *client = opening->client;
    Settings settings;
    TRY(settings_resolve(client->arena, opening->options, &settings, opening->error));
    client->backend = settings.backend;
    client->cache_folder = settings.cache_folder;
    client->compile_options = (CompileOptions){.allocator = &client->allocator,
                                               .engine = settings.engine,
                                               .stores_scores = settings.stores_scores,
                                               .dump_folder = settings.dump_folder};
    TRY(find_target(client, settings.isa, opening->options->explains_only, opening->error));
    tell(client, disk_cache_distrust(client->arena, settings.cache_folder));
    bool can_overlap = settings.device_count > 1 || settings.threads < settings.cores;
    client->short_nanoseconds =
        can_overlap ? SHORT_NANOSECONDS : SHORT_WITHOUT_SPARE_CORE_NANOSECONDS;
    TRY(open_comm(client, opening->options, &settings, opening->error));
    TRY(trace_create(&client->allocator, settings.backend->name,
                     client_topology(client)->first_device, settings.device_count, &client->trace,
                     opening->error));
    client->executors = NEW_ARRAY(client->arena, Executor, settings.device_count);
    while (client->executor_count < settings.device_count)
        TRY(open_executor(client, &settings, opening->error));
    TRY(client_trace_to(client, settings.trace_path, opening->error));
    return roster_join(client, opening->error);
}

Status client_create(const ClientOptions *options, Client **result, Error *error)
{
    const ClientOptions defaults = {0};
    options = options ? options : &defaults;
    const Allocator *allocator = options->allocator ? options->allocator : &system_allocator;
    Client *client = allocate_zeroed(allocator, 1, sizeof *client);
    if (!client)
        return fail(error, ERR_NO_MEMORY, "out of memory making a client");
    client->owner = options->owner;
    client->handlers = options->handlers;
    client->notices = options->notices;
    client->explains_only = options->explains_only;
    client->allocator = *allocator;
    client->calls_back_in_child = options->calls_back_in_child;
    client->records.allocator = &client->allocator;
    pthread_mutex_init(&client->lock, NULL);
    pthread_cond_init(&client->progress, NULL);
    events_init(client);
    client->arena = arena_create(&client->allocator);
    FloatMode mode; /* which the threads of a driver or of MPI would inherit */
    float_mode_enter(&mode);
    Status status = client->arena ? arena_guard(client->arena, error, open_client,
                                                &(Opening){client, options, error})
                                  : fail(error, ERR_NO_MEMORY, "out of memory making a client");
    float_mode_leave(&mode);
    if (status == OK)
        *result = client;
    else
        client_destroy(client);
    return status;
}

void client_destroy(Client *client)
{
    if (!client)
        return;
    roster_leave(client);
    if (!client->comm || client_topology(client)->process_count == 1)
        client_cancel(client);
    for (int at = 0; at < client->executor_count; at++)
        stream_stop(&client->executors[at]);
    client_save_trace(client);
    comm_close(client->comm);
    for (int at = 0; at < client->executor_count; at++) {
        matmul_cache_destroy(client->executors[at].matmuls);
        pool_clear(&client->executors[at].pool);
        client->backend->close(client->executors[at].device);
    }
    trace_destroy(client->trace);
    records_clear(&client->records);
    pthread_cond_destroy(&client->progress);
    pthread_mutex_destroy(&client->lock);
    arena_destroy(client->arena);
    Allocator allocator = client->allocator;
    deallocate(&allocator, client);
}

void client_cancel(Client *client)
{
    for (int at = 0; at < client->executor_count; at++)
        atomic_fetch_add(&client->executors[at].cancellations, 1);
    atomic_fetch_add(&client->compile_cancellations, 1);
}

Status client_check_listed(const Client *client, int device, Error *error)
{
    if (device >= 0 && device < client_device_count(client))
        return OK;
    return fail(error, ERR_INVALID, "there is no device %d: the client has %d", device,
                client_device_count(client));
}

Status client_check_device(const Client *client, int device, Error *error)
{
    TRY(client_check_listed(client, device, error));
    if (client_owns_device(client, device))
        return OK;
    return fail(error, ERR_INVALID, "device %d belongs to process %d", device,
                client_topology(client)->processes[device]);
}

bool client_owns_device(const Client *client, int device)
{
    int first = client_topology(client)->first_device;
    return device >= first && device < first + client->executor_count;
}

Executor *client_executor(const Client *client, int device)
{
    int first = client_topology(client)->first_device;
    return client_owns_device(client, device) ? &client->executors[device - first] : NULL;
}

const Topology *client_topology(const Client *client)
{
    return comm_topology(client->comm);
}

int client_device_count(const Client *client)
{
    return client_topology(client)->device_count;
}

const char *client_device_kind(const Client *client, int device)
{
    (void)device; /* processes with different kinds refuse to join */
    return client->backend->name;
}

void client_describe_device(const Client *client, Text *text)
{
    if (client->backend->describe)
        client->backend->describe(client->executors->device, text);
}

const char *client_cache_folder(const Client *client)
{
    return client->cache_folder;
}

bool client_has_host_memory(const Client *client)
{
    return client->backend->has_host_memory;
}

int client_thread_count(const Client *client, int device)
{
    return client_executor(client, device)->threads;
}

void *client_owner(const Client *client)
{
    return client->owner;
}

const Allocator *client_allocator(const Client *client)
{
    return &client->allocator;
}

const CompileOptions *client_compile_options(const Client *client)
{
    return &client->compile_options;
}

Cancellation client_compile_cancellation(const Client *client)
{
    return cancellation_from_now(&client->compile_cancellations);
}

DeviceStatistics client_device_statistics(Client *client, int device)
{
    const Executor *executor = client_executor(client, device);
    KernelCounts kernels = client->backend->count_kernels(executor->device);
    MatmulCounts plans = matmul_cache_counts(executor->matmuls);
    client_lock(client);
    DeviceStatistics statistics = {.bytes_in_use = executor->pool.used_bytes,
                                   .peak_bytes_in_use = executor->pool.peak_used_bytes,
                                   .bytes_pooled = executor->pool.free_bytes,
                                   .allocations = executor->pool.allocations,
                                   .kernels_loaded = kernels.loaded,
                                   .kernels_compiled = kernels.compiled,
                                   .kernels_from_disk = kernels.from_disk,
                                   .matmul_plans_cached = plans.cached,
                                   .matmul_plans_built = plans.built};
    client_unlock(client);
    return statistics;
}
