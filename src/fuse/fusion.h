/* A fusion: what one kernel computes, with nothing yet said about how.
 *
 * Its definitions all range over axes of one frame. They are ordered by phase: a definition needs
 * the whole of a row from earlier phases, and nothing from its own. A field that is added here or
 * to an Expr must also be written out in likeness.c. */
#ifndef PLAIT_FUSE_FUSION_H
#define PLAIT_FUSE_FUSION_H

#include "fuse/expr.h"

/* Shared by every tensor that ranges over it, so equal pointers mean exactly mapped axes. */
typedef struct Axis {
    int64_t extent;
    const Index *variable;
} Axis;

typedef VEC(const Axis *) Axes;
typedef VEC(const Tensor *) Tensors;

/* A list that lasts until the end of the enclosing block. */
#define AXES(...)                                                                                  \
    ((Axes){(const Axis *[]){__VA_ARGS__}, COUNT_OF(((const Axis *[]){__VA_ARGS__})), 0})

const Axis *axis_create(ExprPool *pool, int64_t extent);

/* The position of `axis` in `axes`, or -1. */
int axes_find(Axes axes, const Axis *axis);
int64_t axes_product(Axes axes);
bool axes_equal(Axes a, Axes b);
Axes axes_without(Arena *arena, Axes axes, Axes removed);

/* The row-major position that the axes' own variables name. */
const Index *axes_position(ExprPool *pool, Axes axes);

bool expr_varies_along(Arena *arena, const Expr *expr, Axes axes);

/* Folds `values` into `results`. Parameters are the running values and then the new ones. */
typedef struct Combiner {
    Exprs results;
    /* Values that change nothing; empty when the combiner must be applied in index order. */
    Exprs identities;
    bool rounds; /* so error grows with the length of a chain */
} Combiner;

typedef enum DefinitionKind {
    DEFINE_MAP,    /* results[position] = values */
    DEFINE_REDUCE, /* results[position] = initials combined with values over the reduced axes */
    DEFINE_UPDATE, /* results[0][target] is replaced by, or combined with, values[0] */
} DefinitionKind;

typedef struct Definition {
    DefinitionKind kind;
    int phase;
    Axes axes;
    /* Of a reduction; for an update, the axes along which two writes may meet. */
    Axes reduced;
    Tensors results;
    Exprs values, initials;
    Combiner combiner; /* an update that replaces has none */
    /* A sum whose value is a product, which may be added without rounding it first. */
    bool is_contraction;
    /* A reduction whose readers share its loops, and see the value so far. */
    bool is_running;
    /* The position that an update, or a map that is not written in order, writes. */
    const Index *target;
    const Expr *condition; /* of an update, or see schedule_skip; NULL for always */
} Definition;

int tensors_find(Tensors tensors, const Tensor *tensor);
const Tensor *tensor_create(Arena *arena, Element element, int64_t count);

/* Calls expr_collect on everything but the combiner. */
void definition_collect(ExprSet *set, const Definition *definition);

/* Rewrites every expression of `definition` into fresh lists. */
void definition_rewrite(Rewriter *rewriter, Definition *definition);

typedef enum FusionKind {
    FUSION_POINTWISE,
    FUSION_REDUCTION,
    FUSION_SCAN,
    FUSION_UPDATE,
    FUSION_MATMUL, /* the frame is batch, rows, columns, depth */
    /* The frame is batch, rows, keys. Each definition has one result, and they come in this order:
     * products over a depth of their own, each with a map that copies its sums; work on rows; a
     * product over the keys, with columns of its own; and the map that writes it out. In every
     * product, the first factor is the one that varies by row. */
    FUSION_ATTENTION,
} FusionKind;

typedef struct Fusion {
    FusionKind kind;
    ExprPool *pool;
    Axes frame;
    /* The axes that the fusion's main reductions run along. Any others run along all the rest. */
    Axes reduced;
    /* Some pass over a row needs what an earlier pass found, so a row stays on one thread. */
    bool is_persistent;
    VEC(Definition) definitions;
    Tensors inputs, outputs;
} Fusion;

/* The output may be given the input's memory: whatever reads an element does so before the same
 * point writes it. */
typedef struct Overwrite {
    const Value *output, *input;
} Overwrite;

typedef VEC(Overwrite) Overwrites;

Overwrites fusion_overwrites(Arena *arena, const Fusion *fusion);

#endif
