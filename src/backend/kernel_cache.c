#include "backend/kernel_cache.h"

#include "backend/host.h"
#include "base/table.h"

#include <string.h>
#include <time.h>

void kernel_cache_init(KernelCache *cache, const DeviceOptions *options, KernelMaker maker)
{
    *cache = (KernelCache){
        .allocator = options->allocator, .folder = options->cache_folder, .maker = maker};
    sem_init(&cache->turn, 0, 1);
    pthread_mutex_init(&cache->lock, NULL);
}

void kernel_cache_finish(KernelCache *cache)
{
    sem_destroy(&cache->turn);
    pthread_mutex_destroy(&cache->lock);
}

/* A load that another thread had begun keeps what it has added, which is whole. */
void kernel_cache_after_fork(KernelCache *cache)
{
    sem_init(&cache->turn, 0, 1);
}

static void lock(KernelCache *cache)
{
    host_defer_forks();
    pthread_mutex_lock(&cache->lock);
}

static void unlock(KernelCache *cache)
{
    pthread_mutex_unlock(&cache->lock);
    host_allow_forks();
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
    lock(cache);
    for (int at = 0; at < count; at++) {
        if (!code[at] && (code[at] = *link_to(cache, &kernels[at].source.digest)))
            code[at]->references++;
        has_all &= code[at] != NULL;
    }
    unlock(cache);
    return has_all;
}

void kernel_cache_unload(KernelCache *cache, LoadedKernel *const *code, int count)
{
    for (int at = 0; at < count; at++) {
        LoadedKernel *kernel = code[at];
        if (!kernel)
            continue;
        lock(cache);
        bool is_unused = --kernel->references == 0;
        if (is_unused) {
            *link_to(cache, &kernel->digest) = kernel->next;
            cache->counts.loaded--;
        }
        unlock(cache);
        if (is_unused) {
            cache->maker.close(cache->maker.context, kernel->handles);
            deallocate(cache->allocator, kernel);
        }
    }
}

KernelCounts kernel_cache_counts(KernelCache *cache)
{
    lock(cache);
    KernelCounts counts = cache->counts;
    unlock(cache);
    return counts;
}

static bool is_same_digest(const void *entry, const void *key)
{
    return memcmp(entry, key, sizeof(Digest)) == 0;
}

WantedList kernels_wanted(const KernelLoad *load)
{
    WantedList wanted = {0};
    /* Kernels that differ only in how they are launched have the same code. */
    Table seen = {0};
    for (int at = 0; at < load->count; at++) {
        const KernelSource *source = &load->kernels[at].source;
        uint64_t hash = hash_bytes(0, &source->digest, sizeof source->digest);
        if (table_find(&seen, hash, is_same_digest, &source->digest))
            continue;
        table_add(load->arena, &seen, hash, (void *)&source->digest);
        if (!load->code[at])
            vec_push(load->arena, &wanted, (Wanted){source, &load->code[at]});
    }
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
    lock(cache);
    *wanted.code = *link_to(cache, &kernel->digest) = kernel;
    cache->counts.loaded++;
    ++*(origin == FROM_DISK ? &cache->counts.from_disk : &cache->counts.compiled);
    unlock(cache);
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

static Status await_turn(KernelCache *cache, Cancellation cancellation, Error *error)
{
    enum { POLL_NANOSECONDS = 20000000, SECOND = 1000000000 };
    while (!is_cancelled(cancellation)) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += (until.tv_nsec + POLL_NANOSECONDS) / SECOND;
        until.tv_nsec = (until.tv_nsec + POLL_NANOSECONDS) % SECOND;
        if (sem_timedwait(&cache->turn, &until) == 0)
            return OK;
    }
    return fail_cancelled(error);
}

Status kernel_cache_load(KernelCache *cache, const ProgramKernel *kernels, int count,
                         LoadedKernel **code, Cancellation cancellation, Error *error)
{
    if (find_loaded(cache, kernels, count, code))
        return OK;
    KernelLoad load = {
        .cache = cache, .kernels = kernels, .count = count, .code = code, .error = error};
    load.arena = arena_create(cache->allocator);
    if (!load.arena)
        return fail(error, ERR_NO_MEMORY, "out of memory loading kernels");
    arena_watch(load.arena, cancellation);
    Status status = await_turn(cache, cancellation, error);
    if (status == OK) {
        if (!find_loaded(cache, kernels, count, code))
            status = arena_guard(load.arena, error, load_missing, &load);
        disk_cache_close(&load.disk);
        sem_post(&cache->turn);
    }
    arena_destroy(load.arena);
    return status;
}
