/* Reductions over axes and over windows. Both lay the elements of one result out in a row and fold
 * that, from the initial value and from left to right. */
#include "eval/handlers.h"
#include "eval/sum.h"
#include "eval/window.h"

/* Each array has one entry for each result, and the elements of the results. */
typedef struct Reduction {
    int count;
    Array *inputs, *initial, *results;
    Block *body;
    const Formula *formula; /* if that is all the body does */
    void **elements;        /* the body's arguments */
} Reduction;

static Reduction reduction_of(Job *job)
{
    int count = job->node->results.count;
    Array *arrays = TEMPORARY(job->heap, Array, 3 * count);
    for (int at = 0; at < 2 * count; at++)
        arrays[at] =
            array_convert(job->heap, job_operand(job, at), job_type(job, at % count).element);
    for (int at = 0; at < count; at++)
        arrays[2 * count + at] = job_result(job, at);
    return (Reduction){.count = count,
                       .inputs = arrays,
                       .initial = arrays + count,
                       .results = arrays + 2 * count,
                       .body = job->blocks[0],
                       .formula = block_formula(job->blocks[0]),
                       .elements = TEMPORARY(job->heap, void *, 2 * count)};
}

static void point_at(const Reduction *reduction, void **elements, const Array *arrays,
                     int64_t position)
{
    for (int at = 0; at < reduction->count; at++)
        elements[at] = array_at(arrays[at], position);
}

static void set_result(const Reduction *reduction, int64_t target, const Array *arrays,
                       int64_t position)
{
    for (int at = 0; at < reduction->count; at++)
        copy_element(array_at(reduction->results[at], target), array_at(arrays[at], position),
                     arrays[at].size);
}

/* Combines one result with one element of `arrays`, which is the body's first operand or second. */
static Status combine(const Reduction *reduction, int64_t target, const Array *arrays,
                      int64_t position, bool comes_first)
{
    void **left = reduction->elements, **right = left + reduction->count;
    void **results = comes_first ? right : left;
    point_at(reduction, results, reduction->results, target);
    point_at(reduction, comes_first ? left : right, arrays, position);
    if (!reduction->formula)
        return block_apply(reduction->body, (const void *const *)left, results);
    formula_apply(reduction->formula, *results, (const void *const *)left);
    return OK;
}

static Status fold(const Reduction *reduction, int64_t target, const Array *rows, int64_t first,
                   int64_t length)
{
    if (accumulates_wide(reduction->formula)) {
        Element element = rows->type.element;
        Scalar start = scalar_load(element, reduction->initial->data);
        scalar_store(
            element, array_at(*reduction->results, target),
            sum_elements(reduction->formula->op, element, start, array_at(*rows, first), length));
        return OK;
    }
    set_result(reduction, target, reduction->initial, 0);
    for (int64_t at = 0; at < length; at++)
        TRY(combine(reduction, target, rows, first + at, false));
    return OK;
}

Status eval_reduce(Job *job)
{
    Reduction reduction = reduction_of(job);
    Ints axes = node_ints(job->node, KEY_DIMENSIONS);
    int rank = reduction.inputs->type.rank, kept = 0, reduced = rank - axes.count;
    int64_t order[MAX_RANK];
    for (int d = 0; d < rank; d++)
        order[ints_find(axes, d) < 0 ? kept++ : reduced++] = d;
    for (int at = 0; at < reduction.count; at++)
        reduction.inputs[at] = array_transpose(job->heap, reduction.inputs[at], order);
    int64_t length = type_span(reduction.inputs->type, kept, rank);
    for (int64_t at = 0, count = type_count(reduction.results->type); at < count; at++)
        TRY(fold(&reduction, at, reduction.inputs, at * length, length));
    return OK;
}

/* The one axis along which each window reaches back to the start, or on to the end; else -1. */
static int cumulative_axis(const Window *window)
{
    int found = -1;
    for (int d = 0; d < window->rank; d++) {
        const WindowAxis *axis = &window->axes[d];
        int64_t reach = window->sizes[d] - 1;
        bool one_sided = (axis->low == reach && !axis->high) || (axis->high == reach && !axis->low);
        if (!one_sided || axis->stride != 1 || axis->dilation != 1 || axis->base_dilation != 1)
            return -1;
        if (reach && (found >= 0 || window->sizes[d] < axis->extent))
            return -1;
        if (reach)
            found = d;
    }
    return found;
}

/* Whether the initial values combine to themselves, so that the amount of padding cannot matter.
 * The first result serves as scratch space. */
static Status absorbs_padding(const Reduction *reduction, bool *absorbs)
{
    set_result(reduction, 0, reduction->initial, 0);
    TRY(combine(reduction, 0, reduction->initial, 0, false));
    *absorbs = true;
    for (int at = 0; at < reduction->count; at++)
        *absorbs &= memcmp(reduction->results[at].data, reduction->initial[at].data,
                           (size_t)reduction->initial[at].size) == 0;
    return OK;
}

/* Each result is its neighbour combined with one more element. */
static Status accumulate(const Reduction *reduction, int axis, bool backward)
{
    Type type = reduction->results->type;
    int64_t count = type_count(type), stride = type_span(type, axis + 1, type.rank);
    for (int64_t step = 0; step < count; step++) {
        int64_t at = backward ? count - 1 - step : step;
        if (step / stride % type.dims[axis] == 0)
            set_result(reduction, at, reduction->initial, 0);
        else
            set_result(reduction, at, reduction->results, backward ? at + stride : at - stride);
        TRY(combine(reduction, at, reduction->inputs, at, backward));
    }
    return OK;
}

static Status fold_windows(Job *job, const Reduction *reduction, const Window *window)
{
    int64_t length = 1;
    for (int d = 0; d < window->rank; d++)
        if (__builtin_mul_overflow(length, window->sizes[d], &length))
            return job_fail(job, ERR_UNSUPPORTED, "the window is too large");
    Array *rows = TEMPORARY(job->heap, Array, reduction->count);
    for (int at = 0; at < reduction->count; at++)
        rows[at] = array_create(job->heap, (Type){job_type(job, at).element, 1, &length, 0, NULL});
    Type type = reduction->results->type;
    int64_t which[MAX_RANK] = {0}, within[MAX_RANK] = {0}, target = 0;
    do {
        for (int64_t slot = 0; slot < length; slot++) {
            int64_t position = window_locate(window, which, within);
            for (int at = 0; at < reduction->count; at++)
                copy_element(array_at(rows[at], slot),
                             position < 0 ? reduction->initial[at].data
                                          : array_at(reduction->inputs[at], position),
                             rows[at].size);
            next_index(window->rank, window->sizes, within);
        }
        TRY(fold(reduction, target++, rows, 0, length));
    } while (next_index(type.rank, type.dims, which));
    return OK;
}

Status eval_reduce_window(Job *job)
{
    Reduction reduction = reduction_of(job);
    if (!type_count(reduction.results->type))
        return OK;
    Window window = window_of(job->node, reduction.inputs->type.rank, reduction.inputs->type.dims);
    int axis = cumulative_axis(&window);
    bool is_cumulative = false;
    if (axis >= 0)
        TRY(absorbs_padding(&reduction, &is_cumulative));
    if (!is_cumulative)
        return fold_windows(job, &reduction, &window);
    /* The errors of a running complex product compound, so it rounds as seldom as its type can. */
    Formula fused;
    if (reduction.formula) {
        fused = *reduction.formula;
        fused.is_fused = true;
        reduction.formula = &fused;
    }
    return accumulate(&reduction, axis, window.axes[axis].high != 0);
}
