#include "cli/parallel.h"

#include "ir/build.h"

#include <string.h>

typedef struct Grid {
    Module *module;
    const Node *node;
    int replicas, partitions;
    VEC(const Function *) functions; /* by device */
    Error *error;
} Grid;

static Status read_programs(Grid *grid)
{
    const Attr *rows = attrs_named(grid->node->attrs, "programs");
    int operands = 0, results = 0;
    for (; rows && rows->kind == ATTR_LIST && grid->replicas < rows->members.count;
         grid->replicas++) {
        Attr row = rows->members.items[grid->replicas];
        if (row.kind != ATTR_LIST || (grid->replicas && row.members.count != grid->partitions))
            return fail_at(grid->error, ERR_INVALID, grid->node, "`programs` is not a matrix");
        grid->partitions = row.members.count;
        FOR_EACH (name, row.members) {
            const Function *function =
                name.kind == ATTR_STRING ? module_function(grid->module, name.string.chars) : NULL;
            if (!function)
                return fail_at(grid->error, ERR_INVALID, grid->node,
                               "`programs` must name functions");
            vec_push(grid->module->arena, &grid->functions, function);
            operands += function->body->parameters.count;
            results += function->body->results.count;
        }
    }
    if (!grid->functions.count || operands != grid->node->operands.count ||
        results != grid->node->results.count)
        return fail_at(grid->error, ERR_INVALID, grid->node,
                       "its operands and results are not those of its programs");
    return OK;
}

static int find_device(const Grid *grid, Op op, int64_t channel)
{
    FOR_EACH (function, grid->functions)
        FOR_EACH (node, function->body->nodes)
            if (node->op == op && node_int(node, KEY_CHANNEL_ID) == channel)
                return function_at;
    return -1;
}

/* The interpreter joins a send to the receive on its channel, whichever device has that. */
static void connect_channel(const Grid *grid, Node *node)
{
    Arena *arena = grid->module->arena;
    int64_t channel = node_int(node, KEY_CHANNEL_ID), *pair = NEW_ARRAY(arena, int64_t, 2);
    pair[0] = find_device(grid, OP_SEND, channel);
    pair[1] = find_device(grid, OP_RECV, channel);
    if (pair[0] < 0 || pair[1] < 0 || attrs_find(node->attrs, KEY_SOURCE_TARGET_PAIRS))
        return;
    Builder b = {.module = grid->module};
    Type type = type_tensor(arena, ELEMENT_I64, 2, (int64_t[]){1, 2});
    draft_attr(&b, node, attr_literal(KEY_SOURCE_TARGET_PAIRS, literal_of(type, pair)));
    draft_attr(&b, node, attr_int(KEY_IS_HOST_TRANSFER, 0));
    draft_attr(&b, node, attr_int(KEY_CHANNEL_TYPE, 1));
}

static Value *build_nullary(Builder *b, Op op, Element element)
{
    return build_result(b, draft_node(b, op, NULL, 0), element, (Dims){0});
}

static Value *build_device_number(Builder *b, int partitions)
{
    Value *first = build_binary(b, OP_MULTIPLY, build_nullary(b, OP_REPLICA_ID, ELEMENT_U32),
                                build_integer(b, type_scalar(ELEMENT_U32), partitions));
    Value *device = build_binary(b, OP_ADD, first, build_nullary(b, OP_PARTITION_ID, ELEMENT_U32));
    return build_convert(b, device, ELEMENT_I32);
}

/* It gives its own results, from `first`, and zeros for the other devices'. */
static Region *build_branch(const Grid *grid, const Function *function, Value *const *operands,
                            int first)
{
    Builder b = {grid->module, NEW(grid->module->arena, Region), grid->node->location, NULL};
    Node *call = draft_node(&b, OP_CALL, operands, function->body->parameters.count);
    draft_attr(&b, call, attr_string(b.module->arena, KEY_CALLEE, function->name));
    FOR_EACH (result, function->body->results)
        node_add_result(b.module, call, result->type);
    Values own = build_node(&b, call);
    FOR_EACH (result, grid->node->results) {
        bool is_own = result_at >= first && result_at < first + own.count;
        vec_push(b.module->arena, &b.region->results,
                 is_own ? own.items[result_at - first]
                 : result->type.element == ELEMENT_TOKEN
                     ? build_nullary(&b, OP_AFTER_ALL, ELEMENT_TOKEN)
                     : build_number(&b, result->type, 0));
    }
    return b.region;
}

static void set_count(Module *module, const char *name, int count)
{
    vec_push(module->arena, &module->attrs,
             (Attr){KEY_OTHER, name, ATTR_INT, ELEMENT_I32, .integer = count});
}

static Status unfold(Builder *b, Node *node, Parallel *parallel, Error *error)
{
    Arena *arena = b->module->arena;
    Grid grid = {.module = b->module, .node = node, .error = error};
    if (parallel->node)
        return fail_at(error, ERR_UNSUPPORTED, node, "a program may run in parallel only once");
    TRY(read_programs(&grid));
    int *owners = NEW_ARRAY(arena, int, node->results.count), operands = 0, results = 0;
    FOR_EACH (function, grid.functions) {
        FOR_EACH (inner, function->body->nodes)
            if (inner->op == OP_SEND || inner->op == OP_RECV)
                connect_channel(&grid, inner);
        vec_push(arena, &node->regions,
                 build_branch(&grid, function, node->operands.items + operands, results));
        operands += function->body->parameters.count;
        for (int at = 0; at < function->body->results.count; at++)
            owners[results++] = function_at;
    }
    node->op = OP_CASE;
    node->attrs = (Attrs){0};
    node->operands = (Values){0};
    vec_push(arena, &node->operands, build_device_number(b, grid.partitions));
    set_count(b->module, "mhlo.num_replicas", grid.replicas);
    set_count(b->module, "mhlo.num_partitions", grid.partitions);
    *parallel = (Parallel){grid.functions.count, node, owners};
    return OK;
}

Status unfold_parallel(Module *module, Function *entry, Parallel *parallel, Error *error)
{
    *parallel = (Parallel){.device_count = 1};
    Region source = *entry->body;
    entry->body->nodes = (Region){0}.nodes;
    FOR_EACH (node, source.nodes) {
        Builder b = {module, entry->body, node->location, NULL};
        if (node->op == OP_CUSTOM_CALL &&
            strcmp(node_string(node, KEY_CALL_TARGET_NAME), "interpreter.run_parallel") == 0)
            TRY(unfold(&b, node, parallel, error));
        vec_push(module->arena, &entry->body->nodes, node);
    }
    return OK;
}

Status parallel_owner(const Parallel *parallel, const Value *value, int *device, Error *error)
{
    *device = value->node == parallel->node ? parallel->owners[value->index] : 0;
    if (value->node == parallel->node || value_literal(value))
        return OK;
    return fail(error, ERR_UNSUPPORTED,
                "after interpreter.run_parallel, only its results and constants can be checked");
}
