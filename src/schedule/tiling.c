#include "schedule/tiling.h"

#include "base/arith.h"

enum {
    /* The most terms that one accumulator adds in a row, which bounds the growth of error. */
    LONGEST_CHAIN = 256,
    /* Independent accumulators that hide the latency of an addition. */
    INTERLEAVED_CHAINS = 4,
    MOST_INTERLEAVED_SIZE = 160,
    MOST_PLAIN_SIZE = 8, /* so little work that it only waits for memory */
    MOST_PERIOD_SIZE = 512,
    ENOUGH_TASKS = 16,
    MOST_PARTIAL_TASKS = 32,
    /* Each task's partial columns are written and read back, so it must earn them. */
    LEAST_ROWS_PER_PARTIAL = 32,
    LEAST_STREAMED_ROWS = 64,
    LEAST_STREAMED_VECTORS = 16,
    LEAST_SCATTERED_BYTES = 128, /* so that threads seldom share a cache line */
    LEAST_OVERLAP = 4,
    /* Work on each row goes in vectors if it is this much, and over a quarter of the row's own. */
    LEAST_BLOCKED_ROW_COST = 12,
    ROW_COST_SHARE = 4,
};

typedef struct Tiler {
    const Survey *survey;
    Schedule *schedule;
    TilingNeeds needs;
    Tiling tiling;
    Axes tasks, rows, passes, inner;
    const Axis *interleaved, *lane;
} Tiler;

static const Transform *split(Tiler *tiler, const Axis *axis, int64_t inner)
{
    return schedule_split(tiler->schedule, tiler->tiling.reference, axis, inner);
}

static void add_loop(Tiler *tiler, Axes *list, const Axis *axis, Parallel parallel)
{
    schedule_parallelize(tiler->schedule, tiler->tiling.reference, axis, parallel);
    vec_push(tiler->schedule->arena, list, axis);
}

static int64_t interleaving(const Tiler *tiler, int64_t vectors)
{
    int64_t copies = 1, chains = INTERLEAVED_CHAINS;
    FOR_EACH (loop, tiler->tiling.reference->loops)
        copies *= loop.parallel == PARALLEL_UNROLL ? loop.axis->extent : 1;
    while (chains > 1 &&
           (chains * copies * tiler->survey->size > MOST_INTERLEAVED_SIZE || 2 * chains > vectors))
        chains /= 2;
    return chains;
}

static void tile_inner_reduction(Tiler *tiler, const Axis *vectors)
{
    int64_t chains = interleaving(tiler, vectors->extent);
    if (chains > 1) {
        const Transform *interleave = split(tiler, vectors, chains);
        vectors = interleave->outer;
        tiler->interleaved = interleave->inner;
        add_loop(tiler, &tiler->inner, interleave->inner, PARALLEL_UNROLL);
    }
    add_loop(tiler, &tiler->passes, vectors, PARALLEL_SERIAL);
}

/* Work that is done once for each short row would cost as much as the row, were it left scalar. */
static void block_rows(Tiler *tiler)
{
    const Survey *survey = tiler->survey;
    int lanes = tiler->schedule->lanes;
    int64_t vectors = ceil_div(axes_product(survey->reduced), lanes);
    if (!tiler->rows.count || vec_last(tiler->rows)->extent < 2 * lanes ||
        survey->row_cost < LEAST_BLOCKED_ROW_COST ||
        ROW_COST_SHARE * survey->row_cost < vectors * (survey->cost + survey->accesses.count))
        return;
    const Transform *block = split(tiler, vec_last(tiler->rows), lanes);
    vec_last(tiler->rows) = block->outer;
    tiler->tiling.row_lane = block->inner;
}

/* A scalar recurrence waits for itself at each step, so several rows advance together. */
static void interleave_rows(Tiler *tiler)
{
    if (!tiler->rows.count || tiler->inner.count || vec_last(tiler->rows)->extent < ENOUGH_TASKS ||
        axes_product(tiler->passes) < LEAST_ROWS_PER_PARTIAL)
        return;
    int64_t rows = interleaving(tiler, vec_last(tiler->rows)->extent);
    const Transform *together = split(tiler, vec_last(tiler->rows), rows);
    vec_last(tiler->rows) = together->outer;
    add_loop(tiler, &tiler->inner, together->inner, PARALLEL_UNROLL);
}

/* As by overlapping windows, which therefore find their elements in the cache. */
static bool is_read_many_times(const Survey *survey, Access access)
{
    double points = 1;
    FOR_EACH (axis, survey->frame)
        points *= stride_along(survey->schedule, access.index, axis) ? (double)axis->extent : 1;
    return access.read && !index_has_data(access.index) &&
           points > LEAST_OVERLAP * (double)access.read->tensor->count;
}

/* Whether memory is swept along both `axis` and the reduction, as by a sum over rows. */
static bool streams_columns(const Survey *survey, const Axis *axis)
{
    FOR_EACH (access, survey->accesses)
        FOR_EACH (reduced, survey->reduced)
            if (stride_along(survey->schedule, access.index, axis) &&
                stride_along(survey->schedule, access.index, reduced) &&
                !is_read_many_times(survey, access))
                return true;
    return false;
}

/* Several rows at once keep more reads in flight, and share each visit to the accumulators. */
static void sweep_rows_together(Tiler *tiler)
{
    if (tiler->survey->is_ordered || !tiler->passes.count)
        return;
    int64_t rows = interleaving(tiler, vec_last(tiler->passes)->extent);

    if (rows == INTERLEAVED_CHAINS && tiler->survey->size <= MOST_PLAIN_SIZE &&
        vec_last(tiler->passes)->extent >= LEAST_STREAMED_ROWS)
        rows *= 2;
    if (rows == 1)
        return;
    const Transform *together = split(tiler, vec_last(tiler->passes), rows);
    vec_last(tiler->passes) = together->outer;
    add_loop(tiler, &tiler->inner, together->inner, PARALLEL_UNROLL);
}

/* Wide rows are swept in long runs, for the prefetcher's sake, with the accumulators in the first
 * cache. Otherwise the accumulators stay in registers. */
static void tile_outer_reduction(Tiler *tiler, const Axis *axis, const Axis *vectors)
{
    const Survey *survey = tiler->survey;
    const Target *target = tiler->schedule->target;
    int64_t copies = axes_product(tiler->inner), held = max_i64(survey->accumulators, 1) * copies;
    int64_t width = interleaving(tiler, 2 * vectors->extent);
    Parallel parallel = PARALLEL_UNROLL;
    if (tiler->schedule->fusion->kind == FUSION_UPDATE &&
        axes_product(tiler->rows) < ENOUGH_TASKS && worthwhile_tasks(survey) > ENOUGH_TASKS) {
        /* Only different columns of a scatter can go to different threads. */
        width = min_i64(vectors->extent,
                        max_i64(ceil_div(vectors->extent, ENOUGH_TASKS / axes_product(tiler->rows)),
                                LEAST_SCATTERED_BYTES / target->vector_bytes));
        parallel = width * copies * survey->size <= MOST_INTERLEAVED_SIZE ? PARALLEL_UNROLL
                                                                          : PARALLEL_SERIAL;
    } else if (vectors->extent * held <= target->vector_registers * 3 / 4 &&
               vectors->extent * copies * survey->size <= MOST_INTERLEAVED_SIZE) {
        width = vectors->extent;
    } else if (streams_columns(survey, axis)) {
        parallel = PARALLEL_SERIAL;
        width = target->l1_bytes / target->vector_bytes / held;
        if (tiler->needs.is_persistent)
            width = min_i64(width, target->l2_bytes / 4 / target->vector_bytes /
                                       axes_product(survey->reduced));
        if (tiler->needs.keeps_rows_whole && axes_product(tiler->rows) < ENOUGH_TASKS &&
            worthwhile_tasks(survey) > 1)
            width = min_i64(width, max_i64(vectors->extent / ENOUGH_TASKS, LEAST_STREAMED_VECTORS));
        width = ceil_div(vectors->extent, ceil_div(vectors->extent, max_i64(width, 2)));
    }
    const Transform *tile = split(tiler, vectors, width);
    add_loop(tiler, &tiler->rows, tile->outer, PARALLEL_SERIAL);
    Axes unrolled = tiler->inner;
    tiler->inner = (Axes){0};
    add_loop(tiler, &tiler->inner, tile->inner, parallel);
    axes_append(tiler->schedule->arena, &tiler->inner, unrolled);
    tiler->tiling.is_outer = true;
    if (parallel == PARALLEL_SERIAL)
        sweep_rows_together(tiler);
}

static void choose_tasks(Tiler *tiler)
{
    const Survey *survey = tiler->survey;
    Stage *reference = tiler->tiling.reference;
    int64_t wanted = worthwhile_tasks(survey), tasks = 1, rows = axes_product(tiler->rows);
    if (tiler->needs.reduces_across) {
        rows *= tiler->tiling.row_lane ? tiler->tiling.row_lane->extent : 1;
        wanted = min_i64(wanted, clamp_i64(rows / LEAST_ROWS_PER_PARTIAL, 2, MOST_PARTIAL_TASKS));
        wanted = max_i64(wanted, ceil_div(rows, LONGEST_CHAIN));
    }
    take_tasks(tiler->schedule, reference, &tiler->rows, wanted, &tasks, &tiler->tasks);
    if (tiler->needs.keeps_rows_whole || tasks >= ENOUGH_TASKS || axes_product(tiler->rows) > 1)
        return;
    int64_t steps = axes_product(tiler->tiling.is_outer ? survey->reduced : tiler->passes);
    wanted = min_i64(
        min_i64(wanted, MOST_PARTIAL_TASKS),
        tasks * (steps / (tiler->tiling.is_outer ? LEAST_STREAMED_ROWS : LEAST_ROWS_PER_PARTIAL)));
    int before = tiler->tasks.count;
    take_tasks(tiler->schedule, reference, &tiler->passes, wanted, &tasks, &tiler->tasks);
    tiler->tiling.splits_reduction = tiler->tasks.count > before;
}

/* Cuts the passes into chains of bounded length, each of which is one partial reduction. */
static void choose_levels(Tiler *tiler)
{
    Arena *arena = tiler->schedule->arena;
    Axes level = {0}, passes = {0};
    FOR_EACH (axis, tiler->inner)
        if (axis != tiler->interleaved && axis != tiler->lane &&
            stage_reduces_axis(tiler->tiling.reference, axis))
            vec_push(arena, &level, axis);
    if (level.count && tiler->tiling.is_outer && tiler->passes.count) {
        vec_push(arena, &tiler->tiling.levels, level);
        level = (Axes){0};
    }
    int64_t chain = 1;
    for (int p = tiler->passes.count - 1; p >= 0; p--) {
        const Axis *axis = tiler->passes.items[p];
        while (tiler->survey->rounds && chain * axis->extent > LONGEST_CHAIN) {
            if (2 * chain <= LONGEST_CHAIN) {
                int64_t blocks = ceil_div(axis->extent, LONGEST_CHAIN / chain);
                const Transform *block = split(tiler, axis, ceil_div(axis->extent, blocks));
                vec_push(arena, &level, block->inner);
                vec_push(arena, &passes, block->inner);
                axis = block->outer;
            }
            vec_push(arena, &tiler->tiling.levels, level);
            level = (Axes){0};
            chain = 1;
        }
        vec_push(arena, &level, axis);
        vec_push(arena, &passes, axis);
        chain *= axis->extent;
    }
    /* What is left after the last level is the lanes, or a sum for each task in global memory. */
    bool has_sequel = (tiler->lane && !tiler->tiling.is_outer) || tiler->tiling.splits_reduction;
    if (level.count && has_sequel)
        vec_push(arena, &tiler->tiling.levels, level);
    if (tiler->interleaved)
        vec_push(arena, &tiler->tiling.levels,
                 (Axes){COPY_ARRAY(arena, &tiler->interleaved, 1), 1, 1});
    tiler->passes.count = 0;
    while (passes.count)
        vec_push(arena, &tiler->passes, passes.items[--passes.count]);
}

/* Pointwise work on rows too short for a vector runs over the rows end to end. Unrolled until the
 * pattern repeats, whatever varies by row or by column alone is a fixed shuffle. */
static bool tile_short_rows(Tiler *tiler)
{
    const Survey *survey = tiler->survey;
    Schedule *schedule = tiler->schedule;
    int count = survey->frame.count;
    if (survey->reduced.count || survey->has_guards || count < 2 ||
        schedule->fusion->kind != FUSION_POINTWISE)
        return false;
    const Axis *rows = survey->frame.items[count - 2], *columns = survey->frame.items[count - 1];
    int64_t period = columns->extent / gcd_i64(columns->extent, schedule->lanes);
    if (columns->extent % schedule->lanes == 0 || columns->extent > 2 * schedule->lanes ||
        rows->extent < 2 * schedule->lanes || period * survey->size > MOST_PERIOD_SIZE)
        return false;
    FOR_EACH (access, survey->accesses) {
        int64_t down = stride_along(schedule, access.index, rows),
                across = stride_along(schedule, access.index, columns);
        if (!(across == 1 && (down == 0 || down == columns->extent)) &&
            !(across == 0 && (down == 0 || down == 1)))
            return false;
    }
    const Transform *lanes =
        split(tiler, schedule_merge(schedule, tiler->tiling.reference, rows, columns)->whole,
              schedule->lanes);
    const Transform *periods = split(tiler, lanes->outer, period);
    axes_append(schedule->arena, &tiler->rows, (Axes){survey->frame.items, count - 2, 0});
    add_loop(tiler, &tiler->rows, periods->outer, PARALLEL_SERIAL);
    add_loop(tiler, &tiler->inner, periods->inner, PARALLEL_UNROLL);
    add_loop(tiler, &tiler->inner, tiler->lane = lanes->inner, PARALLEL_VECTOR);
    return true;
}

static void tile_axes(Tiler *tiler, const Axis *vector)
{
    const Survey *survey = tiler->survey;
    Axes unrolled = tiler->needs.reduces_across ? (Axes){0} : choose_unrolled_axes(survey, vector);
    FOR_EACH (axis, survey->frame) {
        if (axes_find(unrolled, axis) >= 0)
            add_loop(tiler, &tiler->inner, axis, PARALLEL_UNROLL);
        else if (axis != vector)
            add_loop(tiler, axes_find(survey->reduced, axis) < 0 ? &tiler->rows : &tiler->passes,
                     axis, PARALLEL_SERIAL);
    }
    if (!vector && survey->is_ordered)
        interleave_rows(tiler);
    if (!vector)
        return;
    const Transform *lanes = split(tiler, vector, tiler->schedule->lanes);
    if (axes_find(survey->reduced, vector) >= 0)
        tile_inner_reduction(tiler, lanes->outer);
    else if (survey->reduced.count)
        tile_outer_reduction(tiler, vector, lanes->outer);
    else
        add_loop(tiler, &tiler->rows, lanes->outer, PARALLEL_SERIAL);
    add_loop(tiler, &tiler->inner, tiler->lane = lanes->inner, PARALLEL_VECTOR);
    if (axes_find(survey->reduced, vector) >= 0)
        block_rows(tiler);
}

Tiling choose_tiling(const Survey *survey, const Axis *vector, TilingNeeds needs)
{
    Schedule *schedule = survey->schedule;
    Arena *arena = schedule->arena;
    Tiler tiler = {.survey = survey, .schedule = schedule, .needs = needs};
    tiler.tiling.reference =
        stage_create(schedule, (Definition){.axes = survey->frame, .reduced = survey->reduced});
    if (!tile_short_rows(&tiler))
        tile_axes(&tiler, vector);
    choose_tasks(&tiler);
    if (!survey->is_ordered)
        choose_levels(&tiler);

    Axes order = {0};
    vec_push(arena, &order, schedule->unit);
    axes_append(arena, &order, tiler.tasks);
    axes_append(arena, &order, tiler.rows);
    tiler.tiling.row_loops = order.count;
    if (tiler.tiling.row_lane)
        vec_push(arena, &order, tiler.tiling.row_lane);
    axes_append(arena, &order, tiler.passes);
    axes_append(arena, &order, tiler.inner);
    schedule_reorder(tiler.tiling.reference, order);
    return tiler.tiling;
}
