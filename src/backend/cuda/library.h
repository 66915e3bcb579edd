/* Finding NVIDIA's libraries at run time. Their declarations come from the toolkit's headers. */
#ifndef PLAIT_BACKEND_CUDA_LIBRARY_H
#define PLAIT_BACKEND_CUDA_LIBRARY_H

#include "base/status.h"

#include <stddef.h>

typedef struct LibraryCall {
    const char *name;
    size_t offset; /* in a table of pointers */
} LibraryCall;

/* For lists of calls. A header may rename one, as to cuStreamDestroy_v2, and these follow it. */
#define SPELL(name) #name
#define DECLARE_CALL(name) __typeof__(name) *name; /* NOLINT: a declarator */
#define LOCATE_CALL(Table, name) {SPELL(name), offsetof(Table, name)},

typedef struct Library {
    const char *title, *file;
    int major_version; /* ends the file's name */
    const LibraryCall *calls;
    int call_count;
} Library;

/* Looks in the folders of PLAIT_CUDA_PATH, where the system's loader does, and in the toolkit that
 * Plait was built with. The library stays loaded, since it leaves threads behind. */
Status library_load(const Library *library, void *table, Error *error);

#endif
