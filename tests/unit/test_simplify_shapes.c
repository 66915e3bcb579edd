/* Random chains of views, sums and products over small shapes with many axes of extent 0 and 1,
 * where the rules meet each other. The elements are integers, so that every order of a sum agrees.
 */
#include "base/hash.h"
#include "ir/build.h"
#include "ir/verify.h"
#include "support/simplified.h"
#include "support/unit.h"

enum { PROGRAM_COUNT = 600, STEP_COUNT = 9, MOST_AXES = 5, MOST_ELEMENTS_HERE = 400 };

typedef struct Maker {
    Builder builder;
    uint64_t state;
} Maker;

static int draw(Maker *m, int64_t bound)
{
    m->state = hash_word(m->state, 0);
    return (int)((m->state >> 33) % (uint64_t)bound);
}

static int draw_extent(Maker *m)
{
    return draw(m, 60) ? 1 + draw(m, 4) : 0;
}

static Dims draw_permutation(Maker *m, int count)
{
    Dims order = dims_range(0, count);
    for (int at = 1; at < count; at++) {
        int other = draw(m, at + 1);
        order.items[at] = order.items[other];
        order.items[other] = at;
    }
    return order;
}

static Dims draw_axes(Maker *m, int rank)
{
    Dims order = draw_permutation(m, rank);
    order.count = draw(m, rank + 1);
    return order;
}

static Value *parameter(Maker *m, Dims shape)
{
    Module *module = m->builder.module;
    return region_add_parameter(module, m->builder.region,
                                type_tensor(module->arena, ELEMENT_I32, shape.count, shape.items));
}

static Value *draw_source(Maker *m, Dims shape)
{
    Builder *b = &m->builder;
    Dims axes = draw_axes(m, shape.count), small = {0};
    FOR_EACH (axis, axes)
        dims_push(&small, draw(m, 4) ? shape.items[axis] : 1);
    switch (draw(m, 5)) {
    case 0: return build_fill(b, build_integer(b, type_scalar(ELEMENT_I32), draw(m, 3)), shape);
    case 1:
        return shape.count ? build_iota(b, ELEMENT_I32, shape, draw(m, shape.count))
                           : parameter(m, shape);
    case 2: return parameter(m, shape);
    default: return build_broadcast(b, parameter(m, small), shape, axes);
    }
}

static Value *draw_broadcast(Maker *m, Value *x)
{
    Dims axes = draw_permutation(m, x->type.rank + 1),
         shape = dims_filled(axes.count, draw_extent(m));
    axes.count--;
    FOR_EACH (axis, axes)
        shape.items[axis] = x->type.dims[axis_at] == 1 ? 1 + draw(m, 2) : x->type.dims[axis_at];
    return build_broadcast(&m->builder, x, shape, axes);
}

static Value *draw_reshape(Maker *m, Value *x)
{
    Dims shape = {0};
    int64_t rest = type_count(x->type);
    for (int tries = draw(m, MOST_AXES); tries; tries--) {
        int extent = 1 + draw(m, 4);
        if (rest % extent == 0) {
            dims_push(&shape, extent);
            rest /= extent;
        }
    }
    dims_push(&shape, rest);
    return build_reshape(&m->builder, x, shape);
}

static Value *draw_slice(Maker *m, Value *x)
{
    Dims starts = {0}, sizes = {0}, strides = {0};
    Value *offsets[MAX_RANK];
    for (int d = 0; d < x->type.rank; d++) {
        int64_t extent = x->type.dims[d], stride = 1 + draw(m, 2);
        int64_t start = extent && draw(m, 2) ? draw(m, extent) : 0;
        dims_push(&starts, start);
        dims_push(&strides, stride);
        dims_push(&sizes, extent ? 1 + draw(m, (extent - 1 - start) / stride + 1) : 0);
        offsets[d] = draw_source(m, (Dims){0});
    }
    return draw(m, 4) ? build_slice(&m->builder, x, starts, sizes, strides)
                      : build_dynamic_slice(&m->builder, x, offsets, sizes);
}

static Value *draw_pad(Maker *m, Value *x)
{
    Dims low = {0}, high = {0}, interior = {0};
    for (int d = 0; d < x->type.rank; d++) {
        bool pads = draw(m, 2), may_cut = x->type.dims[d] > 2;
        dims_push(&low, pads ? draw(m, 3) - may_cut : 0);
        dims_push(&high, pads ? draw(m, 3) - may_cut : 0);
        dims_push(&interior, pads ? draw(m, 2) : 0);
    }
    return build_pad(&m->builder, x, draw_source(m, (Dims){0}), low, high, interior);
}

static Value *draw_concatenate(Maker *m, Value *x)
{
    if (!x->type.rank)
        return x;
    int axis = draw(m, x->type.rank);
    Dims shape = type_dims(x->type);
    shape.items[axis] = draw(m, 3);
    Value *other = draw_source(m, shape);
    return build_concatenate(&m->builder, (Value *[]){other, x, other}, 2 + draw(m, 2), axis);
}

static Value *draw_dot(Maker *m, Value *x)
{
    Dims shared = draw_axes(m, x->type.rank), places = draw_permutation(m, shared.count + 1);
    Dims shape = dims_filled(places.count, draw_extent(m));
    DotSide sides[2] = {{.value = x}};
    FOR_EACH (axis, shared) {
        bool is_batch = !draw(m, 3);
        shape.items[places.items[axis_at]] = x->type.dims[axis];
        dims_push(is_batch ? &sides[0].batch : &sides[0].contracting, axis);
        dims_push(is_batch ? &sides[1].batch : &sides[1].contracting, places.items[axis_at]);
    }
    sides[1].value = draw_source(m, shape);
    int first = draw(m, 2);
    return build_dot(&m->builder, &sides[first], &sides[!first], ELEMENT_I32, (Ints){0});
}

static Value *draw_step(Maker *m, Value *x)
{
    static const Op ops[] = {OP_ADD, OP_SUBTRACT, OP_MULTIPLY, OP_XOR};
    Builder *b = &m->builder;
    bool is_large = x->type.rank >= MOST_AXES || type_count(x->type) > MOST_ELEMENTS_HERE;
    switch (draw(m, is_large ? 3 : 12)) {
    case 0:
    case 1: return draw_slice(m, x);
    case 2: {
        Value *initial = build_integer(b, type_scalar(ELEMENT_I32), 0);
        return build_sum(b, x, initial, draw_axes(m, x->type.rank));
    }
    case 3: return draw_broadcast(m, x);
    case 4: return draw_reshape(m, x);
    case 5:
    case 6: return build_transpose(b, x, draw_permutation(m, x->type.rank));
    case 7: return build_reverse(b, x, draw_axes(m, x->type.rank));
    case 8: return draw(m, 2) ? draw_pad(m, x) : draw_concatenate(m, x);
    case 9: return draw_dot(m, x);
    default: {
        Value *other = draw_source(m, type_dims(x->type));
        return build_binary(b, ops[draw(m, COUNT_OF(ops))], x, other);
    }
    }
}

static Module *draw_program(Arena *arena, uint64_t seed)
{
    Module *module = module_create(arena, "random");
    Maker m = {
        {.module = module, .region = module_add_function(module, "main", (Location){0})->body},
        seed};
    Dims shape = {0};
    for (int rank = 1 + draw(&m, 4); rank; rank--)
        dims_push(&shape, draw_extent(&m));
    Value *x = draw_source(&m, shape);
    for (int step = 1; step <= STEP_COUNT; step++) {
        x = draw_step(&m, x);
        if (step % 3 == 0)
            vec_push(arena, &m.builder.region->results, x);
    }
    Error error;
    assert_ok(verify_module(module, &error), error);
    return module;
}

static void random_programs_keep_their_values(Arena *arena)
{
    for (uint64_t seed = 0; seed < PROGRAM_COUNT; seed++) {
        Arena *scratch = arena_child(arena);
        Module *module = draw_program(scratch, seed);
        void **expected = run_seeded(module, seed);
        simplify_verified(module, seed % 2);
        assert_same_results(module, expected, run_seeded(module, seed), 0);
        FOR_EACH (node, module_function(module, "main")->body->nodes)
            FOR_EACH (operand, node->operands)
                assert_int_not_equal(type_count(operand->type), 0);
        arena_destroy(scratch);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {arena_test(random_programs_keep_their_values)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
