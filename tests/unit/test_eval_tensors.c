/* The evaluator's operations on whole tensors. */
#include "support/eval_case.h"
#include "support/unit.h"

static void elements_move_to_their_places(Arena *arena)
{
    static const EvalCase cases[] = {
        {"transpose",
         {"2x3xi32 [[1, 2, 3], [4, 5, 6]]"},
         .results = {"3x2xi32 [[1, 4], [2, 5], [3, 6]]"},
         .details = "{permutation = array<i64: 1, 0>}"},
        {"reverse",
         {"2x3xi32 [[1, 2, 3], [4, 5, 6]]"},
         .results = {"2x3xi32 [[3, 2, 1], [6, 5, 4]]"},
         .details = "{dimensions = array<i64: 1>}"},
        {"slice",
         {"2x3xi32 [[1, 2, 3], [4, 5, 6]]"},
         .results = {"1x2xi32 [[4, 6]]"},
         .details =
             "{start_indices = array<i64: 1, 0>, limit_indices = array<i64: 2, 3>, strides = "
             "array<i64: 7, 2>}"},
        {"broadcast_in_dim",
         {"2x1xi32 [[1], [2]]"},
         .results = {"3x2xi32 [[1, 2], [1, 2], [1, 2]]"},
         .details = "{broadcast_dimensions = array<i64: 1, 0>}"},
        {"iota",
         {NULL},
         .results = {"2x2xbf16 [[0.0, 0.0], [1.0, 1.0]]"},
         .details = "{iota_dimension = 0 : i64}"},
        {"concatenate",
         {"2x1xi32 [[1], [2]]", "2x0xi32", "2x1xi32 7"},
         .results = {"2x2xi32 [[1, 7], [2, 7]]"},
         .details = "{dimension = 1 : i64}"},
        {"pad",
         {"4xi32 [1, 2, 3, 4]", "i32 9"},
         .results = {"4xi32 [9, 2, 9, 3]"},
         .details = "{edge_padding_low = array<i64: -1>, edge_padding_high = array<i64: -2>, "
                    "interior_padding = array<i64: 1>}"},
        {"plait.windows",
         {"5xi32 [1, 2, 3, 4, 5]"},
         .results = {"2x2xi32 [[1, 3], [3, 5]]"},
         .details = "{window_strides = array<i64: 2>, window_dilations = array<i64: 2>}"},
    };
    assert_eval_cases(arena, cases, COUNT_OF(cases));
}

static void indices_out_of_range_are_clamped_or_dropped(Arena *arena)
{
    static const EvalCase cases[] = {
        {"dynamic_slice",
         {"2x3xi32 [[1, 2, 3], [4, 5, 6]]", "i64 -9", "i64 9"},
         .results = {"1x2xi32 [[2, 3]]"},
         .details = "{slice_sizes = array<i64: 1, 2>}"},
        {"dynamic_slice",
         {"3xi32 [1, 2, 3]", "ui64 18446744073709551615"},
         .results = {"1xi32 3"},
         .details = "{slice_sizes = array<i64: 1>}"},
        {"dynamic_update_slice",
         {"3xi32 [1, 2, 3]", "2xi32 [8, 9]", "ui8 255"},
         .results = {"3xi32 [1, 8, 9]"}},
        {"gather",
         {"2x3xi32 [[1, 2, 3], [4, 5, 6]]", "2x2xi32 [[-1, 7], [1, 0]]"},
         .results = {"2x2x2xi32 [[[1, 2], [2, 3]], [[5, 6], [4, 5]]]"},
         .details =
             "{dimension_numbers = #stablehlo.gather<offset_dims = [2], operand_batching_dims "
             "= [0], start_indices_batching_dims = [0], start_index_map = [1], "
             "index_vector_dim = 2>, slice_sizes = array<i64: 1, 2>}"},
        {"scatter",
         {"4xi32 0", "4xi32 [0, 3, 1, -1]", "4x2xi32 [[1, 2], [100, 100], [10, 20], [100, 100]]"},
         .results = {"4xi32 [1, 12, 20, 0]"},
         .details = "(" COMBINER(
             "add",
             "i32") ") {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], "
                    "scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}"},
    };
    assert_eval_cases(arena, cases, COUNT_OF(cases));
}

static void run_time_shapes_must_match_the_types(Arena *arena)
{
    static const EvalCase cases[] = {
        {"dynamic_reshape",
         {"2x3xi32 [[1, 2, 3], [4, 5, 6]]", "1xi64 6"},
         .results = {"6xi32 [1, 2, 3, 4, 5, 6]"}},
        {"dynamic_reshape",
         {"2x3xi32 [[1, 2, 3], [4, 5, 6]]", "1xi64 5"},
         .results = {"6xi32 0"},
         .refusal = "an extent of 5 on axis 0"},
        {"real_dynamic_slice",
         {"4xi32 [1, 2, 3, 4]", "1xi32 1", "1xi32 4", "1xi32 2"},
         .results = {"2xi32 [2, 4]"}},
        {"real_dynamic_slice",
         {"4xi32 0", "1xi32 3", "1xi32 5", "1xi32 1"},
         .results = {"2xi32 0"},
         .refusal = "3:5:1 is not a slice"},
        {"dynamic_pad",
         {"2xi32 [1, 2]", "i32 0", "1xi64 1", "1xi64 0", "1xi64 1"},
         .results = {"4xi32 [0, 1, 0, 2]"}},
        {"dynamic_pad",
         {"2xi32 0", "i32 0", "1xi64 1", "1xi64 0", "1xi64 -1"},
         .results = {"2xi32 0"},
         .refusal = "interior padding of -1"},
        {"dynamic_conv",
         {"1x1x2xi32 1", "1x1x1xi32 1", "1x2xi64 1"},
         .results = {"1x1x2xi32 0"},
         .details = "{dimension_numbers = #stablehlo.conv<[b, f, 0]x[o, i, 0]->[b, f, 0]>, "
                    "feature_group_count = 1 : i64, batch_group_count = 1 : i64}",
         .refusal = "gives 4 windows"},
    };
    assert_eval_cases(arena, cases, COUNT_OF(cases));
}

static void sums_do_not_stall(Arena *arena)
{
    static const EvalCase cases[] = {
        /* Rounded at each step, these would stop at 256, 2^24 and 2048. */
        {"reduce",
         {"1024xbf16 1.0", "bf16 0.0"},
         .results = {"bf16 1024.0"},
         .details = "(" COMBINER("add", "bf16") ") {dimensions = array<i64: 0>}"},
        {"reduce",
         {"1000xf32 1.0", "f32 16777216.0"},
         .results = {"f32 16778216.0"},
         .details = "(" COMBINER("add", "f32") ") {dimensions = array<i64: 0>}"},
        {"dot_general",
         {"4096xf16 1.0", "4096xf16 1.0"},
         .results = {"f16 4096.0"},
         .details = "{dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [0], "
                    "rhs_contracting_dimensions = [0]>}"},
        {"dot_general",
         {"131072xf32 0.1", "131072xf32 1.0"},
         .results = {"f32 13107.2"},
         .details = "{dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [0], "
                    "rhs_contracting_dimensions = [0]>}",
         .tolerance = 5e-3},
    };
    assert_eval_cases(arena, cases, COUNT_OF(cases));
}

static void reductions_fold_from_the_initial_value(Arena *arena)
{
    static const EvalCase cases[] = {
        {"reduce",
         {"2x3xi32 [[1, 2, 3], [4, 5, 6]]", "i32 100"},
         .results = {"3xi32 [95, 93, 91]"},
         .details = "(" COMBINER("subtract", "i32") ") {dimensions = array<i64: 0>}"},
        {"reduce",
         {"2x0xf32", "f32 -0.0"},
         .results = {"2xf32 -0.0"},
         .details = "(" COMBINER("add", "f32") ") {dimensions = array<i64: 1>}"},
        {"reduce",
         {"2xi8 100", "i8 0"},
         .results = {"i32 200"},
         .details = "(" COMBINER("add", "i32") ") {dimensions = array<i64: 0>}"},
        {"reduce_window",
         {"3xi32 [1, 2, 3]", "i32 0"},
         .results = {"3xi32 [1, 3, 5]"},
         .details = "(" COMBINER(
             "add",
             "i32") ") {window_dimensions = array<i64: 2>, window_dilations = array<i64: 2>, "
                    "base_dilations = array<i64: 2>, window_strides = array<i64: 2>, padding = "
                    "dense<[[2, 0]]> : tensor<1x2xi64>}"},
        {"select_and_scatter",
         {"3xi32 [1, 5, 5]", "3xi32 [1, 10, 100]", "i32 0"},
         .results = {"3xi32 [1, 110, 0]"},
         .details =
             "({^bb0(%x: tensor<i32>, %y: tensor<i32>): %z = stablehlo.compare GE, %x, %y : "
             "(tensor<i32>, tensor<i32>) -> tensor<i1> stablehlo.return %z : "
             "tensor<i1>}, " COMBINER(
                 "add", "i32") ") {window_dimensions = array<i64: 2>, padding = dense<[[1, 0]]> : "
                               "tensor<1x2xi64>}"},
    };
    assert_eval_cases(arena, cases, COUNT_OF(cases));
}

static void cumulative_windows_round_at_each_step(Arena *arena)
{
    static const EvalCase cases[] = {
        {"reduce_window",
         {"3xbf16 [256.0, 1.0, 1.0]", "bf16 0.0"},
         .results = {"3xbf16 256.0"},
         .details = "(" COMBINER(
             "add", "bf16") ") {window_dimensions = array<i64: 3>, padding = dense<[[2, 0]]> : "
                            "tensor<1x2xi64>}"},
        {"reduce_window",
         {"2x3xi32 [[1, 2, 3], [4, 5, 6]]", "i32 0"},
         .results = {"2x3xi32 [[5, 7, 9], [4, 5, 6]]"},
         .details = "(" COMBINER(
             "add",
             "i32") ") {window_dimensions = array<i64: 2, 1>, padding = dense<[[0, 1], [0, 0]]> : "
                    "tensor<2x2xi64>}"},
        /* Here each element of padding counts, so a running total would be wrong. */
        {"reduce_window",
         {"3xi32 [1, 2, 3]", "i32 10"},
         .results = {"3xi32 [31, 23, 16]"},
         .details = "(" COMBINER(
             "add", "i32") ") {window_dimensions = array<i64: 3>, padding = dense<[[2, 0]]> : "
                           "tensor<1x2xi64>}"},
    };
    assert_eval_cases(arena, cases, COUNT_OF(cases));
}

static void contractions_pair_the_right_elements(Arena *arena)
{
    static const EvalCase cases[] = {
        {"dot_general",
         {"2x3xi32 [[1, 2, 3], [4, 5, 6]]", "3x2xi32 [[1, 0], [10, 1], [100, 0]]"},
         .results = {"2xi32 [321, 5]"},
         .details = "{dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = [0], "
                    "rhs_batching_dimensions = [1], lhs_contracting_dimensions = [1], "
                    "rhs_contracting_dimensions = [0]>}"},
        {"convolution",
         {"1x1x3xi32 [[[1, 2, 3]]]", "1x1x2xi32 [[[1, 10]]]"},
         .results = {"1x1x5xi32 [[[1, 10, 2, 20, 3]]]"},
         .details = "{dimension_numbers = #stablehlo.conv<[b, f, 0]x[o, i, 0]->[b, f, 0]>, "
                    "feature_group_count = 1 : i64, batch_group_count = 1 : i64, lhs_dilation = "
                    "array<i64: 2>, window_reversal = array<i1: true>, padding = dense<[[1, 0]]> : "
                    "tensor<1x2xi64>}"},
        {"convolution",
         {"1x2x2xi32 [[[1, 2], [3, 4]]]", "2x1x1xi32 [[[1]], [[10]]]"},
         .results = {"1x2x2xi32 [[[1, 2], [30, 40]]]"},
         .details = "{dimension_numbers = #stablehlo.conv<[b, f, 0]x[o, i, 0]->[b, f, 0]>, "
                    "feature_group_count = 2 : i64, batch_group_count = 1 : i64}"},
        {"convolution",
         {"2x1x2xi32 [[[1, 2]], [[3, 4]]]", "2x1x1xi32 [[[1]], [[10]]]"},
         .results = {"1x2x2xi32 [[[1, 2], [30, 40]]]"},
         .details = "{dimension_numbers = #stablehlo.conv<[b, f, 0]x[o, i, 0]->[b, f, 0]>, "
                    "feature_group_count = 1 : i64, batch_group_count = 2 : i64}"},
    };
    assert_eval_cases(arena, cases, COUNT_OF(cases));
}

static void sorting_is_stable(Arena *arena)
{
    static const EvalCase cases[] = {
        {"sort",
         {"5x1xi32 [[2], [1], [2], [1], [0]]", "5x1xi8 [[0], [1], [2], [3], [4]]"},
         .results = {"5x1xi32 [[0], [1], [1], [2], [2]]", "5x1xi8 [[4], [1], [3], [0], [2]]"},
         .details =
             "({^bb0(%x: tensor<i32>, %y: tensor<i32>, %i: tensor<i8>, %j: tensor<i8>): %z = "
             "stablehlo.compare LT, %x, %y : (tensor<i32>, tensor<i32>) -> tensor<i1> "
             "stablehlo.return %z : tensor<i1>}) {dimension = 0 : i64}"},
        {"chlo.top_k",
         {"5xf32 [-0.0, 2.0, 0.0, 2.0, 0x7FC00000]"},
         .results = {"4xf32 [0x7FC00000, 2.0, 2.0, 0.0]", "4xi32 [4, 1, 3, 2]"},
         .details = "{k = 4 : i64}"},
    };
    assert_eval_cases(arena, cases, COUNT_OF(cases));
}

static void transforms_take_any_length(Arena *arena)
{
    static const EvalCase cases[] = {
        {"fft",
         {"4xf32 [1.0, 2.0, 3.0, 4.0]"},
         .results = {"3xcomplex<f32> [(10.0, 0.0), (-2.0, 2.0), (-2.0, 0.0)]"},
         .details = "{fft_type = #stablehlo<fft_type RFFT>, fft_length = array<i64: 4>}",
         .tolerance = 1e-15},
        {"fft",
         {"2xcomplex<f64> [(6.0, 0.0), (-1.5, 0.8660254037844386)]"},
         .results = {"3xf64 [1.0, 2.0, 3.0]"},
         .details = "{fft_type = #stablehlo<fft_type IRFFT>, fft_length = array<i64: 3>}",
         .tolerance = 2e-15},
        {"fft",
         {"2x2xcomplex<f64> [[(4.0, 0.0), (0.0, 4.0)], [(8.0, 0.0), (0.0, 0.0)]]"},
         .results = {"2x2xcomplex<f64> [[(3.0, 1.0), (3.0, -1.0)], [(-1.0, 1.0), (-1.0, -1.0)]]"},
         .details = "{fft_type = #stablehlo<fft_type IFFT>, fft_length = array<i64: 2, 2>}"},
    };
    assert_eval_cases(arena, cases, COUNT_OF(cases));
}

static void triangular_work_reads_one_triangle(Arena *arena)
{
    static const EvalCase cases[] = {
        {"cholesky",
         {"2x2x2xf32 [[[4.0, 99.0], [2.0, 10.0]], [[1.0, 0.0], [2.0, 1.0]]]"},
         .results = {"2x2x2xf32 [[[2.0, 0.0], [1.0, 3.0]], [[0x7FC00000, 0x7FC00000], [0x7FC00000, "
                     "0x7FC00000]]]"},
         .details = "{lower = true}"},
        {"cholesky",
         {"2x2xcomplex<f32> [[(4.0, 0.0), (0.0, 2.0)], [(99.0, 0.0), (10.0, 0.0)]]"},
         .results = {"2x2xcomplex<f32> [[(2.0, 0.0), (0.0, 1.0)], [(0.0, 0.0), (3.0, 0.0)]]"},
         .details = "{lower = false}"},
        {"triangular_solve",
         {"2x2xf32 [[2.0, 99.0], [1.0, 4.0]]", "1x2xf32 [[6.0, 11.0]]"},
         .results = {"1x2xf32 [[3.0, 2.0]]"},
         .details = "{left_side = false, lower = true, unit_diagonal = false, transpose_a = "
                    "#stablehlo<transpose TRANSPOSE>}"},
    };
    assert_eval_cases(arena, cases, COUNT_OF(cases));
}

static void batch_norms_work_on_each_feature(Arena *arena)
{
    static const EvalCase cases[] = {
        {"batch_norm_training",
         {"2x2xf32 [[1.0, 0.0], [3.0, 4.0]]", "2xf32 [1.0, 3.0]", "2xf32 [0.0, 10.0]"},
         .results = {"2x2xf32 [[-1.0, 7.0], [1.0, 13.0]]", "2xf32 2.0", "2xf32 [1.0, 4.0]"},
         .details = "{epsilon = 0.0 : f32, feature_index = 1 : i64}"},
        {"batch_norm_inference",
         {"1x2xf32 [[1.0, 5.0]]", "1xf32 3.0", "1xf32 10.0", "1xf32 1.0", "1xf32 3.0"},
         .results = {"1x2xf32 [[10.0, 16.0]]"},
         .details = "{epsilon = 1.0 : f32, feature_index = 0 : i64}"},
        {"batch_norm_grad",
         {"1x4xf32 [[-1.0, -1.0, 3.0, 3.0]]", "1xf32 4.0", "1xf32 1.0", "1xf32 4.0",
          "1x4xf32 [[4.0, 0.0, 1.0, 1.0]]"},
         .results = {"1x4xf32 [[4.0, -4.0, 0.0, 0.0]]", "1xf32 -2.0", "1xf32 6.0"},
         .details = "{epsilon = 0.0 : f32, feature_index = 0 : i64}"},
    };
    assert_eval_cases(arena, cases, COUNT_OF(cases));
}

static void random_bits_are_those_of_xla(Arena *arena)
{
    static const EvalCase cases[] = {
        /* The generators' published answers for a key and counter of zero. */
        {"rng_bit_generator",
         {"2xui64 0"},
         .results = {"2xui64 [0, 1]", "2xui32 [0x6B200159, 0x99BA4EFE]"},
         .details = "{rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>}"},
        {"rng_bit_generator",
         {"3xui64 0"},
         .results = {"3xui64 [0, 1, 0]", "2xui64 [0xE169C58D6627E8D5, 0x9B00DBD8BC57AC4C]"},
         .details = "{rng_algorithm = #stablehlo<rng_algorithm PHILOX>}"},
        /* From XLA:CPU: odd extents, narrow elements and a counter that carries. */
        {"rng_bit_generator",
         {"2xui64 [1, 2]"},
         .results = {"2xui64 [1, 8]", "3x3xui8 [[84, 211, 211], [59, 3, 97], [96, 173, 23]]"},
         .details = "{rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>}"},
        {"rng_bit_generator",
         {"2xui64 [1, 18446744073709551615]"},
         .results = {"2xui64 1", "5xui16 [17585, 45354, 35033, 12492, 1231]"},
         .details = "{rng_algorithm = #stablehlo<rng_algorithm DEFAULT>}"},
    };
    assert_eval_cases(arena, cases, COUNT_OF(cases));
}

static void samples_stay_below_the_upper_bound(Arena *arena)
{
    static const EvalCase cases[] = {
        {"rng",
         {"bf16 256.0", "bf16 258.0", "1xi64 100"},
         .results = {"100xbf16 256.0"},
         .details = "{rng_distribution = #stablehlo<rng_distribution UNIFORM>}"},
        {"rng",
         {"i8 -3", "i8 -2", "1xi64 100"},
         .results = {"100xi8 -3"},
         .details = "{rng_distribution = #stablehlo<rng_distribution UNIFORM>}"},
    };
    assert_eval_cases(arena, cases, COUNT_OF(cases));
}

static void only_one_device_takes_part(Arena *arena)
{
    static const EvalCase cases[] = {
        {"partition_id", {NULL}, .results = {"ui32 0"}},
        {"all_reduce",
         {"2xi32 [1, 2]"},
         .results = {"2xi32 [1, 2]"},
         .details = "(" COMBINER("add", "i32") ") {replica_groups = dense<0> : tensor<1x1xi64>}"},
        {"collective_permute",
         {"2xi32 1"},
         .results = {"2xi32 0"},
         .details = "{source_target_pairs = dense<> : tensor<0x2xi64>}"},
        {"all_reduce",
         {"2xi32 1"},
         .results = {"2xi32 2"},
         .details =
             "(" COMBINER("add", "i32") ") {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}",
         .refusal = "more than one device"},
        {"custom_call",
         {"i32 1"},
         .results = {"i32 1"},
         .details = "{call_target_name = \"mystery\"}",
         .refusal = "`mystery` is not supported"},
    };
    assert_eval_cases(arena, cases, COUNT_OF(cases));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(elements_move_to_their_places),
        arena_test(indices_out_of_range_are_clamped_or_dropped),
        arena_test(run_time_shapes_must_match_the_types),
        arena_test(sums_do_not_stall),
        arena_test(reductions_fold_from_the_initial_value),
        arena_test(cumulative_windows_round_at_each_step),
        arena_test(contractions_pair_the_right_elements),
        arena_test(sorting_is_stable),
        arena_test(transforms_take_any_length),
        arena_test(triangular_work_reads_one_triangle),
        arena_test(batch_norms_work_on_each_feature),
        arena_test(random_bits_are_those_of_xla),
        arena_test(samples_stay_below_the_upper_bound),
        arena_test(only_one_device_takes_part),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
