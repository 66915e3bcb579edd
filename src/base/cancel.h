/* Ending work early, from another thread or a signal handler. */
#ifndef PLAIT_BASE_CANCEL_H
#define PLAIT_BASE_CANCEL_H

#include "base/arena.h"

#include <stdatomic.h>
#include <stdbool.h>

/* Work is cancelled once a counter differs from what it was when the work began. A zeroed one never
 * is. */
typedef struct Cancellation {
    const atomic_uint *counter;
    unsigned at_start;
} Cancellation;

static inline Cancellation cancellation_from_now(const atomic_uint *counter)
{
    return (Cancellation){counter, atomic_load(counter)};
}

static inline bool is_cancelled(Cancellation cancellation)
{
    return cancellation.counter &&
           atomic_load_explicit(cancellation.counter, memory_order_relaxed) !=
               cancellation.at_start;
}

#define fail_cancelled(error) fail((error), ERR_CANCELLED, "the compile was cancelled")

/* After a cancellation, any allocation in the arena's family leaves the guarded work with
 * ERR_CANCELLED. Every pass allocates as it goes, so none needs a check of its own. */
void arena_watch(Arena *arena, Cancellation cancellation);
Cancellation arena_cancellation(const Arena *arena);

#endif
