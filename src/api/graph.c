/* plait_graph.h: graphs, and what can be asked of them. */
#include "api/graph.h"

#include "backend/host.h"

#include <inttypes.h>
#include <string.h>

enum { LONGEST_LIST = 1 << 20 };

static bool has_tensor(const plait_graph *handle, plait_tensor tensor)
{
    return tensor >= 1 && tensor <= handle->graph->script.entries.count;
}

static Status add_id(Graph *graph, Call *call, plait_tensor tensor)
{
    if (!tensor && call->handle->last_failure.status != OK) {
        *graph->error = call->handle->last_failure;
        return graph->error->status;
    }
    if (!has_tensor(call->handle, tensor))
        return fail(graph->error, ERR_INVALID, "the graph has no tensor %" PRId64, tensor);
    vec_push(graph->scratch, &call->ids, (int)tensor - 1);
    return OK;
}

static Status check_list(Graph *graph, plait_list list)
{
    if (list.count > LONGEST_LIST || (list.count && !list.items))
        return fail(graph->error, ERR_INVALID, "a list does not have its %zu items", list.count);
    return OK;
}

static Status run_call(Graph *graph, void *context)
{
    Call *call = context;
    TRY(check_list(graph, call->others));
    for (int l = 0; l < COUNT_OF(call->lists); l++)
        TRY(check_list(graph, call->lists[l]));
    for (int t = 0; t < call->tensor_count; t++)
        TRY(add_id(graph, call, call->tensors[t]));
    for (size_t t = 0; t < call->others.count; t++)
        TRY(add_id(graph, call, call->others.items[t]));
    return call->work(graph, call);
}

static Status edit(plait_graph *handle, Call *call, Error *cause)
{
    if (!handle)
        return fail(cause, ERR_INVALID, "the graph is NULL");
    call->handle = handle;
    /* Constants are read and printed as a run would round them. */
    FloatMode mode;
    float_mode_enter(&mode);
    Status status = graph_edit(handle->graph, run_call, call, cause);
    float_mode_leave(&mode);
    return status;
}

plait_status api_edit(plait_graph *handle, Call *call, plait_error *error)
{
    Error cause;
    return api_finish(edit(handle, call, &cause), &cause, error);
}

plait_tensor api_make(plait_graph *handle, Call *call, plait_error *error)
{
    Error cause;
    Status status = edit(handle, call, &cause);
    if (status != OK && handle)
        handle->last_failure = cause;
    return api_finish(status, &cause, error) == PLAIT_OK ? call->made + 1 : 0;
}

plait_status plait_graph_create(plait_client *client, plait_graph **graph, plait_error *error)
{
    REQUIRE(client);
    REQUIRE(graph);
    const Allocator *allocator = client_allocator((Client *)client);
    Graph *made = graph_create(allocator, &client_compile_options((Client *)client)->target);
    *graph = made ? allocate_aligned(allocator, sizeof **graph, _Alignof(plait_graph)) : NULL;
    if (!*graph) {
        graph_destroy(made);
        Error cause;
        return api_finish(fail(&cause, ERR_NO_MEMORY, "out of memory making a graph"), &cause,
                          error);
    }
    **graph = (plait_graph){.graph = made, .client = (Client *)client};
    return PLAIT_OK;
}

static Status read_program(Graph *graph, Call *call)
{
    return graph_read(graph, call->data, (size_t)call->number);
}

plait_status plait_graph_read(plait_client *client, const void *program, size_t size,
                              plait_graph **graph, plait_error *error)
{
    REQUIRE(program);
    plait_status status = plait_graph_create(client, graph, error);
    if (status != PLAIT_OK)
        return status;
    status = api_edit(
        *graph, &(Call){.work = read_program, .data = program, .number = (int64_t)size}, error);
    if (status != PLAIT_OK) {
        plait_graph_destroy(*graph);
        *graph = NULL;
    }
    return status;
}

void plait_graph_destroy(plait_graph *graph)
{
    if (!graph)
        return;
    graph_destroy(graph->graph);
    deallocate(client_allocator(graph->client), graph);
}

plait_status plait_graph_compile(plait_graph *graph, const plait_compile_options *options,
                                 plait_executable **executable, plait_error *error)
{
    REQUIRE(graph);
    REQUIRE(executable);
    *executable = NULL;
    char *program;
    plait_status status = plait_graph_print(graph, PLAIT_LIST_PROGRAM, &program, error);
    if (status != PLAIT_OK)
        return status;
    plait_client *client = (plait_client *)graph->client;
    status = plait_compile(client, program, strlen(program), options, executable, error);
    plait_free(client, program);
    return status;
}

int64_t plait_tensor_count(const plait_graph *graph)
{
    return graph->graph->script.entries.count;
}

const char *plait_tensor_name(const plait_graph *graph, plait_tensor tensor)
{
    return has_tensor(graph, tensor) ? graph->graph->script.entries.items[tensor - 1].name : NULL;
}

plait_type plait_tensor_type(const plait_graph *graph, plait_tensor tensor)
{
    return has_tensor(graph, tensor) ? api_type(graph->graph->script.entries.items[tensor - 1].type)
                                     : (plait_type){0};
}

static plait_tensor tensor_among(const Graph *graph, Values values, int index)
{
    const Value *value = index >= 0 && index < values.count ? values.items[index] : NULL;
    if (value && value->node)
        value = node_result(value->node, 0);
    FOR_EACH (entry, graph->script.entries)
        if (value && entry.value == value)
            return entry_at + 1;
    return 0;
}

plait_tensor plait_graph_input(const plait_graph *graph, int index)
{
    return tensor_among(graph->graph, graph->graph->builder.region->parameters, index);
}

plait_tensor plait_graph_output(const plait_graph *graph, int index)
{
    return tensor_among(graph->graph, graph->graph->builder.region->results, index);
}

static Status rename_tensor(Graph *graph, Call *call)
{
    return graph_rename(graph, call->ids.items[0], call->word);
}

plait_status plait_rename(plait_graph *graph, plait_tensor tensor, const char *name,
                          plait_error *error)
{
    REQUIRE(name);
    return api_edit(graph, &(Call){.work = rename_tensor, .tensors = {tensor}, 1, .word = name},
                    error);
}

static Status begin_stage(Graph *graph, Call *call)
{
    return graph_begin_stage(graph, call->word,
                             (Ints){call->lists[0].items, (int)call->lists[0].count});
}

plait_status plait_begin_stage(plait_graph *graph, const char *name, plait_list devices,
                               plait_error *error)
{
    REQUIRE(name);
    return api_edit(graph, &(Call){.work = begin_stage, .lists = {devices}, .word = name}, error);
}

plait_status plait_end_stage(plait_graph *graph, plait_error *error)
{
    return api_edit(graph, &(Call){.work = begin_stage}, error);
}

static Status print_listing(Graph *graph, Call *call)
{
    Text text = {.arena = graph->scratch};
    TRY(graph_print(graph, (Listing)call->number, &text));
    const char *chars = text_string(&text);
    char *copy = *(char **)call->results[0] =
        allocate_aligned(graph->allocator, text.length + 1, 1);
    if (!copy)
        return fail(graph->error, ERR_NO_MEMORY, "out of memory printing a graph");
    memcpy(copy, chars, text.length + 1);
    return OK;
}

plait_status plait_graph_print(plait_graph *graph, plait_listing listing, char **text,
                               plait_error *error)
{
    static const Listing listings[] = {[PLAIT_LIST_TENSORS] = LISTING_TENSORS,
                                       [PLAIT_LIST_LOOPS] = LISTING_LOOPS,
                                       [PLAIT_LIST_READS] = LISTING_READS,
                                       [PLAIT_LIST_PROGRAM] = LISTING_PROGRAM};
    REQUIRE(text);
    *text = NULL;
    if ((unsigned)listing >= COUNT_OF(listings))
        return refuse(error, "there is no listing %d", listing);
    return api_edit(graph,
                    &(Call){.work = print_listing, .number = listings[listing], .results = {text}},
                    error);
}

static Status find_verdict(Graph *graph, Call *call)
{
    static const plait_verdict verdicts[] = {[VERDICT_NONE] = PLAIT_SYNC_NONE,
                                             [VERDICT_BLOCK] = PLAIT_SYNC_BLOCK,
                                             [VERDICT_GRID] = PLAIT_SYNC_GRID};
    static const plait_memory memories[] = {[MEMORY_LOCAL] = PLAIT_LOCAL,
                                            [MEMORY_SHARED] = PLAIT_SHARED,
                                            [MEMORY_GLOBAL] = PLAIT_GLOBAL};
    Lowered lowered;
    TRY(graph_lower(graph, &lowered));
    const char *name = graph->script.entries.items[call->ids.items[0]].name;
    int reader = call->ids.count > 1 ? call->ids.items[1] : -1;
    const Dependence *widest = NULL;
    FOR_EACH (read, lowered.dependences)
        if (strcmp(read.producer->name, name) == 0 &&
            (reader < 0 || graph_tensor_of(graph, read.consumer) == reader) &&
            (!widest || read.verdict > widest->verdict))
            widest = &lowered.dependences.items[read_at];
    if (!widest)
        return fail(graph->error, ERR_INVALID,
                    "%s is not computed in loops of its own for %s to read", name,
                    reader < 0 ? "any tensor" : graph->script.entries.items[reader].name);
    *(plait_verdict *)call->results[0] = verdicts[widest->verdict];
    *(plait_memory *)call->results[1] = memories[widest->memory];
    return OK;
}

plait_status plait_graph_verdict(plait_graph *graph, plait_tensor producer, plait_tensor reader,
                                 plait_verdict *verdict, plait_memory *memory, plait_error *error)
{
    REQUIRE(verdict);
    REQUIRE(memory);
    Call call = {.work = find_verdict,
                 .tensors = {producer, reader},
                 reader ? 2 : 1,
                 .results = {verdict, memory}};
    return api_edit(graph, &call, error);
}
