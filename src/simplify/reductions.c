/* Reductions and contractions. */
#include "ir/products.h"
#include "simplify/rewriter.h"

static Values initial_values(Rewriter *r, const Node *node)
{
    Values filled = {0};
    FOR_EACH (result, node->results) {
        Value *initial = node_operand(node, node->results.count + result_at);
        initial = build_convert(&r->builder, initial, result->type.element);
        vec_push(r->scratch, &filled, build_fill(&r->builder, initial, shape_of(result)));
    }
    return filled;
}

/* The reducer still meets its initial value: 0 + -0 is not -0. */
static Values reduce_one_element(Rewriter *r, const Node *node)
{
    Dims shape = shape_of(only_result(node));
    Values arguments = initial_values(r, node);
    for (int at = 0; at < node->results.count; at++)
        vec_push(r->scratch, &arguments, build_reshape(&r->builder, node_operand(node, at), shape));
    return apply_region(r, node->regions.items[0], arguments.items, shape);
}

Values simplify_reduce(Rewriter *r, Node *node)
{
    Builder *b = &r->builder;
    Type input = node_operand(node, 0)->type;
    if (is_empty(input))
        return initial_values(r, node);
    AxisSet given = axis_set(node_dims(node, KEY_DIMENSIONS));
    AxisSet reduced = given & wide_axes(input), kept = reduced;
    if (!reduced)
        return region_is_elementwise(node->regions.items[0]) ? reduce_one_element(r, node)
                                                             : (Values){0};
    for (int at = 0; at < node->results.count; at++)
        kept |= varying_axes(node_operand(node, at));
    if (axes_in(kept).count == input.rank)
        return (Values){0};

    Values operands = {0}, results = {0};
    FOR_EACH (operand, node->operands)
        vec_push(r->scratch, &operands,
                 operand_at < node->results.count ? keep_axes(b, operand, kept) : operand);
    Dims axes = {0}, places = {0}, kept_axes = axes_in(kept);
    FOR_EACH (axis, kept_axes) {
        if (has_axis(reduced, axis))
            dims_push(&axes, axis_at);
        else
            dims_push(&places, axis_position(~given, axis));
    }
    Values small = build_reduce(b, operands, axes, node->regions.items[0]);
    FOR_EACH (value, small)
        vec_push(r->scratch, &results,
                 build_broadcast(b, value, shape_of(only_result(node)), places));
    return results;
}

static Dims positions_in(AxisSet kept, Dims axes)
{
    Dims positions = {0};
    FOR_EACH (axis, axes)
        if (has_axis(kept, axis))
            dims_push(&positions, axis_position(kept, axis));
    return positions;
}

static bool drop_unit_axes(Builder *b, DotSide *side)
{
    AxisSet wide = wide_axes(side->value->type);
    if (axes_in(wide).count == side->value->type.rank)
        return false;
    *side = (DotSide){keep_axes(b, side->value, wide), positions_in(wide, side->batch),
                      positions_in(wide, side->contracting)};
    return true;
}

/* Free as long as the axes that reach the result stay in their order. */
static bool absorb_transpose(DotSide *side)
{
    const Node *transpose = defined_by(side->value, OP_TRANSPOSE);
    if (!transpose)
        return false;
    Dims permutation = node_dims(transpose, KEY_PERMUTATION), free_axes = dot_free_axes(side);
    for (int at = 1; at < free_axes.count; at++)
        if (permutation.items[free_axes.items[at - 1]] > permutation.items[free_axes.items[at]])
            return false;
    side->value = node_operand(transpose, 0);
    FOR_EACH (axis, side->batch)
        side->batch.items[axis_at] = permutation.items[axis];
    FOR_EACH (axis, side->contracting)
        side->contracting.items[axis_at] = permutation.items[axis];
    return true;
}

/* One factor of an outer product, whose free axes start at `first_free` in the result. */
static Value *spread_factor(Builder *b, const DotSide *side, Type type, int first_free)
{
    Dims places = {.count = side->value->type.rank}, free_axes = dot_free_axes(side);
    for (int at = 0; at < side->batch.count; at++)
        places.items[side->batch.items[at]] = at;
    FOR_EACH (axis, free_axes)
        places.items[axis] = first_free + axis_at;
    return build_broadcast(b, build_convert(b, side->value, type.element), type_dims(type), places);
}

Value *simplify_dot(Rewriter *r, Node *node)
{
    Builder *b = &r->builder;
    Type type = only_result(node)->type;
    DotSide lhs = dot_side(node, 0), rhs = dot_side(node, 1);
    if (is_empty(lhs.value->type))
        return build_number(b, type, 0);
    if (!lhs.contracting.count && converts_exactly(lhs.value->type.element, type.element) &&
        converts_exactly(rhs.value->type.element, type.element)) {
        Value *left = spread_factor(b, &lhs, type, lhs.batch.count);
        Value *right = spread_factor(b, &rhs, type, lhs.value->type.rank);
        /* The sum starts from 0, so it is never -0. */
        return build_binary(b, OP_ADD, build_binary(b, OP_MULTIPLY, left, right),
                            build_number(b, type, 0));
    }
    int changes = drop_unit_axes(b, &lhs);
    changes += drop_unit_axes(b, &rhs);
    changes += absorb_transpose(&lhs) + absorb_transpose(&rhs);
    if (!changes)
        return NULL;
    Value *dot = build_dot(b, &lhs, &rhs, type.element, dot_precision(node));
    return build_reshape(b, dot, type_dims(type));
}

/* Swapping the factors of a product may leave its transpose nothing to do, or at least keep the
 * innermost axis in place. Use counts describe the source alone, so transposes that other rules
 * build wait for the next round. */
Value *swap_transposed_dot(Rewriter *r, Node *transpose)
{
    Value *product = node_operand(transpose, 0);
    const Node *dot = defined_by(product, OP_DOT_GENERAL);
    ValueFacts facts = *facts_of(r, product);
    if (!dot || r->rule_depth != 1 || facts.uses != 1 || facts.depth != r->scope->depth)
        return NULL;
    DotSide lhs = dot_side(dot, 0), rhs = dot_side(dot, 1);
    int batch = lhs.batch.count, left = dot_free_axes(&lhs).count,
        right = dot_free_axes(&rhs).count;
    Dims permutation = node_dims(transpose, KEY_PERMUTATION);
    if (!left || !right || vec_last(permutation) != batch + left - 1)
        return NULL;
    FOR_EACH (axis, permutation)
        if (axis >= batch)
            permutation.items[axis_at] += axis < batch + left ? right : -left;
    Ints given = dot_precision(dot);
    Dims precision = {0};
    while (given.count)
        dims_push(&precision, given.items[--given.count]);
    r->builder.location = dot->location;
    product = build_dot(&r->builder, &rhs, &lhs, product->type.element, dims_ints(&precision));
    r->builder.location = transpose->location;
    return build_transpose(&r->builder, product, permutation);
}
