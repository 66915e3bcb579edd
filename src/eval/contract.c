/* Dot products and convolutions. The operands are widened and transposed so that each element of
 * the result is the inner product of two rows. */
#include "base/arith.h"
#include "eval/handlers.h"
#include "eval/sum.h"
#include "eval/window.h"

#include <inttypes.h>

static bool fits_f32(Type type)
{
    return element_is(type.element, CLASS_INEXACT) && element_part(type.element) != ELEMENT_F64;
}

/* The element in which products are taken. */
static Element working_element(const Job *job)
{
    Element widest = element_widest(job_type(job, 0).element);
    if (!fits_f32(job_type(job, 0)) || !fits_f32(job_operand(job, 0).type) ||
        !fits_f32(job_operand(job, 1).type))
        return widest;
    return widest == ELEMENT_C128 ? ELEMENT_C64 : ELEMENT_F32;
}

static Array widened(Job *job, int operand, const int64_t *order)
{
    return array_convert(job->heap, array_transpose(job->heap, job_operand(job, operand), order),
                         working_element(job));
}

static void store_inner_product(Array result, int64_t position, Element working, const char *a,
                                const char *b, int64_t length)
{
    Scalar sum = sum_products(working, a, b, length);
    if (result.type.element == ELEMENT_BOOL)
        sum.integer = sum.integer != 0;
    scalar_store(result.type.element, array_at(result, position), sum);
}

/* One side of a dot, as [batches, rows, length]. */
typedef struct Rows {
    Array array;
    int64_t batches, count, length;
} Rows;

static Rows rows_of(Job *job, int operand, Key batching_key, Key contracting_key)
{
    Ints batching = node_ints(job->node, batching_key);
    Ints contracting = node_ints(job->node, contracting_key);
    int rank = job_operand(job, operand).type.rank, placed = 0;
    int64_t order[MAX_RANK];
    FOR_EACH (axis, batching)
        order[placed++] = axis;
    for (int d = 0; d < rank; d++)
        if (ints_find(batching, d) < 0 && ints_find(contracting, d) < 0)
            order[placed++] = d;
    FOR_EACH (axis, contracting)
        order[placed + axis_at] = axis;
    Array array = widened(job, operand, order);
    return (Rows){array, type_span(array.type, 0, batching.count),
                  type_span(array.type, batching.count, placed),
                  type_span(array.type, placed, rank)};
}

Status eval_dot(Job *job)
{
    Array result = job_result(job, 0);
    if (!type_count(result.type))
        return OK;
    Rows lhs = rows_of(job, 0, KEY_LHS_BATCHING_DIMENSIONS, KEY_LHS_CONTRACTING_DIMENSIONS);
    Rows rhs = rows_of(job, 1, KEY_RHS_BATCHING_DIMENSIONS, KEY_RHS_CONTRACTING_DIMENSIONS);
    int64_t position = 0, length = lhs.length;
    for (int64_t row = 0; row < lhs.batches * lhs.count; row++) {
        int64_t first_column = row / lhs.count * rhs.count;
        for (int64_t column = first_column; column < first_column + rhs.count; column++)
            store_inner_product(result, position++, lhs.array.type.element,
                                array_at(lhs.array, row * length),
                                array_at(rhs.array, column * length), length);
    }
    return OK;
}

/* The input and the output are [batch, spatial..., feature], and the kernel is
 * [output feature, spatial..., input feature]. */
typedef struct Convolution {
    Array input, kernel, output;
    Window window;
    bool reversed[MAX_RANK];
    int64_t feature_groups, batch_groups;
} Convolution;

static void order_axes(const Node *node, Key first, Key spatial, Key last, int64_t *order)
{
    Ints axes = node_ints(node, spatial);
    order[0] = node_int(node, first);
    FOR_EACH (axis, axes)
        order[1 + axis_at] = axis;
    order[1 + axes.count] = node_int(node, last);
}

static Status read_dynamic_padding(Job *job, Convolution *convolution)
{
    for (int d = 0; d < convolution->window.rank; d++) {
        WindowAxis *axis = &convolution->window.axes[d];
        axis->low = array_index(job_operand(job, 2), 2 * d);
        axis->high = array_index(job_operand(job, 2), 2 * d + 1);
        int64_t size = convolution->window.sizes[d];
        int64_t dilated = axis->extent ? (axis->extent - 1) * axis->base_dilation + 1 : 0;
        int64_t padded = axis->low + dilated + axis->high;
        int64_t span = size ? (size - 1) * axis->dilation + 1 : 0;
        int64_t count = padded <= 0 || span > padded ? 0 : (padded - span) / axis->stride + 1;
        if (count != convolution->output.type.dims[1 + d])
            return job_fail(job, ERR_INVALID,
                            "the padding gives %" PRId64 " windows on spatial axis %d", count, d);
    }
    return OK;
}

/* The input under one window, laid out like one output feature of the kernel. */
static void fill_patch(const Convolution *convolution, const int64_t *which, int64_t batch,
                       int64_t first_feature, char *patch)
{
    const Window *window = &convolution->window;
    Array input = convolution->input;
    int rank = window->rank;
    int64_t features = input.type.dims[rank + 1], image = type_span(input.type, 1, rank + 1);
    size_t bytes = (size_t)convolution->kernel.type.dims[rank + 1] * input.size;
    int64_t tap[MAX_RANK] = {0}, within[MAX_RANK];
    do {
        for (int d = 0; d < rank; d++)
            within[d] = convolution->reversed[d] ? window->sizes[d] - 1 - tap[d] : tap[d];
        int64_t position = window_locate(window, which, within);
        if (position < 0)
            memset(patch, 0, bytes);
        else
            memcpy(patch, array_at(input, (batch * image + position) * features + first_feature),
                   bytes);
        patch += bytes;
    } while (next_index(rank, window->sizes, tap));
}

static void convolve(Heap *heap, const Convolution *convolution)
{
    Array kernel = convolution->kernel, output = convolution->output;
    int last = output.type.rank - 1;
    int64_t length = type_span(kernel.type, 1, last + 1);
    int64_t groups = convolution->feature_groups * convolution->batch_groups;
    int64_t group_size = output.type.dims[last] / groups, position = 0, index[MAX_RANK] = {0};
    char *patch = storage_create(heap, length, (size_t)kernel.size)->data;
    do {
        for (int64_t group = 0; group < groups; group++) {
            int64_t batch = group % convolution->batch_groups * output.type.dims[0] + index[0];
            int64_t first_feature = group % convolution->feature_groups * kernel.type.dims[last];
            fill_patch(convolution, index + 1, batch, first_feature, patch);
            for (int64_t at = group * group_size; at < (group + 1) * group_size; at++)
                store_inner_product(output, position++, kernel.type.element, patch,
                                    array_at(kernel, at * length), length);
        }
    } while (next_index(last, output.type.dims, index));
}

Status eval_convolution(Job *job)
{
    const Node *node = job->node;
    Convolution *convolution = TEMPORARY(job->heap, Convolution, 1);
    int64_t order[MAX_RANK];
    order_axes(node, KEY_INPUT_BATCH_DIMENSION, KEY_INPUT_SPATIAL_DIMENSIONS,
               KEY_INPUT_FEATURE_DIMENSION, order);
    Array input = convolution->input = widened(job, 0, order);
    order_axes(node, KEY_KERNEL_OUTPUT_FEATURE_DIMENSION, KEY_KERNEL_SPATIAL_DIMENSIONS,
               KEY_KERNEL_INPUT_FEATURE_DIMENSION, order);
    Array kernel = convolution->kernel = widened(job, 1, order);
    order_axes(node, KEY_OUTPUT_BATCH_DIMENSION, KEY_OUTPUT_SPATIAL_DIMENSIONS,
               KEY_OUTPUT_FEATURE_DIMENSION, order);
    convolution->output =
        array_create(job->heap, type_transposed(job->heap, job_type(job, 0), order));
    convolution->feature_groups = max_i64(node_int(node, KEY_FEATURE_GROUP_COUNT), 1);
    convolution->batch_groups = max_i64(node_int(node, KEY_BATCH_GROUP_COUNT), 1);
    Window *window = &convolution->window;
    *window = window_of(node, input.type.rank - 2, input.type.dims + 1);
    for (int d = 0; d < window->rank; d++) {
        window->sizes[d] = kernel.type.dims[1 + d];
        window->axes[d].base_dilation = node_int_at(node, KEY_LHS_DILATION, d, 1);
        window->axes[d].dilation = node_int_at(node, KEY_RHS_DILATION, d, 1);
        convolution->reversed[d] = node_int_at(node, KEY_WINDOW_REVERSAL, d, 0);
    }
    if (node->op == OP_DYNAMIC_CONV)
        TRY(read_dynamic_padding(job, convolution));
    if (type_count(kernel.type) && type_count(convolution->output.type))
        convolve(job->heap, convolution);
    job_give(job, 0, array_untranspose(job->heap, convolution->output, order).storage);
    return OK;
}
