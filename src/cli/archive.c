/* file.h: zip archives, through zlib's minizip. */
#include "cli/file.h"

#include "base/arith.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <minizip/unzip.h>
#include <minizip/zip.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BLOCK_SIZE = 1 << 16, EMPTY_ARCHIVE_SIZE = 22 };

/* Arrays that are merely of a wrong type or shape should be read, and named as such. */
enum { MOST_GROWTH = 4, SPARE_BYTES = 32 << 20 };

bool is_archive(const Text *contents)
{
    return strncmp(text_string(contents), "PK", 2) == 0;
}

typedef struct Unpacking {
    Arena *arena;
    const char *name;
    unzFile zip;
    NamedFiles *members;
    Error *error;
    int64_t wanted_bytes, unpacked_bytes;
} Unpacking;

static Status refuse_damage(const Unpacking *work, const char *name, int code)
{
    return fail(work->error, ERR_INVALID, "%s: %s", name,
                code == UNZ_CRCERROR ? "CRC error" : "the zip archive is damaged or cut short");
}

/* Reads to the end, where the checksum is tested, and allocates by no size that the archive states.
 */
static Status unpack_member(Unpacking *work)
{
    enum { ENCRYPTED = 1 };
    char block[BLOCK_SIZE + 1] = ""; /* holds the longest name */
    unz_file_info64 facts;
    int code = unzGetCurrentFileInfo64(work->zip, &facts, block, BLOCK_SIZE, NULL, 0, NULL, 0);
    if (code != UNZ_OK)
        return refuse_damage(work, work->name, code);
    NamedFile member = {arena_printf(work->arena, "%s:%s", work->name, block),
                        {.arena = work->arena}};
    if (facts.flag & ENCRYPTED ||
        (facts.compression_method && facts.compression_method != Z_DEFLATED))
        return fail(work->error, ERR_INVALID,
                    "%s: it is encrypted, or compressed otherwise than by deflate", member.name);
    code = unzOpenCurrentFile(work->zip);
    while (code >= UNZ_OK && (code = unzReadCurrentFile(work->zip, block, BLOCK_SIZE)) > 0) {
        work->unpacked_bytes += code;
        if ((work->unpacked_bytes - SPARE_BYTES) / MOST_GROWTH > work->wanted_bytes)
            return fail(work->error, ERR_INVALID,
                        "%s: the archive unpacks to more than %" PRId64
                        " bytes, but main's arguments take %" PRId64,
                        member.name, work->unpacked_bytes - code, work->wanted_bytes);
        text_append(&member.contents, block, (size_t)code);
    }
    if (code == UNZ_OK)
        code = unzCloseCurrentFile(work->zip);
    if (code != UNZ_OK || member.contents.length != facts.uncompressed_size)
        return refuse_damage(work, member.name, code);
    vec_push(work->arena, work->members, member);
    return OK;
}

static Status unpack_members(void *context)
{
    Unpacking *work = context;
    unz_global_info64 facts;
    int code = unzGetGlobalInfo64(work->zip, &facts);
    for (ZPOS64_T at = 0; code == UNZ_OK && at < facts.number_entry; at++) {
        code = at ? unzGoToNextFile(work->zip) : unzGoToFirstFile(work->zip);
        if (code == UNZ_OK)
            TRY(unpack_member(work));
    }
    return code == UNZ_OK ? OK : refuse_damage(work, work->name, code);
}

static void *open_in_memory(void *unused, const void *text, int mode)
{
    (void)unused, (void)mode;
    const Text *contents = text;
    return fmemopen(contents->chars, contents->length, "rb");
}

Status unpack_archive(Arena *arena, const NamedFile *archive, int64_t wanted_bytes,
                      NamedFiles *members, Error *error)
{
    const Text *contents = &archive->contents;
    /* minizip takes an archive with no members for a damaged one. */
    if (contents->length == EMPTY_ARCHIVE_SIZE && memcmp(contents->chars, "PK\5\6", 4) == 0)
        return OK;
    zlib_filefunc64_def functions;
    fill_fopen64_filefunc(&functions);
    functions.zopen64_file = open_in_memory;
    Unpacking work = {
        arena, archive->name, unzOpen2_64(contents, &functions), members, error, wanted_bytes, 0};
    if (!work.zip)
        return refuse_damage(&work, archive->name, UNZ_BADZIPFILE);
    Status status = arena_guard(arena, error, unpack_members, &work);
    unzClose(work.zip);
    return status;
}

static bool add_member(zipFile zip, NamedFile member)
{
    /* A fixed date, so that equal results make equal files. */
    const zip_fileinfo facts = {.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
    int64_t size = (int64_t)member.contents.length;
    int code = zipOpenNewFileInZip64(zip, member.name, &facts, NULL, 0, NULL, 0, NULL, 0, 0,
                                     size >= UINT32_MAX);
    for (int64_t at = 0; code == ZIP_OK && at < size; at += BLOCK_SIZE)
        code = zipWriteInFileInZip(zip, member.contents.chars + at,
                                   (unsigned)min_i64(size - at, BLOCK_SIZE));
    return code == ZIP_OK && zipCloseFileInZip(zip) == ZIP_OK;
}

static bool write_archive(const char *path, NamedFiles members)
{
    zipFile zip = zipOpen64(path, APPEND_STATUS_CREATE);
    if (!zip)
        return false;
    bool is_written = true;
    FOR_EACH (member, members)
        is_written = is_written && add_member(zip, member);
    return zipClose(zip, NULL) == ZIP_OK && is_written;
}

/* The file is replaced only once the whole archive is written. */
Status save_archive(const char *path, NamedFiles members, Error *error)
{
    struct stat existing;
    bool exists = stat(path, &existing) == 0;
    if (exists && !S_ISREG(existing.st_mode))
        return fail(error, ERR_SYSTEM, "cannot write %s: it is not a regular file", path);
    char draft[PATH_MAX];
    if (snprintf(draft, sizeof draft, "%s.%d.part", path, getpid()) >= (int)sizeof draft)
        return fail(error, ERR_SYSTEM, "cannot write %s: %s", path, strerror(ENAMETOOLONG));
    if (write_archive(draft, members) && (!exists || chmod(draft, existing.st_mode) == 0) &&
        rename(draft, path) == 0)
        return OK;
    error_set(error, ERR_SYSTEM, "cannot write %s: %s", path, strerror(errno));
    unlink(draft);
    return ERR_SYSTEM;
}
