/* Calls, tuples, merging, dead code, loops, cases and contraction. */
#include "base/text.h"
#include "ir/build.h"
#include "support/simplified.h"
#include "support/unit.h"

#include <string.h>

#define UNARY "(%x: <4xf32>) -> <4xf32>"
#define BINARY "(%x: <4xf32>, %y: <4xf32>) -> <4xf32>"
#define PAIR "tuple<tensor<4xf32>, <4xf32>>"
#define RETURN_R " return %r : <4xf32>"

/* A loop of three trips over %i and two carries of type T, %a and %b. */
#define LOOP(T, first, second, body)                                                               \
    " %zero = $constant dense<0> : <i32> %one = $constant dense<1> : <i32>"                        \
    " %three = $constant dense<3> : <i32>"                                                         \
    " %w:3 = $while(%i = %zero, %a = " first ", %b = " second ") : <i32>, " T ", " T               \
    " cond { %go = $compare LT, %i, %three : (<i32>, <i32>) -> <i1> $return %go : <i1> }"          \
    " do { %next = $add %i, %one : <i32> " body " : <i32>, " T ", " T " }"

static const Region *simplified_body(Arena *arena, SimplifyCase test)
{
    Module *module = read_simplify_case(arena, &test);
    simplify_verified(module, true);
    return module_function(module, "main")->body;
}

static void calls_and_tuples_disappear(Arena *arena)
{
    static const SimplifyCase cases[] = {
        {BINARY,
         "%a = call @f(%x) : (<4xf32>) -> <4xf32> %b = call @f(%y) : (<4xf32>) -> <4xf32>"
         "%c = call @f(%x) : (<4xf32>) -> <4xf32> %d = $add %a, %b : <4xf32>"
         "%e = $add %b, %c : <4xf32> %r = $multiply %d, %e : <4xf32>" RETURN_R,
         "abs abs add multiply",
         .functions = "func.func private @f" UNARY "{ %r = $abs %x : <4xf32>" RETURN_R "}"},
        {UNARY,
         "%a = $composite \"chlo.erf\" %x {decomposition = @f} : (<4xf32>) -> <4xf32>"
         "%r = $composite \"my.op\" %a {decomposition = @g} : (<4xf32>) -> <4xf32>" RETURN_R,
         "erf abs",
         .functions = "func.func private @f" UNARY "{ %n = $negate %x : <4xf32>"
                      "%e = chlo.erf %n : <4xf32> -> <4xf32> %r = $negate %e : <4xf32>" RETURN_R "}"
                      "func.func private @g" UNARY "{ %r = $abs %x : <4xf32>" RETURN_R "}"},
        {"(%p: <i1>, %x: <4xf32>) -> <4xf32>",
         "%t = \"$if\"(%p) ({ %a = $abs %x : <4xf32>"
         "  %u = $tuple %x, %a : tuple<tensor<4xf32>, <4xf32>> $return %u : tuple<tensor<4xf32>, "
         "<4xf32>> }, {"
         "  %n = $negate %x : <4xf32>"
         "  %u = $tuple %x, %n : tuple<tensor<4xf32>, <4xf32>> $return %u : tuple<tensor<4xf32>, "
         "<4xf32>>"
         "}) : (<i1>) -> tuple<tensor<4xf32>, <4xf32>>"
         "%r = $get_tuple_element %t[1] : (tuple<tensor<4xf32>, <4xf32>>) -> <4xf32>" RETURN_R,
         .outline = "convert case{negate}{abs}"},
    };
    assert_simplify_cases(arena, cases, COUNT_OF(cases));
}

static void barriers_keep_recomputation_apart(Arena *arena)
{
    static const SimplifyCase cases[] = {
        {UNARY,
         "%a = $abs %x : <4xf32> %h = $optimization_barrier %x : <4xf32>"
         "%b = $abs %h : <4xf32> %r = $add %a, %b : <4xf32>" RETURN_R,
         .outline = "abs abs add"},
    };
    assert_simplify_cases(arena, cases, COUNT_OF(cases));
}

static void effects_stay_in_order_and_unmerged(Arena *arena)
{
    const Region *body = simplified_body(
        arena,
        (SimplifyCase){
            .signature = UNARY,
            .body = "%a = $custom_call @first(%x) {has_side_effect = true} : (<4xf32>) -> <4xf32>"
                    "%b = $custom_call @unused(%x) : (<4xf32>) -> <4xf32>"
                    "%c = $custom_call @first(%x) {has_side_effect = true} : (<4xf32>) -> <4xf32>"
                    "%d = $custom_call @Sharding(%x) : (<4xf32>) -> <4xf32>"
                    "%r = $custom_call @last(%d) : (<4xf32>) -> <4xf32>" RETURN_R});
    static const char *const targets[] = {"first", "first", "last"};
    assert_int_equal(body->nodes.count, COUNT_OF(targets));
    for (int at = 0; at < COUNT_OF(targets); at++)
        assert_string_equal(node_string(body->nodes.items[at], KEY_CALL_TARGET_NAME), targets[at]);
}

static void a_loop_with_an_effect_survives_unused(Arena *arena)
{
    SimplifyCase test = {
        .signature = BINARY,
        .body = LOOP ("<4xf32>", "%x", "%y",
                      "$custom_call @print(%x) {has_side_effect = true} : (<4xf32>) -> ()"
                      "$return %next, %b, %a") "return %x : <4xf32>"};
    Module *module = read_simplify_case(arena, &test);
    simplify_verified(module, true);
    assert_string_equal(outline_of(module), "while{compare}{add custom_call}");
}

static void loops_carry_only_what_changes_and_is_needed(Arena *arena)
{
    static const SimplifyCase cases[] = {
        {BINARY,
         LOOP ("<4xf32>", "%x", "%y",
               "%e = $abs %b : <4xf32> %s = $add %a, %e : <4xf32> $return %next, %s, %b") "return"
                                                                                          " %w#1 "
                                                                                          ": "
                                                                                          "<4xf32"
                                                                                          ">",
         .outline = "abs while{compare}{add add}"},
        {BINARY,
         LOOP ("<4xf32>", "%x", "%y",
               "%d = $multiply %b, %a : <4xf32> %s = $add %a, %a : <4xf32> $return %next, %s, "
               "%d") "return %w#1 : <4xf32>",
         .outline = "while{compare}{add add}"},
    };
    assert_simplify_cases(arena, cases, COUNT_OF(cases));
    for (int at = 0; at < COUNT_OF(cases); at++)
        assert_int_equal(vec_last(simplified_body(arena, cases[at])->nodes)->operands.count, 2);
}

static void large_invariants_stay_inside_loops(Arena *arena)
{
    static const SimplifyCase cases[] = {
        {"(%x: <20x20xf32>, %v: <20xf32>) -> <20x20xf32>",
         "%rows = $broadcast_in_dim %v, dims = [0] : (<20xf32>) -> <20x20xf32>" LOOP (
             "<20x20xf32>", "%x", "%rows",
             "%n = $abs %v : <20xf32>"
             "%columns = $broadcast_in_dim %n, dims = [1] : (<20xf32>) -> <20x20xf32>"
             "%p = $multiply %b, %columns : <20x20xf32> %s = $add %a, %p : <20x20xf32>"
             "$return %next, %s, %b") "return %w#1 : <20x20xf32>",
         .outline = "abs while{compare}{add broadcast_in_dim broadcast_in_dim multiply add}"},
    };
    assert_simplify_cases(arena, cases, COUNT_OF(cases));
}

#define CHOICE(index)                                                                              \
    "%c:2 = \"$case\"(" index ") ({ %a = $abs %x : <4xf32> $return %a, %x : <4xf32>, <4xf32> }, {" \
    "%n = $negate %x : <4xf32> $return %n, %x : <4xf32>, <4xf32> }) : (<i32>) -> (<4xf32>, "       \
    "<4xf32>)"

static void cases_are_resolved_where_they_can_be(Arena *arena)
{
    static const SimplifyCase cases[] = {
        {UNARY, "%k = $constant dense<0> : <i32>" CHOICE("%k") "return %c#0 : <4xf32>",
         .outline = "abs"},
        {UNARY, "%k = $constant dense<-1> : <i32>" CHOICE("%k") "return %c#0 : <4xf32>",
         .outline = "negate"},
        {"(%k: <i32>, %x: <4xf32>) -> <4xf32>", CHOICE("%k") "return %c#1 : <4xf32>",
         .outline = ""},
    };
    assert_simplify_cases(arena, cases, COUNT_OF(cases));
}

static void reducers_own_their_constants(Arena *arena)
{
    const Region *body = simplified_body(
        arena,
        (SimplifyCase){
            .signature = "(%x: <4xf32>) -> <f32>",
            .body =
                "%k = $constant dense<2.0> : <f32>"
                "%r = \"$reduce\"(%x, %k) ({^bb0(%a: <f32>, %b: <f32>):"
                "  %m = $maximum %a, %b : <f32> %n = $maximum %m, %k : <f32> $return %n : <f32>"
                "}) {dimensions = array<i64: 0>} : (<4xf32>, <f32>) -> <f32> return %r : <f32>"});
    assert_int_equal(node_inputs(arena, vec_last(body->nodes)).count, 2);
}

static void locations_survive_inlining_and_rewriting(Arena *arena)
{
    const Region *body = simplified_body(
        arena,
        (SimplifyCase){
            UNARY, "%r = call @f(%x) : (<4xf32>) -> <4xf32>" RETURN_R,
            .functions =
                "func.func private @f" UNARY
                "{ %r = chlo.square %x : <4xf32> -> <4xf32> loc(\"model.py\":12:3)" RETURN_R "}"});
    assert_int_equal(vec_last(body->nodes)->op, OP_MULTIPLY);
    assert_string_equal(vec_last(body->nodes)->location.file, "model.py");
    assert_int_equal(vec_last(body->nodes)->location.line, 12);
}

/* The slice could follow the chain to its start, one rule inside another. */
static void long_chains_do_not_deepen_the_stack(Arena *arena)
{
    Module *module = module_create(arena, "chain");
    Builder b = {.module = module,
                 .region = module_add_function(module, "main", (Location){0})->body};
    Value *x =
        region_add_parameter(module, b.region, type_tensor(arena, ELEMENT_F32, 1, (int64_t[]){2}));
    Value *chain = x;
    for (int link = 0; link < 5000; link++)
        chain = build_concatenate(&b, (Value *[]){chain, x}, 2, 0);
    vec_push(arena, &b.region->results, build_entry(&b, chain, 0, 1));
    simplify_verified(module, true);
    assert_in_range(module_function(module, "main")->body->nodes.count, 2, 5002);
}

static void *allocate_until_spent(void *user, size_t size, size_t alignment)
{
    int *allocations_left = user;
    return (*allocations_left)-- == 0 ? NULL : allocate_aligned(&system_allocator, size, alignment);
}

static void release_spent(void *user, void *memory)
{
    (void)user;
    deallocate(&system_allocator, memory);
}

/* Folding does without an operation that the evaluator refuses, but must not hide this failure. */
static void running_out_of_memory_while_folding_is_reported(Arena *arena)
{
    SimplifyCase test = {.signature = "() -> <4xf32>",
                         .body = "%k = $constant dense<[1.0, 2.0, 3.0, 4.0]> : <4xf32>"
                                 "%n = $negate %k : <4xf32> %r = $add %n, %k : <4xf32>" RETURN_R};
    for (int allowed = 0;; allowed++) {
        int left = allowed;
        Allocator allocator = {allocate_until_spent, release_spent, &left};
        SimplifyOptions options = {&allocator, &target_with_fma, true};
        Error error;
        Status status = simplify_module(read_simplify_case(arena, &test), &options, &error);
        assert_int_equal(status, left < 0 ? ERR_NO_MEMORY : OK);
        if (status == OK) {
            assert_int_not_equal(allowed, 0);
            return;
        }
    }
}

static void tuples_in_mains_signature_are_kept(Arena *arena)
{
    SimplifyCase test = {.signature = "(%t: " PAIR ") -> " PAIR,
                         .body = "%a = $get_tuple_element %t[1] : (" PAIR ") -> <4xf32>"
                                 "%r = $tuple %a, %a : " PAIR " return %r : " PAIR};
    Module *module = read_simplify_case(arena, &test);
    simplify_verified(module, true);
    assert_string_equal(outline_of(module), "get_tuple_element tuple");
}

#define PRODUCTS "%p = $multiply %x, %y : <4xf32> %q = $multiply %y, %y : <4xf32>"

static void sole_products_are_contracted(Arena *arena)
{
    static const SimplifyCase cases[] = {
        {BINARY, PRODUCTS "%r = $add %x, %p : <4xf32>" RETURN_R, "fma", .contracts = true},
        {BINARY, PRODUCTS "%r = $subtract %p, %x : <4xf32>" RETURN_R, "negate fma",
         .contracts = true},
        {BINARY, PRODUCTS "%r = $subtract %x, %p : <4xf32>" RETURN_R, "negate fma",
         .contracts = true},
        {BINARY, PRODUCTS "%r = $add %p, %q : <4xf32>" RETURN_R, "multiply fma", .contracts = true},
        {BINARY, PRODUCTS "%r = $subtract %p, %q : <4xf32>" RETURN_R, "multiply multiply subtract",
         .contracts = true},
        {BINARY, PRODUCTS "%s = $add %p, %x : <4xf32> %r = $maximum %s, %p : <4xf32>" RETURN_R,
         "multiply add maximum", .contracts = true},
        {"(%x: <4xf16>) -> <4xf16>",
         "%p = $multiply %x, %x : <4xf16> %r = $add %p, %x : <4xf16> return %r : <4xf16>",
         "multiply add", .contracts = true},
        {BINARY,
         PRODUCTS LOOP ("<4xf32>", "%x", "%y",
                        "%s = $add %a, %p : <4xf32> $return %next, %s, %b") "return %w#1 : <4xf32>",
         "multiply while{compare}{add add}", .contracts = true},
    };
    assert_simplify_cases(arena, cases, COUNT_OF(cases));
    Module *module = read_simplify_case(arena, &cases[0]);
    simplify_verified(module, true);
    contract_multiply_add(module, &(Target){.isa = ISA_SSE2});
    assert_string_equal(outline_of(module), "multiply add");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(calls_and_tuples_disappear),
        arena_test(barriers_keep_recomputation_apart),
        arena_test(effects_stay_in_order_and_unmerged),
        arena_test(a_loop_with_an_effect_survives_unused),
        arena_test(loops_carry_only_what_changes_and_is_needed),
        arena_test(large_invariants_stay_inside_loops),
        arena_test(cases_are_resolved_where_they_can_be),
        arena_test(reducers_own_their_constants),
        arena_test(locations_survive_inlining_and_rewriting),

        arena_test(long_chains_do_not_deepen_the_stack),
        arena_test(running_out_of_memory_while_folding_is_reported),
        arena_test(tuples_in_mains_signature_are_kept),
        arena_test(sole_products_are_contracted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
