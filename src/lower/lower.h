/* From a schedule to kernel IR. */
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
} Launch;

typedef VEC(Launch) Launches;

/* Gives a launch for each run of stages that share a loop, in the schedule's arena. Fails with
 * ERR_INVALID if the loops are ill formed, or if a read cannot be proved to follow its write. */
Status lower_schedule(const Schedule *schedule, Launches *launches, Error *error);

#endif
