#include "simplify/rewriter.h"

#include "ir/counted.h"

/* Rules that look through operands could otherwise recurse along a whole chain of them. A node
 * built deeper than this stays as it is until the next round. */
enum { MOST_RULE_DEPTH = 32 };

ValueFacts *facts_of(Rewriter *r, const Value *value)
{
    while (r->facts.count <= value->id)
        vec_push(r->scratch, &r->facts, (ValueFacts){0});
    return &r->facts.items[value->id];
}

void replace_value(Rewriter *r, Value *old, Value *replacement)
{
    if (old == replacement)
        return;
    ENSURE(r->scratch, type_equal(old->type, replacement->type));
    int uses = facts_of(r, old)->uses;
    facts_of(r, old)->replacement = replacement;
    facts_of(r, replacement)->uses += uses;
    r->round->changed |= uses > 0;
}

static Value *rewrite_single_result(Rewriter *r, Node *node)
{
    switch (node->op) {
    case OP_IOTA:
    case OP_BROADCAST_IN_DIM:
    case OP_RESHAPE:
    case OP_TRANSPOSE:
    case OP_REVERSE:
    case OP_WINDOWS: return simplify_view(r, node);
    case OP_SLICE:
    case OP_PAD:
    case OP_CONCATENATE:
    case OP_DYNAMIC_SLICE:
    case OP_DYNAMIC_UPDATE_SLICE: return simplify_slicing(r, node);
    case OP_GET_DIMENSION_SIZE:
    case OP_DYNAMIC_IOTA:
    case OP_DYNAMIC_BROADCAST_IN_DIM:
    case OP_DYNAMIC_RESHAPE:
    case OP_DYNAMIC_GATHER:
    case OP_DYNAMIC_CONV:
    case OP_REAL_DYNAMIC_SLICE:
    case OP_DYNAMIC_PAD: return make_static(r, node);
    case OP_GATHER: return simplify_gather(r, node);
    case OP_DOT_GENERAL: return simplify_dot(r, node);
    case OP_CONVOLUTION: return expand_convolution(r, node);
    case OP_SELECT_AND_SCATTER: return expand_select_and_scatter(r, node);
    case OP_MAP: return expand_map(r, node);
    case OP_BITCAST_CONVERT: return expand_bitcast(r, node);
    default: return op_has(node->op, TRAIT_ELEMENTWISE) ? simplify_elementwise(r, node) : NULL;
    }
}

static Values rewrite_by_family(Rewriter *r, Node *node)
{
    switch (node->op) {
    case OP_REDUCE: return simplify_reduce(r, node);
    case OP_REDUCE_WINDOW: return expand_reduce_window(r, node);
    case OP_SCATTER: return simplify_scatter(r, node);
    case OP_RNG_BIT_GENERATOR: return expand_random_bits(r, node);
    case OP_BATCH_NORM_TRAINING:
    case OP_BATCH_NORM_INFERENCE:
    case OP_BATCH_NORM_GRAD: return expand_batch_norm(r, node);
    case OP_CUSTOM_CALL:
    case OP_PARTITION_ID:
    case OP_REPLICA_ID:
    case OP_ALL_GATHER:
    case OP_ALL_REDUCE:
    case OP_ALL_TO_ALL:
    case OP_REDUCE_SCATTER:
    case OP_COLLECTIVE_BROADCAST:
    case OP_COLLECTIVE_PERMUTE: return simplify_single_device(r, node);
    default: return one_value(r, rewrite_single_result(r, node));
    }
}

static Values empty_results(Rewriter *r, const Node *node)
{
    Values constants = {0};
    FOR_EACH (result, node->results)
        if (!is_empty(result->type))
            return constants;
    if (!node_has_effect(node))
        FOR_EACH (result, node->results)
            vec_push(r->scratch, &constants, build_number(&r->builder, result->type, 0));
    return constants;
}

static Values apply_rules(Rewriter *r, Node *node)
{
    if (node->op == OP_CONSTANT || !node->results.count)
        return (Values){0};
    Values results = empty_results(r, node);
    if (!results.count)
        results = rewrite_by_family(r, node);
    if (!results.count && r->options->fold_constants)
        results = fold_node(r, node);
    if (!results.count && !r->scope->is_scalar)
        results = one_value(r, split_complex(r, node));
    return results;
}

/* The value that the current region should use for `value`. */
static Value *localise(Rewriter *r, Value *value)
{
    const Node *node = value->node;
    if (is_empty(value->type) && !value_literal(value))
        return build_number(&r->builder, value->type, 0);
    if (!node || !is_local_node(node) || facts_of(r, value)->depth == r->scope->depth ||
        r->rule_depth > 2 * MOST_RULE_DEPTH)
        return value;
    Node *copy = draft_like(&r->builder, node, node->operands.items, node->operands.count);
    node_add_result(r->builder.module, copy, value->type);
    return build_node(&r->builder, copy).items[0];
}

static Values admit_node(Rewriter *r, Node *node)
{
    for (int at = 0; at < node->operands.count; at++)
        node->operands.items[at] = localise(r, node_operand(node, at));
    if (r->rule_depth <= MOST_RULE_DEPTH) {
        Values results = apply_rules(r, node);
        if (results.count)
            return results;
    }
    const Node *equal = merge_node(r, node);
    if (equal)
        return equal->results;
    vec_push(r->builder.module->arena, &r->builder.region->nodes, node);
    FOR_EACH (result, node->results)
        facts_of(r, result)->depth = r->scope->depth;
    return node->results;
}

static Values intercept_node(Builder *builder, Node *node)
{
    Rewriter *r = (Rewriter *)builder;
    r->rule_depth++;
    Values results = admit_node(r, node);
    r->rule_depth--;
    return results;
}

static void substitute(Rewriter *r, Values values)
{
    for (int at = 0; at < values.count; at++) {
        Value *replacement = facts_of(r, values.items[at])->replacement;
        if (replacement)
            values.items[at] = replacement;
    }
}

static void rewrite_region(Rewriter *r, Region *region, bool is_scalar)
{
    Builder outer = r->builder;
    Scope scope = {r->scope, r->scope ? r->scope->depth + 1 : 0, is_scalar, {0}};
    Region source = *region;
    region->nodes = (Region){0}.nodes;
    r->scope = &scope;
    r->builder.region = region;
    FOR_EACH (parameter, region->parameters)
        facts_of(r, parameter)->depth = scope.depth;
    Values results = rewrite_nodes(r, source);
    for (int at = 0; at < results.count; at++)
        results.items[at] = localise(r, results.items[at]);
    r->scope = scope.outer;
    r->builder = outer;
}

static Values rewrite_node(Rewriter *r, Node *node)
{
    r->builder.location = node->location;
    substitute(r, node->operands);
    const Region *branch = node->op == OP_CASE ? chosen_branch(node) : NULL;
    if (branch)
        return rewrite_nodes(r, *branch);
    if (node->op == OP_WHILE && count_trips(node) == 1) {
        const Region *body = node->regions.items[1];
        FOR_EACH (carry, body->parameters)
            replace_value(r, carry, node_operand(node, carry_at));
        return rewrite_nodes(r, *body);
    }
    if (node->op == OP_WHILE)
        capture_unchanged_carries(r, node);
    FOR_EACH (region, node->regions)
        rewrite_region(r, region, r->scope->is_scalar || !is_control_flow(node));
    if (node->op == OP_CASE)
        forward_common_results(r, node);
    return build_node(&r->builder, node);
}

Values rewrite_nodes(Rewriter *r, Region source)
{
    FOR_EACH (node, source.nodes) {
        Values results = rewrite_node(r, node);
        FOR_EACH (result, results)
            if (!facts_of(r, node_result(node, result_at))->replacement)
                replace_value(r, node_result(node, result_at), result);
    }
    substitute(r, source.results);
    return source.results;
}

Status rewrite(Module *module, Region *body, const SimplifyOptions *options, Round *round,
               Error *error)
{
    Rewriter r = {.builder = {.module = module, .intercept = intercept_node},
                  .options = options,
                  .round = round,
                  .scratch = arena_child(module->arena),
                  .error = error};
    int *uses = NEW_ARRAY(r.scratch, int, module->value_count);
    count_uses(body, uses);
    for (int id = 0; id < module->value_count; id++)
        vec_push(r.scratch, &r.facts, (ValueFacts){.uses = uses[id]});
    rewrite_region(&r, body, false);
    arena_destroy(r.scratch);
    return r.status;
}
