/* exp and the functions built on it. Each writes its argument as n * log(2) + r with a whole n and
 * a small r, takes e^r from a polynomial, and scales by 2^n. */

#if WIDTH == 32
/* Here n is -2 * bias, where both halves of the scale are zero: the result is zero without the
 * underflow that some processors handle slowly, as a masked softmax would have them do. */
CONSTANT f32 exp_floor_f32 = -176;
CONSTANT f32 exp_ceiling_f32 = 89;
/* Beyond these, the result rounds to one. */
CONSTANT f32 tanh_ceiling_f32 = 10;
CONSTANT f32 erf_ceiling_f32 = 4;
#else
CONSTANT f64 exp_floor_f64 = -1418;
CONSTANT f64 exp_ceiling_f64 = 710;
CONSTANT f64 tanh_ceiling_f64 = 20;
CONSTANT f64 erf_ceiling_f64 = 6;
#endif

/* 2^n, from n + bias in the lowest bits of `biased`. */
INLINE fWxN power_of_two_fWxN(uWxN biased) { return float_of_uWxN(biased << fraction_bits_uW); }

/* a * 2^n, from n + 2 * bias in the lowest bits of `biased`. Two factors reach the subnormal
 * numbers and infinity, and only the second one rounds. */
INLINE fWxN scale_fWxN(fWxN a, fWxN biased)
{
    uWxN both = bits_of_fWxN(biased), first = both >> 1;
    return ROUNDED(a * power_of_two_fWxN(first) * power_of_two_fWxN(both - first));
}

/* For x between exp_floor and exp_ceiling, or NaN. */
INLINE fWxN exp_bounded_fWxN(fWxN x)
{
    fWxN rounder = splat_fWxN(rounder_fW + (fW)(2 * bias_uW)), one = splat_fWxN(1);
    fWxN biased = mad_fWxN(x, splat_fWxN(log2_e_fW), rounder), n = biased - rounder;
    fWxN r = mad_fWxN(n, splat_fWxN(-ln2_low_fW), mad_fWxN(n, splat_fWxN(-ln2_high_fW), x));
    return scale_fWxN(mad_fWxN(mad_fWxN(exp_series_fWxN(r), r, one), r, one), biased);
}

INLINE fWxN exp_fWxN(fWxN x)
{
    x = greater_fWxN(splat_fWxN(exp_floor_fW), x);
    return exp_bounded_fWxN(lesser_fWxN(splat_fWxN(exp_ceiling_fW), x));
}

/* Works with half of 2^n, which cannot overflow before the result does. */
INLINE fWxN expm1_fWxN(fWxN x)
{
    fWxN a = lesser_fWxN(splat_fWxN(exp_ceiling_fW), greater_fWxN(splat_fWxN(-64), x));
    fWxN rounder = splat_fWxN(rounder_fW + (fW)(bias_uW - 1));
    fWxN biased = mad_fWxN(a, splat_fWxN(log2_e_fW), rounder), n = biased - rounder;
    fWxN r = mad_fWxN(n, splat_fWxN(-ln2_high_fW), a);
    fWxN r_low = ROUNDED(n * -ln2_low_fW), sum = r + r_low;
    fWxN tail = mad_fWxN(sum * sum, expm1_series_fWxN(sum), r_low);
    fWxN scale = power_of_two_fWxN(bits_of_fWxN(biased));
    fWxN halved = mad_fWxN(scale, tail, mad_fWxN(scale, r, scale - (fW)0.5f));
    return select_fWxN(abs_fWxN(x) < (fW)0x1p-60f, x, halved + halved);
}

/* Takes e^-|x|, so that the lower tail keeps its precision down to the subnormal numbers. */
INLINE fWxN logistic_fWxN(fWxN x)
{
    fWxN small = exp_bounded_fWxN(greater_fWxN(splat_fWxN(exp_floor_fW), -abs_fWxN(x)));
    return select_fWxN(x < 0, small, splat_fWxN(1)) / (small + 1);
}

/* 2^(a * b) + c for a moderate product, a little less accurate than exp: for callers that damp
 * its error. */
INLINE fWxN exp2_plus_fWxN(fWxN a, fWxN b, fWxN c)
{
    fWxN rounder = splat_fWxN(rounder_fW + (fW)bias_uW), biased = mad_fWxN(a, b, rounder);
    fWxN r = mad_fWxN(a, b, rounder - biased);
    fWxN scale = power_of_two_fWxN(bits_of_fWxN(biased));
    return mad_fWxN(mad_fWxN(exp2_series_fWxN(r), r, splat_fWxN(1)), scale, c);
}

INLINE fWxN tanh_fWxN(fWxN x)
{
    fWxN a = lesser_fWxN(splat_fWxN(tanh_ceiling_fW), abs_fWxN(x)), square = a * a;
    fWxN near = mad_fWxN(a * square, tanh_series_fWxN(square), a);
    fWxN far = 1 - 2 / exp2_plus_fWxN(a, splat_fWxN(2 * log2_e_fW), splat_fWxN(1));
    return flip_fWxN(select_fWxN(a > (fW)0.625f, far, near), x);
}

INLINE fWxN erf_fWxN(fWxN x)
{
    fWxN a = lesser_fWxN(splat_fWxN(erf_ceiling_fW), abs_fWxN(x)), one = splat_fWxN(1);
    fWxN near = mad_fWxN(a, erf_series_fWxN(a * a), a);
    fWxN far = -exp2_plus_fWxN(erfc_series_fWxN(a - 1), one, -one);
    return flip_fWxN(select_fWxN(a > 1, far, near), x);
}
