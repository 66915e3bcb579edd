/* From a recipe to a loaded executable: with kernels, or if none can be had, without. */
#include "backend/host.h"
#include "read/read.h"
#include "runtime/loaded.h"

#include <stdio.h>
#include <string.h>

typedef struct Reading {
    Arena *arena;
    Recipe recipe;
    const Topology *topology;
    Processes *processes;
    Module *module;
    Error *error;
} Reading;

static Processes processes_of(Arena *arena, const Topology *topology, DeviceList devices)
{
    if (!devices.count)
        return (Processes){topology->processes, topology->device_count};
    int *items = NEW_ARRAY(arena, int, devices.count);
    FOR_EACH (device, devices)
        items[device_at] = topology->processes[device];
    return (Processes){items, devices.count};
}

static Status read_program(void *context)
{
    Reading *r = context;
    r->recipe = recipe_copy(r->arena, &r->recipe);
    *r->processes = processes_of(r->arena, r->topology, r->recipe.devices);
    Bytes program = r->recipe.program;
    return read_module(r->arena, r->recipe.name, program.data, program.size, &r->module, r->error);
}

Status executable_build_with(Client *client, const Recipe *recipe, CompileOptions options,
                             Cancellation cancellation, Executable **executable, Error *error)
{
    Reading reading = {arena_create(&client->allocator),
                       *recipe,
                       client_topology(client),
                       &options.processes,
                       NULL,
                       error};
    if (!reading.arena)
        return fail(error, ERR_NO_MEMORY, "out of memory reading %s", recipe->name);
    arena_watch(reading.arena, cancellation);
    const Program *program = NULL;
    int64_t start = trace_begin(options.tracer);
    Status status = arena_guard(reading.arena, error, read_program, &reading);
    trace_end(options.tracer, TRACK_COMPILES, start, "read", "bytes",
              (int64_t)recipe->program.size);
    if (status == OK)
        status = compile_module(reading.module, &options, &program, error);
    if (status != OK) {
        arena_destroy(reading.arena);
        return status;
    }
    Digest source = digest_bytes(recipe->program.data, recipe->program.size);
    start = trace_begin(options.tracer);
    TRY(executable_load_with(client, program, source, recipe->devices, options.matmuls, executable,
                             error));
    trace_end(options.tracer, TRACK_COMPILES, start, "load", NULL, 0);
    arena_watch(reading.arena, (Cancellation){0});
    (*executable)->recipe = reading.recipe;
    return OK;
}

static void tell_of_no_compiler(Client *client, const char *cause)
{
    if (!client->notices.receive || atomic_exchange(&client->has_told_of_no_compiler, true))
        return;
    char message[2 * sizeof(Error)];
    snprintf(message, sizeof message,
             "Plait cannot compile kernels, so it runs programs in its evaluator, which is right "
             "but far slower. To get its speed back, install gcc or clang, or set PLAIT_CC to one "
             "that works. The cause: %.*s",
             (int)strcspn(cause, "\n"), cause);
    client->notices.receive(client->notices.user, message);
}

static Status build(Client *client, const Recipe *recipe, Executable **executable, Error *error)
{
    Cancellation cancellation = client_compile_cancellation(client);
    CompileOptions options = client->compile_options;
    options.replicas = recipe->replicas;
    options.partitions = recipe->partitions;
    const Executor *first = NULL;
    FOR_EACH (device, recipe->devices) {
        TRY(client_check_listed(client, device, error));
        first = first ? first : client_executor(client, device);
    }
    options.matmuls = (first ? first : client->executors)->matmuls;
    options.tracer = (first ? first : client->executors)->tracer;
    int64_t start = trace_begin(options.tracer);
    Status status = executable_build_with(client, recipe, options, cancellation, executable, error);
    if (status == ERR_NO_COMPILER) {
        tell_of_no_compiler(client, error->message);
        /* The passes have rewritten the module, so it is read again. */
        options.lacks_compiler = true;
        status = executable_build_with(client, recipe, options, cancellation, executable, error);
    }
    observe_compile(options.tracer, status == OK ? *executable : NULL, start);
    return status;
}

Status executable_build(Client *client, const Recipe *recipe, Executable **executable, Error *error)
{
    /* Reading and folding constants round, and must do so as a run would. */
    FloatMode mode;
    float_mode_enter(&mode);
    client->compiles++;
    Status status = build(client, recipe, executable, error);
    client->compiles--;
    float_mode_leave(&mode);
    return status;
}

Status executable_compile(Client *client, const char *name, const void *bytes, size_t size,
                          DeviceList devices, Executable **executable, Error *error)
{
    Recipe recipe = {.name = name, .program = {bytes, size}, .devices = devices};
    return executable_build(client, &recipe, executable, error);
}
