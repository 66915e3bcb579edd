/* The primitives of src/math/ and src/emit/c/ for a GPU, where a vector is a scalar and a mask is
 * 0 or 1. */

INLINE tW splat_tW(tW a) { return a; }
INLINE fW lane_fW(fW a, int k) { return a; }
INLINE int any_iW(iW mask) { return mask != 0; }
INLINE uW ones_iW(iW mask) { return -(uW)mask; }
INLINE tW select_tW(iW mask, tW a, tW b) { return mask ? a : b; }
INLINE fW keep_fW(iW mask, fW a) { return mask ? a : 0; }

INLINE fW float_from_tW(tW a) { return (fW)a; }
INLINE iW truncate_fW(fW a) { return (iW)a; }
INLINE uW truncate_unsigned_fW(fW a) { return (uW)a; }
INLINE f32 round_half_f32(f32 a) { return load_half_u16(store_half_f32(a)); }
