/* A contraction's loops on a CPU, outermost first. A blocking leaves out what it does not need.
 *
 *   launch: pack a whole operand
 *   launch: batch, part of the depth, column block, row block
 *     depth block
 *       pack a block of each operand
 *       row tile, column tile
 *         step: multiply and add, in registers
 *         add the tile to the task's sums
 *     epilogue
 *   launch, if there are several parts: add up their sums; epilogue
 */
#include "matmul/tiling.h"

#include "base/arith.h"

#include <limits.h>

enum { SUMS_PER_TASK = 1 << 14 };

const Transform *split_lanes(Schedule *schedule, Stage *stage, const Axis *axis)
{
    const Transform *lanes = schedule_split(schedule, stage, axis, schedule->lanes);
    if (schedule->lanes > 1)
        schedule_parallelize(schedule, stage, lanes->inner, PARALLEL_VECTOR);
    return lanes;
}

void order_in_block(const MatmulTiling *t, Stage *stage, Axes inner)
{
    Arena *arena = t->schedule->arena;
    Axes order = {0};
    axes_append(arena, &order, t->tasks);
    vec_push(arena, &order, outer_of(t->block));
    axes_append(arena, &order, inner);
    schedule_reorder(stage, order);
}

static Axes present(Arena *arena, Axes axes)
{
    return axes_without(arena, axes, AXES(NULL));
}

/* Long rows lie an odd number of lines apart, which spreads them over all of a cache's sets. */
void allocate_rows(Schedule *schedule, Stage *stage, Axes rows, Axes row)
{
    Axes all = present(schedule->arena, rows);
    int last_row = all.count - 1;
    row = present(schedule->arena, row);
    axes_append(schedule->arena, &all, row);
    schedule_allocate(schedule, stage, all);
    int64_t line = CACHE_LINE_BYTES / element_bytes(stage->definition.results.items[0]->element);
    if (axes_product(row) >= 4 * line)
        stage->allocation.items[last_row].pitch = (ceil_div(axes_product(row), line) | 1) * line;
}

static void cut_side(MatmulTiling *t, Side *side, bool has_lanes)
{
    Schedule *schedule = t->schedule;
    Stage *product = t->site->product;
    int64_t tile = side->blocking.tile * (has_lanes ? schedule->lanes : 1);
    int64_t tiles = min_i64(side->blocking.tiles, ceil_div(side->axis->extent, tile));
    side->block = schedule_split(schedule, product, side->axis, tiles * tile);
    side->tile = schedule_split(schedule, product, side->block->inner, tile);
    side->registers = side->tile->inner;
    if (has_lanes) {
        const Transform *lanes = split_lanes(schedule, product, side->registers);
        side->registers = lanes->outer;
        side->lane = t->lane = lanes->inner;
    }
    schedule_parallelize(schedule, product, side->registers, PARALLEL_UNROLL);
}

static const Transform *cut_span(MatmulTiling *t, int64_t length)
{
    if (t->span->extent <= length)
        return NULL;
    const Transform *split = schedule_split(t->schedule, t->site->product, t->span, length);
    t->span = split->inner;
    return split;
}

/* The runs of windows that are read in place become the groups of steps, and nothing is prefetched.
 */
static void cut_runs(MatmulTiling *t)
{
    int64_t run = windowed_run(&t->site->descriptor, t->blocking);
    if (run < 2 || t->steps->extent <= run || t->steps->extent % run)
        return;
    const Transform *runs = schedule_split(t->schedule, t->site->product, t->steps, run);
    t->groups = runs->outer;
    t->steps = runs->inner;
    t->rows.blocking.prefetches = t->columns.blocking.prefetches = false;
}

static void tile_product(MatmulTiling *t)
{
    Schedule *schedule = t->schedule;
    const MatmulBlocking *blocking = t->blocking;
    Stage *product = t->site->product;
    cut_side(t, &t->rows, false);
    cut_side(t, &t->columns, blocking->form == FORM_OUTER);
    t->span = t->site->depth;
    t->part = cut_span(t, blocking->depth * blocking->blocks);
    t->block = cut_span(t, blocking->depth);
    t->steps = t->span;
    cut_runs(t);
    if (blocking->form == FORM_INNER) {
        const Transform *lanes = split_lanes(schedule, product, t->steps);
        t->steps = lanes->outer;
        t->lane = lanes->inner;
    }
    group_steps(t);
    t->tasks = present(schedule->arena, AXES(schedule->unit, t->site->batch, outer_of(t->part),
                                             t->columns.block->outer, t->rows.block->outer));
    FOR_EACH (task, t->tasks)
        schedule_parallelize(schedule, product, task, PARALLEL_TASK);
    order_in_block(t, product,
                   AXES(blocking->sweeps_rows ? t->columns.tile->outer : NULL, t->rows.tile->outer,
                        t->columns.tile->outer, t->groups, t->steps, t->rows.registers,
                        t->columns.registers, t->lane));
}

/* What is packed whole comes first, since its launch does. */
static void pack_operands(const MatmulTiling *t)
{
    bool rows_lead = t->rows.blocking.packing == PACK_WHOLE;
    const Expr *first = pack_side(t, rows_lead ? &t->rows : &t->columns);
    const Expr *second = pack_side(t, rows_lead ? &t->columns : &t->rows);
    bool is_left_first = rows_lead != t->blocking->is_turned;
    const Expr *factors[3] = {is_left_first ? first : second, is_left_first ? second : first};
    ScalarOp multiply = {.op = OP_MULTIPLY, .in_pairs = t->blocking->pairs_depth};
    t->site->product->definition.values.items[0] =
        expr_apply(t->schedule->fusion->pool, multiply, first->element, factors);
}

/* Gives the stage that takes the steps. `sums` is left to put whole tiles in a row-major array. */
static Stage *keep_tiles_in_registers(const MatmulTiling *t, Stage *sums)
{
    const Side *rows = &t->rows, *columns = &t->columns;
    Axes steps = present(t->schedule->arena, AXES(t->groups, t->steps));
    Stage *tile = t->block || t->part || !columns->lane ? schedule_rfactor(t->schedule, sums, steps)
                                                        : schedule_cache_result(t->schedule, sums);
    allocate_rows(t->schedule, sums,
                  AXES(outer_of(t->part), t->site->batch, columns->block->outer, rows->block->outer,
                       rows->tile->outer, rows->registers),
                  AXES(columns->tile->outer, columns->registers, columns->lane));
    return tile;
}

/* An epilogue runs along the rows of the result, whichever way the product was turned. */
static void finish_block(const MatmulTiling *t, Stage *epilogue)
{
    Schedule *schedule = t->schedule;
    const Side *rows = t->blocking->is_turned ? &t->columns : &t->rows,
               *columns = t->blocking->is_turned ? &t->rows : &t->columns;
    schedule_split(schedule, epilogue, rows->axis, rows->block->inner->extent);
    schedule_split(schedule, epilogue, columns->axis, columns->block->inner->extent);
    if (rows == &t->rows)
        schedule_split(schedule, epilogue, rows->block->inner, rows->tile->inner->extent);
    split_lanes(schedule, epilogue, columns->block->inner);
    FOR_EACH (task, t->tasks)
        schedule_parallelize(schedule, epilogue, task, PARALLEL_TASK);
    schedule_reorder(epilogue, t->tasks);
}

/* For the sum over the parts, and the epilogues that follow it. */
static void finish_parts(const MatmulTiling *t, Stage *stage)
{
    Schedule *schedule = t->schedule;
    const MatmulSite *site = t->site;
    const Side *rows = t->blocking->is_turned ? &t->columns : &t->rows,
               *columns = t->blocking->is_turned ? &t->rows : &t->columns;
    schedule_reset(schedule, stage);
    const Transform *down = schedule_split(schedule, stage, rows->axis, rows->block->inner->extent);
    const Transform *across =
        schedule_split(schedule, stage, columns->axis, columns->block->inner->extent);
    int64_t row_sums = t->part->outer->extent * across->inner->extent;
    const Transform *share =
        schedule_split(schedule, stage, down->inner,
                       min_i64(ceil_div(SUMS_PER_TASK, row_sums), down->inner->extent));
    const Transform *lanes = split_lanes(schedule, stage, across->inner);
    schedule_reorder(stage, AXES(schedule->unit, site->batch, across->outer, down->outer,
                                 share->outer, share->inner, lanes->outer));
    for (int at = 1; at <= stage_find(stage, share->outer); at++)
        schedule_parallelize(schedule, stage, stage->loops.items[at].axis, PARALLEL_TASK);
}

static void schedule_sums(const MatmulTiling *t)
{
    const MatmulSite *site = t->site;
    Schedule *schedule = t->schedule;
    const MatmulBlocking *blocking = t->blocking;
    Stage *tile = site->product;
    if (t->part) {
        Axes in_task = present(schedule->arena, AXES(outer_of(t->block), t->groups, t->steps,
                                                     t->columns.lane ? NULL : t->lane));
        tile = keep_tiles_in_registers(t, schedule_rfactor(schedule, site->product, in_task));
        finish_parts(t, site->product);
        FOR_EACH (epilogue, site->epilogues)
            finish_parts(t, epilogue);
    } else if (t->block || blocking->form == FORM_INNER || blocking->is_turned ||
               site->has_heavy_epilogue) {
        tile = keep_tiles_in_registers(t, site->product);
        FOR_EACH (epilogue, site->epilogues)
            finish_block(t, epilogue);
    } else {
        FOR_EACH (epilogue, site->epilogues)
            schedule_like(schedule, epilogue, site->product);
    }
    prefetch_side(t, &t->rows, tile);
    prefetch_side(t, &t->columns, tile);
}

static int task_loops(const Stage *stage)
{
    int count = 0;
    FOR_EACH (loop, stage->loops)
        count += loop.parallel == PARALLEL_TASK;
    return count;
}

/* Stages that have different tasks are in different launches. */
static void share_loops(Schedule *schedule)
{
    FOR_EACH (stage, schedule->stages) {
        schedule_inline(schedule, stage, INT_MAX);
        if (stage->inlined && (stage->inlined < task_loops(stage) ||
                               stage->inlined < task_loops(schedule->stages.items[stage_at + 1])))
            schedule_inline(schedule, stage, 0);
    }
}

void schedule_matmul(const MatmulSite *site, const MatmulBlocking *blocking)
{
    MatmulSite paired;
    if (blocking->pairs_depth) {
        paired = pair_depth(site);
        site = &paired;
    }
    Side left = {
        .axis = site->rows, .operand = site->left.value, .order = site->descriptor.left.order};
    Side right = {
        .axis = site->columns, .operand = site->right.value, .order = site->descriptor.right.order};
    MatmulTiling t = {.schedule = site->schedule,
                      .site = site,
                      .blocking = blocking,
                      .rows = blocking->is_turned ? right : left,
                      .columns = blocking->is_turned ? left : right};
    t.rows.blocking = blocking->rows;
    t.columns.blocking = blocking->columns;
    tile_product(&t);
    pack_operands(&t);
    schedule_sums(&t);
    share_loops(site->schedule);
    site->schedule->scheduler = "matmul";
}
