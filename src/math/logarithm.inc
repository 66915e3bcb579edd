/* log, and the powers and roots. */

/* Writes x as 2^exponent * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2), and gives f. Where
 * the logarithm is not finite, the exponent is that logarithm. */
INLINE fWxN log_split_fWxN(fWxN x, fWxN *exponent)
{
    fWxN offset = splat_fWxN(-two_to_fraction_bits_fW - (fW)bias_uW);
    /* Adding one to the exponent field takes infinity and NaN below zero, as integers. */
    uW unit = (uW)1 << fraction_bits_uW;
    if (RARELY(any_iWxN((iWxN)(bits_of_fWxN(x) + unit) < (iW)(2 * unit)))) {
        iWxN tiny = x < least_normal_fW;
        offset -= keep_fWxN(tiny, splat_fWxN((fW)fraction_bits_uW));
        offset = select_fWxN(x < infinity_fW, offset, x);
        offset = select_fWxN(x < 0, splat_fWxN(nan_fW), offset);
        offset = select_fWxN(x == 0, splat_fWxN(-infinity_fW), offset);
        x = select_fWxN(tiny, x * two_to_fraction_bits_fW, x);
    }
    uWxN start = bits_of_fWxN(splat_fWxN(sqrt_half_fW));
    uWxN bits = bits_of_fWxN(x) + (bits_of_fWxN(splat_fWxN(1)) - start);
    uWxN whole = bits_of_fWxN(splat_fWxN(two_to_fraction_bits_fW));
    *exponent = float_of_uWxN(bits >> fraction_bits_uW | whole) + offset;
    return float_of_uWxN((bits & (unit - 1)) + start) - 1;
}

#if WIDTH == 32
/* log(1 + f) - f + extra */
INLINE f32xN log_tail_f32xN(f32xN f, f32xN extra)
{
    return mad_f32xN(f * f, log_series_f32xN(f), extra);
}
#else
/* A polynomial in f would be three times as long as this one in s, where 2s = f - s * f. */
INLINE f64xN log_tail_f64xN(f64xN f, f64xN extra)
{
    f64xN s = f / (f + 2), square = s * s;
    return mad_f64xN(s, mad_f64xN(square, log_series_f64xN(square), -f), extra);
}
#endif

/* log(x) + extra, for a small extra. */
INLINE fWxN log_plus_fWxN(fWxN x, fWxN extra)
{
    fWxN exponent, f = log_split_fWxN(x, &exponent);
    fWxN tail = log_tail_fWxN(f, mad_fWxN(exponent, splat_fWxN(ln2_low_fW), extra));
    return mad_fWxN(exponent, splat_fWxN(ln2_high_fW), f + tail);
}

INLINE fWxN log_fWxN(fWxN x) { return log_plus_fWxN(x, splat_fWxN((fW)-0.0f)); }

/* The logarithm of the rounded sum, corrected to first order for what the rounding lost. */
INLINE fWxN log1p_fWxN(fWxN x)
{
    fWxN sum = x + 1, lost = (x - (sum - 1)) / sum;
    return select_fWxN(x == 0, x, log_plus_fWxN(sum, keep_fWxN(abs_fWxN(lost) < 1, lost)));
}

/* log(x) as the result plus *low, with ten more bits than one number holds. It sums
 * 2s + s^3 * (2/3 + ...), with s = f / (2 + f), and follows each rounding that matters. */
INLINE fWxN log_extended_fWxN(fWxN x, fWxN *low)
{
    fWxN exponent, f = log_split_fWxN(x, &exponent);
    fWxN inverse = 1 / (f + 2), s = ROUNDED(f * inverse);
    fWxN s_low = ROUNDED(residual_fWxN(f - (s + s), s, f) * inverse);
    fWxN square = ROUNDED(s * s), cube = ROUNDED(square * s);
    fWxN cube_low = mad_fWxN(product_error_fWxN(s, s), s, product_error_fWxN(square, s));
    fWxN rest = mad_fWxN(square, power_series_fWxN(square), splat_fWxN(two_thirds_low_fW));
    fWxN factor = two_thirds_high_fW + rest, factor_low = (two_thirds_high_fW - factor) + rest;
    fWxN tail = ROUNDED(cube * factor), head = (s + s) + tail;
    fWxN error = mad_fWxN(cube_low, factor, product_error_fWxN(cube, factor));
    error = mad_fWxN(cube, factor_low, error) + (((s + s) - head) + tail);
    /* The derivative by s is 2 / (1 - s^2). */
    error = mad_fWxN(s_low + s_low, mad_fWxN(square, square, square) + 1, error);
    fWxN whole = ROUNDED(exponent * ln2_high_fW), sum = whole + head;
    *low = mad_fWxN(exponent, splat_fWxN(ln2_low_fW), ((whole - sum) + head) + error);
    return sum;
}

/* e^(x + low). Its error before the last rounding is far below half a unit, so that a power that
 * the type can hold, such as 10^2, comes out exactly. */
INLINE fWxN exp_extended_fWxN(fWxN x, fWxN low)
{
    low = keep_fWxN(abs_fWxN(x) < -exp_floor_fW, low);
    x = lesser_fWxN(splat_fWxN(exp_ceiling_fW), greater_fWxN(splat_fWxN(exp_floor_fW), x));
    fWxN rounder = splat_fWxN(rounder_fW + (fW)(2 * bias_uW));
    fWxN biased = mad_fWxN(x, splat_fWxN(log2_e_fW), rounder), n = biased - rounder;
    fWxN high = mad_fWxN(n, splat_fWxN(-ln2_high_fW), x);
    low = mad_fWxN(n, splat_fWxN(-ln2_low_fW), low);
    fWxN r = high + low, head = r + 1;
    fWxN tail = mad_fWxN((high - r) + low, head, (1 - head) + r);
    return scale_fWxN(head + mad_fWxN(r * r, expm1_series_fWxN(r), tail), biased);
}

INLINE fWxN power_fWxN(fWxN x, fWxN y)
{
    fWxN a = abs_fWxN(x), one = splat_fWxN(1), low, high = log_extended_fWxN(a, &low);
    fWxN result = exp_extended_fWxN(ROUNDED(y * high), mad_fWxN(y, low, product_error_fWxN(y, high)));
    result = select_fWxN((y == 0) | (x == 1) | ((a == 1) & (y == y)), one, result);
    iWxN is_whole = round_even_fWxN(y) == y;
    iWxN is_odd = is_whole & (round_even_fWxN(y * (fW)0.5f) != y * (fW)0.5f);
    iWxN is_complex = ~is_whole & (x < 0) & (a < infinity_fW);
    return select_fWxN(is_complex, splat_fWxN(nan_fW), flip_fWxN(result, keep_fWxN(is_odd, x)));
}

/* An estimate through exp and log, then one step of Newton's method. */
INLINE fWxN cbrt_fWxN(fWxN x)
{
    fWxN a = abs_fWxN(x), third = splat_fWxN((fW)1 / 3);
    fWxN root = exp_fWxN(ROUNDED(log_fWxN(a) * third));
    root = mad_fWxN(a / (root * root) - root, third, root);
    return select_fWxN((a > 0) & (a < infinity_fW), flip_fWxN(root, x), x);
}

/* Not the processor's estimate, whose bits differ between vendors. */
INLINE fWxN rsqrt_fWxN(fWxN x) { return 1 / sqrt_fWxN(x); }
