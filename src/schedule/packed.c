/* Pointwise work on narrow integers alone needs no wide lanes, and gets two or four times as many.
 */
#include "schedule/survey.h"

#include "base/arith.h"

/* Beyond it a vector is put together lane by lane, which costs the same at any width. */
enum { FARTHEST_STRIDE = 4 };

/* AVX-512 cannot shuffle 64 bytes without a later extension, and 32 keep up with memory. */
enum { MOST_PACKED_LANES = 32 };

static bool is_constant(const Expr *expr)
{
    return expr->kind == EXPR_CONSTANT;
}

/* Whether processors do it on narrow lanes in a few instructions. */
static bool is_cheap_when_packed(const Expr *apply)
{
    switch (apply->op.op) {
    case OP_DIVIDE:
    case OP_REMAINDER:
    case OP_SHIFT_LEFT:
    case OP_SHIFT_RIGHT_LOGICAL:
    case OP_SHIFT_RIGHT_ARITHMETIC: return is_constant(apply->args[1]);
    case OP_POWER:
    case OP_POPCNT:
    case OP_COUNT_LEADING_ZEROS: return false;
    default: return true;
    }
}

static bool moves_steadily(const Schedule *schedule, const Index *index, const Axis *axis)
{
    int64_t stride = stride_along(schedule, index, axis);
    return !index_has_data(index) && max_i64(stride, -stride) <= FARTHEST_STRIDE;
}

static int bytes_needed(Element element)
{
    return element_is(element, CLASS_LOGICAL) ? element_bytes(element)
                                              : scalar_register_bytes(element);
}

void pack_lanes(Schedule *schedule)
{
    const Fusion *fusion = schedule->fusion;
    if (!fusion->frame.count)
        return;
    /* The channels of a pixel are unrolled, and the lanes go along the row. */
    const Axis *axis = vec_last(fusion->frame);
    if (axis->extent <= FARTHEST_STRIDE && fusion->frame.count > 1)
        axis = fusion->frame.items[fusion->frame.count - 2];
    ExprSet all = {.arena = schedule->arena};
    int64_t widest = 1;
    FOR_EACH (definition, fusion->definitions) {
        if (definition.target || definition.condition)
            return;
        definition_collect(&all, &definition);
        FOR_EACH (result, definition.results)
            widest = max_i64(widest, bytes_needed(result->element));
    }
    FOR_EACH (expr, all.nodes) {
        if (!expr->varies)
            continue;
        widest = max_i64(widest, bytes_needed(expr->element));
        if (expr->kind == EXPR_APPLY ? !is_cheap_when_packed(expr)
                                     : !moves_steadily(schedule, expr->index, axis))
            return;
    }
    int lanes = (int)min_i64(schedule->target->vector_bytes / widest, MOST_PACKED_LANES);
    if (widest <= 2 && axis->extent >= lanes) {
        schedule->lanes = lanes;
        schedule->packed_bits = 8 * (int)widest;
    }
}
