/* The steps of a pipeline, and the lives of its memory.
 *
 * Both ends of a transfer start it at the same point of the timetable. The target waits for it just
 * before the first reader. The source waits a whole stage run later, by when the target has long
 * begun; so no stage stalls, and none runs so far ahead that its unsent values pile up. */
#include "pipeline/actions.h"

typedef struct Flight {
    Step step; /* that started it */
    Copies inputs, outputs;
    bool has_landed;
    bool has_seen_run; /* its source has run a stage since */
} Flight;

typedef struct Writer {
    Pipeliner *p;
    Program *program;
    Allocations *allocations;
    int *now;
    Steps *steps;
    VEC(Flight *) incoming, outgoing;
} Writer;

static Status write_agenda(Writer outer, const Agenda *agenda, Steps *steps);

/* Its slot comes after those of the routines. */
static Allocation *allocate(const Writer *w, Slot slot)
{
    Allocation *allocation = NEW(w->p->scratch, Allocation);
    *allocation = (Allocation){.slot = slot,
                               .number = w->program->slots.count + w->allocations->count,
                               .born = *w->now,
                               .dies = *w->now};
    vec_push(w->p->scratch, w->allocations, allocation);
    return allocation;
}

static Slot slot_for(const Copy *copy, SlotKind kind)
{
    Type local = copy->layout.type.local;
    return (Slot){kind, .bytes = type_bytes(local), .element = local.element,
                  .home = copy->layout.home};
}

static Allocation *touch(const Writer *w, Copy *copy)
{
    if (!copy->memory)
        copy->memory = allocate(w, slot_for(copy, copy->literal ? SLOT_CONSTANT : SLOT_TEMPORARY));
    if (copy->literal)
        copy->memory->slot.literal = *copy->literal;
    copy->memory->dies = *w->now;
    return copy->memory;
}

static void use(const Writer *w, Step *step, Copies copies)
{
    FOR_EACH (copy, copies)
        vec_push(w->p->module->arena, &step->slots, touch(w, copy)->number);
}

static void add_step(const Writer *w, Step step)
{
    vec_push(w->p->module->arena, w->steps, step);
    ++*w->now;
}

static void add_copy_step(const Writer *w, Allocation *from, Allocation *to)
{
    Step step = {.kind = STEP_COPY, .home = to->slot.home};
    vec_push(w->p->module->arena, &step.slots, from->number);
    vec_push(w->p->module->arena, &step.slots, to->number);
    from->dies = to->dies = *w->now;
    if (from != to && from->slot.bytes)
        add_step(w, step);
}

static void add_wait(const Writer *w, const Flight *flight, const Mesh *home, Copies copies)
{
    FOR_EACH (copy, copies)
        touch(w, copy);
    Step step = flight->step;
    step.kind = STEP_WAIT;
    step.home = home;
    add_step(w, step);
}

static const Mesh *home_of(Copies copies)
{
    return copies.items[0]->layout.home;
}

/* A device may wait only once, so homes that overlap do so together. */
static bool lands_at_once(const Flight *flight)
{
    return homes_meet(home_of(flight->inputs), home_of(flight->outputs));
}

static void land(const Writer *w, Flight *flight)
{
    if (!flight || flight->has_landed)
        return;
    flight->has_landed = true;
    for (int at = 0; lands_at_once(flight) && at < flight->inputs.count; at++)
        touch(w, flight->inputs.items[at]);
    add_wait(w, flight, lands_at_once(flight) ? flight->step.home : home_of(flight->outputs),
             flight->outputs);
}

/* Frees the sources of the transfers that leave from the home: all, or just the older. */
static void release(Writer *w, const Mesh *home, bool takes_all)
{
    int kept = 0;
    FOR_EACH (flight, w->outgoing) {
        if (!(takes_all || flight->has_seen_run) || !homes_meet(home, home_of(flight->inputs)))
            w->outgoing.items[kept++] = flight;
        else if (lands_at_once(flight))
            land(w, flight);
        else
            add_wait(w, flight, home_of(flight->inputs), flight->inputs);
    }
    w->outgoing.count = kept;
}

static void write_batch(Writer *w, const Agenda *agenda, IntVec batch)
{
    Arena *scratch = w->p->scratch;
    Flight *flight = NEW(scratch, Flight);
    FOR_EACH (at, batch) {
        vec_push(scratch, &flight->inputs, agenda->actions.items[at].inputs.items[0]);
        vec_push(scratch, &flight->outputs, agenda->actions.items[at].outputs.items[0]);
        vec_last(flight->outputs)->flight = flight;
    }
    flight->step = (Step){.kind = STEP_START, .collective = w->program->collectives.count};
    flight->step.home = add_transfer(w->p, w->program, flight->inputs, flight->outputs,
                                     agenda->actions.items[batch.items[0]].location);
    use(w, &flight->step, flight->inputs);
    use(w, &flight->step, flight->outputs);
    add_step(w, flight->step);
    vec_push(scratch, &w->incoming, flight);
    vec_push(scratch, &w->outgoing, flight);
}

static void write_run(Writer *w, const Action *run)
{
    Arena *arena = w->p->module->arena;
    const Routine *routine = &w->p->routines.items[run->routine];
    const Program *own = routine->program;
    bool overwrites_sent = false;
    FOR_EACH (argument, own->arguments)
        overwrites_sent |= argument.is_donated && run->inputs.items[argument_at]->is_sent;
    release(w, run->home, overwrites_sent);
    Step step = {.kind = STEP_RUN, .routine = run->routine, .home = run->home};
    use(w, &step, run->inputs);
    FOR_EACH (result, own->results) {
        if (result.argument < 0)
            continue;
        Allocation *memory = run->inputs.items[result.argument]->memory;
        ENSURE(arena, memory->slot.bytes == type_bytes(result.type));
        run->outputs.items[result_at]->memory = memory;
    }
    use(w, &step, run->outputs);
    Slot workspace = {.kind = SLOT_TEMPORARY, .bytes = own->temporary_bytes, .home = run->home};
    vec_push(arena, &step.slots, allocate(w, workspace)->number);
    vec_push(arena, &step.bodies, routine->steps);
    add_step(w, step);
    FOR_EACH (flight, w->outgoing)
        flight->has_seen_run |= routine->stage && homes_meet(run->home, home_of(flight->inputs));
}

/* A result that lies in another's place is set aside before any is overwritten. */
static void hand_back(const Writer *w, Copies results, Copies outputs)
{
    Allocation **held = NEW_ARRAY(w->p->scratch, Allocation *, results.count);
    FOR_EACH (result, results) {
        Copy *output = outputs.items[result_at];
        Allocation *memory = held[result_at] = touch(w, result);
        if (memory->is_carry && memory != output->memory)
            add_copy_step(w, memory,
                          held[result_at] = allocate(w, slot_for(output, SLOT_TEMPORARY)));
    }
    FOR_EACH (output, outputs)
        add_copy_step(w, held[output_at], output->memory);
}

static Status write_control(const Writer *w, const Action *action)
{
    Arena *arena = w->p->module->arena;
    bool is_loop = action->kind == ACTION_WHILE;
    Step step = {.kind = is_loop ? STEP_WHILE : STEP_CASE};
    FOR_EACH (output, action->outputs) {
        touch(w, output)->is_carry = is_loop;
        if (is_loop)
            add_copy_step(w, touch(w, action->inputs.items[output_at]), output->memory);
    }
    if (!is_loop)
        vec_push(arena, &step.slots, touch(w, action->inputs.items[0])->number);
    FOR_EACH (agenda, action->agendas) {
        Steps body = {0};
        FOR_EACH (parameter, agenda->parameters)
            parameter->memory = action->outputs.items[parameter_at]->memory;
        TRY(write_agenda(*w, agenda, &body));
        Writer inner = *w;
        inner.steps = &body;
        if (is_loop && agenda_at == 0)
            use(w, &step, agenda->results);
        else
            hand_back(&inner, agenda->results, action->outputs);
        vec_push(arena, &step.bodies, body);
        ++*w->now;
    }
    FOR_EACH (input, action->inputs)
        touch(w, input);
    FOR_EACH (output, action->outputs)
        touch(w, output)->is_carry = false;
    add_step(w, step);
    return OK;
}

static Status write_agenda(Writer outer, const Agenda *agenda, Steps *steps)
{
    Writer w = {outer.p, outer.program, outer.allocations, outer.now, .steps = steps};
    Timetable timetable = {0};
    TRY(make_timetable(w.p, agenda, &timetable));
    FOR_EACH (entry, timetable) {
        const Action *first = &agenda->actions.items[entry.items[0]];
        FOR_EACH (at, entry)
            FOR_EACH (input, agenda->actions.items[at].inputs)
                land(&w, input->flight);
        if (first->kind == ACTION_TRANSFER)
            write_batch(&w, agenda, entry);
        else if (first->kind == ACTION_RUN)
            write_run(&w, first);
        else
            TRY(write_control(&w, first));
    }
    FOR_EACH (flight, w.incoming)
        land(&w, flight);
    release(&w, w.p->everywhere, true);
    return OK;
}

static void claim(const Writer *w, Copy *copy, int index, const Mesh *home)
{
    Allocation *memory = touch(w, copy);
    Slot slot = slot_for(copy, SLOT_RESULT);
    slot.index = index;
    slot.home = home;
    if (!copy->is_owned || memory->is_claimed || memory->slot.home != home)
        add_copy_step(w, memory, allocate(w, slot));
    else if (memory->slot.kind == SLOT_ARGUMENT)
        w->program->results.items[index].argument = memory->slot.index;
    else
        memory->slot = slot;
    memory->is_claimed |= memory->slot.home == home;
}

Status write_steps(Pipeliner *p, const Agenda *agenda, Program *program, Allocations *allocations)
{
    Writer w = {p, program, allocations, &(int){0}, .steps = &program->steps};
    FOR_EACH (argument, agenda->parameters) {
        argument->memory = allocate(&w, slot_for(argument, SLOT_ARGUMENT));
        argument->memory->slot.index = argument_at;
    }
    TRY(write_agenda(w, agenda, &program->steps));
    FOR_EACH (result, agenda->results)
        claim(&w, result, result_at, agenda->result_homes.items[result_at]);
    return OK;
}
