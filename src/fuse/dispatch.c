/* What a collective sends is often a view that puts the chunks outermost. A product or a reduction
 * makes its elements in an order of its own, so such a view follows that order, and writes each
 * element to its place in the chunks. It can then be the producer's epilogue, and not a copy. */
#include "fuse/expand.h"
#include "fuse/group.h"

enum { MOST_VIEWS = 4, SHORTEST_RUN = 8 };

static bool is_recomputed_view(const Fuser *fuser, const Value *value)
{
    return value->node && !fuser->values[value->id].is_boundary &&
           (value->node->op == OP_RESHAPE || value->node->op == OP_TRANSPOSE);
}

static bool keeps_runs(const Node *view)
{
    Type type = node_result(view, 0)->type;
    int last = type.rank - 1;
    return view->op == OP_RESHAPE || (view->op == OP_TRANSPOSE && last >= 0 &&
                                      node_int_at(view, KEY_PERMUTATION, last, -1) == last &&
                                      type.dims[last] >= SHORTEST_RUN);
}

/* Where the element at `position` of a view's operand lies in its result. */
static const Index *through_view(IndexPool *pool, const Node *view, const Index *position)
{
    if (view->op == OP_RESHAPE)
        return position;
    Type from = node_operand(view, 0)->type, to = node_result(view, 0)->type;
    Coordinates at, moved;
    index_unflatten(pool, from.rank, from.dims, position, at);
    for (int d = 0; d < to.rank; d++)
        moved[d] = at[node_int_at(view, KEY_PERMUTATION, d, d)];
    return index_flatten(pool, to.rank, to.dims, moved);
}

static bool finishes_a_sum(Fuser *fuser, const Expr *value, const Index *position)
{
    ExprSet all = {.arena = fuser->arena};
    expr_collect(&all, value);
    FOR_EACH (expr, all.nodes) {
        const Anchor *writer = expr->kind == EXPR_READ && expr->index == position
                                   ? fuser->values[expr->tensor->value->id].anchor
                                   : NULL;
        if (writer && (writer->group->role == ROLE_MATMUL || writer->role == ROLE_REDUCE))
            return true;
    }
    return false;
}

bool define_dispatch(Expander *expander, Anchor *anchor)
{
    Fuser *fuser = expander->fuser;
    if (!fuser->values[node_result(anchor->node, 0)->id].is_sent || !keeps_runs(anchor->node))
        return false;
    const Node *views[MOST_VIEWS] = {anchor->node};
    int count = 1;
    const Value *source = node_operand(anchor->node, 0);
    while (count < MOST_VIEWS && is_recomputed_view(fuser, source) && keeps_runs(source->node)) {
        views[count++] = source->node;
        source = node_operand(source->node, 0);
    }
    Coordinates at;
    range_over(fuser, anchor, source->type.rank, source->type.dims, at);
    const Index *target = anchor->position;
    for (int v = count - 1; v >= 0; v--)
        target = through_view(&fuser->pool->indices, views[v], target);
    Expander trial = {.fuser = fuser};
    const Expr *value = expand(&trial, source, at);
    if (target == anchor->position || !finishes_a_sum(fuser, value, anchor->position))
        return false;
    *expander = trial;
    for (int v = count - 1; v > 0; v--)
        vec_push(fuser->arena, &expander->nodes, views[v]);
    vec_push(fuser->arena, &anchor->definition.values, value);
    anchor->definition.target = target;
    return true;
}
