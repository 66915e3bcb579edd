#include "plan/outline.h"

#include "base/table.h"

typedef struct Copier {
    Arena *scratch;
    Module *module;
    PointerMap copies;
} Copier;

static void copy_uses(Copier *copier, Values from, Values *to)
{
    FOR_EACH (value, from)
        vec_push(copier->module->arena, to, (Value *)map_get(&copier->copies, value));
}

static void copy_parameters(Copier *copier, Values from, Region *to)
{
    FOR_EACH (value, from)
        map_set(copier->scratch, &copier->copies, value,
                region_add_parameter(copier->module, to, value->type));
}

static Node *copy_node(Copier *copier, const Node *node, Region *into)
{
    Module *module = copier->module;
    Node *copy = region_add_node(module, into, node->op, node->location);
    copy->attrs = node->attrs;
    copy_uses(copier, node->operands, &copy->operands);
    FOR_EACH (region, node->regions) {
        Region *inner = NEW(module->arena, Region);
        copy_parameters(copier, region->parameters, inner);
        FOR_EACH (member, region->nodes)
            copy_node(copier, member, inner);
        copy_uses(copier, region->results, &inner->results);
        vec_push(module->arena, &copy->regions, inner);
    }
    FOR_EACH (result, node->results)
        map_set(copier->scratch, &copier->copies, result,
                node_add_result(module, copy, result->type));
    return copy;
}

const Function *outline_node(Arena *scratch, Module *module, const Node *node, Values inputs)
{
    Copier copier = {.scratch = scratch, .module = module};
    const char *name = arena_printf(scratch, "reference_%d", module->functions.count);
    Function *function = module_add_function(module, name, node->location);
    copy_parameters(&copier, inputs, function->body);
    function->body->results = copy_node(&copier, node, function->body)->results;
    return function;
}
