/* Pointwise, reduction, persistent and update fusions: one tiling, applied to every stage. */
#include "schedule/automatic.h"

#include "schedule/tiling.h"

#include <limits.h>

/* The stages of one launch, and their frame. */
typedef struct LaunchStages {
    Stages stages;
    Axes frame, reduced;
    TilingNeeds needs;
} LaunchStages;

static void schedule_launch(Schedule *schedule, LaunchStages launch, Stages *done);

static bool reduces_across(const LaunchStages *launch, const Stage *stage)
{
    return stage->definition.kind == DEFINE_REDUCE &&
           !axes_equal(stage->definition.reduced, launch->reduced);
}

/* Leaves `stage` the sum over tasks, for a later launch, and gives the part that one task does. */
static Stage *defer_sum_over_tasks(Schedule *schedule, Stage *stage, LaunchStages *later)
{
    Axes within_task = {0};
    FOR_EACH (loop, stage->loops)
        if (loop.kind == LOOP_REDUCTION && loop.parallel != PARALLEL_TASK)
            vec_push(schedule->arena, &within_task, loop.axis);
    Stage *partial = schedule_rfactor(schedule, stage, within_task);
    schedule_reset(schedule, stage);
    vec_push(schedule->arena, &later->stages, stage);
    later->frame = stage->definition.axes;
    later->reduced = stage->definition.reduced;
    return partial;
}

/* A stage, and how many partial reductions of its phase come before it. */
typedef struct Ranked {
    Stage *stage;
    int rank;
} Ranked;

typedef VEC(Ranked) Ranking;

static void factor_levels(Schedule *schedule, const Tiling *tiling, Stage *stage, Ranking *ranking)
{
    FOR_EACH (level, tiling->levels)
        vec_push(schedule->arena, ranking,
                 (Ranked){schedule_rfactor(schedule, stage, level), level_at});
    vec_push(schedule->arena, ranking, (Ranked){stage, tiling->levels.count});
}

/* By phase and then by rank, so that stages with the same loops are neighbours and share them. */
static void append_in_order(Schedule *schedule, const Tiling *tiling, Ranking ranking, Stages *done)
{
    for (int first = 0, end = 0; first < ranking.count; first = end) {
        int phase = ranking.items[first].stage->definition.phase;
        while (end < ranking.count && ranking.items[end].stage->definition.phase == phase)
            end++;
        for (int rank = 0; rank <= tiling->levels.count; rank++) {
            for (int r = first; r < end; r++) {
                if (ranking.items[r].rank != rank)
                    continue;
                ranking.items[r].stage->inlined = INT_MAX;
                vec_push(schedule->arena, done, ranking.items[r].stage);
            }
        }
        ENSURE(schedule->arena, done->count > 0);
        vec_last(*done)->inlined = end < ranking.count ? tiling->row_loops : 0;
    }
}

static const char *scheduler_name(const Survey *survey, const Tiling *tiling, TilingNeeds needs)
{
    FusionKind kind = survey->schedule->fusion->kind;
    if (kind == FUSION_UPDATE || kind == FUSION_SCAN)
        return kind == FUSION_SCAN ? "scan" : "update";
    if (!survey->reduced.count)
        return survey->has_guards ? "resize" : "pointwise";
    if (needs.reduces_across)
        return needs.is_persistent ? "inner-outer persistent" : "inner-outer reduction";
    if (needs.is_persistent)
        return tiling->is_outer ? "outer persistent" : "inner persistent";
    return tiling->is_outer ? "outer reduction" : "inner reduction";
}

static void apply_tiling(Schedule *schedule, const LaunchStages *launch, const Tiling *tiling,
                         Stages *done)
{
    LaunchStages rows = {.needs.keeps_rows_whole = true}, columns = rows;
    Ranking ranking = {0};
    FOR_EACH (stage, launch->stages) {
        const Definition *definition = &stage->definition;
        bool is_partial = definition->axes.count < launch->frame.count;
        if (is_partial && launch->needs.reduces_across &&
            axes_equal(definition->axes, launch->reduced)) {
            vec_push(schedule->arena, &columns.stages, stage);
            continue;
        }
        if (is_partial && tiling->splits_reduction) {
            vec_push(schedule->arena, &rows.stages, stage);
            continue;
        }
        schedule_like(schedule, stage, tiling->reference);
        if (reduces_across(launch, stage))
            vec_push(schedule->arena, &ranking,
                     (Ranked){defer_sum_over_tasks(schedule, stage, &columns), 0});
        else if (definition->kind != DEFINE_REDUCE)
            vec_push(schedule->arena, &ranking, (Ranked){stage, 0});
        else
            factor_levels(schedule, tiling,
                          tiling->splits_reduction ? defer_sum_over_tasks(schedule, stage, &rows)
                                                   : stage,
                          &ranking);
    }
    append_in_order(schedule, tiling, ranking, done);
    if (rows.stages.count)
        schedule_launch(schedule, rows, done);
    if (columns.stages.count)
        schedule_launch(schedule, columns, done);
}

static void schedule_launch(Schedule *schedule, LaunchStages launch, Stages *done)
{
    Survey survey = survey_stages(schedule, launch.stages, launch.frame, launch.reduced);
    Tiling tiling = choose_tiling(&survey, choose_vector_axis(&survey), launch.needs);
    apply_tiling(schedule, &launch, &tiling, done);
}

/* Nothing that such a kernel writes would still be cached for the next, and a store that bypasses
 * the caches does not first read its line. */
static bool outgrows_caches(const Schedule *schedule)
{
    int64_t bytes = 0;
    FOR_EACH (output, schedule->fusion->outputs)
        bytes += output->count * element_bytes(output->element);
    return bytes > schedule->target->l3_bytes;
}

void schedule_automatically(Schedule *schedule)
{
    const Fusion *fusion = schedule->fusion;
    LaunchStages launch = {.frame = fusion->frame,
                           .reduced = fusion->reduced,
                           .needs.is_persistent = fusion->is_persistent};
    FOR_EACH (stage, schedule->stages) {
        vec_push(schedule->arena, &launch.stages, stage);
        launch.needs.reduces_across |= reduces_across(&launch, stage);
    }
    Survey survey = survey_stages(schedule, launch.stages, launch.frame, launch.reduced);
    launch.needs.keeps_rows_whole = fusion->is_persistent || launch.needs.reduces_across ||
                                    survey.is_ordered || !survey.accumulators;
    const Axis *vector = choose_vector_axis(&survey);
    if (fusion->kind == FUSION_POINTWISE && schedule_transpose(&survey))
        return;
    Tiling tiling = choose_tiling(&survey, vector, launch.needs);
    schedule->scheduler = scheduler_name(&survey, &tiling, launch.needs);
    Stages done = {0};
    apply_tiling(schedule, &launch, &tiling, &done);
    schedule->stages = done;
    FOR_EACH (stage, done) {
        stage->streams = stage->definition.kind == DEFINE_MAP && vector &&
                         vector == vec_last(fusion->frame) && !tiling.is_outer &&
                         outgrows_caches(schedule);
        schedule_inline(schedule, stage, stage->inlined);
    }
}
