/* Inside the attention scheduler: which of a fusion's work is idle, and where.
 *
 * The answers are bools for each row and key, to be evaluated as the kernel runs. So a mask may be
 * anything, data included, and rows that it removes altogether need no case of their own. */
#ifndef PLAIT_MATMUL_SKIPPING_H
#define PLAIT_MATMUL_SKIPPING_H

#include "schedule/schedule.h"

/* Whether there is a mask or a bias, without which the search for idle blocks would not pay. */
bool may_skip(Schedule *schedule, Stages stages);

/* Where any of `stages` needs the elements of `scores`, as far as the fusion's inputs alone tell;
 * NULL if that may be everywhere. The stages are in order, and read their own points. */
const Expr *where_needed(Schedule *schedule, Stages stages, const Tensor *scores);

typedef struct Sparsity {
    const Expr *is_nonzero; /* NULL if nothing can be said */
    const Expr *exponent;   /* if that is for want of underflow: what it tests */
    Stages stages;          /* whose values are zero elsewhere, the last of `stages` included */
} Sparsity;

/* Where the first factor of the last stage, a product, may be other than zero. */
Sparsity where_nonzero(Schedule *schedule, Stages stages);

#endif
