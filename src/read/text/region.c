/* Regions, and the names of the values in them. */
#include "base/hash.h"
#include "read/text/parser.h"

#include <inttypes.h>
#include <string.h>

typedef struct Scope {
    bool closed;
} Scope;

typedef struct Definition {
    const Scope *scope;
    Value *const *values;
    int count;
    const struct Definition *shadowed;
} Definition;

typedef struct Name {
    Span text;
    const Definition *latest;
} Name;

static bool has_text(const void *entry, const void *key)
{
    const Span *a = &((const Name *)entry)->text, *b = key;
    return a->length == b->length && memcmp(a->chars, b->chars, a->length) == 0;
}

/* Its latest definition is the visible one, or NULL. */
static Name *look_up(Parser *parser, Span text)
{
    uint64_t hash = hash_bytes(0, text.chars, text.length);
    Name *name = table_find(&parser->values, hash, has_text, &text);
    if (!name) {
        name = NEW(parser->scratch, Name);
        name->text = text;
        table_add(parser->scratch, &parser->values, hash, name);
    }
    while (name->latest && name->latest->scope->closed)
        name->latest = name->latest->shadowed;
    return name;
}

void define_values(Parser *parser, Span text, Value *const *values, int count)
{
    Name *name = look_up(parser, text);
    if (name->latest && name->latest->scope == parser->scope) {
        parser->at = text.chars - 1;
        parser_fail(parser, "%%%.*s is defined twice", SHOWN(text));
    }
    Definition *definition = NEW(parser->scratch, Definition);
    *definition = (Definition){parser->scope, COPY_ARRAY(parser->scratch, values, count), count,
                               name->latest};
    name->latest = definition;
}

Value *parse_use(Parser *parser)
{
    Span text = lex_name(parser, "%");
    const Definition *definition = look_up(parser, text)->latest;
    int64_t index = lex_accept(parser, "#") ? parse_integer(parser) : 0;
    if (definition && index >= 0 && index < definition->count)
        return definition->values[index];
    parser->at = text.chars - 1;
    if (!definition)
        parser_fail(parser, "%%%.*s is not defined", SHOWN(text));
    parser_fail(parser, "%%%.*s has no result #%" PRId64, SHOWN(text), index);
}

Parameter parse_parameter(Parser *parser, Attrs *attrs)
{
    Parameter parameter = {.name = lex_name(parser, "%")};
    lex_expect(parser, ":");
    parameter.type = parse_type(parser);
    if (attrs && lex_peek(parser) == '{')
        parse_dictionary(parser, attrs);
    parameter.given_name = parse_optional_location(parser).name;
    return parameter;
}

static Parameters parse_label(Parser *parser)
{
    Parameters parameters = {0};
    lex_name(parser, "^");
    if (lex_accept(parser, "("))
        while (lex_item(parser, parameters.count, ")"))
            vec_push(parser->scratch, &parameters, parse_parameter(parser, NULL));
    lex_expect(parser, ":");
    return parameters;
}

Region *parse_region(Parser *parser, Parameters parameters)
{
    parser_descend(parser);
    lex_expect(parser, "{");
    if (!parameters.count && lex_peek(parser) == '^')
        parameters = parse_label(parser);
    Scope *outer = parser->scope, *scope = NEW(parser->scratch, Scope);
    parser->scope = scope;
    Region *region = NEW(parser->arena, Region);
    FOR_EACH (parameter, parameters) {
        Value *value = region_add_parameter(parser->module, region, parameter.type);
        define_values(parser, parameter.name, &value, 1);
    }
    do {
        if (lex_peek(parser) == '}')
            parser_fail(parser, "the region ends without a return");
    } while (parse_operation(parser, region));
    if (lex_peek(parser) == '^')
        parser_refuse(parser, "a region of several blocks is not supported");
    lex_expect(parser, "}");
    scope->closed = true;
    parser->scope = outer;
    parser_ascend(parser);
    return region;
}
