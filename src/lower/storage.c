/* How each tensor is laid out in the memory that the sync analysis gave it. */
#include "lower/nest.h"

#include "base/arith.h"

StageState *state_of(const NestTree *tree, const Stage *stage)
{
    return map_get(&tree->state_of_stage, stage);
}

int shared_loops(const NestTree *tree, const Stage *first, const Stage *second)
{
    int shared = first->loops.count, end = state_of(tree, second)->number;
    for (int s = state_of(tree, first)->number; s < end; s++)
        shared = (int)min_i64(shared, tree->schedule->stages.items[s]->inlined);
    return shared;
}

int loops_before_reduction(const Stage *stage)
{
    int count = 0;
    while (count < stage->loops.count && stage->loops.items[count].kind != LOOP_REDUCTION)
        count++;
    return count;
}

Storage *storage_of(const NestTree *tree, const Tensor *tensor)
{
    return map_get(&tree->storage_of_tensor, tensor);
}

void add_storage(NestTree *tree, const Tensor *tensor, const Stage *stage)
{
    Storage *storage = NEW(tree->arena, Storage);
    *storage = (Storage){.tensor = tensor,
                         .stage = stage,
                         .memory = MEMORY_GLOBAL,
                         .place = PLACE_GLOBAL,
                         .count = tensor->count};
    map_set(tree->arena, &tree->storage_of_tensor, tensor, storage);
    vec_push(tree->arena, &tree->storages, storage);
}

/* A loop that the readers share needs no room, unless its trips all run at once. */
bool has_room_for(const Storage *storage, int at)
{
    Loop loop = storage->stage->loops.items[at];
    if (loop.kind != LOOP_ITERATION || storage->place == PLACE_GLOBAL)
        return loop.kind == LOOP_ITERATION;
    if (is_spread(loop.parallel))
        return is_thread(loop.parallel) && storage->place == PLACE_SHARED;
    return at >= storage->level || at == storage->lane_loop;
}

/* Neighbours in a vector, and then along x, are neighbours in memory. */
static int inwardness(Parallel parallel)
{
    if (parallel == PARALLEL_VECTOR)
        return 4;
    return is_thread(parallel) ? 1 + PARALLEL_THREAD_Z - (int)parallel : 0;
}

static bool derives_from_any(const Stage *stage, const Axis *axis, Axes sources)
{
    FOR_EACH (source, sources)
        if (stage_axis_derives_from(stage, axis, source))
            return true;
    return false;
}

/* The loops that the allocation domain leaves open come outermost. Those cut from an axis of extent
 * 1 are always known, yet their holes need room too. */
static void choose_axes(NestTree *tree, Storage *storage)
{
    const Stage *stage = storage->stage;
    Axes listed = {0};
    const Index **at = NEW_ARRAY(tree->arena, const Index *, stage->allocation.count);
    FOR_EACH (allocated, stage->allocation) {
        vec_push(tree->arena, &listed, allocated.axis);
        at[allocated_at] = allocated.axis->variable;
    }
    AxisIndices fixed = locate_point(tree, stage, listed, at);
    for (int rank = 0; rank <= inwardness(PARALLEL_VECTOR); rank++)
        FOR_EACH (loop, stage->loops)
            if (inwardness(loop.parallel) == rank && has_room_for(storage, loop_at) &&
                !(map_get(&fixed.known, loop.axis) && derives_from_any(stage, loop.axis, listed)))
                vec_push(tree->arena, &storage->axes, (AllocationAxis){loop.axis, 0});
    FOR_EACH (allocated, stage->allocation) {
        int loop = stage_find(stage, allocated.axis);
        if (loop < 0 || has_room_for(storage, loop))
            vec_push(tree->arena, &storage->axes, allocated);
    }
}

/* A register's value does not outlive the loop or branch that sets it. */
static bool is_repeated_apart(const Storage *storage)
{
    int skipped = stage_find(storage->stage, storage->stage->skipped);
    if (skipped >= storage->level && skipped < loops_before_reduction(storage->stage))
        return true;
    FOR_EACH (loop, storage->stage->loops)
        if (loop_at >= storage->level && loop.kind == LOOP_BROADCAST &&
            loop.parallel == PARALLEL_SERIAL && loop.axis->extent > 1)
            return true;
    return false;
}

static void assign_strides(NestTree *tree, Storage *storage)
{
    bool is_unrolled = storage->place == PLACE_SCRATCH && !is_repeated_apart(storage);
    storage->count = 1;
    storage->holds_holes = storage->place != PLACE_GLOBAL || !tree->is_gpu;
    for (int a = storage->axes.count - 1; a >= 0; a--) {
        AllocationAxis *allocated = &storage->axes.items[a];
        int at = stage_find(storage->stage, allocated->axis);
        bool is_lane = at >= 0 && at == storage->lane_loop;
        storage->holds_holes &= at >= 0;
        storage->is_vector |= is_lane;
        is_unrolled &= !allocated->pitch &&
                       (allocated->axis->extent == 1 || (is_lane && storage->count == 1) ||
                        (at >= 0 && is_copied(tree->schedule, storage->stage->loops.items[at])));
        allocated->pitch = max_i64(allocated->pitch, storage->count);
        storage->count = allocated->pitch * allocated->axis->extent;
    }
    /* A register is set even at a hole, which must therefore have one of its own. */
    storage->place = is_unrolled && storage->holds_holes ? PLACE_REGISTERS : storage->place;
}

void lay_out(NestTree *tree, Storage *storage)
{
    const Stage *stage = storage->stage;
    storage->axes.count = 0;
    storage->holds_holes = storage->is_vector = false;
    storage->count = storage->tensor->count;
    storage->place = storage->memory == MEMORY_GLOBAL                   ? PLACE_GLOBAL
                     : storage->memory == MEMORY_SHARED && tree->is_gpu ? PLACE_SHARED
                                                                        : PLACE_SCRATCH;
    if (storage->tensor->value || (storage->place == PLACE_GLOBAL && !stage->allocation.count))
        return;
    storage->level = loops_before_reduction(stage);
    FOR_EACH (use, storage->uses)
        storage->level =
            (int)min_i64(storage->level, shared_loops(tree, stage, use->dependence.consumer));
    storage->lane_loop = -1;
    FOR_EACH (loop, stage->loops)
        storage->lane_loop = is_lanes(tree->schedule, loop) ? loop_at : storage->lane_loop;
    choose_axes(tree, storage);
    assign_strides(tree, storage);
}
