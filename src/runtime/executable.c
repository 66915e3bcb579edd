/* Loading executables. Compiling them is in build.c, and running them in run.c. */
#include "base/arith.h"
#include "runtime/interpret.h"
#include "runtime/member.h"

#include <inttypes.h>
#include <string.h>

/* Rough costs, which decide only which thread makes an executable's first run. */
enum {
    CYCLES_PER_NANOSECOND = 3,
    COPIED_BYTES_PER_NANOSECOND = 8,
    EVALUATED_ELEMENT_NANOSECONDS = 20,
    UNTIMED_NANOSECONDS = 10000,
};
#define UNKNOWN_NANOSECONDS (INT64_C(1) << 60)

/* An evaluation that is any longer gains little from being kept, and would hold much memory. */
enum { MOST_KEPT_NANOSECONDS = 200000 };

/* Keeps one thread's scratch off the cache lines that its neighbour's prefetcher takes. */
enum { SCRATCH_GAP = 2 * BUFFER_ALIGNMENT };

static int64_t evaluation_nanoseconds(const Step *step)
{
    int64_t elements = 0;
    FOR_EACH (node, step->nodes) {
        if (node->op == OP_WHILE || node->op == OP_CASE || node->op == OP_IF || node->op == OP_CALL)
            return UNKNOWN_NANOSECONDS;
        FOR_EACH (value, node->operands)
            elements = min_i64(elements + type_count(value->type), MAX_ELEMENTS);
        FOR_EACH (value, node->results)
            elements = min_i64(elements + type_count(value->type), MAX_ELEMENTS);
    }
    return elements * EVALUATED_ELEMENT_NANOSECONDS;
}

static int64_t moved_bytes(const Program *program, const Step *step)
{
    int64_t bytes = 0;
    FOR_EACH (slot, step->slots)
        bytes = min_i64(bytes + program->slots.items[slot].bytes, UNKNOWN_NANOSECONDS);
    return bytes;
}

/* Whether a device could block anywhere but at a wait of the outermost steps. */
static bool blocks_within(const Steps *steps, bool is_outermost)
{
    FOR_EACH (step, *steps) {
        if ((step.kind == STEP_WAIT && !is_outermost) ||
            (step.kind == STEP_EVALUATE && step_communications(&step)))
            return true;
        FOR_EACH (body, step.bodies)
            if (blocks_within(&body, false))
                return true;
    }
    return false;
}

/* Finds the widest step, and estimates how long the steps take on one core. */
static int64_t survey_steps(Executable *executable, const Steps *steps)
{
    const Program *program = executable->program;
    int64_t total = 0;
    FOR_EACH (step, *steps) {
        executable->widest_step = (int)max_i64(executable->widest_step, step.slots.count);
        const Node *call = step.kind == STEP_EVALUATE ? only_foreign_call(&step) : NULL;
        if (call)
            executable->widest_step =
                (int)max_i64(executable->widest_step, call->operands.count + call->results.count);
        int64_t time = 0;
        FOR_EACH (body, step.bodies)
            time = max_i64(time, survey_steps(executable, &body));
        if (step.kind == STEP_LAUNCH)
            time = program->kernels.items[step.kernel].work / CYCLES_PER_NANOSECOND;
        else if (step.kind == STEP_COPY)
            time = program->slots.items[step.slots.items[0]].bytes / COPIED_BYTES_PER_NANOSECOND;
        else if (step.kind == STEP_START)
            time = moved_bytes(program, &step) / COPIED_BYTES_PER_NANOSECOND;
        else if (step.kind == STEP_EVALUATE)
            time = evaluation_nanoseconds(&step);
        else if (step.kind == STEP_WHILE || step.kind == STEP_MATMUL)
            time = UNKNOWN_NANOSECONDS;
        total = min_i64(total + time, UNKNOWN_NANOSECONDS);
    }
    return total;
}

typedef struct Loading {
    Client *client;
    const Program *program;
    Digest source;
    DeviceList devices;
    Error *error;
    Executable *executable; /* set once it can be released */
    int64_t constant_bytes;
} Loading;

/* Gives the list a life in the arena, and its default. */
static Status settle_devices(Arena *arena, Loading *loading)
{
    int needed = program_device_count(loading->program), had = client_device_count(loading->client);
    DeviceList given = loading->devices;
    if (loading->client->explains_only && !given.count)
        had = (int)max_i64(had, needed);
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

static void lay_out_memory(Arena *arena, Loading *loading, Executable *executable)
{
    const Program *program = loading->program;
    executable->constant_offsets = NEW_ARRAY(arena, int64_t, program->slots.count);
    FOR_EACH (slot, program->slots) {
        if (slot.kind != SLOT_CONSTANT)
            continue;
        executable->constant_offsets[slot_at] = loading->constant_bytes;
        /* The sum saturates far above what can be allocated. */
        loading->constant_bytes = min_i64(
            loading->constant_bytes + round_up(slot.bytes, BUFFER_ALIGNMENT), INT64_MAX / 2);
    }
    int64_t scratch_bytes = 0;
    FOR_EACH (kernel, program->kernels)
        scratch_bytes = max_i64(scratch_bytes, kernel.scratch_bytes);
    executable->scratch_offset = round_up(program->temporary_bytes, BUFFER_ALIGNMENT);
    executable->scratch_stride =
        scratch_bytes ? round_up(scratch_bytes, BUFFER_ALIGNMENT) + SCRATCH_GAP : 0;
}

static bool borrows_code(const Executable *executable, const Placement *placement)
{
    return executable->client->backend->shares_kernels && placement != executable->placements;
}

/* The device whose cache has the placement's kernels. */
static Device *code_holder(const Client *client, const Placement *placement)
{
    return (client->backend->shares_kernels ? client->executors : placement->executor)->device;
}

static void add_placements(Arena *arena, Executable *executable, int64_t nanoseconds)
{
    const Program *program = executable->program;
    FOR_EACH (device, executable->devices) {
        Executor *executor = client_executor(executable->client, device);
        if (!executor)
            continue;
        executable->own_devices[executable->placement_count] = device;
        Placement *placement = &executable->placements[executable->placement_count++];
        placement->executor = executor;
        placement->place = program_device_count(program) > 1 ? device_at : 0;
        placement->code = borrows_code(executable, placement)
                              ? executable->placements->code
                              : NEW_ARRAY(arena, LoadedKernel *, program->kernels.count);
        placement->plans = NEW_ARRAY(arena, const MatmulPlan *, program->plans.count);
        atomic_init(&placement->nanoseconds, nanoseconds);
    }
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
        .devices = devices,
        .own_devices = NEW_ARRAY(arena, int, devices.count),
        .placements = NEW_ARRAY(arena, Placement, devices.count),
        .fingerprint = fingerprint_of(arena, loading),
        .report = report_of(arena, program),
    };
    lay_out_memory(arena, loading, executable);
    lay_out_flights(arena, executable);
    int64_t nanoseconds = survey_steps(executable, &program->steps);
    executable->is_timed = nanoseconds > UNTIMED_NANOSECONDS || executable->report.reference_ops;
    executable->keeps_evaluation = program->steps.count == 1 &&
                                   nanoseconds <= MOST_KEPT_NANOSECONDS &&
                                   program->steps.items[0].kind == STEP_EVALUATE;
    add_placements(arena, executable, nanoseconds);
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
    executable->is_timed |= executable->call_sites.all.count > 0;
    executable->can_take_turns = executable->placement_count == executable->devices.count &&
                                 !executable->call_sites.has_callback &&
                                 !blocks_within(&loading->program->steps, true);
    return OK;
}

static Status load_constants(const Loading *loading, Placement *placement)
{
    static const int64_t splat_strides[MAX_RANK] = {0};
    Client *client = loading->client;
    client_lock(client);
    Status status = pool_take(&placement->executor->pool, loading->constant_bytes,
                              &placement->constants, loading->error);
    client_unlock(client);
    TRY(status);
    char *base = placement->constants->memory.address;
    FOR_EACH (slot, loading->program->slots) {
        if (slot.kind != SLOT_CONSTANT)
            continue;
        HostArray array = {slot.literal.type, slot.literal.data,
                           slot.literal.splat ? splat_strides : NULL};
        if (slot.is_device_id)
            array = (HostArray){type_scalar(ELEMENT_U32), &placement->place, NULL};
        TRY(client->backend->write(placement->executor->device,
                                   base + loading->executable->constant_offsets[slot_at], &array,
                                   loading->error));
    }
    return OK;
}

/* A library's plan is tied to one device, so each executor has its own. */
static Status load_plans(const Loading *loading, Placement *placement)
{
    FOR_EACH (wanted, loading->program->plans) {
        if (!calls_library(wanted))
            continue;
        TRY(matmul_cache_get(placement->executor->matmuls, &wanted->descriptor,
                             &placement->plans[wanted_at], NULL, loading->error));
        const MatmulAlgorithm *own = &placement->plans[wanted_at]->algorithm;
        if (!own->uses_library ||
            own->library.workspace_bytes > wanted->algorithm.library.workspace_bytes)
            return fail(loading->error, ERR_UNSUPPORTED,
                        "device %d cannot run the matmul plans that the program was compiled with",
                        placement->executor->index);
    }
    return OK;
}

static Status place(const Loading *loading, Placement *placement)
{
    const Program *program = loading->program;
    TRY(load_constants(loading, placement));
    TRY(load_plans(loading, placement));
    if (borrows_code(loading->executable, placement))
        return OK;
    return loading->client->backend->load(code_holder(loading->client, placement),
                                          program->kernels.items, program->kernels.count,
                                          placement->code, loading->error);
}

Status executable_load(Client *client, const Program *program, Digest source, DeviceList devices,
                       Executable **executable, Error *error)
{
    Loading loading = {
        .client = client, .program = program, .source = source, .devices = devices, .error = error};
    Status status = arena_guard(program->module->arena, error, describe_executable, &loading);
    if (status != OK) {
        arena_destroy(program->module->arena);
        return status;
    }
    status = arena_guard(program->module->arena, error, bind_foreign_calls, &loading);
    for (int at = 0; at < loading.executable->placement_count && status == OK; at++)
        status = place(&loading, &loading.executable->placements[at]);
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
    Client *client = executable->client;
    for (int at = 0; at < executable->placement_count; at++) {
        const Placement *placement = &executable->placements[at];
        if (!borrows_code(executable, placement))
            client->backend->unload(code_holder(client, placement), placement->code,
                                    executable->program->kernels.count);
        for (int plan = 0; plan < executable->program->plans.count; plan++)
            matmul_plan_release(placement->plans[plan]);
        evaluation_destroy(placement->spare_evaluation);
        client_lock(client);
        pool_block_release(placement->constants);
        client_unlock(client);
    }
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
    Status status = arena_guard(arena, error, write_explanation, &explaining);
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
