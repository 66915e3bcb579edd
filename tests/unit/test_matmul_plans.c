/* Plans, as programs use them. */
#include "runtime/state.h"
#include "support/mock_library.h"
#include "support/runtime_rig.h"

#include <string.h>

enum { SIDE = 16, CELLS = SIDE * SIDE };

#define T "tensor<16x16xf32>"
#define DOT(a, b, dims)                                                                            \
    "stablehlo.dot_general " a ", " b ", contracting_dims = " dims " : (" T ", " T ") -> " T "\n"

/* It is relu(x[16:] @ (a @ (a @ a)).T + bias + a): three sites and two plans. */
static const char layers[] =
    "func.func @main(%x: tensor<32x16xf32>, %a: " T ", %bias: tensor<16xf32>) -> " T " {\n"
    "%0 = " DOT("%a", "%a", "[1] x [0]") "%1 = " DOT(
        "%a", "%0",
        "[1] x [0]") "%s = stablehlo.slice %x [16:32, 0:16] : (tensor<32x16xf32>) -> " T "\n"
                     "%2 = " DOT("%s", "%1", "[1] x [1]") "%b = stablehlo.broadcast_in_dim %bias, "
                                                          "dims = [1] : (tensor<16xf32>) -> " T "\n"
                                                          "%3 = stablehlo.add %2, %b : " T "\n"
                                                          "%4 = stablehlo.add %a, %3 : " T "\n"
                                                          "%z = stablehlo.constant dense<0.0> : " T
                                                          "\n"
                                                          "%5 = stablehlo.maximum %4, %z : " T "\n"
                                                          "return %5 : " T "\n}\n";

static Executable *compile_on(Client *client, int device)
{
    Executable *executable;
    Error error;
    assert_ok(executable_compile(client, "layers", layers, strlen(layers), (DeviceList){&device, 1},
                                 &executable, &error),
              error);
    return executable;
}

static void multiply(const float *a, const float *b, bool transposes, float *result)
{
    for (int at = 0; at < CELLS; at++) {
        int i = at / SIDE, j = at % SIDE;
        result[at] = 0;
        for (int k = 0; k < SIDE; k++)
            result[at] += a[i * SIDE + k] * b[transposes ? j * SIDE + k : k * SIDE + j];
    }
}

static Buffer *upload(Client *client, int device, const float *data, int64_t rows)
{
    Type type = {ELEMENT_F32, rows ? 2 : 1, (int64_t[]){rows ? rows : SIDE, SIDE}, 0, NULL};
    Buffer *buffer;
    Error error;
    assert_ok(buffer_upload(client, device, type, data, NULL, &buffer, &error), error);
    return buffer;
}

/* The values are small integers, so any order of summing gives the same bits. */
static void check_result(Executable *executable)
{
    float x[2 * CELLS], square[CELLS], cube[CELLS], expected[CELLS];
    const float *a = x + CELLS, *bias = x;
    for (int at = 0; at < 2 * CELLS; at++)
        x[at] = (float)(at * at % 7 - 2);
    multiply(a, a, false, square);
    multiply(a, square, false, cube);
    multiply(a, cube, true, expected);
    int32_t bits[CELLS];
    for (int at = 0; at < CELLS; at++) {
        float sum = expected[at] + bias[at % SIDE] + a[at];
        memcpy(&bits[at], &(float){sum > 0 ? sum : 0}, sizeof(float));
    }
    Client *client = executable_client(executable);
    int device = executable_devices(executable).items[0];
    Buffer *arguments[] = {upload(client, device, x, 2 * SIDE), upload(client, device, a, SIDE),
                           upload(client, device, bias, 0)};
    Buffer *result = run_for_result(executable, arguments, 3);
    assert_ints(result, bits, CELLS);
    buffer_destroy(result);
    for (int at = 0; at < 3; at++)
        buffer_destroy(arguments[at]);
}

static void check_plans_built(Client *client, int device, int built)
{
    Executable *executable = compile_on(client, device);
    const Report *report = executable_report(executable);
    assert_int_equal(report->matmul_sites, 3);
    assert_int_equal(report->matmul_plans, 2);
    assert_int_equal(report->matmul_plans_built, built);
    assert_int_equal(client_device_statistics(client, device).matmul_plans_built, 2);
    check_result(executable);
    executable_release(executable);
}

static void programs_share_plans_and_executors_do_not(void **state)
{
    (void)state;
    Client *client = open_client((ClientOptions){.devices = "cpu:2", .engine = "compiled"});
    Client *other = open_client((ClientOptions){.engine = "compiled"});
    check_plans_built(client, 0, 2);
    check_plans_built(client, 0, 0);
    check_plans_built(client, 1, 2);
    check_plans_built(other, 0, 2);
    client_destroy(other);
    client_destroy(client);
}

static void a_plan_may_call_a_library(void **state)
{
    (void)state;
    MockLibrary mock;
    mock_library_init(&mock);
    Client *client = open_client((ClientOptions){.engine = "compiled"});
    MatmulContext context = {.target = client_compile_options(client)->target,
                             .library = &mock.library};
    MatmulCache **cache = &client->executors[0].matmuls;
    Error error;
    matmul_cache_destroy(*cache);
    /* With room for one plan, the executable's own references keep the other. */
    assert_ok(matmul_cache_create(&system_allocator, &context, 1, cache, &error), error);

    mock.failures_left = 1;
    Executable *executable;
    assert_refused(executable_compile(client, "layers", layers, strlen(layers), (DeviceList){0},
                                      &executable, &error),
                   error, ERR_SYSTEM, "the library is busy");
    executable = compile_on(client, 0);
    assert_int_equal(executable_report(executable)->kernels, 0);
    assert_int_equal(executable_report(executable)->matmul_sites, 3);
    int attempts = mock.attempts;
    check_result(executable);
    assert_int_equal(mock.calls, 3);
    assert_int_equal(mock.attempts, attempts);
    executable_release(executable);
    client_destroy(client);
    assert_int_equal(mock.live, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(programs_share_plans_and_executors_do_not),
        cmocka_unit_test(a_plan_may_call_a_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
