#include "explain/explain.h"

#include "explain/layout_copies.h"
#include "explain/pipeline.h"
#include "ir/foreign.h"

#include <string.h>

typedef struct Census {
    const Program *program;
    Report report;
    bool *is_launched; /* by kernel */
} Census;

static void count_launch(Census *census, const Step *step)
{
    Report *report = &census->report;
    report->kernels++;
    report->barriers += census->program->kernels.items[step->kernel].source.barrier_count;
    report->distinct_kernels += !census->is_launched[step->kernel];
    census->is_launched[step->kernel] = true;
}

static void count_steps(Census *census, const Steps *steps)
{
    FOR_EACH (step, *steps) {
        if (step.kind == STEP_LAUNCH)
            count_launch(census, &step);
        census->report.matmul_sites += step.plan != NULL;
        census->report.copies += step.kind == STEP_COPY;
        census->report.collectives += step_communications(&step);
        if (step.kind == STEP_EVALUATE)
            FOR_EACH (node, step.nodes)
                census->report.reference_ops += node->op != OP_CONSTANT && !is_foreign_call(node);
        if (step.kind != STEP_RUN)
            FOR_EACH (body, step.bodies)
                count_steps(census, &body);
    }
}

/* A program may describe more memory than a count can hold. */
static void add_bytes(int64_t *total, int64_t bytes)
{
    if (__builtin_add_overflow(*total, bytes, total))
        *total = INT64_MAX;
}

static void count_bytes(Report *report, const Program *program, int place)
{
    FOR_EACH (argument, program->arguments)
        if (is_at_home(argument_home(program, argument_at), place))
            add_bytes(&report->argument_bytes, type_bytes(argument.type));
    FOR_EACH (result, program->results) {
        if (!is_at_home(result_home(program, result_at), place))
            continue;
        add_bytes(&report->result_bytes, type_bytes(result.type));
        add_bytes(result.argument >= 0 ? &report->aliased_bytes : &report->peak_bytes,
                  type_bytes(result.type));
    }
    FOR_EACH (slot, program->slots)
        if (slot.kind == SLOT_CONSTANT && is_at_home(slot.home, place))
            add_bytes(&report->constant_bytes, slot.bytes);
    report->temporary_bytes = program->pipeline ? program->pipeline->shares[place].temporary_bytes
                                                : program->temporary_bytes;
    add_bytes(&report->peak_bytes, report->argument_bytes);
    add_bytes(&report->peak_bytes, report->constant_bytes);
    add_bytes(&report->peak_bytes, report->temporary_bytes);
}

Report memory_on(const Program *program, int place)
{
    Report report = {0};
    count_bytes(&report, program, place);
    return report;
}

/* A routine counts once, however often it runs. The memory is that of the fullest device. */
static void count_pipeline(Arena *arena, Census *census)
{
    const Program *program = census->program;
    int fullest = 0;
    for (int place = 1; place < program_device_count(program); place++)
        if (memory_on(program, place).peak_bytes > memory_on(program, fullest).peak_bytes)
            fullest = place;
    count_bytes(&census->report, program, fullest);
    FOR_EACH (routine, program->pipeline->routines) {
        count_steps(census, &routine.steps);
        census->report.layout_copies += count_layout_copies(arena, routine.program);
    }
    count_stages(arena, program, &census->report);
}

Report report_of(Arena *arena, const Program *program)
{
    Census census = {.program = program,
                     .is_launched = NEW_ARRAY(arena, bool, program->kernels.count),
                     .report.matmul_plans = program->plans.count};
    count_steps(&census, &program->steps);
    FOR_EACH (plan, program->plans)
        census.report.matmul_plans_built += plan->is_new;
    if (program->pipeline) {
        count_pipeline(arena, &census);
    } else {
        census.report.layout_copies = count_layout_copies(arena, program);
        count_bytes(&census.report, program, 0);
    }
    return census.report;
}

#define FIELD(name) #name, offsetof(Report, name)

static const struct {
    const char *name;
    size_t offset;
} fields[] = {
    {FIELD(kernels)},
    {FIELD(distinct_kernels)},
    {FIELD(reference_ops)},
    {FIELD(barriers)},
    {FIELD(matmul_sites)},
    {FIELD(matmul_plans)},
    {FIELD(matmul_plans_built)},
    {FIELD(collectives)},
    {FIELD(layout_copies)},
    {FIELD(transfers)},
    {FIELD(transfers_unmerged)},
    {FIELD(stage_runs)},
    {FIELD(critical_path)},
    {FIELD(copies)},
    {FIELD(peak_bytes)},
    {FIELD(argument_bytes)},
    {FIELD(constant_bytes)},
    {FIELD(temporary_bytes)},
    {FIELD(result_bytes)},
    {FIELD(aliased_bytes)},
};

_Static_assert(COUNT_OF(fields) * sizeof(int64_t) == sizeof(Report), "every field has a name");

const char *report_field(const Report *report, int position, int64_t *value)
{
    if (position >= COUNT_OF(fields))
        return NULL;
    memcpy(value, (const char *)report + fields[position].offset, sizeof *value);
    return fields[position].name;
}
