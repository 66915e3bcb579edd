/* The global program, as the steps of the shard pass hand it on. */
#ifndef PLAIT_SHARD_GLOBAL_H
#define PLAIT_SHARD_GLOBAL_H

#include "shard/shard.h"
#include "shard/syntax.h"

/* A manual computation is spliced into the region around it, with one of these custom calls on each
 * value that crosses its edge. Inside, shapes are local to the manual digits, which no sharding
 * there ever names; the values differ along them, though they look replicated. */
#define ENTER_MANUAL "SPMDFullToShardShape"
#define LEAVE_MANUAL "SPMDShardToFullShape"

typedef struct Global {
    Module *module;
    Function *entry;
    Fleet fleet;
    Arena *scratch;
    Error *error;

    PointerMap given; /* the Annotation of a value, or of a node that one device alone runs */

    /* From propagation, by value id. */
    Annotation **annotations; /* values that must be sharded alike share one */
    bool *is_recipe;          /* cheap to make in any sharding, so it has none of its own */
    int *uses;
} Global;

/* splice.c: leaves `main` with no call, manual computation or dead node. Each of its results, and
 * each other value that has an annotation, is a parameter or comes from a constraint or an edge. */
Status splice_program(Global *g);

void substitute_values(const PointerMap *replacements, Values values);

/* strip.c: takes the annotations out of a program for one device. Gives false, having changed
 * nothing, if it has a manual computation. */
bool strip_annotations(Module *module, Arena *scratch);

/* annotations.c */

/* Reads the sharding in `attrs`, in either notation, of a value of `type`; `is_given` may be false.
 */
Status read_annotation(Global *g, Attrs attrs, Type type, Annotation *annotation);

/* Those of a node's results, if it has any; a node with no results may have one. */
Status read_node_annotations(Global *g, const Node *node, Annotations *list);

/* Those of the operands or the results of a manual computation. */
Status read_edge_annotations(Global *g, const Node *node, Key key, Annotations *list);

/* propagate.c: gives every value a sharding. */
void propagate_shardings(Global *g);

/* partition.c: replaces the body of `main` by what each device runs. */
Status partition_program(Global *g, Distribution *distribution);

static inline const Sharding *sharding_of(const Global *g, const Value *value)
{
    return &g->annotations[value->id]->sharding;
}

/* Whether `node` is a custom call to `target`, with one operand and one result. */
bool is_marker(const Node *node, const char *target);

static inline bool is_edge(const Node *node)
{
    return is_marker(node, ENTER_MANUAL) || is_marker(node, LEAVE_MANUAL);
}

/* Whether the regions of `node` are code on whole tensors, rather than on single elements. */
static inline bool holds_code(const Node *node)
{
    return node->op == OP_WHILE || node->op == OP_CASE;
}

#endif
