/* The steps by which one sharding becomes another on the same mesh. Where the steps change an axis,
 * its parts must divide it. */
#ifndef PLAIT_SHARD_MOVES_H
#define PLAIT_SHARD_MOVES_H

#include "shard/sharding.h"

typedef enum MoveKind {
    MOVE_SLICE,          /* digits that were replicated come to split */
    MOVE_REDUCE_SCATTER, /* pending digits come to split */
    MOVE_ALL_REDUCE,     /* pending digits are summed over */
    MOVE_ALL_TO_ALL,     /* the innermost digits of one axis pass to another */
    MOVE_SPREAD,         /* digits that split become pending: a part, among zeros, is a term */
    MOVE_PERMUTE,        /* digits stand in for others of the same radix */
    MOVE_ALL_GATHER,     /* the innermost digits of some axes cease to split */
    MOVE_MASK,           /* replicated digits become pending: one device keeps the value */
} MoveKind;

typedef struct Move {
    MoveKind kind;
    Sharding to;
} Move;

/* The next step towards a different sharding: the first of the kinds above that helps. They are in
 * an order that keeps the shards small for as long as possible. */
Move next_move(const Sharding *at, const Sharding *goal, int rank);

/* A collective costs as much as receiving this many more bytes. */
enum { LATENCY_BYTES = 4096 };

/* What all the steps cost, in bytes that a device receives. `*bytes`, the size of a shard, follows
 * them. */
double cost_of_moves(Sharding at, const Sharding *goal, int rank, double *bytes);

#endif
