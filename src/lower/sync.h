/* Inside lowering: who wrote the element that a thread reads, and what follows from the answer.
 *
 * A read's position is carried through the producer's transforms to the index that each of its
 * loops had at the write. If that is provably the reader's own index along every thread and block
 * dimension, nothing is needed. Whatever is not proved is assumed to differ. */
#ifndef PLAIT_LOWER_SYNC_H
#define PLAIT_LOWER_SYNC_H

#include "lower/nest.h"

/* Makes the storages, the stages' states and the uses. */
Status find_dependences(NestTree *tree);

/* The use that a read of `tensor` would be, at the same point and position as `use`. */
Use *use_of_other(NestTree *tree, const Use *use, const Tensor *tensor);

/* Whether the write was at the index that the reader has in `reading`, or at 0 if that is NULL.
 * `writing` is a loop of the producer's, or NULL for index 0. */
bool is_same_trip(const NestTree *tree, const Use *use, const Loop *writing, const Loop *reading);

/* The stage's loop along `dimension`; NULL if it has none, or one that repeats a point. */
const Loop *loop_along(const Stage *stage, Dimension dimension);

/* Whether each point along `dimension` has its own copy of such memory. */
bool is_private_along(MemoryType memory, Dimension dimension);

/* Sets the verdict that the read would have with its tensor in `memory`. */
void judge(const NestTree *tree, Use *use, MemoryType memory);

/* Settles every verdict, memory type and layout, and cuts launches at grid verdicts. */
Status analyse_sync(NestTree *tree);

/* Says which threads exchange which tensor, along which axis. */
const char *describe_dependence(const NestTree *tree, const Use *use);

/* Adds barriers to a launch's tree of loops, and their reasons to `launch`. */
void place_barriers(NestTree *tree, Nest *root, Launch *launch);

Overwrites safe_overwrites(NestTree *tree);

#endif
