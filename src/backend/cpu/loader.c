#include "backend/cpu/loader.h"

#include "backend/cpu/c_compiler.h"
#include "backend/cpu/workshop.h"
#include "backend/files.h"
#include "backend/host.h"
#include "base/arith.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Starting the compiler costs as much as two kernels, so batches are few; this bounds the
     * memory of one, and lets a process that finishes early take another. */
    KERNELS_PER_BATCH = 48,
    /* What a kernel costs the compiler besides its text, in bytes of text. */
    KERNEL_OVERHEAD = 1000,
};

typedef struct Load {
    CpuLoader *loader;
    KernelLoad *request;
    Arena *arena;
    Error *error;
    CCompiler compiler;
    const char *workshop; /* a private folder for the compiler's files, once made */
} Load;

static Status open_kernel(Load *load, Wanted wanted, const char *path, KernelOrigin origin)
{
    KernelHandles handles;
    handles.entry = shared_object_open(path, wanted.source->symbol, &handles.library, load->error);
    if (handles.entry)
        return kernel_add(load->request, wanted, handles, origin);
    error_prefix(load->error, "cannot load a kernel: ");
    return ERR_SYSTEM;
}

typedef struct Batch {
    WantedList members;
    int64_t cost;
} Batch;

static int64_t cost_of(const Wanted *kernel)
{
    return (int64_t)strlen(kernel->source->code) + KERNEL_OVERHEAD;
}

static int costliest_first(const void *a, const void *b)
{
    const Wanted *left = a, *right = b;
    if (cost_of(left) != cost_of(right))
        return cost_of(left) < cost_of(right) ? 1 : -1;
    return (left->code > right->code) - (left->code < right->code);
}

/* Gives each kernel, the costliest first, to the batch that has least. */
static Batch *deal(Arena *arena, WantedList wanted, int batch_count)
{
    qsort(wanted.items, (size_t)wanted.count, sizeof(Wanted), costliest_first);
    Batch *batches = NEW_ARRAY(arena, Batch, batch_count);
    FOR_EACH (kernel, wanted) {
        Batch *lightest = batches;
        for (int b = 1; b < batch_count; b++)
            if (batches[b].cost < lightest->cost)
                lightest = &batches[b];
        vec_push(arena, &lightest->members, kernel);
        lightest->cost += cost_of(&kernel);
    }
    return batches;
}

static Status write_batch(Load *load, const Batch *batch, const char *stem)
{
    const KernelSource **sources =
        NEW_ARRAY(load->arena, const KernelSource *, batch->members.count);
    FOR_EACH (member, batch->members)
        sources[member_at] = member.source;
    Text text = {.arena = load->arena};
    emit_c_unit(&text, sources, batch->members.count, &load->loader->options.target);
    const char *path = arena_printf(load->arena, "%s.c", stem);
    if (!write_new_file(path, text.chars, text.length))
        return fail(load->error, ERR_SYSTEM, "cannot write %s: %s", path, strerror(errno));
    return OK;
}

/* Each kernel is also stored under the flags alone, for a time when there is no compiler. */
static Status open_batch(Load *load, const Batch *batch, const char *stem)
{
    const char *path = arena_printf(load->arena, "%s.so", stem);
    VEC(Digest) keys = {0};
    FOR_EACH (member, batch->members) {
        TRY(open_kernel(load, member, path, FROM_COMPILER));
        vec_push(load->arena, &keys, kernel_disk_key(load->compiler.identity, member.source));
        vec_push(load->arena, &keys, kernel_disk_key(load->compiler.flags, member.source));
    }
    disk_cache_store(&load->request->disk, path, keys.items, keys.count);
    return OK;
}

static Status compile_kernels(Load *load, WantedList wanted)
{
    int jobs = load->loader->options.compiler_jobs;
    int batch_count =
        (int)min_i64(round_up(ceil_div(wanted.count, KERNELS_PER_BATCH), jobs), wanted.count);
    const Batch *batches = deal(load->arena, wanted, batch_count);
    const char **stems = NEW_ARRAY(load->arena, const char *, batch_count);
    TRY(workshop_make(load->arena, load->loader->options.cache_folder, !load->loader->has_swept,
                      &load->workshop, load->error));
    load->loader->has_swept = true;
    for (int b = 0; b < batch_count; b++) {
        /* The loader knows libraries by path, so a path must never come to mean other code. */
        stems[b] = arena_printf(load->arena, "%s/%s", load->workshop,
                                batches[b].members.items[0].source->digest.hex);
        TRY(write_batch(load, &batches[b], stems[b]));
    }
    TRY(c_compiler_run(load->arena, &load->compiler, stems, batch_count, jobs, load->error));
    for (int b = 0; b < batch_count; b++)
        TRY(open_batch(load, &batches[b], stems[b]));
    return OK;
}

/* Opens the kernels that `maker` has left on disk, and gives the rest. */
static WantedList open_from_disk(Load *load, Digest maker)
{
    WantedList all = kernels_wanted(load->request), rest = {0};
    FOR_EACH (wanted, all) {
        const char *path =
            disk_cache_find(&load->request->disk, kernel_disk_key(maker, wanted.source));
        /* Another process may have trimmed the entry since it was found. */
        if (!path || open_kernel(load, wanted, path, FROM_DISK) != OK)
            vec_push(load->arena, &rest, wanted);
    }
    return rest;
}

/* Gives ERR_NO_COMPILER if a failure was neither the kernels' fault nor a shortage that may pass.
 * If it came before there was a workshop, it cannot have been theirs. */
static Status find_blame(Load *load)
{
    TRY(host_check_resources(load->error));
    if (!load->loader->options.is_compiler_optional)
        return ERR_SYSTEM;
    if (!load->workshop)
        return ERR_NO_COMPILER;
    /* A probe that passes leaves the error as it is. */
    Status probed = c_compiler_probe(load->arena, &load->compiler, load->workshop, load->error);
    if (probed == ERR_SYSTEM)
        load->loader->compiler_fault = *load->error;
    return probed == OK ? ERR_SYSTEM : probed == ERR_SYSTEM ? ERR_NO_COMPILER : probed;
}

static Status open_with_compiler(Load *load)
{
    CpuLoader *loader = load->loader;
    const DeviceOptions *options = &loader->options;
    Status status = c_compiler_find(load->arena, options->compiler, &options->target,
                                    &load->compiler, load->error);
    load->compiler.tracer = options->tracer;
    if (options->compiler_seconds)
        load->compiler.patience_seconds = options->compiler_seconds;
    if (loader->compiler_fault.status != OK) {
        *load->error = loader->compiler_fault;
        return ERR_NO_COMPILER;
    }
    if (status == OK) {
        WantedList rest = open_from_disk(load, load->compiler.identity);
        status = rest.count ? compile_kernels(load, rest) : OK;
    }
    return status == ERR_SYSTEM ? find_blame(load) : status;
}

static Status load_missing(void *context)
{
    Load *load = context;
    Status status = open_with_compiler(load);
    if (status != ERR_NO_COMPILER)
        return status;
    Error fault = *load->error;
    if (open_from_disk(load, load->compiler.flags).count)
        return fail(load->error, ERR_NO_COMPILER, "%s", fault.message);
    return OK;
}

static Status make_kernels(void *loader, KernelLoad *request)
{
    Load load = {
        .loader = loader, .request = request, .arena = request->arena, .error = request->error};
    Status status = arena_guard(load.arena, load.error, load_missing, &load);
    if (load.workshop)
        remove_folder(load.workshop);
    return status;
}

static void close_kernel(void *loader, KernelHandles handles)
{
    (void)loader;
    shared_object_close(handles.library);
}

KernelMaker cpu_kernel_maker(CpuLoader *loader)
{
    return (KernelMaker){make_kernels, close_kernel, loader};
}
