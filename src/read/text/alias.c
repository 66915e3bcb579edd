/* `#name = attribute` and `!name = type`. An alias is a place in the text, read when it is used. */
#include "base/hash.h"
#include "read/text/parser.h"

#include <string.h>

enum { ALIAS_GROWTH = 64, ALIAS_ALLOWANCE = 1 << 20 };

static bool has_name(const void *entry, const void *key)
{
    const Span *a = &((const Alias *)entry)->name, *b = key;
    return a->length == b->length && memcmp(a->chars, b->chars, a->length) == 0;
}

static Alias *find_alias(const Parser *parser, Span name)
{
    return table_find(&parser->aliases, hash_bytes(0, name.chars, name.length), has_name, &name);
}

static Span lex_alias_name(Parser *parser)
{
    Span name = lex_name(parser, lex_peek(parser) == '!' ? "!" : "#");
    return (Span){name.chars - 1, name.length + 1};
}

static void define_alias(Parser *parser, Span name)
{
    if (find_alias(parser, name))
        return;
    Alias *alias = NEW(parser->scratch, Alias);
    *alias = (Alias){.name = name, .definition = parser->at};
    table_add(parser->scratch, &parser->aliases, hash_bytes(0, name.chars, name.length), alias);
}

void index_aliases(Parser *parser)
{
    while (lex_peek(parser)) {
        if (*parser->at == '#') {
            Span name = lex_alias_name(parser);
            if (lex_accept(parser, "="))
                define_alias(parser, name);
        }
        const char *newline = memchr(parser->at, '\n', (size_t)(parser->end - parser->at));
        parser->at = newline ? newline : parser->end;
    }
    parser->at = parser->start;
}

void parse_alias_definition(Parser *parser)
{
    Span name = lex_alias_name(parser);
    lex_expect(parser, "=");
    define_alias(parser, name);
    if (lex_accept(parser, "loc"))
        lex_skip(parser);
    else
        parse_attribute(parser);
}

Alias *accept_alias(Parser *parser)
{
    if (lex_peek(parser) != '#' && lex_peek(parser) != '!')
        return NULL;
    const char *start = parser->at;
    Alias *alias = find_alias(parser, lex_alias_name(parser));
    if (!alias)
        parser->at = start;
    return alias;
}

const char *enter_alias(Parser *parser, const Alias *alias)
{
    /* Aliases of aliases could expand a short text without bound. */
    if (parser->in_alias)
        parser_fail(parser, "%.*s is used in another alias, which only locations may be",
                    SHOWN(alias->name));
    /* Nor may a long one be read again and again. */
    ptrdiff_t allowance = ALIAS_ALLOWANCE + ALIAS_GROWTH * (parser->end - parser->start);
    if (parser->alias_bytes > allowance)
        parser_fail(parser, "aliases expand the text more than %d times", ALIAS_GROWTH);
    const char *resume = parser->at;
    parser->at = parser->in_alias = alias->definition;
    return resume;
}

void leave_alias(Parser *parser, const char *resume)
{
    parser->alias_bytes += parser->at - parser->in_alias;
    parser->at = resume;
    parser->in_alias = NULL;
}
