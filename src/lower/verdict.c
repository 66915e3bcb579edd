/* The verdict on one read, and on writing an output over an input. */
#include "lower/sync.h"

const Loop *loop_along(const Stage *stage, Dimension dimension)
{
    FOR_EACH (loop, stage->loops)
        if (loop.parallel == dimension.parallel &&
            (loop.parallel != PARALLEL_TASK || loop_at == dimension.task_loop))
            return loop.kind == LOOP_BROADCAST || loop.axis->extent == 1
                       ? NULL
                       : &stage->loops.items[loop_at];
    return NULL;
}

bool is_private_along(MemoryType memory, Dimension dimension)
{
    return memory == MEMORY_LOCAL || (memory == MEMORY_SHARED && !is_thread(dimension.parallel));
}

/* With no loop along a dimension, a stage writes every private copy, but common memory only from
 * index 0; and it reads from index 0 alone unless it runs everywhere. */
static bool reads_own_write(const NestTree *tree, const Use *use, MemoryType memory, int along)
{
    const StageState *consumer = state_of(tree, use->dependence.consumer);
    Dimension dimension = consumer->team->dimensions.items[along];
    const Loop *writing = loop_along(use->dependence.producer, dimension),
               *reading = loop_along(use->dependence.consumer, dimension);
    writing = writing && writing->kind == LOOP_REDUCTION ? NULL : writing; /* a warp's exchange */
    if (!writing && is_private_along(memory, dimension))
        return true;
    if (!reading && (consumer->everywhere >> along & 1))
        return false;
    return is_same_trip(tree, use, writing, reading);
}

void judge(const NestTree *tree, Use *use, MemoryType memory)
{
    Dependence *dependence = &use->dependence;
    dependence->verdict = VERDICT_NONE;
    dependence->parallel = PARALLEL_SERIAL;
    FOR_EACH (dimension, state_of(tree, dependence->consumer)->team->dimensions) {
        Verdict verdict = is_thread(dimension.parallel) ? VERDICT_BLOCK : VERDICT_GRID;
        if (verdict > dependence->verdict && !reads_own_write(tree, use, memory, dimension_at)) {
            dependence->verdict = verdict;
            dependence->parallel = dimension.parallel;
            use->differs_along = dimension;
        }
    }
}

const char *describe_dependence(const NestTree *tree, const Use *use)
{
    const Schedule *schedule = tree->schedule;
    const Dependence *dependence = &use->dependence;
    const Loop *writing = loop_along(dependence->producer, use->differs_along),
               *reading = loop_along(dependence->consumer, use->differs_along);
    const char *type = parallel_name(dependence->parallel);
    Text text = {.arena = tree->arena};
    text_printf(&text, "%s is written ", stage_name(schedule, dependence->producer));
    if (writing)
        text_printf(&text, "by %s", loop_name(schedule, dependence->producer, *writing));
    else
        text_printf(&text, "by the first of %s", type);
    text_printf(&text, " and read in %s ", stage_name(schedule, dependence->consumer));
    if (reading)
        text_printf(&text, "by %s", loop_name(schedule, dependence->consumer, *reading));
    else
        text_printf(&text, "with no loop on %s", type);
    return text_string(&text);
}

/* Whether whoever reads the input's element is done with it before its place is written. */
static bool reads_before_write(NestTree *tree, const Use *read, const Tensor *output)
{
    Use *use = use_of_other(tree, read, output);
    const Stage *reader = use->dependence.consumer, *writer = use->dependence.producer;
    const StageState *first = state_of(tree, reader), *second = state_of(tree, writer);
    if (first->number > second->number || first->team != second->team)
        return first->number < second->number;
    judge(tree, use, MEMORY_GLOBAL);
    int shared = shared_loops(tree, reader, writer);
    for (int l = 0; l < shared; l++) {
        const Loop *reading = &reader->loops.items[l], *writing = &writer->loops.items[l];
        if (is_spread(reading->parallel) || reading->axis->extent == 1)
            continue;
        if (reading->kind == LOOP_BROADCAST || writing->kind == LOOP_BROADCAST ||
            !is_same_trip(tree, use, writing, reading))
            return false;
    }
    return use->dependence.verdict == VERDICT_NONE;
}

static const Tensor *tensor_of(Tensors tensors, const Value *value)
{
    FOR_EACH (tensor, tensors)
        if (tensor->value == value)
            return tensor;
    return NULL;
}

Overwrites safe_overwrites(NestTree *tree)
{
    const Fusion *fusion = tree->schedule->fusion;
    Overwrites candidates = fusion_overwrites(tree->arena, fusion), safe = {0};
    FOR_EACH (overwrite, candidates) {
        const Tensor *output = tensor_of(fusion->outputs, overwrite.output);
        bool is_safe = true;
        FOR_EACH (use, storage_of(tree, tensor_of(fusion->inputs, overwrite.input))->uses)
            is_safe = is_safe && reads_before_write(tree, use, output);
        if (is_safe)
            vec_push(tree->arena, &safe, overwrite);
    }
    return safe;
}
