#include "sort/sorter.h"

#include <inttypes.h>

enum {
    LEAST_TASK_ITEMS = 2048,
    /* Strided rows share cache lines with their neighbours. */
    NEIGHBOUR_ROWS = 16,
    LEAST_TASKS = 8,
};

static void begin_launch(Sorter *s, int64_t piece_length)
{
    Code *c = &s->code;
    int64_t pieces = ceil_div(s->length, piece_length), shares = s->rows * pieces;
    int64_t each = ceil_div(LEAST_TASK_ITEMS, piece_length);
    if (s->stride > 1 && shares >= LEAST_TASKS * NEIGHBOUR_ROWS)
        each = round_up(each, NEIGHBOUR_ROWS);
    Register first = times(c, code_begin(c, ceil_div(shares, each), s->lanes), each);
    Register last = with_number(c, OP_MINIMUM, with_number(c, OP_ADD, first, each), shares);
    Register share = code_loop(c, first, last);
    s->row = pieces > 1 ? with_number(c, OP_REMAINDER, share, s->rows) : share;
    s->piece = pieces > 1 ? with_number(c, OP_DIVIDE, share, s->rows) : number(c, 0);
    s->begin = times(c, s->piece, piece_length);
    s->end = number(c, s->length);
    if (pieces > 1)
        s->end = code_binary(c, OP_MINIMUM, with_number(c, OP_ADD, s->begin, piece_length), s->end);
    s->picks = (View){0};
}

void begin_phase(Sorter *s, const char *method, const char *job, int64_t piece_length,
                 int64_t cycles)
{
    if (s->is_split && s->code.launch)
        end_launch(s);
    if (!s->code.launch) {
        begin_launch(s, piece_length);
        s->phase = (SortLaunch){.method = method,
                                .description = arena_printf(
                                    s->code.arena,
                                    "%" PRId64 " rows of %" PRId64 ", in pieces of %" PRId64 "\n",
                                    s->rows, s->length, min_i64(piece_length, s->length))};
    }
    s->phase.description = arena_printf(s->code.arena, "%s  %s\n", s->phase.description, job);
    s->phase.work += cycles * s->capacity * s->rows;
}

void end_launch(Sorter *s)
{
    code_close(&s->code);
    s->phase.launch = code_end(&s->code);
    vec_push(s->code.arena, &s->launches, s->phase);
}

void pick_items(Sorter *s, View picks, Register count, int64_t capacity)
{
    s->picks = picks;
    s->piece = s->begin = number(&s->code, 0);
    s->end = count;
    s->capacity = capacity;
}

const Tensor *work_space(Sorter *s, Element element, int64_t count)
{
    return s->is_split ? tensor_create(s->code.arena, element, s->rows * count)
                       : code_scratch(&s->code, element, count).tensor;
}

View in_row(Sorter *s, const Tensor *work)
{
    Code *c = &s->code;
    return (View){work, s->is_split ? times(c, s->row, work->count / s->rows) : number(c, 0), 1};
}

/* The present row of an operand or result. */
static View row_of(Sorter *s, const Tensor *tensor)
{
    Code *c = &s->code;
    Register start =
        times(c, with_number(c, OP_DIVIDE, s->row, s->stride), tensor->count / s->rows * s->stride);
    if (s->stride > 1)
        start = plus(c, start, with_number(c, OP_REMAINDER, s->row, s->stride));
    return (View){tensor, start, s->stride};
}

Register position_of(Sorter *s, Register item)
{
    return s->picks.tensor ? load_number(&s->code, s->picks, item) : item;
}

Register sort_operand_at(Sorter *s, int operand, Register position, bool is_vector)
{
    const Tensor *tensor = s->operands.items[operand];
    if (!tensor->value)
        return code_counting(&s->code, tensor->element, position, is_vector);
    return code_load(&s->code, row_of(s, tensor), position, is_vector);
}

Register sort_key_at(Sorter *s, const Expr *key, Register position, bool is_vector)
{
    Code *c = &s->code;
    Register *parameters = NEW_ARRAY(c->arena, Register, 2 * s->operands.count);
    for (int operand = 0; operand < s->operands.count; operand++)
        if (reads_operand(c->arena, key, operand))
            parameters[2 * operand] = sort_operand_at(s, operand, position, is_vector);
    Register value = code_expr(c, key, parameters);
    return is_vector ? instr_vector(&c->builder, value) : value;
}

Register item_at(Code *c, View sorted, Register place)
{
    return code_convert(c, ELEMENT_I64, code_convert(c, ELEMENT_U32, load(c, sorted, place)));
}

void write_item(Sorter *s, Register place, Register position)
{
    FOR_EACH (result, s->results) {
        if (!result)
            continue;
        Register value = sort_operand_at(s, result_at, position, false);
        store(&s->code, row_of(s, result), place, value);
    }
}

void write_results(Sorter *s, View sorted)
{
    Code *c = &s->code;
    LOOP (c, place, s->begin, with_number(c, OP_MINIMUM, s->end, s->kept))
        write_item(s, place, position_of(s, item_at(c, sorted, place)));
    end_launch(s);
}
