/* Any comparator: a merge sort with no branch on the data.
 *
 * Each step takes one item from a run that still has some, whatever the comparator says, so the
 * result is always a permutation. The merges are those of the evaluator, so it is the same one. */
#include "sort/sorter.h"

enum { MOST_PIECES = 16, STEP_CYCLES = 10, COPY_CYCLES = 2 };

static const char method[] = "merge sort";

/* The operands that the comparator reads move with the items, in columns of two halves. The column
 * after the operands' holds the items' numbers; those of other operands are NULL. */
static Tensors make_columns(Sorter *s)
{
    Code *c = &s->code;
    Tensors columns = {0};
    FOR_EACH (operand, s->operands) {
        bool is_read = reads_operand(c->arena, s->order.precedes, operand_at);
        vec_push(c->arena, &columns,
                 is_read ? work_space(s, operand->element, 2 * s->length) : NULL);
    }
    vec_push(c->arena, &columns, work_space(s, ELEMENT_U32, 2 * s->length));
    LOOP (c, item, s->begin, s->end)
        FOR_EACH (column, columns)
            if (column)
                store(c, in_row(s, column), item,
                      column_at < s->operands.count ? sort_operand_at(s, column_at, item, false)
                                                    : item);
    return columns;
}

/* The half that holds runs of 2^level items. */
static View runs_of(Sorter *s, const Tensor *column, Register level)
{
    Code *c = &s->code;
    return view_from(c, in_row(s, column), times(c, with_number(c, OP_AND, level, 1), s->length));
}

static Register precedes(Sorter *s, Tensors columns, Register level, Register a, Register b)
{
    Code *c = &s->code;
    Register *parameters = NEW_ARRAY(c->arena, Register, 2 * s->operands.count);
    for (int operand = 0; operand < s->operands.count; operand++) {
        if (!columns.items[operand])
            continue;
        View runs = runs_of(s, columns.items[operand], level);
        parameters[2 * operand] = load(c, runs, a);
        parameters[2 * operand + 1] = load(c, runs, b);
    }
    return code_expr(c, s->order.precedes, parameters);
}

static void merge_pair(Sorter *s, Tensors columns, Register level, Register start, Register middle,
                       Register end)
{
    Code *c = &s->code;
    Register lefts = code_variable(c, start), rights = code_variable(c, middle);
    Register last = with_number(c, OP_SUBTRACT, end, 1);
    LOOP (c, place, start, end) {
        Register left = code_get(c, lefts), right = code_get(c, rights);
        /* If the left run is spent, the right one has items, so `left` is in bounds. */
        Register wins = precedes(s, columns, level, code_binary(c, OP_MINIMUM, right, last), left);
        wins = code_binary(c, OP_AND, wins, code_compare(c, right, DIRECTION_LT, end));
        wins = code_binary(c, OP_OR, wins, code_compare(c, left, DIRECTION_EQ, middle));
        /* In arithmetic, because C compilers turn a choice into a branch. */
        Register step = code_convert(c, ELEMENT_I64, wins);
        Register gap = code_binary(c, OP_SUBTRACT, right, left);
        Register taken = plus(c, left, code_binary(c, OP_MULTIPLY, gap, step));
        FOR_EACH (column, columns) {
            if (!column)
                continue;
            Register value = load(c, runs_of(s, column, level), taken);
            store(c, runs_of(s, column, with_number(c, OP_ADD, level, 1)), place, value);
        }
        increase(c, rights, step);
        increase(c, lefts, with_number(c, OP_XOR, step, 1));
    }
}

static void merge_level(Sorter *s, Tensors columns, Register level)
{
    Code *c = &s->code;
    Register run = code_binary(c, OP_SHIFT_LEFT, number(c, 1), level);
    Register starts = code_variable(c, s->begin);
    LOOP (c, bound, s->begin, s->end) {
        Register start = code_get(c, starts);
        code_break_if(c, code_compare(c, start, DIRECTION_EQ, s->end));
        Register middle = code_binary(c, OP_MINIMUM, plus(c, start, run), s->end);
        Register end = code_binary(c, OP_MINIMUM, plus(c, middle, run), s->end);
        merge_pair(s, columns, level, start, middle, end);
        code_set(c, starts, end);
    }
}

View sort_by_merging(Sorter *s)
{
    Code *c = &s->code;
    int levels = 0;
    while (INT64_C(1) << levels < s->length)
        levels++;
    int within = s->is_split ? levels - __builtin_ctz(MOST_PIECES) : levels;
    int64_t piece_length = INT64_C(1) << within;
    begin_phase(s, method, "sort each piece", piece_length, COPY_CYCLES + within * STEP_CYCLES);
    Tensors columns = make_columns(s);
    LOOP (c, level, number(c, 0), number(c, within))
        merge_level(s, columns, level);
    for (int level = within; level < levels; level++) {
        begin_phase(s, method, "merge two pieces", INT64_C(2) << level, STEP_CYCLES);
        merge_level(s, columns, number(c, level));
    }
    begin_phase(s, method, "gather", piece_length, COPY_CYCLES);
    return runs_of(s, vec_last(columns), number(c, levels));
}
