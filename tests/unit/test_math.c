#include "support/ulp.h"
#include "support/unit.h"

static const Target targets[] = {{.has_fma = false}, {.has_fma = true}};

static void errors_stay_within_the_documented_bounds(void **state)
{
    (void)state;
    for (int f = 0; f < MATH_FUNCTION_COUNT; f++) {
        for (int form = 0; form < 4; form++) {
            UlpSurvey survey = {
                .op = math_bounds[f].op, .width = form < 2 ? 32 : 64, .target = targets[form % 2]};
            ulp_sample(&survey, 9000);
            if (survey.ulps > math_bounds[f].ulps)
                fail_msg("%s, f%d, fma %d: %g ULP at %a, %a", op_name(survey.op), survey.width,
                         form % 2, survey.ulps, survey.a, survey.b);
        }
    }
}

static void powers_that_fit_are_exact(void **state)
{
    (void)state;
    for (int t = 0; t < 2; t++) {
        MathF32 *narrow = math_f32(OP_POWER, &targets[t]);
        MathF64 *wide = math_f64(OP_POWER, &targets[t]);
        for (int64_t base = 2; base < 1000; base++) {
            for (int64_t n = 1, power = base; power < INT64_C(1) << 53; n++, power *= base) {
                assert_true(wide((double)base, (double)n) == (double)power);
                assert_true(power > 1 << 24 || narrow((float)base, (float)n) == (float)power);
            }
        }
    }
}

static void correctly_rounded_operations_have_no_function(void **state)
{
    (void)state;
    assert_null(math_f32(OP_SQRT, &targets[0]));
    assert_null(math_f64(OP_ADD, &targets[1]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_stay_within_the_documented_bounds),
        cmocka_unit_test(powers_that_fit_are_exact),
        cmocka_unit_test(correctly_rounded_operations_have_no_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
