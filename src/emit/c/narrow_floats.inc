/* Floats of 8 and 16 bits. In registers they are f32 values that the narrow type holds exactly.
 * The format parameters are constants, and fold away. GPUs use these too. */

/* Cuts an integer to what a float of its width holds. A sticky last bit stands for what was cut,
 * so that rounding that float to a narrower one is as good as rounding the integer. */
INLINE tWxN sticky_tWxN(tWxN a)
{
    tW low = ((tW)1 << (WIDTH - 1 - fraction_bits_uW)) - 1;
    fWxN size = abs_fWxN(float_from_tWxN(a));
    return select_tWxN(size > two_to_fraction_bits_fW, (a | ((a & low) + low)) & ~low, a);
}

/* The same, of a 64-bit scalar as an f32, and so without f64. */
INLINE f32 sticky_float_u64(u64 a)
{
    f32 scale = 1;
    for (; a >> 24; scale *= 256)
        a = a >> 8 | ((a & 255) != 0);
    return (f32)(i32)a * scale;
}

INLINE f32 sticky_float_i64(i64 a)
{
    return a < 0 ? -sticky_float_u64(-(u64)a) : sticky_float_u64((u64)a);
}

/* Adds and takes away a number so large that the sum has just the wanted precision. */
INLINE fWxN round_narrow_fWxN(fWxN a, int fraction, fW least_normal, fW largest, fW overflow)
{
    fWxN size = lesser_fWxN(splat_fWxN(2 * largest), abs_fWxN(a));
    fWxN binade = float_of_uWxN(bits_of_fWxN(size) & bits_of_fW(infinity_fW));
    fWxN rounder = greater_fWxN(binade, splat_fWxN(least_normal)) *
                   (two_to_fraction_bits_fW / (1 << fraction));
    size = (size + rounder) - rounder;
    return flip_fWxN(select_fWxN(size > largest, splat_fWxN(overflow), size), a);
}

INLINE f32xN round_half_f32xN(f32xN a)
{
    return round_narrow_f32xN(a, 10, 0x1p-14f, 65504, infinity_f32);
}

INLINE f32xN round_bfloat_f32xN(f32xN a)
{
    u32xN bits = bits_of_f32xN(a);
    bits = select_u32xN(a == a, bits + 0x7fff + (bits >> 16 & 1), bits | 0x400000);
    return float_of_u32xN(bits & 0xffff0000);
}

/* For formats whose one zero and one NaN have no sign. */
INLINE f32xN unsign_f32xN(f32xN a) { return select_f32xN(a == a, a + 0.0f, splat_f32xN(nan_f32)); }

/* Magnitudes above the pattern `largest` are infinity and the NaNs, whose payloads carry over. */
INLINE f32xN decode_u32xN(u32xN bits, int width, int fraction, int bias, int largest)
{
    i32xN size = (i32xN)bits & ((1 << (width - 1)) - 1), moved = size << (23 - fraction);
    u32xN special = ones_i32xN(size > largest) & 0x7f800000;
    f32xN normal = float_of_u32xN((u32xN)(moved + ((127 - bias) << 23)) | special);
    f32xN tiny = float_from_i32xN(size) * float_of_u32((u32)(128 - bias - fraction) << 23);
    return flip_f32xN(select_f32xN(size < 1 << fraction, tiny, normal),
                      float_of_u32xN(bits << (32 - width)));
}

/* `nan_bits` are set in every NaN. */
INLINE u32xN encode_f32xN(f32xN a, int width, int fraction, int bias, int nan_bits)
{
    f32xN size = abs_f32xN(a),
          rounder = splat_f32xN(float_of_u32((u32)(151 - bias - fraction) << 23));
    i32xN moved = (i32xN)bits_of_f32xN(size) >> (23 - fraction);
    i32xN normal = moved - ((127 - bias) << fraction);
    i32xN tiny = (i32xN)(bits_of_f32xN(size + rounder) - bits_of_f32xN(rounder));
    i32xN bits = select_i32xN(normal < 1 << fraction, tiny, normal);
    bits = select_i32xN(size < infinity_f32, bits, (moved & ((1 << (width - 1)) - 1)) | nan_bits);
    return (u32xN)bits | bits_of_f32xN(a) >> 31 << (width - 1);
}

INLINE f32xN decode_half_u32xN(u32xN bits) { return decode_u32xN(bits, 16, 10, 15, 0x7bff); }
INLINE u32xN encode_half_f32xN(f32xN a) { return encode_f32xN(a, 16, 10, 15, 0); }

/* These may quieten a signalling NaN. */
INLINE f32xN load_half_u16xN(u16xN bits) { return decode_half_u32xN(u32_from_u16xN(bits)); }
INLINE u16xN store_half_f32xN(f32xN a) { return u16_from_u32xN(encode_half_f32xN(a)); }

/* In these formats, the pattern of negative zero is the NaN. */
INLINE f32xN decode_fnuz_u32xN(u32xN bits, int fraction, int bias)
{
    return select_f32xN(bits == 0x80, splat_f32xN(nan_f32),
                        decode_u32xN(bits, 8, fraction, bias, 0x7f));
}

INLINE u32xN encode_fnuz_f32xN(f32xN a, int fraction, int bias)
{
    return select_u32xN(a == a, encode_f32xN(a, 8, fraction, bias, 0), splat_u32xN(0x80));
}
