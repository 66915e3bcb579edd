/* An entry is a binary with a checksum after it. The entries of one batch are hard links to
 * one file, which is written under another name first, so a reader sees a whole entry or none. */
#include "backend/disk_cache.h"

#include "backend/files.h"
#include "base/arith.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* The number is the version of the folder's layout and of its entries. */
#define FORMAT "kernels-1"
#define STAGED "staged-"

enum {
    NAME_BYTES = 48,
    /* The folder is measured each time that it has grown by this fraction of its limit. */
    TRIM_DIVISOR = 8,
    BYTES_PER_MARK = 4096,
    ABANDONED_SECONDS = 3600,
};

typedef struct Trailer {
    char format[15];
    Digest digest;
} Trailer;

static Trailer trailer_of(const void *object, size_t size)
{
    return (Trailer){FORMAT, digest_bytes(object, size)};
}

/* Whoever can write here can run code in this process. */
static bool is_private(const struct stat *file)
{
    return file->st_uid == geteuid() && !(file->st_mode & (S_IWGRP | S_IWOTH));
}

const char *disk_cache_distrust(Arena *arena, const char *root)
{
    struct stat facts;
    if (!root || stat(root, &facts) != 0 || !S_ISDIR(facts.st_mode))
        return NULL;
    const char *exposed = root;
    if (!others_can_replace(&facts)) {
        exposed = arena_printf(arena, "%s/" FORMAT, root);
        if (lstat(exposed, &facts) != 0 || (S_ISDIR(facts.st_mode) && is_private(&facts)))
            return NULL;
    }
    return arena_printf(
        arena,
        "Plait will keep no kernels between runs, since %s is not a folder that only "
        "this user can write to. Make it one, or set PLAIT_CACHE_DIR to another.",
        exposed);
}

/* The folder is reached through its descriptor from here on. By its name, whoever can write to a
 * folder above could put another in its place between the check of an entry and its loading. */
DiskCache disk_cache_open(Arena *arena, const char *root)
{
    DiskCache cache = {.arena = arena, .limit_bytes = DISK_CACHE_LIMIT_BYTES};
    if (!root || disk_cache_distrust(arena, root))
        return cache;
    const char *named = arena_printf(arena, "%s/" FORMAT, root);
    char *pinned = NEW_ARRAY(arena, char, NAME_BYTES);
    cache.descriptor =
        make_folders(named) ? open(named, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (cache.descriptor < 0)
        return cache;
    snprintf(pinned, NAME_BYTES, "/proc/self/fd/%d", cache.descriptor);
    struct stat facts;
    if (stat(pinned, &facts) == 0 && is_private(&facts) && allows_code(pinned))
        cache.folder = pinned;
    else
        close(cache.descriptor);
    return cache;
}

void disk_cache_close(DiskCache *cache)
{
    if (cache->folder)
        close(cache->descriptor);
    cache->folder = NULL;
}

static const char *entry_path(const DiskCache *cache, Digest key)
{
    return arena_printf(cache->arena, "%s/%s.so", cache->folder, key.hex);
}

/* The dynamic loader or a driver would crash on a damaged file, so must never be given one. */
Binary disk_cache_read(DiskCache *cache, Digest key)
{
    const char *path = cache->folder ? entry_path(cache, key) : NULL;
    struct stat file;
    if (!path || lstat(path, &file) != 0)
        return (Binary){0};
    FOR_EACH (known, cache->sound_files)
        if (known.number == file.st_ino)
            return known.binary;
    if (!S_ISREG(file.st_mode) || !is_private(&file) || file.st_size <= (off_t)sizeof(Trailer) ||
        file.st_size > DISK_CACHE_LIMIT_BYTES)
        return (Binary){0};
    size_t size = (size_t)file.st_size - sizeof(Trailer);
    char *bytes = NEW_ARRAY(cache->arena, char, file.st_size);
    if (!read_file_start(path, bytes, (size_t)file.st_size))
        return (Binary){0};
    Trailer expected = trailer_of(bytes, size);
    if (memcmp(bytes + size, &expected, sizeof expected) != 0)
        return (Binary){0};
    vec_push(cache->arena, &cache->sound_files, (SoundFile){file.st_ino, {bytes, size}});
    utimensat(AT_FDCWD, path, NULL, 0); /* as recently used */
    return (Binary){bytes, size};
}

const char *disk_cache_find(DiskCache *cache, Digest key)
{
    return disk_cache_read(cache, key).bytes ? entry_path(cache, key) : NULL;
}

typedef struct Entry {
    char name[NAME_BYTES];
    struct timespec used;
    int64_t bytes; /* its part of a file that has several names */
} Entry;

typedef struct Survey {
    Arena *arena;
    DIR *folder;
    VEC(Entry) entries;
} Survey;

static Status list_entries(void *context)
{
    Survey *survey = context;
    for (struct dirent *found; (found = readdir(survey->folder));) {
        struct stat file;
        size_t length = strlen(found->d_name);
        if (length >= NAME_BYTES ||
            fstatat(dirfd(survey->folder), found->d_name, &file, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(file.st_mode) || !file.st_nlink)
            continue;
        Entry entry = {.used = file.st_mtim,
                       .bytes = ceil_div(file.st_size, (int64_t)file.st_nlink)};
        memcpy(entry.name, found->d_name, length);
        vec_push(survey->arena, &survey->entries, entry);
    }
    return OK;
}

static int newest_first(const void *a, const void *b)
{
    struct timespec left = ((const Entry *)a)->used, right = ((const Entry *)b)->used;
    if (left.tv_sec != right.tv_sec)
        return left.tv_sec < right.tv_sec ? 1 : -1;
    return (left.tv_nsec < right.tv_nsec) - (left.tv_nsec > right.tv_nsec);
}

static bool is_abandoned(const Entry *entry)
{
    return strncmp(entry->name, STAGED, strlen(STAGED)) == 0 &&
           time(NULL) - entry->used.tv_sec > ABANDONED_SECONDS;
}

/* Removes the least recently used files, and any that a killed writer left. */
static void trim(const DiskCache *cache)
{
    Survey survey = {.arena = cache->arena, .folder = opendir(cache->folder)};
    if (!survey.folder)
        return;
    Error error;
    if (arena_guard(cache->arena, &error, list_entries, &survey) == OK && survey.entries.count) {
        qsort(survey.entries.items, (size_t)survey.entries.count, sizeof(Entry), newest_first);
        int64_t room = cache->limit_bytes - cache->limit_bytes / TRIM_DIVISOR;
        FOR_EACH (entry, survey.entries) {
            room -= entry.bytes;
            if (room < 0 || is_abandoned(&entry))
                unlinkat(dirfd(survey.folder), entry.name, 0);
        }
    }
    closedir(survey.folder);
}

/* Listing the folder is too slow to do at every store. All processes instead append marks to one
 * file, whose length tells how much has been added since the last trim. */
static void note_growth(const DiskCache *cache, int64_t bytes)
{
    size_t count = (size_t)ceil_div(bytes, BYTES_PER_MARK);
    const char *marks = NEW_ARRAY(cache->arena, char, count);
    const char *path = arena_printf(cache->arena, "%s/growth", cache->folder);
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        return;
    bool is_due = !write_all(file, marks, count) ||
                  lseek(file, 0, SEEK_END) * BYTES_PER_MARK > cache->limit_bytes / TRIM_DIVISOR;
    close(file);
    if (is_due) {
        unlink(path);
        trim(cache);
    }
}

void disk_cache_write(DiskCache *cache, Binary binary, const Digest *keys, int count)
{
    if (!cache->folder)
        return;
    char *staged = arena_printf(cache->arena, "%s/" STAGED "XXXXXX", cache->folder);
    const char **entries = NEW_ARRAY(cache->arena, const char *, count);
    for (int at = 0; at < count; at++)
        entries[at] = entry_path(cache, keys[at]);
    Trailer trailer = trailer_of(binary.bytes, binary.size);

    /* First, so that what a killed writer leaves is counted too. */
    note_growth(cache, (int64_t)binary.size);
    int file = mkostemp(staged, O_CLOEXEC);
    if (file < 0)
        return;
    bool is_written =
        write_all(file, binary.bytes, binary.size) && write_all(file, &trailer, sizeof trailer);
    is_written &= close(file) == 0;
    for (int at = 0; at < count && is_written; at++) {
        unlink(entries[at]);
        is_written = link(staged, entries[at]) == 0 || access(entries[at], F_OK) == 0;
    }
    unlink(staged);
}

void disk_cache_store(DiskCache *cache, const char *path, const Digest *keys, int count)
{
    struct stat object;
    if (!cache->folder || stat(path, &object) != 0)
        return;
    char *bytes = NEW_ARRAY(cache->arena, char, object.st_size);
    if (read_file_start(path, bytes, (size_t)object.st_size))
        disk_cache_write(cache, (Binary){bytes, (size_t)object.st_size}, keys, count);
}
