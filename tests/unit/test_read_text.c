#include "read/read.h"
#include "support/text_samples.h"
#include "support/unit.h"

#include <stdio.h>
#include <string.h>

static const char *in_main(Arena *arena, const char *body)
{
    return arena_printf(arena, "func.func @main(%%x: tensor<2xf32>) {\n%s\nreturn\n}", body);
}

static const Node *first_node(const Module *module, Op op)
{
    FOR_EACH (node, module->functions.items[0]->body->nodes)
        if (node->op == op)
            return node;
    fail_msg("no %s", op_name(op));
}

static void assert_ints(const Node *node, Key key, const char *expected)
{
    char actual[100] = "";
    Ints ints = node_ints(node, key);
    for (int at = 0; at < ints.count; at++)
        snprintf(actual + strlen(actual), 20, "%s%d", at ? " " : "", (int)ints.items[at]);
    assert_string_equal(actual, expected);
}

static void assert_rejects(Arena *arena, const char *text, Status status, const char *message)
{
    Module *module;
    Error error;
    assert_int_equal(read_text(arena, "test.mlir", text, strlen(text), &module, &error), status);
    if (!strstr(error.message, message))
        fail_msg("expected \"%s\" in \"%s\"", message, error.message);
}

static void both_forms_give_one_graph(Arena *arena)
{
    assert_string_equal(sample_text(read_sample(arena, pretty_sample)),
                        sample_text(read_sample(arena, generic_sample)));
}

static void attributes_are_flat(Arena *arena)
{
    const Module *module = read_sample(arena, generic_sample);
    const Node *convolution = first_node(module, OP_CONVOLUTION);
    assert_int_equal(node_int(convolution, KEY_KERNEL_INPUT_FEATURE_DIMENSION), 2);
    assert_int_equal(node_int(convolution, KEY_OUTPUT_BATCH_DIMENSION), 1);
    assert_ints(convolution, KEY_OUTPUT_SPATIAL_DIMENSIONS, "2");
    assert_ints(convolution, KEY_PADDING, "1 0");
    assert_ints(convolution, KEY_WINDOW_REVERSAL, "1");
    assert_null(attrs_find(convolution->attrs, KEY_LHS_DILATION));
    assert_ints(first_node(module, OP_DOT_GENERAL), KEY_PRECISION_CONFIG, "0 2");
    assert_int_equal(node_int(first_node(module, OP_COMPARE), KEY_COMPARISON_DIRECTION),
                     DIRECTION_LT);
    assert_int_equal(node_int(first_node(module, OP_FFT), KEY_FFT_TYPE), FFT_IFFT);

    Attrs foreign = first_node(module, OP_CUSTOM_CALL)->attrs;
    Attrs config = attrs_named(foreign, "mhlo.backend_config")->members;
    assert_int_equal(attrs_named(config, "n")->element, ELEMENT_U8);
    assert_true(attrs_named(config, "scale")->real == 0.25);
    assert_memory_equal(attrs_named(config, "text")->string.chars, "a\0\"", 4);
    assert_string_equal(attrs_named(foreign, "sdy.rule")->string.chars,
                        "#sdy.rule<([i])->([i]) {i=2}>");
}

static void older_spellings_and_defaults(Arena *arena)
{
    const Module *module = read_sample(
        arena,
        in_main(arena,
                "%m = stablehlo.broadcast %x, sizes = [3] : (tensor<2xf32>) -> tensor<3x2xf32>\n"
                "%v = stablehlo.dot %m, %x : (tensor<3x2xf32>, tensor<2xf32>) -> tensor<3xf32>\n"
                "%s = \"stablehlo.sort\"(%x) : (tensor<2xf32>) -> tensor<2xf32>\n"
                "\"stablehlo.send\"() {padding = dense<7> : tensor<2x2xi64>,\n"
                "  channel_handle = #stablehlo.channel_handle<handle = 5, type = 2>} : () -> ()"));
    assert_ints(first_node(module, OP_BROADCAST_IN_DIM), KEY_BROADCAST_DIMENSIONS, "1");
    assert_ints(first_node(module, OP_DOT_GENERAL), KEY_LHS_CONTRACTING_DIMENSIONS, "1");
    assert_int_equal(node_int(first_node(module, OP_SORT), KEY_DIMENSION), -1);
    assert_int_equal(node_int(first_node(module, OP_SEND), KEY_CHANNEL_ID), 5);
    assert_int_equal(node_int(first_node(module, OP_SEND), KEY_CHANNEL_TYPE), 2);
    assert_ints(first_node(module, OP_SEND), KEY_PADDING, "7 7 7 7");
}

static void checks_become_custom_calls(Arena *arena)
{
    const char *body = "check.expect_almost_eq_const %x, dense<[1.0, 2.0]> : tensor<2xf32>";
    const Node *check = first_node(read_sample(arena, in_main(arena, body)), OP_CUSTOM_CALL);
    assert_string_equal(node_string(check, KEY_CALL_TARGET_NAME), "check.expect_almost_eq");
    assert_true(attrs_named(check->attrs, "tolerance")->real == 1e-4);
    assert_memory_equal(value_literal(node_operand(check, 1))->data, ((float[]){1, 2}), 8);

    body = "check.expect_almost_eq %x, %x, tolerance = 0.5 : tensor<2xf32>";
    check = first_node(read_sample(arena, in_main(arena, body)), OP_CUSTOM_CALL);
    assert_true(attrs_named(check->attrs, "tolerance")->real == 0.5);
}

static void constants_have_the_right_bytes(Arena *arena)
{
    static const struct {
        const char *text, *bytes;
        bool splat;
    } cases[] = {
        {"dense<[[1, -2], [255, 0x10]]> : tensor<2x2xi8>", "01FEFF10", false},
        {"dense<[-8, 7, -1]> : tensor<3xi4>", "08070F", false},
        {"dense<18446744073709551615> : tensor<ui64>", "FFFFFFFFFFFFFFFF", true},
        {"dense<-9223372036854775808> : tensor<i64>", "0000000000000080", true},
        {"dense<[true, false]> : tensor<2xi1>", "0100", false},
        {"dense<\"0x0501\"> : tensor<9xi1>", "010001000000000001", false},
        {"dense<\"0xFF\"> : tensor<10xi1>", "01010101010101010101", true},
        {"dense<\"0x000100\"> : tensor<3xi1>", "000100", false},
        {"dense<\"0x0102\"> : tensor<2xi16>", "01020102", true},
        {"dense<[3.0, 3.]> : tensor<2xbf16>", "40404040", true},
        {"dense<[-0.0, 0x7E01]> : tensor<2xf16>", "0080017E", false},
        {"dense<1.401300e-45> : tensor<f32>", "01000000", true},
        {"dense<0.1> : tensor<f64>", "9A9999999999B93F", true},
        {"dense<0.00125E+3> : tensor<f64>", "000000000000F43F", true},
        {"dense<(1.0,-2.0)> : tensor<complex<f32>>", "0000803F000000C0", true},
        {"dense<> : tensor<0x4xf32>", "", false},
        {"dense<[[], []]> : tensor<2x0xf32>", "", false},
    };
    for (int at = 0; at < COUNT_OF(cases); at++) {
        const char *body = arena_printf(arena, "%%c = stablehlo.constant %s", cases[at].text);
        const Node *node = first_node(read_sample(arena, in_main(arena, body)), OP_CONSTANT);
        const Literal *literal = value_literal(node_result(node, 0));
        unsigned char bytes[16];
        literal_expand(literal, bytes);
        Text hex = {.arena = arena};
        for (int64_t byte = 0; byte < type_bytes(literal->type); byte++)
            text_printf(&hex, "%02X", bytes[byte]);
        assert_string_equal(text_string(&hex), cases[at].bytes);
        assert_int_equal(literal->splat, cases[at].splat);
    }
}

static void a_far_digit_breaks_a_tie(Arena *arena)
{
    const char *body =
        arena_printf(arena, "stablehlo.constant dense<9007199254740993.%02000d> : tensor<f64>", 1);
    const Node *node = first_node(read_sample(arena, in_main(arena, body)), OP_CONSTANT);
    assert_memory_equal(value_literal(node_result(node, 0))->data, &(double){9007199254740994.0},
                        8);
}

static void locations_find_the_innermost_line(Arena *arena)
{
    static const char *const cases[][2] = {
        {"", "test.mlir:2:6"},
        {"loc(unknown)", "test.mlir:2:6"},
        {"loc(#missing)", "test.mlir:2:6"},
        {"loc(\"a.py\":3:4 to :9)", "a.py:3:4"},
        {"loc(\"jit(f)/abs\"(#stack))", "inner.py:7:8"},
        {"loc(callsite(\"bare\" at #stack))", "inner.py:7:8"},
        {"loc(fused<\"why\">[unknown, \"b.py\":1:2, #inner])", "b.py:1:2"},
    };
    for (int at = 0; at < COUNT_OF(cases); at++) {
        const char *body =
            arena_printf(arena, "%%y = stablehlo.abs %%x : tensor<2xf32> %s", cases[at][0]);
        const char *text = arena_printf(arena,
                                        "%s\n#inner = loc(\"inner.py\":7:8 to 9:1)\n"
                                        "#stack = loc(callsite(#inner at \"outer.py\":1:1))\n",
                                        in_main(arena, body));
        Location where = first_node(read_sample(arena, text), OP_ABS)->location;
        assert_string_equal(arena_printf(arena, "%s:%d:%d", where.file, where.line, where.column),
                            cases[at][1]);
    }
}

static void line_ends_marks_and_comments_change_nothing(Arena *arena)
{
    Text saved = {.arena = arena};
    text_add(&saved, "\xEF\xBB\xBF");
    for (const char *at = pretty_sample; *at; at++)
        if (*at == '\n')
            text_add(&saved, " // \"{ caf\xC3\xA9\r\n\t\r\n");
        else
            text_append(&saved, at, 1);
    assert_string_equal(sample_text(read_sample(arena, text_string(&saved))),
                        sample_text(read_sample(arena, pretty_sample)));
}

static void refusals_name_the_operation_types_and_line(Arena *arena)
{
    static const char *const cases[][2] = {
        {"%y = my.op %x, k = {a : 1} : tensor<2xf32> loc(\"model.py\":12:3)",
         "model.py:12:3: my.op : tensor<2xf32>: the operation is not supported"},
        {"%y = \"my.op\"(%x) ({\n}) : (tensor<2xf32>) -> ()",
         "test.mlir:2:6: my.op : (tensor<2xf32>) -> (): the operation"},
        {"%y = stablehlo.iota dim = 0 : tensor<?xf32> loc(\"model.py\":5:1)",
         "model.py:5:1: stablehlo.iota : tensor<?xf32>: dynamic shapes"},
        {"stablehlo.constant dense<1> : tensor<i2>", "element type i2"},
        {"stablehlo.iota dim = 0 : tensor<2x!quant.uniform<i8:f32, 1.0>>", "quantized"},
        {"stablehlo.iota dim = 0 : tensor<0x16777216x16777217xi8>", "limit of 2^48"},
        {"stablehlo.iota dim = 0 : tensor<99999999999999999999999xi8>", "limit of 2^48"},
        {"stablehlo.constant dense_resource<__elided__> : tensor<9xf32>", "not in the program"},
    };
    for (int at = 0; at < COUNT_OF(cases); at++)
        assert_rejects(arena, in_main(arena, cases[at][0]), ERR_UNSUPPORTED, cases[at][1]);
}

static void faults_are_named(Arena *arena)
{
    static const char *const cases[][2] = {
        {"stablehlo.abs %q : tensor<2xf32>", "test.mlir:2:15: %q is not defined"},
        {"stablehlo.abs %x#1 : tensor<2xf32>", "%x has no result #1"},
        {"%x = stablehlo.abs %x : tensor<2xf32>", "%x is defined twice"},
        {"%y:2 = stablehlo.abs %x : tensor<2xf32>", "has 1 results, but 2 are named"},
        {"stablehlo.abs %x : tensor<3xf32>", "is tensor<2xf32>, but is written as tensor<3xf32>"},
        {"stablehlo.constant dense<256> : tensor<i8>", "256 does not fit in i8"},
        {"stablehlo.constant dense<-1> : tensor<ui8>", "-1 does not fit in ui8"},
        {"stablehlo.constant dense<1.5> : tensor<i8>", "expected an integer, found `1.5>`"},
        {"stablehlo.constant dense<[1, 2, 3]> : tensor<2xi8>", "too long"},
        {"stablehlo.constant dense<[1]> : tensor<2xi8>", "too short"},
        {"stablehlo.constant dense<[1]> : tensor<99999999999xi8>", "too few elements"},
        {"stablehlo.constant dense<\"0x010203\"> : tensor<2xi8>", "has 3 bytes"},
        {"stablehlo.compare XX, %x, %x", "XX is not a value of comparison_direction"},
        {"\"stablehlo.iota\"() {iota_dimension = \"0\"} : () -> ()", "must be an integer"},
        {"\"stablehlo.iota\"() {k = 1, k = 2} : () -> ()", "k is given twice"},
        {"\"stablehlo.gather\"() {dimension_numbers = #stablehlo.gather<ofset_dims = []>} : ()->()",
         "has no field ofset_dims"},
        {"\"stablehlo.if\"() ({%y = stablehlo.abs %x : tensor<2xf32> return}) : () -> ()\n"
         "stablehlo.abs %y : tensor<2xf32>",
         "%y is not defined"},
        {"return %x : tensor<2xf32> }", "@main declares 0 results but has 1"},
    };
    for (int at = 0; at < COUNT_OF(cases); at++)
        assert_rejects(arena, in_main(arena, cases[at][0]), ERR_INVALID, cases[at][1]);
}

static const char *repeated(Arena *arena, const char *lead, const char *piece, int count)
{
    Text text = {.arena = arena};
    text_add(&text, lead);
    while (count--)
        text_add(&text, piece);
    return in_main(arena, text_string(&text));
}

static void depth_is_limited(Arena *arena)
{
    static const char *const cases[][2] = {
        {"", "\"stablehlo.if\"() ({"},
        {"stablehlo.tuple : ", "tuple<"},
        {"stablehlo.tuple {a = ", "["},
        {"stablehlo.tuple : tuple<> loc(", "\"name\"("},
        {"stablehlo.convolution() ", "window = {"},
    };
    for (int at = 0; at < COUNT_OF(cases); at++)
        assert_rejects(arena, repeated(arena, cases[at][0], cases[at][1], 100000), ERR_INVALID,
                       "nesting is deeper");
    assert_rejects(arena, repeated(arena, "stablehlo.tuple : tensor<\n", "1x", MAX_RANK + 1),
                   ERR_UNSUPPORTED, "rank is above");
    assert_rejects(arena, "#a = loc(#a)\nfunc.func @f() { return loc(#a) }", ERR_INVALID,
                   "nesting");
    assert_rejects(arena, "#a = [#a, #a]", ERR_INVALID, "another alias");
}

/* The copy has no spare byte, so that the address sanitizer sees any read past its end. */
static Status read_copy(Arena *parent, const char *text, size_t size, size_t changed, char byte)
{
    Arena *arena = arena_child(parent);
    char *copy = arena_copy(arena, text, size, 1);
    if (changed < size)
        copy[changed] = byte;
    Module *module;
    Error error;
    Status status = read_text(arena, "test.mlir", copy, size, &module, &error);
    if (status != OK)
        assert_memory_equal(error.message, "test.mlir:", 10);
    arena_destroy(arena);
    return status;
}

static void damaged_text_gives_errors(Arena *arena)
{
    static const char bytes[] = "\0\"\\%#!@^<>()[]{},:-.x09\n\xFF";
    const char *samples[] = {pretty_sample, generic_sample};
    for (int which = 0; which < COUNT_OF(samples); which++) {
        size_t size = strlen(samples[which]);
        for (size_t at = 8; at < size - 1; at += 3) {
            assert_int_not_equal(read_copy(arena, samples[which], at, size, 0), OK);
            Status status = read_copy(arena, samples[which], size, at, bytes[at % sizeof bytes]);
            assert_in_range(status, OK, ERR_UNSUPPORTED);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(both_forms_give_one_graph),
        arena_test(attributes_are_flat),
        arena_test(older_spellings_and_defaults),
        arena_test(checks_become_custom_calls),
        arena_test(constants_have_the_right_bytes),
        arena_test(a_far_digit_breaks_a_tie),
        arena_test(locations_find_the_innermost_line),
        arena_test(line_ends_marks_and_comments_change_nothing),
        arena_test(refusals_name_the_operation_types_and_line),
        arena_test(faults_are_named),
        arena_test(depth_is_limited),
        arena_test(damaged_text_gives_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
