#include "matmul/gpu_blocking.h"

#include "base/arith.h"

enum { TILE = 4, THREADS = 16, DEPTH = 16, LONGEST_CHAIN = 512, MOST_DEPTH_BLOCKS = 256 };

/* Halves the threads, and then their tile, while half would still cover the extent. */
static void fit(int64_t extent, int *threads, int *tile)
{
    while (*threads * *tile / 2 >= extent)
        *(*threads > TILE || *tile == 1 ? threads : tile) /= 2;
}

static int64_t count_blocks(const MatmulDescriptor *d, const GpuBlocking *b)
{
    return d->batch * ceil_div(d->rows, (int64_t)b->thread_rows * b->tile_rows) *
           ceil_div(d->columns, (int64_t)b->thread_columns * b->tile_columns);
}

GpuBlocking choose_gpu_blocking(const MatmulDescriptor *d, const Target *target)
{
    const GpuLimits *limits = &target->gpu;
    GpuBlocking b = {
        TILE, TILE, THREADS, THREADS, (int)min_i64(DEPTH, d->depth), LONGEST_CHAIN / DEPTH, false};
    fit(d->rows, &b.thread_rows, &b.tile_rows);
    fit(d->columns, &b.thread_columns, &b.tile_columns);
    while (b.thread_columns > min_i64(limits->threads[0], limits->block_threads))
        b.thread_columns /= 2;
    while (b.thread_rows > min_i64(limits->threads[1], limits->block_threads / b.thread_columns))
        b.thread_rows /= 2;

    int64_t chains = ceil_div(d->depth, LONGEST_CHAIN);
    b.spreads_depth = d->batch == 1 && chains > 1 && chains <= MOST_DEPTH_BLOCKS &&
                      count_blocks(d, &b) < limits->processors;
    /* Smaller tiles reuse less of what they load, but leave no processor idle. */
    while (count_blocks(d, &b) * (b.spreads_depth ? chains : 1) < limits->processors &&
           b.tile_rows * b.tile_columns > TILE)
        *(b.tile_rows >= b.tile_columns ? &b.tile_rows : &b.tile_columns) /= 2;
    return b;
}
