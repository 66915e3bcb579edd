/* Memory that is freed all at once.
 *
 * Work on an arena runs inside arena_guard. If the allocator fails, control leaves the work and the
 * guard returns ERR_NO_MEMORY, so allocations need no checks. In exchange, guarded code must hold
 * no lock, file or other memory across an allocation, unless a guard of its own covers that span.
 * An arena and its children belong to one thread at a time. */
#ifndef PLAIT_BASE_ARENA_H
#define PLAIT_BASE_ARENA_H

#include "base/allocator.h"
#include "base/status.h"

#include <stddef.h>

typedef struct Arena Arena;

/* Gives NULL when out of memory. The allocator must outlive the arena. */
Arena *arena_create(const Allocator *allocator);

/* Scratch space under the parent's guard. It dies with the parent unless destroyed sooner. */
Arena *arena_child(Arena *parent);

/* Accepts NULL. */
void arena_destroy(Arena *arena);

/* Runs `work`; guards may nest. */
Status arena_guard(Arena *arena, Error *error, Status (*work)(void *context), void *context);

/* Leaves the guarded work with ERR_INTERNAL. For Plait's own broken invariants, never bad input. */
_Noreturn void arena_bug(Arena *arena, const char *file, int line, const char *claim);
#define ENSURE(arena, claim) ((claim) ? (void)0 : arena_bug((arena), __FILE__, __LINE__, #claim))

#define NEVER_NULL __attribute__((returns_nonnull))

/* Zeroed and aligned to 16 bytes. */
NEVER_NULL void *arena_alloc(Arena *arena, size_t count, size_t size);
NEVER_NULL void *arena_copy(Arena *arena, const void *items, size_t count, size_t size);
NEVER_NULL char *arena_string(Arena *arena, const char *text, size_t length);

#define NEW(arena, T) ((T *)arena_alloc((arena), 1, sizeof(T)))
#define NEW_ARRAY(arena, T, count) ((T *)arena_alloc((arena), (size_t)(count), sizeof(T)))
#define COPY_ARRAY(arena, items, count)                                                            \
    arena_copy((arena), (items), (size_t)(count), sizeof *(items))

#endif
