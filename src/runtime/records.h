/* Recycled host memory for the small objects that every run makes. Not thread-safe. */
#ifndef PLAIT_RUNTIME_RECORDS_H
#define PLAIT_RUNTIME_RECORDS_H

#include "base/allocator.h"

enum { RECORD_POWERS = 64 };

/* One list of free records for each power of two. Start with all but `allocator` zero. */
typedef struct Records {
    const Allocator *allocator;
    struct FreeRecord *free[RECORD_POWERS];
    size_t free_bytes;
} Records;

/* Uninitialised memory, or NULL. */
void *record_take(Records *records, size_t size);

/* `size` is the one that the record was taken with. */
void record_give(Records *records, void *record, size_t size);

/* Returns the free records to the allocator. */
void records_clear(Records *records);

#endif
