#include "cli/file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { BLOCK_SIZE = 1 << 16 };

typedef struct Loading {
    FILE *file;
    Text *contents;
} Loading;

static Status load_blocks(void *context)
{
    const Loading *loading = context;
    char block[BLOCK_SIZE];
    for (size_t size; (size = fread(block, 1, sizeof block, loading->file));)
        text_append(loading->contents, block, size);
    return OK;
}

Status load_file(const char *path, Text *contents, Error *error)
{
    Loading loading = {fopen(path, "rb"), contents};
    if (!loading.file)
        return fail(error, ERR_INVALID, "cannot read %s: %s", path, strerror(errno));
    Status status = arena_guard(contents->arena, error, load_blocks, &loading);
    if (status == OK && ferror(loading.file))
        status = fail(error, ERR_INVALID, "cannot read %s: %s", path, strerror(errno));
    fclose(loading.file);
    return status;
}

Status save_file(const char *path, const void *bytes, size_t size, Error *error)
{
    FILE *file = fopen(path, "wb");
    bool is_written = file && fwrite(bytes, 1, size, file) == size;
    if ((file && fclose(file) != 0) || !is_written)
        return fail(error, ERR_SYSTEM, "cannot write %s: %s", path, strerror(errno));
    return OK;
}
