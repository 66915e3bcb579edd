/* Programs that are very long, wide, deep or large either compile or are refused, on a small stack
 * and under a cap on memory and time. PLAIT_CHAIN_LENGTH sets the length of the long ones,
 * PLAIT_CHAIN picks some by name, and PLAIT_CHAIN_GPU has them compiled for OpenCL too. */
#include "backend/opencl/discover.h"
#include "eval/eval.h"
#include "ir/verify.h"
#include "read/read.h"
#include "support/trials/trial.h"
#include "support/unit.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>

enum { DEFAULT_LENGTH = 15000, DEEP = 2000, MEBIBYTE = 1 << 20 };

typedef struct Attempt {
    const char *name, *text;
    Engine engine;
    bool is_for_gpu;
    const char *refusal; /* words of the error that is expected, or NULL for none */
    int64_t mebibytes, seconds;
    int64_t held, peak;
    Arena *arena;
    Error error;
} Attempt;

static void *allocate_within_cap(void *user, size_t size, size_t alignment)
{
    Attempt *attempt = user;
    if (size > (size_t)(attempt->mebibytes * MEBIBYTE - attempt->held))
        return NULL;
    void *memory = allocate_aligned(&system_allocator, size, alignment);
    attempt->held += (int64_t)malloc_usable_size(memory);
    attempt->peak = attempt->held > attempt->peak ? attempt->held : attempt->peak;
    return memory;
}

static void release_within_cap(void *user, void *memory)
{
    ((Attempt *)user)->held -= (int64_t)malloc_usable_size(memory);
    deallocate(&system_allocator, memory);
}

static void **zeros_for(Arena *arena, Values values)
{
    void **arrays = NEW_ARRAY(arena, void *, values.count);
    FOR_EACH (value, values)
        arrays[value_at] = NEW_ARRAY(arena, char, type_bytes(value->type));
    return arrays;
}

/* The reference engine's work is all in the run. */
static Status read_and_compile(void *context)
{
    static const Target cpu = {ISA_AVX2, 32, 16, true, 32 << 10, 512 << 10, 32 << 20, {0}};
    Attempt *attempt = context;
    Allocator allocator = {allocate_within_cap, release_within_cap, attempt};
    CompileOptions options = {&allocator, attempt->is_for_gpu ? typical_opencl_target : cpu,
                              .engine = attempt->engine};
    Module *module;
    const Program *program;
    TRY(read_module(attempt->arena, attempt->name, attempt->text, strlen(attempt->text), &module,
                    &attempt->error));
    TRY(compile_module(module, &options, &program, &attempt->error));
    if (attempt->engine != ENGINE_REFERENCE || program_device_count(program) > 1)
        return OK;
    const Function *entry = module_function(module, "main");
    return eval_function(&(EvalOptions){.allocator = &allocator}, module, entry,
                         (const void *const *)zeros_for(attempt->arena, entry->body->parameters),
                         zeros_for(attempt->arena, entry->body->results), &attempt->error);
}

static void *attempt_on_thread(void *context)
{
    Attempt *attempt = context;
    Allocator allocator = {allocate_within_cap, release_within_cap, attempt};
    attempt->arena = arena_create(&allocator);
    attempt->error.status = arena_guard(attempt->arena, &attempt->error, read_and_compile, attempt);
    arena_destroy(attempt->arena);
    return NULL;
}

static void attempt_in_child(void *context)
{
    Attempt *attempt = context;
    /* The sanitizers make frames larger and everything slower. */
    int slack = has_sanitizers() ? 4 : 1;
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = attempt->seconds * slack}, NULL);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)slack * MEBIBYTE);
    if (pthread_create(&thread, &attributes, attempt_on_thread, attempt) != 0)
        abort();
    pthread_join(thread, NULL);
    const char *message = attempt->error.status == OK ? "done" : attempt->error.message;
    bool is_expected =
        attempt->refusal ? strstr(message, attempt->refusal) != NULL : attempt->error.status == OK;
    if (!is_expected || getenv("PLAIT_CHAIN_LENGTH"))
        printf("%-14s engine %d%s: %6.2f s, %5d MiB, %s\n", attempt->name, attempt->engine,
               attempt->is_for_gpu ? ", GPU" : ", CPU", (double)clock() / CLOCKS_PER_SEC,
               (int)(attempt->peak / MEBIBYTE), message);
    if (!is_expected)
        exit(1);
}

static bool goes_as_expected(Attempt attempt)
{
    int status = status_of_child(attempt_in_child, &attempt);
    if (status != 0)
        print_error("%s, with engine %d, ended with status 0x%x\n", attempt.name, attempt.engine,
                    status);
    return status == 0;
}

/* In these, T is a type, # is the number of a link, and ^ is that of the one before. */
static void add_numbered(Text *text, const char *pattern, int number)
{
    for (const char *at = pattern; *at; at++) {
        int length = (int)strcspn(at, "#^T$");
        text_append(text, at, (size_t)length);
        at += length;
        if (!*at)
            break;
        if (*at == 'T' || *at == '$')
            text_add(text, *at == 'T' ? "tensor<8x8xi32>" : "stablehlo.");
        else
            text_printf(text, "%d", number - (*at == '^'));
    }
    text_add(text, "\n");
}

typedef struct Chain {
    const char *name;
    int operations; /* in a link */
    bool is_sharded;
    bool is_slow; /* a kernel for each link */
    const char *link, *function;
} Chain;

static const Chain chains[] = {
    {"arithmetic", 2, .link = "%a# = $multiply %v^, %v^ : T  %v# = $add %a#, %v0 : T"},
    {"views", 3,
     .link = "%a# = $reshape %v^ : (T) -> tensor<4x16xi32>"
             "%b# = $transpose %a#, dims = [1, 0] : (tensor<4x16xi32>) -> tensor<16x4xi32>"
             "%v# = $reshape %b# : (tensor<16x4xi32>) -> T"},
    {"shifts", 2,
     .link = "%a# = $slice %v^ [1:8, 0:8] : (T) -> tensor<7x8xi32>"
             "%v# = $pad %a#, %i, low = [0, 0], high = [1, 0], interior = [0, 0] : "
             "(tensor<7x8xi32>, tensor<i32>) -> T"},
    {"stencils", 2, .is_slow = true,
     .link = "%a# = $reverse %v^, dims = [0] : T  %v# = $add %a#, %v^ : T"},
    {"reductions", 4, .is_slow = true,
     .link = "%a# = $reduce(%v^ init: %i) applies $maximum across dimensions = [1] : (T, "
             "tensor<i32>) -> tensor<8xi32>"
             "%b# = $broadcast_in_dim %a#, dims = [0] : (tensor<8xi32>) -> T  %v# = $subtract %v^, "
             "%b# : T"},
    {"products", 1,
     .link = "%v# = $dot_general %v^, %v0, contracting_dims = [1] x [0] : (T, T) -> T"},
    {"updates", 2, .is_slow = true,
     .link = "%a# = $dynamic_slice %v^, %i, %i, sizes = [1, 8] : (T, tensor<i32>, tensor<i32>) -> "
             "tensor<1x8xi32>"
             "%v# = $dynamic_update_slice %v^, %a#, %j, %i : (T, tensor<1x8xi32>, tensor<i32>, "
             "tensor<i32>) -> T"},
    {"indices", 3,
     .link = "%a# = $slice %v^ [0:1, 0:1] : (T) -> tensor<1x1xi32>  %b# = $reshape %a# : "
             "(tensor<1x1xi32>) -> tensor<i32>"
             "%v# = $dynamic_slice %wide, %b#, %i, sizes = [8, 8] : (tensor<64x8xi32>, "
             "tensor<i32>, tensor<i32>) -> T"},
    {"siblings", 3,
     .link = "%a# = $constant dense<#> : T  %b# = $xor %v0, %a# : T  %v# = $add %v^, %b# : T"},
    {"barriers", 1, .link = "%v# = $optimization_barrier %v^ : T"},
    {"tuples", 2,
     .link = "%a# = $tuple %v^, %i : tuple<T, tensor<i32>>  %v# = $get_tuple_element %a#[0] : "
             "(tuple<T, tensor<i32>>) -> T"},
    {"branches", 2, .is_slow = true,
     .link = "%v# = \"$case\"(%i) ({ $return %v^ : T }, { %a = $negate %v^ : T $return %a : T }) : "
             "(tensor<i32>) -> T"},
    {"loops", 4, .is_slow = true,
     .link = "%n#, %v# = $while(%k = %i, %x = %v^) : tensor<i32>, T"
             " cond { %c = $compare GE, %k, %j : (tensor<i32>, tensor<i32>) -> tensor<i1> $return "
             "%c : tensor<i1> }"
             " do { %a = $not %k : tensor<i32>  %b = $add %x, %v0 : T  $return %a, %b : "
             "tensor<i32>, T }"},
    {"functions", 2, .link = "%v# = call @f#(%v^) : (T) -> T",
     .function = "func.func private @f#(%x: T) -> T { %y = $popcnt %x : T  return %y : T }"},
    {"shardings", 2, .is_slow = true,
     .link = "%a# = $transpose %v^, dims = [1, 0] : (T) -> T  %v# = sdy.sharding_constraint %a# "
             "<@mesh, [{\"x\"}, {}]> : T",
     .is_sharded = true},
    {"propagation", 1, .link = "%v# = $add %v^, %v0 : T", .is_sharded = true},
};

static const char *chain_text(Arena *arena, const Chain *chain, int length)
{
    Text text = {.arena = arena};
    int links = length / chain->operations;
    text_printf(
        &text,
        "module attributes {mhlo.num_partitions = %d : i32} { sdy.mesh @mesh = <[\"x\"=2]>\n",
        1 + chain->is_sharded);
    add_numbered(&text, "func.func @main(%v0: T", 0);
    text_add(&text,
             chain->is_sharded ? "{sdy.sharding = #sdy.sharding<@mesh, [{\"x\"}, {}]>}" : "");
    add_numbered(&text, ", %wide: tensor<64x8xi32>, %i: tensor<i32>, %j: tensor<i32>) -> T {", 0);
    for (int link = 1; link <= links; link++)
        add_numbered(&text, chain->link, link);
    add_numbered(&text, "return %v# : T }", links);
    for (int link = 1; chain->function && link <= links; link++)
        add_numbered(&text, chain->function, link);
    text_add(&text, "}");
    return text_string(&text);
}

static bool is_chosen(const char *name)
{
    const char *chosen = getenv("PLAIT_CHAIN");
    return !chosen || strstr(chosen, name);
}

/* The caps grow in step with the program, so work that grows faster meets them. */
static int count_failures(const char *name, const char *text, int length)
{
    Attempt attempt = {name, text, .mebibytes = 128 + length / 64, .seconds = 10 + length / 2000};
    int failures = 0;
    for (int variant = 0; variant < (getenv("PLAIT_CHAIN_GPU") ? 3 : 2); variant++) {
        attempt.engine = variant ? ENGINE_AUTO : ENGINE_REFERENCE;
        attempt.is_for_gpu = variant == 2;
        failures += !goes_as_expected(attempt);
    }
    return failures;
}

static int chain_length(bool is_slow)
{
    return (int)random_setting("PLAIT_CHAIN_LENGTH",
                               DEFAULT_LENGTH / (is_slow ? 30 : 1) / (has_sanitizers() ? 30 : 1));
}

static void long_chains_compile(Arena *arena)
{
    int failures = 0;
    for (int at = 0; at < COUNT_OF(chains); at++) {
        Arena *scratch = arena_child(arena);
        int length = chain_length(chains[at].is_slow);
        if (is_chosen(chains[at].name))
            failures +=
                count_failures(chains[at].name, chain_text(scratch, &chains[at], length), length);
        arena_destroy(scratch);
    }
    assert_int_equal(failures, 0);
}

static void add_list(Text *text, const char *pattern, int count)
{
    for (int number = 1; number <= count; number++) {
        text_add(text, number > 1 ? ", " : "");
        add_numbered(text, pattern, number);
    }
}

/* As many arguments and results, as an optimizer's step has, and then as many operands. */
static void wide_programs_compile(Arena *arena)
{
    int count = chain_length(true), failures = 0;
    for (int joins = 0; joins < 2; joins++) {
        Text text = {.arena = arena}, types = {.arena = arena}, names = {.arena = arena};
        add_list(&types, "T", count);
        add_list(&names, "%v#", count);
        const char *whole = arena_printf(arena, "tensor<%dx8xi32>", 8 * count);
        text_add(&text, "func.func @main(");
        add_list(&text, "%x#: T {jax.buffer_donor = true}", count);
        text_printf(&text, ") -> (%s) {\n", joins ? whole : text_string(&types));
        for (int number = 1; number <= count; number++)
            add_numbered(&text, "%v# = $negate %x# : T", number);
        if (joins)
            text_printf(
                &text, "%%all = stablehlo.concatenate %s, dim = 0 : (%s) -> %s return %%all : %s }",
                text_string(&names), text_string(&types), whole, whole);
        else
            text_printf(&text, "return %s : %s }", text_string(&names), text_string(&types));
        const char *name = joins ? "operands" : "results";
        failures += is_chosen(name) ? count_failures(name, text_string(&text), 3 * count) : 0;
    }
    assert_int_equal(failures, 0);
}

/* Function 0 does `work`, and each other calls the one before it. */
static const char *nested_calls(Arena *arena, const char *work, const char *calls, int levels)
{
    Text text = {.arena = arena};
    for (int level = 0; level <= levels; level++) {
        add_numbered(&text,
                     level < levels ? "func.func private @f#(%x: T) -> T {"
                                    : "func.func @main(%x: T) -> T {",
                     level);
        add_numbered(&text, level ? calls : work, level);
        add_numbered(&text, "return %y : T }", level);
    }
    return text_string(&text);
}

#define NEGATES "%y = $negate %x : T"
#define CALLS_TWICE "%a = call @f^(%x) : (T) -> T  %y = call @f^(%a) : (T) -> T"

static void assert_outcome(const char *text, Engine engine, const char *refusal)
{
    assert_true(goes_as_expected(
        (Attempt){"limit", text, engine, .refusal = refusal, .mebibytes = 64, .seconds = 10}));
}

static void calls_may_nest_to_any_depth(Arena *arena)
{
    const char *text = nested_calls(arena, NEGATES, "%y = call @f^(%x) : (T) -> T", DEEP);
    assert_outcome(text, ENGINE_AUTO, NULL);
    assert_outcome(text, ENGINE_REFERENCE, "512");
}

static void regions_may_nest_to_the_limit(Arena *arena)
{
    const char *calls = "%i = $popcnt %x : T  %j = $slice %i [0:1, 0:1] : (T) -> tensor<1x1xi32>  "
                        "%k = $reshape %j : (tensor<1x1xi32>) -> tensor<i32>"
                        "%y = \"$case\"(%k) ({ %a = func.call @f^(%x) : (T) -> T $return %a : T }, "
                        "{ $return %x : T }) : (tensor<i32>) -> T";
    assert_outcome(nested_calls(arena, NEGATES, calls, MAX_NESTING - 1), ENGINE_AUTO, NULL);
    assert_outcome(nested_calls(arena, NEGATES, calls, MAX_NESTING - 1), ENGINE_REFERENCE, NULL);
    assert_outcome(nested_calls(arena, NEGATES, calls, 2 * MAX_NESTING), ENGINE_AUTO,
                   "would nest more than 128 deep");
    assert_outcome(nested_calls(arena, NEGATES, calls, DEEP), ENGINE_REFERENCE, "512");
}

static void calls_that_double_are_refused(Arena *arena)
{
    for (Engine engine = ENGINE_AUTO; engine <= ENGINE_REFERENCE; engine++)
        assert_outcome(
            nested_calls(arena, NEGATES, CALLS_TWICE, 100), engine,
            "function @f19: with its calls inlined, it has more than 1048576 operations");
    Text work = {.arena = arena};
    text_add(&work, "%y, %others:999 = $optimization_barrier ");
    add_list(&work, "%x", 1000);
    text_add(&work, " : ");
    add_list(&work, "T", 1000);
    assert_outcome(nested_calls(arena, text_string(&work), CALLS_TWICE, 15), ENGINE_AUTO,
                   "more than 8388608 operands and results");
}

static void aliases_cannot_expand_without_bound(Arena *arena)
{
    Text text = {.arena = arena};
    text_add(&text, "#big = dense<[");
    add_list(&text, "#", 2000);
    text_add(&text, "]> : tensor<2000xi64>\nfunc.func @main() {\n");
    for (int use = 0; use < 1000; use++)
        text_printf(&text,
                    "%%v%d = \"stablehlo.constant\"() {value = #big} : () -> tensor<2000xi64>\n",
                    use);
    text_add(&text, "return }");
    assert_outcome(text_string(&text), ENGINE_AUTO, "aliases expand the text more than 64 times");
}

/* Folding must not expand them, nor may anything else take time by the element. */
static void huge_tensors_cost_nothing_to_compile(Arena *arena)
{
    static const char *const uses[] = {
        "%y = $reverse %x, dims = [0] : H  %z = $multiply %y, %y : H",
        "%y = $iota dim = 1 : H  %z = $add %x, %y : H",
        "%y = $transpose %h, dims = [1, 0] : (H) -> H  %z = $add %x, %y : H",
        "%z = $dot_general %x, %h, contracting_dims = [1] x [0] : (H, H) -> H",
        ("%i = $constant dense<0.0> : tensor<f32>  %y = $reduce(%x init: %i) applies $add across "
         "dimensions = [0, 1] : (H, tensor<f32>) -> tensor<f32>"
         "%z = $broadcast_in_dim %y, dims = [] : (tensor<f32>) -> H"),
        "%z, %k = chlo.top_k(%h, k = 8388608) : H -> (H, tensor<8388608x8388608xi32>)",
    };
    for (int at = 0; at < COUNT_OF(uses); at++) {
        Text text = {.arena = arena};
        const char *body = arena_printf(
            arena,
            "func.func @main(%%h: H) -> H { %%x = $constant dense<1.5> : H %s return %%z : H }",
            uses[at]);
        for (const char *next = body; *next; next++)
            text_add(&text, *next == 'H'   ? "tensor<8388608x8388608xf32>"
                            : *next == '$' ? "stablehlo."
                                           : (char[]){*next, 0});
        assert_outcome(text_string(&text), ENGINE_AUTO, NULL);
    }
    assert_outcome("func.func @main(%x: tensor<16777216x16777217xi1>) { return }", ENGINE_AUTO,
                   "elements");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(long_chains_compile),
        arena_test(wide_programs_compile),
        arena_test(calls_may_nest_to_any_depth),
        arena_test(regions_may_nest_to_the_limit),
        arena_test(calls_that_double_are_refused),
        arena_test(aliases_cannot_expand_without_bound),
        arena_test(huge_tensors_cost_nothing_to_compile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
