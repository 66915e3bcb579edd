/* A contraction's loops, outermost first:
 *
 *   task: batch, column block, row block
 *     depth block
 *       pack the right block; pack the left block unless it can be read where it lies
 *       row tile, column tile
 *         depth: multiply and add, in registers
 *         add the tile to the task's sums (if there are several depth blocks)
 *     epilogue
 */
#include "matmul/schedule.h"

#include "schedule/survey.h"

#include <limits.h>

typedef struct Matmul {
    Schedule *schedule;
    Stage *product;
    const Axis *batch, *rows, *columns, *depth;
    const Transform *row_tile, *row_block, *lanes, *column_tile, *column_block, *depth_block;
} Matmul;

static void tile_product(Matmul *m, const MatmulBlocking *plan)
{
    Schedule *schedule = m->schedule;
    Stage *product = m->product;
    m->row_tile = schedule_split(schedule, product, m->rows, plan->tile_rows);
    m->row_block = schedule_split(schedule, product, m->row_tile->outer, plan->row_tiles);
    m->lanes = schedule_split(schedule, product, m->columns, schedule->lanes);
    m->column_tile = schedule_split(schedule, product, m->lanes->outer, plan->tile_vectors);
    m->column_block = schedule_split(schedule, product, m->column_tile->outer, plan->column_tiles);
    m->depth_block = schedule_split(schedule, product, m->depth, plan->depth);
    schedule_reorder(product, AXES(schedule->unit, m->batch, m->column_block->outer,
                                   m->row_block->outer, m->depth_block->outer, m->row_block->inner,
                                   m->column_block->inner, m->depth_block->inner,
                                   m->row_tile->inner, m->column_tile->inner, m->lanes->inner));
    schedule_parallelize(schedule, product, m->batch, PARALLEL_TASK);
    schedule_parallelize(schedule, product, m->column_block->outer, PARALLEL_TASK);
    schedule_parallelize(schedule, product, m->row_block->outer, PARALLEL_TASK);
    schedule_parallelize(schedule, product, m->row_tile->inner, PARALLEL_UNROLL);
    schedule_parallelize(schedule, product, m->column_tile->inner, PARALLEL_UNROLL);
    schedule_parallelize(schedule, product, m->lanes->inner,
                         schedule->lanes > 1 ? PARALLEL_VECTOR : PARALLEL_SERIAL);
}

/* A stage for `operand`, inside the product's task and depth block loops. */
static Stage *cache_operand(Matmul *m, Stage *reader, const Expr *operand, bool is_right)
{
    Schedule *schedule = m->schedule;
    Axes axes = {0};
    axes_append(schedule->arena, &axes, AXES(m->batch, is_right ? m->columns : m->rows, m->depth));
    Stage *cache = schedule_cache(schedule, reader, operand, axes);
    schedule_promote(schedule, cache, is_right ? m->row_block->outer : m->column_block->outer);
    schedule_like(schedule, cache, m->product);
    return cache;
}

static void order_inside_block(const Matmul *m, Stage *stage, Axes inner)
{
    Axes order = {0};
    axes_append(m->schedule->arena, &order,
                AXES(m->schedule->unit, m->batch, m->column_block->outer, m->row_block->outer,
                     m->depth_block->outer));
    axes_append(m->schedule->arena, &order, inner);
    schedule_reorder(stage, order);
}

static const Expr *pack_right(Matmul *m, const Expr *operand, OperandOrder order)
{
    Schedule *schedule = m->schedule;
    const Axis *tile = m->column_block->inner, *vector = m->column_tile->inner,
               *lane = m->lanes->inner;
    Stage *packed = cache_operand(m, m->product, operand, true);
    if (order == ORDER_ACROSS || schedule->lanes == 1) {
        order_inside_block(m, packed, AXES(m->depth_block->inner, tile, vector, lane));
        schedule_allocate(schedule, packed, AXES(tile, m->depth_block->inner, vector, lane));
        return stage_read(schedule, packed, 0);
    }
    /* Memory runs the other way, so squares of it are read into registers and turned. */
    Stage *square = cache_operand(m, packed, operand, true);
    packed->definition.values.items[0] = stage_read(schedule, square, 0);
    const Transform *steps =
        schedule_split(schedule, square, m->depth_block->inner, schedule->lanes);
    schedule_split(schedule, packed, m->depth_block->inner, schedule->lanes);
    schedule_parallelize(schedule, square, vector, PARALLEL_SERIAL);
    schedule_parallelize(schedule, packed, vector, PARALLEL_SERIAL);
    schedule_parallelize(schedule, square, lane, PARALLEL_UNROLL);
    schedule_parallelize(schedule, square, steps->inner, PARALLEL_VECTOR);
    schedule_parallelize(schedule, packed, steps->inner, PARALLEL_UNROLL);
    order_inside_block(m, square, AXES(tile, vector, steps->outer, lane, steps->inner));
    order_inside_block(m, packed, AXES(tile, vector, steps->outer, steps->inner, lane));
    schedule_allocate(schedule, packed, AXES(tile, steps->outer, steps->inner, vector, lane));
    return stage_read(schedule, packed, 0);
}

static const Expr *pack_left(Matmul *m, const Expr *operand, OperandOrder order)
{
    Schedule *schedule = m->schedule;
    const Axis *tile = m->row_block->inner, *row = m->row_tile->inner,
               *step = m->depth_block->inner;
    Stage *packed = cache_operand(m, m->product, operand, false);
    schedule_parallelize(schedule, packed, row, PARALLEL_SERIAL);
    const Transform *lanes =
        schedule_split(schedule, packed, order == ORDER_ACROSS ? row : step, schedule->lanes);
    if (schedule->lanes > 1)
        schedule_parallelize(schedule, packed, lanes->inner, PARALLEL_VECTOR);
    if (order == ORDER_ACROSS) {
        schedule_parallelize(schedule, packed, lanes->outer, PARALLEL_UNROLL);
        order_inside_block(m, packed, AXES(step, tile, lanes->outer, lanes->inner));
        schedule_allocate(schedule, packed, AXES(tile, step, lanes->outer, lanes->inner));
    } else {
        order_inside_block(m, packed, AXES(tile, row, lanes->outer, lanes->inner));
    }
    return stage_read(schedule, packed, 0);
}

void schedule_matmul(const MatmulSite *site, const MatmulBlocking *blocking)
{
    Schedule *schedule = site->schedule;
    const MatmulDescriptor *descriptor = &site->descriptor;
    Matmul m = {.schedule = schedule,
                .product = site->product,
                .batch = site->batch,
                .rows = site->rows,
                .columns = site->columns,
                .depth = site->depth};
    tile_product(&m, blocking);
    const Expr *left = site->left.value;
    const Expr *right = pack_right(&m, site->right.value, descriptor->right.order);
    if (blocking->packs_left)
        left = pack_left(&m, left, descriptor->left.order);
    m.product->definition.values.items[0] =
        expr_binary(schedule->fusion->pool, OP_MULTIPLY, left, right);

    bool is_heavy = descriptor->activation == ACTIVATION_HEAVY;
    bool has_one_block = m.depth_block->outer->extent == 1;
    FOR_EACH (epilogue, site->epilogues) {
        if (has_one_block)
            schedule_promote(schedule, epilogue, m.depth_block->outer);
        schedule_like(schedule, epilogue, m.product);
        if (!has_one_block || is_heavy) {
            schedule_parallelize(schedule, epilogue, m.row_tile->inner, PARALLEL_SERIAL);
            order_inside_block(&m, epilogue, AXES(m.row_block->inner, m.row_tile->inner));
        }
    }
    Stage *total = m.product;
    if (has_one_block)
        total->loops.items[stage_find(total, m.depth_block->outer)].kind = LOOP_ITERATION;
    if (!has_one_block || is_heavy)
        schedule_rfactor(schedule, total, AXES(m.depth_block->inner));
    FOR_EACH (stage, schedule->stages)
        schedule_inline(schedule, stage, INT_MAX);
    schedule->scheduler = "matmul";
}
