#include "ir/print_attr.h"

#include "ir/enumeration.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LISTED_ELEMENTS = 64, MOST_DIGITS = 17 };

static void print_byte(Text *text, unsigned char byte)
{
    static const char digits[] = "0123456789ABCDEF";
    text_append(text, (char[]){digits[byte / 16], digits[byte % 16]}, 2);
}

void print_string(Text *text, const char *chars, size_t length)
{
    text_add(text, "\"");
    for (size_t at = 0; at < length; at++) {
        unsigned char byte = (unsigned char)chars[at];
        if (byte >= ' ' && byte < 0x7F && byte != '"' && byte != '\\') {
            text_append(text, chars + at, 1);
        } else {
            text_add(text, "\\");
            print_byte(text, byte);
        }
    }
    text_add(text, "\"");
}

void print_name(Text *text, const char *name)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.0123456789";
    if (name[0] >= 'A' && !name[strspn(name, plain)])
        text_add(text, name);
    else
        print_string(text, name, strlen(name));
}

/* Writes `value` as d.ddde+dd in the host's locale, and says whether it reads back as `bits`. */
static bool format_digits(char buffer[40], int digits, double value, Element element, uint64_t bits)
{
    uint64_t read_back = 0;
    snprintf(buffer, 40, "%.*e", digits - 1, value);
    store_float(element, &read_back, strtod(buffer, NULL));
    return read_back == bits;
}

/* Lays the digits of d.ddde+dd out again, which also drops the locale's decimal separator. */
static void print_decimal(Text *text, const char *scientific)
{
    const char *mark = strrchr(scientific, 'e');
    int exponent = (int)strtol(mark + 1, NULL, 10), count = 0;
    char digits[] = "000000000000000000";
    for (const char *at = scientific; at < mark; at++)
        if (*at >= '0' && *at <= '9')
            digits[count++] = *at;
    bool is_plain = exponent >= -4 && exponent < 9;
    text_add(text, scientific[0] == '-' ? "-" : "");
    if (is_plain && exponent < 0) {
        text_printf(text, "0.%.*s%.*s", -exponent - 1, "000", count, digits);
        return;
    }
    int whole = is_plain ? exponent + 1 : 1;
    text_printf(text, "%.*s.%.*s", whole, digits, count > whole ? count - whole : 1,
                digits + whole);
    if (!is_plain)
        text_printf(text, "e%d", exponent);
}

static void print_float(Text *text, Element element, const void *source)
{
    double value = load_float(element, source);
    uint64_t bits = load_bits(element, source);
    char buffer[40];
    for (int digits = 1; isfinite(value) && digits <= MOST_DIGITS; digits++) {
        if (format_digits(buffer, digits, value, element, bits)) {
            print_decimal(text, buffer);
            return;
        }
    }
    text_printf(text, "0x%0*" PRIX64, 2 * element_bytes(element), bits);
}

static void print_integer(Text *text, Element element, int64_t value)
{
    if (element == ELEMENT_BOOL)
        text_add(text, value ? "true" : "false");
    else if (element == ELEMENT_U64)
        text_printf(text, "%" PRIu64, (uint64_t)value);
    else
        text_printf(text, "%" PRId64, value);
}

void print_element(Text *text, Element element, const void *source)
{
    if (element_is(element, CLASS_COMPLEX)) {
        Element part = element_part(element);
        text_add(text, "(");
        print_float(text, part, source);
        text_add(text, ", ");
        print_float(text, part, (const char *)source + element_bytes(part));
        text_add(text, ")");
    } else if (element_is(element, CLASS_FLOAT)) {
        print_float(text, element, source);
    } else {
        print_integer(text, element, load_integer(element, source));
    }
}

static void print_rows(Text *text, const Literal *literal, int axis, int64_t *position)
{
    if (axis == literal->type.rank) {
        print_element(text, literal->type.element, literal_at(literal, (*position)++));
        return;
    }
    text_add(text, "[");
    for (int64_t at = 0; at < literal->type.dims[axis]; at++) {
        text_add(text, at ? ", " : "");
        print_rows(text, literal, axis + 1, position);
    }
    text_add(text, "]");
}

static void print_contents(Text *text, const Literal *literal, bool elide_large)
{
    if (literal->splat) {
        print_element(text, literal->type.element, literal->data);
    } else if (type_count(literal->type) <= MOST_LISTED_ELEMENTS) {
        print_rows(text, literal, 0, &(int64_t){0});
    } else if (elide_large) {
        text_add(text, "...");
    } else {
        text_add(text, "\"0x");
        for (int64_t at = 0, size = type_bytes(literal->type); at < size; at++)
            print_byte(text, ((const unsigned char *)literal->data)[at]);
        text_add(text, "\"");
    }
}

void print_literal(Text *text, const Literal *literal, bool elide_large)
{
    text_add(text, "dense<");
    if (type_count(literal->type))
        print_contents(text, literal, elide_large);
    text_add(text, "> : ");
    type_print(text, literal->type);
}

/* keys.def fixes the types of its own attributes, so only the others' are printed. */
static bool shows_type(const Attr *attr)
{
    return key_kind(attr->key) == ATTR_ANY;
}

static void print_member(Text *text, const Attr *attr, int64_t value)
{
    const char *enumerator = enumerator_name(attr->key, value);
    if (enumerator)
        text_printf(text, "#stablehlo<%s %s>", enumeration_mnemonic(attr->key), enumerator);
    else
        print_integer(text, shows_type(attr) ? attr->element : ELEMENT_I64, value);
}

static void print_ints(Text *text, const Attr *attr)
{
    if (shows_type(attr))
        text_printf(text, "array<%s%s", element_name(attr->element), attr->ints.count ? ": " : "");
    else
        text_add(text, "[");
    for (int at = 0; at < attr->ints.count; at++) {
        text_add(text, at ? ", " : "");
        print_member(text, attr, attr->ints.items[at]);
    }
    text_add(text, shows_type(attr) ? ">" : "]");
}

static void print_value(Text *text, const Attr *attr, bool elide_large)
{
    switch (attr->kind) {
    case ATTR_INT:
        print_member(text, attr, attr->integer);
        if (shows_type(attr) && attr->element != ELEMENT_BOOL)
            text_printf(text, " : %s", element_name(attr->element));
        break;
    case ATTR_FLOAT: {
        Element element = element_is(attr->element, CLASS_FLOAT) ? attr->element : ELEMENT_F64;
        uint64_t bits = 0;
        store_float(element, &bits, attr->real);
        print_float(text, element, &bits);
        text_printf(text, " : %s", element_name(element));
        break;
    }
    case ATTR_LIST:
        text_add(text, "[");
        for (int at = 0; at < attr->members.count; at++) {
            text_add(text, at ? ", " : "");
            print_value(text, &attr->members.items[at], elide_large);
        }
        text_add(text, "]");
        break;
    case ATTR_INTS: print_ints(text, attr); break;
    case ATTR_STRING: print_string(text, attr->string.chars, attr->string.length); break;
    case ATTR_LITERAL: print_literal(text, &attr->literal, elide_large); break;
    case ATTR_TYPE: type_print(text, attr->type); break;
    case ATTR_DICT: print_attrs(text, attr->members, elide_large); break;
    case ATTR_ANY: break;
    }
}

void print_attrs(Text *text, Attrs attrs, bool elide_large)
{
    text_add(text, "{");
    for (int at = 0; at < attrs.count; at++) {
        const Attr *attr = &attrs.items[at];
        text_add(text, at ? ", " : "");
        print_name(text, attr->key == KEY_OTHER ? attr->name : key_name(attr->key));
        text_add(text, " = ");
        print_value(text, attr, elide_large);
    }
    text_add(text, "}");
}
