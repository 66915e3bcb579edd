/* Two rules here hold for finite numbers only, and are the exception that docs/numerics.md names: a
 * product with zero is zero, and a huge negative offset absorbs what is added to it. */
#include "matmul/skipping.h"

#define ABSORBING_OFFSET (-1e30)

/* Below these, an exponential rounds to zero in every format of that width or less. */
enum { UNDERFLOW_F32 = -110, UNDERFLOW_F64 = -750 };

typedef struct Analysis {
    Arena *arena;
    ExprPool *pool;
    const Axis *rows, *keys;
    Exprs exprs;         /* of all stages, operands first */
    PointerMap computed; /* those that depend on some stage's result */
    PointerMap found;    /* by expression or tensor: where it is needed, or that it is zero */
} Analysis;

static bool is_computed(const Analysis *analysis, const Expr *expr)
{
    return map_get(&analysis->computed, expr);
}

/* Gives false if a result is read under a guard or in an index, where tests cannot be lifted out.
 */
static bool start(Analysis *analysis, Schedule *schedule, Stages stages)
{
    const Fusion *fusion = schedule->fusion;
    ExprSet all = {.arena = schedule->arena};
    FOR_EACH (stage, stages) {
        const Expr *value = stage->definition.values.items[0];
        expr_collect(&all, stage->definition.is_contraction ? value->args[0] : value);
    }
    *analysis = (Analysis){
        schedule->arena, fusion->pool, fusion->frame.items[1], fusion->frame.items[2], all.nodes,
        {{0}},           {{0}}};
    FOR_EACH (expr, all.nodes) {
        bool computed = expr->tensor && !expr->tensor->value;
        for (int a = 0; a < 3 && expr->args[a]; a++)
            computed |= is_computed(analysis, expr->args[a]);
        if (computed)
            map_set(analysis->arena, &analysis->computed, expr, expr);
        ExprSet data = {.arena = analysis->arena};
        if (expr->index)
            expr_collect_index(&data, expr->index);
        FOR_EACH (source, data.nodes)
            if (is_computed(analysis, source))
                return false;
        if (computed && expr->kind == EXPR_GUARD)
            return false;
    }
    return true;
}

static bool is_indexed_by(const Expr *expr, const Axis *axis)
{
    return expr->index && axis->extent > 1 && index_uses(expr->index, axis->variable);
}

/* Whether `expr` holds something besides the scores that tells one key from another. */
static bool has_mask(const Analysis *analysis, Exprs parts)
{
    FOR_EACH (part, parts)
        if (!is_computed(analysis, part) && is_indexed_by(part, analysis->keys))
            return true;
    return false;
}

static bool is_stored_matrix(const Analysis *analysis, const Expr *expr)
{
    return expr->kind == EXPR_READ && !is_computed(analysis, expr) &&
           element_is(expr->element, CLASS_FLOAT) && is_indexed_by(expr, analysis->keys) &&
           is_indexed_by(expr, analysis->rows);
}

bool may_skip(Schedule *schedule, Stages stages)
{
    Analysis analysis;
    if (!start(&analysis, schedule, stages))
        return false;
    FOR_EACH (expr, analysis.exprs) {
        bool decides = expr->op.op == OP_SELECT || expr->op.op == OP_EXP;
        if (expr->kind == EXPR_APPLY && decides && has_mask(&analysis, analysis.exprs))
            return true;
    }
    return false;
}

static bool may_absorb(const Analysis *analysis, const Expr *offset)
{
    Exprs parts = expr_parts(analysis->arena, offset);
    if (is_computed(analysis, offset) || !has_mask(analysis, parts))
        return false;
    FOR_EACH (part, parts) {
        if (!element_is(part->element, CLASS_FLOAT))
            continue;
        double constant = part->kind == EXPR_CONSTANT ? load_float(part->element, &part->bits) : 0;
        if (constant <= ABSORBING_OFFSET || -constant <= ABSORBING_OFFSET ||
            part->op.op == OP_LOG ||
            (part->kind == EXPR_READ && is_indexed_by(part, analysis->keys)))
            return true;
    }
    return false;
}

static const Expr *unary(ExprPool *pool, Op op, const Expr *a)
{
    return expr_apply(pool, (ScalarOp){.op = op}, a->element, (const Expr *[3]){a});
}

static const Expr *compare_with(ExprPool *pool, Direction direction, const Expr *a, double number)
{
    return expr_compare(pool, direction, a, expr_float(pool, a->element, number));
}

/* What `sum` adds to its operand `at`, if it is a sum. */
static const Expr *offset_in(ExprPool *pool, const Expr *sum, int at)
{
    switch (sum->op.op) {
    case OP_ADD: return sum->args[!at];
    case OP_SUBTRACT: return at || !sum->args[1] ? NULL : unary(pool, OP_NEGATE, sum->args[1]);
    case OP_FMA:
        return at < 2 ? sum->args[2] : expr_binary(pool, OP_MULTIPLY, sum->args[0], sum->args[1]);
    default: return NULL;
    }
}

/* Where operand `at` has any bearing on `expr`; NULL for everywhere. */
static const Expr *where_operand_matters(Analysis *analysis, const Expr *expr, int at)
{
    ExprPool *pool = analysis->pool;
    const Expr *const *args = expr->args;
    if (expr->op.op == OP_SELECT && !is_computed(analysis, args[0]) &&
        has_mask(analysis, expr_parts(analysis->arena, args[0])))
        return at == 1 ? args[0] : unary(pool, OP_NOT, args[0]);
    if (expr->op.op == OP_MULTIPLY && is_stored_matrix(analysis, args[!at]))
        return compare_with(pool, DIRECTION_NE, args[!at], 0);
    for (int a = 0; a < 3 && args[a]; a++)
        if (a != at && is_computed(analysis, args[a]))
            return NULL;
    const Expr *offset = element_is(expr->element, CLASS_FLOAT) ? offset_in(pool, expr, at) : NULL;
    return offset && may_absorb(analysis, offset)
               ? compare_with(pool, DIRECTION_GT, offset, ABSORBING_OFFSET)
               : NULL;
}

static void add_need(Analysis *analysis, const void *needed, const Expr *where)
{
    const Expr *known = map_get(&analysis->found, needed);
    if (known && known != where && where->kind != EXPR_CONSTANT)
        where =
            known->kind == EXPR_CONSTANT ? known : expr_binary(analysis->pool, OP_OR, known, where);
    map_set(analysis->arena, &analysis->found, needed, where);
}

static void pass_need_on(Analysis *analysis, const Expr *expr)
{
    const Expr *where = map_get(&analysis->found, expr);
    if (where && expr->tensor)
        add_need(analysis, expr->tensor, where);
    for (int a = 0; where && a < 3 && expr->args[a]; a++) {
        if (!is_computed(analysis, expr->args[a]))
            continue;
        const Expr *matters = where_operand_matters(analysis, expr, a);
        add_need(analysis, expr->args[a],
                 !matters || matters == where ? where
                 : where->kind == EXPR_CONSTANT
                     ? matters
                     : expr_binary(analysis->pool, OP_AND, where, matters));
    }
}

const Expr *where_needed(Schedule *schedule, Stages stages, const Tensor *scores)
{
    Analysis analysis;
    if (!start(&analysis, schedule, stages))
        return NULL;
    const Expr *everywhere = expr_integer(analysis.pool, ELEMENT_BOOL, 1);
    for (int s = stages.count - 1; s >= 0; s--) {
        const Definition *definition = &stages.items[s]->definition;
        const Tensor *result = definition->results.items[0];
        const Expr *value = definition->values.items[0];
        const Expr *where = definition->kind == DEFINE_MAP && !result->value
                                ? map_get(&analysis.found, result)
                                : everywhere;
        if (where && axes_find(definition->axes, analysis.keys) < 0)
            where = everywhere;
        value = definition->is_contraction ? value->args[0] : value;
        if (where)
            add_need(&analysis, value, where);
        Exprs parts = expr_parts(analysis.arena, value);
        for (int p = parts.count - 1; p >= 0; p--)
            pass_need_on(&analysis, parts.items[p]);
        FOR_EACH (part, parts)
            map_set(analysis.arena, &analysis.found, part, NULL);
    }
    const Expr *where = map_get(&analysis.found, scores);
    return where == everywhere ? NULL : where;
}

static bool follows_as_zero(const Analysis *analysis, const Expr *expr)
{
    if (expr->kind == EXPR_CONSTANT)
        return !expr->bits;
    if (expr->kind != EXPR_APPLY)
        return expr->tensor && map_get(&analysis->found, expr->tensor);
    bool zero[3] = {0};
    for (int a = 0; a < 3 && expr->args[a]; a++)
        zero[a] = map_get(&analysis->found, expr->args[a]);
    switch (expr->op.op) {
    case OP_CONVERT:
    case OP_NEGATE:
    case OP_DIVIDE: return zero[0];
    case OP_MULTIPLY: return zero[0] || zero[1];
    case OP_ADD:
    case OP_SUBTRACT: return zero[0] && zero[1];
    case OP_FMA: return (zero[0] || zero[1]) && zero[2];
    case OP_SELECT: return zero[1] && zero[2];
    default: return false;
    }
}

static bool is_written_out(const Analysis *analysis, Stages stages, const Tensor *tensor)
{
    FOR_EACH (stage, stages) {
        if (!stage->definition.results.items[0]->value)
            continue;
        Exprs parts = expr_parts(analysis->arena, stage->definition.values.items[0]);
        if (parts.items[0]->tensor == tensor)
            return true;
    }
    return false;
}

/* The stages that have nothing to do where `source` is zero. What is written out is left to the
 * program's own arithmetic. */
static Stages idle_with(Analysis *analysis, Stages stages, const Expr *source)
{
    Stages idle = {0};
    analysis->found = (PointerMap){0};
    FOR_EACH (stage, stages) {
        const Definition *definition = &stage->definition;
        const Expr *value = definition->values.items[0];
        value = definition->is_contraction ? value->args[0] : value;
        Exprs parts = expr_parts(analysis->arena, value);
        bool follows = false;
        FOR_EACH (part, parts) {
            if (part != source && !follows_as_zero(analysis, part))
                continue;
            map_set(analysis->arena, &analysis->found, part, part);
            follows |= part == source || part->tensor;
        }
        bool is_map = definition->kind == DEFINE_MAP;
        if (!follows || axes_find(definition->axes, analysis->keys) < 0 ||
            !map_get(&analysis->found, value) || definition->results.items[0]->value ||
            !(is_map || definition->combiner.results.items[0]->op.op == OP_ADD))
            continue;
        if (!is_map || value == source ||
            !is_written_out(analysis, stages, definition->results.items[0]))
            vec_push(analysis->arena, &idle, stage);
        if (is_map)
            map_set(analysis->arena, &analysis->found, definition->results.items[0], stage);
    }
    return idle;
}

Sparsity where_nonzero(Schedule *schedule, Stages stages)
{
    Analysis analysis;
    if (!start(&analysis, schedule, stages))
        return (Sparsity){0};
    ExprPool *pool = analysis.pool;
    for (int round = 0; round < 2; round++) {
        FOR_EACH (source, analysis.exprs) {
            if (round ? !is_stored_matrix(&analysis, source)
                      : source->kind != EXPR_APPLY || source->op.op != OP_EXP)
                continue;
            Stages idle = idle_with(&analysis, stages, source);
            if (!idle.count || vec_last(idle) != vec_last(stages))
                continue;
            if (round)
                return (Sparsity){compare_with(pool, DIRECTION_NE, source, 0), NULL, idle};
            double least = source->element == ELEMENT_F64 ? UNDERFLOW_F64 : UNDERFLOW_F32;
            const Expr *underflows = compare_with(pool, DIRECTION_LT, source->args[0], least);
            return (Sparsity){unary(pool, OP_NOT, underflows), source->args[0], idle};
        }
    }
    return (Sparsity){0};
}
