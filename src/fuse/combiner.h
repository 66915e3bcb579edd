/* Inside the fuser: the regions of reductions and scatters, as expressions. */
#ifndef PLAIT_FUSE_COMBINER_H
#define PLAIT_FUSE_COMBINER_H

#include "fuse/fusion.h"

/* Whether `node` is an elementwise operation that kernels have for its types. */
bool applies_in_kernels(const Node *node);

/* Whether the region is scalar arithmetic on its parameters and constants alone. */
bool combiner_supported(const Region *region);

/* The region as it is written: to be applied in order. */
Combiner combiner_of(ExprPool *pool, const Region *region);

/* A combiner of the one operation `op`, which commutes. Narrow floats are widened to f32. */
Combiner combiner_of_op(ExprPool *pool, Op op, Element element);

/* For a reduce node: a combiner that may be applied in any order, if the region is one of the usual
 * operations or an arg-extremum, else the region as it is written. */
Combiner combiner_of_reduce(ExprPool *pool, const Node *node);

/* One application, to `arguments`. */
const Expr *combiner_apply(ExprPool *pool, const Combiner *combiner, int result,
                           const Expr *const *arguments);

#endif
