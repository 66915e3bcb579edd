#include "eval/storage.h"

Storage *storage_create(Heap *heap, int64_t count, size_t size)
{
    Storage *storage = heap->unused;
    if (storage)
        heap->unused = storage->next;
    else
        storage = NEW(heap->arena, Storage);
    *storage = (Storage){.data = storage->small, .references = 1, .next = heap->temporaries};
    heap->temporaries = storage;
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > sizeof storage->small) {
        storage->arena = arena_child(heap->arena);
        storage->data = arena_alloc(storage->arena, (size_t)count, size);
    }
    return storage;
}

Storage *storage_borrow(Heap *heap, const void *data)
{
    Storage *storage = storage_create(heap, 0, 0);
    if (data) /* an empty tensor may come without an address */
        storage->data = (char *)data;
    storage->is_borrowed = true;
    return storage;
}

void storage_release(Heap *heap, Storage **holder)
{
    Storage *storage = *holder;
    *holder = NULL;
    if (!storage || --storage->references)
        return;
    for (int at = 0; at < storage->member_count; at++)
        storage_release(heap, (Storage **)storage->data + at);
    arena_destroy(storage->arena);
    storage->next = heap->unused;
    heap->unused = storage;
}

void heap_unwind(Heap *heap, const Storage *mark)
{
    while (heap->temporaries != mark) {
        Storage *storage = heap->temporaries;
        heap->temporaries = storage->next;
        storage_release(heap, &storage);
    }
}
