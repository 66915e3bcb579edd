/* Scans and scatters run in order along their reduced axes, which leaves a thread for each row.
 * With few rows they are first rewritten to have more, still with a result fixed by the shapes. */
#include "schedule/gpu/gpu.h"

#include "base/arith.h"

enum { LEAST_CHUNKED_SCAN = 512, LEAST_SHARED_UPDATES = 64, MOST_UPDATE_OWNERS = 64 };

/* On a CPU the second reading of the input must be paid for. */
enum { LEAST_CHUNKED_CPU_SCAN = 1 << 16, MOST_CHUNKED_CPU_ROWS = 1, CPU_CHUNKS = 64 };

enum { LEAST_ADDRESSED_UPDATES = 1024, LEAST_ADDRESSING_COST = 7, MOST_CHEAP_VALUE_SIZE = 4 };

typedef struct Chunking {
    Schedule *schedule;
    ExprPool *pool;
    const Axis *chunk, *step;
    Axes frame, rows;   /* the latter without the step */
    PointerMap indices; /* from the variables of the old reduced axes */
    const Tensor *old_running, *running;
} Chunking;

static const Index *bind_chunked(void *context, const Index *variable)
{
    const Index *index = map_get(&((const Chunking *)context)->indices, variable);
    return index ? index : variable;
}

static const Index *rewrite_chunked(void *context, const Index *index)
{
    return index_substitute(&((Chunking *)context)->pool->indices, index, bind_chunked, context);
}

static const Expr *read_chunked(void *context, const Tensor *tensor, const Index *position)
{
    (void)position;
    const Chunking *c = context;
    return tensor == c->old_running
               ? expr_read(c->pool, c->running, axes_position(c->pool, c->rows))
               : NULL;
}

/* One operation that can be regrouped. Narrow floats must round at each step. */
static bool is_associative(const Combiner *combiner)
{
    const Expr *result = combiner->results.items[0];
    return result->kind == EXPR_APPLY && op_has(result->op.op, TRAIT_COMMUTES) &&
           result->args[0]->kind == EXPR_PARAMETER && result->args[1]->kind == EXPR_PARAMETER &&
           result->args[0] != result->args[1] &&
           (!element_is(result->element, CLASS_FLOAT) || element_bytes(result->element) >= 4);
}

/* Cuts the reduced axes into chunks of `length`, and gives a test for the points inside them. */
static const Index *cut_into_chunks(Chunking *c, int64_t length)
{
    Arena *arena = c->schedule->arena;
    const Fusion *fusion = c->schedule->fusion;
    int64_t total = axes_product(fusion->reduced);
    c->chunk = axis_create(c->pool, ceil_div(total, length));
    c->step = axis_create(c->pool, length);
    FOR_EACH (axis, fusion->frame) {
        if (axis == fusion->reduced.items[0]) {
            vec_push(arena, &c->frame, c->chunk);
            vec_push(arena, &c->frame, c->step);
        } else if (axes_find(fusion->reduced, axis) < 0) {
            vec_push(arena, &c->frame, axis);
        }
    }
    c->rows = axes_without(arena, c->frame, AXES(c->step));
    IndexPool *pool = &c->pool->indices;
    const Index *along = index_scale_add(pool, c->chunk->variable, length, c->step->variable),
                *rest = along;
    for (int a = fusion->reduced.count - 1; a >= 0; a--) {
        const Axis *axis = fusion->reduced.items[a];
        map_set(arena, &c->indices, axis->variable, a ? index_mod(pool, rest, axis->extent) : rest);
        rest = index_div(pool, rest, axis->extent);
    }
    return index_test(pool, index_affine(pool, along, -1, total - 1));
}

static Exprs only(Arena *arena, const Expr *expr)
{
    return (Exprs){COPY_ARRAY(arena, &expr, 1), 1, 1};
}

/* A launch of `reduction` along `axis` of `frame`, with a result of its own. */
static LaunchStages start_launch(const Chunking *c, Definition reduction, Axes frame,
                                 const Axis *axis)
{
    Arena *arena = c->schedule->arena;
    LaunchStages launch = {.frame = frame, .reduced = {COPY_ARRAY(arena, &axis, 1), 1, 1}};
    const Tensor *result =
        tensor_create(arena, c->old_running->element, axes_product(frame) / axis->extent);
    reduction.axes = frame;
    reduction.reduced = launch.reduced;
    reduction.results = (Tensors){COPY_ARRAY(arena, &result, 1), 1, 1};
    vec_push(arena, &launch.stages, stage_create(c->schedule, reduction));
    return launch;
}

/* Ends a launch by storing its reduction's value for each chunk. */
static const Tensor *store_by_chunk(const Chunking *c, LaunchStages *launch)
{
    Arena *arena = c->schedule->arena;
    ENSURE(arena, launch->stages.items);
    const Stage *reduction = launch->stages.items[0];
    Definition copy = {.phase = reduction->definition.phase + !reduction->definition.is_running,
                       .axes = c->rows,
                       .values = only(arena, stage_read(c->schedule, reduction, 0))};
    vec_push(arena, &copy.results,
             tensor_create(arena, c->old_running->element, axes_product(c->rows)));
    vec_push(arena, &launch->stages, stage_create(c->schedule, copy));
    return copy.results.items[0];
}

/* Each chunk's total; a scan of the totals; each chunk's scan, from the total before it. The fuser
 * takes only scans whose initial value may be counted again and again. */
static LaunchList chunk_scan(Schedule *schedule, int64_t length)
{
    Arena *arena = schedule->arena;
    Definition scan = schedule->stages.items[0]->definition,
               output = schedule->stages.items[1]->definition;
    Chunking c = {
        .schedule = schedule, .pool = schedule->fusion->pool, .old_running = scan.results.items[0]};
    IndexPool *pool = &c.pool->indices;
    const Index *is_inside = cut_into_chunks(&c, length);
    Rewriter rewriter = {c.pool, &c, rewrite_chunked, read_chunked, {{0}}};
    definition_rewrite(&rewriter, &scan);
    const Expr *initial = scan.initials.items[0];
    scan.values = only(arena, expr_guard(c.pool, is_inside, scan.values.items[0], initial));

    Definition total = scan, carry = scan;
    total.is_running = false;
    LaunchStages launches[3] = {start_launch(&c, total, c.frame, c.step)};
    const Index *own = axes_position(c.pool, c.rows),
                *previous = index_affine(pool, c.chunk->variable, 1, -1);
    carry.values = only(arena, expr_read(c.pool, store_by_chunk(&c, &launches[0]), own));
    launches[1] = start_launch(&c, carry, c.rows, c.chunk);
    const Expr *before = expr_read(c.pool, store_by_chunk(&c, &launches[1]),
                                   index_replace(pool, own, c.chunk->variable, previous));
    scan.initials = only(arena, expr_guard(c.pool, previous, before, initial));
    launches[2] = start_launch(&c, scan, c.frame, c.step);

    c.running = launches[2].stages.items[0]->definition.results.items[0];
    definition_rewrite(&rewriter, &output);
    output.axes = c.frame;
    output.condition = expr_guard(c.pool, is_inside, expr_constant(c.pool, ELEMENT_BOOL, 1),
                                  expr_constant(c.pool, ELEMENT_BOOL, 0));
    vec_push(arena, &launches[2].stages, stage_create(schedule, output));
    return (LaunchList){COPY_ARRAY(arena, launches, 3), 3, 3};
}

/* The result's rows are dealt out among owners. Each looks at every update, in order, and applies
 * those that are its own, so the slow reads and writes overlap without atomics. */
static LaunchList deal_out_updates(Schedule *schedule, int64_t window, int64_t owners)
{
    Arena *arena = schedule->arena;
    ExprPool *pool = schedule->fusion->pool;
    IndexPool *indices = &pool->indices;
    Definition update = schedule->stages.items[0]->definition;
    const Axis *owner = axis_create(pool, owners);
    const Index *row = index_div(indices, update.target, window);
    const Index *is_own = index_affine(
        indices, index_mod(indices, index_subtract(indices, row, owner->variable), owners), -1, 0);
    const Expr *value = update.values.items[0], *no = expr_constant(pool, ELEMENT_BOOL, 0);
    update.values =
        only(arena, expr_guard(pool, is_own, value, expr_constant(pool, value->element, 0)));
    update.condition =
        expr_guard(pool, is_own,
                   update.condition ? update.condition : expr_constant(pool, ELEMENT_BOOL, 1), no);
    LaunchStages launch = {.reduced = update.reduced};
    vec_push(arena, &launch.frame, owner);
    axes_append(arena, &launch.frame, update.axes);
    update.axes = launch.frame;
    vec_push(arena, &launch.stages, stage_create(schedule, update));
    return (LaunchList){COPY_ARRAY(arena, &launch, 1), 1, 1};
}

/* Whether each update is one element, whose place takes much working out. */
static bool is_mostly_addressing(Schedule *schedule, const Definition *update)
{
    if (update->kind != DEFINE_UPDATE || schedule->stages.count != 1 ||
        !index_has_data(update->target) ||
        axes_product(update->reduced) < LEAST_ADDRESSED_UPDATES ||
        update->results.items[0]->count >= INT32_MAX)
        return false;
    Survey survey = survey_stages(schedule, schedule->stages, update->axes, update->reduced);
    return survey.cost >= LEAST_ADDRESSING_COST &&
           stride_along(schedule, update->target, vec_last(update->axes)) == STRIDE_IRREGULAR;
}

/* A first launch works out every update's place, and any costly value, on all lanes and threads.
 * One that is to be dropped gets the place after the last. */
static LaunchList address_updates_first(Schedule *schedule)
{
    Arena *arena = schedule->arena;
    ExprPool *pool = schedule->fusion->pool;
    Definition update = schedule->stages.items[0]->definition, places = {.axes = update.axes};
    int64_t count = update.results.items[0]->count, points = axes_product(update.axes);
    const Index *own = axes_position(pool, update.axes);
    const Expr *place = expr_index(pool, ELEMENT_I32, update.target),
               *value = update.values.items[0];
    if (update.condition)
        place = expr_select(pool, update.condition, place, expr_integer(pool, ELEMENT_I32, count));
    vec_push(arena, &places.values, place);
    vec_push(arena, &places.results, tensor_create(arena, ELEMENT_I32, points));
    if (value->varies && expr_parts(arena, value).count > MOST_CHEAP_VALUE_SIZE) {
        vec_push(arena, &places.values, value);
        vec_push(arena, &places.results, tensor_create(arena, value->element, points));
        update.values = only(arena, expr_read(pool, places.results.items[1], own));
    }
    const Expr *stored = expr_read(pool, places.results.items[0], own),
               *last = expr_integer(pool, ELEMENT_I32, count - 1);
    update.target = expr_as_index(pool, expr_binary(pool, OP_MINIMUM, stored, last), count - 1);
    update.condition = update.condition ? expr_compare(pool, DIRECTION_LE, stored, last) : NULL;
    LaunchStages launches[] = {{.frame = update.axes},
                               {.frame = update.axes, .reduced = update.reduced}};
    vec_push(arena, &launches[0].stages, stage_create(schedule, places));
    vec_push(arena, &launches[1].stages, stage_create(schedule, update));
    return (LaunchList){COPY_ARRAY(arena, launches, 2), 2, 2};
}

/* The scan of the totals takes as long as the others at the square root. */
static int64_t gpu_chunk_length(int64_t steps, int64_t wanted)
{
    int64_t length = 16;
    while (length * length < steps || length * wanted < steps)
        length *= 2;
    return length;
}

LaunchList spread_ordered_work(Schedule *schedule)
{
    const Fusion *fusion = schedule->fusion;
    const Definition *first = &schedule->stages.items[0]->definition;
    int64_t steps = axes_product(fusion->reduced), rows = axes_product(fusion->frame) / steps;
    bool can_chunk =
        first->is_running && schedule->stages.count == 2 && is_associative(&first->combiner);
    if (!target_is_gpu(schedule->target) && is_mostly_addressing(schedule, first))
        return address_updates_first(schedule);
    if (!target_is_gpu(schedule->target))
        return can_chunk && rows <= MOST_CHUNKED_CPU_ROWS && steps >= LEAST_CHUNKED_CPU_SCAN
                   ? chunk_scan(schedule, ceil_div(steps, CPU_CHUNKS))
                   : (LaunchList){0};
    int64_t wanted = saturating_threads(&schedule->target->gpu) / rows;
    if (can_chunk && steps >= LEAST_CHUNKED_SCAN && wanted >= 4)
        return chunk_scan(schedule, gpu_chunk_length(steps, wanted));
    int64_t owners =
        min_i64(min_i64(wanted, MOST_UPDATE_OWNERS), first->results.items[0]->count / rows);
    if (first->kind == DEFINE_UPDATE && schedule->stages.count == 1 &&
        steps >= LEAST_SHARED_UPDATES && owners > 1)
        return deal_out_updates(schedule, rows, owners);
    return (LaunchList){0};
}
