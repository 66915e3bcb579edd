/* A trace, as this folder's own files see it. */
#ifndef PLAIT_TRACE_STATE_H
#define PLAIT_TRACE_STATE_H

#include "base/table.h"
#include "trace/recorder.h"

#include <pthread.h>

/* Spans and labels are only ever added, so those that a listener has counted need no lock. */
typedef struct Recording {
    Arena *arena;
    Span *spans; /* room for MOST_SPANS, of which the pages in use are touched */
    int span_count, label_count;
    size_t label_bytes;
    Table labels;       /* by subject */
    int64_t stopped_at; /* for want of room; else 0 */
} Recording;

typedef struct Recorder {
    Trace trace;
    const Allocator *allocator;
    const char *device_kind;
    int first_device, device_count;

    pthread_mutex_t lock; /* for the rest */
    int listeners;
    Recording recording;
} Recorder;

#endif
