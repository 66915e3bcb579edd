/* Finding each read, and locating the point at which its element was written. */
#include "lower/sync.h"

#include "base/arith.h"

/* The values that each root axis may have where an expression is wanted. */
typedef struct Range {
    int64_t min, max;
} Range;

typedef struct Reach {
    NestTree *tree;
    Axes axes;
    PointerMap ranges; /* from each expression to one Range for each axis */
    const Range *current;
} Reach;

static void reach(Reach *r, const Expr *expr, const Range *ranges)
{
    Range *known = map_get(&r->ranges, expr);
    if (!known) {
        map_set(r->tree->arena, &r->ranges, expr,
                COPY_ARRAY(r->tree->arena, ranges, r->axes.count + 1));
        return;
    }
    for (int a = 0; a < r->axes.count; a++)
        known[a] =
            (Range){min_i64(known[a].min, ranges[a].min), max_i64(known[a].max, ranges[a].max)};
}

static bool reach_data(void *context, const Index *variable)
{
    Reach *r = context;
    if (variable->source)
        reach(r, variable->source, r->current);
    return false;
}

/* Where `test` >= 0 can hold, if it is linear in an axis. */
static const Range *narrow(Reach *r, const Index *test)
{
    Range *ranges = COPY_ARRAY(r->tree->arena, r->current, r->axes.count + 1);
    FOR_EACH (axis, r->axes) {
        int64_t slope;
        if (axis->extent == 1 || !index_stride(test, axis->variable, &slope) || !slope)
            continue;
        int64_t rest = index_scale_add(&r->tree->pool->indices, axis->variable, -slope, test)->max;
        Range *range = &ranges[axis_at];
        if (slope > 0)
            range->min = clamp_i64(-floor_div(rest, slope), range->min, range->max);
        else
            range->max = clamp_i64(floor_div(rest, -slope), range->min, range->max);
    }
    return ranges;
}

/* Passes ranges from users to operands. An expression that is absent is wanted everywhere. */
static void follow_guards(Reach *r, const Definition *definition, Exprs nodes)
{
    Range *whole = NEW_ARRAY(r->tree->arena, Range, r->axes.count + 1);
    FOR_EACH (axis, r->axes)
        whole[axis_at].max = axis->extent - 1;
    r->current = whole;
    FOR_EACH (value, definition->values)
        reach(r, value, whole);
    if (definition->condition)
        reach(r, definition->condition, whole);
    if (definition->target)
        index_any_variable(definition->target, reach_data, r);
    for (int n = nodes.count - 1; n >= 0; n--) {
        const Expr *expr = nodes.items[n];
        r->current = map_get(&r->ranges, expr);
        if (expr->index)
            index_any_variable(expr->index, reach_data, r);
        if (expr->kind == EXPR_GUARD) {
            reach(r, expr->args[0], narrow(r, expr->index));
            reach(r, expr->args[1],
                  narrow(r, index_affine(&r->tree->pool->indices, expr->index, -1, -1)));
            continue;
        }
        for (int a = 0; a < 3 && expr->args[a]; a++)
            reach(r, expr->args[a], r->current);
    }
}

static const Index *bind_narrowed(void *context, const Index *variable)
{
    const Index *narrowed = map_get(context, variable);
    return narrowed ? narrowed : variable;
}

/* Sets the reader's own point and the position read, in variables as narrow as the guards allow. */
static void locate_reader(NestTree *tree, Use *use, const Range *ranges)
{
    IndexPool *pool = &tree->pool->indices;
    const Stage *consumer = use->dependence.consumer;
    Axes axes = consumer->definition.axes;
    const Index **at = NEW_ARRAY(tree->arena, const Index *, axes.count);
    PointerMap narrowed = {0};
    FOR_EACH (axis, axes) {
        at[axis_at] = axis->variable;
        if (!ranges || ranges[axis_at].max - ranges[axis_at].min + 1 == axis->extent)
            continue;
        at[axis_at] = index_variable(pool, ranges[axis_at].min, ranges[axis_at].max, NULL);
        map_set(tree->arena, &narrowed, axis->variable, at[axis_at]);
    }
    use->reader = locate_point(tree, consumer, axes, at);
    use->position = index_substitute(pool, use->dependence.read->index, bind_narrowed, &narrowed);
}

static void locate_write(NestTree *tree, Use *use)
{
    const Stage *producer = use->dependence.producer = use->storage->stage;
    use->writer = use->unguarded_writer = (AxisIndices){.arena = tree->arena};
    /* Nothing is known of who wrote an element that a target names. */
    if (!producer || producer->definition.target)
        return;
    use->writer = locate_writer(tree, producer, use->position);
    use->unguarded_writer = use->position == use->dependence.read->index
                                ? use->writer
                                : locate_writer(tree, producer, use->dependence.read->index);
}

Use *use_of_other(NestTree *tree, const Use *use, const Tensor *tensor)
{
    Use *other = COPY_ARRAY(tree->arena, use, 1);
    other->storage = storage_of(tree, tensor);
    locate_write(tree, other);
    return other;
}

static Status add_uses(NestTree *tree, const Stage *stage, Definition part, bool is_initial)
{
    ExprSet all = {.arena = tree->arena};
    definition_collect(&all, &part);
    Reach r = {.tree = tree, .axes = part.axes};
    bool has_guards = false;
    FOR_EACH (expr, all.nodes)
        has_guards |= expr->kind == EXPR_GUARD;
    if (has_guards)
        follow_guards(&r, &part, all.nodes);
    FOR_EACH (expr, all.nodes) {
        if (expr->kind != EXPR_READ)
            continue;
        Use *use = NEW(tree->arena, Use);
        use->dependence = (Dependence){
            .consumer = stage, .read = expr, .is_initial = is_initial, .verdict = VERDICT_GRID};
        use->storage = storage_of(tree, expr->tensor);
        if (!use->storage)
            return fail(tree->error, ERR_INVALID, "%s reads a tensor before it is computed",
                        stage_name(tree->schedule, stage));
        locate_reader(tree, use, map_get(&r.ranges, expr));
        locate_write(tree, use);
        vec_push(tree->arena, &use->storage->uses, use);
        if (use->storage->stage)
            vec_push(tree->arena, &tree->uses, use);
    }
    return OK;
}

Status find_dependences(NestTree *tree)
{
    FOR_EACH (input, tree->schedule->fusion->inputs)
        add_storage(tree, input, NULL);
    tree->states = NEW_ARRAY(tree->arena, StageState, tree->schedule->stages.count);
    FOR_EACH (stage, tree->schedule->stages) {
        tree->states[stage_at].number = stage_at;
        map_set(tree->arena, &tree->state_of_stage, stage, &tree->states[stage_at]);
        Definition steps = stage->definition;
        steps.initials = (Exprs){0};
        Definition start = {.axes = steps.axes, .values = stage->definition.initials};
        TRY(add_uses(tree, stage, start, true));
        TRY(add_uses(tree, stage, steps, false));
        FOR_EACH (result, stage->definition.results)
            add_storage(tree, result, stage);
    }
    return OK;
}

/* The simplifier is not complete, so it gets two chances: in the reader's root variables, whose
 * bounds leave out the holes, and in its loops' variables, where divisions cancel. */
bool is_same_trip(const NestTree *tree, const Use *use, const Loop *writing, const Loop *reading)
{
    const Index *zero = index_constant(&tree->pool->indices, 0);
    const Index *written = writing ? axis_index(tree, &use->writer, writing->axis) : zero;
    const Index *own = reading ? axis_index(tree, &use->reader, reading->axis) : zero;
    if (!written || !own || written == own)
        return written && own;
    written = writing ? axis_index(tree, &use->unguarded_writer, writing->axis) : zero;
    return index_in_loop_axes(tree, use->dependence.consumer, written) ==
           (reading ? reading->axis->variable : zero);
}
