#include "backend/cpu/kernel_cache.h"

#include "backend/cpu/c_compiler.h"
#include "backend/cpu/disk_cache.h"
#include "backend/cpu/files.h"
#include "base/arith.h"

#include <dlfcn.h>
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

void kernel_cache_init(KernelCache *cache, const DeviceOptions *options)
{
    *cache = (KernelCache){.options = *options};
    pthread_mutex_init(&cache->load_lock, NULL);
    pthread_mutex_init(&cache->lock, NULL);
}

void kernel_cache_finish(KernelCache *cache)
{
    pthread_mutex_destroy(&cache->load_lock);
    pthread_mutex_destroy(&cache->lock);
}

/* The link that points at the kernel, or the end of its bucket. Needs the lock. */
static LoadedKernel **link_to(KernelCache *cache, const Digest *digest)
{
    LoadedKernel **link = &cache->buckets[hash_bytes(0, digest, sizeof *digest) % KERNEL_BUCKETS];
    while (*link && strcmp((*link)->digest.hex, digest->hex) != 0)
        link = &(*link)->next;
    return link;
}

/* Takes a reference to each kernel that `code` lacks and memory has; true if none is left. */
static bool find_loaded(KernelCache *cache, const ProgramKernel *kernels, int count,
                        LoadedKernel **code)
{
    bool has_all = true;
    pthread_mutex_lock(&cache->lock);
    for (int at = 0; at < count; at++) {
        if (!code[at] && (code[at] = *link_to(cache, &kernels[at].source.digest)))
            code[at]->references++;
        has_all &= code[at] != NULL;
    }
    pthread_mutex_unlock(&cache->lock);
    return has_all;
}

void kernel_cache_unload(KernelCache *cache, LoadedKernel *const *code, int count)
{
    for (int at = 0; at < count; at++) {
        LoadedKernel *kernel = code[at];
        if (!kernel)
            continue;
        pthread_mutex_lock(&cache->lock);
        bool is_unused = --kernel->references == 0;
        if (is_unused) {
            *link_to(cache, &kernel->digest) = kernel->next;
            cache->counts.loaded--;
        }
        pthread_mutex_unlock(&cache->lock);
        if (is_unused) {
            dlclose(kernel->library);
            deallocate(cache->options.allocator, kernel);
        }
    }
}

KernelCounts kernel_cache_counts(KernelCache *cache)
{
    pthread_mutex_lock(&cache->lock);
    KernelCounts counts = cache->counts;
    pthread_mutex_unlock(&cache->lock);
    return counts;
}

/* A kernel that is not in memory. */
typedef struct Wanted {
    const KernelSource *source;
    LoadedKernel **code;
    int64_t cost;
} Wanted;

typedef VEC(Wanted) WantedList;

typedef struct Load {
    KernelCache *cache;
    const ProgramKernel *kernels;
    int count;
    LoadedKernel **code;
    Arena *arena;
    Error *error;
    CCompiler compiler;
    DiskCache disk;
    const char *workshop; /* a private folder for the compiler's files, once made */
} Load;

/* `origin` is the count that the kernel adds to. */
static Status open_kernel(Load *load, Wanted wanted, const char *path, int64_t *origin)
{
    KernelCache *cache = load->cache;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *symbol = library ? dlsym(library, wanted.source->symbol) : NULL;
    LoadedKernel *kernel =
        symbol ? allocate_zeroed(cache->options.allocator, 1, sizeof *kernel) : NULL;
    if (!kernel) {
        Status status = symbol
                            ? fail(load->error, ERR_NO_MEMORY, "out of memory loading a kernel")
                            : fail(load->error, ERR_SYSTEM, "cannot load a kernel: %s", dlerror());
        if (library)
            dlclose(library);
        return status;
    }
    *kernel = (LoadedKernel){.library = library, .digest = wanted.source->digest, .references = 1};
    memcpy(&kernel->function, &symbol, sizeof symbol);
    pthread_mutex_lock(&cache->lock);
    *wanted.code = *link_to(cache, &kernel->digest) = kernel;
    cache->counts.loaded++;
    ++*origin;
    pthread_mutex_unlock(&cache->lock);
    return OK;
}

static Status make_workshop(Load *load)
{
    const char *places[] = {getenv("TMPDIR"), "/tmp", load->disk.folder, "/dev/shm"};
    for (int at = 0; at < COUNT_OF(places); at++) {
        if (!places[at] || places[at][0] != '/' || !allows_code(places[at]))
            continue;
        load->workshop = mkdtemp(arena_printf(load->arena, "%s/plait-XXXXXX", places[at]));
        if (load->workshop)
            return OK;
    }
    return fail(load->error, ERR_SYSTEM,
                "no folder to compile in: set TMPDIR to one that is writable and not noexec");
}

typedef struct Batch {
    WantedList members;
    int64_t cost;
} Batch;

static int costliest_first(const void *a, const void *b)
{
    const Wanted *left = a, *right = b;
    if (left->cost != right->cost)
        return left->cost < right->cost ? 1 : -1;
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
        lightest->cost += kernel.cost;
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
    emit_c_unit(&text, sources, batch->members.count, &load->cache->options.target);
    const char *path = arena_printf(load->arena, "%s.c", stem);
    if (!write_new_file(path, text.chars, text.length))
        return fail(load->error, ERR_SYSTEM, "cannot write %s: %s", path, strerror(errno));
    return OK;
}

static Digest disk_key(Digest maker, const KernelSource *source)
{
    const Digest parts[] = {maker, source->digest};
    return digest_bytes(parts, sizeof parts);
}

/* Each kernel is also stored under the flags alone, for a time when there is no compiler. */
static Status open_batch(Load *load, const Batch *batch, const char *stem)
{
    const char *path = arena_printf(load->arena, "%s.so", stem);
    VEC(Digest) keys = {0};
    FOR_EACH (member, batch->members) {
        TRY(open_kernel(load, member, path, &load->cache->counts.compiled));
        vec_push(load->arena, &keys, disk_key(load->compiler.identity, member.source));
        vec_push(load->arena, &keys, disk_key(load->compiler.flags, member.source));
    }
    disk_cache_store(&load->disk, path, keys.items, keys.count);
    return OK;
}

static Status compile_kernels(Load *load, WantedList wanted)
{
    int jobs = load->cache->options.compiler_jobs;
    int batch_count =
        (int)min_i64(round_up(ceil_div(wanted.count, KERNELS_PER_BATCH), jobs), wanted.count);
    const Batch *batches = deal(load->arena, wanted, batch_count);
    const char **stems = NEW_ARRAY(load->arena, const char *, batch_count);
    TRY(make_workshop(load));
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

/* Kernels that differ only in how they are launched have the same code. */
static bool repeats_earlier(const Load *load, int index)
{
    const Digest *digest = &load->kernels[index].source.digest;
    for (int at = 0; at < index; at++)
        if (memcmp(&load->kernels[at].source.digest, digest, sizeof *digest) == 0)
            return true;
    return false;
}

/* Opens the kernels that `maker` has left on disk, and gives the rest. */
static WantedList open_from_disk(Load *load, Digest maker)
{
    WantedList rest = {0};
    for (int at = 0; at < load->count; at++) {
        if (load->code[at] || repeats_earlier(load, at))
            continue;
        const KernelSource *source = &load->kernels[at].source;
        Wanted wanted = {source, &load->code[at], (int64_t)strlen(source->code) + KERNEL_OVERHEAD};
        const char *path = disk_cache_find(&load->disk, disk_key(maker, source));
        /* Another process may have trimmed the entry since it was found. */
        if (!path || open_kernel(load, wanted, path, &load->cache->counts.from_disk) != OK)
            vec_push(load->arena, &rest, wanted);
    }
    return rest;
}

/* Whether a failure was not the kernels' fault. If it came before there was a workshop, it cannot
 * have been. A probe that passes leaves the error as it is. */
static bool is_compiler_at_fault(Load *load)
{
    return !load->workshop ||
           c_compiler_probe(load->arena, &load->compiler, load->workshop, load->error) != OK;
}

/* Fails with ERR_NO_COMPILER if the compiler is optional and unusable. */
static Status open_with_compiler(Load *load)
{
    KernelCache *cache = load->cache;
    const DeviceOptions *options = &cache->options;
    Status status = c_compiler_find(load->arena, options->compiler, &options->target,
                                    &load->compiler, load->error);
    if (cache->compiler_fault.status != OK)
        return ERR_NO_COMPILER;
    if (status == OK) {
        WantedList rest = open_from_disk(load, load->compiler.identity);
        status = rest.count ? compile_kernels(load, rest) : OK;
    }
    if (status != ERR_SYSTEM || !options->is_compiler_optional || !is_compiler_at_fault(load))
        return status;
    cache->compiler_fault = *load->error;
    return ERR_NO_COMPILER;
}

static Status load_missing(void *context)
{
    Load *load = context;
    load->disk = disk_cache_open(load->arena, load->cache->options.cache_folder);
    Status status = open_with_compiler(load);
    if (status != ERR_NO_COMPILER)
        TRY(status);
    else if (open_from_disk(load, load->compiler.flags).count)
        return fail(load->error, ERR_NO_COMPILER, "%s", load->cache->compiler_fault.message);
    bool has_repeats = find_loaded(load->cache, load->kernels, load->count, load->code);
    ENSURE(load->arena, has_repeats);
    return OK;
}

Status kernel_cache_load(KernelCache *cache, const ProgramKernel *kernels, int count,
                         LoadedKernel **code, Error *error)
{
    if (find_loaded(cache, kernels, count, code))
        return OK;
    Load load = {.cache = cache, .kernels = kernels, .count = count, .code = code, .error = error};
    load.arena = arena_create(cache->options.allocator);
    if (!load.arena)
        return fail(error, ERR_NO_MEMORY, "out of memory loading kernels");
    pthread_mutex_lock(&cache->load_lock);
    Status status = find_loaded(cache, kernels, count, code)
                        ? OK
                        : arena_guard(load.arena, error, load_missing, &load);
    pthread_mutex_unlock(&cache->load_lock);
    if (load.workshop)
        remove_folder(load.workshop);
    arena_destroy(load.arena);
    return status;
}
