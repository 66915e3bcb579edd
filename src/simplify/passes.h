/* The passes that simplify_module runs. `body` is main's; each pass is linear in its size. */
#ifndef PLAIT_SIMPLIFY_PASSES_H
#define PLAIT_SIMPLIFY_PASSES_H

#include "simplify/simplify.h"

/* Gives `entry` a body with no call, composite or `if`. Tuples remain only around its own signature
 * and around operations that talk to the outside. */
Status inline_calls(Module *module, Function *entry, Error *error);

/* After that, removes the other functions, unless a custom call names any. */
void drop_callees(Module *module, Function *entry);

typedef struct Round {
    bool packs_complex; /* store complex values as pairs of reals, rather than split them */

    /* The outcome. */
    bool changed; /* another round may find more */
    bool splits_complex;
} Round;

/* Applies the local rules once to each node, and merges equal nodes. Leaves dead nodes behind. */
Status rewrite(Module *module, Region *body, const SimplifyOptions *options, Round *round,
               Error *error);

/* Removes the nodes, loop carries and case results that nothing needs. */
void prune(Module *module, Region *body);

/* Moves work that is the same on every trip out of loops. Tells whether it moved any. */
bool hoist_invariants(Module *module, Region *body);

/* Whether running `node`, regions included, may be observed other than through its results. */
bool node_has_effect(const Node *node);

/* Whether `node` itself must run even if nothing uses its results. */
bool node_acts(const Node *node);

/* Adds the uses in `region` and in the regions inside it to `uses`, which is indexed by id. */
void count_uses(const Region *region, int *uses);

/* The node that defines `value` if it is an `op`, else NULL. */
static inline Node *defined_by(const Value *value, Op op)
{
    return value->node && value->node->op == op ? value->node : NULL;
}

/* Whether the regions of `node` are run as code on whole tensors, rather than on each element. */
static inline bool is_control_flow(const Node *node)
{
    return node->op == OP_WHILE || node->op == OP_CASE;
}

#endif
