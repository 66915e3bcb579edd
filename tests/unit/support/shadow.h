/* Memory that remembers who touched each element, and when. */
#ifndef PLAIT_TESTS_SHADOW_H
#define PLAIT_TESTS_SHADOW_H

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

/* `era` counts launches and grid barriers from 1, and `epoch` the block's barriers on this memory.
 */
typedef struct Moment {
    int era, block, epoch, thread;
} Moment;

typedef struct Shadow Shadow;

/* Over `data`, or with none, over arbitrary bytes. */
Shadow *shadow_create(Arena *arena, void *data, int64_t bytes, int element_bytes);

/* Copies an element from or to `bits`. Gives NULL, or the fault. */
const char *shadow_access(Shadow *shadow, int64_t at, Moment now, bool is_write, uint64_t *bits);

#endif
