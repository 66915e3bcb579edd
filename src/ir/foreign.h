/* Custom calls, of which there are three kinds: annotations, checks, and calls to foreign code. */
#ifndef PLAIT_IR_FOREIGN_H
#define PLAIT_IR_FOREIGN_H

#include "ir/graph.h"

/* Whether `node` only says where or how its operands are stored, and gives them back. */
bool is_annotation(const Node *node);

/* Whether `node` is a custom call that a handler from outside must carry out. */
bool is_foreign_call(const Node *node);

/* Rewrites each foreign call of a verified module to take and give only tokens and row-major
 * tensors: tuples are taken apart, and other layouts become transposes, which kernels can fuse.
 * Runs under the guard of the module's arena. The functions below need it to have run. */
Status flatten_foreign_calls(Module *module, Error *error);

/* The type that the handler is told of, whatever the layout. Operands count first, then results. */
Type foreign_buffer_type(const Node *call, int buffer);

/* The operand that the handler expects to find in the memory of a result, or -1. */
int foreign_aliased_operand(const Node *call, int result);

#endif
