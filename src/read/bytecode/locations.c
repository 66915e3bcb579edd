/* A location is a tree of names, call sites and file positions. Of fused ones, the first is kept.
 */
#include "read/bytecode/decoder.h"

#include <limits.h>

enum {
    BUILTIN_CALL_SITE = 10,
    BUILTIN_POSITION = 11,
    BUILTIN_FUSED = 12,
    BUILTIN_FUSED_WITH_METADATA = 13,
    BUILTIN_NAMED = 14,
    BUILTIN_RANGE = 22,
};

static const Location nowhere = {0};

static int take_line_or_column(Cursor *cursor)
{
    uint64_t number = take_varint(cursor);
    return number < INT_MAX ? (int)number : INT_MAX;
}

/* A range says how many of its numbers are stored; the start's line and column come first. */
static Location take_position(Cursor *cursor, bool is_range)
{
    const DecodedAttr *file = attr_at(cursor, take_varint(cursor));
    if (!file->is_known || file->attr.kind != ATTR_STRING)
        return nowhere;
    uint64_t numbers = is_range ? take_varint(cursor) : 2;
    Location location = {.file = file->attr.string.chars};
    location.line = numbers > 0 ? take_line_or_column(cursor) : 0;
    location.column = numbers > 1 ? take_line_or_column(cursor) : 0;
    return location;
}

static Location take_first_known(Cursor *cursor, int count)
{
    Location location = nowhere;
    for (int at = 0; at < count && !location.file; at++)
        location = location_at(cursor, take_varint(cursor));
    return location;
}

static Location take_call_site(Cursor *cursor)
{
    Location callee = location_at(cursor, take_varint(cursor));
    return location_called(cursor->decoder->arena, callee,
                           location_at(cursor, take_varint(cursor)));
}

static Location take_named(Cursor *cursor)
{
    const DecodedAttr *name = attr_at(cursor, take_varint(cursor));
    Location inner = location_at(cursor, take_varint(cursor));
    bool is_text = name->is_known && name->attr.kind == ATTR_STRING;
    return is_text ? location_named(name->attr.string.chars, inner) : inner;
}

static Location take_location(Cursor *cursor)
{
    switch (take_varint(cursor)) {
    case BUILTIN_POSITION: return take_position(cursor, false);
    case BUILTIN_RANGE: return take_position(cursor, true);
    case BUILTIN_CALL_SITE: return take_call_site(cursor);
    case BUILTIN_FUSED:
    case BUILTIN_FUSED_WITH_METADATA: return take_first_known(cursor, take_count(cursor));
    case BUILTIN_NAMED: return take_named(cursor);
    default: return nowhere;
    }
}

Location location_at(const Cursor *cursor, uint64_t index)
{
    Decoder *decoder = cursor->decoder;
    int at = checked_index(cursor, index, decoder->attrs.count);
    if (at < 0 || decoder->attrs.items[at].dialect != DIALECT_BUILTIN)
        return nowhere;
    Entry *entry = &decoder->attrs.items[at];
    /* A tree too deep to follow costs the program its source line, nothing more. */
    if (!entry->location && decoder->depth < MAX_NESTING && enter_entry(cursor)) {
        Cursor bytes = entry->bytes;
        entry->location = &nowhere; /* what a cycle finds */
        Location location = take_location(&bytes);
        entry->location = COPY_ARRAY(decoder->scratch, &location, 1);
        leave_entry(cursor);
    }
    return entry->location ? *entry->location : nowhere;
}
