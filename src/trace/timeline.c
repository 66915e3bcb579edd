/* From spans in the order that they ended to the lanes that viewers draw. */
#include "base/arith.h"
#include "trace/state.h"

#include <stdlib.h>

static const char *const track_names[TRACK_COUNT] = {"runs", "collectives", "transfers", "compiles",
                                                     "C compiler"};

typedef VEC(const Span *) Spans;

/* By device and track, and then outer spans before those inside them. */
static int in_drawing_order(const void *first, const void *second)
{
    const Span *a = *(const Span *const *)first, *b = *(const Span *const *)second;
    const int64_t differences[] = {a->device - b->device, (int)a->track - (int)b->track,
                                   a->start - b->start, b->end - a->end, (b > a) - (b < a)};
    for (int at = 0; at < COUNT_OF(differences); at++)
        if (differences[at])
            return differences[at] < 0 ? -1 : 1;
    return 0;
}

/* `open` has a lane's spans that had not ended when its last one began. */
static bool fits(Spans *open, const Span *span)
{
    while (open->count && vec_last(*open)->end <= span->start)
        open->count--;
    bool can_nest = span->track != TRACK_COLLECTIVES && span->track != TRACK_C_COMPILER;
    return !open->count || (can_nest && vec_last(*open)->thread == span->thread &&
                            vec_last(*open)->end >= span->end);
}

/* Prefers the lane of the span that encloses this one, and otherwise takes the first that is free.
 */
static int choose_lane(Spans *open, int count, const Span *span)
{
    int chosen = count;
    for (int lane = count - 1; lane >= 0; lane--) {
        if (!fits(&open[lane], span))
            continue;
        if (open[lane].count)
            return lane;
        chosen = lane;
    }
    return chosen;
}

/* The spans are those of one track. */
static void add_lanes(Arena *arena, DeviceTimeline *device, const Span **spans, int count)
{
    VEC(Spans) open = {0};
    int first = device->lanes.count;
    for (int at = 0; at < count; at++) {
        int lane = choose_lane(open.items, open.count, spans[at]);
        if (lane == open.count) {
            const char *name = track_names[spans[at]->track];
            vec_push(arena, &open, (Spans){0});
            vec_push(arena, &device->lanes,
                     (Lane){.name = lane ? arena_printf(arena, "%s %d", name, lane + 1) : name,
                            .number = first + lane + 1});
        }
        vec_push(arena, &open.items[lane], spans[at]);
        vec_push(arena, &device->lanes.items[first + lane].spans, spans[at]);
    }
}

static void mark_missing_time(Arena *arena, Timeline *timeline, int64_t start, int64_t end)
{
    DeviceTimeline *device = timeline->devices.items;
    KeptLabel label = {{.name = "not recorded: the trace is full", .category = "trace"},
                       timeline->label_count++};
    Span span = {.label = COPY_ARRAY(arena, &label, 1), .start = start, .end = end};
    Lane lane = {.name = "missing", .number = device->lanes.count + 1};
    vec_push(arena, &lane.spans, COPY_ARRAY(arena, &span, 1));
    vec_push(arena, &device->lanes, lane);
    timeline->is_cut_short = true;
}

Timeline trace_timeline(Arena *arena, Trace *trace, int64_t since, int64_t until)
{
    Recorder *recorder = (Recorder *)trace;
    pthread_mutex_lock(&recorder->lock);
    Recording recording = recorder->recording;
    pthread_mutex_unlock(&recorder->lock);

    const Span **spans = NEW_ARRAY(arena, const Span *, recording.span_count);
    int count = 0;
    for (int at = 0; at < recording.span_count; at++)
        if (recording.spans[at].start >= since && recording.spans[at].end <= until)
            spans[count++] = &recording.spans[at];
    qsort(spans, (size_t)count, sizeof(const Span *), in_drawing_order);

    Timeline timeline = {.label_count = recording.label_count, .start = since};
    for (int at = 0; at < recorder->device_count; at++) {
        int device = recorder->first_device + at;
        const char *name = arena_printf(arena, "device %d (%s)", device, recorder->device_kind);
        vec_push(arena, &timeline.devices, (DeviceTimeline){.device = device, .name = name});
    }
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && spans[end]->device == spans[first]->device &&
               spans[end]->track == spans[first]->track)
            end++;
        int index = spans[first]->device - recorder->first_device;
        ENSURE(arena, index >= 0 && index < timeline.devices.count);
        add_lanes(arena, &timeline.devices.items[index], spans + first, end - first);
    }
    if (recording.stopped_at && recording.stopped_at < until && timeline.devices.count)
        mark_missing_time(arena, &timeline, max_i64(recording.stopped_at, since), until);
    return timeline;
}
