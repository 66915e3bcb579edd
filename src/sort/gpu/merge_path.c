#include "sort/gpu/merge_path.h"

static bool is_compared(Sorter *s, int operand)
{
    return !s->order.keys.count && reads_operand(s->code.arena, s->order.precedes, operand);
}

ColumnTypes column_types(Sorter *s)
{
    Arena *arena = s->code.arena;
    ColumnTypes types = {0};
    FOR_EACH (key, s->order.keys)
        vec_push(arena, &types, key.value->element);
    FOR_EACH (operand, s->operands)
        if (is_compared(s, operand_at))
            vec_push(arena, &types, operand->element);
    vec_push(arena, &types, ELEMENT_U32);
    return types;
}

Register *item_from_operands(Sorter *s, Register position)
{
    Register *item = NEW_ARRAY(s->code.arena, Register, column_types(s).count), *next = item;
    FOR_EACH (key, s->order.keys)
        *next++ = sort_key_at(s, key.value, position, false);
    for (int operand = 0; operand < s->operands.count; operand++)
        if (is_compared(s, operand))
            *next++ = sort_operand_at(s, operand, position, false);
    *next = position;
    return item;
}

static Register cell_of(Code *c, Columns columns, Register at)
{
    Register cell = plus(c, columns.start, at);
    if (!columns.is_skewed)
        return cell;
    return plus(c, cell, shifted_right(c, cell, number(c, __builtin_ctz(SKEW_PERIOD))));
}

Register *load_item(Code *c, Columns columns, Register at)
{
    Register *item = NEW_ARRAY(c->arena, Register, columns.tensors.count);
    FOR_EACH (tensor, columns.tensors)
        item[tensor_at] = load(c, whole(c, tensor), cell_of(c, columns, at));
    return item;
}

void store_item(Code *c, Columns columns, Register at, const Register *item)
{
    FOR_EACH (tensor, columns.tensors)
        store(c, whole(c, tensor), cell_of(c, columns, at), item[tensor_at]);
}

Register load_position(Code *c, Columns columns, Register at)
{
    return load_number(c, whole(c, vec_last(columns.tensors)), cell_of(c, columns, at));
}

static Register precedes(Sorter *s, const Register *a, const Register *b)
{
    Code *c = &s->code;
    Register verdict = NULL;
    for (int key = s->order.keys.count - 1; key >= 0; key--) {
        Register is_less = below(c, a[key], b[key]);
        verdict = verdict ? instr_select(&c->builder, code_compare(c, a[key], DIRECTION_EQ, b[key]),
                                         verdict, is_less)
                          : is_less;
    }
    if (verdict)
        return verdict;
    Register *parameters = NEW_ARRAY(c->arena, Register, 2 * s->operands.count);
    for (int operand = 0; operand < s->operands.count; operand++) {
        if (is_compared(s, operand)) {
            parameters[2 * operand] = *a++;
            parameters[2 * operand + 1] = *b++;
        }
    }
    return code_expr(c, s->order.precedes, parameters);
}

/* Two neighbouring runs: where each starts, how many of its items count, and how many they make. */
typedef struct Pair {
    Register left, right, left_count, right_count, made;
} Pair;

static Register kept_of(Sorter *s, Register count)
{
    return s->kept < s->length ? with_number(&s->code, OP_MINIMUM, count, s->kept) : count;
}

static Pair pair_at(Sorter *s, const Merge *merge, Register place)
{
    Code *c = &s->code;
    Register run = shifted_left(c, number(c, 1), merge->level);
    Register pair_bits = with_number(c, OP_ADD, merge->level, 1);
    Pair pair = {.left = shifted_left(c, shifted_right(c, place, pair_bits), pair_bits)};
    Register rest = with_number(c, OP_MAXIMUM, minus(c, merge->length, pair.left), 0);
    Register lefts = least(c, rest, run);
    pair.right = plus(c, pair.left, lefts);
    pair.left_count = kept_of(s, lefts);
    pair.right_count = kept_of(s, least(c, minus(c, rest, lefts), run));
    pair.made = kept_of(s, plus(c, pair.left_count, pair.right_count));
    return pair;
}

/* How many of the first `before` items of the output come from the left run. */
static Register search(Sorter *s, const Merge *merge, Pair pair, Register before)
{
    Code *c = &s->code;
    Register lows =
        code_variable(c, with_number(c, OP_MAXIMUM, minus(c, before, pair.right_count), 0));
    Register highs = code_variable(c, least(c, before, pair.left_count));
    LOOP (c, halving, number(c, 0), with_number(c, OP_ADD, merge->level, 1)) {
        Register low = code_get(c, lows), high = code_get(c, highs);
        code_break_if(c, code_compare(c, low, DIRECTION_EQ, high));
        Register middle = shifted_right(c, plus(c, low, high), number(c, 1));
        Register next = with_number(c, OP_ADD, middle, 1);
        Register is_late =
            precedes(s, load_item(c, merge->from, plus(c, pair.right, minus(c, before, next))),
                     load_item(c, merge->from, plus(c, pair.left, middle)));
        code_set(c, lows, instr_select(&c->builder, is_late, low, next));
        code_set(c, highs, instr_select(&c->builder, is_late, middle, high));
    }
    return code_get(c, lows);
}

/* The next item of a run, or some item of the pair if the run is spent. */
static Register *head_of(Code *c, const Merge *merge, Register start, Register used, Register count)
{
    Register last = with_number(c, OP_SUBTRACT, count, 1);
    return load_item(c, merge->from, plus(c, start, least(c, used, last)));
}

/* Makes up to `size` items after the first `before`. The variable `taken` counts the left run's. */
static void take_items(Sorter *s, const Merge *merge, Pair pair, Register before, Register size,
                       Register taken)
{
    Code *c = &s->code;
    LOOP (c, done, before, least(c, plus(c, before, size), pair.made)) {
        Register lefts = code_get(c, taken), rights = minus(c, done, lefts);
        Register *left = head_of(c, merge, pair.left, lefts, pair.left_count);
        Register *right = head_of(c, merge, pair.right, rights, pair.right_count);
        Register wins =
            code_binary(c, OP_AND, precedes(s, right, left), below(c, rights, pair.right_count));
        wins = code_binary(c, OP_OR, wins, code_compare(c, lefts, DIRECTION_EQ, pair.left_count));
        for (int column = 0; column < merge->from.tensors.count; column++)
            left[column] = instr_select(&c->builder, wins, right[column], left[column]);
        store_item(c, merge->to, plus(c, pair.left, done), left);
        code_set(c, taken,
                 instr_select(&c->builder, wins, lefts, with_number(c, OP_ADD, lefts, 1)));
    }
}

/* Where the chunk at `place` has its beginning noted, and after that its end. */
static View marks_at(Code *c, const Merge *merge, Register place)
{
    return view_from(c, merge->marks, times(c, shifted_right(c, place, number(c, CHUNK_BITS)), 2));
}

static Register has_several_chunks(Code *c, Pair pair)
{
    return below(c, number(c, CHUNK), pair.made);
}

void merge_chunk(Sorter *s, const Merge *merge, Register place, Register size)
{
    Code *c = &s->code;
    Pair pair = pair_at(s, merge, place);
    Register before = minus(c, place, pair.left);
    WHEN (c, below(c, before, pair.made)) {
        Register first = search(s, merge, pair, before), taken = code_variable(c, first);
        take_items(s, merge, pair, before, size, taken);
        if (!merge->marks.tensor)
            continue;
        WHEN (c, has_several_chunks(c, pair)) {
            store(c, marks_at(c, merge, place), number(c, 0), first);
            store(c, marks_at(c, merge, place), number(c, 1), code_get(c, taken));
        }
    }
}

void mend_pair(Sorter *s, const Merge *merge, Register place)
{
    Code *c = &s->code;
    Pair pair = pair_at(s, merge, place);
    Register is_first = code_compare(c, place, DIRECTION_EQ, pair.left);
    WHEN (c, code_binary(c, OP_AND, is_first, has_several_chunks(c, pair))) {
        Register taken = code_variable(c, number(c, 0));
        Register padded = with_number(c, OP_ADD, pair.made, CHUNK - 1);
        LOOP (c, chunk, number(c, 0), shifted_right(c, padded, number(c, CHUNK_BITS))) {
            Register before = times(c, chunk, CHUNK), expected = code_get(c, taken);
            View marks = marks_at(c, merge, plus(c, place, before));
            Register began = load_number(c, marks, number(c, 0));
            code_set(c, taken, load_number(c, marks, number(c, 1)));
            WHEN (c, code_compare(c, began, DIRECTION_NE, expected)) {
                code_set(c, taken, expected);
                take_items(s, merge, pair, before, number(c, CHUNK), taken);
            }
        }
    }
}
