/* What no barrier can mend: reads that run ahead of their writes, and grids beyond the device. */
#include "lower/sync.h"

#include <inttypes.h>

/* In a loop that two stages share, the element must have been written on this very trip. */
static Status check_shared_loops(const NestTree *tree, const Use *use)
{
    const Schedule *schedule = tree->schedule;
    const Stage *producer = use->dependence.producer, *consumer = use->dependence.consumer;
    int shared = shared_loops(tree, producer, consumer);
    for (int l = 0; l < shared; l++) {
        const Loop *writing = &producer->loops.items[l], *reading = &consumer->loops.items[l];
        bool is_ready;
        if (use->dependence.is_initial && l >= loops_before_reduction(consumer))
            is_ready = false;
        else if (writing->kind == LOOP_REDUCTION && !is_spread(writing->parallel))
            is_ready = producer->definition.is_running;
        else
            is_ready =
                writing->kind == LOOP_BROADCAST || is_spread(writing->parallel) ||
                writing->axis->extent == 1 ||
                (reading->kind != LOOP_BROADCAST && is_same_trip(tree, use, writing, reading));
        if (!is_ready)
            return fail(tree->error, ERR_INVALID,
                        "%s cannot share %s with %s, which reads an element that another trip may "
                        "write",
                        stage_name(schedule, producer), loop_name(schedule, producer, *writing),
                        stage_name(schedule, consumer));
    }
    return OK;
}

static Status check_coverage(const NestTree *tree, const Use *use)
{
    const Stage *producer = use->dependence.producer;
    FOR_EACH (transform, producer->transforms) {
        if (!drops_points(transform))
            continue;
        const Index *index = map_get(&use->writer.known, transform->inner);
        if (!index || index->min < 0 || index->max >= transform->inner->extent)
            return fail(tree->error, ERR_INVALID,
                        "%s is resized to leave out elements that %s may read",
                        stage_name(tree->schedule, producer),
                        stage_name(tree->schedule, use->dependence.consumer));
    }
    return OK;
}

static Status check_grid(const NestTree *tree, const Stage *stage)
{
    const GpuLimits *limits = &tree->schedule->target->gpu;
    const char *name = stage_name(tree->schedule, stage);
    FOR_EACH (loop, stage->loops) {
        int64_t most = is_block(loop.parallel) ? limits->blocks[loop.parallel - PARALLEL_BLOCK_X]
                       : is_thread(loop.parallel)
                           ? limits->threads[loop.parallel - PARALLEL_THREAD_X]
                           : INT64_MAX;
        if (loop.axis->extent > most)
            return fail(tree->error, ERR_INVALID, "in %s, %s is over the device's %" PRId64, name,
                        loop_name(tree->schedule, stage, loop), most);
    }
    if (stage->inlined)
        return OK;
    int64_t threads = 1;
    FOR_EACH (dimension, state_of(tree, stage)->team->dimensions)
        threads *= is_thread(dimension.parallel) ? dimension.extent : 1;
    if (threads > limits->block_threads)
        return fail(tree->error, ERR_INVALID,
                    "the kernel that ends with %s has %" PRId64
                    " threads in a block, and the device allows %d",
                    name, threads, limits->block_threads);
    return OK;
}

Status check_plan(const NestTree *tree)
{
    FOR_EACH (use, tree->uses) {
        TRY(check_shared_loops(tree, use));
        TRY(check_coverage(tree, use));
    }
    if (tree->is_gpu)
        FOR_EACH (stage, tree->schedule->stages)
            TRY(check_grid(tree, stage));
    return OK;
}
