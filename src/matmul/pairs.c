/* Integers of 16 bits or fewer go two to a lane, and one instruction multiplies both pairs and adds
 * the products. So the product is rewritten as one of half the depth. */
#include "matmul/tiling.h"

#include "base/arith.h"

typedef struct Substitution {
    IndexPool *pool;
    const Index *variable, *by;
} Substitution;

static const Index *substitute(void *context, const Index *index)
{
    const Substitution *s = context;
    return index_replace(s->pool, index, s->variable, s->by);
}

static const Expr *pair_of(const MatmulSite *site, const Expr *operand, const Axis *pairs)
{
    ExprPool *pool = site->schedule->fusion->pool;
    Element element = operand->element;
    const Expr *halves[2];
    for (int half = 0; half < 2; half++) {
        const Index *step = index_affine(&pool->indices, pairs->variable, 2, half);
        Substitution s = {&pool->indices, site->depth->variable, step};
        const Expr *value =
            expr_rewrite(&(Rewriter){.pool = pool, .context = &s, .index = substitute}, operand);
        halves[half] =
            expr_guard(pool, index_affine(&pool->indices, step, -1, site->depth->extent - 1), value,
                       expr_integer(pool, element, 0));
    }
    return expr_binary(
        pool, OP_OR, expr_binary(pool, OP_AND, halves[0], expr_integer(pool, element, 0xffff)),
        expr_binary(pool, OP_SHIFT_LEFT, halves[1], expr_integer(pool, element, 16)));
}

MatmulSite pair_depth(const MatmulSite *site)
{
    Schedule *schedule = site->schedule;
    MatmulSite paired = *site;
    paired.depth = axis_create(schedule->fusion->pool, ceil_div(site->depth->extent, 2));
    paired.left.value = pair_of(site, site->left.value, paired.depth);
    paired.right.value = pair_of(site, site->right.value, paired.depth);
    Definition *product = &site->product->definition;
    product->axes = product->reduced = (Axes){0};
    axes_append(schedule->arena, &product->axes,
                AXES(site->batch, site->rows, site->columns, paired.depth));
    vec_push(schedule->arena, &product->reduced, paired.depth);
    schedule_reset(schedule, site->product);
    return paired;
}
