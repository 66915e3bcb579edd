/* Operations that slide a window over their operand. */
#include "base/arith.h"
#include "ir/verify/rules.h"

#include <stdlib.h>

/* The windowed axes of an operand. */
typedef struct Sliding {
    Shape input, window;
    Key input_dilations, window_dilations;
} Sliding;

/* Gives the number of places where the window fits along each axis. */
static Status count_places(const Check *check, const Sliding *sliding, Shape *places)
{
    const Node *node = check->node;
    int rank = sliding->input.rank;
    TRY(require_optional_list(check, KEY_WINDOW_STRIDES, rank, 1));
    TRY(require_optional_list(check, sliding->input_dilations, rank, 1));
    TRY(require_optional_list(check, sliding->window_dilations, rank, 1));
    TRY(require_optional_list(check, KEY_PADDING, 2 * rank, -MAX_ELEMENTS));
    int64_t reach = 1;
    for (int d = 0; d < rank; d++) {
        int64_t stride = node_int_at(node, KEY_WINDOW_STRIDES, d, 1);
        int64_t input_step = node_int_at(node, sliding->input_dilations, d, 1);
        int64_t window_step = node_int_at(node, sliding->window_dilations, d, 1);
        int64_t low = node_int_at(node, KEY_PADDING, 2 * d, 0);
        int64_t high = node_int_at(node, KEY_PADDING, 2 * d + 1, 0);
        int64_t input = dilated_extent(sliding->input.dims[d], input_step);
        int64_t window = dilated_extent(sliding->window.dims[d], window_step);
        int64_t span = max_i64(input + llabs(low) + llabs(high), window);
        TRY(require_reach(check, &reach,
                          max_i64(max_i64(span, stride), max_i64(input_step, window_step))));
        int64_t padded = low + input + high;
        shape_add(places, padded <= 0 || window > padded ? 0 : (padded - window) / stride + 1);
    }
    return OK;
}

static Status count_pooling_places(const Check *check, Shape *places)
{
    Sliding sliding = {shape_of(operand_type(check, 0)), .input_dilations = KEY_BASE_DILATIONS,
                       .window_dilations = KEY_WINDOW_DILATIONS};
    TRY(require_length(check, KEY_WINDOW_DIMENSIONS, sliding.input.rank));
    TRY(require_items_in(check, KEY_WINDOW_DIMENSIONS, 1, MAX_ELEMENTS));
    FOR_EACH (extent, node_ints(check->node, KEY_WINDOW_DIMENSIONS))
        shape_add(&sliding.window, extent);
    return count_places(check, &sliding, places);
}

Status verify_reduce_window(const Check *check)
{
    Shape places = {0};
    TRY(require_reduction(check));
    TRY(count_pooling_places(check, &places));
    for (int at = 0; at < check->node->results.count; at++)
        TRY(require_result(check, at, shaped(combined_element(check, 0, at), &places)));
    return OK;
}

Status verify_select_and_scatter(const Check *check)
{
    Type operand = operand_type(check, 0);
    Values first = values_span(check->node->operands, 0, 1);
    Shape places = {0};
    TRY(require_length(check, KEY_BASE_DILATIONS, 0));
    TRY(require_length(check, KEY_WINDOW_DILATIONS, 0));
    TRY(count_pooling_places(check, &places));
    TRY(require_operand(check, 1, shaped(operand.element, &places)));
    TRY(require_operand(check, 2, type_scalar(operand.element)));
    TRY(require_comparator(check, 0, first));
    TRY(require_combiner(check, 1, first));
    return require_result(check, 0, type_with_element(operand, combined_element(check, 1, 0)));
}

/* One tensor of a convolution, with its axes told apart. */
typedef struct Layout {
    int64_t outer, feature; /* axes: batch and feature, or the kernel's output and input feature */
    Ints spatial;
} Layout;

static Status take_layout(const Check *check, Key outer, Key feature, Key spatial, Layout *layout)
{
    const Node *node = check->node;
    int rank = operand_type(check, 0).rank;
    AxisSet used = 0;
    TRY(require_axes(check, outer, rank, &used));
    TRY(require_axes(check, feature, rank, &used));
    TRY(require_length(check, spatial, rank - 2));
    TRY(require_axes(check, spatial, rank, &used));
    *layout = (Layout){node_int(node, outer), node_int(node, feature), node_ints(node, spatial)};
    return OK;
}

static Status require_groups(const Check *check, const Layout *input, const Layout *kernel)
{
    TRY(require_range(check, KEY_FEATURE_GROUP_COUNT, 1, MAX_ELEMENTS));
    TRY(require_range(check, KEY_BATCH_GROUP_COUNT, 1, MAX_ELEMENTS));
    int64_t feature_groups = node_int(check->node, KEY_FEATURE_GROUP_COUNT);
    int64_t batch_groups = node_int(check->node, KEY_BATCH_GROUP_COUNT);
    const int64_t *lhs = operand_type(check, 0).dims, *rhs = operand_type(check, 1).dims;
    REQUIRE(check, feature_groups == 1 || batch_groups == 1,
            "cannot have both feature groups and batch groups");
    REQUIRE(check, lhs[input->outer] % batch_groups == 0,
            "`batch_group_count` does not divide the batch");
    REQUIRE(check, rhs[kernel->outer] % (feature_groups * batch_groups) == 0,
            "the number of groups does not divide the kernel's output features");
    REQUIRE(check,
            lhs[input->feature] % feature_groups == 0 &&
                lhs[input->feature] / feature_groups == rhs[kernel->feature],
            "%" PRId64 " input features do not make %" PRId64 " groups of %" PRId64,
            lhs[input->feature], feature_groups, rhs[kernel->feature]);
    return OK;
}

/* With padding as an operand, the result's spatial extents are taken on trust. */
static Status take_dynamic_places(const Check *check, const Layout *output, Shape *places)
{
    Type padding = operand_type(check, 2), result = result_type(check, 0);
    REQUIRE(check, element_is(padding.element, CLASS_INTEGER), "the padding should be integers");
    TRY(require_operand(check, 2, shaped(padding.element, &(Shape){2, {places->rank, 2}})));
    REQUIRE(check, result.rank == places->rank + 2, "the result should have rank %d",
            places->rank + 2);
    for (int d = 0; d < places->rank; d++)
        places->dims[d] = result.dims[output->spatial.items[d]];
    return OK;
}

Status verify_convolution(const Check *check)
{
    Type lhs = operand_type(check, 0), rhs = operand_type(check, 1);
    REQUIRE(check, lhs.rank == rhs.rank, "the input and the kernel differ in rank");
    Layout input, kernel, output;
    TRY(take_layout(check, KEY_INPUT_BATCH_DIMENSION, KEY_INPUT_FEATURE_DIMENSION,
                    KEY_INPUT_SPATIAL_DIMENSIONS, &input));
    TRY(take_layout(check, KEY_KERNEL_OUTPUT_FEATURE_DIMENSION, KEY_KERNEL_INPUT_FEATURE_DIMENSION,
                    KEY_KERNEL_SPATIAL_DIMENSIONS, &kernel));
    TRY(take_layout(check, KEY_OUTPUT_BATCH_DIMENSION, KEY_OUTPUT_FEATURE_DIMENSION,
                    KEY_OUTPUT_SPATIAL_DIMENSIONS, &output));
    TRY(require_groups(check, &input, &kernel));
    TRY(require_precisions(check));
    TRY(require_optional_list(check, KEY_WINDOW_REVERSAL, input.spatial.count, 0));
    TRY(require_items_in(check, KEY_WINDOW_REVERSAL, 0, 1));

    Sliding sliding = {.input_dilations = KEY_LHS_DILATION, .window_dilations = KEY_RHS_DILATION};
    for (int d = 0; d < input.spatial.count; d++) {
        shape_add(&sliding.input, lhs.dims[input.spatial.items[d]]);
        shape_add(&sliding.window, rhs.dims[kernel.spatial.items[d]]);
    }
    Shape places = {0}, shape = {.rank = lhs.rank};
    TRY(count_places(check, &sliding, &places));
    if (check->node->op == OP_DYNAMIC_CONV)
        TRY(take_dynamic_places(check, &output, &places));
    shape.dims[output.outer] = lhs.dims[input.outer] / node_int(check->node, KEY_BATCH_GROUP_COUNT);
    shape.dims[output.feature] = rhs.dims[kernel.outer];
    for (int d = 0; d < places.rank; d++)
        shape.dims[output.spatial.items[d]] = places.dims[d];
    return require_result_shape(check, 0, &shape);
}

Status verify_windows(const Check *check)
{
    Type operand = operand_type(check, 0), result = result_type(check, 0);
    int rank = operand.rank;
    REQUIRE(check, result.rank == 2 * rank, "the result should have rank %d", 2 * rank);
    TRY(require_result(check, 0, type_with_element(result, operand.element)));
    TRY(require_optional_list(check, KEY_WINDOW_STRIDES, rank, 1));
    TRY(require_optional_list(check, KEY_WINDOW_DILATIONS, rank, 1));
    int64_t reach = 1;
    for (int d = 0; d < rank; d++) {
        int64_t stride = node_int_at(check->node, KEY_WINDOW_STRIDES, d, 1);
        int64_t step = node_int_at(check->node, KEY_WINDOW_DILATIONS, d, 1);
        int64_t last = dilated_extent(result.dims[d], stride) - 1 +
                       dilated_extent(result.dims[rank + d], step) - 1;
        TRY(require_reach(check, &reach, max_i64(last + 1, max_i64(stride, step))));
        REQUIRE(check, last < operand.dims[d] || !type_count(result),
                "the last window runs past the end of axis %d", d);
    }
    return OK;
}
