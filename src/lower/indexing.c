/* Carrying indices through a stage's transforms, in both directions. */
#include "lower/sync.h"

const Index *axis_index(const NestTree *tree, const AxisIndices *indices, const Axis *axis)
{
    const Index *index = map_get(&indices->known, axis);
    return index || axis->extent > 1 ? index : index_constant(&tree->pool->indices, 0);
}

static void learn(AxisIndices *indices, const Axis *axis, const Index *index)
{
    map_set(indices->arena, &indices->known, axis, index);
}

static void learn_parts(const NestTree *tree, AxisIndices *indices, const Transform *transform)
{
    IndexPool *pool = &tree->pool->indices;
    const Index *whole = axis_index(tree, indices, transform->whole);
    if (!whole)
        return;
    if (transform->kind == TRANSFORM_RESIZE) {
        learn(indices, transform->inner, index_affine(pool, whole, 1, transform->before));
        return;
    }
    learn(indices, transform->outer, index_div(pool, whole, transform->inner->extent));
    learn(indices, transform->inner, index_mod(pool, whole, transform->inner->extent));
}

static void learn_whole(const NestTree *tree, AxisIndices *indices, const Transform *transform)
{
    IndexPool *pool = &tree->pool->indices;
    const Index *inner = axis_index(tree, indices, transform->inner);
    const Index *outer = transform->outer ? axis_index(tree, indices, transform->outer) : NULL;
    if (inner && transform->kind == TRANSFORM_RESIZE)
        learn(indices, transform->whole, index_affine(pool, inner, 1, -transform->before));
    else if (inner && outer)
        learn(indices, transform->whole,
              index_scale_add(pool, outer, transform->inner->extent, inner));
}

/* From a transform's results to what it was made from. */
static void learn_inputs(const NestTree *tree, AxisIndices *indices, const Transform *transform)
{
    (transform->kind == TRANSFORM_MERGE ? learn_parts : learn_whole)(tree, indices, transform);
}

AxisIndices locate_point(const NestTree *tree, const Stage *stage, Axes axes,
                         const Index *const *at)
{
    AxisIndices indices = {.arena = tree->arena};
    FOR_EACH (axis, axes)
        learn(&indices, axis, at[axis_at]);
    FOR_EACH (transform, stage->transforms) {
        /* A partial reduction's logical axes are results of transforms, and already known. */
        if (!map_get(&indices.known,
                     transform->kind == TRANSFORM_MERGE ? transform->whole : transform->inner) &&
            !(transform->kind == TRANSFORM_SPLIT && map_get(&indices.known, transform->outer)))
            (transform->kind == TRANSFORM_MERGE ? learn_whole : learn_parts)(tree, &indices,
                                                                             transform);
    }
    return indices;
}

AxisIndices locate_writer(const NestTree *tree, const Stage *stage, const Index *position)
{
    int64_t *extents = NEW_ARRAY(tree->arena, int64_t, stage->logical.count);
    const Index **at = NEW_ARRAY(tree->arena, const Index *, stage->logical.count);
    FOR_EACH (axis, stage->logical)
        extents[axis_at] = axis->extent;
    index_unflatten(&tree->pool->indices, stage->logical.count, extents, position, at);
    return locate_point(tree, stage, stage->logical, at);
}

const Index *storage_offset(const NestTree *tree, const Storage *storage, const Index *position,
                            const AxisIndices *writer)
{
    if (storage->place == PLACE_GLOBAL && !storage->axes.count)
        return position;
    IndexPool *pool = &tree->pool->indices;
    const Index *offset = index_constant(pool, 0);
    FOR_EACH (allocated, storage->axes) {
        const Index *index =
            writer ? axis_index(tree, writer, allocated.axis) : allocated.axis->variable;
        ENSURE(tree->arena, index);
        offset = index_scale_add(pool, index, allocated.pitch, offset);
    }
    return offset;
}

typedef struct Step {
    const Axis *axes[2];
    const Index *indices[2];
} Step;

static const Index *bind_step(void *context, const Index *variable)
{
    const Step *step = context;
    for (int a = 0; a < 2; a++)
        if (step->axes[a] && step->axes[a]->variable == variable)
            return step->indices[a];
    return variable;
}

typedef struct Path {
    const Stage *stage;
    Nest *const *nests;
} Path;

static const Index *bind_loop(void *context, const Index *variable)
{
    const Path *path = context;
    FOR_EACH (loop, path->stage->loops)
        if (loop.axis->variable == variable && path->nests[loop_at])
            return path->nests[loop_at]->variable;
    return variable;
}

/* One transform at a time, so that each step is simplified within the true extents of its axes.
 * The result therefore holds only where the stage's predicates do. */
const Index *index_in_loop_axes(const NestTree *tree, const Stage *stage, const Index *index)
{
    IndexPool *pool = &tree->pool->indices;
    FOR_EACH (transform, stage->transforms) {
        const Axis *whole = transform->whole, *outer = transform->outer, *inner = transform->inner;
        Step step = {{whole}, {NULL}};
        if (transform->kind == TRANSFORM_MERGE) {
            step = (Step){{outer, inner},
                          {index_div(pool, whole->variable, inner->extent),
                           index_mod(pool, whole->variable, inner->extent)}};
        } else if (!index_uses(index, whole->variable)) {
            continue;
        } else if (transform->kind == TRANSFORM_SPLIT) {
            step.indices[0] =
                index_scale_add(pool, outer->variable, inner->extent, inner->variable);
        } else {
            step.indices[0] = index_affine(pool, inner->variable, 1, -transform->before);
        }
        index = index_substitute(pool, index, bind_step, &step);
    }
    return index;
}

const Index *index_in_loops(const NestTree *tree, const Stage *stage, Nest *const *path,
                            const Index *index)
{
    return index_substitute(&tree->pool->indices, index_in_loop_axes(tree, stage, index), bind_loop,
                            &(Path){stage, path});
}

static void add_predicate(const NestTree *tree, Leaf *leaf, const Index *test, PredicateKind kind)
{
    test = index_test(&tree->pool->indices, test);
    if (test->min >= 0 || (kind == PREDICATE_REDUCED && leaf->is_initial))
        return;
    FOR_EACH (known, leaf->predicates) {
        if (known.test == test) {
            leaf->predicates.items[known_at].kinds |= kind;
            return;
        }
    }
    vec_push(tree->arena, &leaf->predicates, (Predicate){test, kind});
}

static void bound_axis(const NestTree *tree, Leaf *leaf, Path *path, const AxisIndices *indices,
                       const Axis *axis)
{
    const Index *index = map_get(&indices->known, axis);
    if (!index)
        return;
    PredicateKind kind = stage_reduces_axis(leaf->stage, axis) ? PREDICATE_REDUCED : PREDICATE_KEPT;
    IndexPool *pool = &tree->pool->indices;
    const Index *tests[] = {index, index_affine(pool, index, -1, axis->extent - 1)};
    for (int t = 0; t < COUNT_OF(tests); t++)
        add_predicate(tree, leaf,
                      index_substitute(pool, index_test(pool, tests[t]), bind_loop, path), kind);
}

/* A thread past the end of its loop is idle. Of threads that would do equal work, only the first
 * does, unless others want the result; and only the first stores it where all can see it. */
static void limit_threads(const NestTree *tree, Leaf *leaf, Nest *const *path)
{
    IndexPool *pool = &tree->pool->indices;
    const StageState *state = state_of(tree, leaf->stage);
    for (int r = 0; r < leaf->definition.results.count; r++)
        vec_push(tree->arena, &leaf->store_tests, index_constant(pool, 0));
    FOR_EACH (dimension, state->team->dimensions) {
        const Index *index = dimension.parallel == PARALLEL_TASK
                                 ? path[dimension.task_loop]->variable
                                 : dimension.variable;
        const Loop *loop = loop_along(leaf->stage, dimension);
        if (loop ? loop->kind == LOOP_ITERATION : !(state->everywhere >> dimension_at & 1)) {
            add_predicate(tree, leaf,
                          index_affine(pool, index, -1, loop ? loop->axis->extent - 1 : 0),
                          PREDICATE_THREAD);
            continue;
        }
        const Index **tests = leaf->store_tests.items;
        FOR_EACH (result, leaf->definition.results)
            if (!is_private_along(storage_of(tree, result)->memory, dimension))
                tests[result_at] = index_subtract(pool, tests[result_at], index);
    }
}

/* Every axis is bounded but the outer result of a split, whose bound follows from the whole's. The
 * inner result's does not: 15 split by 6, and the 6 by 4, would visit 6 and 7 twice. */
void find_predicates(const NestTree *tree, Leaf *leaf, Nest *const *path)
{
    const Stage *stage = leaf->stage;
    AxisIndices indices = {.arena = tree->arena};
    Path loops = {stage, path};
    limit_threads(tree, leaf, path);
    FOR_EACH (loop, stage->loops)
        if (path[loop_at])
            learn(&indices, loop.axis, loop.axis->variable);
    for (int t = stage->transforms.count - 1; t >= 0; t--)
        learn_inputs(tree, &indices, stage->transforms.items[t]);
    FOR_EACH (axis, stage->definition.axes)
        bound_axis(tree, leaf, &loops, &indices, axis);
    FOR_EACH (transform, stage->transforms) {
        /* A partial reduction's results span its logical axes and no more. */
        bound_axis(tree, leaf, &loops, &indices,
                   transform->kind == TRANSFORM_MERGE ? transform->whole : transform->inner);
        if (transform->kind == TRANSFORM_SPLIT && axes_find(stage->logical, transform->outer) >= 0)
            bound_axis(tree, leaf, &loops, &indices, transform->outer);
    }
}
