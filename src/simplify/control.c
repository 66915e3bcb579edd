/* Loops, cases, and regions applied as functions. */
#include "simplify/rewriter.h"

static bool is_unchanged(const Node *loop, int carry)
{
    const Region *body = loop->regions.items[1];
    const Value *first = node_operand(loop, carry), *next = body->results.items[carry];
    return next == body->parameters.items[carry] || next == first || same_splat(next, first);
}

/* The carry loses its users here, and prune then removes it. */
void capture_unchanged_carries(Rewriter *r, Node *loop)
{
    FOR_EACH (first, loop->operands) {
        if (!is_unchanged(loop, first_at))
            continue;
        FOR_EACH (region, loop->regions)
            replace_value(r, region->parameters.items[first_at], first);
        replace_value(r, node_result(loop, first_at), first);
    }
}

const Region *chosen_branch(const Node *choice)
{
    const Value *index = node_operand(choice, 0);
    int last = choice->regions.count - 1;
    if (last && !splat_element(index))
        return NULL;
    int64_t chosen = last ? load_index(index->type.element, splat_element(index)) : 0;
    return choice->regions.items[chosen < 0 || chosen > last ? last : chosen];
}

void forward_common_results(Rewriter *r, const Node *choice)
{
    FOR_EACH (first, choice->regions.items[0]->results) {
        bool is_common = true;
        FOR_EACH (branch, choice->regions) {
            const Value *other = branch->results.items[first_at];
            is_common &= other == first || same_splat(other, first);
        }
        if (is_common)
            replace_value(r, node_result(choice, first_at),
                          splat_element(first)
                              ? build_splat(&r->builder, first->type, splat_element(first))
                              : first);
    }
}

bool region_is_elementwise(const Region *region)
{
    FOR_EACH (node, region->nodes) {
        if (!op_has(node->op, TRAIT_ELEMENTWISE) && node->op != OP_CONSTANT &&
            node->op != OP_BITCAST_CONVERT)
            return false;
        if (only_result(node)->type.rank)
            return false;
        FOR_EACH (operand, node->operands)
            if (operand->type.rank)
                return false;
    }
    return true;
}

/* Scalars that the region captures are the same for every element. */
static Values lifted(Rewriter *r, const PointerMap *tensors, Values scalars, Dims shape)
{
    Values values = {NEW_ARRAY(r->scratch, Value *, scalars.count), scalars.count, scalars.count};
    FOR_EACH (scalar, scalars) {
        Value *tensor = map_get(tensors, scalar);
        values.items[scalar_at] = tensor ? tensor : build_fill(&r->builder, scalar, shape);
    }
    return values;
}

Values apply_region(Rewriter *r, const Region *region, Value *const *arguments, Dims shape)
{
    Builder *b = &r->builder;
    PointerMap tensors = {0};
    FOR_EACH (parameter, region->parameters)
        map_set(r->scratch, &tensors, parameter,
                build_convert(b, arguments[parameter_at], parameter->type.element));
    FOR_EACH (node, region->nodes) {
        Value *scalar = only_result(node), *tensor;
        if (node->op == OP_CONSTANT) {
            tensor = build_fill(b, build_constant(b, *value_literal(scalar)), shape);
        } else {
            Values operands = lifted(r, &tensors, node->operands, shape);
            tensor = build_result(b, draft_like(b, node, operands.items, operands.count),
                                  scalar->type.element, shape);
        }
        map_set(r->scratch, &tensors, scalar, tensor);
    }
    return lifted(r, &tensors, region->results, shape);
}

Value *expand_map(Rewriter *r, Node *node)
{
    const Region *body = node->regions.items[0];
    if (!region_is_elementwise(body))
        return NULL;
    return apply_region(r, body, node->operands.items, shape_of(only_result(node))).items[0];
}
