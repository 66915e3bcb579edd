/* Getting kernels from the disk cache or NVRTC. They are compiled to cubins, so that the driver
 * need not be as new as the toolkit, and in batches, several at once. */
#include "backend/cuda/device.h"

#include "base/arith.h"

#include <nvrtc.h>
#include <stdio.h>
#include <string.h>

enum { MOST_KERNELS_PER_BATCH = 24, CYCLES_PER_BATCH = 1 << 28 };

/* clang-format off */
#define NVRTC_CALLS(X) \
    X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcCreateProgram) X(nvrtcDestroyProgram) \
    X(nvrtcCompileProgram) X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) \
    X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN)
/* clang-format on */

typedef struct Nvrtc {
    NVRTC_CALLS(DECLARE_CALL)
    int major, minor;
    char architecture[40]; /* an option */
    Digest identity;
} Nvrtc;

#define LOCATE(name) LOCATE_CALL(Nvrtc, name)
static const LibraryCall calls[] = {NVRTC_CALLS(LOCATE)};

Status cuda_open_compiler(Device *device, Error *error)
{
    Nvrtc *nvrtc = device->nvrtc = allocate_zeroed(device->options.allocator, 1, sizeof *nvrtc);
    if (!nvrtc)
        return fail(error, ERR_NO_MEMORY, "out of memory opening a device");
    const Library library = {"CUDA's compiler, NVRTC,", "libnvrtc", CUDA_MAJOR, calls,
                             COUNT_OF(calls)};
    TRY(library_load(&library, nvrtc, error));
    nvrtc->nvrtcVersion(&nvrtc->major, &nvrtc->minor);
    snprintf(nvrtc->architecture, sizeof nvrtc->architecture, "--gpu-architecture=sm_%d",
             device->facts.capability);
    char identity[80];
    snprintf(identity, sizeof identity, "NVRTC %d.%d %s", nvrtc->major, nvrtc->minor,
             nvrtc->architecture);
    nvrtc->identity = digest_bytes(identity, strlen(identity));
    return OK;
}

/* It is unloaded with the last of its kernels. */
typedef struct CudaModule {
    CUmodule handle;
    atomic_int references;
} CudaModule;

static void release_module(const Device *device, CudaModule *module)
{
    if (!module || --module->references)
        return;
    if (module->handle && cuda_enter(device, &(Error){0}) == OK) {
        device->cu.cuModuleUnload(module->handle);
        cuda_leave(device, OK);
    }
    deallocate(device->options.allocator, module);
}

typedef struct Batch {
    KernelBatch kernels;
    nvrtcProgram program;
    nvrtcResult result;
} Batch;

typedef struct Build {
    Device *device;
    KernelLoad *load;
    VEC(Batch) batches;
    CudaModule *module; /* the one in hand */
} Build;

static Status open_cubin(void *context, Binary cubin)
{
    Build *build = context;
    const Device *device = build->device;
    release_module(device, build->module);
    build->module = allocate_zeroed(device->options.allocator, 1, sizeof *build->module);
    if (!build->module)
        return fail(build->load->error, ERR_NO_MEMORY, "out of memory loading kernels");
    build->module->references = 1;
    CUmodule handle;
    TRY(cuda_check(device, device->cu.cuModuleLoadData(&handle, cubin.bytes), "load kernels",
                   build->load->error));
    build->module->handle = handle;
    return OK;
}

static Status add_kernel(void *context, Wanted wanted, KernelOrigin origin)
{
    const Build *build = context;
    CUfunction function;
    CUresult result = build->device->cu.cuModuleGetFunction(&function, build->module->handle,
                                                            wanted.source->symbol);
    TRY(cuda_check(build->device, result, "load a kernel", build->load->error));
    build->module->references++;
    return kernel_add(build->load, wanted, (KernelHandles){function, build->module}, origin);
}

static void compile_batches(const void *context, int thread, int64_t begin, int64_t end)
{
    (void)thread;
    const Build *build = context;
    const Nvrtc *nvrtc = build->device->nvrtc;
    const char *options[CUDA_FLAG_COUNT + 1] = {nvrtc->architecture};
    memcpy(options + 1, emit_cuda_flags, sizeof emit_cuda_flags);
    for (Batch *batch = build->batches.items + begin; batch < build->batches.items + end; batch++) {
        batch->result = nvrtc->nvrtcCreateProgram(&batch->program, batch->kernels.source,
                                                  "plait.cu", 0, NULL, NULL);
        if (batch->result == NVRTC_SUCCESS)
            batch->result = nvrtc->nvrtcCompileProgram(batch->program, COUNT_OF(options), options);
    }
}

static Status fail_to_compile(const Build *build, const Batch *batch, nvrtcResult result)
{
    const Nvrtc *nvrtc = build->device->nvrtc;
    Error *error = build->load->error;
    size_t size = 0;
    if (batch->program)
        nvrtc->nvrtcGetProgramLogSize(batch->program, &size);
    char *log = NEW_ARRAY(build->load->arena, char, size + 1);
    if (size)
        nvrtc->nvrtcGetProgramLog(batch->program, log);
    if (result == NVRTC_ERROR_INVALID_OPTION)
        return fail(error, ERR_UNSUPPORTED, "NVRTC %d.%d is too old for %s: %.400s", nvrtc->major,
                    nvrtc->minor, build->device->facts.name, log);
    return fail(error, result == NVRTC_ERROR_OUT_OF_MEMORY ? ERR_NO_MEMORY : ERR_SYSTEM,
                "NVRTC could not compile kernels (%s)\n%.800s", nvrtc->nvrtcGetErrorString(result),
                log);
}

static Status add_batch(Build *build, const Batch *batch)
{
    const Nvrtc *nvrtc = build->device->nvrtc;
    size_t size = 0;
    nvrtcResult result =
        batch->result ? batch->result : nvrtc->nvrtcGetCUBINSize(batch->program, &size);
    char *cubin = NEW_ARRAY(build->load->arena, char, size);
    result = result ? result : nvrtc->nvrtcGetCUBIN(batch->program, cubin);
    if (result)
        return fail_to_compile(build, batch, result);
    TRY(open_cubin(build, (Binary){cubin, size}));
    for (int at = 0; at < batch->kernels.count; at++)
        TRY(add_kernel(build, batch->kernels.wanted[at], FROM_COMPILER));
    disk_cache_write(&build->load->disk, (Binary){cubin, size}, batch->kernels.keys,
                     batch->kernels.count);
    return OK;
}

static Status load_missing(void *context)
{
    Build *build = context;
    const Device *device = build->device;
    KernelLoad *load = build->load;
    kernels_from_disk(load, device->nvrtc->identity, (BinaryLoader){open_cubin, add_kernel, build});
    WantedList rest = kernels_wanted(load);
    int each = (int)min_i64(ceil_div(rest.count, max_i64(device->options.compiler_jobs, 1)),
                            MOST_KERNELS_PER_BATCH);
    for (int first = 0; first < rest.count; first += each)
        vec_push(load->arena, &build->batches,
                 (Batch){.kernels = kernel_batch(load, device->nvrtc->identity,
                                                 &device->options.target, rest.items + first,
                                                 (int)min_i64(each, rest.count - first))});
    thread_pool_run(device->helpers, build->batches.count,
                    (int64_t)build->batches.count * CYCLES_PER_BATCH, compile_batches, build);
    FOR_EACH (batch, build->batches)
        TRY(add_batch(build, &batch));
    return OK;
}

static Status make_kernels(void *context, KernelLoad *load)
{
    Build build = {.device = context, .load = load};
    Status status = arena_guard(load->arena, load->error, load_missing, &build);
    release_module(build.device, build.module);
    FOR_EACH (batch, build.batches)
        if (batch.program)
            build.device->nvrtc->nvrtcDestroyProgram(&batch.program);
    return status;
}

static void close_kernel(void *context, KernelHandles handles)
{
    release_module(context, handles.library);
}

KernelMaker cuda_kernel_maker(Device *device)
{
    return (KernelMaker){make_kernels, close_kernel, device};
}
