/* Hash tables in an arena. A zeroed one is empty; nothing is ever removed. */
#ifndef PLAIT_BASE_TABLE_H
#define PLAIT_BASE_TABLE_H

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>

/* A set of entries, found by the caller's hash and test. */
typedef struct Table {
    struct TableSlot *slots;
    size_t count, capacity;
} Table;

typedef bool TableMatch(const void *entry, const void *key);

/* Gives NULL when no entry matches. */
void *table_find(const Table *table, uint64_t hash, TableMatch *matches, const void *key);
void table_add(Arena *arena, Table *table, uint64_t hash, void *entry);

/* A map keyed by address. */
typedef struct PointerMap {
    Table table;
} PointerMap;

/* Gives NULL for an absent key. */
void *map_get(const PointerMap *map, const void *key);
void map_set(Arena *arena, PointerMap *map, const void *key, const void *value);

#endif
