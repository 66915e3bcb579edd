/* The memory that holds values, shared by counting references. It all lies under the evaluation's
 * arena, so a failure frees it without unwinding the counts. */
#ifndef PLAIT_EVAL_STORAGE_H
#define PLAIT_EVAL_STORAGE_H

#include "base/arena.h"

#include <stdalign.h>
#include <stdbool.h>
#include <stdint.h>

/* Rooms come in powers of two, from 32 bytes to 16 KiB. */
enum { SMALLEST_ROOM = 32, ROOM_CLASSES = 10 };

typedef struct Storage {
    char *data;
    int references;
    int member_count; /* a tuple's data is a reference to each member's storage */
    int size_class;   /* of `room` */
    bool is_borrowed; /* from the caller or the module, and so never written */
    Arena *arena;     /* of data too large for any room */
    struct Storage *next;
    alignas(16) char room[];
} Storage;

/* Released storage is used again, so that small values cost no allocation. */
typedef struct Heap {
    Arena *arena;
    Storage *unused[ROOM_CLASSES], *temporaries;
} Heap;

/* Zeroed, and a temporary: its one reference is the heap's, until heap_unwind. */
Storage *storage_create(Heap *heap, int64_t count, size_t size);
Storage *storage_borrow(Heap *heap, const void *data);

static inline Storage *storage_retain(Storage *storage)
{
    storage->references++;
    return storage;
}

/* For storage that has lost its last reference. */
void storage_recycle(Heap *heap, Storage *storage);

/* Gives up the reference in `*holder`, if there is one, and clears it. */
static inline void storage_release(Heap *heap, Storage **holder)
{
    Storage *storage = *holder;
    *holder = NULL;
    if (storage && --storage->references == 0)
        storage_recycle(heap, storage);
}

/* Releases the temporaries made since heap->temporaries was `mark`. */
void heap_unwind(Heap *heap, const Storage *mark);

#define TEMPORARY(heap, T, count) ((T *)storage_create((heap), (count), sizeof(T))->data)

#endif
