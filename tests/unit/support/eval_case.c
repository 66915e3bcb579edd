#include "support/eval_case.h"

#include "read/read.h"
#include "support/unit.h"

#include <math.h>
#include <string.h>

Module *read_verified(Arena *arena, const char *text)
{
    Module *module;
    Error error;
    if (read_module(arena, "test.mlir", text, strlen(text), &module, &error) != OK)
        fail_msg("%s\n%s", error.message, text);
    return module;
}

typedef struct Constants {
    int count;
    const char *definitions, *names, *types;
} Constants;

static Constants constants_of(Arena *arena, const char *prefix, const char *const *tensors)
{
    Text definitions = {.arena = arena}, names = {.arena = arena}, types = {.arena = arena};
    int at = 0;
    for (; at < MOST_CASE_TENSORS && tensors[at]; at++) {
        int length = (int)strcspn(tensors[at], " ");
        text_printf(&definitions, "%%%s%d = stablehlo.constant dense<%s> : tensor<%.*s>\n", prefix,
                    at, tensors[at] + length, length, tensors[at]);
        text_printf(&names, "%s%%%s%d", at ? ", " : "", prefix, at);
        text_printf(&types, "%stensor<%.*s>", at ? ", " : "", length, tensors[at]);
    }
    return (Constants){at, text_string(&definitions), text_string(&names), text_string(&types)};
}

/* @main runs the operation, and @expected returns the right answers. */
static const char *program_of(Arena *arena, const EvalCase *test)
{
    Constants operands = constants_of(arena, "a", test->operands);
    Constants results = constants_of(arena, "r", test->results);
    return arena_printf(arena,
                        "func.func @main() -> (%s) {\n%s%s = \"%s%s\"(%s) %s : (%s) -> (%s)\n"
                        "return %s : %s\n}\n"
                        "func.func @expected() -> (%s) {\n%sreturn %s : %s\n}\n",
                        results.types, operands.definitions, results.names,
                        strchr(test->op, '.') ? "" : "stablehlo.", test->op, operands.names,
                        test->details ? test->details : "", operands.types, results.types,
                        results.names, results.types, results.types, results.definitions,
                        results.names, results.types);
}

static void assert_result(const char *program, double tolerance, const Literal *expected,
                          const char *actual)
{
    Element element = expected->type.element;
    Element part = element == ELEMENT_C64    ? ELEMENT_F32
                   : element == ELEMENT_C128 ? ELEMENT_F64
                                             : element;
    int size = element_bytes(part), parts = element_bytes(element) / size;
    for (int64_t at = 0; at < type_count(expected->type) * parts; at++) {
        const char *got = actual + at * size;
        const char *wanted = (const char *)literal_at(expected, at / parts) + at % parts * size;
        if (memcmp(got, wanted, (size_t)size) == 0)
            continue;
        bool is_float = element_is(part, CLASS_FLOAT);
        double x = is_float ? load_float(part, got) : (double)load_integer(part, got);
        double y = is_float ? load_float(part, wanted) : (double)load_integer(part, wanted);
        if (!(isnan(x) && isnan(y)) && !(fabs(x - y) < tolerance))
            fail_msg("value %d is %.17g, not %.17g, in\n%s", (int)at, x, y, program);
    }
}

static void assert_case(Arena *arena, const EvalCase *test)
{
    const char *program = program_of(arena, test);
    Module *module = read_verified(arena, program);
    Values expected = module_function(module, "expected")->body->results;
    char *results[MOST_CASE_TENSORS] = {0};
    FOR_EACH (value, expected)
        results[value_at] = NEW_ARRAY(arena, char, type_bytes(value->type));
    Error error = {0};
    Status status = eval_function(&(EvalOptions){.allocator = &system_allocator}, module,
                                  module_function(module, "main"), NULL, (void **)results, &error);
    if (test->refusal ? status == OK || !strstr(error.message, test->refusal) : status != OK)
        fail_msg("status %d, \"%s\", from\n%s", status, error.message, program);
    for (int at = 0; at < expected.count && !test->refusal; at++)
        assert_result(program, test->tolerance, value_literal(expected.items[at]), results[at]);
}

void assert_eval_cases(Arena *arena, const EvalCase *cases, int count)
{
    for (int at = 0; at < count; at++)
        assert_case(arena, &cases[at]);
}
