/* What needs no toolkit, so that any build can explain a program for CUDA. */
#ifndef PLAIT_BACKEND_CUDA_TARGET_H
#define PLAIT_BACKEND_CUDA_TARGET_H

#include "base/status.h"
#include "ir/target.h"
#include "matmul/library.h"

extern const Target typical_cuda_target; /* an H100 */
extern const MatmulLibrary typical_cuda_library;

/* Whether cuBLASLt has the product's types, and would beat a generated kernel. */
bool cuda_library_suits(const MatmulDescriptor *d);

#endif
