/* Autotuning: an executor's plans take whatever ran fastest on it, in this process or an earlier.
 */
#ifndef PLAIT_RUNTIME_TUNE_H
#define PLAIT_RUNTIME_TUNE_H

#include "runtime/loaded.h"

/* Lives in `arena`, under whose guard this runs. With no folder, nothing is stored. */
const MatmulTuner *tuner_create(Arena *arena, Executor *executor, const char *cache_folder);

/* A plain product of a descriptor's shapes and layouts, on the executor. Start one with its first
 * two fields. */
typedef struct Trial {
    Executor *executor;
    const MatmulContext *context;
    const char *program;
    Buffer *operands[2];
    Cancellation cancellation;
} Trial;

/* Runs under the guard of `arena`. */
Status trial_begin(Trial *trial, Arena *arena, const MatmulDescriptor *descriptor, Error *error);

/* Whether `challenger` is clearly faster than `holder`. */
Status trial_race(const Trial *trial, const MatmulAlgorithm *holder,
                  const MatmulAlgorithm *challenger, bool *wins, Error *error);

/* Due after a failure too. */
void trial_end(Trial *trial);

#endif
