/* Faster forms for AVX2, which here includes FMA and F16C. */

INLINE f32x8 sqrt_f32x8(f32x8 a) { return __builtin_ia32_sqrtps256(a); }
INLINE f64x4 sqrt_f64x4(f64x4 a) { return __builtin_ia32_sqrtpd256(a); }
INLINE f32x8 lesser_f32x8(f32x8 a, f32x8 b) { return __builtin_ia32_minps256(a, b); }
INLINE f64x4 lesser_f64x4(f64x4 a, f64x4 b) { return __builtin_ia32_minpd256(a, b); }
INLINE f32x8 greater_f32x8(f32x8 a, f32x8 b) { return __builtin_ia32_maxps256(a, b); }
INLINE f64x4 greater_f64x4(f64x4 a, f64x4 b) { return __builtin_ia32_maxpd256(a, b); }
INLINE int any_i32x8(i32x8 mask) { return __builtin_ia32_movmskps256((f32x8)mask); }
INLINE int any_i64x4(i64x4 mask) { return __builtin_ia32_movmskpd256((f64x4)mask); }
INLINE i32x8 unordered_f32x8(f32x8 a, f32x8 b) { return (i32x8)__builtin_ia32_cmpps256(a, b, 3); }
INLINE i64x4 unordered_f64x4(f64x4 a, f64x4 b) { return (i64x4)__builtin_ia32_cmppd256(a, b, 3); }

INLINE f32x4 fma_f32x4(f32x4 a, f32x4 b, f32x4 c) { return __builtin_ia32_vfmaddps(a, b, c); }
INLINE f64x2 fma_f64x2(f64x2 a, f64x2 b, f64x2 c) { return __builtin_ia32_vfmaddpd(a, b, c); }
INLINE f32x8 fma_f32x8(f32x8 a, f32x8 b, f32x8 c) { return __builtin_ia32_vfmaddps256(a, b, c); }
INLINE f64x4 fma_f64x4(f64x4 a, f64x4 b, f64x4 c) { return __builtin_ia32_vfmaddpd256(a, b, c); }

INLINE f32x4 select_f32x4(i32x4 mask, f32x4 a, f32x4 b)
{
    return __builtin_ia32_blendvps(b, a, (f32x4)mask);
}

INLINE f64x2 select_f64x2(i64x2 mask, f64x2 a, f64x2 b)
{
    return __builtin_ia32_blendvpd(b, a, (f64x2)mask);
}

INLINE f32x8 select_f32x8(i32x8 mask, f32x8 a, f32x8 b)
{
    return __builtin_ia32_blendvps256(b, a, (f32x8)mask);
}

INLINE f64x4 select_f64x4(i64x4 mask, f64x4 a, f64x4 b)
{
    return __builtin_ia32_blendvpd256(b, a, (f64x4)mask);
}

INLINE f32x4 round_even_f32x4(f32x4 a) { return __builtin_ia32_roundps(a, 8); }
INLINE f64x2 round_even_f64x2(f64x2 a) { return __builtin_ia32_roundpd(a, 8); }
INLINE f32x8 round_even_f32x8(f32x8 a) { return __builtin_ia32_roundps256(a, 8); }
INLINE f64x4 round_even_f64x4(f64x4 a) { return __builtin_ia32_roundpd256(a, 8); }
INLINE f32x4 floor_f32x4(f32x4 a) { return __builtin_ia32_roundps(a, 9); }
INLINE f64x2 floor_f64x2(f64x2 a) { return __builtin_ia32_roundpd(a, 9); }
INLINE f32x8 floor_f32x8(f32x8 a) { return __builtin_ia32_roundps256(a, 9); }
INLINE f64x4 floor_f64x4(f64x4 a) { return __builtin_ia32_roundpd256(a, 9); }
INLINE f32x4 ceil_f32x4(f32x4 a) { return __builtin_ia32_roundps(a, 10); }
INLINE f64x2 ceil_f64x2(f64x2 a) { return __builtin_ia32_roundpd(a, 10); }
INLINE f32x8 ceil_f32x8(f32x8 a) { return __builtin_ia32_roundps256(a, 10); }
INLINE f64x4 ceil_f64x4(f64x4 a) { return __builtin_ia32_roundpd256(a, 10); }

INLINE u32x4 load_masked_u32x4(const void *place, i32x4 mask)
{
    return (u32x4)__builtin_ia32_maskloadd(place, mask);
}

INLINE u64x2 load_masked_u64x2(const void *place, i64x2 mask)
{
    return (u64x2)__builtin_ia32_maskloadq(place, mask);
}

INLINE u32x8 load_masked_u32x8(const void *place, i32x8 mask)
{
    return (u32x8)__builtin_ia32_maskloadd256(place, mask);
}

INLINE u64x4 load_masked_u64x4(const void *place, i64x4 mask)
{
    return (u64x4)__builtin_ia32_maskloadq256(place, mask);
}

INLINE void store_masked_u32x4(void *place, i32x4 mask, u32x4 a)
{
    __builtin_ia32_maskstored(place, mask, (i32x4)a);
}

INLINE void store_masked_u64x2(void *place, i64x2 mask, u64x2 a)
{
    __builtin_ia32_maskstoreq(place, mask, (i64x2)a);
}

INLINE void store_masked_u32x8(void *place, i32x8 mask, u32x8 a)
{
    __builtin_ia32_maskstored256(place, mask, (i32x8)a);
}

INLINE void store_masked_u64x4(void *place, i64x4 mask, u64x4 a)
{
    __builtin_ia32_maskstoreq256(place, mask, (i64x4)a);
}

INLINE void stream_f32x8(void *place, f32x8 a)
{
#ifdef __clang__
    __builtin_nontemporal_store(a, (f32x8 *)place);
#else
    __builtin_ia32_movntps256(place, a);
#endif
}

INLINE u32x4 u32_from_u64x4(u64x4 a)
{
    u32x8 packed = SHUFFLE(i32x8, (u32x8)a, (u32x8)a, 0, 2, 4, 6, 0, 2, 4, 6);
    return *(u32x4_memory *)&packed;
}

/* For 8 or 16 lanes; in assembly because clang 14 takes the builtin apart, lane by lane. */
INLINE f32xN widen_half_u16xN(u16xN halves)
{
    f32xN a;
    __asm__("vcvtph2ps %1, %0" : "=x"(a) : "x"(halves));
    return a;
}

INLINE u16xN narrow_half_f32xN(f32xN a)
{
    u16xN halves;
    __asm__("vcvtps2ph $0, %1, %0" : "=x"(halves) : "x"(a));
    return halves;
}

/* The instructions set the quiet bit of a NaN; a copy or a bitcast must not. */
INLINE f32xN decode_f16c_u32xN(u32xN bits)
{
    f32xN a = widen_half_u16xN(u16_from_u32xN(bits));
    return (f32xN)((u32xN)a & ~((u32xN)(a != a) & 0x400000 & ~(bits << 13)));
}

INLINE u32xN encode_f16c_f32xN(f32xN a)
{
    return u32_from_u16xN(narrow_half_f32xN(a)) & ~((u32xN)(a != a) & 0x200 & ~((u32xN)a >> 13));
}

INLINE f32x8 round_half_f32x8(f32x8 a) { return widen_half_u16x8(narrow_half_f32x8(a)); }
INLINE f32x8 decode_half_u32x8(u32x8 bits) { return decode_f16c_u32x8(bits); }
INLINE u32x8 encode_half_f32x8(f32x8 a) { return encode_f16c_f32x8(a); }
INLINE f32x8 load_half_u16x8(u16x8 bits) { return widen_half_u16x8(bits); }
INLINE u16x8 store_half_f32x8(f32x8 a) { return narrow_half_f32x8(a); }

/* gcc 12 makes a comparison and a blend of these, and has no builtins for them in common with clang. */
INLINE i32x8 maximum_i32x8(i32x8 a, i32x8 b)
{
    __asm__("vpmaxsd %2, %1, %0" : "=x"(a) : "x"(a), "x"(b));
    return a;
}

INLINE i32x8 minimum_i32x8(i32x8 a, i32x8 b)
{
    __asm__("vpminsd %2, %1, %0" : "=x"(a) : "x"(a), "x"(b));
    return a;
}

INLINE u32x8 maximum_u32x8(u32x8 a, u32x8 b)
{
    __asm__("vpmaxud %2, %1, %0" : "=x"(a) : "x"(a), "x"(b));
    return a;
}

INLINE u32x8 minimum_u32x8(u32x8 a, u32x8 b)
{
    __asm__("vpminud %2, %1, %0" : "=x"(a) : "x"(a), "x"(b));
    return a;
}

/* Each half packs its own low bytes, and the two words are then brought together. */
INLINE u8x8 u8_from_u32x8(u32x8 a)
{
    u32x8 bytes = {0x0c080400, 0, 0, 0, 0x0c080400, 0, 0, 0}, words = {0, 4, 0, 0, 0, 0, 0, 0};
    __asm__("vpshufb %2, %1, %0\n\tvpermd %0, %3, %0" : "=&x"(a) : "x"(a), "x"(bytes), "x"(words));
    return (u8x8)((u64x4)a)[0];
}

INLINE u32x8 multiply_pairs_u32x8(u32x8 a, u32x8 b)
{
    typedef short halves __attribute__((vector_size(32)));
    return (u32x8)__builtin_ia32_pmaddwd256((halves)a, (halves)b);
}

INLINE f32x8 detach_f32x8(f32x8 a)
{
    __asm__("" : "+x"(a));
    return a;
}

INLINE f64x4 detach_f64x4(f64x4 a)
{
    __asm__("" : "+x"(a));
    return a;
}
