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
    Pool *pool; /* NULL in a loan */
    int size_class, references;
    int outside_readers; /* who may look at any time, so that no run may overwrite it */
    /* While free: its places among the blocks of its class and among all, and when it got there. */
    BlockLinks in_class, in_pool;
    int64_t freed_at;
} PoolBlock;

/* Memory of the host program's, which stands in for a block but belongs to no pool. */
typedef struct HostLoan {
    PoolBlock block;
    void (*give_back)(void *context);
    void *context;
    struct HostLoan **due, *next_due; /* the list that it joins on losing its last reference */
} HostLoan;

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
