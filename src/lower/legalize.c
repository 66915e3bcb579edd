#include "lower/legalize.h"

static bool has_output(const Stage *stage)
{
    FOR_EACH (result, stage->definition.results)
        if (result->value)
            return true;
    return false;
}

static const char *fault_in_loop(const Schedule *schedule, const Stage *stage, Loop loop)
{
    bool is_gpu = target_is_gpu(schedule->target);
    if (!is_gpu && (is_block(loop.parallel) || is_thread(loop.parallel)))
        return "has a GPU's parallel type, but the device is a CPU";
    if (is_gpu && loop.parallel == PARALLEL_TASK && loop.axis != schedule->unit)
        return "is a CPU's task loop, but the device is a GPU";
    if (loop.kind == LOOP_BROADCAST && loop.parallel == PARALLEL_VECTOR)
        return "would fill lanes with copies";
    if (loop.kind == LOOP_BROADCAST && stage->definition.kind == DEFINE_UPDATE &&
        !is_spread(loop.parallel) && loop.axis->extent > 1)
        return "would repeat an update";
    bool reorders = is_spread(loop.parallel) || is_lanes(schedule, loop);
    if (loop.kind == LOOP_REDUCTION && reorders &&
        (!stage->definition.combiner.identities.count || stage->definition.is_running ||
         stage->definition.kind == DEFINE_UPDATE))
        return "would reorder a reduction that must run in order";
    return NULL;
}

/* Of a loop, given those outside it. */
static const char *fault_in_nesting(const Stage *stage, int at)
{
    Loop loop = stage->loops.items[at];
    for (int l = 0; l < at; l++) {
        Loop outer = stage->loops.items[l];
        if (loop.parallel == PARALLEL_TASK && outer.parallel != PARALLEL_TASK)
            return "is inside a loop that is not a task's";
        if (loop.parallel == outer.parallel && loop.parallel != PARALLEL_SERIAL &&
            loop.parallel != PARALLEL_UNROLL && loop.parallel != PARALLEL_TASK)
            return "has the same parallel type as an outer loop";
        if (loop.kind == LOOP_BROADCAST && outer.kind == LOOP_REDUCTION &&
            !is_spread(loop.parallel) && !is_spread(outer.parallel))
            return "would repeat a reduction's steps";
    }
    return NULL;
}

static Status check_stage(const Schedule *schedule, const Stage *stage, Error *error)
{
    if (!stage->loops.count || stage->loops.count > MOST_NESTED_LOOPS ||
        stage->loops.items[0].axis != schedule->unit)
        return fail(error, ERR_INVALID, "%s must have from 1 to %d loops, the unit loop first",
                    stage_name(schedule, stage), MOST_NESTED_LOOPS);
    FOR_EACH (loop, stage->loops) {
        const char *fault = fault_in_loop(schedule, stage, loop);
        fault = fault ? fault : fault_in_nesting(stage, loop_at);
        if (fault)
            return fail(error, ERR_INVALID, "in %s, %s %s", stage_name(schedule, stage),
                        loop_name(schedule, stage, loop), fault);
    }
    FOR_EACH (transform, stage->transforms)
        if (drops_points(transform) &&
            (has_output(stage) || stage_reduces_axis(stage, transform->whole)))
            return fail(error, ERR_INVALID, "%s is resized to leave out points that it needs",
                        stage_name(schedule, stage));
    if (has_output(stage) && (stage->memory == MEMORY_LOCAL || stage->memory == MEMORY_SHARED) &&
        (stage->definition.kind != DEFINE_MAP || stage->definition.results.count == 1))
        return fail(error, ERR_INVALID, "%s is an output, so it must be in global memory",
                    stage_name(schedule, stage));
    return OK;
}

static int task_loops(const Stage *stage)
{
    int count = 0;
    while (count < stage->loops.count && stage->loops.items[count].parallel == PARALLEL_TASK)
        count++;
    return count;
}

/* Loops are shared by position. That they need not have one axis is safe, since reads are proved.
 */
static int sharable_loops(const Stage *stage, const Stage *next)
{
    int count = 0;
    while (count < stage->inlined && count < stage->loops.count && count < next->loops.count &&
           stage->loops.items[count].axis->extent == next->loops.items[count].axis->extent &&
           stage->loops.items[count].parallel == next->loops.items[count].parallel)
        count++;
    return count < task_loops(stage) || count < task_loops(next) ? 0 : count;
}

Status legalize_schedule(Schedule *schedule, Error *error)
{
    FOR_EACH (stage, schedule->stages)
        TRY(check_stage(schedule, stage, error));
    for (int s = 0; s < schedule->stages.count; s++) {
        Stage *stage = schedule->stages.items[s];
        Stages added = schedule_combine_across(schedule, stage);
        FOR_EACH (part, added)
            TRY(check_stage(schedule, part, error));
        /* The first of them has the loops that the stage had. */
        for (int l = 0; added.count && l < stage->inlined; l++)
            if (l == stage->loops.count ||
                stage->loops.items[l].axis != added.items[0]->loops.items[l].axis ||
                stage->loops.items[l].parallel != added.items[0]->loops.items[l].parallel)
                stage->inlined = l;
        s += added.count;
    }
    FOR_EACH (stage, schedule->stages)
        stage->inlined = stage_at + 1 < schedule->stages.count
                             ? sharable_loops(stage, schedule->stages.items[stage_at + 1])
                             : 0;
    /* Reasons for barriers name the stages. */
    FOR_EACH (stage, schedule->stages)
        if (target_is_gpu(schedule->target))
            stage->name = stage_name(schedule, stage);
    return OK;
}
