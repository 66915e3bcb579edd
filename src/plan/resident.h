#ifndef PLAIT_PLAN_RESIDENT_H
#define PLAIT_PLAN_RESIDENT_H

#include "plan/program.h"

/* Turns each nest of loops of small launches into one kernel, so that a trip costs no launch and
 * its carries stay in registers, or in a GPU's shared memory. The kernel watches for cancellation,
 * which OpenCL cannot do, so its loops stay on the host. Needs: placed slots.  Leaves: only the
 * kernels that are still launched. */
void make_loops_resident(Arena *scratch, Program *program);

#endif
