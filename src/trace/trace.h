/* Recording what a client's devices do, and when. Any thread may record. While nobody listens, a
 * span costs one load and no allocation. Recording never fails: a trace that has no more room
 * stops, and says so. */
#ifndef PLAIT_TRACE_TRACE_H
#define PLAIT_TRACE_TRACE_H

#include "base/vec.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* The start of a Recorder, which has the rest. */
typedef struct Trace {
    atomic_bool is_on;
} Trace;

/* Whose spans these are. With no trace, nothing is recorded. */
typedef struct Tracer {
    Trace *trace;
    int device;
} Tracer;

typedef enum Track {
    TRACK_RUNS,
    TRACK_COLLECTIVES, /* from start to end, so one thread's may overlap */
    TRACK_TRANSFERS,
    TRACK_COMPILES,
    TRACK_C_COMPILER, /* likewise */
    TRACK_COUNT,
} Track;

typedef struct LabelField {
    const char *key, *value;
} LabelField;

/* What spans of the same work share. The name and the values may hold any bytes; the category and
 * the keys are literals. */
typedef struct Label {
    const char *name, *category;
    VEC(LabelField) fields;
    const char *amount_key; /* what a span's amount counts; NULL if it has none */
} Label;

/* A label is made when its subject is first seen, and copied. */
typedef struct Subject {
    const void *address;
    int64_t serial; /* tells apart those that an address is reused for */
    Label (*label)(Arena *arena, const void *context);
    const void *context;
} Subject;

/* Monotonic, and never 0. */
int64_t trace_clock(void);

static inline bool is_tracing(Tracer tracer)
{
    return tracer.trace && atomic_load_explicit(&tracer.trace->is_on, memory_order_relaxed);
}

/* Gives the start of a span, or 0 for one that is not to be recorded. */
static inline int64_t trace_begin(Tracer tracer)
{
    return is_tracing(tracer) ? trace_clock() : 0;
}

/* These end a span now. The second takes literals; `amount_key` may be NULL. */
void trace_subject(Tracer tracer, Track track, int64_t start, Subject subject, int64_t amount);
void trace_end(Tracer tracer, Track track, int64_t start, const char *name, const char *amount_key,
               int64_t amount);

#endif
