/* Building the tree of loops. */
#include "lower/nest.h"

static Nest *add_nest(NestTree *tree, Nest *parent, Nest *before)
{
    ENSURE(tree->arena, parent);
    Nest *nest = NEW(tree->arena, Nest);
    nest->parent = parent;
    nest->depth = parent->depth + 1;
    vec_push(tree->arena, &parent->children, before ? before : nest);
    if (before)
        parent->children.items[parent->children.count - 2] = nest;
    return nest;
}

/* All of a launch's loops of one block or thread type have one variable, which is always bound. */
static void bind_dimensions(NestTree *tree, Team *team)
{
    FOR_EACH (dimension, team->dimensions) {
        if (dimension.parallel == PARALLEL_TASK)
            continue;
        Nest *nest = NEW(tree->arena, Nest);
        nest->loop.parallel = dimension.parallel;
        nest->binding = nest->variable = team->dimensions.items[dimension_at].variable =
            index_variable(&tree->pool->indices, 0, dimension.extent - 1, NULL);
        map_set(tree->arena, &tree->nest_of_variable, nest->variable, nest);
    }
}

static Nest *add_loop(NestTree *tree, const Team *team, Nest *parent, Nest *before, Loop loop)
{
    Nest *nest = add_nest(tree, parent, before);
    nest->loop = loop;
    nest->loop.parallel = is_copied(tree->schedule, loop) ? PARALLEL_UNROLL : loop.parallel;
    FOR_EACH (dimension, team->dimensions)
        nest->variable = dimension.parallel == loop.parallel ? dimension.variable : nest->variable;
    if (nest->variable)
        return nest;
    nest->variable = index_variable(&tree->pool->indices, 0, loop.axis->extent - 1, NULL);
    if (loop.axis->extent > 1)
        map_set(tree->arena, &tree->nest_of_variable, nest->variable, nest);
    return nest;
}

typedef struct LeafBuilder {
    NestTree *tree;
    const Stage *stage;
    Nest *const *path;
} LeafBuilder;

static const Index *rewrite_to_loops(void *context, const Index *index)
{
    const LeafBuilder *builder = context;
    return index_in_loops(builder->tree, builder->stage, builder->path, index);
}

static const Expr *rewrite_to_offset(void *context, const Tensor *tensor, const Index *position)
{
    const NestTree *tree = ((const LeafBuilder *)context)->tree;
    const Storage *storage = storage_of(tree, tensor);
    if (storage->place == PLACE_GLOBAL && !storage->axes.count)
        return NULL;
    AxisIndices writer = locate_writer(tree, storage->stage, position);
    return expr_read(tree->pool, tensor, storage_offset(tree, storage, position, &writer));
}

typedef struct Deepest {
    const NestTree *tree;
    Nest *nest; /* of those that run at run time */
    bool has_data, has_thread;
} Deepest;

static bool note_variable(void *context, const Index *variable)
{
    Deepest *deepest = context;
    Nest *nest = map_get(&deepest->tree->nest_of_variable, variable);
    deepest->has_data |= !nest;
    deepest->has_thread |= nest && is_spread(nest->loop.parallel);
    if (nest && (nest->loop.parallel == PARALLEL_SERIAL || nest->loop.parallel == PARALLEL_TASK) &&
        (!deepest->nest || nest->depth > deepest->nest->depth))
        deepest->nest = nest;
    return false;
}

static Deepest deepest_loop(const NestTree *tree, const Index *index)
{
    Deepest deepest = {.tree = tree};
    index_any_variable(index, note_variable, &deepest);
    return deepest;
}

static void note_test(NestTree *tree, const Index *test, bool is_predicate)
{
    Deepest deepest = deepest_loop(tree, test);
    if (deepest.has_data || !deepest.nest)
        return;
    int at = 0;
    while (at < deepest.nest->tests.count && deepest.nest->tests.items[at].test != test)
        at++;
    if (at == deepest.nest->tests.count)
        vec_push(tree->arena, &deepest.nest->tests, (LoopTest){test, 0});
    deepest.nest->tests.items[at].predicated_leaves += is_predicate;
}

static void note_uses(NestTree *tree, const Leaf *leaf)
{
    FOR_EACH (predicate, leaf->predicates)
        note_test(tree, predicate.test, true);
    ExprSet all = {.arena = tree->arena};
    definition_collect(&all, &leaf->definition);
    FOR_EACH (expr, all.nodes) {
        if (expr->kind == EXPR_GUARD)
            note_test(tree, expr->index, false);
        Storage *storage = expr->tensor ? storage_of(tree, expr->tensor) : NULL;
        if (!storage || storage->place != PLACE_REGISTERS)
            continue;
        /* Registers cannot be indexed at run time. */
        Deepest deepest = deepest_loop(tree, expr->index);
        if (deepest.has_data || deepest.has_thread || deepest.nest)
            storage->place = PLACE_SCRATCH;
    }
}

/* `path` has a nest for each of the stage's loops, or NULL for those that an initial leaf lacks. */
static void fill_leaf(NestTree *tree, Nest *holder, const Stage *stage, Nest *const *path,
                      bool is_initial)
{
    Leaf *leaf = holder->leaf = NEW(tree->arena, Leaf);
    *leaf = (Leaf){.stage = stage, .is_initial = is_initial, .definition = stage->definition};

    if (is_initial)
        leaf->definition.values = stage->definition.initials;
    leaf->definition.initials = (Exprs){0};
    leaf->definition.condition = is_initial ? NULL : stage->definition.condition;

    LeafBuilder builder = {tree, stage, path};
    definition_rewrite(
        &(Rewriter){.pool = tree->pool, .context = &builder, .read = rewrite_to_offset},
        &leaf->definition);
    definition_rewrite(
        &(Rewriter){.pool = tree->pool, .context = &builder, .index = rewrite_to_loops},
        &leaf->definition);

    FOR_EACH (result, stage->definition.results) {
        const Index *offset = storage_offset(tree, storage_of(tree, result),
                                             axes_position(tree->pool, stage->logical), NULL);
        vec_push(tree->arena, &leaf->offsets,
                 leaf->definition.target ? leaf->definition.target
                                         : rewrite_to_loops(&builder, offset));
    }
    FOR_EACH (read, stage->prefetches)
        if (!is_initial)
            vec_push(tree->arena, &leaf->prefetches,
                     expr_read(tree->pool, read->tensor, rewrite_to_loops(&builder, read->index)));
    find_predicates(tree, leaf, path);
    FOR_EACH (loop, stage->loops) {
        if (!path[loop_at])
            continue;
        path[loop_at]->leaf_count++;
        path[loop_at]->is_convergent |= stage->exchanges;
        leaf->is_vector |= is_lanes(tree->schedule, loop);
        leaf->reduces_lanes |= is_lanes(tree->schedule, loop) && loop.kind == LOOP_REDUCTION;
    }
    note_uses(tree, leaf);
    if (stage->skipped && !is_initial) {
        path[stage_find(stage, stage->skipped)]->condition = leaf->definition.condition;
        leaf->definition.condition = NULL;
    }
}

/* Just before a reduction's outermost reduced loop, over the other loops inside it. */
static void add_initial(NestTree *tree, const Stage *stage, Nest *const *path)
{
    StageState *state = state_of(tree, stage);
    Nest *own_path[MOST_NESTED_LOOPS] = {0};
    int first = loops_before_reduction(stage);
    ENSURE(tree->arena, first > 0);
    for (int l = 0; l < first; l++)
        own_path[l] = path[l];
    Nest *parent = path[first - 1], *before = first < stage->loops.count ? path[first] : NULL;
    for (int l = first; l < stage->loops.count; l++) {
        if (stage->loops.items[l].kind != LOOP_ITERATION)
            continue;
        parent = own_path[l] = add_loop(tree, state->team, parent, before, stage->loops.items[l]);
        before = NULL;
    }
    state->initial_leaf = add_nest(tree, parent, before);
    fill_leaf(tree, state->initial_leaf, stage, own_path, true);
}

void nest_tree_build(NestTree *tree)
{
    tree->top.depth = -1;
    Nest *path[MOST_NESTED_LOOPS] = {0};
    int shared = 0;
    FOR_EACH (stage, tree->schedule->stages) {
        StageState *state = &tree->states[stage_at];
        if (!shared)
            bind_dimensions(tree, state->team);
        for (int l = shared; l < stage->loops.count; l++)
            path[l] = add_loop(tree, state->team, l ? path[l - 1] : &tree->top, NULL,
                               stage->loops.items[l]);
        ENSURE(tree->arena, path[0]);
        vec_push(tree->arena, &path[0]->stages, stage);
        if (stage->definition.kind == DEFINE_REDUCE)
            add_initial(tree, stage, path);
        state->leaf = add_nest(tree, path[stage->loops.count - 1], NULL);
        fill_leaf(tree, state->leaf, stage, path, false);
        shared = stage->inlined;
    }
}
