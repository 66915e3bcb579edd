/* Operations that are defined on the bits of a float. */
#include "eval/scalar.h"
#include "ir/float_format.h"

static uint64_t sign_bit(FloatFormat format)
{
    return UINT64_C(1) << (format.exponent_bits + format.mantissa_bits);
}

int64_t float_ordinal(Element element, const void *source)
{
    FloatFormat format = float_format(element);
    uint64_t bits = load_bits(element, source), sign = sign_bit(format);
    if (format.specials == SPECIALS_UNSIGNED_ZERO && bits == sign)
        return INT64_MAX;
    int64_t magnitude = (int64_t)(bits & (sign - 1));
    return bits & sign ? -magnitude - 1 : magnitude;
}

void float_next_after(Element element, void *result, const void *from, const void *toward)
{
    double x = load_float(element, from), y = load_float(element, toward);
    if (isnan(x) || isnan(y) || x == y) {
        store_float(element, result, x == y ? y : NAN);
        return;
    }
    uint64_t bits = load_bits(element, from), sign = sign_bit(float_format(element));
    if (x == 0)
        bits = (y < 0 ? sign : 0) | 1;
    else
        bits = (y > x) == (x > 0) ? bits + 1 : bits - 1;
    if (bits == sign)
        store_float(element, result, -0.0); /* which not every format has */
    else
        store_bits(element, result, bits);
}

void float_reduce_precision(const Formula *formula, void *result, const void *source)
{
    Element element = formula->result;
    FloatFormat format = float_format(element);
    double value = load_float(element, source);
    uint64_t bits = load_bits(element, source), sign = sign_bit(format);
    if (isnan(value)) {
        if (formula->mantissa_bits)
            store_bits(element, result, bits);
        else
            store_float(element, result, INFINITY);
        return;
    }
    uint64_t magnitude = bits & (sign - 1);
    if (formula->mantissa_bits < format.mantissa_bits) {
        uint64_t unit = UINT64_C(1) << (format.mantissa_bits - formula->mantissa_bits);
        magnitude = (magnitude + unit / 2 - 1 + !!(magnitude & unit)) & ~(unit - 1);
    }
    bool overflows = magnitude >= sign, underflows = magnitude == 0 && format.mantissa_bits;
    if (formula->exponent_bits < format.exponent_bits) {
        int exponent = (int)(magnitude >> format.mantissa_bits) - format.bias;
        int bias = (1 << formula->exponent_bits) / 2 - 1;
        overflows |= exponent > bias;
        underflows |= exponent <= -bias;
    }
    if (overflows || underflows)
        store_float(element, result, copysign(overflows ? INFINITY : 0, value));
    else
        store_bits(element, result, (bits & sign) | magnitude);
}
