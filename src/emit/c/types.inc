/* The types of generated C, and what applies to all of them. */

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef int i32;
typedef long long i64;
typedef float f32;
typedef double f64;
typedef tW tWxN __attribute__((vector_size(sizeof(tW) * LANES)));

/* Scratch memory is reused for other types, and a vector may start at any element. */
typedef tW tW_memory __attribute__((may_alias));
typedef tW tWxN_memory
    __attribute__((vector_size(sizeof(tW) * LANES), aligned(sizeof(tW)), may_alias));

INLINE tWxN splat_tWxN(tW a) { return (tWxN){EACH(a)}; }

INLINE tWxN select_tWxN(iWxN mask, tWxN a, tWxN b)
{
    return (tWxN)select_fWxN(mask, (fWxN)a, (fWxN)b);
}

INLINE fWxN float_from_tWxN(tWxN a) { return __builtin_convertvector(a, fWxN); }
INLINE iWxN truncate_fWxN(fWxN a) { return __builtin_convertvector(a, iWxN); }
INLINE uWxN truncate_unsigned_fWxN(fWxN a) { return __builtin_convertvector(a, uWxN); }

/* All ones where the mask holds. */
INLINE uWxN ones_iWxN(iWxN mask) { return (uWxN)mask; }

/* gcc 12 widens in one instruction only if the lanes are spelled out; clang, if they are not. */
INLINE f64xN f64_from_tWxN(tWxN a) { return WIDEN(f64xN, a, EACH((f64)a[K])); }
INLINE i64xN i64_from_tWxN(tWxN a) { return WIDEN(i64xN, a, EACH(a[K])); }
INLINE u32xN u32_from_uWxN(uWxN a) { return WIDEN(u32xN, a, EACH(a[K])); }
INLINE u32xN u32_from_u64xN(u64xN a) { return __builtin_convertvector(a, u32xN); }
INLINE u16xN u16_from_u32xN(u32xN a) { return __builtin_convertvector(a, u16xN); }
INLINE u8xN u8_from_u32xN(u32xN a) { return __builtin_convertvector(u16_from_u32xN(a), u8xN); }

/* A copy whose address can be taken without driving the original, perhaps a sum, out of its register. */
INLINE fWxN detach_fWxN(fWxN a) { return a; }
