/* What only C users of graphs meet: failed tensors, stored schedules, and running out of memory. */
#include "plait.h"
#include "support/runtime_rig.h"

#include <string.h>

#define PROGRAM(lines)                                                                             \
    "module attributes {plait.schedule = " lines "} {"                                             \
    "func.func @main(%x: tensor<6xi32>) -> tensor<6xi32> {"                                        \
    "  %y = stablehlo.negate %x : tensor<6xi32>"                                                   \
    "  return %y : tensor<6xi32> } }"
#define WITH(commands) PROGRAM("[\"version 1\", \"input x\", \"result y\", " commands "]")

static const plait_type six = {PLAIT_I32, 1, (const int64_t[]){6}};

static plait_client *start_client(const plait_allocator *allocator)
{
    plait_client *client;
    plait_client_options options = {sizeof options, allocator, "cpu", "auto", .threads = 1};
    assert_int_equal(plait_client_create(&options, &client, NULL), PLAIT_OK);
    return client;
}

static void assert_negates(plait_client *client, plait_executable *executable)
{
    int32_t values[] = {1, 2, 3, 4, 5, 6};
    plait_buffer *x, *y;
    assert_int_equal(plait_buffer_upload(client, 0, six, values, NULL, &x, NULL), PLAIT_OK);
    assert_int_equal(plait_run(executable, &x, 1, &y, 1, NULL, NULL, NULL), PLAIT_OK);
    assert_int_equal(plait_buffer_read(y, values, sizeof values, NULL), PLAIT_OK);
    assert_memory_equal(values, ((int32_t[]){-1, -2, -3, -4, -5, -6}), sizeof values);
    plait_buffer_destroy(x);
    plait_buffer_destroy(y);
}

static void a_failed_tensor_carries_its_error_along(Arena *arena)
{
    (void)arena;
    plait_client *client = start_client(NULL);
    plait_graph *graph;
    plait_error error;
    assert_int_equal(plait_graph_create(client, &graph, NULL), PLAIT_OK);
    plait_tensor x = plait_input(graph, "x", six, NULL);
    plait_tensor wrong =
        plait_unary(graph, "negate", plait_reshape(graph, x, PLAIT_LIST(7), NULL), NULL);
    assert_int_equal(plait_output(graph, wrong, &error), PLAIT_INVALID);
    assert_non_null(strstr(error.message, "reshape(x)"));
    assert_int_equal(plait_output(graph, 2, &error), PLAIT_INVALID);
    assert_non_null(strstr(error.message, "no tensor 2"));
    assert_int_equal(plait_transpose(graph, x, (plait_list){NULL, 1}, &error), 0);
    assert_int_equal(plait_undo(graph, &error), PLAIT_INVALID);
    assert_int_equal(plait_split(NULL, x, 0, 2, &error), PLAIT_INVALID);
    assert_int_equal(plait_tensor_count(graph), 1);
    plait_graph_destroy(graph);
    plait_client_destroy(client);
}

/* This text is version 1 of a stored format, and must go on working. */
static void a_stored_schedule_survives_saving(Arena *arena)
{
    (void)arena;
    static const char program[] =
        WITH("\"added c\", \"cache x\", \"split y 0 4\", \"parallelize y 0 task\", "
             "\"inline c 1\", \"memory c local\"");
    plait_client *client = start_client(NULL);
    plait_executable *first, *second;
    void *bytes;
    size_t size;
    char *text;
    assert_int_equal(plait_compile(client, program, strlen(program), NULL, &first, NULL), PLAIT_OK);
    assert_int_equal(plait_executable_save(first, &bytes, &size, NULL), PLAIT_OK);
    assert_int_equal(plait_executable_load(client, bytes, size, NULL, &second, NULL), PLAIT_OK);
    assert_int_equal(plait_explain(second, PLAIT_EXPLAIN_SCHEDULES, &text, NULL), PLAIT_OK);
    assert_non_null(strstr(text, "c = map    i32 [task 2 | 4]"));
    assert_negates(client, second);
    plait_free(client, text);
    plait_free(client, bytes);
    plait_executable_destroy(first);
    plait_executable_destroy(second);
    plait_client_destroy(client);
}

static void damaged_schedules_are_refused(Arena *arena)
{
    (void)arena;
    static const char *const cases[][2] = {
        {PROGRAM("3 : i32"), "should be a list of strings"},
        {PROGRAM("[\"version 2\"]"), "reads only `version 1`"},
        {PROGRAM("[\"version 1\", \"input x\"]"), "must name every input and result"},
        {WITH("\"result z\""), "main has no such result"},
        {WITH("\"added x\""), "another tensor is named x"},
        {WITH("\"tile y 4\""), "at `tile y 4`: there is no such command"},
        {WITH("\"split z 0 4\""), "z is neither a tensor nor a number"},
        {WITH("\"split y 0\""), "split has the wrong number of arguments"},
        {WITH("\"reorder 0\""), "reorder has the wrong number of arguments"},
        {WITH("\"parallelize y 0 warp\""), "parallelize does not take warp"},
        {WITH("\"parallelize y 0 block.x\""), "a CPU has tasks"},
        {WITH("\"cache x\""), "has no name"},
        {WITH("\"mesh 1 2\""), "in a graph that has a mesh"},
        {WITH("\"added c\", \"split c 0 2\""), "c is used before it is added"},
        {WITH("\"added c\", \"cache x\", \"split y 0 2\", \"share c 1\""), "must be alike"},
    };
    plait_client *client = start_client(NULL);
    for (int c = 0; c < COUNT_OF(cases); c++) {
        plait_executable *executable;
        plait_error error = {0};
        plait_compile(client, cases[c][0], strlen(cases[c][0]), NULL, &executable, &error);
        if (executable || !strstr(error.message, cases[c][1]))
            fail_msg("expected `%s`, not `%s`", cases[c][1], error.message);
    }
    plait_client_destroy(client);
}

static plait_status take_step(plait_graph *graph, int step, plait_error *error)
{
    switch (step) {
    case 0: return plait_input(graph, "x", six, error) ? PLAIT_OK : error->status;
    case 1: return plait_unary(graph, "negate", 1, error) ? PLAIT_OK : error->status;
    case 2: return plait_output(graph, 2, error);
    case 3: return plait_cache(graph, 1, PLAIT_EMPTY, error) ? PLAIT_OK : error->status;
    case 4: return plait_split(graph, 2, 0, 4, error);
    default: return plait_inline_most(graph, PLAIT_EMPTY, error);
    }
}

static void a_call_that_runs_out_of_memory_can_be_repeated(Arena *arena)
{
    WatchedAllocator watched;
    watch_allocator(&watched);
    plait_client *client = start_client(
        &(plait_allocator){watched.allocator.allocate, watched.allocator.release, &watched});
    const char *first_program = NULL;
    int failures = 0;
    for (long nth = 1, is_reached = true; is_reached; nth++) {
        plait_graph *graph;
        plait_error error;
        char *program;
        assert_int_equal(plait_graph_create(client, &graph, NULL), PLAIT_OK);
        watched.fail_at = watched.requests + nth;
        for (int step = 0; step < 6; step++) {
            for (plait_status status; (status = take_step(graph, step, &error)) != PLAIT_OK;
                 failures++)
                assert_int_equal(status, PLAIT_NO_MEMORY);
        }
        is_reached = watched.requests >= watched.fail_at;
        watched.fail_at = 0;
        assert_int_equal(plait_graph_print(graph, PLAIT_LIST_PROGRAM, &program, NULL), PLAIT_OK);
        first_program = first_program ? first_program : arena_printf(arena, "%s", program);
        assert_string_equal(program, first_program);
        plait_free(client, program);
        plait_graph_destroy(graph);
    }
    assert_true(failures > 10);
    plait_client_destroy(client);
    assert_int_equal(watched.live, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(a_failed_tensor_carries_its_error_along),
        arena_test(a_stored_schedule_survives_saving),
        arena_test(damaged_schedules_are_refused),
        arena_test(a_call_that_runs_out_of_memory_can_be_repeated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
