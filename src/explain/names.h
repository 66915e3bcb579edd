/* A step in a few words, for a trace or a table of times. Kernels, collectives and routines have
 * the numbers that the report gives them. The strings may hold any bytes. */
#ifndef PLAIT_EXPLAIN_NAMES_H
#define PLAIT_EXPLAIN_NAMES_H

#include "plan/program.h"

typedef struct StepNames {
    const char *kind;        /* as in the report's JSON */
    const char *name;        /* such as `kernel 3: pointwise` */
    const char *operations;  /* such as `add x2, tanh`; may be empty */
    const char *lines;       /* such as `model.py:12, 14`; likewise */
    const char *short_lines; /* the same without the files' folders */
} StepNames;

StepNames name_step(Arena *arena, const Program *program, const Step *step);

/* Such as `collective 0: all_reduce over local`. */
const char *name_collective(Arena *arena, const Program *program, int number);

#endif
