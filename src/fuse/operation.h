/* Operations one at a time, for schedules written by hand: nothing is fused or recomputed. */
#ifndef PLAIT_FUSE_OPERATION_H
#define PLAIT_FUSE_OPERATION_H

#include "fuse/fuse.h"

typedef struct Fuser Fuser;

Fuser *operations_start(ExprPool *pool, const Module *module, const Target *target);

/* Whether the node is a constant that lies in memory, as an argument does. */
bool operation_is_stored(const Fuser *fuser, const Node *node);

/* Whether operation_define takes the node. */
bool operation_has_definition(const Fuser *fuser, const Node *node);

/* A definition over axes of its own: a reduction's are its operand's, a dot's are its result's and
 * then the contracted ones, and any other's are its result's. It reads each operand from a tensor
 * that has that value, and has no results yet. */
Definition operation_define(Fuser *fuser, const Node *node);

/* The stored constants that `fusion` reads or the region returns, and one unit for all else. */
Partition *partition_whole(Arena *arena, const Region *region, const Fusion *fusion);

#endif
