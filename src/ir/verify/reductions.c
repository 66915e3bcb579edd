/* Operations that work along whole axes. */
#include "ir/verify/rules.h"

Status require_reduction(const Check *check)
{
    const Node *node = check->node;
    int count = node->results.count;
    REQUIRE(check, count, "expected at least 1 result");
    TRY(require_count(check, "operand", node->operands.count, 2 * count));
    TRY(require_same_shapes(check, 0, count));
    for (int at = 0; at < count; at++)
        TRY(require_operand(check, count + at, type_scalar(operand_type(check, at).element)));
    return require_combiner(check, 0, values_span(node->operands, 0, count));
}

Status verify_reduce(const Check *check)
{
    TRY(require_reduction(check));
    AxisSet reduced = 0;
    TRY(require_axes(check, KEY_DIMENSIONS, operand_type(check, 0).rank, &reduced));
    Shape shape = {0};
    shape_add_others(&shape, operand_type(check, 0), reduced);
    for (int at = 0; at < check->node->results.count; at++)
        TRY(require_result(check, at, shaped(combined_element(check, 0, at), &shape)));
    return OK;
}

/* The axis may count from the end. */
Status verify_sort(const Check *check)
{
    const Node *node = check->node;
    REQUIRE(check, node->operands.count, "expected at least 1 operand");
    int rank = operand_type(check, 0).rank;
    TRY(require_same_shapes(check, 0, node->operands.count));
    TRY(require_range(check, KEY_DIMENSION, -rank, rank - 1));
    TRY(require_comparator(check, 0, node->operands));
    return require_like(check, "result", node->results, node->operands);
}

Status verify_map(const Check *check)
{
    const Node *node = check->node;
    const Region *body = node->regions.items[0];
    REQUIRE(check, node->operands.count, "expected at least 1 operand");
    Shape shape = shape_of(operand_type(check, 0));
    TRY(require_same_shapes(check, 0, node->operands.count));
    TRY(require_length(check, KEY_DIMENSIONS, shape.rank));
    TRY(require_sorted_axes(check, KEY_DIMENSIONS, shape.rank, &(AxisSet){0}));
    TRY(require_result_shape(check, 0, &shape));
    TRY(require_count(check, "body parameter", body->parameters.count, node->operands.count));
    for (int at = 0; at < node->operands.count; at++)
        TRY(require_type(check, "body parameter", at, body->parameters.items[at]->type,
                         type_scalar(operand_type(check, at).element)));
    TRY(require_count(check, "body result", body->results.count, 1));
    return require_type(check, "body result", 0, body->results.items[0]->type,
                        type_scalar(result_type(check, 0).element));
}

Status verify_top_k(const Check *check)
{
    Type operand = operand_type(check, 0);
    REQUIRE(check, operand.rank, "the operand should not be a scalar");
    Shape shape = shape_of(operand);
    int64_t *last = &shape.dims[shape.rank - 1];
    REQUIRE(check, *last <= INT32_MAX, "the last axis is too long for i32 indices");
    TRY(require_range(check, KEY_K, 0, *last));
    *last = node_int(check->node, KEY_K);
    TRY(require_result(check, 0, shaped(operand.element, &shape)));
    return require_result(check, 1, shaped(ELEMENT_I32, &shape));
}

/* Apart from the data and its gradients, everything has one element for each feature. */
Status verify_batch_norm(const Check *check)
{
    const Node *node = check->node;
    Type data = operand_type(check, 0);
    REQUIRE(check, attrs_find(node->attrs, KEY_EPSILON), "`epsilon` is missing");
    TRY(require_axis(check, KEY_FEATURE_INDEX, data.rank));
    Shape features = {1, {data.dims[node_int(node, KEY_FEATURE_INDEX)]}};
    Type per_feature = shaped(data.element, &features);
    for (int at = 1; at < node->operands.count; at++)
        TRY(require_operand(check, at,
                            node->op == OP_BATCH_NORM_GRAD && at == 4 ? data : per_feature));
    for (int at = 0; at < node->results.count; at++)
        TRY(require_result(check, at, at == 0 ? data : per_feature));
    return OK;
}
