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

static void copy_region(Copier *copier, const Region *from, Region *to);

static void copy_node(Copier *copier, const Node *node, Region *into)
{
    Module *module = copier->module;
    Node *copy = region_add_node(module, into, node->op, node->location);
    copy->attrs = node->attrs;
    copy_uses(copier, node->operands, &copy->operands);
    FOR_EACH (region, node->regions) {
        Region *inner = NEW(module->arena, Region);
        copy_region(copier, region, inner);
        vec_push(module->arena, &copy->regions, inner);
    }
    FOR_EACH (result, node->results)
        map_set(copier->scratch, &copier->copies, result,
                node_add_result(module, copy, result->type));
}

static void copy_region(Copier *copier, const Region *from, Region *to)
{
    copy_parameters(copier, from->parameters, to);
    FOR_EACH (node, from->nodes)
        copy_node(copier, node, to);
    copy_uses(copier, from->results, &to->results);
}

const Function *outline_region(Arena *scratch, Module *module, const Region *region)
{
    Copier copier = {.scratch = scratch, .module = module};
    const char *name = arena_printf(scratch, "reference_%d", module->functions.count);
    Function *function = module_add_function(module, name, region->nodes.items[0]->location);
    copy_region(&copier, region, function->body);
    return function;
}

const Function *outline_node(Arena *scratch, Module *module, const Node *node, Values inputs)
{
    Region region = {.parameters = inputs, .results = node->results};
    vec_push(scratch, &region.nodes, (Node *)node);
    return outline_region(scratch, module, &region);
}
