/* Gives each contraction its plan, from the executor's cache. */
#ifndef PLAIT_PLAN_CONTRACTION_H
#define PLAIT_PLAN_CONTRACTION_H

#include "plan/generate.h"
#include "schedule/schedule.h"

/* Sets `code->plan`, and then either schedules a fresh schedule of a matmul fusion as the plan
 * says, or writes the call of the plan's library into `code`. */
Status plan_contraction(Generator *generator, const Unit *unit, Schedule *schedule, UnitCode *code);

/* As on XLA's GPUs, only the highest precision keeps an f32 product off the tensor cores. */
bool may_round_operands(Arena *arena, const Target *target, const Unit *unit);

#endif
