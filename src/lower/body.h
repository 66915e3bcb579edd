/* Inside lowering: writing one launch's instructions from its tree of loops. */
#ifndef PLAIT_LOWER_BODY_H
#define PLAIT_LOWER_BODY_H

#include "lower/builder.h"

/* The outcome of a test of the tree's, which holds throughout `scope`. */
typedef struct Fact {
    const Index *test;
    bool holds;
    Scope *scope;
} Fact;

/* A condition under which the expression being lowered is wanted. */
typedef struct Guard {
    const Index *test;
    bool holds;
    const Index
        *pending; /* the test as it must be made at run time; NULL if its outcome is known */
    Scope *known_in;
} Guard;

/* Lowered expressions. Those of an outer context stay valid under a further guard. */
typedef struct Context {
    PointerMap values;
    const struct Context *outer;
} Context;

typedef struct Body {
    NestTree *tree;
    Launch *launch;
    KernelBuilder builder;
    VEC(Fact) facts;
    VEC(Guard) guards;
    Context *context;
    const Instr *const *parameters; /* of the combiner being applied */
    PointerMap data_variables;
    int copies; /* of the present loop's body that partitioning has made */
} Body;

typedef enum Outcome { OUTCOME_FALSE, OUTCOME_TRUE, OUTCOME_PENDING } Outcome;

/* An index of the tree's, under the loops' present bindings. */
const Index *bind_index(Body *body, const Index *index);

/* Pushes the guard that `test` holds, and says what is known of it. */
Outcome push_guard(Body *body, const Index *test);

/* NULL if the guard is known to hold. */
const Instr *guard_mask(Body *body, Guard guard);

const Instr *lower_expr(Body *body, const Expr *expr);

/* Made on first use in each launch. */
const KernelBuffer *buffer_of(Body *body, Storage *storage);

const Instr *lower_read(Body *body, Storage *storage, const Index *offset);

/* The register of `storage` that an offset of its own stage's names. */
const Instr **register_at(Body *body, Storage *storage, const Index *offset);

void lower_leaf(Body *body, const Leaf *leaf);
void lower_nest(Body *body, Nest *nest);

#endif
