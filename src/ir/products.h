/* What several stages ask of a dot_general. */
#ifndef PLAIT_IR_PRODUCTS_H
#define PLAIT_IR_PRODUCTS_H

#include "ir/graph.h"
#include "ir/target.h"

/* A product's precision_config. One that names an algorithm gets the highest, which is no less than
 * any algorithm asks. */
Ints dot_precision(const Node *node);

/* Whether its type and size are those that the target's library is for. */
bool dot_suits_library(const Node *node, const Target *target);

#endif
