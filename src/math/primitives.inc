/* What the math functions are made of, in portable form; src/emit/c/ has faster forms of some.
 *
 * Every .inc file here and there is C with placeholders, which src/emit/helpers.h explains: fWxN is
 * a vector of N floats of W bits. A mask is an iWxN whose lanes are 0 or -1. */

#if WIDTH == 32
static const u32 fraction_bits_u32 = 23;
static const u32 bias_u32 = 127;
static const f32 least_normal_f32 = 0x1p-126f;
/* Adding this rounds a small number to an integer, which the sum then holds in its lowest bits. */
static const f32 rounder_f32 = 0x1.8p23f;
static const f32 two_to_fraction_bits_f32 = 0x1p23f;
INLINE f32 fma_f32(f32 a, f32 b, f32 c) { return __builtin_fmaf(a, b, c); }
INLINE f32 sqrt_f32(f32 a) { return __builtin_sqrtf(a); }
#else
static const u64 fraction_bits_u64 = 52;
static const u64 bias_u64 = 1023;
static const f64 least_normal_f64 = 0x1p-1022;
static const f64 rounder_f64 = 0x1.8p52;
static const f64 two_to_fraction_bits_f64 = 0x1p52;
INLINE f64 fma_f64(f64 a, f64 b, f64 c) { return __builtin_fma(a, b, c); }
INLINE f64 sqrt_f64(f64 a) { return __builtin_sqrt(a); }
#endif

static const uW sign_bit_uW = (uW)1 << (WIDTH - 1);
static const fW infinity_fW = __builtin_inff();
static const fW nan_fW = __builtin_nanf("");

INLINE fWxN splat_fWxN(fW a) { return (fWxN){EACH(a)}; }
INLINE fWxN fma_fWxN(fWxN a, fWxN b, fWxN c) { return (fWxN){EACH(fma_fW(a[K], b[K], c[K]))}; }
INLINE fWxN sqrt_fWxN(fWxN a) { return (fWxN){EACH(sqrt_fW(a[K]))}; }
INLINE fWxN abs_fWxN(fWxN a) { return (fWxN)((uWxN)a & ~sign_bit_uW); }
INLINE fWxN keep_fWxN(iWxN mask, fWxN a) { return (fWxN)(mask & (iWxN)a); }
INLINE iWxN is_negative_fWxN(fWxN a) { return (iWxN)a < 0; }

/* Negates `a` where the sign bit of `by` is set. */
INLINE fWxN flip_fWxN(fWxN a, fWxN by) { return (fWxN)((uWxN)a ^ ((uWxN)by & sign_bit_uW)); }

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
