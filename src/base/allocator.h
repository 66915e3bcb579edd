/* The one source of heap memory. It may fail, and a host may replace it. */
#ifndef PLAIT_BASE_ALLOCATOR_H
#define PLAIT_BASE_ALLOCATOR_H

#include <stddef.h>

typedef struct Allocator {
    /* Gives NULL on failure. `alignment` is a power of two. Called from any thread. */
    void *(*allocate)(void *user, size_t size, size_t alignment);
    void (*release)(void *user, void *memory);
    void *user;
} Allocator;

extern const Allocator system_allocator;

/* Uninitialised memory, or NULL. */
void *allocate_aligned(const Allocator *allocator, size_t size, size_t alignment);

/* Zeroed memory for `count` objects, or NULL. */
void *allocate_zeroed(const Allocator *allocator, size_t count, size_t size);

/* Accepts NULL. */
void deallocate(const Allocator *allocator, void *memory);

#endif
