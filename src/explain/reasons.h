/* The words for why a value passes through memory. */
#ifndef PLAIT_EXPLAIN_REASONS_H
#define PLAIT_EXPLAIN_REASONS_H

#include "explain/flow.h"

/* One kind of reason. */
typedef struct Wording {
    const char *key; /* stable, for programs */
    const char *title, *advice;
    const char *pattern;
} Wording;

/* Its sentences hold names from the user's program as they are. */
typedef struct Reason {
    const Wording *kind; /* NULL for what is in memory from the start */
    const char *not_fused;
    const char *not_recomputed; /* NULL if that was never open to the reader */
} Reason;

Reason reason_for(Arena *arena, const Flow *flow, const Step *reader, const Access *read);

typedef struct ReasonTotal {
    const Wording *kind;
    int64_t reads, bytes;
} ReasonTotal;

typedef VEC(ReasonTotal) ReasonTotals;

/* Most bytes first. A step in a loop counts once. */
ReasonTotals reason_totals(Arena *arena, const Flow *flow);

/* Why the program makes a STEP_COPY, if that is known. */
const char *copy_reason(const Step *step);

#endif
