#include "backend/cuda/target.h"

#include "base/arith.h"

const Target typical_cuda_target = {
    .isa = ISA_CUDA,
    .vector_bytes = 16,
    .vector_registers = 64,
    .has_fma = true,
    .l1_bytes = 128 << 10,
    .l2_bytes = 50 << 20,
    .l3_bytes = 50 << 20,
    .gpu = {.processors = 132,
            .warp = 32,
            .block_threads = 1024,
            .threads = {1024, 1024, 64},
            .blocks = {INT32_MAX, 65535, 65535},
            .shared_bytes = 227 << 10,
            .least_library_volume = 1 << 20,
            .has_f64 = true,
            .has_exchange = true},
};

bool cuda_library_suits(const MatmulDescriptor *d)
{
    Element operand = d->left.element;
    bool is_half = operand == ELEMENT_F16 || operand == ELEMENT_BF16;
    bool has_types = (is_half || operand == ELEMENT_F32 || operand == ELEMENT_F64) &&
                     d->right.element == operand &&
                     d->accumulator == (is_half ? ELEMENT_F32 : operand) &&
                     (d->result == operand || d->result == d->accumulator);
    int64_t longest = max_i64(max_i64(max_i64(d->batch, d->depth), max_i64(d->rows, d->columns)),
                              max_i64(d->left.pitch, d->right.pitch));
    return has_types && longest <= INT32_MAX &&
           d->batch * d->rows * d->columns * d->depth >=
               typical_cuda_target.gpu.least_library_volume;
}

static Status propose(void *handle, const MatmulDescriptor *descriptor,
                      LibraryAlgorithm *algorithms, int *count, Error *error)
{
    (void)handle, (void)error;
    *algorithms = (LibraryAlgorithm){0};
    *count = cuda_library_suits(descriptor);
    return OK;
}

static Status prepare(void *handle, const MatmulDescriptor *descriptor,
                      const LibraryAlgorithm *algorithm, void **prepared, Error *error)
{
    (void)descriptor, (void)algorithm, (void)error;
    *prepared = handle;
    return OK;
}

static void discard(void *handle, void *prepared)
{
    (void)handle, (void)prepared;
}

static Status refuse(void *handle, const void *prepared, const MatmulCall *call, Error *error)
{
    (void)handle, (void)prepared, (void)call;
    return fail(error, ERR_UNSUPPORTED, "this client only explains programs, and has no cuBLASLt");
}

const MatmulLibrary typical_cuda_library = {.name = "cuBLASLt",
                                            .propose = propose,
                                            .prepare = prepare,
                                            .discard = discard,
                                            .multiply = refuse};
