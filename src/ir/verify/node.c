/* What holds for every node, and which rule says the rest. */
#include "ir/verify/rules.h"

typedef struct Form {
    Rule *rule;
    int result_count, region_count; /* either may be VARIADIC */
} Form;

/* The elementwise operations share one form, and are not listed. */
static const Form forms[OP_COUNT] = {
    [OP_BITCAST_CONVERT] = {verify_bitcast, 1, 0},
    [OP_CONSTANT] = {verify_constant, 1, 0},
    [OP_IOTA] = {verify_iota, 1, 0},
    [OP_BROADCAST_IN_DIM] = {verify_broadcast, 1, 0},
    [OP_RESHAPE] = {verify_reshape, 1, 0},
    [OP_TRANSPOSE] = {verify_transpose, 1, 0},
    [OP_REVERSE] = {verify_reverse, 1, 0},
    [OP_SLICE] = {verify_slice, 1, 0},
    [OP_PAD] = {verify_pad, 1, 0},
    [OP_GATHER] = {verify_gather, 1, 0},
    [OP_CONCATENATE] = {verify_concatenate, 1, 0},
    [OP_DYNAMIC_SLICE] = {verify_dynamic_slice, 1, 0},
    [OP_DYNAMIC_UPDATE_SLICE] = {verify_dynamic_update_slice, 1, 0},
    [OP_SCATTER] = {verify_scatter, VARIADIC, 1},
    [OP_REDUCE] = {verify_reduce, VARIADIC, 1},
    [OP_REDUCE_WINDOW] = {verify_reduce_window, VARIADIC, 1},
    [OP_SORT] = {verify_sort, VARIADIC, 1},
    [OP_MAP] = {verify_map, 1, 1},
    [OP_SELECT_AND_SCATTER] = {verify_select_and_scatter, 1, 2},
    [OP_DOT_GENERAL] = {verify_dot_general, 1, 0},
    [OP_CONVOLUTION] = {verify_convolution, 1, 0},
    [OP_FFT] = {verify_fft, 1, 0},
    [OP_CHOLESKY] = {verify_cholesky, 1, 0},
    [OP_TRIANGULAR_SOLVE] = {verify_triangular_solve, 1, 0},
    [OP_BATCH_NORM_TRAINING] = {verify_batch_norm, 3, 0},
    [OP_BATCH_NORM_INFERENCE] = {verify_batch_norm, 1, 0},
    [OP_BATCH_NORM_GRAD] = {verify_batch_norm, 3, 0},
    [OP_RNG] = {verify_rng, 1, 0},
    [OP_RNG_BIT_GENERATOR] = {verify_rng_bit_generator, 2, 0},
    [OP_GET_DIMENSION_SIZE] = {verify_get_dimension_size, 1, 0},
    [OP_DYNAMIC_IOTA] = {verify_dynamic_iota, 1, 0},
    [OP_DYNAMIC_BROADCAST_IN_DIM] = {verify_dynamic_broadcast, 1, 0},
    [OP_DYNAMIC_RESHAPE] = {verify_dynamic_reshape, 1, 0},
    [OP_DYNAMIC_GATHER] = {verify_dynamic_gather, 1, 0},
    [OP_DYNAMIC_CONV] = {verify_convolution, 1, 0},
    [OP_REAL_DYNAMIC_SLICE] = {verify_real_dynamic_slice, 1, 0},
    [OP_DYNAMIC_PAD] = {verify_dynamic_pad, 1, 0},
    [OP_CALL] = {verify_call, VARIADIC, 0},
    [OP_COMPOSITE] = {verify_call, VARIADIC, 0},
    [OP_WHILE] = {verify_while, VARIADIC, 2},
    [OP_CASE] = {verify_branches, VARIADIC, VARIADIC},
    [OP_IF] = {verify_branches, VARIADIC, 2},
    [OP_TUPLE] = {verify_tuple, 1, 0},
    [OP_OPTIMIZATION_BARRIER] = {verify_barrier, VARIADIC, 0},
    [OP_GET_TUPLE_ELEMENT] = {verify_get_tuple_element, 1, 0},
    [OP_AFTER_ALL] = {verify_token_result, 1, 0},
    [OP_CREATE_TOKEN] = {verify_token_result, 1, 0},
    [OP_CUSTOM_CALL] = {verify_custom_call, VARIADIC, 0},
    [OP_SEND] = {verify_send, 1, 0},
    [OP_RECV] = {verify_receive, VARIADIC, 0},
    [OP_INFEED] = {verify_receive, VARIADIC, 0},
    [OP_OUTFEED] = {verify_send, 1, 0},
    [OP_PARTITION_ID] = {verify_device_id, 1, 0},
    [OP_REPLICA_ID] = {verify_device_id, 1, 0},
    [OP_ALL_GATHER] = {verify_all_gather, VARIADIC, 0},
    [OP_ALL_REDUCE] = {verify_all_reduce, VARIADIC, 1},
    [OP_ALL_TO_ALL] = {verify_all_to_all, VARIADIC, 0},
    [OP_REDUCE_SCATTER] = {verify_reduce_scatter, VARIADIC, 1},
    [OP_COLLECTIVE_BROADCAST] = {verify_collective_broadcast, VARIADIC, 0},
    [OP_COLLECTIVE_PERMUTE] = {verify_collective_permute, VARIADIC, 0},
    [OP_COLLECTIVE_GATHER] = {verify_all_gather, VARIADIC, 0},
    [OP_COLLECTIVE_SCATTER] = {verify_collective_scatter, VARIADIC, 0},
    [OP_COLLECTIVE_REDUCE] = {verify_all_reduce, VARIADIC, 1},
    [OP_SHARDING_CONSTRAINT] = {verify_barrier, 1, 0},
    [OP_SHARDING_GROUP] = {verify_sharding_group, 0, 0},
    [OP_PROPAGATION_BARRIER] = {verify_barrier, 1, 0},
    [OP_MANUAL_COMPUTATION] = {verify_manual_computation, VARIADIC, 1},
    [OP_TOP_K] = {verify_top_k, 2, 0},
    [OP_WINDOWS] = {verify_windows, 1, 0},
};

static Status verify_nested_type(Type type, int depth, Error *error)
{
    if (depth > MAX_NESTING)
        return fail(error, ERR_UNSUPPORTED, "tuples nest more than %d deep", MAX_NESTING);
    if (type.rank > MAX_RANK)
        return fail(error, ERR_UNSUPPORTED, "a tensor has more than %d axes", MAX_RANK);
    if (type.rank && !element_is(type.element, CLASS_TENSOR))
        return fail(error, ERR_INVALID, "a %s has axes", element_name(type.element));
    int64_t product = 1;
    for (int d = 0; d < type.rank; d++) {
        if (type.dims[d] < 0)
            return fail(error, ERR_INVALID, "a tensor has a negative extent");
        if (__builtin_mul_overflow(product, type.dims[d] ? type.dims[d] : 1, &product) ||
            product > MAX_ELEMENTS)
            return fail(error, ERR_UNSUPPORTED, "a tensor has more than %" PRId64 " elements",
                        MAX_ELEMENTS);
    }
    for (int m = 0; m < type.member_count; m++)
        TRY(verify_nested_type(type.members[m], depth + 1, error));
    return OK;
}

Status verify_type(Type type, Error *error)
{
    return verify_nested_type(type, 0, error);
}

static Status require_attr_kinds(const Check *check)
{
    static const char *const kind_names[] = {
        [ATTR_INT] = "an integer",  [ATTR_INTS] = "a list of integers", [ATTR_FLOAT] = "a float",
        [ATTR_STRING] = "a string", [ATTR_LITERAL] = "a tensor",        [ATTR_TYPE] = "a type",
        [ATTR_LIST] = "a list",     [ATTR_DICT] = "a dictionary",
    };
    for (int at = 0; at < check->node->attrs.count; at++) {
        const Attr *attr = &check->node->attrs.items[at];
        AttrKind kind = key_kind(attr->key);
        REQUIRE(check, kind == ATTR_ANY || kind == attr->kind, "`%s` should be %s",
                key_name(attr->key), kind_names[kind]);
        if (attr->kind == ATTR_LITERAL)
            TRY(verify_type(attr->literal.type, check->error));
    }
    return OK;
}

static Status require_arity(const Check *check, const char *what, int actual, int expected)
{
    return expected == VARIADIC ? OK : require_count(check, what, actual, expected);
}

Status verify_node(const Check *check)
{
    const Node *node = check->node;
    const OpInfo *info = op_info(node->op);
    Form form =
        op_has(node->op, TRAIT_ELEMENTWISE) ? (Form){verify_elementwise, 1, 0} : forms[node->op];
    ENSURE(check->scratch, form.rule);
    TRY(require_arity(check, "operand", node->operands.count, info->operand_count));
    TRY(require_arity(check, "result", node->results.count, form.result_count));
    TRY(require_arity(check, "region", node->regions.count, form.region_count));
    for (int at = 0; at < node->operands.count; at++)
        REQUIRE(check, element_is(operand_type(check, at).element, info->classes),
                "operand %d cannot be of type %s", at,
                element_name(operand_type(check, at).element));
    TRY(require_attr_kinds(check));
    return form.rule(check);
}
