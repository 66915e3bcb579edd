#include "base/quote.h"
#include "explain/pipeline.h"
#include "explain/summary.h"

#include <inttypes.h>

enum { JSON_VERSION = 1 };

static void write_grid(Text *text, const ProgramKernel *kernel)
{
    const int64_t *extents[] = {kernel->grid.blocks, kernel->grid.threads};
    for (int at = 0; at < 2; at++)
        text_printf(text, ", \"%s\": [%" PRId64 ", %" PRId64 ", %" PRId64 "]",
                    at ? "threads" : "blocks", extents[at][0], extents[at][1], extents[at][2]);
    text_printf(text, ", \"shared_bytes\": %" PRId64 ", \"barriers\": %d", kernel->shared_bytes,
                kernel->source.barrier_count);
}

static void write_launch(Text *text, const Program *program, const Step *step)
{
    const ProgramKernel *kernel = &program->kernels.items[step->kernel];
    text_printf(text, ", \"kernel\": %d, \"symbol\": ", step->kernel);
    text_add_json(text, kernel->source.symbol);
    text_add(text, ", \"scheduler\": ");
    text_add_json(text, kernel->scheduler);
    text_printf(text, ", \"tasks\": %" PRId64 ", \"scratch_bytes\": %" PRId64 ", \"matmul\": %s",
                kernel->task_count, kernel->scratch_bytes, step->plan ? "true" : "false");
    if (target_is_gpu(&program->target))
        write_grid(text, kernel);
    FOR_EACH (reason, kernel->barriers) {
        text_add(text, reason_at ? ", " : ", \"barrier_reasons\": [");
        text_add_json(text, reason);
    }
    text_add(text, kernel->barriers.count ? "]" : "");
}

static void write_collective(Text *text, const Program *program, const Step *step)
{
    const Collective *collective = &program->collectives.items[step->collective];
    text_printf(text,
                ", \"collective\": %d, \"name\": \"%s\", \"backend\": \"%s\", \"teams\": %d, "
                "\"team_size\": %d, \"chunk_bytes\": %" PRId64,
                step->collective, collective_name(collective->kind),
                transport_name(collective->transport), collective->team_count,
                collective->team_size, collective_chunk_bytes(collective));
    if (collective->kind == COLLECTIVE_TRANSFER)
        text_printf(text, ", \"arrays\": %d", collective->part_count);
}

static void write_summary(Text *text, const StepSummary *summary)
{
    text_add(text, ", \"operations\": {");
    FOR_EACH (entry, summary->operations)
        text_printf(text, "%s\"%s\": %d", entry_at ? ", " : "", op_name(entry.op), entry.count);
    text_add(text, "}, \"lines\": [");
    FOR_EACH (place, summary->lines) {
        text_add(text, place_at ? ", {\"file\": " : "{\"file\": ");
        text_add_json(text, place.file);
        text_printf(text, ", \"line\": %d}", place.line);
    }
    text_add(text, "]");
}

static void write_steps(Text *text, const Program *program, const Steps *steps, int indent)
{
    text_add(text, "[");
    FOR_EACH (step, *steps) {
        StepSummary summary = summarize_step(text->arena, &step);
        text_printf(text, "%s\n%*s{\"kind\": \"%s\"", step_at ? "," : "", indent, "", summary.kind);
        if (step.kind == STEP_LAUNCH)
            write_launch(text, program, &step);
        if (step.kind == STEP_START || step.kind == STEP_WAIT)
            write_collective(text, program, &step);
        if (step.kind == STEP_EVALUATE && step_communications(&step))
            text_printf(text, ", \"backend\": \"%s\"", transport_name(program->transport));
        if (step.kind == STEP_COPY)
            text_printf(text, ", \"bytes\": %" PRId64,
                        program->slots.items[step.slots.items[0]].bytes);
        if (host_reason(program, &step))
            text_printf(text, ", \"host_reason\": \"%s\"", host_reason(program, &step));
        if (step.home) {
            text_add(text, ", \"devices\": ");
            write_devices(text, step.home);
        }
        if (step.kind == STEP_RUN) {
            text_printf(text, ", \"routine\": %d", step.routine);
            step.bodies.count = 0;
        }
        write_summary(text, &summary);
        FOR_EACH (body, step.bodies) {
            text_add(text, body_at ? ", " : ", \"bodies\": [");
            write_steps(text, program, &body, indent + 2);
        }
        text_add(text, step.bodies.count ? "]}" : "}");
    }
    text_add(text, "]");
}

static void write_pipeline(Text *text, const Program *program)
{
    for (int place = 0; place < program_device_count(program); place++) {
        Report memory = memory_on(program, place);
        text_printf(text, "%s{\"peak_bytes\": %" PRId64 ", \"temporary_bytes\": %" PRId64 "}",
                    place ? ", " : "  \"devices\": [", memory.peak_bytes, memory.temporary_bytes);
    }
    text_add(text, "],\n  \"routines\": [");
    FOR_EACH (routine, program->pipeline->routines) {
        text_add(text, routine_at ? ",\n    {\"stage\": " : "\n    {\"stage\": ");
        text_add_json(text, routine.stage);
        text_add(text, ", \"steps\": ");
        write_steps(text, program, &routine.steps, 6);
        text_add(text, "}");
    }
    text_add(text, "],\n  \"places\": ");
    explain_places(text, program);
    text_add(text, ",\n");
}

/* Each device that holds some of the value, and which part of each axis that is. */
static void write_place(Text *text, const ShardedType *type, const char *stage)
{
    const Mesh *mesh = type->sharding.mesh;
    text_add(text, "{\"devices\": ");
    write_devices(text, mesh);
    text_add(text, ", \"parts\": [");
    for (int at = 0; at < mesh->size; at++) {
        text_add(text, at ? ", [" : "[");
        for (int d = 0; d < type->global.rank; d++)
            text_printf(text, "%s%d", d ? ", " : "",
                        sharding_part_on(&type->sharding, d, mesh->devices[at]));
        text_add(text, "]");
    }
    text_add(text, "], \"stage\": ");
    text_add_json(text, stage);
    text_add(text, "}");
}

void explain_places(Text *text, const Program *program)
{
    text_add(text, "{\"arguments\": [");
    FOR_EACH (type, program->distribution.arguments) {
        text_add(text, type_at ? ", " : "");
        write_place(text, &type, program->pipeline->first_stages.items[type_at]);
    }
    text_add(text, "], \"results\": [");
    FOR_EACH (type, program->distribution.results) {
        text_add(text, type_at ? ", " : "");
        write_place(text, &type, NULL);
    }
    text_add(text, "]}");
}

void explain_as_json(Text *text, const Program *program)
{
    Report report = report_of(text->arena, program);
    text_printf(text, "{\n  \"version\": %d,\n", JSON_VERSION);
    int64_t value;
    const char *name;
    for (int at = 0; (name = report_field(&report, at, &value)); at++)
        text_printf(text, "  \"%s\": %" PRId64 ",\n", name, value);
    if (program->pipeline)
        write_pipeline(text, program);
    text_add(text, "  \"steps\": ");
    write_steps(text, program, &program->steps, 4);
    text_add(text, "\n}\n");
}
