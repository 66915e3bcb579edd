/* Packing the operands of attention's products. */
#include "matmul/strips.h"

#include "matmul/tiling.h"

enum { KEYS_AHEAD = 32, LINE_ELEMENTS = 16, MOST_PREFETCHES = 2 };

/* A head's rows usually lie far apart, which the processor's own prefetchers do not follow. The
 * stage's vectors lie along `across`, and it moves on along `down`. */
static void fetch_ahead(Schedule *schedule, Stage *stage, const Expr *operand, const Axis *across,
                        const Axis *down, int64_t distance)
{
    ExprPool *pool = schedule->fusion->pool;
    IndexPool *indices = &pool->indices;
    const Index *line = index_affine(indices, index_div(indices, across->variable, LINE_ELEMENTS),
                                     LINE_ELEMENTS, 0);
    Exprs parts = expr_parts(schedule->arena, operand);
    FOR_EACH (part, parts) {
        if (part->kind != EXPR_READ || index_has_data(part->index) || down->extent <= distance ||
            stride_along(schedule, part->index, across) != 1 ||
            !index_uses(part->index, down->variable) || stage->prefetches.count == MOST_PREFETCHES)
            continue;
        const Index *index = index_replace(indices, part->index, across->variable, line);
        index = index_replace(indices, index, down->variable,
                              index_affine(indices, down->variable, 1, distance));
        vec_push(schedule->arena, &stage->prefetches, expr_read(pool, part->tensor, index));
    }
}

static bool runs_along(const Strips *strips, const Expr *operand, const Axis *axis)
{
    Exprs parts = expr_parts(strips->schedule->arena, operand);
    FOR_EACH (expr, parts)
        if (expr->kind == EXPR_READ && stride_along(strips->schedule, expr->index, axis) == 1)
            return true;
    return false;
}

/* With one strip to a task nothing is used twice, so each block is packed when it is wanted. */
static bool packs_by_block(const Strips *strips)
{
    return strips->strip->extent == 1;
}

static Stage *cache_right(const Strips *strips, const Tile *tile, Stage *reader,
                          const Expr *operand)
{
    Schedule *schedule = strips->schedule;
    Axes axes = axes_without(schedule->arena, tile->product->definition.axes, AXES(strips->rows));
    Stage *cache = schedule_cache(schedule, reader, operand, axes);
    schedule_promote(schedule, cache, strips->part);
    if (packs_by_block(strips))
        schedule_promote(schedule, cache, strips->strip);
    schedule_like(schedule, cache, tile->product);
    return cache;
}

static void place_right(const Strips *strips, const Tile *tile, Stage *stage, Axes inner)
{
    Axes order = {0};
    vec_push(strips->schedule->arena, &order, strips->block);
    axes_append(strips->schedule->arena, &order, inner);
    strips_order(strips, stage, order);
    if (packs_by_block(strips))
        strips_skip(strips, stage, tile->product->definition.condition);
    else
        schedule_move(strips->schedule, stage, 0);
}

/* Memory runs the other way, so squares of it are read into registers and turned. */
static Stage *pack_turned(const Strips *strips, const Tile *tile, const Expr *operand)
{
    Schedule *schedule = strips->schedule;
    Stage *packed = cache_right(strips, tile, tile->product, operand);
    Stage *square = cache_right(strips, tile, packed, operand);
    packed->definition.values.items[0] = stage_read(schedule, square, 0);
    schedule_parallelize(schedule, square, tile->vector, PARALLEL_SERIAL);
    schedule_parallelize(schedule, packed, tile->vector, PARALLEL_SERIAL);
    schedule_parallelize(schedule, square, tile->lane, PARALLEL_UNROLL);
    const Transform *steps = split_lanes(schedule, square, tile->step);
    if (tile->step != strips->key)
        fetch_ahead(schedule, square, operand, tile->step, strips->keys, KEYS_AHEAD);
    schedule_split(schedule, packed, tile->step, schedule->lanes);
    schedule_parallelize(schedule, packed, steps->inner, PARALLEL_UNROLL);
    place_right(strips, tile, packed,
                AXES(tile->panel, tile->vector, steps->outer, steps->inner, tile->lane));
    place_right(strips, tile, square,
                AXES(tile->panel, tile->vector, steps->outer, tile->lane, steps->inner));
    schedule_allocate(
        schedule, packed,
        AXES(strips->block, tile->panel, steps->outer, steps->inner, tile->vector, tile->lane));
    return packed;
}

static const Expr *pack_right(const Strips *strips, const Tile *tile, const Expr *operand)
{
    Schedule *schedule = strips->schedule;
    const Stage *product = tile->product;
    if (schedule->lanes > 1 && !runs_along(strips, operand, vec_last(product->logical)) &&
        runs_along(strips, operand, product->definition.reduced.items[0]))
        return stage_read(schedule, pack_turned(strips, tile, operand), 0);
    bool is_direct = packs_by_block(strips) && tile->rows->extent == 1;
    Stage *packed = is_direct ? tile->product : cache_right(strips, tile, tile->product, operand);
    if (tile->step == strips->key)
        fetch_ahead(schedule, packed, operand, vec_last(product->logical), strips->keys,
                    KEYS_AHEAD);
    if (is_direct)
        return operand;
    place_right(strips, tile, packed, AXES(tile->step, tile->panel, tile->vector, tile->lane));
    schedule_allocate(schedule, packed,
                      AXES(strips->block, tile->panel, tile->step, tile->vector, tile->lane));
    return stage_read(schedule, packed, 0);
}

static const Expr *pack_queries(const Strips *strips, const Tile *tile, const Expr *operand)
{
    Schedule *schedule = strips->schedule;
    Axes axes = axes_without(schedule->arena, tile->product->definition.axes, AXES(strips->keys));
    Stage *packed = schedule_cache(schedule, tile->product, operand, axes);
    schedule_like(schedule, packed, strips->reference);
    split_lanes(schedule, packed, tile->step);
    fetch_ahead(schedule, packed, operand, tile->step, strips->rows,
                strips->row->extent * strips->part->extent);
    int first = 0;
    while (stage_find(schedule->stages.items[first], strips->strip) < 0)
        first++;
    schedule_move(schedule, packed, first);
    return stage_read(schedule, packed, 0);
}

void pack_operands(const Strips *strips, const Tile *tile)
{
    const Expr **term = tile->product->definition.values.items;
    const Expr *left = (*term)->args[0], *right = pack_right(strips, tile, (*term)->args[1]);
    if (tile->step != strips->key)
        left = pack_queries(strips, tile, left);
    *term = expr_binary(strips->schedule->fusion->pool, OP_MULTIPLY, left, right);
}
