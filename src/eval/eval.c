#include "eval/eval.h"

#include "eval/check.h"
#include "eval/handlers.h"
#include "ir/foreign.h"

static Handler *const handlers[OP_COUNT] = {
    [OP_BITCAST_CONVERT] = eval_bitcast,
    [OP_MAP] = eval_map,
    [OP_CONSTANT] = eval_constant,
    [OP_IOTA] = eval_iota,
    [OP_DYNAMIC_IOTA] = eval_iota,
    [OP_GET_DIMENSION_SIZE] = eval_dimension_size,
    [OP_BROADCAST_IN_DIM] = eval_broadcast,
    [OP_DYNAMIC_BROADCAST_IN_DIM] = eval_broadcast,
    [OP_RESHAPE] = eval_reshape,
    [OP_DYNAMIC_RESHAPE] = eval_reshape,
    [OP_TRANSPOSE] = eval_transpose,
    [OP_REVERSE] = eval_reverse,
    [OP_SLICE] = eval_slice,
    [OP_REAL_DYNAMIC_SLICE] = eval_real_dynamic_slice,
    [OP_DYNAMIC_SLICE] = eval_dynamic_slice,
    [OP_DYNAMIC_UPDATE_SLICE] = eval_dynamic_update_slice,
    [OP_CONCATENATE] = eval_concatenate,
    [OP_PAD] = eval_pad,
    [OP_DYNAMIC_PAD] = eval_pad,
    [OP_GATHER] = eval_gather,
    [OP_DYNAMIC_GATHER] = eval_gather,
    [OP_SCATTER] = eval_scatter,
    [OP_REDUCE] = eval_reduce,
    [OP_REDUCE_WINDOW] = eval_reduce_window,
    [OP_WINDOWS] = eval_windows,
    [OP_SELECT_AND_SCATTER] = eval_select_and_scatter,
    [OP_DOT_GENERAL] = eval_dot,
    [OP_CONVOLUTION] = eval_convolution,
    [OP_DYNAMIC_CONV] = eval_convolution,
    [OP_SORT] = eval_sort,
    [OP_TOP_K] = eval_top_k,
    [OP_FFT] = eval_fft,
    [OP_CHOLESKY] = eval_cholesky,
    [OP_TRIANGULAR_SOLVE] = eval_triangular_solve,
    [OP_BATCH_NORM_TRAINING] = eval_batch_norm,
    [OP_BATCH_NORM_INFERENCE] = eval_batch_norm,
    [OP_BATCH_NORM_GRAD] = eval_batch_norm_grad,
    [OP_RNG] = eval_rng,
    [OP_RNG_BIT_GENERATOR] = eval_rng_bits,
    [OP_CALL] = eval_call,
    [OP_COMPOSITE] = eval_call,
    [OP_WHILE] = eval_while,
    [OP_CASE] = eval_branch,
    [OP_IF] = eval_branch,
    [OP_TUPLE] = eval_tuple,
    [OP_GET_TUPLE_ELEMENT] = eval_tuple_element,
    [OP_OPTIMIZATION_BARRIER] = eval_identity,
    [OP_AFTER_ALL] = eval_zero,
    [OP_CREATE_TOKEN] = eval_zero,
    [OP_PARTITION_ID] = eval_device_id,
    [OP_REPLICA_ID] = eval_device_id,
    [OP_CUSTOM_CALL] = eval_custom_call,
};

Handler *handler_of(const Node *node)
{
    if (is_communication(node))
        return eval_collective;
    return op_has(node->op, TRAIT_ELEMENTWISE) ? eval_formula : handlers[node->op];
}

static bool names_other_devices(const Node *node, Key key)
{
    const Attr *attr = attrs_find(node->attrs, key);
    int64_t count = attr ? type_count(attr->literal.type) : 0;
    for (int64_t at = 0; at < count && (at == 0 || !attr->literal.splat); at++)
        if (load_integer(attr->literal.type.element, literal_at(&attr->literal, at)) > 0)
            return true;
    return false;
}

static bool needs_other_devices(const Node *node)
{
    if (!op_has(node->op, TRAIT_COLLECTIVE))
        return true;
    FOR_EACH (result, node->results)
        if (!type_same_shape(result->type, node_operand(node, result_at)->type))
            return true;
    return names_other_devices(node, KEY_REPLICA_GROUPS) ||
           names_other_devices(node, KEY_SOURCE_TARGET_PAIRS);
}

static bool is_identity_annotation(const Node *node)
{
    return is_annotation(node) && node->operands.count == 1 && node->results.count == 1 &&
           type_equal(node_operand(node, 0)->type, node_result(node, 0)->type);
}

Status eval_supports(const Node *node, Error *error)
{
    Check check;
    Handler *handler = handler_of(node);
    if (!handler)
        return fail_at(error, ERR_UNSUPPORTED, node, "transfers with the host are not supported");
    if (node->op == OP_CUSTOM_CALL && !check_of(node, &check) && !is_identity_annotation(node))
        return fail_at(error, ERR_UNSUPPORTED, node, "the custom call `%s` is not supported",
                       node_string(node, KEY_CALL_TARGET_NAME));
    if (handler == eval_collective && needs_other_devices(node))
        return fail_at(error, ERR_UNSUPPORTED, node,
                       "this needs more than one device, and the program has one");
    if (node->op == OP_REMAINDER && element_is(node_result(node, 0)->type.element, CLASS_COMPLEX))
        return fail_at(error, ERR_UNSUPPORTED, node, "StableHLO defines no complex remainder");
    return OK;
}

typedef struct Request {
    Evaluation *evaluation;
    const Function *function;
    const void *const *arguments;
    void *const *results;
} Request;

static bool has_tuple(Values values)
{
    FOR_EACH (value, values)
        if (value->type.element == ELEMENT_TUPLE)
            return true;
    return false;
}

static Status serve(void *context)
{
    const Request *request = context;
    Heap *heap = &request->evaluation->heap;
    const Region *body = request->function->body;
    Block *block;
    TRY(block_of_function(request->evaluation, request->function, &block));
    Storage **values = TEMPORARY(heap, Storage *, body->parameters.count + body->results.count);
    for (int at = 0; at < body->parameters.count; at++)
        values[at] = storage_retain(storage_borrow(heap, request->arguments[at]));
    TRY(block_run(block, values, values));
    FOR_EACH (result, body->results) {
        size_t bytes = (size_t)type_bytes(result->type);
        if (bytes)
            memcpy(request->results[result_at], values[result_at]->data, bytes);
        storage_release(heap, &values[result_at]);
    }
    heap_unwind(heap, NULL);
    return OK;
}

static Status start(const Allocator *allocator, const Module *module, const Function *function,
                    Evaluation **evaluation, Error *error)
{
    if (has_tuple(function->body->parameters) || has_tuple(function->body->results))
        return fail(
            error, ERR_UNSUPPORTED,
            "@%s takes or returns a tuple, which only functions called inside the program may",
            function->name);
    Arena *arena = arena_create(allocator);
    *evaluation = arena ? allocate_zeroed(allocator, 1, sizeof **evaluation) : NULL;
    if (!*evaluation) {
        arena_destroy(arena);
        return fail(error, ERR_NO_MEMORY, "out of memory starting to evaluate @%s", function->name);
    }
    **evaluation = (Evaluation){.allocator = allocator, .module = module, .heap.arena = arena};
    return OK;
}

void evaluation_destroy(Evaluation *evaluation)
{
    if (!evaluation)
        return;
    arena_destroy(evaluation->heap.arena);
    deallocate(evaluation->allocator, evaluation);
}

Status eval_again(Evaluation **evaluation, const EvalOptions *options, const Module *module,
                  const Function *function, const void *const *arguments, void *const *results,
                  Error *error)
{
    if (!*evaluation)
        TRY(start(options->allocator, module, function, evaluation, error));
    Request request = {*evaluation, function, arguments, results};
    request.evaluation->options = options;
    request.evaluation->error = error;
    Status status = arena_guard(request.evaluation->heap.arena, error, serve, &request);
    if (status != OK) {
        evaluation_destroy(*evaluation);
        *evaluation = NULL;
    }
    return status;
}

Status eval_function(const EvalOptions *options, const Module *module, const Function *function,
                     const void *const *arguments, void *const *results, Error *error)
{
    Evaluation *evaluation = NULL;
    Status status = eval_again(&evaluation, options, module, function, arguments, results, error);
    evaluation_destroy(evaluation);
    return status;
}
