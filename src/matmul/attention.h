/* The scheduler for attention on a CPU. */
#ifndef PLAIT_MATMUL_ATTENTION_H
#define PLAIT_MATMUL_ATTENTION_H

#include "schedule/schedule.h"

/* Schedules a fresh schedule of an attention fusion. */
void schedule_attention(Schedule *schedule);

#endif
