/* Reads and writes at computed places along a split axis. Every device sees every index, counts it
 * from the start of its own part, and serves it if it falls inside. */
#include "shard/partitioner.h"

static Value *like(Builder *b, Value *scalar, const Value *model)
{
    return build_fill(b, build_convert(b, scalar, model->type.element), type_dims(model->type));
}

/* Wide enough for any place on the axis, and signed. */
static Value *widened(Builder *b, Value *indices, const Factor *factor)
{
    bool fits = indices->type.element == ELEMENT_I32 && factor->size < INT32_MAX / 2;
    return fits ? indices : build_convert(b, indices, ELEMENT_I64);
}

/* A scatter drops an index that is out of range, here or anywhere; the others clamp it. */
static Value *shifted(Share *share, int factor, Value *index)
{
    Builder *b = &share->p->builder;
    const Factor *f = &share->division->rule.factors.items[factor];
    int64_t held = node_operand(share->node, 0)->type.dims[f->axis];
    Value *start = like(b, share_start(share, factor, held), index);
    if (share->node->op == OP_SCATTER)
        return build_binary(b, OP_SUBTRACT, index, start);
    Value *zero = build_integer(b, index->type, 0);
    index = build_binary(b, OP_MINIMUM, build_binary(b, OP_MAXIMUM, index, zero),
                         build_integer(b, index->type, f->size - 1));
    index = build_binary(b, OP_SUBTRACT, index, start);
    Value *is_inside =
        build_binary(b, OP_AND, build_compare(b, DIRECTION_GE, index, zero),
                     build_compare(b, DIRECTION_LT, index, build_integer(b, index->type, held)));
    share->is_served =
        share->is_served ? build_binary(b, OP_AND, share->is_served, is_inside) : is_inside;
    return index;
}

static void shift_index_vectors(Share *share, int factor, Value **indices)
{
    Builder *b = &share->p->builder;
    const Factor *f = &share->division->rule.factors.items[factor];
    Value *all = widened(b, *indices, f);
    int axis = (int)node_int(share->node, KEY_INDEX_VECTOR_DIM);
    draft_attr(b, share->node, attr_int(KEY_INDICES_ARE_SORTED, 0));
    if (axis == all->type.rank) {
        *indices = shifted(share, factor, all);
        return;
    }
    int count = (int)all->type.dims[axis];
    Dims shape = type_dims(all->type);
    shape.items[axis] = 1;
    Value *components[MAX_RANK];
    for (int at = 0; at < count; at++) {
        Value *component = build_entry(b, all, axis, at);
        components[at] = build_reshape(
            b, at == f->component ? shifted(share, factor, component) : component, shape);
    }
    *indices = build_concatenate(b, components, count, axis);
}

/* The run that a slice asks for, with nothing in the places that this device does not have. */
static void serve_run(Share *share, int factor, Value *start)
{
    Builder *b = &share->p->builder;
    const Factor *f = &share->division->rule.factors.items[factor];
    Value *x = node_operand(share->node, 0);
    int64_t size = node_result(share->division->node, 0)->type.dims[f->axis];
    Dims none = dims_filled(x->type.rank, 0), margin = none;
    margin.items[f->axis] = size;
    start = build_binary(b, OP_MINIMUM, build_binary(b, OP_MAXIMUM, start, build_index(b, 0)),
                         build_index(b, f->size - size));
    start = build_binary(b, OP_SUBTRACT, build_binary(b, OP_ADD, start, build_index(b, size)),
                         share_start(share, factor, x->type.dims[f->axis]));
    Value *padded = build_pad(b, x, build_nothing(b, x->type.element), margin, margin, none);
    share->node->operands.items[0] = build_run(b, padded, f->axis, start, size);
}

void shift_indices(Share *share, int factor)
{
    Builder *b = &share->p->builder;
    Node *node = share->node;
    Value **operands = node->operands.items;
    int axis = share->division->rule.factors.items[factor].axis;
    if (node->op == OP_SLICE) {
        Dims starts = node_dims(node, KEY_START_INDICES);
        serve_run(share, factor, build_index(b, starts.items[axis]));
        starts.items[axis] = 0;
        draft_dims(b, node, KEY_START_INDICES, starts);
    } else if (node->op == OP_DYNAMIC_SLICE) {
        serve_run(share, factor, build_convert(b, operands[1 + axis], ELEMENT_I64));
    } else if (node->op == OP_DYNAMIC_UPDATE_SLICE) {
        for (int at = 2; at < node->operands.count; at++)
            operands[at] = build_convert(b, operands[at], ELEMENT_I64);
        operands[2 + axis] = shifted(share, factor, operands[2 + axis]);
    } else {
        shift_index_vectors(share, factor, &operands[node->operands.count / 2]);
    }
}

Value *drop_unserved(const Share *share, Value *result)
{
    Builder *b = &share->p->builder;
    const Node *node = share->node;
    Dims shape = type_dims(result->type), index_axes = {0};
    for (int d = 0; node->op == OP_GATHER && d < shape.count; d++)
        if (ints_find(node_ints(node, KEY_OFFSET_DIMS), d) < 0)
            dims_push(&index_axes, d);
    /* An update that is for another device writes back what was there. */
    Value *other =
        node->op == OP_DYNAMIC_UPDATE_SLICE
            ? build_dynamic_slice(b, node_operand(node, 0), node->operands.items + 2, shape)
            : build_fill(b, build_nothing(b, result->type.element), shape);
    return build_select(b, build_broadcast(b, share->is_served, shape, index_axes), result, other);
}
