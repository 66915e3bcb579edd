/* Inside the fuser: attention, found by its structure.
 *
 * That is a product whose result passes through work on whole rows, with at least one reduction,
 * into a second product that sums along those rows. Nothing depends on what the work between is, so
 * the queries' gradient has this form too. */
#ifndef PLAIT_FUSE_ATTENTION_H
#define PLAIT_FUSE_ATTENTION_H

#include "fuse/expand.h"
#include "fuse/group.h"

/* One anchor of an attention, written in the attention's axes. */
typedef struct Link {
    const Node *node;
    const Index *position; /* in its result; every element is named once */
    bool spans_keys;       /* the result does */
    const Axis *depth;     /* of an opening product */
    Definition definition; /* without axes or results */
    Exprs reads;
    const Attention *attention;
} Link;

struct Attention {
    /* An axis for each dimension of the closing product. */
    Axes batch, rows, keys, columns;
    /* Each follows those that it reads. The last is the closing product, with the weights first. */
    VEC(Link *) links;
};

/* Sets `link` for the values that belong to an attention, after choose_anchors. Masks and biases
 * that are cheap functions of their indices cease to be boundaries. */
void find_attention(Fuser *fuser, const Region *body);

/* Does the latter for one attention, and says whether anything changed. */
bool dissolve_masks(Expander *expander, const Attention *attention);

/* Merges the links' groups, once the region has all its anchors; or says why it cannot. */
Refusal unite_attention(const Fuser *fuser, GroupGraph *graph, const Attention *attention);

/* The fusion of a unit whose group is an attention. */
void assemble_attention(Fusion *fusion, const Attention *attention);

#endif
