/* The file's header, its sections, and the tables in them. */
#include "read/bytecode/decoder.h"

#include <inttypes.h>
#include <string.h>

enum { BYTECODE_VERSION = 6 };

enum {
    SECTION_STRINGS = 0,
    SECTION_DIALECTS = 1,
    SECTION_ENTRY_DATA = 2,
    SECTION_ENTRY_SIZES = 3,
    SECTION_PROPERTIES = 8,
    SECTION_COUNT,
    SECTION_IS_ALIGNED = 0x80,
};

typedef VEC(const char *) Names;

Cursor take_section(Cursor *cursor, int *id)
{
    int tag = take_byte(cursor);
    uint64_t size = take_varint(cursor);
    if (tag & SECTION_IS_ALIGNED) {
        uint64_t alignment = take_varint(cursor);
        if (!alignment || alignment & (alignment - 1))
            malformed(cursor, "a section's alignment is not a power of two");
        take_bytes(cursor, (uint64_t)(cursor->decoder->start - cursor->at) & (alignment - 1));
    }
    *id = tag & ~SECTION_IS_ALIGNED;
    return take_bytes(cursor, size);
}

static const char *take_terminated(Cursor *cursor)
{
    const char *chars = (const char *)cursor->at;
    take_bytes(cursor, strnlen(chars, bytes_left(cursor)) + 1);
    return failed(cursor->decoder) ? "" : chars;
}

static bool starts_with(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

/* Within one major version, whatever is new has a new name or code and is refused where used. */
static void take_header(Cursor *file)
{
    Cursor magic = take_bytes(file, 4);
    if (!bytes_left(&magic) || memcmp(magic.at, "ML\xEFR", 4) != 0)
        malformed(&magic, "this is not MLIR bytecode");
    uint64_t version = take_varint(file);
    const char *producer = take_terminated(file);
    Decoder *decoder = file->decoder;
    if (!starts_with(producer, "StableHLO_v"))
        refuse(decoder, ERR_UNSUPPORTED, (Location){0},
               "bytecode from \"%.40s\" is not a StableHLO portable artifact", producer);
    if (!starts_with(producer, "StableHLO_v1."))
        refuse(decoder, ERR_UNSUPPORTED, (Location){0},
               "the artifact is for %.40s, and Plait reads versions 1.x", producer);
    if (version != BYTECODE_VERSION)
        refuse(decoder, ERR_UNSUPPORTED, (Location){0},
               "MLIR bytecode version %" PRIu64 " is not supported, only version %d", version,
               BYTECODE_VERSION);
}

/* The lengths come first, last string first. */
static void take_strings(Cursor section)
{
    Decoder *decoder = section.decoder;
    int count = take_count(&section);
    String *strings = NEW_ARRAY(decoder->scratch, String, count);
    for (int at = count - 1; at >= 0; at--)
        strings[at].length = take_varint(&section) - 1;
    for (int at = 0; at < count; at++) {
        Cursor bytes = take_bytes(&section, strings[at].length + 1);
        if (!bytes_left(&bytes) || bytes.end[-1])
            malformed(&bytes, "a string is not terminated");
        strings[at].chars = (const char *)bytes.at;
    }
    decoder->strings.items = strings;
    decoder->strings.count = count;
}

static const char *take_dialect(Cursor *cursor, Names dialects)
{
    int at = take_index(cursor, dialects.count);
    return at < 0 ? "" : dialects.items[at];
}

static Names take_dialects(Cursor *section)
{
    Names dialects = {0};
    for (int left = take_count(section); left > 0; left--) {
        bool has_version;
        int id;
        vec_push(section->decoder->scratch, &dialects,
                 string_at(section, take_flagged(section, &has_version)).chars);
        if (has_version)
            take_section(section, &id);
    }
    return dialects;
}

static void take_op_names(Cursor *section, Names dialects)
{
    Decoder *decoder = section->decoder;
    take_varint(section); /* their total */
    while (bytes_left(section)) {
        const char *dialect = take_dialect(section, dialects);
        for (int left = take_count(section); left > 0; left--) {
            bool was_registered;
            String name = string_at(section, take_flagged(section, &was_registered));
            vec_push(decoder->scratch, &decoder->op_names,
                     arena_printf(decoder->scratch, "%.40s.%.80s", dialect, name.chars));
        }
    }
}

static Dialect dialect_named(const char *name)
{
    if (strcmp(name, "vhlo") == 0)
        return DIALECT_VHLO;
    if (strcmp(name, "sdy") == 0)
        return DIALECT_SHARDY;
    if (strcmp(name, "stablehlo") == 0)
        return DIALECT_STABLEHLO;
    return strcmp(name, "builtin") == 0 ? DIALECT_BUILTIN : DIALECT_OTHER;
}

/* One run of entries holds the attributes and then the types, grouped by dialect. */
static void take_entries(Cursor sizes, Cursor data, Names dialects)
{
    Decoder *decoder = sizes.decoder;
    int attr_count = take_count(&sizes), type_count = take_count(&sizes);
    while (bytes_left(&sizes)) {
        Dialect dialect = dialect_named(take_dialect(&sizes, dialects));
        for (int left = take_count(&sizes); left > 0; left--) {
            bool is_binary;
            Entry entry = {.bytes = take_bytes(&data, take_flagged(&sizes, &is_binary))};
            entry.dialect = is_binary ? dialect : DIALECT_OTHER;
            if (decoder->attrs.count < attr_count)
                vec_push(decoder->scratch, &decoder->attrs, entry);
            else
                vec_push(decoder->scratch, &decoder->types, entry);
        }
    }
    if (decoder->attrs.count != attr_count || decoder->types.count != type_count)
        malformed(&sizes, "the number of attributes and types is wrong");
}

static void take_properties(Cursor section)
{
    Decoder *decoder = section.decoder;
    for (int left = bytes_left(&section) ? take_count(&section) : 0; left > 0; left--)
        vec_push(decoder->scratch, &decoder->properties, take_blob(&section));
}

Cursor open_container(Cursor file)
{
    take_header(&file);
    Cursor sections[SECTION_COUNT];
    for (int id = 0; id < SECTION_COUNT; id++)
        sections[id] = (Cursor){file.decoder, file.end, file.end};
    while (bytes_left(&file)) {
        int id;
        Cursor section = take_section(&file, &id);
        if (id < SECTION_COUNT)
            sections[id] = section;
        else
            malformed(&section, "a section is of an unknown kind");
    }
    take_strings(sections[SECTION_STRINGS]);
    Names dialects = take_dialects(&sections[SECTION_DIALECTS]);
    take_op_names(&sections[SECTION_DIALECTS], dialects);
    take_entries(sections[SECTION_ENTRY_SIZES], sections[SECTION_ENTRY_DATA], dialects);
    take_properties(sections[SECTION_PROPERTIES]);
    return sections[SECTION_OPERATIONS];
}
