/* Changing the sharding of one tensor. */
#ifndef PLAIT_SHARD_RESHARD_H
#define PLAIT_SHARD_RESHARD_H

#include "shard/collectives.h"

/* A tensor as one device sees it. */
typedef struct Shard {
    Value *local;
    Type global;
    Sharding sharding;
} Shard;

/* Terms that cease to be pending are joined by `combiner`. */
Value *reshard(Builder *b, Fleet *fleet, Shard from, Sharding to, Op combiner);

/* In bytes that a device receives. */
double reshard_cost(Type global, Sharding from, Sharding to);

/* between_meshes.c: for reshard, when the meshes differ. Nothing is pending in `to`. */
Value *move_between_meshes(Builder *b, Fleet *fleet, Shard from, Sharding to, Op combiner);

/* The digits of all axes, in the order that numbers the shards, and how many parts each axis has.
 */
Digits tile_digits(const Sharding *sharding);
Dims tile_counts(const Sharding *sharding, int rank);

#endif
