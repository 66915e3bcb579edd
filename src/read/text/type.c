/* Element types, tensors, tuples and tokens. */
#include "read/text/parser.h"

#include <string.h>

static _Noreturn void refuse_dialect_type(Parser *parser)
{
    Span name = lex_name(parser, "!");
    if (name.length > 6 && memcmp(name.chars, "quant.", 6) == 0)
        parser_refuse(parser, "quantized types are not supported");
    parser_refuse(parser, "the type !%.*s is not supported", SHOWN(name));
}

static Element parse_complex_type(Parser *parser)
{
    lex_expect(parser, "<");
    Span part = lex_word(parser);
    lex_expect(parser, ">");
    if (!span_is(part, "f32") && !span_is(part, "f64"))
        parser_refuse(parser, "the element type complex<%.*s> is not supported", SHOWN(part));
    return span_is(part, "f32") ? ELEMENT_C64 : ELEMENT_C128;
}

Element parse_element_type(Parser *parser)
{
    if (lex_peek(parser) == '!')
        refuse_dialect_type(parser);
    if (lex_accept(parser, "complex"))
        return parse_complex_type(parser);
    if (lex_accept(parser, "index"))
        return ELEMENT_I64;
    Span word = lex_word(parser), name = word;
    if (name.length > 2 && memcmp(name.chars, "si", 2) == 0)
        name = (Span){name.chars + 1, name.length - 1};
    for (Element element = 0; element < ELEMENT_COUNT; element++)
        if (span_is(name, element_name(element)) && element_is(element, CLASS_TENSOR))
            return element;
    if (!is_digit(word.chars[word.length - 1]) && word.chars[0] != 'f') {
        parser->at = word.chars;
        parser_expected(parser, "an element type");
    }
    parser_refuse(parser, "the element type %.*s is not supported", SHOWN(word));
}

/* Always decimal: `0x4xf32` starts with an extent of zero. */
static int64_t parse_extent(Parser *parser)
{
    int64_t extent = 0;
    for (; parser->at < parser->end && is_digit(*parser->at); parser->at++)
        if (extent <= MAX_ELEMENTS)
            extent = extent * 10 + (*parser->at - '0');
    if (lex_peek(parser) != 'x')
        parser_expected(parser, "`x`");
    parser->at++;
    return extent;
}

static bool is_same_type(const void *entry, const void *key)
{
    return type_equal(*(const Type *)entry, *(const Type *)key);
}

/* A program spells a few types many times; they share their extents. */
static Type intern_type(Parser *parser, Type type)
{
    uint64_t hash = type_hash(0, type);
    Type *known = table_find(&parser->types, hash, is_same_type, &type);
    if (!known) {
        known = NEW(parser->scratch, Type);
        *known = type_tensor(parser->arena, type.element, type.rank, type.dims);
        table_add(parser->scratch, &parser->types, hash, known);
    }
    return *known;
}

static Type parse_tensor_type(Parser *parser)
{
    int64_t dims[MAX_RANK], count = 1;
    int rank = 0;
    lex_expect(parser, "<");
    while (is_digit(lex_peek(parser))) {
        if (rank == MAX_RANK)
            parser_refuse(parser, "the rank is above the limit of %d", MAX_RANK);
        int64_t extent = dims[rank++] = parse_extent(parser);
        if (extent > MAX_ELEMENTS / count)
            parser_refuse(parser, "the tensor has more than the limit of 2^48 elements");
        count *= extent ? extent : 1;
    }
    if (lex_peek(parser) == '?' || lex_peek(parser) == '*')
        parser_refuse(parser, "dynamic shapes are not supported");
    Element element = parse_element_type(parser);
    if (lex_peek(parser) == ',')
        parser_refuse(parser, "tensor encodings are not supported");
    lex_expect(parser, ">");
    return intern_type(parser, (Type){.element = element, .rank = rank, .dims = dims});
}

static Types parse_types_until(Parser *parser, const char *closer)
{
    Types types = {0};
    while (lex_item(parser, types.count, closer))
        vec_push(parser->scratch, &types, parse_type(parser));
    return types;
}

static Type parse_tuple_type(Parser *parser)
{
    parser_descend(parser);
    lex_expect(parser, "<");
    Types members = parse_types_until(parser, ">");
    parser_ascend(parser);
    return (Type){.element = ELEMENT_TUPLE,
                  .member_count = members.count,
                  .members = COPY_ARRAY(parser->arena, members.items, members.count)};
}

bool sees_type(Parser *parser)
{
    return lex_sees(parser, "tensor") || lex_sees(parser, "tuple") || lex_peek(parser) == '!';
}

Type parse_type(Parser *parser)
{
    if (lex_accept(parser, "tensor"))
        return parse_tensor_type(parser);
    if (lex_accept(parser, "tuple"))
        return parse_tuple_type(parser);
    if (lex_accept(parser, "!stablehlo.token"))
        return type_scalar(ELEMENT_TOKEN);
    if (lex_peek(parser) != '!')
        parser_expected(parser, "a type");
    const Alias *alias = accept_alias(parser);
    if (!alias)
        refuse_dialect_type(parser);
    const char *resume = enter_alias(parser, alias);
    Type type = parse_type(parser);
    leave_alias(parser, resume);
    return type;
}

Types parse_types(Parser *parser)
{
    Types types = {0};
    do
        vec_push(parser->scratch, &types, parse_type(parser));
    while (lex_accept(parser, ","));
    return types;
}

Types parse_type_group(Parser *parser)
{
    if (lex_accept(parser, "("))
        return parse_types_until(parser, ")");
    Types types = {0};
    vec_push(parser->scratch, &types, parse_type(parser));
    return types;
}
