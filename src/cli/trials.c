#include "cli/trials.h"

#include "cli/generate.h"

#include <math.h>
#include <string.h>

enum { ROWS = 24, DEPTH = 16, COLUMNS = 32 };

static const char model[] =
    "func.func @main(%x: tensor<24x16xf32>, %w: tensor<16x32xf32>) -> tensor<24xf32> {\n"
    "  %product = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]\n"
    "      : (tensor<24x16xf32>, tensor<16x32xf32>) -> tensor<24x32xf32>\n"
    "  %log = stablehlo.log %product : tensor<24x32xf32>\n"
    "  %least = stablehlo.constant dense<0xFF800000> : tensor<f32>\n"
    "  %most = stablehlo.reduce(%log init: %least) applies stablehlo.maximum across\n"
    "      dimensions = [1] : (tensor<24x32xf32>, tensor<f32>) -> tensor<24xf32>\n"
    "  return %most : tensor<24xf32>\n"
    "}\n";

static double expected_row(const float *x, const float *w)
{
    double most = -INFINITY;
    for (int column = 0; column < COLUMNS; column++) {
        double sum = 0;
        for (int k = 0; k < DEPTH; k++)
            sum += (double)x[k] * w[k * COLUMNS + column];
        most = isnan(sum) || log(sum) > most ? log(sum) : most;
    }
    return most;
}

Status try_model(Command *command)
{
    TRY(compile_program(command, "a small model", model, strlen(model)));
    HostArray arguments[2], *results;
    for (int at = 0; at < COUNT_OF(arguments); at++)
        arguments[at] = generate_array(command->arena, argument_type(command, at), at);
    float *x = arguments[0].data;
    x[DEPTH] = NAN;
    TRY(execute(command, arguments, &results));
    for (int64_t row = 0; row < ROWS; row++) {
        double got = ((const float *)results->data)[row];
        double expected = expected_row(x + row * DEPTH, arguments[1].data);
        if (isnan(expected) ? !isnan(got) : !(fabs(got - expected) <= 1e-5))
            return fail(command->error, ERR_CHECK_FAILED, "a small model gave %g in place of %g",
                        got, expected);
    }
    return OK;
}

static const char sum[] =
    "module attributes {mhlo.num_replicas = %d : i32} {\n"
    "  func.func @main(%%own: tensor<i32>) -> tensor<i32> {\n"
    "    %%sum = \"stablehlo.all_reduce\"(%%own) ({\n"
    "    ^bb0(%%a: tensor<i32>, %%b: tensor<i32>):\n"
    "      %%both = stablehlo.add %%a, %%b : tensor<i32>\n"
    "      stablehlo.return %%both : tensor<i32>\n"
    "    }) {replica_groups = dense<> : tensor<0x0xi64>} : (tensor<i32>) -> tensor<i32>\n"
    "    return %%sum : tensor<i32>\n"
    "  }\n"
    "}\n";

Status try_collective(Command *command)
{
    int count = plait_device_count(command->client), expected = 0;
    const char *text = arena_printf(command->arena, sum, count);
    TRY(compile_program(command, "a sum", text, strlen(text)));
    HostArray terms = generate_array(command->arena, argument_type(command, 0), 0), *sums;
    for (int device = 0; device < count; device++)
        expected += ((const int32_t *)terms.data)[device];
    TRY(execute(command, &terms, &sums));
    for (int device = 0; device < count && plait_process(command->client) == 0; device++) {
        int got = ((const int32_t *)sums->data)[device];
        if (got != expected)
            return fail(command->error, ERR_CHECK_FAILED, "device %d has the sum %d in place of %d",
                        device, got, expected);
    }
    return OK;
}
