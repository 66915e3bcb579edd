/* What the text and the JSON both say of a step. */
#ifndef PLAIT_EXPLAIN_SUMMARY_H
#define PLAIT_EXPLAIN_SUMMARY_H

#include "explain/explain.h"

typedef struct OpCount {
    Op op;
    int count;
} OpCount;

typedef VEC(Location) Lines;

/* The lists leave out constants. Lines are sorted, and the rest in order of first appearance. */
typedef struct StepSummary {
    const char *kind;
    VEC(OpCount) operations;
    Lines lines;   /* the user's own, where there are any */
    Lines callers; /* the user's other lines that call those */
    VEC(const char *) scopes;
    VEC(const char *) targets; /* one for each custom call */
} StepSummary;

StepSummary summarize_step(Arena *arena, const Step *step);

/* Why the host performs a STEP_EVALUATE of a program for a GPU; NULL for any other step. */
const char *host_reason(const Program *program, const Step *step);

/* Such as `add x2, tanh` and `model.py:12, 14`; either may be empty. */
const char *list_operations(Arena *arena, const StepSummary *summary);
const char *list_lines(Arena *arena, Lines lines, bool with_folders);

#endif
