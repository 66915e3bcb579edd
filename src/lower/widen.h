/* Inside lowering: joining a GPU thread's accesses to neighbouring elements. */
#ifndef PLAIT_LOWER_WIDEN_H
#define PLAIT_LOWER_WIDEN_H

#include "kernel/kernel.h"

/* Scalar accesses under one mask that provably fill an aligned span become one wide access. */
void widen_accesses(IndexPool *pool, Kernel *kernel);

#endif
