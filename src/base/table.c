#include "base/table.h"

#include "base/hash.h"

typedef struct TableSlot {
    uint64_t hash;
    void *entry;
} TableSlot;

/* Multiplicative hashes are best in their high bits. */
static size_t first_probe(const Table *table, uint64_t hash)
{
    return (size_t)(hash >> 32 ^ hash) & (table->capacity - 1);
}

void *table_find(const Table *table, uint64_t hash, TableMatch *matches, const void *key)
{
    if (!table->count)
        return NULL;
    for (size_t at = first_probe(table, hash);; at = (at + 1) & (table->capacity - 1)) {
        const TableSlot *slot = &table->slots[at];
        if (!slot->entry || (slot->hash == hash && matches(slot->entry, key)))
            return slot->entry;
    }
}

static void place(Table *table, TableSlot slot)
{
    size_t at = first_probe(table, slot.hash);
    while (table->slots[at].entry)
        at = (at + 1) & (table->capacity - 1);
    table->slots[at] = slot;
    table->count++;
}

void table_add(Arena *arena, Table *table, uint64_t hash, void *entry)
{
    if (2 * table->count >= table->capacity) {
        Table larger = {.capacity = table->capacity ? 2 * table->capacity : 16};
        larger.slots = NEW_ARRAY(arena, TableSlot, larger.capacity);
        for (size_t at = 0; at < table->capacity; at++)
            if (table->slots[at].entry)
                place(&larger, table->slots[at]);
        *table = larger;
    }
    place(table, (TableSlot){hash, entry});
}

typedef struct Pair {
    const void *key, *value;
} Pair;

static bool has_key(const void *entry, const void *key)
{
    return ((const Pair *)entry)->key == key;
}

void *map_get(const PointerMap *map, const void *key)
{
    const Pair *pair = table_find(&map->table, hash_pointer(0, key), has_key, key);
    return pair ? (void *)pair->value : NULL;
}

void map_set(Arena *arena, PointerMap *map, const void *key, const void *value)
{
    Pair *pair = table_find(&map->table, hash_pointer(0, key), has_key, key);
    if (!pair) {
        pair = NEW(arena, Pair);
        pair->key = key;
        table_add(arena, &map->table, hash_pointer(0, key), pair);
    }
    pair->value = value;
}
