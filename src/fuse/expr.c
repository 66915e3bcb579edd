#include "fuse/expr.h"

#include "base/arith.h"
#include "base/hash.h"
#include "fuse/fold.h"

#include <string.h>

ExprPool *expr_pool_create(Arena *arena)
{
    ExprPool *pool = NEW(arena, ExprPool);
    pool->indices.arena = arena;
    return pool;
}

static bool same_expr(const void *entry, const void *key)
{
    const Expr *a = entry, *b = key;
    return a->kind == b->kind && a->element == b->element && scalar_op_equal(a->op, b->op) &&
           memcmp(a->args, b->args, sizeof a->args) == 0 && a->bits == b->bits &&
           a->tensor == b->tensor && a->index == b->index;
}

static bool variable_varies(void *context, const Index *variable)
{
    (void)context;
    return !variable->source || ((const Expr *)variable->source)->varies;
}

static const Expr *intern(ExprPool *pool, Expr candidate)
{
    uint64_t hash = hash_word(hash_word(candidate.op.op, candidate.element), candidate.bits);
    hash = hash_pointer(hash_pointer(hash, candidate.tensor), candidate.index);
    for (int a = 0; a < 3 && candidate.args[a]; a++) {
        hash = hash_pointer(hash, candidate.args[a]);
        candidate.varies |= candidate.args[a]->varies;
    }
    Expr *found = table_find(&pool->interned, hash, same_expr, &candidate);
    if (found)
        return found;
    candidate.varies |=
        candidate.index && index_any_variable(candidate.index, variable_varies, NULL);
    found = COPY_ARRAY(pool->indices.arena, &candidate, 1);
    table_add(pool->indices.arena, &pool->interned, hash, found);
    return found;
}

const Expr *expr_constant(ExprPool *pool, Element element, uint64_t bits)
{
    return intern(pool, (Expr){.kind = EXPR_CONSTANT, .element = element, .bits = bits});
}

const Expr *expr_integer(ExprPool *pool, Element element, int64_t value)
{
    uint64_t bits = 0;
    store_integer(element, &bits, value);
    return expr_constant(pool, element, bits);
}

const Expr *expr_float(ExprPool *pool, Element element, double value)
{
    uint64_t bits = 0;
    store_float(element, &bits, value);
    return expr_constant(pool, element, bits);
}

const Expr *expr_index(ExprPool *pool, Element element, const Index *index)
{
    if (index_is_constant(index))
        return expr_integer(pool, element, index->constant);
    return intern(pool, (Expr){.kind = EXPR_INDEX, .element = element, .index = index});
}

const Expr *expr_read(ExprPool *pool, const Tensor *tensor, const Index *position)
{
    return intern(
        pool,
        (Expr){.kind = EXPR_READ, .element = tensor->element, .tensor = tensor, .index = position});
}

const Expr *expr_parameter(ExprPool *pool, Element element, int number)
{
    return intern(pool,
                  (Expr){.kind = EXPR_PARAMETER, .element = element, .bits = (uint64_t)number});
}

const Expr *expr_guard(ExprPool *pool, const Index *test, const Expr *inside, const Expr *outside)
{
    test = index_test(&pool->indices, test);
    if (index_is_constant(test))
        return test->constant >= 0 ? inside : outside;
    return intern(pool, (Expr){.kind = EXPR_GUARD,
                               .element = inside->element,
                               .index = test,
                               .args = {inside, outside}});
}

const Expr *expr_apply(ExprPool *pool, ScalarOp op, Element element, const Expr *const *args)
{
    const Expr *folded = fold_apply(pool, op, element, args);
    return folded ? folded
                  : intern(pool, (Expr){.kind = EXPR_APPLY,
                                        .element = element,
                                        .op = op,
                                        .args = {args[0], args[1], args[2]}});
}

const Expr *expr_binary(ExprPool *pool, Op op, const Expr *a, const Expr *b)
{
    return expr_apply(pool, (ScalarOp){.op = op}, a->element, (const Expr *[3]){a, b});
}

const Expr *expr_compare(ExprPool *pool, Direction direction, const Expr *a, const Expr *b)
{
    ScalarOp op = {.op = OP_COMPARE, .direction = direction};
    return expr_apply(pool, op, ELEMENT_BOOL, (const Expr *[3]){a, b});
}

const Expr *expr_select(ExprPool *pool, const Expr *choice, const Expr *yes, const Expr *no)
{
    return expr_apply(pool, (ScalarOp){.op = OP_SELECT}, yes->element,
                      (const Expr *[3]){choice, yes, no});
}

const Expr *expr_convert(ExprPool *pool, Element element, const Expr *a)
{
    if (a->element == element)
        return a;
    return expr_apply(pool, (ScalarOp){.op = OP_CONVERT}, element, (const Expr *[3]){a});
}

static bool same_data(const void *entry, const void *key)
{
    const Index *a = entry, *b = key;
    return a->source == b->source && a->max == b->max;
}

const Index *expr_as_index(ExprPool *pool, const Expr *value, int64_t max)
{

    if (value->kind == EXPR_CONSTANT || max == 0) {
        int64_t known = max ? load_integer(value->element, &value->bits) : 0;
        return index_constant(&pool->indices, known);
    }
    uint64_t hash = hash_pointer((uint64_t)max, value);
    const Index *variable =
        table_find(&pool->data_variables, hash, same_data, &(Index){.source = value, .max = max});
    if (!variable) {
        variable = index_variable(&pool->indices, 0, max, value);
        table_add(pool->indices.arena, &pool->data_variables, hash, (void *)variable);
    }
    return variable;
}

int op_cost(Op op, Element element)
{
    if (!op_has(op, TRAIT_COSTLY))
        return 1;
    if (element_is(element, CLASS_INTEGER))
        return 24;
    switch (op) {
    case OP_DIVIDE:
    case OP_SQRT: return 6;
    case OP_RSQRT: return 12;
    case OP_POWER:
    case OP_ATAN2:
    case OP_REMAINDER: return 60;
    default: return 20;
    }
}
