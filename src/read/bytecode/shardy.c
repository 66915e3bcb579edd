/* Shardy's attributes, which the graph keeps as the text that they print as. */
#include "read/bytecode/decoder.h"

#include <inttypes.h>

enum {
    SDY_MANUAL_AXES = 0,
    SDY_MESH_AXIS = 1,
    SDY_MESH = 2,
    SDY_SUB_AXIS = 3,
    SDY_AXIS = 4,
    SDY_DIMENSION = 5,
    SDY_SHARDING = 6,
    SDY_PER_VALUE = 7,
    SDY_UNREDUCED_SHARDING = 15,
    SDY_UNREDUCED_PER_VALUE = 16,
};

/* Entries can share parts, so a small file could otherwise spell a text of any length. */
enum { LONGEST_TEXT = 1 << 24 };

typedef void Speller(Cursor *cursor, Text *text);

static void spell_name(Text *text, const char *chars, size_t length)
{
    text_add(text, "\"");
    for (size_t at = 0; at < length; at++) {
        unsigned char c = (unsigned char)chars[at];
        text_printf(text, c < ' ' || c > '~' || c == '"' || c == '\\' ? "\\%02X" : "%c", c);
    }
    text_add(text, "\"");
}

/* The fields of the entry numbered `index`, which must be Shardy's and have one of two codes. */
static Cursor open_part(Cursor *cursor, uint64_t index, uint64_t code, uint64_t other_code)
{
    int at = checked_index(cursor, index, cursor->decoder->attrs.count);
    if (at < 0)
        return take_bytes(cursor, 0);
    const Entry *entry = &cursor->decoder->attrs.items[at];
    Cursor fields = entry->bytes, peek = fields;
    uint64_t found = take_varint(&peek);
    if (entry->dialect != DIALECT_SHARDY || (found != code && found != other_code))
        malformed(cursor, "a sharding has a part of the wrong kind");
    return fields;
}

static Cursor take_part(Cursor *cursor, uint64_t code)
{
    Cursor fields = open_part(cursor, take_varint(cursor), code, code);
    take_varint(&fields);
    return fields;
}

/* Gives the number of items. */
static int spell_list(Cursor *cursor, Text *text, Speller *spell_item)
{
    int count = take_count(cursor);
    for (int at = 0; at < count && !failed(cursor->decoder); at++) {
        text_add(text, at ? ", " : "");
        spell_item(cursor, text);
        if (text->length > LONGEST_TEXT)
            malformed(cursor, "a sharding is too long");
    }
    return count;
}

static void spell_optional_list(Cursor *cursor, Text *text, const char *opening,
                                Speller *spell_item, const char *closing)
{
    Cursor peek = *cursor;
    bool is_empty = !take_varint(&peek);
    text_add(text, is_empty ? "" : opening);
    spell_list(cursor, text, spell_item);
    text_add(text, is_empty ? "" : closing);
}

static void spell_integer(Cursor *cursor, Text *text)
{
    text_printf(text, "%" PRId64, take_signed(cursor));
}

static void spell_string(Cursor *cursor, Text *text)
{
    String string = string_at(cursor, take_varint(cursor));
    spell_name(text, string.chars, string.length);
}

static Attr take_string_attr(Cursor *cursor)
{
    const DecodedAttr *string = attr_at(cursor, take_varint(cursor));
    if (string->is_known && string->attr.kind == ATTR_STRING)
        return string->attr;
    malformed(cursor, "a name in a sharding is not a string");
    return (Attr){.string = {"", 0}};
}

static void spell_manual_axis(Cursor *cursor, Text *text)
{
    Attr name = take_string_attr(cursor);
    spell_name(text, name.string.chars, name.string.length);
}

static void spell_mesh_axis(Cursor *cursor, Text *text)
{
    Cursor fields = take_part(cursor, SDY_MESH_AXIS);
    spell_string(&fields, text);
    text_add(text, "=");
    spell_integer(&fields, text);
}

static void spell_mesh_fields(Cursor *fields, Text *text)
{
    text_add(text, "<[");
    spell_list(fields, text, spell_mesh_axis);
    text_add(text, "]");
    spell_optional_list(fields, text, ", device_ids=[", spell_integer, "]");
    text_add(text, ">");
}

static void spell_axis(Cursor *cursor, Text *text)
{
    Cursor fields = take_part(cursor, SDY_AXIS);
    spell_string(&fields, text);
    bool is_part;
    uint64_t index = take_flagged(&fields, &is_part);
    if (!is_part)
        return;
    Cursor part = open_part(&fields, index, SDY_SUB_AXIS, SDY_SUB_AXIS);
    take_varint(&part);
    text_add(text, ":(");
    spell_integer(&part, text);
    text_add(text, ")");
    spell_integer(&part, text);
}

/* The priority, which comes last, only orders Shardy's own propagation. */
static void spell_dimension(Cursor *cursor, Text *text)
{
    Cursor fields = take_part(cursor, SDY_DIMENSION);
    text_add(text, "{");
    int count = spell_list(&fields, text, spell_axis);
    text_add(text, take_byte(&fields) ? "}" : count ? ", ?}" : "?}");
}

static void spell_mesh_or_symbol(Cursor *cursor, Text *text)
{
    Cursor peek = *cursor;
    int at = take_index(&peek, cursor->decoder->attrs.count);
    if (at >= 0 && cursor->decoder->attrs.items[at].dialect == DIALECT_SHARDY) {
        Cursor fields = take_part(cursor, SDY_MESH);
        text_add(text, "mesh");
        spell_mesh_fields(&fields, text);
    } else {
        text_printf(text, "@%s", take_string_attr(cursor).string.chars);
    }
}

static void spell_sharding_fields(Cursor *fields, Text *text, bool has_unreduced)
{
    text_add(text, "<");
    spell_mesh_or_symbol(fields, text);
    text_add(text, ", [");
    spell_list(fields, text, spell_dimension);
    text_add(text, "]");
    spell_optional_list(fields, text, ", replicated={", spell_axis, "}");
    if (has_unreduced)
        spell_optional_list(fields, text, ", unreduced={", spell_axis, "}");
    text_add(text, ">");
}

static void spell_sharding(Cursor *cursor, Text *text)
{
    Cursor fields = open_part(cursor, take_varint(cursor), SDY_SHARDING, SDY_UNREDUCED_SHARDING);
    spell_sharding_fields(&fields, text, take_varint(&fields) == SDY_UNREDUCED_SHARDING);
}

const char *take_shardy_text(Cursor *cursor)
{
    Text text = {.arena = cursor->decoder->scratch};
    uint64_t code = take_varint(cursor);
    if (code == SDY_MANUAL_AXES) {
        text_add(&text, "#sdy<manual_axes{");
        spell_list(cursor, &text, spell_manual_axis);
        text_add(&text, "}>");
    } else if (code == SDY_MESH) {
        text_add(&text, "#sdy.mesh");
        spell_mesh_fields(cursor, &text);
    } else if (code == SDY_SHARDING || code == SDY_UNREDUCED_SHARDING) {
        text_add(&text, "#sdy.sharding");
        spell_sharding_fields(cursor, &text, code == SDY_UNREDUCED_SHARDING);
    } else if (code == SDY_PER_VALUE || code == SDY_UNREDUCED_PER_VALUE) {
        text_add(&text, "#sdy.sharding_per_value<[");
        spell_list(cursor, &text, spell_sharding);
        text_add(&text, "]>");
    } else {
        return NULL;
    }
    return text_string(&text);
}
