/* Index maps that depend on data: gathers, scatters and dynamic slices. */
#include "fuse/expand.h"

#include "base/arith.h"
#include "fuse/fold.h"
#include "ir/window_keys.h"

/* `start` forced into [0, limit]. Where that changes it, `*inside` becomes false. */
static const Index *clamp_start(ExprPool *pool, const Expr *start, int64_t limit,
                                const Expr **inside)
{
    const Index *plain = index_of_expr(pool, start);
    if (plain && plain->min >= 0 && plain->max <= limit)
        return plain;
    if (element_bits(start->element) < 32)
        start = expr_convert(pool, ELEMENT_I32, start);
    if (limit > INT32_MAX && element_bits(start->element) == 32)
        start = expr_convert(pool, ELEMENT_I64, start);
    const Expr *clamped =
        expr_binary(pool, OP_MINIMUM, start, expr_integer(pool, start->element, limit));
    if (element_is(start->element, CLASS_SIGNED))
        clamped = expr_binary(pool, OP_MAXIMUM, clamped, expr_integer(pool, start->element, 0));
    if (start->kind == EXPR_CONSTANT) {
        int64_t known = load_integer(start->element, &start->bits);
        bool wrapped = known < 0 && element_is(start->element, CLASS_UNSIGNED);
        clamped = expr_integer(pool, start->element, wrapped ? limit : clamp_i64(known, 0, limit));
    }
    if (inside && clamped != start) {
        const Expr *unchanged = expr_compare(pool, DIRECTION_EQ, clamped, start);
        *inside = *inside ? expr_binary(pool, OP_AND, *inside, unchanged) : unchanged;
    }
    if (clamped->kind != EXPR_CONSTANT && element_is(clamped->element, CLASS_UNSIGNED))
        clamped = expr_convert(pool, limit > INT32_MAX ? ELEMENT_I64 : ELEMENT_I32, clamped);
    return expr_as_index(pool, clamped, limit);
}

void locate_dynamic_slice(Expander *expander, const Node *node, const Index *const *at,
                          const Index **operand_at)
{
    ExprPool *pool = expander->fuser->pool;
    Type whole = node_operand(node, 0)->type;
    bool is_update = node->op == OP_DYNAMIC_UPDATE_SLICE;
    Type part = is_update ? node_operand(node, 1)->type : node_result(node, 0)->type;
    for (int d = 0; d < whole.rank; d++) {
        const Expr *start = expand(expander, node_operand(node, 1 + is_update + d), at);
        operand_at[d] = index_add(&pool->indices, at[d],
                                  clamp_start(pool, start, whole.dims[d] - part.dims[d], NULL));
    }
}

void locate_window(Expander *expander, const Node *node, const Index *const *at,
                   const Index **operand_at, const Expr **inside)
{
    ExprPool *pool = expander->fuser->pool;
    bool is_gather = node->op == OP_GATHER;
    const WindowKeys *keys = is_gather ? &gather_keys : &scatter_keys;
    Type operand = node_operand(node, 0)->type;
    Type points = is_gather ? node_result(node, 0)->type : node_operand(node, 2)->type;
    const Value *starts = node_operand(node, 1);
    Ints window = node_ints(node, keys->window);
    int64_t vector_dim = node_int(node, KEY_INDEX_VECTOR_DIM);

    const Index *starts_at[MAX_RANK + 1] = {0};
    for (int d = 0, next = 0; d < points.rank; d++) {
        if (ints_find(window, d) >= 0)
            continue;
        next += next == vector_dim;
        starts_at[next++] = at[d];
    }
    for (int d = 0, next = 0; d < operand.rank; d++) {
        int batch = ints_find(node_ints(node, keys->operand_batching), d);
        if (batch >= 0) {
            operand_at[d] = starts_at[node_int_at(node, keys->indices_batching, batch, 0)];
            continue;
        }
        int64_t size = 1;
        operand_at[d] = index_constant(&pool->indices, 0);
        if (ints_find(node_ints(node, keys->collapsed), d) < 0) {
            operand_at[d] = at[window.items[next]];
            size = points.dims[window.items[next++]];
        }
        int component = ints_find(node_ints(node, keys->index_map), d);
        if (component < 0)
            continue;
        starts_at[vector_dim] = index_constant(&pool->indices, component);
        const Expr *start = expand(expander, starts, starts_at);
        operand_at[d] = index_add(&pool->indices, operand_at[d],
                                  clamp_start(pool, start, operand.dims[d] - size, inside));
    }
}
