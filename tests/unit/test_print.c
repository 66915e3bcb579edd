#include "base/hash.h"
#include "ir/print.h"
#include "ir/print_attr.h"
#include "support/text_samples.h"
#include "support/unit.h"

#include <locale.h>
#include <string.h>

#define COMMA_LOCALE "de_DE.UTF-8"

static void assert_same_values(Values a, Values b)
{
    assert_int_equal(a.count, b.count);
    for (int at = 0; at < a.count; at++) {
        assert_int_equal(a.items[at]->id, b.items[at]->id);
        assert_true(type_equal(a.items[at]->type, b.items[at]->type));
    }
}

static void assert_same_region(const Region *a, const Region *b)
{
    assert_same_values(a->parameters, b->parameters);
    assert_same_values(a->results, b->results);
    assert_int_equal(a->nodes.count, b->nodes.count);
    for (int at = 0; at < a->nodes.count; at++) {
        const Node *first = a->nodes.items[at], *second = b->nodes.items[at];
        assert_int_equal(first->op, second->op);
        assert_int_equal(first->location.line, second->location.line);
        assert_same_values(first->operands, second->operands);
        assert_same_values(first->results, second->results);
        assert_true(attrs_equal(first->attrs, second->attrs));
        assert_int_equal(first->regions.count, second->regions.count);
        for (int region = 0; region < first->regions.count; region++)
            assert_same_region(first->regions.items[region], second->regions.items[region]);
    }
}

static void graphs_read_back(Arena *arena)
{
    const Module *module = read_sample(arena, pretty_sample);
    Text text = {.arena = arena};
    print_module(&text, module, (PrintOptions){.locations = true});
    const Module *again = read_sample(arena, text_string(&text));
    assert_string_equal(again->name, "sample");
    assert_true(attrs_equal(module->attrs, again->attrs));
    assert_int_equal(again->functions.count, 2);
    FOR_EACH (function, module->functions) {
        const Function *twin = module_function(again, function->name);
        assert_int_equal(function->is_public, twin->is_public);
        assert_same_region(function->body, twin->body);
    }
    const Function *entry = module_function(again, "main");
    assert_non_null(attrs_named(entry->parameter_attrs[0], "jax.buffer_donor"));
    assert_non_null(attrs_named(entry->result_attrs[0], "jax.result_info"));
}

static Module *module_of_constant(Arena *arena, Literal literal)
{
    Module *module = module_create(arena, "constant");
    Region *body = module_add_function(module, "main", (Location){0})->body;
    Node *node = region_add_node(module, body, OP_CONSTANT, (Location){0});
    vec_push(arena, &node->attrs, attr_literal(KEY_VALUE, literal));
    vec_push(arena, &body->results, node_add_result(module, node, literal.type));
    return module;
}

static Literal random_literal(Arena *arena, Element element, int64_t columns, uint64_t seed)
{
    Type type = type_tensor(arena, element, 2, (int64_t[]){2, columns});
    unsigned char *data = NEW_ARRAY(arena, unsigned char, type_bytes(type));
    int mask = element_bits(element) < 8 ? (1 << element_bits(element)) - 1 : 0xFF;
    for (int64_t at = 0; at < type_bytes(type); at++)
        data[at] = (unsigned char)(hash_word(seed << 32, (uint64_t)at) >> 40 & (uint64_t)mask);
    return literal_of(type, data);
}

static void constants_keep_their_bits(Arena *arena)
{
    for (Element element = 0; element_is(element, CLASS_TENSOR); element++) {
        for (int64_t columns = 0; columns < 40; columns++) {
            Literal literal = random_literal(arena, element, columns, (uint64_t)columns);
            Module *again = read_sample(arena, sample_text(module_of_constant(arena, literal)));
            Value *result = again->functions.items[0]->body->results.items[0];
            assert_true(literal_equal(&literal, value_literal(result)));
        }
    }
}

static void floats_are_short(Arena *arena)
{
    static const float values[] = {0, -0.1f, 100, 1234.5f, 2.5e-4f, 1e-5f, 3e9f, __builtin_inff()};
    Text text = {.arena = arena};
    for (int at = 0; at < COUNT_OF(values); at++) {
        print_element(&text, ELEMENT_F32, &values[at]);
        text_add(&text, " ");
    }
    assert_string_equal(text_string(&text),
                        "0.0 -0.1 100.0 1234.5 0.00025 1.0e-5 3.0e9 0x7F800000 ");
}

static void compare_with_comma_locale(Arena *arena)
{
    const char *expected = sample_text(read_sample(arena, pretty_sample));
    setlocale(LC_NUMERIC, COMMA_LOCALE);
    const char *actual = sample_text(read_sample(arena, pretty_sample));
    setlocale(LC_NUMERIC, "C");
    assert_string_equal(actual, expected);
}

static void a_comma_locale_changes_nothing(void **state)
{
    if (!setlocale(LC_NUMERIC, COMMA_LOCALE))
        skip();
    setlocale(LC_NUMERIC, "C");
    *state = &(ArenaTest){compare_with_comma_locale};
    run_arena_test(state);
}

static void large_constants_can_be_left_out(Arena *arena)
{
    Text text = {.arena = arena};
    print_module(&text, module_of_constant(arena, random_literal(arena, ELEMENT_F32, 100, 1)),
                 (PrintOptions){.elide_large_constants = true});
    assert_non_null(strstr(text_string(&text), "dense<...> : tensor<2x100xf32>"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(graphs_read_back),
        arena_test(constants_keep_their_bits),
        arena_test(floats_are_short),
        cmocka_unit_test(a_comma_locale_changes_nothing),
        arena_test(large_constants_can_be_left_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
