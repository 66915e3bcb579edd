/* The evaluator's arithmetic, at the edges that docs/numerics.md describes. */
#include "support/eval_case.h"
#include "support/unit.h"

static void integers_never_trap(Arena *arena)
{
    static const EvalCase cases[] = {
        {"divide",
         {"4xi32 [7, -7, 7, -2147483648]", "4xi32 [2, 2, 0, -1]"},
         .results = {"4xi32 [3, -3, -1, -2147483648]"}},
        {"divide",
         {"2xi64 [-9223372036854775808, 1]", "2xi64 [-1, 0]"},
         .results = {"2xi64 [-9223372036854775808, -1]"}},
        {"divide", {"2xui8 [7, 255]", "2xui8 [0, 255]"}, .results = {"2xui8 [255, 1]"}},
        {"remainder",
         {"4xi8 [7, -7, 7, -128]", "4xi8 [-2, 2, 0, -1]"},
         .results = {"4xi8 [1, -1, 7, 0]"}},
        {"power",
         {"6xi8 [3, 0, 2, -1, -1, 0]", "6xi8 [5, 0, -1, -3, -2, -1]"},
         .results = {"6xi8 [-13, 1, 0, -1, 1, 0]"}},
        {"add", {"2xi4 [7, -8]", "2xi4 [1, -1]"}, .results = {"2xi4 [-8, 7]"}},
        {"add", {"2xi1 [true, false]", "2xi1 [true, false]"}, .results = {"2xi1 [true, false]"}},
        {"abs", {"2xi8 [-128, -3]"}, .results = {"2xi8 [-128, 3]"}},
        {"maximum",
         {"ui64 18446744073709551615", "ui64 1"},
         .results = {"ui64 18446744073709551615"}},
    };
    assert_eval_cases(arena, cases, COUNT_OF(cases));
}

static void bits_stay_within_the_element(Arena *arena)
{
    static const EvalCase cases[] = {
        {"shift_left", {"3xi8 1", "3xi8 [7, 8, -1]"}, .results = {"3xi8 [-128, 0, 0]"}},
        {"shift_right_logical", {"3xi8 -1", "3xi8 [1, 8, -1]"}, .results = {"3xi8 [127, 0, 0]"}},
        {"shift_right_arithmetic",
         {"3xi64 [-8, -8, 8]", "3xi64 [1, 64, 99]"},
         .results = {"3xi64 [-4, -1, 0]"}},
        {"shift_right_arithmetic",
         {"2xui8 128", "2xui8 [1, 200]"},
         .results = {"2xui8 [192, 255]"}},
        {"popcnt", {"2xi4 [-1, 5]"}, .results = {"2xi4 [4, 2]"}},
        {"count_leading_zeros", {"3xi16 [0, 1, -1]"}, .results = {"3xi16 [16, 15, 0]"}},
        {"bitcast_convert", {"f32 1.0"}, .results = {"2xui16 [0, 16256]"}},
        {"bitcast_convert", {"2xui8 [33, 254]"}, .results = {"2x2xui4 [[1, 2], [14, 15]]"}},
        {"bitcast_convert", {"4xi1 [true, false, false, true]"}, .results = {"ui4 9"}},
    };
    assert_eval_cases(arena, cases, COUNT_OF(cases));
}

static void conversions_saturate_or_round_once(Arena *arena)
{
    static const EvalCase cases[] = {
        {"convert",
         {"4xf32 [0x7FC00000, 300.0, -300.0, -1.9]"},
         .results = {"4xi8 [0, 127, -128, -1]"}},
        {"convert",
         {"3xf32 [-1.0, 1.0e30, 2.5]"},
         .results = {"3xui64 [0, 18446744073709551615, 2]"}},
        {"convert",
         {"2xf64 [9223372036854775808.0, -1.0e19]"},
         .results = {"2xi64 [9223372036854775807, -9223372036854775808]"}},
        {"convert", {"3xi32 [256, 0, -1]"}, .results = {"3xi1 [true, false, true]"}},
        /* 2^60 + 2^36 + 1 is just over a tie, and exactly on it once rounded to a double. */
        {"convert", {"i64 1152921573326323713"}, .results = {"f32 0x5D800001"}},
        {"convert", {"2xf32 [448.0, 500.0]"}, .results = {"2xf8E4M3FN [448.0, 0x7F]"}},
        {"convert", {"complex<f32> (2.5, 1.0)"}, .results = {"i32 2"}},
        {"convert", {"ui8 200"}, .results = {"complex<f64> (200.0, 0.0)"}},
    };
    assert_eval_cases(arena, cases, COUNT_OF(cases));
}

static void floats_keep_nan_and_signed_zero(Arena *arena)
{
    static const EvalCase cases[] = {
        {"maximum",
         {"4xf32 [0x7FC00000, 1.0, -0.0, 0.0]", "4xf32 [1.0, 0x7FC00000, 0.0, -0.0]"},
         .results = {"4xf32 [0x7FC00000, 0x7FC00000, 0.0, 0.0]"}},
        {"minimum",
         {"4xf16 [0x7E00, 1.0, -0.0, 0.0]", "4xf16 [1.0, 0x7E00, 0.0, -0.0]"},
         .results = {"4xf16 [0x7E00, 0x7E00, -0.0, -0.0]"}},
        {"clamp",
         {"f32 0.0", "3xf32 [-1.0, 0x7FC00000, 5.0]", "f32 2.0"},
         .results = {"3xf32 [0.0, 0x7FC00000, 2.0]"}},
        {"sign", {"3xf32 [-0.0, -3.0, 0x7FC00000]"}, .results = {"3xf32 [-0.0, -1.0, 0x7FC00000]"}},
        {"round_nearest_even", {"3xf32 [-0.5, 1.5, 2.5]"}, .results = {"3xf32 [-0.0, 2.0, 2.0]"}},
        {"compare",
         {"3xf32 [-0.0, 1.0, 0xFFC00000]", "3xf32 [0.0, 0x7FC00000, 1.0]"},
         .results = {"3xi1 false"},
         .details = "{comparison_direction = #stablehlo<comparison_direction LT>}"},
        {"compare",
         {"3xf32 [-0.0, 1.0, 0xFFC00000]", "3xf32 [0.0, 0x7FC00000, 1.0]"},
         .results = {"3xi1 true"},
         .details = "{comparison_direction = #stablehlo<comparison_direction LT>, compare_type = "
                    "#stablehlo<comparison_type TOTALORDER>}"},
        {"chlo.next_after",
         {"3xf16 [0.0, 0x8001, 0x7C00]", "3xf16 [-1.0, 1.0, 0.0]"},
         .results = {"3xf16 [0x8001, -0.0, 65504.0]"}},
        {"chlo.next_after", {"f8E5M2FNUZ 0x81", "f8E5M2FNUZ 1.0"}, .results = {"f8E5M2FNUZ 0.0"}},
        {"reduce_precision",
         {"4xf32 [1.125, 1.375, 1.0e5, -1.0e-5]"},
         .results = {"4xf32 [1.0, 1.5, 0x7F800000, -0.0]"},
         .details = "{exponent_bits = 5 : i32, mantissa_bits = 2 : i32}"},
    };
    assert_eval_cases(arena, cases, COUNT_OF(cases));
}

static void multiply_add_rounds_once(Arena *arena)
{
    static const EvalCase cases[] = {
        {"stablehlo.fma",
         {"f32 0x3F800001", "f32 0x3F800001", "f32 0xBF800002"},
         .results = {"f32 0x28800000"}},
        /* 17 * 17 is a tie, which only the tiny addend breaks. */
        {"stablehlo.fma",
         {"2xbf16 17.0", "2xbf16 17.0", "2xbf16 [1.0e-30, -1.0e-30]"},
         .results = {"2xbf16 [290.0, 288.0]"}},
    };
    assert_eval_cases(arena, cases, COUNT_OF(cases));
}

static void special_functions_are_accurate(Arena *arena)
{
    static const EvalCase cases[] = {
        {"chlo.erf_inv",
         {"3xf64 [0.5, -0.999999, 1.0]"},
         .results = {"3xf64 [0.4769362762044699, -3.458910737275499, 0x7FF0000000000000]"},
         .tolerance = 1e-15},
        {"chlo.bessel_i1e",
         {"2xf64 [1.0, -30.0]"},
         .results = {"2xf64 [0.2079104153497085, -0.07191633059864755]"},
         .tolerance = 2e-16},
        {"chlo.digamma",
         {"3xf64 [1.0, -0.5, -2.0]"},
         .results = {"3xf64 [-0.5772156649015329, 0.03648997397857652, 0x7FF8000000000000]"},
         .tolerance = 2e-16},
        {"chlo.zeta",
         {"2xf64 2.0", "2xf64 [1.0, -0.5]"},
         .results = {"2xf64 [1.6449340668482264, 8.934802200544679]"},
         .tolerance = 2e-15},
        {"chlo.polygamma",
         {"f64 2.0", "f64 1.0"},
         .results = {"f64 -2.4041138063191885"},
         .tolerance = 1e-15},
    };
    assert_eval_cases(arena, cases, COUNT_OF(cases));
}

static void complex_functions_cover_the_range(Arena *arena)
{
    static const EvalCase cases[] = {
        {"divide",
         {"complex<f64> (1.0e308, 1.0e308)", "complex<f64> (1.0e308, -1.0e308)"},
         .results = {"complex<f64> (0.0, 1.0)"}},
        {"abs", {"complex<f32> (3.0e30, 0.0)"}, .results = {"f32 3.0e30"}},
        {"sqrt",
         {"2xcomplex<f32> [(-4.0, 0.0), (-4.0, -0.0)]"},
         .results = {"2xcomplex<f32> [(0.0, 2.0), (0.0, -2.0)]"}},
        {"log_plus_one",
         {"complex<f64> (1.0e-200, 1.0e-200)"},
         .results = {"complex<f64> (1.0e-200, 1.0e-200)"}},
        {"exponential_minus_one",
         {"complex<f64> (1.0e-200, 1.0e-200)"},
         .results = {"complex<f64> (1.0e-200, 1.0e-200)"}},
        {"power",
         {"2xcomplex<f32> (0.0, 0.0)", "2xcomplex<f32> [(0.0, 0.0), (2.0, 0.0)]"},
         .results = {"2xcomplex<f32> [(1.0, 0.0), (0.0, 0.0)]"}},
        {"maximum",
         {"2xcomplex<f32> (1.0, 5.0)", "2xcomplex<f32> [(2.0, 0.0), (1.0, 4.0)]"},
         .results = {"2xcomplex<f32> [(2.0, 0.0), (1.0, 5.0)]"}},
        {"remainder",
         {"complex<f32> (1.0, 0.0)", "complex<f32> (1.0, 0.0)"},
         .results = {"complex<f32> (0.0, 0.0)"},
         .refusal = "no complex remainder"},
    };
    assert_eval_cases(arena, cases, COUNT_OF(cases));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(integers_never_trap),
        arena_test(bits_stay_within_the_element),
        arena_test(conversions_saturate_or_round_once),
        arena_test(floats_keep_nan_and_signed_zero),
        arena_test(multiply_add_rounds_once),
        arena_test(special_functions_are_accurate),
        arena_test(complex_functions_cover_the_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
