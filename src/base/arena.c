#include "base/arena.h"

#include "base/cancel.h"

#include <setjmp.h>
#include <stdalign.h>
#include <stdint.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum { RED_ZONE = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(memory, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(memory, size) ((void)0)
enum { RED_ZONE = 0 };
#endif

enum { ALIGNMENT = 16, FIRST_CHUNK = 1 << 10, LARGEST_CHUNK = 1 << 18 };

typedef struct Chunk {
    struct Chunk *next;
    size_t size;
    alignas(ALIGNMENT) char bytes[];
} Chunk;

typedef struct Guard {
    jmp_buf exit;
    Error *error;
} Guard;

struct Arena {
    const Allocator *allocator;
    Chunk *chunks;
    char *unused;
    size_t unused_size, next_chunk_size;
    Guard *guard;
    Arena *root, *parent, *first_child, *next_sibling, *previous_sibling;
    Cancellation cancellation; /* of a root, for its whole family */
};

static Guard *innermost_guard(const Arena *arena)
{
    while (!arena->guard)
        arena = arena->parent;
    return arena->guard;
}

static _Noreturn void exhausted(Arena *arena, size_t size)
{
    Guard *guard = innermost_guard(arena);
    error_set(guard->error, ERR_NO_MEMORY, "out of memory allocating %zu bytes", size);
    longjmp(guard->exit, 1);
}

static _Noreturn void cancelled(Arena *arena)
{
    Guard *guard = innermost_guard(arena);
    (void)fail_cancelled(guard->error);
    longjmp(guard->exit, 1);
}

void arena_watch(Arena *arena, Cancellation cancellation)
{
    arena->root->cancellation = cancellation;
}

Cancellation arena_cancellation(const Arena *arena)
{
    return arena->root->cancellation;
}

void arena_bug(Arena *arena, const char *file, int line, const char *claim)
{
    Guard *guard = innermost_guard(arena);
    const char *slash = strrchr(file, '/');
    error_set(guard->error, ERR_INTERNAL, "internal error at %s:%d: expected %s",
              slash ? slash + 1 : file, line, claim);
    longjmp(guard->exit, 1);
}

Status arena_guard(Arena *arena, Error *error, Status (*work)(void *context), void *context)
{
    Guard *const outer = arena->guard;
    Guard guard = {.error = error};
    if (setjmp(guard.exit)) {
        arena->guard = outer;
        return error->status;
    }
    arena->guard = &guard;
    Status status = work(context);
    arena->guard = outer;
    return status;
}

Arena *arena_create(const Allocator *allocator)
{
    Arena *arena = allocate_zeroed(allocator, 1, sizeof *arena);
    if (arena)
        *arena = (Arena){.allocator = allocator, .next_chunk_size = FIRST_CHUNK, .root = arena};
    return arena;
}

Arena *arena_child(Arena *parent)
{
    Arena *child = arena_create(parent->allocator);
    if (!child)
        exhausted(parent, sizeof *child);
    child->root = parent->root;
    child->parent = parent;
    child->next_sibling = parent->first_child;
    if (parent->first_child)
        parent->first_child->previous_sibling = child;
    parent->first_child = child;
    return child;
}

static void detach(Arena *arena)
{
    if (arena->next_sibling)
        arena->next_sibling->previous_sibling = arena->previous_sibling;
    if (arena->previous_sibling)
        arena->previous_sibling->next_sibling = arena->next_sibling;
    else if (arena->parent)
        arena->parent->first_child = arena->next_sibling;
}

static void release_tree(Arena *arena)
{
    for (Arena *child = arena->first_child, *next; child; child = next) {
        next = child->next_sibling;
        release_tree(child);
    }
    for (Chunk *chunk = arena->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        ASAN_UNPOISON_MEMORY_REGION(chunk->bytes, chunk->size);
        deallocate(arena->allocator, chunk);
    }
    deallocate(arena->allocator, arena);
}

void arena_destroy(Arena *arena)
{
    if (!arena)
        return;
    detach(arena);
    release_tree(arena);
}

static char *add_chunk(Arena *arena, size_t size)
{
    Chunk *chunk = allocate_aligned(arena->allocator, sizeof *chunk + size, ALIGNMENT);
    if (!chunk)
        exhausted(arena, size);
    chunk->next = arena->chunks;
    chunk->size = size;
    arena->chunks = chunk;
    ASAN_POISON_MEMORY_REGION(chunk->bytes, size);
    return chunk->bytes;
}

static char *take(Arena *arena, size_t size)
{
    if (size > arena->unused_size) {
        /* A large request gets a chunk of its own and leaves the current one open. */
        if (size > arena->next_chunk_size / 2)
            return add_chunk(arena, size);
        arena->unused = add_chunk(arena, arena->next_chunk_size);
        arena->unused_size = arena->next_chunk_size;
        if (arena->next_chunk_size < LARGEST_CHUNK)
            arena->next_chunk_size *= 2;
    }
    char *memory = arena->unused;
    arena->unused += size;
    arena->unused_size -= size;
    return memory;
}

static char *take_array(Arena *arena, size_t count, size_t size)
{
    if (is_cancelled(arena->root->cancellation))
        cancelled(arena);
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
        exhausted(arena, SIZE_MAX);
    size_t padded = ((bytes ? bytes : 1) + RED_ZONE + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    char *memory = take(arena, padded);
    ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    return memory;
}

void *arena_alloc(Arena *arena, size_t count, size_t size)
{
    return memset(take_array(arena, count, size), 0, count * size);
}

void *arena_copy(Arena *arena, const void *items, size_t count, size_t size)
{
    char *copy = take_array(arena, count, size);
    return count && size ? memcpy(copy, items, count * size) : copy;
}

char *arena_string(Arena *arena, const char *text, size_t length)
{
    char *copy = take_array(arena, length + 1, 1);
    if (length)
        memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}
