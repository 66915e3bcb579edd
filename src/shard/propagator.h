/* The graph that shardings spread over: classes of values, and links between them. */
#ifndef PLAIT_SHARD_PROPAGATOR_H
#define PLAIT_SHARD_PROPAGATOR_H

#include "shard/global.h"
#include "shard/rule.h"

/* Where shardings conflict, the first to arrive stays. So a link waits while a surer one has work:
 * what the forward pass settles thus reaches the backward pass before the weights' shardings do. */
typedef enum Wave {
    WAVE_SAME_ELEMENTS, /* elementwise operations, views that keep every element, control flow */
    WAVE_KEPT_AXES, /* other operations, but along no reduced factor, and broadcasts backwards */
    WAVE_ALL,
    WAVE_COUNT
} Wave;

/* As a propagation barrier numbers them. */
typedef enum Flow { FLOW_FORWARD = 1, FLOW_BACKWARD = 2, FLOW_BOTH = 3 } Flow;

typedef struct Link {
    Rule rule;
    Op op;
    Flow flow;
    bool is_queued[WAVE_COUNT];
} Link;

typedef VEC(Link *) Links;

/* The values that must be sharded alike, as a union-find. */
typedef struct Class {
    Annotation annotation;
    struct Class *parent;
    Links links;
    int recipe_depth;
    const Annotation *asked; /* what the constraints on the value want, if they agree */
    bool is_disputed, is_argument;
} Class;

typedef struct Propagator {
    Global *g;
    Class *classes; /* by value id */
    Links links, queues[WAVE_COUNT];
    Table groups;
    Wave wave;
} Propagator;

/* links.c */

Class *class_of(const Propagator *p, const Value *value);

/* Makes the classes and links, finds the recipes, and gives each class what is said of it. */
void link_program(Propagator *p);

#endif
