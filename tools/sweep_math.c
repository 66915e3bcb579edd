/* Measures the worst error of each math function, with and without a fused multiply-add.
 *
 *     sweep_math [STRIDE [FUNCTION]]
 *
 * A unary f32 function is tried on every STRIDE-th bit pattern, so 1 is exhaustive. The others are
 * tried on as many random cases. The exit status is 1 if a documented bound is broken. */
#include "support/ulp.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void sweep(UlpSurvey *survey, int64_t stride)
{
    const int64_t patterns = INT64_C(1) << 32;
    bool is_swept = survey->width == 32 && op_info(survey->op)->operand_count == 1;
    ulp_sample(survey, is_swept ? 0 : patterns / stride);
    for (int64_t pattern = 0; is_swept && pattern < patterns; pattern += stride) {
        float value;
        memcpy(&value, &(uint32_t){(uint32_t)pattern}, sizeof value);
        ulp_measure(survey, value, 0);
    }
}

int main(int count, char **arguments)
{
    int64_t stride = count > 1 ? strtoll(arguments[1], NULL, 10) : 1;
    int broken = 0, measured = 0;
    for (int f = 0; stride > 0 && f < MATH_FUNCTION_COUNT; f++) {
        const char *name = strchr(op_name(math_bounds[f].op), '.') + 1;
        if (count > 2 && strcmp(name, arguments[2]) != 0)
            continue;
        for (int form = 0; form < 4; form++, measured++) {
            UlpSurvey survey = {.op = math_bounds[f].op,
                                .width = form < 2 ? 32 : 64,
                                .target.has_fma = form % 2 == 0};
            sweep(&survey, stride);
            broken += survey.ulps > math_bounds[f].ulps;
            printf("%-22s f%d %-8s %5.2f ULP at %a, %a\n", name, survey.width,
                   survey.target.has_fma ? "fused" : "unfused", survey.ulps, survey.a, survey.b);
        }
    }
    if (!measured) {
        fputs("usage: sweep_math [STRIDE [FUNCTION]], such as: sweep_math 101 tanh\n", stderr);
        return 2;
    }
    return broken > 0;
}
