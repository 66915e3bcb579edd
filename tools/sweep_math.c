/* Measures the worst error of the math functions in generated kernels. PLAIT_ISA chooses the
 * instruction set.
 *
 *     sweep_math sweep STRIDE [FUNCTION]    every STRIDE-th block of f32, so 1 is exhaustive
 *     sweep_math sample COUNT [FUNCTION]    COUNT cases in f32 and in f64, rounded up to blocks
 *
 * The exit status is 1 if a documented bound is broken, and 2 if nothing could be measured. */
#include "base/vec.h"
#include "plait.h"
#include "support/ulp.h"
#include "sweep_reference.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* src/simplify/ writes these in terms of the others in f64, and rounds once to f32. The bounds are
 * for f64; erfc has no f64 kernel. */
static const MathBound composed_bounds[] = {
    {OP_ASIN, 3},  {OP_ACOS, 3},  {OP_ATAN, 2},  {OP_SINH, 4}, {OP_COSH, 4},
    {OP_ASINH, 3}, {OP_ACOSH, 3}, {OP_ATANH, 3}, {OP_ERFC, 0},
};
static const double composed_f32_ulps = 0.51;

/* One function at one width, compiled. */
typedef struct Subject {
    plait_client *client;
    plait_executable *executable;
    UlpSurvey survey;
} Subject;

typedef union Numbers {
    float f32[BLOCK];
    double f64[BLOCK];
} Numbers;

static plait_error error;

static void require(plait_status status)
{
    if (status == PLAIT_OK)
        return;
    fprintf(stderr, "sweep_math: %s\n", error.message);
    exit(2);
}

static Subject open_subject(Op op, int width)
{
    Subject subject = {.survey = {.op = op, .width = width}};
    plait_client_options options = {
        .size = sizeof options, .devices = "cpu", .engine = "compiled", .threads = 1};
    require(plait_client_create(&options, &subject.client, &error));

    char type[32], second[48] = "", program[512];
    snprintf(type, sizeof type, "tensor<%dxf%d>", BLOCK, width);
    bool is_binary = op_info(op)->operand_count == 2;
    if (is_binary)
        snprintf(second, sizeof second, ", %s", type);
    snprintf(program, sizeof program,
             "func.func @main(%%a: %s%s%s) -> %s {\n"
             "  %%y = \"%s\"(%%a%s) : (%s%s) -> %s\n"
             "  return %%y : %s\n}\n",
             type, is_binary ? ", %b: " : "", is_binary ? type : "", type, op_name(op),
             is_binary ? ", %b" : "", type, second, type, type);
    require(
        plait_compile(subject.client, program, strlen(program), NULL, &subject.executable, &error));
    if (plait_explain_count(subject.executable, "reference_ops") != 0) {
        fprintf(stderr, "sweep_math: %s did not become a kernel\n", op_name(op));
        exit(2);
    }
    return subject;
}

static void run(const Subject *subject, const Numbers *operands, Numbers *found)
{
    plait_type type = plait_result_type(subject->executable, 0);
    int count = plait_argument_count(subject->executable);
    plait_buffer *arguments[2] = {0}, *result;
    for (int at = 0; at < count; at++)
        require(plait_buffer_upload(subject->client, 0, type, &operands[at], NULL, &arguments[at],
                                    &error));
    require(
        plait_run(subject->executable, arguments, (size_t)count, &result, 1, NULL, NULL, &error));
    require(plait_buffer_read(result, found, (size_t)plait_type_bytes(type), &error));
    plait_buffer_destroy(result);
    plait_buffer_destroy(arguments[0]);
    plait_buffer_destroy(arguments[1]);
}

static void sample(Subject *subject, int64_t count)
{
    static Numbers wide[2], narrow[2], found;
    bool is_narrow = subject->survey.width == 32;
    for (int64_t start = 0; start < count; start += BLOCK) {
        for (int k = 0; k < BLOCK; k++) {
            ulp_operands(&subject->survey, start + k, &wide[0].f64[k], &wide[1].f64[k]);
            narrow[0].f32[k] = (float)wide[0].f64[k];
            narrow[1].f32[k] = (float)wide[1].f64[k];
        }
        run(subject, is_narrow ? narrow : wide, &found);
        for (int k = 0; k < BLOCK; k++)
            ulp_record(&subject->survey, wide[0].f64[k], wide[1].f64[k],
                       is_narrow ? found.f32[k] : found.f64[k]);
    }
}

typedef union Bits {
    double value;
    int64_t bits;
} Bits;

/* Whether a result is plainly within `ulps`. It has no branch, so that loops over it vectorize. */
static inline int64_t is_cleared(double found, double exact, double ulps)
{
    int64_t found_bits = (Bits){found}.bits, exact_bits = (Bits){exact}.bits;
    double binade = (Bits){.bits = exact_bits & (Bits){INFINITY}.bits}.value;
    double unit = (binade > FLT_MIN ? binade : FLT_MIN) * FLT_EPSILON;
    bool is_near = (fabs(found - exact) <= ulps * unit) & (binade < 0x1p128) & (exact != 0);
    bool is_limit = (found == exact) | ((binade >= 0x1p128) & (fabs(found) == INFINITY));
    bool has_sign = (found_bits ^ exact_bits) >= 0;
    return (has_sign & (is_near | is_limit)) | ((found != found) & (exact != exact));
}

/* True of most blocks, and far cheaper to find out than their errors. */
static bool is_correctly_rounded(const float *found, const float *nearest)
{
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the signs of zeros must agree too
    if (memcmp(found, nearest, BLOCK * sizeof *found) == 0)
        return true;
    if (!isnan(nearest[0]))
        return false;
    int agreed = 0;
    for (int k = 0; k < BLOCK; k++)
        agreed += (found[k] != found[k]) & (nearest[k] != nearest[k]);
    return agreed == BLOCK;
}

/* A result that may be the worst so far is measured again, against long double. */
static void compare(UlpSurvey *survey, const float *inputs, const float *found, const double *exact)
{
    int64_t cleared = 0;
    double worst = survey->ulps;
    for (int k = 0; k < BLOCK; k++)
        cleared += is_cleared(found[k], exact[k], worst);
    for (int k = 0; cleared < BLOCK && survey->ulps < INFINITY && k < BLOCK; k++)
        if (!is_cleared(found[k], exact[k], survey->ulps))
            ulp_record(survey, inputs[k], 0, found[k]);
}

static void sweep(Subject *subject, int64_t stride)
{
    static Reference reference;
    static Numbers inputs, found;
    /* This checks the special values, and leaves fewer results to be measured twice. */
    sample(subject, BLOCK);
    reference.op = subject->survey.op;
    for (int64_t block = 0; block < (INT64_C(1) << 32) / BLOCK; block += stride) {
        for (uint32_t k = 0; k < BLOCK; k++)
            memcpy(&inputs.f32[k], &(uint32_t){(uint32_t)block * BLOCK + k}, sizeof(float));
        reference_compute(&reference, inputs.f32);
        run(subject, &inputs, &found);
        if (!is_correctly_rounded(found.f32, reference.nearest))
            compare(&subject->survey, inputs.f32, found.f32, reference.values);
    }
}

static const char *short_name(Op op)
{
    return strchr(op_name(op), '.') + 1;
}

typedef void Method(Subject *subject, int64_t amount);

/* Gives whether the bound holds. */
static bool measure(Op op, int width, double bound, Method *method, int64_t amount)
{
    Subject subject = open_subject(op, width);
    method(&subject, amount);
    plait_executable_destroy(subject.executable);
    plait_client_destroy(subject.client);

    UlpSurvey worst = subject.survey;
    printf("%-22s f%d %7.4f ULP at %a", short_name(op), width, worst.ulps, worst.a);
    if (op_info(op)->operand_count == 2)
        printf(", %a", worst.b);
    puts(worst.ulps <= bound ? "" : "  BEYOND THE BOUND");
    fflush(stdout);
    return worst.ulps <= bound;
}

static int usage(void)
{
    fputs("usage: sweep_math sweep STRIDE [FUNCTION] | sample COUNT [FUNCTION]\n"
          "FUNCTION is a StableHLO or CHLO name, such as sine; a sweep needs one of one operand.\n",
          stderr);
    return 2;
}

int main(int count, char **arguments)
{
    if (count != 3 && count != 4)
        return usage();
    char *end;
    int64_t amount = strtoll(arguments[2], &end, 10);
    bool is_sweep = strcmp(arguments[1], "sweep") == 0;
    if (amount <= 0 || *end || (!is_sweep && strcmp(arguments[1], "sample") != 0))
        return usage();

    bool holds = true, has_measured = false;
    for (int f = 0; f < MATH_FUNCTION_COUNT + COUNT_OF(composed_bounds); f++) {
        bool is_composed = f >= MATH_FUNCTION_COUNT;
        MathBound bound = is_composed ? composed_bounds[f - MATH_FUNCTION_COUNT] : math_bounds[f];
        if ((count == 4 && strcmp(short_name(bound.op), arguments[3]) != 0) ||
            (is_sweep && op_info(bound.op)->operand_count == 2))
            continue;
        holds &= measure(bound.op, 32, is_composed ? composed_f32_ulps : bound.ulps,
                         is_sweep ? sweep : sample, amount);
        if (!is_sweep && bound.ulps > 0)
            holds &= measure(bound.op, 64, bound.ulps, sample, amount);
        has_measured = true;
    }
    return has_measured ? !holds : usage();
}
