#ifndef PLAIT_PLAN_OUTLINE_H
#define PLAIT_PLAN_OUTLINE_H

#include "ir/graph.h"

/* Adds a function that does what `node` does, with `inputs` (all that it uses) as its parameters.
 */
const Function *outline_node(Arena *scratch, Module *module, const Node *node, Values inputs);

/* The same for several nodes, as a region whose parameters are all that they use from outside. */
const Function *outline_region(Arena *scratch, Module *module, const Region *region);

#endif
