#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Makes room for `length` more characters and a terminator, and gives their place. */
static char *extend(Text *text, size_t length)
{
    size_t needed = text->length + length + 1;
    if (needed > text->capacity) {
        size_t capacity = needed > 2 * text->capacity ? needed : 2 * text->capacity;
        char *larger = NEW_ARRAY(text->arena, char, capacity);
        if (text->length)
            memcpy(larger, text->chars, text->length);
        text->chars = larger;
        text->capacity = capacity;
    }
    text->length += length;
    text->chars[text->length] = '\0';
    return text->chars + text->length - length;
}

void text_append(Text *text, const char *chars, size_t length)
{
    if (length)
        memcpy(extend(text, length), chars, length);
}

void text_add(Text *text, const char *string)
{
    text_append(text, string, strlen(string));
}

void text_vprintf(Text *text, const char *format, va_list arguments)
{
    char brief[256];
    va_list copy;
    va_copy(copy, arguments);
    int printed = vsnprintf(brief, sizeof brief, format, copy);
    va_end(copy);
    size_t length = printed < 0 ? 0 : (size_t)printed;
    char *place = extend(text, length);
    if (length < sizeof brief)
        memcpy(place, brief, length);
    else
        vsnprintf(place, length + 1, format, arguments);
}

void text_printf(Text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(text, format, arguments);
    va_end(arguments);
}

const char *text_string(const Text *text)
{
    return text->chars ? text->chars : "";
}

char *arena_printf(Arena *arena, const char *format, ...)
{
    Text text = {.arena = arena};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    return text.chars;
}
