/* Pointwise work whose inputs lie along another axis than its outputs. Each block reads a tile of
 * those inputs with thread.x along their rows, and works on it with thread.x along the outputs'. */
#include "schedule/gpu/gpu.h"

#include "base/arith.h"

enum { TILE = 32, TILE_THREADS_Y = 8, LEAST_TILED_EXTENT = 8, MOST_UNROLLED_SIZE = 256 };

/* After `outer`: the rest of `down`, then thread.y on its inner part, and thread.x on `across`. */
static void bind_tile(const Survey *survey, Stage *stage, Axes outer, const Axis *down,
                      const Axis *across)
{
    Schedule *schedule = survey->schedule;
    const Transform *rows = schedule_split(schedule, stage, down, TILE_THREADS_Y);
    if (rows->outer->extent * survey->size <= MOST_UNROLLED_SIZE)
        schedule_parallelize(schedule, stage, rows->outer, PARALLEL_UNROLL);
    schedule_parallelize(schedule, stage, rows->inner, PARALLEL_THREAD_Y);
    schedule_parallelize(schedule, stage, across, PARALLEL_THREAD_X);
    Axes order = {0};
    axes_append(schedule->arena, &order, outer);
    vec_push(schedule->arena, &order, rows->outer);
    vec_push(schedule->arena, &order, rows->inner);
    schedule_reorder(stage, order);
}

bool schedule_gpu_transpose(const Survey *survey)
{
    Schedule *schedule = survey->schedule;
    Arena *arena = schedule->arena;
    const GpuLimits *limits = &schedule->target->gpu;
    if (limits->block_threads < TILE * TILE_THREADS_Y || limits->threads[0] < TILE ||
        limits->threads[1] < TILE_THREADS_Y)
        return false;
    const Axis *across = cache_transposed_reads(survey, LEAST_TILED_EXTENT);
    if (!across)
        return false;
    Stage *main = vec_last(schedule->stages);
    const Transform *row = schedule_split(schedule, main, across, TILE);
    const Transform *column = schedule_split(schedule, main, vec_last(survey->frame), TILE);
    Axes tiles = {0}, outer = {0};
    FOR_EACH (axis, survey->frame)
        vec_push(arena, &tiles,
                 axis == row->whole      ? row->outer
                 : axis == column->whole ? column->outer
                                         : axis);
    vec_push(arena, &outer, schedule->unit);
    bind_blocks(schedule, main, merge_axes(schedule, main, tiles), INT64_MAX, &outer);
    schedule_reorder(main, outer);

    FOR_EACH (stage, schedule->stages) {
        if (stage == main)
            continue;
        schedule_like(schedule, stage, main);
        bind_tile(survey, stage, outer, column->inner, row->inner);
        schedule_allocate(schedule, stage, AXES(column->inner, row->inner));
        stage->allocation.items[0].pitch = TILE + 1; /* a column then lies in every bank */
    }
    bind_tile(survey, main, outer, row->inner, column->inner);
    FOR_EACH (stage, schedule->stages)
        schedule_inline(schedule, stage, stage->loops.count);
    schedule->scheduler = "transpose";
    return true;
}
