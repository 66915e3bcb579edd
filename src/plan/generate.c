#include "plan/generate.h"

#include "base/arith.h"
#include "linalg/linalg.h"
#include "lower/lower.h"
#include "matmul/attention.h"
#include "plan/contraction.h"
#include "plan/packing.h"
#include "plan/twins.h"
#include "schedule/automatic.h"
#include "sort/sort.h"

#include <string.h>

typedef struct KnownKernel {
    Digest digest;
    int64_t task_count;
    Grid grid;
    int number;
} KnownKernel;

static bool same_kernel(const void *entry, const void *key)
{
    const KnownKernel *a = entry, *b = key;
    return strcmp(a->digest.hex, b->digest.hex) == 0 && a->task_count == b->task_count &&
           memcmp(&a->grid, &b->grid, sizeof a->grid) == 0;
}

static KernelSource keep_source(Arena *arena, KernelSource source)
{
    KernelSource kept = {.digest = source.digest,
                         .symbol = arena_string(arena, source.symbol, strlen(source.symbol)),
                         .code = arena_string(arena, source.code, strlen(source.code)),
                         .argument_count = source.argument_count,
                         .barrier_count = source.barrier_count,
                         .is_cooperative = source.is_cooperative};
    FOR_EACH (helper, source.helpers)
        vec_push(arena, &kept.helpers, arena_string(arena, helper, strlen(helper)));
    return kept;
}

/* `kernel` has the launch's work and its descriptions. */
static int add_kernel(Generator *generator, Arena *scratch, const Launch *launch,
                      ProgramKernel kernel)
{
    Program *program = generator->program;
    Arena *arena = program->module->arena;
    KernelSource source = emit_kernel(scratch, &launch->kernel, &program->target);
    KnownKernel key = {source.digest, launch->kernel.task_count, launch->kernel.grid,
                       program->kernels.count};
    uint64_t hash = hash_bytes(0, &key.digest, sizeof key.digest);
    const KnownKernel *known = table_find(&generator->kernels, hash, same_kernel, &key);
    if (known) {
        int64_t *scratch_bytes = &program->kernels.items[known->number].scratch_bytes;
        if (*scratch_bytes < launch->kernel.scratch_bytes)
            *scratch_bytes = launch->kernel.scratch_bytes;
        return known->number;
    }
    table_add(generator->scratch, &generator->kernels, hash,
              COPY_ARRAY(generator->scratch, &key, 1));

    kernel.source = keep_source(arena, source);
    kernel.task_count = launch->kernel.task_count;
    FOR_EACH (buffer, launch->kernel.buffers)
        if (buffer->space == SPACE_ARGUMENT && !buffer->is_written && buffer->argument < 64)
            kernel.read_only |= UINT64_C(1) << buffer->argument;
    kernel.grid = launch->kernel.grid;
    kernel.shared_bytes = launch->kernel.shared_bytes;
    kernel.scratch_bytes = launch->kernel.scratch_bytes;
    kernel.schedule = arena_string(arena, kernel.schedule, strlen(kernel.schedule));
    FOR_EACH (reason, launch->barriers)
        vec_push(arena, &kernel.barriers, arena_string(arena, reason, strlen(reason)));
    vec_push(arena, &program->kernels, kernel);
    return key.number;
}

static void add_call(Generator *generator, Arena *arena, UnitCode *code, Tensors *temporaries,
                     const Launch *launch, ProgramKernel kernel)
{
    CodeLaunch call = {.kernel = add_kernel(generator, arena, launch, kernel)};
    FOR_EACH (argument, launch->arguments) {
        const Tensor *tensor = argument.tensor;
        if (!tensor->value && tensors_find(*temporaries, tensor) < 0) {
            vec_push(arena, temporaries, tensor);
            vec_push(generator->scratch, &code->temporary_bytes, argument.bytes);
        }
        vec_push(generator->scratch, &call.arguments,
                 (CodeArgument){tensor->value, tensors_find(*temporaries, tensor)});
    }
    vec_push(generator->scratch, &code->launches, call);
}

static void add_launch(Generator *generator, Arena *arena, UnitCode *code, Tensors *temporaries,
                       Launch *launch, ProgramKernel kernel)
{
    const ProgramKernel copying = {.scheduler = "argument copy", .schedule = ""};
    Packing packing = pack_arguments(arena, launch, &generator->program->target);
    FOR_EACH (copy, packing.before)
        add_call(generator, arena, code, temporaries, &copy, copying);
    add_call(generator, arena, code, temporaries, launch, kernel);
    FOR_EACH (copy, packing.after)
        add_call(generator, arena, code, temporaries, &copy, copying);
}

static ProgramKernel describe_launch(const Schedule *schedule, const Launch *launch)
{
    Text description = {.arena = schedule->arena};
    ProgramKernel kernel = {.scheduler = schedule->scheduler};
    FOR_EACH (stage, launch->stages) {
        kernel.work += stage_work(schedule, stage);
        stage_print(&description, schedule, stage);
    }
    kernel.schedule = text_string(&description);
    return kernel;
}

static void add_launches(Generator *generator, Arena *arena, UnitCode *code, const Lowered *lowered)
{
    FOR_EACH (overwrite, lowered->overwrites)
        vec_push(generator->scratch, &code->overwrites, overwrite);
    Tensors temporaries = {0};
    FOR_EACH (launch, lowered->launches)
        add_launch(generator, arena, code, &temporaries, &launch,
                   describe_launch(lowered->schedule, &launch));
}

static Status generate_by_hand(Generator *generator, const Unit *unit, Arena *arena)
{
    UnitCode *code = NEW(generator->scratch, UnitCode);
    map_set(generator->scratch, &generator->codes, unit, code);
    Lowered lowered;
    TRY(lower_schedule(generator->by_hand, &lowered, generator->error));
    add_launches(generator, arena, code, &lowered);
    return OK;
}

/* What one processor is sure to hold of a kernel that bounds its registers to suit. */
static bool fits_at_once(const Kernel *kernel, const GpuLimits *limits)
{
    enum { MOST_BLOCKS = 16, RESERVED_BYTES = 1024 };
    int64_t blocks = ceil_div(grid_blocks(&kernel->grid), limits->processors);
    return blocks <= MOST_BLOCKS &&
           blocks * round_up(grid_threads(&kernel->grid), limits->warp) <= limits->block_threads &&
           blocks * (kernel->shared_bytes + RESERVED_BYTES) <= limits->shared_bytes;
}

/* Whether the schedule lowers with its grid barriers kept, to launches that the device can hold. */
static bool lower_cooperatively(Schedule *schedule, Lowered *lowered)
{
    schedule->keeps_grid_barriers = schedule->target->gpu.has_grid_barriers;
    bool works =
        schedule->keeps_grid_barriers && lower_schedule(schedule, lowered, &(Error){0}) == OK;
    schedule->keeps_grid_barriers = false;
    for (int at = 0; works && at < lowered->launches.count; at++) {
        const Kernel *kernel = &lowered->launches.items[at].kernel;
        works = !waits_for_grid(kernel->body) || fits_at_once(kernel, &schedule->target->gpu);
    }
    return works;
}

static Status generate_fusion(Generator *generator, const Unit *unit, const Fusion *fusion,
                              UnitCode *code)
{
    Schedule *schedule = schedule_create(fusion, &generator->program->target);
    if (fusion->kind == FUSION_MATMUL)
        TRY(plan_contraction(generator, unit, schedule, code));
    else if (fusion->kind == FUSION_ATTENTION)
        schedule_attention(schedule);
    else
        schedule_automatically(schedule);
    if (calls_library(code->plan))
        return OK;
    Lowered lowered;
    if (!lower_cooperatively(schedule, &lowered) &&
        lower_schedule(schedule, &lowered, generator->error) != OK) {
        error_prefix(generator->error, "internal error in the %s scheduler: ", schedule->scheduler);
        error_blame(generator->error, unit->node);
        return generator->error->status = ERR_INTERNAL;
    }
    add_launches(generator, schedule->arena, code, &lowered);
    return OK;
}

static Status generate_unit(Generator *generator, const Unit *unit, Arena *arena)
{
    const Fusion *fusion = fusion_of(arena, unit);
    UnitCode *code = NEW(generator->scratch, UnitCode);
    map_set(generator->scratch, &generator->codes, unit, code);
    Likeness likeness = fusion_likeness(
        arena, fusion, may_round_operands(arena, &generator->program->target, unit));
    if (borrow_code(generator, arena, &likeness, code))
        return OK;
    TRY(generate_fusion(generator, unit, fusion, code));
    lend_code(generator, &likeness, code);
    return OK;
}

static Status generate_linalg(Generator *generator, const Unit *unit, Arena *arena)
{
    UnitCode *code = NEW(generator->scratch, UnitCode);
    LinalgLaunch linalg = linalg_launch(arena, unit->node, &generator->program->target);
    add_launch(generator, arena, code, &(Tensors){0}, &linalg.launch,
               (ProgramKernel){.work = linalg.work, .scheduler = linalg.method, .schedule = ""});
    map_set(generator->scratch, &generator->codes, unit, code);
    return OK;
}

static Status generate_sort(Generator *generator, const Unit *unit, Arena *arena)
{
    UnitCode *code = NEW(generator->scratch, UnitCode);
    Tensors temporaries = {0};
    SortLaunches launches = sort_launches(arena, unit, &generator->program->target);
    FOR_EACH (sort, launches)
        add_launch(generator, arena, code, &temporaries, &sort.launch,
                   (ProgramKernel){
                       .work = sort.work, .scheduler = sort.method, .schedule = sort.description});
    map_set(generator->scratch, &generator->codes, unit, code);
    return OK;
}

Status generate_kernels(Generator *generator, const Partition *partition)
{
    for (int u = 0; u < partition->units.count; u++) {
        const Unit *unit = &partition->units.items[u];
        FOR_EACH (inner, unit->partitions)
            TRY(generate_kernels(generator, inner));
        if (unit->kind != UNIT_KERNEL && unit->kind != UNIT_SORT && unit->kind != UNIT_LINALG)
            continue;
        Arena *arena = arena_child(generator->scratch);
        TRY((unit->kind == UNIT_LINALG ? generate_linalg
             : unit->kind == UNIT_SORT ? generate_sort
             : generator->by_hand      ? generate_by_hand
                                       : generate_unit)(generator, unit, arena));
        arena_destroy(arena);
    }
    return OK;
}
