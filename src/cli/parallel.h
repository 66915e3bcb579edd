/* `interpreter.run_parallel`, with which StableHLO's test programs run a function on each of a grid
 * of devices, as one program for that grid. */
#ifndef PLAIT_CLI_PARALLEL_H
#define PLAIT_CLI_PARALLEL_H

#include "ir/graph.h"

typedef struct Parallel {
    int device_count;  /* 1 if the function has no such operation */
    const Node *node;  /* whose results the devices give, each its own; may be NULL */
    const int *owners; /* by result */
} Parallel;

/* Replaces the one such operation of `entry` by a `case` on the device. Runs under the guard of
 * the module's arena. */
Status unfold_parallel(Module *module, Function *entry, Parallel *parallel, Error *error);

/* The device on which `value` is to be read. */
Status parallel_owner(const Parallel *parallel, const Value *value, int *device, Error *error);

#endif
