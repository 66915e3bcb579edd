#include "manual/arrange.h"

#include "base/arith.h"
#include "lower/lower.h"

/* These bound the depth of recursion on an expression, and the size of the generated code. */
enum { MOST_TERMS = 2000, MOST_UNROLLED_TRIPS = 4096 };

typedef struct Arranger {
    Manual *manual;
    Arena *arena;
    Fusion *fusion;
    Definition *definitions; /* by id, with the substituted tensors written out */
    Placed *slots;           /* two for each tensor, producers first: its stage and its store */
    Placed **placed;         /* by id; NULL for those that need no stage */
    Placed *reader;
    Status status;
} Arranger;

typedef struct Point {
    IndexPool *pool;
    PointerMap coordinates; /* by variable */
} Point;

static Point point_at(Arranger *a, Axes axes, const Index *position)
{
    Point point = {.pool = &a->manual->pool->indices};
    int64_t *extents = NEW_ARRAY(a->arena, int64_t, axes.count);
    const Index **at = NEW_ARRAY(a->arena, const Index *, axes.count);
    FOR_EACH (axis, axes)
        extents[axis_at] = axis->extent;
    index_unflatten(point.pool, axes.count, extents, position, at);
    FOR_EACH (axis, axes)
        map_set(a->arena, &point.coordinates, axis->variable, at[axis_at]);
    return point;
}

static const Index *bind_coordinate(void *point, const Index *variable)
{
    const Index *coordinate = map_get(&((const Point *)point)->coordinates, variable);
    return coordinate ? coordinate : variable;
}

static const Index *index_at(void *point, const Index *index)
{
    return index_substitute(((const Point *)point)->pool, index, bind_coordinate, point);
}

static const Expr *substitute_read(void *context, const Tensor *tensor, const Index *position)
{
    Arranger *a = context;
    const ManualTensor *owner = map_get(&a->manual->owners, tensor);
    if (!owner->is_substituted)
        return NULL;
    const Definition *definition = &a->definitions[owner->id];
    Point point = point_at(a, definition->axes, position);
    return expr_rewrite(&(Rewriter){.pool = a->manual->pool, .context = &point, .index = index_at},
                        definition->values.items[tensors_find(definition->results, tensor)]);
}

static Status substitute(Arranger *a, const ManualTensor *tensor)
{
    Definition *definition = &a->definitions[tensor->id];
    *definition = tensor->stage->definition;
    definition_rewrite(&(Rewriter){.pool = a->manual->pool, .context = a, .read = substitute_read},
                       definition);
    ExprSet all = {.arena = a->arena};
    definition_collect(&all, definition);
    if (all.nodes.count > MOST_TERMS)
        return misuse(a->manual, "substitution would give %s an expression of more than %d terms",
                      tensor->name, MOST_TERMS);
    return OK;
}

static Axes joined(Arena *arena, Axes first, Axes second)
{
    Axes both = axes_without(arena, first, (Axes){0});
    FOR_EACH (axis, second)
        vec_push(arena, &both, axis);
    return both;
}

/* The order of an input's or output's axes in memory. */
static Axes stored_axes(Arena *arena, const Stage *stage)
{
    Axes axes = {0};
    FOR_EACH (allocated, stage->allocation)
        vec_push(arena, &axes, allocated.axis);
    return axes.count ? axes : stage->logical;
}

static const Expr *read_input(Arranger *a, const Stage *stage, const Tensor *tensor,
                              const Index *position)
{
    ExprPool *pool = a->manual->pool;
    if (tensors_find(a->fusion->inputs, tensor) < 0)
        vec_push(a->arena, &a->fusion->inputs, tensor);
    if (!stage->allocation.count)
        return NULL;
    Point point = point_at(a, stage->logical, position);
    return expr_read(pool, tensor,
                     index_at(&point, axes_position(pool, stored_axes(a->arena, stage))));
}

static Stage *copy_stage(Arranger *a, const ManualTensor *tensor)
{
    Stage *stage = COPY_ARRAY(a->arena, tensor->stage, 1);
    stage->loops.items = COPY_ARRAY(a->arena, stage->loops.items, stage->loops.count);
    stage->loops.capacity = stage->loops.count;
    stage->transforms.capacity = stage->transforms.count;
    stage->definition = a->definitions[tensor->id];
    stage->definition.axes = joined(a->arena, tensor->gained, stage->definition.axes);
    stage->logical = joined(a->arena, tensor->gained, stage->logical);
    stage->definition.results = (Tensors){0};
    FOR_EACH (result, tensor->stage->definition.results) {
        const Tensor *held = tensor_create(a->arena, result->element, axes_product(stage->logical));
        vec_push(a->arena, &stage->definition.results, held);
    }
    return stage;
}

static const Tensor *add_output(Arranger *a, const Value *value)
{
    Tensor output = {
        .element = value->type.element, .count = type_count(value->type), .value = value};
    vec_push(a->arena, &a->fusion->outputs, COPY_ARRAY(a->arena, &output, 1));
    return vec_last(a->fusion->outputs);
}

/* A reduction accumulates in a place and a type of its own, and an output is written in the order
 * of its stage's logical axes. So for some outputs a further stage copies the result. */
static void place_outputs(Arranger *a, Placed *placed)
{
    const ManualTensor *tensor = placed->tensor;
    Stage *stage = placed->stage;
    Tensors results = stage->definition.results;
    if (stage->definition.kind == DEFINE_MAP && !stage->allocation.count && results.count == 1 &&
        results.items[0]->element == tensor->outputs.items[0]->type.element) {
        results.items[0] = add_output(a, tensor->outputs.items[0]);
        return;
    }
    Definition copy = {.kind = DEFINE_MAP, .axes = stored_axes(a->arena, stage)};
    FOR_EACH (value, tensor->outputs) {
        vec_push(a->arena, &copy.results, add_output(a, value));
        vec_push(a->arena, &copy.values,
                 expr_convert(a->manual->pool, value->type.element,
                              stage_read(a->manual->schedule, stage, value->index)));
    }
    Placed *store = placed + 1;
    *store = (Placed){tensor, stage_create(a->manual->schedule, copy), .is_store = true};
    store->stage->name = arena_printf(a->arena, "%s:store", tensor->name);
    schedule_like(a->manual->schedule, store->stage, stage);
    vec_push(a->arena, &store->producers, placed);
    stage->allocation.count = stage->allocation.capacity = 0;
    stage->memory = MEMORY_NARROWEST;
}

static bool has_axis(const Stage *stage, const Axis *axis)
{
    FOR_EACH (transform, stage->transforms)
        if (axis == transform->whole || axis == transform->outer || axis == transform->inner)
            return true;
    return stage_find(stage, axis) >= 0;
}

static Status place(Arranger *a, const ManualTensor *tensor)
{
    int at = 0;
    while (a->manual->order.items[at] != tensor)
        at++;
    Placed *placed = a->placed[tensor->id] = a->slots + 2 * (size_t)at;
    *placed = (Placed){.tensor = tensor, .stage = copy_stage(a, tensor)};
    FOR_EACH (allocated, tensor->stage->allocation)
        if (!has_axis(tensor->stage, allocated.axis))
            return misuse(a->manual, "axis %d of the allocation of %s would no longer exist",
                          allocated_at, tensor->name);
    if (tensor->outputs.count)
        place_outputs(a, placed);
    return OK;
}

static const Expr *connect_read(void *context, const Tensor *tensor, const Index *position)
{
    Arranger *a = context;
    ExprPool *pool = a->manual->pool;
    const ManualTensor *owner = map_get(&a->manual->owners, tensor);
    if (owner->is_given)
        return read_input(a, owner->stage, tensor, position);
    if (!a->placed[owner->id] && a->status == OK)
        a->status = place(a, owner);
    const Index *copy = index_constant(&pool->indices, 0);
    if (owner->gained.count && a->status == OK)
        a->status = locate_copy(a->manual, owner, a->reader->tensor, &copy);
    if (a->status != OK)
        return NULL;
    Placed *producer = a->placed[owner->id];
    vec_push(a->arena, &a->reader->producers, producer);
    int result = tensors_find(owner->stage->definition.results, tensor);
    return expr_read(pool, producer->stage->definition.results.items[result],
                     index_scale_add(&pool->indices, copy, tensor->count, position));
}

/* From the outputs backwards, so that only what is read gets a stage. */
static Status place_all(Arranger *a, Placeds *placeds)
{
    Manual *manual = a->manual;
    FOR_EACH (tensor, manual->order) {
        TRY(substitute(a, tensor));
        if (tensor->outputs.count && !tensor->is_given)
            TRY(place(a, tensor));
    }
    for (int t = manual->order.count - 1; t >= 0; t--) {
        a->reader = a->placed[manual->order.items[t]->id];
        if (a->reader)
            definition_rewrite(
                &(Rewriter){.pool = manual->pool, .context = a, .read = connect_read},
                &a->reader->stage->definition);
        TRY(a->status);
    }
    for (int s = 0; s < 2 * manual->order.count; s++)
        if (a->slots[s].stage)
            vec_push(a->arena, placeds, &a->slots[s]);
    return OK;
}

static Status check_unrolling(Manual *manual, const Stage *stage)
{
    int64_t trips = 1;
    FOR_EACH (loop, stage->loops) {
        if (loop.parallel == PARALLEL_UNROLL || loop.parallel == PARALLEL_VECTOR)
            trips *= loop.axis->extent;
        if (trips > MOST_UNROLLED_TRIPS)
            return misuse(manual, "%s would unroll more than %d trips",
                          loop_phrase(manual, stage, loop_at), MOST_UNROLLED_TRIPS);
    }
    return OK;
}

/* A CPU's vectors are as long as the shortest vector loop, if its registers allow. Longer loops
 * become several vectors, so that a schedule runs on every instruction set. */
static void fit_lanes(Schedule *schedule)
{
    FOR_EACH (stage, schedule->stages)
        FOR_EACH (loop, stage->loops)
            if (is_lanes(schedule, loop) && loop.axis->extent > 1)
                schedule->lanes = (int)min_i64(schedule->lanes, loop.axis->extent);
    FOR_EACH (stage, schedule->stages) {
        for (int l = stage->loops.count - 1; l >= 0; l--) {
            Loop loop = stage->loops.items[l];
            if (!is_lanes(schedule, loop) || loop.axis->extent == schedule->lanes)
                continue;
            stage->loops.items[l].parallel = PARALLEL_SERIAL;
            if (loop.axis->extent == 1)
                continue;
            const Transform *split = schedule_split(schedule, stage, loop.axis, schedule->lanes);
            schedule_parallelize(schedule, stage, split->outer, PARALLEL_UNROLL);
            schedule_parallelize(schedule, stage, split->inner, PARALLEL_VECTOR);
            stage->inlined += l < stage->inlined;
        }
    }
}

Status manual_arrange(Manual *manual, Schedule **result)
{
    TRY(require_by_hand(manual));
    Arena *arena = manual->arena;
    int count = manual->tensors.count;
    Arranger a = {.manual = manual,
                  .arena = arena,
                  .fusion = NEW(arena, Fusion),
                  .definitions = NEW_ARRAY(arena, Definition, count),
                  .slots = NEW_ARRAY(arena, Placed, 2 * count),
                  .placed = NEW_ARRAY(arena, Placed *, count)};
    a.fusion->pool = manual->pool;
    Placeds placeds = {0};
    TRY(place_all(&a, &placeds));
    TRY(order_stages(manual, placeds));
    FOR_EACH (placed, placeds) {
        TRY(check_unrolling(manual, placed->stage));
        vec_push(arena, &a.fusion->definitions, placed->stage->definition);
    }
    Schedule *schedule = *result = schedule_create(a.fusion, manual->schedule->target);
    schedule->unit = manual->schedule->unit;
    FOR_EACH (placed, placeds)
        schedule->stages.items[placed_at] = placed->stage;
    fit_lanes(schedule);
    return OK;
}

Status manual_prove(Manual *manual)
{
    static const Target plain = {.isa = ISA_GENERIC};
    if (!manual->needs_proof)
        return OK;
    Schedule *schedule;
    TRY(manual_arrange(manual, &schedule));
    schedule->target = &plain;
    FOR_EACH (stage, schedule->stages) {
        stage->memory = MEMORY_NARROWEST;
        for (int l = FIRST_LOOP; l < stage->loops.count; l++)
            stage->loops.items[l].parallel = PARALLEL_SERIAL;
    }
    Lowered lowered;
    return lower_schedule(schedule, &lowered, manual->error);
}
