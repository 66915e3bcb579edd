/* Steps that move elements without computing. */
#include "support/generator/builder.h"

static Tensor *view(Builder *builder, const char *op, Tensor *x, const char *key, List value,
                    List dims, bool has_dynamic_form)
{
    const char *details = key ? FORMAT(builder, "{%s = %s}", key, array_text(builder, value)) : "";
    Tensors operands = TENSORS(builder, x);
    if (has_dynamic_form && takes_shapes(builder)) {
        op = FORMAT(builder, "dynamic_%s", op);
        vec_push(builder->arena, &operands, shape_operand(builder, dims));
    }
    return emit(builder, op, operands, details, type_of(builder, x->type.element, dims), x->facts);
}

Tensor *broadcast(Builder *builder, Tensor *x, List dims, List axes)
{
    return view(builder, "broadcast_in_dim", x, "broadcast_dimensions", axes, dims, true);
}

Tensor *reshaped(Builder *builder, Tensor *x, List dims)
{
    return view(builder, "reshape", x, NULL, dims, dims, true);
}

Tensor *transposed(Builder *builder, Tensor *x, List permutation)
{
    List dims = {0};
    for (int d = 0; d < permutation.count; d++)
        list_add(&dims, x->type.dims[permutation.at[d]]);
    return view(builder, "transpose", x, "permutation", permutation, dims, false);
}

Tensor *reversed(Builder *builder, Tensor *x, List axes)
{
    return view(builder, "reverse", x, "dimensions", axes, dims_of(x), false);
}

static Tensors with_lists(Builder *builder, Tensors operands, const List lists[3])
{
    for (int at = 0; at < 3; at++) {
        Tensor *list = shape_operand(builder, lists[at]);
        vec_push(builder->arena, &operands, converted(builder, list, ELEMENT_I64));
    }
    return operands;
}

static Tensor *sliced(Builder *builder, Tensor *x, List starts, List limits, List strides)
{
    List dims = {0};
    for (int d = 0; d < starts.count; d++)
        list_add(&dims, ceil_div(limits.at[d] - starts.at[d], strides.at[d]));
    if (takes_shapes(builder))
        return emit(builder, "real_dynamic_slice",
                    with_lists(builder, TENSORS(builder, x), (List[]){starts, limits, strides}), "",
                    type_of(builder, x->type.element, dims), x->facts);
    const char *details = FORMAT(builder, "{start_indices = %s, limit_indices = %s, strides = %s}",
                                 array_text(builder, starts), array_text(builder, limits),
                                 array_text(builder, strides));
    return emit(builder, "slice", TENSORS(builder, x), details,
                type_of(builder, x->type.element, dims), x->facts);
}

static Tensor *slice_along(Builder *builder, Tensor *x, int axis, int64_t start, int64_t limit)
{
    List starts = {.count = x->type.rank}, limits = dims_of(x), strides = {0};
    while (strides.count < starts.count)
        list_add(&strides, 1);
    starts.at[axis] = start;
    limits.at[axis] = limit;
    return sliced(builder, x, starts, limits, strides);
}

static int64_t spread_extent(int64_t extent, int64_t interior)
{
    return extent + max_i64(extent - 1, 0) * interior;
}

static Tensor *padded(Builder *builder, Tensor *x, Tensor *fill, List lows, List highs, List gaps)
{
    List dims = {0};
    for (int d = 0; d < lows.count; d++)
        list_add(&dims, lows.at[d] + spread_extent(x->type.dims[d], gaps.at[d]) + highs.at[d]);
    if (takes_shapes(builder))
        return emit(builder, "dynamic_pad",
                    with_lists(builder, TENSORS(builder, x, fill), (List[]){lows, highs, gaps}), "",
                    type_of(builder, x->type.element, dims), either(x->facts, fill->facts));
    const char *details =
        FORMAT(builder, "{edge_padding_low = %s, edge_padding_high = %s, interior_padding = %s}",
               array_text(builder, lows), array_text(builder, highs), array_text(builder, gaps));
    return emit(builder, "pad", TENSORS(builder, x, fill), details,
                type_of(builder, x->type.element, dims), either(x->facts, fill->facts));
}

Tensor *resized(Builder *builder, Tensor *x, List dims)
{
    for (int d = 0; d < dims.count; d++)
        if (x->type.dims[d] > dims.at[d]) {
            int64_t start = between(builder, 0, x->type.dims[d] - dims.at[d]);
            x = slice_along(builder, x, d, start, start + dims.at[d]);
        }
    List zeros = {.count = dims.count}, highs = {0};
    for (int d = 0; d < dims.count; d++)
        list_add(&highs, dims.at[d] - x->type.dims[d]);
    if (type_same_shape(x->type, type_of(builder, x->type.element, dims)))
        return x;
    return padded(builder, x, splat(builder, x->type.element, (List){0}, 1), zeros, highs, zeros);
}

static Tensor *concatenated(Builder *builder, Tensors pieces, int axis)
{
    ENSURE(builder->arena, pieces.items);
    List dims = dims_of(pieces.items[0]);
    Facts facts = pieces.items[0]->facts;
    dims.at[axis] = 0;
    FOR_EACH (piece, pieces) {
        dims.at[axis] += piece->type.dims[axis];
        facts = either(facts, piece->facts);
    }
    return emit(builder, "concatenate", pieces, FORMAT(builder, "{dimension = %d : i64}", axis),
                type_of(builder, pieces.items[0]->type.element, dims), facts);
}

static Tensor *rolled(Builder *builder, Tensor *x, int axis)
{
    int64_t extent = x->type.dims[axis];
    int64_t cut = one_in(builder, 2) ? min_i64(extent, 1) : between(builder, 0, extent);
    Tensor *head = slice_along(builder, x, axis, 0, cut);
    Tensor *tail = slice_along(builder, x, axis, cut, extent);
    return concatenated(builder, TENSORS(builder, tail, head), axis);
}

Tensor *rearranged(Builder *builder, Tensor *x)
{
    int rank = x->type.rank, choice = below(builder, 4);
    if (!rank)
        return x;
    int axis = below(builder, rank);
    if (choice == 0)
        return reversed(builder, x, (List){1, {axis}});
    if (choice == 1 || rank == 1)
        return rolled(builder, x, axis);
    int other = (axis + 1 + below(builder, rank - 1)) % rank;
    List swap = some_axes(builder, rank, rank);
    swap.at[axis] = other;
    swap.at[other] = axis;
    Tensor *swapped = transposed(builder, x, swap);
    return type_equal(swapped->type, x->type) ? swapped : reshaped(builder, swapped, dims_of(x));
}

void step_broadcast(Builder *builder)
{
    Tensor *x = pick(builder);
    int rank = x->type.rank + below(builder, 3);
    List axes =
        one_in(builder, 5) ? shuffled_axes(builder, rank) : some_axes(builder, rank, x->type.rank);
    axes.count = x->type.rank;
    List dims = {0};
    while (dims.count < rank)
        list_add(&dims, 1);
    for (int d = 0; d < axes.count; d++)
        dims.at[axes.at[d]] = x->type.dims[d];
    for (int d = 0; d < rank; d++)
        if (dims.at[d] == 1 && !one_in(builder, 4))
            dims.at[d] = random_extent(builder, builder->size_limit / list_product(dims));
    publish(builder, broadcast(builder, x, dims, axes));
}

static int64_t random_divisor(Builder *builder, int64_t number)
{
    int64_t divisor = between(builder, 2, one_in(builder, 2) ? 8 : 70);
    while (number % divisor && divisor < 100)
        divisor++;
    divisor = number % divisor ? 1 : divisor;
    return one_in(builder, 2) ? divisor : max_i64(number / divisor, 1);
}

/* Merging and then splitting also gives shapes whose axes straddle the old ones. */
void step_reshape(Builder *builder)
{
    Tensor *x = pick(builder);
    List merged = {0}, dims = {0};
    for (int d = 0; d < x->type.rank; d++) {
        if (d && one_in(builder, 2))
            merged.at[merged.count - 1] *= x->type.dims[d];
        else
            list_add(&merged, x->type.dims[d]);
    }
    for (int d = 0; d < merged.count; d++) {
        int64_t divisor = one_in(builder, 2) ? random_divisor(builder, merged.at[d]) : 1;
        if (divisor > 1 || one_in(builder, 8))
            list_add(&dims, divisor);
        if (merged.at[d] != 1 || one_in(builder, 2))
            list_add(&dims, merged.at[d] / divisor);
    }
    publish(builder, reshaped(builder, x, dims));
}

void step_transpose(Builder *builder)
{
    Tensor *x = pick(builder);
    List permutation = x->type.rank == 2 ? (List){2, {1, 0}} : shuffled_axes(builder, x->type.rank);
    publish(builder, transposed(builder, x, permutation));
}

void step_reverse(Builder *builder)
{
    Tensor *x = pick(builder);
    int rank = x->type.rank;
    if (rank)
        publish(builder, reversed(builder, x, some_axes(builder, rank, 1 + below(builder, rank))));
}

/* How much to take from one end of an axis: usually little. */
static int64_t trimming(Builder *builder, int64_t extent)
{
    int64_t most = builder->allows_empty ? extent : max_i64(extent - 1, 0);
    return between(builder, 0, one_in(builder, 4) ? most : min_i64(most / 2, 2));
}

void step_slice(Builder *builder)
{
    Tensor *x = pick(builder);
    List starts = {0}, limits = {0}, strides = {0};
    for (int d = 0; d < x->type.rank; d++) {
        int64_t extent = x->type.dims[d];
        bool is_whole = one_in(builder, 3);
        list_add(&starts, is_whole ? 0 : trimming(builder, extent));
        list_add(&limits, extent - (is_whole ? 0 : trimming(builder, extent - starts.at[d])));
        list_add(&strides, one_in(builder, 3) ? between(builder, 2, 4) : 1);
    }
    publish(builder, sliced(builder, x, starts, limits, strides));
}

void step_pad(Builder *builder)
{
    Tensor *x = pick(builder);
    List lows = {0}, highs = {0}, gaps = {0};
    for (int d = 0; d < x->type.rank; d++) {
        bool is_padded = !one_in(builder, 3);
        list_add(&gaps, is_padded && one_in(builder, 3) ? between(builder, 1, 2) : 0);
        int64_t spare = spread_extent(x->type.dims[d], gaps.at[d]) - !builder->allows_empty;
        list_add(&lows, is_padded ? between(builder, -clamp_i64(spare, 0, 3), 4) : 0);
        list_add(&highs, is_padded ? between(builder, -clamp_i64(spare + lows.at[d], 0, 3), 4) : 0);
    }
    Tensor *fill = operand(builder, x->type.element, (List){0});
    publish(builder, padded(builder, x, fill, lows, highs, gaps));
}

void step_concatenate(Builder *builder)
{
    Tensor *x = pick(builder);
    if (!x->type.rank)
        return;
    int axis = below(builder, x->type.rank), count = 2 + below(builder, 3);
    int own_place = below(builder, count);
    Tensors pieces = {0};
    for (int at = 0; at < count; at++) {
        List dims = dims_of(x);
        dims.at[axis] = random_extent(builder, dims.at[axis] + 2);
        bool is_own = at == own_place || one_in(builder, 5);
        vec_push(builder->arena, &pieces, is_own ? x : operand(builder, x->type.element, dims));
    }
    publish(builder, concatenated(builder, pieces, axis));
}

List part_of(Builder *builder, const Tensor *x)
{
    List sizes = dims_of(x);
    for (int d = 0; d < sizes.count; d++)
        if (one_in(builder, 4))
            sizes.at[d] = min_i64(sizes.at[d], 1);
        else if (one_in(builder, 2))
            sizes.at[d] -= trimming(builder, sizes.at[d]);
    return sizes;
}

static void add_starts(Builder *builder, Tensors *operands, List sizes, Tensor *position)
{
    Element element = position ? ELEMENT_I32 : index_element(builder);
    for (int d = 0; d < sizes.count; d++) {
        int64_t last = operands->items[0]->type.dims[d] - sizes.at[d];
        Tensor *start = position;
        if (!last || one_in(builder, 6))
            start = splat(builder, element, (List){0}, below(builder, 2));
        else if (!position || one_in(builder, 4))
            start = indices(builder, element, (List){0}, last);
        vec_push(builder->arena, operands, start);
    }
}

Tensor *dynamic_slice(Builder *builder, Tensor *x, List sizes, Tensor *position)
{
    Tensors operands = TENSORS(builder, x);
    add_starts(builder, &operands, sizes, position);
    return emit(builder, "dynamic_slice", operands,
                FORMAT(builder, "{slice_sizes = %s}", array_text(builder, sizes)),
                type_of(builder, x->type.element, sizes), x->facts);
}

Tensor *dynamic_update(Builder *builder, Tensor *x, Tensor *update, Tensor *position)
{
    Tensors operands = TENSORS(builder, x, update);
    add_starts(builder, &operands, dims_of(update), position);
    return emit(builder, "dynamic_update_slice", operands, "", x->type,
                either(x->facts, update->facts));
}

void step_dynamic_slice(Builder *builder)
{
    Tensor *x = pick(builder);
    publish(builder, dynamic_slice(builder, x, part_of(builder, x), NULL));
}

/* An update that reads its own target elsewhere must not be done in place. */
void step_dynamic_update(Builder *builder)
{
    Tensor *x = pick(builder);
    List sizes = part_of(builder, x);
    Tensor *update = operand(builder, x->type.element, sizes);
    if (one_in(builder, 3))
        update = combined(builder, update, dynamic_slice(builder, x, sizes, NULL));
    publish(builder, dynamic_update(builder, x, update, NULL));
}

void step_windows(Builder *builder)
{
    Tensor *x = pick(builder);
    if (2 * x->type.rank > MOST_AXES || !type_count(x->type))
        return;
    List dims = {.count = 2 * x->type.rank}, strides = {0}, steps = {0};
    for (int d = 0; d < x->type.rank; d++) {
        int64_t extent = x->type.dims[d];
        list_add(&strides, between(builder, 1, 3));
        list_add(&steps, between(builder, 1, 2));
        int64_t size = between(builder, 1, min_i64(ceil_div(extent, steps.at[d]), 3));
        dims.at[d] = (extent - 1 - (size - 1) * steps.at[d]) / strides.at[d] + 1;
        dims.at[x->type.rank + d] = size;
    }
    const char *details = FORMAT(builder, "{window_strides = %s, window_dilations = %s}",
                                 array_text(builder, strides), array_text(builder, steps));
    publish(builder, emit(builder, "plait.windows", TENSORS(builder, x), details,
                          type_of(builder, x->type.element, dims), x->facts));
}

void step_extent(Builder *builder)
{
    Tensor *x = pick(builder);
    if (!x->type.rank)
        return;
    int axis = below(builder, x->type.rank);
    publish(builder, emit(builder, "get_dimension_size", TENSORS(builder, x),
                          FORMAT(builder, "{dimension = %d : i64}", axis), type_scalar(ELEMENT_I32),
                          exactly((double)x->type.dims[axis])));
}
