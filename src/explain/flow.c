#include "explain/flow.h"

typedef struct Tracer {
    Arena *arena;
    Flow *flow;
    Access *latest; /* by slot: its last write, with the writer in `from` */
    int *readers;   /* by slot: one more than the last step to read it */
    int first_slot; /* of the routine that is being traced */
} Tracer;

static void trace_read(const Tracer *tracer, int reader, Access read)
{
    const Access *write = &tracer->latest[read.slot];
    if (write->from == reader || tracer->readers[read.slot] == reader + 1)
        return;
    tracer->readers[read.slot] = reader + 1;
    read.from = write->from;
    read.type = read.type ? read.type : write->type;
    read.node = write->node ? write->node : read.node;
    vec_push(tracer->arena, &tracer->flow->steps.items[reader].reads, read);
}

static void trace_write(const Tracer *tracer, int writer, Access write)
{
    write.from = writer;
    if (tracer->latest[write.slot].from != writer)
        vec_push(tracer->arena, &tracer->flow->steps.items[writer].writes, write);
    tracer->latest[write.slot] = write;
}

/* A unit's launch takes in one of the unit's own buffers only if an earlier launch has begun it. */
static bool takes_in(const Tracer *tracer, const Step *step, const SlotUse *use,
                     const Access *access)
{
    bool is_given = use->value && (!access->node || !access->node->operands.count);
    if (step->part_count < 2 || use->cut || (is_given && !use->writes))
        return !use->writes;
    const Access *earlier = &tracer->latest[access->slot];
    return earlier->from >= 0 && earlier->type == access->type;
}

/* Reads go first, since a step may write over what it reads. */
static void trace_uses(const Tracer *tracer, int number, const Step *step, int first_slot)
{
    for (int writes = 0; writes < 2; writes++) {
        FOR_EACH (use, step->uses) {
            Access access = {.slot = first_slot + step->slots.items[use.at],
                             .type = use.value ? &use.value->type : NULL,
                             .node = use.value ? use.value->node : NULL,
                             .cut = use.cut};
            if (!writes && takes_in(tracer, step, &use, &access))
                trace_read(tracer, number, access);
            if (writes && use.writes)
                trace_write(tracer, number, access);
        }
    }
}

/* The planner did not make these steps, whose slots are their inputs and then their outputs. */
static void trace_by_kind(const Tracer *tracer, int number, const Step *step)
{
    const Program *program = tracer->flow->program;
    const Program *routine =
        step->kind == STEP_RUN ? program->pipeline->routines.items[step->routine].program : NULL;
    const Region *body =
        step->kind == STEP_EVALUATE && step->function ? step->function->body : NULL;
    int end = step->slots.count - (routine != NULL);
    int inputs = routine ? routine->arguments.count : body ? body->parameters.count : (end + 1) / 2;
    for (int at = 0; at < end; at++) {
        Access access = {.slot = step->slots.items[at]};
        if (routine)
            access.type = at < inputs ? &routine->arguments.items[at].type
                                      : &routine->results.items[at - inputs].type;
        else if (body)
            access.type = at < inputs ? &body->parameters.items[at]->type
                                      : &body->results.items[at - inputs]->type;
        (at < inputs ? trace_read : trace_write)(tracer, number, access);
    }
}

/* After a loop, the first slot of each pair has what the last trip left in the second. */
static void exchange_carries(const Tracer *tracer, int number, const Step *loop, int first_slot)
{
    for (int pair = 1; loop->kind == STEP_WHILE && pair + 1 < loop->slots.count; pair += 2) {
        Access carry = tracer->latest[first_slot + loop->slots.items[pair + 1]];
        carry.slot = first_slot + loop->slots.items[pair];
        trace_write(tracer, number, carry);
    }
}

/* All that happens in a resident loop is the work of its one launch. */
static void trace_resident(const Tracer *tracer, int number, const Step *step)
{
    trace_uses(tracer, number, step, tracer->first_slot);
    FOR_EACH (body, step->bodies)
        for (int at = 0; at < body.count; at++)
            trace_resident(tracer, number, &body.items[at]);
    exchange_carries(tracer, number, step, tracer->first_slot);
}

/* What a resident loop keeps in its own variables is not in memory. */
static void drop_local_writes(const Tracer *tracer, int number)
{
    FlowStep *launch = &tracer->flow->steps.items[number];
    FOR_EACH (slot, launch->step->slots)
        tracer->readers[slot] = -1 - number;
    int kept = 0;
    FOR_EACH (write, launch->writes)
        if (tracer->readers[write.slot] == -1 - number)
            launch->writes.items[kept++] = write;
    launch->writes.count = kept;
}

static void trace_steps(const Tracer *tracer, Steps steps);

static void trace_bodies(const Tracer *tracer, int number, const Step *step)
{
    const Flow *flow = tracer->flow;
    FOR_EACH (body, step->bodies)
        trace_steps(tracer, body);
    for (int inner = number + 1; inner < flow->steps.count; inner++)
        FOR_EACH (write, flow->steps.items[inner].writes)
            tracer->latest[write.slot].from = number;
    exchange_carries(tracer, number, step, 0);
}

static void trace_steps(const Tracer *tracer, Steps steps)
{
    Flow *flow = tracer->flow;
    for (int at = 0; at < steps.count; at++) {
        const Step *step = &steps.items[at];
        int number = flow->steps.count;
        vec_push(tracer->arena, &flow->steps, (FlowStep){.step = step});
        if (step->loop) {
            trace_resident(tracer, number, step->loop);
            drop_local_writes(tracer, number);
        } else if (step->uses.count) {
            trace_uses(tracer, number, step, 0);
        } else if (step->kind != STEP_WHILE && step->kind != STEP_WAIT) {
            trace_by_kind(tracer, number, step);
        }
        if (step->kind == STEP_WHILE || step->kind == STEP_CASE)
            trace_bodies(tracer, number, step);
        flow->steps.items[number].end = flow->steps.count;
    }
}

Flow flow_of(Arena *arena, const Program *program)
{
    Flow flow = {.program = program};
    Tracer tracer = {.arena = arena,
                     .flow = &flow,
                     .latest = NEW_ARRAY(arena, Access, program->slots.count),
                     .readers = NEW_ARRAY(arena, int, program->slots.count)};
    for (int slot = 0; slot < program->slots.count; slot++)
        tracer.latest[slot].from = -1;
    trace_steps(&tracer, program->steps);
    vec_push(arena, &flow.starts, flow.steps.count);
    for (int at = 0; program->pipeline && at < program->pipeline->routines.count; at++) {
        const Routine *routine = &program->pipeline->routines.items[at];
        tracer.first_slot = routine->first_slot;
        trace_steps(&tracer, routine->steps);
        vec_push(arena, &flow.starts, flow.steps.count);
    }
    return flow;
}
