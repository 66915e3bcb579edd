/* Building collectives in the normal form, and values that depend on the device.
 *
 * A collective on any axis is the flat one between two views. Its buffer holds the chunks end to
 * end, so producers write that layout and consumers read it, and no element is moved to suit it. */
#ifndef PLAIT_SHARD_COLLECTIVES_H
#define PLAIT_SHARD_COLLECTIVES_H

#include "shard/mesh.h"

typedef struct Exchange {
    Op op;
    Literal devices; /* the teams, or the pairs of a permutation */
    Op combiner;     /* of one that reduces */
    int root;
    /* Into how many parts each axis is cut before, and how many are joined along each afterwards.
     * Chunks are numbered in row-major order. An empty list cuts or joins nothing. */
    Dims cut, joined;
    Region *region; /* taken over in place of a combiner of OP_COUNT */
} Exchange;

Value *build_exchange(Builder *b, Value *x, Exchange exchange);

/* The parts of `x`, end to end along axis 0, and the reverse. */
Value *build_chunks(Builder *b, Value *x, Dims parts);
Value *build_from_chunks(Builder *b, Value *chunks, Dims parts);

/* Scalars of i64. */
Value *build_index(Builder *b, int64_t value);
Value *build_device(Builder *b);
Value *build_partition(Builder *b, const Fleet *fleet);
Value *build_entry_of(Builder *b, const int *table, int count, Value *index);

/* The number that `digits` of this device's position spell, times `scale`. */
Value *build_coordinate(Builder *b, const Fleet *fleet, const Mesh *mesh, Digits digits,
                        int64_t scale);

/* Adds to any element and leaves it as it was, even a negative zero. */
Value *build_nothing(Builder *b, Element element);

/* Entries `start` to `start + size` along `axis`, where `start` is computed. */
Value *build_run(Builder *b, Value *x, int axis, Value *start, int64_t size);

/* Entry i along `axis` is taken from `fill`, a scalar or a tensor, unless 0 <= start + i < extent.
 */
Value *build_masked(Builder *b, Value *x, int axis, Value *start, int64_t extent, Value *fill);

#endif
