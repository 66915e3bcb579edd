/* Programs on which random testing found a fault, as small as they could be made. */
#include "support/sharded_run.h"

#include <math.h>

static const void *result_with(Arena *arena, const char *engine, const char *text,
                               void *const *arguments)
{
    Client *client = open_client((ClientOptions){.engine = engine});
    Executable *executable = compile_text(client, text);
    const void *result = run_shards(arena, executable, (void **const[]){(void **)arguments})[0][0];
    executable_release(executable);
    client_destroy(client);
    return result;
}

static const void *first_result(Arena *arena, const char *text, void *const *arguments)
{
    return result_with(arena, "compiled", text, arguments);
}

/* The graph uses the attention's result, but its index maps show that no element is read. */
static void an_attention_may_prove_unread(Arena *arena)
{
    const char *text =
        "!heads = tensor<2x32x8xf32>\n!scores = tensor<2x32x32xf32>\n"
        "func.func @main(%x: !heads) -> (tensor<512xf32>, !scores) {"
        "  %s = stablehlo.dot_general %x, %x, batching_dims = [0] x [0], "
        "      contracting_dims = [2] x [2] : (!heads, !heads) -> !scores"
        "  %low = stablehlo.constant dense<0xFF800000> : tensor<f32>"
        "  %m = stablehlo.reduce(%s init: %low) applies stablehlo.maximum across dimensions = [2]"
        "      : (!scores, tensor<f32>) -> tensor<2x32xf32>"
        "  %b = stablehlo.broadcast_in_dim %m, dims = [0, 1] : (tensor<2x32xf32>) -> !scores"
        "  %d = stablehlo.subtract %s, %b : !scores"
        "  %w = stablehlo.exponential %d : !scores"
        "  %o = stablehlo.dot_general %w, %x, batching_dims = [0] x [0], "
        "      contracting_dims = [2] x [1] : (!scores, !heads) -> !heads"
        "  %both = stablehlo.concatenate %x, %o, dim = 0 : (!heads, !heads) -> tensor<4x32x8xf32>"
        "  %flat = stablehlo.reshape %both : (tensor<4x32x8xf32>) -> tensor<1024xf32>"
        "  %r = stablehlo.slice %flat [0:512] : (tensor<1024xf32>) -> tensor<512xf32>"
        "  return %r, %w : tensor<512xf32>, !scores }";
    float x[512];
    for (int at = 0; at < COUNT_OF(x); at++)
        x[at] = (float)at;
    assert_memory_equal(first_result(arena, text, (void *[]){x}), x, sizeof x);
}

static void a_complex_minimum_keeps_its_order(Arena *arena)
{
    const char *text = "!z = tensor<complex<f32>>\nfunc.func @main(%a: !z, %b: !z) -> !z {"
                       "  %r = stablehlo.minimum %b, %a : !z  return %r : !z }";
    const float *least =
        first_result(arena, text, (void *[]){(float[]){NAN, 1}, (float[]){NAN, 2}});
    assert_true(least[1] == 2);
}

static void complex_quotients_have_the_whole_range(Arena *arena)
{
    const char *text = "!z = tensor<5xcomplex<f64>>\nfunc.func @main(%a: !z, %b: !z) -> !z {"
                       "  %r = stablehlo.divide %a, %b : !z  return %r : !z }";
    const double huge = 0x1p1023, least = 0x1p-1074;
    double x[] = {INFINITY, 2, huge, huge, huge, 0, 5 * least, 5 * least, huge, 0};
    double y[] = {-1e175, 1e-283, 1, 1, huge, huge, 2 * least, least, least, 0};
    const double expected[] = {-INFINITY, -INFINITY, huge, 0, 0.5, -0.5, 3, 1, INFINITY, 0};
    const double *quotients = first_result(arena, text, (void *[]){x, y});
    for (int at = 0; at < COUNT_OF(expected); at++)
        if (quotients[at] != expected[at])
            fail_msg("part %d is %a, not %a", at, quotients[at], expected[at]);
}

static void an_infinite_part_outweighs_a_signalling_nan(Arena *arena)
{
    const char *text = "!z = tensor<complex<f64>>\nfunc.func @main(%a: !z) -> tensor<f64> {"
                       "  %r = stablehlo.abs %a : (!z) -> tensor<f64>  return %r : tensor<f64> }";
    uint64_t parts[] = {0x7FF7FFFFFFFFFFFF, 0xFFF0000000000000};
    assert_true(*(const double *)result_with(arena, "reference", text, (void *[]){parts}) ==
                INFINITY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(an_attention_may_prove_unread),
        arena_test(a_complex_minimum_keeps_its_order),
        arena_test(complex_quotients_have_the_whole_range),
        arena_test(an_infinite_part_outweighs_a_signalling_nan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
