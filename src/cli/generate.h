/* Inputs for a program that is given none. */
#ifndef PLAIT_CLI_GENERATE_H
#define PLAIT_CLI_GENERATE_H

#include "read/npy.h"

/* The same for the same type and seed. Floats are uniform from 0 to 1, so that logarithms and roots
 * are defined. Integers are below 100, or what the type holds: they may be indices or loop counts.
 */
HostArray generate_array(Arena *arena, Type type, int seed);

#endif
