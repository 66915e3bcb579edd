/* Kernels in place of LAPACK for small matrices: straight-line scalar code for each matrix, with
 * LAPACK's pivots and status. They can be inlined in a resident loop, and run on a GPU. */
#ifndef PLAIT_LINALG_LINALG_H
#define PLAIT_LINALG_LINALG_H

#include "lower/lower.h"

typedef struct LinalgLaunch {
    Launch launch; /* with no stages */
    const char *method;
    int64_t work; /* estimated cycles on one core */
} LinalgLaunch;

/* For a node that small_linalg_of accepts. It runs under the guard of `arena`, which owns it. */
LinalgLaunch linalg_launch(Arena *arena, const Node *node, const Target *target);

#endif
