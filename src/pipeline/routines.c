/* A task as a module of its own, compiled once for all the tasks that give the same module. */
#include "base/hash.h"
#include "ir/annotate.h"
#include "ir/print.h"
#include "pipeline/tasks.h"

#include <string.h>

typedef struct Extractor {
    Pipeliner *p;
    const Task *task;
    Arena *scratch;
    Module *module;
    Region *body; /* of main */
    PointerMap copies;
    VEC(const char *) callees; /* to be copied too */
    const Node *stray;         /* a marked node inside the task, whose home is another */
} Extractor;

static void copy_node(Extractor *x, const Node *node, Region *into);

/* A value that has no copy yet is a recipe. */
static Values copy_uses(Extractor *x, Values values)
{
    Values copies = {0};
    FOR_EACH (value, values) {
        if (!map_get(&x->copies, value))
            copy_node(x, value->node, x->body);
        vec_push(x->module->arena, &copies, (Value *)map_get(&x->copies, value));
    }
    return copies;
}

static void copy_parameters(Extractor *x, Values values, Region *into)
{
    FOR_EACH (value, values)
        map_set(x->scratch, &x->copies, value, region_add_parameter(x->module, into, value->type));
}

static void copy_region(Extractor *x, const Region *region, Region *into)
{
    copy_parameters(x, region->parameters, into);
    FOR_EACH (node, region->nodes)
        copy_node(x, node, into);
    into->results = copy_uses(x, region->results);
}

static void note_callees(Extractor *x, const Node *node)
{
    if (node->op == OP_CALL || node->op == OP_COMPOSITE)
        vec_push(x->scratch, &x->callees,
                 node_string(node, node->op == OP_CALL ? KEY_CALLEE : KEY_DECOMPOSITION));
    const Attr *called = attrs_find(node->attrs, KEY_CALLED_COMPUTATIONS);
    for (int at = 0; called && at < called->members.count; at++)
        if (called->members.items[at].kind == ATTR_STRING)
            vec_push(x->scratch, &x->callees, called->members.items[at].string.chars);
}

static void copy_node(Extractor *x, const Node *node, Region *into)
{
    Arena *arena = x->module->arena;
    Node *copy = NEW(arena, Node);
    *copy = (Node){node->op, node->location, copy_uses(x, node->operands), .attrs = node->attrs};
    const Mesh *home = marked_home(x->p, node->attrs);
    if (home && home != x->task->home && node->op != OP_CONSTANT)
        x->stray = node;
    erase_marks(arena, copy);
    note_callees(x, copy);
    FOR_EACH (region, node->regions) {
        vec_push(arena, &copy->regions, NEW(arena, Region));
        copy_region(x, region, vec_last(copy->regions));
    }
    FOR_EACH (result, node->results)
        map_set(x->scratch, &x->copies, result, node_add_result(x->module, copy, result->type));
    vec_push(arena, &into->nodes, copy);
}

static void copy_callees(Extractor *x)
{
    FOR_EACH (name, x->callees) {
        const Function *callee = module_function(x->p->module, name);
        if (!callee || module_function(x->module, name))
            continue;
        Function *copy = module_add_function(x->module, name, callee->location);
        copy->parameter_attrs = callee->parameter_attrs;
        copy->result_attrs = callee->result_attrs;
        copy_region(x, callee->body, copy->body);
    }
}

/* The module has `main`, with the task's own nodes. */
static Extractor extract(Pipeliner *p, const Task *task, Terms terms, Arena *arena, Arena *scratch)
{
    Module *module = module_create(arena, task->stage ? task->stage : "between_stages");
    Function *entry = module_add_function(module, "main", task->location);
    Extractor x = {p, task, scratch, module, .body = entry->body};
    entry->is_public = true;
    copy_parameters(&x, task->inputs, x.body);
    FOR_EACH (node, task->nodes)
        copy_node(&x, node, x.body);
    x.body->results = copy_uses(&x, task->outputs);
    for (int at = 0; at < task->inputs.count; at++) {
        if (terms.inputs[at] && task->home->size > 1)
            annotate_sharding(module, entry, at, terms.inputs[at]);
        if (terms.donates[at])
            annotate_donation(module, entry, at);
    }
    if (terms.output && task->home->size > 1)
        annotate_sharding(module, entry, task->inputs.count, terms.output);
    return x;
}

/* It is the meshes that matter. The shard pass sets the counts of devices. */
static void copy_module_attrs(const Pipeliner *p, Module *into)
{
    FOR_EACH (attr, p->module->attrs)
        vec_push(into->arena, &into->attrs, attr);
}

static Status check_on_whole_home(const Pipeliner *p, ShardedTypes types)
{
    FOR_EACH (type, types)
        if (type.sharding.mesh && !type.sharding.mesh->has_all)
            return fail(p->error, ERR_UNSUPPORTED,
                        "a value that it takes or gives is on only some of its devices");
    return OK;
}

static Status compile_task(Pipeliner *p, const Task *task, Terms terms, Arena *scratch,
                           const Program **program)
{
    Extractor x = extract(p, task, terms, p->module->arena, scratch);
    copy_callees(&x);
    if (x.stray && marked_stage(x.stray))
        return fail_at(p->error, ERR_INVALID, x.stray, "stage `%s` is inside it, on other devices",
                       marked_stage(x.stray));
    if (x.stray)
        return fail_at(p->error, ERR_INVALID, x.stray, "this is inside it, but on other devices");
    copy_module_attrs(p, x.module);
    TRY(p->options->compile(p->options->context, x.module, task->home, p->fleet.partitions,
                            program));
    TRY(check_on_whole_home(p, (*program)->distribution.arguments));
    return check_on_whole_home(p, (*program)->distribution.results);
}

typedef struct Known {
    const char *text;
    const Mesh *home;
    int routine;
} Known;

static bool is_same_task(const void *entry, const void *key)
{
    const Known *a = entry, *b = key;
    return a->home == b->home && strcmp(a->text, b->text) == 0;
}

static Status find_or_compile(Pipeliner *p, const Task *task, Terms terms, Arena *scratch,
                              int *routine)
{
    Text text = {.arena = scratch};
    print_module(&text, extract(p, task, terms, scratch, scratch).module, (PrintOptions){0});
    Known key = {text_string(&text), task->home, p->routines.count};
    uint64_t hash = hash_pointer(hash_bytes(0, key.text, text.length), task->home);
    const Known *known = table_find(&p->compiled, hash, is_same_task, &key);
    *routine = known ? known->routine : key.routine;
    if (known)
        return OK;
    Routine made = {.stage = task->stage, .home = task->home};
    TRY(compile_task(p, task, terms, scratch, &made.program));
    vec_push(p->module->arena, &p->routines, made);
    key.text = arena_string(p->scratch, key.text, text.length);
    table_add(p->scratch, &p->compiled, hash, COPY_ARRAY(p->scratch, &key, 1));
    return OK;
}

Status routine_for(Pipeliner *p, const Task *task, Terms terms, int *routine)
{
    Arena *scratch = arena_child(p->scratch);
    Status status = find_or_compile(p, task, terms, scratch, routine);
    arena_destroy(scratch);
    if (status != OK && task->stage)
        error_prefix(p->error, "in stage `%s`: ", task->stage);
    else if (status != OK)
        error_prefix(p->error, "between stages: ");
    return status;
}

/* The shard pass reads it, from a program that only takes the value. */
Status read_sharding(Pipeliner *p, Attrs attrs, Type type, const Mesh *home, ShardedType *sharded)
{
    Module *module = module_create(p->module->arena, "sharding");
    Function *entry = module_add_function(module, "main", p->entry->location);
    region_add_parameter(module, entry->body, type);
    entry->parameter_attrs = COPY_ARRAY(module->arena, &attrs, 1);
    copy_module_attrs(p, module);
    Distribution distribution = {.replicas = 1, .partitions = home->size};
    TRY(shard_module(module, &distribution, p->error));
    *sharded = distribution.arguments.items[0];
    return check_on_whole_home(p, distribution.arguments);
}
