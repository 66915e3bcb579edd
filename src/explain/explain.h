/* What the compiler did, counted from the program that really runs. */
#ifndef PLAIT_EXPLAIN_EXPLAIN_H
#define PLAIT_EXPLAIN_EXPLAIN_H

#include "plan/program.h"

typedef struct Report {
    int64_t kernels; /* launch sites */
    int64_t distinct_kernels;
    int64_t
        reference_ops; /* operations left to the evaluator, but for constants and foreign calls */
    int64_t barriers;  /* those in the kernel of each launch site */
    int64_t matmul_sites, matmul_plans;
    int64_t matmul_plans_built; /* those that the executor did not have yet */
    int64_t collectives, layout_copies, transfers, transfers_unmerged;
    int64_t stage_runs;
    int64_t critical_path; /* the most stage runs that wait for each other in a chain */
    int64_t copies;        /* sites that copy a whole buffer */

    /* Arguments, constants, temporaries, and the results that reuse no argument. */
    int64_t peak_bytes;
    int64_t argument_bytes, constant_bytes, temporary_bytes;
    int64_t result_bytes;  /* of all results */
    int64_t aliased_bytes; /* of the results that live in donated arguments */
} Report;

/* Runs under the guard of `arena`. */
Report report_of(Arena *arena, const Program *program);

/* Just the sizes, for the device at that place in the list. */
Report memory_on(const Program *program, int place);

/* The fields by name, in the order of the JSON. Gives NULL past the last. */
const char *report_field(const Report *report, int position, int64_t *value);

typedef enum ExplainFormat {
    EXPLAIN_TEXT,      /* the counts, then each step with its operations and source lines */
    EXPLAIN_SCHEDULES, /* the same, then each kernel's schedule */
    EXPLAIN_JSON,      /* one object, with the report's fields and `version` */
    EXPLAIN_HTML,      /* one page that needs no other file */
    EXPLAIN_SOURCE,    /* all kernels as one source file */
    EXPLAIN_PLACES,    /* of a pipeline, in JSON: where its arguments and results live */
} ExplainFormat;

/* Runs under the guard of the text's arena. */
void explain_program(Text *text, const Program *program, ExplainFormat format);

#endif
