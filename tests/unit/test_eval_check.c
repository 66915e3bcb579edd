#include "eval/check.h"
#include "support/eval_case.h"
#include "support/unit.h"

#include <math.h>
#include <string.h>

static bool agree(Check check, float actual, float expected)
{
    Error error;
    return check_compare(&check, type_scalar(ELEMENT_F32), &actual, &expected, &error) == OK;
}

static void each_kind_has_its_bound(void **state)
{
    (void)state;
    Check exact = {.kind = CHECK_EXACT}, near = {.kind = CHECK_ABSOLUTE, .tolerance = 0.25};
    Check close = {.kind = CHECK_ULP, .min_ulps = 2, .max_ulps = 2};
    assert_true(agree(exact, NAN, -NAN) && agree(exact, 0.0f, -0.0f));
    assert_false(agree(exact, 1, 0x1.000002p0f));
    assert_true(agree(near, 1, 1.25f) && agree(near, INFINITY, INFINITY));
    assert_false(agree(near, 1, 1.26f) || agree(near, NAN, 1) || agree(near, INFINITY, -INFINITY));
    assert_true(agree(close, 1, 0x1.000004p0f) && agree(close, -0x1p-149f, 0x1p-149f));
    assert_false(agree(close, 1, 0x1.000002p0f) || agree(close, 1, 0x1.000006p0f));
    assert_false(agree(close, 0x1.fffffcp127f, INFINITY));
}

static void a_failure_says_where_and_by_how_much(Arena *arena)
{
    const float actual[] = {0, 0, 0, 1, 0, 2}, expected[] = {0, 0, 0, 1.5f, 0, 0};
    Check check = {.kind = CHECK_ABSOLUTE, .tolerance = 0.25};
    Type type = type_tensor(arena, ELEMENT_C64, 2, (int64_t[]){1, 3});
    Error error;
    assert_int_equal(check_compare(&check, type, actual, expected, &error), ERR_CHECK_FAILED);
    assert_string_equal(error.message, "2 of 6 values differ, first the imaginary part at [0, 1]: "
                                       "got 1, expected 1.5 (0.5 apart, 0.25 allowed)");
}

static void a_verdict_follows_the_call(Arena *arena)
{
    static const EvalCase cases[] = {
        {"custom_call",
         {"f32 1.0", "f32 1.01"},
         {"i1 false"},
         .details = "{call_target_name = \"check.eq\"}"},
        {"custom_call",
         {"f32 1.0", "f32 1.01"},
         {"i1 true"},
         .details = "{call_target_name = \"check.eq\", tolerance = 0.1 : f64}"},
        {"custom_call",
         {"i32 1", "i32 2"},
         {"i1 false"},
         .details = "{call_target_name = \"check.eq\", tolerance = 5.0 : f64}"},
    };
    assert_eval_cases(arena, cases, COUNT_OF(cases));
}

static void a_failed_expectation_ends_the_run(Arena *arena)
{
    Module *module = read_verified(arena, "func.func @main() {\n"
                                          "%a = stablehlo.constant dense<[1, 2]> : tensor<2xi8>\n"
                                          "check.expect_eq_const %a, dense<1> : tensor<2xi8>\n"
                                          "return\n}");
    Error error;
    assert_int_equal(eval_function(&(EvalOptions){.allocator = &system_allocator}, module,
                                   module->functions.items[0], NULL, NULL, &error),
                     ERR_CHECK_FAILED);
    assert_non_null(strstr(error.message, "test.mlir:3:"));
    assert_non_null(strstr(error.message, "at [1]: got 2, expected 1"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_has_its_bound),
        arena_test(a_failure_says_where_and_by_how_much),
        arena_test(a_verdict_follows_the_call),
        arena_test(a_failed_expectation_ends_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
