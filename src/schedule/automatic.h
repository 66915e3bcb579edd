/* The automatic schedulers, written with the primitives of schedule.h. */
#ifndef PLAIT_SCHEDULE_AUTOMATIC_H
#define PLAIT_SCHEDULE_AUTOMATIC_H

#include "schedule/schedule.h"

/* Schedules a fresh schedule of any fusion but a matmul. It never fails. */
void schedule_automatically(Schedule *schedule);

/* Estimated cycles on one core. */
int64_t stage_work(const Schedule *schedule, const Stage *stage);

#endif
