/* Gather and scatter. Both pair a window of the operand, placed by a vector of indices, with a
 * window of the "pieces": gather's result, or scatter's updates. */
#include "base/arith.h"
#include "eval/handlers.h"
#include "ir/window_keys.h"

#include <inttypes.h>

typedef struct Pairing {
    Array indices;
    Ints index_map;
    int64_t component_stride;
    Type operand;
    View dense;              /* of the operand */
    int64_t sizes[MAX_RANK]; /* of a window, on each of the operand's axes */
    struct {
        int rank;
        int64_t dims[MAX_RANK];
        View operand, pieces;
    } window, batch;
    View batch_indices;
} Pairing;

static void pair_windows(Pairing *pairing, const Node *node, const WindowKeys *keys, Type pieces)
{
    Ints axes = node_ints(node, keys->window);
    View dense = view_dense(pieces);
    for (int d = 0; d < pairing->operand.rank; d++) {
        pairing->sizes[d] = 1;
        if (ints_find(node_ints(node, keys->collapsed), d) >= 0 ||
            ints_find(node_ints(node, keys->operand_batching), d) >= 0)
            continue;
        int at = pairing->window.rank++;
        pairing->sizes[d] = pairing->window.dims[at] = pieces.dims[axes.items[at]];
        pairing->window.operand.strides[at] = pairing->dense.strides[d];
        pairing->window.pieces.strides[at] = dense.strides[axes.items[at]];
    }
}

static void pair_batches(Pairing *pairing, const Node *node, const WindowKeys *keys, Type pieces)
{
    View dense = view_dense(pieces), indices = view_dense(pairing->indices.type);
    int64_t vector_axis = node_int(node, KEY_INDEX_VECTOR_DIM);
    if (vector_axis < pairing->indices.type.rank)
        pairing->component_stride = indices.strides[vector_axis];
    for (int d = 0; d < pieces.rank; d++) {
        if (ints_find(node_ints(node, keys->window), d) >= 0)
            continue;
        int at = pairing->batch.rank++, axis = at + (at >= vector_axis);
        pairing->batch.dims[at] = pieces.dims[d];
        pairing->batch.pieces.strides[at] = dense.strides[d];
        pairing->batch_indices.strides[at] = indices.strides[axis];
        int batching = ints_find(node_ints(node, keys->indices_batching), axis);
        if (batching >= 0)
            pairing->batch.operand.strides[at] =
                pairing->dense.strides[node_int_at(node, keys->operand_batching, batching, 0)];
    }
}

static Pairing *pair(Job *job, const WindowKeys *keys, Array indices, Type pieces)
{
    Pairing *pairing = TEMPORARY(job->heap, Pairing, 1);
    pairing->indices = indices;
    pairing->index_map = node_ints(job->node, keys->index_map);
    pairing->operand = job_operand(job, 0).type;
    pairing->dense = view_dense(pairing->operand);
    pair_windows(pairing, job->node, keys, pieces);
    pair_batches(pairing, job->node, keys, pieces);
    return pairing;
}

/* Moves both windows to one place in the batch. Gives false if the start had to be clamped. */
static bool place(Pairing *pairing, const int64_t *batch)
{
    int rank = pairing->batch.rank;
    int64_t vector = view_position(&pairing->batch_indices, rank, batch);
    pairing->window.pieces.offset = view_position(&pairing->batch.pieces, rank, batch);
    pairing->window.operand.offset = view_position(&pairing->batch.operand, rank, batch);
    bool fits = true;
    FOR_EACH (axis, pairing->index_map) {
        int64_t start = array_index(pairing->indices, vector + axis_at * pairing->component_stride);
        int64_t clamped = clamp_i64(start, 0, pairing->operand.dims[axis] - pairing->sizes[axis]);
        pairing->window.operand.offset += clamped * pairing->dense.strides[axis];
        fits &= clamped == start;
    }
    return fits;
}

static Status check_slice_sizes(Job *job, const Pairing *pairing)
{
    for (int d = 0; d < pairing->operand.rank; d++) {
        int64_t size = array_index(job_operand(job, 2), d);
        bool agrees = size == pairing->sizes[d] || (size == 0 && pairing->sizes[d] == 1);
        if (!agrees || size > pairing->operand.dims[d])
            return job_fail(job, ERR_INVALID,
                            "a slice size of %" PRId64 " on axis %d does not fit these types", size,
                            d);
    }
    return OK;
}

Status eval_gather(Job *job)
{
    Array operand = job_operand(job, 0), result = job_result(job, 0);
    Pairing *pairing = pair(job, &gather_keys, job_operand(job, 1), result.type);
    if (job->node->op == OP_DYNAMIC_GATHER)
        TRY(check_slice_sizes(job, pairing));
    if (!type_count(operand.type) || !type_count(result.type))
        return OK;
    Type window = {.rank = pairing->window.rank, .dims = pairing->window.dims};
    int64_t batch[MAX_RANK] = {0};
    do {
        place(pairing, batch);
        array_copy(window, result, &pairing->window.pieces, operand, &pairing->window.operand);
    } while (next_index(pairing->batch.rank, pairing->batch.dims, batch));
    return OK;
}

Status eval_scatter(Job *job)
{
    int count = job->node->results.count;
    Array *results = TEMPORARY(job->heap, Array, 2 * count), *updates = results + count;
    for (int at = 0; at < count; at++) {
        results[at] = job_result_from_operand(job, at);
        updates[at] =
            array_convert(job->heap, job_operand(job, count + 1 + at), results[at].type.element);
    }
    if (!type_count(results->type) || !type_count(updates->type))
        return OK;
    Pairing *pairing = pair(job, &scatter_keys, job_operand(job, count), updates->type);
    void **elements = TEMPORARY(job->heap, void *, 2 * count);
    int64_t batch[MAX_RANK] = {0}, index[MAX_RANK] = {0};
    do {
        if (!place(pairing, batch))
            continue;
        do {
            int64_t target = view_position(&pairing->window.operand, pairing->window.rank, index);
            int64_t source = view_position(&pairing->window.pieces, pairing->window.rank, index);
            for (int at = 0; at < count; at++) {
                elements[at] = array_at(results[at], target);
                elements[count + at] = array_at(updates[at], source);
            }
            TRY(block_apply(job->blocks[0], (const void *const *)elements, elements));
        } while (next_index(pairing->window.rank, pairing->window.dims, index));
    } while (next_index(pairing->batch.rank, pairing->batch.dims, batch));
    return OK;
}
