/* Floating-point operations whose results are exact. GPUs use these too, as they do src/math/. */

INLINE iWxN unordered_fWxN(fWxN a, fWxN b) { return (a != a) | (b != b); }

/* Taken in both orders, lesser and greater differ only for zeros of opposite sign and for NaN. */
INLINE fWxN minimum_fWxN(fWxN a, fWxN b)
{
    return float_of_uWxN(bits_of_fWxN(lesser_fWxN(a, b)) | bits_of_fWxN(lesser_fWxN(b, a)));
}

INLINE fWxN maximum_fWxN(fWxN a, fWxN b)
{
    uWxN ordered = bits_of_fWxN(greater_fWxN(a, b)) & bits_of_fWxN(greater_fWxN(b, a));
    return float_of_uWxN(ordered | ones_iWxN(unordered_fWxN(a, b)));
}

INLINE fWxN sign_fWxN(fWxN a)
{
    return select_fWxN(abs_fWxN(a) > 0, flip_fWxN(splat_fWxN(1), a), a);
}

INLINE fWxN floor_fWxN(fWxN a)
{
    fWxN nearest = round_even_fWxN(a);
    return nearest - keep_fWxN(nearest > a, splat_fWxN(1));
}

INLINE fWxN ceil_fWxN(fWxN a) { return -floor_fWxN(-a); }

/* Adding a whole half would carry the number just below a half up to one. */
INLINE fWxN round_away_fWxN(fWxN a)
{
    fWxN nearly_half = float_of_uWxN(bits_of_fWxN(splat_fWxN((fW)0.5f)) - 1);
    return flip_fWxN(floor_fWxN(abs_fWxN(a) + nearly_half), a);
}

/* Integers that compare as the floats do in the total order. */
INLINE iWxN order_key_fWxN(fWxN a)
{
    return (iWxN)(bits_of_fWxN(a) ^ ones_iWxN(is_negative_fWxN(a)) >> 1);
}

/* Long division of the significands, as many bits at a time as 64 leave room for. */
OUTLINE fW remainder_fW(fW x, fW y)
{
    if (y == 0 || y != y || x - x != 0)
        return nan_fW;
    u64 a = bits_of_fW(x) & ~sign_bit_uW, b = bits_of_fW(y) & ~sign_bit_uW;
    if (a < b)
        return x;
    u64 fraction = fraction_bits_uW, spare = 63 - fraction;
    u64 a_exponent = maximum_u64(a >> fraction, 1), b_exponent = maximum_u64(b >> fraction, 1);
    u64 shift = a_exponent - b_exponent;
    a -= (a_exponent - 1) << fraction;
    b -= (b_exponent - 1) << fraction;
    for (; shift > spare; shift -= spare)
        a = (a << spare) % b;
    fW unit = float_of_uW((uW)(b_exponent << fraction) | (bits_of_fW(x) & sign_bit_uW));
    return (fW)(i64)((a << shift) % b) * (1 / two_to_fraction_bits_fW) * unit;
}

INLINE fWxN remainder_fWxN(fWxN a, fWxN b) { return (fWxN){EACH(remainder_fW(a[K], b[K]))}; }

/* Brings a float into the range of an integer type whose ends it can hold; NaN becomes zero. */
INLINE fWxN saturate_fWxN(fWxN a, fW low, fW high)
{
    return keep_fWxN(a == a, lesser_fWxN(greater_fWxN(a, splat_fWxN(low)), splat_fWxN(high)));
}

INLINE iWxN signed_from_fWxN(fWxN a)
{
    fW limit = (fW)sign_bit_uW;
    fWxN safe = keep_fWxN(a < limit, greater_fWxN(a, splat_fWxN(-limit)));
    return truncate_fWxN(safe) | (iWxN)(ones_iWxN(a >= limit) >> 1);
}

INLINE uWxN unsigned_from_fWxN(fWxN a)
{
    fW limit = 2 * (fW)sign_bit_uW;
    return truncate_unsigned_fWxN(keep_fWxN((a > 0) & (a < limit), a)) | ones_iWxN(a >= limit);
}

/* Scalars reach 64-bit integers without f64, which some devices lack. */
INLINE i64 signed64_from_f32(f32 a)
{
    i64 extreme = (i64)(sign_bit_u64 - (a > 0));
    return a > -0x1p63f && a < 0x1p63f ? (i64)a : a == a ? extreme : 0;
}

INLINE u64 unsigned64_from_f32(f32 a) { return a >= 0x1p64f ? ~(u64)0 : a > 0 ? (u64)a : 0; }

/* Rounds the stored bits of a float to `dropped` fewer bits of fraction, ties to even. */
INLINE uWxN drop_fraction_uWxN(uWxN a, int dropped)
{
    uW unit = (uW)1 << dropped;
    return (a + (unit / 2 - 1) + (a >> dropped & 1)) & -unit;
}

/* Takes magnitudes below `least` to zero, and those from `beyond` up to `overflow`. */
INLINE uWxN limit_range_uWxN(uWxN a, uW sign, uW least, uW beyond, uW overflow)
{
    iWxN size = (iWxN)(a & (sign - 1));
    size &= (iWxN)ones_iWxN(size >= (iW)least);
    size = select_iWxN(size >= (iW)beyond, splat_iWxN((iW)overflow), size);
    return (a & sign) | (uWxN)size;
}
