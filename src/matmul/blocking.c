#include "matmul/blocking.h"

#include "base/arith.h"

enum {
    /* Elements of depth in one block: each block is one chain of additions. */
    DEEPEST_BLOCK = 512,
    MOST_PACKED_ROWS = 192,
    MOST_DIRECT_ROWS = 512,
    WANTED_TASKS = 16,
    LEAST_TASK_VOLUME = 1 << 19,
};

/* The equal parts, none longer than `most`, that cover `extent`. */
static int64_t even_part(int64_t extent, int64_t most)
{
    return extent <= most ? extent : ceil_div(extent, 1 + (extent - 1) / max_i64(most, 1));
}

/* The tile holds its sums, a row of the right operand and one element of the left in registers. Of
 * those that fit, take the one that spends least on padding and on loads. */
static void choose_tile(const MatmulDescriptor *d, const Target *target, MatmulBlocking *plan)
{
    double least = 0;
    for (int vectors = 1; vectors <= 4; vectors++) {
        int most_rows = (target->vector_registers - vectors - 1 - !target->has_fma) / vectors;
        for (int rows = 2; rows <= min_i64(most_rows, 8); rows++) {
            /* Cycles for a step in depth: two multiply-adds or two loads in each, and four of
             * latency. */
            double step = (double)max_i64(max_i64(rows * vectors, rows + vectors), 8) / 2 +
                          0.1 * (rows + 2 * vectors);
            double tiles =
                (double)ceil_div(d->rows, rows) * (double)ceil_div(d->columns, vectors * d->lanes);
            if (least == 0 || tiles * step < least) {
                least = tiles * step;
                plan->tile_rows = rows;
                plan->tile_vectors = vectors;
            }
        }
    }
}

MatmulBlocking choose_blocking(const MatmulDescriptor *d, const Target *target)
{
    MatmulBlocking plan = {.tile_rows = 1, .tile_vectors = 1};
    plan.packs_left = d->left.source == OPERAND_COMPUTED || d->left.order != ORDER_ALONG_DEPTH ||
                      d->left.element != d->accumulator;
    choose_tile(d, target, &plan);
    int64_t tile_columns = plan.tile_vectors * d->lanes;
    int64_t row_tiles = ceil_div(d->rows, plan.tile_rows),
            column_tiles = ceil_div(d->columns, tile_columns);
    plan.depth = min_i64(d->depth, round_up(even_part(d->depth, DEEPEST_BLOCK), d->lanes));

    /* The packed right block is swept once for each row tile, so it must stay in the second cache.
     */
    int64_t column_tile_bytes = plan.depth * tile_columns * element_bytes(d->accumulator);
    plan.column_tiles = even_part(column_tiles, target->l2_bytes / 2 / column_tile_bytes);
    int64_t most_rows = !plan.packs_left ? MOST_DIRECT_ROWS : MOST_PACKED_ROWS;
    plan.row_tiles = even_part(row_tiles, most_rows / plan.tile_rows);

    /* Cutting columns repeats the work on the left operand, and cutting rows that on the right. */
    int64_t wanted =
        min_i64(WANTED_TASKS, d->batch * d->rows * d->columns * d->depth / LEAST_TASK_VOLUME);
    while (d->batch * ceil_div(row_tiles, plan.row_tiles) *
               ceil_div(column_tiles, plan.column_tiles) <
           wanted) {
        int64_t bias = !plan.packs_left ? 4 : 1;
        if (plan.column_tiles > 1 &&
            bias * plan.column_tiles * tile_columns >= plan.row_tiles * plan.tile_rows)
            plan.column_tiles = ceil_div(plan.column_tiles, 2);
        else if (plan.row_tiles > 1)
            plan.row_tiles = ceil_div(plan.row_tiles, 2);
        else
            break;
    }
    return plan;
}
