/* Multiply-add for targets that have no instruction for it. */

/* a * b + c, with one rounding or two. */
INLINE fWxN mad_fWxN(fWxN a, fWxN b, fWxN c) { return ROUNDED(a * b) + c; }

/* The leading half of the significand (Veltkamp's split). */
INLINE fWxN upper_half_fWxN(fWxN a)
{
    fWxN scaled = ROUNDED(a * (fW)(((uW)1 << (fraction_bits_uW / 2 + 1)) + 1));
    return scaled - (scaled - a);
}

/* What rounding takes from a * b: exact, away from overflow and underflow (Dekker's product). */
INLINE fWxN product_error_fWxN(fWxN a, fWxN b)
{
    fWxN a_high = upper_half_fWxN(a), a_low = a - a_high;
    fWxN b_high = upper_half_fWxN(b), b_low = b - b_high;
    fWxN head = ROUNDED(a_high * b_high) - ROUNDED(a * b);
    return head + ROUNDED(a_high * b_low) + ROUNDED(a_low * b_high) + ROUNDED(a_low * b_low);
}

/* c - a * b, accurate even when the two nearly cancel. */
INLINE fWxN residual_fWxN(fWxN c, fWxN a, fWxN b)
{
    return (c - ROUNDED(a * b)) - product_error_fWxN(a, b);
}
