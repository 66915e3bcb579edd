/* Long sums and products, taken by halves in the widest type so that error hardly grows with
 * length. */
#ifndef PLAIT_EVAL_SUM_H
#define PLAIT_EVAL_SUM_H

#include "eval/scalar.h"

/* Whether a reduction by this formula, which may be NULL, is left to sum_elements. */
static inline bool accumulates_wide(const Formula *formula)
{
    return formula && (formula->op == OP_ADD || formula->op == OP_MULTIPLY) &&
           (formula->is_real || formula->is_complex);
}

/* `start`, with `count` real or complex elements added to it or multiplied into it, as `op` says.
 */
Scalar sum_elements(Op op, Element element, Scalar start, const char *data, int64_t count);

/* The sum of a[i] * b[i], of i64, f32, f64 or complex elements. Short runs are summed in the
 * element's own type, so a small contraction has the bits of the plain loop. */
Scalar sum_products(Element element, const char *a, const char *b, int64_t count);

#endif
