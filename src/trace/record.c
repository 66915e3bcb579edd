#include "base/hash.h"
#include "trace/state.h"

#include <string.h>
#include <time.h>

/* What a label costs besides its strings: its record, its fields and its place in the table. */
enum { LABEL_OVERHEAD = 320 };

static const char *const track_categories[TRACK_COUNT] = {"run", "collective", "transfer",
                                                          "compile", "compile"};

int64_t trace_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

Status trace_create(const Allocator *allocator, const char *device_kind, int first_device,
                    int device_count, Trace **trace, Error *error)
{
    Recorder *recorder = allocate_zeroed(allocator, 1, sizeof *recorder);
    if (!recorder)
        return fail(error, ERR_NO_MEMORY, "out of memory making a client");
    recorder->allocator = allocator;
    recorder->device_kind = device_kind;
    recorder->first_device = first_device;
    recorder->device_count = device_count;
    pthread_mutex_init(&recorder->lock, NULL);
    *trace = &recorder->trace;
    return OK;
}

static void forget(Recorder *recorder)
{
    atomic_store(&recorder->trace.is_on, false);
    arena_destroy(recorder->recording.arena);
    deallocate(recorder->allocator, recorder->recording.spans);
    recorder->recording = (Recording){0};
}

void trace_destroy(Trace *trace)
{
    Recorder *recorder = (Recorder *)trace;
    if (!recorder)
        return;
    forget(recorder);
    pthread_mutex_destroy(&recorder->lock);
    deallocate(recorder->allocator, recorder);
}

void trace_at_fork(Trace *trace, ForkPhase phase)
{
    mutex_at_fork(&((Recorder *)trace)->lock, phase);
}

static Status begin_recording(Recorder *recorder, Error *error)
{
    recorder->recording = (Recording){
        .arena = arena_create(recorder->allocator),
        .spans = allocate_aligned(recorder->allocator, MOST_SPANS * sizeof(Span), _Alignof(Span))};
    if (!recorder->recording.arena || !recorder->recording.spans) {
        forget(recorder);
        return fail(error, ERR_NO_MEMORY, "out of memory starting a trace");
    }
    atomic_store(&recorder->trace.is_on, true);
    return OK;
}

Status trace_listen(Trace *trace, int64_t *since, Error *error)
{
    Recorder *recorder = (Recorder *)trace;
    *since = trace_clock();
    pthread_mutex_lock(&recorder->lock);
    Status status = recorder->listeners ? OK : begin_recording(recorder, error);
    recorder->listeners += status == OK;
    pthread_mutex_unlock(&recorder->lock);
    return status;
}

void trace_leave(Trace *trace)
{
    Recorder *recorder = (Recorder *)trace;
    pthread_mutex_lock(&recorder->lock);
    if (--recorder->listeners == 0)
        forget(recorder);
    pthread_mutex_unlock(&recorder->lock);
}

typedef struct Entry {
    const void *address;
    int64_t serial;
    KeptLabel kept;
} Entry;

static uint64_t hash_subject(const Subject *subject)
{
    return hash_pointer((uint64_t)subject->serial, subject->address);
}

static bool is_entry_for(const void *entry, const void *subject)
{
    const Entry *a = entry;
    const Subject *b = subject;
    return a->address == b->address && a->serial == b->serial;
}

typedef struct Labelling {
    Recording *recording;
    const Subject *subject;
    const Entry *entry;
} Labelling;

static const char *keep_string(Recording *recording, const char *string)
{
    size_t length = strlen(string);
    recording->label_bytes += length;
    return arena_string(recording->arena, string, length);
}

static Status add_label(void *context)
{
    Labelling *labelling = context;
    Recording *recording = labelling->recording;
    const Subject *subject = labelling->subject;
    Arena *scratch = arena_child(recording->arena);
    Label label = subject->label(scratch, subject->context);
    label.name = keep_string(recording, label.name);
    label.fields.items =
        arena_copy(recording->arena, label.fields.items, label.fields.count, sizeof(LabelField));
    FOR_EACH (field, label.fields)
        label.fields.items[field_at].value = keep_string(recording, field.value);
    arena_destroy(scratch);

    Entry *entry = NEW(recording->arena, Entry);
    *entry = (Entry){subject->address, subject->serial, {label, recording->label_count++}};
    table_add(recording->arena, &recording->labels, hash_subject(subject), entry);
    recording->label_bytes += LABEL_OVERHEAD;
    labelling->entry = entry;
    return OK;
}

/* Gives NULL if there is no room. */
static const KeptLabel *label_for(Recording *recording, const Subject *subject)
{
    Labelling labelling = {
        recording, subject,
        table_find(&recording->labels, hash_subject(subject), is_entry_for, subject)};
    if (!labelling.entry && recording->label_bytes < MOST_LABEL_BYTES) {
        Error ignored;
        arena_guard(recording->arena, &ignored, add_label, &labelling);
    }
    return labelling.entry ? &labelling.entry->kept : NULL;
}

void trace_subject(Tracer tracer, Track track, int64_t start, Subject subject, int64_t amount)
{
    if (!start || !is_tracing(tracer))
        return;
    Span span = {.start = start,
                 .end = trace_clock(),
                 .amount = amount,
                 .thread = (uint32_t)(hash_word(0, (uintptr_t)pthread_self()) >> 32),
                 .device = tracer.device,
                 .track = track};
    Recorder *recorder = (Recorder *)tracer.trace;
    Recording *recording = &recorder->recording;
    pthread_mutex_lock(&recorder->lock);
    if (is_tracing(tracer)) {
        span.label = recording->span_count < MOST_SPANS ? label_for(recording, &subject) : NULL;
        if (span.label) {
            recording->spans[recording->span_count++] = span;
        } else {
            recording->stopped_at = span.end;
            atomic_store(&recorder->trace.is_on, false);
        }
    }
    pthread_mutex_unlock(&recorder->lock);
}

static Label as_given(Arena *arena, const void *label)
{
    (void)arena;
    return *(const Label *)label;
}

void trace_end(Tracer tracer, Track track, int64_t start, const char *name, const char *amount_key,
               int64_t amount)
{
    if (!start)
        return;
    Label label = {name, track_categories[track], .amount_key = amount_key};
    trace_subject(tracer, track, start, (Subject){name, track, as_given, &label}, amount);
}
