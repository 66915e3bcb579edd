/* Attributes as they are written. Booleans and enumerations become integers, symbols strings, and
 * StableHLO's structures dictionaries; any other dialect's attribute is kept as its text. */
#include "ir/enumeration.h"
#include "read/text/parser.h"

#include <string.h>

static Attr unnamed(AttrKind kind, Element element)
{
    return (Attr){.key = KEY_OTHER, .kind = kind, .element = element};
}

static Attr integer_attribute(Element element, int64_t value)
{
    Attr attr = unnamed(ATTR_INT, element);
    attr.integer = value;
    return attr;
}

static Attr string_attribute(Span string)
{
    Attr attr = unnamed(ATTR_STRING, ELEMENT_I64);
    attr.string.chars = string.chars;
    attr.string.length = string.length;
    return attr;
}

Attr attr_with_name(const char *name, Attr attr)
{
    attr.key = KEY_OTHER;
    attr.name = name;
    return attr;
}

static Attr parse_number(Parser *parser)
{
    Element element = sees_real(parser) ? ELEMENT_F64 : ELEMENT_I64;
    const char *start = parser->at;
    lex_accept(parser, "-");
    lex_word(parser);
    bool in_exponent = element == ELEMENT_F64 && (parser->at[-1] | 0x20) == 'e';
    if (in_exponent && (lex_accept(parser, "-") || lex_accept(parser, "+")))
        lex_word(parser);
    const char *digits_end = parser->at;
    /* In `tolerance = 0.1 : tensor<f32>`, the type is the operation's. */
    if (lex_accept(parser, ":") && !sees_type(parser))
        element = parse_element_type(parser);
    else
        parser->at = digits_end;
    if (element_is(element, CLASS_COMPLEX))
        parser_fail(parser, "a number cannot have the type %s", element_name(element));

    const char *end = parser->at;
    uint64_t bits = 0;
    parser->at = start;
    parse_element(parser, element, &bits);
    if (parser->at != digits_end)
        parser_expected(parser, "the end of the number");
    parser->at = end;
    if (!element_is(element, CLASS_FLOAT))
        return integer_attribute(element, load_integer(element, &bits));
    Attr attr = unnamed(ATTR_FLOAT, element);
    attr.real = load_float(element, &bits);
    return attr;
}

/* array<i64: 1, 2>. An array of floats becomes a literal. */
static Attr parse_array(Parser *parser)
{
    lex_expect(parser, "<");
    Element element = parse_element_type(parser);
    if (element_is(element, CLASS_COMPLEX))
        parser_fail(parser, "an array cannot hold %s", element_name(element));
    bool is_float = element_is(element, CLASS_FLOAT);
    VEC(int64_t) items = {0};
    lex_accept(parser, ":");
    while (lex_item(parser, items.count, ">")) {
        int64_t bits = 0;
        parse_element(parser, element, &bits);
        vec_push(parser->arena, &items, is_float ? bits : load_integer(element, &bits));
    }
    Attr attr = unnamed(is_float ? ATTR_LITERAL : ATTR_INTS, element);
    if (!is_float) {
        attr.ints = (Ints){items.items, items.count};
        return attr;
    }
    Type type = type_tensor(parser->arena, element, 1, &(int64_t){items.count});
    char *data = NEW_ARRAY(parser->arena, char, type_bytes(type));
    for (int at = 0; at < items.count; at++)
        store_bits(element, data + at * element_bytes(element), (uint64_t)items.items[at]);
    attr.literal = literal_of(type, data);
    return attr;
}

static Attr parse_list(Parser *parser)
{
    Attr list = unnamed(ATTR_LIST, ELEMENT_I64);
    while (lex_item(parser, list.members.count, "]"))
        vec_push(parser->arena, &list.members, parse_attribute(parser));
    return list;
}

static void parse_entries(Parser *parser, const char *closer, Attrs *entries)
{
    for (int n = 0; lex_item(parser, n, closer); n++) {
        Span name = lex_peek(parser) == '"' ? lex_string(parser) : lex_word(parser);
        Attr value =
            lex_accept(parser, "=") ? parse_attribute(parser) : integer_attribute(ELEMENT_BOOL, 1);
        vec_push(parser->arena, entries,
                 attr_with_name(arena_string(parser->arena, name.chars, name.length), value));
    }
}

void parse_dictionary(Parser *parser, Attrs *entries)
{
    lex_expect(parser, "{");
    parse_entries(parser, "}", entries);
}

int64_t parse_enumerator(Parser *parser, Key key)
{
    Span word = lex_word(parser);
    int value = enumerator_named(key, word.chars, word.length);
    if (value < 0) {
        parser->at = word.chars;
        parser_fail(parser, "%.*s is not a value of %s", SHOWN(word), key_name(key));
    }
    return value;
}

/* One side of a convolution, such as [b, 0, 1, f]: two lettered axes and the spatial ones. */
static void parse_axes(Parser *parser, const char *letters, const Key keys[3], Attrs *entries)
{
    int64_t axes[2 + MAX_RANK]; /* where each letter stands, then each number */
    memset(axes, -1, sizeof axes);
    int rank = 0;
    lex_expect(parser, "[");
    for (; lex_item(parser, rank, "]"); rank++) {
        int64_t slot = lex_peek(parser) == letters[1];
        if (slot || lex_peek(parser) == letters[0]) {
            parser->at++;
        } else {
            int64_t spatial = parse_integer(parser);
            slot = spatial >= 0 && spatial < MAX_RANK ? 2 + spatial : -1;
        }
        if (slot < 0 || axes[slot] >= 0)
            parser_fail(parser, "a dimension of the convolution is repeated or out of range");
        axes[slot] = rank;
    }
    for (int slot = 0; slot < rank || slot < 2; slot++)
        if (axes[slot] < 0)
            parser_fail(parser, "the convolution's dimensions must be %c, %c and numbers from 0",
                        letters[0], letters[1]);
    vec_push(parser->arena, entries, attr_int(keys[0], axes[0]));
    vec_push(parser->arena, entries, attr_int(keys[1], axes[1]));
    vec_push(parser->arena, entries, attr_ints(parser->arena, keys[2], axes + 2, rank - 2));
}

void parse_convolution_layout(Parser *parser, Attrs *entries)
{
    static const Key keys[3][3] = {
        {KEY_INPUT_BATCH_DIMENSION, KEY_INPUT_FEATURE_DIMENSION, KEY_INPUT_SPATIAL_DIMENSIONS},
        {KEY_KERNEL_INPUT_FEATURE_DIMENSION, KEY_KERNEL_OUTPUT_FEATURE_DIMENSION,
         KEY_KERNEL_SPATIAL_DIMENSIONS},
        {KEY_OUTPUT_BATCH_DIMENSION, KEY_OUTPUT_FEATURE_DIMENSION, KEY_OUTPUT_SPATIAL_DIMENSIONS},
    };
    parse_axes(parser, "bf", keys[0], entries);
    lex_expect(parser, "x");
    parse_axes(parser, "io", keys[1], entries);
    lex_expect(parser, "->");
    parse_axes(parser, "bf", keys[2], entries);
}

/* The fields of a structure, whose lists all hold integers. */
static Attr parse_structure(Parser *parser)
{
    Attr structure = unnamed(ATTR_DICT, ELEMENT_I64);
    if (lex_peek(parser) == '[') {
        parse_convolution_layout(parser, &structure.members);
        lex_expect(parser, ">");
        return structure;
    }
    lex_accept(parser, "raw");
    parse_entries(parser, ">", &structure.members);
    for (int at = 0; at < structure.members.count; at++)
        if (structure.members.items[at].kind == ATTR_LIST)
            flatten_to_ints(parser, &structure.members.items[at]);
    return structure;
}

static Attr parse_as_text(Parser *parser, const char *start)
{
    const char *end = parser->at;
    if (lex_peek(parser) == '<' || lex_peek(parser) == '(') {
        lex_skip(parser);
        end = parser->at;
    }
    size_t length = (size_t)(end - start);
    return string_attribute((Span){arena_string(parser->arena, start, length), length});
}

static Attr parse_dialect_attribute(Parser *parser)
{
    static const char *const structures[] = {
        "#stablehlo.channel_handle<",
        "#stablehlo.conv<",
        "#stablehlo.dot<",
        "#stablehlo.gather<",
        "#stablehlo.output_operand_alias<",
        "#stablehlo.scatter<",
    };
    for (int at = 0; at < COUNT_OF(structures); at++)
        if (lex_accept(parser, structures[at]))
            return parse_structure(parser);
    const char *start = parser->at;
    if (lex_accept(parser, "#stablehlo<")) {
        Span mnemonic = lex_word(parser);
        Key key = enumeration_named(mnemonic.chars, mnemonic.length);
        if (key != KEY_OTHER) {
            int64_t value = parse_enumerator(parser, key);
            lex_expect(parser, ">");
            return integer_attribute(ELEMENT_I64, value);
        }
        parser->at = start;
    }
    lex_name(parser, "#");
    return parse_as_text(parser, start);
}

static Attr type_attribute(Type type)
{
    Attr attr = unnamed(ATTR_TYPE, ELEMENT_I64);
    attr.type = type;
    return attr;
}

/* A function's type becomes a list of two tuples: the parameters and the results. */
static Attr parse_function_type(Parser *parser)
{
    Attr list = unnamed(ATTR_LIST, ELEMENT_I64);
    for (int side = 0; side < 2; side++) {
        if (side)
            lex_expect(parser, "->");
        Types types = parse_type_group(parser);
        Type tuple = {.element = ELEMENT_TUPLE,
                      .member_count = types.count,
                      .members = COPY_ARRAY(parser->arena, types.items, types.count)};
        vec_push(parser->arena, &list.members, type_attribute(tuple));
    }
    return list;
}

static Attr parse_worded_attribute(Parser *parser)
{
    const char *start = parser->at;
    if (lex_accept(parser, "true") || lex_accept(parser, "unit"))
        return integer_attribute(ELEMENT_BOOL, 1);
    if (lex_accept(parser, "false"))
        return integer_attribute(ELEMENT_BOOL, 0);
    if (lex_accept(parser, "array"))
        return parse_array(parser);
    if (lex_sees(parser, "dense") || lex_sees(parser, "dense_resource"))
        return attr_literal(KEY_OTHER, parse_dense(parser));
    if (sees_type(parser))
        return type_attribute(parse_type(parser));
    if (lex_peek(parser) < 'A' || lex_peek(parser) > 'z')
        parser_expected(parser, "an attribute");
    lex_word(parser);
    return parse_as_text(parser, start);
}

static Attr parse_unaliased(Parser *parser)
{
    char next = lex_peek(parser);
    if (next == '-' || is_digit(next))
        return parse_number(parser);
    if (lex_accept(parser, "["))
        return parse_list(parser);
    switch (next) {
    case '"': return string_attribute(lex_string(parser));
    case '@': return string_attribute(lex_symbol(parser));
    case '#': return parse_dialect_attribute(parser);
    case '(': return parse_function_type(parser);
    case '<': return parse_as_text(parser, parser->at);
    case '{': {
        Attr dictionary = unnamed(ATTR_DICT, ELEMENT_I64);
        parse_dictionary(parser, &dictionary.members);
        return dictionary;
    }
    default: return parse_worded_attribute(parser);
    }
}

Attr parse_attribute(Parser *parser)
{
    parser_descend(parser);
    const Alias *alias = accept_alias(parser);
    const char *resume = alias ? enter_alias(parser, alias) : NULL;
    Attr attr = parse_unaliased(parser);
    if (alias)
        leave_alias(parser, resume);
    parser_ascend(parser);
    return attr;
}
