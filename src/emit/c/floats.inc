/* Floating-point operations whose results are exact. */

INLINE iWxN unordered_fWxN(fWxN a, fWxN b) { return (a != a) | (b != b); }

/* Taken in both orders, lesser and greater differ only for zeros of opposite sign and for NaN. */
INLINE fWxN minimum_fWxN(fWxN a, fWxN b)
{
    return (fWxN)((iWxN)lesser_fWxN(a, b) | (iWxN)lesser_fWxN(b, a));
}

INLINE fWxN maximum_fWxN(fWxN a, fWxN b)
{
    return (fWxN)(((iWxN)greater_fWxN(a, b) & (iWxN)greater_fWxN(b, a)) | unordered_fWxN(a, b));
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
    return flip_fWxN(floor_fWxN(abs_fWxN(a) + (fWxN)((uWxN)splat_fWxN(0.5) - 1)), a);
}

/* Integers that compare as the floats do in the total order. */
INLINE iWxN order_key_fWxN(fWxN a) { return (iWxN)a ^ (iWxN)((uWxN)is_negative_fWxN(a) >> 1); }

/* Long division of the significands, eleven bits at a time. */
static f64 remainder_f64(f64 x, f64 y)
{
    if (y == 0 || y != y || x - x != 0)
        return nan_f64;
    u64 a = bits_of_f64(x) & ~sign_bit_u64, b = bits_of_f64(y) & ~sign_bit_u64;
    if (a < b)
        return x;
    u64 a_exponent = maximum_u64(a >> 52, 1), b_exponent = maximum_u64(b >> 52, 1);
    u64 shift = a_exponent - b_exponent;
    a -= (a_exponent - 1) << 52;
    b -= (b_exponent - 1) << 52;
    for (; shift > 11; shift -= 11)
        a = (a << 11) % b;
    f64 unit = float_of_u64(b_exponent << 52 | (bits_of_f64(x) & sign_bit_u64));
    return (f64)(i64)((a << shift) % b) * 0x1p-52 * unit;
}

INLINE f32 remainder_f32(f32 a, f32 b) { return (f32)remainder_f64(a, b); }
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
    return __builtin_convertvector(safe, iWxN) | (iWxN)((uWxN)(a >= limit) >> 1);
}

INLINE uWxN unsigned_from_fWxN(fWxN a)
{
    fW limit = 2 * (fW)sign_bit_uW;
    return __builtin_convertvector(keep_fWxN((a > 0) & (a < limit), a), uWxN) | (uWxN)(a >= limit);
}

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
    size = select_iWxN(size >= (iW)beyond, splat_iWxN((iW)overflow), size & (size >= (iW)least));
    return (a & sign) | (uWxN)size;
}
