#include "lower/body.h"
#include "lower/legalize.h"
#include "lower/sync.h"
#include "lower/widen.h"

static void start_grid(const NestTree *tree, const Team *team, Kernel *kernel)
{
    kernel->task_count = 1;
    for (int d = 0; d < 3; d++) {
        kernel->grid.blocks[d] = kernel->grid.threads[d] = 1;
        kernel->block[d] = kernel->thread[d] = index_constant(&tree->pool->indices, 0);
    }
    FOR_EACH (dimension, team->dimensions) {
        if (is_block(dimension.parallel)) {
            kernel->grid.blocks[dimension.parallel - PARALLEL_BLOCK_X] = dimension.extent;
            kernel->block[dimension.parallel - PARALLEL_BLOCK_X] = dimension.variable;
        } else if (is_thread(dimension.parallel)) {
            kernel->grid.threads[dimension.parallel - PARALLEL_THREAD_X] = dimension.extent;
            kernel->thread[dimension.parallel - PARALLEL_THREAD_X] = dimension.variable;
        } else {
            kernel->task_count *= dimension.extent;
        }
    }
}

static void lower_launch(NestTree *tree, Nest *nest, Launch *launch)
{
    Kernel *kernel = &launch->kernel;
    IndexPool *pool = &tree->pool->indices;
    const Team *team = state_of(tree, nest->stages.items[0])->team;
    launch->stages = nest->stages;
    start_grid(tree, team, kernel);
    kernel->lanes = tree->is_gpu ? 1 : tree->schedule->lanes;
    kernel->packed_bits = tree->schedule->packed_bits;
    kernel->task = index_variable(pool, 0, kernel->task_count - 1, NULL);
    kernel->lane = index_variable(pool, 0, kernel->lanes - 1, NULL);
    FOR_EACH (storage, tree->storages) {
        storage->buffer = NULL;
        storage->last_store = NULL;
    }
    place_barriers(tree, nest, launch);
    Body body = {.tree = tree, .launch = launch, .copies = 1};
    builder_start(&body.builder, tree->arena, pool, kernel);
    lower_nest(&body, nest);
    if (!body.builder.has_vectors)
        kernel->lanes = 1;
    if (tree->is_gpu)
        widen_accesses(pool, kernel);
}

Status lower_schedule(const Schedule *schedule, Lowered *lowered, Error *error)
{
    NestTree tree = {.schedule = schedule_copy(schedule),
                     .arena = schedule->arena,
                     .pool = schedule->fusion->pool,
                     .is_gpu = target_is_gpu(schedule->target),
                     .error = error};
    TRY(legalize_schedule(tree.schedule, error));
    TRY(find_dependences(&tree));
    TRY(analyse_sync(&tree));
    nest_tree_build(&tree);

    int count = tree.top.children.count;
    *lowered = (Lowered){.schedule = tree.schedule,
                         .launches = {NEW_ARRAY(tree.arena, Launch, count), count, count},
                         .overwrites = safe_overwrites(&tree)};
    FOR_EACH (nest, tree.top.children)
        lower_launch(&tree, nest, &lowered->launches.items[nest_at]);
    FOR_EACH (use, tree.uses)
        vec_push(tree.arena, &lowered->dependences, use->dependence);
    return OK;
}
