/* Getting kernels from the disk cache or the driver's compiler. Starting that compiler costs more
 * than most kernels do, so each program holds a batch of them. */
#include "backend/opencl/device.h"

#include "base/arith.h"

#include <string.h>

enum { KERNELS_PER_BATCH = 48 };

typedef struct Build {
    Device *device;
    KernelLoad *load;
    const char *flags;
    Digest maker;
    ClProgram program; /* the one in hand; its kernels keep it alive after that */
} Build;

static void drop_program(Build *build)
{
    if (build->program)
        build->device->cl.ReleaseProgram(build->program);
    build->program = NULL;
}

static int32_t build_program(const Build *build)
{
    const Device *device = build->device;
    return device->cl.BuildProgram(build->program, 1, &device->facts.id, build->flags, NULL, NULL);
}

static Status add_kernel(void *context, Wanted wanted, KernelOrigin origin)
{
    const Build *build = context;
    int32_t code = 0;
    ClKernel kernel = build->device->cl.CreateKernel(build->program, wanted.source->symbol, &code);
    TRY(opencl_check(code, "make a kernel", build->load->error));
    return kernel_add(build->load, wanted, (KernelHandles){.entry = kernel}, origin);
}

static Status open_binary(void *context, Binary binary)
{
    Build *build = context;
    const Device *device = build->device;
    const unsigned char *bytes = binary.bytes;
    drop_program(build);
    build->program = device->cl.CreateProgramWithBinary(device->context, 1, &device->facts.id,
                                                        &binary.size, &bytes, NULL, &(int32_t){0});
    return build->program && !build_program(build) ? OK : ERR_SYSTEM;
}

static Status fail_to_build(const Build *build, int32_t code)
{
    const Device *device = build->device;
    Error cause;
    Status status = opencl_check(code, "build kernels", &cause);
    size_t size = 0;
    device->cl.GetProgramBuildInfo(build->program, device->facts.id, OPENCL_PROGRAM_BUILD_LOG, 0,
                                   NULL, &size);
    char *log = NEW_ARRAY(build->load->arena, char, size + 1);
    device->cl.GetProgramBuildInfo(build->program, device->facts.id, OPENCL_PROGRAM_BUILD_LOG, size,
                                   log, NULL);
    return fail(build->load->error, status, "%.200s: %.700s", cause.message, log);
}

static void store_binary(const Build *build, const Digest *keys, int count)
{
    const OpenCl *cl = &build->device->cl;
    size_t size = 0;
    if (!build->load->disk.folder ||
        cl->GetProgramInfo(build->program, OPENCL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL) ||
        !size)
        return;
    char *bytes = NEW_ARRAY(build->load->arena, char, size);
    if (!cl->GetProgramInfo(build->program, OPENCL_PROGRAM_BINARIES, sizeof bytes, &bytes, NULL))
        disk_cache_write(&build->load->disk, (Binary){bytes, size}, keys, count);
}

static Status compile_batch(Build *build, const Wanted *wanted, int count)
{
    const Device *device = build->device;
    KernelBatch batch =
        kernel_batch(build->load, build->maker, &device->options.target, wanted, count);
    int32_t code = 0;
    drop_program(build);
    build->program =
        device->cl.CreateProgramWithSource(device->context, 1, &batch.source, NULL, &code);
    TRY(opencl_check(code, "take the kernels' source", build->load->error));
    code = build_program(build);
    if (code)
        return fail_to_build(build, code);
    for (int at = 0; at < count; at++)
        TRY(add_kernel(build, wanted[at], FROM_COMPILER));
    store_binary(build, batch.keys, count);
    return OK;
}

static Status load_missing(void *context)
{
    Build *build = context;
    const char *maker =
        arena_printf(build->load->arena, "%s %s", build->device->facts.identity.hex, build->flags);
    build->maker = digest_bytes(maker, strlen(maker));
    kernels_from_disk(build->load, build->maker, (BinaryLoader){open_binary, add_kernel, build});
    WantedList rest = kernels_wanted(build->load);
    for (int first = 0; first < rest.count; first += KERNELS_PER_BATCH)
        TRY(compile_batch(build, rest.items + first,
                          (int)min_i64(rest.count - first, KERNELS_PER_BATCH)));
    return OK;
}

/* Without -w, some drivers print their warnings. */
#define FLAGS "-cl-std=CL1.2 -w"

static Status make_kernels(void *context, KernelLoad *load)
{
    Device *device = context;
    Build build = {.device = device,
                   .load = load,
                   .flags = device->facts.divides_exactly ? FLAGS
                                " -cl-fp32-correctly-rounded-divide-sqrt"
                                                          : FLAGS};
    Status status = arena_guard(load->arena, load->error, load_missing, &build);
    drop_program(&build);
    return status;
}

static void close_kernel(void *context, KernelHandles handles)
{
    const Device *device = context;
    device->cl.ReleaseKernel(handles.entry);
}

KernelMaker opencl_kernel_maker(Device *device)
{
    return (KernelMaker){make_kernels, close_kernel, device};
}
