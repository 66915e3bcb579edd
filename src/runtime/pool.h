/* One device's memory. Freed blocks are kept and handed out again, the most recently freed first,
 * so that a repeated run neither allocates nor faults a page, and finds its memory in the cache.
 * Not thread-safe. */
#ifndef PLAIT_RUNTIME_POOL_H
#define PLAIT_RUNTIME_POOL_H

#include "backend/backend.h"

typedef struct Pool Pool;

typedef struct BlockLinks {
    struct PoolBlock *newer, *older;
} BlockLinks;

/* A counted block of device memory. */
typedef struct PoolBlock {
    Memory memory;
    Pool *pool;
    int size_class, references;
    /* While free: its places among the blocks of its class and among all, and when it got there. */
    BlockLinks in_class, in_pool;
    int64_t freed_at;
} PoolBlock;

enum { SIZE_CLASSES = 392 };

/* Start with all but the first three fields zero. */
struct Pool {
    const Allocator *allocator;
    const Backend *backend;
    Device *device;
    PoolBlock *newest_of_class[SIZE_CLASSES], *newest, *oldest;
    int64_t requests, allocations;
    int64_t used_bytes, peak_used_bytes, free_bytes;
};

/* Gives one reference to at least `bytes` of uninitialised memory. */
Status pool_take(Pool *pool, int64_t bytes, PoolBlock **storage, Error *error);

PoolBlock *pool_block_retain(PoolBlock *storage);

/* Accepts NULL. */
void pool_block_release(PoolBlock *storage);

/* Returns the free blocks to the device. */
void pool_clear(Pool *pool);

#endif
