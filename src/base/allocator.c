#include "base/allocator.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

static void *system_allocate(void *user, size_t size, size_t alignment)
{
    (void)user;
    if (alignment <= alignof(max_align_t))
        return malloc(size);
    void *memory;
    return posix_memalign(&memory, alignment, size) == 0 ? memory : NULL;
}

static void system_release(void *user, void *memory)
{
    (void)user;
    free(memory);
}

const Allocator system_allocator = {system_allocate, system_release, NULL};

void *allocate_aligned(const Allocator *allocator, size_t size, size_t alignment)
{
    return allocator->allocate(allocator->user, size ? size : 1, alignment);
}

void *allocate_zeroed(const Allocator *allocator, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        return NULL;
    void *memory = allocate_aligned(allocator, bytes, alignof(max_align_t));
    return memory ? memset(memory, 0, bytes) : NULL;
}

void deallocate(const Allocator *allocator, void *memory)
{
    if (memory)
        allocator->release(allocator->user, memory);
}
