/* Long sums and products, taken by halves in the widest type so that error hardly grows with
 * length. Nothing is rounded to the element's own type. */
#ifndef PLAIT_EVAL_SUM_H
#define PLAIT_EVAL_SUM_H

#include "eval/scalar.h"

/* `start`, with `count` real or complex elements added to it or multiplied into it, as `op` says.
 */
Scalar sum_elements(Op op, Element element, Scalar start, const char *data, int64_t count);

/* The sum of a[i] * b[i], for an element that is the widest of its class. */
Scalar sum_products(Element widest, const char *a, const char *b, int64_t count);

#endif
