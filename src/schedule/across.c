/* Reductions whose loops are spread over threads, blocks or tasks, written out as ordinary stages.
 * Their shared memory and barriers then come from the sync analysis, like any others. */
#include "schedule/schedule.h"

#include <limits.h>

/* The most values that a thread adds up before others share the work. */
enum { MOST_SERIAL_PARTS = 32 };

typedef struct Combining {
    Schedule *schedule;
    Stages added;
} Combining;

static bool is_wider_than_block(Parallel parallel)
{
    return is_block(parallel) || parallel == PARALLEL_TASK;
}

static Axes reduced_on(const Combining *c, const Stage *stage, bool (*is_kind)(Parallel), bool kind)
{
    Axes axes = {0};
    FOR_EACH (loop, stage->loops)
        if (loop.kind == LOOP_REDUCTION && is_kind(loop.parallel) == kind)
            vec_push(c->schedule->arena, &axes, loop.axis);
    return axes;
}

/* The longest of the stage's reduction loops over threads; one of extent 1 if it has none. */
static Loop widest_thread_loop(const Combining *c, const Stage *stage)
{
    Loop widest = {.axis = c->schedule->unit};
    FOR_EACH (loop, stage->loops)
        if (loop.kind == LOOP_REDUCTION && is_thread(loop.parallel) &&
            loop.axis->extent > widest.axis->extent)
            widest = loop;
    return widest;
}

/* Makes all of the stage's reduction loops one serial loop, innermost, and gives its axis. */
static const Axis *gather_reduction(Combining *c, Stage *stage)
{
    Axes order = {0}, reduced = {0};
    FOR_EACH (loop, stage->loops)
        vec_push(c->schedule->arena, loop.kind == LOOP_REDUCTION ? &reduced : &order, loop.axis);
    schedule_reorder(stage, order);
    const Axis *whole = NULL;
    FOR_EACH (axis, reduced) {
        schedule_parallelize(c->schedule, stage, axis, PARALLEL_SERIAL);
        whole = whole ? schedule_merge(c->schedule, stage, whole, axis)->whole : axis;
    }
    return whole;
}

static void combine_threads(Combining *c, Stage *stage);

/* Each part is summed in private and then copied to where others can read it. */
static void publish_parts(Combining *c, Stage *stage, Axes within)
{
    Stage *published = schedule_rfactor(c->schedule, stage, within);
    Stage *parts = schedule_cache_result(c->schedule, published);
    combine_threads(c, parts);
    vec_push(c->schedule->arena, &c->added, parts);
    vec_push(c->schedule->arena, &c->added, published);
}

static void share_among(Combining *c, Stage *stage, const Axis *parts, Loop threads, int64_t count)
{
    const Axis *inner = schedule_split(c->schedule, stage, parts, count)->inner;
    schedule_parallelize(c->schedule, stage, inner, threads.parallel);
    combine_threads(c, stage);
}

/* The reduction loop on thread.x, if it is a whole row of the block and lies within a warp. */
static const Axis *warp_axis(const Combining *c, const Stage *stage)
{
    const GpuLimits *limits = &c->schedule->target->gpu;
    const Axis *axis = NULL;
    FOR_EACH (loop, stage->loops)
        if (loop.kind == LOOP_REDUCTION && loop.parallel == PARALLEL_THREAD_X)
            axis = loop.axis;
    if (!axis || !limits->has_exchange || axis->extent == 1 || limits->warp % axis->extent)
        return NULL;
    FOR_EACH (other, c->schedule->stages)
        FOR_EACH (loop, other->loops)
            if (loop.parallel == PARALLEL_THREAD_X && loop.axis->extent > axis->extent)
                return NULL;
    return axis;
}

static void combine_warps(Combining *c, Stage *stage, const Axis *lanes)
{
    Arena *arena = c->schedule->arena;
    vec_push(arena, &c->added,
             schedule_rfactor(c->schedule, stage, reduced_on(c, stage, is_thread, false)));
    if (reduced_on(c, stage, is_thread, true).count == 1) {
        stage->exchanges = true;
        return;
    }
    vec_push(arena, &c->added, schedule_rfactor(c->schedule, stage, (Axes){&lanes, 1, 1}));
    vec_last(c->added)->exchanges = true;
}

/* In one round for a few threads. For more, a square root of them first sum a share each. */
static void combine_threads(Combining *c, Stage *stage)
{
    const Axis *lanes = stage->exchanges ? NULL : warp_axis(c, stage);
    if (lanes)
        combine_warps(c, stage, lanes);
    if (stage->exchanges || !reduced_on(c, stage, is_thread, true).count)
        return;
    Loop threads = widest_thread_loop(c, stage);
    publish_parts(c, stage, reduced_on(c, stage, is_thread, false));
    const Axis *parts = gather_reduction(c, stage);
    int64_t root = 1;
    while (4 * root * root <= parts->extent && 2 * root <= threads.axis->extent)
        root *= 2;
    if (parts->extent > MOST_SERIAL_PARTS && root > 1)
        share_among(c, stage, parts, threads, root);
}

static void combine_blocks(Combining *c, Stage *stage)
{
    if (!reduced_on(c, stage, is_wider_than_block, true).count)
        return;
    Loop threads = widest_thread_loop(c, stage);
    publish_parts(c, stage, reduced_on(c, stage, is_wider_than_block, false));
    const Axis *parts = gather_reduction(c, stage);
    int64_t count = threads.axis->extent;
    if (parts->extent > MOST_SERIAL_PARTS && count > 1)
        share_among(c, stage, parts, threads, count < parts->extent ? count : parts->extent);
}

Stages schedule_combine_across(Schedule *schedule, Stage *stage)
{
    Combining c = {.schedule = schedule};
    combine_blocks(&c, stage);
    combine_threads(&c, stage);
    FOR_EACH (added, c.added) {
        schedule_inline(schedule, added, INT_MAX);
        if (stage->name)
            added->name = arena_printf(schedule->arena, "%s:%d", stage->name, added_at + 1);
    }
    return c.added;
}
