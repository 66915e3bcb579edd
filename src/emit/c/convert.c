#include "emit/c/dialect.h"

#include "ir/float_format.h"

#include <inttypes.h>
#include <math.h>

static bool is_narrow(Element element)
{
    return element_bits(element) < 32;
}

/* The pattern of a narrow format's largest finite number. */
static int largest_pattern(FloatFormat format)
{
    int pattern = (1 << (format.exponent_bits + format.mantissa_bits)) - 1;
    if (format.specials == SPECIALS_IEEE)
        return pattern - (1 << format.mantissa_bits);
    return format.specials == SPECIALS_FINITE ? pattern - 1 : pattern;
}

/* Takes an f32 or an f64, so that either is rounded only once. */
static CValue round_narrow(CPrinter *p, CValue a, Element element)
{
    int width = a.type.width;
    if (width == 32 && element == ELEMENT_BF16)
        return c_vector_map(p, a, 'f', "round_bfloat_f32xN($0)");
    if (width == 32 && element == ELEMENT_F16)
        return c_vector_map(p, a, 'f', "round_half_f32xN($0)");
    FloatFormat format = float_format(element);
    const char *pattern = arena_printf(
        p->base.arena, "round_narrow_fWxN($0, %d, %s, %s, %s)", format.mantissa_bits,
        c_float_literal(p, ldexp(1, 1 - format.bias), width),
        c_float_literal(p, float_decode(format, (uint64_t)largest_pattern(format)), width),
        format.specials == SPECIALS_IEEE ? "infinity_fW" : "nan_fW");
    a = c_cast(p, c_vector_map(p, a, 'f', pattern), 'f', 32);
    bool has_signs = format.specials != SPECIALS_UNSIGNED_ZERO;
    return has_signs ? a : c_vector_map(p, a, 'f', "unsign_f32xN($0)");
}

static CValue zero_extend(CPrinter *p, CValue a, int bits)
{
    int width = c_least_width(p, a.type);
    const char *pattern = arena_printf(p->base.arena, "$0 & 0x%x", (1 << bits) - 1);
    return c_map(p, c_cast(p, a, 'u', width), 'u', width, bits < width ? pattern : "$0");
}

static CValue sign_extend(CPrinter *p, CValue a, int bits)
{
    int width = c_least_width(p, a.type), spare = width - bits;
    const char *pattern = arena_printf(p->base.arena, "(iWxN)($0 << %d) >> %d", spare, spare);
    return c_map(p, c_cast(p, a, 'u', width), 'i', width, spare ? pattern : "(iWxN)$0");
}

CValue c_normalize(CPrinter *p, CValue a, Element element)
{
    CType type = c_type(p, element, a.type.lanes > 1);
    if (!is_narrow(element) || element == ELEMENT_BOOL)
        return c_cast(p, a, type.letter, type.width);
    if (type.letter == 'f')
        return round_narrow(p, a, element);
    return (type.letter == 'i' ? sign_extend : zero_extend)(p, a, element_bits(element));
}

static CValue encode_narrow_float(CPrinter *p, CValue a, Element element)
{
    FloatFormat format = float_format(element);
    const char *pattern = "encode_half_f32xN($0)";
    if (element == ELEMENT_BF16)
        return c_map(p, c_bitcast(p, a, 'u'), 'u', 32, "$0 >> 16");
    if (format.specials == SPECIALS_UNSIGNED_ZERO)
        pattern = arena_printf(p->base.arena, "encode_fnuz_f32xN($0, %d, %d)", format.mantissa_bits,
                               format.bias);
    else if (element != ELEMENT_F16)
        pattern = arena_printf(p->base.arena, "encode_f32xN($0, 8, %d, %d, 0x%x)",
                               format.mantissa_bits, format.bias, largest_pattern(format) + 1);
    return c_vector_map(p, a, 'u', pattern);
}

static CValue decode_narrow_float(CPrinter *p, CValue bits, Element element)
{
    FloatFormat format = float_format(element);
    const char *pattern = "decode_half_u32xN($0)";
    if (element == ELEMENT_BF16)
        return c_bitcast(p, c_map(p, bits, 'u', 32, "$0 << 16"), 'f');
    if (format.specials == SPECIALS_UNSIGNED_ZERO)
        pattern = arena_printf(p->base.arena, "decode_fnuz_u32xN($0, %d, %d)", format.mantissa_bits,
                               format.bias);
    else if (element != ELEMENT_F16)
        pattern = arena_printf(p->base.arena, "decode_u32xN($0, 8, %d, %d, 0x%x)",
                               format.mantissa_bits, format.bias, largest_pattern(format));
    return c_vector_map(p, bits, 'f', pattern);
}

CValue c_encode(CPrinter *p, CValue a, Element element)
{
    if (!is_narrow(element) || element_is(element, CLASS_UNSIGNED))
        return c_bitcast(p, a, 'u');
    if (element_is(element, CLASS_FLOAT))
        return encode_narrow_float(p, a, element);
    return zero_extend(p, a, element_bits(element));
}

CValue c_decode(CPrinter *p, CValue bits, Element element)
{
    if (!is_narrow(element) || element == ELEMENT_U8 || element == ELEMENT_U16)
        return c_bitcast(p, bits, c_type(p, element, false).letter);
    if (element == ELEMENT_BOOL)
        return c_compare(p, c_bitcast(p, bits, 'i'), bits.type.width == 8 ? "!=" : ">",
                         (CValue){.text = "0"});
    if (element_is(element, CLASS_FLOAT))
        return decode_narrow_float(p, bits, element);
    return c_normalize(p, bits, element);
}

CValue c_constant(CPrinter *p, Element element, uint64_t bits)
{
    CType type = c_type(p, element, false);
    uint64_t stored = 0;
    store_bits(element, &stored, bits);
    if (type.letter == 'f') {
        double value = load_float(element, &stored);
        if (!isnan(value))
            return (CValue){type, c_float_literal(p, value, type.width)};
        CType word = c_with(type, 'u', type.width);
        return c_decode(p, c_printf(p, word, "0x%" PRIx64 "u", bits), element);
    }
    int64_t value = load_integer(element, &stored);
    if (type.letter == 'u')
        return c_printf(p, type, "%" PRIu64 "u", (uint64_t)value);
    if (value == INT64_MIN)
        return (CValue){type, "(i64)sign_bit_u64"};
    return c_printf(p, type, "%" PRId64, value);
}

static CValue float_to_integer(CPrinter *p, CValue a, Element to)
{
    CType type = c_type(p, to, false);
    bool is_signed = type.letter == 'i';
    if (type.width > a.type.width && a.type.lanes == 1)
        return c_map(p, a, type.letter, 64,
                     is_signed ? "signed64_from_f32($0)" : "unsigned64_from_f32($0)");
    if (type.width > a.type.width)
        a = c_cast(p, a, 'f', type.width);
    if (element_bits(to) == a.type.width)
        return c_vector_map(p, a, type.letter,
                            is_signed ? "signed_from_fWxN($0)" : "unsigned_from_fWxN($0)");
    int64_t beyond = INT64_C(1) << (element_bits(to) - is_signed);
    const char *pattern = arena_printf(p->base.arena, "saturate_fWxN($0, %" PRId64 ", %" PRId64 ")",
                                       is_signed ? -beyond : 0, beyond - 1);
    a = c_vector_map(p, a, 'f', pattern);
    /* Processors convert to signed integers faster. */
    return c_cast(p, c_cast(p, a, to == ELEMENT_U32 ? 'u' : 'i', 32), type.letter, 32);
}

static CValue integer_to_float(CPrinter *p, CValue a, Element from, Element to)
{
    if (is_narrow(from))
        a = c_bitcast(p, a, 'i');
    if (!is_narrow(to))
        return c_cast(p, a, 'f', element_bits(to));
    if (a.type.width == 64 && a.type.lanes == 1)
        return round_narrow(p, c_map(p, a, 'f', 32, "sticky_float_tW($0)"), to);
    if (!is_narrow(from))
        a = c_vector_map(p, a, a.type.letter, "sticky_tWxN($0)");
    return round_narrow(p, c_cast(p, a, 'f', a.type.width), to);
}

CValue c_convert(CPrinter *p, CValue a, Element from, Element to)
{
    CType type = c_type(p, to, a.type.lanes > 1);
    if (from == to)
        return a;
    if (to == ELEMENT_BOOL)
        return c_compare(p, a, "!=", (CValue){.text = "0"});
    if (from == ELEMENT_BOOL && type.lanes == 1)
        return c_cast(p, a, type.letter, type.width);
    if (from == ELEMENT_BOOL)
        return c_map(p, c_cast(p, a, 'i', type.width), type.letter, type.width,
                     c_pattern(p, type, "(tWxN)($0 & (iWxN)splat_tWxN(1))", NULL).text);
    if (a.type.letter == 'f' && type.letter != 'f')
        return float_to_integer(p, a, to);
    if (a.type.letter != 'f' && type.letter == 'f')
        return integer_to_float(p, a, from, to);
    return c_normalize(p, a, to);
}

static bool is_rounded(const Instr *value)
{
    Op op = value->op.op;
    return value->kind == INSTR_APPLY && (op == OP_ADD || op == OP_SUBTRACT || op == OP_MULTIPLY ||
                                          op == OP_CONVERT || op_has(op, TRAIT_COSTLY));
}

static bool stores_own_half(const Instr *store)
{
    bool are_rounded = store->width || is_rounded(store->args[0]);
    for (int k = 0; k < store->width; k++)
        are_rounded &= is_rounded(store->parts[k]);
    return store->buffer->element == ELEMENT_F16 && !are_rounded;
}

bool c_exposes_halves(Block block)
{
    FOR_EACH (instr, block) {
        bool is_bitwise = instr->kind == INSTR_APPLY &&
                          (instr->op.op == OP_BITCAST_CONVERT || instr->op.total_order);
        if ((is_bitwise && instr->args[0]->element == ELEMENT_F16) ||
            (instr->kind == INSTR_STORE && stores_own_half(instr)) ||
            c_exposes_halves(instr->body) || c_exposes_halves(instr->otherwise))
            return true;
    }
    return false;
}
