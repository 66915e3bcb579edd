/* Lowering one point of a stage: computing its values, combining them and storing them. */
#include "lower/body.h"

typedef struct Point {
    Body *body;
    const Leaf *leaf;
    int count;
    const Instr **operands; /* the running values, then the new ones */
} Point;

static Storage *result_storage(const Point *point, int result)
{
    return storage_of(point->body->tree, point->leaf->definition.results.items[result]);
}

/* The leaf's predicates are the first guards. */
static const Instr *predicate_mask(const Point *point, unsigned kinds)
{
    const Instr *mask = NULL;
    FOR_EACH (predicate, point->leaf->predicates)
        if (predicate.kinds & kinds)
            mask = instr_and(&point->body->builder, mask,
                             guard_mask(point->body, point->body->guards.items[predicate_at]));
    return mask;
}

/* Leaves the combiner's results in place of the new values. */
static void combine(Point *point)
{
    Body *body = point->body;
    Context *outer = body->context, fresh = {0};
    body->context = &fresh;
    body->parameters = COPY_ARRAY(body->builder.arena, point->operands, 2 * point->count);
    FOR_EACH (result, point->leaf->definition.combiner.results)
        point->operands[point->count + result_at] = lower_expr(body, result);
    body->context = outer;
}

/* Folds the new values' lanes in halves. */
static void reduce_lanes(Point *point)
{
    KernelBuilder *builder = &point->body->builder;
    const Instr **values = point->operands + point->count,
                *mask = predicate_mask(point, PREDICATE_REDUCED);
    FOR_EACH (identity, point->leaf->definition.combiner.identities)
        values[identity_at] =
            instr_select(builder, mask, values[identity_at], lower_expr(point->body, identity));
    for (int half = builder->kernel->lanes / 2; half > 0; half /= 2) {
        int pattern[MOST_LANES];
        for (int k = 0; k < builder->kernel->lanes; k++)
            pattern[k] = k ^ half;
        for (int r = 0; r < point->count; r++) {
            point->operands[r] = values[r];
            values[r] = instr_shuffle(builder, values[r], values[r], pattern);
        }
        combine(point);
    }
    for (int r = 0; r < point->count; r++)
        values[r] = instr_extract(builder, values[r], 0);
}

/* Folds the new values of a row of threads in halves, leaving the total in each. */
static void reduce_warp(Point *point)
{
    KernelBuilder *builder = &point->body->builder;
    const Instr **values = point->operands + point->count;
    for (int64_t half = builder->kernel->grid.threads[0] / 2; half > 0; half /= 2) {
        for (int r = 0; r < point->count; r++) {
            point->operands[r] = values[r];
            values[r] = instr_in_place(builder, (Instr){.kind = INSTR_EXCHANGE,
                                                        .element = values[r]->element,
                                                        .args = {values[r]},
                                                        .bits = (uint64_t)half});
        }
        combine(point);
    }
}

static Instr result_access(const Point *point, int result, InstrKind kind)
{
    Body *body = point->body;
    const Leaf *leaf = point->leaf;
    Storage *storage = result_storage(point, result);
    bool is_update = leaf->definition.kind == DEFINE_UPDATE;
    const Instr *mask =
        predicate_mask(point, PREDICATE_THREAD | (storage->holds_holes ? 0 : PREDICATE_KEPT) |
                                  (is_update ? PREDICATE_REDUCED : 0));
    const Index *is_first = bind_index(body, leaf->store_tests.items[result]);
    if (is_first->min < 0)
        mask = instr_and(&body->builder, mask, instr_test(&body->builder, is_first));
    if (leaf->definition.condition)
        mask = instr_and(&body->builder, mask, lower_expr(body, leaf->definition.condition));
    return access_at(&body->builder, kind, buffer_of(body, storage),
                     bind_index(body, leaf->offsets.items[result]), mask);
}

static const Instr *running_value(const Point *point, int result)
{
    Storage *storage = result_storage(point, result);
    if (storage->place != PLACE_REGISTERS)
        return instr_in_place(&point->body->builder, result_access(point, result, INSTR_LOAD));
    const Instr *variable = *register_at(point->body, storage, point->leaf->offsets.items[result]);
    ENSURE(point->body->builder.arena, variable);
    Instr get = {.kind = INSTR_GET,
                 .element = variable->element,
                 .is_vector = variable->is_vector,
                 .args = {variable}};
    return instr_in_place(&point->body->builder, get);
}

static void store_in_register(const Point *point, int result, const Instr *value)
{
    KernelBuilder *builder = &point->body->builder;
    Storage *storage = result_storage(point, result);
    const Instr **held = register_at(point->body, storage, point->leaf->offsets.items[result]);
    if (point->leaf->definition.kind == DEFINE_MAP) {
        *held = value;
        return;
    }
    Instr instr = {
        .kind = INSTR_VARIABLE, .element = value->element, .is_vector = storage->is_vector};
    if (point->leaf->is_initial)
        *held = instr_in_place(builder, instr);
    instr.kind = INSTR_SET;
    instr.args[0] = *held;
    instr.args[1] = storage->is_vector ? instr_vector(builder, value) : value;
    instr_in_place(builder, instr);
}

/* Whole aligned vectors of a result that this kernel does not read again. */
static bool streams(const Point *point, const Storage *storage, const Instr *store)
{
    const Schedule *schedule = point->body->tree->schedule;
    if (!point->leaf->stage->streams || !store->is_contiguous || store->mask ||
        !storage->tensor->value || storage->uses.count ||
        schedule->lanes * element_bytes(store->element) != schedule->target->vector_bytes)
        return false;
    return index_mod(point->body->builder.indices, store->index, schedule->lanes)->max == 0;
}

static void store(const Point *point, int result, const Instr *value)
{
    KernelBuilder *builder = &point->body->builder;
    Storage *storage = result_storage(point, result);
    if (storage->place == PLACE_REGISTERS) {
        store_in_register(point, result, value);
        return;
    }
    Instr instr = result_access(point, result, INSTR_STORE);
    instr.is_vector |= value->is_vector;
    instr.is_streaming = streams(point, storage, &instr);
    instr.args[0] = instr.is_vector ? instr_vector(builder, value) : value;
    instr_in_place(builder, instr);
    storage->buffer->is_written = true;
    storage->last_store = builder->current;
    storage->version++;
}

static bool fuses_product(const Point *point)
{
    const Leaf *leaf = point->leaf;
    return leaf->definition.is_contraction && !leaf->is_initial && !leaf->reduces_lanes &&
           leaf->definition.combiner.rounds && point->body->tree->schedule->target->has_fma;
}

static void compute(Point *point)
{
    Body *body = point->body;
    const Leaf *leaf = point->leaf;
    const Definition *definition = &leaf->definition;
    const Instr **values = point->operands + point->count;
    const Instr *factors[3] = {0};
    if (fuses_product(point)) {
        factors[0] = lower_expr(body, definition->values.items[0]->args[0]);
        factors[1] = lower_expr(body, definition->values.items[0]->args[1]);
    } else {
        FOR_EACH (value, definition->values)
            values[value_at] = lower_expr(body, value);
    }
    if (leaf->is_initial || !definition->combiner.results.count)
        return;
    if (leaf->reduces_lanes)
        reduce_lanes(point);
    if (leaf->stage->exchanges)
        reduce_warp(point);
    for (int r = 0; r < point->count; r++)
        point->operands[r] = running_value(point, r);
    factors[2] = point->operands[0];
    if (factors[0])
        values[0] =
            instr_apply(&body->builder, (ScalarOp){.op = OP_FMA}, factors[0]->element, factors);
    else
        combine(point);
    const Instr *mask = definition->kind == DEFINE_REDUCE && !leaf->reduces_lanes
                            ? predicate_mask(point, PREDICATE_REDUCED)
                            : NULL;
    for (int r = 0; r < point->count; r++)
        values[r] = instr_select(&body->builder, mask, values[r], point->operands[r]);
}

/* A register that a skipped point would have set must not keep an earlier trip's value. */
static void forget_registers(const Point *point)
{
    const Leaf *leaf = point->leaf;
    if (leaf->definition.kind != DEFINE_MAP && !leaf->is_initial)
        return;
    FOR_EACH (offset, leaf->offsets)
        if (result_storage(point, offset_at)->place == PLACE_REGISTERS)
            *register_at(point->body, result_storage(point, offset_at), offset) = NULL;
}

void lower_leaf(Body *body, const Leaf *leaf)
{
    int count = leaf->definition.results.count;
    Point point = {body, leaf, count, NEW_ARRAY(body->builder.arena, const Instr *, 2 * count)};
    body->context = NEW(body->builder.arena, Context);
    body->guards.count = 0;
    FOR_EACH (predicate, leaf->predicates) {
        if (push_guard(body, predicate.test) == OUTCOME_FALSE) {
            forget_registers(&point);
            return;
        }
    }
    FOR_EACH (read, leaf->prefetches)
        instr_pure(&body->builder,
                   (Instr){.kind = INSTR_PREFETCH,
                           .buffer = buffer_of(body, storage_of(body->tree, read->tensor)),
                           .index = bind_index(body, read->index)},
                   NULL);
    compute(&point);
    for (int r = 0; r < count; r++)
        store(&point, r, point.operands[count + r]);
}
