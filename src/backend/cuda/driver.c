#include "backend/cuda/driver.h"

#include "backend/cuda/target.h"
#include "base/vec.h"

#include <string.h>

enum { LEAST_CAPABILITY = 80 };

#define LOCATE(name) LOCATE_CALL(Driver, name)
static const LibraryCall calls[] = {DRIVER_CALLS(LOCATE)};

Status driver_check(const Driver *cu, CUresult result, const char *action, Error *error)
{
    if (result == CUDA_SUCCESS)
        return OK;
    const char *name = NULL, *meaning = NULL;
    cu->cuGetErrorName(result, &name);
    cu->cuGetErrorString(result, &meaning);
    return fail(error, result == CUDA_ERROR_OUT_OF_MEMORY ? ERR_NO_MEMORY : ERR_SYSTEM,
                "CUDA could not %s: %s (%s)", action, meaning ? meaning : "unknown error",
                name ? name : "no name");
}

Status driver_open(Driver *cu, Error *error)
{
    TRY(library_load(&(Library){"NVIDIA's driver", "libcuda", 1, calls, COUNT_OF(calls)}, cu,
                     error));
    /* A cubin loads on any driver of its toolkit's major version, or a later one. */
    int version = 0;
    if (cu->cuDriverGetVersion(&version) == CUDA_SUCCESS && version / 1000 < CUDA_MAJOR)
        return fail(error, ERR_UNSUPPORTED,
                    "NVIDIA's driver is too old: it is for CUDA %d.%d, and this Plait was built "
                    "for CUDA %d",
                    version / 1000, version % 1000 / 10, CUDA_MAJOR);
    CUresult result = cu->cuInit(0);
    if (result == CUDA_ERROR_NO_DEVICE)
        return fail(error, ERR_UNSUPPORTED,
                    "there is no NVIDIA GPU here, or CUDA_VISIBLE_DEVICES hides them all");
    if (result == CUDA_ERROR_STUB_LIBRARY)
        return fail(error, ERR_UNSUPPORTED,
                    "NVIDIA's driver is not installed: libcuda.so.1 is only the toolkit's stub");
    if (driver_check(cu, result, "start", error) != OK)
        return error->status = ERR_UNSUPPORTED;
    return OK;
}

typedef struct Inquiry {
    const Driver *cu;
    CUdevice id;
    CUresult result; /* the first failure */
} Inquiry;

static int ask(Inquiry *inquiry, CUdevice_attribute attribute)
{
    int value = 0;
    if (inquiry->result == CUDA_SUCCESS)
        inquiry->result = inquiry->cu->cuDeviceGetAttribute(&value, attribute, inquiry->id);
    return value;
}

static GpuLimits ask_limits(Inquiry *q)
{
    GpuLimits limits = typical_cuda_target.gpu;
    limits.processors = ask(q, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    limits.block_threads = ask(q, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    limits.shared_bytes = ask(q, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    limits.has_grid_barriers = ask(q, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH);
    for (int axis = 0; axis < 3; axis++) {
        limits.threads[axis] = ask(q, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis);
        limits.blocks[axis] = ask(q, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis);
    }
    return limits;
}

Status driver_describe(const Driver *cu, int ordinal, CudaFacts *facts, Error *error)
{
    int count = 0;
    TRY(driver_check(cu, cu->cuDeviceGetCount(&count), "count the devices", error));
    if (ordinal >= count)
        return fail(error, ordinal ? ERR_INVALID : ERR_UNSUPPORTED,
                    "PLAIT_DEVICES: CUDA has only %d GPU%s here", count, count == 1 ? "" : "s");
    *facts = (CudaFacts){0};
    TRY(driver_check(cu, cu->cuDeviceGet(&facts->id, ordinal), "find the device", error));
    Inquiry q = {cu, facts->id, cu->cuDeviceGetName(facts->name, sizeof facts->name, facts->id)};
    facts->capability = 10 * ask(&q, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    facts->capability += ask(&q, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    facts->cache_bytes = ask(&q, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
    facts->limits = ask_limits(&q);
    bool has_pools = ask(&q, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED);
    TRY(driver_check(cu, q.result, "describe the device", error));
    if (facts->capability < LEAST_CAPABILITY)
        return fail(error, ERR_UNSUPPORTED,
                    "%s has compute capability %d.%d, and Plait needs 8.0 or later", facts->name,
                    facts->capability / 10, facts->capability % 10);
    if (!has_pools)
        return fail(error, ERR_UNSUPPORTED, "%s has no stream-ordered memory pools", facts->name);
    return OK;
}

Status cuda_find_target(const char *isa, Target *target, Error *error)
{
    if (isa && strcmp(isa, "cooperative") != 0)
        return fail(error, ERR_INVALID, "for CUDA, PLAIT_ISA can only be cooperative, not '%s'",
                    isa);
    Driver cu;
    CudaFacts facts;
    TRY(driver_open(&cu, error));
    TRY(driver_describe(&cu, 0, &facts, error));
    if (isa && !facts.limits.has_grid_barriers)
        return fail(error, ERR_INVALID, "PLAIT_ISA: %s has no cooperative launches", facts.name);
    *target = typical_cuda_target;
    target->l2_bytes = target->l3_bytes = facts.cache_bytes;
    target->gpu = facts.limits;
    target->gpu.has_grid_barriers = isa != NULL;
    return OK;
}
