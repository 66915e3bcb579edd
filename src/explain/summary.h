/* What the text and the JSON both say of a step. */
#ifndef PLAIT_EXPLAIN_SUMMARY_H
#define PLAIT_EXPLAIN_SUMMARY_H

#include "explain/explain.h"

typedef struct OpCount {
    Op op;
    int count;
} OpCount;

/* The lists are in order of first appearance, and leave out constants. */
typedef struct StepSummary {
    const char *kind;
    VEC(OpCount) operations;
    VEC(Location) lines;
    VEC(const char *) targets; /* one for each custom call */
} StepSummary;

StepSummary summarize_step(Arena *arena, const Step *step);

/* Why the host performs a STEP_EVALUATE of a program for a GPU; NULL for any other step. */
const char *host_reason(const Program *program, const Step *step);

void explain_as_json(Text *text, const Program *program);

#endif
