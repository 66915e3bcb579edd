/* Loading executables. Compiling them is in build.c, and running them in run.c. */
#include "backend/host.h"
#include "base/arith.h"
#include "runtime/member.h"

#include <inttypes.h>
#include <string.h>

/* Keeps one thread's scratch off the cache lines that its neighbour's prefetcher takes. */
enum { SCRATCH_GAP = 2 * BUFFER_ALIGNMENT };

typedef struct Loading {
    Client *client;
    const Program *program;
    Digest source;
    DeviceList devices;
    Error *error;
    Executable *executable; /* set once it can be released */
} Loading;

static Status check_stages_exist(const Pipeline *pipeline, int device_count, Error *error)
{
    FOR_EACH (routine, pipeline->routines)
        for (int at = 0; routine.stage && at < routine.home->size; at++)
            if (routine.home->devices[at] >= device_count)
                return fail(error, ERR_INVALID,
                            "stage `%s` is on device %d, and the devices go from 0 to %d",
                            routine.stage, routine.home->devices[at], device_count - 1);
    return OK;
}

/* Gives the list a life in the arena, and its default. */
static Status settle_devices(Arena *arena, Loading *loading)
{
    int needed = program_device_count(loading->program), had = client_device_count(loading->client);
    DeviceList given = loading->devices;
    if (loading->client->explains_only && !given.count)
        had = (int)max_i64(had, needed);
    if (loading->program->pipeline)
        TRY(check_stages_exist(loading->program->pipeline, given.count ? given.count : had,
                               loading->error));
    if (!given.count && needed > had)
        return fail(loading->error, ERR_INVALID,
                    "the program runs on %d devices, and there %s %d; ask for more, as in "
                    "PLAIT_DEVICES=cpu:%d, or start several processes with mpirun",
                    needed, had == 1 ? "is" : "are", had, needed);
    if (given.count && needed > 1 && given.count != needed)
        return fail(loading->error, ERR_INVALID, "the program runs on %d devices, not %d", needed,
                    given.count);
    int count = given.count ? given.count : needed, *devices = NEW_ARRAY(arena, int, count);
    bool *is_listed = NEW_ARRAY(arena, bool, had);
    for (int at = 0; at < count; at++) {
        devices[at] = given.count ? given.items[at] : at;
        if (given.count)
            TRY(client_check_listed(loading->client, devices[at], loading->error));
        if (is_listed[devices[at]])
            return fail(loading->error, ERR_INVALID, "device %d is listed twice", devices[at]);
        is_listed[devices[at]] = true;
    }
    loading->devices = (DeviceList){devices, count};
    return OK;
}

static Status check_signature(const Program *program, Error *error)
{
    FOR_EACH (argument, program->arguments)
        if (argument.type.element == ELEMENT_TUPLE)
            return fail(error, ERR_UNSUPPORTED, "argument %d of main is a tuple", argument_at);
    FOR_EACH (result, program->results)
        if (result.type.element == ELEMENT_TUPLE)
            return fail(error, ERR_UNSUPPORTED, "result %d of main is a tuple", result_at);
    return OK;
}

static Digest fingerprint_of(Arena *arena, const Loading *loading)
{
    const Target *target = &loading->program->target;
    Text text = {.arena = arena};
    text_printf(&text, "%s %s %d %s %d %" PRId64 " %" PRId64 " %" PRId64, PLAIT_VERSION_TEXT,
                loading->source.hex, loading->client->compile_options.engine,
                loading->client->backend->name, target->isa, target->l1_bytes, target->l2_bytes,
                target->l3_bytes);
    text_add(&text, loading->client->compile_options.stores_scores ? " unfused" : "");
    for (int at = 0; at < loading->devices.count; at++)
        text_printf(&text, " %d", loading->devices.items[at]);
    if (program_device_count(loading->program) > 1)
        text_printf(&text, " %d replicas", loading->program->distribution.replicas);
    text_add(&text, transport_name(loading->program->transport));
    FOR_EACH (collective, loading->program->collectives)
        text_add(&text, transport_name(collective.transport));
    return digest_bytes(text.chars, text.length);
}

static void lay_out_memory(Arena *arena, Executable *executable)
{
    const Program *program = executable->program;
    executable->share = share_with_constants(arena, program, 0);
    int64_t scratch_bytes = 0;
    FOR_EACH (kernel, program->kernels)
        scratch_bytes = max_i64(scratch_bytes, kernel.scratch_bytes);
    executable->scratch_stride =
        scratch_bytes ? round_up(scratch_bytes, BUFFER_ALIGNMENT) + SCRATCH_GAP : 0;
}

static Status describe_executable(void *context)
{
    Loading *loading = context;
    const Program *program = loading->program;
    Arena *arena = program->module->arena;
    TRY(settle_devices(arena, loading));
    DeviceList devices = loading->devices;
    TRY(check_signature(program, loading->error));
    Executable *executable = NEW(arena, Executable);
    *executable = (Executable){
        .client = loading->client,
        .program = program,
        .references = 1,
        .serial = ++loading->client->executables,
        .devices = devices,
        .own_devices = NEW_ARRAY(arena, int, devices.count),
        .placements = NEW_ARRAY(arena, Placement, devices.count),
        .fingerprint = fingerprint_of(arena, loading),
        .report = report_of(arena, program),
    };
    lay_out_memory(arena, executable);
    lay_out_flights(arena, executable);
    add_placements(arena, executable);
    loading->executable = executable;
    return OK;
}

/* A `main` that was compiled has left each of its foreign calls to a function of its own. */
static Status bind_foreign_calls(void *context)
{
    const Loading *loading = context;
    const Module *module = loading->program->module;
    const Function *compiled = module_function(module, "main");
    FOR_EACH (step, loading->program->steps)
        if (step.function == compiled)
            compiled = NULL;
    Executable *executable = loading->executable;
    Caller caller = {.allocator = &loading->client->allocator,
                     .registry = &loading->client->handlers,
                     .device = loading->devices.items[0]};
    FOR_EACH (function, module->functions)
        if (function != compiled)
            TRY(call_sites_bind(module->arena, &executable->call_sites, function->body, &caller,
                                loading->error));
    survey_executable(module->arena, executable);
    return OK;
}

Status executable_load(Client *client, const Program *program, Digest source, DeviceList devices,
                       Executable **executable, Error *error)
{
    return executable_load_with(client, program, source, devices, NULL, executable, error);
}

Status executable_load_with(Client *client, const Program *program, Digest source,
                            DeviceList devices, MatmulCache *matmuls, Executable **executable,
                            Error *error)
{
    Loading loading = {.client = client,
                       .program = program,
                       .source = source,

                       .devices = devices,
                       .error = error};
    Status status = arena_guard(program->module->arena, error, describe_executable, &loading);
    if (status != OK) {
        arena_destroy(program->module->arena);
        return status;
    }
    if (matmuls && loading.executable->placement_count)
        loading.executable->placements->matmuls = matmuls;
    status = arena_guard(program->module->arena, error, bind_foreign_calls, &loading);
    for (int at = 0; at < loading.executable->placement_count && status == OK; at++)
        status = placement_load(loading.executable, &loading.executable->placements[at], error);
    if (status == OK)
        *executable = loading.executable;
    else
        executable_release(loading.executable);
    return status;
}

Executable *executable_retain(Executable *executable)
{
    atomic_fetch_add_explicit(&executable->references, 1, memory_order_relaxed);
    return executable;
}

void executable_release(Executable *executable)
{
    if (!executable || atomic_fetch_sub(&executable->references, 1) > 1)
        return;
    for (int at = 0; at < executable->placement_count; at++)
        placement_unload(executable, &executable->placements[at]);
    call_sites_release(&executable->call_sites);
    arena_destroy(executable->program->module->arena);
}

const Program *executable_program(const Executable *executable)
{
    return executable->program;
}

DeviceList executable_devices(const Executable *executable)
{
    return executable->devices;
}

DeviceList executable_own_devices(const Executable *executable)
{
    return (DeviceList){executable->own_devices, executable->placement_count};
}

Client *executable_client(const Executable *executable)
{
    return executable->client;
}

const Recipe *executable_recipe(const Executable *executable)
{
    return &executable->recipe;
}

const char *executable_fingerprint(const Executable *executable)
{
    return executable->fingerprint.hex;
}

const Report *executable_report(const Executable *executable)
{
    return &executable->report;
}

typedef struct Explaining {
    Text text;
    const Program *program;
    ExplainFormat format;
} Explaining;

static Status write_explanation(void *context)
{
    Explaining *explaining = context;
    explain_program(&explaining->text, explaining->program, explaining->format);
    return OK;
}

Status executable_explain(const Executable *executable, ExplainFormat format, char **text,
                          Error *error)
{
    const Allocator *allocator = &executable->client->allocator;
    Arena *arena = arena_create(allocator);
    if (!arena)
        return fail(error, ERR_NO_MEMORY, "out of memory explaining a program");
    Explaining explaining = {{.arena = arena}, executable->program, format};
    FloatMode mode; /* shares and rates are worked out in floats */
    float_mode_enter(&mode);
    Status status = arena_guard(arena, error, write_explanation, &explaining);
    float_mode_leave(&mode);
    if (status == OK) {
        *text = allocate_aligned(allocator, explaining.text.length + 1, 1);
        if (*text)
            memcpy(*text, text_string(&explaining.text), explaining.text.length + 1);
        else
            status = fail(error, ERR_NO_MEMORY, "out of memory explaining a program");
    }
    arena_destroy(arena);
    return status;
}
