#include "ir/graph.h"

#include "base/table.h"

#include <string.h>

Module *module_create(Arena *arena, const char *name)
{
    Module *module = NEW(arena, Module);
    module->arena = arena;
    module->name = arena_string(arena, name, strlen(name));
    return module;
}

Function *module_add_function(Module *module, const char *name, Location location)
{
    Function *function = NEW(module->arena, Function);
    function->name = arena_string(module->arena, name, strlen(name));
    function->location = location;
    function->body = NEW(module->arena, Region);
    vec_push(module->arena, &module->functions, function);
    return function;
}

Function *module_function(const Module *module, const char *name)
{
    FOR_EACH (function, module->functions)
        if (strcmp(function->name, name) == 0)
            return function;
    return NULL;
}

static Value *add_value(Module *module, Values *values, Node *node, Type type)
{
    Value *value = NEW(module->arena, Value);
    *value = (Value){type, node, values->count, module->value_count++};
    vec_push(module->arena, values, value);
    return value;
}

Value *region_add_parameter(Module *module, Region *region, Type type)
{
    return add_value(module, &region->parameters, NULL, type);
}

Node *region_add_node(Module *module, Region *region, Op op, Location location)
{
    Node *node = NEW(module->arena, Node);
    node->op = op;
    node->location = location;
    vec_push(module->arena, &region->nodes, node);
    return node;
}

Value *node_add_result(Module *module, Node *node, Type type)
{
    return add_value(module, &node->results, node, type);
}

typedef struct Captures {
    Arena *arena;
    PointerMap seen; /* defined inside, or already listed */
    Values *list;
} Captures;

static void note_definitions(Captures *captures, Values values)
{
    FOR_EACH (value, values)
        map_set(captures->arena, &captures->seen, value, value);
}

static void note_uses(Captures *captures, Values values)
{
    FOR_EACH (value, values) {
        if (map_get(&captures->seen, value))
            continue;
        map_set(captures->arena, &captures->seen, value, value);
        vec_push(captures->arena, captures->list, value);
    }
}

static void find_captures(Captures *captures, const Node *owner)
{
    FOR_EACH (region, owner->regions) {
        note_definitions(captures, region->parameters);
        FOR_EACH (node, region->nodes) {
            note_uses(captures, node->operands);
            find_captures(captures, node);
            note_definitions(captures, node->results);
        }
        note_uses(captures, region->results);
    }
}

Values node_inputs(Arena *arena, const Node *node)
{
    /* With no spare capacity, the first push copies the operands. */
    Values inputs = {node->operands.items, node->operands.count, node->operands.count};
    find_captures(&(Captures){.arena = arena, .list = &inputs}, node);
    return inputs;
}

int64_t node_int(const Node *node, Key key)
{
    const Attr *attr = attrs_find(node->attrs, key);
    return attr ? attr->integer : 0;
}

Ints node_ints(const Node *node, Key key)
{
    const Attr *attr = attrs_find(node->attrs, key);
    return attr ? attr->ints : (Ints){0};
}

const char *node_string(const Node *node, Key key)
{
    const Attr *attr = attrs_find(node->attrs, key);
    return attr ? attr->string.chars : "";
}

int64_t node_int_at(const Node *node, Key key, int at, int64_t absent)
{
    const Attr *attr = attrs_find(node->attrs, key);
    return attr && at < attr->ints.count ? attr->ints.items[at] : absent;
}

const Literal *value_literal(const Value *value)
{
    if (!value->node || value->node->op != OP_CONSTANT)
        return NULL;
    return &attrs_find(value->node->attrs, KEY_VALUE)->literal;
}
