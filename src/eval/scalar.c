/* Conversions, comparisons, and the choice of arithmetic for a formula. */
#include "eval/scalar.h"

Scalar scalar_load(Element element, const void *source)
{
    Scalar value = {.pair = 0};
    switch (element) {
    case ELEMENT_BOOL: value.integer = *(const uint8_t *)source & 1; break;
    case ELEMENT_I32: value.integer = *(const int32_t *)source; break;
    case ELEMENT_U32: value.integer = *(const uint32_t *)source; break;
    case ELEMENT_I64:
    case ELEMENT_U64: value.integer = *(const int64_t *)source; break;
    case ELEMENT_F32: value.real = *(const float *)source; break;
    case ELEMENT_F64: value.real = *(const double *)source; break;
    case ELEMENT_C64: value.pair = *(const float complex *)source; break;
    case ELEMENT_C128: value.pair = *(const Complex *)source; break;
    default:
        if (element_is(element, CLASS_FLOAT))
            value.real = load_float(element, source);
        else
            value.integer = load_integer(element, source);
    }
    return value;
}

void scalar_store(Element element, void *destination, Scalar value)
{
    switch (element) {
    case ELEMENT_BOOL: *(uint8_t *)destination = value.integer & 1; break;
    case ELEMENT_I32:
    case ELEMENT_U32: *(uint32_t *)destination = (uint32_t)value.integer; break;
    case ELEMENT_I64:
    case ELEMENT_U64: *(int64_t *)destination = value.integer; break;
    case ELEMENT_F32: *(float *)destination = (float)value.real; break;
    case ELEMENT_F64: *(double *)destination = value.real; break;
    case ELEMENT_C64: *(float complex *)destination = (float complex)value.pair; break;
    case ELEMENT_C128: *(Complex *)destination = value.pair; break;
    default:
        if (element_is(element, CLASS_FLOAT))
            store_float(element, destination, value.real);
        else
            store_integer(element, destination, value.integer);
    }
}

static int64_t saturate(double value, Element to)
{
    bool is_signed = element_is(to, CLASS_SIGNED);
    uint64_t largest = UINT64_MAX >> (64 - element_bits(to) + is_signed);
    double limit = ldexp(1, element_bits(to) - is_signed);
    if (isnan(value))
        return 0;
    if (value >= limit)
        return (int64_t)largest;
    if (!is_signed)
        return value <= 0 ? 0 : (int64_t)(uint64_t)value;
    return value <= -limit ? (int64_t)~largest : (int64_t)value;
}

static double integer_to_real(int64_t value, bool is_signed, Element to)
{
    bool negative = is_signed && value < 0;
    uint64_t magnitude = negative ? 0 - (uint64_t)value : (uint64_t)value;
    /* Bits that a double would round away are kept as one sticky bit, so that the narrower float
     * is rounded only once. */
    const uint64_t excess = 0x7FF;
    if (to != ELEMENT_F64 && magnitude >> 53 && magnitude & excess)
        magnitude = (magnitude & ~excess) | (excess + 1);
    return negative ? -(double)magnitude : (double)magnitude;
}

Scalar scalar_convert(Element from, Element to, Scalar value)
{
    bool from_integer = element_is(from, CLASS_LOGICAL), from_complex = element_part(from) != from;
    /* The real part of a pair lies where a real does. */
    if (to == ELEMENT_BOOL)
        return (Scalar){.integer = from_integer ? value.integer != 0 : value.real != 0};
    if (element_is(to, CLASS_INTEGER))
        return from_integer ? value : (Scalar){.integer = saturate(value.real, to)};
    if (from_integer)
        value.real =
            integer_to_real(value.integer, element_is(from, CLASS_SIGNED), element_part(to));
    return from_complex ? value : (Scalar){.pair = CMPLX(value.real, 0)};
}

bool has_formula(const Node *node)
{
    if (node->op != OP_BITCAST_CONVERT)
        return op_has(node->op, TRAIT_ELEMENTWISE);
    return element_bits(node_operand(node, 0)->type.element) ==
           element_bits(node_result(node, 0)->type.element);
}

Formula formula_for(Op op, int operand_count, Element operand, Element result)
{
    return (Formula){.op = op,
                     .operand = operand,
                     .result = result,
                     .is_real = element_is(operand, CLASS_FLOAT),
                     .is_complex = element_is(operand, CLASS_COMPLEX),
                     .is_signed = element_is(operand, CLASS_SIGNED),
                     .operand_count = operand_count,
                     .bits = element_bits(operand),
                     .result_bytes = element_bytes(result)};
}

static int bit_count(const Node *node, Key key)
{
    int64_t bits = node_int(node, key);
    return bits > 64 ? 64 : (int)bits;
}

Formula formula_of(const Node *node, const Target *match_kernels)
{
    Formula formula =
        formula_for(node->op, node->operands.count, vec_last(node->operands)->type.element,
                    node_result(node, 0)->type.element);
    formula.direction = (Direction)node_int(node, KEY_COMPARISON_DIRECTION);
    formula.total_order = formula.is_real && node_int(node, KEY_COMPARE_TYPE) == COMPARE_TOTALORDER;
    formula.exponent_bits = bit_count(node, KEY_EXPONENT_BITS);
    formula.mantissa_bits = bit_count(node, KEY_MANTISSA_BITS);
    if (match_kernels && formula.operand == ELEMENT_F64)
        formula.kernel_f64 = math_f64(node->op, match_kernels);
    else if (match_kernels && formula.is_real)
        formula.kernel_f32 = math_f32(node->op, match_kernels);
    return formula;
}

typedef enum Order { LESS, EQUAL, GREATER, UNORDERED } Order;

#define ORDER_OF(a, b) ((a) < (b) ? LESS : (a) > (b) ? GREATER : (a) == (b) ? EQUAL : UNORDERED)

static Order order_of(const Formula *formula, const void *left, const void *right)
{
    if (formula->total_order) {
        int64_t a = float_ordinal(formula->operand, left);
        int64_t b = float_ordinal(formula->operand, right);
        return ORDER_OF(a, b);
    }
    Scalar a = scalar_load(formula->operand, left), b = scalar_load(formula->operand, right);
    if (formula->is_complex && creal(a.pair) == creal(b.pair))
        return ORDER_OF(cimag(a.pair), cimag(b.pair));
    if (formula->is_real || formula->is_complex)
        return ORDER_OF(a.real, b.real);
    return formula->is_signed ? ORDER_OF(a.integer, b.integer)
                              : ORDER_OF((uint64_t)a.integer, (uint64_t)b.integer);
}

static bool holds(Direction direction, Order order)
{
    switch (direction) {
    case DIRECTION_EQ: return order == EQUAL;
    case DIRECTION_NE: return order != EQUAL;
    case DIRECTION_GE: return order == GREATER || order == EQUAL;
    case DIRECTION_GT: return order == GREATER;
    case DIRECTION_LE: return order == LESS || order == EQUAL;
    default: return order == LESS;
    }
}

static Scalar compute(const Formula *formula, const void *const *operands)
{
    Scalar x[3];
    for (int at = 0; at < formula->operand_count; at++)
        x[at] = scalar_load(formula->operand, operands[at]);
    return formula->is_real      ? real_formula(formula, x)
           : formula->is_complex ? complex_formula(formula, x)
                                 : integer_formula(formula, x);
}

static void move(const Formula *formula, void *result, const void *source)
{
    if (result != source)
        copy_element(result, source, formula->result_bytes);
}

void formula_apply(const Formula *formula, void *result, const void *const *operands)
{
    Element from = formula->operand, to = formula->result;
    switch (formula->op) {
    case OP_SELECT: move(formula, result, operands[*(const uint8_t *)operands[0] ? 1 : 2]); break;
    case OP_BITCAST_CONVERT: move(formula, result, operands[0]); break;
    case OP_CONVERT:
        if (from == to)
            move(formula, result, operands[0]);
        else
            scalar_store(to, result, scalar_convert(from, to, scalar_load(from, operands[0])));
        break;
    case OP_COMPARE:
        *(uint8_t *)result = holds(formula->direction, order_of(formula, operands[0], operands[1]));
        break;
    case OP_NEXT_AFTER: float_next_after(to, result, operands[0], operands[1]); break;
    case OP_REDUCE_PRECISION: float_reduce_precision(formula, result, operands[0]); break;
    default: scalar_store(to, result, compute(formula, operands));
    }
}
