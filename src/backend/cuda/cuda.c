/* The CUDA back end: opening and closing a device, and the table of functions. */
#include "backend/cuda/device.h"
#include "backend/cuda/target.h"
#include "base/arith.h"

enum { MOST_HELPERS = 16 };

/* Non-blocking, so that it never waits for other code's work on the default stream. */
Status cuda_open_stream(const Device *device, CUstream *stream, Error *error)
{
    return cuda_check(device, device->cu.cuStreamCreate(stream, CU_STREAM_NON_BLOCKING),
                      "make a stream", error);
}

Status cuda_open_event(const Device *device, CUevent *event, Error *error)
{
    return cuda_check(device, device->cu.cuEventCreate(event, CU_EVENT_DISABLE_TIMING),
                      "make an event", error);
}

void cuda_close_stream(const Device *device, CUstream stream)
{
    if (!stream)
        return;
    device->cu.cuStreamSynchronize(stream);
    device->cu.cuStreamDestroy(stream);
}

void cuda_close_event(const Device *device, CUevent event)
{
    if (event)
        device->cu.cuEventDestroy(event);
}

Status cuda_finish(Device *device, Error *error)
{
    TRY(cuda_enter(device, error));
    CUresult result = device->cu.cuStreamSynchronize(device->work);
    return cuda_leave(device, cuda_check(device, result, "finish its work", error));
}

/* At the end of a process the driver may already be gone, and its objects with it. */
static void cuda_close(Device *device)
{
    if (device->context && cuda_enter(device, &(Error){0}) == OK) {
        cuda_close_stream(device, device->work);
        cuda_close_stream(device, device->graphs.stream);
        cuda_close_blas(device);
        cuda_close_staging(device);
        cuda_close_memory(device);
        cuda_leave(device, OK);
    }
    if (device->context)
        device->cu.cuDevicePrimaryCtxRelease(device->facts.id);
    thread_pool_destroy(device->helpers);
    kernel_cache_finish(&device->kernels);
    pthread_mutex_destroy(&device->staging.lock);
    pthread_mutex_destroy(&device->graphs.lock);
    deallocate(device->options.allocator, device->blas);
    deallocate(device->options.allocator, device->nvrtc);
    deallocate(device->options.allocator, device);
}

static Status open_parts(Device *device, Error *error)
{
    TRY(cuda_open_stream(device, &device->work, error));
    TRY(cuda_open_graphs(device, error));
    TRY(cuda_open_staging(device, error));
    TRY(cuda_open_blas(device, error));
    return cuda_open_memory(device, error);
}

/* Programs are scheduled once, for the limits of the first device. */
static Status check_kind(const Device *device, Error *error)
{
    const CudaFacts *own = &device->facts;
    const CudaFacts *first = device->options.first ? &device->options.first->facts : own;
    if (device->options.index >= MOST_CUDA_DEVICES)
        return fail(error, ERR_INVALID, "PLAIT_DEVICES: Plait uses at most %d GPUs in a process",
                    MOST_CUDA_DEVICES);
    if (own->capability != first->capability)
        return fail(error, ERR_INVALID,
                    "PLAIT_DEVICES: the GPUs are of different kinds, %s and %s; choose among them "
                    "with CUDA_VISIBLE_DEVICES",
                    first->name, own->name);
    return OK;
}

static Status connect_to(Device *device, Error *error)
{
    const DeviceOptions *options = &device->options;
    TRY(driver_open(&device->cu, error));
    TRY(driver_describe(&device->cu, options->index, &device->facts, error));
    TRY(check_kind(device, error));
    TRY(cuda_open_compiler(device, error));
    int helpers = (int)min_i64(max_i64(options->compiler_jobs, 1), MOST_HELPERS);
    TRY(thread_pool_create(options->allocator, helpers, &device->helpers, error));
    CUcontext context;
    TRY(cuda_check(device, device->cu.cuDevicePrimaryCtxRetain(&context, device->facts.id),
                   "open the device", error));
    device->context = context;
    TRY(cuda_enter(device, error));
    TRY(cuda_leave(device, open_parts(device, error)));
    (options->first ? options->first : device)->siblings[options->index] = device;
    return OK;
}

static Status cuda_open(const DeviceOptions *options, Device **result, Error *error)
{
    Device *device = allocate_zeroed(options->allocator, 1, sizeof *device);
    if (!device)
        return fail(error, ERR_NO_MEMORY, "out of memory opening a device");
    device->options = *options;
    pthread_mutex_init(&device->staging.lock, NULL);
    pthread_mutex_init(&device->graphs.lock, NULL);
    kernel_cache_init(&device->kernels, options, cuda_kernel_maker(device));
    Status status = connect_to(device, error);
    if (status == OK)
        *result = device;
    else
        cuda_close(device);
    return status;
}

static const char *cuda_caveat(const Device *device)
{
    return device->blas ? NULL : device->blas_failure.message;
}

static void cuda_describe(const Device *device, Text *text)
{
    int version = 0;
    device->cu.cuDriverGetVersion(&version);
    text_printf(text, "%s, %d processors, driver %d", device->facts.name,
                device->facts.limits.processors, version);
}

static void cuda_unload(Device *device, LoadedKernel *const *code, int count)
{
    kernel_cache_unload(&device->kernels, code, count);
}

static KernelCounts cuda_count_kernels(Device *device)
{
    return kernel_cache_counts(&device->kernels);
}

const Backend cuda_backend = {
    .name = "cuda",
    .typical_target = &typical_cuda_target,
    .typical_library = &typical_cuda_library,
    .find_target = cuda_find_target,
    .open = cuda_open,
    .close = cuda_close,
    .caveat = cuda_caveat,
    .describe = cuda_describe,
    .allocate = cuda_allocate,
    .release = cuda_release,
    .write = cuda_write,
    .read = cuda_read,
    .copy = cuda_copy,
    .load = cuda_load,
    .unload = cuda_unload,
    .count_kernels = cuda_count_kernels,
    .launch = cuda_launch,
    .finish = cuda_finish,
    .replay = cuda_replay,
    .forget = cuda_forget,
    .matmul_library = cuda_matmul_library,
};
