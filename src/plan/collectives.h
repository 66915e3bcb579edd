/* What is settled about collectives before kernels are made: their back ends, and their order among
 * the units. */
#ifndef PLAIT_PLAN_COLLECTIVES_H
#define PLAIT_PLAN_COLLECTIVES_H

#include "plan/program.h"

typedef struct Partition Partition;

/* The process of each device in an executable's list. Devices past the end share the first's. */
typedef struct Processes {
    const int *items;
    int count;
} Processes;

/* The back end that reaches all of a program's devices. */
Transport transport_between(Processes processes, int device_count);

Transport choose_transport(const Collective *collective, const Target *target, Processes processes);

/* Equal in two processes if they have the same program, wherever its source files are. */
uint64_t module_signature(const Module *module);

/* Whether `node` communicates, and needs no evaluator for a combiner of several operations. */
bool has_back_end(const Node *node);

/* Appends such a node to the program's collectives. */
Status add_collective(Program *program, const Node *node, Processes processes, Error *error);

/* Adds each of them, and then moves independent units between the start of each
 * and its first reader. Collectives keep their order, which all devices must share.
 * Needs: fused units.  Cost: one visit per input. */
Status schedule_collectives(Arena *scratch, Program *program, Partition *partition,
                            Processes processes, Error *error);

#endif
