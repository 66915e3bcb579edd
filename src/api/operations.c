/* plait_graph.h: inputs, outputs, constants and views. */
#include "api/operations.h"

#include <inttypes.h>

static Status read_list(Operation *o, plait_list list, Dims *dims)
{
    if (list.count > MAX_RANK)
        return refuse_operation(o, "a tensor has at most %d axes", MAX_RANK);
    for (size_t at = 0; at < list.count; at++) {
        if (list.items[at] < -MAX_ELEMENTS || list.items[at] > MAX_ELEMENTS)
            return refuse_operation(o, "%" PRId64 " is too large", list.items[at]);
        dims_push(dims, list.items[at]);
    }
    return OK;
}

static Status build_and_verify(Graph *graph, Operation *o)
{
    TRY(graph_require_open(graph));
    o->builder = &graph->builder;
    o->error = graph->error;
    o->operands = NEW_ARRAY(graph->scratch, Value *, o->call.ids.count);
    FOR_EACH (id, o->call.ids)
        o->operands[id_at] = graph->script.entries.items[id].value;
    for (int l = 0; l < COUNT_OF(o->lists); l++)
        TRY(read_list(o, o->call.lists[l], &o->lists[l]));
    TRY(o->build(o));
    return graph_finish_values(graph, &o->call.made);
}

static Status run_operation(Graph *graph, Call *call)
{
    Operation *operation = (Operation *)call;
    Status status = build_and_verify(graph, operation);
    if (status == OK)
        return OK;
    Text names = {.arena = graph->scratch};
    FOR_EACH (id, call->ids)
        text_printf(&names, "%s%s", id_at ? ", " : "", graph->script.entries.items[id].name);
    error_prefix(graph->error, "%.100s(%.300s): ", operation->name, text_string(&names));
    return status;
}

plait_tensor api_build(plait_graph *graph, Operation *operation, plait_error *error)
{
    operation->call.work = run_operation;
    return api_make(graph, &operation->call, error);
}

Status operation_type(Operation *o, Type *type)
{
    TRY(api_read_type(o->call.type, type, o->error));
    if (!element_is(type->element, CLASS_TENSOR))
        return refuse_operation(o, "a token is no tensor");
    *type = type_tensor(o->builder->module->arena, type->element, type->rank, type->dims);
    return OK;
}

Status operation_axes(Operation *o, Dims axes, int operand)
{
    int rank = o->operands[operand]->type.rank;
    FOR_EACH (axis, axes) {
        if (axis < 0 || axis >= rank)
            return refuse_operation(o, "a tensor of rank %d has no axis %" PRId64, rank, axis);
        if (ints_find(dims_ints(&axes), axis) != axis_at)
            return refuse_operation(o, "axis %" PRId64 " is listed twice", axis);
    }
    return OK;
}

static Status require_rank(Operation *o, Dims list, const char *what)
{
    int rank = o->operands[0]->type.rank;
    if (list.count != rank)
        return refuse_operation(o, "there are %d %s for %d axes", list.count, what, rank);
    return OK;
}

static Status add_input(Graph *graph, Call *call)
{
    Operation o = {.call = *call, .builder = &graph->builder, .error = graph->error};
    Type type;
    TRY(graph_require_open(graph));
    TRY(operation_type(&o, &type));
    /* A program that was read may have attributes for each of its own. */
    if (module_function(graph->builder.module, "main")->parameter_attrs &&
        !graph->has_placed_inputs)
        return refuse_operation(&o, "this program's arguments are fixed");
    region_add_parameter(graph->builder.module, graph->builder.region, type);
    TRY(graph_finish_values(graph, &call->made));
    return call->word ? graph_rename(graph, call->made, call->word) : OK;
}

plait_tensor plait_input(plait_graph *graph, const char *name, plait_type type, plait_error *error)
{
    return api_make(graph, &(Call){.work = add_input, .word = name, .type = type}, error);
}

static Status add_output(Graph *graph, Call *call)
{
    TRY(graph_require_open(graph));
    vec_push(graph->arena, &graph->builder.region->results,
             graph->script.entries.items[call->ids.items[0]].value);
    module_function(graph->builder.module, "main")->result_attrs = NULL;
    return OK;
}

plait_status plait_output(plait_graph *graph, plait_tensor tensor, plait_error *error)
{
    return api_edit(graph, &(Call){.work = add_output, .tensors = {tensor}, 1}, error);
}

static Status add_constant(Operation *o)
{
    Type type;
    TRY(operation_type(o, &type));
    if (!o->call.data && type_count(type))
        return refuse_operation(o, "the data is NULL");
    const void *data =
        arena_copy(o->builder->module->arena, o->call.data, (size_t)type_bytes(type), 1);
    build_constant(o->builder, literal_of(type, data));
    return OK;
}

plait_tensor plait_constant(plait_graph *graph, plait_type type, const void *data,
                            plait_error *error)
{
    return api_build(
        graph, &(Operation){{.type = type, .data = data}, add_constant, .name = "constant"}, error);
}

static Status add_iota(Operation *o)
{
    Type type;
    TRY(operation_type(o, &type));
    if (o->call.number < 0 || o->call.number >= type.rank)
        return refuse_operation(o, "a tensor of rank %d has no axis %" PRId64, type.rank,
                                o->call.number);
    build_iota(o->builder, type.element, type_dims(type), (int)o->call.number);
    return OK;
}

plait_tensor plait_iota(plait_graph *graph, plait_type type, int64_t axis, plait_error *error)
{
    return api_build(graph, &(Operation){{.type = type, .number = axis}, add_iota, .name = "iota"},
                     error);
}

static Status add_broadcast(Operation *o)
{
    build_broadcast(o->builder, o->operands[0], o->lists[0], o->lists[1]);
    return OK;
}

plait_tensor plait_broadcast(plait_graph *graph, plait_tensor x, plait_list shape, plait_list axes,
                             plait_error *error)
{
    Operation o = {{.tensors = {x}, 1, .lists = {shape, axes}}, add_broadcast, .name = "broadcast"};
    return api_build(graph, &o, error);
}

static Status add_reshape(Operation *o)
{
    build_reshape(o->builder, o->operands[0], o->lists[0]);
    return OK;
}

plait_tensor plait_reshape(plait_graph *graph, plait_tensor x, plait_list shape, plait_error *error)
{
    Operation o = {{.tensors = {x}, 1, .lists = {shape}}, add_reshape, .name = "reshape"};
    return api_build(graph, &o, error);
}

static Status add_transpose(Operation *o)
{
    TRY(operation_axes(o, o->lists[0], 0));
    build_transpose(o->builder, o->operands[0], o->lists[0]);
    return OK;
}

plait_tensor plait_transpose(plait_graph *graph, plait_tensor x, plait_list permutation,
                             plait_error *error)
{
    Operation o = {{.tensors = {x}, 1, .lists = {permutation}}, add_transpose, .name = "transpose"};
    return api_build(graph, &o, error);
}

static Status add_reverse(Operation *o)
{
    build_reverse(o->builder, o->operands[0], o->lists[0]);
    return OK;
}

plait_tensor plait_reverse(plait_graph *graph, plait_tensor x, plait_list axes, plait_error *error)
{
    Operation o = {{.tensors = {x}, 1, .lists = {axes}}, add_reverse, .name = "reverse"};
    return api_build(graph, &o, error);
}

static Status add_slice(Operation *o)
{
    Type type = o->operands[0]->type;
    Dims starts = o->lists[0], limits = o->lists[1], sizes = {0};
    Dims strides = o->lists[2].count ? o->lists[2] : dims_filled(type.rank, 1);
    TRY(require_rank(o, starts, "starts"));
    TRY(require_rank(o, limits, "limits"));
    TRY(require_rank(o, strides, "strides"));
    FOR_EACH (stride, strides) {
        int64_t start = starts.items[stride_at], limit = limits.items[stride_at];
        if (stride < 1 || start < 0 || start > limit || limit > type.dims[stride_at])
            return refuse_operation(
                o, "axis %d, of extent %" PRId64 ", has no slice %" PRId64 ":%" PRId64 ":%" PRId64,
                stride_at, type.dims[stride_at], start, limit, stride);
        dims_push(&sizes, (limit - start + stride - 1) / stride);
    }
    build_slice(o->builder, o->operands[0], starts, sizes, strides);
    return OK;
}

plait_tensor plait_slice(plait_graph *graph, plait_tensor x, plait_list starts, plait_list limits,
                         plait_list strides, plait_error *error)
{
    Operation o = {
        {.tensors = {x}, 1, .lists = {starts, limits, strides}}, add_slice, .name = "slice"};
    return api_build(graph, &o, error);
}

static Status add_pad(Operation *o)
{
    TRY(require_rank(o, o->lists[0], "amounts before"));
    TRY(require_rank(o, o->lists[1], "amounts after"));
    build_pad(o->builder, o->operands[0], o->operands[1], o->lists[0], o->lists[1],
              dims_filled(o->lists[0].count, 0));
    return OK;
}

plait_tensor plait_pad(plait_graph *graph, plait_tensor x, plait_tensor fill, plait_list before,
                       plait_list after, plait_error *error)
{
    Operation o = {{.tensors = {x, fill}, 2, .lists = {before, after}}, add_pad, .name = "pad"};
    return api_build(graph, &o, error);
}

static Status add_concatenate(Operation *o)
{
    enum { MOST_PIECES = 1 << 14 };
    int count = o->call.ids.count;
    if (!count || count > MOST_PIECES)
        return refuse_operation(o, "it takes from 1 to %d tensors", MOST_PIECES);
    for (int piece = 0; piece < count; piece++)
        TRY(operation_axes(o, o->lists[0], piece));
    build_concatenate(o->builder, o->operands, count, (int)o->lists[0].items[0]);
    return OK;
}

plait_tensor plait_concatenate(plait_graph *graph, plait_list tensors, int64_t axis,
                               plait_error *error)
{
    Operation o = {
        {.others = tensors, .lists = {PLAIT_LIST(axis)}}, add_concatenate, .name = "concatenate"};
    return api_build(graph, &o, error);
}
