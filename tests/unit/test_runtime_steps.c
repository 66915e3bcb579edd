/* Each kind of step, on programs written by hand. */
#include "support/runtime_rig.h"

#include <fenv.h>
#include <string.h>

static void steps_pass_values_through_every_kind_of_slot(Arena *arena)
{
    enum { COUNT = 100003 };
    Client *client = open_client((ClientOptions){0});
    Program *program = sketch_program(client);
    int input = sketch_argument(program, COUNT, false), sum = sketch_temporary(program, COUNT);
    int other = sketch_splat(program, 5, -1), seven = sketch_splat(program, COUNT, 7);
    int add = sketch_kernel(program, "a[2][task] = a[0][task] + a[1][task] + a[3][4];", COUNT);
    sketch_launch(program, &program->steps, add, input, seven, sum, other);
    int output = sketch_result(program, COUNT);
    sketch_step(program, &program->steps, STEP_COPY, SLOTS(sum, output), 0);
    Executable *executable = load_sketch(client, program);

    int32_t *values = NEW_ARRAY(arena, int32_t, COUNT + 6);
    for (int at = 0; at < COUNT + 6; at++)
        values[at] = at;
    Buffer *argument = upload_ints(client, 0, values, COUNT);
    Buffer *result = run_for_result(executable, &argument, 1);
    executable_release(executable);
    buffer_destroy(argument);
    assert_ints(result, values + 6, COUNT);
    buffer_destroy(result);
    client_destroy(client);
}

/* Takes {trips, 0, 1} to {0, F(trips), F(trips + 1)}, never in place. */
static void add_fibonacci_loop(Program *program, Steps *steps, int state)
{
    int next = sketch_temporary(program, 3), flag = sketch_temporary(program, 1);
    int test = sketch_kernel(program, "*(char *)a[1] = a[0][0] > 0;", 1);
    int advance = sketch_kernel(
        program, "a[1][0] = a[0][0] - 1; a[1][1] = a[0][2]; a[1][2] = a[0][1] + a[0][2];", 1);
    Step *loop = sketch_step(program, steps, STEP_WHILE, SLOTS(flag, state, next), 2);
    sketch_launch(program, &loop->bodies.items[0], test, state, flag);
    sketch_launch(program, &loop->bodies.items[1], advance, state, next);
}

static void a_loop_ends_in_its_first_slot_after_any_number_of_trips(Arena *arena)
{
    (void)arena;
    Client *client = open_client((ClientOptions){0});
    Program *program = sketch_program(client);
    int state = sketch_argument(program, 3, true);
    sketch_alias(program, 0);
    add_fibonacci_loop(program, &program->steps, state);
    Executable *executable = load_sketch(client, program);
    const int32_t numbers[] = {0, 1, 1, 2, 3, 5, 8};
    for (int trips = 0; trips < 6; trips++) {
        Buffer *argument = upload_ints(client, 0, INTS(trips, 0, 1));
        Buffer *result = run_for_result(executable, &argument, 1);
        assert_ints(result, INTS(0, numbers[trips], numbers[trips + 1]));
        buffer_destroy(argument);
        buffer_destroy(result);
    }
    executable_release(executable);
    client_destroy(client);
}

static void a_case_out_of_range_takes_the_last_branch(Arena *arena)
{
    (void)arena;
    Client *client = open_client((ClientOptions){0});
    Program *program = sketch_program(client);
    int index = sketch_argument(program, 1, false), output = sketch_result(program, 1);
    Step *choice = sketch_step(program, &program->steps, STEP_CASE, &index, 1, 3);
    for (int branch = 0; branch < 3; branch++) {
        const int slots[] = {sketch_splat(program, 1, 10 + branch), output};
        sketch_step(program, &choice->bodies.items[branch], STEP_COPY, slots, 2, 0);
    }
    Executable *executable = load_sketch(client, program);
    const int32_t cases[][2] = {{0, 10}, {1, 11}, {2, 12}, {3, 12}, {-1, 12}, {256, 12}};
    for (int at = 0; at < COUNT_OF(cases); at++) {
        Buffer *argument = upload_ints(client, 0, &cases[at][0], 1);
        Buffer *result = run_for_result(executable, &argument, 1);
        assert_ints(result, &cases[at][1], 1);
        buffer_destroy(argument);
        buffer_destroy(result);
    }
    executable_release(executable);
    client_destroy(client);
}

static void each_thread_has_aligned_scratch_of_its_own(Arena *arena)
{
    enum { TASKS = 2000 };
    Client *client = open_client((ClientOptions){.threads = 3});
    Program *program = sketch_program(client);
    int guard = sketch_temporary(program, 1), output = sketch_result(program, TASKS);
    int five = sketch_splat(program, 1, 5);
    sketch_step(program, &program->steps, STEP_COPY, SLOTS(five, guard), 0);
    int kernel = sketch_kernel(program,
                               "volatile int *s = scratch; int wrong = (long)scratch % 64;"
                               "for (int k = 0; k < 1001; k++) s[k] = task;"
                               "for (int k = 0; k < 1001; k++) wrong += s[k] != task;"
                               "a[0][task] = wrong + a[1][0] - 5;",
                               TASKS);
    program->kernels.items[kernel].scratch_bytes = 4004;
    sketch_launch(program, &program->steps, kernel, output, guard);
    Executable *executable = load_sketch(client, program);
    Buffer *result = run_for_result(executable, NULL, 0);
    assert_ints(result, NEW_ARRAY(arena, int32_t, TASKS), TASKS);
    buffer_destroy(result);
    executable_release(executable);
    client_destroy(client);
}

static void flush_subnormals(bool is_on)
{
#ifdef __x86_64__
    unsigned bits = 0x8040, mode = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(is_on ? mode | bits : mode & ~bits);
#else
    (void)is_on;
#endif
}

static void kernels_ignore_and_keep_the_callers_float_mode(Arena *arena)
{
    enum { TASKS = 600 };
    fesetround(FE_UPWARD);
    flush_subnormals(true);
    Client *client = open_client((ClientOptions){0});
    Program *program = sketch_program(client);
    int output = sketch_result(program, TASKS);
    int kernel =
        sketch_kernel(program,
                      "volatile float tiny = 0x1p-140f, one = 1, half = tiny / 2;"
                      "a[0][task] = (one + 0x1p-30f != 1) + (half * 0x1p100f != 0x1p-41f);",
                      TASKS);
    sketch_launch(program, &program->steps, kernel, output);
    Executable *executable = load_sketch(client, program);
    Buffer *result = run_for_result(executable, NULL, 0);
    int rounding = fegetround();
    volatile float one = 1, sum = one + 0x1p-30f;
    fesetround(FE_TONEAREST);
    flush_subnormals(false);
    assert_int_equal(rounding, FE_UPWARD);
    assert_true(sum > 1);
    assert_ints(result, NEW_ARRAY(arena, int32_t, TASKS), TASKS);
    buffer_destroy(result);
    executable_release(executable);
    client_destroy(client);
}

static void a_program_from_text_runs_on_the_evaluator(Arena *arena)
{
    (void)arena;
    const char *text = "func.func @main(%x: tensor<3xi32>) -> tensor<3xi32> {\n"
                       "  %y = stablehlo.multiply %x, %x : tensor<3xi32>\n"
                       "  return %y : tensor<3xi32>\n}";
    Client *client = open_client((ClientOptions){.engine = "reference"});
    Executable *executable;
    Error error;
    assert_ok(
        executable_compile(client, "t", text, strlen(text), (DeviceList){0}, &executable, &error),
        error);
    assert_int_equal(executable_report(executable)->reference_ops, 1);
    Buffer *argument = upload_ints(client, 0, INTS(2, -3, 4));
    Buffer *result = run_for_result(executable, &argument, 1);
    assert_ints(result, INTS(4, 9, 16));
    buffer_destroy(argument);
    buffer_destroy(result);
    executable_release(executable);
    client_destroy(client);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(steps_pass_values_through_every_kind_of_slot),
        arena_test(a_loop_ends_in_its_first_slot_after_any_number_of_trips),
        arena_test(a_case_out_of_range_takes_the_last_branch),
        arena_test(each_thread_has_aligned_scratch_of_its_own),
        arena_test(kernels_ignore_and_keep_the_callers_float_mode),
        arena_test(a_program_from_text_runs_on_the_evaluator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
