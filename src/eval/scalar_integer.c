/* Arithmetic on bools and integers: unsigned and 64 bits wide, and wrapped by the store. */
#include "eval/scalar.h"

static bool is_less(const Formula *formula, uint64_t a, uint64_t b)
{
    return formula->is_signed ? (int64_t)a < (int64_t)b : a < b;
}

static uint64_t larger(const Formula *formula, uint64_t a, uint64_t b)
{
    return is_less(formula, a, b) ? b : a;
}

static uint64_t smaller(const Formula *formula, uint64_t a, uint64_t b)
{
    return is_less(formula, a, b) ? a : b;
}

static uint64_t quotient(const Formula *formula, uint64_t a, uint64_t b)
{
    if (b == 0)
        return UINT64_MAX;
    if (!formula->is_signed)
        return a / b;
    return b == UINT64_MAX ? 0 - a : (uint64_t)((int64_t)a / (int64_t)b);
}

static uint64_t power(const Formula *formula, uint64_t base, uint64_t exponent)
{
    if (is_less(formula, exponent, 0) && base != 1 && base != UINT64_MAX)
        return 0;
    uint64_t product = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1)
            product *= base;
    return product;
}

/* The element's own bits, with zeros above. */
static uint64_t own_bits(const Formula *formula, uint64_t a)
{
    return a & UINT64_MAX >> (64 - formula->bits);
}

static uint64_t shift(const Formula *formula, uint64_t a, uint64_t distance)
{
    a = own_bits(formula, a);
    bool fills = formula->op == OP_SHIFT_RIGHT_ARITHMETIC && a >> (formula->bits - 1);
    if (distance >= (uint64_t)formula->bits)
        return fills ? UINT64_MAX : 0;
    if (formula->op == OP_SHIFT_LEFT)
        return a << distance;
    return fills ? ~(own_bits(formula, ~a) >> distance) : a >> distance;
}

static uint64_t high_product(const Formula *formula, uint64_t a, uint64_t b)
{
    __uint128_t product = formula->is_signed ? (__uint128_t)((__int128_t)(int64_t)a * (int64_t)b)
                                             : (__uint128_t)a * b;
    return (uint64_t)(product >> formula->bits);
}

static uint64_t unary(const Formula *formula, uint64_t a)
{
    uint64_t bits = own_bits(formula, a);
    switch (formula->op) {
    case OP_ABS: return is_less(formula, a, 0) ? 0 - a : a;
    case OP_NEGATE: return 0 - a;
    case OP_SIGN: return is_less(formula, a, 0) ? UINT64_MAX : a != 0;
    case OP_NOT: return ~a;
    case OP_POPCNT: return (uint64_t)__builtin_popcountll(bits);
    case OP_COUNT_LEADING_ZEROS:
        return (uint64_t)formula->bits - (bits ? 64 - __builtin_clzll(bits) : 0);
    case OP_SQUARE: return a * a;
    default: return a; /* conj */
    }
}

static uint64_t binary(const Formula *formula, uint64_t a, uint64_t b)
{
    switch (formula->op) {
    case OP_ADD: return formula->operand == ELEMENT_BOOL ? a | b : a + b;
    case OP_SUBTRACT: return a - b;
    case OP_MULTIPLY: return a * b;
    case OP_MULHI: return high_product(formula, a, b);
    case OP_DIVIDE: return quotient(formula, a, b);
    case OP_REMAINDER: return a - quotient(formula, a, b) * b;
    case OP_POWER: return power(formula, a, b);
    case OP_MAXIMUM: return larger(formula, a, b);
    case OP_MINIMUM: return smaller(formula, a, b);
    case OP_AND: return a & b;
    case OP_OR: return a | b;
    case OP_XOR: return a ^ b;
    default: return shift(formula, a, b);
    }
}

Scalar integer_formula(const Formula *formula, const Scalar *x)
{
    uint64_t a = (uint64_t)x[0].integer;
    if (formula->operand_count == 1)
        return (Scalar){.integer = (int64_t)unary(formula, a)};
    uint64_t b = (uint64_t)x[1].integer;
    if (formula->op == OP_CLAMP)
        return (Scalar){
            .integer = (int64_t)smaller(formula, larger(formula, a, b), (uint64_t)x[2].integer)};
    return (Scalar){.integer = (int64_t)binary(formula, a, b)};
}
