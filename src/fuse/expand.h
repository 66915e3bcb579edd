/* Inside the fuser: from graph values to expressions, by composing index maps. */
#ifndef PLAIT_FUSE_EXPAND_H
#define PLAIT_FUSE_EXPAND_H

#include "fuse/anchor.h"

typedef struct Expander {
    Fuser *fuser;
    Table expanded;
    PointerMap seen_nodes;
    Nodes nodes; /* those that it has looked through */
} Expander;

typedef const Index *Coordinates[MAX_RANK];

/* The element of `value` at `at`: a read if the value is a boundary, else its computation. */
const Expr *expand(Expander *expander, const Value *value, const Index *const *at);

/* The same, but computed even if the value is a boundary. */
const Expr *expand_node(Expander *expander, const Node *node, const Index *const *at);

/* The computation of the element that `read` wants. */
const Expr *expand_read(Expander *expander, const Expr *read);

/* An element of a dot_general, with its few products written out and each rounded. */
const Expr *expand_short_dot(Expander *expander, const Node *node, const Index *const *at);

/* The operand coordinates that a point of a gather's result, or of a scatter's updates, names. With
 * `inside` it also gives the bool that no start had to be clamped, or NULL if none can be. */
void locate_window(Expander *expander, const Node *node, const Index *const *at,
                   const Index **operand_at, const Expr **inside);

/* The same for a dynamic slice's result or a dynamic update's update. */
void locate_dynamic_slice(Expander *expander, const Node *node, const Index *const *at,
                          const Index **operand_at);

/* Gives an anchor with a space its variable, and the coordinates that this names among `dims`. */
void range_over(Fuser *fuser, Anchor *anchor, int rank, const int64_t *dims, const Index **at);

/* All of a definition but its axes and results: a reduce's with its operands at `at`, or a
 * dot_general's at the point (batch, row, column, depth). */
void define_reduction(Expander *expander, const Node *node, const Index *const *at,
                      Definition *definition);
void define_product(Expander *expander, const Node *node, const Index *const *point,
                    Definition *definition);

void define_scan(Expander *expander, Anchor *anchor);

/* Defines a map, which has its space, in the order of what it views; or gives false. */
bool define_dispatch(Expander *expander, Anchor *anchor);

#endif
