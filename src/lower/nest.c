/* Building the tree of loops, and proving that each read follows its write. */
#include "lower/nest.h"

static Nest *add_nest(NestTree *tree, Nest *parent, Nest *before)
{
    ENSURE(tree->arena, parent);
    Nest *nest = NEW(tree->arena, Nest);
    nest->depth = parent->depth + 1;
    vec_push(tree->arena, &parent->children, before ? before : nest);
    if (before)
        parent->children.items[parent->children.count - 2] = nest;
    return nest;
}

static Nest *add_loop(NestTree *tree, Nest *parent, Nest *before, Loop loop)
{
    Nest *nest = add_nest(tree, parent, before);
    nest->loop = loop;
    nest->variable = index_variable(&tree->pool->indices, 0, loop.axis->extent - 1, NULL);
    if (loop.axis->extent > 1)
        map_set(tree->arena, &tree->nest_of_variable, nest->variable, nest);
    return nest;
}

typedef struct LeafBuilder {
    NestTree *tree;
    const Stage *stage;
    int stage_number;
    Nest *const *path;
    const char *fault;
} LeafBuilder;

static const Index *rewrite_to_loops(void *context, const Index *index)
{
    const LeafBuilder *builder = context;
    return index_in_loops(builder->tree, builder->stage, builder->path, index);
}

/* Who wrote the element that this read wants? It must be this very trip of each shared loop. */
static bool follows_its_write(const LeafBuilder *builder, const Storage *storage,
                              const AxisIndices *writer)
{
    int shared =
        shared_loops(builder->tree->schedule, storage->stage_number, builder->stage_number);
    for (int l = 0; l < shared; l++) {
        Loop loop = storage->stage->loops.items[l];
        if (loop.kind == LOOP_BROADCAST ||
            (loop.kind == LOOP_REDUCTION && storage->stage->definition.is_running))
            continue;
        const Index *written = axis_index(builder->tree, writer, loop.axis);
        if (loop.kind == LOOP_REDUCTION || !written || !builder->path[l] ||
            index_in_loops(builder->tree, builder->stage, builder->path, written) !=
                builder->path[l]->variable)
            return false;
    }
    return true;
}

static const Expr *rewrite_to_offset(void *context, const Tensor *tensor, const Index *position)
{
    LeafBuilder *builder = context;
    const Storage *storage = storage_of(builder->tree, tensor);
    if (!storage || (storage->stage && storage->stage_number >= builder->stage_number)) {
        builder->fault = "reads a tensor before it is computed";
        return NULL;
    }
    if (!storage->stage)
        return NULL;
    AxisIndices writer = locate_writer(builder->tree, storage->stage, position);
    if (!follows_its_write(builder, storage, &writer)) {
        builder->fault = "reads an element that another trip of a shared loop may write";
        return NULL;
    }
    return expr_read(builder->tree->pool, tensor,
                     storage_offset(builder->tree, storage, position, &writer));
}

typedef struct Deepest {
    const NestTree *tree;
    Nest *nest; /* of those that run at run time */
    bool has_data;
} Deepest;

static bool note_variable(void *context, const Index *variable)
{
    Deepest *deepest = context;
    Nest *nest = map_get(&deepest->tree->nest_of_variable, variable);
    deepest->has_data |= !nest;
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
        if (deepest.has_data || deepest.nest)
            storage->place = PLACE_SCRATCH;
    }
}

/* `path` has a nest for each of the stage's loops, or NULL for those that an initial leaf lacks. */
static Status fill_leaf(NestTree *tree, Nest *holder, int stage_number, Nest *const *path,
                        bool is_initial)
{
    const Stage *stage = tree->schedule->stages.items[stage_number];
    Leaf *leaf = holder->leaf = NEW(tree->arena, Leaf);
    *leaf = (Leaf){.stage = stage, .is_initial = is_initial, .definition = stage->definition};

    if (is_initial)
        leaf->definition.values = stage->definition.initials;
    leaf->definition.initials = (Exprs){0};

    LeafBuilder builder = {tree, stage, stage_number, path, NULL};
    definition_rewrite(
        &(Rewriter){.pool = tree->pool, .context = &builder, .read = rewrite_to_offset},
        &leaf->definition);
    if (builder.fault)
        return fail(tree->error, ERR_INVALID, "stage %d of the schedule %s", stage_number,
                    builder.fault);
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
    find_predicates(tree, leaf, path);
    FOR_EACH (loop, stage->loops) {
        if (!path[loop_at])
            continue;
        path[loop_at]->leaf_count++;
        leaf->is_vector |= loop.parallel == PARALLEL_VECTOR;
        leaf->reduces_lanes |= loop.parallel == PARALLEL_VECTOR && loop.kind == LOOP_REDUCTION;
    }
    note_uses(tree, leaf);
    return OK;
}

/* Just before a reduction's outermost reduced loop, over the other loops inside it. */
static Status add_initial(NestTree *tree, int stage_number, Nest *const *path)
{
    const Stage *stage = tree->schedule->stages.items[stage_number];
    Nest *own_path[MOST_NESTED_LOOPS] = {0};
    int first = 0;
    for (; first < stage->loops.count && stage->loops.items[first].kind != LOOP_REDUCTION; first++)
        own_path[first] = path[first];
    ENSURE(tree->arena, first > 0);
    Nest *parent = path[first - 1], *before = first < stage->loops.count ? path[first] : NULL;
    for (int l = first; l < stage->loops.count; l++) {
        if (stage->loops.items[l].kind != LOOP_ITERATION)
            continue;
        parent = own_path[l] = add_loop(tree, parent, before, stage->loops.items[l]);
        before = NULL;
    }
    return fill_leaf(tree, add_nest(tree, parent, before), stage_number, own_path, true);
}

static const char *fault_in_loops(const Schedule *schedule, int stage_number)
{
    const Stage *stage = schedule->stages.items[stage_number];
    if (!stage->loops.count || stage->loops.count > MOST_NESTED_LOOPS ||
        stage->loops.items[0].parallel != PARALLEL_TASK)
        return "must have between 1 and 62 loops, and start with a task loop";
    int vectors = 0, tasks = 0;
    bool is_reducing = false;
    FOR_EACH (loop, stage->loops) {
        is_reducing |= loop.kind == LOOP_REDUCTION;
        vectors += loop.parallel == PARALLEL_VECTOR;
        tasks += loop.parallel == PARALLEL_TASK;
        if (loop.parallel == PARALLEL_TASK && (tasks <= loop_at || is_reducing))
            return "has a task loop that reduces, or is inside a loop of another type";
        if (loop.kind == LOOP_BROADCAST && (is_reducing || loop.parallel == PARALLEL_VECTOR))
            return "repeats a reduction's steps or fills lanes with copies";
        if (loop.kind == LOOP_REDUCTION && loop.parallel == PARALLEL_VECTOR &&
            !stage->definition.combiner.identities.count)
            return "reorders a reduction that must run in order";
    }
    if (vectors > 1)
        return "has two vector loops";
    int shared = stage_number ? schedule->stages.items[stage_number - 1]->inlined : 0;
    bool splits_tasks = (shared && shared < tasks) || (stage->inlined && stage->inlined < tasks);
    return splits_tasks ? "shares only some of its task loops" : NULL;
}

Status nest_tree_build(NestTree *tree)
{
    const Schedule *schedule = tree->schedule;
    tree->top.depth = -1;
    plan_storage(tree);
    Nest *path[MOST_NESTED_LOOPS] = {0};
    int shared = 0;
    FOR_EACH (stage, schedule->stages) {
        const char *fault = fault_in_loops(schedule, stage_at);
        if (fault)
            return fail(tree->error, ERR_INVALID, "stage %d of the schedule %s", stage_at, fault);
        for (int l = shared; l < stage->loops.count; l++)
            path[l] = add_loop(tree, l ? path[l - 1] : &tree->top, NULL, stage->loops.items[l]);
        ENSURE(tree->arena, path[0]);
        vec_push(tree->arena, &path[0]->stages, stage);
        if (stage->definition.kind == DEFINE_REDUCE)
            TRY(add_initial(tree, stage_at, path));
        TRY(fill_leaf(tree, add_nest(tree, path[stage->loops.count - 1], NULL), stage_at, path,
                      false));
        shared = stage->inlined;
    }
    return OK;
}
