#include "base/vec.h"

#include <limits.h>
#include <stdint.h>
#include <string.h>

enum { FIRST_BYTES = 32 };

void *vec_reserve(Arena *arena, void *items, int count, int *capacity, size_t size)
{
    if (count < *capacity)
        return items;
    /* Most stay short, and a large program has millions. */
    size_t least = size < FIRST_BYTES ? FIRST_BYTES / size : 1;
    /* A length that an int cannot double is refused as exhausted memory. */
    size_t grown = count > INT_MAX / 2     ? SIZE_MAX
                   : (size_t)count < least ? least
                                           : 2 * (size_t)count;
    void *larger = arena_alloc(arena, grown, size);
    if (count)
        memcpy(larger, items, (size_t)count * size);
    *capacity = (int)grown;
    return larger;
}
