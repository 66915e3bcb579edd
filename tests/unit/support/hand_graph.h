/* Graphs of i32 tensors, built through plait.h for a target with no device behind it. */
#ifndef PLAIT_TESTS_HAND_GRAPH_H
#define PLAIT_TESTS_HAND_GRAPH_H

#include "api/graph.h"

extern const Target small_gpu, plain_cpu;

plait_graph *hand_graph(Arena *arena, const Target *target);
void hand_graph_close(plait_graph *graph);

plait_tensor hand_input(plait_graph *graph, plait_list shape);

/* A lowering, with seeded inputs and the outputs that the evaluator gives for them. */
typedef struct Trial {
    const Schedule *schedule;
    Lowered lowered;
    PointerMap memory, expected; /* by value */
} Trial;

/* It lives in `arena`. Fails only with ERR_INVALID. */
Status trial_start(Arena *arena, plait_graph *graph, bool keeps_grid_barriers, Trial *trial,
                   Error *error);

/* Whether the outputs in `memory` are as expected. It then spoils them, for the next run. */
bool trial_succeeded(const Trial *trial);

#endif
