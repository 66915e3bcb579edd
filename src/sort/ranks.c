/* Short rows: an item's place is the number of items that precede it. The work is quadratic, but
 * it fills the vectors and has no branch to mispredict. */
#include "sort/sorter.h"

/* The vectors of items that meet each other item together. */
enum { MOST_VECTORS = 4 };

int64_t rank_cycles(const Sorter *s)
{
    int64_t operations = 4 * s->order.keys.count - 2;
    return 6 + operations * s->capacity / s->lanes / 3;
}

static void compute_keys(Sorter *s, const View *keys)
{
    Code *c = &s->code;
    bool is_vector = !s->picks.tensor && s->capacity >= s->lanes;
    LOOP (c, step, number(c, 0), is_vector ? number(c, ceil_div(s->capacity, s->lanes)) : s->end) {
        /* The last vector overlaps the one before it, and so needs no mask. */
        Register item =
            is_vector ? with_number(c, OP_MINIMUM, times(c, step, s->lanes), s->capacity - s->lanes)
                      : step;
        FOR_EACH (key, s->order.keys)
            store(c, keys[key_at], item,
                  sort_key_at(s, order_signed(&s->order, key), position_of(s, item), is_vector));
    }
}

static Register *load_keys(Sorter *s, const View *keys, Register item, bool is_vector)
{
    Register *loaded = NEW_ARRAY(s->code.arena, Register, s->order.keys.count);
    for (int k = 0; k < s->order.keys.count; k++)
        loaded[k] = code_load(&s->code, keys[k], item, is_vector);
    return loaded;
}

static Register precedes(Code *c, const Register *left, const Register *right, int count)
{
    Register holds = code_compare(c, left[count - 1], DIRECTION_LT, right[count - 1]);
    for (int k = count - 2; k >= 0; k--) {
        holds = code_binary(c, OP_AND, code_compare(c, left[k], DIRECTION_EQ, right[k]), holds);
        holds = code_binary(c, OP_OR, code_compare(c, left[k], DIRECTION_LT, right[k]), holds);
    }
    return holds;
}

/* Counts for the items from `first`. Lanes beyond the row count for nothing that is read. */
static void count_preceding(Sorter *s, const View *keys, Register first, int vectors, View ranks,
                            View ties)
{
    Code *c = &s->code;
    Register zero = instr_vector(&c->builder, instr_constant(&c->builder, s->order.lane, 0));
    Register at[MOST_VECTORS], counts[MOST_VECTORS], *own[MOST_VECTORS];
    for (int v = 0; v < vectors; v++) {
        at[v] = with_number(c, OP_ADD, first, v * s->lanes);
        own[v] = load_keys(s, keys, at[v], true);
        counts[v] = code_variable(c, zero);
    }
    LOOP (c, item, number(c, 0), s->end) {
        const Register *other = load_keys(s, keys, item, false);
        for (int v = 0; v < vectors; v++)
            increase(c, counts[v], precedes(c, other, own[v], s->order.keys.count));
    }
    for (int v = 0; v < vectors; v++) {
        store(c, ranks, at[v], code_get(c, counts[v]));
        store(c, ties, at[v], zero);
    }
}

View sort_by_ranks(Sorter *s)
{
    Code *c = &s->code;
    begin_phase(s, "rank sort", "count the items before each", s->length, rank_cycles(s));
    int64_t groups = ceil_div(s->capacity, MOST_VECTORS * s->lanes);
    int vectors = (int)ceil_div(s->capacity, groups * s->lanes);
    int64_t group_length = vectors * s->lanes, padded = groups * group_length;
    View *keys = NEW_ARRAY(c->arena, View, s->order.keys.count);
    for (int k = 0; k < s->order.keys.count; k++)
        keys[k] = code_scratch(c, s->order.lane, padded);
    View ranks = code_scratch(c, s->order.lane, padded);
    View ties = code_scratch(c, s->order.lane, padded);
    View sorted = code_scratch(c, ELEMENT_U32, padded);

    compute_keys(s, keys);
    Register rounded_up = with_number(c, OP_ADD, s->end, group_length - 1);
    LOOP (c, group, number(c, 0), with_number(c, OP_DIVIDE, rounded_up, group_length))
        count_preceding(s, keys, times(c, group, group_length), vectors, ranks, ties);
    /* Equal items have one rank, and take the places from there in turn. */
    LOOP (c, item, number(c, 0), s->end) {
        Register rank = load_number(c, ranks, item);
        store(c, sorted, plus(c, rank, take_next(c, ties, rank)), item);
    }
    return sorted;
}
