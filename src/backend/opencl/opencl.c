/* The OpenCL back end: opening and closing a device, and the table of functions. */
#include "backend/opencl/device.h"

static void opencl_close(Device *device)
{
    if (device->queue) {
        opencl_finish(device, &(Error){0});
        device->cl.ReleaseCommandQueue(device->queue);
    }
    if (device->context)
        device->cl.ReleaseContext(device->context);
    thread_pool_destroy(device->packer);
    kernel_cache_finish(&device->kernels);
    pthread_mutex_destroy(&device->buffers.lock);
    pthread_mutex_destroy(&device->queue_lock);
    deallocate(device->options.allocator, device->buffers.entries);
    deallocate(device->options.allocator, device);
}

static Status connect_to(Device *device, Error *error)
{
    const OpenCl *cl = &device->cl;
    const DeviceOptions *options = &device->options;
    TRY(opencl_load(&device->cl, error));
    TRY(opencl_find_device(cl, options->index, &device->facts, error));
    const intptr_t properties[] = {OPENCL_CONTEXT_PLATFORM, (intptr_t)device->facts.platform, 0};
    int32_t code = 0;
    device->context = cl->CreateContext(properties, 1, &device->facts.id, NULL, NULL, &code);
    TRY(opencl_check(code, "open the device", error));
    device->queue = cl->CreateCommandQueue(device->context, device->facts.id, 0, &code);
    TRY(opencl_check(code, "make a queue", error));
    TRY(thread_pool_create(options->allocator, 1, &device->packer, error));
    (options->first ? options->first : device)->siblings[options->index] = device;
    return OK;
}

static Status opencl_open(const DeviceOptions *options, Device **result, Error *error)
{
    Device *device = allocate_zeroed(options->allocator, 1, sizeof *device);
    if (!device)
        return fail(error, ERR_NO_MEMORY, "out of memory opening a device");
    device->options = *options;
    pthread_mutex_init(&device->buffers.lock, NULL);
    pthread_mutex_init(&device->queue_lock, NULL);
    kernel_cache_init(&device->kernels, options, opencl_kernel_maker(device));
    Status status = connect_to(device, error);
    if (status == OK)
        *result = device;
    else
        opencl_close(device);
    return status;
}

#define FLUSHES "treats subnormal f32 numbers as zero"
#define ROUNDS "may be off by 3 units in the last place in f32 division and square roots"
#define CAVEAT(fault) "This OpenCL device " fault ", so results can differ from the CPU's."

static void opencl_describe(const Device *device, Text *text)
{
    text_printf(text, "%s %s", device->facts.name, device->facts.identity.hex);
}

static const char *opencl_caveat(const Device *device)
{
    if (device->facts.keeps_subnormals)
        return device->facts.divides_exactly ? NULL : CAVEAT(ROUNDS);
    return device->facts.divides_exactly ? CAVEAT(FLUSHES) : CAVEAT(FLUSHES " and " ROUNDS);
}

static Status opencl_load_kernels(Device *device, const ProgramKernel *kernels, int count,
                                  LoadedKernel **code, Cancellation cancellation, Error *error)
{
    return kernel_cache_load(&device->kernels, kernels, count, code, cancellation, error);
}

static void opencl_unload(Device *device, LoadedKernel *const *code, int count)
{
    kernel_cache_unload(&device->kernels, code, count);
}

static KernelCounts opencl_count_kernels(Device *device)
{
    return kernel_cache_counts(&device->kernels);
}

const Backend opencl_backend = {
    .name = "opencl",
    .typical_target = &typical_opencl_target,
    .find_target = opencl_find_target,
    .open = opencl_open,
    .close = opencl_close,
    .caveat = opencl_caveat,
    .describe = opencl_describe,
    .allocate = opencl_allocate,
    .release = opencl_release,
    .write = opencl_write,
    .read = opencl_read,
    .copy = opencl_copy,
    .load = opencl_load_kernels,
    .unload = opencl_unload,
    .count_kernels = opencl_count_kernels,
    .launch = opencl_launch,
    .finish = opencl_finish,
};
