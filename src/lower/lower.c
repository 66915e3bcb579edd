#include "lower/body.h"

static void lower_launch(NestTree *tree, Nest *nest, Launch *launch)
{
    Kernel *kernel = &launch->kernel;
    IndexPool *pool = &tree->pool->indices;
    launch->stages = nest->stages;
    kernel->lanes = tree->schedule->lanes;
    kernel->task_count = 1;
    FOR_EACH (loop, nest->stages.items[0]->loops)
        kernel->task_count *= loop.parallel == PARALLEL_TASK ? loop.axis->extent : 1;
    kernel->task = index_variable(pool, 0, kernel->task_count - 1, NULL);
    kernel->lane = index_variable(pool, 0, kernel->lanes - 1, NULL);
    FOR_EACH (storage, tree->storages) {
        storage->buffer = NULL;
        storage->last_store = NULL;
    }
    Body body = {.tree = tree, .launch = launch, .copies = 1};
    builder_start(&body.builder, tree->arena, pool, kernel);
    lower_nest(&body, nest);
    if (!body.builder.has_vectors)
        kernel->lanes = 1;
}

Status lower_schedule(const Schedule *schedule, Launches *launches, Error *error)
{
    NestTree tree = {.schedule = schedule,
                     .arena = schedule->arena,
                     .pool = schedule->fusion->pool,
                     .error = error};
    TRY(nest_tree_build(&tree));
    int count = tree.top.children.count;
    *launches = (Launches){NEW_ARRAY(tree.arena, Launch, count), count, count};
    FOR_EACH (nest, tree.top.children)
        lower_launch(&tree, nest, &launches->items[nest_at]);
    return OK;
}
