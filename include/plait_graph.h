/* The part of plait.h that builds a graph and schedules it by hand; docs/scheduling.md is the
 * tutorial.
 *
 *     plait_graph_create(client, &graph, &error);
 *     plait_tensor x = plait_input(graph, "x", type, &error);
 *     plait_tensor y = plait_unary(graph, "tanh", x, &error);
 *     plait_output(graph, y, &error);
 *     plait_split(graph, y, 0, 256, &error);
 *     plait_parallelize(graph, y, 0, PLAIT_TASK, &error);
 *     plait_graph_compile(graph, NULL, &executable, &error);
 *
 * A call that fails leaves the graph as it was. Unlike other handles, a graph is for one thread at
 * a time. */
#ifndef PLAIT_GRAPH_H
#define PLAIT_GRAPH_H

#ifndef PLAIT_H
#error "include plait.h, which includes this"
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Graphs ---- */

typedef struct plait_graph plait_graph;

/* A graph's tensors are numbered from 1. A function that gives one gives 0 when it fails. Any
 * function that is passed 0 reports the graph's last such failure again, so a chain of calls needs
 * only one check. */
typedef int64_t plait_tensor;

/* Extents, axes, loops or tensors. */
typedef struct plait_list {
    const int64_t *items;
    size_t count;
} plait_list;

/* A list to pass to a function, as in PLAIT_LIST(2, 3). In C++ it lasts only for that call. */
#ifdef __cplusplus
#define PLAIT_LIST(...) plait_list_of({__VA_ARGS__})
#define PLAIT_EMPTY plait_list()
extern "C++" {
#include <initializer_list>
inline plait_list plait_list_of(std::initializer_list<int64_t> items)
{
    return {items.begin(), items.size()};
}
}
#else
#define PLAIT_LIST(...)                                                                            \
    ((plait_list){(const int64_t[]){__VA_ARGS__},                                                  \
                  sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)})
#define PLAIT_EMPTY ((plait_list){NULL, 0})
#endif

/* An empty graph, to be scheduled for the client's devices. */
PLAIT_API plait_status plait_graph_create(plait_client *client, plait_graph **graph,
                                          plait_error *error);

/* The graph of `main` in StableHLO text or bytecode, simplified, and with its outputs. */
PLAIT_API plait_status plait_graph_read(plait_client *client, const void *program, size_t size,
                                        plait_graph **graph, plait_error *error);

/* A graph is fused and scheduled automatically unless a command has been on its loops or on the
 * memory of its intermediates. `options` may be NULL. */
PLAIT_API plait_status plait_graph_compile(plait_graph *graph, const plait_compile_options *options,
                                           plait_executable **executable, plait_error *error);

/* Executables that were compiled from it stay valid. */
PLAIT_API void plait_graph_destroy(plait_graph *graph);

/* Which is also the number of the latest tensor. */
PLAIT_API int64_t plait_tensor_count(const plait_graph *graph);

/* For no such tensor, NULL and a type whose element is 0. Both live as long as the graph. */
PLAIT_API const char *plait_tensor_name(const plait_graph *graph, plait_tensor tensor);
PLAIT_API plait_type plait_tensor_type(const plait_graph *graph, plait_tensor tensor);

/* The tensors that are arguments and results of the executable; 0 past the last. */
PLAIT_API plait_tensor plait_graph_input(const plait_graph *graph, int index);
PLAIT_API plait_tensor plait_graph_output(const plait_graph *graph, int index);

/* Names appear in listings and errors. They have letters, digits, `_` and `.`. */
PLAIT_API plait_status plait_rename(plait_graph *graph, plait_tensor tensor, const char *name,
                                    plait_error *error);

/* ---- Operations, with StableHLO's meanings. They come before any scheduling. ---- */

/* The next argument. `name` may be NULL. */
PLAIT_API plait_tensor plait_input(plait_graph *graph, const char *name, plait_type type,
                                   plait_error *error);

/* The next result. */
PLAIT_API plait_status plait_output(plait_graph *graph, plait_tensor tensor, plait_error *error);

/* Copies `data`, which is row-major. */
PLAIT_API plait_tensor plait_constant(plait_graph *graph, plait_type type, const void *data,
                                      plait_error *error);

/* Each element is its own coordinate along `axis`. */
PLAIT_API plait_tensor plait_iota(plait_graph *graph, plait_type type, int64_t axis,
                                  plait_error *error);

/* `op` is an elementwise operation's name without its dialect, such as "exponential" or "add", or a
 * comparison: "eq", "ne", "ge", "gt", "le" or "lt". Shapes broadcast as NumPy's do; element types
 * must agree. */
PLAIT_API plait_tensor plait_unary(plait_graph *graph, const char *op, plait_tensor x,
                                   plait_error *error);
PLAIT_API plait_tensor plait_binary(plait_graph *graph, const char *op, plait_tensor x,
                                    plait_tensor y, plait_error *error);
PLAIT_API plait_tensor plait_select(plait_graph *graph, plait_tensor choice, plait_tensor yes,
                                    plait_tensor no, plait_error *error);
PLAIT_API plait_tensor plait_convert(plait_graph *graph, plait_tensor x, plait_element element,
                                     plait_error *error);

/* The same values, as a tensor that can be sharded or laid out in another way. */
PLAIT_API plait_tensor plait_copy(plait_graph *graph, plait_tensor x, plait_error *error);

/* Axis `i` of `x` becomes axis `axes[i]` of the result. */
PLAIT_API plait_tensor plait_broadcast(plait_graph *graph, plait_tensor x, plait_list shape,
                                       plait_list axes, plait_error *error);
PLAIT_API plait_tensor plait_reshape(plait_graph *graph, plait_tensor x, plait_list shape,
                                     plait_error *error);
PLAIT_API plait_tensor plait_transpose(plait_graph *graph, plait_tensor x, plait_list permutation,
                                       plait_error *error);
PLAIT_API plait_tensor plait_reverse(plait_graph *graph, plait_tensor x, plait_list axes,
                                     plait_error *error);

/* With no strides, all are 1. */
PLAIT_API plait_tensor plait_slice(plait_graph *graph, plait_tensor x, plait_list starts,
                                   plait_list limits, plait_list strides, plait_error *error);

/* `fill` is a scalar. */
PLAIT_API plait_tensor plait_pad(plait_graph *graph, plait_tensor x, plait_tensor fill,
                                 plait_list before, plait_list after, plait_error *error);
PLAIT_API plait_tensor plait_concatenate(plait_graph *graph, plait_list tensors, int64_t axis,
                                         plait_error *error);

/* `op` is "add", "multiply", "maximum", "minimum", "and", "or" or "xor". Its loops are those of
 * `x`. */
PLAIT_API plait_tensor plait_reduce(plait_graph *graph, const char *op, plait_tensor x,
                                    plait_list axes, plait_error *error);

/* Sums products along pairs of axes. The first `batch_rank` axes of both are common; the result has
 * those, then the rest of `x`'s, then the rest of `y`'s. Its loops are the result's, then the
 * pairs. */
PLAIT_API plait_tensor plait_dot(plait_graph *graph, plait_tensor x, plait_tensor y,
                                 plait_list x_axes, plait_list y_axes, int64_t batch_rank,
                                 plait_error *error);

/* ---- Pipelines; docs/pipelines.md has an example ----
 *
 * Until the next of these calls, operations make up a stage that runs on `devices`, which are
 * positions in the executable's list, and inputs live there. The meshes of its tensors number those
 * devices from 0. Values are transferred wherever they cross from one stage's devices to another's.
 * What is outside any stage runs where its largest operand is.
 *
 * Where an argument's shard is not held, plait_run takes NULL; for such a result it gives a buffer
 * with no elements. A pipeline's loops are scheduled automatically. */
PLAIT_API plait_status plait_begin_stage(plait_graph *graph, const char *name, plait_list devices,
                                         plait_error *error);
PLAIT_API plait_status plait_end_stage(plait_graph *graph, plait_error *error);

/* ---- Scheduling ----
 *
 * Each tensor starts with a serial loop for each axis, but inputs have none, and constants and
 * broadcasts are substituted. Loops are numbered from 0, outermost first, or back from -1. A
 * schedule changes no value, save for the order within a reduction. */

typedef enum plait_parallel {
    PLAIT_SERIAL = 0,
    PLAIT_UNROLL = 1,
    PLAIT_VECTOR = 2, /* a power of two, of any size: long ones become several vectors */
    PLAIT_TASK = 3,   /* a CPU's threads; such loops are outermost */
    PLAIT_BLOCK_X = 4,
    PLAIT_BLOCK_Y = 5,
    PLAIT_BLOCK_Z = 6,
    PLAIT_THREAD_X = 7,
    PLAIT_THREAD_Y = 8,
    PLAIT_THREAD_Z = 9,
    /* The last axis of the tensor's mesh. PLAIT_DEVICE_X + n is the n-th before it, up to 15. */
    PLAIT_DEVICE_X = 16,
    PLAIT_DEVICE_Y = 17,
    PLAIT_DEVICE_Z = 18,
    PLAIT_DEVICE_15 = 31
} plait_parallel;

typedef enum plait_memory {
    PLAIT_NARROWEST = 0, /* whichever of the others its readers need */
    PLAIT_LOCAL = 1,     /* a thread's */
    PLAIT_SHARED = 2,    /* a block's */
    PLAIT_GLOBAL = 3
} plait_memory;

/* Two loops in place of one. `factor` is the extent of the inner or the outer, and need not divide.
 */
PLAIT_API plait_status plait_split(plait_graph *graph, plait_tensor tensor, int64_t loop,
                                   int64_t factor, plait_error *error);
PLAIT_API plait_status plait_split_outer(plait_graph *graph, plait_tensor tensor, int64_t loop,
                                         int64_t factor, plait_error *error);

/* One loop, where `outer` was. */
PLAIT_API plait_status plait_merge(plait_graph *graph, plait_tensor tensor, int64_t outer,
                                   int64_t inner, plait_error *error);

/* The listed loops come first, in that order; the rest follow as they stood. */
PLAIT_API plait_status plait_reorder(plait_graph *graph, plait_tensor tensor, plait_list loops,
                                     plait_error *error);

/* Adds idle trips at either end. A negative amount leaves out elements, which nothing may read. */
PLAIT_API plait_status plait_resize(plait_graph *graph, plait_tensor tensor, int64_t loop,
                                    int64_t before, int64_t after, plait_error *error);

PLAIT_API plait_status plait_parallelize(plait_graph *graph, plait_tensor tensor, int64_t loop,
                                         plait_parallel parallel, plait_error *error);

/* Each of `tensors`, or with none every tensor, gets the model's transforms, order and parallel
 * types in place of its own, on the axes that correspond through the operations between them. */
PLAIT_API plait_status plait_transform_like(plait_graph *graph, plait_list tensors,
                                            plait_tensor model, plait_error *error);

/* Sets their loop domain to the model's: the same, but through slices, pads and concatenations they
 * are also resized, so that corresponding elements fall on the same trips. */
PLAIT_API plait_status plait_loop_like(plait_graph *graph, plait_list tensors, plait_tensor model,
                                       plait_error *error);

/* Computes the tensor inside the first `position` loops of its readers; -1 is all, and 0 none. If
 * its own loops are not those already it takes its first reader's, and is computed again along any
 * axis that it lacks. */
PLAIT_API plait_status plait_inline(plait_graph *graph, plait_tensor tensor, int64_t position,
                                    plait_error *error);

/* Inlines each of `tensors`, or with none every tensor, as deep as it can go, but not into a vector
 * loop, and not so that a reduction is repeated. */
PLAIT_API plait_status plait_inline_most(plait_graph *graph, plait_list tensors,
                                         plait_error *error);

/* The tensor is no longer stored: each reader computes the elements that it needs. */
PLAIT_API plait_status plait_substitute(plait_graph *graph, plait_tensor tensor,
                                        plait_error *error);

/* Gives a partial reduction over `loops`, with the tensor's other reduction loops as its first
 * axes. The tensor is left to reduce those. */
PLAIT_API plait_tensor plait_rfactor(plait_graph *graph, plait_tensor tensor, plait_list loops,
                                     plait_error *error);

/* These give a tensor with the same values, which `readers`, or with none all readers, then use. A
 * cache copies the values, and a duplicate computes them again. */
PLAIT_API plait_tensor plait_cache(plait_graph *graph, plait_tensor tensor, plait_list readers,
                                   plait_error *error);
PLAIT_API plait_tensor plait_duplicate(plait_graph *graph, plait_tensor tensor, plait_list readers,
                                       plait_error *error);

/* Gives a tensor that takes over the work and the loops of `tensor`, which is left to copy it. */
PLAIT_API plait_tensor plait_cache_result(plait_graph *graph, plait_tensor tensor,
                                          plait_error *error);

/* Sets the allocation domain: every axis, or every loop that does not reduce, outermost first.
 * `strides` is empty, or has the least stride of each, in elements. An input or output takes only
 * axes; plait_argument_shard and plait_result_shard then give its strides. */
PLAIT_API plait_status plait_allocate(plait_graph *graph, plait_tensor tensor, plait_list axes,
                                      plait_list strides, plait_error *error);
PLAIT_API plait_status plait_allocate_loops(plait_graph *graph, plait_tensor tensor,
                                            plait_list loops, plait_list strides,
                                            plait_error *error);

/* A type that hides the tensor from one of its readers is an error when the graph is lowered. */
PLAIT_API plait_status plait_set_memory(plait_graph *graph, plait_tensor tensor,
                                        plait_memory memory, plait_error *error);

/* Puts `tensors` on a mesh; with none, it is the mesh of all that have no other. `devices` fills
 * `shape` in row-major order with positions in the executable's list, or is empty to count from 0.
 *
 * A mesh comes before any command on loops. A tensor, even an input, is then sharded by an outer
 * split whose outer loop has a device type; its shape stays global. Inputs, outputs and listed
 * tensors are replicated along the axes that they do not bind. Others that bind none follow their
 * neighbours. The loops within each device are scheduled automatically. */
PLAIT_API plait_status plait_set_mesh(plait_graph *graph, plait_list tensors, plait_list shape,
                                      plait_list devices, plait_error *error);

/* Takes back the last of the calls above that succeeded, with any tensor that it added. */
PLAIT_API plait_status plait_undo(plait_graph *graph, plait_error *error);

/* ---- Seeing the schedule ---- */

typedef enum plait_listing {
    PLAIT_LIST_TENSORS = 0, /* each tensor's operation, type and loops */
    PLAIT_LIST_LOOPS = 1,   /* the kernels' loop nests, memory types and barriers */
    PLAIT_LIST_READS = 2,   /* the verdict on each read */
    PLAIT_LIST_PROGRAM = 3  /* StableHLO text that carries the schedule, for plait_compile */
} plait_listing;

/* Gives NUL-terminated text, to be passed to plait_free. */
PLAIT_API plait_status plait_graph_print(plait_graph *graph, plait_listing listing, char **text,
                                         plait_error *error);

/* Who may have written the elements that a thread reads. A CPU's task is a block of one thread. */
typedef enum plait_verdict {
    PLAIT_SYNC_NONE = 0,  /* that thread */
    PLAIT_SYNC_BLOCK = 1, /* its block, so there is a barrier */
    PLAIT_SYNC_GRID = 2   /* any block, so there are two launches */
} plait_verdict;

/* The widest verdict on the reads of `producer` by `reader`, or if that is 0, by any tensor; and
 * the memory that `producer` is given. */
PLAIT_API plait_status plait_graph_verdict(plait_graph *graph, plait_tensor producer,
                                           plait_tensor reader, plait_verdict *verdict,
                                           plait_memory *memory, plait_error *error);

#ifdef __cplusplus
}
#endif

#endif
