/* What a fork needs of an object that has a lock. */
#ifndef PLAIT_BASE_FORK_H
#define PLAIT_BASE_FORK_H

#include <pthread.h>

/* The first, and then one of the others in each process. The child has no other thread, and its
 * phase may not allocate. */
typedef enum ForkPhase { FORK_BEFORE, FORK_IN_PARENT, FORK_IN_CHILD } ForkPhase;

/* Holds the lock across the fork, so that the child finds whole what it guards. */
static inline void mutex_at_fork(pthread_mutex_t *lock, ForkPhase phase)
{
    if (phase == FORK_BEFORE)
        pthread_mutex_lock(lock);
    else
        pthread_mutex_unlock(lock);
}

#endif
