/* What kernels can do with each operation. */
#include "fuse/anchor.h"

#include "base/arith.h"
#include "fuse/combiner.h"
#include "ir/counted.h"
#include "ir/linalg.h"

/* A reduction or untiled product this short is written out term by term, so it fuses like
 * elementwise work. */
enum { MOST_INLINED_TERMS = 4 };

/* Below these a register tile would be mostly empty, and plain loops do better. */
enum { LEAST_TILED_SIDE = 5, LEAST_TILED_VOLUME = 2048 };

/* Plain loops unroll no longer a side, so a long batch of larger products is better tiled. */
enum { MOST_UNROLLED_SIDE = 8, LEAST_TILED_BATCH = 64 };

/* A few rows or columns still gain from a plan if they meet a matrix this large. A single one stays
 * a reduction, which can share its pass over the matrix with other work. */
enum { LEAST_SKINNY_SIDE = 16, LEAST_SKINNY_DEPTH = 16, LEAST_SKINNY_MATRIX = 1 << 15 };

static int64_t product_of(Type type, Ints dims)
{
    int64_t product = 1;
    for (int d = 0; d < dims.count; d++)
        product *= type.dims[dims.items[d]];
    return product;
}

DotShape dot_shape(const Node *node)
{
    Type lhs = node_operand(node, 0)->type, rhs = node_operand(node, 1)->type;
    int64_t batch = product_of(lhs, node_ints(node, KEY_LHS_BATCHING_DIMENSIONS));
    int64_t depth = product_of(lhs, node_ints(node, KEY_LHS_CONTRACTING_DIMENSIONS));
    return (DotShape){batch, type_count(lhs) / batch / depth, type_count(rhs) / batch / depth,
                      depth};
}

static bool kernels_hold(Values values)
{
    FOR_EACH (value, values)
        if (!scalar_element_supported(value->type.element) || type_count(value->type) == 0)
            return false;
    return true;
}

static bool is_worth_a_plan(DotShape shape)
{
    int64_t few = min_i64(shape.rows, shape.columns), many = max_i64(shape.rows, shape.columns);
    if (few > MOST_UNROLLED_SIDE && shape.depth > MOST_INLINED_TERMS &&
        shape.batch >= LEAST_TILED_BATCH)
        return true;
    if (few >= LEAST_TILED_SIDE)
        return shape.depth > 1 && few * many * shape.depth >= LEAST_TILED_VOLUME;
    return few > 1 && many >= LEAST_SKINNY_SIDE && shape.depth >= LEAST_SKINNY_DEPTH &&
           many * shape.depth >= LEAST_SKINNY_MATRIX;
}

static Role dot_role(const Node *node)
{
    DotShape shape = dot_shape(node);
    if (shape.depth > MAX_ELEMENTS / type_count(node_result(node, 0)->type))
        return ROLE_REFERENCE;
    bool tiles =
        is_worth_a_plan(shape) && !element_is(node_result(node, 0)->type.element, CLASS_BOOL);
    return tiles ? ROLE_MATMUL : shape.depth <= MOST_INLINED_TERMS ? ROLE_INLINE : ROLE_REDUCE;
}

static Role reduce_role(const Node *node)
{
    if (!combiner_supported(node->regions.items[0]))
        return ROLE_REFERENCE;
    int64_t terms = product_of(node_operand(node, 0)->type, node_ints(node, KEY_DIMENSIONS));
    return terms <= MOST_INLINED_TERMS && node->results.count == 1 ? ROLE_INLINE : ROLE_REDUCE;
}

int sort_axis(const Node *node)
{
    int64_t axis = node->op == OP_SORT ? node_int(node, KEY_DIMENSION) : -1;
    return (int)floor_mod(axis, node_operand(node, 0)->type.rank);
}

/* Sorting kernels number a row's items in 32 bits. */
static Role sort_role(const Node *node)
{
    bool fits = node_operand(node, 0)->type.dims[sort_axis(node)] <= INT32_MAX;
    return fits && (node->op == OP_TOP_K || combiner_supported(node->regions.items[0]))
               ? ROLE_SORT
               : ROLE_REFERENCE;
}

/* Elements narrower than their storage change their bytes when regrouped. */
static bool keeps_bytes(const Node *node)
{
    Element from = node_operand(node, 0)->type.element, to = node_result(node, 0)->type.element;
    return element_bits(from) >= 8 && element_bits(to) >= 8;
}

Role node_role(const Fuser *fuser, const Node *node)
{
    if (node->op == OP_WHILE || node->op == OP_CASE)
        return ROLE_CONTROL;
    bool held = kernels_hold(node->operands) && kernels_hold(node->results) &&
                (target_has_f64(fuser->target) || !uses_f64(node));
    switch (node->op) {
    case OP_CONSTANT:
        return held && value_literal(node_result(node, 0))->splat ? ROLE_INLINE : ROLE_CONSTANT;
    case OP_PARTITION_ID: return ROLE_CONSTANT;
    case OP_RESHAPE: return held ? ROLE_INLINE : ROLE_ALIAS;
    case OP_BITCAST_CONVERT:
        if (held && type_same_shape(node_operand(node, 0)->type, node_result(node, 0)->type))
            return ROLE_INLINE;
        return keeps_bytes(node) ? ROLE_ALIAS : ROLE_REFERENCE;
    default: break;
    }
    if (!held)
        return ROLE_REFERENCE;
    switch (node->op) {
    case OP_IOTA: return ROLE_INLINE;
    case OP_REDUCE: return reduce_role(node);
    case OP_REDUCE_WINDOW: return is_scan(node) ? ROLE_SCAN : ROLE_REFERENCE;
    case OP_DOT_GENERAL: return dot_role(node);
    case OP_SORT:
    case OP_TOP_K: return sort_role(node);
    case OP_CUSTOM_CALL:
        return small_linalg_of(node, &(SmallLinalg){0}) ? ROLE_LINALG : ROLE_REFERENCE;
    case OP_DYNAMIC_UPDATE_SLICE: return ROLE_UPDATE;
    case OP_SCATTER:
        return node->results.count == 1 && combiner_supported(node->regions.items[0]) &&
                       node_result(node, 0)->type.element == node_operand(node, 0)->type.element
                   ? ROLE_UPDATE
                   : ROLE_REFERENCE;
    default:
        return op_has(node->op, TRAIT_VIEW) || applies_in_kernels(node) ? ROLE_INLINE
                                                                        : ROLE_REFERENCE;
    }
}

/* The axis of a broadcast's or reshape's operand that becomes `axis` of its result, or -1. */
static int source_axis(const Node *node, int axis)
{
    Type from = node_operand(node, 0)->type, to = node_result(node, 0)->type;
    for (int d = 0; d < from.rank; d++) {
        bool is_placed = node->op == OP_RESHAPE
                             ? type_span(from, d + 1, from.rank) == type_span(to, axis + 1, to.rank)
                             : node_int_at(node, KEY_BROADCAST_DIMENSIONS, d, -1) == axis;
        if (is_placed && from.dims[d] == to.dims[axis])
            return d;
    }
    return -1;
}

static bool counts_along(const Value *value, int axis)
{
    const Node *node = value->node;
    while (node && axis >= 0 && (node->op == OP_BROADCAST_IN_DIM || node->op == OP_RESHAPE)) {
        axis = source_axis(node, axis);
        node = node_operand(node, 0)->node;
    }
    return node && node->op == OP_IOTA && node_int(node, KEY_IOTA_DIMENSION) == axis &&
           element_is(value->type.element, CLASS_INTEGER) &&
           element_bits(value->type.element) >= 32;
}

Values stored_inputs(const Fuser *fuser, const Node *node)
{
    Arena *arena = fuser->arena;
    if (node->op == OP_CASE)
        return node->operands;
    const bool *overwritten = node->op == OP_WHILE ? overwritten_carries(fuser->arena, node) : NULL;
    if (!overwritten && node_role(fuser, node) != ROLE_SORT)
        return node_inputs(arena, node);
    Values inputs = {0};
    FOR_EACH (operand, node->operands)
        if (overwritten ? !overwritten[operand_at] : !counts_along(operand, sort_axis(node)))
            vec_push(arena, &inputs, operand);
    return inputs;
}
