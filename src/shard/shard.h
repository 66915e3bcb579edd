/* From one global program with annotations to the one program that every device runs.
 *
 * That program has one replica, and a partition for each device: `partition_id` gives the device,
 * and `replica_id` is gone. Its collectives are in a normal form, in which each is a plain call on
 * dense buffers, and which leaves what StableHLO says of them true:
 *
 * - Each takes any number of operands and gives a result for each. The operands of one that reduces
 *   share an element type, which is also that of the combiner and the results.
 * - `replica_groups` has a row for each team, of two devices or more, and no padding;
 *   `source_target_pairs` lists devices too. Only a rooted collective or a permutation may leave
 *   some out.
 * - Every axis attribute is 0. So in a buffer that holds a chunk for each member of a team, that of
 *   the k-th member is the k-th run of bytes.
 * - The rooted ones are `collective_broadcast`, whose root is first in its row, and Plait's own
 *   `collective_gather`, `collective_scatter` and `collective_reduce`, whose root is at position
 *   `root` of each row. They are all_gather, its inverse, and all_reduce; only the root's result
 *   (or operand, for a scatter) counts, and a result that nobody sends to is zero.
 * - A send and its receive are one pair of a `collective_permute`.
 *
 * A foreign call or host transfer that one device alone is to make stands in a `case` on the
 * device. */
#ifndef PLAIT_SHARD_SHARD_H
#define PLAIT_SHARD_SHARD_H

#include "shard/sharding.h"

/* Where an argument or a result lives. Its shards are never padded. */
typedef struct ShardedType {
    Type global;
    Type local; /* in the logical order of axes */
    /* The local axes from major to minor. A buffer is the shard transposed by this, and that is the
     * type which the program's own signature has. */
    Dims order;
    Sharding sharding;
} ShardedType;

typedef VEC(ShardedType) ShardedTypes;

/* With several replicas, `global` is what one replica takes or gives, and the shardings repeat in
 * each: ask them about device % partitions. */
typedef struct Distribution {
    int replicas, partitions;
    ShardedTypes arguments, results;
    VEC(const char *) notes; /* for `explain`: what was gathered for want of a rule */
} Distribution;

/* Rewrites a verified module, under the guard of its arena, which owns the outcome. Counts of 0 in
 * `distribution` are taken from the module. The pass fills in the rest. */
Status shard_module(Module *module, Distribution *distribution, Error *error);

/* Joins small collectives of one kind and teams that do not depend on each other. It follows the
 * simplifier, which removes dead and repeated ones. */
void combine_collectives(Module *module);

#endif
