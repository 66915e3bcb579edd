/* The steps of the pass, the program's signature, and each device's memory. */
#include "base/arith.h"
#include "pipeline/actions.h"
#include "plan/plan.h"

/* The same sharding, over the program's numbering of the devices. */
static ShardedType on_devices(const Pipeliner *p, ShardedType type, const Mesh *home)
{
    Arena *arena = p->module->arena;
    const Mesh *own = type.sharding.mesh;
    type.sharding.mesh = home;
    if (!own)
        return type;
    Mesh *mesh = COPY_ARRAY(arena, own, 1);
    int *devices = NEW_ARRAY(arena, int, own->size);
    int *positions = COPY_ARRAY(arena, home->positions, p->fleet.partitions);
    for (int at = 0; at < own->size; at++) {
        devices[at] = home->devices[own->devices[at]];
        positions[devices[at]] = at;
    }
    mesh->devices = devices;
    mesh->positions = positions;
    mesh->has_all = home->has_all;
    mesh->is_plain &= home->is_plain;
    type.sharding.mesh = mesh;
    return type;
}

static void describe_signature(const Pipeliner *p, const Agenda *agenda, Program *program,
                               Pipeline *pipeline)
{
    Arena *arena = p->module->arena;
    Distribution *distribution = &program->distribution;
    distribution->replicas = 1;
    distribution->partitions = p->fleet.partitions;
    FOR_EACH (argument, agenda->parameters) {
        const Layout *layout = &argument->layout;
        program->arguments.items[argument_at].type = layout->type.local;
        vec_push(arena, &distribution->arguments, on_devices(p, layout->type, layout->home));
        vec_push(arena, &pipeline->first_stages, argument->first_stage);
    }
    FOR_EACH (result, agenda->results) {
        program->results.items[result_at].type = result->layout.type.local;
        vec_push(arena, &distribution->results,
                 on_devices(p, result->layout.type, agenda->result_homes.items[result_at]));
    }
}

static Share share_of(const Pipeliner *p, const Program *program, Allocations allocations,
                      int device)
{
    Arena *scratch = arena_child(p->scratch);
    Share share = share_with_constants(p->module->arena, program, device);
    Allocations own = {0};
    FOR_EACH (allocation, allocations)
        if (allocation->slot.kind == SLOT_TEMPORARY && is_at_home(allocation->slot.home, device))
            vec_push(scratch, &own, allocation);
    share.temporary_bytes = place_temporaries(scratch, own);
    FOR_EACH (allocation, own)
        share.offsets[allocation->number] = allocation->slot.offset;
    arena_destroy(scratch);
    return share;
}

static bool are_housemates(const Pipeliner *p, int device, int other)
{
    FOR_EACH (home, p->fleet.meshes)
        if (is_at_home(home, device) != is_at_home(home, other))
            return false;
    return true;
}

static const Share *lay_out_shares(const Pipeliner *p, Program *program, Allocations allocations)
{
    Arena *arena = p->module->arena;
    FOR_EACH (allocation, allocations)
        vec_push(arena, &program->slots, allocation->slot);
    Share *shares = NEW_ARRAY(arena, Share, p->fleet.partitions);
    for (int device = 0; device < p->fleet.partitions; device++) {
        shares[device] = device && are_housemates(p, device, device - 1)
                             ? shares[device - 1]
                             : share_of(p, program, allocations, device);
        program->temporary_bytes =
            max_i64(program->temporary_bytes, shares[device].temporary_bytes);
    }
    return shares;
}

static Status run_steps(Pipeliner *p, Program *program)
{
    TRY(read_marks(p));
    p->facts = NEW_ARRAY(p->scratch, Fact, p->module->value_count);
    choose_homes(p);
    Tasks tasks = {0};
    TRY(cut_tasks(p, &tasks));
    Agenda agenda = {0};
    TRY(list_actions(p, &tasks, program, &agenda));
    Pipeline *pipeline = NEW(p->module->arena, Pipeline);
    program->pipeline = pipeline;
    describe_signature(p, &agenda, program, pipeline);
    link_routines(p, program);
    pipeline->routines = p->routines;
    Allocations allocations = {0};
    TRY(write_steps(p, &agenda, program, &allocations));
    pipeline->shares = lay_out_shares(p, program, allocations);
    return OK;
}

Status compile_pipeline(Module *module, const PipelineOptions *options, Program **program,
                        Error *error)
{
    Function *entry = module_function(module, "main");
    if (!entry)
        return fail(error, ERR_INVALID, "the program has no function named main");
    TRY(plan_interface(module, entry, options->target, program, error));
    Pipeliner p = {module, entry, options, arena_child(module->arena), .error = error};
    Status status = run_steps(&p, *program);
    arena_destroy(p.scratch);
    return status;
}
