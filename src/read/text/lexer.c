/* Characters, words, strings and brackets, and errors at a place in the text. */
#include "read/text/parser.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

Location parser_position(Parser *parser, const char *at)
{
    if (!parser->counted || at < parser->counted) {
        parser->counted = parser->line_start = parser->start;
        parser->line = 1;
    }
    const char *newline;
    while ((newline = memchr(parser->counted, '\n', (size_t)(at - parser->counted)))) {
        parser->counted = parser->line_start = newline + 1;
        parser->line += parser->line < INT_MAX;
    }
    parser->counted = at;
    ptrdiff_t column = at - parser->line_start + 1;
    return (Location){parser->file, parser->line, column < INT_MAX ? (int)column : INT_MAX,
                      .is_in_text = true};
}

void parser_fail(Parser *parser, const char *format, ...)
{
    char reason[sizeof parser->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    Location where = parser_position(parser, parser->at);
    error_set(parser->error, ERR_INVALID, "%s:%d:%d: %s", where.file, where.line, where.column,
              reason);
    longjmp(parser->exit, 1);
}

static bool is_visible(char c)
{
    return c > ' ' && c < 0x7F;
}

void parser_expected(Parser *parser, const char *what)
{
    char next = lex_peek(parser);
    if (parser->at == parser->end)
        parser_fail(parser, "expected %s, but the text ends", what);
    if (!is_visible(next))
        parser_fail(parser, "expected %s, found the byte 0x%02X", what, (unsigned char)next);
    int length = 0;
    while (length < 24 && parser->at + length < parser->end && is_visible(parser->at[length]))
        length++;
    parser_fail(parser, "expected %s, found `%.*s`", what, length, parser->at);
}

void parser_descend(Parser *parser)
{
    if (++parser->depth > MAX_NESTING)
        parser_fail(parser, "nesting is deeper than the limit of %d", MAX_NESTING);
}

void parser_ascend(Parser *parser)
{
    parser->depth--;
}

bool span_is(Span span, const char *string)
{
    return strlen(string) == span.length && memcmp(span.chars, string, span.length) == 0;
}

bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

int hex_digit(char c)
{
    int lower = c | 0x20;
    return is_digit(c) ? c - '0' : lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

/* Bytes beyond ASCII count as letters, so that names may be UTF-8. */
static bool is_word_character(char c)
{
    int lower = c | 0x20;
    return (lower >= 'a' && lower <= 'z') || is_digit(c) || c == '_' || c == '.' || c == '$' ||
           (unsigned char)c >= 0x80;
}

char lex_peek(Parser *parser)
{
    while (parser->at < parser->end) {
        char c = *parser->at;
        if (c == ' ' || c == '\n' || c == '\t' || c == '\r') {
            parser->at++;
        } else if (c == '/' && parser->end - parser->at > 1 && parser->at[1] == '/') {
            while (parser->at < parser->end && *parser->at != '\n' && *parser->at != '\r')
                parser->at++;
        } else {
            return c;
        }
    }
    return '\0';
}

bool lex_sees(Parser *parser, const char *token)
{
    if (lex_peek(parser) != token[0])
        return false;
    size_t length = strlen(token), left = (size_t)(parser->end - parser->at);
    if (length > left || memcmp(parser->at, token, length) != 0)
        return false;
    return length == left || !is_word_character(token[length - 1]) ||
           !is_word_character(parser->at[length]);
}

bool lex_accept(Parser *parser, const char *token)
{
    if (!lex_sees(parser, token))
        return false;
    parser->at += strlen(token);
    return true;
}

void lex_expect(Parser *parser, const char *token)
{
    if (!lex_accept(parser, token))
        parser_expected(parser, arena_printf(parser->scratch, "`%s`", token));
}

bool lex_item(Parser *parser, int index, const char *closer)
{
    if (lex_accept(parser, closer))
        return false;
    if (index && !lex_accept(parser, ","))
        parser_expected(parser, arena_printf(parser->scratch, "`,` or `%s`", closer));
    return true;
}

static Span take_word(Parser *parser, bool with_hyphens)
{
    const char *start = parser->at;
    while (parser->at < parser->end &&
           (is_word_character(*parser->at) || (with_hyphens && *parser->at == '-')))
        parser->at++;
    if (parser->at == start)
        parser_expected(parser, "a name");
    return (Span){start, (size_t)(parser->at - start)};
}

Span lex_word(Parser *parser)
{
    lex_peek(parser);
    return take_word(parser, false);
}

Span lex_name(Parser *parser, const char *sigil)
{
    lex_expect(parser, sigil);
    return take_word(parser, true);
}

/* What stands between the quotes, with its escapes. */
static Span take_quoted(Parser *parser)
{
    lex_expect(parser, "\"");
    const char *start = parser->at, *at = start;
    while (at < parser->end && *at != '"' && *at != '\n')
        at += *at == '\\' && parser->end - at > 1 ? 2 : 1;
    if (at == parser->end || *at != '"')
        parser_fail(parser, "the string has no closing quote");
    parser->at = at + 1;
    return (Span){start, (size_t)(at - start)};
}

/* `*at` is just past a backslash, inside a string whose closing quote ends any look ahead. */
static char take_escape(Parser *parser, const char **at)
{
    char c = *(*at)++;
    if (c == '"' || c == '\\')
        return c;
    if (c == 'n' || c == 't')
        return c == 'n' ? '\n' : '\t';
    if (hex_digit(c) < 0 || hex_digit(**at) < 0)
        parser_fail(parser, "the string has an unknown escape");
    return (char)(hex_digit(c) * 16 + hex_digit(*(*at)++));
}

Span lex_string(Parser *parser)
{
    Span quoted = take_quoted(parser);
    char *decoded = NEW_ARRAY(parser->arena, char, quoted.length + 1);
    size_t length = 0;
    for (const char *at = quoted.chars; at < quoted.chars + quoted.length; length++) {
        decoded[length] = *at++;
        if (decoded[length] == '\\')
            decoded[length] = take_escape(parser, &at);
    }
    return (Span){decoded, length};
}

Span lex_symbol(Parser *parser)
{
    lex_expect(parser, "@");
    if (lex_peek(parser) == '"')
        return lex_string(parser);
    Span name = take_word(parser, true);
    return (Span){arena_string(parser->arena, name.chars, name.length), name.length};
}

void lex_skip(Parser *parser)
{
    int64_t open = 0;
    do {
        char c = lex_peek(parser);
        if (parser->at == parser->end)
            parser_expected(parser, open ? "a closing bracket" : "more");
        if (c == '"') {
            take_quoted(parser);
        } else if (c != '-' || !lex_accept(parser, "->")) {
            open += c == '(' || c == '[' || c == '{' || c == '<';
            open -= c == ')' || c == ']' || c == '}' || c == '>';
            parser->at++;
        }
    } while (open > 0);
}
