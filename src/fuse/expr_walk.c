/* Rewriting and searching expressions. */
#include "fuse/expr.h"

static const Index *rewrite_data(void *context, const Index *variable)
{
    Rewriter *rewriter = context;
    if (!variable->source)
        return variable;
    return expr_as_index(rewriter->pool, expr_rewrite(rewriter, variable->source), variable->max);
}

static bool is_data(void *context, const Index *variable)
{
    (void)context;
    return variable->source;
}

bool index_has_data(const Index *index)
{
    return index_any_variable(index, is_data, NULL);
}

const Index *expr_rewrite_index(Rewriter *rewriter, const Index *index)
{
    if (index_has_data(index))
        index = index_substitute(&rewriter->pool->indices, index, rewrite_data, rewriter);
    return rewriter->index ? rewriter->index(rewriter->context, index) : index;
}

static const Expr *rewrite_node(Rewriter *rewriter, const Expr *expr)
{
    ExprPool *pool = rewriter->pool;
    switch (expr->kind) {
    case EXPR_CONSTANT: return expr_constant(pool, expr->element, expr->bits);
    case EXPR_PARAMETER: return expr_parameter(pool, expr->element, (int)expr->bits);
    case EXPR_INDEX:
        return expr_index(pool, expr->element, expr_rewrite_index(rewriter, expr->index));
    case EXPR_READ: {
        const Index *position = expr_rewrite_index(rewriter, expr->index);
        const Expr *replaced =
            rewriter->read ? rewriter->read(rewriter->context, expr->tensor, position) : NULL;
        return replaced ? replaced : expr_read(pool, expr->tensor, position);
    }
    case EXPR_GUARD: {
        const Index *test = index_test(&pool->indices, expr_rewrite_index(rewriter, expr->index));
        if (index_is_constant(test))
            return expr_rewrite(rewriter, expr->args[test->constant < 0]);
        const Expr *inside = expr_rewrite(rewriter, expr->args[0]);
        return expr_guard(pool, test, inside, expr_rewrite(rewriter, expr->args[1]));
    }
    case EXPR_APPLY: break;
    }
    const Expr *args[3] = {0};
    for (int a = 0; a < 3 && expr->args[a]; a++)
        args[a] = expr_rewrite(rewriter, expr->args[a]);
    return expr_apply(pool, expr->op, expr->element, args);
}

const Expr *expr_rewrite(Rewriter *rewriter, const Expr *expr)
{
    const Expr *result = map_get(&rewriter->done, expr);
    if (!result) {
        result = rewrite_node(rewriter, expr);
        map_set(rewriter->pool->indices.arena, &rewriter->done, expr, result);
    }
    return result;
}

static bool collect_data(void *set, const Index *variable)
{
    if (variable->source)
        expr_collect(set, variable->source);
    return false;
}

void expr_collect_index(ExprSet *set, const Index *index)
{
    index_any_variable(index, collect_data, set);
}

void expr_collect(ExprSet *set, const Expr *expr)
{
    if (map_get(&set->seen, expr))
        return;
    map_set(set->arena, &set->seen, expr, expr);
    if (expr->index)
        expr_collect_index(set, expr->index);
    for (int a = 0; a < 3 && expr->args[a]; a++)
        expr_collect(set, expr->args[a]);
    vec_push(set->arena, &set->nodes, expr);
}

Exprs expr_parts(Arena *arena, const Expr *expr)
{
    ExprSet all = {.arena = arena};
    expr_collect(&all, expr);
    return all.nodes;
}

bool index_depends(Arena *arena, const Index *index, const Index *variable)
{
    if (index_uses(index, variable))
        return true;
    ExprSet data = {.arena = arena};
    expr_collect_index(&data, index);
    FOR_EACH (node, data.nodes)
        if (node->index && index_uses(node->index, variable))
            return true;
    return false;
}
