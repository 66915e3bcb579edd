/* The little that Plait needs from XLA's compile options, which come as a protocol buffer. */
#ifndef PLAIT_PJRT_OPTIONS_H
#define PLAIT_PJRT_OPTIONS_H

#include "pjrt/abi.h"
#include "runtime/recipe.h"

/* Sets the recipe's devices, replicas and partitions from its PJRT options. `assignment` points
 * into those, and is empty if they have none. Runs under the guard of `arena`. */
Status pjrt_read_options(Arena *arena, Recipe *recipe, String *assignment, Error *error);

#endif
