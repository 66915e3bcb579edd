/* Whole programs in the evaluator: control flow, sharing of memory, and what a run costs. */
#include "math/math.h"
#include "support/eval_case.h"
#include "support/unit.h"

#include <math.h>
#include <string.h>

typedef struct Meter {
    int64_t allocations, bytes, live, most_live;
    int64_t failing; /* the allocation to refuse, counting from 1 */
} Meter;

static void *metered_allocate(void *user, size_t size, size_t alignment)
{
    Meter *meter = user;
    if (++meter->allocations == meter->failing)
        return NULL;
    meter->bytes += (int64_t)size;
    if (++meter->live > meter->most_live)
        meter->most_live = meter->live;
    return allocate_aligned(&system_allocator, size, alignment);
}

static void metered_release(void *user, void *memory)
{
    ((Meter *)user)->live--;
    deallocate(&system_allocator, memory);
}

/* Runs a @main of at most one argument and one result. */
static Status run(const Module *module, const void *argument, void *result, Meter *meter,
                  Error *error)
{
    Allocator allocator = {metered_allocate, metered_release, meter};
    Status status = eval_function(&(EvalOptions){.allocator = &allocator}, module,
                                  module_function(module, "main"), &argument, &result, error);
    assert_int_equal(meter->live, 0);
    return status;
}

static Meter run_well(const Module *module, const void *argument, void *result)
{
    Meter meter = {0};
    Error error;
    assert_ok(run(module, argument, result, &meter, &error), error);
    return meter;
}

/* Writes each trip's number to that place in an array, through a call that has a large splat. */
static const char filling_loop[] =
    "func.func @main(%trips: tensor<i32>) -> tensor<500xi32> {\n"
    "  %zero = stablehlo.constant dense<0> : tensor<i32>\n"
    "  %one = stablehlo.constant dense<1> : tensor<i32>\n"
    "  %blank = stablehlo.constant dense<-1> : tensor<500xi32>\n"
    "  %r:2 = stablehlo.while(%i = %zero, %a = %blank) : tensor<i32>, tensor<500xi32> cond {\n"
    "    %more = stablehlo.compare LT, %i, %trips : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
    "    stablehlo.return %more : tensor<i1>\n"
    "  } do {\n"
    "    %b = func.call @put(%a, %i) : (tensor<500xi32>, tensor<i32>) -> tensor<500xi32>\n"
    "    %next = stablehlo.add %i, %one : tensor<i32>\n"
    "    stablehlo.return %next, %b : tensor<i32>, tensor<500xi32>\n"
    "  }\n"
    "  return %r#1 : tensor<500xi32>\n"
    "}\n"
    "func.func @put(%a: tensor<500xi32>, %i: tensor<i32>) -> tensor<500xi32> {\n"
    "  %splat = stablehlo.constant dense<0> : tensor<500xi32>\n"
    "  %item = stablehlo.reshape %i : (tensor<i32>) -> tensor<1xi32>\n"
    "  %b = stablehlo.dynamic_update_slice %a, %item, %i\n"
    "    : (tensor<500xi32>, tensor<1xi32>, tensor<i32>) -> tensor<500xi32>\n"
    "  return %b : tensor<500xi32>\n"
    "}\n";

static void later_trips_of_a_loop_allocate_nothing(Arena *arena)
{
    Module *module = read_verified(arena, filling_loop);
    int32_t result[500];
    Meter few = run_well(module, &(int32_t){5}, result);
    assert_true(result[4] == 4 && result[5] == -1);
    Meter many = run_well(module, &(int32_t){500}, result);
    for (int at = 0; at < 500; at++)
        assert_int_equal(result[at], at);
    assert_int_equal(many.bytes, few.bytes);
}

static void every_allocation_may_fail(Arena *arena)
{
    Module *module = read_verified(arena, filling_loop);
    int32_t trips = 3, result[500];
    int64_t count = run_well(module, &trips, result).allocations;
    for (int64_t failing = 1; failing <= count; failing++) {
        Error error;
        assert_int_equal(run(module, &trips, result, &(Meter){.failing = failing}, &error),
                         ERR_NO_MEMORY);
    }
}

static void a_transform_may_run_out_of_memory(Arena *arena)
{
    /* A prime, whose convolution is long enough to be split. */
    Module *module = read_verified(
        arena, "func.func @main(%x: tensor<2053xf32>) -> tensor<1027xcomplex<f32>> {\n"
               "%y = stablehlo.fft %x, type = RFFT, length = [2053] :\n"
               "    (tensor<2053xf32>) -> tensor<1027xcomplex<f32>>\n"
               "return %y : tensor<1027xcomplex<f32>>\n}");
    float impulse[2053] = {1}, spectrum[1027][2];
    int64_t count = run_well(module, impulse, spectrum).allocations;
    for (int at = 0; at < COUNT_OF(spectrum); at++)
        assert_true(hypotf(spectrum[at][0] - 1, spectrum[at][1]) < 2e-6F);
    for (int64_t failing = 1; failing <= count; failing++) {
        Error error;
        assert_int_equal(run(module, impulse, spectrum, &(Meter){.failing = failing}, &error),
                         ERR_NO_MEMORY);
    }
}

static void other_functions_cost_nothing(Arena *arena)
{
    Module *module = read_verified(arena, filling_loop);
    int32_t trips = 3, result[500];
    int64_t alone = run_well(module, &trips, result).bytes;
    module->value_count += 1000000;
    assert_int_equal(run_well(module, &trips, result).bytes, alone);
}

static void values_are_freed_at_their_last_use(Arena *arena)
{
    enum { LENGTH = 201 };
    Text text = {.arena = arena};
    text_add(&text, "func.func @main(%0: tensor<200xi32>) -> tensor<200xi32> {\n");
    for (int at = 0; at < LENGTH; at++)
        text_printf(&text, "%%%d = stablehlo.not %%%d : tensor<200xi32>\n", at + 1, at);
    text_printf(&text, "return %%%d : tensor<200xi32>\n}", LENGTH);
    int32_t argument[200] = {5}, result[200];
    Meter meter = run_well(read_verified(arena, text_string(&text)), argument, result);
    assert_int_equal(result[0], ~5);
    assert_in_range(meter.most_live, 1, LENGTH / 4);
}

static void an_update_spares_what_is_still_needed(Arena *arena)
{
    Module *module = read_verified(
        arena,
        "func.func @main(%a: tensor<2xi32>) -> tensor<6xi32> {\n"
        "  %i = stablehlo.constant dense<0> : tensor<i32>\n"
        "  %u = stablehlo.constant dense<9> : tensor<1xi32>\n"
        "  %b = stablehlo.negate %a : tensor<2xi32>\n"
        "  %t = stablehlo.tuple %b : tuple<tensor<2xi32>>\n"
        "  %c = stablehlo.dynamic_update_slice %b, %u, %i\n"
        "    : (tensor<2xi32>, tensor<1xi32>, tensor<i32>) -> tensor<2xi32>\n"
        "  %d = stablehlo.dynamic_update_slice %a, %u, %i\n"
        "    : (tensor<2xi32>, tensor<1xi32>, tensor<i32>) -> tensor<2xi32>\n"
        "  %e = stablehlo.get_tuple_element %t[0] : (tuple<tensor<2xi32>>) -> tensor<2xi32>\n"
        "  %r = stablehlo.concatenate %c, %d, %e, dim = 0\n"
        "    : (tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<6xi32>\n"
        "  return %r : tensor<6xi32>\n"
        "}");
    int32_t argument[] = {1, 2}, result[6];
    run_well(module, argument, result);
    assert_memory_equal(result, ((int32_t[]){9, -2, 9, 2, -1, -2}), sizeof result);
    assert_int_equal(argument[0], 1);
}

static void regions_see_outer_values_and_may_branch(Arena *arena)
{
    static const EvalCase cases[] = {
        {"map",
         {"4xi32 [0, 1, 2, -1]"},
         {"4xi32 [0, -1, -2, 1]"},
         .details = "({^bb0(%x: tensor<i32>):\n"
                    "  %y = \"stablehlo.case\"(%x) ({stablehlo.return %x : tensor<i32>}, {\n"
                    "    %z = stablehlo.negate %x : tensor<i32>\n"
                    "    stablehlo.return %z : tensor<i32>}) : (tensor<i32>) -> tensor<i32>\n"
                    "  stablehlo.return %y : tensor<i32>}) {dimensions = array<i64: 0>}"},
        {"reduce",
         {"2xi32 [3, 4]", "i32 10"},
         {"i32 1034"},
         .details = "({^bb0(%x: tensor<i32>, %y: tensor<i32>):\n"
                    "  %shifted = stablehlo.multiply %x, %a1 : tensor<i32>\n"
                    "  %z = stablehlo.add %shifted, %y : tensor<i32>\n"
                    "  stablehlo.return %z : tensor<i32>}) {dimensions = array<i64: 0>}"},
        /* The two accumulators change places at each step. */
        {"reduce",
         {"3xi32 0", "3xi32 0", "i32 1", "i32 2"},
         {"i32 2", "i32 1"},
         .details = "({^bb0(%x: tensor<i32>, %y: tensor<i32>, %u: tensor<i32>, %v: tensor<i32>):\n"
                    "  stablehlo.return %y, %x : tensor<i32>, tensor<i32>})\n"
                    "{dimensions = array<i64: 0>}"},
    };
    assert_eval_cases(arena, cases, COUNT_OF(cases));
}

static void calls_too_deep_for_the_stack_are_refused(Arena *arena)
{
    Text text = {.arena = arena};
    text_add(&text, "func.func @main() {\ncall @f600() : () -> ()\nreturn\n}\n"
                    "func.func @f0() {\nreturn\n}\n");
    for (int at = 0; at < 600; at++)
        text_printf(&text, "func.func @f%d() {\ncall @f%d() : () -> ()\nreturn\n}\n", at + 1, at);
    Module *module = read_verified(arena, text_string(&text));
    Error error;
    assert_int_equal(run(module, NULL, NULL, &(Meter){0}, &error), ERR_UNSUPPORTED);
    assert_non_null(strstr(error.message, "nest over 512 deep"));
}

static void normal_samples_have_their_moments_and_differ_between_runs(Arena *arena)
{
    enum { COUNT = 10000 };
    Module *module = read_verified(
        arena, "func.func @main(%deviation: tensor<f64>) -> tensor<10000xf64> {\n"
               "  %mean = stablehlo.constant dense<5.0> : tensor<f64>\n"
               "  %shape = stablehlo.constant dense<10000> : tensor<1xi64>\n"
               "  %r = stablehlo.rng %mean, %deviation, %shape, distribution = NORMAL\n"
               "    : (tensor<f64>, tensor<f64>, tensor<1xi64>) -> tensor<10000xf64>\n"
               "  return %r : tensor<10000xf64>\n"
               "}");
    double *samples = NEW_ARRAY(arena, double, COUNT), sum = 0, squares = 0;
    run_well(module, &(double){2}, samples);
    for (int at = 0; at < COUNT; at++) {
        sum += samples[at] - 5;
        squares += (samples[at] - 5) * (samples[at] - 5);
    }
    /* Both bounds are ten standard errors. */
    assert_true(fabs(sum / COUNT) < 0.2 && fabs(squares / COUNT - 4) < 0.57);
    double first = samples[0];
    run_well(module, &(double){2}, samples);
    assert_true(samples[0] != first);
}

static void functions_come_from_libm_or_match_kernels(Arena *arena)
{
    enum { COUNT = 500 };
    Module *module =
        read_verified(arena, "func.func @main(%a: tensor<500xf32>, %b: tensor<500xf64>)\n"
                             "    -> (tensor<500xf32>, tensor<500xf64>) {\n"
                             "  %c = stablehlo.tanh %a : tensor<500xf32>\n"
                             "  %d = stablehlo.tanh %b : tensor<500xf64>\n"
                             "  return %c, %d : tensor<500xf32>, tensor<500xf64>\n"
                             "}");
    float a[COUNT], c[COUNT];
    double b[COUNT], d[COUNT];
    for (int at = 0; at < COUNT; at++)
        b[at] = a[at] = (float)at / 200;
    const Target target = {.isa = ISA_GENERIC}, *modes[] = {NULL, &target};
    for (int mode = 0; mode < COUNT_OF(modes); mode++) {
        Error error;
        assert_ok(eval_function(&(EvalOptions){&system_allocator, modes[mode], NULL}, module,
                                module->functions.items[0], (const void *[]){a, b},
                                (void *[]){c, d}, &error),
                  error);
        for (int at = 0; at < COUNT; at++) {
            assert_true(c[at] ==
                        (mode ? math_f32(OP_TANH, &target)(a[at], 0) : (float)tanh(b[at])));
            assert_true(d[at] ==
                        (mode ? math_f64(OP_TANH, &target)(b[at], 0) : (double)tanhl(b[at])));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(later_trips_of_a_loop_allocate_nothing),
        arena_test(every_allocation_may_fail),
        arena_test(functions_come_from_libm_or_match_kernels),
        arena_test(a_transform_may_run_out_of_memory),
        arena_test(other_functions_cost_nothing),
        arena_test(values_are_freed_at_their_last_use),
        arena_test(an_update_spares_what_is_still_needed),
        arena_test(regions_see_outer_values_and_may_branch),
        arena_test(calls_too_deep_for_the_stack_are_refused),
        arena_test(normal_samples_have_their_moments_and_differ_between_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
