/* Operands that are windows of an image, as a convolution's are. The depth falls into runs, such as
 * one row of a kernel, within which the address moves evenly. With a loop over the runs, a tile can
 * read them where they lie. */
#ifndef PLAIT_MATMUL_WINDOWS_H
#define PLAIT_MATMUL_WINDOWS_H

#include "matmul/blocking.h"
#include "schedule/schedule.h"

/* Makes `operand` a windowed one, if a read at `index` is. */
void describe_windows(Schedule *schedule, const Index *index, const Axis *depth,
                      MatmulOperand *operand);

#endif
