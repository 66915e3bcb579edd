#include "support/mock_library.h"

#include <sched.h>

typedef struct Prepared {
    MockLibrary *owner;
    MatmulDescriptor descriptor;
} Prepared;

static Status propose(void *handle, const MatmulDescriptor *descriptor,
                      LibraryAlgorithm *algorithms, int *count, Error *error)
{
    (void)handle, (void)error;
    algorithms[0] = (LibraryAlgorithm){.workspace_bytes = 4 * descriptor->columns};
    *count = descriptor->left.element == ELEMENT_F32 && descriptor->right.element == ELEMENT_F32 &&
             descriptor->result == ELEMENT_F32;
    return OK;
}

static Status prepare(void *handle, const MatmulDescriptor *descriptor,
                      const LibraryAlgorithm *algorithm, void **result, Error *error)
{
    (void)algorithm;
    MockLibrary *mock = handle;
    mock->attempts++;
    while (mock->held_rows == descriptor->rows)
        sched_yield();
    if (atomic_fetch_sub(&mock->failures_left, 1) > 0)
        return fail(error, ERR_SYSTEM, "the library is busy");
    Prepared *prepared = allocate_zeroed(&system_allocator, 1, sizeof *prepared);
    *prepared = (Prepared){mock, *descriptor};
    *result = prepared;
    mock->live++;
    return OK;
}

static void discard(void *handle, void *prepared)
{
    ((MockLibrary *)handle)->live--;
    deallocate(&system_allocator, prepared);
}

static float element_of(const MatmulOperand *operand, const float *data, int64_t batch,
                        int64_t across, int64_t step)
{
    data += batch * operand->batch_stride;
    return operand->order == ORDER_ALONG_DEPTH ? data[across * operand->pitch + step]
                                               : data[step * operand->pitch + across];
}

/* A row's sums pass through the workspace, so two calls that shared one would clash. */
static Status multiply(void *handle, const void *prepared, const MatmulCall *call, Error *error)
{
    const MatmulDescriptor *d = &((const Prepared *)prepared)->descriptor;
    if (mock_owner(prepared) != handle || (uintptr_t)call->workspace % WORKSPACE_ALIGNMENT)
        return fail(error, ERR_INTERNAL, "a foreign plan or a misaligned workspace");
    atomic_fetch_add_explicit(&((MockLibrary *)handle)->calls, 1, memory_order_relaxed);
    float *sums = call->workspace, *result = call->result;
    const float *bias = call->bias, *addend = call->addend;
    for (int64_t row = 0; row < d->batch * d->rows; row++) {
        for (int64_t j = 0; j < d->columns; j++) {
            sums[j] = (bias ? bias[j] : 0) + (addend ? *addend++ : 0);
            for (int64_t k = 0; k < d->depth; k++)
                sums[j] += element_of(&d->left, call->left, row / d->rows, row % d->rows, k) *
                           element_of(&d->right, call->right, row / d->rows, j, k);
        }
        for (int64_t j = 0; j < d->columns; j++)
            *result++ = d->activation == ACTIVATION_RELU && sums[j] < 0 ? 0 : sums[j];
    }
    return OK;
}

void mock_library_init(MockLibrary *mock)
{
    *mock = (MockLibrary){.library = {"mock 1", mock, propose, prepare, discard, multiply}};
}

const MockLibrary *mock_owner(const void *prepared)
{
    return ((const Prepared *)prepared)->owner;
}
