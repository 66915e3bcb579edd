/* Operations that are written out in core ones. */
#include "base/hash.h"
#include "base/text.h"
#include "eval/eval.h"
#include "support/simplified.h"
#include "support/unit.h"

#include <math.h>
#include <string.h>

#define SCALARS "{^bb0(%u: <f32>, %v: <f32>): "
#define COMBINE(op) SCALARS "%w = $" op " %u, %v : <f32> $return %w : <f32>}"

/* The values are the same, and `op` is gone. */
static void assert_expands(Arena *arena, const char *op, SimplifyCase test)
{
    assert_simplify_cases(arena, &test, 1);
    Module *module = read_simplify_case(arena, &test);
    simplify_verified(module, false);
    if (strstr(outline_of(module), op))
        fail_msg("%s remains in `%s`", op, outline_of(module));
}

#define CONVOLUTION(input, kernel, output, numbers, window, batch_groups, feature_groups)          \
    "(%x: " input ", %k: " kernel ") -> " output,                                                  \
        "%r = $convolution(%x, %k) dim_numbers = " numbers ", window = {" window "}"               \
        " {batch_group_count = " batch_groups " : i64, feature_group_count = " feature_groups      \
        " : i64} : (" input ", " kernel ") -> " output " return %r : " output

static void convolutions_become_products(Arena *arena)
{
    static const SimplifyCase cases[] = {
        {CONVOLUTION("<2x5x5x3xf32>", "<3x3x3x4xf32>", "<2x5x5x4xf32>",
                     "[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]", "pad = [[1, 1], [1, 1]]", "1", "1"),
         .outline = "pad windows reshape dot_general"},
        {CONVOLUTION("<2x5x3xf32>", "<1x3x4xf32>", "<2x5x4xf32>", "[b, 0, f]x[0, i, o]->[b, 0, f]",
                     "", "1", "1"),
         .outline = "reshape dot_general"},
        {CONVOLUTION(
             "<4x2x6xf32>", "<6x2x3xf32>", "<3x6x2xf32>", "[f, b, 0]x[o, i, 0]->[0, f, b]",
             "stride = [3], pad = [[-1, 2]], lhs_dilate = [2], rhs_dilate = [2], reverse = [true]",
             "1", "2"),
         .outline = NULL},
        {CONVOLUTION("<6x4x2xi32>", "<2x2x6xi32>", "<2x3x6xi32>", "[b, 0, f]x[0, i, o]->[b, 0, f]",
                     "", "3", "1"),
         .outline = NULL},
        {CONVOLUTION("<1x4x3xbf16>", "<2x1x3xbf16>", "<1x3x3xf32>",
                     "[b, 0, f]x[0, i, o]->[b, 0, f]", "", "1", "3"),
         .outline = NULL},
    };
    for (int at = 0; at < COUNT_OF(cases); at++)
        assert_expands(arena, "convolution", cases[at]);
}

#define POOL(op, output, attributes)                                                               \
    "(%x: <4x6xf32>) -> " output,                                                                  \
        "%zero = $constant dense<0.0> : <f32> %r = \"$reduce_window\"(%x, %zero) (" COMBINE(       \
            op) ") {" attributes "} : (<4x6xf32>, <f32>) -> " output " return %r : " output

static void windows_become_reductions_unless_cumulative(Arena *arena)
{
    static const SimplifyCase cases[] = {
        {POOL("maximum", "<2x2xf32>",
              "window_dimensions = array<i64: 2, 3>, window_strides = array<i64: 2, 3>"),
         .outline = "reshape transpose reduce{maximum}"},
        {POOL("add", "<7x4xf32>",
              "window_dimensions = array<i64: 2, 2>, base_dilations = array<i64: 2, 1>,"
              "window_dilations = array<i64: 1, 2>, padding = dense<[[1, 0], [0, 0]]> : <2x2xi64>"),
         .outline = "pad windows reduce{add}"},
        {POOL(
             "add", "<4x6xf32>",
             "window_dimensions = array<i64: 1, 6>, padding = dense<[[0, 0], [5, 0]]> : <2x2xi64>"),
         .outline = "reduce_window{add}"},
    };
    assert_simplify_cases(arena, cases, COUNT_OF(cases));
}

static void select_and_scatter_keeps_its_order(Arena *arena)
{
    assert_expands(
        arena, "select_and_scatter",
        (SimplifyCase){
            .signature = "(%x: <5x6xf32>, %s: <3x5xf32>, %z: <f32>) -> <5x6xf32>",
            .body = "%r = \"$select_and_scatter\"(%x, %s, %z) (" SCALARS
                    "%w = $compare GE, %u, %v : (<f32>, <f32>) -> <i1> $return %w : <i1>}," SCALARS
                    "%w = $subtract %v, %u : <f32> $return %w : <f32>}"
                    ") {window_dimensions = array<i64: 3, 2>, window_strides = array<i64: 2, 1>,"
                    " padding = dense<[[1, 1], [2, -2]]> : <2x2xi64>} : (<5x6xf32>, <3x5xf32>, "
                    "<f32>) -> <5x6xf32> return %r : <5x6xf32>"});
}

#define FEATURES " {epsilon = 0.5 : f32, feature_index = 1 : i64} : (<4x3xf32>, <3xf32>, <3xf32>"
#define MOMENTS "<4x3xf32>, <3xf32>, <3xf32>"

static void other_operations_become_core_ones(Arena *arena)
{
    assert_expands(
        arena, "map",
        (SimplifyCase){
            "(%x: <4xf32>, %y: <4xf32>) -> <4xf32>",
            "%r = \"$map\"(%x, %y) (" COMBINE(
                "subtract") ") {dimensions = array<i64: 0>} : (<4xf32>, <4xf32>) -> <4xf32>"
                            "return %r : <4xf32>",
            .outline = "subtract"});
    assert_expands(arena, "batch_norm",
                   (SimplifyCase){"(%x: <4x3xf32>, %g: <3xf32>, %o: <3xf32>) -> (" MOMENTS ")",
                                  "%r:3 = \"$batch_norm_training\"(%x, %g, %o)" FEATURES
                                  ") -> (" MOMENTS ") return %r#0, %r#1, %r#2 : " MOMENTS,
                                  .tolerance = 1e-6});
    assert_expands(
        arena, "batch_norm",
        (SimplifyCase){"(%x: <4x3xf32>, %g: <3xf32>, %m: <3xf32>, %d: <4x3xf32>) -> (" MOMENTS ")",
                       "%v = $constant dense<[1.0, 2.0, 3.0]> : <3xf32>"
                       "%r:3 = \"$batch_norm_grad\"(%x, %g, %m, %v, %d)" FEATURES
                       ", <3xf32>, <4x3xf32>) -> (" MOMENTS ")"
                       "return %r#0, %r#1, %r#2 : " MOMENTS,
                       .tolerance = 1e-5});
    assert_expands(
        arena, "bitcast",
        (SimplifyCase){.signature = "(%x: <3xui32>, %y: <3x4xui16>) -> (<3x4xui8>, <3xui64>)",
                       .body = "%a = $bitcast_convert %x : (<3xui32>) -> <3x4xui8> %b = "
                               "$bitcast_convert %y : (<3x4xui16>) -> <3xui64>"
                               "return %a, %b : <3x4xui8>, <3xui64>"});
    assert_expands(arena, "next_after",
                   (SimplifyCase){.signature = "(%x: <99xf16>, %y: <99xf16>) -> <99xf16>",
                                  .body = "%r = chlo.next_after %x, %y : <99xf16>, <99xf16> -> "
                                          "<99xf16> return %r : <99xf16>"});
}

static void high_products_need_no_wider_type(Arena *arena)
{
    static const char *const elements[] = {"i4", "ui4", "i8", "ui16", "i32", "i64", "ui64"};
    for (int at = 0; at < COUNT_OF(elements); at++) {
        const char *type = arena_printf(arena, "<99x%s>", elements[at]);
        /* The arguments are small; their powers and complements fill the upper digit too. */
        const char *body = "%%p = $power %%x, %%y : %s %%q = $not %%y : %s"
                           "%%r = chlo.mulhi %%p, %%q : %s, %s -> %s return %%r : %s";
        assert_expands(
            arena, "mulhi",
            (SimplifyCase){.signature =
                               arena_printf(arena, "(%%x: %s, %%y: %s) -> %s", type, type, type),
                           .body = arena_printf(arena, body, type, type, type, type, type, type)});
    }
}

static void random_bits_are_the_evaluators(Arena *arena)
{
    static const char *const rows[][3] = {
        {"THREE_FRY", "2", "3x5x3xui32"}, {"THREE_FRY", "2", "3x4x2xui16"},
        {"THREE_FRY", "2", "3xui64"},     {"THREE_FRY", "2", "ui32"},
        {"PHILOX", "3", "3x5xui32"},      {"PHILOX", "2", "5xui64"},
        {"DEFAULT", "2", "2x3xui8"},
    };
    for (int at = 0; at < COUNT_OF(rows); at++) {
        const char *state = arena_printf(arena, "<%sxui64>", rows[at][1]);
        const char *types = arena_printf(arena, "%s, <%s>", state, rows[at][2]);
        SimplifyCase test = {.signature = arena_printf(arena, "(%%s: %s) -> (%s)", state, types),
                             .body = arena_printf(arena,
                                                  "%%n, %%r = $rng_bit_generator %%s, algorithm = "
                                                  "%s : (%s) -> (%s) return %%n, %%r : %s",
                                                  rows[at][0], state, types, types)};
        assert_expands(arena, "rng", test);
    }
}

static void complex_arithmetic_is_split(Arena *arena)
{
    static const char *const rows[][3] = {
        {"add", "$add %x, %y : <T>", "T"},
        {"multiply", "$multiply %x, %y : <T>", "T"},
        {"divide", "$divide %x, %y : <T>", "T"},
        {"square", "chlo.square %x : <T> -> <T>", "T"},
        {"sqrt", "$sqrt %x : <T>", "T"},
        {"conj", "chlo.conj %x : <T> -> <T>", "T"},
        {"reverse", "$reverse %x, dims = [1] : <T>", "T"},
        {"abs", "$abs %x : (<T>) -> <1x40xf32>", "1x40xf32"},
        {"compare", "$compare NE, %x, %y : (<T>, <T>) -> <1x40xi1>", "1x40xi1"},
        {"convert", "$convert %x : (<T>) -> <1x40xcomplex<f64>>", "1x40xcomplex<f64>"},
        {"reduce",
         "$reduce(%x init: %z) applies $add across dimensions = [1] : (<T>, <complex<f32>>) -> "
         "<1xcomplex<f32>>",
         "1xcomplex<f32>"},
        {"dot",
         "$dot_general %x, %y, contracting_dims = [1] x [1] : (<T>, <T>) -> <1x1xcomplex<f32>>",
         "1x1xcomplex<f32>"},
    };
    for (int at = 0; at < COUNT_OF(rows); at++) {
        const char *brief[] = {
            arena_printf(arena, "(%%x: <T>, %%y: <T>, %%z: <complex<f32>>) -> <%s>", rows[at][2]),
            arena_printf(arena, "%%r = %s return %%r : <%s>", rows[at][1], rows[at][2])};
        for (int part = 0; part < 2; part++) {
            Text text = {.arena = arena};
            for (const char *c = brief[part]; *c; c++)
                *c == 'T' ? text_add(&text, "1x40xcomplex<f32>") : text_append(&text, c, 1);
            brief[part] = text_string(&text);
        }
        SimplifyCase test = {brief[0], brief[1], .tolerance = 2e-7};
        assert_simplify_cases(arena, &test, 1);
        Module *module = read_simplify_case(arena, &test);
        simplify_verified(module, false);
        FOR_EACH (node, module_function(module, "main")->body->nodes)
            if (node->op != OP_BITCAST_CONVERT &&
                (element_is(node_result(node, 0)->type.element, CLASS_COMPLEX) ||
                 (node->operands.count &&
                  element_is(node_operand(node, 0)->type.element, CLASS_COMPLEX))))
                fail_msg("a complex %s remains of %s", op_name(node->op), rows[at][0]);
    }
}

enum { SAMPLE_COUNT = 1500 };

/* Special values, then in turn any bit pattern, a moderate number, and one close to an integer. */
static void *samples(Arena *arena, Element element)
{
    static const double specials[] = {0,        -0.0,      1,   -1,    2,    -2,
                                      INFINITY, -INFINITY, NAN, 710.2, -89.2};
    char *data = arena_alloc(arena, SAMPLE_COUNT, (size_t)element_bytes(element));
    for (int at = 0; at < SAMPLE_COUNT; at++) {
        uint64_t draw = hash_word(hash_word(0, element), (uint64_t)at);
        double unit = ldexp((double)(draw >> 11), -52) - 1;
        char *target = data + at * element_bytes(element);
        if (at < COUNT_OF(specials))
            store_float(element, target, specials[at]);
        else if (at % 3 == 0)
            store_bits(element, target, draw >> (64 - element_bits(element)));
        else
            store_float(element, target,
                        at % 3 == 1 ? 11 * unit * fabs(unit)
                                    : at % 5 - 2 + ldexp(unit, -(at % 23)));
    }
    return data;
}

static char *run_on(const Module *module, const void *argument, Element element)
{
    void *result = arena_alloc(module->arena, SAMPLE_COUNT, (size_t)element_bytes(element));
    Error error;
    assert_ok(eval_function(&(EvalOptions){.allocator = &system_allocator}, module,
                            module_function(module, "main"), &argument, &result, &error),
              error);
    return result;
}

static void assert_accurate(Arena *arena, const char *name, Element element, uint64_t most_ulps)
{
    const char *type = arena_printf(arena, "<%dx%s>", SAMPLE_COUNT, element_name(element));
    SimplifyCase test = {.signature = arena_printf(arena, "(%%x: %s) -> %s", type, type),
                         .body = arena_printf(arena, "%%r = chlo.%s %%x : %s -> %s return %%r : %s",
                                              name, type, type, type)};
    Module *module = read_simplify_case(arena, &test);
    const char *input = samples(arena, element), *expected = run_on(module, input, element);
    simplify_verified(module, false);
    assert_true(strchr(outline_of(module), ' ') || strcmp(outline_of(module), name) != 0);
    const char *actual = run_on(module, input, element);
    for (int at = 0; at < SAMPLE_COUNT * element_bytes(element); at += element_bytes(element)) {
        uint64_t a = load_bits(element, expected + at), b = load_bits(element, actual + at);
        double want = load_float(element, expected + at), got = load_float(element, actual + at);
        if ((a > b ? a - b : b - a) > most_ulps && !(isnan(want) && isnan(got)))
            fail_msg("%s(%a) is %a, not %a", name, load_float(element, input + at), got, want);
    }
}

static void chlo_formulas_are_accurate(Arena *arena)
{
    static const char *const elementary[] = {"acos", "acosh", "asin", "asinh",
                                             "atan", "atanh", "cosh", "sinh"};
    static const char *const special[] = {"erfc", "erf_inv", "lgamma", "digamma"};
    for (int at = 0; at < COUNT_OF(elementary); at++) {
        assert_accurate(arena, elementary[at], ELEMENT_F32, 1);
        assert_accurate(arena, elementary[at], ELEMENT_F64, 2);
    }
    for (int at = 0; at < COUNT_OF(special); at++)
        assert_accurate(arena, special[at], ELEMENT_F32, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(convolutions_become_products),
        arena_test(windows_become_reductions_unless_cumulative),
        arena_test(select_and_scatter_keeps_its_order),
        arena_test(other_operations_become_core_ones),
        arena_test(high_products_need_no_wider_type),
        arena_test(random_bits_are_the_evaluators),
        arena_test(complex_arithmetic_is_split),
        arena_test(chlo_formulas_are_accurate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
