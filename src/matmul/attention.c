/* Attention's loops, outermost first:
 *
 *   task: some of the batch, and every n-th strip of rows, which evens out a triangular mask
 *     pack the keys and the values
 *     strip
 *       block of keys: the opening products, in register tiles, into the strip's scores
 *       row: each pass over the row
 *       block of keys: the closing product, in register tiles, added to the strip's sums
 *
 * A strip holds whole rows, so the arithmetic is the program's own, with no running correction. */
#include "matmul/attention.h"

#include "base/arith.h"
#include "matmul/skipping.h"
#include "matmul/strips.h"
#include "matmul/tiling.h"
#include "schedule/automatic.h"

#include <limits.h>

enum {
    /* A block is the unit of skipping, and one chain of additions; the blocks are another. */
    SHORTEST_BLOCK = 64,
    LONGEST_BLOCK = 512,
    MOST_BLOCKS = 256,
    LEAST_TILES_PER_STRIP = 3,
    MOST_TILES_PER_STRIP = 6,
    MOST_UNROLLED_VECTORS = 8,
    LIGHT_PASS = 12, /* cycles for each vector */
    WANTED_TASKS = 16,
    /* Each task packs the keys and values again. */
    LEAST_STRIPS_PER_TASK = 2,
    AMPLE_STRIPS_PER_TASK = 64,
    LEAST_TASK_VOLUME = 1 << 18,
    /* Keeps the rows of a tile out of one set of the cache. */
    ROW_PADDING = 16,
};

void strips_order(const Strips *strips, Stage *stage, Axes inner)
{
    Axes order = {0};
    for (int l = 0; l <= strips->task_loops; l++)
        vec_push(strips->schedule->arena, &order, strips->reference->loops.items[l].axis);
    axes_append(strips->schedule->arena, &order, inner);
    schedule_reorder(stage, order);
}

void strips_unroll_block(const Strips *strips, Stage *stage)
{
    if (strips->vector->extent <= MOST_UNROLLED_VECTORS)
        schedule_parallelize(strips->schedule, stage, strips->vector, PARALLEL_UNROLL);
}

/* The sums, a row of the right operand and one element of the left must fit the registers. */
static void choose_tile(Strips *strips)
{
    const Target *target = strips->schedule->target;
    int64_t rows = strips->rows->extent, most = target->has_fma ? 6 : 4;
    strips->tile_rows = rows <= 2 * most ? ceil_div(rows, ceil_div(rows, most)) : most;
    int64_t room = (target->vector_registers - 1 - !target->has_fma) /
                   (strips->tile_rows + (strips->tile_rows > 1));
    room = min_i64(room, min_i64(strips->keys->extent, SHORTEST_BLOCK) / strips->schedule->lanes);
    for (strips->tile_vectors = 1; 2 * strips->tile_vectors <= min_i64(room, 8);)
        strips->tile_vectors *= 2;
}

/* The last strip's spare tiles are computed too, so take the size that leaves the fewest. */
static int64_t tiles_per_strip(int64_t tiles, int64_t blocks)
{
    if (blocks == 1 && tiles <= 2 * MOST_TILES_PER_STRIP)
        return tiles;
    int64_t best = min_i64(tiles, LEAST_TILES_PER_STRIP + 1);
    for (int64_t size = LEAST_TILES_PER_STRIP; size <= MOST_TILES_PER_STRIP; size++)
        if (round_up(tiles, size) + tiles / 50 < round_up(tiles, best))
            best = size;
    return best;
}

/* The last block's spare panels are computed too. With nothing to skip, blocks may be longer. */
static int64_t block_length(const Strips *strips, bool skips)
{
    int64_t keys = strips->keys->extent, panel = strips->tile_vectors * strips->schedule->lanes;
    int64_t least = clamp_i64(ceil_div(keys, MOST_BLOCKS), SHORTEST_BLOCK, LONGEST_BLOCK);
    int64_t best = round_up(min_i64(least, keys), panel);
    int64_t most = min_i64(skips ? best + best / 2 : 4 * best, LONGEST_BLOCK);
    for (int64_t length = best; length <= most; length += panel)
        if (round_up(keys, length) + (skips ? keys / 50 : -1) < round_up(keys, best))
            best = length;
    return best;
}

static void cut_frame(Strips *strips, int64_t width, int64_t block)
{
    Schedule *schedule = strips->schedule;
    Stage *reference = strips->reference =
        stage_create(schedule, (Definition){.axes = schedule->fusion->frame});
    int64_t batch = strips->batch->extent, rows = strips->rows->extent, keys = strips->keys->extent;
    int64_t tiles = ceil_div(rows, strips->tile_rows),
            count = ceil_div(tiles, tiles_per_strip(tiles, ceil_div(keys, block)));
    int64_t volume = rows * keys * width;
    int64_t parts = min_i64(max_i64(WANTED_TASKS / batch, count / AMPLE_STRIPS_PER_TASK),
                            min_i64(count / LEAST_STRIPS_PER_TASK, volume / LEAST_TASK_VOLUME));
    int64_t together = min_i64(LEAST_TASK_VOLUME / volume, batch / WANTED_TASKS);

    const Transform *runs =
        schedule_split(schedule, reference, strips->batch, max_i64(together, 1));
    const Transform *strip = schedule_split(schedule, reference, strips->rows,
                                            ceil_div(tiles, count) * strips->tile_rows);
    const Transform *turns = schedule_split(schedule, reference, strip->outer, max_i64(parts, 1));
    const Transform *blocks = schedule_split(schedule, reference, strips->keys, block);
    const Transform *lanes = split_lanes(schedule, reference, blocks->inner);
    Axes outside = AXES(schedule->unit, runs->outer, turns->inner, runs->inner);
    schedule_reorder(reference, outside);
    schedule_parallelize(schedule, reference, runs->outer, PARALLEL_TASK);
    schedule_parallelize(schedule, reference, turns->inner, PARALLEL_TASK);
    strips->task_loops = outside.count;
    strips->part = turns->inner;
    strips->strip = turns->outer;
    strips->row = strip->inner;
    strips->block = blocks->outer;
    strips->key = blocks->inner;
    strips->vector = lanes->outer;
    strips->lane = lanes->inner;
}

/* Takes a stage whose `vectors` and `lane` are loops already. */
static Tile cut_tile(const Strips *strips, Stage *stage, const Axis *vectors, const Axis *lane,
                     const Axis *step)
{
    Schedule *schedule = strips->schedule;
    const Transform *rows = schedule_split(schedule, stage, strips->row, strips->tile_rows);
    const Transform *panels =
        schedule_split(schedule, stage, vectors, min_i64(strips->tile_vectors, vectors->extent));
    schedule_parallelize(schedule, stage, rows->inner, PARALLEL_UNROLL);
    schedule_parallelize(schedule, stage, panels->inner, PARALLEL_UNROLL);
    strips_order(
        strips, stage,
        AXES(strips->block, panels->outer, rows->outer, step, rows->inner, panels->inner, lane));
    return (Tile){stage, rows->outer, rows->inner, panels->outer, panels->inner, lane, step};
}

/* `row` is the last of the axes that count rows. */
static void lay_out_rows(const Strips *strips, Stage *stage, Axes order, const Axis *row)
{
    schedule_allocate(strips->schedule, stage, order);
    stage->allocation.items[axes_find(order, row)].pitch =
        strips->block->extent * strips->key->extent + ROW_PADDING;
}

static Tile tile_opening(const Strips *strips, Stage *product, Stage *scores)
{
    const Axis *depth = product->definition.reduced.items[0];
    cut_tile(strips, scores, strips->vector, strips->lane, depth);
    Tile tile = cut_tile(strips, product, strips->vector, strips->lane, depth);
    lay_out_rows(strips, scores,
                 AXES(tile.rows, tile.row, strips->block, tile.panel, tile.vector, tile.lane),
                 tile.row);
    return tile;
}

static Tile tile_closing(const Strips *strips, Stage *product, Stage *output)
{
    Schedule *schedule = strips->schedule;
    Stage whole_blocks = *strips->reference;
    whole_blocks.transforms.count--;
    schedule_like(schedule, product, &whole_blocks);
    schedule_like(schedule, output, &whole_blocks);
    const Axis *columns = vec_last(product->logical);
    split_lanes(schedule, output, columns);
    const Transform *lanes = split_lanes(schedule, product, columns);
    Tile tile = cut_tile(strips, product, lanes->outer, lanes->inner, strips->key);
    schedule_allocate(schedule, product,
                      AXES(tile.rows, tile.row, tile.panel, tile.vector, tile.lane));
    return tile;
}

/* A reduction goes by the lanes of each block, then by lanes, and then across them. */
static void tile_pass(const Strips *strips, Stage *pass, Stages *done)
{
    Schedule *schedule = strips->schedule;
    schedule_like(schedule, pass, strips->reference);
    if (pass->definition.kind == DEFINE_REDUCE) {
        if (!pass->definition.combiner.rounds &&
            stage_work(schedule, pass) <
                LIGHT_PASS * axes_product(pass->definition.axes) / schedule->lanes)
            strips_unroll_block(strips, pass);
        vec_push(schedule->arena, done, schedule_rfactor(schedule, pass, AXES(strips->vector)));
        vec_push(schedule->arena, done, schedule_rfactor(schedule, pass, AXES(strips->block)));
    }
    vec_push(schedule->arena, done, pass);
    if (axes_find(pass->logical, strips->keys) >= 0 && !pass->definition.results.items[0]->value)
        lay_out_rows(strips, pass, AXES(strips->row, strips->block, strips->vector, strips->lane),
                     strips->row);
}

/* The tile takes the weights one at a time, so they must lie ready in its own type. */
static void hold_weights(const Strips *strips, Stage *product, Stages *passes)
{
    Schedule *schedule = strips->schedule;
    const Expr **term = product->definition.values.items, *weight = (*term)->args[0];
    if (weight->kind == EXPR_READ)
        return;
    Stage *held = schedule_cache(schedule, product, weight, schedule->fusion->frame);
    tile_pass(strips, held, passes);
    *term = expr_binary(schedule->fusion->pool, OP_MULTIPLY, stage_read(schedule, held, 0),
                        (*term)->args[1]);
}

void schedule_attention(Schedule *schedule)
{
    const Axis *const *frame = schedule->fusion->frame.items;
    Strips strips = {.schedule = schedule, .batch = frame[0], .rows = frame[1], .keys = frame[2]};
    int count = schedule->stages.count, openings = 0;
    Stage **stages = COPY_ARRAY(schedule->arena, schedule->stages.items, count);
    Stage *closing = stages[count - 2];
    int64_t width = vec_last(closing->logical)->extent;
    for (; stages[openings]->definition.is_contraction; openings += 2)
        width += stages[openings]->definition.reduced.items[0]->extent;
    choose_tile(&strips);
    bool skips = may_skip(schedule, (Stages){stages + openings, count - openings - 1, 0});
    cut_frame(&strips, width, block_length(&strips, skips));

    VEC(Tile) tiles = {0};
    for (int s = 0; s < openings; s++)
        schedule_like(schedule, stages[s], strips.reference);
    for (int s = 0; s < openings; s += 2)
        vec_push(schedule->arena, &tiles, tile_opening(&strips, stages[s], stages[s + 1]));
    Stages passes = {0};
    for (int s = openings; s < count - 2; s++)
        tile_pass(&strips, stages[s], &passes);
    hold_weights(&strips, closing, &passes);
    vec_push(schedule->arena, &tiles, tile_closing(&strips, closing, stages[count - 1]));
    vec_push(schedule->arena, &passes, closing);

    if (skips && strips.block->extent > 1)
        skip_idle_blocks(&strips, passes);
    FOR_EACH (tile, tiles)
        pack_operands(&strips, &tile);
    schedule_rfactor(schedule, closing, AXES(strips.key))->prefetches = closing->prefetches;
    closing->prefetches = (Exprs){0};
    FOR_EACH (stage, schedule->stages)
        schedule_inline(schedule, stage, INT_MAX);
    schedule->scheduler = "attention";
}
