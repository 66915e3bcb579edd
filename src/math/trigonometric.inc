/* sin, cos, tan and atan2. */

#if WIDTH == 32
/* Three parts of pi / 2 reduce any smaller angle accurately. */
CONSTANT f32 huge_angle_f32 = 0x1p17f;

/* Writes significand * 2^exponent * 2 / pi as a whole number plus a fraction of at most a half, for
 * an exponent of -62 or more. Gives the number modulo 4, and the fraction as *top * 2^-64 + *rest *
 * 2^-128. Only 192 bits of 2 / pi matter: earlier ones add whole turns, and later ones too little
 * (Payne and Hanek's method). */
COLD int quarter_turns(u64 significand, int exponent, i64 *top, u64 *rest)
{
    u64 window[3];
    int word = (exponent + 62) / 64, shift = (exponent + 62) % 64;
    for (int w = 0; w < 3; w++)
        window[w] = two_over_pi_words[word + w] << shift |
                    two_over_pi_words[word + w + 1] >> 1 >> (63 - shift);
    u64 carried = multiply_high(significand, window[2]), low = significand * window[1] + carried;
    u64 high = significand * window[0] + multiply_high(significand, window[1]) + (low < carried);
    *top = (i64)(high << 2 | low >> 62);
    *rest = low << 2;
    return (int)((high + ((u64)1 << 61)) >> 62);
}

/* The same of a finite x of one or more, with the fraction as *high + *low. It has no use for f64, which
 * some devices lack. */
INLINE int turns_of_f32(f32 x, f32 *high, f32 *low)
{
    u32 bits = bits_of_f32(x);
    i64 top;
    u64 rest;
    int turns = quarter_turns((bits & 0x7fffff) | 0x800000, (int)(bits >> 23) - 150, &top, &rest);
    f32 first = (f32)(top >> 1);
    *high = first * 0x1p-63f;
    *low = (f32)((top >> 1) - (i64)first) * 0x1p-63f;
    return turns;
}
#else
CONSTANT f64 huge_angle_f64 = 0x1p30;

INLINE int turns_of_f64(f64 x, f64 *high, f64 *low)
{
    u64 bits = bits_of_f64(x), unit = (u64)1 << 52, rest;
    i64 top;
    int turns = quarter_turns((bits & (unit - 1)) | unit, (int)(bits >> 52) - 1075, &top, &rest);
    f64 first = (f64)(top >> 11) * 0x1p-53;
    f64 second = (f64)((top & 0x7ff) << 42 | (i64)(rest >> 22)) * 0x1p-106;
    f64 third = (f64)(i64)(rest & 0x3fffff) * 0x1p-128;
    *high = (first + second) + third;
    *low = ((first - *high) + second) + third;
    return turns;
}
#endif

/* Part 0, 1 or 2 of a huge angle's reduction: r, what r lacks, and the rounder plus n. With no
 * pointer to write through, it lets a compiler share one reduction between a sine and a cosine. */
COLD fWxN reduce_huge_fWxN(fWxN a, int part)
{
    fW highs[LANES], lows[LANES], turns[LANES];
    for (int k = 0; k < LANES; k++)
        turns[k] = rounder_fW + (fW)turns_of_fW(lane_fWxN(a, k), &highs[k], &lows[k]);
    fWxN high = {EACH(highs[K])}, low = {EACH(lows[K])}, whole = {EACH(turns[K])};
    fWxN pi_high = splat_fWxN(half_pi_high_fW), pi_low = splat_fWxN(half_pi_low_fW);
    low = mad_fWxN(low, pi_high, mad_fWxN(high, pi_low, product_error_fWxN(high, pi_high)));
    return part == 0 ? ROUNDED(high * pi_high) : part == 1 ? low : whole;
}

/* Writes a >= 0 as n * pi / 2 + r, with n in the lowest bits of *quadrant, and gives sin(r). */
INLINE fWxN reduced_sin_fWxN(fWxN a, fWxN *cosine, uWxN *quadrant)
{
    fWxN pi_high = splat_fWxN(half_pi_high_fW), pi_low = splat_fWxN(half_pi_low_fW);
    fWxN biased = mad_fWxN(a, splat_fWxN(two_over_pi_fW), splat_fWxN(rounder_fW));
    fWxN n = biased - rounder_fW, rough = residual_fWxN(a, n, pi_high);
    fWxN step = ROUNDED(n * pi_low), r = rough - step;
    fWxN r_low = ((rough - r) - step) - product_error_fWxN(n, pi_low);
    r_low = mad_fWxN(n, splat_fWxN(-half_pi_lowest_fW), r_low);
    *quadrant = bits_of_fWxN(biased);
    iWxN is_huge = a > huge_angle_fW;
    if (RARELY(any_iWxN(is_huge))) {
        is_huge &= a < infinity_fW;
        fWxN huge = select_fWxN(is_huge, a, splat_fWxN(1));
        r = select_fWxN(is_huge, reduce_huge_fWxN(huge, 0), r);
        r_low = select_fWxN(is_huge, reduce_huge_fWxN(huge, 1), r_low);
        *quadrant = bits_of_fWxN(select_fWxN(is_huge, reduce_huge_fWxN(huge, 2), biased));
    }
    fWxN square = r * r;
    *cosine = mad_fWxN(square, cos_series_fWxN(square), ROUNDED(-r * r_low)) + 1;
    return mad_fWxN(r * square, sin_series_fWxN(square), ROUNDED(r_low * *cosine)) + r;
}

/* sin(|x| + quarters * pi / 2) */
INLINE fWxN shifted_sin_fWxN(fWxN x, uW quarters)
{
    uWxN quadrant;
    fWxN cosine, sine = reduced_sin_fWxN(abs_fWxN(x), &cosine, &quadrant);
    quadrant += quarters;
    fWxN result = select_fWxN((quadrant & 1) == 0, sine, cosine);
    return flip_fWxN(result, float_of_uWxN(quadrant << (WIDTH - 2)));
}

INLINE fWxN sin_fWxN(fWxN x) { return flip_fWxN(shifted_sin_fWxN(x, 0), x); }
INLINE fWxN cos_fWxN(fWxN x) { return shifted_sin_fWxN(x, 1); }

INLINE fWxN tan_fWxN(fWxN x)
{
    uWxN quadrant;
    fWxN cosine, sine = reduced_sin_fWxN(abs_fWxN(x), &cosine, &quadrant);
    iWxN is_even = (quadrant & 1) == 0;
    return flip_fWxN(select_fWxN(is_even, sine, -cosine) / select_fWxN(is_even, cosine, sine), x);
}

/* Finds the angle to the nearer axis, and adds it to that axis or takes it away. */
INLINE fWxN atan2_fWxN(fWxN y, fWxN x)
{
    fWxN across = abs_fWxN(x), up = abs_fWxN(y), one = splat_fWxN(1);
    iWxN is_steep = up > across;
    fWxN t = select_fWxN(is_steep, across, up) / select_fWxN(is_steep, up, across);
    /* Two zeros or two infinities have no quotient. */
    t = select_fWxN(up == across, keep_fWxN(up > 0, one), t);
    fWxN square = t * t, angle = mad_fWxN(t * square, atan_series_fWxN(square), t);
    angle = flip_fWxN(select_fWxN(is_steep, -angle, angle), x);
    fWxN axis = select_fWxN(is_steep, one, keep_fWxN(is_negative_fWxN(x), one + one));
    angle = mad_fWxN(axis, splat_fWxN(half_pi_low_fW), angle);
    return flip_fWxN(mad_fWxN(axis, splat_fWxN(half_pi_high_fW), angle), y);
}
