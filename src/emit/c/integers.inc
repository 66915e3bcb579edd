/* Integer operations that C leaves undefined somewhere, or lacks. */

INLINE iW maximum_iW(iW a, iW b) { return a > b ? a : b; }
INLINE uW maximum_uW(uW a, uW b) { return a > b ? a : b; }
INLINE iW minimum_iW(iW a, iW b) { return a < b ? a : b; }
INLINE uW minimum_uW(uW a, uW b) { return a < b ? a : b; }
INLINE tWxN maximum_tWxN(tWxN a, tWxN b) { return select_tWxN(a > b, a, b); }
INLINE tWxN minimum_tWxN(tWxN a, tWxN b) { return select_tWxN(a < b, a, b); }
INLINE iW abs_iW(iW a) { return a < 0 ? (iW) - (uW)a : a; }
INLINE iWxN abs_iWxN(iWxN a) { return (iWxN)((uWxN)(a ^ (a < 0)) - (uWxN)(a < 0)); }
INLINE iW sign_iW(iW a) { return (a > 0) - (a < 0); }
INLINE iWxN sign_iWxN(iWxN a) { return (a < 0) - (a > 0); }

INLINE uW shift_left_uW(uW a, uW by) { return by < WIDTH ? a << by : 0; }
INLINE uW shift_right_uW(uW a, uW by) { return by < WIDTH ? a >> by : 0; }
INLINE iW shift_right_iW(iW a, iW by) { return a >> ((uW)by < WIDTH ? by : WIDTH - 1); }

INLINE uWxN shift_left_uWxN(uWxN a, uWxN by)
{
    return a << (by & (WIDTH - 1)) & (uWxN)(by < WIDTH);
}

INLINE uWxN shift_right_uWxN(uWxN a, uWxN by)
{
    return a >> (by & (WIDTH - 1)) & (uWxN)(by < WIDTH);
}

INLINE iWxN shift_right_iWxN(iWxN a, iWxN by)
{
    return a >> ((by | ((uWxN)by >= WIDTH)) & (WIDTH - 1));
}

/* One in place of a divisor that would trap. These fold away for a constant, which the C compiler
 * can then multiply by the reciprocal of. */
INLINE uW divisor_uW(uW a, uW b) { return (void)a, b | (b == 0); }
INLINE iW divisor_iW(iW a, iW b) { return b == 0 || (b == -1 && (uW)a == sign_bit_uW) ? 1 : b; }
INLINE uWxN divisor_uWxN(uWxN a, uWxN b) { return (void)a, b - (uWxN)(b == 0); }

INLINE iWxN divisor_iWxN(iWxN a, iWxN b)
{
    return b - (b == 0) + (2 & (b == -1) & ((uWxN)a == sign_bit_uW));
}

INLINE tW divide_tW(tW a, tW b) { return a / divisor_tW(a, b) | -(tW)(b == 0); }
INLINE tW remainder_tW(tW a, tW b) { return b == 0 ? a : a % divisor_tW(a, b); }
INLINE tWxN divide_tWxN(tWxN a, tWxN b) { return a / divisor_tWxN(a, b) | (tWxN)(b == 0); }
INLINE tWxN remainder_tWxN(tWxN a, tWxN b) { return a % divisor_tWxN(a, b) | (a & (tWxN)(b == 0)); }

/* For indices, whose divisors are positive. */
INLINE iW floor_div_iW(iW a, iW b) { return a / b - (a % b < 0); }
INLINE iW floor_mod_iW(iW a, iW b) { return a % b + (a % b < 0 ? b : 0); }
INLINE iW min_iW(iW a, iW b) { return a < b ? a : b; }
INLINE iW max_iW(iW a, iW b) { return a > b ? a : b; }

INLINE uWxN power_uWxN(uWxN base, uWxN exponent)
{
    uWxN result = splat_uWxN(1);
    for (; any_iWxN(exponent != 0); exponent >>= 1, base *= base)
        result = select_uWxN((exponent & 1) == 0, result, result * base);
    return result;
}

/* A negative power is zero, unless the base is 1 or -1. */
INLINE iWxN power_iWxN(iWxN base, iWxN exponent)
{
    uWxN is_whole = ones_iWxN(exponent >= 0), is_unit = ones_iWxN((base == 1) | (base == -1));
    return (iWxN)(power_uWxN((uWxN)base, (uWxN)exponent & (is_whole | 1)) & (is_whole | is_unit));
}

INLINE uWxN popcount_uWxN(uWxN a)
{
    a -= a >> 1 & (uW)-1 / 3;
    a = (a & (uW)-1 / 5) + (a >> 2 & (uW)-1 / 5);
    return ((a + (a >> 4)) & (uW)-1 / 17) * ((uW)-1 / 255) >> (WIDTH - 8);
}

/* The place of the highest set bit, counting from one. */
INLINE uWxN bit_length_uWxN(uWxN a)
{
    a |= a >> 1;
    a |= a >> 2;
    a |= a >> 4;
    a |= a >> 8;
    a |= a >> 16;
    return popcount_uWxN(a | a >> (WIDTH / 2));
}

/* Each holds two signed halves. This is the sum of the two products, wrapping. */
INLINE u32 multiply_pairs_u32(u32 a, u32 b)
{
    return (u32)((short)a * (short)b) + (u32)((short)(a >> 16) * (short)(b >> 16));
}

INLINE u32xN multiply_pairs_u32xN(u32xN a, u32xN b)
{
    return (u32xN)((i32xN)(a << 16) >> 16) * (u32xN)((i32xN)(b << 16) >> 16) +
           (u32xN)((i32xN)a >> 16) * (u32xN)((i32xN)b >> 16);
}
