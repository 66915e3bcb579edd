/* The CUDA back end under the runtime, against the double: failures, lifetimes and separation. */
#include "double/control.h"
#include "support/runtime_rig.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SIDE = 104, COUNT = SIDE * SIDE, OUT_OF_MEMORY = 2, REMOTE_ERROR = 6 };

#define MATRIX "tensor<104x104xi32>"
#define FLOATS "tensor<104x104xf32>"

/* Three steps, of which the second is the library's. */
#define SQUARE                                                                                     \
    "%f = stablehlo.convert %x : (" MATRIX ") -> " FLOATS "\n"                                     \
    "%p = stablehlo.dot_general %f, %f, contracting_dims = [1] x [0] : (" FLOATS ", " FLOATS       \
    ") -> " FLOATS "\n"                                                                            \
    "%square = stablehlo.convert %p : (" FLOATS ") -> " MATRIX "\n"

static const char squaring[] =
    "func.func @main(%x: " MATRIX ") -> " MATRIX " {\n" SQUARE "return %square : " MATRIX "}";

static const char summing_squares[] =
    "module attributes {mhlo.num_replicas = 2 : i32} {\n"
    "func.func @main(%x: " MATRIX ") -> " MATRIX " {\n" SQUARE
    "%sum = \"stablehlo.all_reduce\"(%square) ({^bb0(%a: tensor<i32>, %b: tensor<i32>):\n"
    "  %c = stablehlo.add %a, %b : tensor<i32>\n"
    "  stablehlo.return %c : tensor<i32>})\n"
    "  {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (" MATRIX ") -> " MATRIX "\n"
    "return %sum : " MATRIX "}}";

static const char endless[] =
    "func.func @main(%x: tensor<1xi32>) -> tensor<1xi32> {\n"
    "%y = stablehlo.while(%v = %x) : tensor<1xi32> cond {\n"
    "  %same = stablehlo.compare EQ, %v, %x : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>\n"
    "  %go = stablehlo.reshape %same : (tensor<1xi1>) -> tensor<i1>\n"
    "  stablehlo.return %go : tensor<i1>\n"
    "} do {\n"
    "  %w = stablehlo.multiply %v, %v : tensor<1xi32>\n"
    "  stablehlo.return %w : tensor<1xi32>\n"
    "}\nreturn %y : tensor<1xi32>}";

/* One program on one device or two. Any of its steps may fail. */
typedef struct Session {
    int devices;
    Client *client;
    Executable *executable;
    Buffer *arguments[2], *results[2];
    Error error;
} Session;

static Status begin(Session *s, const char *program, ClientOptions options)
{
    static const int both[] = {0, 1};
    *s = (Session){.devices = program == summing_squares ? 2 : 1};
    options.devices = s->devices == 2 ? "cuda:2" : "cuda";
    options.engine = "compiled";
    TRY(client_create(&options, &s->client, &s->error));
    return executable_compile(s->client, "test", program, strlen(program),
                              (DeviceList){both, s->devices}, &s->executable, &s->error);
}

static void drop_buffers(Session *s)
{
    for (int device = 0; device < 2; device++) {
        buffer_destroy(s->results[device]);
        buffer_destroy(s->arguments[device]);
        s->arguments[device] = s->results[device] = NULL;
    }
}

static void end(Session *s)
{
    drop_buffers(s);
    executable_release(s->executable);
    client_destroy(s->client);
}

static Status start(Session *s)
{
    DeviceRun runs[] = {{&s->arguments[0], &s->results[0], NULL},
                        {&s->arguments[1], &s->results[1], NULL}};
    return executable_run(s->executable, runs, (RunOptions){.argument_count = 1}, &s->error);
}

/* Every element of the argument is `value`. If it succeeds, the numbers must be right. */
static Status run_with(Session *s, int32_t value)
{
    int32_t values[COUNT];
    Type type = {.element = ELEMENT_I32, .rank = 2, .dims = (int64_t[]){SIDE, SIDE}};
    drop_buffers(s);
    TRY(buffer_upload(s->client, 0, type, &value, (int64_t[]){0, 0}, &s->arguments[0], &s->error));
    if (s->devices == 2)
        TRY(buffer_copy(s->arguments[0], 1, &s->arguments[1], &s->error));
    TRY(start(s));
    for (int device = 0; device < s->devices; device++) {
        Event *done;
        TRY(wait_for_buffer(s->results[device], &s->error));
        TRY(buffer_download(s->results[device], values, &done, &s->error));
        event_release(done);
        for (int at = 0; at < COUNT; at++)
            assert_int_equal(values[at], s->devices * SIDE * value * value);
    }
    return OK;
}

static void run_often(Session *s, int times)
{
    for (int value = 1; value <= times; value++)
        assert_ok(run_with(s, value), s->error);
}

static const char *widest_program(void)
{
    return HAS_NCCL ? summing_squares : squaring;
}

/* Enough runs for a graph. After a run that has failed, the next must succeed. */
static Status live_through(Session *s, ClientOptions options)
{
    Status status = begin(s, widest_program(), options);
    for (int value = 1; status == OK && value <= 5; value++) {
        status = run_with(s, value);
        Error cause = s->error;
        if (status != OK)
            run_often(s, 1);
        s->error = cause;
    }
    end(s);
    assert_int_equal(double_objects(), 0);
    return status;
}

/* PLAIT_FAIL_EVERY=1 tries them all. */
static int sweep_step(void)
{
    const char *step = getenv("PLAIT_FAIL_EVERY");
    return step ? (int)strtol(step, NULL, 10) : 7;
}

static void each_call_may_fail(Arena *arena)
{
    (void)arena;
    Session s;
    long graphs = double_calls("cuGraphLaunch");
    assert_ok(live_through(&s, (ClientOptions){0}), s.error);
    assert_true(double_calls("cuGraphLaunch") > graphs);
    int failures = 0;
    for (int nth = 1, is_armed = 0; !is_armed; nth += sweep_step()) {
        double_fail("", nth, OUT_OF_MEMORY);
        Status status = live_through(&s, (ClientOptions){0});
        is_armed = double_disarm();
        const char *message = s.error.message;
        if (status != OK && !strstr(message, " could not ") && !strstr(message, "out of memory"))
            fail_msg("call %d: %s", nth, message);
        failures += status != OK;
    }
    assert_true(failures > 100 / sweep_step());
}

static void each_allocation_may_fail(Arena *arena)
{
    (void)arena;
    WatchedAllocator watched;
    Session s;
    for (long nth = 1;; nth += sweep_step()) {
        watch_allocator(&watched);
        watched.fail_at = nth;
        Status status = live_through(&s, (ClientOptions){.allocator = &watched.allocator});
        if (status != OK && status != ERR_NO_MEMORY)
            fail_msg("allocation %ld: %s", nth, s.error.message);
        assert_int_equal(watched.live, 0);
        if (watched.requests < nth)
            break;
    }
}

static void a_failed_compile_is_reported_and_a_cubin_is_kept(Arena *arena)
{
    ClientOptions options = {.cache_folder = scratch_folder(arena), .threads = 1};
    Session s;
    double_fail("nvrtcCompileProgram", 1, 6);
    assert_refused(begin(&s, squaring, options), s.error, ERR_SYSTEM, "NVRTC could not compile");
    end(&s);
    double_fail("nvrtcCompileProgram", 1, 5);
    assert_refused(begin(&s, squaring, options), s.error, ERR_UNSUPPORTED, "is too old for");
    end(&s);
    for (int is_warm = 0; is_warm < 2; is_warm++) {
        assert_ok(begin(&s, squaring, options), s.error);
        run_often(&s, 1);
        DeviceStatistics statistics = client_device_statistics(s.client, 0);
        assert_int_equal(statistics.kernels_compiled, is_warm ? 0 : 2);
        assert_int_equal(statistics.kernels_from_disk, is_warm ? 2 : 0);
        end(&s);
    }
    assert_int_equal(double_objects(), 0);
    remove_tree(options.cache_folder);
}

static void two_clients_on_one_device_share_no_plan(Arena *arena)
{
    (void)arena;
    Session first, second;
    long queries = double_calls("cublasLtMatmulAlgoGetHeuristic");
    assert_ok(begin(&first, squaring, (ClientOptions){0}), first.error);
    assert_ok(begin(&second, squaring, (ClientOptions){0}), second.error);
    assert_int_equal(double_calls("cublasLtMatmulAlgoGetHeuristic"), queries + 2);
    assert_int_equal(client_device_statistics(second.client, 0).matmul_plans_built, 1);
    run_often(&first, 6);
    run_often(&second, 1);
    end(&first);
    run_often(&second, 6);
    end(&second);
    assert_int_equal(double_objects(), 0);
}

/* The second upload fits only once the pool has given back all that the graph was captured with. */
static void memory_runs_out_and_comes_back(Arena *arena)
{
    setenv("CUDA_DOUBLE_MEMORY", "1100000", 1);
    Session s;
    assert_ok(begin(&s, squaring, (ClientOptions){0}), s.error);
    run_often(&s, 8);
    drop_buffers(&s);
    const int32_t *zeros = NEW_ARRAY(arena, int32_t, 1 << 20);
    Buffer *large;
    assert_refused(buffer_upload(s.client, 0,
                                 type_tensor(arena, ELEMENT_I32, 1, &(int64_t){1 << 20}), zeros,
                                 NULL, &large, &s.error),
                   s.error, ERR_NO_MEMORY, "out of memory allocating 4194304 bytes on the cuda");
    run_often(&s, 8);
    drop_buffers(&s);
    buffer_destroy(upload_ints(s.client, 0, zeros, 1 << 18));
    long captures = double_calls("cuGraphInstantiateWithFlags");
    run_often(&s, 8);
    assert_true(double_calls("cuGraphInstantiateWithFlags") > captures);
    end(&s);
    unsetenv("CUDA_DOUBLE_MEMORY");
}

static void await_polls(int count)
{
    for (long goal = double_calls("cuStreamQuery") + count; double_calls("cuStreamQuery") < goal;)
        usleep(100);
}

static void a_resident_loop_is_cancelled(Arena *arena)
{
    (void)arena;
    Session s;
    assert_ok(begin(&s, endless, (ClientOptions){0}), s.error);
    s.arguments[0] = upload_ints(s.client, 0, INTS(1));
    double_hold_streams(true);
    assert_ok(start(&s), s.error);
    await_polls(1);
    client_cancel(s.client);
    await_polls(2);
    double_hold_streams(false);
    assert_refused(wait_for_buffer(s.results[0], &s.error), s.error, ERR_CANCELLED, "cancelled");
    end(&s);
}

#if HAS_NCCL
static void nccl_ends_at_an_error_or_the_timeout_and_connects_anew(Arena *arena)
{
    (void)arena;
    Session s;
    assert_ok(begin(&s, summing_squares, (ClientOptions){.timeout_seconds = 2}), s.error);
    run_often(&s, 1);
    double_stall_nccl(true, REMOTE_ERROR);
    assert_refused(run_with(&s, 1), s.error, ERR_SYSTEM, "could not finish: remote process exited");
    wait_for_buffer(s.results[1], &s.error);
    double_stall_nccl(true, 0);
    assert_refused(run_with(&s, 1), s.error, ERR_SYSTEM, "NCCL has not finished after 2 s");
    assert_non_null(strstr(s.error.message, "all_reduce"));
    wait_for_buffer(s.results[1], &s.error);
    double_stall_nccl(false, 0);
    run_often(&s, 2);
    end(&s);
    assert_int_equal(double_objects(), 0);
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(two_clients_on_one_device_share_no_plan),
        arena_test(a_failed_compile_is_reported_and_a_cubin_is_kept),
        arena_test(memory_runs_out_and_comes_back),
        arena_test(a_resident_loop_is_cancelled),
#if HAS_NCCL
        arena_test(nccl_ends_at_an_error_or_the_timeout_and_connects_anew),
#endif
        arena_test(each_call_may_fail),
        arena_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
