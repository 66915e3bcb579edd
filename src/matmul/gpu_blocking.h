/* The parameters of a contraction generated for a GPU. */
#ifndef PLAIT_MATMUL_GPU_BLOCKING_H
#define PLAIT_MATMUL_GPU_BLOCKING_H

#include "ir/target.h"
#include "matmul/descriptor.h"

typedef struct GpuBlocking {
    int tile_rows, tile_columns;     /* one thread's sums */
    int thread_rows, thread_columns; /* one block's threads */
    int depth;                       /* of the operands' tiles in shared memory */
    int depth_steps;                 /* such tiles in one chain of additions */
    bool spreads_depth;              /* each chain has a block of its own */
} GpuBlocking;

/* A pure function of its arguments. */
GpuBlocking choose_gpu_blocking(const MatmulDescriptor *descriptor, const Target *target);

#endif
