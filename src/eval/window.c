#include "eval/window.h"

#include "eval/handlers.h"

Window window_of(const Node *node, int rank, const int64_t *dims)
{
    Window window = {.rank = rank};
    for (int d = 0; d < rank; d++) {
        window.sizes[d] = node_int_at(node, KEY_WINDOW_DIMENSIONS, d, 1);
        window.axes[d] = (WindowAxis){.extent = dims[d],
                                      .base_dilation = node_int_at(node, KEY_BASE_DILATIONS, d, 1),
                                      .low = node_int_at(node, KEY_PADDING, 2 * d, 0),
                                      .high = node_int_at(node, KEY_PADDING, 2 * d + 1, 0),
                                      .stride = node_int_at(node, KEY_WINDOW_STRIDES, d, 1),
                                      .dilation = node_int_at(node, KEY_WINDOW_DILATIONS, d, 1)};
    }
    return window;
}

int64_t window_locate(const Window *window, const int64_t *which, const int64_t *within)
{
    int64_t position = 0;
    for (int d = 0; d < window->rank; d++) {
        const WindowAxis *axis = &window->axes[d];
        int64_t at = which[d] * axis->stride + within[d] * axis->dilation - axis->low;
        if (axis->base_dilation > 1)
            at = at % axis->base_dilation ? -1 : at / axis->base_dilation;
        if (at < 0 || at >= axis->extent)
            return -1;
        position = position * axis->extent + at;
    }
    return position;
}

Status eval_windows(Job *job)
{
    Array operand = job_operand(job, 0), result = job_result(job, 0);
    Window window = window_of(job->node, operand.type.rank, operand.type.dims);
    int64_t index[MAX_RANK] = {0};
    for (int64_t at = 0, count = type_count(result.type); at < count; at++) {
        int64_t position = window_locate(&window, index, index + window.rank);
        ENSURE(job->heap->arena, position >= 0);
        copy_element(array_at(result, at), array_at(operand, position), result.size);
        next_index(result.type.rank, result.type.dims, index);
    }
    return OK;
}

/* Padding is never selected, so a window that holds nothing else gives -1. */
static Status select_in(Job *job, const Window *window, const int64_t *which, int64_t *selected)
{
    Array operand = job_operand(job, 0);
    int64_t within[MAX_RANK] = {0};
    *selected = -1;
    do {
        int64_t position = window_locate(window, which, within);
        if (position < 0)
            continue;
        uint8_t keeps = false;
        if (*selected >= 0) {
            const void *rivals[] = {array_at(operand, *selected), array_at(operand, position)};
            TRY(block_apply(job->blocks[0], rivals, (void *[]){&keeps}));
        }
        if (!keeps)
            *selected = position;
    } while (next_index(window->rank, window->sizes, within));
    return OK;
}

Status eval_select_and_scatter(Job *job)
{
    Array result = job_result(job, 0);
    Array source = array_convert(job->heap, job_operand(job, 1), result.type.element);
    array_fill(result, array_convert(job->heap, job_operand(job, 2), result.type.element).data);
    Window window = window_of(job->node, result.type.rank, result.type.dims);
    int64_t which[MAX_RANK] = {0};
    for (int64_t at = 0, count = type_count(source.type); at < count; at++) {
        int64_t selected;
        TRY(select_in(job, &window, which, &selected));
        if (selected >= 0) {
            void *target = array_at(result, selected);
            TRY(block_apply(job->blocks[1], (const void *[]){target, array_at(source, at)},
                            &target));
        }
        next_index(source.type.rank, source.type.dims, which);
    }
    return OK;
}
