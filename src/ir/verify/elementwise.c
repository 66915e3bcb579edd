#include "ir/verify/rules.h"

static Element result_element(const Check *check, Element operand)
{
    switch (check->node->op) {
    case OP_ABS:
    case OP_REAL:
    case OP_IMAG: return element_part(operand);
    case OP_COMPARE:
    case OP_IS_FINITE:
    case OP_IS_INF:
    case OP_IS_POS_INF:
    case OP_IS_NEG_INF: return ELEMENT_BOOL;
    case OP_COMPLEX: return operand == ELEMENT_F32 ? ELEMENT_C64 : ELEMENT_C128;
    default: return operand;
    }
}

static Status require_comparison(const Check *check, Element element)
{
    static const unsigned classes[] = {
        [COMPARE_NOTYPE] = CLASS_TENSOR,
        [COMPARE_FLOAT] = CLASS_INEXACT,
        [COMPARE_TOTALORDER] = CLASS_FLOAT,
        [COMPARE_SIGNED] = CLASS_SIGNED,
        [COMPARE_UNSIGNED] = CLASS_UNSIGNED | CLASS_BOOL,
    };
    TRY(require_range(check, KEY_COMPARISON_DIRECTION, DIRECTION_EQ, DIRECTION_LT));
    TRY(require_range(check, KEY_COMPARE_TYPE, COMPARE_NOTYPE, COMPARE_UNSIGNED));
    REQUIRE(check, element_is(element, classes[node_int(check->node, KEY_COMPARE_TYPE)]),
            "`compare_type` does not apply to %s", element_name(element));
    return OK;
}

static Status require_particulars(const Check *check, Element element)
{
    switch (check->node->op) {
    case OP_COMPARE: return require_comparison(check, element);
    case OP_COMPLEX:
        REQUIRE(check, element == ELEMENT_F32 || element == ELEMENT_F64,
                "the parts should be f32 or f64");
        return OK;
    case OP_REDUCE_PRECISION:
        TRY(require_range(check, KEY_EXPONENT_BITS, 1, INT32_MAX));
        return require_range(check, KEY_MANTISSA_BITS, 0, INT32_MAX);
    default: return OK;
    }
}

Status verify_elementwise(const Check *check)
{
    Op op = check->node->op;
    Type type = operand_type(check, op == OP_SELECT || op == OP_CLAMP ? 1 : 0);
    for (int at = 0; at < check->node->operands.count; at++) {
        bool is_predicate = op == OP_SELECT && at == 0;
        Type expected = is_predicate ? type_with_element(type, ELEMENT_BOOL) : type;
        if ((is_predicate || op == OP_CLAMP) && operand_type(check, at).rank == 0)
            expected.rank = 0;
        TRY(require_operand(check, at, expected));
    }
    TRY(require_particulars(check, type.element));
    if (op != OP_CONVERT)
        return require_result(check, 0,
                              type_with_element(type, result_element(check, type.element)));
    Shape shape = shape_of(type);
    return require_result_shape(check, 0, &shape);
}

/* A wide element is a last axis of narrow ones. */
Status verify_bitcast(const Check *check)
{
    Type from = operand_type(check, 0), to = result_type(check, 0);
    REQUIRE(check, element_is(to.element, CLASS_TENSOR), "result 0 should be a tensor");
    /* Beyond StableHLO: a complex number may be cast to and from the pair of its parts. */
    REQUIRE(check,
            element_is(from.element, CLASS_COMPLEX) == element_is(to.element, CLASS_COMPLEX) ||
                element_part(from.element) == element_part(to.element),
            "cannot cast between complex and real elements");
    int from_bits = element_bits(from.element), to_bits = element_bits(to.element);
    Shape shape = shape_of(from);
    if (to_bits < from_bits) {
        shape_add(&shape, from_bits / to_bits);
    } else if (to_bits > from_bits) {
        REQUIRE(check, from.rank && from.dims[from.rank - 1] == to_bits / from_bits,
                "the operand's last axis should have extent %d", to_bits / from_bits);
        shape.rank--;
    }
    return require_result_shape(check, 0, &shape);
}
