/* Orders a function's kernels so that large results are born late, and their memory can serve
 * temporaries until then. */
#ifndef PLAIT_PLAN_DEFER_H
#define PLAIT_PLAN_DEFER_H

#include "fuse/fuse.h"
#include "plan/program.h"

/* Needs: fused units.  Leaves: each kernel that only turns small temporaries into a larger result
 * at the end of its run of kernels, the largest last.  Cost: a sort. */
void defer_results(Arena *scratch, const Module *module, const Program *program,
                   Partition *partition);

#endif
