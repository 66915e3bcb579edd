/* Pipelines in the text form and through plait.h. */
#include "plait.h"
#include "support/sharded_run.h"

#include <string.h>

#define T "tensor<4x6xi32>"
#define ON(name, devices) "{plait.stage = \"" name "\", plait.devices = array<i64: " devices ">}"
#define CALL(callee, operands, mark)                                                               \
    "call @" callee "(" operands ") " mark " : (" T ", " T ") -> " T "\n"
#define CALLEES                                                                                    \
    "func.func private @add(%a: " T ", %b: " T ") -> " T " {\n"                                    \
    "  %c = stablehlo.add %a, %b : " T "\n  return %c : " T "\n}\n"                                \
    "func.func private @by_columns(%a: " T ", %b: " T ") -> " T " {\n"                             \
    "  %s = sdy.sharding_constraint %a <mesh<[\"x\"=3]>, [{}, {\"x\"}]> : " T "\n"                 \
    "  %c = stablehlo.multiply %s, %b : " T "\n  return %c : " T "\n}\n"
#define PROGRAM(body)                                                                              \
    "func.func @main(%x: " T " {plait.devices = array<i64: 1, 0>,\n"                               \
    "    sdy.sharding = #sdy.sharding<mesh<[\"x\"=2]>, [{\"x\"}, {}]>}, %w: " T ") -> " T          \
    " {\n" body "}\n" CALLEES

enum { COUNT = 24 };

static const char three_stages[] =
    PROGRAM("%a = " CALL("add", "%x, %w", ON("first", "1, 0"))            //
            "%b = " CALL("by_columns", "%a, %w", ON("second", "2, 3, 4")) //
            "%c = " CALL("add", "%b, %w", ON("third", "0"))               //
            "return %c : " T "\n");

static const int32_t *run_three_stages(Arena *arena, Executable *executable, int32_t *x, int32_t *w)
{
    for (int at = 0; at < COUNT; at++) {
        x[at] = at;
        w[at] = 100 - at * at;
    }
    return run_whole(arena, executable, (void *[]){x, w})[0];
}

static void stages_of_unequal_sizes(Arena *arena)
{
    static const char *const engines[] = {"reference", "auto", "compiled"};
    for (int engine = 0; engine < COUNT_OF(engines); engine++) {
        Client *client =
            open_client((ClientOptions){.devices = "cpu:5", .engine = engines[engine]});
        Executable *executable = compile_text(client, three_stages);
        int32_t x[COUNT], w[COUNT];
        const int32_t *got = run_three_stages(arena, executable, x, w);
        for (int at = 0; at < COUNT; at++)
            assert_int_equal(got[at], (x[at] + w[at]) * w[at] + w[at]);
        const Report *report = executable_report(executable);
        assert_int_equal(report->stage_runs, 3);
        assert_int_equal(report->transfers, 2);
        assert_int_equal(report->transfers_unmerged, 4);
        assert_int_equal(report->collectives, 0);
        executable_release(executable);
        client_destroy(client);
    }
}

static void any_allocation_of_a_compile_may_fail(Arena *arena)
{
    (void)arena;
    WatchedAllocator watched;
    watch_allocator(&watched);
    Client *client =
        open_client((ClientOptions){&watched.allocator, .devices = "cpu:5", .engine = "reference"});
    for (long nth = 1, has_failed = true; has_failed; nth++) {
        Executable *executable = NULL;
        Error error;
        watched.fail_at = watched.requests + nth;
        Status status = executable_compile(client, "test", three_stages, strlen(three_stages),
                                           (DeviceList){0}, &executable, &error);
        has_failed = watched.requests >= watched.fail_at;
        assert_true(status == OK || (has_failed && status == ERR_NO_MEMORY));
        executable_release(executable);
    }
    client_destroy(client);
    assert_int_equal(watched.live, 0);
}

#define ONE_STAGE(mark) PROGRAM("%a = " CALL("add", "%x, %w", mark) "return %a : " T "\n")
#define DONOR                                                                                      \
    "{plait.stage = \"giver\", plait.devices = array<i64: 1>, plait.donated = array<i64: 1>}"

static void mistakes_name_the_stage(Arena *arena)
{
    static const struct {
        const char *text, *words;
    } cases[] = {
        {ONE_STAGE(ON("far", "7")), "stage `far` is on device 7, and the devices go from 0 to 4"},
        {"module attributes {mhlo.num_partitions = 2 : i32} {" ONE_STAGE(ON("far", "2")) "}",
         "stage `far` is on device 2, and the program's go from 0 to 1"},
        {ONE_STAGE(ON("below", "-1")), "stage `below` is on device -1"},
        {ONE_STAGE(ON("twice", "1, 1")), "stage `twice` lists device 1 twice"},
        {ONE_STAGE("{plait.stage = \"lost\"}"), "stage `lost` needs a list of devices"},
        {PROGRAM("%a = " CALL("by_columns", "%x, %w", ON("small", "1")) "return %a : " T "\n"),
         NULL}, /* one device has no use for shardings */
        {PROGRAM("%a = " CALL("by_columns", "%x, %w", ON("small", "1, 2")) "return %a : " T "\n"),
         "in stage `small`"},
        {PROGRAM("%a = " CALL("add", "%x, %w", DONOR) //
                 "%b = " CALL("add", "%a, %w", ON("taker", "2")) "return %b : " T "\n"),
         "stage `taker` uses a value after it was donated to stage `giver`"},
        {PROGRAM("%a = " CALL("add", "%x, %w", DONOR) "return %w : " T "\n"), NULL}, /* dead */
    };
    (void)arena;
    Client *client = open_client((ClientOptions){.devices = "cpu:5", .engine = "reference"});
    for (int at = 0; at < COUNT_OF(cases); at++) {
        Executable *executable = NULL;
        Error error;
        Status status = executable_compile(client, "test", cases[at].text, strlen(cases[at].text),
                                           (DeviceList){0}, &executable, &error);
        if (cases[at].words)
            check_refusal(status, &error, ERR_INVALID, cases[at].words);
        else
            assert_ok(status, error);
        executable_release(executable);
    }
    client_destroy(client);
}

/* The second stage is on two devices, which split the rows. */
static plait_executable *build_two_stages(plait_client *client, plait_type type)
{
    plait_graph *graph;
    plait_executable *executable;
    plait_error error = {0};
    plait_graph_create(client, &graph, &error);
    plait_begin_stage(graph, "square", PLAIT_LIST(0), &error);
    plait_tensor x = plait_input(graph, "x", type, &error);
    plait_tensor square = plait_binary(graph, "multiply", x, x, &error);
    plait_begin_stage(graph, "shift", PLAIT_LIST(2, 1), &error);
    plait_tensor w = plait_input(graph, "w", type, &error);
    plait_tensor sum = plait_binary(graph, "add", square, w, &error);
    plait_tensor y = plait_binary(graph, "add", sum, x, &error);
    plait_end_stage(graph, &error);
    plait_output(graph, y, &error);
    plait_set_mesh(graph, PLAIT_LIST(w, y), PLAIT_LIST(2), PLAIT_EMPTY, &error);
    for (int at = 0; at < 2; at++) {
        plait_split_outer(graph, at ? y : w, 0, 2, &error);
        plait_parallelize(graph, at ? y : w, 0, PLAIT_DEVICE_X, &error);
    }
    if (error.status || plait_graph_compile(graph, NULL, &executable, &error) != PLAIT_OK)
        fail_msg("%s", error.message);
    plait_graph_destroy(graph);
    return executable;
}

static void stages_in_the_c_api(Arena *arena)
{
    (void)arena;
    plait_client *client = (plait_client *)open_client((ClientOptions){.devices = "cpu:3"});
    plait_type whole = {PLAIT_I32, 1, (int64_t[]){4}}, half = {PLAIT_I32, 1, (int64_t[]){2}};
    plait_executable *executable = build_two_stages(client, whole);
    assert_int_equal(plait_explain_count(executable, "transfers"), 1);
    assert_int_equal(plait_explain_count(executable, "transfers_unmerged"), 2);
    plait_buffer *arguments[3][2] = {0}, *results[3];
    plait_argument_upload(executable, 0, 0, whole, (int32_t[]){1, 2, 3, 4}, NULL, &arguments[0][0],
                          NULL);
    plait_argument_upload(executable, 1, 2, half, (int32_t[]){10, 20}, NULL, &arguments[2][1],
                          NULL);
    plait_error error;
    assert_int_equal(plait_run(executable, *arguments, 6, results, 3, NULL, NULL, &error),
                     PLAIT_INVALID);
    assert_string_equal(error.message, "for stage `shift`: argument 1 is NULL");
    plait_argument_upload(executable, 1, 1, half, (int32_t[]){30, 40}, NULL, &arguments[1][1],
                          NULL);
    assert_int_equal(plait_run(executable, *arguments, 6, results, 3, NULL, NULL, &error),
                     PLAIT_OK);
    assert_int_equal(plait_buffer_type(results[0]).dims[0], 0);
    assert_ints((Buffer *)results[2], INTS(12, 26));
    assert_ints((Buffer *)results[1], INTS(42, 60));
    for (int device = 0; device < 3; device++) {
        plait_buffer_destroy(arguments[device][device > 0]);
        plait_buffer_destroy(results[device]);
    }
    plait_executable_destroy(executable);
    plait_client_destroy(client);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(stages_of_unequal_sizes),
        arena_test(any_allocation_of_a_compile_may_fail),
        arena_test(mistakes_name_the_stage),
        arena_test(stages_in_the_c_api),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
