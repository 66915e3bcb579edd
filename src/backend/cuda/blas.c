/* cuBLASLt as an algorithm of the plan cache. It is column-major, so it computes the transpose of
 * the result: its A is the right operand, its B the left, and a bias runs down its columns. */
#include "backend/cuda/device.h"

#include "backend/cuda/target.h"
#include "base/arith.h"

#include <cublasLt.h>
#include <stdio.h>
#include <string.h>

enum { MOST_PROPOSALS = 16 };

/* cublasLtMatmulDescInit is an inline function of the header's, around the last of these. */
/* clang-format off */
#define BLAS_CALLS(X) \
    X(cublasLtCreate) X(cublasLtDestroy) X(cublasLtGetVersion) X(cublasLtGetStatusString) \
    X(cublasLtMatrixLayoutCreate) X(cublasLtMatrixLayoutDestroy) \
    X(cublasLtMatrixLayoutSetAttribute) X(cublasLtMatmulPreferenceCreate) \
    X(cublasLtMatmulPreferenceDestroy) X(cublasLtMatmulPreferenceSetAttribute) \
    X(cublasLtMatmulAlgoGetHeuristic) X(cublasLtMatmulAlgoCapGetAttribute) X(cublasLtMatmul) \
    X(cublasLtMatmulDescSetAttribute) X(cublasLtMatmulDescInit_internal)
/* clang-format on */

typedef struct Blas {
    BLAS_CALLS(DECLARE_CALL)
    Device *device;
    cublasLtHandle_t handle;
    MatmulLibrary library;
    char name[40];
} Blas;

#define LOCATE(name) LOCATE_CALL(Blas, name)
static const LibraryCall calls[] = {BLAS_CALLS(LOCATE)};

/* Each step of a chain of calls: it is skipped once one has failed. */
#define THEN(status, call) ((status) = (status) ? (status) : (call))

typedef struct Prepared {
    MatmulDescriptor descriptor;
    cublasLtMatrixLayout_t a, b, d; /* C has the layout of D */
    cublasLtMatmulAlgo_t algorithm;
    size_t workspace_bytes;
} Prepared;

static Status check(const Blas *blas, cublasStatus_t status, const char *action, Error *error)
{
    if (status == CUBLAS_STATUS_SUCCESS)
        return OK;
    return fail(error, status == CUBLAS_STATUS_ALLOC_FAILED ? ERR_NO_MEMORY : ERR_SYSTEM,
                "cuBLASLt could not %s: %s", action, blas->cublasLtGetStatusString(status));
}

static cudaDataType_t type_of(Element element)
{
    switch (element) {
    case ELEMENT_F16: return CUDA_R_16F;
    case ELEMENT_BF16: return CUDA_R_16BF;
    case ELEMENT_F32: return CUDA_R_32F;
    default: return CUDA_R_64F;
    }
}

/* The operand that the result is. */
static MatmulOperand result_of(const MatmulDescriptor *d)
{
    return (MatmulOperand){.element = d->result,
                           .order = ORDER_ACROSS,
                           .alignment = BUFFER_ALIGNMENT,
                           .pitch = d->columns,
                           .batch_stride = d->rows * d->columns};
}

/* As it lies in memory: the library's rows are its contiguous axis. */
static cublasStatus_t make_layout(const Blas *blas, cublasLtMatrixLayout_t *layout,
                                  MatmulOperand operand, int64_t across, int64_t depth,
                                  int32_t batch)
{
    bool is_across = operand.order == ORDER_ACROSS;
    cublasStatus_t status = blas->cublasLtMatrixLayoutCreate(
        layout, type_of(operand.element), (uint64_t)(is_across ? across : depth),
        (uint64_t)(is_across ? depth : across), operand.pitch);
    if (batch == 1)
        return status;
    THEN(status, blas->cublasLtMatrixLayoutSetAttribute(*layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                                                        &batch, sizeof batch));
    return THEN(status, blas->cublasLtMatrixLayoutSetAttribute(
                            *layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                            &operand.batch_stride, sizeof operand.batch_stride));
}

static cublasStatus_t make_layouts(const Blas *blas, Prepared *p)
{
    const MatmulDescriptor *d = &p->descriptor;
    int32_t batch = (int32_t)d->batch;
    cublasStatus_t status = make_layout(blas, &p->a, d->right, d->columns, d->depth, batch);
    THEN(status, make_layout(blas, &p->b, d->left, d->rows, d->depth, batch));
    return THEN(status, make_layout(blas, &p->d, result_of(d), d->columns, d->rows, batch));
}

static void drop_layouts(const Blas *blas, const Prepared *p)
{
    const cublasLtMatrixLayout_t layouts[] = {p->a, p->b, p->d};
    for (int at = 0; at < COUNT_OF(layouts); at++)
        if (layouts[at])
            blas->cublasLtMatrixLayoutDestroy(layouts[at]);
}

/* It holds the bias's address, so each call has its own. */
static cublasStatus_t describe_operation(const Blas *blas, const MatmulDescriptor *d,
                                         const void *bias, cublasLtMatmulDesc_t operation)
{
    cublasComputeType_t compute = d->accumulator == ELEMENT_F64 ? CUBLAS_COMPUTE_64F
                                  : d->may_round_operands       ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                                : CUBLAS_COMPUTE_32F;
    bool has_relu = d->activation == ACTIVATION_RELU;
    const struct {
        cublasLtMatmulDescAttributes_t name;
        int32_t value;
    } settings[] = {
        {CUBLASLT_MATMUL_DESC_TRANSA, d->right.order == ORDER_ACROSS ? CUBLAS_OP_N : CUBLAS_OP_T},
        {CUBLASLT_MATMUL_DESC_TRANSB, d->left.order == ORDER_ACROSS ? CUBLAS_OP_T : CUBLAS_OP_N},
        {CUBLASLT_MATMUL_DESC_EPILOGUE,
         d->has_bias ? (has_relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS)
                     : (has_relu ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_DEFAULT)},
    };
    cublasStatus_t status = blas->cublasLtMatmulDescInit_internal(operation, sizeof *operation,
                                                                  compute, type_of(d->accumulator));
    for (int at = 0; at < COUNT_OF(settings); at++)
        THEN(status, blas->cublasLtMatmulDescSetAttribute(operation, settings[at].name,
                                                          &settings[at].value, sizeof(int32_t)));
    if (d->has_bias)
        THEN(status, blas->cublasLtMatmulDescSetAttribute(
                         operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias, sizeof bias));
    return status;
}

/* What divides the address of every column of every matrix. */
static uint32_t alignment_of(MatmulOperand operand)
{
    int64_t steps = gcd_i64(operand.pitch, operand.batch_stride) * element_bytes(operand.element);
    return (uint32_t)gcd_i64(operand.alignment, steps);
}

/* Left alone, the heuristic would assume 256-byte alignment, and might round partial sums. */
static cublasStatus_t state_preferences(const Blas *blas, const MatmulDescriptor *d,
                                        cublasLtMatmulPreference_t preference)
{
    const struct {
        cublasLtMatmulPreferenceAttributes_t name;
        uint32_t value;
    } settings[] = {
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(d->right)},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(d->left)},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(result_of(d))},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(result_of(d))},
        {CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, d->result == d->accumulator
                                                         ? CUBLASLT_REDUCTION_SCHEME_MASK
                                                         : CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE},
    };
    uint64_t limit = (uint64_t)d->workspace_limit;
    cublasStatus_t status = blas->cublasLtMatmulPreferenceSetAttribute(
        preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &limit, sizeof limit);
    for (int at = 0; at < COUNT_OF(settings); at++)
        THEN(status, blas->cublasLtMatmulPreferenceSetAttribute(
                         preference, settings[at].name, &settings[at].value, sizeof(uint32_t)));
    return status;
}

static cublasStatus_t ask_heuristic(const Blas *blas, const MatmulDescriptor *d,
                                    cublasLtMatmulHeuristicResult_t *results, int *count)
{
    Prepared p = {.descriptor = *d};
    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatmulPreference_t preference = NULL;
    /* The heuristic takes the bias's alignment from its address, which it does not follow. */
    const void *bias = (void *)BUFFER_ALIGNMENT; /* NOLINT(performance-no-int-to-ptr) */
    cublasStatus_t status = make_layouts(blas, &p);
    THEN(status, describe_operation(blas, d, bias, &operation));
    THEN(status, blas->cublasLtMatmulPreferenceCreate(&preference));
    THEN(status, state_preferences(blas, d, preference));
    THEN(status, blas->cublasLtMatmulAlgoGetHeuristic(blas->handle, &operation, p.a, p.b, p.d, p.d,
                                                      preference, MOST_PROPOSALS, results, count));
    if (preference)
        blas->cublasLtMatmulPreferenceDestroy(preference);
    drop_layouts(blas, &p);
    return status;
}

/* The heuristic cannot know that the addend lies apart from the result. */
static bool is_usable(const Blas *blas, const MatmulDescriptor *d,
                      const cublasLtMatmulHeuristicResult_t *result)
{
    int32_t keeps_apart = 0;
    if (result->state == CUBLAS_STATUS_SUCCESS && d->has_addend)
        blas->cublasLtMatmulAlgoCapGetAttribute(&result->algo,
                                                CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT,
                                                &keeps_apart, sizeof keeps_apart, &(size_t){0});
    return result->state == CUBLAS_STATUS_SUCCESS && (!d->has_addend || keeps_apart);
}

_Static_assert(sizeof(cublasLtMatmulAlgo_t) == sizeof((LibraryAlgorithm){0}.words), "it is copied");

static Status propose(void *handle, const MatmulDescriptor *descriptor,
                      LibraryAlgorithm *algorithms, int *count, Error *error)
{
    const Blas *blas = handle;
    int room = *count, found = 0;
    *count = 0;
    if (!cuda_library_suits(descriptor))
        return OK;
    cublasLtMatmulHeuristicResult_t results[MOST_PROPOSALS];
    TRY(cuda_enter(blas->device, error));
    cublasStatus_t status = ask_heuristic(blas, descriptor, results, &found);
    for (int at = 0; !status && at < found && *count < room; at++) {
        if (!is_usable(blas, descriptor, &results[at]))
            continue;
        LibraryAlgorithm *algorithm = &algorithms[(*count)++];
        memcpy(algorithm->words, &results[at].algo, sizeof algorithm->words);
        algorithm->workspace_bytes = (int64_t)results[at].workspaceSize;
    }
    cuda_leave(blas->device, OK);
    return status == CUBLAS_STATUS_NOT_SUPPORTED ? OK
                                                 : check(blas, status, "plan a product", error);
}

static void discard(void *handle, void *prepared)
{
    const Blas *blas = handle;
    drop_layouts(blas, prepared);
    deallocate(blas->device->options.allocator, prepared);
}

static Status prepare(void *handle, const MatmulDescriptor *descriptor,
                      const LibraryAlgorithm *algorithm, void **prepared, Error *error)
{
    const Blas *blas = handle;
    Prepared *p = allocate_zeroed(blas->device->options.allocator, 1, sizeof *p);
    if (!p)
        return fail(error, ERR_NO_MEMORY, "out of memory planning a product");
    p->descriptor = *descriptor;
    p->workspace_bytes = (size_t)algorithm->workspace_bytes;
    memcpy(&p->algorithm, algorithm->words, sizeof p->algorithm);
    Status status = check(blas, make_layouts(blas, p), "describe a matrix", error);
    if (status == OK)
        *prepared = p;
    else
        discard(handle, p);
    return status;
}

static Status multiply(void *handle, const void *prepared, const MatmulCall *call, Error *error)
{
    static const float singles[] = {0, 1};
    static const double doubles[] = {0, 1};
    const Blas *blas = handle;
    const Prepared *p = prepared;
    bool is_double = p->descriptor.accumulator == ELEMENT_F64, adds = p->descriptor.has_addend;
    const void *alpha = is_double ? (const void *)&doubles[1] : &singles[1];
    const void *beta = is_double ? (const void *)&doubles[adds] : &singles[adds];
    cublasLtMatmulDescOpaque_t operation;
    TRY(cuda_enter(blas->device, error));
    cublasStatus_t status = describe_operation(blas, &p->descriptor, call->bias, &operation);
    THEN(status, blas->cublasLtMatmul(blas->handle, &operation, alpha, call->right, p->a,
                                      call->left, p->b, beta, adds ? call->addend : call->result,
                                      p->d, call->result, p->d, &p->algorithm, call->workspace,
                                      p->workspace_bytes, cuda_stream(blas->device)));
    return cuda_leave(blas->device, check(blas, status, "multiply", error));
}

Status cuda_open_blas(Device *device, Error *error)
{
    Blas *blas = device->blas = allocate_zeroed(device->options.allocator, 1, sizeof *blas);
    if (!blas)
        return fail(error, ERR_NO_MEMORY, "out of memory opening a device");
    const Library library = {"cuBLASLt", "libcublasLt", CUDA_MAJOR, calls, COUNT_OF(calls)};
    if (library_load(&library, blas, &device->blas_failure) != OK) {
        error_prefix(&device->blas_failure,
                     "Matrix products will be far slower than they could be, since ");
        deallocate(device->options.allocator, blas);
        device->blas = NULL;
        return OK;
    }
    blas->device = device;
    snprintf(blas->name, sizeof blas->name, "cuBLASLt %zu", blas->cublasLtGetVersion());
    blas->library = (MatmulLibrary){.name = blas->name,
                                    .handle = blas,
                                    .propose = propose,
                                    .prepare = prepare,
                                    .discard = discard,
                                    .multiply = multiply};
    cublasLtHandle_t made;
    TRY(check(blas, blas->cublasLtCreate(&made), "start", error));
    blas->handle = made;
    return OK;
}

void cuda_close_blas(Device *device)
{
    if (device->blas && device->blas->handle)
        device->blas->cublasLtDestroy(device->blas->handle);
}

const MatmulLibrary *cuda_matmul_library(Device *device)
{
    return device->blas ? &device->blas->library : NULL;
}
