/* Lowering loops. A serial loop is cut where its tests change their outcome, so that its long
 * stretches carry no predicate, mask or branch. */
#include "lower/body.h"

#include "base/arith.h"
#include "lower/shuffles.h"

#include <stdlib.h>

/* Of any one statement, made by cutting the loops around it at guards. */
enum { MOST_COPIES = 48 };

/* A test as a function of one loop's counter: it is settled one way before `first`, the other way
 * from `last` on, and differs among the unrolled copies and lanes in between. */
typedef struct Crossing {
    LoopTest test;
    const Index *first, *last;
    bool starts_true, varies_by_lane;
} Crossing;

typedef VEC(Crossing) Crossings;

static void lower_children(Body *body, Nest *nest, const Index *binding, Scope *bound_in)
{
    nest->binding = binding;
    nest->bound_in = bound_in;
    FOR_EACH (child, nest->children)
        lower_nest(body, child);
    nest->binding = NULL;
}

typedef struct Separation {
    Body *body;
    const Nest *loop;
    bool keeps_inner;
} Separation;

/* Keeps either the variables that are bound outside the loop, or those that vary within a trip.
 * Threads count among the latter, so all of a block cut the loop alike. */
static const Index *separate_variable(void *context, const Index *variable)
{
    const Separation *separation = context;
    const Nest *nest = map_get(&separation->body->tree->nest_of_variable, variable);
    bool is_inner = nest->depth > separation->loop->depth ||
                    nest->loop.parallel == PARALLEL_VECTOR || is_thread(nest->loop.parallel);
    if (nest == separation->loop || is_inner != separation->keeps_inner)
        return index_constant(separation->body->builder.indices, 0);
    return is_inner ? variable : nest->binding;
}

static bool is_linear(const Index *test)
{
    for (int t = 0; t < test->term_count; t++)
        if (test->terms[t].atom->kind != INDEX_VARIABLE)
            return false;
    return test->kind == INDEX_SUM || test->kind == INDEX_VARIABLE;
}

static bool is_lane(void *context, const Index *variable)
{
    const NestTree *tree = ((const Body *)context)->tree;
    const Nest *nest = map_get(&tree->nest_of_variable, variable);
    return is_lanes(tree->schedule, nest->loop);
}

/* Those of `owner`'s tests, as `nest` sees them. The former is the latter or lies inside it. */
static Crossings find_crossings(Body *body, const Nest *nest, const Nest *owner)
{
    IndexPool *pool = body->builder.indices;
    Crossings crossings = {0};
    FOR_EACH (test, owner->tests) {
        int64_t slope;
        if (!is_linear(test.test) || !index_stride(test.test, nest->variable, &slope) || !slope)
            continue;
        const Index *outer =
            index_substitute(pool, test.test, separate_variable, &(Separation){body, nest, false});
        const Index *inner =
            index_substitute(pool, test.test, separate_variable, &(Separation){body, nest, true});
        int64_t offset = test.test->constant; /* which both parts hold */
        const Index *least = index_affine(pool, outer, 1, inner->min - offset);
        const Index *most = index_affine(pool, outer, 1, inner->max - offset);
        Crossing crossing = {test, NULL, NULL, slope < 0, index_any_variable(inner, is_lane, body)};
        if (slope < 0) {
            crossing.first = index_affine(pool, index_div(pool, least, -slope), 1, 1);
            crossing.last = index_affine(pool, index_div(pool, most, -slope), 1, 1);
        } else {
            crossing.first = index_affine(pool, index_div(pool, most, slope), -1, 0);
            crossing.last = index_affine(pool, index_div(pool, least, slope), -1, 0);
        }
        vec_push(body->builder.arena, &crossings, crossing);
    }
    return crossings;
}

/* Each of `settled` holds on every trip. */
static void emit_loop(Body *body, Nest *nest, const Index *begin, const Index *end,
                      Crossings settled)
{
    KernelBuilder *builder = &body->builder;
    if (begin->min >= end->max || begin == end)
        return;
    Instr *loop = instr_create(
        builder, (Instr){.kind = INSTR_LOOP, .element = ELEMENT_I64, .index = begin, .end = end},
        NULL);
    Scope *scope = builder->homes.items[loop->id] = scope_open(builder, &loop->body, true);
    FOR_EACH (crossing, settled)
        vec_push(builder->arena, &body->facts, (Fact){crossing.test.test, true, scope});
    lower_children(body, nest, index_variable(builder->indices, begin->min, end->max - 1, loop),
                   scope);
    body->facts.count -= settled.count;
    scope_close(builder);
    if (loop->body.count)
        vec_push(builder->arena, builder->current->block, loop);
}

/* The one trip `at`, if it lies in [begin, end). Knowing it makes the trip's masks constant. */
static void emit_single_trip(Body *body, Nest *nest, const Index *at, int64_t begin, int64_t end)
{
    KernelBuilder *builder = &body->builder;
    const Index *tests[] = {index_affine(builder->indices, at, 1, -begin),
                            index_affine(builder->indices, at, -1, end - 1)};
    Instr branch = {.kind = INSTR_IF};
    for (int t = 0; t < 2; t++) {
        if (tests[t]->max < 0)
            return;
        if (tests[t]->min < 0)
            branch.args[0] = instr_and(builder, branch.args[0],
                                       instr_test(builder, index_test(builder->indices, tests[t])));
    }
    if (!branch.args[0]) {
        lower_children(body, nest, at, builder->current);
        return;
    }
    lower_children(body, nest, at, scope_open(builder, &branch.body, false));
    scope_close(builder);
    if (branch.body.count)
        instr_in_place(builder, branch);
}

static bool has_ending(const Leaf *leaf, Crossings ragged, const Crossing *ending)
{
    FOR_EACH (predicate, leaf->predicates)
        FOR_EACH (crossing, ragged)
            if (predicate.test == crossing.test.test && crossing.last == ending->last)
                return true;
    return false;
}

/* Whether every statement is idle from `ending->last` on. Stages that have inner loops of their own
 * state one bound as different tests. */
static bool ends_all(const Nest *nest, Crossings ragged, const Crossing *ending)
{
    FOR_EACH (child, nest->children)
        if (!ends_all(child, ragged, ending))
            return false;
    return nest->leaf ? has_ending(nest->leaf, ragged, ending) : nest->children.count > 0;
}

/* Trips [begin, end), of which an outer loop may decide how many lie inside the stages' domains. */
static void emit_stretch(Body *body, Nest *nest, int64_t begin, int64_t end, Crossings all)
{
    IndexPool *pool = body->builder.indices;
    const Index *start = index_constant(pool, begin), *whole_end = index_constant(pool, end),
                *live_end = whole_end;
    if (end - begin == 1) {
        lower_children(body, nest, start, NULL);
        return;
    }
    Crossings ragged = {0};
    FOR_EACH (crossing, all) {
        if (nest->is_convergent || !crossing.starts_true || !crossing.test.predicated_leaves ||
            index_is_constant(crossing.first) || crossing.first->min >= end)
            continue;
        vec_push(body->builder.arena, &ragged, crossing);
    }
    const Crossing *only = ragged.items;
    for (int at = 0; at < ragged.count; at++) {
        const Crossing *crossing = &ragged.items[at];
        bool is_repeated =
            at && crossing->first == crossing[-1].first && crossing->last == crossing[-1].last;
        if (is_repeated)
            continue;
        bool is_final = ends_all(nest, ragged, crossing);
        whole_end = index_min(pool, whole_end, crossing->first);
        live_end = is_final ? index_min(pool, live_end, crossing->last) : live_end;
        only = is_final && at == 0 ? only : NULL;
    }
    emit_loop(body, nest, start, whole_end, ragged);
    if (!ragged.count || live_end == whole_end)
        return;
    if (only && only->last == index_affine(pool, only->first, 1, 1))
        emit_single_trip(body, nest, only->first, begin, end);
    else
        emit_loop(body, nest, index_max(pool, start, whole_end), live_end, (Crossings){0});
}

static int compare_cuts(const void *a, const void *b)
{
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

/* The trips at which stretches begin, and then the extent. */
static int find_cuts(const Nest *nest, Crossings crossings, bool at_guards, int64_t *cuts)
{
    int64_t extent = nest->loop.axis->extent;
    int count = 0, distinct = 1;
    cuts[count++] = 0;
    cuts[count++] = extent;
    FOR_EACH (crossing, crossings) {
        if (!index_is_constant(crossing.first) || !(at_guards || crossing.test.predicated_leaves))
            continue;
        cuts[count++] = clamp_i64(crossing.first->constant, 0, extent);
        cuts[count++] = clamp_i64(crossing.last->constant, 0, extent);
    }
    qsort(cuts, (size_t)count, sizeof *cuts, compare_cuts);
    for (int c = 1; c < count; c++)
        if (cuts[c] != cuts[distinct - 1])
            cuts[distinct++] = cuts[c];
    return distinct;
}

static void lower_stretches(Body *body, Nest *nest, Crossings crossings)
{
    int64_t *cuts = NEW_ARRAY(body->builder.arena, int64_t, 2 * crossings.count + 2);
    int copies = body->copies, stretches = find_cuts(nest, crossings, true, cuts) - 1;
    if (copies * stretches > MOST_COPIES)
        stretches = find_cuts(nest, crossings, false, cuts) - 1;
    body->copies *= stretches;
    for (int s = 0; s < stretches; s++)
        emit_stretch(body, nest, cuts[s], cuts[s + 1], crossings);
    body->copies = copies;
}

/* Whether a guard masks lanes in just the first or the last task, and so cannot be cut at. */
static bool masks_an_edge_task(const Nest *nest, Crossing crossing)
{
    const Index *turn = crossing.starts_true ? crossing.first : crossing.last;
    int64_t extent = nest->loop.axis->extent;
    return crossing.varies_by_lane && !crossing.test.predicated_leaves &&
           !index_is_constant(turn) &&
           (crossing.starts_true ? turn->min >= -extent && turn->max > extent
                                 : turn->max <= 2 * extent && turn->min < 0);
}

static void find_edge_guards(Body *body, const Nest *nest, const Nest *owner, Crossings *edges)
{
    Crossings crossings = find_crossings(body, nest, owner);
    FOR_EACH (crossing, crossings)
        if (masks_an_edge_task(nest, crossing))
            vec_push(body->builder.arena, edges, crossing);
    FOR_EACH (child, owner->children)
        find_edge_guards(body, nest, child, edges);
}

/* A loop that is a whole task gets a second version, without those guards, for the other tasks. */
static void lower_serial(Body *body, Nest *nest)
{
    KernelBuilder *builder = &body->builder;
    Crossings all = find_crossings(body, nest, nest), edges = {0};
    if (nest->parent->loop.parallel == PARALLEL_TASK && nest->parent->children.count == 1)
        find_edge_guards(body, nest, nest, &edges);
    if (!edges.count) {
        lower_stretches(body, nest, all);
        return;
    }
    Instr branch = {.kind = INSTR_IF};
    FOR_EACH (edge, edges) {
        const Index *margin = edge.starts_true ? index_affine(builder->indices, edge.first, 1,
                                                              -nest->loop.axis->extent)
                                               : index_affine(builder->indices, edge.last, -1, 0);
        branch.args[0] = instr_and(builder, branch.args[0],
                                   instr_test(builder, index_test(builder->indices, margin)));
    }
    Scope *inside = scope_open(builder, &branch.body, false);
    FOR_EACH (edge, edges)
        vec_push(builder->arena, &body->facts, (Fact){edge.test.test, true, inside});
    lower_stretches(body, nest, all);
    body->facts.count -= edges.count;
    scope_close(builder);
    scope_open(builder, &branch.otherwise, false);
    lower_stretches(body, nest, all);
    scope_close(builder);
    instr_in_place(builder, branch);
}

/* The task number is the row-major position among the task loops. */
static void lower_task(Body *body, Nest *nest)
{
    KernelBuilder *builder = &body->builder;
    int64_t extent = nest->loop.axis->extent, inside = 1;
    for (const Nest *inner = nest->children.items[0];
         inner->children.count && inner->loop.parallel == PARALLEL_TASK;
         inner = inner->children.items[0])
        inside *= inner->loop.axis->extent;
    const Index *number = index_mod(
        builder->indices, index_div(builder->indices, builder->kernel->task, inside), extent);
    if (number->kind != INDEX_VARIABLE && extent > 1) {
        const Instr *named = instr_pure(
            builder, (Instr){.kind = INSTR_INDEX, .element = ELEMENT_I64, .index = number}, NULL);
        number = index_variable(builder->indices, 0, extent - 1, named);
    }
    lower_children(body, nest, number, NULL);
}

static void lower_unrolled(Body *body, Nest *nest)
{
    int first = body->builder.current->block->count;
    for (int64_t trip = 0; trip < nest->loop.axis->extent; trip++)
        lower_children(body, nest, index_constant(body->builder.indices, trip), NULL);
    join_interleaved_stores(&body->builder, first);
}

static bool all_leaves_test(const Nest *nest, const Index *test)
{
    FOR_EACH (child, nest->children)
        if (!all_leaves_test(child, test))
            return false;
    if (nest->leaf)
        FOR_EACH (predicate, nest->leaf->predicates)
            if (predicate.test == test)
                return true;
    return !nest->leaf;
}

static bool is_unbound(void *context, const Index *variable)
{
    const Nest *nest = map_get(&((const Body *)context)->tree->nest_of_variable, variable);
    return !nest->binding;
}

/* Threads that have no part in a whole loop branch around it. */
static void lower_serial_on_gpu(Body *body, Nest *nest)
{
    KernelBuilder *builder = &body->builder;
    const Nest *first = nest;
    while (!first->leaf)
        first = first->children.items[0];
    Instr branch = {.kind = INSTR_IF};
    int known = body->facts.count;
    FOR_EACH (predicate, first->leaf->predicates) {
        if (index_any_variable(predicate.test, is_unbound, body) ||
            !all_leaves_test(nest, predicate.test))
            continue;
        if (push_guard(body, predicate.test) == OUTCOME_PENDING) {
            branch.args[0] =
                instr_and(builder, branch.args[0], guard_mask(body, vec_last(body->guards)));
            vec_push(builder->arena, &body->facts, (Fact){predicate.test, true, NULL});
        }
        body->guards.count--;
    }
    if (!branch.args[0]) {
        lower_serial(body, nest);
        return;
    }
    Scope *scope = scope_open(builder, &branch.body, false);
    for (int f = known; f < body->facts.count; f++)
        body->facts.items[f].scope = scope;
    lower_serial(body, nest);
    body->facts.count = known;
    scope_close(builder);
    instr_in_place(builder, branch);
}

/* What other threads wrote may have changed, so no later load matches or rises past it. */
static void lower_barrier(Body *body, const Nest *barrier)
{
    instr_in_place(&body->builder,
                   (Instr){.kind = INSTR_BARRIER, .bits = (uint64_t)barrier->fences});
    FOR_EACH (storage, body->tree->storages) {
        if (storage->last_store && storage->place >= PLACE_SHARED) {
            storage->last_store = body->builder.current;
            storage->version++;
        }
    }
}

static void lower_by_type(Body *body, Nest *nest)
{
    Parallel parallel = nest->loop.parallel;
    if (nest->leaf)
        lower_leaf(body, nest->leaf);
    else if (nest->fences)
        lower_barrier(body, nest);
    else if (parallel == PARALLEL_TASK)
        lower_task(body, nest);
    else if (parallel == PARALLEL_UNROLL)
        lower_unrolled(body, nest);
    else if (parallel != PARALLEL_SERIAL)
        lower_children(body, nest,
                       parallel == PARALLEL_VECTOR ? body->builder.kernel->lane : nest->variable,
                       NULL);
    else if (body->tree->is_gpu && !nest->is_convergent && nest->loop.axis->extent > 1)
        lower_serial_on_gpu(body, nest);
    else
        lower_serial(body, nest);
}

void lower_nest(Body *body, Nest *nest)
{
    if (!nest->condition) {
        lower_by_type(body, nest);
        return;
    }
    body->context = NEW(body->builder.arena, Context);
    body->guards.count = 0;
    Instr branch = {.kind = INSTR_IF, .args = {lower_expr(body, nest->condition)}};
    ENSURE(body->builder.arena, !branch.args[0]->is_vector);
    scope_open(&body->builder, &branch.body, false);
    lower_by_type(body, nest);
    scope_close(&body->builder);
    if (branch.body.count)
        instr_in_place(&body->builder, branch);
}
