/* The primitives that edit one stage's loop and allocation domains. */
#include "schedule/schedule.h"

#include "base/arith.h"

#include <string.h>

int stage_find(const Stage *stage, const Axis *axis)
{
    FOR_EACH (loop, stage->loops)
        if (loop.axis == axis)
            return loop_at;
    return -1;
}

/* By the first `transforms` of the stage's transforms. */
static bool derives_from(const Stage *stage, const Axis *axis, const Axis *root, int transforms)
{
    for (int t = transforms - 1; t >= 0 && axis != root; t--) {
        const Transform *transform = stage->transforms.items[t];
        if (transform->kind != TRANSFORM_MERGE) {
            axis = axis == transform->outer || axis == transform->inner ? transform->whole : axis;
        } else if (axis == transform->whole) {
            if (derives_from(stage, transform->outer, root, t))
                return true;
            axis = transform->inner;
        }
    }
    return axis == root;
}

bool stage_axis_derives_from(const Stage *stage, const Axis *axis, const Axis *root)
{
    return derives_from(stage, axis, root, stage->transforms.count);
}

bool stage_reduces_axis(const Stage *stage, const Axis *axis)
{
    /* A partial reduction keeps some of what it cuts from its reduced axes. */
    FOR_EACH (kept, stage->logical)
        if (derives_from(stage, axis, kept, stage->transforms.count))
            return false;
    FOR_EACH (reduced, stage->definition.reduced)
        if (derives_from(stage, axis, reduced, stage->transforms.count))
            return true;
    return false;
}

static Loop *loop_over(Schedule *schedule, Stage *stage, const Axis *axis)
{
    int at = stage_find(stage, axis);
    ENSURE(schedule->arena, at >= 0);
    return &stage->loops.items[at];
}

static void insert_loop(Schedule *schedule, Stage *stage, int at, Loop loop)
{
    vec_push(schedule->arena, &stage->loops, loop);
    Loop *loops = stage->loops.items;
    memmove(loops + at + 1, loops + at, (size_t)(stage->loops.count - 1 - at) * sizeof *loops);
    loops[at] = loop;
}

static bool applies_to(const Stage *stage, const Transform *transform)
{
    if (transform->kind != TRANSFORM_MERGE)
        return stage_find(stage, transform->whole) >= 0;
    return stage_find(stage, transform->outer) >= 0 && stage_find(stage, transform->inner) >= 0;
}

static const Transform *apply(Schedule *schedule, Stage *stage, const Transform *transform)
{
    bool merges = transform->kind == TRANSFORM_MERGE;
    Loop *loop = loop_over(schedule, stage, merges ? transform->outer : transform->whole);
    int at = (int)(loop - stage->loops.items);
    ENSURE(schedule->arena, loop->kind != LOOP_BROADCAST && loop->parallel == PARALLEL_SERIAL);
    if (transform->kind == TRANSFORM_SPLIT) {
        loop->axis = transform->outer;
        insert_loop(schedule, stage, at + 1, (Loop){transform->inner, loop->kind, PARALLEL_SERIAL});
    } else if (merges) {
        Loop *inner = loop_over(schedule, stage, transform->inner);
        ENSURE(schedule->arena, inner != loop && inner->kind == loop->kind);
        loop->axis = transform->whole;
        size_t following = (size_t)(stage->loops.items + --stage->loops.count - inner);
        memmove(inner, inner + 1, following * sizeof *inner);
    } else {
        loop->axis = transform->inner;
    }
    vec_push(schedule->arena, &stage->transforms, transform);
    return transform;
}

static const Transform *remember(Schedule *schedule, Transform transform)
{
    vec_push(schedule->arena, &schedule->transforms, COPY_ARRAY(schedule->arena, &transform, 1));
    return vec_last(schedule->transforms);
}

static const Transform *split_into(Schedule *schedule, Stage *stage, const Axis *axis,
                                   int64_t outer, int64_t inner)
{
    FOR_EACH (known, schedule->transforms)
        if (known->kind == TRANSFORM_SPLIT && known->whole == axis &&
            known->outer->extent == outer && known->inner->extent == inner)
            return apply(schedule, stage, known);
    ExprPool *pool = schedule->fusion->pool;
    const Axis *outer_axis = axis_create(pool, outer);
    Transform split = {TRANSFORM_SPLIT, axis, outer_axis, axis_create(pool, inner), 0};
    return apply(schedule, stage, remember(schedule, split));
}

const Transform *schedule_split(Schedule *schedule, Stage *stage, const Axis *axis, int64_t inner)
{
    ENSURE(schedule->arena, inner > 0);
    return split_into(schedule, stage, axis, ceil_div(axis->extent, inner), inner);
}

const Transform *schedule_split_outer(Schedule *schedule, Stage *stage, const Axis *axis,
                                      int64_t outer)
{
    ENSURE(schedule->arena, outer > 0);
    return split_into(schedule, stage, axis, outer, ceil_div(axis->extent, outer));
}

const Transform *schedule_merge(Schedule *schedule, Stage *stage, const Axis *outer,
                                const Axis *inner)
{
    FOR_EACH (known, schedule->transforms)
        if (known->kind == TRANSFORM_MERGE && known->outer == outer && known->inner == inner)
            return apply(schedule, stage, known);
    const Axis *whole = axis_create(schedule->fusion->pool, outer->extent * inner->extent);
    return apply(schedule, stage,
                 remember(schedule, (Transform){TRANSFORM_MERGE, whole, outer, inner, 0}));
}

const Transform *schedule_resize(Schedule *schedule, Stage *stage, const Axis *axis, int64_t before,
                                 int64_t after)
{
    int64_t extent = before + axis->extent + after;
    ENSURE(schedule->arena, extent > 0);
    FOR_EACH (known, schedule->transforms)
        if (known->kind == TRANSFORM_RESIZE && known->whole == axis && known->before == before &&
            known->inner->extent == extent)
            return apply(schedule, stage, known);
    const Axis *resized = axis_create(schedule->fusion->pool, extent);
    return apply(schedule, stage,
                 remember(schedule, (Transform){TRANSFORM_RESIZE, axis, NULL, resized, before}));
}

static void move_loop(Stage *stage, int from, int to)
{
    Loop *loops = stage->loops.items, moved = loops[from];
    memmove(loops + to + 1, loops + to, (size_t)(from - to) * sizeof *loops);
    loops[to] = moved;
}

void schedule_reorder(Stage *stage, Axes order)
{
    int placed = 0;
    FOR_EACH (axis, order) {
        int at = stage_find(stage, axis);
        if (at >= placed)
            move_loop(stage, at, placed++);
    }
}

void schedule_parallelize(Schedule *schedule, Stage *stage, const Axis *axis, Parallel parallel)
{
    ENSURE(schedule->arena,
           !is_lanes(schedule, (Loop){.parallel = parallel}) || axis->extent == schedule->lanes);
    loop_over(schedule, stage, axis)->parallel = parallel;
}

void schedule_promote(Schedule *schedule, Stage *stage, const Axis *axis)
{
    ENSURE(schedule->arena, stage_find(stage, axis) < 0);
    vec_push(schedule->arena, &stage->loops, (Loop){axis, LOOP_BROADCAST, PARALLEL_SERIAL});
}

void schedule_like(Schedule *schedule, Stage *stage, const Stage *reference)
{
    FOR_EACH (transform, reference->transforms)
        if (applies_to(stage, transform))
            apply(schedule, stage, transform);
    int placed = 0;
    FOR_EACH (loop, reference->loops) {
        int at = stage_find(stage, loop.axis);
        if (at < 0)
            continue;
        stage->loops.items[at].parallel = loop.parallel;
        move_loop(stage, at, placed++);
    }
}

void schedule_reset(Schedule *schedule, Stage *stage)
{
    stage->transforms.count = stage->loops.count = stage->inlined = 0;
    vec_push(schedule->arena, &stage->loops, (Loop){schedule->unit, LOOP_BROADCAST, PARALLEL_TASK});
    FOR_EACH (axis, stage->definition.axes) {
        bool reduces = axes_find(stage->definition.reduced, axis) >= 0;
        vec_push(schedule->arena, &stage->loops,
                 (Loop){axis, reduces ? LOOP_REDUCTION : LOOP_ITERATION, PARALLEL_SERIAL});
    }
}

void schedule_allocate(Schedule *schedule, Stage *stage, Axes order)
{
    stage->allocation.count = 0;
    FOR_EACH (axis, order)
        vec_push(schedule->arena, &stage->allocation, (AllocationAxis){axis, 0});
}
