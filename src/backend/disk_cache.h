/* Compiled kernels, kept between processes. The cache only ever saves time: a folder that cannot be
 * used or trusted behaves as an empty one. All of these run under the guard of the arena. */
#ifndef PLAIT_BACKEND_DISK_CACHE_H
#define PLAIT_BACKEND_DISK_CACHE_H

#include "base/hash.h"
#include "base/vec.h"

#include <stdbool.h>
#include <sys/types.h>

enum { DISK_CACHE_LIMIT_BYTES = 512 << 20 };

/* What a compiler made of one kernel or several. */
typedef struct Binary {
    const void *bytes;
    size_t size;
} Binary;

typedef struct SoundFile {
    ino_t number;
    Binary binary;
} SoundFile;

/* A short-lived view of the folder. */
typedef struct DiskCache {
    Arena *arena;
    const char *folder; /* NULL if there is no cache; a path that only this process can follow */
    int descriptor;     /* of the folder, if there is one */
    int64_t limit_bytes;
    VEC(SoundFile) sound_files; /* already checked through another of their names */
} DiskCache;

/* `root` may be NULL. Closing is due in any case, and needs no guard. */
DiskCache disk_cache_open(Arena *arena, const char *root);
void disk_cache_close(DiskCache *cache);

/* Says why what is under `root` will not be trusted and how to mend that, or gives NULL. */
const char *disk_cache_distrust(Arena *arena, const char *root);

/* The path of an intact shared object that was stored under `key`, or NULL. */
const char *disk_cache_find(DiskCache *cache, Digest key);

/* The intact bytes that were stored under `key`, or none. Keys that were stored together give the
 * same pointer. */
Binary disk_cache_read(DiskCache *cache, Digest key);

/* Each keeps a copy under all of the keys: of some bytes, or of the shared object at `path`. */
void disk_cache_write(DiskCache *cache, Binary binary, const Digest *keys, int count);
void disk_cache_store(DiskCache *cache, const char *path, const Digest *keys, int count);

#endif
