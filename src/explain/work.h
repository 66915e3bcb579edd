/* What each step of a program has to do, counted from the graph: the measure of GB/s and GFLOP/s.
 */
#ifndef PLAIT_EXPLAIN_WORK_H
#define PLAIT_EXPLAIN_WORK_H

#include "plan/program.h"

/* For one call, on one device. */
typedef struct Work {
    double bytes; /* each element that it reads or writes, once, however often it is touched */
    double flops; /* NaN if they depend on data, or on a method that the graph does not show */
} Work;

typedef void WorkVisitor(void *context, const Step *step, Work work);

/* Visits, in order, the steps that have no bodies. Runs under the guard of `arena`. */
void survey_work(Arena *arena, const Program *program, WorkVisitor *visit, void *context);

#endif
