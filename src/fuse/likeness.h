/* Tells when two fusions are the same work on different values, as in the layers of a model. */
#ifndef PLAIT_FUSE_LIKENESS_H
#define PLAIT_FUSE_LIKENESS_H

#include "base/hash.h"
#include "fuse/fusion.h"

typedef VEC(const Value *) ValueList;

/* Where digests are equal, one's code serves the other, once values at equal places are swapped. */
typedef struct Likeness {
    Digest digest;
    ValueList values;
} Likeness;

/* `variant` is whatever else the code will depend on. */
Likeness fusion_likeness(Arena *arena, const Fusion *fusion, int64_t variant);

#endif
