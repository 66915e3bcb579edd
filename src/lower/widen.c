#include "lower/widen.h"

#include "base/hash.h"

#include <string.h>

/* The accesses seen so far to one aligned span. */
typedef struct Span {
    InstrKind kind;
    const KernelBuffer *buffer;
    const Instr *mask;
    const Index *start;
    int epoch;
    int count, first, last; /* places in the block */
    Instr *members[WIDEST_ACCESS];
} Span;

/* Since when each kind of access to a buffer has been free to move. */
typedef struct Epochs {
    int loads, stores;
    const Index *last_store;
} Epochs;

typedef struct Widener {
    IndexPool *pool;
    Kernel *kernel;
    int bytes;
    Table spans;
    PointerMap epochs; /* by buffer */
    Instr **added;     /* a wide load to go before each place */
    bool *is_dropped;
} Widener;

static bool same_span(const void *entry, const void *key)
{
    const Span *a = entry, *b = key;
    return a->kind == b->kind && a->buffer == b->buffer && a->mask == b->mask &&
           a->start == b->start && a->epoch == b->epoch;
}

static Epochs *epochs_of(Widener *w, const KernelBuffer *buffer)
{
    if (!map_get(&w->epochs, buffer))
        map_set(w->pool->arena, &w->epochs, buffer, NEW(w->pool->arena, Epochs));
    return map_get(&w->epochs, buffer);
}

/* Loads rise to the first of them, and stores sink to the last. */
static void join(Widener *w, const Span *span, Block block)
{
    Arena *arena = w->pool->arena;
    Instr wide = *span->members[0];
    wide.width = span->count;
    wide.id = w->kernel->instr_count++;
    if (span->kind == INSTR_LOAD) {
        w->added[span->first] = COPY_ARRAY(arena, &wide, 1);
        for (int k = 0; k < span->count; k++)
            *span->members[k] = (Instr){.kind = INSTR_EXTRACT,
                                        .id = span->members[k]->id,
                                        .element = wide.element,
                                        .args = {w->added[span->first]},
                                        .bits = (uint64_t)k};
        return;
    }
    const Instr **parts = NEW_ARRAY(arena, const Instr *, span->count);
    for (int k = 0; k < span->count; k++)
        parts[k] = span->members[k]->args[0];
    for (int at = span->first; at < span->last; at++)
        w->is_dropped[at] |=
            block.items[at]->kind == INSTR_STORE && block.items[at]->buffer == span->buffer;
    wide.parts = parts;
    wide.args[0] = NULL;
    *block.items[span->last] = wide;
}

/* Loads pass no store to their buffer, and stores no other access to it. */
static int note_access(Widener *w, const Instr *access, const Index *start, int at)
{
    Epochs *epochs = epochs_of(w, access->buffer);
    bool is_load = access->kind == INSTR_LOAD;
    if (is_load || !start || start != epochs->last_store)
        epochs->stores = at;
    epochs->loads = is_load ? epochs->loads : at;
    epochs->last_store = is_load ? NULL : start;
    return is_load ? epochs->loads : epochs->stores;
}

static void add_access(Widener *w, Block block, int at)
{
    Instr *access = block.items[at];
    int width = w->bytes / element_bytes(access->element);
    const Index *place = width > 1 && !access->width && access->buffer->space != SPACE_SCRATCH
                             ? index_mod(w->pool, access->index, width)
                             : NULL;
    Span key = {access->kind, access->buffer, access->mask, .first = at};
    if (place && index_is_constant(place))
        key.start = index_subtract(w->pool, access->index, place);
    key.epoch = note_access(w, access, key.start, at);
    if (!key.start)
        return;
    uint64_t hash =
        hash_word(hash_pointer(hash_pointer(0, key.buffer), key.start), (uint64_t)key.epoch);
    Span *span = table_find(&w->spans, hash, same_span, &key);
    if (!span) {
        span = COPY_ARRAY(w->pool->arena, &key, 1);
        table_add(w->pool->arena, &w->spans, hash, span);
    }
    /* A run of stores must hold nothing but the span's own members. */
    if (span->members[place->constant] ||
        (access->kind == INSTR_STORE && !span->count && key.epoch != at)) {
        epochs_of(w, access->buffer)->stores = at;
        return;
    }
    span->members[place->constant] = access;
    span->last = at;
    if (++span->count == width)
        join(w, span, block);
}

static void widen_to(IndexPool *pool, Kernel *kernel, Block *block, int bytes)
{
    Widener w = {.pool = pool,
                 .kernel = kernel,
                 .bytes = bytes,
                 .added = NEW_ARRAY(pool->arena, Instr *, block->count),
                 .is_dropped = NEW_ARRAY(pool->arena, bool, block->count)};
    FOR_EACH (instr, *block) {
        if (instr->kind == INSTR_LOAD || instr->kind == INSTR_STORE)
            add_access(&w, *block, instr_at);
        if (instr->kind != INSTR_BARRIER && instr->kind != INSTR_LOOP && instr->kind != INSTR_IF)
            continue;
        FOR_EACH (buffer, kernel->buffers)
            if (buffer->is_written)
                *epochs_of(&w, buffer) = (Epochs){instr_at, instr_at, NULL};
    }
    Block joined = {0};
    FOR_EACH (instr, *block) {
        if (w.added[instr_at])
            vec_push(pool->arena, &joined, w.added[instr_at]);
        if (!w.is_dropped[instr_at])
            vec_push(pool->arena, &joined, instr);
    }
    *block = joined;
}

static void widen_block(IndexPool *pool, Kernel *kernel, Block *block)
{
    int accesses = 0;
    FOR_EACH (instr, *block) {
        accesses += instr->kind == INSTR_LOAD || instr->kind == INSTR_STORE;
        widen_block(pool, kernel, &instr->body);
        widen_block(pool, kernel, &instr->otherwise);
    }
    for (int bytes = WIDEST_ACCESS; bytes > 1 && accesses > 1; bytes /= 2)
        widen_to(pool, kernel, block, bytes);
}

void widen_accesses(IndexPool *pool, Kernel *kernel)
{
    widen_block(pool, kernel, &kernel->body);
}
