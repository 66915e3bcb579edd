/* The parameters of a generated contraction for a CPU. Any blocking that is valid computes any
 * descriptor's product; only speed and the order of the sums depend on the choice. */
#ifndef PLAIT_MATMUL_BLOCKING_H
#define PLAIT_MATMUL_BLOCKING_H

#include "ir/target.h"
#include "matmul/descriptor.h"

/* What a vector's lanes hold. */
typedef enum MatmulForm {
    FORM_OUTER, /* columns: a step multiplies elements of the left by vectors of the right */
    FORM_INNER, /* depth: each sum has a register, whose lanes are added up at the end */
} MatmulForm;

typedef enum OperandPacking {
    PACK_NEVER,  /* it is read, or computed, where it is used */
    PACK_BLOCKS, /* each task copies one block at a time */
    PACK_WHOLE,  /* a launch of its own copies it once for all tasks */
} OperandPacking;

typedef struct SideBlocking {
    int tile;      /* registers */
    int64_t tiles; /* in one task */
    OperandPacking packing;
    bool prefetches; /* what the next block or tile will read */
} SideBlocking;

typedef struct MatmulBlocking {
    MatmulForm form;
    /* It is the transposed product that is blocked: rows and columns have changed places. */
    bool is_turned;
    bool pairs_depth; /* two steps at once, if matmul_can_pair; `depth` then counts pairs */
    SideBlocking rows, columns;
    bool sweeps_rows; /* a block's inner loop runs down the rows, and not along the columns */
    /* A tile stays in registers for `depth` elements, and a task goes through `blocks` of those. If
     * the product is deeper still, a second launch adds up the tasks' sums. */
    int64_t depth, blocks;
} MatmulBlocking;

/* The most terms that a register adds in a row, and the most blocks that a task adds up. */
enum { MATMUL_LONGEST_CHAIN = 512, MATMUL_MOST_BLOCKS = 256 };

/* A pure function of its arguments. */
MatmulBlocking choose_blocking(const MatmulDescriptor *descriptor, const Target *target);

/* The best blocking in one form: outer, outer and turned, or inner. */
enum { MATMUL_FORMS = 3 };
MatmulBlocking blocking_in_form(const MatmulDescriptor *descriptor, const Target *target, int form);

/* The run that suits the windowed operands that `blocking` reads in place; 0 if there are none. */
int64_t windowed_run(const MatmulDescriptor *descriptor, const MatmulBlocking *blocking);

#endif
