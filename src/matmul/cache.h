/* One executor's plans, shared by all its programs and streams. A caller gives only a descriptor,
 * so a hit is the plan that a miss would have built. Any thread may call these. */
#ifndef PLAIT_MATMUL_CACHE_H
#define PLAIT_MATMUL_CACHE_H

#include "base/fork.h"
#include "matmul/plan.h"

typedef struct MatmulCache MatmulCache;

enum { MATMUL_CACHE_CAPACITY = 1024 };

/* Beyond `capacity`, it forgets the plans that were asked for longest ago. */
Status matmul_cache_create(const Allocator *allocator, const MatmulContext *context, int capacity,
                           MatmulCache **result, Error *error);

/* Accepts NULL. Every plan must have been released. */
void matmul_cache_destroy(MatmulCache *cache);

void matmul_cache_at_fork(MatmulCache *cache, ForkPhase phase);

/* Gives a reference to an immutable plan, which stays valid if the cache forgets it. Those who ask
 * while it is being built wait for that one build, and share its failure, which is not kept.
 * `is_new`, if not NULL, learns whether this call built it. */
Status matmul_cache_get(MatmulCache *cache, const MatmulDescriptor *descriptor,
                        const MatmulPlan **plan, bool *is_new, Error *error);

/* Accepts NULL. */
void matmul_plan_release(const MatmulPlan *plan);

/* The policy that gives its executor the fewest plans and the fastest. Accepts NULL. */
MatmulPolicy matmul_cache_policy(const MatmulCache *cache);

typedef struct MatmulCounts {
    int64_t cached;  /* now */
    int64_t built;   /* ever */
    int64_t waiting; /* callers, now, for a build of another's */
} MatmulCounts;

MatmulCounts matmul_cache_counts(MatmulCache *cache);

#endif
