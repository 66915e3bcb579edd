/* Inside the CPU's matmul scheduler: how the product's axes are cut. */
#ifndef PLAIT_MATMUL_TILING_H
#define PLAIT_MATMUL_TILING_H

#include "matmul/schedule.h"
#include "schedule/survey.h"

enum { CACHE_LINE_BYTES = 64 };

/* The rows or the columns, as the blocking names them, with the operand that ranges over them. */
typedef struct Side {
    const Axis *axis;
    const Expr *operand;
    OperandOrder order;
    SideBlocking blocking;
    /* `block` cuts the axis into tasks, and `tile` cuts a task's share. */
    const Transform *block, *tile;
    /* The parts of a tile. `lane` is NULL unless the vectors lie along this side. */
    const Axis *registers, *lane;
} Side;

typedef struct MatmulTiling {
    Schedule *schedule;
    const MatmulSite *site;
    const MatmulBlocking *blocking;
    Side rows, columns;
    /* The depth is cut into parts for tasks, and those into blocks. Each is NULL if one is enough.
     */
    const Transform *part, *block;
    const Axis *span;           /* the depth of one block */
    const Axis *groups, *steps; /* the loops that multiply and add; the first may be NULL */
    const Axis *lane;
    Axes tasks;
} MatmulTiling;

static inline const Axis *outer_of(const Transform *split)
{
    return split ? split->outer : NULL;
}

/* Rewrites the product's stage, and gives the site as it then is. */
MatmulSite pair_depth(const MatmulSite *site);

/* Splits off lanes, and makes them a vector if there are several. */
const Transform *split_lanes(Schedule *schedule, Stage *stage, const Axis *axis);

/* Sets the order of a stage's loops: the tasks, the depth block and then `inner`. Here and below,
 * axes that are NULL, or that the stage lacks, are passed over. */
void order_in_block(const MatmulTiling *tiling, Stage *stage, Axes inner);

/* Sets the allocation domain: one row for each point of `rows`, holding `row`. */
void allocate_rows(Schedule *schedule, Stage *stage, Axes rows, Axes row);

/* Gives what the product reads in place of the side's operand. */
const Expr *pack_side(const MatmulTiling *tiling, const Side *side);

/* If anything is prefetched, cuts the steps into groups that each fetch a few lines. */
void group_steps(MatmulTiling *tiling);

/* `stage` is the one that takes the steps. */
void prefetch_side(const MatmulTiling *tiling, const Side *side, Stage *stage);

#endif
