#ifndef PLAIT_EXPLAIN_LAYOUT_COPIES_H
#define PLAIT_EXPLAIN_LAYOUT_COPIES_H

#include "plan/program.h"

/* The sites that do nothing but move the elements of a collective's operand or result: copies,
 * kernels made only of reshapes and transposes, and transposes that the evaluator does. */
int64_t count_layout_copies(Arena *arena, const Program *program);

#endif
