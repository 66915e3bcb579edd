/* A GPU's kernel takes only so many arguments, and a fusion may have hundreds. */
#ifndef PLAIT_PLAN_PACKING_H
#define PLAIT_PLAN_PACKING_H

#include "lower/lower.h"

typedef struct Packing {
    Launches before, after;
} Packing;

/* Moves the smallest arguments of a launch that has too many into one temporary. Gives the launches
 * that copy them in, and those that copy the written ones back. */
Packing pack_arguments(Arena *arena, Launch *launch, const Target *target);

#endif
