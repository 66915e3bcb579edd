/* Each strip finds out which of its blocks are idle, and passes over them. */
#include "matmul/strips.h"

#include "fuse/combiner.h"
#include "matmul/skipping.h"

void strips_skip(const Strips *strips, Stage *stage, const Expr *condition)
{
    if (condition)
        schedule_skip(strips->schedule, stage,
                      stage->loops.items[stage_find(stage, strips->block) + 1].axis, condition);
}

/* Adds stages before `reader`, and gives whether `test` holds anywhere in a strip's block. */
static const Expr *anywhere_in_block(const Strips *strips, Stage *reader, const Expr *test)
{
    Schedule *schedule = strips->schedule;
    Stage *any = schedule_cache(schedule, reader, test, schedule->fusion->frame);
    Definition definition = any->definition;
    definition.kind = DEFINE_REDUCE;
    definition.reduced = axes_without(schedule->arena, definition.axes, AXES(strips->batch));
    definition.combiner = combiner_of_op(schedule->fusion->pool, OP_OR, ELEMENT_BOOL);
    *any = *stage_create(schedule, definition);
    schedule_like(schedule, any, strips->reference);
    strips_order(strips, any, AXES(strips->block));
    if (strips->vector->extent <= 8)
        schedule_parallelize(schedule, any, strips->vector, PARALLEL_UNROLL);
    schedule_rfactor(schedule, any, AXES(strips->row, strips->vector));
    const Stage *by_block = schedule_rfactor(schedule, any, AXES(strips->lane));
    /* No one wants the answer for all blocks together. */
    schedule_move(schedule, any, schedule->stages.count - 1);
    schedule->stages.count--;
    return stage_read(schedule, by_block, 0);
}

/* Those who read a map's skipped blocks get zeros. */
static void fill_skipped(Schedule *schedule, const Stage *skipped)
{
    ExprPool *pool = schedule->fusion->pool;
    const Expr *condition = skipped->definition.condition, *read = stage_read(schedule, skipped, 0);
    const Expr *filled = expr_select(pool, condition, read, expr_constant(pool, read->element, 0));
    FOR_EACH (reader, schedule->stages) {
        if (reader->definition.condition == condition)
            continue;
        Rewriter rewriter = {.pool = pool};
        map_set(schedule->arena, &rewriter.done, read, filled);
        definition_rewrite(&rewriter, &reader->definition);
    }
}

void skip_idle_blocks(const Strips *strips, Stages passes)
{
    Schedule *schedule = strips->schedule;
    ExprPool *pool = schedule->fusion->pool;
    Sparsity sparsity = where_nonzero(schedule, passes);
    for (int s = schedule_position(schedule, passes.items[0]) - 2; s >= 0; s -= 2) {
        Stage *product = schedule->stages.items[s], *scores = schedule->stages.items[s + 1];
        const Expr *needed = where_needed(schedule, passes, scores->definition.results.items[0]);
        const Expr *condition = needed ? anywhere_in_block(strips, product, needed) : NULL;
        strips_skip(strips, product, condition);
        strips_skip(strips, scores, condition);
    }
    if (sparsity.is_nonzero) {
        /* A row's weights may be zeros divided by zero. One block is enough to pass that on. */
        const Expr *is_first =
            expr_compare(pool, DIRECTION_EQ, expr_index(pool, ELEMENT_I32, strips->block->variable),
                         expr_integer(pool, ELEMENT_I32, 0));
        const Expr *condition =
            expr_binary(pool, OP_OR, is_first,
                        anywhere_in_block(strips, sparsity.stages.items[0], sparsity.is_nonzero));
        FOR_EACH (stage, sparsity.stages)
            strips_skip(strips, stage, condition);
    }
    FOR_EACH (stage, schedule->stages)
        if (stage->definition.condition && stage->definition.kind == DEFINE_MAP)
            fill_skipped(schedule, stage);
}
