/* VHLO's operations. `vhlo.NAME_vN` is version N of `stablehlo.NAME`. Each version stores a fixed
 * list of attributes, its properties, in alphabetical order and without their names. */
#include "read/bytecode/decoder.h"

#include <stdio.h>
#include <string.h>

#define CONVOLUTION_DIMENSIONS                                                                     \
    "batch_group_count feature_group_count input_batch_dimension input_feature_dimension "         \
    "input_spatial_dimensions kernel_input_feature_dimension kernel_output_feature_dimension "     \
    "kernel_spatial_dimensions lhs_dilation output_batch_dimension output_feature_dimension "      \
    "output_spatial_dimensions "
#define CONVOLUTION_WINDOW "precision_config rhs_dilation window_reversal window_strides"
#define CUSTOM_CALL                                                                                \
    "api_version backend_config call_target_name called_computations has_side_effect "             \
    "operand_layouts output_operand_aliases result_layouts"
#define TRANSFER "channel_id channel_type is_host_transfer"
#define BOTH(properties)                                                                           \
    {                                                                                              \
        properties, properties                                                                     \
    }

enum { NEWEST_VERSION = 2 };

/* The properties of each version. An operation that is not listed has version 1, with none. */
static const char *const versions[OP_COUNT][NEWEST_VERSION] = {
    [OP_ALL_GATHER] = BOTH("all_gather_dim channel_id replica_groups use_global_device_ids"),
    [OP_ALL_REDUCE] = BOTH("channel_id replica_groups use_global_device_ids"),
    [OP_ALL_TO_ALL] =
        BOTH("channel_id concat_dimension replica_groups split_count split_dimension"),
    [OP_BATCH_NORM_GRAD] = {"epsilon feature_index"},
    [OP_BATCH_NORM_INFERENCE] = {"epsilon feature_index"},
    [OP_BATCH_NORM_TRAINING] = {"epsilon feature_index"},
    [OP_BROADCAST_IN_DIM] = {"broadcast_dimensions"},
    [OP_CALL] = {"callee"},
    [OP_CBRT] = {"", "result_accuracy"},
    [OP_CHOLESKY] = {"lower"},
    [OP_COLLECTIVE_BROADCAST] = {"channel_id replica_groups"},
    [OP_COLLECTIVE_PERMUTE] = {"channel_id source_target_pairs"},
    [OP_COMPARE] = {"compare_type comparison_direction"},
    [OP_COMPOSITE] = BOTH("composite_attributes decomposition name version"),
    [OP_CONCATENATE] = {"dimension"},
    [OP_CONSTANT] = {"value"},
    [OP_CONVOLUTION] = {CONVOLUTION_DIMENSIONS "padding " CONVOLUTION_WINDOW},
    [OP_COS] = {"", "result_accuracy"},
    [OP_CUSTOM_CALL] = {CUSTOM_CALL, CUSTOM_CALL " result_tilings"},
    [OP_DOT_GENERAL] = {"lhs_batching_dimensions lhs_contracting_dimensions precision_config "
                        "rhs_batching_dimensions rhs_contracting_dimensions",
                        "accumulation_type allow_imprecise_accumulation lhs_batching_dimensions "
                        "lhs_component_count lhs_contracting_dimensions lhs_precision_type "
                        "num_primitive_operations precision_config rhs_batching_dimensions "
                        "rhs_component_count rhs_contracting_dimensions rhs_precision_type"},
    [OP_DYNAMIC_BROADCAST_IN_DIM] = {"broadcast_dimensions known_expanding_dimensions "
                                     "known_nonexpanding_dimensions"},
    [OP_DYNAMIC_CONV] = {NULL, CONVOLUTION_DIMENSIONS CONVOLUTION_WINDOW},
    [OP_DYNAMIC_GATHER] = {"collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims "
                           "start_index_map",
                           "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims "
                           "operand_batching_dims start_index_map start_indices_batching_dims"},
    [OP_DYNAMIC_IOTA] = {"iota_dimension"},
    [OP_DYNAMIC_SLICE] = {"slice_sizes"},
    [OP_EXP] = {"", "result_accuracy"},
    [OP_EXPM1] = {"", "result_accuracy"},
    [OP_FFT] = {"fft_length fft_type"},
    [OP_GATHER] = {"collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims "
                   "slice_sizes start_index_map",
                   "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims "
                   "operand_batching_dims slice_sizes start_index_map start_indices_batching_dims"},
    [OP_GET_DIMENSION_SIZE] = {"dimension"},
    [OP_GET_TUPLE_ELEMENT] = {"index"},
    [OP_INFEED] = {"infeed_config layout"},
    [OP_IOTA] = {"iota_dimension"},
    [OP_LOG] = {"", "result_accuracy"},
    [OP_LOG1P] = {"", "result_accuracy"},
    [OP_LOGISTIC] = {"", "result_accuracy"},
    [OP_MAP] = {"dimensions"},
    [OP_OUTFEED] = {"outfeed_config"},
    [OP_PAD] = {"edge_padding_high edge_padding_low interior_padding"},
    [OP_RECV] = {TRANSFER, TRANSFER " source_target_pairs"},
    [OP_REDUCE] = {"dimensions"},
    [OP_REDUCE_PRECISION] = {"exponent_bits mantissa_bits"},
    [OP_REDUCE_SCATTER] = {"channel_id replica_groups scatter_dimension use_global_device_ids"},
    [OP_REDUCE_WINDOW] = {"base_dilations padding window_dilations window_dimensions "
                          "window_strides"},
    [OP_REVERSE] = {"dimensions"},
    [OP_RNG] = {"rng_distribution"},
    [OP_RNG_BIT_GENERATOR] = {"rng_algorithm"},
    [OP_RSQRT] = {"", "result_accuracy"},
    [OP_SCATTER] = {"index_vector_dim indices_are_sorted inserted_window_dims "
                    "scatter_dims_to_operand_dims unique_indices update_window_dims",
                    "index_vector_dim indices_are_sorted input_batching_dims inserted_window_dims "
                    "scatter_dims_to_operand_dims scatter_indices_batching_dims unique_indices "
                    "update_window_dims"},
    [OP_SELECT_AND_SCATTER] = {"padding window_dimensions window_strides"},
    [OP_SEND] = {TRANSFER, TRANSFER " source_target_pairs"},
    [OP_SIN] = {"", "result_accuracy"},
    [OP_SLICE] = {"limit_indices start_indices strides"},
    [OP_SORT] = {"dimension is_stable"},
    [OP_SQRT] = {"", "result_accuracy"},
    [OP_TAN] = {"", "result_accuracy"},
    [OP_TANH] = {"", "result_accuracy"},
    [OP_TRANSPOSE] = {"permutation"},
    [OP_TRIANGULAR_SOLVE] = {"left_side lower transpose_a unit_diagonal"},
};

bool vhlo_lookup(const char *name, Op *op, const char **properties)
{
    const char *prefix = "vhlo.", *suffix = strrchr(name, '_');
    if (strncmp(name, prefix, strlen(prefix)) != 0 || !suffix)
        return false;
    int version = strcmp(suffix, "_v1") == 0 ? 1 : strcmp(suffix, "_v2") == 0 ? 2 : 0;
    const char *stem = name + strlen(prefix);
    char full_name[160];
    snprintf(full_name, sizeof full_name, "stablehlo.%.*s", (int)(suffix - stem), stem);
    *op = strcmp(full_name, "stablehlo.call") ? op_named(full_name, strlen(full_name)) : OP_CALL;
    if (!version || *op == OP_COUNT)
        return false;
    bool is_listed = versions[*op][0] || versions[*op][1];
    *properties = !is_listed && version == 1 ? "" : versions[*op][version - 1];
    return *properties != NULL;
}

/* VHLO keeps a list of integers as a tensor, or as a list of enumerators. */
static bool convert_to_ints(Arena *arena, Attr *attr)
{
    bool is_list = attr->kind == ATTR_LIST;
    const Literal *literal = &attr->literal;
    if (!is_list &&
        (attr->kind != ATTR_LITERAL || !element_is(literal->type.element, CLASS_LOGICAL)))
        return false;
    int64_t items[2 * MAX_RANK], count = is_list ? attr->members.count : type_count(literal->type);
    if (count > COUNT_OF(items))
        return false;
    for (int at = 0; at < count; at++) {
        if (is_list && attr->members.items[at].kind != ATTR_INT)
            return false;
        items[at] = is_list ? attr->members.items[at].integer
                            : load_integer(literal->type.element, literal_at(literal, at));
    }
    *attr = attr_ints(arena, attr->key, items, (int)count);
    return true;
}

/* VHLO has no optional attributes: it stores an absent one as an empty one. */
static bool stands_for_absent(const Attr *attr)
{
    switch (attr->kind) {
    case ATTR_INTS: return attr->ints.count == 0;
    case ATTR_STRING: return attr->string.length == 0;
    case ATTR_LIST:
    case ATTR_DICT: return attr->members.count == 0;
    case ATTR_LITERAL:
        return attr->key != KEY_VALUE && attr->literal.type.rank == 1 &&
               attr->literal.type.dims[0] == 0;
    default: return false;
    }
}

static void take_property(Cursor *cursor, const char *name, size_t length, Node *node)
{
    Arena *arena = cursor->decoder->arena;
    const DecodedAttr *decoded = attr_at(cursor, take_varint(cursor));
    Attr attr = decoded->attr;
    attr.key = key_named(name, length);
    if (attr.key == KEY_OTHER && !decoded->is_known)
        return;
    attr.name = attr.key == KEY_OTHER ? arena_string(arena, name, length) : key_name(attr.key);
    if (!decoded->is_known || (key_kind(attr.key) == ATTR_INTS && !convert_to_ints(arena, &attr)))
        refuse(cursor->decoder, ERR_UNSUPPORTED, node->location,
               "%s: this form of `%s` is not supported", op_name(node->op), attr.name);
    else if (!stands_for_absent(&attr))
        vec_push(arena, &node->attrs, attr);
}

void vhlo_take_properties(Cursor *cursor, const char *properties, Node *node)
{
    while (*properties) {
        size_t length = strcspn(properties, " ");
        take_property(cursor, properties, length, node);
        properties += length + (properties[length] == ' ');
    }
    if (bytes_left(cursor))
        malformed(cursor, "an operation has too many properties");
}
