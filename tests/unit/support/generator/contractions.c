/* Dot products and convolutions, with their axes in any order. */
#include "support/generator/builder.h"

/* On the multiplications in one operation, for the sake of the reference evaluator. */
static int64_t work_limit(const Builder *builder)
{
    return !builder->is_large ? 300000 : builder->is_broad ? 3000000 : 12000000;
}

static Element product_element(Builder *builder, Element element)
{
    if (element == ELEMENT_I8 && one_in(builder, 2))
        return ELEMENT_I32;
    return one_in(builder, 2) ? accumulator_of(element) : element;
}

/* `padding` is NULL unless the operation takes it as a value. */
static Tensor *contracted(Builder *builder, const char *op, Tensor *lhs, Tensor *rhs,
                          Tensor *padding, const char *details, List dims, int64_t depth)
{
    lhs = summable(builder, lhs);
    rhs = summable(builder, rhs);
    Element element = product_element(builder, lhs->type.element);
    Facts facts = total_facts(element, accumulator_of(element),
                              product_facts(element, lhs->facts, rhs->facts), depth);
    Tensor *sum = emit(builder, op, TENSORS(builder, lhs, rhs, padding), details,
                       type_of(builder, element, dims), facts);
    return with_one_zero(builder, sum_of(sum_of(sum, lhs), rhs));
}

static Tensor *pick_factor(Builder *builder)
{
    Tensor *x = pick(builder);
    if (x->type.element == ELEMENT_BOOL && !(builder->is_broad && one_in(builder, 2)))
        return converted(builder, x, ELEMENT_F32);
    return is_float(x) && is_exact(x) && !is_wild(x) && x->facts.bound > 64 ? tamed(builder, x) : x;
}

Tensor *dot(Builder *builder, const Side *lhs, const Side *rhs)
{
    List dims = {0}, depth = {0};
    for (int at = 0; at < lhs->batch.count; at++)
        list_add(&dims, lhs->tensor->type.dims[lhs->batch.at[at]]);
    for (int at = 0; at < lhs->contracting.count; at++)
        list_add(&depth, lhs->tensor->type.dims[lhs->contracting.at[at]]);
    for (const Side *side = lhs; side; side = side == lhs ? rhs : NULL)
        for (int d = 0; d < side->tensor->type.rank; d++)
            if (!list_has(side->batch, d) && !list_has(side->contracting, d))
                list_add(&dims, side->tensor->type.dims[d]);
    const char *details =
        FORMAT(builder,
               "{dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = [%s], "
               "rhs_batching_dimensions = [%s], lhs_contracting_dimensions = [%s], "
               "rhs_contracting_dimensions = [%s]>}",
               list_text(builder, lhs->batch), list_text(builder, rhs->batch),
               list_text(builder, lhs->contracting), list_text(builder, rhs->contracting));
    return contracted(builder, "dot_general", lhs->tensor, rhs->tensor, NULL, details, dims,
                      list_product(depth));
}

void step_dot(Builder *builder)
{
    Side known = {.tensor = pick_factor(builder)}, other = {0};
    List dims = dims_of(known.tensor), order = shuffled_axes(builder, dims.count), shared = {0};
    for (int at = 0; at < dims.count; at++) {
        bool contracts = at == 0 ? !one_in(builder, 10) : at > 1 && one_in(builder, 4);
        if (contracts || one_in(builder, at > 1 ? 2 : 8))
            list_add(contracts ? &known.contracting : &known.batch, order.at[at]);
    }
    for (int at = 0; at < known.batch.count; at++)
        list_add(&shared, dims.at[known.batch.at[at]]);
    int64_t depth = 1;
    for (int at = 0; at < known.contracting.count; at++) {
        list_add(&shared, dims.at[known.contracting.at[at]]);
        depth *= max_i64(dims.at[known.contracting.at[at]], 1);
    }
    int64_t room =
        min_i64(min_i64(work_limit(builder), builder->size_limit * depth) / list_product(dims),
                builder->size_limit / list_product(shared));
    int rank = shared.count + (one_in(builder, 6) ? 0 : 1 + one_in(builder, 5));
    List places = shuffled_axes(builder, rank), other_dims = {.count = rank};
    for (int at = 0; at < rank; at++) {
        int64_t extent = at < shared.count ? shared.at[at] : random_extent(builder, room);
        other_dims.at[places.at[at]] = extent;
        if (at < shared.count)
            list_add(at < known.batch.count ? &other.batch : &other.contracting, places.at[at]);
        else
            room /= max_i64(extent, 1);
    }
    other.tensor = operand(builder, known.tensor->type.element, other_dims);
    publish(builder,
            one_in(builder, 2) ? dot(builder, &known, &other) : dot(builder, &other, &known));
}

/* A convolution's extents, each as [batch or output feature, feature, spatial...]. */
typedef struct Convolution {
    List input, kernel, output;
    List strides, input_steps, kernel_steps, padding;
    int64_t feature_groups, batch_groups;
} Convolution;

static void add_spatial_axis(Builder *builder, Convolution *conv, int64_t input)
{
    int64_t extent = between(builder, 1, clamp_i64(input, 1, 4));
    int64_t stride = one_in(builder, 3) ? between(builder, 2, 3) : 1;
    int64_t input_step = 1 + one_in(builder, 5), kernel_step = 1 + one_in(builder, 5);
    int64_t low = between(builder, input > 2 && one_in(builder, 5) ? -1 : 0, extent - 1);
    int64_t high = between(builder, 0, extent - 1);
    int64_t spread = input ? (input - 1) * input_step + 1 : 0;
    int64_t slack = low + spread + high - (extent - 1) * kernel_step - 1;
    list_add(&conv->kernel, extent);
    list_add(&conv->output, slack < 0 ? 0 : slack / stride + 1);
    list_add(&conv->strides, stride);
    list_add(&conv->input_steps, input_step);
    list_add(&conv->kernel_steps, kernel_step);
    list_add(&conv->padding, low);
    list_add(&conv->padding, high);
}

static Convolution choose_convolution(Builder *builder, List input)
{
    Convolution conv = {input, .feature_groups = 1, .batch_groups = 1};
    int64_t groups = one_in(builder, 2) ? 1 : between(builder, 2, 4);
    if (input.at[1] && one_in(builder, 6))
        conv.feature_groups = input.at[1];
    else if (input.at[1] % groups == 0)
        conv.feature_groups = groups;
    else if (input.at[0] % groups == 0)
        conv.batch_groups = groups;
    int64_t features = conv.feature_groups * conv.batch_groups;
    features *= random_extent(
        builder, min_i64(builder->size_limit / list_product(input) * input.at[1] / features, 33));
    conv.kernel = (List){2, {features, input.at[1] / conv.feature_groups}};
    conv.output = (List){2, {input.at[0] / conv.batch_groups, features}};
    for (int d = 2; d < input.count; d++)
        add_spatial_axis(builder, &conv, input.at[d]);
    return conv;
}

/* Axis d of a tensor holds its extent number `layout.at[d]`. */
static List laid_out(List extents, List layout)
{
    List dims = {0};
    for (int d = 0; d < layout.count; d++)
        list_add(&dims, extents.at[layout.at[d]]);
    return dims;
}

static const char *layout_text(Builder *builder, List layout, const char *letters)
{
    Text text = {.arena = builder->arena};
    for (int d = 0; d < layout.count; d++)
        text_printf(&text, "%s%c", d ? ", " : "", letters[layout.at[d]]);
    return text_string(&text);
}

static const char *reversal_text(Builder *builder, int count)
{
    Text text = {.arena = builder->arena};
    for (int d = 0; d < count; d++)
        text_printf(&text, "%s%s", d ? ", " : "", one_in(builder, 6) ? "true" : "false");
    return text_string(&text);
}

void step_convolution(Builder *builder)
{
    Tensor *x = pick_factor(builder);
    List dims = dims_of(x), input = {0};
    if (dims.count > 5)
        return;
    while (dims.count < 3)
        list_add(&dims, 1);
    if (dims.count != x->type.rank)
        x = reshaped(builder, x, dims);
    List layouts[3];
    for (int at = 0; at < COUNT_OF(layouts); at++)
        layouts[at] = shuffled_axes(builder, dims.count);
    input.count = dims.count;
    for (int d = 0; d < dims.count; d++)
        input.at[layouts[0].at[d]] = dims.at[d];
    Convolution conv = choose_convolution(builder, input);
    int64_t depth = list_product(conv.kernel) / max_i64(conv.kernel.at[0], 1);
    if (list_product(conv.output) * depth > work_limit(builder) / 2)
        return;
    Tensor *kernel = operand(builder, x->type.element, laid_out(conv.kernel, layouts[1]));
    Tensor *padding = takes_shapes(builder) ? shape_operand(builder, conv.padding) : NULL;
    padding = padding ? reshaped(builder, padding, (List){2, {conv.strides.count, 2}}) : NULL;
    const char *details = FORMAT(
        builder,
        "{dimension_numbers = #stablehlo.conv<[%s]x[%s]->[%s]>, window_strides = %s, %s"
        "lhs_dilation = %s, rhs_dilation = %s, window_reversal = array<i1: %s>, "
        "feature_group_count = %" PRId64 " : i64, batch_group_count = %" PRId64 " : i64}",
        layout_text(builder, layouts[0], "bf012"), layout_text(builder, layouts[1], "oi012"),
        layout_text(builder, layouts[2], "bf012"), array_text(builder, conv.strides),
        padding ? "" : FORMAT(builder, "padding = %s, ", padding_text(builder, conv.padding)),
        array_text(builder, conv.input_steps), array_text(builder, conv.kernel_steps),
        reversal_text(builder, conv.strides.count), conv.feature_groups, conv.batch_groups);
    publish(builder, contracted(builder, padding ? "dynamic_conv" : "convolution", x, kernel,
                                padding, details, laid_out(conv.output, layouts[2]), depth));
}
