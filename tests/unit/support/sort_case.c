#include "support/sort_case.h"

#include "base/hash.h"
#include "support/eval_case.h"
#include "support/runtime_rig.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef VEC(const char *) Words;

static Words split(Arena *arena, const char *text, const char *separators)
{
    Words words = {0};
    char *rest = NULL, *copy = arena_printf(arena, "%s", text);
    for (char *word; (word = strtok_r(copy, separators, &rest)); copy = NULL)
        vec_push(arena, &words, word);
    return words;
}

static void add_item(Text *list, const char *item)
{
    text_printf(list, "%s%s", list->length ? ", " : "", item);
}

static void print_line(Text *text, Words words)
{
    const char *name = words.items[0], *op = words.items[1], *element = vec_last(words);
    Text operands = {.arena = text->arena};
    for (int at = 2; at < words.count - 1; at++)
        add_item(&operands, arena_printf(text->arena, "%%%s", words.items[at]));
    text_printf(text, "%%%s = stablehlo.", name);
    if (*op < 'a')
        text_printf(text, "compare %.2s, %s%s : (tensor<%s>, tensor<%s>) -> tensor<i1>\n", op,
                    text_string(&operands), op[2] ? ", TOTALORDER" : "", element, element);
    else
        text_printf(text, "%s %s : tensor<%s>\n", op, text_string(&operands), element);
}

static const char *comparator_text(Arena *arena, Words elements, const char *comparator)
{
    Text text = {.arena = arena};
    FOR_EACH (element, elements)
        add_item(&text, arena_printf(arena, "%%a%d: tensor<%s>, %%b%d: tensor<%s>", element_at,
                                     element, element_at, element));
    text_add(&text, "):\n");
    Words lines = split(arena, comparator, ";");
    FOR_EACH (line, lines)
        print_line(&text, split(arena, line, " "));
    return arena_printf(arena, "({^bb0(%sstablehlo.return %%%s : tensor<i1>})", text_string(&text),
                        split(arena, vec_last(lines), " ").items[0]);
}

typedef struct Signature {
    Text parameters, names, types;
} Signature;

static Signature signature_in(Arena *arena)
{
    return (Signature){{.arena = arena}, {.arena = arena}, {.arena = arena}};
}

static void add_value(Signature *signature, const char *name, const char *shape,
                      const char *element)
{
    Arena *arena = signature->names.arena;
    const char *type = arena_printf(arena, "tensor<%s%s>", shape, element);
    add_item(&signature->parameters, arena_printf(arena, "%s: %s", name, type));
    add_item(&signature->names, name);
    add_item(&signature->types, type);
}

typedef struct Draft {
    Arena *arena;
    Signature arguments, results;
    Text body, functions;
} Draft;

/* The sort of the case's arguments, named `%s<number>`. */
static void print_sort(Draft *draft, Text *text, int number, Words elements, const char *shape,
                       const char *comparator)
{
    Arena *arena = draft->arena;
    Signature operands = signature_in(arena);
    FOR_EACH (element, elements) {
        const char *name = arena_printf(arena, "%%x%d_%d", number, element_at);
        add_value(&operands, name, shape, element);
        add_value(&draft->arguments, name, shape, element);
    }
    add_value(&operands, arena_printf(arena, "%%i%d", number), shape, "i32");
    vec_push(arena, &elements, "i32");
    const char *types = text_string(&operands.types);
    text_printf(text, "%%i%d = stablehlo.iota dim = 1 : tensor<%si32>\n", number, shape);
    text_printf(text, "%%s%d:%d = \"stablehlo.sort\"(%s) %s {dimension = 1 : i64} : (%s) -> (%s)\n",
                number, elements.count, text_string(&operands.names),
                comparator_text(arena, elements, comparator), types, types);
}

/* With the decomposition that JAX sends, which is what the evaluator then runs. */
static void add_top_k(Draft *draft, int number, SortCase test)
{
    Arena *arena = draft->arena;
    const char *element = test.elements, *elements[] = {element, "i32"};
    const char *shape = arena_printf(arena, "%" PRId64 "x%" PRId64 "x", test.outer, test.length);
    const char *kept = arena_printf(arena, "%" PRId64 "x%" PRId64 "x", test.outer, test.k);
    const char *types = arena_printf(arena, "tensor<%s%s>, tensor<%si32>", kept, element, kept);
    bool is_float = strchr(element, 'f');
    Text *text = &draft->functions;
    text_printf(text, "func.func private @top%d(%%x%d_0: tensor<%s%s>) -> (%s) {\n", number, number,
                shape, element, types);
    print_sort(draft, text, number, split(arena, element, " "), shape,
               arena_printf(arena, "c GT%s a0 b0 %s", is_float ? "!" : "", element));
    for (int at = 0; at < 2; at++) {
        text_printf(text,
                    "%%k%d = stablehlo.slice %%s%d#%d [0:%" PRId64 ", 0:%" PRId64
                    "] : (tensor<%s%s>) -> tensor<%s%s>\n",
                    at, number, at, test.outer, test.k, shape, elements[at], kept, elements[at]);
        add_value(&draft->results, arena_printf(arena, "%%s%d#%d", number, at), kept, elements[at]);
    }
    text_printf(text, "return %%k0, %%k1 : %s }\n", types);
    text_printf(&draft->body,
                "%%s%d:2 = stablehlo.composite \"chlo.top_k\" %%x%d_0 {composite_attributes = {k = "
                "%" PRId64 " : i64}, decomposition = @top%d} : (tensor<%s%s>) -> (%s)\n",
                number, number, test.k, number, shape, element, types);
}

static void add_sort(Draft *draft, int number, SortCase test)
{
    Arena *arena = draft->arena;
    Words elements = split(arena, test.elements, " ");
    const char *shape = arena_printf(arena, "%" PRId64 "x%" PRId64 "x%" PRId64 "x", test.outer,
                                     test.length, test.inner);
    print_sort(draft, &draft->body, number, elements, shape, test.comparator);
    for (int at = 0; at <= elements.count; at++)
        add_value(&draft->results, arena_printf(arena, "%%s%d#%d", number, at), shape,
                  at < elements.count ? elements.items[at] : "i32");
}

static const char *program_text(Arena *arena, const SortCase *cases, int count)
{
    Draft draft = {
        arena, signature_in(arena), signature_in(arena), {.arena = arena}, {.arena = arena}};
    for (int at = 0; at < count; at++)
        (cases[at].comparator ? add_sort : add_top_k)(&draft, at, cases[at]);
    const char *types = text_string(&draft.results.types);
    return arena_printf(arena, "func.func @main(%s) -> (%s) {\n%sreturn %s : %s }\n%s",
                        text_string(&draft.arguments.parameters), types, text_string(&draft.body),
                        text_string(&draft.results.names), types, text_string(&draft.functions));
}

const Program *plan_sort_case(Arena *arena, const Client *client, SortCase test)
{
    Module *module = read_verified(arena, program_text(arena, &test, 1));
    const Program *program;
    Error error;
    assert_ok(compile_module(module, client_compile_options(client), &program, &error), error);
    return program;
}

static void fill_element(Element element, void *place, Contents contents, uint64_t position,
                         uint64_t random)
{
    static const double specials[] = {0.0, -0.0, NAN, -NAN, INFINITY, -INFINITY, 1, -1};
    int bits = element_bits(element);
    uint64_t pattern = hash_word(1, random), one = 1;
    if (contents == CONTENTS_MIXED && random % 4 == 0 && element_is(element, CLASS_FLOAT)) {
        store_float(element, place, specials[pattern % COUNT_OF(specials)]);
        return;
    }
    if (contents == CONTENTS_MIXED && random % 4 < 2)
        pattern = pattern % 7 - 3 + (pattern >> 63 << (bits - 1));
    else if (contents == CONTENTS_SPARSE)
        pattern &= one | one << (bits - 1);
    else if (contents != CONTENTS_MIXED)
        pattern = contents == CONTENTS_EQUAL ? 5 : position;
    store_bits(element, place, pattern & (UINT64_MAX >> (64 - bits)));
}

static void *make_contents(Arena *arena, Type type, Contents contents, int argument)
{
    char *data = NEW_ARRAY(arena, char, type_bytes(type));
    for (int64_t at = 0; at < type_count(type); at++)
        fill_element(type.element, data + at * element_bytes(type.element), contents, (uint64_t)at,
                     hash_word(hash_word(2, (uint64_t)argument), (uint64_t)at) >> 8);
    return data;
}

static void assert_result(Arena *arena, Buffer *result, const void *expected, int number,
                          Contents contents)
{
    Type type = buffer_type(result);
    void *actual = NEW_ARRAY(arena, char, type_bytes(type));
    Event *done;
    Error error;
    assert_ok(buffer_download(result, actual, &done, &error), error);
    assert_ok(event_wait(done, &error), error);
    event_release(done);
    if (memcmp(actual, expected, (size_t)type_bytes(type)) != 0)
        fail_msg("result %d, a %s, differs on contents %d", number, type_string(arena, type),
                 (int)contents);
    buffer_destroy(result);
}

static void assert_run(Arena *arena, Executable *executable, const Module *module,
                       Contents contents)
{
    const Function *entry = module_function(module, "main");
    Values parameters = entry->body->parameters, outputs = entry->body->results;
    const void **data = NEW_ARRAY(arena, const void *, parameters.count);
    void **expected = NEW_ARRAY(arena, void *, outputs.count);
    Buffer **arguments = NEW_ARRAY(arena, Buffer *, parameters.count);
    Buffer **results = NEW_ARRAY(arena, Buffer *, outputs.count);
    Error error;
    FOR_EACH (parameter, parameters) {
        data[parameter_at] = make_contents(arena, parameter->type, contents, parameter_at);
        assert_ok(buffer_upload(executable_client(executable), 0, parameter->type,
                                data[parameter_at], NULL, &arguments[parameter_at], &error),
                  error);
    }
    FOR_EACH (output, outputs)
        expected[output_at] = NEW_ARRAY(arena, char, type_bytes(output->type));
    EvalOptions options = {.allocator = &system_allocator};
    assert_ok(eval_function(&options, module, entry, data, expected, &error), error);
    assert_ok(executable_run(executable, &(DeviceRun){arguments, results, NULL},
                             (RunOptions){.argument_count = parameters.count}, &error),
              error);
    for (int at = 0; at < outputs.count; at++)
        assert_result(arena, results[at], expected[at], at, contents);
    for (int at = 0; at < parameters.count; at++)
        buffer_destroy(arguments[at]);
}

void assert_sort_cases(Arena *arena, Client *client, const SortCase *cases, int count, int kinds)
{
    for (int at = 0; at < count; at++) {
        if (!cases[at].method)
            continue;
        const Program *program = plan_sort_case(arena, client, cases[at]);
        const char *method = program->kernels.count ? program->kernels.items[0].scheduler : "none";
        if (strcmp(method, cases[at].method) != 0)
            fail_msg("case %d gets %s, not %s", at, method, cases[at].method);
    }
    const char *text = program_text(arena, cases, count);
    Executable *executable;
    Error error;
    assert_ok(executable_compile(client, "sorts", text, strlen(text), (DeviceList){0}, &executable,
                                 &error),
              error);
    assert_int_equal(executable_report(executable)->reference_ops, 0);
    const Module *module = read_verified(arena, text);
    for (int contents = 0; contents < kinds; contents++)
        assert_run(arena, executable, module, (Contents)contents);
    executable_release(executable);
}
