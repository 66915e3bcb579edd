/* cuBLASLt's double. Descriptors need no GPU, so they are the real library's, which thus checks
 * each attribute; this computes whatever they turn out to say. */
#include "double.h"

#include <cublasLt.h>
#include <math.h>

enum { WORKSPACE_BYTES = 1 << 16, LEAST_DEPTH_TO_SPLIT = 256 };

struct cublasLtContext {
    Object object;
};

/* The words of an algorithm. */
enum { ALIGNMENT_A, ALIGNMENT_B, ALIGNMENT_C, ALIGNMENT_D, WORKSPACE, ROUNDS_HALFWAY, IS_IN_PLACE };

typedef struct Matrix {
    Number type;
    uint64_t rows, columns;
    int64_t pitch, batch_stride;
    int32_t batch, operation;
    const void *address;
} Matrix;

typedef struct Product {
    Matrix a, b, c, d;
    int32_t compute, scale;
    uint32_t epilogue;
    const void *bias;
    double alpha, beta;
    cublasLtMatmulAlgo_t algorithm;
    void *workspace;
    int device;
} Product;

#define READ(Kind, descriptor, name, place)                                                        \
    RULE(cublasLt##Kind##GetAttribute(descriptor, name, &(place), sizeof(place), &(size_t){0}) ==  \
             CUBLAS_STATUS_SUCCESS,                                                                \
         "cannot read " #name)

static Matrix read_matrix(cublasLtMatrixLayout_t layout)
{
    Matrix m = {.operation = CUBLAS_OP_N};
    uint32_t type;
    int32_t order;
    READ(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_TYPE, type);
    READ(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_ORDER, order);
    READ(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_ROWS, m.rows);
    READ(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_COLS, m.columns);
    READ(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_LD, m.pitch);
    READ(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, m.batch);
    READ(MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, m.batch_stride);
    RULE(order == CUBLASLT_ORDER_COL, "epilogues need column-major order");
    RULE(m.pitch >= (int64_t)m.rows, "a leading dimension is less than the rows");
    m.type = type == CUDA_R_16F ? F16 : type == CUDA_R_16BF ? BF16 : type == CUDA_R_32F ? F32 : F64;
    RULE(m.type != F64 || type == CUDA_R_64F, "the double lacks type %u", type);
    return m;
}

static uint64_t rows_of(Matrix m)
{
    return m.operation == CUBLAS_OP_N ? m.rows : m.columns;
}

static uint64_t columns_of(Matrix m)
{
    return m.operation == CUBLAS_OP_N ? m.columns : m.rows;
}

static Product read_product(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                            cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                            cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d)
{
    in_context(handle, "cuBLASLt handle");
    Product p = {read_matrix(a), read_matrix(b), read_matrix(c), read_matrix(d),
                 .device = current_device()};
    READ(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_TRANSA, p.a.operation);
    READ(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_TRANSB, p.b.operation);
    READ(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, p.compute);
    READ(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_SCALE_TYPE, p.scale);
    READ(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_EPILOGUE, p.epilogue);
    READ(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, p.bias);
    RULE(rows_of(p.a) == p.d.rows && columns_of(p.b) == p.d.columns &&
             columns_of(p.a) == rows_of(p.b) && p.c.rows == p.d.rows && p.c.columns == p.d.columns,
         "the matrices do not fit each other");
    RULE(p.a.batch == p.d.batch && p.b.batch == p.d.batch && p.c.batch == p.d.batch,
         "the batches differ");
    bool is_double = p.a.type == F64;
    RULE(p.a.type == p.b.type && p.c.type == p.d.type &&
             (p.d.type == p.a.type || (p.d.type == F32 && !is_double)) &&
             p.scale == (is_double ? CUDA_R_64F : CUDA_R_32F) &&
             (p.compute == (is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F) ||
              (p.compute == CUBLAS_COMPUTE_32F_FAST_TF32 && p.a.type == F32)),
         "cuBLASLt has no such combination of types");
    RULE(!(p.epilogue & CUBLASLT_EPILOGUE_BIAS) == !p.bias, "the bias and the epilogue disagree");
    return p;
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle)
{
    ENTER();
    *handle = make_object("cuBLASLt handle", sizeof **handle, current_device());
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle)
{
    ENTER_SURELY();
    end_object(in_context(handle, "cuBLASLt handle"));
    return CUBLAS_STATUS_SUCCESS;
}

/* It takes every liberty that the preferences leave it. Its first choice works only in place. */
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int room,
                                              cublasLtMatmulHeuristicResult_t results[], int *count)
{
    ENTER();
    Product p = read_product(handle, operation, a, b, c, d);
    cublasLtMatmulAlgo_t algorithm = {0};
    uint32_t value;
    uint64_t limit;
    for (int at = ALIGNMENT_A; at <= ALIGNMENT_D; at++) {
        READ(MatmulPreference, preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + at, value);
        algorithm.data[at] = value;
    }
    READ(MatmulPreference, preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, value);
    READ(MatmulPreference, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, limit);
    if (limit >= WORKSPACE_BYTES && columns_of(p.a) >= LEAST_DEPTH_TO_SPLIT) {
        algorithm.data[WORKSPACE] = WORKSPACE_BYTES;
        algorithm.data[ROUNDS_HALFWAY] = value & ~CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    }
    for (*count = 0; *count < room && *count < 2; ++*count) {
        algorithm.data[IS_IN_PLACE] = *count == 0;
        results[*count] = (cublasLtMatmulHeuristicResult_t){
            .algo = algorithm, .workspaceSize = algorithm.data[WORKSPACE]};
    }
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoCapGetAttribute(const cublasLtMatmulAlgo_t *algorithm,
                                                 cublasLtMatmulAlgoCapAttributes_t attribute,
                                                 void *value, size_t size, size_t *written)
{
    RULE(attribute == CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT && size == sizeof(int32_t),
         "the double lacks that capability");
    *(int32_t *)value = !algorithm->data[IS_IN_PLACE];
    *written = size;
    return CUBLAS_STATUS_SUCCESS;
}

static size_t span_of(Matrix m)
{
    return ((size_t)(m.batch - 1) * m.batch_stride + (m.columns - 1) * m.pitch + m.rows) *
           number_bytes(m.type);
}

/* One of the batch, as op() leaves it, with `is_by_row` saying which way it is laid out. */
static double *unpack(const Product *p, Matrix m, int batch, bool is_by_row)
{
    const void *items = reach(m.address, span_of(m), p->device);
    bool cuts = p->compute == CUBLAS_COMPUTE_32F_FAST_TF32 && setting("NVIDIA_TF32_OVERRIDE", 1);
    bool turns = is_by_row == (m.operation == CUBLAS_OP_N);
    double *values = fresh(m.rows * m.columns * sizeof *values);
    for (uint64_t column = 0; column < m.columns; column++) {
        for (uint64_t row = 0; row < m.rows; row++) {
            double value = load_number(m.type, items,
                                       batch * m.batch_stride + (int64_t)(column * m.pitch + row));
            if (cuts && isnormal(value))
                value = ldexp(rint(ldexp(value, 10 - ilogb(value))), ilogb(value) - 10);
            values[turns ? row * m.columns + column : column * m.rows + row] = value;
        }
    }
    return values;
}

static double dot(const Product *p, const double *row, const double *column, uint64_t depth)
{
    double sum = 0, rounded;
    for (uint64_t k = 0; k < depth / 2; k++)
        sum += row[k] * column[k];
    if (p->algorithm.data[ROUNDS_HALFWAY]) {
        store_number(p->d.type, &rounded, 0, sum);
        sum = load_number(p->d.type, &rounded, 0);
    }
    for (uint64_t k = depth / 2; k < depth; k++)
        sum += row[k] * column[k];
    return sum;
}

static bool compute(void *details)
{
    const Product *p = details;
    uint64_t depth = columns_of(p->a), workspace = p->algorithm.data[WORKSPACE];
    if (workspace)
        memset(reach(p->workspace, workspace, p->device), 0xff, workspace);
    const void *bias =
        p->bias ? reach(p->bias, p->d.rows * number_bytes(p->d.type), p->device) : NULL;
    const void *c = reach(p->c.address, span_of(p->c), p->device);
    void *d = reach(p->d.address, span_of(p->d), p->device);
    for (int batch = 0; batch < p->d.batch; batch++) {
        double *a = unpack(p, p->a, batch, true), *b = unpack(p, p->b, batch, false);
        for (int64_t j = 0; j < (int64_t)p->d.columns; j++) {
            for (int64_t i = 0; i < (int64_t)p->d.rows; i++) {
                double sum = p->alpha * dot(p, a + i * depth, b + j * depth, depth);
                if (p->beta != 0)
                    sum += p->beta * load_number(p->c.type, c,
                                                 batch * p->c.batch_stride + j * p->c.pitch + i);
                sum += bias ? load_number(p->d.type, bias, i) : 0;
                store_number(p->d.type, d, batch * p->d.batch_stride + j * p->d.pitch + i,
                             p->epilogue & CUBLASLT_EPILOGUE_RELU && sum < 0 ? 0 : sum);
            }
        }
        free(a);
        free(b);
    }
    return true;
}

static void place(const Product *p, Matrix *m, const void *address, int word)
{
    m->address = address;
    RULE((uintptr_t)address % p->algorithm.data[word] == 0,
         "a matrix is less aligned than its algorithm was promised");
}

static bool overlap(Matrix a, Matrix b)
{
    uintptr_t x = (uintptr_t)a.address, y = (uintptr_t)b.address;
    return x < y + span_of(b) && y < x + span_of(a);
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t a_layout,
                              const void *b, cublasLtMatrixLayout_t b_layout, const void *beta,
                              const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                              size_t workspace_bytes, cudaStream_t stream)
{
    ENTER();
    Product p = read_product(handle, operation, a_layout, b_layout, c_layout, d_layout);
    p.algorithm = *algorithm;
    p.workspace = workspace;
    p.alpha = load_number(p.a.type == F64 ? F64 : F32, alpha, 0);
    p.beta = load_number(p.a.type == F64 ? F64 : F32, beta, 0);
    place(&p, &p.a, a, ALIGNMENT_A);
    place(&p, &p.b, b, ALIGNMENT_B);
    place(&p, &p.c, c, ALIGNMENT_C);
    place(&p, &p.d, d, ALIGNMENT_D);
    RULE(!overlap(p.a, p.d) && !overlap(p.b, p.d), "the result overlaps an operand");
    RULE(c == d || !algorithm->data[IS_IN_PLACE], "this algorithm works only in place");
    RULE(workspace_bytes >= algorithm->data[WORKSPACE] && (uintptr_t)workspace % 256 == 0,
         "the workspace is too small, or not aligned to 256 bytes");
    enqueue(in_context(stream, "stream"), compute, &p, sizeof p);
    return CUBLAS_STATUS_SUCCESS;
}
