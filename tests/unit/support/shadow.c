#include "support/shadow.h"

#include "base/hash.h"

#include <string.h>

/* Stands for more than one block or thread. */
enum { SEVERAL = -1 };

typedef struct Cell {
    Moment write, read;
} Cell;

struct Shadow {
    char *data;
    int64_t count;
    int element_bytes;
    Cell *cells;
};

Shadow *shadow_create(Arena *arena, void *data, int64_t bytes, int element_bytes)
{
    Shadow *shadow = NEW(arena, Shadow);
    *shadow = (Shadow){data ? data : NEW_ARRAY(arena, char, bytes), bytes / element_bytes,
                       element_bytes, NEW_ARRAY(arena, Cell, bytes / element_bytes)};
    for (int64_t at = 0; !data && at < bytes; at++)
        shadow->data[at] = (char)(hash_word(1, (uint64_t)at) >> 40);
    return shadow;
}

static bool may_overlap(Moment earlier, Moment now)
{
    return earlier.era == now.era && (earlier.block != now.block ||
                                      (earlier.epoch == now.epoch && earlier.thread != now.thread));
}

const char *shadow_access(Shadow *shadow, int64_t at, Moment now, bool is_write, uint64_t *bits)
{
    if (at < 0 || at >= shadow->count)
        return "an access is out of bounds";
    Cell *cell = &shadow->cells[at];
    char *element = shadow->data + at * shadow->element_bytes;
    if (may_overlap(cell->write, now))
        return is_write ? "two writes race" : "a read races with the write before it";
    if (is_write && may_overlap(cell->read, now))
        return "a write races with the read before it";
    if (is_write) {
        cell->write = now;
        memcpy(element, bits, (size_t)shadow->element_bytes);
        return NULL;
    }
    if (may_overlap(cell->read, now)) {
        now.block = cell->read.block == now.block ? now.block : SEVERAL;
        now.thread = SEVERAL;
    }
    cell->read = now;
    memcpy(bits, element, (size_t)shadow->element_bytes);
    return NULL;
}
