/* Units that differ in one detail must not share code; those that do share it keep their own
 * operands. */
#include "support/sharded_run.h"

#include <string.h>

enum { COUNT = 64 };

/* Each makes %z from %x and %y, and differs little from its neighbours. */
static const char *const units[] = {
    "%z = stablehlo.subtract %x, %y : !t",
    "%z = stablehlo.subtract %y, %x : !t",
    "%z = stablehlo.add %x, %y : !t",
    "%z = stablehlo.add %x, %x : !t",
    "%c = stablehlo.constant dense<3.0> : !t  %z = stablehlo.add %x, %c : !t",
    "%c = stablehlo.constant dense<5.0> : !t  %z = stablehlo.add %x, %c : !t",
    ("%c = stablehlo.compare LT, %x, %y : (!t, !t) -> !b  %z = stablehlo.convert %c : (!b) -> !t"),
    ("%c = stablehlo.compare GT, %x, %y : (!t, !t) -> !b  %z = stablehlo.convert %c : (!b) -> !t"),
    "%z = stablehlo.reduce_precision %x, format = e8m2 : !t",
    "%z = stablehlo.reduce_precision %x, format = e8m3 : !t",
    "%z = stablehlo.reduce_precision %x, format = e3m3 : !t",
    "%z = stablehlo.reverse %x, dims = [0] : !t",
    "%z = stablehlo.reverse %x, dims = [1] : !t",
    ("%a = stablehlo.slice %x [0:1, 0:8] : (!t) -> tensor<1x8xf32>"
     "%z = stablehlo.broadcast_in_dim %a, dims = [0, 1] : (tensor<1x8xf32>) -> !t"),
    ("%a = stablehlo.slice %x [1:2, 0:8] : (!t) -> tensor<1x8xf32>"
     "%z = stablehlo.broadcast_in_dim %a, dims = [0, 1] : (tensor<1x8xf32>) -> !t"),
    ("%a = stablehlo.slice %x [2:3, 0:8] : (!t) -> tensor<1x8xf32>"
     "%z = stablehlo.broadcast_in_dim %a, dims = [0, 1] : (tensor<1x8xf32>) -> !t"),
    "%z = stablehlo.dot_general %x, %y, contracting_dims = [1] x [0] : (!t, !t) -> !t",
    "%z = stablehlo.dot_general %x, %y, contracting_dims = [1] x [1] : (!t, !t) -> !t",
    "%z = stablehlo.dot_general %x, %x, contracting_dims = [1] x [1] : (!t, !t) -> !t",
};

enum { UNITS = 2 * COUNT_OF(units) };

/* Has each unit twice, on arguments of its own, and in a branch that keeps it from being fused. */
static const char *program_text(Arena *arena)
{
    Text text = {.arena = arena}, parameters = text, calls = text, results = text, types = text;
    text_add(&text, "!t = tensor<8x8xf32>\n!b = tensor<8x8xi1>\n");
    for (int u = 0; u < UNITS; u++) {
        const char *comma = u ? ", " : "";
        text_printf(&text,
                    "func.func private @f%d(%%x: !t, %%y: !t) -> !t { %s return %%z : !t }\n", u,
                    units[u % COUNT_OF(units)]);
        text_printf(&parameters, "%s%%x%d: !t {jax.buffer_donor = true}, %%y%d: !t", comma, u, u);
        text_printf(&calls,
                    "%%z%d = \"stablehlo.case\"(%%which) ({ stablehlo.return %%y%d : !t }, {"
                    "  %%r = func.call @f%d(%%x%d, %%y%d) : (!t, !t) -> !t"
                    "  stablehlo.return %%r : !t }) : (tensor<i32>) -> !t\n",
                    u, u, u, u, u);
        text_printf(&results, "%s%%z%d", comma, u);
        text_printf(&types, "%s!t", comma);
    }
    text_printf(&text, "func.func @main(%s, %%which: tensor<i32>) -> (%s) { %s return %s : %s }",
                text_string(&parameters), text_string(&types), text_string(&calls),
                text_string(&results), text_string(&types));
    return text_string(&text);
}

static void **results_with(Arena *arena, const char *engine)
{
    void *arguments[2 * UNITS + 1] = {[2 * UNITS] = &(int32_t){1}};
    for (int a = 0; a < 2 * UNITS; a++) {
        float *elements = arguments[a] = NEW_ARRAY(arena, float, COUNT);
        for (int at = 0; at < COUNT; at++)
            elements[at] = (float)((at + 1) * (a + 3) % 101);
    }
    Client *client = open_client((ClientOptions){.engine = engine});
    Executable *executable = compile_text(client, program_text(arena));
    void **results = run_shards(arena, executable, (void **const[]){arguments})[0];
    if (!executable_program(executable)->is_reference)
        assert_int_equal(executable_report(executable)->kernels, UNITS);
    executable_release(executable);
    client_destroy(client);
    return results;
}

static void each_unit_does_its_own_work(Arena *arena)
{
    void **expected = results_with(arena, "reference"), **actual = results_with(arena, "compiled");
    for (int u = 0; u < UNITS; u++)
        if (memcmp(actual[u], expected[u], COUNT * sizeof(float)) != 0)
            fail_msg("unit %d is wrong: %s", u, units[u % COUNT_OF(units)]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {arena_test(each_unit_does_its_own_work)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
