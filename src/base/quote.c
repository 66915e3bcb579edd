#include "base/quote.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct Character {
    uint32_t code;
    int length; /* 0 if the bytes are not UTF-8 */
} Character;

static Character decode(const unsigned char *at)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const Character invalid = {0xfffd, 0};
    if (*at < 0x80)
        return (Character){*at, 1};
    if (*at < 0xc0 || *at >= 0xf8)
        return invalid;
    int length = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;
    uint32_t code = *at & (0x7fu >> length);
    for (int k = 1; k < length; k++) {
        if ((at[k] & 0xc0) != 0x80)
            return invalid;
        code = code << 6 | (at[k] & 0x3fu);
    }
    bool is_surrogate = code >= 0xd800 && code < 0xe000;
    return code >= least[length] && code <= 0x10ffff && !is_surrogate ? (Character){code, length}
                                                                      : invalid;
}

static bool is_printable(Character c)
{
    bool controls = c.code < 0x20 || (c.code >= 0x7f && c.code < 0xa0);
    bool breaks_or_turns =
        (c.code >= 0x2028 && c.code <= 0x202e) || (c.code >= 0x2066 && c.code <= 0x2069);
    return c.length && !controls && !breaks_or_turns;
}

void text_add_json(Text *text, const char *string)
{
    const char *plain = string ? string : "", *at = plain;
    text_add(text, "\"");
    while (*at) {
        Character c = decode((const unsigned char *)at);
        const char *next = at + (c.length ? c.length : 1);
        if (!is_printable(c) || *at == '"' || *at == '\\' || *at == '<') {
            text_append(text, plain, (size_t)(at - plain));
            if (*at == '"' || *at == '\\' || *at == '\n')
                text_append(text, (char[]){'\\', (char)(*at == '\n' ? 'n' : *at)}, 2);
            else
                text_printf(text, "\\u%04x", (unsigned)c.code);
            plain = next;
        }
        at = next;
    }
    text_add(text, plain);
    text_add(text, "\"");
}

void text_add_printable(Text *text, const char *string)
{
    for (const char *at = string; *at;) {
        Character c = decode((const unsigned char *)at);
        if (is_printable(c)) {
            text_append(text, at, (size_t)c.length);
            at += c.length;
        } else {
            text_printf(text, "\\x%02x", (unsigned char)*at++);
        }
    }
}
