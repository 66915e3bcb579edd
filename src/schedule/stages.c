/* The primitives that add stages and join them. */
#include "schedule/schedule.h"

#include <string.h>

Stage *stage_create(Schedule *schedule, Definition definition)
{
    Stage *stage = NEW(schedule->arena, Stage);
    stage->definition = definition;
    /* Scheduling edits these, and must leave the fusion as it is. */
    stage->definition.values.items =
        COPY_ARRAY(schedule->arena, definition.values.items, definition.values.count);
    stage->definition.values.capacity = definition.values.count;
    stage->logical = axes_without(schedule->arena, definition.axes, definition.reduced);
    schedule_reset(schedule, stage);
    return stage;
}

/* As many as fit a register, for the widest element that varies from point to point. */
static int count_lanes(const Fusion *fusion, const Target *target)
{
    ExprSet all = {.arena = fusion->pool->indices.arena};
    int widest = 1;
    FOR_EACH (definition, fusion->definitions) {
        definition_collect(&all, &definition);
        FOR_EACH (result, definition.results)
            if (scalar_register_bytes(result->element) > widest)
                widest = scalar_register_bytes(result->element);
    }
    FOR_EACH (expr, all.nodes)
        if (expr->varies && scalar_register_bytes(expr->element) > widest)
            widest = scalar_register_bytes(expr->element);
    FOR_EACH (definition, fusion->definitions) {
        ExprSet combining = {.arena = all.arena};
        FOR_EACH (result, definition.combiner.results)
            expr_collect(&combining, result);
        FOR_EACH (expr, combining.nodes)
            if (scalar_register_bytes(expr->element) > widest)
                widest = scalar_register_bytes(expr->element);
    }
    return target->vector_bytes > widest ? target->vector_bytes / widest : 1;
}

Schedule *schedule_create(const Fusion *fusion, const Target *target)
{
    Arena *arena = fusion->pool->indices.arena;
    Schedule *schedule = NEW(arena, Schedule);
    *schedule = (Schedule){.arena = arena,
                           .fusion = fusion,
                           .target = target,
                           .scheduler = "manual",
                           .lanes = count_lanes(fusion, target),
                           .unit = axis_create(fusion->pool, 1)};
    FOR_EACH (definition, fusion->definitions)
        vec_push(arena, &schedule->stages, stage_create(schedule, definition));
    return schedule;
}

/* Gives a vector items of its own. */
#define DETACH(arena, vec)                                                                         \
    ((vec).items = COPY_ARRAY((arena), (vec).items, (vec).count), (vec).capacity = (vec).count)

static Stage *stage_copy(Arena *arena, const Stage *original)
{
    Stage *stage = COPY_ARRAY(arena, original, 1);
    DETACH(arena, stage->definition.axes);
    DETACH(arena, stage->definition.results);
    DETACH(arena, stage->definition.values);
    DETACH(arena, stage->logical);
    DETACH(arena, stage->transforms);
    DETACH(arena, stage->loops);
    DETACH(arena, stage->allocation);
    DETACH(arena, stage->prefetches);
    return stage;
}

Schedule *schedule_copy(const Schedule *schedule)
{
    Schedule *copy = COPY_ARRAY(schedule->arena, schedule, 1);
    DETACH(copy->arena, copy->transforms);
    copy->stages = (Stages){0};
    FOR_EACH (stage, schedule->stages)
        vec_push(copy->arena, &copy->stages, stage_copy(copy->arena, stage));
    return copy;
}

int schedule_position(const Schedule *schedule, const Stage *stage)
{
    int at = 0;
    while (at < schedule->stages.count && schedule->stages.items[at] != stage)
        at++;
    ENSURE(schedule->arena, at < schedule->stages.count);
    return at;
}

static void insert_before(Schedule *schedule, Stage *stage, Stage *added)
{
    int at = schedule_position(schedule, stage);
    vec_push(schedule->arena, &schedule->stages, added);
    Stage **stages = schedule->stages.items;
    memmove(stages + at + 1, stages + at,
            (size_t)(schedule->stages.count - 1 - at) * sizeof *stages);
    stages[at] = added;
}

/* Keeps the transforms that can be replayed from the stage's root domain. */
static void drop_unreachable_transforms(Schedule *schedule, Stage *stage)
{
    Axes reached = axes_without(schedule->arena, stage->definition.axes, (Axes){0});
    int kept = 0;
    FOR_EACH (transform, stage->transforms) {
        bool merges = transform->kind == TRANSFORM_MERGE;
        if (axes_find(reached, merges ? transform->inner : transform->whole) < 0)
            continue;
        stage->transforms.items[kept++] = transform;
        vec_push(schedule->arena, &reached, merges ? transform->whole : transform->inner);
        if (transform->kind == TRANSFORM_SPLIT)
            vec_push(schedule->arena, &reached, transform->outer);
    }
    stage->transforms.count = kept;
}

Stage *schedule_rfactor(Schedule *schedule, Stage *stage, Axes axes)
{
    Arena *arena = schedule->arena;
    Definition *final = &stage->definition;
    ENSURE(arena, final->kind == DEFINE_REDUCE && final->combiner.identities.count);
    Stage *partial = NEW(arena, Stage);
    partial->definition = *final;
    partial->definition.initials = final->combiner.identities;
    partial->definition.results = (Tensors){0};
    FOR_EACH (transform, stage->transforms)
        vec_push(arena, &partial->transforms, transform);

    Axes surviving = {0};
    int remaining = 0;
    FOR_EACH (loop, stage->loops) {
        bool is_factored = axes_find(axes, loop.axis) >= 0;
        ENSURE(arena, !is_factored || loop.kind == LOOP_REDUCTION);
        if (!is_factored)
            stage->loops.items[remaining++] = loop;
        if (!is_factored && loop.kind == LOOP_REDUCTION) {
            vec_push(arena, &surviving, loop.axis);
            vec_push(arena, &partial->logical, loop.axis);
            loop.kind = LOOP_ITERATION;
        }
        vec_push(arena, &partial->loops, loop);
    }
    stage->loops.count = remaining;
    partial->skipped = stage->skipped;
    if (stage_find(stage, stage->skipped) < 0) {
        stage->skipped = NULL;
        final->condition = NULL;
    }
    FOR_EACH (axis, stage->logical)
        vec_push(arena, &partial->logical, axis);

    final->axes = partial->logical;
    final->reduced = surviving;
    final->is_contraction = false;
    final->values = (Exprs){0};
    FOR_EACH (result, final->results) {
        const Tensor *held = tensor_create(arena, result->element, axes_product(partial->logical));
        vec_push(arena, &partial->definition.results, held);
        vec_push(arena, &final->values, stage_read(schedule, partial, result_at));
    }
    drop_unreachable_transforms(schedule, stage);
    insert_before(schedule, stage, partial);
    return partial;
}

Stage *schedule_cache(Schedule *schedule, Stage *reader, const Expr *value, Axes axes)
{
    Arena *arena = schedule->arena;
    Definition definition = {.kind = DEFINE_MAP, .phase = reader->definition.phase, .axes = axes};
    vec_push(arena, &definition.results, tensor_create(arena, value->element, axes_product(axes)));
    vec_push(arena, &definition.values, value);
    Stage *cache = stage_create(schedule, definition);
    insert_before(schedule, reader, cache);
    return cache;
}

Stage *schedule_cache_result(Schedule *schedule, Stage *stage)
{
    Arena *arena = schedule->arena;
    Definition *copy = &stage->definition;
    ENSURE(arena, copy->kind != DEFINE_UPDATE && !copy->is_running);
    Stage *work = stage_copy(arena, stage);
    work->name = NULL;
    work->memory = MEMORY_NARROWEST;
    work->streams = false;
    work->allocation.count = 0;
    work->definition.target = NULL;
    work->definition.condition = NULL;
    *copy = (Definition){.phase = copy->phase,
                         .axes = stage->logical,
                         .results = copy->results,
                         .target = copy->target,
                         .condition = copy->condition};
    FOR_EACH (result, copy->results) {
        work->definition.results.items[result_at] =
            tensor_create(arena, result->element, axes_product(stage->logical));
        vec_push(arena, &copy->values, stage_read(schedule, work, result_at));
    }
    stage->loops.count = 0;
    FOR_EACH (loop, work->loops)
        if (loop.kind != LOOP_REDUCTION)
            vec_push(arena, &stage->loops, loop);
    drop_unreachable_transforms(schedule, stage);
    insert_before(schedule, stage, work);
    schedule_inline(schedule, work, work->loops.count);
    return work;
}

const Expr *stage_read(const Schedule *schedule, const Stage *stage, int result)
{
    ExprPool *pool = schedule->fusion->pool;
    return expr_read(pool, stage->definition.results.items[result],
                     axes_position(pool, stage->logical));
}

void schedule_skip(Schedule *schedule, Stage *stage, const Axis *axis, const Expr *condition)
{
    ENSURE(schedule->arena, stage_find(stage, axis) > 0 && !stage->definition.condition &&
                                stage->definition.kind != DEFINE_UPDATE &&
                                !target_is_gpu(schedule->target));
    stage->skipped = axis;
    stage->definition.condition = condition;
}

void schedule_move(Schedule *schedule, Stage *stage, int to)
{
    Stage **stages = schedule->stages.items;
    for (int at = schedule_position(schedule, stage), step = at < to ? 1 : -1; at != to; at += step)
        stages[at] = stages[at + step];
    stages[to] = stage;
}

static const Expr *condition_on(const Stage *stage, Loop loop)
{
    return stage->skipped == loop.axis ? stage->definition.condition : NULL;
}

void schedule_inline(Schedule *schedule, Stage *stage, int most)
{
    int at = schedule_position(schedule, stage);
    stage->inlined = 0;
    if (at + 1 == schedule->stages.count)
        return;
    const Stage *next = schedule->stages.items[at + 1];
    for (int l = 0; l < most && l < stage->loops.count && l < next->loops.count; l++) {
        Loop own = stage->loops.items[l], other = next->loops.items[l];
        if (own.axis != other.axis || own.parallel != other.parallel ||
            condition_on(stage, own) != condition_on(next, other))
            break;
        stage->inlined++;
    }
}
