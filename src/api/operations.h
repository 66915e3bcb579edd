/* What the calls that add operations to a graph share. */
#ifndef PLAIT_API_OPERATIONS_H
#define PLAIT_API_OPERATIONS_H

#include "api/graph.h"

/* A call's arguments, checked so far that the builder can take them; the verifier does the rest. */
typedef struct Operation {
    Call call;
    Status (*build)(struct Operation *operation);
    const char *name; /* for messages */
    Builder *builder;
    Error *error;
    Value **operands;
    Dims lists[3];
} Operation;

plait_tensor api_build(plait_graph *graph, Operation *operation, plait_error *error);

/* The call's type, with its dimensions copied. */
Status operation_type(Operation *operation, Type *type);

/* Each of the list's items is a different axis of that operand. */
Status operation_axes(Operation *operation, Dims axes, int operand);

#define refuse_operation(operation, ...) fail((operation)->error, ERR_INVALID, __VA_ARGS__)

#endif
