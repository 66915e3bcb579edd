/* Faster forms for AVX-512 F, VL, BW and DQ. A last argument of 4 keeps the rounding mode. */

INLINE f32x16 fma_f32x16(f32x16 a, f32x16 b, f32x16 c)
{
    return __builtin_ia32_vfmaddps512_mask(a, b, c, -1, 4);
}

INLINE f64x8 fma_f64x8(f64x8 a, f64x8 b, f64x8 c)
{
    return __builtin_ia32_vfmaddpd512_mask(a, b, c, -1, 4);
}

INLINE int any_i32x16(i32x16 mask) { return __builtin_ia32_cvtd2mask512(mask); }
INLINE int any_i64x8(i64x8 mask) { return __builtin_ia32_cvtq2mask512(mask); }
INLINE f32x16 round_even_f32x16(f32x16 a) { return __builtin_ia32_rndscaleps_mask(a, 8, a, -1, 4); }
INLINE f64x8 round_even_f64x8(f64x8 a) { return __builtin_ia32_rndscalepd_mask(a, 8, a, -1, 4); }
INLINE f32x16 floor_f32x16(f32x16 a) { return __builtin_ia32_rndscaleps_mask(a, 9, a, -1, 4); }
INLINE f64x8 floor_f64x8(f64x8 a) { return __builtin_ia32_rndscalepd_mask(a, 9, a, -1, 4); }
INLINE f32x16 ceil_f32x16(f32x16 a) { return __builtin_ia32_rndscaleps_mask(a, 10, a, -1, 4); }
INLINE f64x8 ceil_f64x8(f64x8 a) { return __builtin_ia32_rndscalepd_mask(a, 10, a, -1, 4); }

INLINE f32x16 sqrt_f32x16(f32x16 a)
{
#ifdef __clang__
    return __builtin_ia32_sqrtps512(a, 4);
#else
    return __builtin_ia32_sqrtps512_mask(a, a, -1, 4);
#endif
}

INLINE f64x8 sqrt_f64x8(f64x8 a)
{
#ifdef __clang__
    return __builtin_ia32_sqrtpd512(a, 4);
#else
    return __builtin_ia32_sqrtpd512_mask(a, a, -1, 4);
#endif
}

INLINE f32x16 lesser_f32x16(f32x16 a, f32x16 b)
{
#ifdef __clang__
    return __builtin_ia32_minps512(a, b, 4);
#else
    return __builtin_ia32_minps512_mask(a, b, a, -1, 4);
#endif
}

INLINE f64x8 lesser_f64x8(f64x8 a, f64x8 b)
{
#ifdef __clang__
    return __builtin_ia32_minpd512(a, b, 4);
#else
    return __builtin_ia32_minpd512_mask(a, b, a, -1, 4);
#endif
}

INLINE f32x16 greater_f32x16(f32x16 a, f32x16 b)
{
#ifdef __clang__
    return __builtin_ia32_maxps512(a, b, 4);
#else
    return __builtin_ia32_maxps512_mask(a, b, a, -1, 4);
#endif
}

INLINE f64x8 greater_f64x8(f64x8 a, f64x8 b)
{
#ifdef __clang__
    return __builtin_ia32_maxpd512(a, b, 4);
#else
    return __builtin_ia32_maxpd512_mask(a, b, a, -1, 4);
#endif
}

INLINE u32x16 load_masked_u32x16(const void *place, i32x16 mask)
{
    return (u32x16)__builtin_ia32_loaddqusi512_mask(place, (i32x16){0},
                                                    __builtin_ia32_cvtd2mask512(mask));
}

INLINE u64x8 load_masked_u64x8(const void *place, i64x8 mask)
{
    return (u64x8)__builtin_ia32_loaddqudi512_mask(place, (i64x8){0},
                                                   __builtin_ia32_cvtq2mask512(mask));
}

INLINE void store_masked_u32x16(void *place, i32x16 mask, u32x16 a)
{
    __builtin_ia32_storedqusi512_mask(place, (i32x16)a, __builtin_ia32_cvtd2mask512(mask));
}

INLINE void store_masked_u64x8(void *place, i64x8 mask, u64x8 a)
{
    __builtin_ia32_storedqudi512_mask(place, (i64x8)a, __builtin_ia32_cvtq2mask512(mask));
}

INLINE void stream_f32x16(void *place, f32x16 a)
{
#ifdef __clang__
    __builtin_nontemporal_store(a, (f32x16 *)place);
#else
    __builtin_ia32_movntps512(place, a);
#endif
}

INLINE f32x16 round_half_f32x16(f32x16 a) { return widen_half_u16x16(narrow_half_f32x16(a)); }
INLINE f32x16 decode_half_u32x16(u32x16 bits) { return decode_f16c_u32x16(bits); }
INLINE u32x16 encode_half_f32x16(f32x16 a) { return encode_f16c_f32x16(a); }
INLINE f32x16 load_half_u16x16(u16x16 bits) { return widen_half_u16x16(bits); }
INLINE u16x16 store_half_f32x16(f32x16 a) { return narrow_half_f32x16(a); }

INLINE u32x16 multiply_pairs_u32x16(u32x16 a, u32x16 b)
{
    typedef short halves __attribute__((vector_size(64)));
#ifdef __clang__
    return (u32x16)__builtin_ia32_pmaddwd512((halves)a, (halves)b);
#else
    return (u32x16)__builtin_ia32_pmaddwd512_mask((halves)a, (halves)b, (i32x16)a, -1);
#endif
}

/* The range instruction orders signed zeros, but passes over a NaN; those lanes keep all ones. */
INLINE f32x16 maximum_f32x16(f32x16 a, f32x16 b)
{
    return __builtin_ia32_rangeps512_mask(a, b, 5, (f32x16)splat_i32x16(-1),
                                          __builtin_ia32_cmpps512_mask(a, b, 7, -1, 4), 4);
}

INLINE f64x8 maximum_f64x8(f64x8 a, f64x8 b)
{
    return __builtin_ia32_rangepd512_mask(a, b, 5, (f64x8)splat_i64x8(-1),
                                          __builtin_ia32_cmppd512_mask(a, b, 7, -1, 4), 4);
}

INLINE i32x16 maximum_i32x16(i32x16 a, i32x16 b)
{
    __asm__("vpmaxsd %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    return a;
}

INLINE i32x16 minimum_i32x16(i32x16 a, i32x16 b)
{
    __asm__("vpminsd %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    return a;
}

INLINE u32x16 maximum_u32x16(u32x16 a, u32x16 b)
{
    __asm__("vpmaxud %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    return a;
}

INLINE u32x16 minimum_u32x16(u32x16 a, u32x16 b)
{
    __asm__("vpminud %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    return a;
}

INLINE i64x8 maximum_i64x8(i64x8 a, i64x8 b)
{
    __asm__("vpmaxsq %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    return a;
}

INLINE i64x8 minimum_i64x8(i64x8 a, i64x8 b)
{
    __asm__("vpminsq %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    return a;
}

INLINE u64x8 maximum_u64x8(u64x8 a, u64x8 b)
{
    __asm__("vpmaxuq %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    return a;
}

INLINE u64x8 minimum_u64x8(u64x8 a, u64x8 b)
{
    __asm__("vpminuq %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    return a;
}

INLINE f32x16 detach_f32x16(f32x16 a)
{
    __asm__("" : "+v"(a));
    return a;
}

INLINE f64x8 detach_f64x8(f64x8 a)
{
    __asm__("" : "+v"(a));
    return a;
}

INLINE u8x32 load_packed_u8x32(const void *place, i8x32 mask)
{
    typedef char lanes __attribute__((vector_size(32)));
    return (u8x32)__builtin_ia32_loaddquqi256_mask(place, (lanes){0},
                                                    __builtin_ia32_cvtb2mask256((lanes)mask));
}

INLINE void store_packed_u8x32(void *place, i8x32 mask, u8x32 a)
{
    typedef char lanes __attribute__((vector_size(32)));
    __builtin_ia32_storedquqi256_mask(place, (lanes)a, __builtin_ia32_cvtb2mask256((lanes)mask));
}

INLINE u16x32 load_packed_u16x32(const void *place, i16x32 mask)
{
    typedef short lanes __attribute__((vector_size(64)));
    return (u16x32)__builtin_ia32_loaddquhi512_mask(place, (lanes){0},
                                                    __builtin_ia32_cvtw2mask512((lanes)mask));
}

INLINE void store_packed_u16x32(void *place, i16x32 mask, u16x32 a)
{
    typedef short lanes __attribute__((vector_size(64)));
    __builtin_ia32_storedquhi512_mask(place, (lanes)a, __builtin_ia32_cvtw2mask512((lanes)mask));
}
