/* Inside the attention scheduler: the loops that all its stages are cut into. */
#ifndef PLAIT_MATMUL_STRIPS_H
#define PLAIT_MATMUL_STRIPS_H

#include "schedule/schedule.h"

typedef struct Strips {
    Schedule *schedule;
    const Axis *batch, *rows, *keys;
    int64_t tile_rows, tile_vectors; /* of a product's registers */
    Stage *reference;                /* over the frame, with the loops of a pass over rows */
    const Axis *part, *strip, *row, *block, *key, *vector, *lane;
    int task_loops; /* how many of the reference's loops lie outside the strips */
} Strips;

/* The loops of a product's register tile, and the one that steps through its sum. */
typedef struct Tile {
    Stage *product;
    const Axis *rows, *row, *panel, *vector, *lane, *step;
} Tile;

/* Orders a stage's loops: those of the task and the strip, then `inner`, then the rest. */
void strips_order(const Strips *strips, Stage *stage, Axes inner);

/* Unrolls the loop over a block's vectors, if it is short. */
void strips_unroll_block(const Strips *strips, Stage *stage);

/* Has the stage pass over the blocks for which `condition` fails; NULL changes nothing. */
void strips_skip(const Strips *strips, Stage *stage, const Expr *condition);

/* Gives a product copies of its operands to read, laid out for its tile. */
void pack_operands(const Strips *strips, const Tile *tile);

/* Adds the stages that find idle blocks, and has the others skip them. `passes` are the stages from
 * the first that works on rows up to the closing product. */
void skip_idle_blocks(const Strips *strips, Stages passes);

#endif
