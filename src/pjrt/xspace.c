#include "pjrt/xspace.h"

#include "base/hash.h"
#include "base/quote.h"
#include "base/table.h"
#include "pjrt/protobuf.h"

#include <string.h>
#include <time.h>

/* The numbers of the fields, by message. */
enum { SPACE_PLANE = 1 };
enum { PLANE_ID = 1, PLANE_NAME = 2, PLANE_LINE = 3, PLANE_EVENT_NAME = 4, PLANE_STAT_NAME = 5 };
enum { LINE_ID = 1, LINE_NAME = 2, LINE_UNIX_NANOSECONDS = 3, LINE_EVENT = 4 };
enum { EVENT_NAME = 1, EVENT_OFFSET = 2, EVENT_DURATION = 3, EVENT_STAT = 4 };
enum { STAT_KEY = 1, STAT_INTEGER = 4, STAT_REFERENCE = 7 };
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2, METADATA_ID = 1, METADATA_NAME = 2 };

enum { PICOSECONDS_PER_NANOSECOND = 1000 };

typedef struct Plane {
    Arena *arena;
    Text text;
    Table event_names, stat_names;
    Text *label_fields; /* by label: the fields that its events share */
    Text event, stat;   /* reused */
} Plane;

typedef struct Name {
    const char *string;
    int64_t id;
} Name;

static bool is_named(const void *name, const void *string)
{
    return strcmp(((const Name *)name)->string, string) == 0;
}

/* A reader refuses the whole message for one string that is not UTF-8. */
static void put_string(Text *text, unsigned field, const char *string)
{
    Text printable = {.arena = text->arena};
    text_add_printable(&printable, string);
    put_bytes(text, field, &printable);
}

/* Events refer to strings by number, through one of the plane's two maps. */
static int64_t id_of(Plane *plane, unsigned map, const char *string)
{
    Table *names = map == PLANE_EVENT_NAME ? &plane->event_names : &plane->stat_names;
    uint64_t hash = hash_bytes(0, string, strlen(string));
    const Name *known = table_find(names, hash, is_named, string);
    if (known)
        return known->id;
    Name name = {string, (int64_t)names->count + 1};
    table_add(plane->arena, names, hash, COPY_ARRAY(plane->arena, &name, 1));
    Text metadata = {.arena = plane->arena}, entry = metadata;
    put_field(&metadata, METADATA_ID, name.id);
    put_string(&metadata, METADATA_NAME, string);
    put_field(&entry, ENTRY_KEY, name.id);
    put_bytes(&entry, ENTRY_VALUE, &metadata);
    put_bytes(&plane->text, map, &entry);
    return name.id;
}

static void put_stat(Plane *plane, Text *event, const char *key, unsigned field, int64_t value)
{
    plane->stat.length = 0;
    put_field(&plane->stat, STAT_KEY, id_of(plane, PLANE_STAT_NAME, key));
    put_field(&plane->stat, field, value);
    put_bytes(event, EVENT_STAT, &plane->stat);
}

static const Text *fields_of(Plane *plane, const KeptLabel *kept)
{
    Text *fields = &plane->label_fields[kept->number];
    if (fields->arena)
        return fields;
    fields->arena = plane->arena;
    put_field(fields, EVENT_NAME, id_of(plane, PLANE_EVENT_NAME, kept->label.name));
    FOR_EACH (field, kept->label.fields)
        put_stat(plane, fields, field.key, STAT_REFERENCE,
                 id_of(plane, PLANE_STAT_NAME, field.value));
    return fields;
}

static void put_line(Plane *plane, const Lane *lane, int64_t start, int64_t unix_start)
{
    Text line = {.arena = plane->arena}, *event = &plane->event;
    put_field(&line, LINE_ID, lane->number);
    put_string(&line, LINE_NAME, lane->name);
    put_field(&line, LINE_UNIX_NANOSECONDS, unix_start);
    FOR_EACH (span, lane->spans) {
        const Text *fields = fields_of(plane, span->label);
        event->length = 0;
        text_append(event, fields->chars, fields->length);
        put_field(event, EVENT_OFFSET, (span->start - start) * PICOSECONDS_PER_NANOSECOND);
        put_field(event, EVENT_DURATION, (span->end - span->start) * PICOSECONDS_PER_NANOSECOND);
        if (span->label->label.amount_key)
            put_stat(plane, event, span->label->label.amount_key, STAT_INTEGER, span->amount);
        put_bytes(&line, LINE_EVENT, event);
    }
    put_bytes(&plane->text, PLANE_LINE, &line);
}

static int64_t since_unix_epoch(int64_t time)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec - (trace_clock() - time);
}

void xspace_add(Text *space, const Timeline *timeline)
{
    int64_t unix_start = since_unix_epoch(timeline->start);
    FOR_EACH (device, timeline->devices) {
        Arena *arena = arena_child(space->arena);
        Text empty = {.arena = arena};
        Plane plane = {arena, empty, .label_fields = NEW_ARRAY(arena, Text, timeline->label_count),
                       .event = empty, .stat = empty};
        put_field(&plane.text, PLANE_ID, device.device);
        /* Viewers show no plane of a device but those of a GPU, a TPU, or with this prefix. */
        put_string(&plane.text, PLANE_NAME,
                   arena_printf(arena, "/device:CUSTOM:Plait %s", device.name));
        FOR_EACH (lane, device.lanes)
            put_line(&plane, &lane, timeline->start, unix_start);
        put_bytes(space, SPACE_PLANE, &plane.text);
        arena_destroy(arena);
    }
}
