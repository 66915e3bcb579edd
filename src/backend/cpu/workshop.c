#include "backend/cpu/workshop.h"

#include "backend/files.h"
#include "base/text.h"
#include "base/vec.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#define PREFIX "plait-compiling-"

enum { LEAST_FREE_BYTES = 16 << 20, ABANDONED_SECONDS = 24 * 60 * 60 };

/* A file system that states no size has no limit. */
static bool has_room(const char *place)
{
    struct statvfs system;
    return statvfs(place, &system) == 0 &&
           (!system.f_blocks || system.f_bavail * system.f_frsize >= LEAST_FREE_BYTES);
}

static bool is_fit(const char *place)
{
    struct stat facts;
    return place && place[0] == '/' && stat(place, &facts) == 0 && !others_can_replace(&facts) &&
           allows_code(place);
}

static void sweep(const char *place)
{
    DIR *folder = opendir(place);
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        char path[PATH_MAX];
        struct stat facts;
        if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) == 0 &&
            snprintf(path, sizeof path, "%s/%s", place, entry->d_name) < (int)sizeof path &&
            lstat(path, &facts) == 0 && S_ISDIR(facts.st_mode) && facts.st_uid == geteuid() &&
            time(NULL) - facts.st_mtime > ABANDONED_SECONDS)
            remove_folder(path);
    }
    closedir(folder);
}

Status workshop_make(Arena *arena, const char *cache_root, bool sweeps, const char **workshop,
                     Error *error)
{
    const char *places[] = {secure_getenv("TMPDIR"), "/tmp", cache_root, "/dev/shm"};
    /* A place that is nearly full is still better than none. */
    for (int wants_room = 1; wants_room >= 0; wants_room--) {
        for (int at = 0; at < COUNT_OF(places); at++) {
            if (!is_fit(places[at]) || (wants_room && !has_room(places[at])))
                continue;
            *workshop = mkdtemp(arena_printf(arena, "%s/" PREFIX "XXXXXX", places[at]));
            if (*workshop && sweeps)
                sweep(places[at]);
            if (*workshop)
                return OK;
        }
    }
    return fail(error, ERR_SYSTEM,
                "no folder to compile in: set TMPDIR to one that is writable, has room, and is not "
                "noexec");
}
