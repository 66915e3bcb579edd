/* Cutting regions into tasks. A stage call is a task by itself, so that all of its runs are equal.
 * Other operations gather in one open task for each home, until something else needs them. */
#include "pipeline/tasks.h"
#include "ir/annotate.h"

#include <string.h>

typedef struct Cutter {
    Pipeliner *p;
    Tasks *tasks;
    VEC(Task *) open;
    PointerMap own; /* in a loop, the values that one trip makes; unused outside */
    bool is_repeated;
} Cutter;

static Status cut_region(Pipeliner *p, const Region *region, bool is_repeated, Tasks *tasks);

static void take(const Pipeliner *p, Task *task, Values values, bool makes_recipes)
{
    FOR_EACH (value, values) {
        Fact *fact = fact_of(p, value);
        if (fact->maker == task || fact->last_taker == task ||
            (makes_recipes && fact->recipe_depth))
            continue;
        fact->last_taker = task;
        fact->takers++;
        vec_push(p->scratch, &task->inputs, value);
    }
}

static void close_task(Cutter *c, Task *task)
{
    if (task->is_closed)
        return;
    task->is_closed = true;
    FOR_EACH (node, task->nodes)
        take(c->p, task, node_inputs(c->p->scratch, node), !is_stage_call(node));
    vec_push(c->p->scratch, c->tasks, task);
    int kept = 0;
    FOR_EACH (other, c->open)
        if (other != task)
            c->open.items[kept++] = other;
    c->open.count = kept;
}

static void close_all(Cutter *c)
{
    while (c->open.count)
        close_task(c, c->open.items[0]);
}

static Task *task_for(Cutter *c, const Node *node, const Mesh *home)
{
    const char *stage = marked_stage(node);
    FOR_EACH (task, c->open) {
        if (task->home != home)
            continue;
        if (!is_stage_call(node) && !(stage && task->stage && strcmp(stage, task->stage) != 0))
            return task;
        close_task(c, task);
    }
    Task *task = NEW(c->p->scratch, Task);
    *task = (Task){.home = home, .location = node->location};
    vec_push(c->p->scratch, &c->open, task);
    return task;
}

static const char *describe_stage(const Pipeliner *p, const Node *node)
{
    return marked_stage(node) ? arena_printf(p->scratch, "stage `%s`", marked_stage(node))
                              : "an operation between stages";
}

/* `user` is NULL for the results of a region. */
static Status check_not_donated(const Pipeliner *p, Values values, const Node *user)
{
    FOR_EACH (value, values) {
        const Node *donee = fact_of(p, value)->donee;
        if (donee)
            return fail_at(p->error, ERR_INVALID, user ? user : donee,
                           "%s uses a value after it was donated to %s",
                           user ? describe_stage(p, user) : "a result", describe_stage(p, donee));
    }
    return OK;
}

static Status note_donations(const Cutter *c, const Node *node)
{
    const Pipeliner *p = c->p;
    Ints donated = marked_numbers(p->scratch, node->attrs, DONATED_ATTRIBUTE);
    FOR_EACH (index, donated) {
        const Value *value = node_operand(node, (int)index);
        if (fact_of(p, value)->recipe_depth || value_literal(value))
            continue;
        if (c->is_repeated && !map_get(&c->own, value))
            return fail_at(p->error, ERR_INVALID, node,
                           "the loop's next trip uses a value after it was donated to %s",
                           describe_stage(p, node));
        fact_of(p, value)->donee = node;
    }
    return OK;
}

static Status add_operation(Cutter *c, const Node *node, const Mesh *home)
{
    const Pipeliner *p = c->p;
    Values inputs = node_inputs(p->scratch, node);
    TRY(check_not_donated(p, inputs, node));
    FOR_EACH (input, inputs) {
        Task *maker = fact_of(p, input)->maker;
        if (maker && maker->home != home)
            close_task(c, maker);
    }
    Task *task = task_for(c, node, home);
    task->stage = task->stage ? task->stage : marked_stage(node);
    vec_push(p->scratch, &task->nodes, node);
    FOR_EACH (result, node->results)
        fact_of(p, result)->maker = task;
    if (!is_stage_call(node))
        return OK;
    close_task(c, task);
    return note_donations(c, node);
}

static Status add_control(Cutter *c, const Node *node)
{
    Pipeliner *p = c->p;
    close_all(c);
    TRY(check_not_donated(p, node->operands, node));
    Task *task = NEW(p->scratch, Task);
    *task = (Task){.home = p->everywhere, .location = node->location, .control = node};
    take(p, task, node->operands, false);
    FOR_EACH (region, node->regions) {
        Tasks inner = {0};
        TRY(cut_region(p, region, c->is_repeated || node->op == OP_WHILE, &inner));
        vec_push(p->scratch, &task->regions, inner);
    }
    vec_push(p->scratch, c->tasks, task);
    return OK;
}

static void note_own(Cutter *c, Values values)
{
    for (int at = 0; c->is_repeated && at < values.count; at++)
        map_set(c->p->scratch, &c->own, values.items[at], values.items[at]);
}

static Status cut_region(Pipeliner *p, const Region *region, bool is_repeated, Tasks *tasks)
{
    Cutter c = {p, tasks, .is_repeated = is_repeated};
    tasks->region = region;
    note_own(&c, region->parameters);
    FOR_EACH (node, region->nodes) {
        const Mesh *home = map_get(&p->homes, node);
        if (home)
            TRY(add_operation(&c, node, home));
        else if (spans_stages(node))
            TRY(add_control(&c, node));
        note_own(&c, node->results);
    }
    close_all(&c);
    FOR_EACH (result, region->results)
        fact_of(p, result)->takers++;
    FOR_EACH (task, *tasks)
        FOR_EACH (node, task->nodes)
            FOR_EACH (result, node->results)
                if (fact_of(p, result)->takers)
                    vec_push(p->scratch, &task->outputs, result);
    return check_not_donated(p, region->results, NULL);
}

Status cut_tasks(Pipeliner *p, Tasks *tasks)
{
    return cut_region(p, p->entry->body, false, tasks);
}
