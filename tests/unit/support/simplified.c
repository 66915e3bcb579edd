#include "support/simplified.h"

#include "base/hash.h"
#include "ir/build.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "support/eval_case.h"
#include "support/unit.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { SEED_COUNT = 8 };

const Target target_with_fma = {
    .isa = ISA_AVX2, .vector_bytes = 32, .vector_registers = 16, .has_fma = true};

Module *read_simplify_case(Arena *arena, const SimplifyCase *test)
{
    const char *brief = arena_printf(arena, "func.func @main%s {\n%s\n}\n%s", test->signature,
                                     test->body, test->functions ? test->functions : "");
    Text text = {.arena = arena};
    for (const char *at = brief; *at; at++) {
        if (*at == '<' && !isalpha((unsigned char)at[-1]))
            text_add(&text, "tensor");
        if (*at == '$')
            text_add(&text, "stablehlo.");
        else
            text_append(&text, at, 1);
    }
    return read_verified(arena, text_string(&text));
}

void simplify_verified(Module *module, bool folds)
{
    Error error;
    SimplifyOptions options = {&system_allocator, &target_with_fma, folds};
    assert_ok(simplify_module(module, &options, &error), error);
    assert_ok(verify_module(module, &error), error);
}

static void outline_region(Text *text, const Region *region)
{
    const char *gap = "";
    FOR_EACH (node, region->nodes) {
        if (node->op == OP_CONSTANT)
            continue;
        text_printf(text, "%s%s", gap, strchr(op_name(node->op), '.') + 1);
        gap = " ";
        FOR_EACH (inner, node->regions) {
            text_add(text, "{");
            outline_region(text, inner);
            text_add(text, "}");
        }
    }
}

const char *outline_of(const Module *module)
{
    Text text = {.arena = module->arena};
    outline_region(&text, module_function(module, "main")->body);
    return text_string(&text);
}

/* A complex array is treated as twice as many reals. */
static int64_t part_count(Type type)
{
    return type_count(type) * (element_is(type.element, CLASS_COMPLEX) ? 2 : 1);
}

static void *seeded_array(Arena *arena, Type type, uint64_t seed, bool has_specials)
{
    static const double specials[] = {NAN, INFINITY, -INFINITY, -0.0, -0.0, 0.0};
    Element element = element_part(type.element);
    char *data = arena_alloc(arena, (size_t)type_bytes(type), 1);
    for (int64_t at = 0; at < part_count(type); at++) {
        uint64_t draw = hash_word(seed, (uint64_t)at) >> 32;
        int number = (int)(draw % 9) - 2;
        char *target = data + at * element_bytes(element);
        if (!element_is(element, CLASS_FLOAT))
            store_integer(element, target, number);
        else if (has_specials && draw / 9 % 3 == 0)
            store_float(element, target, specials[draw / 27 % COUNT_OF(specials)]);
        else
            store_float(element, target, number);
    }
    return data;
}

void **run_seeded(const Module *module, uint64_t seed)
{
    Arena *arena = module->arena;
    const Function *entry = module_function(module, "main");
    const void **arguments = NEW_ARRAY(arena, const void *, entry->body->parameters.count);
    void **results = NEW_ARRAY(arena, void *, entry->body->results.count);
    FOR_EACH (value, entry->body->parameters)
        arguments[value_at] =
            seeded_array(arena, value->type, hash_word(hash_word(0, seed), value_at), seed % 2);
    FOR_EACH (value, entry->body->results)
        results[value_at] = arena_alloc(arena, (size_t)type_bytes(value->type), 1);
    Error error;
    EvalOptions options = {.allocator = &system_allocator};
    assert_ok(eval_function(&options, module, entry, arguments, results, &error), error);
    return results;
}

static const char *text_of(const Module *module)
{
    Text text = {.arena = module->arena};
    print_module(&text, module, (PrintOptions){0});
    return text_string(&text);
}

static bool agrees(Element element, const void *expected, const void *actual, double tolerance)
{
    if (load_bits(element, expected) == load_bits(element, actual))
        return true;
    if (!element_is(element, CLASS_FLOAT))
        return false;
    double a = load_float(element, expected), b = load_float(element, actual);
    return (isnan(a) && isnan(b)) ||
           (tolerance > 0 && isfinite(a) && fabs(a - b) <= tolerance * fmax(fabs(a), 1));
}

void assert_same_results(const Module *module, void **expected, void **actual, double tolerance)
{
    FOR_EACH (value, module_function(module, "main")->body->results) {
        Element element = element_part(value->type.element);
        for (int64_t at = 0; at < part_count(value->type); at++) {
            const char *a = (const char *)expected[value_at] + at * element_bytes(element);
            const char *b = (const char *)actual[value_at] + at * element_bytes(element);
            if (!agrees(element, a, b, tolerance))
                fail_msg("entry %d of result %d has the bits %llx, not %llx, in\n%s", (int)at,
                         value_at, (unsigned long long)load_bits(element, b),
                         (unsigned long long)load_bits(element, a), text_of(module));
        }
    }
}

void assert_simplify_cases(Arena *arena, const SimplifyCase *cases, int count)
{
    for (const SimplifyCase *test = cases; test < cases + count; test++) {
        const Module *original = read_simplify_case(arena, test);
        Module *module = read_simplify_case(arena, test);
        simplify_verified(module, test->folds);
        if (test->contracts) {
            Error error;
            contract_multiply_add(module, &target_with_fma);
            assert_ok(verify_module(module, &error), error);
        }
        if (test->outline && strcmp(outline_of(module), test->outline) != 0)
            fail_msg("case %d left `%s`, not `%s`", (int)(test - cases), outline_of(module),
                     test->outline);
        for (uint64_t seed = 0; seed < SEED_COUNT; seed++)
            assert_same_results(module, run_seeded(original, seed), run_seeded(module, seed),
                                test->tolerance);
    }
}
