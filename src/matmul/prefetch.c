/* While one block is multiplied, the next is brought into the cache, a little at a time. The
 * processor's own prefetchers would start on it only when it is read, with nothing to overlap. */
#include "matmul/tiling.h"

#include "base/arith.h"

enum {
    /* Longer bursts fill the queue of misses, and shorter groups are mostly overhead. */
    LINES_PER_GROUP = 4,
    SHORTEST_GROUP = 8,
    LONGEST_GROUP = 32,
    MOST_PREFETCHED_READS = 2,
    MOST_LINES_TOGETHER = 16,
};

/* Where the batch, the side and the depth stand. */
typedef struct Point {
    const Axis *axes[3];
    const Index *at[3];
} Point;

static const Index *bind_point(void *context, const Index *variable)
{
    const Point *point = context;
    for (int a = 0; a < COUNT_OF(point->axes); a++)
        if (point->axes[a]->variable == variable)
            return point->at[a];
    return variable;
}

/* The first element of the block after the present one. A thread takes tasks in order, so after a
 * task's last block that is the next task's first. */
static Point next_block(const MatmulTiling *t, const Side *side)
{
    ExprPool *pool = t->schedule->fusion->pool;
    IndexPool *indices = &pool->indices;
    const Axis *unit = t->schedule->unit, *part = t->part ? t->part->outer : unit,
               *block = t->block ? t->block->outer : unit;
    Axes loops = AXES(t->site->batch, part, t->columns.block->outer, t->rows.block->outer, block);
    int64_t extents[5];
    const Index *at[5];
    FOR_EACH (loop, loops)
        extents[loop_at] = loop->extent;
    const Index *next = index_affine(indices, axes_position(pool, loops), 1, 1);
    index_unflatten(indices, loops.count, extents, index_mod(indices, next, axes_product(loops)),
                    at);
    const Index *depth = index_scale_add(indices, at[1], block->extent, at[4]);
    return (Point){
        {t->site->batch, side->axis, t->site->depth},
        {at[0], index_affine(indices, at[side == &t->rows ? 3 : 2], side->block->inner->extent, 0),
         index_affine(indices, depth, t->span->extent, 0)}};
}

/* A block in memory: `count` runs of `lines` cache lines, each of `line` elements. */
typedef struct Runs {
    int64_t count, lines, line;
} Runs;

static Runs runs_of(const MatmulTiling *t, const Side *side, Element element)
{
    int64_t width = min_i64(side->block->inner->extent, side->axis->extent),
            depth = t->span->extent;
    int64_t line = CACHE_LINE_BYTES / element_bytes(element);
    bool is_across = side->order == ORDER_ACROSS;
    return (Runs){is_across ? depth : width, ceil_div(is_across ? width : depth, line), line};
}

/* The reads of stored arrays that range over the whole block. */
static Exprs prefetched_reads(const MatmulTiling *t, const Side *side)
{
    ExprSet all = {.arena = t->schedule->arena};
    Exprs reads = {0};
    if (side->blocking.prefetches && side->blocking.packing != PACK_WHOLE)
        expr_collect(&all, side->operand);
    FOR_EACH (expr, all.nodes)
        if (expr->kind == EXPR_READ && reads.count < MOST_PREFETCHED_READS &&
            index_uses(expr->index, side->axis->variable) &&
            index_uses(expr->index, t->site->depth->variable) && !index_has_data(expr->index))
            vec_push(all.arena, &reads, expr);
    return reads;
}

static int64_t prefetched_lines(const MatmulTiling *t, const Side *side)
{
    Exprs reads = prefetched_reads(t, side);
    int64_t lines = 0;
    FOR_EACH (read, reads) {
        Runs runs = runs_of(t, side, read->element);
        lines += runs.count * runs.lines;
    }
    return lines;
}

void group_steps(MatmulTiling *t)
{
    int64_t lines = prefetched_lines(t, &t->rows) + prefetched_lines(t, &t->columns);
    if (!lines)
        return;
    int64_t steps = t->steps->extent,
            tiles = t->rows.tile->outer->extent * t->columns.tile->outer->extent;
    int64_t wanted =
        clamp_i64(LINES_PER_GROUP * tiles * steps / lines, SHORTEST_GROUP, LONGEST_GROUP);
    int64_t length = min_i64(wanted, steps);
    while (steps % length && 2 * length > wanted)
        length--;
    const Transform *groups =
        schedule_split(t->schedule, t->site->product, t->steps, steps % length ? wanted : length);
    t->groups = groups->outer;
    t->steps = groups->inner;
}

/* Each group of steps fetches a few neighbouring lines, which share the work of finding them. */
static void prefetch_read(const MatmulTiling *t, const Side *side, const Expr *read, Stage *stage)
{
    ExprPool *pool = t->schedule->fusion->pool;
    IndexPool *indices = &pool->indices;
    const Axis *rows = t->rows.tile->outer, *columns = t->columns.tile->outer;
    bool sweeps_rows = t->blocking->sweeps_rows;
    Axes loops = AXES(sweeps_rows ? columns : rows, sweeps_rows ? rows : columns, t->groups);
    Runs runs = runs_of(t, side, read->element);
    int64_t groups = axes_product(loops);
    int64_t together =
        min_i64(ceil_div(runs.lines, max_i64(groups / runs.count, 1)), MOST_LINES_TOGETHER);
    int64_t each = ceil_div(runs.lines, together), pieces = runs.count * each;
    int64_t turns = min_i64(ceil_div(pieces, groups), MOST_LINES_TOGETHER / together);
    int64_t slots = max_i64(groups * turns, pieces);
    int inner = side->order == ORDER_ACROSS ? 1 : 2, outer = 3 - inner;
    for (int64_t turn = 0; turn < turns; turn++) {
        const Index *slot = index_affine(indices, axes_position(pool, loops), turns, turn);
        const Index *piece = index_div(indices, index_affine(indices, slot, pieces, 0), slots);
        Point point = next_block(t, side);
        point.at[outer] = index_add(indices, point.at[outer], index_div(indices, piece, each));
        point.at[inner] = index_scale_add(indices, index_mod(indices, piece, each),
                                          together * runs.line, point.at[inner]);
        for (int64_t line = 0; line < together; line++) {
            const Index *position = index_substitute(indices, read->index, bind_point, &point);
            vec_push(t->schedule->arena, &stage->prefetches,
                     expr_read(pool, read->tensor, position));
            point.at[inner] = index_affine(indices, point.at[inner], 1, runs.line);
        }
    }
}

void prefetch_side(const MatmulTiling *t, const Side *side, Stage *stage)
{
    Exprs reads = prefetched_reads(t, side);
    FOR_EACH (read, reads)
        prefetch_read(t, side, read, stage);
}
