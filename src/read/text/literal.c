/* `dense<...> : type`, in its three forms: one element, nested lists, and hexadecimal bytes. */
#include "read/text/parser.h"

#include <inttypes.h>
#include <string.h>

static Literal splat_of(Type type, const void *element)
{
    return (Literal){type, type_count(type) > 0, element};
}

static void parse_rows(Parser *parser, Type type, int axis, char **next)
{
    if (axis == type.rank) {
        parse_element(parser, type.element, *next);
        *next += element_bytes(type.element);
        return;
    }
    lex_expect(parser, "[");
    int64_t count = 0;
    for (; lex_item(parser, count > 0, "]"); count++) {
        if (count == type.dims[axis])
            parser_fail(parser, "dimension %d of the constant is too long for %s", axis,
                        type_string(parser->scratch, type));
        parse_rows(parser, type, axis + 1, next);
    }
    if (count < type.dims[axis])
        parser_fail(parser, "dimension %d of the constant is too short for %s", axis,
                    type_string(parser->scratch, type));
}

static Literal parse_lists(Parser *parser, Type type, ptrdiff_t text_length)
{
    /* Checked first, so that a short text cannot ask for much memory. */
    if (type_count(type) > text_length)
        parser_fail(parser, "the constant has too few elements for %s",
                    type_string(parser->scratch, type));
    char *data = NEW_ARRAY(parser->arena, char, type_bytes(type)), *next = data;
    parse_rows(parser, type, 0, &next);
    return literal_of(type, data);
}

static unsigned char *parse_hexadecimal(Parser *parser, int64_t *size)
{
    if (parser->end - parser->at < 3 || memcmp(parser->at, "\"0x", 3) != 0)
        parser_expected(parser, "a string that starts with 0x");
    const char *digits = parser->at + 3;
    lex_skip(parser);
    ptrdiff_t length = parser->at - 1 - digits;
    unsigned char *bytes = NEW_ARRAY(parser->arena, unsigned char, length / 2);
    /* An odd digit pairs with the closing quote, and fails. */
    for (ptrdiff_t at = 0; at < length; at += 2) {
        int high = hex_digit(digits[at]), low = hex_digit(digits[at + 1]);
        if (high < 0 || low < 0) {
            parser->at = digits + at;
            parser_expected(parser, "two hexadecimal digits");
        }
        bytes[at / 2] = (unsigned char)(high * 16 + low);
    }
    *size = length / 2;
    return bytes;
}

static Literal parse_bytes(Parser *parser, Type type)
{
    int64_t size, count = type_count(type);
    unsigned char *bytes = parse_hexadecimal(parser, &size);
    /* MLIR has written booleans both as bits and as bytes. */
    if (type.element == ELEMENT_BOOL && size != count && size == (count + 7) / 8) {
        unsigned char *unpacked = NEW_ARRAY(parser->arena, unsigned char, count);
        for (int64_t at = 0; at < count; at++)
            unpacked[at] = bytes[at / 8] >> at % 8 & 1;
        return literal_of(type, unpacked);
    }
    if (element_bits(type.element) < 8)
        for (int64_t at = 0; at < size; at++)
            bytes[at] = type.element == ELEMENT_BOOL ? bytes[at] != 0 : bytes[at] & 0xF;
    if (size == element_bytes(type.element))
        return splat_of(type, bytes);
    if (size != type_bytes(type))
        parser_fail(parser, "the constant has %" PRId64 " bytes, but %s takes %" PRId64, size,
                    type_string(parser->scratch, type), type_bytes(type));
    return literal_of(type, bytes);
}

static Literal parse_contents(Parser *parser, Type type, ptrdiff_t text_length)
{
    if (lex_peek(parser) == '"')
        return parse_bytes(parser, type);
    if (lex_peek(parser) == '[')
        return parse_lists(parser, type, text_length);
    char *element = NEW_ARRAY(parser->arena, char, element_bytes(type.element));
    if (type_count(type) || lex_peek(parser) != '>')
        parse_element(parser, type.element, element);
    return splat_of(type, element);
}

Literal parse_dense(Parser *parser)
{
    if (lex_sees(parser, "dense_resource"))
        parser_refuse(parser, "the constant's value is not in the program; print it in full");
    lex_expect(parser, "dense");
    if (lex_peek(parser) != '<')
        parser_expected(parser, "`<`");
    const char *contents = parser->at + 1;
    lex_skip(parser);
    lex_expect(parser, ":");
    Type type = parse_type(parser);
    if (!element_is(type.element, CLASS_TENSOR))
        parser_fail(parser, "a constant must be a tensor");

    const char *end = parser->at;
    parser->at = contents;
    Literal literal = parse_contents(parser, type, end - contents);
    lex_expect(parser, ">");
    parser->at = end;
    return literal;
}
