#include "runtime/records.h"

#include <stdalign.h>

/* Recycling would hide a use after free from the sanitizer. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(memory, size) ((void)0)
#endif

enum { SMALLEST_POWER = 6, MOST_FREE_BYTES = 16 << 20 };

typedef struct FreeRecord {
    struct FreeRecord *next;
} FreeRecord;

static int power_of(size_t size)
{
    return size <= 1 << SMALLEST_POWER ? SMALLEST_POWER : 64 - __builtin_clzll(size - 1);
}

void *record_take(Records *records, size_t size)
{
    int power = power_of(size);
    size_t bytes = (size_t)1 << power;
    FreeRecord *record = records->free[power];
    if (!record)
        return allocate_aligned(records->allocator, bytes, alignof(max_align_t));
    ASAN_UNPOISON_MEMORY_REGION(record, bytes);
    records->free[power] = record->next;
    records->free_bytes -= bytes;
    return record;
}

void record_give(Records *records, void *record, size_t size)
{
    int power = power_of(size);
    size_t bytes = (size_t)1 << power;
    if (records->free_bytes + bytes > MOST_FREE_BYTES) {
        deallocate(records->allocator, record);
        return;
    }
    *(FreeRecord *)record = (FreeRecord){records->free[power]};
    records->free[power] = record;
    records->free_bytes += bytes;
    ASAN_POISON_MEMORY_REGION(record, bytes);
}

void records_clear(Records *records)
{
    for (int power = 0; power < RECORD_POWERS; power++)
        while (records->free[power])
            deallocate(records->allocator, record_take(records, (size_t)1 << power));
}
