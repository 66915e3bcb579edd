#include "fuse/combiner.h"

#include <math.h>

enum { MOST_COMBINER_NODES = 256 };

bool applies_in_kernels(const Node *node)
{
    if (!op_has(node->op, TRAIT_ELEMENTWISE))
        return false;
    return scalar_op_supported(node->op, vec_last(node->operands)->type.element);
}

static bool is_held_scalar(const Value *value)
{
    return value->type.rank == 0 && scalar_element_supported(value->type.element);
}

static bool is_local(const Region *region, const Value *value)
{
    if (!is_held_scalar(value))
        return false;
    if (!value->node)
        return value->index < region->parameters.count &&
               region->parameters.items[value->index] == value;
    FOR_EACH (node, region->nodes)
        if (node == value->node)
            return true;
    return value_literal(value);
}

bool combiner_supported(const Region *region)
{
    if (region->nodes.count > MOST_COMBINER_NODES)
        return false;
    FOR_EACH (node, region->nodes) {
        if (node->op != OP_CONSTANT && node->op != OP_BITCAST_CONVERT && !applies_in_kernels(node))
            return false;
        FOR_EACH (operand, node->operands)
            if (!is_local(region, operand))
                return false;
    }
    FOR_EACH (result, region->results)
        if (!is_local(region, result))
            return false;
    return true;
}

static const Expr *scalar_of(ExprPool *pool, const PointerMap *known, const Value *value)
{
    Element element = value->type.element;
    const Literal *literal = value_literal(value);
    if (literal)
        return expr_constant(pool, element, load_bits(element, literal->data));
    return value->node ? map_get(known, value) : expr_parameter(pool, element, value->index);
}

Combiner combiner_of(ExprPool *pool, const Region *region)
{
    Arena *arena = pool->indices.arena;
    PointerMap known = {0};
    FOR_EACH (node, region->nodes) {
        if (node->op == OP_CONSTANT)
            continue;
        const Expr *args[3] = {0};
        FOR_EACH (operand, node->operands)
            args[operand_at] = scalar_of(pool, &known, operand);
        const Value *result = node_result(node, 0);
        map_set(arena, &known, result,
                expr_apply(pool, scalar_op_of(node), result->type.element, args));
    }
    Combiner combiner = {0};
    FOR_EACH (result, region->results)
        vec_push(arena, &combiner.results, scalar_of(pool, &known, result));
    return combiner;
}

static const Expr *identity_of(ExprPool *pool, Op op, Element element)
{
    if (element_is(element, CLASS_FLOAT)) {
        double extreme = op == OP_MAXIMUM ? -INFINITY : INFINITY;
        return expr_float(pool, element, op == OP_ADD ? -0.0 : op == OP_MULTIPLY ? 1 : extreme);
    }
    uint64_t sign =
        element_is(element, CLASS_SIGNED) ? UINT64_C(1) << (element_bits(element) - 1) : 0;
    switch (op) {
    case OP_MULTIPLY: return expr_integer(pool, element, 1);
    case OP_AND: return expr_integer(pool, element, -1);
    case OP_MAXIMUM: return expr_integer(pool, element, (int64_t)sign);
    case OP_MINIMUM: return expr_integer(pool, element, (int64_t)(sign - 1));
    default: return expr_integer(pool, element, 0);
    }
}

Combiner combiner_of_op(ExprPool *pool, Op op, Element element)
{
    bool is_float = element_is(element, CLASS_FLOAT);
    if (is_float && element != ELEMENT_F64)
        element = ELEMENT_F32;
    Combiner combiner = {.rounds = is_float && (op == OP_ADD || op == OP_MULTIPLY)};
    const Expr *running = expr_parameter(pool, element, 0),
               *next = expr_parameter(pool, element, 1);
    vec_push(pool->indices.arena, &combiner.results, expr_binary(pool, op, running, next));
    vec_push(pool->indices.arena, &combiner.identities, identity_of(pool, op, element));
    return combiner;
}

/* Equal up to the order of commuting operands. */
static bool matches(const Expr *a, const Expr *b)
{
    if (a == b)
        return true;
    if (!a || !b || a->kind != EXPR_APPLY || b->kind != EXPR_APPLY ||
        !scalar_op_equal(a->op, b->op))
        return false;
    if (matches(a->args[0], b->args[0]) && matches(a->args[1], b->args[1]))
        return matches(a->args[2], b->args[2]);
    bool commutes = op_has(a->op.op, TRAIT_COMMUTES) ||
                    (a->op.op == OP_COMPARE && a->op.direction == DIRECTION_EQ);
    return commutes && matches(a->args[0], b->args[1]) && matches(a->args[1], b->args[0]);
}

static bool counts_along_reduction(const Node *node)
{
    Ints dimensions = node_ints(node, KEY_DIMENSIONS);
    const Node *source = node_operand(node, 1)->node;
    if (source && source->op == OP_BROADCAST_IN_DIM && node_operand(source, 0)->type.rank == 1) {
        const Node *inner = node_operand(source, 0)->node;
        return dimensions.count == 1 && inner && inner->op == OP_IOTA &&
               node_int_at(source, KEY_BROADCAST_DIMENSIONS, 0, 0) == dimensions.items[0];
    }
    return dimensions.count == 1 && source && source->op == OP_IOTA &&
           node_int(source, KEY_IOTA_DIMENSION) == dimensions.items[0];
}

/* JAX's argmax keeps the earlier of two NaNs by position in the chain. Comparing their indices
 * instead gives the same answer in any order. */
static bool commute_arg_extremum(ExprPool *pool, const Node *node, Direction better,
                                 Combiner *combiner)
{
    Element value = combiner->results.items[0]->element,
            index = combiner->results.items[1]->element;
    const Expr *a = expr_parameter(pool, value, 0), *a_index = expr_parameter(pool, index, 1);
    const Expr *b = expr_parameter(pool, value, 2), *b_index = expr_parameter(pool, index, 3);
    const Expr *beats = expr_compare(pool, better, a, b),
               *ties = expr_compare(pool, DIRECTION_EQ, a, b);
    const Expr *is_nan = expr_compare(pool, DIRECTION_NE, a, a);
    const Expr *is_earlier = expr_compare(pool, DIRECTION_LT, a_index, b_index);
    const Expr *wins = expr_binary(pool, OP_OR, beats, is_nan);
    bool is_float = element_is(value, CLASS_FLOAT);
    if (!is_float && !matches(combiner->results.items[0], expr_select(pool, wins, a, b)))
        wins = beats;
    const Expr *stays = expr_binary(pool, OP_OR, wins, expr_binary(pool, OP_AND, ties, is_earlier));
    if (!matches(combiner->results.items[0], expr_select(pool, wins, a, b)) ||
        !matches(combiner->results.items[1], expr_select(pool, stays, a_index, b_index)) ||
        !counts_along_reduction(node))
        return false;
    if (is_float) {
        const Expr *outranks =
            expr_binary(pool, OP_OR, expr_compare(pool, DIRECTION_EQ, b, b), is_earlier);
        wins = expr_binary(pool, OP_OR, beats, expr_binary(pool, OP_AND, is_nan, outranks));
        stays = expr_binary(pool, OP_OR, wins, expr_binary(pool, OP_AND, ties, is_earlier));
    }
    combiner->results.items[0] = expr_select(pool, stays, a, b);
    combiner->results.items[1] = expr_select(pool, stays, a_index, b_index);
    return true;
}

Combiner combiner_of_reduce(ExprPool *pool, const Node *node)
{
    Combiner combiner = combiner_of(pool, node->regions.items[0]);
    ENSURE(pool->indices.arena, combiner.results.count > 0);
    const Expr *first = combiner.results.items[0];
    if (combiner.results.count == 1 && first->kind == EXPR_APPLY &&
        op_has(first->op.op, TRAIT_COMMUTES)) {
        const Expr *running = expr_parameter(pool, first->element, 0);
        const Expr *next = expr_parameter(pool, first->element, 1);
        if (matches(first, expr_binary(pool, first->op.op, running, next)))
            return combiner_of_op(pool, first->op.op, first->element);
    }
    if (combiner.results.count != 2 || !value_literal(node_operand(node, 2)) ||
        !value_literal(node_operand(node, 3)))
        return combiner;
    if (commute_arg_extremum(pool, node, DIRECTION_GT, &combiner) ||
        commute_arg_extremum(pool, node, DIRECTION_LT, &combiner)) {
        /* Picking an extremum is idempotent, so the initial pair may take part any number of times.
         */
        FOR_EACH (result, combiner.results) {
            const Expr *initial = scalar_of(pool, NULL, node_operand(node, 2 + result_at));
            vec_push(pool->indices.arena, &combiner.identities,
                     expr_convert(pool, result->element, initial));
        }
    }
    return combiner;
}

const Expr *combiner_apply(ExprPool *pool, const Combiner *combiner, int result,
                           const Expr *const *arguments)
{
    Rewriter rewriter = {.pool = pool};
    int count = combiner->results.count;
    for (int p = 0; p < 2 * count; p++) {
        Element element = combiner->results.items[p % count]->element;
        map_set(pool->indices.arena, &rewriter.done, expr_parameter(pool, element, p),
                expr_convert(pool, element, arguments[p]));
    }
    return expr_rewrite(&rewriter, combiner->results.items[result]);
}
