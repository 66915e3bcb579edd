/* Arrays of more than 2^31 elements, which take 2 GiB each. Position p of the source holds p % 251.
 *
 * The evaluator takes minutes to visit so many, so it has only the cases that read a few.
 * PLAIT_DEVICES=opencl tests that back end. */
#include "runtime/loaded.h"
#include "runtime/state.h"
#include "support/runtime_rig.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define ROWS INT64_C(65537)
#define COLUMNS INT64_C(32771)
#define COUNT (ROWS * COLUMNS)
#define BEYOND (INT64_C(1) << 31)

static const char aliases[] = "!flat = tensor<2147713027xui8>\n!matrix = tensor<65537x32771xui8>\n"
                              "!index = tensor<i64>\n!byte = tensor<ui8>\n";

static const char source_text[] =
    "func.func @main() -> !flat {"
    "  %a = stablehlo.iota dim = 1 : tensor<8556626x251xui8>"
    "  %b = stablehlo.reshape %a : (tensor<8556626x251xui8>) -> tensor<2147713126xui8>"
    "  %c = stablehlo.slice %b [0:2147713027] : (tensor<2147713126xui8>) -> !flat"
    "  return %c : !flat }";

typedef struct Case {
    const char *type, *body; /* from %x, its view %m, and %i = 2^31 + 5 */
    uint8_t (*expected)(int64_t position);
    bool reads_few, donates;
} Case;

static uint8_t source(int64_t at)
{
    return (uint8_t)(at % 251);
}

static uint8_t strided(int64_t at)
{
    return source(7 + at * 1048577);
}

static uint8_t from_index(int64_t at)
{
    return source(BEYOND + 5 + at);
}

static uint8_t last_row(int64_t at)
{
    return source((ROWS - 1) * COLUMNS + at);
}

static uint8_t row_sum(int64_t row)
{
    uint8_t sum = 0;
    for (int64_t column = 0; column < COLUMNS; column++)
        sum += source(row * COLUMNS + column);
    return sum;
}

static uint8_t total(int64_t at)
{
    (void)at;
    return (uint8_t)(COUNT / 251 * (250 * 251 / 2) + (COUNT % 251) * (COUNT % 251 - 1) / 2);
}

static uint8_t transposed(int64_t at)
{
    return source(at % ROWS * COLUMNS + at / ROWS);
}

static uint8_t mirrored_sum(int64_t at)
{
    return (uint8_t)(source(COUNT - 1 - at) + (at >> 24));
}

static uint8_t updated(int64_t at)
{
    return at == BEYOND + 5 ? 255 : at == BEYOND + 6 ? 254 : source(at);
}

#define ZERO "%z = stablehlo.constant dense<0> : !byte "

static const Case cases[] = {
    {"tensor<2049xui8>", "%r = stablehlo.slice %x [7:2147713027:1048577] : (!flat) -> !result",
     strided, .reads_few = true},
    {"tensor<99xui8>",
     "%r = stablehlo.dynamic_slice %x, %i, sizes = [99] : (!flat, !index) -> !result", from_index,
     .reads_few = true},
    {"tensor<99xui8>",
     "%a = stablehlo.iota dim = 0 : tensor<99xi64>"
     "%b = stablehlo.broadcast_in_dim %i, dims = [] : (!index) -> tensor<99xi64>"
     "%c = stablehlo.add %a, %b : tensor<99xi64>"
     "%r = \"stablehlo.gather\"(%x, %c) {slice_sizes = array<i64: 1>, dimension_numbers = "
     "#stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>} "
     ": (!flat, tensor<99xi64>) -> !result",
     from_index, .reads_few = true},
    /* The row's number is narrow, and its place is not. */
    {"tensor<1x32771xui8>",
     "%a = stablehlo.convert %i : (!index) -> tensor<ui32>"
     "%r = stablehlo.dynamic_slice %m, %a, %a, sizes = [1, 32771] : (!matrix, tensor<ui32>, "
     "tensor<ui32>) -> !result",
     last_row, .reads_few = true},
    {"tensor<65537xui8>",
     ZERO "%r = stablehlo.reduce(%m init: %z) applies stablehlo.add across dimensions = [1] : "
          "(!matrix, !byte) -> !result",
     .expected = row_sum},
    {"tensor<ui8>",
     ZERO "%r = stablehlo.reduce(%x init: %z) applies stablehlo.add across dimensions = [0] : "
          "(!flat, !byte) -> !result",
     .expected = total},
    {"tensor<32771x65537xui8>", "%r = stablehlo.transpose %m, dims = [1, 0] : (!matrix) -> !result",
     .expected = transposed},
    {"tensor<2147713027xui8>",
     "%a = stablehlo.iota dim = 0 : tensor<2147713027xi64>"
     "%b = stablehlo.constant dense<24> : tensor<2147713027xi64>"
     "%c = stablehlo.shift_right_arithmetic %a, %b : tensor<2147713027xi64>"
     "%d = stablehlo.convert %c : (tensor<2147713027xi64>) -> !flat"
     "%e = stablehlo.reverse %x, dims = [0] : !flat  %r = stablehlo.add %d, %e : !flat",
     .expected = mirrored_sum},
    {"tensor<2147713027xui8>",
     "%a = stablehlo.constant dense<[255]> : tensor<1xui8>"
     "%b = stablehlo.dynamic_update_slice %x, %a, %i : (!flat, tensor<1xui8>, !index) -> !flat"
     "%c = stablehlo.constant dense<[2147483654, 2147713027]> : tensor<2xi64>"
     "%d = stablehlo.constant dense<254> : tensor<2xui8>"
     "%r = \"stablehlo.scatter\"(%b, %c, %d) ({ ^bb0(%p: !byte, %q: !byte): stablehlo.return %q : "
     "!byte })"
     "{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], "
     "scatter_dims_to_operand_dims = [0], index_vector_dim = 1>} : (!flat, tensor<2xi64>, "
     "tensor<2xui8>) -> !flat",
     updated, .donates = true},
};

static Buffer *run_text(Arena *arena, Client *client, Engine engine, const char *text,
                        Buffer *const *arguments, int count)
{
    Error error;
    Executable *executable;
    CompileOptions options = *client_compile_options(client);
    options.engine = engine;
    text = arena_printf(arena, "%s%s", aliases, text);
    assert_ok(executable_build_with(client,
                                    &(Recipe){.name = "huge", .program = {text, strlen(text)}},
                                    options, (Cancellation){0}, &executable, &error),
              error);
    Buffer *result = run_for_result(executable, arguments, count);
    assert_ok(wait_for_buffer(result, &error), error);
    executable_release(executable);
    return result;
}

/* Both ends, the places about 2^31, and a thin spread between. */
static void assert_samples(Buffer *buffer, uint8_t (*expected)(int64_t), int number)
{
    Error error;
    void *address, *copy = NULL;
    int64_t count = type_count(buffer_type(buffer));
    assert_ok(buffer_address(buffer, &address, &error), error);
    if (!buffer_client(buffer)->backend->has_host_memory) {
        Event *done;
        assert_non_null(address = copy = malloc((size_t)count));
        assert_ok(buffer_download(buffer, copy, &done, &error), error);
        assert_ok(event_wait(done, &error), error);
        event_release(done);
    }
    for (int64_t at = 0; at < 400; at++) {
        const int64_t places[] = {at, count - 1 - at, BEYOND - 200 + at, at * (count / 400)};
        for (int p = 0; p < COUNT_OF(places); p++)
            if (places[p] >= 0 && places[p] < count &&
                ((uint8_t *)address)[places[p]] != expected(places[p]))
                fail_msg("case %d is wrong at %" PRId64, number, places[p]);
    }
    free(copy);
}

static void check_case(Arena *arena, Client *client, Engine engine, int number,
                       Buffer *const *arguments)
{
    const Case *test = &cases[number];
    const char *text =
        arena_printf(arena,
                     "!result = %s\nfunc.func @main(%%x: !flat %s, %%i: !index) -> !result {"
                     "%%m = stablehlo.reshape %%x : (!flat) -> !matrix %s return %%r : !result }",
                     test->type, test->donates ? "{jax.buffer_donor = true}" : "", test->body);
    Buffer *result = run_text(arena, client, engine, text, arguments, 2);
    assert_samples(result, test->expected, number);
    buffer_destroy(result);
}

static void indices_beyond_32_bits_are_right(Arena *arena)
{
    Error error;
    Client *client =
        open_client((ClientOptions){.devices = getenv("PLAIT_DEVICES"), .engine = "compiled"});
    Buffer *arguments[2] = {run_text(arena, client, ENGINE_COMPILED, source_text, NULL, 0)};
    assert_samples(arguments[0], source, -1);
    assert_ok(buffer_upload(client, 0, type_scalar(ELEMENT_I64), &(int64_t){BEYOND + 5}, NULL,
                            &arguments[1], &error),
              error);
    for (int at = 0; at < COUNT_OF(cases); at++) {
        if (cases[at].reads_few)
            check_case(arena, client, ENGINE_REFERENCE, at, arguments);
        check_case(arena, client, ENGINE_COMPILED, at, arguments);
    }
    buffer_destroy(arguments[0]);
    buffer_destroy(arguments[1]);
    client_destroy(client);
}

int main(void)
{
    const struct CMUnitTest tests[] = {arena_test(indices_beyond_32_bits_are_right)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
