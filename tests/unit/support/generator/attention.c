/* Attention in any layout. Scores lie so far apart that each exponential is exactly 0 or 1, so the
 * engines must agree exactly, and many blocks are skipped. */
#include "support/generator/builder.h"

/* What an axis is for. */
enum { OUTER, INNER, ROW, KEY, DEPTH, COLUMN, KINDS };

typedef struct Named {
    Tensor *tensor;
    List kinds;
} Named;

typedef struct Maker {
    Builder *builder;
    Element element;
    int64_t extents[KINDS];
} Maker;

static int64_t axis_of(List kinds, int64_t kind)
{
    int at = 0;
    while (kinds.at[at] != kind)
        at++;
    return at;
}

static List shuffled(Builder *builder, List kinds)
{
    List order = shuffled_axes(builder, kinds.count);
    for (int at = 0; at < kinds.count; at++)
        order.at[at] = kinds.at[order.at[at]];
    return order;
}

static List extents_of(const Maker *maker, List kinds)
{
    for (int at = 0; at < kinds.count; at++)
        kinds.at[at] = maker->extents[kinds.at[at]];
    return kinds;
}

static List axes_of(List kinds, List wanted)
{
    for (int at = 0; at < wanted.count; at++)
        wanted.at[at] = axis_of(kinds, wanted.at[at]);
    return wanted;
}

static Named factor(const Maker *maker, List kinds)
{
    Builder *builder = maker->builder;
    kinds = one_in(builder, 2) ? shuffled(builder, kinds) : kinds;
    return (Named){tamed(builder, operand(builder, maker->element, extents_of(maker, kinds))),
                   kinds};
}

static Named product(const Maker *maker, Named a, Named b, int summed)
{
    bool swaps = one_in(maker->builder, 3);
    Named named[] = {swaps ? b : a, swaps ? a : b}, result = {0};
    for (int at = 0; at < named[0].kinds.count; at++)
        if (named[0].kinds.at[at] != summed && list_has(named[1].kinds, named[0].kinds.at[at]))
            list_add(&result.kinds, named[0].kinds.at[at]);
    List batch = result.kinds;
    Side sides[2];
    for (int s = 0; s < 2; s++) {
        List kinds = named[s].kinds;
        sides[s] = (Side){named[s].tensor, axes_of(kinds, batch), {1, {axis_of(kinds, summed)}}};
        for (int at = 0; at < kinds.count; at++)
            if (!list_has(named[!s].kinds, kinds.at[at]))
                list_add(&result.kinds, kinds.at[at]);
    }
    result.tensor =
        converted(maker->builder, dot(maker->builder, &sides[0], &sides[1]), maker->element);
    return result;
}

/* A triangle, a length or data. */
static Tensor *mask_for(const Maker *maker, Named scores)
{
    Builder *builder = maker->builder;
    List dims = dims_of(scores.tensor), pair = {2, {ROW, KEY}};
    if (one_in(builder, 4))
        return broadcast(builder, operand(builder, ELEMENT_BOOL, extents_of(maker, pair)), dims,
                         axes_of(scores.kinds, pair));
    Tensor *limit =
        splat(builder, ELEMENT_I32, dims, (double)between(builder, -20, maker->extents[KEY]));
    if (!one_in(builder, 3))
        limit = binary(builder, "add", limit,
                       iota(builder, ELEMENT_I32, dims, (int)axis_of(scores.kinds, ROW)));
    Tensor *keys = iota(builder, ELEMENT_I32, dims, (int)axis_of(scores.kinds, KEY));
    return compared(builder, one_in(builder, 2) ? "LE" : "GT", keys, limit);
}

static Tensor *masked(const Maker *maker, Named scores)
{
    Builder *builder = maker->builder;
    Tensor *x = scores.tensor, *mask = mask_for(maker, scores);
    bool is_half = maker->element == ELEMENT_F16, adds = !is_half && one_in(builder, 3);
    Tensor *fill = splat(builder, maker->element, dims_of(x), is_half ? -0x1p15 : -0x1p110);
    Tensor *seen = adds ? splat(builder, maker->element, dims_of(x), 0) : x;
    Tensor *chosen = emit(builder, "select", TENSORS(builder, mask, seen, fill), "", x->type,
                          either(seen->facts, fill->facts));
    return adds ? binary(builder, "add", x, chosen) : chosen;
}

static Named weights_for(const Maker *maker, Named scores)
{
    Builder *builder = maker->builder;
    List kinds = one_in(builder, 2) ? shuffled(builder, scores.kinds) : scores.kinds;
    Tensor *x = transposed(builder, scores.tensor, axes_of(scores.kinds, kinds));
    x = binary(
        builder, "multiply", x,
        splat(builder, maker->element, dims_of(x), maker->element == ELEMENT_F64 ? 1024 : 128));
    if (!one_in(builder, 5))
        x = masked(maker, (Named){x, kinds});
    List keys = {1, {axis_of(kinds, KEY)}};
    Tensor *most =
        reduced(builder, "maximum", x, keys, splat(builder, maker->element, (List){0}, -INFINITY));
    x = binary(builder, "subtract", x, broadcast_back(builder, most, x, keys));
    x = unary(builder, "exponential", x, exactly(1));
    if (one_in(builder, 4))
        publish(builder, x);
    if (one_in(builder, 3))
        publish(builder, reduced(builder, "add", x, keys, NULL));
    return (Named){x, kinds};
}

void step_attention(Builder *builder)
{
    Maker maker = {builder, random_element(builder), {0}};
    if (!is_usual_float(maker.element))
        maker.element = ELEMENT_F32;
    maker.extents[OUTER] = between(builder, 2, builder->is_large ? 9 : 2);
    maker.extents[INNER] = between(builder, 1, 2);
    maker.extents[ROW] = random_extent(builder, builder->is_large ? 130 : 30);
    maker.extents[KEY] = between(builder, 32, builder->is_large ? 300 : 150);
    maker.extents[DEPTH] = between(builder, 5, 12);
    maker.extents[COLUMN] = between(builder, 4, 20);
    List keys = {3, {OUTER, KEY, DEPTH}}, values = {3, {OUTER, KEY, COLUMN}};
    if (one_in(builder, 2)) {
        keys = (List){4, {OUTER, INNER, KEY, DEPTH}};
        values = (List){4, {OUTER, INNER, KEY, COLUMN}};
    }
    Named queries = factor(&maker, (List){4, {OUTER, INNER, ROW, DEPTH}});
    Named weights = weights_for(&maker, product(&maker, queries, factor(&maker, keys), DEPTH));
    publish(builder, product(&maker, weights, factor(&maker, values), KEY).tensor);
}
