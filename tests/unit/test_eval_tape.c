/* Tapes against the evaluator, bit for bit, on random chains of the operations that they take. */
#include "base/hash.h"
#include "eval/eval.h"
#include "eval/scalar.h"
#include "eval/tape.h"
#include "read/read.h"
#include "support/unit.h"

#include <inttypes.h>

enum { MOST_RANK = 4 };

typedef struct Shape {
    int64_t dims[2 * MOST_RANK];
    int rank;
} Shape;

typedef struct Named {
    const char *name, *type;
    Shape shape;
} Named;

typedef struct Chain {
    Arena *arena;
    uint64_t state;
    const char *element;
    Text parameters, body;
    int names;
} Chain;

static int below(Chain *c, int64_t limit)
{
    c->state = hash_word(c->state, 1);
    return (int)((c->state >> 20) % (uint64_t)limit);
}

static Named fresh(Chain *c, Shape shape, const char *element)
{
    Text type = {.arena = c->arena};
    text_add(&type, "tensor<");
    for (int d = 0; d < shape.rank; d++)
        text_printf(&type, "%" PRId64 "x", shape.dims[d]);
    text_printf(&type, "%s>", element);
    return (Named){arena_printf(c->arena, "%%v%d", c->names++), text_string(&type), shape};
}

static Named argument(Chain *c, Shape shape, const char *element)
{
    Named x = fresh(c, shape, element);
    text_printf(&c->parameters, "%s%s: %s", c->parameters.length ? ", " : "", x.name, x.type);
    return x;
}

static const char *list(Chain *c, const int64_t *items, int count)
{
    Text text = {.arena = c->arena};
    for (int at = 0; at < count; at++)
        text_printf(&text, "%s%" PRId64, at ? ", " : "", items[at]);
    return arena_printf(c->arena, "[%s]", text_string(&text));
}

static Shape shuffled_axes(Chain *c, int rank)
{
    Shape axes = {.rank = rank};
    for (int d = 0; d < rank; d++) {
        int other = below(c, d + 1);
        axes.dims[d] = axes.dims[other];
        axes.dims[other] = d;
    }
    return axes;
}

static Shape random_shape(Chain *c, int rank)
{
    Shape shape = {.rank = rank};
    for (int d = 0; d < rank; d++)
        shape.dims[d] = 1 + below(c, 3);
    return shape;
}

static Shape without(Shape shape, const int64_t *axes, int count, Shape onto)
{
    for (int d = 0; d < shape.rank; d++)
        if (ints_find((Ints){axes, count}, d) < 0)
            onto.dims[onto.rank++] = shape.dims[d];
    return onto;
}

static Named view(Chain *c, const char *op, Named x, const char *how, Shape shape)
{
    Named y = fresh(c, shape, c->element);
    text_printf(&c->body, "%s = stablehlo.%s %s%s : (%s) -> %s\n", y.name, op, x.name, how, x.type,
                y.type);
    return y;
}

static Named transpose(Chain *c, Named x)
{
    Shape order = shuffled_axes(c, x.shape.rank), shape = x.shape;
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] = x.shape.dims[order.dims[d]];
    const char *how = arena_printf(c->arena, ", dims = %s", list(c, order.dims, shape.rank));
    return view(c, "transpose", x, how, shape);
}

static Named broadcast(Chain *c, Named x)
{
    Shape shape = random_shape(c, x.shape.rank + below(c, MOST_RANK - x.shape.rank + 1));
    Shape axes = shuffled_axes(c, shape.rank);
    for (int d = 0; d < x.shape.rank; d++)
        if (x.shape.dims[d] > 1)
            shape.dims[axes.dims[d]] = x.shape.dims[d];
    const char *how = arena_printf(c->arena, ", dims = %s", list(c, axes.dims, x.shape.rank));
    return view(c, "broadcast_in_dim", x, how, shape);
}

static Named slice(Chain *c, Named x)
{
    Text bounds = {.arena = c->arena};
    Shape shape = x.shape;
    for (int d = 0; d < shape.rank; d++) {
        int start = below(c, shape.dims[d]), stride = 1 + below(c, 2);
        int length = 1 + below(c, shape.dims[d] - start);
        text_printf(&bounds, "%s%d:%d:%d", d ? ", " : "", start, start + length, stride);
        shape.dims[d] = (length + stride - 1) / stride;
    }
    return view(c, "slice", x, arena_printf(c->arena, " [%s]", text_string(&bounds)), shape);
}

static Named reshape(Chain *c, Named x)
{
    Shape shape = x.shape;
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] = x.shape.dims[shape.rank - 1 - d];
    return view(c, "reshape", x, "", shape);
}

static Named combine(Chain *c, Named x)
{
    const char *const ops[] = {"add", "subtract", "multiply", "maximum"};
    Named y = fresh(c, x.shape, c->element), z = fresh(c, x.shape, c->element);
    if (below(c, 3))
        y = argument(c, x.shape, c->element);
    else
        text_printf(&c->body, "%s = stablehlo.constant dense<%s> : %s\n", y.name,
                    c->element[0] == 'i' ? "3" : "3.0", y.type);
    text_printf(&c->body, "%s = stablehlo.%s %s, %s : %s\n", z.name, ops[below(c, COUNT_OF(ops))],
                x.name, y.name, z.type);
    return z;
}

static Named choose(Chain *c, Named x)
{
    Named flags = argument(c, below(c, 2) ? x.shape : (Shape){0}, "i1");
    Named y = argument(c, x.shape, c->element), z = fresh(c, x.shape, c->element);
    text_printf(&c->body, "%s = stablehlo.select %s, %s, %s : %s, %s\n", z.name, flags.name, x.name,
                y.name, flags.type, z.type);
    return z;
}

static Named reduce(Chain *c, Named x)
{
    const char *const ops[] = {"add", "multiply", "minimum", "subtract"};
    Shape axes = shuffled_axes(c, x.shape.rank);
    int count = below(c, axes.rank + 1);
    Named start = argument(c, (Shape){0}, c->element);
    Named y = fresh(c, without(x.shape, axes.dims, count, (Shape){0}), c->element);
    text_printf(&c->body,
                "%s = stablehlo.reduce(%s init: %s) applies stablehlo.%s across dimensions = %s\n"
                "    : (%s, %s) -> %s\n",
                y.name, x.name, start.name, ops[below(c, COUNT_OF(ops))], list(c, axes.dims, count),
                x.type, start.type, y.type);
    return y;
}

static Named dot(Chain *c, Named x)
{
    int paired = below(c, x.shape.rank + 1), batching = below(c, paired + 1);
    int free = below(c, MOST_RANK - (x.shape.rank - paired + batching) + 1);
    Shape other = random_shape(c, paired + free > MOST_RANK ? MOST_RANK : paired + free);
    Shape left = shuffled_axes(c, x.shape.rank), right = shuffled_axes(c, other.rank);
    Shape shape = {.rank = batching};
    for (int at = 0; at < paired; at++)
        shape.dims[at] = other.dims[right.dims[at]] = x.shape.dims[left.dims[at]];
    shape = without(other, right.dims, paired, without(x.shape, left.dims, paired, shape));
    Named y = argument(c, other, c->element), z = fresh(c, shape, c->element);
    text_printf(&c->body,
                "%s = stablehlo.dot_general %s, %s, batching_dims = %s x %s,\n"
                "    contracting_dims = %s x %s : (%s, %s) -> %s\n",
                z.name, x.name, y.name, list(c, left.dims, batching), list(c, right.dims, batching),
                list(c, left.dims + batching, paired - batching),
                list(c, right.dims + batching, paired - batching), x.type, y.type, z.type);
    return z;
}

static const char *random_chain(Chain *c)
{
    static Named (*const links[])(Chain *, Named) = {transpose, broadcast, slice,  reshape,
                                                     combine,   choose,    reduce, dot};
    const char *const elements[] = {"f32", "f64", "f32", "bf16", "i8", "i32"};
    c->element = elements[below(c, COUNT_OF(elements))];
    Named x = argument(c, random_shape(c, below(c, MOST_RANK + 1)), c->element), before = x;
    for (int count = below(c, 6); count >= 0; count--) {
        before = x;
        x = links[below(c, COUNT_OF(links) - (c->element[0] != 'f'))](c, x);
    }
    return arena_printf(c->arena, "func.func @main(%s) -> (%s, %s) {\n%sreturn %s, %s : %s, %s\n}",
                        text_string(&c->parameters), x.type, before.type, text_string(&c->body),
                        x.name, before.name, x.type, before.type);
}

static void *random_array(Chain *c, Type type)
{
    char *array = NEW_ARRAY(c->arena, char, type_bytes(type));
    for (int64_t at = 0; at < type_count(type); at++) {
        char *element = array + at * element_bytes(type.element);
        if (element_is(type.element, CLASS_FLOAT))
            store_float(type.element, element, (below(c, 2001) - 1000) / 317.0);
        else
            store_integer(type.element, element, below(c, 2001) - 1000);
    }
    return array;
}

static const Module *read_sample(Arena *arena, const char *text)
{
    Module *module;
    Error error;
    if (read_module(arena, "t", text, strlen(text), &module, &error) != OK)
        fail_msg("%s\n%s", error.message, text);
    return module;
}

static void compare_chain(Chain *c)
{
    const Target target = {0};
    const char *text = random_chain(c);
    const Module *module = read_sample(c->arena, text);
    const Function *entry = module_function(module, "main");
    int count = entry->body->parameters.count;
    void **buffers = NEW_ARRAY(c->arena, void *, count + 2), *wanted[2];
    FOR_EACH (value, entry->body->parameters)
        buffers[value_at] = random_array(c, value->type);
    FOR_EACH (value, entry->body->results) {
        buffers[count + value_at] = random_array(c, value->type);
        wanted[value_at] = random_array(c, value->type);
    }
    const Tape *tape = tape_record(c->arena, entry, &target);
    assert_non_null(tape);
    tape_play(tape, buffers);
    EvalOptions options = {&system_allocator, .match_kernels = &target};
    Error error;
    assert_ok(eval_function(&options, module, entry, (const void *const *)buffers, wanted, &error),
              error);
    FOR_EACH (value, entry->body->results)
        if (memcmp(buffers[count + value_at], wanted[value_at], (size_t)type_bytes(value->type)) !=
            0)
            fail_msg("result %d differs:\n%s", value_at, text);
}

static void a_tape_has_the_evaluators_bits(Arena *arena)
{
    for (uint64_t seed = 0; seed < 4000; seed++) {
        Arena *scratch = arena_child(arena);
        compare_chain(&(Chain){scratch, seed, .parameters.arena = scratch, .body.arena = scratch});
        arena_destroy(scratch);
    }
}

static void other_functions_have_none(Arena *arena)
{
    static const struct {
        const char *type, *op;
    } cases[] = {
        {"3xf32", "reverse %x, dims = [0]"},
        {"0xf32", "negate %x"},
        {"5000xf32", "negate %x"},
        {"3000xf32", "negate %x : tensor<3000xf32>\n %z = stablehlo.abs %y"},
    };
    for (int at = 0; at < COUNT_OF(cases); at++) {
        const char *type = arena_printf(arena, "tensor<%s>", cases[at].type);
        const Module *module = read_sample(
            arena,
            arena_printf(
                arena,
                "func.func @main(%%x: %s) -> %s {\n %%y = stablehlo.%s : %s\n return %%y : %s }",
                type, type, cases[at].op, type, type));
        assert_null(tape_record(arena, module_function(module, "main"), &(Target){0}));
    }
}

static void a_short_cut_to_a_function_changes_no_bit(Arena *arena)
{
    (void)arena;
    const float x[] = {0, -0.0f, 1e-40f, 0.3f, -7, 100, INFINITY, -INFINITY};
    const Op ops[] = {OP_EXP, OP_TANH, OP_LOG1P, OP_RSQRT, OP_SIN};
    for (int at = 0; at < COUNT_OF(ops); at++) {
        Formula formula = formula_for(ops[at], 1, ELEMENT_F32, ELEMENT_F32);
        formula.kernel_f32 = math_f32(ops[at], &(Target){0});
        float y[2][COUNT_OF(x)];
        for (int is_quick = 0; is_quick < 2; is_quick++)
            formula_map(&formula, y[is_quick], (const void *[]){x}, (int[]){sizeof *x}, COUNT_OF(x),
                        is_quick);
        assert_memory_equal(y[0], y[1], sizeof x);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(a_tape_has_the_evaluators_bits),
        arena_test(other_functions_have_none),
        arena_test(a_short_cut_to_a_function_changes_no_bit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
