/* Pointwise, reduction, persistent and update fusions: one tiling, applied to every stage. */
#include "schedule/automatic.h"

#include "base/arith.h"
#include "schedule/gpu/gpu.h"

#include <limits.h>

/* A stage, and how many partial reductions of its phase come before it. */
typedef struct Ranked {
    Stage *stage;
    int phase, rank;
} Ranked;

/* One launch, while its tiling is applied. */
typedef struct Arrangement {
    Schedule *schedule;
    const LaunchStages *launch;
    Tiling tiling;
    VEC(Ranked) ranking;
    VEC(Ranked) after_rows;     /* stages that run once a block has done all its rows */
    LaunchStages rows, columns; /* for later launches */
} Arrangement;

static const char *schedule_launch(Schedule *schedule, LaunchStages launch, Stages *done);

static bool reduces_across(const LaunchStages *launch, const Stage *stage)
{
    return stage->definition.kind == DEFINE_REDUCE &&
           !axes_equal(stage->definition.reduced, launch->reduced);
}

static void add_ranked(Arrangement *a, Stage *stage, int rank)
{
    vec_push(a->schedule->arena, &a->ranking, (Ranked){stage, stage->definition.phase, rank});
}

/* Leaves `stage` the sum over tasks or threads, for a later launch, and gives the part that one of
 * them does. */
static Stage *defer_final_sum(Schedule *schedule, Stage *stage, LaunchStages *later)
{
    Axes own = {0};
    FOR_EACH (loop, stage->loops)
        if (loop.kind == LOOP_REDUCTION && !is_spread(loop.parallel))
            vec_push(schedule->arena, &own, loop.axis);
    Stage *partial = schedule_rfactor(schedule, stage, own);
    schedule_reset(schedule, stage);
    vec_push(schedule->arena, &later->stages, stage);
    later->frame = stage->definition.axes;
    later->reduced = stage->definition.reduced;
    return partial;
}

/* A GPU thread sums its columns in its own memory, if they fit, and writes them out once. */
static void add_column_sums(Arrangement *a, Stage *stage)
{
    Stage *partial = defer_final_sum(a->schedule, stage, &a->columns);
    if (target_is_gpu(a->schedule->target) && !a->tiling.rows_outgrow_threads) {
        vec_push(a->schedule->arena, &a->after_rows, (Ranked){partial, INT_MAX, 0});
        partial = schedule_cache_result(a->schedule, partial);
    }
    add_ranked(a, partial, 0);
}

static void add_reduction(Arrangement *a, Stage *stage)
{
    if (a->tiling.splits_reduction)
        stage = defer_final_sum(a->schedule, stage, &a->rows);
    int rank = 0;
    FOR_EACH (level, a->tiling.levels)
        add_ranked(a, schedule_rfactor(a->schedule, stage, level), rank++);
    Stages across = schedule_combine_across(a->schedule, stage);
    FOR_EACH (part, across)
        add_ranked(a, part, rank++);
    add_ranked(a, stage, rank);
}

/* By phase and then by rank, so that stages with the same loops are neighbours and share them, and
 * one barrier serves all of a phase's reductions. */
static void append_in_order(Arrangement *a, Stages *done)
{
    const Ranked *ranked = a->ranking.items;
    for (int first = 0, end = 0; first < a->ranking.count; first = end) {
        int last_rank = 0;
        for (; end < a->ranking.count && ranked[end].phase == ranked[first].phase; end++)
            last_rank = (int)max_i64(last_rank, ranked[end].rank);
        for (int rank = 0; rank <= last_rank; rank++) {
            for (int r = first; r < end; r++) {
                if (ranked[r].rank != rank)
                    continue;
                ranked[r].stage->inlined = INT_MAX;
                vec_push(a->schedule->arena, done, ranked[r].stage);
            }
        }
        ENSURE(a->schedule->arena, done->count > 0);
        vec_last(*done)->inlined = end < a->ranking.count ? a->tiling.row_loops : 0;
    }
}

static void arrange(Arrangement *a, Stage *stage)
{
    const LaunchStages *launch = a->launch;
    const Definition *definition = &stage->definition;
    bool is_partial = definition->axes.count < launch->frame.count;
    if (is_partial && launch->needs.reduces_across &&
        axes_equal(definition->axes, launch->reduced)) {
        vec_push(a->schedule->arena, &a->columns.stages, stage);
        return;
    }
    if (is_partial && a->tiling.splits_reduction) {
        vec_push(a->schedule->arena, &a->rows.stages, stage);
        return;
    }
    schedule_like(a->schedule, stage, a->tiling.reference);
    if (is_partial && a->tiling.row_lane)
        schedule_parallelize(a->schedule, stage, a->tiling.row_lane, PARALLEL_VECTOR);
    if (reduces_across(launch, stage))
        add_column_sums(a, stage);
    else if (definition->kind == DEFINE_REDUCE)
        add_reduction(a, stage);
    else
        add_ranked(a, stage, 0);
    if (definition->kind == DEFINE_MAP && !is_partial && a->tiling.rows_outgrow_threads)
        stage->memory = MEMORY_GLOBAL;
    if (!is_partial && a->tiling.rows_are_shared && kept_row_bytes(stage))
        stage->memory = MEMORY_SHARED;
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

/* Nothing that such a kernel writes would still be cached for the next, and a store that bypasses
 * the caches does not first read its line. */
static bool outgrows_caches(const Schedule *schedule)
{
    int64_t bytes = 0;
    FOR_EACH (output, schedule->fusion->outputs)
        bytes += output->count * element_bytes(output->element);
    return bytes > schedule->target->l3_bytes;
}

static Tiling tile_for_cpu(const Survey *survey, LaunchStages launch)
{
    const Axis *vector = choose_vector_axis(survey);
    launch.needs.keeps_rows_whole |=
        launch.needs.is_persistent || survey->is_ordered || !survey->accumulators;
    Tiling tiling = choose_tiling(survey, vector, launch.needs);
    FOR_EACH (stage, launch.stages)
        stage->streams = stage->definition.kind == DEFINE_MAP && vector &&
                         vector == vec_last(launch.frame) && !tiling.is_outer &&
                         outgrows_caches(survey->schedule);
    return tiling;
}

/* Appends its stages, and those of any launches that finish its sums; gives the scheduler's name.
 */
static const char *schedule_launch(Schedule *schedule, LaunchStages launch, Stages *done)
{
    FOR_EACH (stage, launch.stages)
        launch.needs.reduces_across |= reduces_across(&launch, stage);
    launch.needs.keeps_rows_whole |= launch.needs.reduces_across;
    Survey survey = survey_stages(schedule, launch.stages, launch.frame, launch.reduced);
    Arrangement a = {.schedule = schedule,
                     .launch = &launch,
                     .tiling = target_is_gpu(schedule->target)
                                   ? choose_gpu_tiling(&survey, launch.needs)
                                   : tile_for_cpu(&survey, launch),
                     .rows.needs.keeps_rows_whole = true,
                     .columns.needs.keeps_rows_whole = true};
    FOR_EACH (stage, launch.stages)
        arrange(&a, stage);
    FOR_EACH (late, a.after_rows)
        vec_push(schedule->arena, &a.ranking, late);
    append_in_order(&a, done);
    if (a.rows.stages.count)
        schedule_launch(schedule, a.rows, done);
    if (a.columns.stages.count)
        schedule_launch(schedule, a.columns, done);
    return scheduler_name(&survey, &a.tiling, launch.needs);
}

void schedule_automatically(Schedule *schedule)
{
    const Fusion *fusion = schedule->fusion;
    bool is_gpu = target_is_gpu(schedule->target);
    if (fusion->kind == FUSION_POINTWISE) {
        Survey survey = survey_stages(schedule, schedule->stages, fusion->frame, fusion->reduced);
        if ((is_gpu ? schedule_gpu_transpose : schedule_transpose)(&survey))
            return;
        if (!is_gpu)
            pack_lanes(schedule);
    }
    LaunchList launches = spread_ordered_work(schedule);
    if (!launches.count) {
        /* The primitives insert stages into the schedule's own list. */
        Stages stages = {
            COPY_ARRAY(schedule->arena, schedule->stages.items, schedule->stages.count),
            schedule->stages.count, 0};
        vec_push(
            schedule->arena, &launches,
            (LaunchStages){
                stages, fusion->frame, fusion->reduced, {.is_persistent = fusion->is_persistent}});
    }
    Stages done = {0};
    FOR_EACH (launch, launches)
        schedule->scheduler = schedule_launch(schedule, launch, &done);
    schedule->stages = done;
    FOR_EACH (stage, done)
        schedule_inline(schedule, stage, stage->inlined);
}
