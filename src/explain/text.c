/* Whatever comes from the user's program goes through text_add_printable. */
#include "explain/text.h"

#include "base/quote.h"
#include "explain/pipeline.h"
#include "explain/reasons.h"
#include "explain/sources.h"
#include "explain/summary.h"
#include "ir/foreign.h"

#include <inttypes.h>
#include <string.h>

enum { INDENT = 4, MOST_SCOPES_SHOWN = 3, MOST_READS_SHOWN = 8 };

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static void write_size(Text *text, int64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    if (bytes < 1024) {
        text_printf(text, "%" PRId64 " B", bytes);
        return;
    }
    int unit = 0;
    for (; bytes >= 1 << 20 && unit + 1 < COUNT_OF(units); unit++)
        bytes >>= 10;
    int64_t tenths = (bytes * 10 + 512) >> 10;
    text_printf(text, "%" PRId64 ".%d %s", tenths / 10, (int)(tenths % 10), units[unit]);
}

static void write_counts(Text *text, const Program *program)
{
    Report report = report_of(text->arena, program);
    int64_t value;
    const char *name;
    for (int at = 0; (name = report_field(&report, at, &value)); at++) {
        bool is_size = strstr(name, "_bytes") != NULL;
        bool is_headline = strcmp(name, "kernels") == 0 || strcmp(name, "reference_ops") == 0;
        if (!value && !is_headline)
            continue;
        text_printf(text, "%-20s", name);
        if (is_size)
            write_size(text, value);
        else
            text_printf(text, "%" PRId64, value);
        text_add(text, "\n");
    }
}

static void write_limits(Text *text, const GpuLimits *limits)
{
    text_printf(text, "\nFor a device of %d processor%s%s, whose blocks have up to %d threads and ",
                limits->processors, plural(limits->processors),
                limits->has_f64 ? "" : " and no f64", limits->block_threads);
    write_size(text, limits->shared_bytes);
    text_add(text, " of shared memory.\n");
}

static void write_extents(Text *text, const int64_t *extents, const char *unit)
{
    int rank = extents[2] > 1 ? 3 : extents[1] > 1 ? 2 : 1;
    for (int axis = 0; axis < rank; axis++)
        text_printf(text, "%s%" PRId64, axis ? "x" : "", extents[axis]);
    text_printf(text, " %s%s", unit, plural(extents[0] * extents[1] * extents[2]));
}

static void write_launch(Text *text, const Program *program, int number)
{
    const ProgramKernel *kernel = &program->kernels.items[number];
    text_printf(text, " kernel %d: %s, ", number, kernel->scheduler);
    if (target_is_gpu(&program->target)) {
        write_extents(text, kernel->grid.blocks, "block");
        text_add(text, " of ");
        write_extents(text, kernel->grid.threads, "thread");
    } else {
        write_extents(text, (int64_t[]){kernel->task_count, 1, 1}, "task");
    }
    if (kernel->shared_bytes) {
        text_add(text, ", shared ");
        write_size(text, kernel->shared_bytes);
    }
    if (kernel->scratch_bytes) {
        text_add(text, ", scratch ");
        write_size(text, kernel->scratch_bytes);
    }
}

static void write_collective(Text *text, const Program *program, const Step *step)
{
    const Collective *collective = &program->collectives.items[step->collective];
    text_printf(text, " collective %d", step->collective);
    if (step->kind == STEP_WAIT)
        return;
    if (collective->kind == COLLECTIVE_TRANSFER) {
        text_printf(text, ": transfer of %d array%s over %s, to devices ", collective->part_count,
                    plural(collective->part_count), transport_name(collective->transport));
        write_devices(text, program->slots.items[vec_last(step->slots)].home);
        text_add(text, ", each taking ");
        write_size(text, collective_chunk_bytes(collective));
        return;
    }
    text_printf(text, ": %s over %s, %d team%s of %d, chunks of ",
                collective_name(collective->kind), transport_name(collective->transport),
                collective->team_count, plural(collective->team_count), collective->team_size);
    write_size(text, collective_chunk_bytes(collective));
}

static void write_routine_name(Text *text, const Program *program, int number)
{
    const char *stage = program->pipeline->routines.items[number].stage;
    text_printf(text, "routine %d, ", number);
    text_add_printable(text,
                       stage ? arena_printf(text->arena, "stage `%s`", stage) : "between stages");
}

static void write_heading(Text *text, const Program *program, const Step *step)
{
    if (step->kind == STEP_RUN) {
        text_add(text, " ");
        write_routine_name(text, program, step->routine);
    } else if (step->kind == STEP_COPY) {
        text_add(text, " ");
        write_size(text, program->slots.items[step->slots.items[0]].bytes);
    } else if (step->kind == STEP_LAUNCH) {
        write_launch(text, program, step->kernel);
        if (step->part_count > 1)
            text_printf(text, ", part %d of %d", step->part + 1, step->part_count);
        if (step->abreast > 1)
            text_printf(text, ", side by side with the next %d", step->abreast - 1);
    } else if (step->kind == STEP_START || step->kind == STEP_WAIT) {
        write_collective(text, program, step);
    } else if (step->kind == STEP_EVALUATE) {
        if (step_communications(step))
            text_printf(text, " (collectives over %s)", transport_name(program->transport));
        int calls = 0;
        FOR_EACH (node, step->nodes) {
            if (!is_foreign_call(node))
                continue;
            text_add(text, calls++ ? ", " : ": calls ");
            text_add_printable(text, node_string(node, KEY_CALL_TARGET_NAME));
        }
    }
    text_add(text, "\n");
}

/* A line of its own, unless `string` is NULL or empty. */
static void write_note(Text *text, int indent, const char *label, const char *string)
{
    if (!string || !*string)
        return;
    text_printf(text, "%*s%s", indent, "", label);
    text_add_printable(text, string);
    text_add(text, "\n");
}

static const char *list_scopes(Arena *arena, const StepSummary *summary)
{
    Text list = {.arena = arena};
    for (int at = 0; at < summary->scopes.count && at < MOST_SCOPES_SHOWN; at++)
        text_printf(&list, "%s%s", at ? ", " : "", summary->scopes.items[at]);
    if (summary->scopes.count > MOST_SCOPES_SHOWN)
        text_printf(&list, " and %d more", summary->scopes.count - MOST_SCOPES_SHOWN);
    return list.chars;
}

static void write_reads(Text *text, Arena *scratch, const Flow *flow, const FlowStep *reader,
                        int indent)
{
    int count = 0;
    FOR_EACH (read, reader->reads) {
        Reason reason = reason_for(scratch, flow, reader->step, &read);
        if (!read.cut || !reason.kind || ++count > MOST_READS_SHOWN)
            continue;
        Text value = {.arena = scratch};
        text_add(&value, describe_type(scratch, *read.type));
        if (read.node)
            text_printf(&value, " from %s", describe_node(scratch, read.node));
        write_note(text, indent, "reads ", value.chars);
        write_note(text, indent + INDENT, "not fused: ", reason.not_fused);
        write_note(text, indent + INDENT, "not recomputed: ", reason.not_recomputed);
    }
    if (count > MOST_READS_SHOWN)
        text_printf(text, "%*sreads %d more\n", indent, "", count - MOST_READS_SHOWN);
}

static void write_step(Text *text, const Flow *flow, const FlowStep *entry, int indent)
{
    const Program *program = flow->program;
    const Step *step = entry->step;
    Arena *scratch = arena_child(text->arena);
    StepSummary summary = summarize_step(scratch, step);
    text_printf(text, "%*s", indent, "");
    if (step->home) {
        write_devices(text, step->home);
        text_add(text, " ");
    }
    text_add(text, summary.kind);
    write_heading(text, program, step);
    indent += INDENT;
    write_note(text, indent, "", step->bodies.count ? NULL : list_operations(scratch, &summary));
    write_note(text, indent, "at ", list_lines(scratch, summary.lines, true));
    write_note(text, indent, "called from ", list_lines(scratch, summary.callers, false));
    write_note(text, indent, "in ", list_scopes(scratch, &summary));
    write_note(text, indent, "on the host: ", host_reason(program, step));
    write_note(text, indent, "copied: ", copy_reason(step));
    if (step->kind == STEP_LAUNCH)
        FOR_EACH (reason, program->kernels.items[step->kernel].barriers)
            write_note(text, indent, "barrier: ", reason);
    write_reads(text, scratch, flow, entry, indent);
    arena_destroy(scratch);
}

/* `next` counts the steps as the flow does. */
static void write_steps(Text *text, const Flow *flow, const Steps *steps, int *next, int indent)
{
    FOR_EACH (step, *steps) {
        write_step(text, flow, &flow->steps.items[(*next)++], indent);
        if (step.kind == STEP_RUN)
            continue;
        FOR_EACH (body, step.bodies) {
            text_printf(text, "%*s", indent + INDENT / 2, "");
            if (step.kind == STEP_WHILE)
                text_add(text, body_at ? "body:\n" : "condition:\n");
            else
                text_printf(text, "branch %d:\n", body_at);
            write_steps(text, flow, &body, next, indent + INDENT);
        }
    }
}

static void write_pipeline(Text *text, const Flow *flow)
{
    const Program *program = flow->program;
    text_add(text, "\n");
    for (int place = 0; place < program_device_count(program); place++) {
        Report memory = memory_on(program, place);
        text_printf(text, "device %d: ", place);
        write_size(text, memory.peak_bytes);
        text_add(text, ", of which temporaries ");
        write_size(text, memory.temporary_bytes);
        text_add(text, "\n");
    }
    FOR_EACH (routine, program->pipeline->routines) {
        text_add(text, "\n");
        write_routine_name(text, program, routine_at);
        text_add(text, ":\n");
        write_steps(text, flow, &routine.steps, &(int){flow->starts.items[routine_at]}, INDENT);
    }
}

static void write_reason_totals(Text *text, const Flow *flow)
{
    ReasonTotals totals = reason_totals(text->arena, flow);
    text_add(text, totals.count ? "\nWhy values pass through memory:\n" : "");
    FOR_EACH (total, totals) {
        text_printf(text, "%*s%s: %" PRId64 " read%s, ", INDENT, "", total.kind->title, total.reads,
                    plural(total.reads));
        write_size(text, total.bytes);
        text_printf(text, "\n%*s%s\n", 2 * INDENT, "", total.kind->advice);
    }
}

static void write_schedules(Text *text, const Program *program)
{
    FOR_EACH (kernel, program->kernels) {
        text_printf(text, "\nkernel %d (%s):\n", kernel_at, kernel.source.symbol);
        for (const char *line = kernel.schedule; line && *line; line += *line == '\n') {
            size_t length = strcspn(line, "\n");
            write_note(text, INDENT, "", arena_string(text->arena, line, length));
            line += length;
        }
    }
}

void explain_as_text(Text *text, const Program *program, bool with_schedules)
{
    Flow flow = flow_of(text->arena, program);
    write_counts(text, program);
    if (target_is_gpu(&program->target))
        write_limits(text, &program->target.gpu);
    text_add(text, "\n");
    FOR_EACH (note, program->distribution.notes)
        write_note(text, 0, "sharding: ", note);
    text_add(text, program->distribution.notes.count ? "\n" : "");
    write_steps(text, &flow, &program->steps, &(int){0}, 0);
    if (program->pipeline)
        write_pipeline(text, &flow);
    write_reason_totals(text, &flow);
    if (with_schedules)
        write_schedules(text, program);
}
