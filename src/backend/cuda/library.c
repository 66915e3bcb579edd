#include "backend/cuda/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The first folder that has the file decides, so that a broken copy is reported. */
static void *open_from(const char *folders, const char *file, const char **failure)
{
    for (const char *folder = folders; folder && *folder && !*failure;) {
        char path[PATH_MAX];
        int length = (int)strcspn(folder, ":");
        snprintf(path, sizeof path, "%.*s/%s", length, folder, file);
        if (length && access(path, F_OK) == 0) {
            void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
            *failure = handle ? NULL : dlerror();
            return handle;
        }
        folder += length + (folder[length] == ':');
    }
    return NULL;
}

Status library_load(const Library *library, void *table, Error *error)
{
    char file[64];
    snprintf(file, sizeof file, "%s.so.%d", library->file, library->major_version);
    const char *failure = NULL;
    void *handle = open_from(secure_getenv("PLAIT_CUDA_PATH"), file, &failure);
    if (!handle && !failure)
        handle = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        handle = open_from(PLAIT_CUDA_FOLDERS, file, &failure);
    if (failure)
        return fail(error, ERR_UNSUPPORTED, "%s cannot be loaded: %s", library->title, failure);
    if (!handle)
        return fail(error, ERR_UNSUPPORTED,
                    "%s is not installed: there is no %s on the library path or in PLAIT_CUDA_PATH",
                    library->title, file);
    for (const LibraryCall *call = library->calls; call < library->calls + library->call_count;
         call++) {
        void *function = dlsym(handle, call->name);
        if (!function)
            return fail(error, ERR_UNSUPPORTED, "%s is too old: %s lacks %s", library->title, file,
                        call->name);
        memcpy((char *)table + call->offset, &function, sizeof function);
    }
    return OK;
}
