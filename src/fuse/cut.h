/* Why a value passes through memory, as the fuser decided it. explain/reasons.c has the words.
 *
 * There are two ways for it not to: its reader recomputes it, or joins the kernel that makes it. So
 * a cut has a reason against each. */
#ifndef PLAIT_FUSE_CUT_H
#define PLAIT_FUSE_CUT_H

#include "ir/graph.h"

typedef enum KeepingKind {
    KEPT_NOT,      /* it is recomputed, or is not of a kind that ever is */
    KEPT_RETURNED, /* by the function */
    KEPT_CARRIED,  /* out of a loop's or a branch's region */
    KEPT_FOR_NODE, /* `node` takes it from memory */
    KEPT_REUSED,
    KEPT_TOO_LARGE,
    KEPT_REGROUPED,
    KEPT_PADDED,
    KEPT_BEFORE_UPDATE,
    KEPT_FROM_TARGET, /* of the update `node` */
    KEPT_LIBRARY_OPERAND,
    KEPT_LIBRARY_RESULT,
    KEEPING_KINDS
} KeepingKind;

/* Why a value is computed once rather than at each use. */
typedef struct Keeping {
    KeepingKind kind;
    const Node *node;
    double evaluations, cost; /* of KEPT_REUSED, for each element; the latter in instructions */
} Keeping;

typedef enum RefusalKind {
    REFUSED_NOT,
    /* `first` is of a kind that shares no kernel with its producers, or with its readers. */
    REFUSED_PRODUCT,
    REFUSED_SCAN,
    REFUSED_UPDATE,
    REFUSED_SORT,
    REFUSED_LINALG,
    REFUSED_ALIAS,
    REFUSED_CONTROL,
    REFUSED_COLLECTIVE,
    REFUSED_HOST,
    REFUSED_REGION, /* the value comes from outside the reader's region, or from an earlier trip */
    /* One of the two is part of an attention; or was kept for one, which then came to nothing. */
    REFUSED_ATTENTION,
    REFUSED_ATTENTION_STORES, /* `first` */
    REFUSED_ATTENTION_CYCLE,
    /* No loop nest suits both `first` and `second`. Where one reads the other, that is `second`. */
    REFUSED_TWO_PRODUCTS,
    REFUSED_EPILOGUE,
    REFUSED_LIBRARY,
    REFUSED_SHAPES,
    REFUSED_AXES,
    REFUSED_POSITIONS,
    REFUSED_ROWS,
    REFUSED_COLUMNS,
    REFUSED_DISPATCH,
    REFUSED_FEW_ROWS,
    REFUSED_LONG_ROWS,
    REFUSED_CYCLE, /* by way of `first` */
    /* Bounds on the time to compile. */
    REFUSED_SIZE,
    REFUSED_CANDIDATES,
    REFUSED_SEARCH,
    REFUSAL_KINDS
} RefusalKind;

/* Why two groups of operations are not one kernel. */
typedef struct Refusal {
    RefusalKind kind;
    const Node *first, *second;
    int64_t numbers[2]; /* of shapes, the points of each; of rows, their count and their length */
} Refusal;

typedef struct Cut {
    const Node *reader;
    Keeping keeping;
    Refusal refusal;
} Cut;

#endif
