/* sin, cos, tan and atan2. */

#if WIDTH == 32
/* Three parts of pi / 2 reduce any smaller angle accurately. */
static const f32 huge_angle_f32 = 0x1p17f;

/* Writes x * 2 / pi, for a finite x above 2^-10, as a whole number plus a fraction of at most a
 * half. Gives the number modulo 4, and the fraction as *high + *low. Only 192 bits of 2 / pi
 * matter: earlier ones add whole turns, and later ones too little (Payne and Hanek's method). */
COLD int quarter_turns(f64 x, f64 *high, f64 *low)
{
    u64 bits, window[3];
    __builtin_memcpy(&bits, &x, sizeof bits);
    u64 significand = (bits & 0xfffffffffffffu) | 0x10000000000000u, start = (bits >> 52) - 1013;
    for (int w = 0; w < 3; w++) {
        const u64 *words = two_over_pi_words + start / 64 + w;
        window[w] = words[0] << start % 64 | words[1] >> 1 >> (63 - start % 64);
    }
    __uint128_t turns = ((__uint128_t)(significand * window[0]) << 64) +
                        (__uint128_t)significand * window[1] +
                        ((__uint128_t)significand * window[2] >> 64);
    f64 first = (f64)((i64)(turns >> 62) >> 11) * 0x1p-53;
    f64 second = (f64)((i64)(turns >> 20) & 0x1fffffffffffff) * 0x1p-106;
    f64 third = (f64)((i64)turns & 0xfffff) * 0x1p-126;
    *high = (first + second) + third;
    *low = ((first - *high) + second) + third;
    return (int)((turns + ((__uint128_t)1 << 125)) >> 126);
}
#else
static const f64 huge_angle_f64 = 0x1p30;
#endif

/* Writes a >= 0 as n * pi / 2 + r, with n in the lowest bits of *quadrant, and gives sin(r). */
INLINE fWxN reduced_sin_fWxN(fWxN a, fWxN *cosine, uWxN *quadrant)
{
    fWxN pi_high = splat_fWxN(half_pi_high_fW), pi_low = splat_fWxN(half_pi_low_fW);
    fWxN biased = mad_fWxN(a, splat_fWxN(two_over_pi_fW), splat_fWxN(rounder_fW));
    fWxN n = biased - rounder_fW, rough = residual_fWxN(a, n, pi_high);
    fWxN step = n * pi_low, r = rough - step;
    fWxN r_low = ((rough - r) - step) - product_error_fWxN(n, pi_low);
    r_low = mad_fWxN(n, splat_fWxN(-half_pi_lowest_fW), r_low);
    *quadrant = (uWxN)biased;
    iWxN is_huge = a > huge_angle_fW;
    if (__builtin_expect(any_iWxN(is_huge), 0)) {
        fW highs[LANES], lows[LANES], turns[LANES];
        is_huge &= a < infinity_fW;
        for (int k = 0; k < LANES; k++) {
            f64 high, low;
            turns[k] = rounder_fW + (fW)quarter_turns(is_huge[k] ? a[k] : 1, &high, &low);
            highs[k] = (fW)high;
            lows[k] = (fW)((high - highs[k]) + low);
        }
        fWxN high = {EACH(highs[K])}, low = {EACH(lows[K])};
        low = mad_fWxN(low, pi_high, mad_fWxN(high, pi_low, product_error_fWxN(high, pi_high)));
        r = select_fWxN(is_huge, high * pi_high, r);
        r_low = select_fWxN(is_huge, low, r_low);
        *quadrant = (uWxN)select_fWxN(is_huge, (fWxN){EACH(turns[K])}, biased);
    }
    fWxN square = r * r;
    *cosine = mad_fWxN(square, cos_series_fWxN(square), -r * r_low) + 1;
    return mad_fWxN(r * square, sin_series_fWxN(square), r_low * *cosine) + r;
}

/* sin(|x| + quarters * pi / 2) */
INLINE fWxN shifted_sin_fWxN(fWxN x, uW quarters)
{
    uWxN quadrant;
    fWxN cosine, sine = reduced_sin_fWxN(abs_fWxN(x), &cosine, &quadrant);
    quadrant += quarters;
    fWxN result = select_fWxN((quadrant & 1) == 0, sine, cosine);
    return flip_fWxN(result, (fWxN)(quadrant << (WIDTH - 2)));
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
