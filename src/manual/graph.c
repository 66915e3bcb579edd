#include "manual/graph.h"

#include "ir/verify.h"
#include "manual/arrange.h"
#include "read/read.h"
#include "simplify/simplify.h"

#include <string.h>

typedef struct Creation {
    Arena *arena;
    Graph *graph;
} Creation;

static Status start_graph(void *context)
{
    Creation *creation = context;
    Graph *graph = NEW(creation->arena, Graph);
    graph->arena = creation->arena;
    graph->builder.module = module_create(graph->arena, "graph");
    Function *entry = module_add_function(graph->builder.module, "main", (Location){0});
    entry->is_public = true;
    graph->builder.region = entry->body;
    creation->graph = graph;
    return OK;
}

Graph *graph_create(const Allocator *allocator, const Target *target)
{
    Creation creation = {arena_create(allocator), NULL};
    Error error;
    if (!creation.arena || arena_guard(creation.arena, &error, start_graph, &creation) != OK) {
        arena_destroy(creation.arena);
        return NULL;
    }
    creation.graph->allocator = allocator;
    creation.graph->target = *target;
    return creation.graph;
}

void graph_destroy(Graph *graph)
{
    arena_destroy(graph ? graph->arena : NULL);
}

typedef struct Edit {
    Graph *graph;
    Status (*work)(Graph *graph, void *context);
    void *context;
} Edit;

static Status run_edit(void *context)
{
    Edit *edit = context;
    edit->graph->scratch = arena_child(edit->graph->arena);
    return edit->work(edit->graph, edit->context);
}

/* Edits only append, so the old lists are enough to go back to. */
Status graph_edit(Graph *graph, Status (*work)(Graph *graph, void *context), void *context,
                  Error *error)
{
    Graph before = *graph;
    Region body = *graph->builder.region;
    graph->error = error;
    Status status = arena_guard(graph->arena, error, run_edit, &(Edit){graph, work, context});
    arena_destroy(graph->scratch);
    graph->scratch = NULL;
    if (status != OK) {
        *graph = before;
        *graph->builder.region = body;
    }
    return status;
}

void graph_add_entry(Graph *graph, const char *stem, Entry entry)
{
    entry.name = stem;
    for (int number = 2; script_find(&graph->script, entry.name) >= 0; number++)
        entry.name = arena_printf(graph->arena, "%s.%d", stem, number);
    vec_push(graph->arena, &graph->script.entries, entry);
}

static void add_value(Graph *graph, Value *value)
{
    const char *kind = value->node ? strchr(op_name(value->node->op), '.') + 1 : "input";
    graph_add_entry(graph,
                    arena_printf(graph->arena, "%s_%d", kind, graph->script.entries.count + 1),
                    (Entry){NULL, value->node ? ORIGIN_RESULT : ORIGIN_INPUT, value, value->type});
}

Status graph_finish_values(Graph *graph, int *id)
{
    const Region *body = graph->builder.region;
    int inputs = 0;
    FOR_EACH (entry, graph->script.entries)
        inputs += entry.origin == ORIGIN_INPUT;
    int results = graph->script.entries.count - inputs;
    graph_mark_additions(graph, inputs, results);
    TRY(verify_module(graph->builder.module, graph->error));
    for (; inputs < body->parameters.count; inputs++)
        add_value(graph, body->parameters.items[inputs]);
    for (; results < body->nodes.count; results++) {
        const Node *node = body->nodes.items[results];
        if (!node->results.count)
            return fail_at(graph->error, ERR_UNSUPPORTED, node, "it gives no tensor to schedule");
        add_value(graph, node_result(node, 0));
    }
    *id = graph->script.entries.count - 1;
    return OK;
}

Status graph_read(Graph *graph, const void *program, size_t size)
{
    Module *module;
    TRY(read_module(graph->arena, "program", program, size, &module, graph->error));
    if (module_has_script(module))
        return fail(graph->error, ERR_INVALID, "the program has a schedule already");
    SimplifyOptions options = {.allocator = graph->allocator, .target = &graph->target};
    TRY(simplify_module(module, &options, graph->error));
    graph->builder = (Builder){.module = module, .region = module_function(module, "main")->body};
    int last;
    return graph_finish_values(graph, &last);
}

Status graph_require_open(Graph *graph)
{
    if (graph->history.count)
        return fail(graph->error, ERR_INVALID, "the graph cannot grow once it has a schedule");
    return OK;
}

Status graph_rename(Graph *graph, int id, const char *name)
{
    if (script_find(&graph->script, name) != id)
        TRY(script_check_name(&graph->script, name, graph->error));
    graph->script.entries.items[id].name = arena_string(graph->arena, name, strlen(name));
    return OK;
}

Status graph_replay(Graph *graph, Arena *arena, Manual **manual)
{
    return manual_replay(arena, graph->builder.module, &graph->script, &graph->target, manual,
                         graph->error);
}

Status graph_lower(Graph *graph, Lowered *lowered)
{
    Manual *manual;
    Schedule *schedule;
    TRY(graph_replay(graph, graph->scratch, &manual));
    if (!manual->is_by_hand)
        return fail(
            graph->error, ERR_INVALID,
            "the graph's loops are scheduled automatically; explain its executable to see them");
    TRY(manual_arrange(manual, &schedule));
    return lower_schedule(schedule, lowered, graph->error);
}

/* Stages that lowering adds are named after theirs, with a suffix that no tensor's name can have.
 */
int graph_tensor_of(const Graph *graph, const Stage *stage)
{
    return script_find(&graph->script,
                       arena_string(graph->scratch, stage->name, strcspn(stage->name, ":")));
}
