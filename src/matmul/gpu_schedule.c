/* A contraction's loops on a GPU, outermost first:
 *
 *   depth chain, depth step
 *     the block's threads read a tile of each operand, along its memory
 *     each thread multiplies a few rows of one tile by a few columns of the other, in registers
 *   epilogue
 *
 * The tiles are read by other threads than wrote them, so the sync analysis puts them in shared
 * memory, with a barrier before the products and one before the next step. */
#include "matmul/schedule.h"

#include "base/arith.h"
#include "kernel/kernel.h"
#include "schedule/automatic.h"
#include "schedule/survey.h"

typedef struct Tiles {
    const MatmulSite *site;
    const GpuBlocking *blocking;
    Schedule *schedule;
    const Transform *rows, *columns, *depth, *chain;
} Tiles;

static void tile_blocks(Tiles *t)
{
    Schedule *schedule = t->schedule;
    const MatmulSite *site = t->site;
    const GpuBlocking *b = t->blocking;
    Stage *product = site->product;
    t->rows = schedule_split(schedule, product, site->rows, (int64_t)b->thread_rows * b->tile_rows);
    t->columns = schedule_split(schedule, product, site->columns,
                                (int64_t)b->thread_columns * b->tile_columns);
    t->depth = schedule_split(schedule, product, site->depth, b->depth);
    int64_t steps = t->depth->outer->extent;
    t->chain = schedule_split(schedule, product, t->depth->outer,
                              ceil_div(steps, ceil_div(steps, b->depth_steps)));
    schedule_reorder(product, AXES(schedule->unit, t->chain->outer, t->chain->inner, site->batch,
                                   t->rows->outer, t->columns->outer));

    /* Only x may be long. */
    const Axis *blocks[] = {t->columns->outer, t->rows->outer,
                            b->spreads_depth ? t->chain->outer : site->batch};
    for (int d = 1; d < 3; d++) {
        if (blocks[d]->extent > schedule->target->gpu.blocks[d] &&
            blocks[d]->extent > blocks[0]->extent) {
            const Axis *shorter = blocks[0];
            blocks[0] = blocks[d];
            blocks[d] = shorter;
        }
    }
    for (int d = 0; d < 3; d++)
        schedule_parallelize(schedule, product, blocks[d], (Parallel)(PARALLEL_BLOCK_X + d));
}

/* Gives the read of the operand's tile. */
static const Expr *stage_tile(const Tiles *t, const Expr *operand, MatmulOperand described,
                              const Transform *free)
{
    Schedule *schedule = t->schedule;
    const MatmulSite *site = t->site;
    const GpuBlocking *b = t->blocking;
    Axes axes =
        axes_without(schedule->arena, AXES(site->batch, free->whole, site->depth), (Axes){0});
    Stage *tile = schedule_cache(schedule, site->product, operand, axes);
    schedule_like(schedule, tile, site->product);
    bool is_along = described.order == ORDER_ALONG_DEPTH;
    const Axis *inner = is_along ? t->depth->inner : free->inner;
    const Axis *rest =
        schedule_merge(schedule, tile, is_along ? free->inner : t->depth->inner, inner)->whole;
    int64_t widest = WIDEST_ACCESS / element_bytes(described.element);
    int64_t each = max_i64(rest->extent / b->thread_rows / b->thread_columns, 1);
    take_inner(schedule, tile, &rest, gcd_i64(gcd_i64(widest, each), inner->extent),
               PARALLEL_VECTOR);
    take_inner(schedule, tile, &rest, b->thread_columns, PARALLEL_THREAD_X);
    take_inner(schedule, tile, &rest, b->thread_rows, PARALLEL_THREAD_Y);
    /* The padding spreads writes along the depth over the banks, and keeps reads aligned. */
    schedule_allocate(schedule, tile, AXES(t->depth->inner, free->inner));
    tile->allocation.items[0].pitch =
        free->inner->extent + (is_along ? WIDEST_ACCESS / element_bytes(operand->element) : 0);
    return stage_read(schedule, tile, 0);
}

static void tile_threads(const Tiles *t)
{
    Schedule *schedule = t->schedule;
    Stage *product = t->site->product;
    const Axis *down = t->rows->inner, *across = t->columns->inner;
    const Axis *row = take_inner(schedule, product, &down, t->blocking->tile_rows, PARALLEL_UNROLL);
    const Axis *column =
        take_inner(schedule, product, &across, t->blocking->tile_columns, PARALLEL_VECTOR);
    schedule_parallelize(schedule, product, down, PARALLEL_THREAD_Y);
    schedule_parallelize(schedule, product, across, PARALLEL_THREAD_X);
    schedule_reorder(product, AXES(schedule->unit, t->chain->outer, t->chain->inner, t->site->batch,
                                   t->rows->outer, t->columns->outer, down, across, t->depth->inner,
                                   row, column));
}

void schedule_gpu_matmul(const MatmulSite *site, const GpuBlocking *blocking)
{
    Schedule *schedule = site->schedule;
    Stage *product = site->product;
    Tiles t = {.site = site, .blocking = blocking, .schedule = schedule};
    tile_blocks(&t);
    FOR_EACH (loop, product->loops) {
        if (is_block(loop.parallel) &&
            loop.axis->extent > schedule->target->gpu.blocks[loop.parallel - PARALLEL_BLOCK_X]) {
            schedule_reset(schedule, product);
            schedule_automatically(schedule); /* which folds any grid */
            return;
        }
    }
    const Expr *left = stage_tile(&t, site->left.value, site->descriptor.left, t.rows);
    const Expr *right = stage_tile(&t, site->right.value, site->descriptor.right, t.columns);
    product->definition.values.items[0] =
        expr_binary(schedule->fusion->pool, OP_MULTIPLY, left, right);
    tile_threads(&t);
    FOR_EACH (epilogue, site->epilogues)
        schedule_like(schedule, epilogue, product);
    if (t.chain->outer->extent > 1 && !blocking->spreads_depth &&
        product->definition.combiner.rounds)
        schedule_rfactor(schedule, product, AXES(t.chain->inner, t.depth->inner));
    FOR_EACH (stage, schedule->stages)
        schedule_inline(schedule, stage, stage->loops.count);
    schedule->scheduler = "matmul";
}
