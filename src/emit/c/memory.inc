/* Indices, and the accesses that C has no operator for. */

INLINE iWxN floor_div_iWxN(iWxN a, iW b) { return (a < 0) ^ (((a < 0) ^ a) / b); }

INLINE iWxN floor_mod_iWxN(iWxN a, iW b)
{
    return (iWxN)((uWxN)a - (uWxN)floor_div_iWxN(a, b) * (uW)b);
}

/* In integers, because the place may lie outside the buffer. */
INLINE void *address(const void *base, i64 index, u64 size)
{
    return (void *)(__UINTPTR_TYPE__)((__UINTPTR_TYPE__)base + (u64)index * size);
}

typedef i32xN mask_uWxN;
typedef i64xN mask_u64xN;
INLINE int all_uWxN(mask_uWxN mask) { return !any_i32xN(~mask); }
INLINE int all_u64xN(i64xN mask) { return !any_i64xN(~mask); }

INLINE uWxN load_masked_uWxN(const void *place, mask_uWxN mask)
{
    if (all_uWxN(mask))
        return *(const uWxN_memory *)place;
    uW lanes[LANES];
    for (int k = 0; k < LANES; k++)
        lanes[k] = mask[k] ? *(const uW_memory *)address(place, k, sizeof(uW)) : 0;
    return *(const uWxN_memory *)lanes;
}

INLINE void store_masked_uWxN(void *place, mask_uWxN mask, uWxN a)
{
    if (all_uWxN(mask)) {
        *(uWxN_memory *)place = a;
        return;
    }
    for (int k = 0; k < LANES; k++)
        if (mask[k])
            *(uW_memory *)address(place, k, sizeof(uW)) = a[k];
}

INLINE void stream_f32xN(void *place, f32xN a) { *(f32xN_memory *)place = a; }
INLINE void finish_streams(void) {}

INLINE void store_streaming_f32xN(void *place, f32xN a)
{
    if (IS_ALIGNED(place, sizeof a))
        stream_f32xN(place, a);
    else
        *(f32xN_memory *)place = a;
}
