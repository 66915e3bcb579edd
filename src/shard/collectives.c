#include "shard/collectives.h"

static int64_t chunk_count(Dims parts)
{
    int64_t count = 1;
    FOR_EACH (part, parts)
        count *= part;
    return count;
}

/* A tensor with each axis that is cut split in two, and the order that puts the parts outermost. */
typedef struct Cutting {
    Dims shape, order;
} Cutting;

static Cutting cutting_for(Dims chunk, Dims parts)
{
    Cutting cutting = {0};
    Dims inner = {0};
    FOR_EACH (extent, chunk) {
        if (parts.items[extent_at] > 1) {
            dims_push(&cutting.order, cutting.shape.count);
            dims_push(&cutting.shape, parts.items[extent_at]);
        }
        dims_push(&inner, cutting.shape.count);
        dims_push(&cutting.shape, extent);
    }
    FOR_EACH (axis, inner)
        dims_push(&cutting.order, axis);
    return cutting;
}

static bool is_outermost(Dims parts)
{
    return !parts.count || parts.items[0] == chunk_count(parts);
}

Value *build_chunks(Builder *b, Value *x, Dims parts)
{
    if (is_outermost(parts))
        return x;
    Dims chunk = type_dims(x->type);
    FOR_EACH (part, parts)
        chunk.items[part_at] /= part;
    Cutting cutting = cutting_for(chunk, parts);
    chunk.items[0] *= chunk_count(parts);
    return build_reshape(b, build_transpose(b, build_reshape(b, x, cutting.shape), cutting.order),
                         chunk);
}

Value *build_from_chunks(Builder *b, Value *chunks, Dims parts)
{
    if (is_outermost(parts))
        return chunks;
    Dims shape = type_dims(chunks->type), stored = {0};
    shape.items[0] /= chunk_count(parts);
    Cutting cutting = cutting_for(shape, parts);
    FOR_EACH (axis, cutting.order)
        dims_push(&stored, cutting.shape.items[axis]);
    FOR_EACH (part, parts)
        shape.items[part_at] *= part;
    Value *split =
        build_transpose(b, build_reshape(b, chunks, stored), dims_inverse(cutting.order));
    return build_reshape(b, split, shape);
}

static Region *region_applying(Builder *b, Op op, Element element)
{
    Builder inner = {b->module, NEW(b->module->arena, Region), b->location, NULL};
    Value *left = region_add_parameter(b->module, inner.region, type_scalar(element));
    Value *right = region_add_parameter(b->module, inner.region, type_scalar(element));
    vec_push(b->module->arena, &inner.region->results, build_binary(&inner, op, left, right));
    return inner.region;
}

static void set_attributes(Builder *b, Node *node, const Exchange *e)
{
    Op op = e->op;
    Key key = op == OP_COLLECTIVE_PERMUTE ? KEY_SOURCE_TARGET_PAIRS : KEY_REPLICA_GROUPS;
    draft_attr(b, node, attr_literal(key, e->devices));
    draft_attr(b, node, attr_int(KEY_CHANNEL_ID, 1));
    if (op == OP_ALL_GATHER || op == OP_ALL_REDUCE || op == OP_REDUCE_SCATTER)
        draft_attr(b, node, attr_int(KEY_USE_GLOBAL_DEVICE_IDS, 1));
    if (op == OP_COLLECTIVE_GATHER || op == OP_COLLECTIVE_SCATTER || op == OP_COLLECTIVE_REDUCE)
        draft_attr(b, node, attr_int(KEY_ROOT, e->root));
    if (op == OP_ALL_TO_ALL)
        draft_attr(b, node, attr_int(KEY_SPLIT_COUNT, chunk_count(e->cut)));
    if (op == OP_ALL_REDUCE || op == OP_REDUCE_SCATTER || op == OP_COLLECTIVE_REDUCE)
        vec_push(b->module->arena, &node->regions,
                 e->region ? e->region
                           : region_applying(b, e->combiner, node_operand(node, 0)->type.element));
}

static Value *build_flat(Builder *b, Value *x, const Exchange *e)
{
    Value *chunks = build_chunks(b, x, e->cut);
    Node *node = draft_node(b, e->op, &chunks, 1);
    set_attributes(b, node, e);
    Dims shape = type_dims(chunks->type);
    if (shape.count)
        shape.items[0] = shape.items[0] / chunk_count(e->cut) * chunk_count(e->joined);
    return build_from_chunks(b, build_result(b, node, x->type.element, shape), e->joined);
}

/* The same parts, of the tensor that `order` transposes, if they are then still in order. */
static bool untranspose(Dims *parts, Dims order)
{
    Dims given = *parts;
    int64_t last = -1;
    FOR_EACH (part, given) {
        parts->items[order.items[part_at]] = part;
        if (part > 1 && order.items[part_at] < last)
            return false;
        last = part > 1 ? order.items[part_at] : last;
    }
    return true;
}

Value *build_exchange(Builder *b, Value *x, Exchange exchange)
{
    while (x->node && x->node->op == OP_CONVERT &&
           type_equal(x->type, node_operand(x->node, 0)->type))
        x = node_operand(x->node, 0);
    if (!x->node || x->node->op != OP_TRANSPOSE)
        return build_flat(b, x, &exchange);
    /* Sending the tensor as it is stored saves writing out its transpose. */
    Dims order = node_dims(x->node, KEY_PERMUTATION);
    Exchange stored = exchange;
    if (!untranspose(&stored.cut, order) || !untranspose(&stored.joined, order) ||
        !is_outermost(stored.cut))
        return build_flat(b, x, &exchange);
    return build_transpose(b, build_flat(b, node_operand(x->node, 0), &stored), order);
}

Value *build_index(Builder *b, int64_t value)
{
    return build_integer(b, type_scalar(ELEMENT_I64), value);
}

Value *build_device(Builder *b)
{
    Node *node = draft_node(b, OP_PARTITION_ID, NULL, 0);
    return build_convert(b, build_result(b, node, ELEMENT_U32, (Dims){0}), ELEMENT_I64);
}

Value *build_partition(Builder *b, const Fleet *fleet)
{
    if (fleet->replicas == 1)
        return build_device(b);
    return build_binary(b, OP_REMAINDER, build_device(b), build_index(b, fleet->partitions));
}

Value *build_run(Builder *b, Value *x, int axis, Value *start, int64_t size)
{
    Value *starts[MAX_RANK];
    Dims sizes = type_dims(x->type);
    sizes.items[axis] = size;
    for (int d = 0; d < sizes.count; d++)
        starts[d] = d == axis ? start : build_index(b, 0);
    return build_dynamic_slice(b, x, starts, sizes);
}

Value *build_entry_of(Builder *b, const int *table, int count, Value *index)
{
    Arena *arena = b->module->arena;
    Type type = type_tensor(arena, ELEMENT_I32, 1, &(int64_t){count});
    Value *list = build_constant(b, literal_of(type, COPY_ARRAY(arena, table, count)));
    return build_convert(b, build_reshape(b, build_run(b, list, 0, index, 1), (Dims){0}),
                         ELEMENT_I64);
}

/* A device outside the mesh may take any position. */
static Value *build_position(Builder *b, const Fleet *fleet, const Mesh *mesh)
{
    if (mesh->is_plain)
        return build_partition(b, fleet);
    int *positions = NEW_ARRAY(fleet->arena, int, fleet->partitions);
    for (int position = 0; position < mesh->size; position++)
        positions[mesh->devices[position]] = position;
    return build_entry_of(b, positions, fleet->partitions, build_partition(b, fleet));
}

Value *build_coordinate(Builder *b, const Fleet *fleet, const Mesh *mesh, Digits digits,
                        int64_t scale)
{
    Value *sum = build_index(b, 0);
    /* Digits that follow each other are read as one, so the work is the same for any mesh size. */
    for (int at = digits.count - 1; at >= 0;) {
        int stride = mesh->strides[digits.items[at]], size = 1;
        for (; at >= 0 && mesh->strides[digits.items[at]] == stride * size; at--)
            size *= mesh->radices[digits.items[at]];
        Value *shifted =
            build_binary(b, OP_DIVIDE, build_position(b, fleet, mesh), build_index(b, stride));
        Value *run = build_binary(b, OP_REMAINDER, shifted, build_index(b, size));
        sum =
            build_binary(b, OP_ADD, sum, build_binary(b, OP_MULTIPLY, run, build_index(b, scale)));
        scale *= size;
    }
    return sum;
}

Value *build_nothing(Builder *b, Element element)
{
    Value *zero = build_number(b, type_scalar(element_part(element)), -0.0);
    return element_is(element, CLASS_COMPLEX) ? build_binary(b, OP_COMPLEX, zero, zero) : zero;
}

Value *build_masked(Builder *b, Value *x, int axis, Value *start, int64_t extent, Value *fill)
{
    Dims shape = type_dims(x->type);
    /* Without a sign, a place below zero is far beyond the end. */
    Element element = extent + shape.items[axis] < INT32_MAX / 4 ? ELEMENT_U32 : ELEMENT_U64;
    Value *first = build_fill(b, build_convert(b, start, element), shape);
    Value *place = build_binary(b, OP_ADD, build_iota(b, element, shape, axis), first);
    Value *is_inside = build_compare(b, DIRECTION_LT, place, build_integer(b, place->type, extent));
    return build_select(b, is_inside, x, fill->type.rank ? fill : build_fill(b, fill, shape));
}
