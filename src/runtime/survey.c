/* What loading learns from a program's steps about how to run them. */
#include "base/arith.h"
#include "runtime/interpret.h"
#include "runtime/loaded.h"

/* Rough costs, which decide only which thread makes an executable's first run. */
enum {
    CYCLES_PER_NANOSECOND = 3,
    COPIED_BYTES_PER_NANOSECOND = 8,
    EVALUATED_ELEMENT_NANOSECONDS = 20,

};
#define UNKNOWN_NANOSECONDS (INT64_C(1) << 60)

/* An evaluation that is any longer gains little from being kept, and would hold much memory. */
enum { MOST_KEPT_NANOSECONDS = 200000 };

static int64_t evaluation_nanoseconds(const Step *step)
{
    int64_t elements = 0;
    FOR_EACH (node, step->nodes) {
        if (node->op == OP_WHILE || node->op == OP_CASE || node->op == OP_IF || node->op == OP_CALL)
            return UNKNOWN_NANOSECONDS;
        FOR_EACH (value, node->operands)
            elements = min_i64(elements + type_count(value->type), MAX_ELEMENTS);
        FOR_EACH (value, node->results)
            elements = min_i64(elements + type_count(value->type), MAX_ELEMENTS);
    }
    return elements * EVALUATED_ELEMENT_NANOSECONDS;
}

static int64_t moved_bytes(const Program *program, const Step *step)
{
    int64_t bytes = 0;
    FOR_EACH (slot, step->slots)
        bytes = min_i64(bytes + program->slots.items[slot].bytes, UNKNOWN_NANOSECONDS);
    return bytes;
}

/* Whether a device could block anywhere but at a wait of the outermost steps. */
static bool blocks_within(const Steps *steps, bool is_outermost)
{
    FOR_EACH (step, *steps) {
        if ((step.kind == STEP_WAIT && !is_outermost) ||
            (step.kind == STEP_EVALUATE && step_communications(&step)))
            return true;
        FOR_EACH (body, step.bodies)
            if (blocks_within(&body, false))
                return true;
    }
    return false;
}

static bool meets_other_processes(const Executable *executable)
{
    const Program *program = executable->program;
    FOR_EACH (collective, program->collectives)
        if (collective.transport == TRANSPORT_MPI)
            return true;
    bool evaluates_some =
        executable->report.collectives + executable->report.transfers > program->collectives.count;
    return evaluates_some && program->transport == TRANSPORT_MPI;
}

/* Finds the widest step, and estimates how long the steps take on one core. */
static int64_t survey_steps(Executable *executable, const Steps *steps)
{
    const Program *program = executable->program;
    int64_t total = 0;
    FOR_EACH (step, *steps) {
        int width = step.slots.count + 2; /* see is_unbounded */
        for (int other = 1; other < step.abreast; other++)
            width += steps->items[step_at + other].slots.count;
        executable->widest_step = (int)max_i64(executable->widest_step, width);
        const Node *call = step.kind == STEP_EVALUATE ? only_foreign_call(&step) : NULL;
        if (call)
            executable->widest_step =
                (int)max_i64(executable->widest_step, call->operands.count + call->results.count);
        int64_t time = 0;
        FOR_EACH (body, step.bodies)
            time = max_i64(time, survey_steps(executable, &body));
        if (step.kind == STEP_LAUNCH && !program->kernels.items[step.kernel].is_unbounded)
            time = program->kernels.items[step.kernel].work / CYCLES_PER_NANOSECOND;
        else if (step.kind == STEP_COPY)
            time = program->slots.items[step.slots.items[0]].bytes / COPIED_BYTES_PER_NANOSECOND;
        else if (step.kind == STEP_START)
            time = moved_bytes(program, &step) / COPIED_BYTES_PER_NANOSECOND;
        else if (step.kind == STEP_EVALUATE)
            time = evaluation_nanoseconds(&step);
        else if (step.kind == STEP_LAUNCH || step.kind == STEP_WHILE || step.kind == STEP_MATMUL)
            time = UNKNOWN_NANOSECONDS;
        total = min_i64(total + time, UNKNOWN_NANOSECONDS);
    }
    return total;
}

void survey_executable(Arena *arena, Executable *executable)
{
    const Steps *steps = &executable->program->steps;
    int64_t nanoseconds = survey_steps(executable, steps);
    executable->is_always_timed =
        nanoseconds > UNTIMED_NANOSECONDS || executable->call_sites.all.count;
    /* The evaluator's cost is a poor guess, so it is measured at least once. */
    if (executable->report.reference_ops)
        nanoseconds = max_i64(nanoseconds, UNTIMED_NANOSECONDS + 1);
    bool is_tiny = nanoseconds <= MOST_KEPT_NANOSECONDS && !executable->program->kernels.count;
    FOR_EACH (step, *steps)
        is_tiny &= !step.bodies.count;
    if (is_tiny && steps->count == 1 && steps->items->kind == STEP_EVALUATE &&
        !executable->program->is_reference)
        executable->tape = tape_record(arena, steps->items->function, &executable->program->target);
    executable->meets_other_processes = meets_other_processes(executable);
    executable->can_take_turns = !executable->meets_other_processes &&
                                 !executable->call_sites.has_callback &&
                                 !blocks_within(steps, true);
    for (int at = 0; at < executable->placement_count; at++) {
        Placement *placement = &executable->placements[at];
        atomic_init(&placement->nanoseconds, nanoseconds);
        if (is_tiny)
            placement->spare_evaluations = NEW_ARRAY(arena, Evaluation * _Atomic, steps->count);
    }
}
