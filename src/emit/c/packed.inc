/* For packed kernels, whose lanes have 8 or 16 bits. No float is that narrow, so whatever the wider
 * lanes do through floats is defined again. */

typedef signed char i8;
typedef short i16;

INLINE u16xN u16_from_u8xN(u8xN a) { return WIDEN(u16xN, a, EACH(a[K])); }
INLINE u8xN u8_from_u16xN(u16xN a) { return __builtin_convertvector(a, u8xN); }

INLINE tWxN blend_tWxN(iWxN mask, tWxN a, tWxN b) { return b ^ ((a ^ b) & (tWxN)mask); }
INLINE i8xN select_i8xN(i8xN mask, i8xN a, i8xN b) { return blend_i8xN(mask, a, b); }
INLINE u8xN select_u8xN(i8xN mask, u8xN a, u8xN b) { return blend_u8xN(mask, a, b); }
INLINE i16xN select_i16xN(i16xN mask, i16xN a, i16xN b) { return blend_i16xN(mask, a, b); }
INLINE u16xN select_u16xN(i16xN mask, u16xN a, u16xN b) { return blend_u16xN(mask, a, b); }

INLINE iWxN lanes_from_iWxN(i64 first)
{
    return (iWxN){EACH(K)} >= (iW)(first < 0 ? 0 : first < LANES ? first : LANES);
}

INLINE int is_full_iWxN(iWxN mask)
{
    u64 words[sizeof mask / 8], all = ~(u64)0;
    __builtin_memcpy(words, &mask, sizeof mask);
    for (unsigned k = 0; k < sizeof mask / 8; k++)
        all &= words[k];
    return !~all;
}

INLINE uWxN load_leading_uWxN(const void *place, int count)
{
    uWxN a = {0};
    __builtin_memcpy(&a, place, count * sizeof(uW));
    return a;
}

INLINE uWxN load_packed_uWxN(const void *place, iWxN mask)
{
    if (is_full_iWxN(mask))
        return *(const uWxN_memory *)place;
    uW lanes[LANES];
    for (int k = 0; k < LANES; k++)
        lanes[k] = mask[k] ? *(const uW_memory *)address(place, k, sizeof(uW)) : 0;
    return *(const uWxN_memory *)lanes;
}

INLINE void store_packed_uWxN(void *place, iWxN mask, uWxN a)
{
    if (is_full_iWxN(mask)) {
        *(uWxN_memory *)place = a;
        return;
    }
    for (int k = 0; k < LANES; k++)
        if (mask[k])
            *(uW_memory *)address(place, k, sizeof(uW)) = a[k];
}
