/* Packing: copying an operand, and computing it on the way, into the order that tiles read it in.
 * The side that has the lanes is laid out tile by tile, and any other along the depth. */
#include "matmul/tiling.h"

/* A stage for the operand, cut into blocks as the product is. */
static Stage *cache_block(const MatmulTiling *t, const Side *side, Stage *reader)
{
    Schedule *schedule = t->schedule;
    Axes axes = {0};
    axes_append(schedule->arena, &axes, AXES(t->site->batch, side->axis, t->site->depth));
    Stage *stage = schedule_cache(schedule, reader, side->operand, axes);
    const Transform *cuts[] = {side->block, t->part, t->block};
    for (int at = 0; at < COUNT_OF(cuts); at++)
        if (cuts[at])
            schedule_split(schedule, stage, cuts[at]->whole, cuts[at]->inner->extent);
    if (side->blocking.packing == PACK_BLOCKS)
        schedule_promote(schedule, stage, (side == &t->rows ? t->columns : t->rows).block->outer);
    else if (t->block)
        schedule_parallelize(schedule, stage, t->block->outer, PARALLEL_TASK);
    FOR_EACH (task, t->tasks)
        if (stage_find(stage, task) >= 0)
            schedule_parallelize(schedule, stage, task, PARALLEL_TASK);
    return stage;
}

/* A block as vectors along the side, or along the depth. */
typedef struct Cut {
    const Axis *tiles, *vectors, *lane;
    const Transform *steps;
} Cut;

static Cut cut_block(const MatmulTiling *t, const Side *side, Stage *stage, bool across, bool along)
{
    Schedule *schedule = t->schedule;
    Cut cut = {.vectors = side->block->inner};
    if (side->lane) {
        cut.tiles = side->tile->outer;
        cut.vectors =
            schedule_split(schedule, stage, cut.vectors, side->tile->inner->extent)->inner;
    }
    if (across) {
        const Transform *lanes = schedule_split(schedule, stage, cut.vectors, schedule->lanes);
        cut.vectors = lanes->outer;
        cut.lane = lanes->inner;
    }
    cut.steps = schedule_split(schedule, stage, t->span, along ? schedule->lanes : 1);
    return cut;
}

/* Memory is visited in the order that it lies in. */
static void order_loops(const MatmulTiling *t, const Side *side, Stage *stage, Cut cut,
                        bool has_lanes_across)
{
    const Axis *vector = has_lanes_across ? cut.lane : cut.steps->inner,
               *unrolled = has_lanes_across ? cut.steps->inner : cut.lane;
    if (side->order == ORDER_ACROSS)
        order_in_block(t, stage, AXES(cut.steps->outer, cut.tiles, cut.vectors, unrolled, vector));
    else
        order_in_block(t, stage, AXES(cut.tiles, cut.vectors, cut.steps->outer, unrolled, vector));
    if (side->lane && side->order == ORDER_ACROSS)
        schedule_parallelize(t->schedule, stage, cut.vectors, PARALLEL_UNROLL);
    if (unrolled)
        schedule_parallelize(t->schedule, stage, unrolled, PARALLEL_UNROLL);
    if (t->schedule->lanes > 1)
        schedule_parallelize(t->schedule, stage, vector, PARALLEL_VECTOR);
}

const Expr *pack_side(const MatmulTiling *t, const Side *side)
{
    if (side->blocking.packing == PACK_NEVER)
        return side->operand;
    Schedule *schedule = t->schedule;
    bool lies_across = side->order == ORDER_ACROSS, goes_across = side->lane != NULL;
    bool across = lies_across || goes_across, along = !lies_across || !goes_across;
    Stage *packed = cache_block(t, side, t->site->product);
    Cut cut = cut_block(t, side, packed, across, along);
    order_loops(t, side, packed, cut, goes_across);
    if (across && along) {
        /* Memory runs the other way, so squares of it are read into registers and turned. */
        Stage *square = cache_block(t, side, packed);
        order_loops(t, side, square, cut_block(t, side, square, true, true), lies_across);
        packed->definition.values.items[0] = stage_read(schedule, square, 0);
    }
#define BLOCKS t->site->batch, side->block->outer, outer_of(t->part), outer_of(t->block)
    if (goes_across)
        allocate_rows(schedule, packed, AXES(BLOCKS, cut.tiles),
                      AXES(cut.steps->outer, cut.steps->inner, cut.vectors, cut.lane));
    else
        allocate_rows(schedule, packed, AXES(BLOCKS, cut.vectors, cut.lane),
                      AXES(cut.steps->outer, cut.steps->inner));
    return stage_read(schedule, packed, 0);
}
