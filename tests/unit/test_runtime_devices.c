/* Programs whose devices work together. */
#include "support/runtime_rig.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEVICES = 4, LENGTH = 3000 };

#define VECTOR "tensor<3000xi32>"
#define PROGRAM(body)                                                                              \
    "module attributes {mhlo.num_replicas = 4 : i32} {\n"                                          \
    "func.func @main(%x: " VECTOR ") -> " VECTOR " {\n" body "}}"
#define COMBINED(result, operand, combiner)                                                        \
    result " = \"stablehlo.all_reduce\"(" operand                                                  \
           ") ({^bb0(%a: tensor<i32>, %b: tensor<i32>):\n" combiner                                \
           "stablehlo.return %c : tensor<i32>})\n"                                                 \
           "{replica_groups = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>} : (" VECTOR ") -> " VECTOR  \
           "\n"
#define SUM(result, operand) COMBINED(result, operand, "%c = stablehlo.add %a, %b : tensor<i32>\n")
#define RING "source_target_pairs = dense<[[0, 1], [1, 2], [2, 3], [3, 0]]> : tensor<4x2xi64>"
#define LOOP(bound)                                                                                \
    PROGRAM("%zero = stablehlo.constant dense<0> : tensor<i32>\n"                                  \
            "%one = stablehlo.constant dense<1> : tensor<i32>\n"                                   \
            "%end = stablehlo.constant dense<" bound "> : tensor<i32>\n"                           \
            "%out:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, " VECTOR " cond {\n"     \
            "  %go = stablehlo.compare NE, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"  \
            "  stablehlo.return %go : tensor<i1>\n"                                                \
            "} do {\n"                                                                             \
            "  %left = \"stablehlo.collective_permute\"(%v) {" RING "} : (" VECTOR ") -> " VECTOR  \
            "\n" SUM("%sum", "%v") "  %next = stablehlo.subtract %sum, %left : " VECTOR "\n"       \
                                   "  %j = stablehlo.add %i, %one : tensor<i32>\n"                 \
                                   "  stablehlo.return %j, %next : tensor<i32>, " VECTOR "\n"      \
                                   "}\nreturn %out#1 : " VECTOR "\n")

static const char overlapping[] = PROGRAM(
    SUM("%sum",
        "%x") "%twice = stablehlo.add %sum, %sum : " VECTOR "\n"
              "%sorted = \"stablehlo.sort\"(%x) ({^bb0(%p: tensor<i32>, %q: tensor<i32>):\n"
              "  %less = stablehlo.compare GT, %p, %q : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
              "  stablehlo.return %less : tensor<i1>}) : (" VECTOR ") -> " VECTOR "\n"
              "%r = stablehlo.add %twice, %sorted : " VECTOR "\nreturn %r : " VECTOR "\n");

static int32_t given(int device, int at)
{
    return 1000 * device + at;
}

static int32_t sum_given(int at)
{
    return 6000 + DEVICES * at;
}

typedef struct Fleet {
    WatchedAllocator watched;
    Client *client;
    Executable *executable;
    Buffer *arguments[DEVICES], *results[DEVICES];
} Fleet;

static void open_fleet(Fleet *f, const char *devices, const char *engine, const char *program)
{
    static const int shuffled[DEVICES] = {2, 0, 3, 1};
    watch_allocator(&f->watched);
    f->client = open_client((ClientOptions){.allocator = &f->watched.allocator,
                                            .devices = devices,
                                            .engine = engine,
                                            .timeout_seconds = 120});
    Error error;
    assert_ok(executable_compile(f->client, "test", program, strlen(program),
                                 (DeviceList){shuffled, DEVICES}, &f->executable, &error),
              error);
    for (int place = 0; place < DEVICES; place++) {
        int32_t values[LENGTH];
        for (int at = 0; at < LENGTH; at++)
            values[at] = given(place, at);
        f->arguments[place] = upload_ints(f->client, shuffled[place], values, LENGTH);
        f->results[place] = NULL;
    }
}

static void drop_results(Fleet *f)
{
    for (int place = 0; place < DEVICES; place++) {
        buffer_destroy(f->results[place]);
        f->results[place] = NULL;
    }
}

static void close_fleet(Fleet *f)
{
    drop_results(f);
    for (int place = 0; place < DEVICES; place++)
        buffer_destroy(f->arguments[place]);
    executable_release(f->executable);
    client_destroy(f->client);
    assert_int_equal(f->watched.live, 0);
}

static Status start(Fleet *f, Error *error)
{
    drop_results(f);
    DeviceRun runs[DEVICES];
    for (int place = 0; place < DEVICES; place++)
        runs[place] = (DeviceRun){&f->arguments[place], &f->results[place], NULL};
    return executable_run(f->executable, runs, (RunOptions){.argument_count = 1}, error);
}

static void assert_results(Fleet *f, int32_t (*expected)(int place, int at))
{
    for (int place = 0; place < DEVICES; place++) {
        int32_t values[LENGTH];
        for (int at = 0; at < LENGTH; at++)
            values[at] = expected(place, at);
        assert_ints(f->results[place], values, LENGTH);
    }
}

static void run_and_expect(Fleet *f, int32_t (*expected)(int place, int at))
{
    Error error;
    assert_ok(start(f, &error), error);
    assert_results(f, expected);
}

static int32_t after_trips(int trips, int place, int at)
{
    if (!trips)
        return given(place, at);
    int32_t sum = 0;
    for (int other = 0; other < DEVICES; other++)
        sum += (other + 1) % DEVICES == place ? 0 : after_trips(trips - 1, other, at);
    return sum;
}

static int32_t after_three_trips(int place, int at)
{
    return after_trips(3, place, at);
}

static void collectives_run_in_loops(void **state)
{
    (void)state;
    const char *const setups[][2] = {
        {"cpu:4", "compiled"}, {"cpu:5", "reference"}, {"opencl:4", "compiled"}};
    for (int at = 0; at < COUNT_OF(setups); at++) {
        Fleet f;
        open_fleet(&f, setups[at][0], setups[at][1], LOOP ("3"));
        assert_int_equal(executable_report(f.executable)->collectives, 2);
        assert_int_equal(executable_report(f.executable)->reference_ops > 0, at == 1);
        run_and_expect(&f, after_three_trips);
        close_fleet(&f);
    }
}

static int32_t after_overlap(int place, int at)
{
    return 2 * sum_given(at) + given(place, LENGTH - 1 - at);
}

static void independent_work_comes_before_the_wait(void **state)
{
    (void)state;
    Fleet f;
    open_fleet(&f, "cpu:4", "compiled", overlapping);
    Steps steps = executable_program(f.executable)->steps;
    assert_int_equal(steps.items[0].kind, STEP_START);
    assert_int_equal(steps.items[1].kind, STEP_LAUNCH);
    assert_int_equal(steps.items[steps.count - 2].kind, STEP_WAIT);
    run_and_expect(&f, after_overlap);
    /* The devices share one copy of each kernel. */
    for (int device = 1; device < DEVICES; device++)
        assert_int_equal(client_device_statistics(f.client, device).kernels_loaded, 0);
    close_fleet(&f);
}

/* How many meetings are open at once depends on timing, so a few may be added late. */
static void repeated_runs_allocate_nothing(void **state)
{
    (void)state;
    const char *const programs[] = {overlapping, LOOP ("3")};
    for (int at = 0; at < COUNT_OF(programs); at++) {
        Fleet f;
        open_fleet(&f, "cpu:4", "compiled", programs[at]);
        long before = 0;
        for (int run = 0; run < 110; run++) {
            before = run == 10 ? f.watched.requests : before;
            Error error;
            assert_ok(start(&f, &error), error);
            for (int place = 0; place < DEVICES; place++)
                assert_ok(wait_for_buffer(f.results[place], &error), error);
        }
        assert_in_range(f.watched.requests - before, 0, 8);
        close_fleet(&f);
    }
}

static int32_t from_the_left(int place, int at)
{
    return given((place + DEVICES - 1) % DEVICES, at);
}

static void every_device_may_send_before_it_receives(void **state)
{
    (void)state;
#define CHANNEL "{channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, " RING "}"
    Fleet f;
    open_fleet(&f, "cpu:4", "auto",
               PROGRAM("%t = stablehlo.after_all : !stablehlo.token\n"
                       "%s = \"stablehlo.send\"(%x, %t) " CHANNEL " : (" VECTOR
                       ", !stablehlo.token) -> !stablehlo.token\n"
                       "%r:2 = \"stablehlo.recv\"(%s) " CHANNEL " : (!stablehlo.token) -> (" VECTOR
                       ", !stablehlo.token)\nreturn %r#0 : " VECTOR "\n"));
    run_and_expect(&f, from_the_left);
    close_fleet(&f);
}

static void a_tiny_program_needs_no_kernel_and_no_thread(void **state)
{
    (void)state;
    static const char program[] =
        "module attributes {mhlo.num_replicas = 2 : i32} {\n"
        "func.func @main(%x: tensor<2xi32>) -> (tensor<4xi32>, tensor<2xi32>, tensor<4xi32>, "
        "tensor<2xi32>) {\n"
        "%square = stablehlo.multiply %x, %x : tensor<2xi32>\n"
        "%all = \"stablehlo.all_gather\"(%square) {all_gather_dim = 0 : i64,\n"
        "    replica_groups = dense<[[1, 0]]> : tensor<1x2xi64>} : (tensor<2xi32>) -> "
        "tensor<4xi32>\n"
        "%part = stablehlo.slice %all [1:3] : (tensor<4xi32>) -> tensor<2xi32>\n"
        "%sum = stablehlo.add %part, %square : tensor<2xi32>\n"
        "return %all, %x, %all, %sum : tensor<4xi32>, tensor<2xi32>, tensor<4xi32>, "
        "tensor<2xi32>}}";
    WatchedAllocator watched;
    watch_allocator(&watched);
    Client *client = open_client(
        (ClientOptions){.allocator = &watched.allocator, .devices = "cpu:2", .engine = "auto"});
    Executable *executable;
    Error error;
    assert_ok(executable_compile(client, "tiny", program, strlen(program), (DeviceList){0},
                                 &executable, &error),
              error);
    assert_int_equal(executable_report(executable)->kernels, 0);
    Buffer *arguments[] = {upload_ints(client, 0, INTS(1, 2)), upload_ints(client, 1, INTS(3, 4))};
    for (int run = 0; run < 3; run++) {
        Buffer *results[2][4];
        Event *done;
        long before = watched.requests;
        DeviceRun runs[] = {{&arguments[0], results[0], NULL}, {&arguments[1], results[1], &done}};
        assert_ok(executable_run(executable, runs, (RunOptions){.argument_count = 1}, &error),
                  error);
        assert_true(run > 0 || event_is_ready(done));
        assert_ok(event_wait(done, &error), error);
        assert_true(run == 0 || watched.requests == before);
        assert_ints(results[0][0], INTS(9, 16, 1, 4));
        assert_ints(results[1][1], INTS(3, 4));
        assert_ints(results[1][2], INTS(9, 16, 1, 4));
        assert_ints(results[0][3], INTS(17, 5));
        assert_ints(results[1][3], INTS(25, 17));
        event_release(done);
        for (int at = 0; at < 8; at++)
            buffer_destroy(results[at / 4][at % 4]);
    }
    buffer_destroy(arguments[0]);
    buffer_destroy(arguments[1]);
    executable_release(executable);
    client_destroy(client);
    assert_int_equal(watched.live, 0);
}

static int32_t as_digits(int place, int at)
{
    (void)place;
    return 8 * given(0, at) + 4 * given(1, at) + 2 * given(2, at) + given(3, at);
}

static void any_combiner_folds_in_the_order_of_the_team(void **state)
{
    (void)state;
    Fleet f;
    open_fleet(
        &f, "cpu:4", "compiled",
        PROGRAM(COMBINED("%r", "%x",
                         "%d = stablehlo.add %a, %a : tensor<i32>\n"
                         "%c = stablehlo.add %d, %b : tensor<i32>\n") "return %r : " VECTOR "\n"));
    run_and_expect(&f, as_digits);
    close_fleet(&f);
}

static void a_failure_on_one_device_ends_the_others(void **state)
{
    (void)state;
    static const char program[] = PROGRAM(
        "%id = stablehlo.replica_id : tensor<ui32>\n"
        "%two = stablehlo.constant dense<2> : tensor<ui32>\n"
        "%ok = stablehlo.compare NE, %id, %two : (tensor<ui32>, tensor<ui32>) -> tensor<i1>\n"
        "check.expect_eq_const %ok, dense<true> : tensor<i1>\n" SUM(
            "%r", "%x") "return %r : " VECTOR "\n");
    const char *const engines[] = {"compiled", "reference"};
    for (int at = 0; at < COUNT_OF(engines); at++) {
        Fleet f;
        Error error;
        open_fleet(&f, "cpu:4", engines[at], program);
        assert_ok(start(&f, &error), error);
        for (int place = 0; place < DEVICES; place++)
            assert_refused(wait_for_buffer(f.results[place], &error), error, ERR_CHECK_FAILED,
                           "expect_eq");
        close_fleet(&f);
    }
}

static void cancelling_ends_a_loop_of_collectives(void **state)
{
    (void)state;
    Fleet f;
    Error error;
    open_fleet(&f, "cpu:4", "compiled", LOOP ("-1"));
    assert_ok(start(&f, &error), error);
    usleep(20000);
    client_cancel(f.client);
    for (int place = 0; place < DEVICES; place++)
        assert_refused(wait_for_buffer(f.results[place], &error), error, ERR_CANCELLED,
                       "cancelled");
    close_fleet(&f);
}

static void any_allocation_of_a_run_may_fail(void **state)
{
    (void)state;
    for (long nth = 1, has_failed = true; has_failed; nth++) {
        Fleet f;
        Error error;
        open_fleet(&f, "cpu:4", "compiled", LOOP ("3"));
        f.watched.fail_at = f.watched.requests + nth;
        Status status = start(&f, &error);
        for (int place = 0; place < DEVICES && f.results[place]; place++) {
            Status own = wait_for_buffer(f.results[place], &error);
            status = own != OK ? own : status;
        }
        has_failed = f.watched.requests >= f.watched.fail_at;
        assert_true(status == OK || (has_failed && status == ERR_NO_MEMORY));
        f.watched.fail_at = 0;
        run_and_expect(&f, after_three_trips);
        close_fleet(&f);
    }
}

int main(void)
{
    setenv("POCL_DEVICES", "pthread pthread pthread pthread", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(collectives_run_in_loops),
        cmocka_unit_test(independent_work_comes_before_the_wait),
        cmocka_unit_test(repeated_runs_allocate_nothing),
        cmocka_unit_test(every_device_may_send_before_it_receives),
        cmocka_unit_test(a_tiny_program_needs_no_kernel_and_no_thread),
        cmocka_unit_test(any_combiner_folds_in_the_order_of_the_team),
        cmocka_unit_test(a_failure_on_one_device_ends_the_others),
        cmocka_unit_test(cancelling_ends_a_loop_of_collectives),
        cmocka_unit_test(any_allocation_of_a_run_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
