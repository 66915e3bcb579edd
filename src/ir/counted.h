/* Loops with a counter that steps from one constant to another, as those of `scan` do. */
#ifndef PLAIT_IR_COUNTED_H
#define PLAIT_IR_COUNTED_H

#include "ir/graph.h"

/* The trips of a simplified `while` whose condition only tests such a counter; 0 for any other. */
int64_t count_trips(const Node *loop);

/* For each carry of a simplified `while`: whether its trips between them overwrite all of it and
 * read none of it, so that its initial value does not matter. */
const bool *overwritten_carries(Arena *arena, const Node *loop);

#endif
