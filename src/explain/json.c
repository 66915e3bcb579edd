#include "explain/json.h"

#include "base/quote.h"
#include "explain/pipeline.h"
#include "explain/reasons.h"

#include <inttypes.h>

enum { JSON_VERSION = 1 };

static void write_target(Text *text, const Program *program)
{
    static const char *const names[] = {
        [ISA_GENERIC] = "generic", [ISA_SSE2] = "sse2", [ISA_AVX2] = "avx2",
        [ISA_AVX512] = "avx512",   [ISA_NEON] = "neon", [ISA_OPENCL] = "opencl",
        [ISA_CUDA] = "cuda"};
    text_add(text, "  \"name\": ");
    text_add_json(text, program->module->name);
    text_printf(text, ",\n  \"target\": \"%s\",\n  \"device_count\": %d,\n",
                names[program->target.isa], program_device_count(program));
    text_add(text, "  \"sharding_notes\": [");
    FOR_EACH (note, program->distribution.notes) {
        text_add(text, note_at ? ", " : "");
        text_add_json(text, note);
    }
    text_add(text, "],\n");
}

static void write_pipeline(JsonWriter *writer)
{
    Text *text = writer->text;
    const Program *program = writer->flow.program;
    for (int place = 0; place < program_device_count(program); place++) {
        Report memory = memory_on(program, place);
        text_printf(text, "%s{\"peak_bytes\": %" PRId64 ", \"temporary_bytes\": %" PRId64 "}",
                    place ? ", " : "  \"devices\": [", memory.peak_bytes, memory.temporary_bytes);
    }
    text_add(text, "],\n  \"routines\": [");
    for (int at = 0; at < program->pipeline->routines.count; at++) {
        writer->routine = &program->pipeline->routines.items[at];
        text_add(text, at ? ",\n    {\"stage\": " : "\n    {\"stage\": ");
        text_add_json(text, writer->routine->stage);
        text_add(text, ", \"steps\": ");
        json_steps(writer, &writer->routine->steps, 6);
        text_add(text, "}");
    }
    text_add(text, "],\n  \"places\": ");
    explain_places(text, program);
    text_add(text, ",\n");
}

static void write_reasons(Text *text, const Flow *flow)
{
    ReasonTotals totals = reason_totals(text->arena, flow);
    text_add(text, "  \"reasons\": [");
    FOR_EACH (total, totals) {
        text_printf(text, "%s\n    {\"key\": \"%s\", \"reads\": %" PRId64 ", \"bytes\": %" PRId64,
                    total_at ? "," : "", total.kind->key, total.reads, total.bytes);
        json_member(text, "title", total.kind->title);
        json_member(text, "advice", total.kind->advice);
        text_add(text, "}");
    }
    text_add(text, "],\n");
}

static void write_schedules(Text *text, const Program *program)
{
    text_add(text, "  \"schedules\": [");
    FOR_EACH (kernel, program->kernels) {
        text_add(text, kernel_at ? ",\n    " : "\n    ");
        text_add_json(text, kernel.schedule);
    }
    text_add(text, "],\n");
}

static void write_timeline(Text *text, const Program *program, const char *owner, int number,
                           Timeline timeline)
{
    text_printf(text,
                "\n    {\"%s\": %d, \"temporary_bytes\": %" PRId64 ", \"result_bytes\": %" PRId64
                ", \"buffers\": [",
                owner, number, timeline.temporary_bytes, timeline.result_bytes);
    FOR_EACH (life, timeline.lives)
        text_printf(text,
                    "%s\n      {\"buffer\": %d, \"offset\": %" PRId64 ", \"bytes\": %" PRId64
                    ", \"first\": %d, \"last\": %d%s}",
                    life_at ? "," : "", life.slot, life.offset,
                    program->slots.items[life.slot].bytes, life.first, life.last,
                    life.is_result ? ", \"is_result\": true" : "");
    text_add(text, "]}");
}

/* Outside a pipeline, every device has the same. */
static void write_memory(Text *text, const Flow *flow)
{
    const Program *program = flow->program;
    text_add(text, "  \"memory\": [");
    for (int place = 0; place < (program->pipeline ? program_device_count(program) : 1); place++) {
        text_add(text, place ? "," : "");
        write_timeline(text, program, "device", place,
                       timeline_of_device(text->arena, flow, place));
    }
    for (int at = 0; at + 1 < flow->starts.count; at++) {
        text_add(text, ",");
        write_timeline(text, program, "routine", at, timeline_of_routine(text->arena, flow, at));
    }
    text_add(text, "],\n");
}

static void write_frames(const JsonWriter *writer)
{
    Text *text = writer->text;
    text_add(text, "  \"frames\": [");
    FOR_EACH (frame, writer->frames) {
        text_add(text, frame_at ? ",\n    {\"file\": " : "\n    {\"file\": ");
        text_add_json(text, frame.location->file);
        text_printf(text, ", \"line\": %d", frame.location->line);
        json_member(text, "function", frame.location->function);
        if (frame.caller >= 0)
            text_printf(text, ", \"caller\": %d", frame.caller);
        text_add(text, is_library_frame(frame.location) ? ", \"is_library\": true}" : "}");
    }
    text_add(text, "]\n");
}

void explain_as_json(Text *text, const Program *program)
{
    JsonWriter writer = {.text = text, .flow = flow_of(text->arena, program)};
    if (program->pipeline)
        writer.ticks = count_stages(text->arena, program, &(Report){0}).items;
    Report report = report_of(text->arena, program);
    text_printf(text, "{\n  \"version\": %d,\n", JSON_VERSION);
    int64_t value;
    const char *name;
    for (int at = 0; (name = report_field(&report, at, &value)); at++)
        text_printf(text, "  \"%s\": %" PRId64 ",\n", name, value);
    write_target(text, program);
    text_add(text, "  \"steps\": ");
    json_steps(&writer, &program->steps, 4);
    text_add(text, ",\n");
    if (program->pipeline)
        write_pipeline(&writer);
    write_reasons(text, &writer.flow);
    write_schedules(text, program);
    write_memory(text, &writer.flow);
    write_frames(&writer);
    text_add(text, "}\n");
}
