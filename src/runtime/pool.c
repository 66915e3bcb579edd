#include "runtime/pool.h"

#include "base/arith.h"

#include <inttypes.h>

enum {
    /* Eight classes to each doubling waste at most an eighth, in pages that are never touched. */
    CLASS_BITS = 3,
    CLASSES_PER_DOUBLING = 1 << CLASS_BITS,
    /* The pool grows to no more than one and a half times the peak of use, and this. */
    SLACK_BYTES = 64 << 20,
    /* A block that so many requests have passed over belongs to work that is finished. */
    STALE_REQUESTS = 1 << 16,
};

#define MOST_BYTES (INT64_C(1) << 56)

/* Sizes in units of BUFFER_ALIGNMENT, rounded up as a float with CLASS_BITS of mantissa is. */
static int class_of(int64_t bytes)
{
    int64_t units = max_i64(ceil_div(bytes, BUFFER_ALIGNMENT), 1);
    int shift = (int)max_i64(63 - __builtin_clzll((uint64_t)units) - CLASS_BITS, 0);
    return shift * CLASSES_PER_DOUBLING + (int)((units + (INT64_C(1) << shift) - 1) >> shift);
}

static int64_t class_bytes(int size_class)
{
    int shift = (int)max_i64(size_class / CLASSES_PER_DOUBLING - 1, 0);
    return ((int64_t)(size_class - shift * CLASSES_PER_DOUBLING) << shift) * BUFFER_ALIGNMENT;
}

static void add_free(Pool *pool, PoolBlock *block)
{
    PoolBlock **newest_of_class = &pool->newest_of_class[block->size_class];
    block->in_class = (BlockLinks){.older = *newest_of_class};
    if (*newest_of_class)
        (*newest_of_class)->in_class.newer = block;
    *newest_of_class = block;

    block->in_pool = (BlockLinks){.older = pool->newest};
    *(pool->newest ? &pool->newest->in_pool.newer : &pool->oldest) = block;
    pool->newest = block;

    block->freed_at = pool->requests;
    pool->free_bytes += class_bytes(block->size_class);
}

static void remove_free(Pool *pool, const PoolBlock *block)
{
    BlockLinks links = block->in_class;
    *(links.newer ? &links.newer->in_class.older : &pool->newest_of_class[block->size_class]) =
        links.older;
    if (links.older)
        links.older->in_class.newer = links.newer;

    links = block->in_pool;
    *(links.newer ? &links.newer->in_pool.older : &pool->newest) = links.older;
    *(links.older ? &links.older->in_pool.newer : &pool->oldest) = links.newer;

    pool->free_bytes -= class_bytes(block->size_class);
}

static void drop_oldest(Pool *pool)
{
    PoolBlock *block = pool->oldest;
    remove_free(pool, block);
    pool->backend->release(pool->device, block->memory);
    deallocate(pool->allocator, block);
}

void pool_clear(Pool *pool)
{
    while (pool->oldest)
        drop_oldest(pool);
}

static PoolBlock *allocate_block(Pool *pool, int size_class)
{
    PoolBlock *block = allocate_zeroed(pool->allocator, 1, sizeof *block);
    if (!block)
        return NULL;
    block->pool = pool;
    block->size_class = size_class;
    block->memory = pool->backend->allocate(pool->device, class_bytes(size_class));
    if (!block->memory.address) {
        deallocate(pool->allocator, block);
        return NULL;
    }
    pool->allocations++;
    return block;
}

static PoolBlock *grow(Pool *pool, int size_class)
{
    int64_t used = pool->used_bytes + class_bytes(size_class);
    int64_t peak = max_i64(pool->peak_used_bytes, used);
    while (pool->oldest && used + pool->free_bytes > peak + peak / 2 + SLACK_BYTES)
        drop_oldest(pool);
    PoolBlock *block = allocate_block(pool, size_class);
    if (block || !pool->oldest)
        return block;
    pool_clear(pool);
    return allocate_block(pool, size_class);
}

Status pool_take(Pool *pool, int64_t bytes, PoolBlock **storage, Error *error)
{
    PoolBlock *block = NULL;
    if (bytes <= MOST_BYTES) {
        int size_class = class_of(bytes);
        block = pool->newest_of_class[size_class];
        if (block)
            remove_free(pool, block);
        else
            block = grow(pool, size_class);
    }
    if (!block)
        return fail(error, ERR_NO_MEMORY,
                    "out of memory allocating %" PRId64 " bytes on the %s device, with %" PRId64
                    " in use",
                    bytes, pool->backend->name, pool->used_bytes);
    block->references = 1;
    pool->used_bytes += class_bytes(block->size_class);
    pool->peak_used_bytes = max_i64(pool->peak_used_bytes, pool->used_bytes);
    pool->requests++;
    if (pool->oldest && pool->requests - pool->oldest->freed_at > STALE_REQUESTS)
        drop_oldest(pool);
    *storage = block;
    return OK;
}

PoolBlock *pool_block_retain(PoolBlock *storage)
{
    storage->references++;
    return storage;
}

void pool_block_release(PoolBlock *storage)
{
    if (!storage || --storage->references)
        return;
    if (!storage->pool) {
        HostLoan *loan = (HostLoan *)storage;
        loan->next_due = *loan->due;
        *loan->due = loan;
        return;
    }
    storage->pool->used_bytes -= class_bytes(storage->size_class);
    add_free(storage->pool, storage);
}
