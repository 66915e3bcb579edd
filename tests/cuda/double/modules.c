/* Modules and launches. A real cubin can be loaded, but only one of the double's own can run. */
#include "double.h"

#include <dlfcn.h>
#include <elf.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum { USUAL_SHARED_BYTES = 48 << 10, MOST_FUNCTIONS = 256 };

struct CUfunc_st {
    CUmodule module;
    const KernelRecord *kernel; /* NULL in a real cubin */
    unsigned most_shared_bytes;
};

struct CUmod_st {
    Object object;
    void *library;
    char *symbol_names;
    size_t name_bytes;
    int function_count;
    struct CUfunc_st functions[MOST_FUNCTIONS];
};

static void *open_host_image(const HostImage *image)
{
    char path[PATH_MAX];
    scratch_path(path, sizeof path, "module.so");
    FILE *file = fopen(path, "wbx");
    RULE(file && fwrite(image + 1, image->bytes, 1, file) == 1 && fclose(file) == 0,
         "cannot write %s", path);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    unlink(path);
    RULE(library, "%s", dlerror());
    return library;
}

static void keep_symbol_names(CUmodule module, const char *cubin)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)cubin;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(cubin + header->e_shoff), *symbols = sections;
    while (symbols->sh_type != SHT_SYMTAB)
        symbols++;
    module->name_bytes = sections[symbols->sh_link].sh_size;
    module->symbol_names = fresh(module->name_bytes);
    memcpy(module->symbol_names, cubin + sections[symbols->sh_link].sh_offset, module->name_bytes);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    ENTER();
    RULE((uintptr_t)image % 8 == 0, "the image is misaligned");
    const HostImage *own = image;
    bool is_real = memcmp(image, ELFMAG, SELFMAG) == 0;
    RULE(is_real ? ((const Elf64_Ehdr *)image)->e_machine == EM_CUDA
                 : strcmp(own->magic, HOST_IMAGE_MAGIC) == 0,
         "that is no cubin");
    RULE(is_real || own->capability == setting("CUDA_DOUBLE_CAPABILITY", 90),
         "the cubin is for another GPU");
    *module = make_object("module", sizeof **module, current_device());
    if (is_real)
        keep_symbol_names(*module, image);
    else
        (*module)->library = open_host_image(own);
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module)
{
    ENTER_SURELY();
    end_object(in_context(module, "module"));
    if (module->library)
        dlclose(module->library);
    free(module->symbol_names);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    ENTER();
    in_context(module, "module");
    char record[128];
    snprintf(record, sizeof record, "record_%s", name);
    const KernelRecord *kernel = module->library ? dlsym(module->library, record) : NULL;
    if (module->library ? !kernel
                        : !memmem(module->symbol_names, module->name_bytes, name, strlen(name) + 1))
        return CUDA_ERROR_NOT_FOUND;
    RULE(module->function_count < MOST_FUNCTIONS, "the double has no room for more functions");
    *function = &module->functions[module->function_count++];
    **function = (struct CUfunc_st){module, kernel, USUAL_SHARED_BYTES};
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    ENTER();
    in_context(function->module, "module");
    RULE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, "the double lacks that");
    RULE(value <= MOST_SHARED_BYTES, "no block can have %d bytes of shared memory", value);
    function->most_shared_bytes = (unsigned)value;
    return CUDA_SUCCESS;
}

/* As if the kernel took all the registers that its launch bounds allow. */
static int blocks_per_processor(CUfunction function, int threads, size_t shared_bytes)
{
    int blocks = function->kernel ? function->kernel->least_blocks : 32;
    while (blocks && (blocks > 32 || blocks * ((threads + 31) / 32) > 64 ||
                      (size_t)blocks * (shared_bytes + 1024) > MOST_SHARED_BYTES + 1024))
        blocks--;
    return shared_bytes > function->most_shared_bytes ? 0 : blocks;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared_bytes)
{
    ENTER();
    in_context(function->module, "module");
    *blocks = setting("CUDA_DOUBLE_CROWDED", 0)
                  ? 0
                  : blocks_per_processor(function, threads, shared_bytes);
    return CUDA_SUCCESS;
}

typedef struct Pending {
    CUmodule module;
    GridLaunch launch;
} Pending;

static bool run_pending(void *details)
{
    const Pending *pending = details;
    RULE(pending->module->object.is_live, "a module was unloaded before its kernel had run");
    run_grid(&pending->launch);
    return true;
}

static CUresult launch_later(CUfunction function, GridLaunch launch, CUstream stream,
                             void **parameters)
{
    CUmodule module = in_context(function->module, "module");
    const KernelRecord *kernel = launch.kernel = function->kernel;
    RULE(kernel, "only a GPU can run a real cubin");
    Triple b = launch.blocks, t = launch.threads;
    int threads = (int)(t.x * t.y * t.z);
    RULE(b.x && b.y && b.z && b.x <= INT32_MAX && b.y <= 65535 && b.z <= 65535,
         "the grid is %u x %u x %u", b.x, b.y, b.z);
    RULE(threads && t.x <= 1024 && t.y <= 1024 && t.z <= 64 && threads <= 1024 &&
             threads <= kernel->most_threads,
         "the block is %u x %u x %u", t.x, t.y, t.z);
    RULE(launch.shared_bytes <= function->most_shared_bytes,
         "the kernel was not given leave for %u bytes of shared memory", launch.shared_bytes);
    RULE(!launch.is_cooperative ||
             (long)b.x * b.y * b.z <=
                 setting("CUDA_DOUBLE_PROCESSORS", 132) *
                     blocks_per_processor(function, threads, launch.shared_bytes),
         "the blocks of a cooperative launch do not fit at once");
    for (int at = 0; at < kernel->parameter_count; at++)
        launch.arguments[at] = *(void **)parameters[at];
    launch.machine = dlsym(module->library, "machine");
    launch.device = current_device();
    enqueue(in_context(stream, "stream"), run_pending, &(Pending){module, launch}, sizeof(Pending));
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned bx, unsigned by, unsigned bz, unsigned tx,
                        unsigned ty, unsigned tz, unsigned shared_bytes, CUstream stream,
                        void **parameters, void **extra)
{
    ENTER();
    RULE(!extra, "parameters are given in one way only");
    GridLaunch launch = {.blocks = {bx, by, bz}, .threads = {tx, ty, tz}, shared_bytes};
    return launch_later(function, launch, stream, parameters);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned bx, unsigned by, unsigned bz,
                                   unsigned tx, unsigned ty, unsigned tz, unsigned shared_bytes,
                                   CUstream stream, void **parameters)
{
    ENTER();
    GridLaunch launch = {.blocks = {bx, by, bz}, .threads = {tx, ty, tz}, shared_bytes, true};
    return launch_later(function, launch, stream, parameters);
}
