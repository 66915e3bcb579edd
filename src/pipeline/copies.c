/* The copies of each value, and the transfers and reshards that make more of them. A copy is made
 * in the agenda of its source, so what a loop does not change travels once, before it. */
#include "pipeline/actions.h"

Copy *add_copy(Pipeliner *p, Agenda *agenda, Layout layout)
{
    Copy *copy = NEW(p->scratch, Copy);
    *copy = (Copy){.layout = layout,
                   .agenda = agenda,
                   .number = p->copy_count++,
                   .maker = -1,
                   .first_reader = -1,
                   .is_owned = true};
    return copy;
}

void define_copy(const Pipeliner *p, const Value *value, Copy *copy)
{
    Copy **end = &fact_of(p, value)->copies;
    while (*end)
        end = &(*end)->next;
    *end = copy;
}

void capture(const Pipeliner *p, Agenda *agenda, Copy *copy)
{
    copy->is_open = false;
    if (copy->agenda != agenda)
        vec_push(p->scratch, &agenda->captures, copy);
}

void add_action(const Pipeliner *p, Agenda *agenda, Action action)
{
    FOR_EACH (input, action.inputs) {
        capture(p, agenda, input);
        if (input->agenda == agenda && input->first_reader < 0 && action.kind == ACTION_RUN)
            input->first_reader = agenda->actions.count;
    }
    FOR_EACH (output, action.outputs)
        output->maker = agenda->actions.count;
    vec_push(p->scratch, &agenda->actions, action);
}

static bool is_visible(const Agenda *agenda, const Copy *copy)
{
    while (agenda && agenda != copy->agenda)
        agenda = agenda->outer;
    return agenda != NULL;
}

static bool serves(const Copy *copy, const Mesh *home)
{
    if (copy->layout.home == home)
        return true;
    for (int at = 0; at < home->size; at++)
        if (!is_at_home(copy->layout.home, home->devices[at]))
            return false;
    return is_replicated(&copy->layout.type.sharding);
}

Copy *copy_at_hand(Pipeliner *p, Agenda *agenda, const Value *value, const Mesh *home)
{
    for (Copy *copy = fact_of(p, value)->copies; copy; copy = copy->next)
        if (is_visible(agenda, copy) && serves(copy, home))
            return copy;
    if (!is_stored_constant(value))
        return NULL;
    while (agenda->outer)
        agenda = agenda->outer;
    Copy *constant = add_copy(p, agenda, whole_on_each(home, value->type));
    constant->literal = value_literal(value);
    constant->is_owned = false;
    define_copy(p, value, constant);
    return constant;
}

Copy *original_copy(const Pipeliner *p, const Value *value)
{
    const Fact *fact = fact_of(p, value);
    return fact->recipe_depth || value_literal(value) ? NULL : fact->copies;
}

Copies add_run(Pipeliner *p, Agenda *agenda, int routine, Copies inputs, Location location)
{
    const Routine *called = &p->routines.items[routine];
    Action run = {ACTION_RUN, called->home, location, inputs, .routine = routine, .follows = -1};
    ShardedTypes types = called->program->distribution.results;
    run.outputs = (Copies){NEW_ARRAY(p->scratch, Copy *, types.count), types.count, types.count};
    FOR_EACH (type, types)
        run.outputs.items[type_at] = add_copy(p, agenda, (Layout){called->home, type});
    FOR_EACH (input, inputs)
        for (Copy *copy = input; copy && !copy->first_stage; copy = copy->original)
            copy->first_stage = called->stage;
    add_action(p, agenda, run);
    return run.outputs;
}

/* Runs a task that has no operations. It makes a recipe, or reshards `*copy` within a home. */
static Status make_in_place(Pipeliner *p, Agenda *agenda, const Value *value, Layout wanted,
                            Location location, Copy **copy)
{
    int count = *copy != NULL, routine;
    Value **values = COPY_ARRAY(p->scratch, (Value **)&value, 1);
    Task task = {.home = wanted.home,
                 .location = location,
                 .inputs = {values, count, count},
                 .outputs = {values, 1, 1}};
    const char *given = count ? notation_of(p->scratch, &(*copy)->layout.type) : NULL;
    Terms terms = {&given, &(bool){false}, notation_of(p->scratch, &wanted.type)};
    TRY(routine_for(p, &task, terms, &routine));
    Copies inputs = {COPY_ARRAY(p->scratch, copy, 1), count, count};
    *copy = add_run(p, count ? (*copy)->agenda : agenda, routine, inputs, location).items[0];
    return OK;
}

/* What is passed on leaves only once the stage that it came for has run. Otherwise its home would
 * have to wait for it earlier than that stage does. */
static Copy *transfer(Pipeliner *p, Copy *source, Layout wanted, Location location)
{
    Action action = {ACTION_TRANSFER, wanted.home, location,
                     .follows = source->original ? source->first_reader : -1};
    Copy *copy = add_copy(p, source->agenda, wanted);
    copy->original = source;
    source->is_sent = true;
    vec_push(p->scratch, &action.inputs, source);
    vec_push(p->scratch, &action.outputs, copy);
    add_action(p, source->agenda, action);
    return copy;
}

/* A reshard that no one transfer does well is a gather before it, or a slice after, or both. */
static Status carry(Pipeliner *p, const Value *value, Layout wanted, Location location, Copy **copy)
{
    Layout whole_there = whole_on_each((*copy)->layout.home, value->type);
    if (!is_routable(&(*copy)->layout, &wanted) && !lies_alike(&(*copy)->layout, &whole_there))
        TRY(make_in_place(p, NULL, value, whole_there, location, copy));
    bool is_direct = is_routable(&(*copy)->layout, &wanted);
    *copy =
        transfer(p, *copy, is_direct ? wanted : whole_on_each(wanted.home, value->type), location);
    return is_direct ? OK : make_in_place(p, NULL, value, wanted, location, copy);
}

Status bring(Pipeliner *p, Agenda *agenda, const Value *value, Copy *source, Layout wanted,
             Location location, Copy **copy)
{
    *copy = copy_at_hand(p, agenda, value, wanted.home);
    if (*copy) {
        Layout seen = {wanted.home, (*copy)->layout.type};
        if (lies_alike(&seen, &wanted))
            return OK;
    }
    if (*copy || !source) {
        TRY(make_in_place(p, agenda, value, wanted, location, copy));
    } else {
        *copy = source;
        TRY(carry(p, value, wanted, location, copy));
    }
    define_copy(p, value, *copy);
    return OK;
}
