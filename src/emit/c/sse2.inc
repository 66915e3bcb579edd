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
