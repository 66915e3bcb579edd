/* Each strip finds out which of its blocks are idle, and passes over them. */
#include "matmul/strips.h"

#include "fuse/combiner.h"
#include "matmul/skipping.h"

/* Stands in for the elements of a map in the blocks that it skips. */
typedef struct Filling {
    const Stage *map;
    const Expr *value;
} Filling;

typedef struct Skipper {
    const Strips *strips;
    Schedule *schedule;
    ExprPool *pool;
    Stages passes;
    VEC(Filling) fillings;
} Skipper;

void strips_skip(const Strips *strips, Stage *stage, const Expr *condition)
{
    if (condition)
        schedule_skip(strips->schedule, stage,
                      stage->loops.items[stage_find(stage, strips->block) + 1].axis, condition);
}

/* A map's readers get `value` there, or zero for NULL. */
static void skip(Skipper *skipper, Stage *stage, const Expr *condition, const Expr *value)
{
    strips_skip(skipper->strips, stage, condition);
    Element element = stage->definition.results.items[0]->element;
    if (stage->definition.kind == DEFINE_MAP)
        vec_push(skipper->schedule->arena, &skipper->fillings,
                 (Filling){stage, value ? value : expr_constant(skipper->pool, element, 0)});
}

static bool varies_by_key(const Skipper *skipper, const Expr *expr)
{
    return expr_varies_along(skipper->schedule->arena, expr, AXES(skipper->strips->keys));
}

/* Adds stages before `reader`, and gives whether `test` holds anywhere in a strip's block. The test
 * is made for each key, or else for each lane of a block. */
static const Expr *anywhere_in_block(const Skipper *skipper, Stage *reader, const Expr *test)
{
    const Strips *strips = skipper->strips;
    Schedule *schedule = skipper->schedule;
    Axes by_lane = AXES(strips->batch, strips->rows, strips->block, strips->lane);
    bool is_by_key = varies_by_key(skipper, test);
    Stage *any = schedule_cache(schedule, reader, test,
                                is_by_key ? schedule->fusion->frame
                                          : axes_without(schedule->arena, by_lane, (Axes){0}));
    Definition definition = any->definition;
    definition.kind = DEFINE_REDUCE;
    definition.reduced = axes_without(schedule->arena, definition.axes, AXES(strips->batch));
    definition.combiner = combiner_of_op(skipper->pool, OP_OR, ELEMENT_BOOL);
    *any = *stage_create(schedule, definition);
    schedule_like(schedule, any, strips->reference);
    strips_order(strips, any, AXES(strips->block));
    if (is_by_key)
        strips_unroll_block(strips, any);
    schedule_rfactor(schedule, any, AXES(strips->row, strips->vector));
    const Stage *by_block = schedule_rfactor(schedule, any, AXES(strips->lane));
    /* No one wants the answer for all blocks together. */
    schedule_move(schedule, any, schedule->stages.count - 1);
    schedule->stages.count--;
    return stage_read(schedule, by_block, 0);
}

static bool finds_maximum(const Definition *definition)
{
    return definition->kind == DEFINE_REDUCE &&
           definition->combiner.results.items[0]->op.op == OP_MAXIMUM;
}

/* Where a selecting mask hides a whole block, the scores are one value for each row, so neither
 * they nor their maximum need a loop. */
static void skip_hidden_scores(Skipper *skipper, const Expr *needed, const Expr *condition)
{
    ExprPool *pool = skipper->pool;
    Arena *arena = skipper->schedule->arena;
    bool is_negated = needed->kind == EXPR_APPLY && needed->op.op == OP_NOT;
    Rewriter hidden = {.pool = pool};
    map_set(arena, &hidden.done, is_negated ? needed->args[0] : needed,
            expr_integer(pool, ELEMENT_BOOL, is_negated));
    FOR_EACH (pass, skipper->passes) {
        Definition *definition = &pass->definition;
        const Expr *value = expr_rewrite(&hidden, definition->values.items[0]);
        bool skips = !definition->condition && !definition->results.items[0]->value &&
                     stage_find(pass, skipper->strips->vector) >= 0 &&
                     !varies_by_key(skipper, value);
        if (skips && definition->kind == DEFINE_MAP) {
            skip(skipper, pass, condition, value);
            map_set(arena, &hidden.done, stage_read(skipper->schedule, pass, 0), value);
        } else if (skips && finds_maximum(definition)) {
            skip(skipper, pass, condition, NULL);
            const Expr *initial =
                expr_select(pool, condition, definition->initials.items[0], value);
            definition->initials = (Exprs){COPY_ARRAY(arena, &initial, 1), 1, 1};
        }
        if (definition->kind == DEFINE_REDUCE)
            break;
    }
}

static const Expr *unconverted(const Expr *expr)
{
    while (expr->kind == EXPR_APPLY && expr->op.op == OP_CONVERT &&
           element_is(expr->args[0]->element, CLASS_FLOAT))
        expr = expr->args[0];
    return expr;
}

/* If the exponent is a score less something of the row's, a block's maximum answers for the block.
 */
static const Expr *test_on_maxima(const Skipper *skipper, Sparsity sparsity)
{
    const Expr *exponent = sparsity.exponent ? unconverted(sparsity.exponent) : NULL;
    if (!exponent || exponent->op.op != OP_SUBTRACT || varies_by_key(skipper, exponent->args[1]))
        return sparsity.is_nonzero;
    const Expr *score = exponent->args[0];
    FOR_EACH (pass, skipper->passes) {
        const Expr *value = pass->definition.values.items[0];
        if (pass == sparsity.stages.items[0])
            break;
        if (!finds_maximum(&pass->definition) ||
            value != expr_convert(skipper->pool, value->element, score))
            continue;
        Rewriter rewriter = {.pool = skipper->pool};
        map_set(
            skipper->schedule->arena, &rewriter.done, score,
            expr_convert(skipper->pool, score->element, stage_read(skipper->schedule, pass, 0)));
        return expr_rewrite(&rewriter, sparsity.is_nonzero);
    }
    return sparsity.is_nonzero;
}

static void skip_zero_weights(Skipper *skipper, Sparsity sparsity)
{
    ExprPool *pool = skipper->pool;
    /* A row's weights may be zeros divided by zero. One block is enough to pass that on. */
    const Expr *is_first = expr_compare(
        pool, DIRECTION_EQ, expr_index(pool, ELEMENT_I32, skipper->strips->block->variable),
        expr_integer(pool, ELEMENT_I32, 0));
    const Expr *is_live =
        anywhere_in_block(skipper, sparsity.stages.items[0], test_on_maxima(skipper, sparsity));
    FOR_EACH (stage, sparsity.stages)
        skip(skipper, stage, expr_binary(pool, OP_OR, is_first, is_live), NULL);
}

static void fill(const Skipper *skipper, Filling filling)
{
    const Expr *condition = filling.map->definition.condition;
    const Expr *read = stage_read(skipper->schedule, filling.map, 0);
    FOR_EACH (reader, skipper->schedule->stages) {
        if (reader->definition.condition == condition)
            continue;
        Rewriter rewriter = {.pool = skipper->pool};
        map_set(skipper->schedule->arena, &rewriter.done, read,
                expr_select(skipper->pool, condition, read, filling.value));
        definition_rewrite(&rewriter, &reader->definition);
    }
}

void skip_idle_blocks(const Strips *strips, Stages passes)
{
    Schedule *schedule = strips->schedule;
    Skipper skipper = {strips, schedule, schedule->fusion->pool, passes, {0}};
    int openings = schedule_position(schedule, passes.items[0]);
    Sparsity sparsity = where_nonzero(schedule, passes);
    if (sparsity.is_nonzero)
        skip_zero_weights(&skipper, sparsity);
    for (int s = openings - 2; s >= 0; s -= 2) {
        Stage *product = schedule->stages.items[s], *scores = schedule->stages.items[s + 1];
        const Expr *needed = where_needed(schedule, passes, scores->definition.results.items[0]);
        if (!needed)
            continue;
        const Expr *condition = anywhere_in_block(&skipper, product, needed);
        skip(&skipper, product, condition, NULL);
        skip(&skipper, scores, condition, NULL);
        skip_hidden_scores(&skipper, needed, condition);
    }
    FOR_EACH (filling, skipper.fillings)
        fill(&skipper, filling);
}
