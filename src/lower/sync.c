/* From the verdicts to memory types and launches. */
#include "lower/sync.h"

#include "base/arith.h"

#include <inttypes.h>

static void add_dimension(NestTree *tree, Team *team, Loop loop, int at)
{
    for (int d = 0; d < team->dimensions.count; d++) {
        Dimension *known = &team->dimensions.items[d];
        if (known->parallel == loop.parallel &&
            (loop.parallel != PARALLEL_TASK || known->task_loop == at)) {
            known->extent = max_i64(known->extent, loop.axis->extent);
            return;
        }
    }
    vec_push(tree->arena, &team->dimensions,
             (Dimension){loop.parallel, at, loop.axis->extent, NULL});
}

static void find_teams(NestTree *tree)
{
    Team *team = NULL;
    FOR_EACH (stage, tree->schedule->stages) {
        team = tree->states[stage_at].team = team ? team : NEW(tree->arena, Team);
        FOR_EACH (loop, stage->loops)
            if (is_spread(loop.parallel) && loop.axis->extent > 1)
                add_dimension(tree, team, loop, loop_at);
        team = stage->inlined ? team : NULL;
    }
    FOR_EACH (use, tree->uses)
        use->dependence.crosses_launches = state_of(tree, use->dependence.producer)->team !=
                                           state_of(tree, use->dependence.consumer)->team;
}

/* Judges every read of `storage` as if it were in `memory`; gives one that cannot reach it. */
static const Use *hidden_use(const NestTree *tree, const Storage *storage, MemoryType memory)
{
    FOR_EACH (use, storage->uses) {
        if (!use->dependence.crosses_launches)
            judge(tree, use, memory);
        Verdict verdict = use->dependence.crosses_launches ? VERDICT_GRID : use->dependence.verdict;
        if (memory != MEMORY_GLOBAL &&
            verdict > (memory == MEMORY_SHARED ? VERDICT_BLOCK : VERDICT_NONE))
            return use;
    }
    return NULL;
}

static Status refuse_memory(const NestTree *tree, const Use *use, MemoryType memory)
{
    const char *producer = stage_name(tree->schedule, use->dependence.producer);
    if (use->dependence.crosses_launches)
        return fail(tree->error, ERR_INVALID,
                    "%s cannot be in %s memory: it shares no launch with its reader %s", producer,
                    memory_name(memory), stage_name(tree->schedule, use->dependence.consumer));
    return fail(tree->error, ERR_INVALID, "%s cannot be in %s memory, and needs %s memory: %s",
                producer, memory_name(memory),
                use->dependence.verdict == VERDICT_BLOCK ? "shared or global" : "global",
                describe_dependence(tree, use));
}

/* `floor` is the narrowest type to consider. */
static Status choose_memory(const NestTree *tree, Storage *storage, MemoryType floor)
{
    MemoryType wanted = storage->stage->memory;
    storage->memory = storage->tensor->value ? MEMORY_GLOBAL : wanted > floor ? wanted : floor;
    for (const Use *use; (use = hidden_use(tree, storage, storage->memory)); storage->memory++)
        /* What a cut leaves between two launches goes to global memory, whatever was asked. */
        if (wanted != MEMORY_NARROWEST && !tree->is_cut)
            return refuse_memory(tree, use, storage->memory);
    return OK;
}

/* The dimensions along which some reader wants a private copy other than the first. */
static uint64_t wanted_everywhere(const NestTree *tree, const Storage *storage)
{
    uint64_t wanted = 0;
    FOR_EACH (use, storage->uses) {
        const StageState *reader = state_of(tree, use->dependence.consumer);
        FOR_EACH (dimension, reader->team->dimensions) {
            const Loop *reading = loop_along(use->dependence.consumer, dimension);
            if (is_private_along(storage->memory, dimension) &&
                (reading ? reading->axis->extent > 1 : reader->everywhere >> dimension_at & 1))
                wanted |= UINT64_C(1) << dimension_at;
        }
    }
    return wanted;
}

/* Readers come later and are settled first. A reduction's results are carried together. */
static Status settle_stage(NestTree *tree, const Stage *stage, StageState *state)
{
    MemoryType floor = state->is_spilled ? MEMORY_GLOBAL : MEMORY_LOCAL, widest = floor;
    do {
        floor = widest;
        FOR_EACH (result, stage->definition.results) {
            Storage *storage = storage_of(tree, result);
            TRY(choose_memory(tree, storage, floor));
            if (stage->definition.kind == DEFINE_REDUCE && storage->memory > widest)
                widest = storage->memory;
        }
    } while (widest > floor);
    state->everywhere = 0;
    FOR_EACH (result, stage->definition.results) {
        Storage *storage = storage_of(tree, result);
        state->everywhere |= wanted_everywhere(tree, storage);
        lay_out(tree, storage);
    }
    return OK;
}

/* A running reduction and those who read its steps must stay in one loop. */
static bool may_cut_after(const NestTree *tree, int number)
{
    FOR_EACH (use, tree->uses)
        if (use->dependence.producer->definition.is_running &&
            state_of(tree, use->dependence.producer)->number <= number &&
            state_of(tree, use->dependence.consumer)->number > number &&
            shared_loops(tree, use->dependence.producer, use->dependence.consumer) >
                loops_before_reduction(use->dependence.producer))
            return false;
    return true;
}

/* Ends the launch between writer and reader, where the fewest loops are shared. */
static Status cut_launch(NestTree *tree, const Use *use)
{
    Stage *const *stages = tree->schedule->stages.items;
    int best = -1;
    for (int s = state_of(tree, use->dependence.producer)->number;
         s < state_of(tree, use->dependence.consumer)->number; s++)
        if ((best < 0 || stages[s]->inlined <= stages[best]->inlined) && may_cut_after(tree, s))
            best = s;
    const char *reason = describe_dependence(tree, use);
    if (best < 0)
        return fail(tree->error, ERR_INVALID, "blocks cannot wait for each other inside a scan: %s",
                    reason);
    stages[best]->inlined = 0;
    tree->states[best + 1].cut_reason = reason;
    tree->is_cut = true;
    return OK;
}

static const Use *first_grid_verdict(const NestTree *tree)
{
    if (tree->is_gpu && tree->schedule->keeps_grid_barriers)
        return NULL;
    FOR_EACH (use, tree->uses)
        if (use->dependence.verdict == VERDICT_GRID && !use->dependence.crosses_launches)
            return use;
    return NULL;
}

static int64_t shared_bytes(const Storage *storage)
{
    return storage->place == PLACE_SHARED
               ? round_up(storage->count * element_bytes(storage->tensor->element),
                          BUFFER_ALIGNMENT)
               : 0;
}

/* The best tensor to move out of a launch that has too much shared memory; else NULL. */
static const Storage *find_excess(const NestTree *tree)
{
    const Team *team = NULL;
    const Storage *largest = NULL;
    int64_t total = 0;
    FOR_EACH (storage, tree->storages) {
        if (!shared_bytes(storage))
            continue;
        if (!largest || state_of(tree, storage->stage)->team != team) {
            team = state_of(tree, storage->stage)->team;
            largest = storage;
            total = 0;
        }
        bool is_free = storage->stage->memory == MEMORY_NARROWEST;
        if (is_free == (largest->stage->memory == MEMORY_NARROWEST)
                ? shared_bytes(storage) > shared_bytes(largest)
                : is_free)
            largest = storage;
        total += shared_bytes(storage);
        if (total > tree->schedule->target->gpu.shared_bytes)
            return largest;
    }
    return NULL;
}

static Status spill(NestTree *tree, const Storage *storage)
{
    state_of(tree, storage->stage)->is_spilled = true;
    if (storage->stage->memory == MEMORY_NARROWEST)
        return OK;
    return fail(tree->error, ERR_INVALID,
                "%s takes %" PRId64 " bytes of shared memory, which brings its kernel over the "
                "device's %" PRId64,
                stage_name(tree->schedule, storage->stage), shared_bytes(storage),
                tree->schedule->target->gpu.shared_bytes);
}

Status analyse_sync(NestTree *tree)
{
    Stages stages = tree->schedule->stages;
    for (;;) {
        find_teams(tree);
        for (int s = stages.count - 1; s >= 0; s--)
            TRY(settle_stage(tree, stages.items[s], &tree->states[s]));
        const Use *apart = first_grid_verdict(tree);
        const Storage *excess = apart ? NULL : find_excess(tree);
        if (!apart && !excess)
            break;
        TRY(apart ? cut_launch(tree, apart) : spill(tree, excess));
    }
    FOR_EACH (use, tree->uses)
        use->dependence.memory = use->storage->memory;
    FOR_EACH (stage, stages) {
        stage->memory = MEMORY_NARROWEST;
        FOR_EACH (result, stage->definition.results)
            if (!result->value && storage_of(tree, result)->memory > stage->memory)
                stage->memory = storage_of(tree, result)->memory;
        stage->memory = stage->memory == MEMORY_NARROWEST ? MEMORY_GLOBAL : stage->memory;
    }
    return check_plan(tree);
}
