/* Problems for the merge pass, and two other ways to solve them. */
#ifndef PLAIT_TESTS_MERGE_ORACLES_H
#define PLAIT_TESTS_MERGE_ORACLES_H

#include "pipeline/merge.h"

enum { MOST_RANDOM_OPS = 13 };

/* With no byte cap and no waiting rule. */
MergeProblem empty_problem(int argument_count);

/* Appends an operation that reads `count` arrays and makes one, whose number it gives. */
int add_op(Arena *arena, MergeProblem *problem, int key, int lane, const int *reads, int count);

/* Of 3 keys and 3 lanes, with chains of transfers, control edges and donation. */
MergeProblem random_problem(Arena *arena, uint64_t seed);

int count_batches(const MergeProblem *problem, Batching batching);

/* XLA's algorithm: single transfers with one key and one first user join at the last of them, in
 * rounds. It does not see donation, so its answer may be wrong. */
Batching batch_by_first_user(Arena *arena, const MergeProblem *problem);

/* The fewest batches in any order that keeps the runs in theirs. For up to 20 operations. */
int fewest_batches(Arena *arena, const MergeProblem *problem);

#endif
