/* The part of CUDA's driver API that Plait calls, and what it says of a device. */
#ifndef PLAIT_BACKEND_CUDA_DRIVER_H
#define PLAIT_BACKEND_CUDA_DRIVER_H

#include "backend/cuda/library.h"
#include "ir/target.h"

#include <cuda.h>

enum { CUDA_MAJOR = CUDA_VERSION / 1000 };

/* clang-format off */
#define DRIVER_CALLS(X) \
    X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) X(cuGetErrorString) \
    X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetAttribute) \
    X(cuDeviceCanAccessPeer) X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease) \
    X(cuCtxPushCurrent) X(cuCtxPopCurrent) \
    X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize) X(cuStreamQuery) \
    X(cuStreamWaitEvent) \
    X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventQuery) X(cuEventSynchronize) \
    X(cuMemPoolCreate) X(cuMemPoolDestroy) X(cuMemPoolSetAccess) X(cuMemAllocFromPoolAsync) \
    X(cuMemFreeAsync) X(cuMemHostAlloc) X(cuMemFreeHost) X(cuPointerGetAttribute) \
    X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) X(cuMemcpyDtoDAsync) X(cuMemcpyPeerAsync) \
    X(cuMemsetD8Async) \
    X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuFuncSetAttribute) \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor) X(cuLaunchKernel) X(cuLaunchCooperativeKernel) \
    X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuGraphInstantiateWithFlags) \
    X(cuGraphDestroy) X(cuGraphExecDestroy) X(cuGraphLaunch)
/* clang-format on */

typedef struct Driver {
    DRIVER_CALLS(DECLARE_CALL)
} Driver;

/* Loads and initializes it. */
Status driver_open(Driver *cu, Error *error);

/* `action` completes "CUDA could not". */
Status driver_check(const Driver *cu, CUresult result, const char *action, Error *error);

typedef struct CudaFacts {
    CUdevice id;
    char name[256];
    int capability; /* 90 for 9.0 */
    GpuLimits limits;
    int cache_bytes;
} CudaFacts;

Status driver_describe(const Driver *cu, int ordinal, CudaFacts *facts, Error *error);

/* As Backend's. `isa` may be `cooperative`, which lets blocks wait for each other. */
Status cuda_find_target(const char *isa, Target *target, Error *error);

#endif
