/* Writing the host program, and giving every stored value its memory. */
#ifndef PLAIT_PLAN_PLAN_H
#define PLAIT_PLAN_PLAN_H

#include "plan/collectives.h"
#include "plan/generate.h"

/* A program with `entry`'s arguments and results, and no steps yet. */
Status plan_interface(Module *module, const Function *entry, const Target *target,
                      Program **program, Error *error);

/* One step that gives the whole of `entry` to the evaluator. */
void plan_evaluation(Program *program, const Function *entry);

/* The same for a small straight-line function, but its collectives are steps of their own. */
Status plan_stretches(Arena *scratch, Module *module, Program *program, const Function *entry,
                      Processes processes, Error *error);

/* The steps of a fused function whose kernels `generator` has made. Values share memory where their
 * lives do not overlap; updates, and elementwise work on a dying value, are done in place. */
void plan_steps(const Generator *generator, Module *module, const Function *entry,
                const Partition *partition);

#endif
