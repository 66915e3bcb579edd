/* The CPU back end: host memory, and kernels as C functions that a thread pool calls. */
#include "backend/backend.h"
#include "backend/cpu/copy.h"
#include "backend/cpu/loader.h"
#include "backend/cpu/target.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

enum {
    PAGE_BYTES = 4096,
    HUGE_PAGE_BYTES = 2 << 20,
    LEAST_STAGGERED_BYTES = 32 << 10,
    /* Cache lines; near the golden section of a page, so that any few neighbours are far apart. */
    STAGGER_STEP = 39,
};

struct Device {
    const Allocator *allocator;
    ThreadPool *threads;
    atomic_uint staggered_count;
    CpuLoader loader;
    KernelCache kernels;
};

static void cpu_close(Device *device)
{
    thread_pool_destroy(device->threads);
    kernel_cache_finish(&device->kernels);
    deallocate(device->allocator, device);
}

static Status cpu_open(const DeviceOptions *options, Device **result, Error *error)
{
    Device *device = allocate_zeroed(options->allocator, 1, sizeof *device);
    if (!device)
        return fail(error, ERR_NO_MEMORY, "out of memory opening a device");
    device->allocator = options->allocator;
    device->loader.options = *options;
    kernel_cache_init(&device->kernels, options, cpu_kernel_maker(&device->loader));
    Status status =
        thread_pool_create(options->allocator, options->threads, &device->threads, error);
    if (status == OK)
        *result = device;
    else
        cpu_close(device);
    return status;
}

static void cpu_after_fork(Device *device)
{
    thread_pool_after_fork(device->threads);
    kernel_cache_after_fork(&device->kernels);
}

static void cpu_describe(const Device *device, Text *text)
{
    (void)device;
    cpu_write_model(text);
}

/* Large arrays start at different places in a page. Otherwise a kernel that walks several in step
 * would crowd them into the same cache sets, and its loads would falsely depend on its stores. */
static Memory cpu_allocate(Device *device, int64_t bytes)
{
    size_t size = (size_t)bytes, alignment = BUFFER_ALIGNMENT, offset = 0;
    if (size >= LEAST_STAGGERED_BYTES) {
        size_t turn = atomic_fetch_add(&device->staggered_count, 1);
        offset = turn * STAGGER_STEP * BUFFER_ALIGNMENT % PAGE_BYTES;
        alignment = size >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : PAGE_BYTES;
    }
    char *allocation = allocate_aligned(device->allocator, size + offset, alignment);
    if (!allocation)
        return (Memory){0};
    if (size >= HUGE_PAGE_BYTES)
        madvise(allocation, size / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    return (Memory){allocation + offset, allocation};
}

static void cpu_release(Device *device, Memory memory)
{
    deallocate(device->allocator, memory.allocation);
}

static Status cpu_write(Device *device, void *address, const HostArray *source, Error *error)
{
    (void)error;
    copy_array(device->threads, address, source);
    return OK;
}

static Status cpu_copy(Device *device, void *to, const void *from, int64_t bytes, Error *error)
{
    (void)error;
    copy_bytes(device->threads, to, from, bytes);
    return OK;
}

static Status cpu_load(Device *device, const ProgramKernel *kernels, int count, LoadedKernel **code,
                       Cancellation cancellation, Error *error)
{
    return kernel_cache_load(&device->kernels, kernels, count, code, cancellation, error);
}

static void cpu_unload(Device *device, LoadedKernel *const *code, int count)
{
    kernel_cache_unload(&device->kernels, code, count);
}

static KernelCounts cpu_count_kernels(Device *device)
{
    return kernel_cache_counts(&device->kernels);
}

static inline void run_tasks(const void *context, int thread, int64_t begin, int64_t end)
{
    const Launch *launch = context;
    KernelFunction *function;
    memcpy(&function, &launch->code->handles.entry, sizeof function);
    void *const *arguments = launch->arguments;
    char *scratch = launch->scratch + thread * launch->scratch_stride;
    for (int64_t task = begin; task < end; task++)
        function(arguments, scratch, task);
}

static void run_launches(const void *context, int thread, int64_t begin, int64_t end)
{
    const Launch *launches = context;
    for (int64_t at = begin; at < end; at++)
        run_tasks(&launches[at], thread, 0, launches[at].kernel->task_count);
}

static void cpu_launch_abreast(Device *device, const Launch *launches, int count)
{
    int64_t work = 0;
    for (int at = 0; at < count; at++)
        work += launches[at].kernel->work;
    thread_pool_run(device->threads, count, work, run_launches, launches);
}

static Status cpu_launch(Device *device, const Launch *launch, Error *error)
{
    (void)error;
    const ProgramKernel *kernel = launch->kernel;
    if (kernel->work < 2 * CYCLES_PER_THREAD)
        run_tasks(launch, 0, 0, kernel->task_count);
    else
        thread_pool_run(device->threads, kernel->task_count, kernel->work, run_tasks, launch);
    return OK;
}

static ThreadPool *cpu_host_threads(Device *device)
{
    return device->threads;
}

const Backend cpu_backend = {
    .name = "cpu",
    .has_host_memory = true,
    .shares_kernels = true,
    .find_target = cpu_find_target,
    .open = cpu_open,
    .close = cpu_close,
    .after_fork = cpu_after_fork,
    .describe = cpu_describe,
    .allocate = cpu_allocate,
    .release = cpu_release,
    .write = cpu_write,
    .read = cpu_copy,
    .copy = cpu_copy,
    .load = cpu_load,
    .unload = cpu_unload,
    .count_kernels = cpu_count_kernels,
    .launch = cpu_launch,
    .launch_abreast = cpu_launch_abreast,
    .host_threads = cpu_host_threads,
};
