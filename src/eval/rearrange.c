/* Sources, and operations that move elements to places fixed by a few numbers. The dynamic forms
 * take those numbers from operands, which must agree with the static type of the result. */
#include "base/arith.h"
#include "eval/handlers.h"

#include <inttypes.h>

Status eval_constant(Job *job)
{
    const Literal *literal = value_literal(node_result(job->node, 0));
    if (job->kept) {
        job_give(job, 0, job->kept);
    } else if (!literal->splat || type_count(literal->type) == 1) {
        job_give(job, 0, storage_borrow(job->heap, literal->data));
    } else {
        array_fill(job_result(job, 0), literal->data);
        if (job->has_run)
            job->kept = storage_retain(job->results[0]);
    }
    return OK;
}

Status eval_iota(Job *job)
{
    if (job->node->op == OP_DYNAMIC_IOTA)
        TRY(job_check_shape(job));
    Array result = job_result(job, 0);
    if (!type_count(result.type))
        return OK;
    int64_t axis = node_int(job->node, KEY_IOTA_DIMENSION);
    Array counts =
        array_create(job->heap, (Type){ELEMENT_I64, 1, &result.type.dims[axis], 0, NULL});
    for (int64_t at = 0; at < result.type.dims[axis]; at++)
        ((int64_t *)counts.data)[at] = at;
    View from = {0};
    from.strides[axis] = 1;
    array_read(result, array_convert(job->heap, counts, result.type.element), &from);
    return OK;
}

Status eval_dimension_size(Job *job)
{
    Array result = job_result(job, 0);
    store_integer(result.type.element, result.data,
                  job_operand(job, 0).type.dims[node_int(job->node, KEY_DIMENSION)]);
    return OK;
}

Status eval_broadcast(Job *job)
{
    if (job->node->op == OP_DYNAMIC_BROADCAST_IN_DIM)
        TRY(job_check_shape(job));
    Array operand = job_operand(job, 0);
    Ints axes = node_ints(job->node, KEY_BROADCAST_DIMENSIONS);
    View dense = view_dense(operand.type), from = {0};
    for (int d = 0; d < operand.type.rank; d++)
        from.strides[axes.items[d]] = operand.type.dims[d] == 1 ? 0 : dense.strides[d];
    array_read(job_result(job, 0), operand, &from);
    return OK;
}

Status eval_reshape(Job *job)
{
    if (job->node->op == OP_DYNAMIC_RESHAPE)
        TRY(job_check_shape(job));
    return eval_identity(job);
}

Status eval_transpose(Job *job)
{
    const int64_t *order = node_ints(job->node, KEY_PERMUTATION).items;
    job_give(job, 0, array_transpose(job->heap, job_operand(job, 0), order).storage);
    return OK;
}

/* Narrows an axis of `view` to `count` elements, `step` apart from `first`. Numbers that select
 * nothing may be of any size. */
static void narrow(View *view, int64_t axis, int64_t first, int64_t step, int64_t count)
{
    view->offset += count > 0 ? first * view->strides[axis] : 0;
    view->strides[axis] *= count > 1 ? step : 1;
}

Status eval_reverse(Job *job)
{
    Array operand = job_operand(job, 0);
    View from = view_dense(operand.type);
    FOR_EACH (axis, node_ints(job->node, KEY_DIMENSIONS))
        narrow(&from, axis, operand.type.dims[axis] - 1, -1, operand.type.dims[axis]);
    array_read(job_result(job, 0), operand, &from);
    return OK;
}

Status eval_slice(Job *job)
{
    Array operand = job_operand(job, 0), result = job_result(job, 0);
    View from = view_dense(operand.type);
    for (int d = 0; d < operand.type.rank; d++)
        narrow(&from, d, node_int_at(job->node, KEY_START_INDICES, d, 0),
               node_int_at(job->node, KEY_STRIDES, d, 1), result.type.dims[d]);
    array_read(result, operand, &from);
    return OK;
}

Status eval_real_dynamic_slice(Job *job)
{
    Array operand = job_operand(job, 0);
    View from = view_dense(operand.type);
    for (int d = 0; d < operand.type.rank; d++) {
        int64_t start = array_index(job_operand(job, 1), d);
        int64_t limit = array_index(job_operand(job, 2), d);
        int64_t step = array_index(job_operand(job, 3), d);
        if (start < 0 || start > limit || limit > operand.type.dims[d] || step < 1)
            return job_fail(job, ERR_INVALID,
                            "%" PRId64 ":%" PRId64 ":%" PRId64 " is not a slice of axis %d", start,
                            limit, step, d);
        TRY(job_check_extent(job, d, ceil_div(limit - start, step)));
        narrow(&from, d, start, step, job_type(job, 0).dims[d]);
    }
    array_read(job_result(job, 0), operand, &from);
    return OK;
}

/* The box in operand 0 that starts, as nearly as it can, where the last operands say. */
static View clamped_box(const Job *job, Type box)
{
    Type whole = job_operand(job, 0).type;
    View view = view_dense(whole);
    for (int d = 0; d < whole.rank; d++) {
        int64_t start =
            array_index(job_operand(job, job->node->operands.count - whole.rank + d), 0);
        narrow(&view, d, clamp_i64(start, 0, whole.dims[d] - box.dims[d]), 1, box.dims[d]);
    }
    return view;
}

Status eval_dynamic_slice(Job *job)
{
    View from = clamped_box(job, job_type(job, 0));
    array_read(job_result(job, 0), job_operand(job, 0), &from);
    return OK;
}

Status eval_dynamic_update_slice(Job *job)
{
    Array update = job_operand(job, 1);
    View to = clamped_box(job, update.type), from = view_dense(update.type);
    array_copy(update.type, job_result_from_operand(job, 0), &to, update, &from);
    return OK;
}

Status eval_concatenate(Job *job)
{
    int64_t axis = node_int(job->node, KEY_DIMENSION);
    Array result = job_result(job, 0);
    View to = view_dense(result.type);
    for (int at = 0; at < job->node->operands.count; at++) {
        Array part = job_operand(job, at);
        View from = view_dense(part.type);
        array_copy(part.type, result, &to, part, &from);
        to.offset += part.type.dims[axis] * to.strides[axis];
    }
    return OK;
}

typedef struct Padding {
    int64_t low, step; /* element i lands at low + i * step */
} Padding;

static Status padding_of(Job *job, int axis, Padding *padding)
{
    const Node *node = job->node;
    int64_t gaps = max_i64(job_operand(job, 0).type.dims[axis] - 1, 0), interior;
    if (node->op == OP_PAD) {
        padding->low = node_int_at(node, KEY_EDGE_PADDING_LOW, axis, 0);
        interior = node_int_at(node, KEY_INTERIOR_PADDING, axis, 0);
    } else {
        padding->low = array_index(job_operand(job, 2), axis);
        interior = array_index(job_operand(job, 4), axis);
        if (interior < 0 || (gaps && interior > MAX_ELEMENTS / gaps))
            return job_fail(job, ERR_INVALID, "interior padding of %" PRId64 " is out of range",
                            interior);
        int64_t edges = padding->low + array_index(job_operand(job, 3), axis);
        TRY(job_check_extent(job, axis,
                             job_operand(job, 0).type.dims[axis] + gaps * interior + edges));
    }
    padding->step = gaps ? interior + 1 : 1;
    return OK;
}

Status eval_pad(Job *job)
{
    Array operand = job_operand(job, 0), result = job_result(job, 0);
    View from = view_dense(operand.type), to = view_dense(result.type);
    int64_t surviving[MAX_RANK];
    for (int d = 0; d < operand.type.rank; d++) {
        Padding padding;
        TRY(padding_of(job, d, &padding));
        int64_t first = max_i64(ceil_div(-padding.low, padding.step), 0);
        int64_t end = ceil_div(result.type.dims[d] - padding.low, padding.step);
        surviving[d] = max_i64(min_i64(end, operand.type.dims[d]) - first, 0);
        narrow(&from, d, first, 1, surviving[d]);
        narrow(&to, d, padding.low + first * padding.step, padding.step, surviving[d]);
    }
    array_fill(result, job_operand(job, 1).data);
    array_copy((Type){.rank = operand.type.rank, .dims = surviving}, result, &to, operand, &from);
    return OK;
}
