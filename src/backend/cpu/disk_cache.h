/* Compiled kernels, kept between processes. The cache only ever saves time: a folder that cannot be
 * used or trusted behaves as an empty one. All of these run under the guard of the arena. */
#ifndef PLAIT_BACKEND_CPU_DISK_CACHE_H
#define PLAIT_BACKEND_CPU_DISK_CACHE_H

#include "base/hash.h"
#include "base/vec.h"

#include <stdbool.h>
#include <sys/types.h>

enum { DISK_CACHE_LIMIT_BYTES = 512 << 20 };

/* A short-lived view of the folder. */
typedef struct DiskCache {
    Arena *arena;
    const char *folder; /* NULL if there is no cache */
    int64_t limit_bytes;
    VEC(ino_t) sound_files; /* already checked through another of their names */
} DiskCache;

/* `root` may be NULL. */
DiskCache disk_cache_open(Arena *arena, const char *root);

/* The path of an intact shared object that was stored under `key`, or NULL. */
const char *disk_cache_find(DiskCache *cache, Digest key);

/* Keeps a copy of the shared object at `path` under each of the keys. */
void disk_cache_store(DiskCache *cache, const char *path, const Digest *keys, int count);

#endif
