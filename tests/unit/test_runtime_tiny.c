/* Tiny programs, whose evaluation is kept from run to run. */
#include "eval/eval.h"
#include "read/read.h"
#include "support/random_graph.h"
#include "support/runtime_rig.h"

#include <float.h>
#include <math.h>
#include <string.h>

static Executable *compile_tiny(Client *client, const char *text)
{
    Executable *executable;
    Error error;
    assert_ok(
        executable_compile(client, "t", text, strlen(text), (DeviceList){0}, &executable, &error),
        error);
    assert_int_equal(executable_report(executable)->kernels, 0);
    return executable;
}

static void later_runs_allocate_nothing(Arena *arena)
{
    enum { COUNT = 100, WARM_RUNS = 3 };
    WatchedAllocator watched;
    watch_allocator(&watched);
    Client *client =
        open_client((ClientOptions){.allocator = &watched.allocator, .engine = "auto"});
    Executable *executable =
        compile_tiny(client, "func.func @main(%x: tensor<100xi32>) -> tensor<100xi32> {\n"
                             "  %k = stablehlo.constant dense<3> : tensor<100xi32>\n"
                             "  %y = stablehlo.add %x, %k : tensor<100xi32>\n"
                             "  %z = stablehlo.reverse %y, dims = [0] : tensor<100xi32>\n"
                             "  return %z : tensor<100xi32>\n}");
    int32_t *values = NEW_ARRAY(arena, int32_t, COUNT);
    for (int at = 0; at < COUNT; at++)
        values[at] = at;
    Buffer *buffer = upload_ints(client, 0, values, COUNT);
    long requests = 0;
    for (int run = 0; run < 200; run++) {
        requests = run == WARM_RUNS ? watched.requests : requests;
        Buffer *next = run_for_result(executable, &buffer, 1);
        Error error;
        assert_ok(wait_for_buffer(next, &error), error);
        buffer_destroy(buffer);
        buffer = next;
    }
    assert_int_equal(watched.requests, requests);
    for (int at = 0; at < COUNT; at++)
        values[at] = at + 600;
    assert_ints(buffer, values, COUNT);
    buffer_destroy(buffer);
    executable_release(executable);
    client_destroy(client);
    assert_int_equal(watched.live, 0);
}

static void a_failed_run_leaves_nothing_behind(Arena *arena)
{
    (void)arena;
    Client *client = open_client((ClientOptions){.engine = "auto"});
    Executable *executable =
        compile_tiny(client, "func.func @main(%x: tensor<1xi32>) -> tensor<1xi32> {\n"
                             "  %y = stablehlo.negate %x : tensor<1xi32>\n"
                             "  check.expect_eq_const %y, dense<0> : tensor<1xi32>\n"
                             "  return %y : tensor<1xi32>\n}");
    for (int32_t run = 0; run < 5; run++) {
        Buffer *argument = upload_ints(client, 0, &(int32_t){run % 2}, 1);
        Buffer *result = run_for_result(executable, &argument, 1);
        Error error;
        assert_int_equal(wait_for_buffer(result, &error), run % 2 ? ERR_CHECK_FAILED : OK);
        buffer_destroy(argument);
        buffer_destroy(result);
    }
    executable_release(executable);
    client_destroy(client);
}

static Module *read_sample(Arena *arena, const char *text)
{
    Module *module;
    Error error;
    assert_ok(read_module(arena, "t", text, strlen(text), &module, &error), error);
    return module;
}

static void **room_for(Arena *arena, Values values)
{
    void **room = NEW_ARRAY(arena, void *, values.count);
    FOR_EACH (value, values)
        room[value_at] = NEW_ARRAY(arena, char, type_bytes(value->type));
    return room;
}

/* The arguments differ from run to run, so that anything carried over would show. */
static void compare_runs(Arena *arena, RandomGraph *graph)
{
    RandomProgram program = random_program(graph);
    const Module *module = read_sample(arena, program.text);
    const Function *entry = module_function(module, "main");
    const void **arguments = NEW_ARRAY(arena, const void *, program.arguments.count);
    void **fresh = room_for(arena, entry->body->results);
    void **again = room_for(arena, entry->body->results);
    const EvalOptions options = {.allocator = &system_allocator};
    Evaluation *kept = NULL;
    for (int run = 0; run < 3; run++, graph->seed += 1000) {
        FOR_EACH (argument, program.arguments)
            arguments[argument_at] = random_contents(arena, graph, argument);
        Error error;
        assert_ok(eval_function(&options, module, entry, arguments, fresh, &error), error);
        assert_ok(eval_again(&kept, &options, module, entry, arguments, again, &error), error);
        FOR_EACH (result, entry->body->results)
            assert_memory_equal(again[result_at], fresh[result_at], type_bytes(result->type));
    }
    evaluation_destroy(kept);
}

static void a_kept_evaluation_agrees_with_a_fresh_one(Arena *arena)
{
    for (uint64_t seed = 1; seed <= 10; seed++) {
        Arena *scratch = arena_child(arena);
        compare_runs(scratch, random_graph(scratch, seed));
        arena_destroy(scratch);
    }
}

/* Each pair of edge values, through one operation. */
static void compare_arithmetic(Arena *arena, const char *op, Element element)
{
    static const double edges[] = {0,       -0.0,         1,       -3,           0.1,      INFINITY,
                                   FLT_MAX, FLT_TRUE_MIN, DBL_MAX, DBL_TRUE_MIN, -FLT_MIN, NAN};
    enum { EDGES = COUNT_OF(edges), PAIRS = EDGES * EDGES };
    const char *type = arena_printf(arena, "tensor<%dx%s>", PAIRS, element_name(element));
    const Module *module =
        read_sample(arena, arena_printf(arena,
                                        "func.func @main(%%a: %s, %%b: %s) -> %s {\n"
                                        "  %%c = stablehlo.%s %%a, %%b : %s\n  return %%c : %s\n}",
                                        type, type, type, op, type, type));
    const Function *entry = module_function(module, "main");
    char **operands = (char **)room_for(arena, entry->body->parameters);
    size_t size = (size_t)element_bytes(element);
    for (int at = 0; at < PAIRS; at++) {
        store_float(element, operands[0] + at * size, edges[at / EDGES]);
        store_float(element, operands[1] + at * size, edges[at % EDGES]);
    }
    void **results[2];
    for (int is_quick = 0; is_quick < 2; is_quick++) {
        Target target = {0};
        EvalOptions options = {&system_allocator, .match_kernels = is_quick ? &target : NULL};
        results[is_quick] = room_for(arena, entry->body->results);
        Error error;
        assert_ok(eval_function(&options, module, entry, (const void *const *)operands,
                                results[is_quick], &error),
                  error);
    }
    assert_memory_equal(results[0][0], results[1][0], PAIRS * size);
}

static void quick_arithmetic_has_the_oracles_bits(Arena *arena)
{
    const char *const ops[] = {"add", "subtract", "multiply", "divide"};
    for (int at = 0; at < COUNT_OF(ops); at++) {
        compare_arithmetic(arena, ops[at], ELEMENT_F32);
        compare_arithmetic(arena, ops[at], ELEMENT_F64);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(later_runs_allocate_nothing),
        arena_test(a_failed_run_leaves_nothing_behind),
        arena_test(a_kept_evaluation_agrees_with_a_fresh_one),
        arena_test(quick_arithmetic_has_the_oracles_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
