/* Source locations: file positions, names and call stacks. Of fused ones, the first is kept. */
#include "read/text/parser.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static Location parse_location(Parser *parser);

static Location alias_location(Parser *parser, Alias *alias)
{
    if (!alias->has_location) {
        const char *resume = parser->at;
        parser->at = alias->definition;
        alias->location = parse_optional_location(parser);
        alias->has_location = true;
        parser->at = resume;
    }
    return alias->location;
}

static int parse_coordinate(Parser *parser)
{
    int64_t value = parse_integer(parser);
    return value < 0 || value > INT_MAX ? 0 : (int)value;
}

/* "file":line:column, perhaps with the end of a range, or "name" or "name"(location). */
static Location parse_named_location(Parser *parser)
{
    const char *text = lex_string(parser).chars;
    Location location = {0};
    if (lex_accept(parser, "(")) {
        location = parse_location(parser);
        lex_expect(parser, ")");
    } else if (lex_accept(parser, ":")) {
        location = (Location){.file = text, .line = parse_coordinate(parser)};
        location.column = lex_accept(parser, ":") ? parse_coordinate(parser) : 0;
        if (lex_accept(parser, "to"))
            while (lex_peek(parser) == ':' || is_digit(lex_peek(parser)))
                parser->at++;
        return location;
    }
    return location_named(text, location);
}

/* The outer frames of a deep stack are skipped unread, so it may be of any depth. */
static Location parse_call_site(Parser *parser)
{
    Location location = parse_location(parser);
    if (lex_accept(parser, "at") && (!location.file || parser->depth < MAX_NESTING / 2))
        location = location_called(parser->arena, location, parse_location(parser));
    while (!lex_accept(parser, ")"))
        lex_skip(parser);
    return location;
}

static Location parse_fused(Parser *parser)
{
    Location location = {0};
    while (!location.file && !lex_sees(parser, "]")) {
        location = parse_location(parser);
        lex_accept(parser, ",");
    }
    while (!lex_accept(parser, "]"))
        lex_skip(parser);
    return location;
}

static Location parse_location(Parser *parser)
{
    parser_descend(parser);
    Location location = {0};
    Alias *alias = accept_alias(parser);
    if (alias) {
        location = alias_location(parser, alias);
    } else if (lex_peek(parser) == '#') {
        lex_name(parser, "#"); /* an excerpt of a program may have lost its aliases */
    } else if (lex_peek(parser) == '"') {
        location = parse_named_location(parser);
    } else if (lex_accept(parser, "callsite")) {
        lex_expect(parser, "(");
        location = parse_call_site(parser);
    } else if (lex_accept(parser, "fused")) {
        if (lex_peek(parser) == '<')
            lex_skip(parser);
        lex_expect(parser, "[");
        location = parse_fused(parser);
    } else if (!lex_accept(parser, "unknown")) {
        parser_expected(parser, "a location");
    }
    parser_ascend(parser);
    return location;
}

Location parse_optional_location(Parser *parser)
{
    if (!lex_accept(parser, "loc"))
        return (Location){0};
    lex_expect(parser, "(");
    Location location = parse_location(parser);
    lex_expect(parser, ")");
    return location;
}

Location parse_trailing_location(Parser *parser, Location fallback)
{
    Location location = parse_optional_location(parser);
    return location.file ? location : fallback;
}

/* Finds the types of an operation whose syntax is unknown: they follow its last colon outside
 * brackets, and end with the line or at its location. */
static Span skim_types(Parser *parser)
{
    const char *start = NULL, *end = parser->at;
    while (lex_peek(parser) && !memchr(end, '\n', (size_t)(parser->at - end)) &&
           !lex_sees(parser, "loc(") && !lex_sees(parser, "}")) {
        if (*parser->at == ':')
            start = parser->at;
        lex_skip(parser);
        end = parser->at;
    }
    return start ? (Span){start, (size_t)(end - start)} : (Span){"", 0};
}

static const char *on_one_line(Parser *parser, Span span)
{
    Text line = {.arena = parser->scratch};
    for (size_t at = 0; at < span.length; at++) {
        bool is_blank = (unsigned char)span.chars[at] <= ' ';
        if (!is_blank || (at && (unsigned char)span.chars[at - 1] > ' '))
            text_append(&line, is_blank ? " " : span.chars + at, 1);
    }
    return text_string(&line);
}

void parser_refuse(Parser *parser, const char *format, ...)
{
    char reason[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);

    Location where = parser_position(parser, parser->operation ? parser->operation : parser->at);
    error_set(parser->error, ERR_UNSUPPORTED, "%s", reason);
    if (parser->operation) {
        parser->at = parser->operation;
        parser->depth = 0;
        Span name = lex_peek(parser) == '"' ? lex_string(parser) : lex_word(parser);
        Span types = skim_types(parser);
        where = parse_trailing_location(parser, where);
        error_prefix(parser->error, "%.*s%s%.400s: ", SHOWN(name), types.length ? " " : "",
                     on_one_line(parser, types));
    }
    error_prefix(parser->error, "%s:%d:%d: ", where.file, where.line, where.column);
    longjmp(parser->exit, 1);
}
