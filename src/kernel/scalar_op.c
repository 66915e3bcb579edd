#include "kernel/scalar_op.h"

#include "base/arith.h"
#include "ir/float_format.h"

ScalarOp scalar_op_of(const Node *node)
{
    ScalarOp op = {.op = node->op};
    if (node->op == OP_COMPARE) {
        op.direction = (Direction)node_int(node, KEY_COMPARISON_DIRECTION);
        op.total_order = node_int(node, KEY_COMPARE_TYPE) == COMPARE_TOTALORDER;
    } else if (node->op == OP_REDUCE_PRECISION) {
        /* No format has fields this wide, so larger requests mean the same. */
        op.exponent_bits = (int)min_i64(node_int(node, KEY_EXPONENT_BITS), 64);
        op.mantissa_bits = (int)min_i64(node_int(node, KEY_MANTISSA_BITS), 64);
    }
    return op;
}

bool scalar_op_equal(ScalarOp a, ScalarOp b)
{
    return a.op == b.op && a.direction == b.direction && a.total_order == b.total_order &&
           a.in_pairs == b.in_pairs && a.exponent_bits == b.exponent_bits &&
           a.mantissa_bits == b.mantissa_bits;
}

bool scalar_element_supported(Element element)
{
    return element_is(element, CLASS_LOGICAL | CLASS_FLOAT) && element != ELEMENT_F8E8M0FNU;
}

bool scalar_op_supported(Op op, Element operand)
{
    if (!scalar_element_supported(operand) || !element_is(operand, op_info(op)->classes))
        return false;
    switch (op) {
    case OP_BITCAST_CONVERT:
    case OP_ERF: return true;
    case OP_COMPLEX: return false;
    case OP_REDUCE_PRECISION: return float_format(operand).specials == SPECIALS_IEEE;
    /* A narrow float would be rounded twice. */
    case OP_FMA: return operand == ELEMENT_F32 || operand == ELEMENT_F64;
    /* ops.def starts with StableHLO's elementwise operations, which end at clamp. */
    default: return op <= OP_CLAMP;
    }
}

static bool has_f64(Values values)
{
    FOR_EACH (value, values)
        if (value->type.element == ELEMENT_F64)
            return true;
    return false;
}

bool uses_f64(const Node *node)
{
    FOR_EACH (region, node->regions)
        FOR_EACH (inner, region->nodes)
            if (uses_f64(inner))
                return true;
    return has_f64(node->operands) || has_f64(node->results);
}

int scalar_register_bytes(Element element)
{
    return element_bytes(element) == 8 ? 8 : 4;
}
