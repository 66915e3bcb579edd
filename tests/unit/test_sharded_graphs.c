/* Random programs, with random shardings put on their values, give what one device gives.
 * PLAIT_RANDOM_FIRST and PLAIT_RANDOM_COUNT choose the seeds. */
#include "base/hash.h"
#include "ir/annotate.h"
#include "ir/print.h"
#include "read/read.h"
#include "support/random_graph.h"
#include "support/sharded_run.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { DEFAULT_COUNT = 120, COMPILED_EVERY = 40, MOST_ELEMENTS = 20000 };

typedef struct Annotator {
    Module *module;
    uint64_t state;
    const int *sizes; /* of the mesh's two axes */
    int rarity;       /* one value in so many gets a constraint */
    PointerMap constrained;
} Annotator;

static int below(Annotator *a, int bound)
{
    a->state = hash_word(a->state, 1);
    return (int)((a->state >> 33) % (uint64_t)bound);
}

static const char *random_sharding(Annotator *a, Type type, bool may_pad)
{
    int uses[] = {below(a, type.rank + 1), below(a, type.rank + 1)}, first = below(a, 2);
    Text text = {.arena = a->module->arena};
    text_add(&text, "<@mesh, [");
    for (int d = 0; d < type.rank; d++) {
        const char *separator = "";
        text_add(&text, d ? ", {" : "{");
        for (int at = first, parts = 1; at < first + 2; at++) {
            if (uses[at % 2] != d || (!may_pad && type.dims[d] % (parts * a->sizes[at % 2])))
                continue;
            parts *= a->sizes[at % 2];
            text_printf(&text, "%s\"%c\"", separator, 'x' + at % 2);
            separator = ", ";
        }
        text_printf(&text, "%s}", below(a, 4) ? "" : *separator ? ", ?" : "?");
    }
    text_add(&text, "]>");
    return text_string(&text);
}

static void use_constrained(const Annotator *a, Values values)
{
    FOR_EACH (value, values)
        if (map_get(&a->constrained, value))
            values.items[value_at] = map_get(&a->constrained, value);
}

static void maybe_constrain(Annotator *a, Builder *b, Values values)
{
    FOR_EACH (value, values)
        if (value->type.rank && value->type.rank <= 8 && !below(a, a->rarity))
            map_set(a->module->arena, &a->constrained, value,
                    build_sharding_constraint(b, value, random_sharding(a, value->type, true)));
}

static void annotate_region(Annotator *a, Region *region)
{
    Region source = *region;
    Builder b = {a->module, .region = region};
    region->nodes = (Region){0}.nodes;
    maybe_constrain(a, &b, region->parameters);
    FOR_EACH (node, source.nodes) {
        use_constrained(a, node->operands);
        FOR_EACH (inner, node->regions)
            annotate_region(a, inner);
        maybe_constrain(a, &b, build_node(&b, node));
    }
    use_constrained(a, region->results);
}

static const char *annotated(Arena *arena, const char *text, uint64_t seed)
{
    static const int meshes[][2] = {{2, 2}, {2, 3}, {1, 2}, {4, 2}, {3, 1}};
    Annotator a = {.state = seed};
    Error error;
    assert_ok(read_module(arena, "test", text, strlen(text), &a.module, &error), error);
    a.sizes = meshes[below(&a, COUNT_OF(meshes))];
    a.rarity = 1 << below(&a, 4);
    module_add_mesh(a.module, "mesh",
                    arena_printf(arena, "<[\"x\"=%d, \"y\"=%d]>", a.sizes[0], a.sizes[1]));
    vec_push(arena, &a.module->attrs,
             (Attr){KEY_OTHER, "mhlo.num_partitions", ATTR_INT, ELEMENT_I32,
                    .integer = (int64_t)a.sizes[0] * a.sizes[1]});
    FOR_EACH (function, a.module->functions)
        annotate_region(&a, function->body);
    Function *entry = module_function(a.module, "main");
    FOR_EACH (parameter, entry->body->parameters)
        if (parameter->type.rank <= 8 && below(&a, 3))
            annotate_sharding(a.module, entry, parameter_at,
                              random_sharding(&a, parameter->type, false));
    Text printed = {.arena = arena};
    print_module(&printed, a.module, (PrintOptions){0});
    return text_string(&printed);
}

static bool is_close(const Tensor *tensor, const char *actual, const char *expected)
{
    Element element = tensor->type.element;
    if (!element_is(element, CLASS_FLOAT))
        return load_bits(element, actual) == load_bits(element, expected);
    return fabs(load_float(element, actual) - load_float(element, expected)) <= tensor->facts.error;
}

static void **results_of(Arena *arena, Client *client, const char *text, void *const *arguments)
{
    Executable *executable = compile_text(client, text);
    void **results = run_whole(arena, executable, arguments);
    executable_release(executable);
    return results;
}

/* Gives false for a program that is too large to be quick. */
static bool check_seed(Arena *arena, uint64_t seed, Client *reference, Client *client)
{
    const RandomGraph *graph = random_graph(arena, seed);
    FOR_EACH (tensor, graph->tensors)
        if (type_count(tensor->type) > MOST_ELEMENTS)
            return false;
    RandomProgram program = random_program(graph);
    void **arguments = NEW_ARRAY(arena, void *, program.arguments.count);
    FOR_EACH (argument, program.arguments)
        arguments[argument_at] = random_contents(arena, graph, argument);
    const char *sharded = annotated(arena, program.text, seed);
    void **expected = results_of(arena, reference, program.text, arguments);
    void **actual = results_of(arena, client, sharded, arguments);
    FOR_EACH (output, graph->outputs) {
        int64_t size = element_bytes(output->type.element);
        for (int64_t at = 0; at < type_count(output->type); at++)
            if (!is_close(output, (char *)actual[output_at] + at * size,
                          (char *)expected[output_at] + at * size)) {
                fputs(sharded, stderr);
                fail_msg("seed %" PRIu64 ": element %" PRId64 " of result %d differs", seed, at,
                         output_at);
            }
    }
    return true;
}

static void sharding_changes_no_result(Arena *arena)
{
    uint64_t first = number_from_environment("PLAIT_RANDOM_FIRST", 1), checked = 0;
    uint64_t count = number_from_environment("PLAIT_RANDOM_COUNT", DEFAULT_COUNT);
    Client *evaluates = open_client((ClientOptions){.devices = "cpu:8", .engine = "reference"});
    Client *compiles = open_client((ClientOptions){.devices = "cpu:8", .engine = "compiled"});
    for (uint64_t seed = first; checked < count; seed++) {
        Arena *scratch = arena_child(arena);
        checked +=
            check_seed(scratch, seed, evaluates, checked % COMPILED_EVERY ? evaluates : compiles);
        arena_destroy(scratch);
    }
    client_destroy(evaluates);
    client_destroy(compiles);
}

int main(void)
{
    const struct CMUnitTest tests[] = {arena_test(sharding_changes_no_result)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
