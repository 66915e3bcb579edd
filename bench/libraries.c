/* OpenBLAS and oneDNN. They are loaded at run time, so that any build of them can be named. */
#include "contender.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void *load(const char *library, const char *variable, int threads)
{
    char count[16];
    snprintf(count, sizeof count, "%d", threads);
    setenv(variable, count, 1);
    void *handle = dlopen(library, RTLD_NOW);
    if (!handle)
        die(library, dlerror());
    return handle;
}

static void *find(void *handle, const char *name)
{
    void *symbol = dlsym(handle, name);
    if (!symbol)
        die(name, dlerror());
    return symbol;
}

enum { ROW_MAJOR = 101, AS_IT_IS = 111, TRANSPOSED = 112 };

#define GEMM(Scalar) int, int, int, int, int, int, Scalar, MATRIX, MATRIX, Scalar, void *, int
#define GEMV(Scalar) int, int, int, int, Scalar, MATRIX, MATRIX, Scalar, void *, int
#define MATRIX const void *, int

static struct {
    void (*sgemm)(GEMM(float));
    void (*dgemm)(GEMM(double));
    void (*cgemm)(GEMM(const float *));
    void (*sgemv)(GEMV(float));
    void (*dgemv)(GEMV(double));
} blas;

static const char *open_openblas(const char *library, int threads)
{
    void *handle = load(library, "OPENBLAS_NUM_THREADS", threads);
    blas.sgemm = find(handle, "cblas_sgemm");
    blas.dgemm = find(handle, "cblas_dgemm");
    blas.cgemm = find(handle, "cblas_cgemm");
    blas.sgemv = find(handle, "cblas_sgemv");
    blas.dgemv = find(handle, "cblas_dgemv");
    const char *(*configuration)(void) = find(handle, "openblas_get_config");
    return configuration();
}

static bool openblas_takes(const Problem *p)
{
    return p->kind <= KIND_C64;
}

static int left_pitch(const Problem *p)
{
    return (int)(p->transposes_left ? p->rows : p->depth);
}

static int right_pitch(const Problem *p)
{
    return (int)(p->transposes_right ? p->depth : p->columns);
}

static void multiply_by_vector(const Problem *p)
{
    bool is_left = p->columns == 1, is_turned = is_left ? p->transposes_left : !p->transposes_right;
    const void *matrix = is_left ? p->left : p->right, *vector = is_left ? p->right : p->left;
    int length = (int)(p->rows * p->columns), depth = (int)p->depth;
    int m = is_turned ? depth : length, n = is_turned ? length : depth;
    int form = is_turned ? TRANSPOSED : AS_IT_IS;
    if (p->kind == KIND_F32)
        blas.sgemv(ROW_MAJOR, form, m, n, 1, matrix, n, vector, 1, 0, p->result, 1);
    else
        blas.dgemv(ROW_MAJOR, form, m, n, 1, matrix, n, vector, 1, 0, p->result, 1);
}

static void openblas_multiply(const Problem *p)
{
    int m = (int)p->rows, n = (int)p->columns, k = (int)p->depth;
    int a = AS_IT_IS + p->transposes_left, b = AS_IT_IS + p->transposes_right;
    int lda = left_pitch(p), ldb = right_pitch(p);
    if (p->kind == KIND_C64)
        blas.cgemm(ROW_MAJOR, a, b, m, n, k, (float[]){1, 0}, p->left, lda, p->right, ldb,
                   (float[]){0, 0}, p->result, n);
    else if (m == 1 || n == 1)
        multiply_by_vector(p);
    else if (p->kind == KIND_F32)
        blas.sgemm(ROW_MAJOR, a, b, m, n, k, 1, p->left, lda, p->right, ldb, 0, p->result, n);
    else
        blas.dgemm(ROW_MAJOR, a, b, m, n, k, 1, p->left, lda, p->right, ldb, 0, p->result, n);
}

const Contender openblas_contender = {"OpenBLAS", open_openblas, openblas_takes, openblas_multiply,
                                      NULL};

static struct {
    int (*sgemm)(char, char, int64_t, int64_t, int64_t, float, const void *, int64_t, const void *,
                 int64_t, float, void *, int64_t);
    int (*igemm)(char, char, char, int64_t, int64_t, int64_t, float, const void *, int64_t, int8_t,
                 const void *, int64_t, int8_t, float, void *, int64_t, const int32_t *);
} dnnl;

static const char *open_onednn(const char *library, int threads)
{
    static char text[40];
    void *handle = load(library, "OMP_NUM_THREADS", threads);
    dnnl.sgemm = find(handle, "dnnl_sgemm");
    dnnl.igemm = find(handle, "dnnl_gemm_s8s8s32");
    const int *(*version)(void) = find(handle, "dnnl_version");
    snprintf(text, sizeof text, "%d.%d.%d", version()[0], version()[1], version()[2]);
    return text;
}

static bool onednn_takes(const Problem *p)
{
    return p->kind == KIND_F32 || p->kind == KIND_I8;
}

static void onednn_multiply(const Problem *p)
{
    char a = p->transposes_left ? 'T' : 'N', b = p->transposes_right ? 'T' : 'N';
    int status =
        p->kind == KIND_F32
            ? dnnl.sgemm(a, b, p->rows, p->columns, p->depth, 1, p->left, left_pitch(p), p->right,
                         right_pitch(p), 0, p->result, p->columns)
            : dnnl.igemm(a, b, 'F', p->rows, p->columns, p->depth, 1, p->left, left_pitch(p), 0,
                         p->right, right_pitch(p), 0, 0, p->result, p->columns, &(int32_t){0});
    if (status != 0)
        die("oneDNN", "a product failed");
}

const Contender onednn_contender = {"oneDNN", open_onednn, onednn_takes, onednn_multiply, NULL};
