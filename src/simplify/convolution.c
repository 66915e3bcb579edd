/* A convolution as a product of the kernel with a view of the input's windows. Neither is
 * transposed: the product takes their axes where they lie. */
#include "simplify/convolution.h"

#include "base/arith.h"
#include "simplify/rewriter.h"

enum {
    MOST_DIRECT_OUTPUTS = 4,
    /* An image this large wastes little of a tile on its own. */
    LARGE_PLANE = 192,
};

static bool is_position(int64_t label)
{
    return label >= LABEL_POSITION && label < LABEL_TAP;
}

/* Also gives the labels to sum over, in the order in which the input holds them. */
static Labelled input_windows(Builder *b, const Convolution *conv, Dims *summed)
{
    Value *x = conv->input.value;
    Value *all = windows_of(b, &conv->window, x, build_number(b, type_scalar(x->type.element), 0));
    Dims labels = conv->input.labels, shape = shape_of(all);
    shape.count = labels.count;
    FOR_EACH (label, conv->input.labels) {
        if (label == LABEL_IN)
            dims_push(summed, label);
        if (!is_position(label))
            continue;
        dims_push(&labels, label - LABEL_POSITION + LABEL_TAP);
        dims_push(&shape, conv->window.sizes.items[label_at]);
        dims_push(summed, vec_last(labels));
    }
    return (Labelled){build_reshape(b, all, shape), labels};
}

/* How many positions of the result lie side by side for each feature. */
static int64_t plane_size(const Convolution *conv)
{
    int64_t positions = 1;
    for (int d = label_find(conv->labels, LABEL_OUT); d < conv->labels.count; d++)
        positions *= is_position(conv->labels.items[d]) ? conv->shape.items[d] : 1;
    return conv->labels.items[0] == LABEL_BATCH ? positions : 1;
}

static bool is_float(const Value *value)
{
    return element_is(value->type.element, CLASS_FLOAT);
}

/* With few outputs, vectors are best filled with a depthwise layer's groups, or along a plane. */
static bool suits_no_tile(const Convolution *conv)
{
    int64_t inputs = label_extent(
        conv->input, node_int(conv->node, KEY_BATCH_GROUP_COUNT) > 1 ? LABEL_BATCH : LABEL_IN);
    bool is_depthwise = label_extent(conv->input, LABEL_GROUP) > 1 && inputs == 1;
    return (is_depthwise || plane_size(conv) >= LARGE_PLANE) &&
           label_extent(conv->kernel, LABEL_OUT) <= MOST_DIRECT_OUTPUTS &&
           is_float(only_result(conv->node)) && is_float(conv->input.value) &&
           is_float(conv->kernel.value);
}

/* Elementwise products and a sum, which keep the result's layout and fuse with what follows. The
 * summed axes go where they spare the kernel a transpose, as it is large in a gradient. */
static Value *convolve_directly(Builder *b, const Convolution *conv, Labelled windows)
{
    Dims labels = {0}, shape = {0};
    int kept = 0;
    for (int d = 0; d <= conv->kernel.labels.count; d++) {
        bool is_past = d == conv->kernel.labels.count;
        int place = is_past ? conv->labels.count - 1
                            : label_find(conv->labels, conv->kernel.labels.items[d]);
        for (; kept <= place; kept++) {
            dims_push(&labels, conv->labels.items[kept]);
            dims_push(&shape, conv->shape.items[kept]);
        }
        if (place < 0) {
            dims_push(&labels, conv->kernel.labels.items[d]);
            dims_push(&shape, conv->kernel.value->type.dims[d]);
        }
    }
    Element element = only_result(conv->node)->type.element;
    Element wide = element == ELEMENT_F64 || windows.value->type.element == ELEMENT_F64
                       ? ELEMENT_F64
                       : ELEMENT_F32;
    Value *left = build_convert(b, labelled_spread(b, windows, labels, shape), wide);
    Value *right = build_convert(b, labelled_spread(b, conv->kernel, labels, shape), wide);
    Labelled products = {build_binary(b, OP_MULTIPLY, left, right), labels};
    return build_convert(b, labelled_sum(b, products, conv->labels).value, element);
}

Value *convolve(Builder *b, const Convolution *conv)
{
    Dims summed = {0};
    Labelled windows = input_windows(b, conv, &summed), kernel = conv->kernel;
    if (suits_no_tile(conv))
        return convolve_directly(b, conv, windows);
    if (plane_size(conv) >= max_i64(LARGE_PLANE, 2 * label_extent(kernel, LABEL_OUT))) {
        /* With a product for each image, the result needs no transpose. */
        kernel = labelled_split(b, kernel, kernel.labels.items[0], LABEL_BATCH,
                                kernel.labels.items[0], kernel.value->type.dims[0]);
        Dims shape = shape_of(kernel.value);
        shape.items[0] = conv->shape.items[0];
        kernel.value = labelled_spread(b, kernel, kernel.labels, shape);
    }
    Labelled product =
        labelled_dot(b, windows, kernel, summed, only_result(conv->node)->type.element,
                     node_ints(conv->node, KEY_PRECISION_CONFIG));
    return labelled_spread(b, product, conv->labels, conv->shape);
}

/* From the three attributes that name a tensor's axes. */
static Dims labels_of(const Node *node, const Key keys[3], int first, int spatial, int last)
{
    Dims axes = node_dims(node, keys[1]), labels = {.count = axes.count + 2};
    labels.items[node_int(node, keys[0])] = first;
    FOR_EACH (axis, axes)
        labels.items[axis] = spatial + axis_at;
    labels.items[node_int(node, keys[2])] = last;
    return labels;
}

static Labelled split_groups(Builder *b, Labelled x, int label, int64_t groups)
{
    return groups > 1
               ? labelled_split(b, x, label, LABEL_GROUP, label, label_extent(x, label) / groups)
               : x;
}

static Labelled kernel_of(Builder *b, const Node *node, int64_t groups)
{
    static const Key keys[] = {KEY_KERNEL_INPUT_FEATURE_DIMENSION, KEY_KERNEL_SPATIAL_DIMENSIONS,
                               KEY_KERNEL_OUTPUT_FEATURE_DIMENSION};
    Dims spatial = node_dims(node, KEY_KERNEL_SPATIAL_DIMENSIONS), reversed = {0};
    FOR_EACH (axis, spatial)
        if (node_int_at(node, KEY_WINDOW_REVERSAL, axis_at, 0))
            dims_push(&reversed, axis);
    Labelled kernel = {build_reverse(b, node_operand(node, 1), reversed),
                       labels_of(node, keys, LABEL_IN, LABEL_TAP, LABEL_OUT)};
    return split_groups(b, kernel, LABEL_OUT, groups);
}

Value *expand_convolution(Rewriter *r, Node *node)
{
    static const Key input_keys[] = {KEY_INPUT_BATCH_DIMENSION, KEY_INPUT_SPATIAL_DIMENSIONS,
                                     KEY_INPUT_FEATURE_DIMENSION};
    static const Key output_keys[] = {KEY_OUTPUT_BATCH_DIMENSION, KEY_OUTPUT_SPATIAL_DIMENSIONS,
                                      KEY_OUTPUT_FEATURE_DIMENSION};
    Builder *b = &r->builder;
    Type type = only_result(node)->type;
    if (is_empty(node_operand(node, 1)->type))
        return build_number(b, type, 0);
    if (2 * (type.rank + 1) > MAX_RANK)
        return NULL;
    int64_t batch_groups = node_int(node, KEY_BATCH_GROUP_COUNT);
    int64_t groups = max_i64(max_i64(batch_groups, node_int(node, KEY_FEATURE_GROUP_COUNT)), 1);
    Labelled input = {node_operand(node, 0),
                      labels_of(node, input_keys, LABEL_BATCH, LABEL_POSITION, LABEL_IN)};
    Convolution conv = {
        node, split_groups(b, input, batch_groups > 1 ? LABEL_BATCH : LABEL_IN, groups),
        kernel_of(b, node, groups),
        .labels = labels_of(node, output_keys, LABEL_BATCH, LABEL_POSITION, LABEL_OUT)};
    FOR_EACH (label, conv.labels) {
        if (label == LABEL_OUT && groups > 1)
            dims_push(&conv.shape, groups);
        dims_push(&conv.shape, type.dims[label_at] / (label == LABEL_OUT ? groups : 1));
    }
    if (groups > 1)
        conv.labels = labels_insert(conv.labels, LABEL_OUT, LABEL_GROUP);
    FOR_EACH (label, conv.input.labels) {
        int at = is_position(label) ? (int)label - LABEL_POSITION : -1;
        add_window_axis(&conv.window, at < 0 ? 1 : label_extent(conv.kernel, LABEL_TAP + at), node,
                        at, KEY_LHS_DILATION, KEY_RHS_DILATION);
    }
    if (!window_is_expressible(&conv.window, shape_of(conv.input.value)))
        return NULL;
    return build_reshape(b, convolve_by_phases(b, &conv), type_dims(type));
}
