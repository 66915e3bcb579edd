/* What the verifier refuses, and how it says so. test_bytecode.c has it accept every operation. */
#include "ir/verify.h"
#include "support/text_samples.h"
#include "support/unit.h"

#include <string.h>

/* Types are separated by spaces, and tensors are written without `tensor<>`. */
typedef struct Case {
    const char *op, *operands, *results, *details;
    const char *message; /* NULL if the operation is valid */
} Case;

#define ADD(type)                                                                                  \
    "({^bb0(%x: tensor<" type ">, %y: tensor<" type ">): stablehlo.return %x : tensor<" type ">})"
#define LESS                                                                                       \
    "{^bb0(%x: tensor<f32>, %y: tensor<f32>): %z = stablehlo.constant dense<true> : tensor<i1> "   \
    "stablehlo.return %z : tensor<i1>}"
#define PAD(low, high, interior)                                                                   \
    "{edge_padding_low = [" low "], edge_padding_high = [" high "], interior_padding = [" interior \
    "]}"
#define GATHER(offset, collapsed, map, rest)                                                       \
    "{offset_dims = [" offset "], collapsed_slice_dims = [" collapsed "], start_index_map = [" map \
    "], index_vector_dim = 1, " rest "}"
#define SCATTER                                                                                    \
    ADD("f32")                                                                                     \
    "{update_window_dims = [1], inserted_window_dims = [0], index_vector_dim = 1, "                \
    "scatter_dims_to_operand_dims = [0]}"
#define CONV(rest) "{dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>, " rest "}"
#define ONE_GROUP "feature_group_count = 1, batch_group_count = 1"
#define GROUPS(devices) "replica_groups = dense<[[" devices "]]> : tensor<1x2xi64>"

static const Case elementwise_cases[] = {
    {"add", "2xf32", "2xf32", "", "expected 2 operands, not 1"},
    {"add", "2xf32 2xf32", "2xf32 2xf32", "", "expected 1 result, not 2"},
    {"add", "f32 f32", "f32", ADD("f32"), "expected 0 regions, not 1"},
    {"add", "2xf32 2xf64", "2xf32", "", "operand 1 should be tensor<2xf32>, not tensor<2xf64>"},
    {"tanh", "2xi32", "2xi32", "", "operand 0 cannot be of type i32"},
    {"abs", "2xcomplex<f64>", "2xf32", "", "result 0 should be tensor<2xf64>"},
    {"convert", "2xf32", "3xi8", "", "result 0 should be tensor<2xi8>"},
    {"convert", "f32", "tuple<>", "", "result 0 should be a tensor"},
    {"complex", "f16 f16", "complex<f32>", "", "the parts should be f32 or f64"},
    {"select", "i1 2xf32 2xf32", "2xf32", "", NULL},
    {"select", "2xi1 2xf32 f32", "2xf32", "", "operand 2 should be tensor<2xf32>"},
    {"select", "2xi8 2xf32 2xf32", "2xf32", "", "operand 0 should be tensor<2xi1>"},
    {"clamp", "f32 2xf32 3xf32", "2xf32", "", "operand 2 should be tensor<2xf32>"},
    {"compare", "i32 i32", "i1", "{comparison_direction = 6}", "holds 6, which is outside [0, 5]"},
    {"compare", "i32 i32", "i1", "{compare_type = 2}", "`compare_type` does not apply to i32"},
    {"reduce_precision", "f32", "f32", "{exponent_bits = 0}", "`exponent_bits` holds 0"},
    {"bitcast_convert", "3xi8", "i32", "", "last axis should have extent 4"},
    {"bitcast_convert", "complex<f32>", "i64", "", "between complex and real"},
    {"stablehlo.fma", "2xf32 2xf32 2xf32", "2xf32", "", NULL},
    {"stablehlo.fma", "2xf32 2xf32 f32", "2xf32", "", "operand 2 should be tensor<2xf32>"},
};

static const Case shape_cases[] = {
    {"constant", "", "f32", "", "`value` is missing"},
    {"constant", "", "2xf32", "{value = dense<1.0> : tensor<f32>}", "should be tensor<f32>"},
    {"iota", "", "f32", "", "`iota_dimension` names axis 0 of a rank-0 tensor"},
    {"broadcast_in_dim", "2xf32", "3xf32", "{broadcast_dimensions = [0]}", "from extent 2 to 3"},
    {"broadcast_in_dim", "1x1xf32", "3xf32", "{broadcast_dimensions = [0, 0]}", "a second time"},
    {"reshape", "6xf32", "5xf32", "", "cannot turn 6 elements into 5"},
    {"reshape", "6xf32", "6xi32", "", "result 0 should be tensor<6xf32>"},
    {"transpose", "2x3xf32", "3x2xf32", "{permutation = [1]}", "should have length 2, not 1"},
    {"reverse", "2xf32", "2xf32", "{dimensions = [-1]}", "names axis -1"},
    {"slice", "4xf32", "2xf32", "{start_indices = [3], limit_indices = [5], strides = [1]}",
     "3:5 is not a range within axis 0"},
    {"slice", "4xf32", "2xf32", "{start_indices = [0], limit_indices = [2], strides = [0]}",
     "`strides` holds 0"},
    {"pad", "0xf32 f32", "1xf32", PAD("3", "-2", "5"), NULL},
    {"pad", "2xf32 f32", "0xf32", PAD("-2", "-1", "0"), "removes more than all of axis 0"},
    {"pad", "2xf32 f32", "2xf32", PAD("9223372036854775807", "1", "0"), "which is outside"},
    {"pad", "65537xf32 f32", "2xf32", PAD("0", "0", "281474976710655"), "too large for 64-bit"},
    {"pad", "2xf32 1xf32", "2xf32", PAD("0", "0", "0"), "operand 1 should be tensor<f32>"},
    {"concatenate", "", "2xf32", "", "expected at least 1 operand"},
    {"concatenate", "1x2xf32 3x3xf32", "4x2xf32", "", "operand 1 should be tensor<3x2xf32>"},
    {"dynamic_slice", "", "f32", "", "expected 1 operand, not 0"},
    {"dynamic_slice", "4xf32 f32", "2xf32", "{slice_sizes = [2]}", "should be integers"},
    {"dynamic_slice", "4xf32 i32", "5xf32", "{slice_sizes = [5]}", "extent 5 does not fit axis 0"},
    {"dynamic_update_slice", "4xf32 f32 i32", "4xf32", "", "the update should have rank 1"},
    {"dynamic_reshape", "6xf32 3xi64", "2x3xf32", "", "should be a list of 2 integers"},
};

static const Case indexing_cases[] = {
    {"gather", "5x3xf32 4xi32", "4x2xf32", GATHER("1", "0", "0", "slice_sizes = [1, 2]"), NULL},
    {"gather", "5x3xf32 4xf32", "4x2xf32", GATHER("1", "0", "0", "slice_sizes = [1, 2]"),
     "the indices should be integers"},
    {"gather", "5x3xf32 4x2xi32", "4x2xf32", GATHER("1", "0", "0", "slice_sizes = [1, 2]"),
     "`start_index_map` should have length 2"},
    {"gather", "5x3xf32 4xi32", "3x2xf32", GATHER("1", "0", "0", "slice_sizes = [1, 2]"),
     "the shape of the batch of indices"},
    {"gather", "5x3xf32 4xi32", "4x4xf32", GATHER("1", "0", "0", "slice_sizes = [1, 4]"),
     "a window of extent 4 does not fit axis 1"},
    {"gather", "5x3xf32 4xi32", "4x2xf32", GATHER("1", "0", "0", "slice_sizes = [2, 2]"),
     "`slice_sizes` holds 2 for axis 0"},
    {"gather", "5x3xf32 4xi32", "4x2xf32", GATHER("1", "0", "0", "slice_sizes = [0, 2]"),
     "an empty slice"},
    {"gather", "5x3xf32 4xi32", "4x1x2xf32", GATHER("2, 1", "", "0", "slice_sizes = [1, 2]"),
     "`offset_dims` is not sorted"},
    {"gather", "5x3xf32 4xi32", "4xf32",
     GATHER("", "1", "1", "operand_batching_dims = [0], start_indices_batching_dims = [0]"),
     "differ in extent"},
    {"scatter", "5x3xf32 4xi32 4x3xf32", "5x3xf32", SCATTER, NULL},
    {"scatter", "5x3xf32 4xi32", "5x3xf32", SCATTER, "expected 3 operands, not 2"},
    {"scatter", "5x3xf32 4xi32 4x4xf32", "5x3xf32", SCATTER, "extent 4 does not fit axis 1"},
    {"scatter", "5x3xf32 4xi32 4x3xf16", "5x3xf32", SCATTER, "operand 2 should be tensor<4x3xf32>"},
};

static const Case reduction_cases[] = {
    {"reduce", "2x3xf16 f16", "2xf32", ADD("f32") "{dimensions = [1]}", NULL},
    {"reduce", "2x3xf64 f64", "2xf32", ADD("f32") "{dimensions = [1]}",
     "combiner result 0 should be tensor<f64>"},
    {"reduce", "2x3xf32 f32", "3xf32", ADD("f32") "{dimensions = [1]}", "should be tensor<2xf32>"},
    {"reduce", "2xf32 2xf32 f32 f32", "f32 f32", ADD("f32"), "expected 4 combiner parameters"},
    {"sort", "2xf32", "2xf32", "(" LESS ") {dimension = -2}", "outside [-1, 0]"},
    {"sort", "2xf32", "2xf32", ADD("f32"), "comparator result 0 should be tensor<i1>"},
    {"map", "2xi32 2xf32", "2xf32", ADD("f32") "{dimensions = [0]}", "body parameter 0 should be"},
    {"chlo.top_k", "3xf32", "4xf32 4xi32", "{k = 4}", "`k` holds 4"},
    {"batch_norm_training", "2x3xf32 2xf32 3xf32", "2x3xf32 3xf32 3xf32",
     "{epsilon = 1.0, feature_index = 1}", "operand 1 should be tensor<3xf32>"},
    {"reduce_window", "2xf32 f32", "0xf32", ADD("f32") "{window_dimensions = [3]}", NULL},
    {"reduce_window", "4xf32 f32", "2xf32", ADD("f32") "{window_dimensions = [2]}",
     "should be tensor<3xf32>"},
    {"reduce_window", "4xf32 f32", "3xf32", ADD("f32") "{window_dimensions = [2], padding = [1]}",
     "`padding` should have length 2"},
    {"reduce_window", "4xf32 f32", "0xf32",
     ADD("f32") "{window_dimensions = [4294967296], window_dilations = [4294967296]}",
     "too large for 64-bit"},
    {"plait.windows", "7xf32", "2x3xf32", "{window_strides = [2], window_dilations = [2]}", NULL},
    {"plait.windows", "6xf32", "2x3xf32", "{window_strides = [2], window_dilations = [2]}",
     "runs past the end of axis 0"},
    {"plait.windows", "2xf32", "0x9xf32", "", NULL},
    {"plait.windows", "6xf32", "6xf32", "", "should have rank 2"},
};

static const Case numeric_cases[] = {
    {"dot_general", "2x3xf32 4x5xf32", "2x5xf32",
     "{lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]}",
     "pair extents 3 and 4"},
    {"dot_general", "2xf32 3xf32", "3x2xf32", "", "should be tensor<2x3xf32>"},
    {"convolution", "1x5x4xf32 2x4x6xf32", "1x4x6xf32", CONV(ONE_GROUP), NULL},
    {"convolution", "1x5x4xf32 2x3x6xf32", "1x4x6xf32", CONV(ONE_GROUP),
     "4 input features do not make 1 groups of 3"},
    {"convolution", "1x5x4xf32 2x4x6xf32", "1x4x6xf32", CONV("batch_group_count = 1"),
     "`feature_group_count` holds 0"},
    {"convolution", "1x5x4xf32 2x4x6xf32", "1x4x6xf32", CONV(ONE_GROUP ", window_strides = [2]"),
     "should be tensor<1x2x6xf32>"},
    {"convolution", "5xf32 2xf32", "4xf32", CONV(ONE_GROUP), "names axis 2 of a rank-1 tensor"},
    {"fft", "5xcomplex<f32>", "6xf32", "{fft_type = 3, fft_length = [6]}",
     "operand 0 should be tensor<4xcomplex<f32>>"},
    {"fft", "5xcomplex<f32>", "5xcomplex<f32>", "{fft_length = [5, 5]}", "should cover 1 to 3"},
    {"cholesky", "2x3xf32", "2x3xf32", "", "square matrices"},
    {"triangular_solve", "3x3xf32 2x3xf32", "2x3xf32", "{left_side = true, transpose_a = 1}",
     "operand 1 should be tensor<3x3xf32>"},
    {"rng", "i32 i32 1xi64", "3xi32", "{rng_distribution = 2}", "cannot give i32"},
    {"rng_bit_generator", "1xui64", "1xui64 4xui32", "", "operand 0 should be tensor<2xui64>"},
};

static const Case control_cases[] = {
    {"func.call", "f32", "f32", "{callee = @absent}", "there is no function @absent"},
    {"func.call", "f32", "f32", "{callee = @main}", "expected 0 results, not 1"},
    {"func.call", "f32", "", "{callee = @main}", "function @main: its call of @main is recursive"},
    {"while", "f32", "f32", "(" LESS ", " LESS ")", "expected 1 condition parameter, not 2"},
    {"case", "i32", "f32", "", "expected at least 1 branch"},
    {"case", "i32", "f32", "({stablehlo.return %0 : tensor<i32>})",
     "branch result 0 should be tensor<f32>"},
    {"tuple", "f32", "tuple<tensor<i32>>", "", "operand 0 should be tensor<i32>"},
    {"get_tuple_element", "tuple<tensor<i32>>", "i32", "{index = 1}", "outside [0, 0]"},
    {"optimization_barrier", "f32", "i32", "", "result 0 should be tensor<f32>"},
    {"send", "f32", "!stablehlo.token", "", "the last operand should be a token"},
    {"custom_call", "2x2xf32", "f32", "{operand_layouts = [dense<1> : tensor<2xindex>]}",
     "item 0 of `operand_layouts` is not a permutation of 2 axes"},
    {"custom_call", "f32", "f32", "{output_operand_aliases = [{operand_index = 1}]}",
     "`operand_index` holds 1, which is out of range"},
    {"custom_call", "2xf32", "f32", "{output_operand_aliases = [{operand_index = 0}]}",
     "cannot alias an operand of tensor<2xf32>"},
    {"all_reduce", "f32", "f32", ADD("f32"), "`replica_groups` is missing"},
    {"all_reduce", "f32", "f32", ADD("f32") "{" GROUPS("1, 1") "}", "holds device 1 twice"},
    {"all_gather", "2xf32", "5xf32", "{" GROUPS("0, 1") "}", "extents 2 and 5 do not go together"},
    {"all_to_all", "3xf32", "3xf32", "{split_count = 2, " GROUPS("0, 1") "}", "does not divide"},
    {"collective_permute", "f32", "f32",
     "{source_target_pairs = dense<[[0, 1], [2, 1]]> : tensor<2x2xi64>}", "device 1 twice"},
};

static void assert_verdict(const Module *module, const char *message)
{
    Error error;
    if (!message)
        assert_ok(verify_module(module, &error), error);
    else if (verify_module(module, &error) == OK)
        fail_msg("expected \"%s\", but this passed:\n%s", message, sample_text(module));
    else if (!strstr(error.message, message))
        fail_msg("expected \"%s\" in \"%s\"", message, error.message);
}

typedef struct Signature {
    Text names, types, parameters;
    int count;
} Signature;

static Signature signature_of(Arena *arena, const char *words)
{
    Signature signature = {{.arena = arena}, {.arena = arena}, {.arena = arena}, 0};
    for (; *words; signature.count++) {
        int length = (int)strcspn(words, " ");
        bool is_tensor = *words != '!' && *words != 't';
        const char *comma = signature.count ? ", " : "";
        const char *type = arena_printf(arena, is_tensor ? "tensor<%.*s>" : "%.*s", length, words);
        text_printf(&signature.names, "%s%%%d", comma, signature.count);
        text_printf(&signature.types, "%s%s", comma, type);
        text_printf(&signature.parameters, "%s%%%d: %s", comma, signature.count, type);
        words += length + (words[length] == ' ');
    }
    return signature;
}

static Module *module_of(Arena *arena, const Case *each)
{
    Signature operands = signature_of(arena, each->operands);
    Signature results = signature_of(arena, each->results);
    const char *text = arena_printf(
        arena, "func.func @main(%s) {\n%s\"%s%s\"(%s) %s : (%s) -> (%s)\nreturn\n}",
        text_string(&operands.parameters),
        results.count ? arena_printf(arena, "%%r:%d = ", results.count) : "",
        strchr(each->op, '.') ? "" : "stablehlo.", each->op, text_string(&operands.names),
        each->details, text_string(&operands.types), text_string(&results.types));
    return read_sample(arena, text);
}

static void assert_cases(Arena *arena, const Case *cases, int count)
{
    for (int at = 0; at < count; at++)
        assert_verdict(module_of(arena, &cases[at]), cases[at].message);
}

static void operations_follow_their_rules(Arena *arena)
{
    assert_cases(arena, elementwise_cases, COUNT_OF(elementwise_cases));
    assert_cases(arena, shape_cases, COUNT_OF(shape_cases));
    assert_cases(arena, indexing_cases, COUNT_OF(indexing_cases));
    assert_cases(arena, reduction_cases, COUNT_OF(reduction_cases));
    assert_cases(arena, numeric_cases, COUNT_OF(numeric_cases));
    assert_cases(arena, control_cases, COUNT_OF(control_cases));
}

static void a_message_names_the_line_the_operation_and_its_types(Arena *arena)
{
    Module *module = module_of(arena, &(Case){"reshape", "6xf32", "5xf32", "", NULL});
    module->functions.items[0]->body->nodes.items[0]->location =
        (Location){.file = "model.py", .line = 3, .column = 9};
    assert_verdict(module, "model.py:3:9: stablehlo.reshape (tensor<6xf32>) -> (tensor<5xf32>): "
                           "cannot turn 6 elements into 5");
}

/* No rule may trust what an earlier check has not seen to. */
static void every_rule_survives_the_wrong_operands(Arena *arena)
{
    static const int64_t dims[] = {2, 2};
    for (int form = 0; form < OP_COUNT * 6 * 4 * 3 * 3; form++) {
        int rest = form / OP_COUNT, operands = rest % 6, results = rest / 6 % 4;
        Type type = {ELEMENT_F32, rest / 72, .dims = dims};
        Arena *scratch = arena_child(arena);
        Module *module = module_create(scratch, "test");
        Region *body = module_add_function(module, "main", (Location){0})->body;
        Node *node = region_add_node(module, body, form % OP_COUNT, (Location){0});
        while (operands--)
            vec_push(scratch, &node->operands, region_add_parameter(module, body, type));
        while (results--)
            node_add_result(module, node, type);
        for (int regions = rest / 24 % 3; regions > 0; regions--)
            vec_push(scratch, &node->regions, NEW(scratch, Region));
        Error error;
        if (verify_module(module, &error) != OK)
            assert_non_null(strstr(error.message, op_name(node->op)));
        arena_destroy(scratch);
    }
}

typedef struct Sample {
    Module *module;
    Region *body;
    Node *first, *branch, *inner;
} Sample;

static Sample sample(Arena *arena)
{
    Module *module = read_sample(arena, "func.func @main(%i: tensor<i32>) -> tensor<i32> {\n"
                                        "%0 = stablehlo.not %i : tensor<i32>\n"
                                        "%1 = \"stablehlo.case\"(%i) ({\n"
                                        "  %2 = stablehlo.not %0 : tensor<i32>\n"
                                        "  stablehlo.return %2 : tensor<i32>\n"
                                        "}) : (tensor<i32>) -> tensor<i32>\n"
                                        "return %1 : tensor<i32> }");
    assert_verdict(module, NULL);
    Region *body = module->functions.items[0]->body;
    Node *branch = body->nodes.items[1];
    return (Sample){module, body, body->nodes.items[0], branch,
                    branch->regions.items[0]->nodes.items[0]};
}

/* The mistakes that a compiler pass could make. */
static void values_are_defined_once_and_before_use(Arena *arena)
{
    Sample broken = sample(arena);
    broken.first->operands.items[0] = node_result(broken.branch, 0);
    assert_verdict(broken.module, "operand 0 is not defined at this point");

    broken = sample(arena);
    broken.inner->operands.items[0] = node_result(broken.branch, 0);
    assert_verdict(broken.module, "operand 0 is not defined at this point");

    broken = sample(arena);
    broken.body->results.items[0] = node_result(broken.inner, 0);
    assert_verdict(broken.module, "function @main: returned value 0 is not defined");

    broken = sample(arena);
    vec_push(arena, &broken.body->nodes, broken.first);
    assert_verdict(broken.module, "is out of range or taken");

    broken = sample(arena);
    node_result(broken.first, 0)->node = broken.branch;
    assert_verdict(broken.module, "does not point back to its definition");
}

static void limits_and_kinds_hold(Arena *arena)
{
    Sample broken = sample(arena);
    region_add_parameter(broken.module, broken.body,
                         type_tensor(arena, ELEMENT_F32, 3, (int64_t[]){0, MAX_ELEMENTS, 2}));
    assert_verdict(broken.module, "a tensor has more than 281474976710656 elements");

    broken = sample(arena);
    region_add_parameter(broken.module, broken.body,
                         type_tensor(arena, ELEMENT_F32, MAX_RANK + 1, (int64_t[MAX_RANK + 1]){0}));
    assert_verdict(broken.module, "a tensor has more than 32 axes");

    broken = sample(arena);
    vec_push(arena, &broken.first->attrs, attr_int(KEY_DIMENSIONS, 0));
    assert_verdict(broken.module, "`dimensions` should be a list of integers");

    broken = sample(arena);
    module_add_function(broken.module, "main", (Location){0});
    assert_verdict(broken.module, "another function has this name");

    broken = sample(arena);
    vec_push(arena, &broken.inner->regions, NEW(arena, Region));
    for (Node *node = broken.inner; broken.module->value_count < 2 * MAX_NESTING;) {
        node = region_add_node(broken.module, node->regions.items[0], OP_CASE, (Location){0});
        node_add_result(broken.module, node, type_scalar(ELEMENT_I32));
        vec_push(arena, &node->regions, NEW(arena, Region));
    }
    assert_verdict(broken.module, "regions nest more than 128 deep");
}

static void add_call(Module *module, Function *caller, const Function *callee)
{
    Node *call = region_add_node(module, caller->body, OP_CALL, (Location){0});
    vec_push(module->arena, &call->attrs, attr_string(module->arena, KEY_CALLEE, callee->name));
}

/* Each function calls the next twice: too deep to recurse on, with too many paths to follow. */
static void a_long_chain_of_calls_is_searched_once(Arena *arena)
{
    Module *module = module_create(arena, "test");
    Function *last = module_add_function(module, "main", (Location){0});
    for (int at = 0; at < 50000; at++) {
        Function *next = module_add_function(module, arena_printf(arena, "f%d", at), (Location){0});
        add_call(module, last, next);
        add_call(module, last, next);
        last = next;
    }
    assert_verdict(module, NULL);
    add_call(module, last, module->functions.items[1]);
    assert_verdict(module, "function @f49999: its call of @f0 is recursive");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(operations_follow_their_rules),
        arena_test(a_message_names_the_line_the_operation_and_its_types),
        arena_test(every_rule_survives_the_wrong_operands),
        arena_test(values_are_defined_once_and_before_use),
        arena_test(limits_and_kinds_hold),
        arena_test(a_long_chain_of_calls_is_searched_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
