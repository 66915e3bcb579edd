/* Merging transfers into batches. This knows nothing of tensors or devices: a problem is a list of
 * operations on numbered arrays, each made once, with no loop in it.
 *
 * The fewest batches are NP-hard to find. Two heuristics of O(n log n) each have a go, the better
 * is kept, and that repeats until neither merges anything. */
#ifndef PLAIT_PIPELINE_MERGE_H
#define PLAIT_PIPELINE_MERGE_H

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

enum { NOT_A_TRANSFER = -1 };

/* A transfer, or a run of a stage. Runs keep their order. */
typedef struct MergeOp {
    int key;  /* transfers with the same one may be merged */
    int lane; /* of a run, which waits for the runs before it in its lane */
    int64_t bytes;
    IntVec reads, makes;
    IntVec donates; /* those of `reads` that it destroys */
    IntVec follows; /* earlier operations that it waits for, though it reads nothing of theirs */
} MergeOp;

typedef struct MergeProblem {
    VEC(MergeOp) ops;
    int array_count, key_count, lane_count;
    int64_t most_bytes; /* in a batch of several */
    bool may_add_waits; /* a run may come to wait for runs that it did not wait for before */
} MergeProblem;

/* A new order, in which the transfers at one position are a batch. */
typedef struct Batching {
    int *positions; /* by operation */
    int count;
} Batching;

/* Each operation by itself, where it was. */
Batching batch_nothing(Arena *arena, const MergeProblem *problem);

Batching merge_transfers(Arena *arena, const MergeProblem *problem);

/* Gives the rule that the batching breaks, or NULL. */
const char *find_merge_fault(Arena *arena, const MergeProblem *problem, Batching batching);

#endif
