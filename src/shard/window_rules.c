/* The rules of operations in which each entry of the result reads a run of the operand. */
#include "shard/rule.h"

/* Only one input can be exchanged with the neighbours, and only if it is not spread out. */
static int add_window(Arena *arena, Rule *rule, Window window, bool can_exchange, int64_t size,
                      int axis)
{
    bool is_plain = can_exchange && !window.start && window.step == 1 && window.span == 1 &&
                    size == rule->tensors.items[0]->type.dims[axis];
    can_exchange &= rule->tensors.count == rule->operand_count + 1;
    int factor = rule_add_factor(arena, rule,
                                 is_plain       ? FACTOR_PARALLEL
                                 : can_exchange ? FACTOR_WINDOW
                                                : FACTOR_WHOLE,
                                 size);
    rule->factors.items[factor].window = window;
    rule->factors.items[factor].axis = axis;
    return factor;
}

static void share_window(Arena *arena, Rule *rule, Window window, bool can_exchange, int axis)
{
    int64_t size = vec_last(rule->tensors)->type.dims[axis];
    int factor = add_window(arena, rule, window, can_exchange, size, axis);
    FOR_EACH (tensor, rule->tensors)
        if (tensor->type.rank)
            rule_bind(rule, tensor_at, axis, factor);
}

static int rank_of(const Node *node)
{
    return node_operand(node, 0)->type.rank;
}

/* A short run is fetched from whoever has it, as its parts would lie far from their sources. */
static bool is_short_run(const Node *node, int d)
{
    enum { SHORT_SHARE = 8 };
    int64_t size = node_result(node, 0)->type.dims[d], extent = node_operand(node, 0)->type.dims[d];
    bool is_run = size && node_int_at(node, KEY_STRIDES, d, 1) == 1;
    return (size == 1 ? extent > 1 : is_run && size <= extent / SHORT_SHARE) &&
           can_serve_in_parts(node, ELEMENT_I64);
}

void write_slice(Arena *arena, const Node *node, Rule *rule)
{
    for (int d = 0; d < rank_of(node); d++) {
        Window window = {node_int_at(node, KEY_START_INDICES, d, 0),
                         node_int_at(node, KEY_STRIDES, d, 1), 1};
        if (is_short_run(node, d))
            rule_add_indexed(arena, rule, d, d);
        else
            share_window(arena, rule, window, true, d);
    }
}

void write_pad(Arena *arena, const Node *node, Rule *rule)
{
    for (int d = 0; d < rank_of(node); d++) {
        Window window = {-node_int_at(node, KEY_EDGE_PADDING_LOW, d, 0), 1, 1};
        share_window(arena, rule, window, !node_int_at(node, KEY_INTERIOR_PADDING, d, 0), d);
    }
}

/* A piece that is most of the result is as if padded with the others, which are needed whole. */
void write_concatenate(Arena *arena, const Node *node, Rule *rule)
{
    int axis = (int)node_int(node, KEY_DIMENSION), joined = 0;
    for (int d = 0; d < rank_of(node); d++) {
        int factor = rule_share_axis(arena, rule, d == axis ? FACTOR_WHOLE : FACTOR_PARALLEL, d,
                                     rule->operand_count);
        joined = d == axis ? factor : joined;
    }
    Factor *factor = &rule->factors.items[joined];
    int64_t start = 0;
    FOR_EACH (piece, node->operands) {
        if (4 * piece->type.dims[axis] > 3 * factor->size)
            *factor = (Factor){FACTOR_WINDOW, factor->size, .axis = axis, .operand = piece_at,
                               .window = {-start, 1, 1}};
        start += piece->type.dims[axis];
    }
    for (int at = 0; factor->kind == FACTOR_WINDOW && at < rule->operand_count; at++)
        rule->axes[at][axis].count = at == factor->operand;
}

static Window sliding_window(const Node *node, int d, int64_t size, Key dilations)
{
    return (Window){-node_int_at(node, KEY_PADDING, 2 * d, 0),
                    node_int_at(node, KEY_WINDOW_STRIDES, d, 1),
                    (size - 1) * node_int_at(node, dilations, d, 1) + 1};
}

static Window pooling_window(const Node *node, int d)
{
    return sliding_window(node, d, node_int_at(node, KEY_WINDOW_DIMENSIONS, d, 1),
                          KEY_WINDOW_DILATIONS);
}

void write_reduce_window(Arena *arena, const Node *node, Rule *rule)
{
    for (int d = 0; d < rank_of(node); d++)
        share_window(arena, rule, pooling_window(node, d),
                     node_int_at(node, KEY_BASE_DILATIONS, d, 1) == 1, d);
}

void write_select_and_scatter(Arena *arena, const Node *node, Rule *rule)
{
    for (int d = 0; d < rank_of(node); d++) {
        Window window = pooling_window(node, d);
        bool is_plain = !window.start && window.step == 1 && window.span == 1 &&
                        !node_int_at(node, KEY_PADDING, 2 * d + 1, 0);
        rule_share_axis(arena, rule, is_plain ? FACTOR_PARALLEL : FACTOR_WHOLE, d, 2);
    }
}

/* Binds a new factor to the axes under two keys, of two of input, kernel and result. */
static void pair_axes(Arena *arena, const Node *node, Rule *rule, FactorKind kind, int tensor,
                      Key key, int other_tensor, Key other_key)
{
    int64_t axis = node_int(node, key);
    int factor = rule_add_factor(arena, rule, kind, rule->tensors.items[tensor]->type.dims[axis]);
    rule_bind(rule, tensor, axis, factor);
    rule_bind(rule, other_tensor, node_int(node, other_key), factor);
}

void write_convolution(Arena *arena, const Node *node, Rule *rule)
{
    bool groups_batch = node_int(node, KEY_BATCH_GROUP_COUNT) > 1;
    bool groups_features = node_int(node, KEY_FEATURE_GROUP_COUNT) > 1;
    if (!groups_batch)
        pair_axes(arena, node, rule, FACTOR_PARALLEL, 0, KEY_INPUT_BATCH_DIMENSION, 2,
                  KEY_OUTPUT_BATCH_DIMENSION);
    if (!groups_features)
        pair_axes(arena, node, rule, FACTOR_REDUCED, 0, KEY_INPUT_FEATURE_DIMENSION, 1,
                  KEY_KERNEL_INPUT_FEATURE_DIMENSION);
    pair_axes(arena, node, rule, groups_batch || groups_features ? FACTOR_WHOLE : FACTOR_PARALLEL,
              1, KEY_KERNEL_OUTPUT_FEATURE_DIMENSION, 2, KEY_OUTPUT_FEATURE_DIMENSION);
    Ints axes = node_ints(node, KEY_INPUT_SPATIAL_DIMENSIONS);
    FOR_EACH (axis, axes) {
        int64_t kernel_axis = node_int_at(node, KEY_KERNEL_SPATIAL_DIMENSIONS, axis_at, 0);
        int64_t result_axis = node_int_at(node, KEY_OUTPUT_SPATIAL_DIMENSIONS, axis_at, 0);
        int64_t size = node_operand(node, 1)->type.dims[kernel_axis];
        int factor = add_window(arena, rule, sliding_window(node, axis_at, size, KEY_RHS_DILATION),
                                size && node_int_at(node, KEY_LHS_DILATION, axis_at, 1) == 1,
                                node_result(node, 0)->type.dims[result_axis], (int)axis);
        rule->factors.items[factor].component = axis_at;
        rule_bind(rule, 0, axis, factor);
        rule_bind(rule, 2, result_axis, factor);
    }
}
