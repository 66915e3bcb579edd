#include "trace/file.h"

#include "base/quote.h"
#include "trace/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FORMAT_VERSION = 1, FLUSHED_BYTES = 64 << 10, MOST_NUMBERS_TRIED = 1000 };

struct TraceFile {
    Arena *arena; /* holds this object too */
    Trace *trace;
    const char *path;
    int number, descriptor;
    pid_t process;
    int64_t since;
    Text pending;
    Error *error;
};

static const char *numbered(Arena *arena, const char *path, int number)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.'), *suffix = dot && dot > name ? dot : strchr(name, 0);
    return arena_printf(arena, "%.*s.%d%s", (int)(suffix - path), path, number, suffix);
}

static Status cannot_write(const TraceFile *file, const char *path)
{
    return fail(file->error, ERR_SYSTEM, "cannot write the trace %s: %s", path, strerror(errno));
}

/* The lock tells other clients, of any process, that the file is taken. */
static Status claim_file(TraceFile *file)
{
    for (int number = file->number; number < file->number + MOST_NUMBERS_TRIED; number++) {
        const char *path = number ? numbered(file->arena, file->path, number)
                                  : arena_string(file->arena, file->path, strlen(file->path));
        file->descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
        struct stat facts;
        if (file->descriptor < 0 || fstat(file->descriptor, &facts) != 0)
            return cannot_write(file, path);
        bool is_plain = S_ISREG(facts.st_mode);
        if (!is_plain || flock(file->descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) {
            file->path = path;
            return is_plain && ftruncate(file->descriptor, 0) != 0 ? cannot_write(file, path) : OK;
        }
        close(file->descriptor);
        file->descriptor = -1;
    }
    return fail(file->error, ERR_SYSTEM, "cannot write the trace %s: other clients are writing it",
                file->path);
}

static Status begin(void *context)
{
    TraceFile **result = context, *file = *result;
    *result = file = COPY_ARRAY(file->arena, file, 1);
    TRY(claim_file(file));
    return trace_listen(file->trace, &file->since, file->error);
}

static void release(TraceFile *file)
{
    if (file->descriptor >= 0)
        close(file->descriptor);
    arena_destroy(file->arena);
}

Status trace_file_open(const Allocator *allocator, Trace *trace, const char *path, int number,
                       TraceFile **file, Error *error)
{
    TraceFile request = {arena_create(allocator), trace, path, number, -1, getpid(),
                         .error = error};
    if (!request.arena)
        return fail(error, ERR_NO_MEMORY, "out of memory starting a trace");
    TraceFile *made = &request;
    Status status = arena_guard(request.arena, error, begin, &made);
    if (status != OK)
        release(made);
    *file = status == OK ? made : NULL;
    return status;
}

static Status flush(TraceFile *file)
{
    for (size_t done = 0; done < file->pending.length;) {
        ssize_t count =
            write(file->descriptor, file->pending.chars + done, file->pending.length - done);
        if (count < 0 && errno != EINTR)
            return cannot_write(file, file->path);
        done += count > 0 ? (size_t)count : 0;
    }
    file->pending.length = 0;
    return OK;
}

/* An event from its name to its last field, with the arguments left open for the amount. */
static const char *spell_label(Arena *arena, const Label *label)
{
    Text text = {.arena = arena};
    text_add(&text, "\"name\":");
    text_add_json(&text, label->name);
    text_printf(&text, ",\"cat\":\"%s\",\"args\":{", label->category);
    FOR_EACH (field, label->fields) {
        text_printf(&text, "%s\"%s\":", field_at ? "," : "", field.key);
        text_add_json(&text, field.value);
    }
    if (label->amount_key)
        text_printf(&text, "%s\"%s\":", label->fields.count ? "," : "", label->amount_key);
    return text_string(&text);
}

static void write_microseconds(Text *text, const char *key, int64_t nanoseconds)
{
    text_printf(text, "\"%s\":%" PRId64 ".%03d,", key, nanoseconds / 1000,
                (int)(nanoseconds % 1000));
}

/* A device is shown as a process, and a lane as a thread. Perfetto knows threads by their numbers
 * alone, and keeps process 0 for the idle task. */
enum { THREADS_PER_DEVICE = 1000 };

static Status write_lane(TraceFile *file, int process, const Lane *lane, const char **spellings)
{
    Text *text = &file->pending;
    const char *place = arena_printf(file->arena, "\"pid\":%d,\"tid\":%d", process,
                                     process * THREADS_PER_DEVICE + lane->number);
    text_printf(text, ",\n{\"ph\":\"M\",%s,\"name\":\"thread_name\",\"args\":{\"name\":\"%s\"}}",
                place, lane->name);
    FOR_EACH (span, lane->spans) {
        const Label *label = &span->label->label;
        const char **spelling = &spellings[span->label->number];
        *spelling = *spelling ? *spelling : spell_label(file->arena, label);
        text_printf(text, ",\n{\"ph\":\"X\",%s,", place);
        write_microseconds(text, "ts", span->start);
        write_microseconds(text, "dur", span->end - span->start);
        text_add(text, *spelling);
        if (label->amount_key)
            text_printf(text, "%" PRId64, span->amount);
        text_add(text, "}}");
        if (text->length >= FLUSHED_BYTES)
            TRY(flush(file));
    }
    return OK;
}

static Status write_events(void *context)
{
    TraceFile *file = context;
    Timeline timeline = trace_timeline(file->arena, file->trace, file->since, trace_clock());
    const char **spellings = NEW_ARRAY(file->arena, const char *, timeline.label_count);
    Text *text = &file->pending;
    text->arena = file->arena;
    text_add(text, "{\"traceEvents\":[");
    FOR_EACH (device, timeline.devices) {
        int process = device.device + 1;
        text_printf(text,
                    "%s\n{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\","
                    "\"args\":{\"name\":\"%s\"}}",
                    device_at ? "," : "", process, device.name);
        FOR_EACH (lane, device.lanes)
            TRY(write_lane(file, process, &lane, spellings));
    }
    text_printf(text,
                "\n],\n\"displayTimeUnit\":\"ns\",\n\"otherData\":{\"format\":%d,\"plait\":\"%s\","
                "\"complete\":%s}}\n",
                FORMAT_VERSION, PLAIT_VERSION_TEXT, timeline.is_cut_short ? "false" : "true");
    return flush(file);
}

Status trace_file_close(TraceFile *file, Error *error)
{
    if (!file)
        return OK;
    Status status = OK;
    if (file->process == getpid()) {
        file->error = error;
        status = arena_guard(file->arena, error, write_events, file);
        flock(file->descriptor, LOCK_UN); /* a fork's child may still have the descriptor */
        trace_leave(file->trace);
    }
    release(file);
    return status;
}
