/* Running small independent kernels side by side on a CPU. */
#ifndef PLAIT_PLAN_ABREAST_H
#define PLAIT_PLAN_ABREAST_H

#include "plan/program.h"

/* Brings together launches that are too small for threads of their own and share no memory that one
 * of them writes, and sets Step.abreast. Slots must have their final places. */
void put_launches_abreast(Program *program);

#endif
