/* Kernels for sort and top_k. These are no loop nests, so they skip scheduling and lowering and are
 * written as kernel IR. Every method is stable, so all give the same result. */
#ifndef PLAIT_SORT_SORT_H
#define PLAIT_SORT_SORT_H

#include "fuse/fuse.h"
#include "ir/target.h"
#include "lower/lower.h"

typedef struct SortLaunch {
    Launch launch; /* with no stages */
    const char *method, *description;
    int64_t work; /* estimated cycles on one core */
} SortLaunch;

typedef VEC(SortLaunch) SortLaunches;

/* For a UNIT_SORT. The result lives in `arena`, under whose guard this runs. */
SortLaunches sort_launches(Arena *arena, const Unit *unit, const Target *target);

#endif
