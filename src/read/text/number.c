/* Numbers, as integers or as elements of a given type. */
#include "read/text/parser.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* No double needs more digits than this to be rounded correctly. */
enum { MOST_DIGITS = 800 };

static char current(const Parser *parser)
{
    return *(parser->at < parser->end ? parser->at : "");
}

static bool sees_hexadecimal(Parser *parser)
{
    return lex_peek(parser) == '0' && parser->end - parser->at > 2 && parser->at[1] == 'x' &&
           hex_digit(parser->at[2]) >= 0;
}

static uint64_t parse_magnitude(Parser *parser)
{
    if (!is_digit(lex_peek(parser)))
        parser_expected(parser, "an integer");
    int base = sees_hexadecimal(parser) ? 16 : 10;
    parser->at += base == 16 ? 2 : 0;
    uint64_t value = 0;
    for (int digit; (digit = hex_digit(current(parser))) >= 0 && digit < base; parser->at++)
        if (__builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit, &value))
            parser_fail(parser, "the integer does not fit in 64 bits");
    return value;
}

int64_t parse_integer(Parser *parser)
{
    bool negative = lex_accept(parser, "-");
    uint64_t magnitude = parse_magnitude(parser);
    if (magnitude > (uint64_t)INT64_MAX + negative)
        parser_fail(parser, "the integer does not fit in i64");
    return (int64_t)(negative ? -magnitude : magnitude);
}

bool sees_real(Parser *parser)
{
    bool negative = lex_peek(parser) == '-';
    const char *at = parser->at + negative;
    while (at < parser->end && is_digit(*at))
        at++;
    return at < parser->end && (*at == '.' || *at == 'e' || *at == 'E');
}

static int64_t parse_exponent(Parser *parser)
{
    if (current(parser) != 'e' && current(parser) != 'E')
        return 0;
    parser->at++;
    bool negative = current(parser) == '-';
    parser->at += negative || current(parser) == '+';
    if (!is_digit(current(parser)))
        parser_expected(parser, "an exponent");
    int64_t exponent = 0;
    for (; is_digit(current(parser)); parser->at++)
        if (exponent < INT64_MAX / 100)
            exponent = exponent * 10 + (current(parser) - '0');
    return negative ? -exponent : exponent;
}

/* Gives strtod the number with no decimal point, the one thing in it that depends on the locale. */
static double parse_decimal(Parser *parser)
{
    if (!is_digit(lex_peek(parser)))
        parser_expected(parser, "a number");
    char digits[MOST_DIGITS + 32] = "0";
    int count = 1;
    int64_t scale = 0;
    for (bool in_fraction = false;; parser->at++) {
        char c = current(parser);
        if (c == '.' && !in_fraction) {
            in_fraction = true;
            continue;
        }
        if (!is_digit(c))
            break;
        scale -= in_fraction;
        if (count == MOST_DIGITS) {
            scale++;
            if (c != '0')
                digits[count - 1] = '1'; /* all that matters of the rest is that it is not zero */
        } else if (count > 1 || c != '0') {
            digits[count++] = c;
        }
    }
    snprintf(digits + count, 32, "e%" PRId64, scale + parse_exponent(parser));
    return strtod(digits, NULL);
}

static void parse_float_element(Parser *parser, Element element, void *destination)
{
    if (sees_hexadecimal(parser)) {
        uint64_t bits = parse_magnitude(parser);
        if (bits > UINT64_MAX >> (64 - element_bits(element)))
            parser_fail(parser, "0x%" PRIX64 " has too many bits for %s", bits,
                        element_name(element));
        store_bits(element, destination, bits);
        return;
    }
    bool negative = lex_accept(parser, "-");
    double magnitude = parse_decimal(parser);
    store_float(element, destination, negative ? -magnitude : magnitude);
}

/* MLIR's i8 has no sign of its own: it takes -128 to 255. */
static void parse_integer_element(Parser *parser, Element element, void *destination)
{
    if (sees_real(parser))
        parser_expected(parser, "an integer");
    bool negative = lex_accept(parser, "-");
    uint64_t magnitude = parse_magnitude(parser);
    uint64_t largest = UINT64_MAX >> (64 - element_bits(element));
    if (negative)
        largest = element_is(element, CLASS_UNSIGNED) ? 0 : largest / 2 + 1;
    if (magnitude > largest)
        parser_fail(parser, "%s%" PRIu64 " does not fit in %s", negative ? "-" : "", magnitude,
                    element_name(element));
    store_integer(element, destination, (int64_t)(negative ? -magnitude : magnitude));
}

void parse_element(Parser *parser, Element element, void *destination)
{
    if (element_is(element, CLASS_COMPLEX)) {
        Element part = element_part(element);
        lex_expect(parser, "(");
        parse_float_element(parser, part, destination);
        lex_expect(parser, ",");
        parse_float_element(parser, part, (char *)destination + element_bytes(part));
        lex_expect(parser, ")");
    } else if (element_is(element, CLASS_FLOAT)) {
        parse_float_element(parser, element, destination);
    } else if (element == ELEMENT_BOOL && lex_accept(parser, "true")) {
        store_integer(element, destination, 1);
    } else if (element == ELEMENT_BOOL && lex_accept(parser, "false")) {
        store_integer(element, destination, 0);
    } else {
        parse_integer_element(parser, element, destination);
    }
}
