/* Growable arrays in an arena. A zeroed one is empty. */
#ifndef PLAIT_BASE_VEC_H
#define PLAIT_BASE_VEC_H

#include "base/arena.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): these arguments are types and declarators. */
#define VEC(T)                                                                                     \
    struct {                                                                                       \
        T *items;                                                                                  \
        int count, capacity;                                                                       \
    }

/* Binds `item` to a copy of each element in turn; `break` and `continue` work as usual. */
#define FOR_EACH(item, vec)                                                                        \
    for (int item##_at = 0, item##_ended = 1; item##_ended && item##_at < (vec).count;             \
         item##_at++)                                                                              \
        for (__typeof__(*(vec).items) item = (item##_ended = 0, (vec).items[item##_at]);           \
             !item##_ended; item##_ended = 1)
/* NOLINTEND(bugprone-macro-parentheses) */

NEVER_NULL void *vec_reserve(Arena *arena, void *items, int count, int *capacity, size_t size);

/* The item is evaluated first, so it may itself push to `vec`. */
#define vec_push(arena, vec, ...)                                                                  \
    do {                                                                                           \
        __typeof__(*(vec)->items) pushed_ = (__VA_ARGS__);                                         \
        (vec)->items =                                                                             \
            vec_reserve((arena), (vec)->items, (vec)->count, &(vec)->capacity, sizeof pushed_);    \
        (vec)->items[(vec)->count++] = pushed_;                                                    \
    } while (0)

#define vec_last(vec) ((vec).items[(vec).count - 1])

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

typedef VEC(int) IntVec;

#endif
