/* How the axes of an operation's tensors go together. Each axis is a product of factors, as in
 * einsum, and sharding a factor shards it in every tensor that has it. This one description drives
 * both propagation and partitioning. */
#ifndef PLAIT_SHARD_RULE_H
#define PLAIT_SHARD_RULE_H

#include "shard/sharding.h"

typedef enum FactorKind {
    FACTOR_PARALLEL, /* the parts are independent */
    FACTOR_REDUCED,  /* each part gives a term of the result */
    FACTOR_INDEXED,  /* of operand 0, at computed places: each device serves those that it has */
    FACTOR_WINDOW, /* a part of the result needs a run of operand 0, which may reach into others */
    FACTOR_WHOLE,  /* shardings propagate along it, but the operation needs all of it */
} FactorKind;

/* Entry j of the result reads `span` entries of operand 0 from `start + j * step`. */
typedef struct Window {
    int64_t start, step, span;
} Window;

typedef struct Factor {
    FactorKind kind;
    int64_t size;
    bool is_even;  /* it cannot be padded, so its parts must divide it */
    int axis;      /* in operand 0, of an indexed factor or a window */
    int component; /* which index addresses it, or which spatial axis of a convolution it is */
    int operand;   /* that a window reads; only a concatenation's is not the first */
    Window window;
} Factor;

/* The factors of one axis, outermost first. An axis that has none is never split. */
typedef struct AxisFactors {
    int first, count;
} AxisFactors;

typedef struct Rule {
    bool exists; /* otherwise there are no factors, and the operation runs on whole tensors */
    int operand_count;
    Values tensors;     /* the operands, then the results */
    AxisFactors **axes; /* by tensor */
    VEC(Factor) factors;

    /* Joins the terms of reduced factors, and of indexed ones if operand 0 is only read. OP_COUNT
     * stands for the operation's own region. */
    Op combiner;
    /* The operands, from `first_term` on, in which the operation is linear together: terms of them
     * give terms of the result. */
    int first_term, term_count;
} Rule;

/* The digits that split each factor. */
typedef struct Assignment {
    const Mesh *mesh;
    Digits *digits;
} Assignment;

/* rules.c */

Rule rule_for(Arena *arena, const Node *node);

/* All of `tensors` have one shape, and are to be sharded alike. */
Rule rule_alike(Arena *arena, Values tensors, int operand_count);

/* projection.c */

Assignment assignment_create(Arena *arena, const Rule *rule, const Mesh *mesh);

/* The digits that `sharding` gives to one of the factors of `axis` of a tensor. */
Digits factor_digits(const Rule *rule, int tensor, int axis, const Sharding *sharding, int factor);

/* The digits of an axis with these factors. Those of an inner factor count only if the outer ones
 * are split down to single entries. */
Digits axis_digits(const Rule *rule, AxisFactors axis, const Assignment *assignment);

Sharding tensor_sharding(const Rule *rule, int tensor, const Assignment *assignment);

/* The axis of a tensor that has the factor, or -1. */
int axis_with_factor(const Rule *rule, int tensor, int factor);

/* For the files that write rules. */

static inline Type rule_result(const Rule *rule)
{
    return vec_last(rule->tensors)->type;
}

int rule_add_factor(Arena *arena, Rule *rule, FactorKind kind, int64_t size);
void rule_bind(Rule *rule, int tensor, int64_t axis, int factor);

/* A new factor of `axis` of the first `count` tensors and of all results. */
int rule_share_axis(Arena *arena, Rule *rule, FactorKind kind, int axis, int count);

/* Whether operand 0 can have an indexed factor, given the element type of the indices. */
bool can_serve_in_parts(const Node *node, Element index);
int rule_add_indexed(Arena *arena, Rule *rule, int axis, int component);

typedef void RuleWriter(Arena *arena, const Node *node, Rule *rule);

/* view_rules.c, indexed_rules.c and window_rules.c */
RuleWriter write_broadcast, write_transpose, write_reshape, write_gather, write_scatter,
    write_dynamic_slice, write_dynamic_update, write_slice, write_pad, write_concatenate,
    write_reduce_window, write_select_and_scatter, write_convolution;

#endif
