/* Cumulative windows, as an ordered reduction whose running value is written out at each step. */
#include "fuse/combiner.h"
#include "fuse/expand.h"

#include <math.h>

/* A longer f32 sum runs in f64, so that its error does not grow with its length. */
enum { LONGEST_NARROW_SUM = 256 };

/* The one axis along which each window reaches back to the start, or on to the end; else -1. */
static int cumulative_axis(const Node *node)
{
    Type type = node_operand(node, 0)->type;
    int found = -1;
    for (int d = 0; d < type.rank; d++) {
        int64_t reach = node_int_at(node, KEY_WINDOW_DIMENSIONS, d, 1) - 1;
        int64_t low = node_int_at(node, KEY_PADDING, 2 * d, 0),
                high = node_int_at(node, KEY_PADDING, 2 * d + 1, 0);
        bool is_dense = node_int_at(node, KEY_WINDOW_STRIDES, d, 1) == 1 &&
                        node_int_at(node, KEY_BASE_DILATIONS, d, 1) == 1 &&
                        node_int_at(node, KEY_WINDOW_DILATIONS, d, 1) == 1;
        if (!is_dense || (low && high) || low + high != reach ||
            (reach && (found >= 0 || reach != type.dims[d] - 1)))
            return -1;
        found = reach ? d : found;
    }
    return found;
}

/* Windows hold different amounts of padding, which must therefore count for nothing. */
static bool absorbs_padding(const Node *node)
{
    const Literal *initial = value_literal(node_operand(node, 1));
    const Node *last = node->regions.items[0]->results.items[0]->node;
    if (!initial || !last)
        return false;
    Element element = initial->type.element;
    double value = element_is(element, CLASS_FLOAT) ? load_float(element, initial->data)
                                                    : (double)load_integer(element, initial->data);
    if (node->regions.items[0]->nodes.count > 1)
        return isinf(value); /* as in log-add-exp */
    if (last->op == OP_ADD || last->op == OP_XOR || last->op == OP_MULTIPLY)
        return value == (last->op == OP_MULTIPLY);
    return op_has(last->op, TRAIT_COMMUTES);
}

bool is_scan(const Node *node)
{
    return node->results.count == 1 &&
           node_result(node, 0)->type.element == node_operand(node, 0)->type.element &&
           cumulative_axis(node) >= 0 && combiner_supported(node->regions.items[0]) &&
           absorbs_padding(node);
}

void define_scan(Expander *expander, Anchor *anchor)
{
    Fuser *fuser = expander->fuser;
    ExprPool *pool = fuser->pool;
    const Node *node = anchor->node;
    Type type = node_operand(node, 0)->type;
    int axis = cumulative_axis(node);
    for (int d = 0; d < type.rank; d++)
        space_extend(&anchor->space, type.dims[d], d == axis);
    Coordinates at;
    range_over(fuser, anchor, type.rank, type.dims, at);

    Definition *definition = &anchor->definition;
    definition->kind = DEFINE_REDUCE;
    definition->is_running = true;
    definition->combiner = combiner_of(pool, node->regions.items[0]);
    Combiner usual = combiner_of_reduce(pool, node);
    if (type.element == ELEMENT_F32 && usual.rounds && usual.results.items[0]->op.op == OP_ADD &&
        type.dims[axis] > LONGEST_NARROW_SUM)
        definition->combiner.results = combiner_of_op(pool, OP_ADD, ELEMENT_F64).results;
    Element element = definition->combiner.results.items[0]->element;
    if (node_int_at(node, KEY_PADDING, 2 * axis + 1, 0)) {
        at[axis] = index_affine(&pool->indices, at[axis], -1, type.dims[axis] - 1);
        const Expr *swapped[] = {expr_parameter(pool, element, 1),
                                 expr_parameter(pool, element, 0)};
        definition->combiner.results.items[0] =
            combiner_apply(pool, &definition->combiner, 0, swapped);
    }
    definition->target = index_flatten(&pool->indices, type.rank, type.dims, at);
    vec_push(fuser->arena, &definition->values,
             expr_convert(pool, element, expand(expander, node_operand(node, 0), at)));
    vec_push(fuser->arena, &definition->initials,
             expr_convert(pool, element, expand(expander, node_operand(node, 1), at)));
}
