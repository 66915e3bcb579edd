/* A program's steps in one numbered list, with the step that wrote each thing that another reads.
 */
#ifndef PLAIT_EXPLAIN_FLOW_H
#define PLAIT_EXPLAIN_FLOW_H

#include "plan/program.h"

typedef struct Access {
    int slot;
    const Type *type; /* NULL if only its size is known */
    const Node *node; /* that computed it, or NULL */
    /* Of a read: the step that wrote it, or -1; and the fuser's reason, or NULL. What is written in
     * a loop or a branch and read after it counts as written by that. */
    int from;
    const Cut *cut;
} Access;

typedef VEC(Access) Accesses;

typedef struct FlowStep {
    const Step *step;
    int end; /* the number after those of the steps inside it */
    Accesses reads, writes;
} FlowStep;

/* Each loop or branch is followed by the steps inside it, and the program by its routines. */
typedef struct Flow {
    const Program *program;
    VEC(FlowStep) steps;
    IntVec starts; /* of each routine, and last the count of steps */
} Flow;

Flow flow_of(Arena *arena, const Program *program);

/* A buffer, and the first and last steps that need it. */
typedef struct Life {
    int slot, first, last;
    int64_t offset;
    bool is_result;
} Life;

/* What a run writes, apart from donated arguments. The block of temporaries comes first, and then
 * the results end to end; a temporary may lodge in a result that is not yet made. */
typedef struct Timeline {
    int64_t temporary_bytes, result_bytes;
    VEC(Life) lives;
} Timeline;

Timeline timeline_of_device(Arena *arena, const Flow *flow, int place);
Timeline timeline_of_routine(Arena *arena, const Flow *flow, int routine);

#endif
