/* What is particular to the explanation of a pipeline. */
#ifndef PLAIT_EXPLAIN_PIPELINE_H
#define PLAIT_EXPLAIN_PIPELINE_H

#include "explain/explain.h"

/* Sets the counts of transfers and stage runs, and the critical path. Gives the tick at which each
 * stage run could start, in the order of the steps. */
IntVec count_stages(Arena *arena, const Program *program, Report *report);

/* Such as `[2, 3]`. */
void write_devices(Text *text, const Mesh *home);

void explain_places(Text *text, const Program *program);

#endif
