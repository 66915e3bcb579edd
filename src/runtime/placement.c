/* An executable's constants, kernels and matmul plans on each device of this process. */
#include "runtime/loaded.h"

static bool borrows_code(const Executable *executable, const Placement *placement)
{
    return executable->client->backend->shares_kernels && placement != executable->placements;
}

/* The device whose cache has the placement's kernels. */
static Device *code_holder(const Client *client, const Placement *placement)
{
    return (client->backend->shares_kernels ? client->executors : placement->executor)->device;
}

void add_placements(Arena *arena, Executable *executable)
{
    const Program *program = executable->program;
    FOR_EACH (device, executable->devices) {
        Executor *executor = client_executor(executable->client, device);
        if (!executor)
            continue;
        executable->own_devices[executable->placement_count] = device;
        Placement *placement = &executable->placements[executable->placement_count++];
        placement->executor = executor;
        placement->matmuls = executor->matmuls;
        placement->place = program_device_count(program) > 1 ? device_at : 0;
        placement->share =
            program->pipeline ? &program->pipeline->shares[placement->place] : &executable->share;
        placement->code = borrows_code(executable, placement)
                              ? executable->placements->code
                              : NEW_ARRAY(arena, LoadedKernel *, program->kernels.count);
        placement->plans = NEW_ARRAY(arena, const MatmulPlan *, program->plans.count);
    }
}

static Status load_constants(const Executable *executable, Placement *placement, Error *error)
{
    static const int64_t splat_strides[MAX_RANK] = {0};
    Client *client = executable->client;
    client_lock(client);
    Status status = pool_take(&placement->executor->pool, placement->share->constant_bytes,
                              &placement->constants, error);
    client_unlock(client);
    TRY(status);
    char *base = placement->constants->memory.address;
    FOR_EACH (slot, executable->program->slots) {
        if (slot.kind != SLOT_CONSTANT || !is_at_home(slot.home, placement->place))
            continue;
        HostArray array = {slot.literal.type, slot.literal.data,
                           slot.literal.splat ? splat_strides : NULL};
        if (slot.is_device_id)
            array = (HostArray){type_scalar(ELEMENT_U32), &placement->place, NULL};
        TRY(client->backend->write(placement->executor->device,
                                   base + placement->share->offsets[slot_at], &array, error));
    }
    return OK;
}

/* A library's plan is tied to one device, so each executor has its own. */
static Status load_plans(const Executable *executable, Placement *placement, Error *error)
{
    FOR_EACH (wanted, executable->program->plans) {
        if (!calls_library(wanted))
            continue;
        TRY(matmul_cache_get(placement->matmuls, &wanted->descriptor, &placement->plans[wanted_at],
                             NULL, error));
        const MatmulAlgorithm *own = &placement->plans[wanted_at]->algorithm;
        if (!own->uses_library ||
            own->library.workspace_bytes > wanted->algorithm.library.workspace_bytes)
            return fail(error, ERR_UNSUPPORTED,
                        "device %d cannot run the matmul plans that the program was compiled with",
                        placement->executor->index);
    }
    return OK;
}

Status placement_load(const Executable *executable, Placement *placement, Error *error)
{
    const Program *program = executable->program;
    TRY(load_constants(executable, placement, error));
    TRY(load_plans(executable, placement, error));
    if (borrows_code(executable, placement))
        return OK;
    return executable->client->backend->load(
        code_holder(executable->client, placement), program->kernels.items, program->kernels.count,
        placement->code, arena_cancellation(program->module->arena), error);
}

void placement_unload(const Executable *executable, const Placement *placement)
{
    Client *client = executable->client;
    if (client->backend->forget)
        client->backend->forget(placement->executor->device, executable->program);
    if (!borrows_code(executable, placement))
        client->backend->unload(code_holder(client, placement), placement->code,
                                executable->program->kernels.count);
    for (int plan = 0; plan < executable->program->plans.count; plan++)
        matmul_plan_release(placement->plans[plan]);
    for (int at = 0; placement->spare_evaluations && at < executable->program->steps.count; at++)
        evaluation_destroy(placement->spare_evaluations[at]);
    client_lock(client);
    pool_block_release(placement->constants);
    client_unlock(client);
}
