/* Inside the fuser: what it would cost to recompute each value wherever it is used. */
#ifndef PLAIT_FUSE_ESTIMATE_H
#define PLAIT_FUSE_ESTIMATE_H

#include "fuse/anchor.h"

typedef struct Estimate {
    double evaluations; /* of all its elements together */
    const Region *region;
    /* Uses that reach one node through elementwise work alone share one evaluation. `sink` is that
     * node if all uses do, and else the value's own. */
    const Node *sink, *last_sink;
    int uses;
    const Node *searched_for;
    double cost, bytes, terms;
    int depth, regroupings;
    bool is_plain_view;         /* of something stored or constant */
    bool is_tiled, is_windowed; /* a tiled product reads it through views; windows are among them */
    bool follows_sum;           /* it is computed from the result of a reduction or a product */
} Estimate;

typedef struct Chooser {
    Fuser *fuser;
    Estimate *estimates; /* by value id */
} Chooser;

static inline double count_of(const Value *value)
{
    return (double)type_count(value->type);
}

/* A backward pass over a function: how often each element would be evaluated, and which values must
 * be in memory whatever that costs. */
void count_evaluations(Chooser *chooser, const Region *body);

/* What one element of the node costs, in instructions, given the decisions on its operands. */
void estimate_node(Chooser *chooser, const Node *node, Estimate *sum);

#endif
