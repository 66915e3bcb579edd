/* A client's trace, as its listeners see it: switching it on, and reading it back. */
#ifndef PLAIT_TRACE_RECORDER_H
#define PLAIT_TRACE_RECORDER_H

#include "base/fork.h"
#include "base/text.h"
#include "trace/trace.h"

/* Together these bound the memory of a trace. */
enum { MOST_SPANS = 500000, MOST_LABEL_BYTES = 16 << 20 };

/* For this process's devices. The allocator and `device_kind` must outlive the trace. */
Status trace_create(const Allocator *allocator, const char *device_kind, int first_device,
                    int device_count, Trace **trace, Error *error);

/* Accepts NULL. */
void trace_destroy(Trace *trace);
void trace_at_fork(Trace *trace, ForkPhase phase);

/* Recording goes on while anyone listens, and the last to leave frees what was recorded. */
Status trace_listen(Trace *trace, int64_t *since, Error *error);
void trace_leave(Trace *trace);

typedef struct KeptLabel {
    Label label;
    int number; /* from 0, below the timeline's label_count */
} KeptLabel;

typedef struct Span {
    const KeptLabel *label;
    int64_t start, end, amount;
    uint32_t thread; /* equal for spans of one thread */
    int device : 24;
    unsigned track : 8;
} Span;

/* Spans in the order of their starts, which either nest or do not meet, as viewers require. A track
 * has as many lanes as that takes. */
typedef struct Lane {
    const char *name;
    int number; /* from 1 on each device, in the order to show them */
    VEC(const Span *) spans;
} Lane;

typedef struct DeviceTimeline {
    int device;
    const char *name;
    VEC(Lane) lanes;
} DeviceTimeline;

typedef struct Timeline {
    VEC(DeviceTimeline) devices;
    int label_count;
    int64_t start;
    bool is_cut_short; /* the first device then has a span over the time that is missing */
} Timeline;

/* For a listener, under the guard of `arena`: the spans that lie between the two times. They last
 * until it leaves. */
Timeline trace_timeline(Arena *arena, Trace *trace, int64_t since, int64_t until);

#endif
