/* Written by tools/fit_math.py. */

/* 2 / pi in binary, with the point after the first word. */
CONSTANT u64 two_over_pi_words[20] = {
    0x0000000000000000u, 0xa2f9836e4e441529u, 0xfc2757d1f534ddc0u, 0xdb6295993c439041u,
    0xfe5163abdebbc561u, 0xb7246e3a424dd2e0u, 0x06492eea09d1921cu, 0xfe1deb1cb129a73eu,
    0xe88235f52ebb4484u, 0xe99c7026b45f7e41u, 0x3991d639835339f4u, 0x9c845f8bbdf9283bu,
    0x1ff897ffde05980fu, 0xef2f118b5a0a6d1fu, 0x6d367ecf27cb09b7u, 0x4f463f669e5fea2du,
    0x7527bac7ebe5f17bu, 0x3d0739f78a5292eau, 0x6bfb5fb11f8d5d08u, 0x56033046fc7b6babu,
};

CONSTANT f32 log2_e_f32 = 0x1.715476p+0f;
CONSTANT f32 two_over_pi_f32 = 0x1.45f306p-1f;
CONSTANT f32 sqrt_half_f32 = 0x1.6a09e6p-1f;
CONSTANT f32 ln2_high_f32 = 0x1.62e4p-1f;
CONSTANT f32 ln2_low_f32 = 0x1.7f7d1cp-20f;
CONSTANT f32 half_pi_high_f32 = 0x1.921fb6p+0f;
CONSTANT f32 half_pi_low_f32 = -0x1.777a5cp-25f;
CONSTANT f32 half_pi_lowest_f32 = -0x1.ee59dap-50f;
CONSTANT f32 two_thirds_high_f32 = 0x1.555556p-1f;
CONSTANT f32 two_thirds_low_f32 = -0x1.555556p-26f;

CONSTANT f64 log2_e_f64 = 0x1.71547652b82fep+0;
CONSTANT f64 two_over_pi_f64 = 0x1.45f306dc9c883p-1;
CONSTANT f64 sqrt_half_f64 = 0x1.6a09e667f3bcdp-1;
CONSTANT f64 ln2_high_f64 = 0x1.62e42fefa38p-1;
CONSTANT f64 ln2_low_f64 = 0x1.ef35793c7673p-45;
CONSTANT f64 half_pi_high_f64 = 0x1.921fb54442d18p+0;
CONSTANT f64 half_pi_low_f64 = 0x1.1a62633145c07p-54;
CONSTANT f64 half_pi_lowest_f64 = -0x1.f1976b7ed8fbcp-110;
CONSTANT f64 two_thirds_high_f64 = 0x1.5555555555555p-1;
CONSTANT f64 two_thirds_low_f64 = 0x1.5555555555555p-55;

/* (e^x - 1 - x) / x^2; x in [-0.3467, 0.3467]; error 2^-28.3 */
INLINE f32xN exp_series_f32xN(f32xN x)
{
    f32xN p = splat_f32xN(0x1.6a4f8cp-10f);
    p = mad_f32xN(p, x, splat_f32xN(0x1.123988p-7f));
    p = mad_f32xN(p, x, splat_f32xN(0x1.5558aep-5f));
    p = mad_f32xN(p, x, splat_f32xN(0x1.555492p-3f));
    p = mad_f32xN(p, x, splat_f32xN(0x1.fffffcp-2f));
    return p;
}

/* (e^x - 1 - x) / x^2; x in [-0.3467, 0.3467]; error 2^-57.9 */
INLINE f64xN exp_series_f64xN(f64xN x)
{
    f64xN p = splat_f64xN(0x1.ad9c08e349e95p-26);
    p = mad_f64xN(p, x, splat_f64xN(0x1.28ad74d3eb201p-22));
    p = mad_f64xN(p, x, splat_f64xN(0x1.71df0f3b0046cp-19));
    p = mad_f64xN(p, x, splat_f64xN(0x1.a01999f91a6a1p-16));
    p = mad_f64xN(p, x, splat_f64xN(0x1.a01a0136d85ccp-13));
    p = mad_f64xN(p, x, splat_f64xN(0x1.6c16c1843e977p-10));
    p = mad_f64xN(p, x, splat_f64xN(0x1.1111111124b0ap-7));
    p = mad_f64xN(p, x, splat_f64xN(0x1.555555555079p-5));
    p = mad_f64xN(p, x, splat_f64xN(0x1.555555555550bp-3));
    p = mad_f64xN(p, x, splat_f64xN(0x1.000000000000ap-1));
    return p;
}

/* (e^x - 1 - x) / x^2; x in [-0.3467, 0.3467]; error 2^-31.1 */
INLINE f32xN expm1_series_f32xN(f32xN x)
{
    f32xN p = splat_f32xN(0x1.9e6dd8p-13f);
    p = mad_f32xN(p, x, splat_f32xN(0x1.6d3a4ap-10f));
    p = mad_f32xN(p, x, splat_f32xN(0x1.1112dap-7f));
    p = mad_f32xN(p, x, splat_f32xN(0x1.5554f8p-5f));
    p = mad_f32xN(p, x, splat_f32xN(0x1.555554p-3f));
    p = mad_f32xN(p, x, splat_f32xN(0x1p-1f));
    return p;
}

/* (e^x - 1 - x) / x^2; x in [-0.3467, 0.3467]; error 2^-61.6 */
INLINE f64xN expm1_series_f64xN(f64xN x)
{
    f64xN p = splat_f64xN(0x1.1f34590499f15p-29);
    p = mad_f64xN(p, x, splat_f64xN(0x1.af5d3b8fc0fc8p-26));
    p = mad_f64xN(p, x, splat_f64xN(0x1.27e4fc16989cp-22));
    p = mad_f64xN(p, x, splat_f64xN(0x1.71ddf91da2cafp-19));
    p = mad_f64xN(p, x, splat_f64xN(0x1.a01a019c86aefp-16));
    p = mad_f64xN(p, x, splat_f64xN(0x1.a01a01afa520fp-13));
    p = mad_f64xN(p, x, splat_f64xN(0x1.6c16c16c16e8fp-10));
    p = mad_f64xN(p, x, splat_f64xN(0x1.111111110f6fcp-7));
    p = mad_f64xN(p, x, splat_f64xN(0x1.5555555555558p-5));
    p = mad_f64xN(p, x, splat_f64xN(0x1.5555555555559p-3));
    p = mad_f64xN(p, x, splat_f64xN(0x1p-1));
    return p;
}

/* (2^x - 1) / x; x in [-0.5, 0.5]; error 2^-23.4 */
INLINE f32xN exp2_series_f32xN(f32xN x)
{
    f32xN p = splat_f32xN(0x1.5bda4p-10f);
    p = mad_f32xN(p, x, splat_f32xN(0x1.3ce8acp-7f));
    p = mad_f32xN(p, x, splat_f32xN(0x1.c6b6d8p-5f));
    p = mad_f32xN(p, x, splat_f32xN(0x1.ebf9c2p-3f));
    p = mad_f32xN(p, x, splat_f32xN(0x1.62e42ap-1f));
    return p;
}

/* (2^x - 1) / x; x in [-0.5, 0.5]; error 2^-57.8 */
INLINE f64xN exp2_series_f64xN(f64xN x)
{
    f64xN p = splat_f64xN(0x1.e80ecf9c7bf59p-32);
    p = mad_f64xN(p, x, splat_f64xN(0x1.e6119eed86b36p-28));
    p = mad_f64xN(p, x, splat_f64xN(0x1.b5260dab049d1p-24));
    p = mad_f64xN(p, x, splat_f64xN(0x1.62bfcddf2cd2ap-20));
    p = mad_f64xN(p, x, splat_f64xN(0x1.ffcbfbf8c424ap-17));
    p = mad_f64xN(p, x, splat_f64xN(0x1.4309130c00e25p-13));
    p = mad_f64xN(p, x, splat_f64xN(0x1.5d87fe78b3bap-10));
    p = mad_f64xN(p, x, splat_f64xN(0x1.3b2ab6fba11f6p-7));
    p = mad_f64xN(p, x, splat_f64xN(0x1.c6b08d704a0d4p-5));
    p = mad_f64xN(p, x, splat_f64xN(0x1.ebfbdff82c59cp-3));
    p = mad_f64xN(p, x, splat_f64xN(0x1.62e42fefa39efp-1));
    return p;
}

/* (tanh(r) - r) / r^3, x = r^2; x in [0, 0.390625]; error 2^-27.7 */
INLINE f32xN tanh_series_f32xN(f32xN x)
{
    f32xN p = splat_f32xN(-0x1.750ce4p-8f);
    p = mad_f32xN(p, x, splat_f32xN(0x1.51f8cep-6f));
    p = mad_f32xN(p, x, splat_f32xN(-0x1.b835a4p-5f));
    p = mad_f32xN(p, x, splat_f32xN(0x1.1106f6p-3f));
    p = mad_f32xN(p, x, splat_f32xN(-0x1.555532p-2f));
    return p;
}

/* (tanh(r) - r) / r^3, x = r^2; x in [0, 0.390625]; error 2^-56.4 */
INLINE f64xN tanh_series_f64xN(f64xN x)
{
    f64xN p = splat_f64xN(-0x1.0d9b5f1f37228p-16);
    p = mad_f64xN(p, x, splat_f64xN(0x1.438afc46eafa3p-14));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.df52b88743e3ep-13));
    p = mad_f64xN(p, x, splat_f64xN(0x1.3365ba0aad568p-11));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.7d68955de9f1dp-10));
    p = mad_f64xN(p, x, splat_f64xN(0x1.d6cf26afc9e49p-9));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.226e1620e22a2p-7));
    p = mad_f64xN(p, x, splat_f64xN(0x1.664f477a6c64fp-6));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.ba1ba1b503d59p-5));
    p = mad_f64xN(p, x, splat_f64xN(0x1.111111110ac96p-3));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.55555555554ffp-2));
    return p;
}

/* erf(r) / r - 1, x = r^2; x in [0, 1]; error 2^-29.4 */
INLINE f32xN erf_series_f32xN(f32xN x)
{
    f32xN p = splat_f32xN(0x1.4771fcp-14f);
    p = mad_f32xN(p, x, splat_f32xN(-0x1.a3515ep-11f));
    p = mad_f32xN(p, x, splat_f32xN(0x1.53f224p-8f));
    p = mad_f32xN(p, x, splat_f32xN(-0x1.b7f71ap-6f));
    p = mad_f32xN(p, x, splat_f32xN(0x1.ce2ce6p-4f));
    p = mad_f32xN(p, x, splat_f32xN(-0x1.81273ep-2f));
    p = mad_f32xN(p, x, splat_f32xN(0x1.06eba8p-3f));
    return p;
}

/* erf(r) / r - 1, x = r^2; x in [0, 1]; error 2^-56.0 */
INLINE f64xN erf_series_f64xN(f64xN x)
{
    f64xN p = splat_f64xN(-0x1.a220c12c2d365p-31);
    p = mad_f64xN(p, x, splat_f64xN(0x1.d3d4d31032c89p-27));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.5b8b4ade30ab5p-23));
    p = mad_f64xN(p, x, splat_f64xN(0x1.b96b2e63da77p-20));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.f4c82b7f46d89p-17));
    p = mad_f64xN(p, x, splat_f64xN(0x1.f9a29684cb1aep-14));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.c02daeb578aep-11));
    p = mad_f64xN(p, x, splat_f64xN(0x1.565bcceed2d63p-8));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.b82ce311a9598p-6));
    p = mad_f64xN(p, x, splat_f64xN(0x1.ce2f21a03f8b5p-4));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.812746b03799dp-2));
    p = mad_f64xN(p, x, splat_f64xN(0x1.06eba8214db68p-3));
    return p;
}

/* log2(erfc(1 + x)); x in [0, 3]; error 2^-27.4 */
INLINE f32xN erfc_series_f32xN(f32xN x)
{
    f32xN p = splat_f32xN(0x1.7de67p-13f);
    p = mad_f32xN(p, x, splat_f32xN(-0x1.3181e4p-9f));
    p = mad_f32xN(p, x, splat_f32xN(0x1.c738b6p-7f));
    p = mad_f32xN(p, x, splat_f32xN(-0x1.e8d73p-5f));
    p = mad_f32xN(p, x, splat_f32xN(-0x1.37666ap+0f));
    p = mad_f32xN(p, x, splat_f32xN(-0x1.e75306p+1f));
    p = mad_f32xN(p, x, splat_f32xN(-0x1.558eaep+1f));
    return p;
}

/* log2(erfc(1 + x)); x in [0, 5]; error 2^-57.0 */
INLINE f64xN erfc_series_f64xN(f64xN x)
{
    f64xN p = splat_f64xN(-0x1.e895524a5f707p-38);
    p = mad_f64xN(p, x, splat_f64xN(0x1.77802d6e30b0fp-33));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.0402126412043p-29));
    p = mad_f64xN(p, x, splat_f64xN(0x1.a47c2673aee9dp-27));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.9c7dcdcd6a0a8p-25));
    p = mad_f64xN(p, x, splat_f64xN(0x1.66378edcb4abap-24));
    p = mad_f64xN(p, x, splat_f64xN(0x1.3da123daa07acp-22));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.9cd76bf3a4245p-19));
    p = mad_f64xN(p, x, splat_f64xN(0x1.d42cff5ba2711p-17));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.492a3814bb266p-15));
    p = mad_f64xN(p, x, splat_f64xN(0x1.3e3dbc6a6ce2fp-15));
    p = mad_f64xN(p, x, splat_f64xN(0x1.6701b1b5db577p-12));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.7603d9dc4025ep-9));
    p = mad_f64xN(p, x, splat_f64xN(0x1.da5764113237dp-7));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.eb313685f705p-5));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.37627e9b5d816p+0));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.e75328fe78c2ep+1));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.558eada6637f3p+1));
    return p;
}

/* (log(1 + x) - x) / x^2; x in [-0.293, 0.4143]; error 2^-27.8 */
INLINE f32xN log_series_f32xN(f32xN x)
{
    f32xN p = splat_f32xN(-0x1.381404p-4f);
    p = mad_f32xN(p, x, splat_f32xN(0x1.08751ap-3f));
    p = mad_f32xN(p, x, splat_f32xN(-0x1.0f5204p-3f));
    p = mad_f32xN(p, x, splat_f32xN(0x1.226c82p-3f));
    p = mad_f32xN(p, x, splat_f32xN(-0x1.5423e8p-3f));
    p = mad_f32xN(p, x, splat_f32xN(0x1.99a41cp-3f));
    p = mad_f32xN(p, x, splat_f32xN(-0x1.000438p-2f));
    p = mad_f32xN(p, x, splat_f32xN(0x1.55555p-2f));
    p = mad_f32xN(p, x, splat_f32xN(-0x1.fffff8p-2f));
    return p;
}

/* (2 atanh(r) - 2r) / r^3, x = r^2; x in [0, 0.02944]; error 2^-59.5 */
INLINE f64xN log_series_f64xN(f64xN x)
{
    f64xN p = splat_f64xN(0x1.2f0447971a54fp-3);
    p = mad_f64xN(p, x, splat_f64xN(0x1.39a1dc12cad4p-3));
    p = mad_f64xN(p, x, splat_f64xN(0x1.74663d5ccfafdp-3));
    p = mad_f64xN(p, x, splat_f64xN(0x1.c71c5212859aep-3));
    p = mad_f64xN(p, x, splat_f64xN(0x1.24924941e30cbp-2));
    p = mad_f64xN(p, x, splat_f64xN(0x1.999999997ff06p-2));
    p = mad_f64xN(p, x, splat_f64xN(0x1.5555555555592p-1));
    return p;
}

/* (2 atanh(r) - 2r - 2r^3 / 3) / r^5, x = r^2; x in [0, 0.02944]; error 2^-36.8 */
INLINE f32xN power_series_f32xN(f32xN x)
{
    f32xN p = splat_f32xN(0x1.dfa254p-3f);
    p = mad_f32xN(p, x, splat_f32xN(0x1.24527cp-2f));
    p = mad_f32xN(p, x, splat_f32xN(0x1.999ap-2f));
    return p;
}

/* (2 atanh(r) - 2r - 2r^3 / 3) / r^5, x = r^2; x in [0, 0.02944]; error 2^-73.5 */
INLINE f64xN power_series_f64xN(f64xN x)
{
    f64xN p = splat_f64xN(0x1.eac62de5521dcp-4);
    p = mad_f64xN(p, x, splat_f64xN(0x1.de3d64ccaf5d4p-4));
    p = mad_f64xN(p, x, splat_f64xN(0x1.11206f6c75318p-3));
    p = mad_f64xN(p, x, splat_f64xN(0x1.3b1364c8062e9p-3));
    p = mad_f64xN(p, x, splat_f64xN(0x1.745d182959b4ap-3));
    p = mad_f64xN(p, x, splat_f64xN(0x1.c71c71c5968c7p-3));
    p = mad_f64xN(p, x, splat_f64xN(0x1.2492492492f51p-2));
    p = mad_f64xN(p, x, splat_f64xN(0x1.9999999999996p-2));
    return p;
}

/* (sin(r) - r) / r^3, x = r^2; x in [0, 0.64]; error 2^-27.7 */
INLINE f32xN sin_series_f32xN(f32xN x)
{
    f32xN p = splat_f32xN(-0x1.990f92p-13f);
    p = mad_f32xN(p, x, splat_f32xN(0x1.1106aep-7f));
    p = mad_f32xN(p, x, splat_f32xN(-0x1.555544p-3f));
    return p;
}

/* (sin(r) - r) / r^3, x = r^2; x in [0, 0.64]; error 2^-57.5 */
INLINE f64xN sin_series_f64xN(f64xN x)
{
    f64xN p = splat_f64xN(0x1.5d6bde8735ef5p-33);
    p = mad_f64xN(p, x, splat_f64xN(-0x1.ae5ddfc880064p-26));
    p = mad_f64xN(p, x, splat_f64xN(0x1.71de34ccf17f2p-19));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.a01a019b4e192p-13));
    p = mad_f64xN(p, x, splat_f64xN(0x1.111111110f26dp-7));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.5555555555545p-3));
    return p;
}

/* (cos(r) - 1) / r^2, x = r^2; x in [0, 0.64]; error 2^-32.6 */
INLINE f32xN cos_series_f32xN(f32xN x)
{
    f32xN p = splat_f32xN(0x1.99911cp-16f);
    p = mad_f32xN(p, x, splat_f32xN(-0x1.6c0af4p-10f));
    p = mad_f32xN(p, x, splat_f32xN(0x1.555548p-5f));
    p = mad_f32xN(p, x, splat_f32xN(-0x1p-1f));
    return p;
}

/* (cos(r) - 1) / r^2, x = r^2; x in [0, 0.64]; error 2^-63.5 */
INLINE f64xN cos_series_f64xN(f64xN x)
{
    f64xN p = splat_f64xN(-0x1.8f7e01aa6347p-37);
    p = mad_f64xN(p, x, splat_f64xN(0x1.1ee98d7c1b04dp-29));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.27e4f77e2c28ap-22));
    p = mad_f64xN(p, x, splat_f64xN(0x1.a01a019bef04p-16));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.6c16c16c149a5p-10));
    p = mad_f64xN(p, x, splat_f64xN(0x1.5555555555548p-5));
    p = mad_f64xN(p, x, splat_f64xN(-0x1p-1));
    return p;
}

/* (atan(r) - r) / r^3, x = r^2; x in [0, 1]; error 2^-28.5 */
INLINE f32xN atan_series_f32xN(f32xN x)
{
    f32xN p = splat_f32xN(-0x1.d3432cp-10f);
    p = mad_f32xN(p, x, splat_f32xN(0x1.641b7p-7f));
    p = mad_f32xN(p, x, splat_f32xN(-0x1.fd781ap-6f));
    p = mad_f32xN(p, x, splat_f32xN(0x1.da2836p-5f));
    p = mad_f32xN(p, x, splat_f32xN(-0x1.5808d6p-4f));
    p = mad_f32xN(p, x, splat_f32xN(0x1.c08c46p-4f));
    p = mad_f32xN(p, x, splat_f32xN(-0x1.242086p-3f));
    p = mad_f32xN(p, x, splat_f32xN(0x1.9991e4p-3f));
    p = mad_f32xN(p, x, splat_f32xN(-0x1.55553ep-2f));
    return p;
}

/* (atan(r) - r) / r^3, x = r^2; x in [0, 1]; error 2^-57.6 */
INLINE f64xN atan_series_f64xN(f64xN x)
{
    f64xN p = splat_f64xN(0x1.bbf59c6dff342p-17);
    p = mad_f64xN(p, x, splat_f64xN(-0x1.3f3b39c44f345p-13));
    p = mad_f64xN(p, x, splat_f64xN(0x1.b40065ad546b4p-11));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.7a3d80e43c5fdp-9));
    p = mad_f64xN(p, x, splat_f64xN(0x1.d7bcde5e3e746p-8));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.c7925d940bc25p-7));
    p = mad_f64xN(p, x, splat_f64xN(0x1.683e1cd474eeep-6));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.e9fb197c1fff7p-6));
    p = mad_f64xN(p, x, splat_f64xN(0x1.2c2eae4b97f7bp-5));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.59a4257ec359p-5));
    p = mad_f64xN(p, x, splat_f64xN(0x1.82dae581bf0a5p-5));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.ae5e769931747p-5));
    p = mad_f64xN(p, x, splat_f64xN(0x1.e1bba738ace72p-5));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.110e51368ab79p-4));
    p = mad_f64xN(p, x, splat_f64xN(0x1.3b13669bd32adp-4));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.745d11ae92924p-4));
    p = mad_f64xN(p, x, splat_f64xN(0x1.c71c717fd0ac4p-4));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.249249237f5a8p-3));
    p = mad_f64xN(p, x, splat_f64xN(0x1.99999999955b4p-3));
    p = mad_f64xN(p, x, splat_f64xN(-0x1.5555555555526p-2));
    return p;
}
