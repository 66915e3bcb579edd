/* The walk over the global program, with its control flow and its manual edges. */
#include "shard/partitioner.h"
#include "simplify/passes.h"

static const Sharding replicated = {0};

static void partition_nodes(Partitioner *p, const Region *source);

static void open_scope(Partitioner *p, Scope *scope)
{
    scope->outer = p->scope;
    scope->region = NEW(p->g->module->arena, Region);
    scope->is_scalar |= p->scope->is_scalar;
    scope->is_branch &= !scope->is_scalar;
    p->scope = COPY_ARRAY(p->g->scratch, scope, 1);
    p->builder.region = scope->region;
}

static void close_scope(Partitioner *p)
{
    p->scope->is_finished = true;
    p->scope = p->scope->outer;
    p->builder.region = p->scope->region;
}

static Type local_type(const Partitioner *p, Type global, const Sharding *sharding)
{
    Dims shape = sharding_local_shape(sharding, global);
    return sharding->count
               ? type_tensor(p->g->module->arena, global.element, shape.count, shape.items)
               : global;
}

/* The sharding of a value that a region takes or gives. `models` are its node's results, or empty.
 */
static Sharding sharding_like(const Partitioner *p, Values models, int at)
{
    return at < models.count && !p->scope->is_scalar ? *sharding_of(p->g, models.items[at])
                                                     : replicated;
}

static Region *copy_region(Partitioner *p, const Region *source, Scope scope, Values taken,
                           Values given)
{
    Location location = p->builder.location;
    open_scope(p, &scope);
    FOR_EACH (parameter, source->parameters) {
        Sharding sharding = sharding_like(p, taken, parameter_at);
        define(p, parameter, sharding,
               region_add_parameter(p->g->module, scope.region,
                                    local_type(p, parameter->type, &sharding)));
    }
    partition_nodes(p, source);
    for (int at = 0; at < source->results.count && p->status == OK; at++)
        vec_push(p->g->module->arena, &scope.region->results,
                 obtain(p, source->results.items[at], sharding_like(p, given, at)));
    close_scope(p);
    p->builder.location = location;
    return scope.region;
}

Region *copy_scalar_region(Partitioner *p, const Region *source)
{
    return copy_region(p, source, (Scope){.is_scalar = true}, (Values){0}, (Values){0});
}

/* A loop, a case or a barrier. Every device takes the same way, as its test is replicated. */
static void partition_control(Partitioner *p, const Node *source)
{
    Module *module = p->g->module;
    Values none = {0}, models = source->results;
    bool is_case = source->op == OP_CASE;
    Node *node = draft_node(&p->builder, source->op, NULL, 0);
    FOR_EACH (operand, source->operands)
        vec_push(module->arena, &node->operands,
                 obtain(p, operand, sharding_like(p, is_case ? none : models, operand_at)));
    FOR_EACH (region, source->regions)
        vec_push(module->arena, &node->regions,
                 copy_region(p, region, (Scope){.is_branch = is_case}, models,
                             is_case || region_at ? models : none));
    FOR_EACH (result, source->results) {
        Sharding sharding = sharding_like(p, models, result_at);
        define(p, result, sharding,
               node_add_result(module, node, local_type(p, result->type, &sharding)));
    }
    build_node(&p->builder, node);
}

static Sharding without_padding(Sharding sharding, Type global)
{
    for (int d = 0; d < global.rank; d++) {
        Digits digits = sharding_on(&sharding, d);
        while (global.dims[d] % digits_product(sharding.mesh, digits))
            digits.count--;
        sharding_set(&sharding, d, digits);
    }
    return sharding;
}

/* No data moves at an edge: the same shard is only seen as part of another tensor. */
static void partition_edge(Partitioner *p, const Node *node)
{
    bool enters = is_marker(node, ENTER_MANUAL);
    const Value *operand = node_operand(node, 0), *result = node_result(node, 0);
    const Value *outside = enters ? operand : result;
    DigitSet manual = ((const Annotation *)map_get(&p->g->given, outside))->manual;
    Sharding outer = without_padding(*sharding_of(p->g, outside), outside->type);
    Sharding inner = {outer.mesh, .pending = outer.pending & ~manual};
    for (int at = 0; at < outer.count; at++)
        if (!has_digit(manual, outer.splits[at].digit))
            inner.splits[inner.count++] = outer.splits[at];
    define(p, result, enters ? inner : outer, obtain(p, operand, enters ? outer : inner));
}

static Value *build_placeholder(Builder *b, Type type)
{
    if (element_is(type.element, CLASS_TENSOR))
        return build_number(b, type, 0);
    Node *node = draft_node(b, type.element == ELEMENT_TOKEN ? OP_CREATE_TOKEN : OP_TUPLE, NULL, 0);
    for (int m = 0; m < type.member_count; m++)
        vec_push(b->module->arena, &node->operands, build_placeholder(b, type.members[m]));
    node_add_result(b->module, node, type);
    return build_node(b, node).items[0];
}

/* Such as a callback, which is to see whole tensors, and once. */
static void partition_solo(Partitioner *p, const Node *source, Sharding there)
{
    Module *module = p->g->module;
    Builder *b = &p->builder, runs = *b, waits = *b;
    runs.region = NEW(module->arena, Region);
    waits.region = NEW(module->arena, Region);
    Node *node = draft_like(b, source, NULL, 0);
    FOR_EACH (operand, source->operands)
        vec_push(module->arena, &node->operands, obtain(p, operand, there));
    node->regions = (Node){0}.regions;
    FOR_EACH (region, source->regions)
        vec_push(module->arena, &node->regions, copy_scalar_region(p, region));
    Value *is_other = build_compare(b, DIRECTION_NE, build_partition(b, &p->g->fleet),
                                    build_index(b, there.mesh->devices[0]));
    Value *branch = build_convert(b, is_other, ELEMENT_I32);
    Node *choice = draft_node(b, OP_CASE, &branch, 1);
    FOR_EACH (result, source->results) {
        vec_push(module->arena, &runs.region->results, node_add_result(module, node, result->type));
        vec_push(module->arena, &waits.region->results, build_placeholder(&waits, result->type));
        define(p, result, there, node_add_result(module, choice, result->type));
    }
    build_node(&runs, node);
    vec_push(module->arena, &choice->regions, runs.region);
    vec_push(module->arena, &choice->regions, waits.region);
    build_node(b, choice);
}

static void partition_operation(Partitioner *p, const Node *node)
{
    Shard *results = NEW_ARRAY(p->g->scratch, Shard, node->results.count);
    Sharding wanted = sharding_like(p, node->results, 0);
    build_share(p, node, &wanted, results);
    /* A member of a tuple is only where the tuple is. */
    if (node->op == OP_GET_TUPLE_ELEMENT)
        results->sharding = p->forms[node_operand(node, 0)->id].first->sharding;
    FOR_EACH (result, node->results)
        define(p, result, results[result_at].sharding, results[result_at].local);
}

static void partition_node(Partitioner *p, const Node *node)
{
    const Annotation *solo = map_get(&p->g->given, node);
    if (solo) {
        partition_solo(p, node, solo->sharding);
    } else if (node->results.count && p->g->is_recipe[node_result(node, 0)->id]) {
        define(p, node_result(node, 0), replicated, NULL);
    } else if (node->op == OP_SHARDING_CONSTRAINT || node->op == OP_PROPAGATION_BARRIER) {
        Sharding sharding = sharding_like(p, node->results, 0);
        define(p, node_result(node, 0), sharding, obtain(p, node_operand(node, 0), sharding));
    } else if (holds_code(node) || node->op == OP_OPTIMIZATION_BARRIER) {
        partition_control(p, node);
    } else if (is_edge(node)) {
        partition_edge(p, node);
    } else if (node->op != OP_SHARDING_GROUP) {
        partition_operation(p, node);
    }
}

static void partition_nodes(Partitioner *p, const Region *source)
{
    for (int at = 0; at < source->nodes.count && p->status == OK; at++) {
        p->builder.location = source->nodes.items[at]->location;
        partition_node(p, source->nodes.items[at]);
    }
}

static bool is_in_order(Dims order)
{
    FOR_EACH (axis, order)
        if (axis != axis_at)
            return false;
    return true;
}

static void add_argument(Partitioner *p, const Value *value, const ShardedType *type)
{
    Module *module = p->g->module;
    Dims shape = {0};
    FOR_EACH (axis, type->order)
        dims_push(&shape, type->local.dims[axis]);
    Type stored = type->local;
    stored.dims = COPY_ARRAY(module->arena, shape.items, shape.count);
    Value *local = region_add_parameter(module, p->scope->region, stored);
    if (!is_in_order(type->order))
        local = build_transpose(&p->builder, local, dims_inverse(type->order));
    define(p, value, type->sharding, local);
}

Status partition_program(Global *g, Distribution *distribution)
{
    const Region *source = g->entry->body;
    Scope top = {.region = NEW(g->module->arena, Region)};
    Partitioner p = {g,
                     distribution,
                     {g->module, top.region, g->entry->location, NULL},
                     &top,
                     NEW_ARRAY(g->scratch, Forms, g->module->value_count),
                     OK};
    FOR_EACH (parameter, source->parameters)
        add_argument(&p, parameter, &distribution->arguments.items[parameter_at]);
    partition_nodes(&p, source);
    TRY(p.status);
    FOR_EACH (type, distribution->results) {
        Value *local = obtain(&p, source->results.items[type_at], type.sharding);
        vec_push(g->module->arena, &top.region->results,
                 is_in_order(type.order) ? local : build_transpose(&p.builder, local, type.order));
    }
    g->entry->body = top.region;
    prune(g->module, top.region);
    return OK;
}
