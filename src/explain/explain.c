/* The explanation for people. */
#include "explain/pipeline.h"
#include "explain/summary.h"
#include "ir/foreign.h"

#include <inttypes.h>
#include <string.h>

enum { INDENT = 4, MOST_LINES_SHOWN = 8 };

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

static void write_reasons(Text *text, const Program *program, const Step *step, int indent)
{
    if (host_reason(program, step))
        text_printf(text, "%*son the host: %s\n", indent, "", host_reason(program, step));
    if (step->kind == STEP_LAUNCH)
        FOR_EACH (reason, program->kernels.items[step->kernel].barriers)
            text_printf(text, "%*sbarrier: %s\n", indent, "", reason);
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
    text_printf(text, stage ? "routine %d, stage `%s`" : "routine %d, between stages", number,
                stage);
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
        if (step->abreast > 1)
            text_printf(text, ", side by side with the next %d", step->abreast - 1);
    } else if (step->kind == STEP_START || step->kind == STEP_WAIT) {
        write_collective(text, program, step);
    } else if (step->kind == STEP_EVALUATE) {
        if (step_communications(step))
            text_printf(text, " (collectives over %s)", transport_name(program->transport));
        int calls = 0;
        FOR_EACH (node, step->nodes)
            if (is_foreign_call(node))
                text_printf(text, "%s%s", calls++ ? ", " : ": calls ",
                            node_string(node, KEY_CALL_TARGET_NAME));
    }
    text_add(text, "\n");
}

static void write_operations(Text *text, const StepSummary *summary)
{
    FOR_EACH (entry, summary->operations) {
        const char *name = op_name(entry.op), *dot = strchr(name, '.');
        text_printf(text, "%s%s", entry_at ? ", " : "", dot ? dot + 1 : name);
        if (entry.count > 1)
            text_printf(text, " x%d", entry.count);
        if (entry.op == OP_CUSTOM_CALL)
            FOR_EACH (target, summary->targets)
                text_printf(text, " `%s`", target);
    }
    text_add(text, "\n");
}

static void write_lines(Text *text, const StepSummary *summary)
{
    const char *file = NULL;
    FOR_EACH (place, summary->lines) {
        if (place_at == MOST_LINES_SHOWN) {
            text_printf(text, " and %d more", summary->lines.count - place_at);
            break;
        }
        text_add(text, file ? ", " : "at ");
        if (!file || strcmp(file, place.file) != 0)
            text_printf(text, "%s:", place.file);
        text_printf(text, "%d", place.line);
        file = place.file;
    }
    text_add(text, "\n");
}

static void write_steps(Text *text, const Program *program, const Steps *steps, int indent)
{
    FOR_EACH (step, *steps) {
        StepSummary summary = summarize_step(text->arena, &step);
        text_printf(text, "%*s", indent, "");
        if (step.home) {
            write_devices(text, step.home);
            text_add(text, " ");
        }
        text_add(text, summary.kind);
        write_heading(text, program, &step);
        if (summary.operations.count && !step.bodies.count) {
            text_printf(text, "%*s", indent + INDENT, "");
            write_operations(text, &summary);
        }
        if (summary.lines.count) {
            text_printf(text, "%*s", indent + INDENT, "");
            write_lines(text, &summary);
        }
        write_reasons(text, program, &step, indent + INDENT);
        if (step.kind == STEP_RUN)
            continue;
        FOR_EACH (body, step.bodies) {
            text_printf(text, "%*s", indent + INDENT / 2, "");
            if (step.kind == STEP_WHILE)
                text_add(text, body_at ? "body:\n" : "condition:\n");
            else
                text_printf(text, "branch %d:\n", body_at);
            write_steps(text, program, &body, indent + INDENT);
        }
    }
}

static void write_pipeline(Text *text, const Program *program)
{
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
        write_steps(text, program, &routine.steps, INDENT);
    }
}

static void write_schedules(Text *text, const Program *program)
{
    FOR_EACH (kernel, program->kernels) {
        text_printf(text, "\nkernel %d (%s):\n", kernel_at, kernel.source.symbol);
        for (const char *line = kernel.schedule; line && *line; line += *line == '\n') {
            int length = (int)strcspn(line, "\n");
            text_printf(text, "%*s%.*s\n", INDENT, "", length, line);
            line += length;
        }
    }
}

static void write_source(Text *text, const Program *program)
{
    VEC(const KernelSource *) sources = {0};
    for (int at = 0; at < program->kernels.count; at++) {
        const KernelSource *source = &program->kernels.items[at].source;
        bool is_new = true;
        FOR_EACH (earlier, sources)
            is_new &= strcmp(earlier->digest.hex, source->digest.hex) != 0;
        if (is_new)
            vec_push(text->arena, &sources, source);
    }
    emit_unit(text, sources.items, sources.count, &program->target);
}

void explain_program(Text *text, const Program *program, ExplainFormat format)
{
    if (format == EXPLAIN_JSON) {
        explain_as_json(text, program);
    } else if (format == EXPLAIN_PLACES) {
        explain_places(text, program);
    } else if (format == EXPLAIN_SOURCE) {
        write_source(text, program);
    } else {
        write_counts(text, program);
        if (target_is_gpu(&program->target))
            write_limits(text, &program->target.gpu);
        FOR_EACH (note, program->distribution.notes)
            text_printf(text, "\nsharding: %s", note);
        text_add(text, program->distribution.notes.count ? "\n\n" : "\n");
        write_steps(text, program, &program->steps, 0);
        if (program->pipeline)
            write_pipeline(text, program);
        if (format == EXPLAIN_SCHEDULES)
            write_schedules(text, program);
    }
}
