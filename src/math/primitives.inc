/* What the math functions are made of, in portable form; src/emit/c/ has faster forms of some.
 *
 * Every .inc file here and there is C with placeholders, which src/emit/helpers.h explains: fWxN is
 * a vector of N floats of W bits, and a mask is the iWxN that comparing two of them gives.
 *
 * On a GPU these types are scalars, and the primitives come from src/emit/gpu/. So the functions
 * built on them never cast between floats and integers, and never use a mask as a pattern of bits.
 *
 * An inexact product that a sum may follow stands in ROUNDED. In exported source, whose flags are
 * the user's, that keeps clang from fusing the two. */

#if WIDTH == 32
CONSTANT u32 fraction_bits_u32 = 23;
CONSTANT u32 bias_u32 = 127;
CONSTANT f32 least_normal_f32 = 0x1p-126f;
/* Adding this rounds a small number to an integer, which the sum then holds in its lowest bits. */
CONSTANT f32 rounder_f32 = 0x1.8p23f;
CONSTANT f32 two_to_fraction_bits_f32 = 0x1p23f;
INLINE f32 fma_f32(f32 a, f32 b, f32 c) { return __builtin_fmaf(a, b, c); }
INLINE f32 sqrt_f32(f32 a) { return __builtin_sqrtf(a); }
#else
CONSTANT u64 fraction_bits_u64 = 52;
CONSTANT u64 bias_u64 = 1023;
CONSTANT f64 least_normal_f64 = 0x1p-1022;
CONSTANT f64 rounder_f64 = 0x1.8p52;
CONSTANT f64 two_to_fraction_bits_f64 = 0x1p52;
INLINE f64 fma_f64(f64 a, f64 b, f64 c) { return __builtin_fma(a, b, c); }
INLINE f64 sqrt_f64(f64 a) { return __builtin_sqrt(a); }
INLINE u64 multiply_high(u64 a, u64 b) { return (u64)((__uint128_t)a * b >> 64); }
#endif

CONSTANT uW sign_bit_uW = (uW)1 << (WIDTH - 1);
CONSTANT fW infinity_fW = __builtin_inff();
CONSTANT fW nan_fW = __builtin_nanf("");

INLINE uW bits_of_fW(fW a) { return ((union { fW number; uW bits; }){.number = a}).bits; }
INLINE fW float_of_uW(uW a) { return ((union { fW number; uW bits; }){.bits = a}).number; }
INLINE uWxN bits_of_fWxN(fWxN a) { return (uWxN)a; }
INLINE fWxN float_of_uWxN(uWxN a) { return (fWxN)a; }
INLINE fW lane_fWxN(fWxN a, int k) { return a[k]; }
INLINE fWxN splat_fWxN(fW a) { return (fWxN){EACH(a)}; }
INLINE fWxN fma_fWxN(fWxN a, fWxN b, fWxN c) { return (fWxN){EACH(fma_fW(a[K], b[K], c[K]))}; }
INLINE fWxN sqrt_fWxN(fWxN a) { return (fWxN){EACH(sqrt_fW(a[K]))}; }
INLINE fWxN abs_fWxN(fWxN a) { return float_of_uWxN(bits_of_fWxN(a) & ~sign_bit_uW); }
INLINE fWxN keep_fWxN(iWxN mask, fWxN a) { return (fWxN)(mask & (iWxN)a); }
INLINE iWxN is_negative_fWxN(fWxN a) { return (iWxN)bits_of_fWxN(a) < 0; }

/* Negates `a` where the sign bit of `by` is set. */
INLINE fWxN flip_fWxN(fWxN a, fWxN by)
{
    return float_of_uWxN(bits_of_fWxN(a) ^ (bits_of_fWxN(by) & sign_bit_uW));
}

INLINE fWxN select_fWxN(iWxN mask, fWxN a, fWxN b)
{
    return (fWxN)((mask & (iWxN)a) | (~mask & (iWxN)b));
}

/* Both give `b` when the two are equal or unordered. */
INLINE fWxN lesser_fWxN(fWxN a, fWxN b) { return select_fWxN(a < b, a, b); }
INLINE fWxN greater_fWxN(fWxN a, fWxN b) { return select_fWxN(a > b, a, b); }

INLINE int any_iWxN(iWxN mask)
{
    iW found = 0;
    for (int k = 0; k < LANES; k++)
        found |= mask[k];
    return found != 0;
}

INLINE fWxN round_even_fWxN(fWxN x)
{
    fWxN a = abs_fWxN(x), whole = splat_fWxN(two_to_fraction_bits_fW);
    return flip_fWxN(select_fWxN(a < whole, (a + whole) - whole, a), x);
}
