/* Compiling the tasks in order. Each is told how its inputs lie, and says how its outputs do. */
#include "pipeline/actions.h"
#include "ir/annotate.h"

static Status list_agenda(Pipeliner *p, const Tasks *tasks, Agenda *agenda);

/* Whether the stage says for itself how it wants an operand. */
static bool is_constrained(const Pipeliner *p, const Task *task, const Value *value)
{
    const Node *call = task->nodes.items[0];
    Region *body = NULL;
    if (is_stage_call(call)) {
        const Function *callee = module_function(p->module, node_string(call, KEY_CALLEE));
        int at = 0;
        while (node_operand(call, at) != value)
            at++;
        if (attrs_named(attrs_at(callee->parameter_attrs, at), SHARDING_ATTRIBUTE))
            return true;
        body = callee->body;
        value = body->parameters.items[at];
    }
    for (int at = 0; at < (body ? body->nodes.count : task->nodes.count); at++) {
        const Node *node = body ? body->nodes.items[at] : task->nodes.items[at];
        if (node->op == OP_SHARDING_CONSTRAINT || node->op == OP_MANUAL_COMPUTATION)
            FOR_EACH (operand, node->operands)
                if (operand == value)
                    return true;
    }
    return false;
}

/* Whether the task takes something that was made on the copy's home once the copy had been read. */
static bool travels_with_input(const Pipeliner *p, const Task *task, const Copy *copy)
{
    for (int at = 0; copy->first_reader >= 0 && at < task->inputs.count; at++) {
        const Copy *made = original_copy(p, task->inputs.items[at]);
        if (made && made->agenda == copy->agenda && made->layout.home == copy->layout.home &&
            made->maker >= copy->first_reader)
            return true;
    }
    return false;
}

/* What several stages need is passed along them, so that it can go with the activations. */
static Copy *choose_source(const Pipeliner *p, const Task *task, const Value *value)
{
    Copy *source = original_copy(p, value);
    for (Copy *copy = source ? source->next : NULL; copy; copy = copy->next)
        if (travels_with_input(p, task, copy))
            source = copy;
    return source;
}

static bool has_output_like(const Task *task, const Value *input)
{
    FOR_EACH (output, task->outputs)
        if (type_equal(output->type, input->type))
            return true;
    return false;
}

/* Memory that is still being sent is given up only on request, since that means a wait. */
static bool may_donate(const Pipeliner *p, const Agenda *agenda, const Task *task,
                       const Value *value, const Copy *at_hand)
{
    const Fact *fact = fact_of(p, value);
    const Copy *made = at_hand ? at_hand : original_copy(p, value);
    if (fact->takers || (made && made->agenda != agenda))
        return false;
    if (at_hand && (!at_hand->is_owned || at_hand->layout.home != task->home))
        return false;
    return fact->donee || (!(at_hand && at_hand->is_sent) && has_output_like(task, value));
}

/* A sharded value keeps its sharding on an equally large home, which makes a plain copy. */
static const char *choose_notation(const Pipeliner *p, const Task *task, const Value *value,
                                   const Copy *at_hand, const Copy *source)
{
    if (at_hand)
        return at_hand->is_open && at_hand->layout.home == task->home
                   ? NULL
                   : notation_of(p->scratch, &at_hand->layout.type);
    bool keeps_sharding = source && source->layout.home->size == task->home->size &&
                          !is_replicated(&source->layout.type.sharding) &&
                          !is_constrained(p, task, value);
    return keeps_sharding ? notation_of(p->scratch, &source->layout.type) : NULL;
}

static Status add_task(Pipeliner *p, const Task *task, Agenda *agenda)
{
    int count = task->inputs.count, routine;
    Terms terms = {NEW_ARRAY(p->scratch, const char *, count), NEW_ARRAY(p->scratch, bool, count),
                   NULL};
    Copies inputs = {NEW_ARRAY(p->scratch, Copy *, count), count, count};
    Copy **sources = NEW_ARRAY(p->scratch, Copy *, count);
    FOR_EACH (value, task->inputs) {
        Copy *at_hand = inputs.items[value_at] = copy_at_hand(p, agenda, value, task->home);
        sources[value_at] = at_hand ? NULL : choose_source(p, task, value);
        fact_of(p, value)->takers--;
        terms.inputs[value_at] = choose_notation(p, task, value, at_hand, sources[value_at]);
        terms.donates[value_at] = may_donate(p, agenda, task, value, at_hand);
    }
    TRY(routine_for(p, task, terms, &routine));
    ShardedTypes taken = p->routines.items[routine].program->distribution.arguments;
    FOR_EACH (type, taken) {
        Copy **input = &inputs.items[type_at];
        if (*input && !terms.inputs[type_at])
            (*input)->layout.type = type;
        TRY(bring(p, agenda, task->inputs.items[type_at], sources[type_at],
                  (Layout){task->home, type}, task->location, input));
    }
    Copies outputs = add_run(p, agenda, routine, inputs, task->location);
    FOR_EACH (output, outputs)
        define_copy(p, task->outputs.items[output_at], output);
    return OK;
}

static Status obtain(Pipeliner *p, Agenda *agenda, const Value *value, Layout wanted,
                     Location location, Copies *list)
{
    Copy *copy;
    TRY(bring(p, agenda, value, original_copy(p, value), wanted, location, &copy));
    capture(p, agenda, copy);
    vec_push(p->scratch, list, copy);
    return OK;
}

/* How the value would lie on the home if nothing asked for more. */
static Layout natural_layout(const Pipeliner *p, const Value *value, const Mesh *home)
{
    const Copy *made = original_copy(p, value);
    return made && made->layout.home->size == home->size && !made->layout.type.sharding.pending
               ? (Layout){home, made->layout.type}
               : whole_on_each(home, value->type);
}

/* An output lies as its first choice does: a loop's operand, or the first branch's result. */
static void add_outputs(Pipeliner *p, Agenda *agenda, const Node *node, Values firsts,
                        Action *action)
{
    FOR_EACH (result, node->results) {
        Layout layout = natural_layout(p, firsts.items[result_at], fact_of(p, result)->home);
        action->outputs.items[result_at] = add_copy(p, agenda, layout);
        define_copy(p, result, action->outputs.items[result_at]);
    }
}

static Status add_region(Pipeliner *p, const Task *task, int at, Agenda *agenda, Action *action)
{
    const Tasks *tasks = &task->regions.items[at];
    bool is_condition = action->kind == ACTION_WHILE && at == 0;
    Agenda *inner = NEW(p->scratch, Agenda);
    inner->outer = agenda;
    FOR_EACH (parameter, tasks->region->parameters) {
        Copy *carry = add_copy(p, inner, action->outputs.items[parameter_at]->layout);
        carry->is_owned = !is_condition;
        define_copy(p, parameter, carry);
        vec_push(p->scratch, &inner->parameters, carry);
    }
    TRY(list_agenda(p, tasks, inner));
    if (action->kind == ACTION_CASE && at == 0)
        add_outputs(p, agenda, task->control, tasks->region->results, action);
    FOR_EACH (result, tasks->region->results)
        TRY(obtain(p, inner, result,
                   is_condition ? whole_on_each(p->everywhere, result->type)
                                : action->outputs.items[result_at]->layout,
                   task->location, &inner->results));
    FOR_EACH (captured, inner->captures)
        vec_push(p->scratch, &action->inputs, captured);
    vec_push(p->scratch, &action->agendas, inner);
    return OK;
}

static Status add_control(Pipeliner *p, const Task *task, Agenda *agenda)
{
    const Node *node = task->control;
    bool is_loop = node->op == OP_WHILE;
    Action action = {is_loop ? ACTION_WHILE : ACTION_CASE, p->everywhere, task->location,
                     .follows = -1};
    int count = node->results.count;
    action.outputs = (Copies){NEW_ARRAY(p->scratch, Copy *, count), count, count};
    if (is_loop)
        add_outputs(p, agenda, node, node->operands, &action);
    FOR_EACH (operand, node->operands)
        TRY(obtain(p, agenda, operand,
                   is_loop ? action.outputs.items[operand_at]->layout
                           : whole_on_each(p->everywhere, operand->type),
                   task->location, &action.inputs));
    for (int at = 0; at < task->regions.count; at++)
        TRY(add_region(p, task, at, agenda, &action));
    FOR_EACH (value, task->inputs)
        fact_of(p, value)->takers--;
    add_action(p, agenda, action);
    return OK;
}

static Status list_agenda(Pipeliner *p, const Tasks *tasks, Agenda *agenda)
{
    FOR_EACH (task, *tasks)
        TRY((task->control ? add_control : add_task)(p, task, agenda));
    return OK;
}

static bool has_sharding(Attrs attrs)
{
    return attrs_named(attrs, SHARDING_ATTRIBUTE) || attrs_named(attrs, "mhlo.sharding");
}

static Status read_layout(Pipeliner *p, Attrs attrs, const char *what, int at, Layout *layout)
{
    if (!has_sharding(attrs) ||
        read_sharding(p, attrs, layout->type.global, layout->home, &layout->type) == OK)
        return OK;
    error_prefix(p->error, "%s %d of the pipeline, on %d devices: ", what, at, layout->home->size);
    return p->error->status;
}

static Status add_argument(Pipeliner *p, Agenda *agenda, const Value *value, bool is_donated)
{
    Attrs attrs = attrs_at(p->entry->parameter_attrs, value->index);
    Copy *copy = add_copy(p, agenda, whole_on_each(fact_of(p, value)->home, value->type));
    copy->is_open = !has_sharding(attrs);
    copy->is_owned = is_donated;
    define_copy(p, value, copy);
    vec_push(p->scratch, &agenda->parameters, copy);
    return read_layout(p, attrs, "argument", value->index, &copy->layout);
}

Status list_actions(Pipeliner *p, const Tasks *tasks, const Program *program, Agenda *agenda)
{
    FOR_EACH (argument, program->arguments)
        TRY(add_argument(p, agenda, tasks->region->parameters.items[argument_at],
                         argument.is_donated));
    TRY(list_agenda(p, tasks, agenda));
    FOR_EACH (result, tasks->region->results) {
        Attrs attrs = attrs_at(p->entry->result_attrs, result_at);
        const Mesh *home = marked_home(p, attrs);
        home = home ? home : fact_of(p, result)->home;
        Layout layout = natural_layout(p, result, home ? home : p->everywhere);
        TRY(read_layout(p, attrs, "result", result_at, &layout));
        TRY(obtain(p, agenda, result, layout, p->entry->location, &agenda->results));
        vec_push(p->scratch, &agenda->result_homes, layout.home);
    }
    return OK;
}
