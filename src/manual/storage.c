/* The commands that say where a tensor lives. */
#include "manual/manual.h"

#include <inttypes.h>

Status run_memory(Manual *manual, ManualTensor *tensor, const Command *command)
{
    TRY(require_loops(manual, tensor));
    MemoryType memory = (MemoryType)command->choice;
    if (tensor->outputs.count && (memory == MEMORY_LOCAL || memory == MEMORY_SHARED))
        return misuse(manual, "%s is an output, so it is global; cache_result would give a %s one",
                      tensor->name, memory_name(memory));
    if (memory == MEMORY_SHARED && !target_is_gpu(manual->schedule->target))
        return misuse(manual, "%s cannot be shared: a CPU has no blocks", tensor->name);
    tensor->stage->memory = memory;
    return OK;
}

static Status order_logical_axes(Manual *manual, const ManualTensor *tensor, Ints order, Axes *axes)
{
    Axes logical = tensor->stage->logical;
    for (int p = 0; p < order.count; p++) {
        int64_t at = order.items[p];
        if (at >= 0 && at < logical.count && axes_find(*axes, logical.items[at]) < 0)
            vec_push(manual->arena, axes, logical.items[at]);
    }
    if (axes->count != logical.count || order.count != logical.count)
        return misuse(manual, "the allocation of %s must list each of its %d axes once",
                      tensor->name, logical.count);
    return OK;
}

static Status order_loops(Manual *manual, const ManualTensor *tensor, Ints order, Axes *axes)
{
    const Stage *stage = tensor->stage;
    TRY(find_loops(manual, tensor, order, axes));
    FOR_EACH (loop, stage->loops) {
        bool is_stored = loop.kind == LOOP_ITERATION;
        if (is_stored != (axes_find(*axes, loop.axis) >= 0))
            return misuse(manual, "%s %s", loop_phrase(manual, stage, loop_at),
                          is_stored ? "is missing from its allocation"
                                    : "takes no room, so its allocation cannot list it");
    }
    return OK;
}

/* Buffers are dense arrays, so all that can differ for them is the order of the axes. */
static Status check_interface(Manual *manual, const ManualTensor *tensor, bool is_permutation)
{
    if (!is_interface(manual, tensor))
        return require_loops(manual, tensor);
    bool is_input = manual->script->entries.items[tensor->id].origin == ORIGIN_INPUT;
    if (tensor->outputs.count && (is_input || (tensor->is_given && !tensor->edges.count)))
        return misuse(manual, "%s is an output that is not computed, so it stays row-major",
                      tensor->name);
    if (!is_permutation)
        return misuse(manual, "%s is an %s, so it is dense, and allocated by its logical axes",
                      tensor->name, is_input ? "input" : "output");
    return OK;
}

/* The numbers are the axes from outermost to innermost, and then a least stride for each. */
Status run_allocate(Manual *manual, ManualTensor *tensor, const Command *command)
{
    Ints order = {command->numbers.items, command->numbers.count / 2};
    if (command->numbers.count % 2)
        return misuse(manual, "the allocation of %s needs a stride for each axis", tensor->name);
    bool by_loops = command->verb == VERB_ALLOCATE_LOOPS, is_permutation = !by_loops;
    Axes axes = {0};
    TRY((by_loops ? order_loops : order_logical_axes)(manual, tensor, order, &axes));
    schedule_allocate(manual->schedule, tensor->stage, axes);
    double span = 1;
    for (int a = order.count - 1; a >= 0; a--) {
        int64_t stride = order.items[order.count + a];
        span = ((double)stride > span ? (double)stride : span) * (double)axes.items[a]->extent;
        if (stride < 0 || span > (double)MAX_ELEMENTS)
            return misuse(manual, "axis %" PRId64 " of %s cannot have a stride of %" PRId64,
                          order.items[a], tensor->name, stride);
        tensor->stage->allocation.items[a].pitch = stride;
        is_permutation &= !stride;
    }
    return check_interface(manual, tensor, is_permutation);
}
