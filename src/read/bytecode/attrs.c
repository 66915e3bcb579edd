/* VHLO's attributes and the builtin ones, as nameless attributes of the graph. */
#include "read/bytecode/decoder.h"

enum {
    VHLO_ARRAY = 1,
    VHLO_BOOLEAN = 2,
    VHLO_COMPARISON_DIRECTION = 3,
    VHLO_COMPARE_TYPE = 4,
    VHLO_API_VERSION = 5,
    VHLO_DICTIONARY = 6,
    VHLO_FFT_TYPE = 7,
    VHLO_FLOAT = 8,
    VHLO_INTEGER = 9,
    VHLO_OPERAND_ALIAS = 10,
    VHLO_PRECISION = 11,
    VHLO_RNG_ALGORITHM = 12,
    VHLO_RNG_DISTRIBUTION = 13,
    VHLO_STRING = 14,
    VHLO_TENSOR = 15,
    VHLO_TRANSPOSE = 16,
    VHLO_TYPE = 17,
};

enum {
    BUILTIN_ARRAY = 0,
    BUILTIN_DICTIONARY = 1,
    BUILTIN_STRING = 2,
    BUILTIN_SYMBOL = 4,
    BUILTIN_TYPE = 6,
    BUILTIN_UNIT = 7,
    BUILTIN_INTEGER = 8,
    BUILTIN_FLOAT = 9,
    BUILTIN_TENSOR = 18,
};

static const DecodedAttr unknown_attr = {0};

static DecodedAttr known(AttrKind kind, Element element)
{
    return (DecodedAttr){true, .attr = {.key = KEY_OTHER, .kind = kind, .element = element}};
}

static DecodedAttr integer(Element element, uint64_t value)
{
    DecodedAttr result = known(ATTR_INT, element);
    result.attr.integer = (int64_t)value;
    return result;
}

static DecodedAttr take_number(Cursor *cursor)
{
    const DecodedType *type = type_at(cursor, take_varint(cursor));
    Element element = type->type.element;
    if (type->form != FORM_ELEMENT || element_is(element, CLASS_COMPLEX))
        return unknown_attr;
    int64_t bits = element_bits(element) <= 8 ? take_byte(cursor) : take_signed(cursor);
    if (!element_is(element, CLASS_FLOAT))
        return integer(element, (uint64_t)load_integer(element, &bits));
    DecodedAttr result = known(ATTR_FLOAT, element);
    result.attr.real = load_float(element, &bits);
    return result;
}

static DecodedAttr take_string(Cursor *cursor)
{
    String string = string_at(cursor, take_varint(cursor));
    DecodedAttr result = known(ATTR_STRING, ELEMENT_I64);
    result.attr.string.chars = arena_string(cursor->decoder->arena, string.chars, string.length);
    result.attr.string.length = string.length;
    return result;
}

static DecodedAttr take_type(Cursor *cursor)
{
    const DecodedType *type = type_at(cursor, take_varint(cursor));
    DecodedAttr result = known(ATTR_TYPE, ELEMENT_I64);
    result.is_known = type->form != FORM_UNSUPPORTED;
    result.attr.type = type->type;
    result.bulk = type->bulk;
    return result;
}

static Literal unpack_bools(Arena *arena, Type type, const uint8_t *packed)
{
    int64_t count = type_count(type);
    uint8_t *bools = NEW_ARRAY(arena, uint8_t, count);
    for (int64_t at = 0; at < count; at++)
        bools[at] = packed[at / 8] >> at % 8 & 1;
    return literal_of(type, bools);
}

/* Copies elements as they are, except that unused bits are cleared. */
static const void *copy_elements(Arena *arena, Element element, const uint8_t *bytes, size_t size)
{
    uint8_t *copy = COPY_ARRAY(arena, bytes, size);
    if (element_bits(element) < 8)
        for (size_t at = 0; at < size; at++)
            copy[at] = element == ELEMENT_BOOL ? copy[at] != 0 : copy[at] & 0x0F;
    return copy;
}

/* The data's size tells its form: every element, one bit for each bool, or one element for all. */
static DecodedAttr take_tensor(Cursor *cursor)
{
    Arena *arena = cursor->decoder->arena;
    const DecodedType *decoded = type_at(cursor, take_varint(cursor));
    Type type = decoded->type;
    Cursor data = take_blob(cursor);
    if (decoded->form != FORM_VALUE || !element_is(type.element, CLASS_TENSOR))
        return unknown_attr;
    size_t size = bytes_left(&data), full_size = (size_t)type_bytes(type);
    DecodedAttr result = known(ATTR_LITERAL, ELEMENT_I64);
    Literal *literal = &result.attr.literal;
    if (size == full_size || !full_size)
        *literal = literal_of(type, copy_elements(arena, type.element, data.at, full_size));
    else if (type.element == ELEMENT_BOOL && size == (full_size + 7) / 8)
        *literal = unpack_bools(arena, type, data.at);
    else if (size == (size_t)element_bytes(type.element))
        *literal = (Literal){type, true, copy_elements(arena, type.element, data.at, size)};
    else
        malformed(&data, "a constant's data does not fit its type");
    return result;
}

/* Positions matter in a list, so one unknown member makes the whole unknown. */
static DecodedAttr take_list(Cursor *cursor)
{
    DecodedAttr list = known(ATTR_LIST, ELEMENT_I64);
    list.attr.members = (Attrs){0};
    for (int left = take_count(cursor); left > 0 && !failed(cursor->decoder); left--) {
        const DecodedAttr *member = attr_at(cursor, take_varint(cursor));
        list.is_known = list.is_known && member->is_known;
        bulk_include(cursor, &list.bulk, member->bulk);
        vec_push(cursor->decoder->arena, &list.attr.members, member->attr);
    }
    return list;
}

static void add_entry(Arena *arena, DecodedAttr *dictionary, const char *name, Attr value)
{
    value.name = name;
    vec_push(arena, &dictionary->attr.members, value);
}

/* Entries of unknown kinds are left out. */
static DecodedAttr take_dictionary(Cursor *cursor)
{
    DecodedAttr dictionary = known(ATTR_DICT, ELEMENT_I64);
    dictionary.attr.members = (Attrs){0};
    for (int left = take_count(cursor); left > 0 && !failed(cursor->decoder); left--) {
        const DecodedAttr *name = attr_at(cursor, take_varint(cursor));
        const DecodedAttr *value = attr_at(cursor, take_varint(cursor));
        bulk_include(cursor, &dictionary.bulk, value->bulk);
        if (!name->is_known || name->attr.kind != ATTR_STRING)
            malformed(cursor, "a dictionary's key is not a string");
        else if (value->is_known)
            add_entry(cursor->decoder->arena, &dictionary, name->attr.string.chars, value->attr);
    }
    return dictionary;
}

static Attr take_integers(Cursor *cursor)
{
    int count = take_count(cursor);
    int64_t *items = NEW_ARRAY(cursor->decoder->arena, int64_t, count);
    for (int at = 0; at < count; at++)
        items[at] = take_signed(cursor);
    Attr attr = known(ATTR_INTS, ELEMENT_I64).attr;
    attr.ints = (Ints){items, count};
    return attr;
}

static DecodedAttr take_operand_alias(Cursor *cursor)
{
    Arena *arena = cursor->decoder->arena;
    DecodedAttr alias = known(ATTR_DICT, ELEMENT_I64);
    alias.attr.members = (Attrs){0};
    add_entry(arena, &alias, "output_tuple_indices", take_integers(cursor));
    add_entry(arena, &alias, "operand_index", attr_int(KEY_OTHER, take_signed(cursor)));
    add_entry(arena, &alias, "operand_tuple_indices", take_integers(cursor));
    alias.bulk = (Bulk){1, alias.attr.members.count};
    return alias;
}

static DecodedAttr take_vhlo_attr(Cursor *cursor)
{
    switch (take_varint(cursor)) {
    case VHLO_ARRAY: return take_list(cursor);
    case VHLO_DICTIONARY: return take_dictionary(cursor);
    case VHLO_BOOLEAN: return integer(ELEMENT_BOOL, take_varint(cursor) != 0);
    case VHLO_FLOAT:
    case VHLO_INTEGER: return take_number(cursor);
    case VHLO_STRING: return take_string(cursor);
    case VHLO_TENSOR: return take_tensor(cursor);
    case VHLO_TYPE: return take_type(cursor);
    case VHLO_OPERAND_ALIAS: return take_operand_alias(cursor);
    /* op.h numbers each enumeration as VHLO does. */
    case VHLO_COMPARISON_DIRECTION:
    case VHLO_COMPARE_TYPE:
    case VHLO_API_VERSION:
    case VHLO_FFT_TYPE:
    case VHLO_PRECISION:
    case VHLO_RNG_ALGORITHM:
    case VHLO_RNG_DISTRIBUTION:
    case VHLO_TRANSPOSE: return integer(ELEMENT_I64, take_varint(cursor));
    default: return unknown_attr;
    }
}

static DecodedAttr take_builtin_attr(Cursor *cursor)
{
    switch (take_varint(cursor)) {
    case BUILTIN_ARRAY: return take_list(cursor);
    case BUILTIN_DICTIONARY: return take_dictionary(cursor);
    case BUILTIN_UNIT: return integer(ELEMENT_BOOL, true);
    case BUILTIN_FLOAT:
    case BUILTIN_INTEGER: return take_number(cursor);
    case BUILTIN_STRING: return take_string(cursor);
    case BUILTIN_SYMBOL: return *attr_at(cursor, take_varint(cursor));
    case BUILTIN_TENSOR: return take_tensor(cursor);
    case BUILTIN_TYPE: return take_type(cursor);
    default: return unknown_attr;
    }
}

static DecodedAttr take_shardy_attr(Cursor *cursor)
{
    const char *text = take_shardy_text(cursor);
    if (!text)
        return unknown_attr;
    return (DecodedAttr){true, .attr = attr_string(cursor->decoder->arena, KEY_OTHER, text)};
}

static DecodedAttr take_attr(Cursor *cursor, Dialect dialect)
{
    switch (dialect) {
    case DIALECT_VHLO: return take_vhlo_attr(cursor);
    case DIALECT_BUILTIN: return take_builtin_attr(cursor);
    case DIALECT_SHARDY: return take_shardy_attr(cursor);
    default: return unknown_attr;
    }
}

const DecodedAttr *attr_at(const Cursor *cursor, uint64_t index)
{
    Decoder *decoder = cursor->decoder;
    int at = checked_index(cursor, index, decoder->attrs.count);
    if (at < 0)
        return &unknown_attr;
    Entry *entry = &decoder->attrs.items[at];
    if (!entry->attr && enter_entry(cursor)) {
        Cursor bytes = entry->bytes;
        DecodedAttr attr = take_attr(&bytes, entry->dialect);
        /* Every user shares the members; with no spare capacity, a push copies them first. */
        if (attr.attr.kind == ATTR_LIST || attr.attr.kind == ATTR_DICT)
            attr.attr.members.capacity = attr.attr.members.count;
        entry->attr = COPY_ARRAY(decoder->scratch, &attr, 1);
        leave_entry(cursor);
    }
    return failed(decoder) ? &unknown_attr : entry->attr;
}
