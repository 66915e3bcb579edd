/* The primitive encodings, each checked against the end of its section. */
#include "read/bytecode/decoder.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

enum { MOST_DESCENDANTS = 1 << 20 };

void refuse(Decoder *decoder, Status status, Location location, const char *format, ...)
{
    if (failed(decoder))
        return;
    Error *error = decoder->error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    decoder->status = error->status = status;
    if (location.file)
        error_prefix(error, "%s:%d:%d: ", location.file, location.line, location.column);
    else
        error_prefix(error, "%s: ", decoder->name);
}

void malformed(const Cursor *cursor, const char *problem)
{
    refuse(cursor->decoder, ERR_INVALID, (Location){0}, "malformed bytecode near byte %td: %s",
           cursor->at - cursor->decoder->start, problem);
}

size_t bytes_left(const Cursor *cursor)
{
    return failed(cursor->decoder) ? 0 : (size_t)(cursor->end - cursor->at);
}

Cursor take_bytes(Cursor *cursor, uint64_t count)
{
    if (count > bytes_left(cursor)) {
        malformed(cursor, "the data ends too soon");
        count = 0;
    }
    Cursor taken = {cursor->decoder, cursor->at, cursor->at + count};
    cursor->at = taken.end;
    return taken;
}

uint8_t take_byte(Cursor *cursor)
{
    Cursor byte = take_bytes(cursor, 1);
    return bytes_left(&byte) ? *byte.at : 0;
}

/* The first byte's trailing zeros count the bytes that follow it. */
uint64_t take_varint(Cursor *cursor)
{
    unsigned first = take_byte(cursor);
    int more = first ? __builtin_ctz(first) : 8;
    uint64_t rest = 0;
    for (int at = 0; at < more; at++)
        rest |= (uint64_t)take_byte(cursor) << 8 * at;
    if (failed(cursor->decoder))
        return 0;
    return first ? rest << (7 - more) | first >> (more + 1) : rest;
}

int64_t take_signed(Cursor *cursor)
{
    bool negative;
    uint64_t magnitude = take_flagged(cursor, &negative);
    return (int64_t)(negative ? ~magnitude : magnitude);
}

uint64_t take_flagged(Cursor *cursor, bool *flag)
{
    uint64_t both = take_varint(cursor);
    *flag = both & 1;
    return both >> 1;
}

Cursor take_blob(Cursor *cursor)
{
    return take_bytes(cursor, take_varint(cursor));
}

int checked_count(const Cursor *cursor, uint64_t count)
{
    if (count <= bytes_left(cursor) && count <= INT_MAX / 2)
        return (int)count;
    malformed(cursor, "a list is longer than its data");
    return 0;
}

int take_count(Cursor *cursor)
{
    return checked_count(cursor, take_varint(cursor));
}

int checked_index(const Cursor *cursor, uint64_t index, int count)
{
    if (index >= (uint64_t)count)
        malformed(cursor, "an index is out of range");
    return failed(cursor->decoder) ? -1 : (int)index;
}

int take_index(Cursor *cursor, int count)
{
    return checked_index(cursor, take_varint(cursor), count);
}

String string_at(const Cursor *cursor, uint64_t index)
{
    int at = checked_index(cursor, index, cursor->decoder->strings.count);
    return at < 0 ? (String){"", 0} : cursor->decoder->strings.items[at];
}

static void refuse_nesting(const Cursor *cursor)
{
    refuse(cursor->decoder, ERR_UNSUPPORTED, (Location){0},
           "an attribute or type nests more than %d deep", MAX_NESTING);
}

bool enter_entry(const Cursor *cursor)
{
    if (cursor->decoder->depth > MAX_NESTING) {
        refuse_nesting(cursor);
        return false;
    }
    cursor->decoder->depth++;
    return true;
}

void leave_entry(const Cursor *cursor)
{
    cursor->decoder->depth--;
}

void bulk_include(const Cursor *cursor, Bulk *whole, Bulk part)
{
    if (part.height >= MAX_NESTING)
        refuse_nesting(cursor);
    if (whole->descendants + part.descendants >= MOST_DESCENDANTS)
        refuse(cursor->decoder, ERR_UNSUPPORTED, (Location){0},
               "an attribute or type has more than %d parts", MOST_DESCENDANTS);
    if (failed(cursor->decoder))
        return;
    whole->descendants += part.descendants + 1;
    if (whole->height <= part.height)
        whole->height = part.height + 1;
}
