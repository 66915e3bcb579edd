/* For the automatic schedulers: what a set of stages reads, writes and computes at each point.
 */
#ifndef PLAIT_SCHEDULE_SURVEY_H
#define PLAIT_SCHEDULE_SURVEY_H

#include "schedule/schedule.h"

typedef struct Access {
    const Index *index;
    const Expr *read; /* NULL for a write */
    Element element;
} Access;

typedef struct Survey {
    Schedule *schedule;
    Axes frame, reduced;
    Exprs nodes; /* operands first */
    VEC(Access) accesses;
    int cost, size; /* of the arithmetic, and of the code */
    int row_cost;   /* of the stages that range over less than the frame */
    int accumulators;
    bool is_ordered; /* some reduction or update must follow index order */
    bool rounds, contracts;
    bool has_guards;
} Survey;

/* Of those stages that range over the whole frame. */
Survey survey_stages(Schedule *schedule, Stages stages, Axes frame, Axes reduced);

enum { STRIDE_IRREGULAR = INT32_MIN };

/* How far `index` moves for a step along `axis`, in elements. */
int64_t stride_along(const Schedule *schedule, const Index *index, const Axis *axis);

/* The axis that is cheapest to put in vectors; NULL if scalars are cheaper still. */
const Axis *choose_vector_axis(const Survey *survey);

/* The axes short enough to unroll, where that shares work or straightens accesses. */
Axes choose_unrolled_axes(const Survey *survey, const Axis *vector);

/* How many tasks the frame's work is worth. It depends on shapes alone. */
int64_t worthwhile_tasks(const Survey *survey);

/* Makes tasks of the leading `loops` of `reference`, splitting one if need be, until `*tasks`
 * reaches `wanted`. Moves those axes to `task_axes`, and leaves the others in `loops`. */
void take_tasks(Schedule *schedule, Stage *reference, Axes *loops, int64_t wanted, int64_t *tasks,
                Axes *task_axes);

/* Cuts an inner loop of `extent` from `*axis`, which becomes the rest. */
const Axis *take_inner(Schedule *schedule, Stage *stage, const Axis **axis, int64_t extent,
                       Parallel parallel);

/* For a pointwise fusion: moves into stages of their own the reads that lie along another axis than
 * the outputs, and gives that axis. NULL if there are none, or either axis is under `least`. */
const Axis *cache_transposed_reads(const Survey *survey, int64_t least);

/* Narrows the lanes of a CPU's pointwise fusion, if all that varies in it fits them. */
void pack_lanes(Schedule *schedule);

/* Tiles a pointwise fusion whose reads and writes run along different axes; says whether it did. */
bool schedule_transpose(const Survey *survey);

void axes_append(Arena *arena, Axes *axes, Axes more);

/* A list that lasts to the end of the block. */
#define AXES(...)                                                                                  \
    ((Axes){(const Axis *[]){__VA_ARGS__}, COUNT_OF(((const Axis *[]){__VA_ARGS__})), 0})

#endif
