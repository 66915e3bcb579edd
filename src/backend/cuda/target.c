#include "backend/cuda/target.h"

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
