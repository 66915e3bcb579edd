#include "fuse/expand.h"

#include "base/hash.h"
#include "fuse/combiner.h"

#include <string.h>

typedef struct Expansion {
    const Value *value;
    const Index *const *at;
    const Expr *expr;
} Expansion;

static bool same_element(const void *entry, const void *key)
{
    const Expansion *a = entry, *b = key;
    size_t size = (size_t)a->value->type.rank * sizeof *a->at;
    return a->value == b->value && (!size || memcmp(a->at, b->at, size) == 0);
}

const Expr *expand(Expander *expander, const Value *value, const Index *const *at)
{
    Fuser *fuser = expander->fuser;
    Type type = value->type;
    ValueInfo *info = &fuser->values[value->id];
    if (info->is_boundary) {
        info->tensor = (Tensor){type.element, type_count(type), value};
        return expr_read(fuser->pool, &info->tensor,
                         index_flatten(&fuser->pool->indices, type.rank, type.dims, at));
    }
    uint64_t hash = hash_pointer(0, value);
    for (int d = 0; d < type.rank; d++)
        hash = hash_pointer(hash, at[d]);
    Expansion *known =
        table_find(&expander->expanded, hash, same_element, &(Expansion){value, at, NULL});
    if (!known) {
        const Expr *expr = expand_node(expander, value->node, at);
        known = NEW(fuser->arena, Expansion);
        *known = (Expansion){value, COPY_ARRAY(fuser->arena, at, type.rank), expr};
        table_add(fuser->arena, &expander->expanded, hash, known);
    }
    return known->expr;
}

static const Expr *expand_iota(ExprPool *pool, const Node *node, const Index *const *at)
{
    Type type = node_result(node, 0)->type;
    int64_t dimension = node_int(node, KEY_IOTA_DIMENSION);
    Element counter = type.dims[dimension] > INT32_MAX / 2 ? ELEMENT_I64 : ELEMENT_I32;
    return expr_convert(pool, type.element, expr_index(pool, counter, at[dimension]));
}

static const Expr *expand_pad(Expander *expander, const Node *node, const Index *const *at)
{
    ExprPool *pool = expander->fuser->pool;
    IndexPool *indices = &pool->indices;
    Type type = node_operand(node, 0)->type;
    const Expr *fill = expand(expander, node_operand(node, 1), at);
    Coordinates operand_at;
    const Index *tests[3 * MAX_RANK];
    int test_count = 0;
    for (int d = 0; d < type.rank; d++) {
        int64_t low = node_int_at(node, KEY_EDGE_PADDING_LOW, d, 0);
        int64_t step = type.dims[d] > 1 ? node_int_at(node, KEY_INTERIOR_PADDING, d, 0) + 1 : 1;
        const Index *shifted = index_affine(indices, at[d], 1, -low);
        operand_at[d] = index_div(indices, shifted, step);
        tests[test_count++] = shifted;
        tests[test_count++] = index_affine(indices, shifted, -1, (type.dims[d] - 1) * step);
        tests[test_count++] = index_affine(indices, index_mod(indices, shifted, step), -1, 0);
    }
    for (int t = 0; t < test_count; t++)
        if (tests[t]->max < 0)
            return fill;
    const Expr *result = expand(expander, node_operand(node, 0), operand_at);
    while (test_count)
        result = expr_guard(pool, tests[--test_count], result, fill);
    return result;
}

/* Operands `first` to `last`, which begin at `start`, chosen between by bisection. */
static const Expr *expand_pieces(Expander *expander, const Node *node, const Index *const *at,
                                 int first, int last, int64_t start)
{
    ExprPool *pool = expander->fuser->pool;
    int64_t dimension = node_int(node, KEY_DIMENSION);
    if (first == last) {
        Coordinates operand_at;
        memcpy(operand_at, at, (size_t)node_result(node, 0)->type.rank * sizeof *at);
        operand_at[dimension] = index_affine(&pool->indices, at[dimension], 1, -start);
        return expand(expander, node_operand(node, first), operand_at);
    }
    int middle = (first + last + 1) / 2;
    int64_t boundary = start;
    for (int piece = first; piece < middle; piece++)
        boundary += node_operand(node, piece)->type.dims[dimension];
    const Index *is_later = index_affine(&pool->indices, at[dimension], 1, -boundary);
    const Expr *earlier =
        is_later->min < 0 ? expand_pieces(expander, node, at, first, middle - 1, start) : NULL;
    const Expr *later =
        is_later->max >= 0 ? expand_pieces(expander, node, at, middle, last, boundary) : NULL;
    return expr_guard(pool, is_later, later, earlier);
}

static const Expr *expand_short_reduce(Expander *expander, const Node *node, const Index *const *at)
{
    ExprPool *pool = expander->fuser->pool;
    Type type = node_operand(node, 0)->type, result = node_result(node, 0)->type;
    Ints reduced = node_ints(node, KEY_DIMENSIONS);
    Combiner combiner = combiner_of_reduce(pool, node);
    const Expr *running = expand(expander, node_operand(node, 1), at);
    for (int64_t term = 0; term < type_count(type) / type_count(result); term++) {
        Coordinates operand_at;
        int64_t rest = term;
        for (int d = type.rank - 1, kept = result.rank; d >= 0; d--) {
            bool is_kept = ints_find(reduced, d) < 0;
            operand_at[d] =
                is_kept ? at[--kept] : index_constant(&pool->indices, rest % type.dims[d]);
            rest /= is_kept ? 1 : type.dims[d];
        }
        const Expr *arguments[] = {running, expand(expander, node_operand(node, 0), operand_at)};
        running = combiner_apply(pool, &combiner, 0, arguments);
    }
    return expr_convert(pool, result.element, running);
}

/* Each run of axes that the two shapes share is converted by itself. Inside a pad or concatenation
 * a coordinate may overshoot its axis, and would otherwise seem to carry into the others. */
static void locate_in_reshaped(IndexPool *pool, Type from, const Index *const *at, Type to,
                               const Index **to_at)
{
    for (int f = 0, t = 0; t < to.rank;) {
        if (to.dims[t] <= 1) {
            to_at[t++] = index_constant(pool, 0);
            continue;
        }
        const Index *position = index_constant(pool, 0);
        int first = t;
        for (int64_t have = 1, need = to.dims[t++];
             have != need && (have < need ? f < from.rank : t < to.rank);) {
            if (have > need) {
                need *= to.dims[t++];
                continue;
            }
            if (from.dims[f] > 1)
                position = index_scale_add(pool, position, from.dims[f], at[f]);
            have *= from.dims[f++];
        }
        index_unflatten(pool, t - first, to.dims + first, position, to_at + first);
    }
}

/* Where a view of one operand finds its element. */
static void locate_in_operand(Expander *expander, const Node *node, const Index *const *at,
                              const Index **operand_at)
{
    IndexPool *pool = &expander->fuser->pool->indices;
    Type type = node_operand(node, 0)->type, result = node_result(node, 0)->type;
    switch (node->op) {
    case OP_RESHAPE: locate_in_reshaped(pool, result, at, type, operand_at); return;
    case OP_GATHER: locate_window(expander, node, at, operand_at, NULL); return;
    case OP_DYNAMIC_SLICE: locate_dynamic_slice(expander, node, at, operand_at); return;
    default: break;
    }
    for (int d = 0; d < type.rank; d++) {
        if (node->op == OP_BROADCAST_IN_DIM) {
            int64_t from = node_int_at(node, KEY_BROADCAST_DIMENSIONS, d, 0);
            operand_at[d] = type.dims[d] == 1 ? index_constant(pool, 0) : at[from];
        } else if (node->op == OP_TRANSPOSE) {
            operand_at[node_int_at(node, KEY_PERMUTATION, d, 0)] = at[d];
        } else if (node->op == OP_REVERSE) {
            bool reversed = ints_find(node_ints(node, KEY_DIMENSIONS), d) >= 0;
            operand_at[d] = reversed ? index_affine(pool, at[d], -1, type.dims[d] - 1) : at[d];
        } else if (node->op == OP_SLICE) {
            int64_t stride = result.dims[d] > 1 ? node_int_at(node, KEY_STRIDES, d, 1) : 0;
            operand_at[d] =
                index_affine(pool, at[d], stride, node_int_at(node, KEY_START_INDICES, d, 0));
        } else {
            ENSURE(pool->arena, node->op == OP_WINDOWS);
            int64_t dilation = node_int_at(node, KEY_WINDOW_DILATIONS, d, 1);
            operand_at[d] =
                index_scale_add(pool, at[d], node_int_at(node, KEY_WINDOW_STRIDES, d, 1),
                                index_affine(pool, at[type.rank + d], dilation, 0));
        }
    }
}

const Expr *expand_node(Expander *expander, const Node *node, const Index *const *at)
{
    Fuser *fuser = expander->fuser;
    Element element = node_result(node, 0)->type.element;
    if (node->op == OP_CONSTANT)
        return expr_constant(fuser->pool, element,
                             load_bits(element, value_literal(node_result(node, 0))->data));
    if (!map_get(&expander->seen_nodes, node)) {
        map_set(fuser->arena, &expander->seen_nodes, node, node);
        vec_push(fuser->arena, &expander->nodes, node);
    }
    switch (node->op) {
    case OP_IOTA: return expand_iota(fuser->pool, node, at);
    case OP_PAD: return expand_pad(expander, node, at);
    case OP_CONCATENATE: return expand_pieces(expander, node, at, 0, node->operands.count - 1, 0);
    case OP_REDUCE: return expand_short_reduce(expander, node, at);
    case OP_DOT_GENERAL: return expand_short_dot(expander, node, at);
    default: break;
    }
    if (op_has(node->op, TRAIT_VIEW)) {
        Coordinates operand_at;
        locate_in_operand(expander, node, at, operand_at);
        return expand(expander, node_operand(node, 0), operand_at);
    }
    const Expr *args[3] = {0};
    FOR_EACH (operand, node->operands)
        args[operand_at] = expand(expander, operand, at);
    return expr_apply(fuser->pool, scalar_op_of(node), element, args);
}

const Expr *expand_read(Expander *expander, const Expr *read)
{
    const Value *value = read->tensor->value;
    Coordinates at;
    index_unflatten(&expander->fuser->pool->indices, value->type.rank, value->type.dims,
                    read->index, at);
    return expand_node(expander, value->node, at);
}
