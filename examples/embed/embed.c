/* Compiles a StableHLO program and runs it, with no Python. Build it with make or with CMake. */
#include <plait.h>

#include <stdio.h>
#include <stdlib.h>

static const char program[] =
    "func.func @main(%x: tensor<2x3xf32>) -> tensor<2xf32> {\n"
    "  %zero = stablehlo.constant dense<0.0> : tensor<f32>\n"
    "  %squares = stablehlo.multiply %x, %x : tensor<2x3xf32>\n"
    "  %sums = stablehlo.reduce(%squares init: %zero) applies stablehlo.add\n"
    "      across dimensions = [1] : (tensor<2x3xf32>, tensor<f32>) -> tensor<2xf32>\n"
    "  %norms = stablehlo.sqrt %sums : tensor<2xf32>\n"
    "  return %norms : tensor<2xf32>\n"
    "}\n";

static void check(plait_status status, const plait_error *error)
{
    if (status != PLAIT_OK) {
        fprintf(stderr, "embed: %s\n", error->message);
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    plait_error error;
    plait_client *client;
    check(plait_client_create(NULL, &client, &error), &error);

    plait_executable *executable;
    check(plait_compile(client, program, sizeof program - 1, NULL, &executable, &error), &error);

    char *report;
    check(plait_explain(executable, PLAIT_EXPLAIN_TEXT, &report, &error), &error);
    puts(report);
    plait_free(client, report);

    const float rows[2][3] = {{1, 2, 2}, {2, 3, 6}};
    plait_type type = plait_argument_type(executable, 0);
    plait_buffer *argument, *result;
    check(plait_buffer_upload(client, 0, type, rows, NULL, &argument, &error), &error);
    check(plait_run(executable, &argument, 1, &result, 1, NULL, NULL, &error), &error);

    float norms[2];
    check(plait_buffer_read(result, norms, sizeof norms, &error), &error);
    printf("row norms: %g %g\n", norms[0], norms[1]);

    plait_buffer_destroy(result);
    plait_buffer_destroy(argument);
    plait_executable_destroy(executable);
    plait_client_destroy(client);
    return EXIT_SUCCESS;
}
