/* The memory that holds values, shared by counting references. It all lies under the evaluation's
 * arena, so a failure frees it without unwinding the counts. */
#ifndef PLAIT_EVAL_STORAGE_H
#define PLAIT_EVAL_STORAGE_H

#include "base/arena.h"

#include <stdalign.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Storage {
    char *data;
    int references;
    int member_count; /* a tuple's data is a reference to each member's storage */
    bool is_borrowed; /* from the caller or the module, and so never written */
    Arena *arena;     /* of data too large for `small` */
    struct Storage *next;
    alignas(16) char small[32];
} Storage;

/* Released storage is used again, so that small values cost no allocation. */
typedef struct Heap {
    Arena *arena;
    Storage *unused, *temporaries;
} Heap;

/* Zeroed, and a temporary: its one reference is the heap's, until heap_unwind. */
Storage *storage_create(Heap *heap, int64_t count, size_t size);
Storage *storage_borrow(Heap *heap, const void *data);

static inline Storage *storage_retain(Storage *storage)
{
    storage->references++;
    return storage;
}

/* Gives up the reference in `*holder`, if there is one, and clears it. */
void storage_release(Heap *heap, Storage **holder);

/* Releases the temporaries made since heap->temporaries was `mark`. */
void heap_unwind(Heap *heap, const Storage *mark);

#define TEMPORARY(heap, T, count) ((T *)storage_create((heap), (count), sizeof(T))->data)

#endif
