/* Inside lowering: checking each stage's loops, and rewriting what no kernel does directly. */
#ifndef PLAIT_LOWER_LEGALIZE_H
#define PLAIT_LOWER_LEGALIZE_H

#include "schedule/schedule.h"

enum { MOST_NESTED_LOOPS = 62 };

/* Afterwards no reduction loop is spread, save within a warp, and the stages of a launch
 * share all their task loops. */
Status legalize_schedule(Schedule *schedule, Error *error);

#endif
