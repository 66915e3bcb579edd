#include "sort/order.h"

#include "fuse/combiner.h"
#include "ir/float_format.h"

static Exprs nodes_of(Arena *arena, const Expr *expr)
{
    ExprSet set = {.arena = arena};
    expr_collect(&set, expr);
    return set.nodes;
}

bool reads_operand(Arena *arena, const Expr *expr, int operand)
{
    Exprs nodes = nodes_of(arena, expr);
    FOR_EACH (node, nodes)
        if (node->kind == EXPR_PARAMETER && node->bits / 2 == (uint64_t)operand)
            return true;
    return false;
}

/* Whether `left` reads the left item alone, and `right` is the same function of the right one. */
static bool mirrors(ExprPool *pool, const Expr *left, const Expr *right)
{
    Rewriter rewriter = {.pool = pool};
    Exprs nodes = nodes_of(pool->indices.arena, left);
    FOR_EACH (node, nodes) {
        if (node->kind != EXPR_PARAMETER)
            continue;
        if (node->bits % 2)
            return false;
        map_set(pool->indices.arena, &rewriter.done, node,
                expr_parameter(pool, node->element, (int)node->bits + 1));
    }
    return expr_rewrite(&rewriter, left) == right;
}

static const Expr *with_bits(ExprPool *pool, Op op, const Expr *a, uint64_t bits)
{
    return expr_binary(pool, op, a, expr_constant(pool, a->element, bits));
}

static Element unsigned_for(int bits)
{
    return bits == 8    ? ELEMENT_U8
           : bits == 16 ? ELEMENT_U16
           : bits == 32 ? ELEMENT_U32
                        : ELEMENT_U64;
}

/* Unsigned bits that order as `value` does. */
static SortKey key_of(ExprPool *pool, const Expr *value, bool is_descending)
{
    bool is_float = element_is(value->element, CLASS_FLOAT);
    /* These formats keep their NaN where the others have a negative zero. */
    if (is_float && float_format(value->element).specials == SPECIALS_UNSIGNED_ZERO)
        value = expr_convert(pool, ELEMENT_F32, value);
    int bits = element_bits(value->element), width = bits > 32 ? 64 : 32;
    uint64_t sign = UINT64_C(1) << (bits - 1);
    const Expr *key = value;
    if (is_float)
        key = expr_apply(pool, (ScalarOp){.op = OP_BITCAST_CONVERT}, unsigned_for(bits),
                         (const Expr *[3]){value});
    key = expr_convert(pool, unsigned_for(width), key);
    if (is_float) {
        /* A negative number's magnitude is complemented. */
        uint64_t spare = (uint64_t)(width - bits);
        const Expr *flips = with_bits(pool, OP_SHIFT_LEFT, key, spare);
        flips = with_bits(pool, OP_SHIFT_RIGHT_ARITHMETIC, flips, (uint64_t)(width - 1));
        flips = with_bits(pool, OP_SHIFT_RIGHT_LOGICAL, flips, spare + 1);
        key = expr_binary(pool, OP_XOR, key, flips);
    }
    if (element_is(value->element, CLASS_SIGNED) && bits < width)
        key = with_bits(pool, OP_AND, key, 2 * sign - 1);
    uint64_t flipped = element_is(value->element, CLASS_FLOAT | CLASS_SIGNED) ? sign : 0;
    if (is_descending)
        flipped ^= 2 * sign - 1;
    return (SortKey){with_bits(pool, OP_XOR, key, flipped), bits};
}

static bool applies(const Expr *expr, Op op)
{
    return expr->kind == EXPR_APPLY && expr->op.op == op;
}

/* A plain comparison of floats is no order, because a NaN ties with everything. */
static bool compares(const Expr *expr, Direction direction)
{
    return applies(expr, OP_COMPARE) && expr->op.direction == direction &&
           (expr->op.total_order || !element_is(expr->args[0]->element, CLASS_FLOAT));
}

static bool add_key(Order *order, const Expr *strict)
{
    bool is_greater = compares(strict, DIRECTION_GT);
    for (int left = 0; left < 2 && (is_greater || compares(strict, DIRECTION_LT)); left++) {
        if (mirrors(order->pool, strict->args[left], strict->args[!left])) {
            vec_push(order->pool->indices.arena, &order->keys,
                     key_of(order->pool, strict->args[left], is_greater != left));
            return true;
        }
    }
    return false;
}

static bool ties(const Expr *equal, const Expr *strict)
{
    const Expr *a = strict->args[0], *b = strict->args[1];
    return compares(equal, DIRECTION_EQ) && ((equal->args[0] == a && equal->args[1] == b) ||
                                             (equal->args[0] == b && equal->args[1] == a));
}

/* Takes the key from `a < b or (a == b and rest)`, and gives the rest; NULL for another form. */
static const Expr *add_leading_key(Order *order, const Expr *either)
{
    for (int form = 0; form < 4; form++) {
        const Expr *strict = either->args[form / 2], *both = either->args[!(form / 2)];
        if (applies(both, OP_AND) && ties(both->args[form % 2], strict) && add_key(order, strict))
            return both->args[!(form % 2)];
    }
    return NULL;
}

static const Expr *comparator_of(ExprPool *pool, const Node *node)
{
    if (node->op == OP_SORT)
        return combiner_of(pool, node->regions.items[0]).results.items[0];
    Element element = node_operand(node, 0)->type.element;
    ScalarOp greater = {OP_COMPARE, DIRECTION_GT, .total_order = element_is(element, CLASS_FLOAT)};
    const Expr *sides[3] = {expr_parameter(pool, element, 0), expr_parameter(pool, element, 1)};
    return expr_apply(pool, greater, ELEMENT_BOOL, sides);
}

Order order_of(Arena *arena, const Node *node)
{
    Order order = {.pool = expr_pool_create(arena), .lane = ELEMENT_I32};
    const Expr *rest = order.precedes = comparator_of(order.pool, node);
    while (rest && applies(rest, OP_OR))
        rest = add_leading_key(&order, rest);
    if (!rest || !add_key(&order, rest))
        order.keys.count = 0;
    Exprs nodes = nodes_of(arena, order.precedes);
    FOR_EACH (part, nodes)
        if (scalar_register_bytes(part->element) == 8)
            order.lane = ELEMENT_I64;
    return order;
}

SortKeys order_words(const Order *order)
{
    ExprPool *pool = order->pool;
    SortKeys words = {0};
    FOR_EACH (key, order->keys) {
        for (int shift = key.bits > 32 ? 32 : 0; shift >= 0; shift -= 32) {
            const Expr *word = with_bits(pool, OP_SHIFT_RIGHT_LOGICAL, key.value, (uint64_t)shift);
            vec_push(
                pool->indices.arena, &words,
                (SortKey){expr_convert(pool, ELEMENT_U32, word), key.bits > 32 ? 32 : key.bits});
        }
    }
    return words;
}

const Expr *order_signed(const Order *order, SortKey key)
{
    const Expr *value = key.value;
    if (key.bits == element_bits(order->lane))
        value = with_bits(order->pool, OP_XOR, value, UINT64_C(1) << (key.bits - 1));
    return expr_convert(order->pool, order->lane, value);
}
