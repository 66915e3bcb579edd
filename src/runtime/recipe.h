/* All that an executable is made from, and its stored form, which docs/internals/serialization.md
 * describes. Nothing that a compiler pass made is stored, so the bytes suit any later release and
 * machine. */
#ifndef PLAIT_RUNTIME_RECIPE_H
#define PLAIT_RUNTIME_RECIPE_H

#include "base/arena.h"

typedef struct Bytes {
    const void *data;
    size_t size;
} Bytes;

/* Distinct device numbers. An empty list means as many as the program needs, from device 0. */
typedef struct DeviceList {
    const int *items;
    int count;
} DeviceList;

typedef struct Recipe {
    const char *name;   /* for messages */
    Bytes program;      /* StableHLO text or bytecode, as it was received */
    Bytes pjrt_options; /* likewise; the runtime keeps them, and only the plugin reads them */
    DeviceList devices;
    int replicas, partitions; /* 0 for what the program says; never stored */
} Recipe;

/* Runs under the guard of `arena`. */
Recipe recipe_copy(Arena *arena, const Recipe *recipe);

/* The caller frees `*bytes` with deallocate. */
Status recipe_encode(const Allocator *allocator, const Recipe *recipe, void **bytes, size_t *size,
                     Error *error);

/* Runs under the guard of `arena`. The recipe points into both `arena` and `stored`. */
Status recipe_decode(Arena *arena, Bytes stored, Recipe *recipe, Error *error);

#endif
