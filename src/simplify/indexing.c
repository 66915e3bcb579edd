/* Gathers and scatters that need no search: those with one window in each slice of the operand. */
#include "ir/window_keys.h"
#include "simplify/rewriter.h"

/* A scatter becomes a pass over its whole operand if it updates at least this share of it. */
enum { LEAST_SHARE_UPDATED = 4 };

typedef struct Access {
    const Node *node;
    const WindowKeys *keys;
    Value *indices;
    int vector_axis;
    Dims window;       /* its extent along each axis of the operand */
    Dims batch_places; /* the operand's axis for each other axis of the indices, or -1 */
    Dims piece_places; /* the same for each axis of the updates, or of a gather's result */
    int64_t batch_count, windows_per_slice;
} Access;

static Access access_of(const Node *node, const WindowKeys *keys, Value *indices, Type pieces)
{
    int rank = node_operand(node, 0)->type.rank;
    Access access = {node,
                     keys,
                     indices,
                     (int)node_int(node, KEY_INDEX_VECTOR_DIM),
                     dims_filled(rank, 1),
                     .batch_count = 1,
                     .windows_per_slice = 1};
    for (int d = 0; d < indices->type.rank; d++) {
        if (d == access.vector_axis)
            continue;
        int pair = ints_find(node_ints(node, keys->indices_batching), d);
        dims_push(&access.batch_places,
                  pair < 0 ? -1 : node_int_at(node, keys->operand_batching, pair, 0));
        *(pair < 0 ? &access.windows_per_slice : &access.batch_count) *= indices->type.dims[d];
    }
    Dims window_axes = axes_in(~axis_set(node_dims(node, keys->collapsed)) &
                               ~axis_set(node_dims(node, keys->operand_batching)));
    for (int d = 0, batch = 0; d < pieces.rank; d++) {
        int within = ints_find(node_ints(node, keys->window), d);
        if (within >= 0)
            access.window.items[window_axes.items[within]] = pieces.dims[d];
        dims_push(&access.piece_places,
                  within >= 0 ? window_axes.items[within] : access.batch_places.items[batch++]);
    }
    return access;
}

/* The start along an axis of the operand, for each window; NULL if it is always 0. */
static Value *start_along(Builder *b, const Access *access, int axis)
{
    int component = ints_find(node_ints(access->node, access->keys->index_map), axis);
    if (component < 0)
        return NULL;
    if (access->vector_axis == access->indices->type.rank)
        return access->indices;
    return build_entry(b, access->indices, access->vector_axis, component);
}

/* For an access with a single window. */
static void scalar_starts(Builder *b, const Access *access, Value **starts)
{
    for (int d = 0; d < access->window.count; d++) {
        Value *start = start_along(b, access, d);
        starts[d] = start ? build_reshape(b, start, (Dims){0})
                          : build_integer(b, type_scalar(access->indices->type.element), 0);
    }
}

/* Index vectors with no component get one that is 0, so that no operand is empty. */
static Values with_zero_indices(Builder *b, const Access *access, int indices_at)
{
    const Node *node = access->node;
    AxisSet batching = axis_set(node_dims(node, access->keys->operand_batching));
    Dims candidates = dims_at(dims_range(0, access->window.count), ~batching);
    if (!is_empty(access->indices->type) || !candidates.count)
        return (Values){0};
    Dims shape = shape_of(access->indices);
    shape.items[access->vector_axis] = 1;
    Node *copy = draft_like(b, node, node->operands.items, node->operands.count);
    copy->operands.items[indices_at] =
        build_fill(b, build_integer(b, type_scalar(ELEMENT_I32), 0), shape);
    draft_dims(b, copy, access->keys->index_map, dims_filled(1, candidates.items[0]));
    FOR_EACH (result, node->results)
        node_add_result(b->module, copy, result->type);
    return build_node(b, copy);
}

Value *simplify_gather(Rewriter *r, Node *node)
{
    Builder *b = &r->builder;
    Value *x = node_operand(node, 0);
    Type type = only_result(node)->type;
    if (is_empty(x->type))
        return build_number(b, type, 0);
    if (splat_element(x))
        return build_splat(b, type, splat_element(x));
    Access access = access_of(node, &gather_keys, node_operand(node, 1), type);
    if (access.batch_count > 1 || access.windows_per_slice > 1) {
        Values results = with_zero_indices(b, &access, 1);
        return results.count ? results.items[0] : NULL;
    }
    Value *starts[MAX_RANK];
    scalar_starts(b, &access, starts);
    return build_reshape(b, build_dynamic_slice(b, x, starts, access.window), type_dims(type));
}

/* Lays the axes of `x` along `places` of `shape`. Those with no place have extent 1. */
static Value *spread(Builder *b, Value *x, Dims places, Dims shape)
{
    AxisSet wide = wide_axes(x->type);
    return build_broadcast(b, keep_axes(b, x, wide), shape, dims_at(places, wide));
}

/* In an element that can also count to `extent`. A ui64 beyond i64 turns negative, so stays out. */
static Value *widen_index(Builder *b, Value *index, int64_t extent)
{
    bool is_narrow = converts_exactly(index->type.element, ELEMENT_I32) && extent <= INT32_MAX;
    return build_convert(b, index, is_narrow ? ELEMENT_I32 : ELEMENT_I64);
}

static Value *combine(Rewriter *r, const Node *scatter, Value *old, Value *update)
{
    Value *arguments[] = {old, update};
    return apply_region(r, scatter->regions.items[0], arguments, shape_of(old)).items[0];
}

/* Whether comparing positions with the indices tells which elements are updated. */
static bool fits_mask(const Access *access, Type type)
{
    const Node *node = access->node;
    for (int d = 0; d < type.rank; d++) {
        bool is_indexed = ints_find(node_ints(node, access->keys->index_map), d) >= 0;
        bool is_batch = ints_find(node_ints(node, access->keys->operand_batching), d) >= 0;
        int64_t size = access->window.items[d];
        if (!is_batch && size != type.dims[d] && !(is_indexed && size == 1))
            return false;
    }
    return true;
}

static Value *scatter_by_mask(Rewriter *r, const Access *access, Value *x, Value *updates)
{
    Builder *b = &r->builder;
    Dims shape = shape_of(x);
    Value *mask = build_integer(b, type_with_element(x->type, ELEMENT_BOOL), 1);
    FOR_EACH (extent, shape) {
        Value *start = start_along(b, access, extent_at);
        if (!start)
            continue;
        start = spread(b, widen_index(b, start, extent), access->batch_places, shape);
        Value *wanted = access->window.items[extent_at] == extent
                            ? build_integer(b, start->type, 0)
                            : build_iota(b, start->type.element, shape, extent_at);
        mask = build_binary(b, OP_AND, mask, build_compare(b, DIRECTION_EQ, wanted, start));
    }
    Value *update = spread(b, updates, access->piece_places, shape);
    return build_select(b, mask, combine(r, access->node, x, update), x);
}

static Value *start_fits(Builder *b, Value *start, int64_t room)
{
    if (splat_element(start)) {
        int64_t index = load_index(start->type.element, splat_element(start));
        return build_integer(b, type_scalar(ELEMENT_BOOL), index >= 0 && index <= room);
    }
    start = widen_index(b, start, room);
    Value *from_zero = build_compare(b, DIRECTION_GE, start, build_integer(b, start->type, 0));
    return build_binary(b, OP_AND, from_zero,
                        build_compare(b, DIRECTION_LE, start, build_integer(b, start->type, room)));
}

/* A window that is partly outside is dropped whole: the clamped one is written back as it was. */
static Value *scatter_one_window(Rewriter *r, const Access *access, Value *x, Value *updates)
{
    Builder *b = &r->builder;
    Value *starts[MAX_RANK], *fits = build_integer(b, type_scalar(ELEMENT_BOOL), 1);
    scalar_starts(b, access, starts);
    FOR_EACH (size, access->window)
        fits = build_binary(b, OP_AND, fits,
                            start_fits(b, starts[size_at], x->type.dims[size_at] - size));
    Value *old = build_dynamic_slice(b, x, starts, access->window);
    Value *updated = combine(r, access->node, old, build_reshape(b, updates, access->window));
    return build_dynamic_update_slice(b, x, build_select(b, fits, updated, old), starts);
}

Values simplify_scatter(Rewriter *r, Node *node)
{
    int count = node->results.count;
    Value *updates = node_operand(node, count + 1);
    if (is_empty(updates->type)) {
        Values operands = {0};
        FOR_EACH (result, node->results)
            vec_push(
                r->scratch, &operands,
                build_convert(&r->builder, node_operand(node, result_at), result->type.element));
        return operands;
    }
    Access access = access_of(node, &scatter_keys, node_operand(node, count), updates->type);
    if (count == 1 && access.windows_per_slice == 1 &&
        region_is_elementwise(node->regions.items[0])) {
        Type type = only_result(node)->type;
        Value *x = build_convert(&r->builder, node_operand(node, 0), type.element);
        bool is_stored = varying_axes(x) == wide_axes(type);
        bool is_dense = type_count(updates->type) * LEAST_SHARE_UPDATED >= type_count(type);
        if ((!is_stored || is_dense) && fits_mask(&access, type))
            return one_value(r, scatter_by_mask(r, &access, x, updates));
        if (access.batch_count == 1)
            return one_value(r, scatter_one_window(r, &access, x, updates));
    }
    Values plain = with_zero_indices(&r->builder, &access, count);
    return plain.count ? plain : one_value(r, share_out_scatter(&r->builder, node));
}
