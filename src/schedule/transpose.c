/* Pointwise work whose inputs lie along another axis than its outputs.
 *
 * Those inputs are read in square tiles, a vector for each row, into a cache stage. The main stage
 * reads that stage's columns, which lowering does with shuffles. Tiles are grouped in blocks, so
 * that both sides use whole cache lines and few pages. */
#include "schedule/survey.h"

#include "base/arith.h"

#include <limits.h>

enum { BLOCK_ROWS = 256, BLOCK_COLUMNS = 64, MOST_CACHED_READS = 4, MOST_TILE_SIZE = 1024 };

/* What may move to a stage of its own: a read or, since one under a guard is valid only there, a
 * whole guarded expression. */
static void find_movable(ExprSet *movable, const Expr *expr)
{
    if (!expr || map_get(&movable->seen, expr))
        return;
    map_set(movable->arena, &movable->seen, expr, expr);
    if (expr->kind == EXPR_READ || expr->kind == EXPR_GUARD) {
        vec_push(movable->arena, &movable->nodes, expr);
        return;
    }
    for (int at = 0; at < COUNT_OF(expr->args); at++)
        find_movable(movable, expr->args[at]);
}

/* Whether more of its reads are contiguous along `across` than along `along`. */
static bool lies_along(const Schedule *schedule, const Expr *movable, const Axis *across,
                       const Axis *along)
{
    Exprs parts =
        movable->kind == EXPR_READ ? (Exprs){&movable, 1, 1} : expr_parts(schedule->arena, movable);
    int gain = 0;
    FOR_EACH (part, parts) {
        if (part->kind != EXPR_READ)
            continue;
        int64_t now = stride_along(schedule, part->index, along),
                then = stride_along(schedule, part->index, across);
        gain += now != 0 && now != 1 ? then == 1 : -(then != 0 && then != 1);
    }
    return gain > 0;
}

/* The axis along which most of the reads that would be scattered are contiguous. */
static const Axis *choose_other_axis(const Survey *survey, Exprs movable, const Axis *along,
                                     int64_t least)
{
    const Axis *best = NULL;
    int most = 0;
    FOR_EACH (axis, survey->frame) {
        int count = 0;
        FOR_EACH (expr, movable)
            count += axis != along && lies_along(survey->schedule, expr, axis, along);
        if (count > most && count <= MOST_CACHED_READS && axis->extent >= least) {
            best = axis;
            most = count;
        }
    }
    return best;
}

const Axis *cache_transposed_reads(const Survey *survey, int64_t least)
{
    Schedule *schedule = survey->schedule;
    if (!survey->frame.count || vec_last(survey->frame)->extent < least)
        return NULL;
    Stage *main = schedule->stages.items[0];
    ExprSet movable = {.arena = schedule->arena};
    FOR_EACH (value, main->definition.values)
        find_movable(&movable, value);
    const Axis *along = vec_last(survey->frame),
               *across = choose_other_axis(survey, movable.nodes, along, least);
    if (!across)
        return NULL;
    Rewriter rewriter = {.pool = schedule->fusion->pool};
    FOR_EACH (expr, movable.nodes) {
        if (!lies_along(schedule, expr, across, along))
            continue;
        const Stage *cache = schedule_cache(schedule, main, expr, survey->frame);
        map_set(schedule->arena, &rewriter.done, expr, stage_read(schedule, cache, 0));
    }
    definition_rewrite(&rewriter, &main->definition);
    return across;
}

static const Transform *split_into_blocks(Schedule *schedule, Stage *stage, const Axis *tiles,
                                          int elements)
{
    int64_t blocks = ceil_div(tiles->extent, ceil_div(elements, schedule->lanes));
    return schedule_split(schedule, stage, tiles, ceil_div(tiles->extent, blocks));
}

bool schedule_transpose(const Survey *survey)
{
    Schedule *schedule = survey->schedule;
    Arena *arena = schedule->arena;
    int lanes = schedule->lanes;
    const Axis *across = lanes > 1 && survey->size * lanes <= MOST_TILE_SIZE
                             ? cache_transposed_reads(survey, lanes)
                             : NULL;
    if (!across)
        return false;
    const Axis *along = vec_last(survey->frame);
    Stage *main = vec_last(schedule->stages);
    const Transform *row = schedule_split(schedule, main, across, lanes);
    const Transform *column = schedule_split(schedule, main, along, lanes);
    const Transform *rows = split_into_blocks(schedule, main, row->outer, BLOCK_ROWS);
    const Transform *columns = split_into_blocks(schedule, main, column->outer, BLOCK_COLUMNS);

    Axes outer = {0}, order = {0};
    FOR_EACH (axis, survey->frame)
        vec_push(arena, &outer,
                 axis == across  ? rows->outer
                 : axis == along ? columns->outer
                                 : axis);
    int64_t tasks = 1;
    vec_push(arena, &order, schedule->unit);
    take_tasks(schedule, main, &outer, worthwhile_tasks(survey), &tasks, &order);
    axes_append(arena, &order, outer);
    vec_push(arena, &order, rows->inner);
    vec_push(arena, &order, columns->inner);
    schedule_reorder(main, order);

    FOR_EACH (stage, schedule->stages)
        if (stage != main)
            schedule_like(schedule, stage, main);
    FOR_EACH (stage, schedule->stages) {
        const Axis *unrolled = stage == main ? row->inner : column->inner;
        vec_push(arena, &order, unrolled);
        schedule_reorder(stage, order);
        order.count--;
        schedule_parallelize(schedule, stage, unrolled, PARALLEL_UNROLL);
        schedule_parallelize(schedule, stage, stage == main ? column->inner : row->inner,
                             PARALLEL_VECTOR);
    }
    FOR_EACH (stage, schedule->stages)
        schedule_inline(schedule, stage, INT_MAX);
    schedule->scheduler = "transpose";
    return true;
}
