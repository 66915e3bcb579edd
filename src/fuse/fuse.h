/* Cuts a simplified graph into kernels, by cost and in near-linear time.
 *
 * First each value is either recomputed wherever it is used or made an anchor, which is computed
 * once. Then anchors that can share a loop nest are merged, those that save most traffic first. */
#ifndef PLAIT_FUSE_FUSE_H
#define PLAIT_FUSE_FUSE_H

#include "fuse/cut.h"
#include "fuse/fusion.h"
#include "ir/target.h"

typedef enum UnitKind {
    UNIT_KERNEL,
    UNIT_CONSTANT,
    UNIT_ALIAS,     /* outputs[0] is the same bytes as inputs[0] */
    UNIT_CONTROL,   /* a while or case, with a partition for each region */
    UNIT_REFERENCE, /* no kernel can do it */
    UNIT_SORT,      /* a sort or top_k; an operand that is no input counts along the axis */
    UNIT_LINALG,    /* a LAPACK call on small matrices */
} UnitKind;

typedef struct Partition Partition;

typedef struct Unit {
    UnitKind kind;
    const Node *node; /* of a kernel, its first anchor's */
    /* The stored values that it reads, each once, and those that it stores. */
    Values inputs, outputs;
    VEC(Cut) cuts;        /* by input; a unit that was scheduled by hand has none */
    const Value *updated; /* the input that an update kernel turns into its output */
    VEC(Partition *) partitions;
    Values captures; /* the inputs that those partitions read */
    const bool
        *overwritten; /* of a while: the carries that need no initial value, nor are given one */
    const struct Group *group;
} Unit;

/* The units of one region, in an order that they can run in. */
struct Partition {
    const Region *region;
    VEC(Unit) units;
};

/* The result lives in `arena`, under whose guard this runs. */
Partition *fuse_function(Arena *arena, const Module *module, const Function *function,
                         const Target *target, bool fuses_attention);

/* Writes out a kernel unit, in `arena`. Its outputs are the unit's, in order. */
Fusion *fusion_of(Arena *arena, const Unit *unit);

/* Of a sort or top_k. */
int sort_axis(const Node *node);

/* The extents of a contraction whose operands are not empty. */
typedef struct DotShape {
    int64_t batch, rows, columns, depth;
} DotShape;

DotShape dot_shape(const Node *node);

typedef VEC(const Node *) Nodes;

/* Every operation that a kernel unit computes, recomputed ones included. */
Nodes unit_nodes(Arena *arena, const Unit *unit);

#endif
