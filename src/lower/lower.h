/* From a schedule to kernel IR, with the memory and the barriers that its threads need. */
#ifndef PLAIT_LOWER_LOWER_H
#define PLAIT_LOWER_LOWER_H

#include "kernel/kernel.h"
#include "schedule/schedule.h"

/* An input or output of the fusion, or a private tensor that passes between its launches. */
typedef struct LaunchArgument {
    const Tensor *tensor;
    int64_t bytes;
} LaunchArgument;

typedef struct Launch {
    Kernel kernel;
    VEC(LaunchArgument) arguments;
    Stages stages;
    /* For people: why it waits for the launch before it, if a verdict cut them apart, and then the
     * reason for each of its own barriers. */
    VEC(const char *) barriers;
} Launch;

typedef VEC(Launch) Launches;

/* Who may have written the element that a thread reads: itself, its block, or anyone. A CPU's task
 * counts as a block of one thread. */
typedef enum Verdict { VERDICT_NONE, VERDICT_BLOCK, VERDICT_GRID } Verdict;

/* One read of a stage's result. */
typedef struct Dependence {
    const Stage *producer, *consumer;
    const Expr *read;
    bool is_initial; /* the read is in a reduction's initial value */
    /* As found while both stages were in one launch; VERDICT_GRID if they never were. */
    Verdict verdict;
    Parallel parallel; /* the type along which writer and reader may differ, if they may */
    bool crosses_launches;
    MemoryType memory; /* of the tensor read */
} Dependence;

typedef struct Lowered {
    /* A copy, with reductions over threads and blocks written out as stages, launches cut where
     * they must be, and each stage's memory type settled. All other fields point to its stages. */
    const Schedule *schedule;
    Launches launches;
    VEC(Dependence) dependences;
    /* Those of the fusion's that are safe under this schedule. */
    Overwrites overwrites;
} Lowered;

/* Gives a launch for each run of stages that share a loop, in the schedule's arena. Fails with
 * ERR_INVALID if the loops are ill formed or beyond the target's limits, if a read cannot be proved
 * to follow its write, or if a tensor's memory type hides it from a reader. */
Status lower_schedule(const Schedule *schedule, Lowered *lowered, Error *error);

#endif
