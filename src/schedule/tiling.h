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
    bool is_outer;
} Tiling;

typedef struct TilingNeeds {
    bool keeps_rows_whole;
    bool is_persistent;
    bool reduces_across; /* some stage reduces the kept axes */
} TilingNeeds;

Tiling choose_tiling(const Survey *survey, const Axis *vector, TilingNeeds needs);

#endif
