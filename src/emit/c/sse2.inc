/* Faster forms for every x86-64 processor. */

INLINE f32x4 sqrt_f32x4(f32x4 a) { return __builtin_ia32_sqrtps(a); }
INLINE f64x2 sqrt_f64x2(f64x2 a) { return __builtin_ia32_sqrtpd(a); }
INLINE f32x4 lesser_f32x4(f32x4 a, f32x4 b) { return __builtin_ia32_minps(a, b); }
INLINE f64x2 lesser_f64x2(f64x2 a, f64x2 b) { return __builtin_ia32_minpd(a, b); }
INLINE f32x4 greater_f32x4(f32x4 a, f32x4 b) { return __builtin_ia32_maxps(a, b); }
INLINE f64x2 greater_f64x2(f64x2 a, f64x2 b) { return __builtin_ia32_maxpd(a, b); }
INLINE int any_i32x4(i32x4 mask) { return __builtin_ia32_movmskps((f32x4)mask); }
INLINE int any_i64x2(i64x2 mask) { return __builtin_ia32_movmskpd((f64x2)mask); }
INLINE i32x4 unordered_f32x4(f32x4 a, f32x4 b) { return (i32x4)__builtin_ia32_cmpunordps(a, b); }
INLINE i64x2 unordered_f64x2(f64x2 a, f64x2 b) { return (i64x2)__builtin_ia32_cmpunordpd(a, b); }
INLINE void finish_streams(void) { __builtin_ia32_sfence(); }

INLINE void stream_f32x4(void *place, f32x4 a)
{
#ifdef __clang__
    __builtin_nontemporal_store(a, (f32x4 *)place);
#else
    __builtin_ia32_movntps(place, a);
#endif
}

/* SSE2 widens by interleaving with zeros. */
INLINE u32x4 u32_from_u16x4(u16x4 a)
{
    return (u32x4)SHUFFLE(u16x8, (u16x8)((u64x2){(u64)a}), (u16x8){0}, 0, 8, 1, 9, 2, 10, 3, 11);
}

INLINE u32x4 u32_from_u8x4(u8x4 a)
{
    u8x16 bytes = (u8x16)(u32x4){(u32)a};
    bytes =
        SHUFFLE(u8x16, bytes, (u8x16){0}, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    return (u32x4)SHUFFLE(u16x8, (u16x8)bytes, (u16x8){0}, 0, 8, 1, 9, 2, 10, 3, 11);
}

INLINE u32x4 multiply_pairs_u32x4(u32x4 a, u32x4 b)
{
    typedef short halves __attribute__((vector_size(16)));
    return (u32x4)__builtin_ia32_pmaddwd128((halves)a, (halves)b);
}
