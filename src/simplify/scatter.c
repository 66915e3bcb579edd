/* Many additions into a small array would keep one thread busy. So each share of them is added into
 * a copy of its own, and the copies are summed. The number of shares follows from the shapes. */
#include "simplify/rewriter.h"

enum { LEAST_SHARED_UPDATES = 1 << 17, MOST_SHARES = 16, LEAST_UPDATES_PER_ELEMENT = 8 };

static Dims shifted_from(Dims axes, int64_t first)
{
    for (int d = 0; d < axes.count; d++)
        axes.items[d] += axes.items[d] >= first;
    return axes;
}

/* `shape` with an axis of `extent` before `axis`. */
static Dims with_axis(Dims shape, int axis, int64_t extent)
{
    Dims wider = {0};
    FOR_EACH (own, shape) {
        if (own_at == axis)
            dims_push(&wider, extent);
        dims_push(&wider, own);
    }
    return wider;
}

static Value *cut_into_shares(Builder *b, Value *x, int axis, int64_t shares)
{
    Dims shape = shape_of(x);
    shape.items[axis] /= shares;
    return build_reshape(b, x, with_axis(shape, axis, shares));
}

static bool may_share(const Node *node)
{
    Type type = only_result(node)->type;
    bool is_wide_float = type.element == ELEMENT_F32 || type.element == ELEMENT_F64;
    FOR_EACH (operand, node->operands)
        if (!operand->type.rank || operand->type.rank == MAX_RANK)
            return false;
    return node->results.count == 1 && reduces_by(node, OP_ADD) &&
           (is_wide_float || element_is(type.element, CLASS_INTEGER)) &&
           node_operand(node, 0)->type.element == type.element &&
           !node_ints(node, KEY_INPUT_BATCHING_DIMS).count &&
           node_int(node, KEY_INDEX_VECTOR_DIM) > 0 &&
           type_count(node_operand(node, 2)->type) >= LEAST_SHARED_UPDATES;
}

Value *share_out_scatter(Builder *b, const Node *node)
{
    if (!may_share(node))
        return NULL;
    Value *x = node_operand(node, 0), *indices = node_operand(node, 1),
          *updates = node_operand(node, 2);
    int64_t shares = MOST_SHARES;
    while (shares > 1 &&
           (indices->type.dims[0] % shares ||
            shares * type_count(x->type) > type_count(updates->type) / LEAST_UPDATES_PER_ELEMENT))
        shares--;
    if (shares == 1)
        return NULL;
    Dims window = node_dims(node, KEY_UPDATE_WINDOW_DIMS),
         shape = with_axis(shape_of(x), 0, shares);
    int axis = 0;
    while (ints_find(dims_ints(&window), axis) >= 0)
        axis++;
    Value *zero = build_number(b, (Type){.element = x->type.element}, -0.0);
    Value *operands[] = {build_fill(b, zero, shape), cut_into_shares(b, indices, 0, shares),
                         cut_into_shares(b, updates, axis, shares)};
    Node *batched = draft_like(b, node, operands, COUNT_OF(operands));
    draft_dims(b, batched, KEY_UPDATE_WINDOW_DIMS, shifted_from(window, axis));
    draft_dims(b, batched, KEY_INSERTED_WINDOW_DIMS,
               shifted_from(node_dims(node, KEY_INSERTED_WINDOW_DIMS), 0));
    draft_dims(b, batched, KEY_SCATTER_DIMS_TO_OPERAND_DIMS,
               shifted_from(node_dims(node, KEY_SCATTER_DIMS_TO_OPERAND_DIMS), 0));
    draft_dims(b, batched, KEY_INPUT_BATCHING_DIMS, dims_range(0, 1));
    draft_dims(b, batched, KEY_SCATTER_INDICES_BATCHING_DIMS, dims_range(0, 1));
    draft_attr(b, batched,
               attr_int(KEY_INDEX_VECTOR_DIM, node_int(node, KEY_INDEX_VECTOR_DIM) + 1));
    Value *copies = build_result(b, batched, x->type.element, shape);
    return build_binary(b, OP_ADD, x, build_sum(b, copies, zero, dims_range(0, 1)));
}
