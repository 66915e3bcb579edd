/* plait_graph.h: the commands that schedule a graph. */
#include "api/graph.h"

static const Parallel parallels[] = {
    [PLAIT_SERIAL] = PARALLEL_SERIAL,     [PLAIT_UNROLL] = PARALLEL_UNROLL,
    [PLAIT_VECTOR] = PARALLEL_VECTOR,     [PLAIT_TASK] = PARALLEL_TASK,
    [PLAIT_BLOCK_X] = PARALLEL_BLOCK_X,   [PLAIT_BLOCK_Y] = PARALLEL_BLOCK_Y,
    [PLAIT_BLOCK_Z] = PARALLEL_BLOCK_Z,   [PLAIT_THREAD_X] = PARALLEL_THREAD_X,
    [PLAIT_THREAD_Y] = PARALLEL_THREAD_Y, [PLAIT_THREAD_Z] = PARALLEL_THREAD_Z};

static const MemoryType memories[] = {[PLAIT_NARROWEST] = MEMORY_NARROWEST,
                                      [PLAIT_LOCAL] = MEMORY_LOCAL,
                                      [PLAIT_SHARED] = MEMORY_SHARED,
                                      [PLAIT_GLOBAL] = MEMORY_GLOBAL};

/* A call's arguments, and the command that they are for. */
typedef struct Order {
    Call call;
    Command command;
} Order;

/* An allocation has a stride for each axis, after the axes. */
static Status append_strides(Graph *graph, const Call *call, Ints *numbers)
{
    plait_list axes = call->lists[0], strides = call->lists[1];
    if (strides.count && strides.count != axes.count)
        return fail(graph->error, ERR_INVALID, "the allocation of %s has %zu axes, but %zu strides",
                    graph->script.entries.items[call->ids.items[0]].name, axes.count,
                    strides.count);
    int64_t *both = NEW_ARRAY(graph->scratch, int64_t, 2 * axes.count);
    for (size_t a = 0; a < axes.count; a++) {
        both[a] = axes.items[a];
        both[axes.count + a] = strides.count ? strides.items[a] : 0;
    }
    *numbers = (Ints){both, 2 * (int)axes.count};
    return OK;
}

static Status run_order(Graph *graph, Call *call)
{
    Command command = ((const Order *)call)->command;
    command.tensors = call->ids;
    command.numbers = (Ints){call->lists[0].items, (int)call->lists[0].count};
    if (command.verb == VERB_ALLOCATE || command.verb == VERB_ALLOCATE_LOOPS)
        TRY(append_strides(graph, call, &command.numbers));
    TRY(graph_command(graph, command));
    call->made = graph->script.entries.count - 1;
    return OK;
}

static Order order_of(Verb verb, plait_tensor tensor, plait_list others, plait_list numbers)
{
    return (Order){{.work = run_order, .tensors = {tensor}, 1, others, {numbers}}, {.verb = verb}};
}

static plait_status command(plait_graph *graph, Order order, plait_error *error)
{
    return api_edit(graph, &order.call, error);
}

static plait_tensor addition(plait_graph *graph, Order order, plait_error *error)
{
    return api_make(graph, &order.call, error);
}

plait_status plait_split(plait_graph *graph, plait_tensor tensor, int64_t loop, int64_t factor,
                         plait_error *error)
{
    return command(graph, order_of(VERB_SPLIT, tensor, PLAIT_EMPTY, PLAIT_LIST(loop, factor)),
                   error);
}

plait_status plait_split_outer(plait_graph *graph, plait_tensor tensor, int64_t loop,
                               int64_t factor, plait_error *error)
{
    return command(graph, order_of(VERB_SPLIT_OUTER, tensor, PLAIT_EMPTY, PLAIT_LIST(loop, factor)),
                   error);
}

plait_status plait_merge(plait_graph *graph, plait_tensor tensor, int64_t outer, int64_t inner,
                         plait_error *error)
{
    return command(graph, order_of(VERB_MERGE, tensor, PLAIT_EMPTY, PLAIT_LIST(outer, inner)),
                   error);
}

plait_status plait_reorder(plait_graph *graph, plait_tensor tensor, plait_list loops,
                           plait_error *error)
{
    return command(graph, order_of(VERB_REORDER, tensor, PLAIT_EMPTY, loops), error);
}

plait_status plait_resize(plait_graph *graph, plait_tensor tensor, int64_t loop, int64_t before,
                          int64_t after, plait_error *error)
{
    return command(
        graph, order_of(VERB_RESIZE, tensor, PLAIT_EMPTY, PLAIT_LIST(loop, before, after)), error);
}

plait_status plait_parallelize(plait_graph *graph, plait_tensor tensor, int64_t loop,
                               plait_parallel parallel, plait_error *error)
{
    bool is_of_mesh = parallel >= PLAIT_DEVICE_X && parallel <= PLAIT_DEVICE_15;
    if (!is_of_mesh && (unsigned)parallel >= COUNT_OF(parallels))
        return refuse(error, "there is no parallel type %d", parallel);
    Order order = order_of(VERB_PARALLELIZE, tensor, PLAIT_EMPTY, PLAIT_LIST(loop));
    order.command.choice = is_of_mesh ? PARALLEL_DEVICE_X + (int)(parallel - PLAIT_DEVICE_X)
                                      : (int)parallels[parallel];
    return command(graph, order, error);
}

plait_status plait_transform_like(plait_graph *graph, plait_list tensors, plait_tensor model,
                                  plait_error *error)
{
    return command(graph, order_of(VERB_LEND, model, tensors, PLAIT_EMPTY), error);
}

plait_status plait_loop_like(plait_graph *graph, plait_list tensors, plait_tensor model,
                             plait_error *error)
{
    return command(graph, order_of(VERB_LEND_EXACTLY, model, tensors, PLAIT_EMPTY), error);
}

plait_status plait_inline(plait_graph *graph, plait_tensor tensor, int64_t position,
                          plait_error *error)
{
    return command(graph, order_of(VERB_INLINE, tensor, PLAIT_EMPTY, PLAIT_LIST(position)), error);
}

static Status inline_most(Graph *graph, Call *call)
{
    return graph_inline_most(graph, call->ids);
}

plait_status plait_inline_most(plait_graph *graph, plait_list tensors, plait_error *error)
{
    return api_edit(graph, &(Call){.work = inline_most, .others = tensors}, error);
}

plait_status plait_substitute(plait_graph *graph, plait_tensor tensor, plait_error *error)
{
    return command(graph, order_of(VERB_SUBSTITUTE, tensor, PLAIT_EMPTY, PLAIT_EMPTY), error);
}

plait_tensor plait_rfactor(plait_graph *graph, plait_tensor tensor, plait_list loops,
                           plait_error *error)
{
    return addition(graph, order_of(VERB_RFACTOR, tensor, PLAIT_EMPTY, loops), error);
}

plait_tensor plait_cache(plait_graph *graph, plait_tensor tensor, plait_list readers,
                         plait_error *error)
{
    return addition(graph, order_of(VERB_CACHE, tensor, readers, PLAIT_EMPTY), error);
}

plait_tensor plait_duplicate(plait_graph *graph, plait_tensor tensor, plait_list readers,
                             plait_error *error)
{
    return addition(graph, order_of(VERB_DUPLICATE, tensor, readers, PLAIT_EMPTY), error);
}

plait_tensor plait_cache_result(plait_graph *graph, plait_tensor tensor, plait_error *error)
{
    return addition(graph, order_of(VERB_CACHE_RESULT, tensor, PLAIT_EMPTY, PLAIT_EMPTY), error);
}

plait_status plait_allocate(plait_graph *graph, plait_tensor tensor, plait_list axes,
                            plait_list strides, plait_error *error)
{
    Order order = order_of(VERB_ALLOCATE, tensor, PLAIT_EMPTY, axes);
    order.call.lists[1] = strides;
    return command(graph, order, error);
}

plait_status plait_allocate_loops(plait_graph *graph, plait_tensor tensor, plait_list loops,
                                  plait_list strides, plait_error *error)
{
    Order order = order_of(VERB_ALLOCATE_LOOPS, tensor, PLAIT_EMPTY, loops);
    order.call.lists[1] = strides;
    return command(graph, order, error);
}

plait_status plait_set_memory(plait_graph *graph, plait_tensor tensor, plait_memory memory,
                              plait_error *error)
{
    if ((unsigned)memory >= COUNT_OF(memories))
        return refuse(error, "there is no memory type %d", memory);
    Order order = order_of(VERB_MEMORY, tensor, PLAIT_EMPTY, PLAIT_EMPTY);
    order.command.choice = (int)memories[memory];
    return command(graph, order, error);
}

static Status set_mesh(Graph *graph, Call *call)
{
    VEC(int64_t) numbers = {0};
    vec_push(graph->scratch, &numbers, (int64_t)call->lists[0].count);
    for (int l = 0; l < 2; l++)
        for (size_t at = 0; at < call->lists[l].count; at++)
            vec_push(graph->scratch, &numbers, call->lists[l].items[at]);
    return graph_command(graph, (Command){VERB_MESH, call->ids, {numbers.items, numbers.count}, 0});
}

plait_status plait_set_mesh(plait_graph *graph, plait_list tensors, plait_list shape,
                            plait_list devices, plait_error *error)
{
    return api_edit(graph, &(Call){.work = set_mesh, .others = tensors, .lists = {shape, devices}},
                    error);
}

static Status undo(Graph *graph, Call *call)
{
    (void)call;
    return graph_undo(graph);
}

plait_status plait_undo(plait_graph *graph, plait_error *error)
{
    return api_edit(graph, &(Call){.work = undo}, error);
}
