#ifndef PLAIT_PLAN_OUTLINE_H
#define PLAIT_PLAN_OUTLINE_H

#include "ir/graph.h"

/* Adds a function that does what `node` does, with `inputs` (all that it uses) as its parameters.
 */
const Function *outline_node(Arena *scratch, Module *module, const Node *node, Values inputs);

#endif
