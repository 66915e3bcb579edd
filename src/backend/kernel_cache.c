#include "backend/kernel_cache.h"

#include <string.h>

void kernel_cache_init(KernelCache *cache, const DeviceOptions *options, KernelMaker maker)
{
    *cache = (KernelCache){
        .allocator = options->allocator, .folder = options->cache_folder, .maker = maker};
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
            cache->maker.close(cache->maker.context, kernel->handles);
            deallocate(cache->allocator, kernel);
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

/* Kernels that differ only in how they are launched have the same code. */
static bool repeats_earlier(const KernelLoad *load, int index)
{
    const Digest *digest = &load->kernels[index].source.digest;
    for (int at = 0; at < index; at++)
        if (memcmp(&load->kernels[at].source.digest, digest, sizeof *digest) == 0)
            return true;
    return false;
}

WantedList kernels_wanted(const KernelLoad *load)
{
    WantedList wanted = {0};
    for (int at = 0; at < load->count; at++)
        if (!load->code[at] && !repeats_earlier(load, at))
            vec_push(load->arena, &wanted, (Wanted){&load->kernels[at].source, &load->code[at]});
    return wanted;
}

Status kernel_add(KernelLoad *load, Wanted wanted, KernelHandles handles, KernelOrigin origin)
{
    KernelCache *cache = load->cache;
    LoadedKernel *kernel = allocate_zeroed(cache->allocator, 1, sizeof *kernel);
    if (!kernel) {
        cache->maker.close(cache->maker.context, handles);
        return fail(load->error, ERR_NO_MEMORY, "out of memory loading a kernel");
    }
    *kernel = (LoadedKernel){.handles = handles, .digest = wanted.source->digest, .references = 1};
    pthread_mutex_lock(&cache->lock);
    *wanted.code = *link_to(cache, &kernel->digest) = kernel;
    cache->counts.loaded++;
    ++*(origin == FROM_DISK ? &cache->counts.from_disk : &cache->counts.compiled);
    pthread_mutex_unlock(&cache->lock);
    return OK;
}

Digest kernel_disk_key(Digest maker, const KernelSource *source)
{
    const Digest parts[] = {maker, source->digest};
    return digest_bytes(parts, sizeof parts);
}

KernelBatch kernel_batch(const KernelLoad *load, Digest maker, const Target *target,
                         const Wanted *wanted, int count)
{
    const KernelSource **sources = NEW_ARRAY(load->arena, const KernelSource *, count);
    Digest *keys = NEW_ARRAY(load->arena, Digest, count);
    for (int at = 0; at < count; at++) {
        sources[at] = wanted[at].source;
        keys[at] = kernel_disk_key(maker, sources[at]);
    }
    Text text = {.arena = load->arena};
    emit_unit(&text, sources, count, target);
    return (KernelBatch){wanted, keys, count, text_string(&text)};
}

void kernels_from_disk(KernelLoad *load, Digest maker, BinaryLoader loader)
{
    WantedList wanted = kernels_wanted(load);
    Binary *binaries = NEW_ARRAY(load->arena, Binary, wanted.count);
    FOR_EACH (kernel, wanted)
        binaries[kernel_at] = disk_cache_read(&load->disk, kernel_disk_key(maker, kernel.source));
    for (int first = 0; first < wanted.count; first++) {
        Binary binary = binaries[first];
        bool is_open = binary.bytes && loader.open(loader.context, binary) == OK;
        for (int at = first; binary.bytes && at < wanted.count; at++) {
            if (binaries[at].bytes != binary.bytes)
                continue;
            binaries[at] = (Binary){0};
            is_open = is_open && loader.add(loader.context, wanted.items[at], FROM_DISK) == OK;
        }
    }
}

static Status load_missing(void *context)
{
    KernelLoad *load = context;
    KernelCache *cache = load->cache;
    load->disk = disk_cache_open(load->arena, cache->folder);
    TRY(cache->maker.make(cache->maker.context, load));
    bool has_repeats = find_loaded(cache, load->kernels, load->count, load->code);
    ENSURE(load->arena, has_repeats);
    return OK;
}

Status kernel_cache_load(KernelCache *cache, const ProgramKernel *kernels, int count,
                         LoadedKernel **code, Error *error)
{
    if (find_loaded(cache, kernels, count, code))
        return OK;
    KernelLoad load = {
        .cache = cache, .kernels = kernels, .count = count, .code = code, .error = error};
    load.arena = arena_create(cache->allocator);
    if (!load.arena)
        return fail(error, ERR_NO_MEMORY, "out of memory loading kernels");
    pthread_mutex_lock(&cache->load_lock);
    Status status = find_loaded(cache, kernels, count, code)
                        ? OK
                        : arena_guard(load.arena, error, load_missing, &load);
    pthread_mutex_unlock(&cache->load_lock);
    arena_destroy(load.arena);
    return status;
}
