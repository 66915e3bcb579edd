#include "eval/storage.h"

#include <string.h>

/* Recycling would hide an overrun, or a use after release, from the sanitizer. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(memory, size) ((void)0)
#endif

static size_t room_of(int size_class)
{
    return (size_t)SMALLEST_ROOM << size_class;
}

static Storage *take(Heap *heap, int size_class)
{
    Storage *storage = heap->unused[size_class];
    if (storage)
        heap->unused[size_class] = storage->next;
    else
        storage = arena_alloc(heap->arena, 1, sizeof *storage + room_of(size_class));
    *storage = (Storage){.data = storage->room,
                         .references = 1,
                         .size_class = size_class,
                         .next = heap->temporaries};
    ASAN_POISON_MEMORY_REGION(storage->room, room_of(size_class));
    return heap->temporaries = storage;
}

Storage *storage_create(Heap *heap, int64_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > room_of(ROOM_CLASSES - 1)) {
        Storage *storage = take(heap, 0);
        storage->arena = arena_child(heap->arena);
        storage->data = arena_alloc(storage->arena, (size_t)count, size);
        return storage;
    }
    int size_class = 0;
    while (room_of(size_class) < bytes)
        size_class++;
    Storage *storage = take(heap, size_class);
    ASAN_UNPOISON_MEMORY_REGION(storage->room, bytes);
    memset(storage->room, 0, bytes);
    return storage;
}

Storage *storage_borrow(Heap *heap, const void *data)
{
    Storage *storage = take(heap, 0);
    if (data) /* an empty tensor may come without an address */
        storage->data = (char *)data;
    storage->is_borrowed = true;
    return storage;
}

void storage_recycle(Heap *heap, Storage *storage)
{
    for (int at = 0; at < storage->member_count; at++)
        storage_release(heap, (Storage **)storage->data + at);
    if (storage->arena)
        arena_destroy(storage->arena);
    ASAN_POISON_MEMORY_REGION(storage->room, room_of(storage->size_class));
    storage->next = heap->unused[storage->size_class];
    heap->unused[storage->size_class] = storage;
}

void heap_unwind(Heap *heap, const Storage *mark)
{
    while (heap->temporaries != mark) {
        Storage *storage = heap->temporaries;
        heap->temporaries = storage->next;
        storage_release(heap, &storage);
    }
}
