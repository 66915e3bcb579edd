/* rng_bit_generator in integer operations: Threefry-2x32-20 and Philox-4x32-10 (Salmon et al.,
 * "Parallel random numbers: as easy as 1, 2, 3"), with XLA's layout of the words. */
#include "base/arith.h"
#include "simplify/rewriter.h"

typedef struct Generator {
    Builder *builder;
    Value *key, *counter, *counter_high; /* ui64 scalars */
} Generator;

static Value *with_integer(Builder *b, Op op, Value *x, int64_t number)
{
    return build_binary(b, op, x, build_integer(b, x->type, number));
}

static Value *low_word(Builder *b, Value *x)
{
    return build_convert(b, x, ELEMENT_U32);
}

static Value *high_word(Builder *b, Value *x)
{
    return low_word(b, with_integer(b, OP_SHIFT_RIGHT_LOGICAL, x, 32));
}

static Value *joined_words(Builder *b, Value *low, Value *high)
{
    high = with_integer(b, OP_SHIFT_LEFT, build_convert(b, high, ELEMENT_U64), 32);
    return build_binary(b, OP_OR, build_convert(b, low, ELEMENT_U64), high);
}

/* The 128-bit counter moved on by `steps`, as its two halves in the shape of `steps`. */
static void advanced(const Generator *g, Value *steps, Value **low, Value **high)
{
    Builder *b = g->builder;
    *low = build_binary(b, OP_ADD, steps, build_fill(b, g->counter, shape_of(steps)));
    Value *carry = build_convert(b, build_compare(b, DIRECTION_LT, *low, steps), ELEMENT_U64);
    *high = build_binary(b, OP_ADD, carry, build_fill(b, g->counter_high, shape_of(steps)));
}

static void threefry(const Generator *g, int64_t count, Value **words)
{
    static const int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
    Builder *b = g->builder;
    Dims shape = dims_filled(1, count);
    Value *key = build_fill(b, g->key, shape), *counter, *unused;
    Value *keys[3] = {low_word(b, key), high_word(b, key)};
    keys[2] = with_integer(b, OP_XOR, build_binary(b, OP_XOR, keys[0], keys[1]), 0x1BD11BDA);
    advanced(g, build_iota(b, ELEMENT_U64, shape, 0), &counter, &unused);
    Value *x = low_word(b, counter), *y = high_word(b, counter);
    for (int block = 0;; block++) {
        x = build_binary(b, OP_ADD, x, keys[block % 3]);
        y = build_binary(b, OP_ADD, y, with_integer(b, OP_ADD, keys[(block + 1) % 3], block));
        if (block == 5)
            break;
        for (int round = 0; round < 4; round++) {
            int rotation = rotations[block % 2 * 4 + round];
            x = build_binary(b, OP_ADD, x, y);
            Value *raised = with_integer(b, OP_SHIFT_LEFT, y, rotation);
            y = with_integer(b, OP_SHIFT_RIGHT_LOGICAL, y, 32 - rotation);
            y = build_binary(b, OP_XOR, x, build_binary(b, OP_OR, raised, y));
        }
    }
    words[0] = x;
    words[1] = y;
}

static void philox(const Generator *g, int64_t count, Value **words)
{
    static const int64_t multipliers[] = {0xD2511F53, 0xCD9E8D57};
    static const int64_t key_steps[] = {0x9E3779B9, 0xBB67AE85};
    Builder *b = g->builder;
    Dims shape = dims_filled(1, count);
    Value *key = build_fill(b, g->key, shape), *halves[2];
    Value *keys[] = {low_word(b, key), high_word(b, key)};
    advanced(g, build_iota(b, ELEMENT_U64, shape, 0), &halves[0], &halves[1]);
    for (int side = 0; side < 2; side++) {
        words[2 * side] = low_word(b, halves[side]);
        words[2 * side + 1] = high_word(b, halves[side]);
    }
    for (int round = 0; round < 10; round++) {
        Value *products[2];
        for (int side = 0; side < 2; side++)
            products[side] = with_integer(
                b, OP_MULTIPLY, build_convert(b, words[2 * side], ELEMENT_U64), multipliers[side]);
        for (int side = 0; side < 2; side++) {
            Value *mixed = build_binary(b, OP_XOR, words[2 * side + 1], keys[side]);
            words[2 * side] = build_binary(b, OP_XOR, high_word(b, products[1 - side]), mixed);
            words[2 * side + 1] = low_word(b, products[1 - side]);
            keys[side] = with_integer(b, OP_ADD, keys[side], key_steps[side]);
        }
    }
}

/* The words of each counter become neighbours along the middle axis of `blocks`. */
static Value *interleave(Builder *b, Value **words, int count, Dims blocks)
{
    int64_t outer = blocks.items[0], inner = blocks.items[2];
    int64_t along = ceil_div(blocks.items[1], count);
    for (int at = 0; at < count; at++)
        words[at] = build_reshape(b, words[at], (Dims){4, {outer, along, 1, inner}});
    Value *all = build_reshape(b, build_concatenate(b, words, count, 2),
                               (Dims){3, {outer, along * count, inner}});
    return build_slice(b, all, dims_filled(3, 0), blocks, dims_filled(3, 1));
}

/* The extents before, of and after the first even axis, or else the first of the longest. */
static Dims around_halved_axis(Type type)
{
    int axis = 0;
    for (int d = 0; d < type.rank && type.dims[axis] % 2; d++)
        if (type.dims[d] % 2 == 0 || type.dims[d] > type.dims[axis])
            axis = d;
    Dims blocks = dims_filled(3, 1);
    for (int d = 0; d < type.rank; d++)
        blocks.items[(d >= axis) + (d > axis)] *= type.dims[d];
    return blocks;
}

/* Sets `used` to the number of counters that the bits take. */
static Value *random_bits(const Generator *g, bool is_threefry, Type type, int64_t *used)
{
    Builder *b = g->builder;
    bool is_wide = element_bits(type.element) == 64;
    int count = (is_threefry ? 2 : 4) / (is_wide ? 2 : 1);
    Dims blocks =
        is_threefry && !is_wide ? around_halved_axis(type) : (Dims){3, {1, type_count(type), 1}};
    *used = blocks.items[0] * ceil_div(blocks.items[1], count) * blocks.items[2];
    Value *words[4];
    (is_threefry ? threefry : philox)(g, *used, words);
    for (int at = 0; is_wide && at < count; at++)
        words[at] = joined_words(b, words[2 * at], words[2 * at + 1]);
    Value *bits = build_reshape(b, interleave(b, words, count, blocks), type_dims(type));
    return build_convert(b, bits, type.element);
}

Values expand_random_bits(Rewriter *r, Node *node)
{
    Builder *b = &r->builder;
    Value *state = node_operand(node, 0);
    Type type = node_result(node, 1)->type;
    Values results = {0};
    if (state->type.element != ELEMENT_U64 || state->type.rank != 1 || state->type.dims[0] < 2 ||
        state->type.dims[0] > 3 || !element_is(type.element, CLASS_INTEGER) ||
        type_count(type) > MAX_ELEMENTS / 4)
        return results;
    int length = (int)state->type.dims[0];
    bool is_threefry = node_int(node, KEY_RNG_ALGORITHM) == RNG_THREE_FRY;
    Value *entries[3];
    for (int at = 0; at < 3; at++)
        entries[at] = build_entry(b, state, 0, at % length);
    Generator generator = {b, entries[0], entries[1], entries[2]};
    int64_t used;
    Value *bits = random_bits(&generator, is_threefry, type, &used);
    advanced(&generator, build_integer(b, entries[0]->type, used), &entries[1], &entries[2]);
    if (is_threefry)
        entries[2] = generator.counter_high;
    for (int at = 0; at < length; at++)
        entries[at] = build_reshape(b, entries[at], dims_filled(1, 1));
    vec_push(r->scratch, &results, build_concatenate(b, entries, length, 0));
    vec_push(r->scratch, &results, bits);
    return results;
}
