/* Whole files, and zip archives of them, as .npz files are. */
#ifndef PLAIT_CLI_FILE_H
#define PLAIT_CLI_FILE_H

#include "base/text.h"
#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

/* Appends to `contents`. A file that cannot be read is bad input: ERR_INVALID. */
Status load_file(const char *path, Text *contents, Error *error);
Status save_file(const char *path, const void *bytes, size_t size, Error *error);

typedef struct NamedFile {
    const char *name;
    Text contents;
} NamedFile;

typedef VEC(NamedFile) NamedFiles;

bool is_archive(const Text *contents);

/* Appends the members in their stored order, each named `archive:member`. A small archive can hold
 * a vast amount, so this gives up at many times `wanted_bytes`. */
Status unpack_archive(Arena *arena, const NamedFile *archive, int64_t wanted_bytes,
                      NamedFiles *members, Error *error);
Status save_archive(const char *path, NamedFiles members, Error *error);

#endif
