#include "schedule/survey.h"

#include "base/arith.h"
#include "schedule/automatic.h"

#include <math.h>

enum {
    MOST_UNROLLED_EXTENT = 4,
    /* A small product is all loads and loop overhead unless its rows share them. */
    MOST_UNROLLED_SIDE = 8,
    MOST_UNROLLED_SIZE = 512,
    ACROSS_LANES_COST = 12,
    MOST_SCALAR_COST = 16,
    SEPARATE_STREAMS_FACTOR = 3,
    /* Long enough to hide the cost of claiming it, short enough to balance. */
    CYCLES_PER_TASK = 16384,
    MOST_TASKS = 256,
};

void axes_append(Arena *arena, Axes *axes, Axes more)
{
    FOR_EACH (axis, more)
        vec_push(arena, axes, axis);
}

static int size_of(const Expr *expr)
{
    bool is_costly = expr->kind == EXPR_APPLY && op_has(expr->op.op, TRAIT_COSTLY);
    return 1 + (is_costly ? op_cost(expr->op.op, expr->element) : 0);
}

static void tally(Survey *survey, Exprs nodes)
{
    survey->nodes = nodes;
    FOR_EACH (expr, nodes) {
        if (expr->kind == EXPR_READ)
            vec_push(survey->schedule->arena, &survey->accesses,
                     (Access){expr->index, expr, expr->element});
        else if (expr->kind == EXPR_APPLY && expr->varies)
            survey->cost += op_cost(expr->op.op, expr->element);
        survey->has_guards |= expr->kind == EXPR_GUARD;
        survey->size += size_of(expr);
    }
}

Survey survey_stages(Schedule *schedule, Stages stages, Axes frame, Axes reduced)
{
    Survey survey = {.schedule = schedule, .frame = frame, .reduced = reduced};
    ExprSet all = {.arena = schedule->arena}, per_row = all;
    FOR_EACH (stage, stages) {
        const Definition *definition = &stage->definition;
        if (definition->axes.count != frame.count) {
            definition_collect(&per_row, definition);
            continue;
        }
        definition_collect(&all, definition);
        ExprSet combining = {.arena = schedule->arena};
        FOR_EACH (result, definition->combiner.results)
            expr_collect(&combining, result);
        survey.cost += combining.nodes.count / 2;
        survey.size += combining.nodes.count / 2;
        survey.contracts |= definition->is_contraction;
        survey.rounds |= definition->combiner.rounds;
        survey.is_ordered |=
            definition->kind != DEFINE_MAP && !definition->combiner.identities.count;
        if (definition->kind == DEFINE_REDUCE && axes_equal(definition->reduced, reduced)) {
            survey.accumulators += definition->results.count;
            continue;
        }
        const Index *written = definition->target
                                   ? definition->target
                                   : axes_position(schedule->fusion->pool, stage->logical);
        FOR_EACH (result, definition->results)
            vec_push(schedule->arena, &survey.accesses, (Access){written, NULL, result->element});
    }
    tally(&survey, all.nodes);
    FOR_EACH (expr, per_row.nodes)
        if (expr->varies)
            survey.row_cost += expr->kind == EXPR_APPLY ? op_cost(expr->op.op, expr->element) : 1;
    return survey;
}

int64_t stride_along(const Schedule *schedule, const Index *index, const Axis *axis)
{
    int64_t stride;
    if (axis->extent == 1)
        return 0;
    if (!index_stride(index, axis->variable, &stride))
        return STRIDE_IRREGULAR;
    const Index *others =
        index_scale_add(&schedule->fusion->pool->indices, axis->variable, -stride, index);
    return index_depends(schedule->arena, others, axis->variable) ? STRIDE_IRREGULAR : stride;
}

static bool varies_in_reduction(const Survey *survey, const Index *index)
{
    FOR_EACH (axis, survey->reduced)
        if (stride_along(survey->schedule, index, axis) != 0)
            return true;
    return false;
}

/* Instructions for one vector along `axis`. */
static double access_cost(const Schedule *schedule, Access access, const Axis *axis)
{
    int64_t stride = stride_along(schedule, access.index, axis),
            distance = max_i64(stride, -stride);
    if (stride == 0 || stride == 1)
        return 1;
    if (distance <= MOST_UNROLLED_EXTENT)
        return 2 * (double)distance; /* whole vectors and shuffles */
    /* Lanes that are far apart take a cache line each. */
    bool is_far = stride != STRIDE_IRREGULAR && distance > schedule->lanes;
    return (is_far ? 2.5 : 1.5) * schedule->lanes * (access.read ? 1 : 2);
}

/* How many points use one read, once the short axes other than `vector` are unrolled. */
static double unrolled_readers(const Survey *survey, Access access, const Axis *vector)
{
    double readers = 1;
    FOR_EACH (axis, survey->frame)
        if (axis != vector && axis->extent <= MOST_UNROLLED_EXTENT &&
            axes_find(survey->reduced, axis) < 0 &&
            stride_along(survey->schedule, access.index, axis) == 0)
            readers *= (double)axis->extent;
    return readers;
}

/* Instructions for each point, with `axis` in vectors. */
static double vector_cost(const Survey *survey, const Axis *axis)
{
    int lanes = survey->schedule->lanes;
    bool is_reduced = axes_find(survey->reduced, axis) >= 0;
    double height = (double)axes_product(survey->reduced), cost = survey->cost + 1;
    FOR_EACH (access, survey->accesses) {
        double own = access_cost(survey->schedule, access, axis);
        /* Each lane would follow a stream of its own, where scalar rows follow one at a time. */
        own *= survey->is_ordered && own > survey->schedule->lanes ? SEPARATE_STREAMS_FACTOR : 1;
        own /= unrolled_readers(survey, access, axis);
        cost += is_reduced || varies_in_reduction(survey, access.index) ? own : own / height;
    }
    cost *= (double)round_up(axis->extent, lanes) / (double)axis->extent / lanes;
    return cost + (is_reduced ? survey->accumulators * ACROSS_LANES_COST / height : 0);
}

const Axis *choose_vector_axis(const Survey *survey)
{
    /* A few points mostly wait for each other, and packing them into a vector adds to the wait. */
    bool is_few = axes_product(survey->frame) <= MOST_UNROLLED_EXTENT &&
                  (survey->has_guards || survey->cost <= MOST_SCALAR_COST);
    if (survey->schedule->lanes == 1 || is_few)
        return NULL;
    const Axis *best = NULL;
    double least = survey->cost + 1 + 1.5 * survey->accesses.count;
    FOR_EACH (axis, survey->frame) {
        if (axis->extent == 1 || (survey->is_ordered && axes_find(survey->reduced, axis) >= 0))
            continue;
        double cost = vector_cost(survey, axis);
        if (cost <= least) {
            best = axis;
            least = cost;
        }
    }
    return best;
}

/* How much of the code is the same for every copy, if `axis` is unrolled. */
static int shared_size(const Survey *survey, const Axis *axis)
{
    Arena *arena = survey->schedule->arena;
    PointerMap varying = {0};
    int size = 0;
    FOR_EACH (expr, survey->nodes) {
        bool varies = expr->index && index_depends(arena, expr->index, axis->variable);
        for (int at = 0; at < COUNT_OF(expr->args); at++)
            varies |= expr->args[at] && map_get(&varying, expr->args[at]);
        if (varies)
            map_set(arena, &varying, expr, expr);
        else
            size += size_of(expr);
    }
    return size;
}

Axes choose_unrolled_axes(const Survey *survey, const Axis *vector)
{
    Axes unrolled = {0};
    int64_t size = survey->size;
    FOR_EACH (axis, survey->frame) {
        if (axis == vector ||
            axis->extent > (survey->contracts ? MOST_UNROLLED_SIDE : MOST_UNROLLED_EXTENT) ||
            (survey->is_ordered && axes_find(survey->reduced, axis) >= 0))
            continue;
        int64_t shared = unrolled.count ? 0 : shared_size(survey, axis);
        if ((size - shared) * axis->extent > MOST_UNROLLED_SIZE)
            continue;
        bool gains = axis_at > axes_find(survey->frame, vector);
        FOR_EACH (access, survey->accesses)
            gains |= access.read && access.read->varies &&
                     stride_along(survey->schedule, access.index, axis) == 0;
        if (gains) {
            vec_push(survey->schedule->arena, &unrolled, axis);
            size += (size - shared) * (axis->extent - 1);
        }
    }
    return unrolled;
}

static int64_t cycles_for(const Survey *survey, int64_t points)
{
    double per_point =
        (survey->cost / 2.0 + 2.0 * survey->accesses.count + 1) / survey->schedule->lanes;
    per_point +=
        survey->row_cost / 2.0 / survey->schedule->lanes / (double)axes_product(survey->reduced);
    return (int64_t)fmin(per_point * (double)points, 1e18);
}

int64_t stage_work(const Schedule *schedule, const Stage *stage)
{
    Stages alone = {(Stage **)&stage, 1, 1};
    const Definition *definition = &stage->definition;
    if (definition->is_contraction && schedule->fusion->kind >= FUSION_MATMUL)
        return axes_product(definition->axes) / schedule->lanes / 2;
    Survey survey =
        survey_stages((Schedule *)schedule, alone, definition->axes, definition->reduced);
    return cycles_for(&survey, axes_product(definition->axes));
}

int64_t worthwhile_tasks(const Survey *survey)
{
    return clamp_i64(cycles_for(survey, axes_product(survey->frame)) / CYCLES_PER_TASK, 1,
                     MOST_TASKS);
}

const Axis *take_inner(Schedule *schedule, Stage *stage, const Axis **axis, int64_t extent,
                       Parallel parallel)
{
    const Transform *split = schedule_split(schedule, stage, *axis, extent);
    schedule_parallelize(schedule, stage, split->inner, parallel);
    *axis = split->outer;
    return split->inner;
}

/* A divisor saves the loop a ragged end. */
static int64_t near_divisor(int64_t extent, int64_t length)
{
    for (int64_t candidate = length; candidate <= min_i64(length + length / 2, length + 256);
         candidate++)
        if (extent % candidate == 0)
            return candidate;
    return length;
}

void take_tasks(Schedule *schedule, Stage *reference, Axes *loops, int64_t wanted, int64_t *tasks,
                Axes *task_axes)
{
    while (loops->count && 2 * *tasks <= wanted) {
        const Axis *axis = loops->items[0];
        int64_t length =
            near_divisor(axis->extent, ceil_div(axis->extent, ceil_div(wanted, *tasks)));
        if (length > 1) {
            const Transform *split = schedule_split(schedule, reference, axis, length);
            axis = split->outer;
            loops->items[0] = split->inner;
        } else {
            *loops = (Axes){loops->items + 1, loops->count - 1, loops->capacity - 1};
        }
        schedule_parallelize(schedule, reference, axis, PARALLEL_TASK);
        vec_push(schedule->arena, task_axes, axis);
        *tasks *= axis->extent;
        if (length > 1)
            break;
    }
}
