/* What `plait bench` measures, and the two forms of its report. */
#ifndef PLAIT_CLI_BENCH_H
#define PLAIT_CLI_BENCH_H

#include "explain/names.h"
#include "explain/work.h"

/* Totals over one run on one device. */
typedef struct Tally {
    int64_t calls, nanoseconds;
    Work work;
} Tally;

/* A kernel with all its launch sites, a collective with its start and wait, or one other step. */
typedef struct Row {
    StepNames names;
    int kernel;  /* or -1 */
    Tally tally; /* the mean of the devices, and the median of the runs */
} Row;

typedef struct Measurement {
    const char *program, *device_kind;
    int devices, threads; /* for each device */
    bool has_generated_inputs;
    int64_t compile_nanoseconds;
    int runs, stepwise_runs;
    int64_t median_nanoseconds, best_nanoseconds; /* of whole runs, whose steps were not timed */
    VEC(Row) rows;                                /* the slowest first; only those that ran */
} Measurement;

void print_measurement(Arena *arena, const Measurement *measurement);
void print_measurement_json(Arena *arena, const Measurement *measurement);

#endif
