/* The dependence graph of a batching, and the heuristics that work on it. */
#ifndef PLAIT_PIPELINE_DEPENDENCE_H
#define PLAIT_PIPELINE_DEPENDENCE_H

#include "pipeline/merge.h"

/* A run or a batch. */
typedef struct Vertex {
    int key;
    int64_t bytes;
    IntVec before, after; /* by data, by control, and from an array's readers to its donor */
} Vertex;

/* A clock says, for each lane, how many of its runs something waits for. */
typedef struct Dependences {
    const MergeProblem *problem;
    Vertex *vertices; /* by position, so every edge leads to a later one */
    int count;
    int *clocks; /* end to end; a run's counts the run itself */
} Dependences;

Dependences build_dependences(Arena *arena, const MergeProblem *problem, Batching batching);

static inline int *clock_at(const Dependences *graph, int *clocks, int index)
{
    return clocks + (size_t)index * (size_t)graph->problem->lane_count;
}

/* `count` clocks that wait for everything. */
int *latest_clocks(Arena *arena, const Dependences *graph, int count);

/* Raises, or lowers, each lane of `clock` to that of `other`. */
void clock_raise(const Dependences *graph, int *clock, const int *other);
void clock_lower(const Dependences *graph, int *clock, const int *other);

/* A batch that is being formed, or a candidate for one. */
typedef struct Load {
    int64_t bytes;
    int *waits; /* what its members wait for */
    int *limit; /* the most that it may wait for, since every reader does so already */
} Load;

/* Adds `candidate` to `batch` if the byte cap and the waiting rule allow it. */
bool try_to_load(const Dependences *graph, Load *batch, Load candidate);

/* heuristics.c. These batch the vertices. */
Batching batch_by_sweep(Arena *arena, const Dependences *graph);
Batching batch_by_window(Arena *arena, const Dependences *graph);

#endif
