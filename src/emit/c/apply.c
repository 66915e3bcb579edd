#include "emit/c/dialect.h"

#include "ir/float_format.h"

#include <inttypes.h>
#include <math.h>

/* How a rule sees integer operands. */
typedef enum View {
    VIEW_NATURAL,
    VIEW_WRAPPING, /* as unsigned; only the element's own bits matter */
    VIEW_UNSIGNED,
    VIEW_SIGNED,
} View;

enum {
    VECTOR_ONLY = 1 << 0,
    CLOSED = 1 << 1, /* the result is always a value of the element */
};

typedef struct Rule {
    Op op;
    unsigned classes;
    const char *pattern;
    unsigned traits;
    View view;
} Rule;

/* The first that fits applies. */
static const Rule rules[] = {
    {OP_AND, CLASS_LOGICAL, "$0 & $1", CLOSED, VIEW_NATURAL},
    {OP_OR, CLASS_LOGICAL, "$0 | $1", CLOSED, VIEW_NATURAL},
    {OP_XOR, CLASS_LOGICAL, "$0 ^ $1", CLOSED, VIEW_NATURAL},
    {OP_NOT, CLASS_LOGICAL, "~$0", 0, VIEW_NATURAL},
    {OP_ADD, CLASS_BOOL, "$0 | $1", CLOSED, VIEW_NATURAL},
    {OP_MAXIMUM, CLASS_BOOL, "$0 | $1", CLOSED, VIEW_NATURAL},
    {OP_MULTIPLY, CLASS_BOOL, "$0 & $1", CLOSED, VIEW_NATURAL},
    {OP_MINIMUM, CLASS_BOOL, "$0 & $1", CLOSED, VIEW_NATURAL},

    {OP_ADD, CLASS_NUMBER, "$0 + $1", 0, VIEW_WRAPPING},
    {OP_SUBTRACT, CLASS_NUMBER, "$0 - $1", 0, VIEW_WRAPPING},
    {OP_MULTIPLY, CLASS_FLOAT, "ROUNDED($0 * $1)", 0, VIEW_NATURAL},
    {OP_MULTIPLY, CLASS_NUMBER, "$0 * $1", 0, VIEW_WRAPPING},
    {OP_NEGATE, CLASS_NUMBER, "-$0", 0, VIEW_WRAPPING},

    {OP_ABS, CLASS_UNSIGNED, "$0", CLOSED, VIEW_NATURAL},
    {OP_ABS, CLASS_SIGNED, "abs_iWxN($0)", 0, VIEW_NATURAL},
    {OP_SIGN, CLASS_UNSIGNED, "(uWxN)($0 != 0) & 1", CLOSED, VIEW_NATURAL},
    {OP_SIGN, CLASS_SIGNED, "sign_iWxN($0)", CLOSED, VIEW_NATURAL},
    {OP_MAXIMUM, CLASS_INTEGER, "maximum_tWxN($0, $1)", CLOSED, VIEW_NATURAL},
    {OP_MINIMUM, CLASS_INTEGER, "minimum_tWxN($0, $1)", CLOSED, VIEW_NATURAL},
    {OP_DIVIDE, CLASS_INTEGER, "divide_tWxN($0, $1)", 0, VIEW_NATURAL},
    {OP_REMAINDER, CLASS_INTEGER, "remainder_tWxN($0, $1)", CLOSED, VIEW_NATURAL},
    {OP_POWER, CLASS_INTEGER, "power_tWxN($0, $1)", VECTOR_ONLY, VIEW_NATURAL},
    {OP_SHIFT_LEFT, CLASS_INTEGER, "shift_left_uWxN($0, $1)", 0, VIEW_WRAPPING},
    {OP_SHIFT_RIGHT_LOGICAL, CLASS_INTEGER, "shift_right_uWxN($0, $1)", 0, VIEW_UNSIGNED},
    {OP_SHIFT_RIGHT_ARITHMETIC, CLASS_INTEGER, "shift_right_iWxN($0, $1)", 0, VIEW_SIGNED},
    {OP_POPCNT, CLASS_INTEGER, "popcount_uWxN($0)", VECTOR_ONLY, VIEW_UNSIGNED},

    {OP_REAL, CLASS_FLOAT, "$0", CLOSED, VIEW_NATURAL},
    {OP_IMAG, CLASS_FLOAT, "splat_fWxN(0)", VECTOR_ONLY | CLOSED, VIEW_NATURAL},
    {OP_DIVIDE, CLASS_FLOAT, "ROUNDED($0 / $1)", 0, VIEW_NATURAL}, /* may become a product */
    {OP_FMA, CLASS_FLOAT, "fma_fWxN($0, $1, $2)", 0, VIEW_NATURAL},
    {OP_SQRT, CLASS_FLOAT, "sqrt_fWxN($0)", 0, VIEW_NATURAL},
    {OP_REMAINDER, CLASS_FLOAT, "remainder_fWxN($0, $1)", 0, VIEW_NATURAL},
    {OP_ABS, CLASS_FLOAT, "abs_fWxN($0)", VECTOR_ONLY | CLOSED, VIEW_NATURAL},
    {OP_SIGN, CLASS_FLOAT, "sign_fWxN($0)", VECTOR_ONLY | CLOSED, VIEW_NATURAL},
    {OP_MAXIMUM, CLASS_FLOAT, "maximum_fWxN($0, $1)", VECTOR_ONLY | CLOSED, VIEW_NATURAL},
    {OP_MINIMUM, CLASS_FLOAT, "minimum_fWxN($0, $1)", VECTOR_ONLY | CLOSED, VIEW_NATURAL},
    {OP_FLOOR, CLASS_FLOAT, "floor_fWxN($0)", VECTOR_ONLY, VIEW_NATURAL},
    {OP_CEIL, CLASS_FLOAT, "ceil_fWxN($0)", VECTOR_ONLY, VIEW_NATURAL},
    {OP_ROUND_NEAREST_EVEN, CLASS_FLOAT, "round_even_fWxN($0)", VECTOR_ONLY, VIEW_NATURAL},
    {OP_ROUND_NEAREST_AFZ, CLASS_FLOAT, "round_away_fWxN($0)", VECTOR_ONLY, VIEW_NATURAL},
#define UNARY(op, name) {OP_##op, CLASS_FLOAT, #name "_fWxN($0)", VECTOR_ONLY, VIEW_NATURAL},
#define BINARY(op, name) {OP_##op, CLASS_FLOAT, #name "_fWxN($0, $1)", VECTOR_ONLY, VIEW_NATURAL},
#include "math/functions.def"
};

static CValue view_as(CPrinter *p, CValue a, Element element, View view)
{
    if (view == VIEW_NATURAL || a.type.letter == 'f')
        return a;
    if (view == VIEW_WRAPPING)
        return c_bitcast(p, a, 'u');
    if (view == VIEW_UNSIGNED)
        return c_encode(p, a, element);
    /* elements.def lists the unsigned integers after the signed ones, in the same order. */
    return a.type.letter == 'i' ? a : c_normalize(p, a, element - ELEMENT_U4 + ELEMENT_I4);
}

static CValue apply_rule(CPrinter *p, Op op, Element element, const CValue *operands)
{
    const Rule *rule = rules, *end = rules + COUNT_OF(rules);
    while (rule < end && (rule->op != op || !element_is(element, rule->classes)))
        rule++;
    ENSURE(p->base.arena, rule < end);
    int count = op_info(op)->operand_count;
    CValue viewed[3] = {0};
    for (int at = 0; at < count; at++)
        viewed[at] = view_as(p, operands[at], element, rule->view);
    CValue result = rule->traits & VECTOR_ONLY
                        ? c_vector_pattern(p, rule->pattern, viewed, count)
                        : c_pattern(p, viewed[0].type, rule->pattern, viewed);
    return rule->traits & CLOSED ? result : c_normalize(p, result, element);
}

static bool is_float_constant(const Instr *instr, double *value)
{
    if (instr->kind == INSTR_SPLAT)
        instr = instr->args[0];
    if (instr->kind != INSTR_CONSTANT || !element_is(instr->element, CLASS_FLOAT))
        return false;
    uint64_t stored = 0;
    store_bits(instr->element, &stored, instr->bits);
    *value = load_float(instr->element, &stored);
    return true;
}

/* Against a constant other than zero or NaN, a maximum or minimum needs no care for ties and is
 * one instruction. For relu, adding zero takes a negative zero to the positive one. */
static CValue bound(CPrinter *p, Op op, CValue a, const Instr *limit)
{
    CValue operands[] = {c_value(p, limit), a};
    double value = 0;
    if (is_float_constant(limit, &value) && (value < 0 || value > 0))
        return c_vector_pattern(
            p, op == OP_MAXIMUM ? "greater_fWxN($0, $1)" : "lesser_fWxN($0, $1)", operands, 2);
    if (is_float_constant(limit, &value) && value == 0 && !signbit(value) && op == OP_MAXIMUM)
        return c_vector_pattern(p, "greater_fWxN($0, $1) + 0", operands, 2);
    return apply_rule(p, op, limit->element, operands);
}

static CValue extreme(CPrinter *p, const Instr *instr)
{
    double value;
    int limit = !is_float_constant(instr->args[0], &value);
    return bound(p, instr->op.op, c_value(p, instr->args[!limit]), instr->args[limit]);
}

static CValue compare(CPrinter *p, ScalarOp op, Element element, CValue *operands)
{
    static const char *const relations[] = {
        [DIRECTION_EQ] = "==", [DIRECTION_NE] = "!=", [DIRECTION_GE] = ">=",
        [DIRECTION_GT] = ">",  [DIRECTION_LE] = "<=", [DIRECTION_LT] = "<"};
    for (int at = 0; at < 2; at++) {
        if (element == ELEMENT_BOOL)
            operands[at] = c_bitcast(p, operands[at], 'u');
        else if (op.total_order && element_is(element, CLASS_FLOAT))
            operands[at] = c_vector_map(p, operands[at], 'i', "order_key_fWxN($0)");
    }
    return c_compare(p, operands[0], relations[op.direction], operands[1]);
}

static CValue count_leading_zeros(CPrinter *p, Element element, CValue a)
{
    const char *pattern =
        arena_printf(p->base.arena, "%d - bit_length_uWxN($0)", element_bits(element));
    return c_bitcast(p, c_vector_map(p, c_encode(p, a, element), 'u', pattern), a.type.letter);
}

/* Works on the stored bits, as the specification does. */
static CValue reduce_precision(CPrinter *p, ScalarOp op, Element element, CValue a)
{
    FloatFormat format = float_format(element);
    int fraction = format.mantissa_bits;
    CValue bits = c_encode(p, a, element);
    if (op.mantissa_bits < fraction)
        bits = c_vector_map(
            p, bits, 'u',
            arena_printf(p->base.arena, "drop_fraction_uWxN($0, %d)", fraction - op.mantissa_bits));
    if (op.exponent_bits < format.exponent_bits) {
        uint64_t bias = (UINT64_C(1) << (format.exponent_bits - 1)) - 1;
        uint64_t reach = (UINT64_C(1) << (op.exponent_bits - 1)) - 1;
        const char *pattern = arena_printf(
            p->base.arena,
            "limit_range_uWxN($0, 0x%" PRIx64 "u, 0x%" PRIx64 "u, 0x%" PRIx64 "u, 0x%" PRIx64 "u)",
            (2 * bias + 2) << fraction, (bias - reach + 1) << fraction,
            (bias + reach + 1) << fraction, (2 * bias + 1) << fraction);
        bits = c_vector_map(p, bits, 'u', pattern);
    }
    /* With no bits of fraction there is no NaN. */
    CValue infinity =
        c_splat(p, c_pattern(p, c_type(p, element, false), "infinity_fW", NULL), a.type.lanes);
    return c_select(p, c_compare(p, a, "==", a), c_decode(p, bits, element),
                    op.mantissa_bits ? a : infinity);
}

static CValue multiply_pairs(CPrinter *p, Element element, CValue a, CValue b)
{
    CValue bits[] = {c_bitcast(p, a, 'u'), c_bitcast(p, b, 'u')};
    return c_normalize(p, c_pattern(p, bits[0].type, "multiply_pairs_u32xN($0, $1)", bits),
                       element);
}

static CValue is_finite(CPrinter *p, CValue a)
{
    CValue size = c_vector_map(p, a, 'f', "abs_fWxN($0)");
    return c_compare(p, size, "<", c_pattern(p, a.type, "infinity_fW", NULL));
}

CValue c_apply(CPrinter *p, const Instr *instr)
{
    Op op = instr->op.op;
    Element element = instr->args[op == OP_SELECT]->element;
    ENSURE(p->base.arena, scalar_op_supported(op, element));
    CValue operands[3] = {0};
    for (int at = 0; at < op_info(op)->operand_count; at++) {
        const Instr *operand = instr->args[at];
        /* C would convert a mismatch without a word. */
        ENSURE(p->base.arena,
               (op == OP_SELECT && at == 0) ||
                   (operand->element == element && operand->is_vector == instr->is_vector));
        operands[at] = c_value(p, operand);
    }
    CValue a = operands[0];
    if (op == OP_NOT && element == ELEMENT_BOOL && !instr->is_vector)
        return c_pattern(p, a.type, "!$0", &a);
    if (instr->op.in_pairs)
        return multiply_pairs(p, element, a, operands[1]);
    switch (op) {
    case OP_CONVERT: return c_convert(p, a, element, instr->element);
    case OP_BITCAST_CONVERT: return c_decode(p, c_encode(p, a, element), instr->element);
    case OP_SELECT: return c_select(p, a, operands[1], operands[2]);
    case OP_COMPARE: return compare(p, instr->op, element, operands);
    case OP_IS_FINITE: return is_finite(p, a);
    case OP_COUNT_LEADING_ZEROS: return count_leading_zeros(p, element, a);
    case OP_REDUCE_PRECISION: return reduce_precision(p, instr->op, element, a);
    case OP_MAXIMUM:
    case OP_MINIMUM: return extreme(p, instr);
    case OP_CLAMP:
        return bound(p, OP_MINIMUM, bound(p, OP_MAXIMUM, operands[1], instr->args[0]),
                     instr->args[2]);
    default: return apply_rule(p, op, element, operands);
    }
}
