/* Every elementwise operation of ops.def, on any element that its row admits. */
#include "support/generator/builder.h"

enum { MOST_LEAVES = 3 };

/* Kernels and the evaluator together, by the bounds in the documentation. */
enum { REAL_ULPS = 4, NARROW_ULPS = 1, COMPLEX_ULPS = 8 };

static bool is_approximated(Op op, Element element)
{
    if (element_is(element, CLASS_COMPLEX))
        return op_has(op, TRAIT_COSTLY) || op == OP_ABS || op == OP_SIGN || op == OP_SQUARE;
    return element_is(element, CLASS_FLOAT) && op_has(op, TRAIT_COSTLY) && op != OP_SQRT &&
           op != OP_DIVIDE && op != OP_REMAINDER;
}

static Element result_element(Op op, Element element)
{
    switch (op) {
    case OP_ABS:
    case OP_REAL:
    case OP_IMAG: return element_part(element);
    case OP_COMPLEX: return element == ELEMENT_F32 ? ELEMENT_C64 : ELEMENT_C128;
    case OP_COMPARE:
    case OP_IS_FINITE:
    case OP_IS_INF:
    case OP_IS_POS_INF:
    case OP_IS_NEG_INF: return ELEMENT_BOOL;
    default: return element;
    }
}

static const char *attributes_for(Builder *builder, Op op, Tensors operands)
{
    static const char *const directions[] = {"EQ", "NE", "GE", "GT", "LE", "LT"};
    if (op == OP_REDUCE_PRECISION) {
        int exponent = 1 + below(builder, 12), mantissa = below(builder, 26);
        return FORMAT(builder, "{exponent_bits = %d : i32, mantissa_bits = %d : i32}", exponent,
                      mantissa);
    }
    if (op != OP_COMPARE)
        return "";
    bool is_total = element_is(operands.items[0]->type.element, CLASS_FLOAT);
    for (int at = 0; is_total && at < operands.count; at++)
        operands.items[at] = with_one_nan(builder, operands.items[at]);
    return FORMAT(builder, "{comparison_direction = #stablehlo<comparison_direction %s>%s}",
                  ANY_OF(builder, directions),
                  is_total ? ", compare_type = #stablehlo<comparison_type TOTALORDER>" : "");
}

static void apply(Builder *builder, Op op, Tensors operands)
{
    Tensor *x = operands.items[0];
    Element element = x->type.element;
    if (op == OP_MULTIPLY) {
        publish(builder, binary(builder, "multiply", x, operands.items[1]));
        return;
    }
    bool is_leaf = is_approximated(op, element);
    if ((is_leaf && (builder->depth || builder->leaves.count == MOST_LEAVES)) ||
        (op == OP_REMAINDER && is_complex(x)))
        return;
    /* C leaves the special values of a complex power open, and huge operands its angle. */
    if (op == OP_POWER && is_complex(x)) {
        Tensor *base = tamed(builder, x), *zero = splat(builder, element, dims_of(x), 0);
        Tensor *is_zero = compared(builder, "EQ", base, zero);
        operands.items[0] =
            selected(builder, is_zero, splat(builder, element, dims_of(x), 1), base);
        operands.items[1] = tamed(builder, operands.items[1]);
    }
    const char *details = attributes_for(builder, op, operands);
    Element outcome = result_element(op, element);
    Tensor *result =
        emit(builder, op_name(op), operands, details, type_with_element(x->type, outcome),
             exactly(outcome == ELEMENT_BOOL ? 1 : INFINITY));
    if (!is_leaf) {
        /* A square is a product, which a sum might take in. */
        publish(builder, op == OP_SQUARE ? with_one_nan(builder, result) : result);
        return;
    }
    result->ulps = is_complex(x)                ? COMPLEX_ULPS
                   : element_bits(element) < 32 ? NARROW_ULPS
                                                : REAL_ULPS;
    publish_leaf(builder, result);
}

static Tensor *first_operand(Builder *builder, Op op)
{
    Tensor *x = pick(builder);
    if (op == OP_COMPLEX)
        return converted(builder, x, one_in(builder, 2) ? ELEMENT_F32 : ELEMENT_F64);
    unsigned classes = op_info(op)->classes;
    if (element_is(x->type.element, classes))
        return x;
    Element element = element_in(builder, classes);
    return one_in(builder, 2) ? converted(builder, x, element)
                              : argument(builder, element, dims_of(x));
}

void step_function(Builder *builder)
{
    Op op;
    do
        op = (Op)below(builder, OP_COUNT);
    while (!op_has(op, TRAIT_ELEMENTWISE) || op == OP_SELECT || op == OP_CONVERT);
    Tensor *x = first_operand(builder, op);
    /* The evaluator sums long series for these. */
    bool is_slow = op == OP_ZETA || op == OP_POLYGAMMA || op == OP_BESSEL_I1E || op == OP_ERF_INV;
    if (!is_exact(x) || (is_slow && type_count(x->type) > 600))
        return;
    Tensors operands = TENSORS(builder, x);
    while (operands.count < op_info(op)->operand_count)
        vec_push(builder->arena, &operands, operand(builder, x->type.element, dims_of(x)));
    apply(builder, op, operands);
}

/* The constants that rules of algebra look for, on either side. */
void step_odd_constant(Builder *builder)
{
    Tensor *x = pick(builder);
    Op op;
    do
        op = (Op)below(builder, OP_ACOS);
    while (!op_has(op, TRAIT_ELEMENTWISE) || op_info(op)->operand_count != 2 || op == OP_COMPLEX ||
           !element_is(x->type.element, op_info(op)->classes));
    Tensor *constant = wild_splat(builder, x->type.element, dims_of(x));
    apply(builder, op,
          one_in(builder, 4) ? TENSORS(builder, constant, x) : TENSORS(builder, x, constant));
}

void step_bitcast(Builder *builder)
{
    Tensor *x = pick(builder);
    Element element =
        element_in(builder, is_complex(x) ? CLASS_COMPLEX : CLASS_INTEGER | CLASS_FLOAT);
    if (x->type.element != ELEMENT_BOOL)
        publish(builder, reinterpreted(builder, with_one_nan(builder, x), element));
}

void step_map(Builder *builder)
{
    Tensor *x = pick_exact(builder);
    Tensor *y = operand(builder, x->type.element, dims_of(x));
    const char *details = FORMAT(
        builder, "(%s) {dimensions = %s}", combiner_text(builder, "minimum", x->type.element),
        array_text(builder, some_axes(builder, x->type.rank, x->type.rank)));
    publish(builder, emit(builder, "map", TENSORS(builder, x, y), details, x->type,
                          either(x->facts, y->facts)));
}
