/* Integer arithmetic on coordinates is done as index arithmetic, where it is exact and bounded.
 * That turns gathers of computed ranges into plain reads, and keeps 64-bit counters, such as those
 * of the random-number generators, from halving a kernel's lanes. */
#include "fuse/fold.h"

#define LARGEST_FOLDED (INT64_C(1) << 30)

static bool holds(Element element, const Index *index)
{
    int bits = element_bits(element) - element_is(element, CLASS_SIGNED);
    int64_t limit = bits < 62 ? INT64_C(1) << bits : INT64_MAX;
    return element_is(element, CLASS_INTEGER) && index->max < limit &&
           index->min >= (element_is(element, CLASS_SIGNED) ? -limit : 0);
}

const Index *index_of_expr(ExprPool *pool, const Expr *expr)
{
    const Index *index = NULL;
    if (!element_is(expr->element, CLASS_INTEGER))
        return NULL;
    if (expr->kind == EXPR_CONSTANT)
        index = index_constant(&pool->indices, load_integer(expr->element, &expr->bits));
    else if (expr->kind == EXPR_INDEX)
        index = expr->index;
    else if (expr->op.op == OP_CONVERT && expr->kind == EXPR_APPLY &&
             expr->args[0]->kind == EXPR_INDEX)
        index = expr->args[0]->index;
    bool is_small = index && index->min >= -LARGEST_FOLDED && index->max <= LARGEST_FOLDED;
    return is_small && holds(expr->element, index) ? index : NULL;
}

/* Minimum and maximum are left out: a clamp must hold in lanes past the end of an axis too. */
static const Index *fold_arithmetic(IndexPool *pool, Op op, const Index *a, const Index *b)
{
    if (op == OP_CONVERT || op == OP_NEGATE)
        return index_affine(pool, a, op == OP_NEGATE ? -1 : 1, 0);
    if (!b)
        return NULL;

    bool divides = index_is_constant(b) && a->min >= 0;
    switch (op) {
    case OP_ADD: return index_add(pool, a, b);
    case OP_SUBTRACT: return index_subtract(pool, a, b);
    case OP_MULTIPLY:
        if (index_is_constant(a))
            return index_affine(pool, b, a->constant, 0);
        return index_is_constant(b) ? index_affine(pool, a, b->constant, 0) : NULL;

    case OP_SHIFT_RIGHT_LOGICAL:
        return divides && b->constant >= 0 && b->constant < 62 && a->max >> b->constant == 0
                   ? index_constant(pool, 0)
                   : NULL;
    default: return NULL;
    }
}

static const Expr *fold_comparison(ExprPool *pool, Direction direction, const Index *difference)
{
    bool may_be_less = difference->min<0, may_be_more = difference->max> 0;
    bool may_be_equal = difference->min <= 0 && difference->max >= 0;
    bool if_less =
        direction == DIRECTION_LT || direction == DIRECTION_LE || direction == DIRECTION_NE;
    bool if_more =
        direction == DIRECTION_GT || direction == DIRECTION_GE || direction == DIRECTION_NE;
    bool if_equal =
        direction == DIRECTION_EQ || direction == DIRECTION_LE || direction == DIRECTION_GE;
    bool may_hold =
        (may_be_less && if_less) || (may_be_more && if_more) || (may_be_equal && if_equal);
    bool may_fail =
        (may_be_less && !if_less) || (may_be_more && !if_more) || (may_be_equal && !if_equal);
    return may_hold && may_fail ? NULL : expr_integer(pool, ELEMENT_BOOL, may_hold);
}

const Expr *fold_apply(ExprPool *pool, ScalarOp op, Element element, const Expr *const *args)
{
    if (op.op == OP_SELECT && args[0]->kind == EXPR_CONSTANT)
        return args[args[0]->bits ? 1 : 2];
    const Index *a = index_of_expr(pool, args[0]),
                *b = args[1] ? index_of_expr(pool, args[1]) : NULL;
    if (!a || (args[1] && !b) || op.in_pairs)
        return NULL;
    if (op.op == OP_COMPARE && b && args[0]->element != ELEMENT_I32)
        return expr_compare(pool, op.direction, expr_index(pool, ELEMENT_I32, a),
                            expr_index(pool, ELEMENT_I32, b));
    if (op.op == OP_COMPARE)
        return b ? fold_comparison(pool, op.direction, index_subtract(&pool->indices, a, b)) : NULL;
    const Index *result = fold_arithmetic(&pool->indices, op.op, a, b);
    if (!result || !holds(element, result) || !holds(ELEMENT_I32, result))
        return NULL;
    if (index_is_constant(result))
        return expr_integer(pool, element, result->constant);
    const Expr *narrow = expr_index(pool, ELEMENT_I32, result);
    bool is_as_given = op.op == OP_CONVERT && narrow == args[0];
    return is_as_given && element != ELEMENT_I32 ? NULL : expr_convert(pool, element, narrow);
}
