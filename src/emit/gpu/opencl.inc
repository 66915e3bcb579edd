/* What OpenCL C spells in its own way. Only built-in functions whose results are exact are used. */

typedef ulong u64;
typedef long i64;

CONSTANT fW infinity_fW = INFINITY;
/* NAN is not always a constant expression. */
CONSTANT fW nan_fW = 0.0f / 0.0f;

INLINE u32 bits_of_f32(f32 a) { return as_uint(a); }
INLINE u64 bits_of_f64(f64 a) { return as_ulong(a); }
INLINE f32 float_of_u32(u32 a) { return as_float(a); }
INLINE f64 float_of_u64(u64 a) { return as_double(a); }

INLINE f32 fma_f32(f32 a, f32 b, f32 c) { return fma(a, b, c); }
INLINE f64 fma_f64(f64 a, f64 b, f64 c) { return fma(a, b, c); }
INLINE f32 sqrt_f32(f32 a) { return sqrt(a); }
INLINE f64 sqrt_f64(f64 a) { return sqrt(a); }
INLINE fW floor_fW(fW a) { return floor(a); }
INLINE fW ceil_fW(fW a) { return ceil(a); }
INLINE fW round_even_fW(fW a) { return rint(a); }

INLINE u64 multiply_high(u64 a, u64 b) { return mul_hi(a, b); }
INLINE uW popcount_uW(uW a) { return popcount(a); }
INLINE uW bit_length_uW(uW a) { return WIDTH - clz(a); }

/* These need no support for arithmetic on halves. The union lets the two types share memory. */
INLINE f32 load_half_u16(u16 bits)
{
    union { u16 bits; u8 bytes[2]; } stored;
    stored.bits = bits;
    return vload_half(0, (const half *)&stored);
}

INLINE u16 store_half_f32(f32 a)
{
    union { u16 bits; u8 bytes[2]; } stored;
    vstore_half_rte(a, 0, (half *)&stored);
    return stored.bits;
}
