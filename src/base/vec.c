#include "base/vec.h"

#include <limits.h>
#include <stdint.h>
#include <string.h>

void *vec_reserve(Arena *arena, void *items, int count, int *capacity, size_t size)
{
    if (count < *capacity)
        return items;
    /* A length that an int cannot double is refused as exhausted memory. */
    size_t grown = count > INT_MAX / 2 ? SIZE_MAX : count < 2 ? 4 : 2 * (size_t)count;
    void *larger = arena_alloc(arena, grown, size);
    if (count)
        memcpy(larger, items, (size_t)count * size);
    *capacity = (int)grown;
    return larger;
}
