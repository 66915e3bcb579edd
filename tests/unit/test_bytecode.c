/* The bytecode reader, against the text reader on the same programs and against damaged files. */
#include "base/hash.h"
#include "ir/verify.h"
#include "read/read.h"
#include "support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OWN(name) "tests/unit/bytecode/" name
#define CAPTURE(name) "../shared/notes/captures/" name
#define ARTIFACT(name) "../shared/stablehlo/vhlo/" name ".mlir.bc"

static Text file_at(Arena *arena, const char *path)
{
    Text contents = {.arena = arena};
    char block[4096];
    FILE *file = fopen(path, "rb");
    if (!file)
        fail_msg("cannot open %s", path);
    for (size_t size; (size = fread(block, 1, sizeof block, file)) > 0;)
        text_append(&contents, block, size);
    fclose(file);
    return contents;
}

static Module *module_at(Arena *arena, const char *path)
{
    Text file = file_at(arena, path);
    Module *module;
    Error error;
    assert_ok(read_module(arena, path, file.chars, file.length, &module, &error), error);
    return module;
}

static void assert_refused(Arena *arena, Text file, Status status, const char *message)
{
    Module *module;
    Error error;
    assert_int_equal(read_bytecode(arena, "file", file.chars, file.length, &module, &error),
                     status);
    if (!strstr(error.message, message))
        fail_msg("expected \"%s\" in \"%s\"", message, error.message);
}

/* VHLO writes out what text may leave unsaid. */
static bool is_default(const Attr *attr)
{
    bool is_step = attr->key == KEY_WINDOW_STRIDES || attr->key == KEY_BASE_DILATIONS ||
                   attr->key == KEY_WINDOW_DILATIONS;
    if (attr->kind != ATTR_INTS)
        return attr->kind == ATTR_INT && attr->integer == 0;
    FOR_EACH (item, attr->ints)
        if (item != is_step)
            return false;
    return true;
}

static void assert_attrs_within(Attrs some, Attrs others, const char *owner)
{
    FOR_EACH (attr, some) {
        const Attr *other = attrs_named(others, attr.name);
        if (other ? !attrs_equal((Attrs){&attr, 1, 1}, (Attrs){(Attr *)other, 1, 1})
                  : !is_default(&attr))
            fail_msg("the readers differ on `%s` of %s", attr.name, owner);
    }
}

static void assert_same_attrs(Attrs a, Attrs b, const char *owner)
{
    assert_attrs_within(a, b, owner);
    assert_attrs_within(b, a, owner);
}

typedef struct Comparison {
    const Value **twins; /* by the id of a value in the first module */
    bool was_seen[OP_COUNT];
} Comparison;

static void pair_values(Comparison *comparison, Values a, Values b)
{
    assert_int_equal(a.count, b.count);
    for (int at = 0; at < a.count; at++) {
        assert_true(type_equal(a.items[at]->type, b.items[at]->type));
        comparison->twins[a.items[at]->id] = b.items[at];
    }
}

static void assert_same_uses(const Comparison *comparison, Values a, Values b)
{
    assert_int_equal(a.count, b.count);
    for (int at = 0; at < a.count; at++)
        assert_ptr_equal(comparison->twins[a.items[at]->id], b.items[at]);
}

static void assert_same_region(Comparison *comparison, const Region *a, const Region *b)
{
    pair_values(comparison, a->parameters, b->parameters);
    assert_int_equal(a->nodes.count, b->nodes.count);
    for (int at = 0; at < a->nodes.count; at++) {
        const Node *one = a->nodes.items[at], *other = b->nodes.items[at];
        assert_string_equal(op_name(one->op), op_name(other->op));
        comparison->was_seen[one->op] = true;
        assert_same_uses(comparison, one->operands, other->operands);
        assert_same_attrs(one->attrs, other->attrs, op_name(one->op));
        assert_int_equal(one->regions.count, other->regions.count);
        for (int inner = 0; inner < one->regions.count; inner++)
            assert_same_region(comparison, one->regions.items[inner], other->regions.items[inner]);
        pair_values(comparison, one->results, other->results);
    }
    assert_same_uses(comparison, a->results, b->results);
}

static void assert_same_program(Arena *arena, Comparison *comparison, const char *bytecode,
                                const char *text)
{
    const Module *a = module_at(arena, bytecode), *b = module_at(arena, text);
    comparison->twins = NEW_ARRAY(arena, const Value *, a->value_count);
    assert_string_equal(a->name, b->name);
    assert_same_attrs(a->attrs, b->attrs, "the module");
    assert_int_equal(a->functions.count, b->functions.count);
    for (int at = 0; at < a->functions.count; at++) {
        const Function *one = a->functions.items[at], *other = b->functions.items[at];
        assert_string_equal(one->name, other->name);
        assert_int_equal(one->is_public, other->is_public);
        assert_same_region(comparison, one->body, other->body);
    }
}

static void every_operation_reads_as_its_text_does(Arena *arena)
{
    Comparison comparison = {0};
    assert_same_program(arena, &comparison, OWN("everything.1.0.0.mlirbc"), OWN("everything.mlir"));
    assert_same_program(arena, &comparison, OWN("everything.1.17.0.mlirbc"),
                        OWN("everything.mlir"));
    assert_same_program(arena, &comparison, OWN("recent.1.17.0.mlirbc"), OWN("recent.mlir"));
    /* These versions of the format have no fma: it comes as a call, which test_smoke.py covers. */
    for (Op op = 0; op < OP_COUNT; op++)
        if (op != OP_FMA && !comparison.was_seen[op] && strstr(op_name(op), "stablehlo."))
            fail_msg("no program here holds %s", op_name(op));
}

static void signatures_keep_their_attributes(Arena *arena)
{
    const Module *module = module_at(arena, OWN("everything.1.17.0.mlirbc"));
    const Function *entry = module_function(module, "main");
    assert_int_equal(attrs_named(entry->parameter_attrs[0], "tf.aliasing_output")->integer, 0);
    assert_int_equal(entry->parameter_attrs[1].count, 0);
    assert_int_equal(attrs_named(entry->parameter_attrs[2], "jax.buffer_donor")->integer, 1);
    assert_string_equal(attrs_named(entry->result_attrs[0], "jax.result_info")->string.chars,
                        "result");
    assert_null(module_function(module, "same")->parameter_attrs);
}

static void assert_location(Location location, const char *file, int line, int column)
{
    assert_string_equal(location.file, file);
    assert_int_equal(location.line, line);
    assert_int_equal(location.column, column);
}

static void locations_are_the_innermost_known(Arena *arena)
{
    const Module *module = module_at(arena, OWN("everything.1.17.0.mlirbc"));
    Node **nodes = module_function(module, "main")->body->nodes.items;
    assert_location(nodes[0]->location, "model.py", 12, 5);
    assert_location(nodes[1]->location, "train.py", 41, 2);
}

static void shardings_read_as_their_text_does(Arena *arena)
{
    Comparison comparison = {0};
    assert_same_program(arena, &comparison, OWN("sharded.1.17.0.mlirbc"), OWN("sharded.mlir"));
    for (Op op = 0; op < OP_COUNT; op++)
        assert_true(comparison.was_seen[op] || !strstr(op_name(op), "sdy."));
    const Function *entry = module_function(module_at(arena, OWN("sharded.1.17.0.mlirbc")), "main");
    assert_string_equal(attrs_named(entry->parameter_attrs[0], "sdy.sharding")->string.chars,
                        "#sdy.sharding<@mesh, [{\"x\":(1)2, ?}], replicated={\"y\"}>");
}

static void what_is_unsupported_is_named(Arena *arena)
{
    static const char *const cases[][2] = {
        {OWN("refused_operation.mlirbc"),
         "model.py:7:3: vhlo.einsum_v1 (tensor<4xf32>, tensor<4xf32>) -> (tensor<f32>): this "
         "operation is not supported"},
        {OWN("refused_element.mlirbc"), "model.py:8:1: stablehlo.convert (tensor<4xf32>) -> "
                                        "(tensor<4xi2>): the type tensor<4xi2> is not supported"},
        {OWN("refused_shape.mlirbc"), "function @main: the type tensor<?x4xf32> is not supported"},
        {OWN("refused_size.mlirbc"), "tensor<4294967296x4294967296xf32> is not supported"},
        {OWN("refused_rank.mlirbc"), "x1x1xf32> is not supported"},
        {OWN("refused_nesting.mlirbc"), "nests more than 128 deep"},
    };
    for (int at = 0; at < COUNT_OF(cases); at++)
        assert_refused(arena, file_at(arena, cases[at][0]), ERR_UNSUPPORTED, cases[at][1]);
}

static void assert_edit_refused(Arena *arena, const char *old, const char *replacement,
                                Status status, const char *message)
{
    Text file = file_at(arena, OWN("recent.1.17.0.mlirbc"));
    char *place = memmem(file.chars, file.length, old, strlen(old));
    assert_non_null(place);
    while (*replacement)
        *place++ = *replacement++;
    assert_refused(arena, file, status, message);
}

static void other_versions_are_refused(Arena *arena)
{
    assert_edit_refused(arena, "_v1.17", "_v2.00", ERR_UNSUPPORTED, "is for StableHLO_v2.00");
    assert_edit_refused(arena, "R\x0D", "R\x0F", ERR_UNSUPPORTED, "bytecode version 7");
    assert_edit_refused(arena, "Stable", "Other_", ERR_UNSUPPORTED, "not a StableHLO portable");
    assert_edit_refused(arena, "tan_v2", "tan_v3", ERR_UNSUPPORTED, "vhlo.tan_v3");
    assert_edit_refused(arena, "ML", "LM", ERR_INVALID, "not MLIR bytecode");
}

/* Reads a copy of exactly `size` bytes, so that a sanitizer sees any step past its end. */
static Status read_copy(Arena *arena, const char *bytes, size_t size)
{
    Arena *scratch = arena_child(arena);
    Module *module;
    Error error = {0};
    Status status =
        read_bytecode(scratch, "file", arena_copy(scratch, bytes, size, 1), size, &module, &error);
    status = status == OK ? verify_module(module, &error) : status;
    arena_destroy(scratch);
    assert_int_equal(error.status, status);
    assert_true(status == OK || status == ERR_INVALID || status == ERR_UNSUPPORTED);
    return status;
}

static void every_truncation_is_an_error(Arena *arena)
{
    Text file = file_at(arena, OWN("everything.1.17.0.mlirbc"));
    for (size_t size = 0; size < file.length; size++)
        assert_int_not_equal(read_copy(arena, file.chars, size), OK);
}

/* PLAIT_GARBLED_COUNT asks for more than the usual number of damaged files. */
static void garbled_bytes_never_crash(Arena *arena)
{
    const char *setting = getenv("PLAIT_GARBLED_COUNT");
    uint64_t count = setting ? strtoull(setting, NULL, 10) : 3000, refused = 0;
    Text files[] = {file_at(arena, OWN("everything.1.17.0.mlirbc")),
                    file_at(arena, OWN("recent.1.17.0.mlirbc")),
                    file_at(arena, OWN("sharded.1.17.0.mlirbc"))};
    for (uint64_t seed = 0; seed < count; seed++) {
        const Text *file = &files[seed % COUNT_OF(files)];
        Arena *scratch = arena_child(arena);
        uint8_t *bytes = arena_copy(scratch, file->chars, file->length, 1);
        for (uint64_t flip = 0; flip <= seed / COUNT_OF(files) % 3; flip++) {
            uint64_t bits = hash_word(hash_word(0, seed), flip) >> 16;
            bytes[(bits >> 16) % file->length] ^= bits & 256 ? bits & 255 : 1u << bits % 8;
        }
        refused += read_copy(scratch, (const char *)bytes, file->length) != OK;
        arena_destroy(scratch);
    }
    assert_true(refused > count / 2);
}

/* Each tuple names the next by its number, so the wrong number makes a cycle. */
static void a_type_cannot_hold_itself(Arena *arena)
{
    Text file = file_at(arena, OWN("refused_nesting.mlirbc"));
    for (size_t at = 0; at < file.length; at++)
        for (int change = -2; change <= 2; change += 4) {
            Arena *scratch = arena_child(arena);
            uint8_t *bytes = arena_copy(scratch, file.chars, file.length, 1);
            bytes[at] = (uint8_t)(bytes[at] + change);
            assert_int_not_equal(read_copy(scratch, (const char *)bytes, file.length),
                                 ERR_INTERNAL);
            arena_destroy(scratch);
        }
}

static bool lacks_shared_data(void)
{
    bool is_absent =
        access(CAPTURE(""), R_OK) != 0 || access(ARTIFACT("invalid_vhlo_future"), R_OK);
    if (is_absent)
        print_message("skipped: ../shared is absent\n");
    return is_absent;
}

static void programs_from_jax_read_as_their_text_does(Arena *arena)
{
    static const char *const names[] = {"01_elementwise",   "02_softmax",
                                        "03_scan",          "04_sharded_matmul",
                                        "05_shard_map",     "06_donation",
                                        "07_random",        "08_erf_topk",
                                        "09_explicit_mesh", "10_gather_scatter_sort"};
    if (lacks_shared_data())
        return;
    for (int at = 0; at < COUNT_OF(names); at++)
        assert_same_program(arena, &(Comparison){0},
                            arena_printf(arena, CAPTURE("%s.mlirbc"), names[at]),
                            arena_printf(arena, CAPTURE("%s.mlir"), names[at]));
}

/* Each holds all of its version, so it reads up to the first thing that Plait lacks. */
static void published_artifacts_are_refused_by_name(Arena *arena)
{
    static const char *const cases[][2] = {
        {ARTIFACT("stablehlo_legalize_to_vhlo.1_0_0"), "vhlo.dot_v1"},
        {ARTIFACT("stablehlo_legalize_to_vhlo.1_8_0"), "vhlo.dot_v1"},
        {ARTIFACT("stablehlo_legalize_to_vhlo.1_13_0"), "vhlo.dot_v1"},
        {ARTIFACT("stablehlo_legalize_to_vhlo.1_16_0"), "function @mesh: it has no body"},
        {ARTIFACT("invalid_vhlo_future"), "the artifact is for StableHLO_v2.0.0"},
    };
    if (lacks_shared_data())
        return;
    for (int at = 0; at < COUNT_OF(cases); at++)
        assert_refused(arena, file_at(arena, cases[at][0]), ERR_UNSUPPORTED, cases[at][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(every_operation_reads_as_its_text_does),
        arena_test(signatures_keep_their_attributes),
        arena_test(locations_are_the_innermost_known),
        arena_test(shardings_read_as_their_text_does),
        arena_test(what_is_unsupported_is_named),
        arena_test(other_versions_are_refused),
        arena_test(every_truncation_is_an_error),
        arena_test(garbled_bytes_never_crash),
        arena_test(a_type_cannot_hold_itself),
        arena_test(programs_from_jax_read_as_their_text_does),
        arena_test(published_artifacts_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
