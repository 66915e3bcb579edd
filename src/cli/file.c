#include "cli/file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <zip.h>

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

bool is_archive(const Text *contents)
{
    return strncmp(text_string(contents), "PK", 2) == 0;
}

typedef struct Unpacking {
    Arena *arena;
    const char *name;
    zip_t *zip;
    zip_file_t *open_member;
    NamedFiles *members;
    Error *error;
} Unpacking;

/* Reads to the end, where the checksum is tested, and trusts no size that the archive states. */
static Status unpack_member(Unpacking *work, zip_uint64_t index)
{
    const char *name = zip_get_name(work->zip, index, 0);
    work->open_member = name ? zip_fopen_index(work->zip, index, 0) : NULL;
    if (!work->open_member)
        return fail(work->error, ERR_INVALID, "%s: %s", work->name, zip_strerror(work->zip));
    NamedFile member = {arena_printf(work->arena, "%s:%s", work->name, name),
                        {.arena = work->arena}};
    char block[BLOCK_SIZE];
    zip_int64_t size;
    while ((size = zip_fread(work->open_member, block, sizeof block)) > 0)
        text_append(&member.contents, block, (size_t)size);
    if (size < 0)
        return fail(work->error, ERR_INVALID, "%s: %s", member.name,
                    zip_file_strerror(work->open_member));
    zip_fclose(work->open_member);
    work->open_member = NULL;
    vec_push(work->arena, work->members, member);
    return OK;
}

static Status unpack_members(void *context)
{
    Unpacking *work = context;
    for (zip_int64_t index = 0; index < zip_get_num_entries(work->zip, 0); index++)
        TRY(unpack_member(work, (zip_uint64_t)index));
    return OK;
}

Status unpack_archive(Arena *arena, const NamedFile *archive, NamedFiles *members, Error *error)
{
    zip_error_t cause;
    zip_error_init(&cause);
    zip_source_t *source =
        zip_source_buffer_create(archive->contents.chars, archive->contents.length, 0, &cause);
    zip_t *zip = source ? zip_open_from_source(source, ZIP_RDONLY, &cause) : NULL;
    Status status;
    if (zip) {
        Unpacking work = {arena, archive->name, zip, NULL, members, error};
        status = arena_guard(arena, error, unpack_members, &work);
        if (work.open_member)
            zip_fclose(work.open_member);
        zip_discard(zip);
    } else {
        status = fail(error, ERR_INVALID, "%s: %s", archive->name, zip_error_strerror(&cause));
        zip_source_free(source);
    }
    zip_error_fini(&cause);
    return status;
}

static bool add_members(zip_t *zip, NamedFiles members)
{
    FOR_EACH (member, members) {
        zip_source_t *source =
            zip_source_buffer(zip, member.contents.chars, member.contents.length, 0);
        zip_int64_t index = source ? zip_file_add(zip, member.name, source, 0) : -1;
        if (index < 0)
            zip_source_free(source);
        if (index < 0 || zip_set_file_compression(zip, (zip_uint64_t)index, ZIP_CM_STORE, 0) != 0)
            return false;
    }
    return true;
}

Status save_archive(const char *path, NamedFiles members, Error *error)
{
    /* libzip would delete the file rather than write an empty archive. */
    static const char empty[22] = "PK\5\6";
    if (!members.count)
        return save_file(path, empty, sizeof empty, error);
    zip_t *zip = zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, NULL);
    if (!zip)
        return fail(error, ERR_SYSTEM, "cannot write %s", path);
    if (add_members(zip, members) && zip_close(zip) == 0)
        return OK;
    error_set(error, ERR_SYSTEM, "cannot write %s: %s", path, zip_strerror(zip));
    zip_discard(zip);
    return ERR_SYSTEM;
}
