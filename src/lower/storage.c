/* Where each tensor lives, and how it is laid out. */
#include "lower/nest.h"

#include "base/arith.h"

int shared_loops(const Schedule *schedule, int first, int second)
{
    int shared = schedule->stages.items[first]->loops.count;
    for (int s = first; s < second; s++)
        shared = (int)min_i64(shared, schedule->stages.items[s]->inlined);
    return shared;
}

Storage *storage_of(const NestTree *tree, const Tensor *tensor)
{
    return map_get(&tree->storage_of_tensor, tensor);
}

static Storage *add_storage(NestTree *tree, const Tensor *tensor)
{
    Storage *storage = NEW(tree->arena, Storage);
    *storage = (Storage){.tensor = tensor, .place = PLACE_GLOBAL, .count = tensor->count};
    map_set(tree->arena, &tree->storage_of_tensor, tensor, storage);
    vec_push(tree->arena, &tree->storages, storage);
    return storage;
}

/* A loop that the readers share needs no room, unless it is the lanes, which all run at once. */
static bool needs_room(const Storage *storage, const Axis *axis)
{
    int at = stage_find(storage->stage, axis);
    if (at < 0)
        return true;
    Loop loop = storage->stage->loops.items[at];
    return loop.kind == LOOP_ITERATION &&
           (at >= storage->level || loop.parallel == PARALLEL_VECTOR);
}

static void choose_axes(NestTree *tree, Storage *storage)
{
    const Stage *stage = storage->stage;
    FOR_EACH (allocated, stage->allocation)
        if (needs_room(storage, allocated.axis))
            vec_push(tree->arena, &storage->axes, allocated);
    if (stage->allocation.count || storage->level == 0)
        return;
    for (int lanes = 0; lanes < 2; lanes++)
        FOR_EACH (loop, stage->loops)
            if ((loop.parallel == PARALLEL_VECTOR) == lanes && needs_room(storage, loop.axis))
                vec_push(tree->arena, &storage->axes, (AllocationAxis){loop.axis, 0});
}

static void lay_out(NestTree *tree, Storage *storage)
{
    choose_axes(tree, storage);
    if (storage->level == 0 && !storage->axes.count)
        return;
    bool is_unrolled = true;
    storage->count = 1;
    storage->holds_holes = storage->level > 0;
    for (int a = storage->axes.count - 1; a >= 0; a--) {
        AllocationAxis *allocated = &storage->axes.items[a];
        int at = stage_find(storage->stage, allocated->axis);
        Parallel parallel = at < 0 ? PARALLEL_SERIAL : storage->stage->loops.items[at].parallel;
        storage->holds_holes &= at >= 0;
        storage->is_vector |= parallel == PARALLEL_VECTOR;
        is_unrolled &=
            !allocated->pitch && (parallel == PARALLEL_UNROLL || allocated->axis->extent == 1 ||
                                  (parallel == PARALLEL_VECTOR && storage->count == 1));
        allocated->pitch = max_i64(allocated->pitch, storage->count);
        storage->count = allocated->pitch * allocated->axis->extent;
    }
    if (storage->level > 0)
        storage->place = is_unrolled ? PLACE_REGISTERS : PLACE_SCRATCH;
}

void plan_storage(NestTree *tree)
{
    const Schedule *schedule = tree->schedule;
    FOR_EACH (input, schedule->fusion->inputs)
        add_storage(tree, input);
    FOR_EACH (stage, schedule->stages) {
        ExprSet all = {.arena = tree->arena};
        definition_collect(&all, &stage->definition);
        FOR_EACH (expr, all.nodes) {
            Storage *read = expr->tensor ? storage_of(tree, expr->tensor) : NULL;
            if (!read || !read->stage)
                continue;
            read->is_read = true;
            read->level =
                (int)min_i64(read->level, shared_loops(schedule, read->stage_number, stage_at));
        }
        int own_loops = 0;
        while (own_loops < stage->loops.count &&
               stage->loops.items[own_loops].kind != LOOP_REDUCTION)
            own_loops++;
        FOR_EACH (result, stage->definition.results) {
            Storage *storage = add_storage(tree, result);
            storage->stage = stage;
            storage->stage_number = stage_at;
            storage->level = result->value ? 0 : own_loops;
        }
    }
    FOR_EACH (storage, tree->storages)
        if (!storage->tensor->value)
            lay_out(tree, storage);
}
