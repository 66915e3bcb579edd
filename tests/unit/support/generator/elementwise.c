/* Elementwise steps. An inexact value meets only continuous operations of bounded slope. */
#include "support/generator/builder.h"

#include <string.h>

Tensor *unary(Builder *builder, const char *op, Tensor *x, Facts facts)
{
    return emit(builder, op, TENSORS(builder, x), "", x->type, facts);
}

static Facts binary_facts(const char *op, Element element, Facts x, Facts y)
{
    if (strcmp(op, "maximum") == 0 || strcmp(op, "minimum") == 0)
        return either(x, y);
    if (strcmp(op, "multiply") == 0)
        return perhaps_rounded(element, product_facts(element, x, y));
    return rounded(element, sum_facts(x, y));
}

/* For floats: add, subtract, multiply, maximum or minimum. */
Tensor *binary(Builder *builder, const char *op, Tensor *x, Tensor *y)
{
    bool is_wild_product =
        builder->is_wild && strcmp(op, "multiply") == 0 && is_exact(x) && is_exact(y);
    if (is_wild_product && is_complex(x)) {
        x = tamed(builder, x);
        y = tamed(builder, y);
    }
    Tensor *result = emit(builder, op, TENSORS(builder, x, y), "", x->type,
                          binary_facts(op, x->type.element, x->facts, y->facts));
    if (!is_wild_product || is_exact(result))
        return result;
    /* A product with several uses is never fused into a sum. */
    result->facts = exactly(INFINITY);
    return with_one_nan(builder, result);
}

Tensor *selected(Builder *builder, Tensor *predicate, Tensor *on_true, Tensor *on_false)
{
    return emit(builder, "select", TENSORS(builder, predicate, on_true, on_false), "",
                on_true->type, either(on_true->facts, on_false->facts));
}

Tensor *compared(Builder *builder, const char *direction, Tensor *x, Tensor *y)
{
    const char *details =
        FORMAT(builder, "{comparison_direction = #stablehlo<comparison_direction %s>}", direction);
    return emit(builder, "compare", TENSORS(builder, x, y), details,
                type_with_element(x->type, ELEMENT_BOOL), exactly(1));
}

Tensor *combined(Builder *builder, Tensor *x, Tensor *y)
{
    static const char *const for_bools[] = {"xor", "xor", "and", "or", "maximum", "minimum"};
    static const char *const for_numbers[] = {
        "add", "add", "add", "subtract", "subtract", "multiply", "multiply", "maximum", "minimum"};
    static const char *const for_integers[] = {"xor",
                                               "xor",
                                               "and",
                                               "or",
                                               "divide",
                                               "remainder",
                                               "shift_left",
                                               "shift_right_logical",
                                               "shift_right_arithmetic"};
    if (x->type.element == ELEMENT_BOOL)
        return binary(builder, ANY_OF(builder, for_bools), x, y);
    if (!is_float(x) && one_in(builder, 3))
        return binary(builder, ANY_OF(builder, for_integers), x, y);
    /* The order of complex numbers is not continuous. */
    bool lacks_order = is_complex(x) && !(is_exact(x) && is_exact(y));
    return binary(builder, lacks_order ? "add" : ANY_OF(builder, for_numbers), x, y);
}

void step_binary(Builder *builder)
{
    Tensor *x = pick(builder), *y = pick(builder);
    if (!type_equal(x->type, y->type) || (x == y && !one_in(builder, 4)))
        y = operand(builder, x->type.element, dims_of(x));
    publish(builder, one_in(builder, 2) ? combined(builder, x, y) : combined(builder, y, x));
}

/* One value under two index maps, as in x + transpose(x). */
void step_with_own_view(Builder *builder)
{
    Tensor *x = pick(builder);
    publish(builder, combined(builder, x, rearranged(builder, x)));
}

void step_unary(Builder *builder)
{
    static const char *const roundings[] = {"floor", "ceil", "round_nearest_even",
                                            "round_nearest_afz", "sign"};
    static const char *const for_integers[] = {"not", "negate", "popcnt", "count_leading_zeros"};
    static const char *const for_signed[] = {"negate", "abs"};
    Tensor *x = pick(builder);
    Element element = x->type.element;
    if (is_complex(x))
        x = unary(builder, one_in(builder, 2) ? "negate" : "chlo.conj", x, x->facts);
    else if (is_float(x) && is_exact(x) && one_in(builder, 2))
        x = unary(builder, ANY_OF(builder, roundings), x, exactly(ceil(x->facts.bound)));
    else if (is_float(x) || (element_is(element, CLASS_SIGNED) && one_in(builder, 2)))
        x = unary(builder, ANY_OF(builder, for_signed), x, x->facts);
    else
        x = unary(builder, element == ELEMENT_BOOL ? "not" : ANY_OF(builder, for_integers), x,
                  rounded(element, x->facts));
    publish(builder, x);
}

void step_select(Builder *builder)
{
    static const char *const directions[] = {"EQ", "NE", "GE", "GT", "LE", "LT"};
    Tensor *x = pick(builder);
    Element element = x->type.element;
    List dims = dims_of(x), deciding = one_in(builder, 6) ? (List){0} : dims;
    Tensor *y = operand(builder, element, dims);
    if (one_in(builder, 5) && (is_exact(x) || !is_complex(x))) {
        Tensor *low = operand(builder, element, deciding);
        Tensor *high = binary(builder, "maximum", low, operand(builder, element, deciding));
        publish(builder, emit(builder, "clamp", TENSORS(builder, low, x, high), "", x->type,
                              either(x->facts, high->facts)));
        return;
    }
    bool is_own = is_exact(x) && deciding.count == dims.count && one_in(builder, 2);
    Tensor *left = is_own ? x : operand(builder, random_element(builder), deciding);
    Tensor *right = operand(builder, left->type.element, deciding);
    Tensor *predicate = compared(builder, ANY_OF(builder, directions), left, right);
    if (one_in(builder, 4))
        publish(builder, predicate);
    publish(builder, selected(builder, predicate, x, y));
}

Tensor *reinterpreted(Builder *builder, Tensor *x, Element element)
{
    int from = element_bits(x->type.element), to = element_bits(element);
    List dims = dims_of(x);
    if (to < from)
        list_add(&dims, from / to);
    if (to > from && (!dims.count || dims.at[--dims.count] != to / from))
        return converted(builder, x, element);
    return emit(builder, "bitcast_convert", TENSORS(builder, x), "",
                type_of(builder, element, dims), exactly(INFINITY));
}

void step_convert(Builder *builder)
{
    Element element = ANY_OF(builder, builder->palette);
    Tensor *x = element_is(element, CLASS_INEXACT) ? pick(builder) : pick_exact(builder);
    /* A float's bits would show the sign of a zero. */
    if (element_is(element, CLASS_INTEGER) && element_is(x->type.element, CLASS_INTEGER) &&
        one_in(builder, 3))
        publish(builder, reinterpreted(builder, x, element));
    else
        publish(builder, converted(builder, x, element));
}

static Tensor *at_least_one(Builder *builder, Tensor *x)
{
    Tensor *one = splat(builder, x->type.element, dims_of(x), 1);
    return binary(builder, "add", unary(builder, "abs", x, x->facts), one);
}

static Tensor *quotient(Builder *builder, Tensor *x)
{
    Tensor *y = operand(builder, x->type.element, dims_of(x));
    y = at_least_one(builder, y);
    Facts both = {.error = x->facts.error + y->facts.error * x->facts.bound};
    return emit(builder, "divide", TENSORS(builder, x, y), "", x->type,
                smooth_facts(x->type.element, both, x->facts.bound, 1));
}

void step_smooth(Builder *builder)
{
    static const char *const bounded[] = {"tanh", "sine", "cosine", "logistic", "chlo.erf"};
    static const char *const slow_growing[] = {"sqrt", "rsqrt", "log"};
    Tensor *x = pick(builder);
    if (!is_usual_float(x->type.element))
        x = converted(builder, x, ELEMENT_F32);
    Element element = x->type.element;
    int choice = below(builder, 4);
    if (choice == 0) {
        x = quotient(builder, x);
    } else if (choice == 1) {
        x = at_least_one(builder, x);
        x = unary(builder, ANY_OF(builder, slow_growing), x,
                  smooth_facts(element, x->facts, sqrt(x->facts.bound), 1));
    } else if (choice == 2 && x->facts.bound <= TAME_BOUND) {
        double most = exp(x->facts.bound);
        x = unary(builder, one_in(builder, 4) ? "exponential_minus_one" : "exponential", x,
                  smooth_facts(element, x->facts, most, most));
    } else {
        x = unary(builder, ANY_OF(builder, bounded), x, smooth_facts(element, x->facts, 1, 1.2));
    }
    publish(builder, x);
}
