#ifndef PLAIT_PLAN_RESIDENT_H
#define PLAIT_PLAN_RESIDENT_H

#include "plan/program.h"

/* Turns each innermost loop of small launches into one kernel, so that a trip costs no launch and
 * the C compiler can keep its carries in registers. The kernel returns every so many trips, which
 * lets the run be cancelled.
 * Needs: placed slots.  Leaves: only the kernels that are still launched. */
void make_loops_resident(Arena *scratch, Program *program);

#endif
