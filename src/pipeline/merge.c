#include "pipeline/dependence.h"

#include <string.h>

Batching batch_nothing(Arena *arena, const MergeProblem *problem)
{
    Batching batching = {NEW_ARRAY(arena, int, problem->ops.count), problem->ops.count};
    for (int at = 0; at < batching.count; at++)
        batching.positions[at] = at;
    return batching;
}

/* Merges batches with each other, and says whether there were any to merge. */
static bool improve(Arena *scratch, const MergeProblem *problem, Batching *batching)
{
    Dependences graph = build_dependences(scratch, problem, *batching);
    Batching sweep = batch_by_sweep(scratch, &graph), window = batch_by_window(scratch, &graph);
    Batching better = window.count < sweep.count ? window : sweep;
    if (better.count == batching->count)
        return false;
    for (int at = 0; at < problem->ops.count; at++)
        batching->positions[at] = better.positions[batching->positions[at]];
    batching->count = better.count;
    return true;
}

Batching merge_transfers(Arena *arena, const MergeProblem *problem)
{
    Batching batching = batch_nothing(arena, problem);
    for (bool has_merged = true; has_merged;) {
        Arena *scratch = arena_child(arena);
        has_merged = improve(scratch, problem, &batching);
        arena_destroy(scratch);
    }
    return batching;
}

static const char *check_batches(Arena *arena, const MergeProblem *problem, Batching batching)
{
    const MergeOp **firsts = NEW_ARRAY(arena, const MergeOp *, batching.count);
    int64_t *bytes = NEW_ARRAY(arena, int64_t, batching.count);
    int last_run = -1;
    FOR_EACH (op, problem->ops) {
        int position = batching.positions[op_at];
        const MergeOp *first = firsts[position];
        firsts[position] = &problem->ops.items[op_at];
        bytes[position] += op.bytes;
        if (first && (first->key != op.key || op.key == NOT_A_TRANSFER))
            return "a batch holds only transfers of one key";
        if (first && bytes[position] > problem->most_bytes)
            return "a batch stays within the byte cap";
        if (op.key == NOT_A_TRANSFER && position < last_run)
            return "runs keep their order";
        last_run = op.key == NOT_A_TRANSFER ? position : last_run;
    }
    return NULL;
}

/* Goes by the arrays themselves, and so checks the graph's edges too. */
static const char *check_order(Arena *arena, const MergeProblem *problem, const int *positions)
{
    const int **makers = NEW_ARRAY(arena, const int *, problem->array_count);
    const int **donors = NEW_ARRAY(arena, const int *, problem->array_count);
    FOR_EACH (op, problem->ops) {
        FOR_EACH (array, op.makes)
            makers[array] = &positions[op_at];
        FOR_EACH (array, op.donates)
            donors[array] = &positions[op_at];
    }
    FOR_EACH (op, problem->ops) {
        const int *own = &positions[op_at];
        FOR_EACH (array, op.reads) {
            if (makers[array] && *makers[array] >= *own)
                return "an array is made before it is read";
            if (donors[array] && donors[array] != own && *donors[array] <= *own)
                return "an array is read before it is donated";
        }
        FOR_EACH (earlier, op.follows)
            if (positions[earlier] >= *own)
                return "an operation comes after those that it follows";
    }
    return NULL;
}

static const char *check_waits(Arena *arena, const MergeProblem *problem, Batching batching)
{
    Dependences before = build_dependences(arena, problem, batch_nothing(arena, problem));
    Dependences after = build_dependences(arena, problem, batching);
    FOR_EACH (op, problem->ops)
        if (op.key == NOT_A_TRANSFER &&
            memcmp(clock_at(&before, before.clocks, op_at),
                   clock_at(&after, after.clocks, batching.positions[op_at]),
                   (size_t)problem->lane_count * sizeof(int)) != 0)
            return "a run waits for no more runs than it did";
    return NULL;
}

const char *find_merge_fault(Arena *arena, const MergeProblem *problem, Batching batching)
{
    Arena *scratch = arena_child(arena);
    const char *fault = check_batches(scratch, problem, batching);
    if (!fault)
        fault = check_order(scratch, problem, batching.positions);
    if (!fault && !problem->may_add_waits)
        fault = check_waits(scratch, problem, batching);
    arena_destroy(scratch);
    return fault;
}
