/* Inside the automatic schedulers: the loop nest for one frame.
 *
 * Outermost to innermost it is tasks, rows, passes, lanes. Rows are kept axes, which every stage
 * shares. Passes are reduced axes, which each phase loops over anew. A pointwise fusion has only
 * rows; an inner reduction has its lanes on a reduced axis, and an outer one on a kept axis. */
#ifndef PLAIT_SCHEDULE_TILING_H
#define PLAIT_SCHEDULE_TILING_H

#include "schedule/survey.h"

typedef struct Tiling {
    Stage *reference;
    int row_loops; /* how many of the reference's loops all phases share */
    /* The reduced axes that each successive partial reduction takes, innermost first. */
    VEC(Axes) levels;
    bool splits_reduction; /* some reduced axis is a task axis */
    /* Rows are taken a vector's worth at a time, for the stages that do not range over the rest. */
    const Axis *row_lane;
    bool is_outer;
    bool rows_outgrow_threads; /* a GPU thread's share of a row is too long for its own memory */
    bool rows_are_shared;      /* it is too long for registers, and the block's memory has room */
} Tiling;

typedef struct TilingNeeds {
    bool keeps_rows_whole;
    bool is_persistent;
    bool reduces_across; /* some stage reduces the kept axes */
} TilingNeeds;

/* The stages of one launch, and their frame. */
typedef struct LaunchStages {
    Stages stages;
    Axes frame, reduced;
    TilingNeeds needs;
} LaunchStages;

typedef VEC(LaunchStages) LaunchList;

Tiling choose_tiling(const Survey *survey, const Axis *vector, TilingNeeds needs);

/* A scan or an update with too few independent rows to fill the device, rewritten as launches that
 * have more. Empty if it has enough, or cannot be rewritten. */
LaunchList spread_ordered_work(Schedule *schedule);

#endif
