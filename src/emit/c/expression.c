#include "emit/c/dialect.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

CType c_type(const CPrinter *p, Element element, bool is_vector)
{
    ENSURE(p->base.arena, scalar_element_supported(element));
    CType type = {'i', 8 * scalar_register_bytes(element), is_vector ? p->base.kernel->lanes : 1};
    if (is_vector && (element == ELEMENT_BOOL || p->base.kernel->packed_bits))
        type.width = p->mask_width;
    ENSURE(p->base.arena, element_bits(element) <= type.width);
    if (element_is(element, CLASS_FLOAT | CLASS_UNSIGNED))
        type.letter = element_is(element, CLASS_FLOAT) ? 'f' : 'u';
    return type;
}

CType c_with(CType type, char letter, int width)
{
    return (CType){letter, width, type.lanes};
}

int c_least_width(const CPrinter *p, CType type)
{
    return type.lanes > 1 && p->base.kernel->packed_bits ? p->base.kernel->packed_bits : 32;
}

const char *c_type_name(CPrinter *p, CType type)
{
    return c_pattern(p, type, "tWxN", NULL).text;
}

CValue c_value(const CPrinter *p, const Instr *instr)
{
    const char *name = printer_name(&p->base, instr);
    return (CValue){c_type(p, instr->element, instr->is_vector), name};
}

CValue c_printf(CPrinter *p, CType type, const char *format, ...)
{
    Text text = {.arena = p->base.arena};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    return (CValue){type, text_string(&text)};
}

/* Whether an operator next to this text could bind to a part of it. Binary operators are always
 * printed between spaces. */
static bool needs_parentheses(const char *text, char next)
{
    if (*text == '-' || (next == '[' && *text == '('))
        return true;
    for (int depth = 0; *text; text++) {
        depth += !!strchr("([{", *text) - !!strchr(")]}", *text);
        if (*text == ' ' && !depth)
            return true;
    }
    return false;
}

CValue c_pattern(CPrinter *p, CType type, const char *pattern, const CValue *operands)
{
    Text expanded = {.arena = p->base.arena}, text = {.arena = p->base.arena};
    helpers_expand(&expanded, pattern, strlen(pattern), type);
    const char *start = text_string(&expanded), *at = start;
    for (const char *mark; operands && (mark = strchr(at, '$')); at = mark + 2) {
        const char *operand = operands[mark[1] - '0'].text;
        bool opens = mark > start && (mark[-1] == '(' || (mark > start + 1 && mark[-2] == ','));
        bool is_argument = opens && (mark[2] == ',' || mark[2] == ')');
        text_append(&text, at, (size_t)(mark - at));
        if (!is_argument && needs_parentheses(operand, mark[2]))
            text_printf(&text, "(%s)", operand);
        else
            text_add(&text, operand);
    }
    text_add(&text, at);
    return (CValue){type, text_string(&text)};
}

CValue c_map(CPrinter *p, CValue a, char letter, int width, const char *pattern)
{
    return (CValue){c_with(a.type, letter, width), c_pattern(p, a.type, pattern, &a).text};
}

CValue c_vector_pattern(CPrinter *p, const char *pattern, const CValue *operands, int count)
{
    CType type = operands[0].type;
    if (type.lanes > 1 || p->has_scalar_helpers)
        return c_pattern(p, type, pattern, operands);
    CValue vectors[3] = {0};
    for (int at = 0; at < count; at++)
        vectors[at] = c_splat(p, operands[at], 128 / type.width);
    CValue result = c_pattern(p, vectors[0].type, pattern, vectors);
    return c_pattern(p, type, "$0[0]", &result);
}

CValue c_vector_map(CPrinter *p, CValue a, char letter, const char *pattern)
{
    CValue result = c_vector_pattern(p, pattern, &a, 1);
    result.type.letter = letter;
    return result;
}

CValue c_named(CPrinter *p, CValue a)
{
    if (a.text[0] == 'v' && !a.text[1 + strspn(a.text + 1, "0123456789")])
        return a;
    return (CValue){a.type, printer_declare(&p->base, c_type_name(p, a.type), a.text)};
}

CValue c_splat(CPrinter *p, CValue scalar, int lanes)
{
    scalar.type.lanes = lanes;
    return lanes > 1 ? c_pattern(p, scalar.type, "splat_tWxN($0)", &scalar) : scalar;
}

CValue c_bitcast(CPrinter *p, CValue a, char letter)
{
    if (a.type.letter == letter)
        return a;
    if (a.type.lanes == 1 && a.type.letter == 'f')
        a = c_map(p, a, 'u', a.type.width, "bits_of_fW($0)");
    if (a.type.lanes == 1 && letter == 'f')
        return c_map(p, a, 'f', a.type.width, "float_of_uW($0)");
    CType type = c_with(a.type, letter, a.type.width);
    return a.type.letter == letter ? a : c_pattern(p, type, "(tWxN)$0", &a);
}

static CValue resize_integers(CPrinter *p, CValue a, int width)
{
    if (a.type.width == width)
        return a;
    if (width == 64)
        return c_map(p, a, 'i', 64, "i64_from_tWxN($0)");
    const char *pattern = arena_printf(p->base.arena, "u%d_from_uWxN($0)", width);
    return c_map(p, c_bitcast(p, a, 'u'), 'u', width, pattern);
}

CValue c_cast(CPrinter *p, CValue a, char letter, int width)
{
    CType type = c_with(a.type, letter, width);
    if (a.type.letter == letter && a.type.width == width)
        return a;
    if (type.lanes == 1)
        return c_pattern(p, type, "(tW)$0", &a);
    if (a.type.letter != 'f' && letter != 'f')
        return c_bitcast(p, resize_integers(p, a, width), letter);
    if (letter == 'f' && width > a.type.width)
        return c_map(p, a, 'f', 64, "f64_from_tWxN($0)");
    return c_pattern(p, type, "__builtin_convertvector($0, tWxN)", &a);
}

CValue c_compare(CPrinter *p, CValue a, const char *relation, CValue b)
{
    bool is_vector = a.type.lanes > 1;
    CType type = c_with(a.type, 'i', is_vector ? a.type.width : 32);
    const char *pattern = arena_printf(p->base.arena, "$0 %s $1", relation);
    CValue holds = c_pattern(p, type, pattern, (CValue[]){a, b});
    return is_vector ? c_cast(p, holds, 'i', p->mask_width) : holds;
}

CValue c_select(CPrinter *p, CValue condition, CValue a, CValue b)
{
    if (condition.type.lanes == 1)
        return c_pattern(p, a.type, "$0 ? $1 : $2", (CValue[]){condition, a, b});
    condition = c_cast(p, condition, 'i', a.type.width);
    return c_pattern(p, a.type, "select_tWxN($0, $1, $2)", (CValue[]){condition, a, b});
}

/* By hand, since printf's decimal point follows the locale. */
const char *c_float_literal(CPrinter *p, double value, int width)
{
    Arena *arena = p->base.arena;
    const char *sign = signbit(value) ? "-" : "", *suffix = width == 32 ? "f" : "";
    double size = fabs(value);
    if (!isfinite(value))
        return arena_printf(arena, "%s%s_f%d", sign, isinf(value) ? "infinity" : "nan", width);
    if (size < 1e9 && size == floor(size))
        return arena_printf(arena, "%s%d.0%s", sign, (int)size, suffix);
    int exponent = ilogb(size), digits = 13;
    uint64_t fraction = (uint64_t)ldexp(ldexp(size, -exponent) - 1, 52);
    for (; digits > 1 && fraction % 16 == 0; digits--)
        fraction /= 16;
    return arena_printf(arena, "%s0x1.%0*" PRIx64 "p%d%s", sign, digits, fraction, exponent,
                        suffix);
}
