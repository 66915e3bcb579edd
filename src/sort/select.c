/* The first few of a long row.
 *
 * Candidates collect in a buffer. When it is full it is sorted and cut down to those that are kept,
 * and the last of them is the threshold that later items must beat. In a row in no special order
 * each round goes twice as far as the one before, so nearly all the time is a scan in vectors. */
#include "sort/sorter.h"

enum {
    LEAST_NEWCOMERS = 12,
    MOST_PIECES = 16,
    LEAST_PIECE_LENGTH = 1 << 15,
    /* Below this many items for each one kept, a split costs more rounds than it is worth. */
    LEAST_PIECE_RATIO = 64,
    SCAN_CYCLES = 1,
};

static const char method[] = "selection";

typedef struct Selection {
    Sorter *sorter;
    const Expr *key;
    View candidates;      /* their positions; among equal keys, ascending */
    Register count, next; /* variables: of candidates, and the first position not yet seen */
    Register end;
} Selection;

static int64_t newcomers(const Sorter *s)
{
    return max_i64(s->kept, LEAST_NEWCOMERS);
}

/* A vector's candidates are all taken, even if the first fills the buffer. */
static int64_t buffer_length(const Sorter *s)
{
    return s->kept + newcomers(s) + s->lanes;
}

bool selection_pays(const Sorter *s)
{
    return s->order.keys.count == 1 && s->length >= 3 * buffer_length(s) &&
           s->kept * MOST_PIECES <= MOST_UNSPLIT_ITEMS;
}

static Register beats(const Selection *selection, Register position, Register threshold)
{
    Register keys = sort_key_at(selection->sorter, selection->key, position, true);
    return code_compare(&selection->sorter->code, keys, DIRECTION_LT, threshold);
}

/* Notes the vectors that hold a candidate, until there are enough to fill the buffer; gives their
 * number. Taking the candidates at once would mispredict a branch for each. */
static Register find_hits(const Selection *selection, View hits, Register threshold)
{
    Sorter *s = selection->sorter;
    Code *c = &s->code;
    Register first = code_get(c, selection->next), found = code_variable(c, number(c, 0));
    Register unseen = code_binary(c, OP_SUBTRACT, selection->end, first);
    LOOP (c, step, number(c, 0), with_number(c, OP_DIVIDE, unseen, s->lanes)) {
        Register position = plus(c, first, times(c, step, s->lanes));
        store(c, hits, code_get(c, found), position);
        increase(c, found, code_any(c, beats(selection, position, threshold)));
        Register so_far = code_get(c, found);
        code_break_if(c, code_compare(c, so_far, DIRECTION_EQ, number(c, newcomers(s))));
    }
    return code_get(c, found);
}

/* Goes on until the buffer is full or the piece ends. */
static void collect_candidates(const Selection *selection)
{
    Sorter *s = selection->sorter;
    Code *c = &s->code;
    Register last_kept = load_number(c, selection->candidates, number(c, s->kept - 1));
    Register threshold = sort_key_at(s, selection->key, last_kept, false);
    View hits = code_scratch(c, ELEMENT_U32, newcomers(s));
    Register found = find_hits(selection, hits, threshold);
    code_set(c, selection->next, selection->end);
    LOOP (c, hit, number(c, 0), found) {
        Register position = load_number(c, hits, hit);
        Register passes = beats(selection, position, threshold);
        for (int lane = 0; lane < s->lanes; lane++) {
            Register place = code_get(c, selection->count);
            store(c, selection->candidates, place, with_number(c, OP_ADD, position, lane));
            increase(c, selection->count, instr_extract(&c->builder, passes, lane));
        }
        Register count = code_get(c, selection->count);
        Register is_full = code_compare(c, count, DIRECTION_GE, number(c, s->kept + newcomers(s)));
        WHEN (c, is_full)
            code_set(c, selection->next, with_number(c, OP_ADD, position, s->lanes));
        code_break_if(c, is_full);
    }
}

static void keep_first(const Selection *selection, View kept)
{
    Sorter *s = selection->sorter;
    Code *c = &s->code;
    pick_items(s, selection->candidates, code_get(c, selection->count), buffer_length(s));
    View sorted = sort_items(s);
    LOOP (c, place, number(c, 0), number(c, s->kept))
        store(c, kept, place, position_of(s, item_at(c, sorted, place)));
    LOOP (c, place, number(c, 0), number(c, s->kept))
        store(c, selection->candidates, place, load(c, kept, place));
    code_set(c, selection->count, number(c, s->kept));
}

/* Leaves in `kept` the positions of the present piece's first items, in order. */
static void select_in_piece(Sorter *s, View kept)
{
    Code *c = &s->code;
    Selection selection = {.sorter = s,
                           .key = order_signed(&s->order, s->order.keys.items[0]),
                           .candidates = code_scratch(c, ELEMENT_U32, buffer_length(s)),
                           .end = s->end};
    /* The buffer starts full, with as many items as leaves whole vectors to scan. */
    Register length = code_binary(c, OP_SUBTRACT, s->end, s->begin);
    int64_t full = s->kept + newcomers(s);
    Register odd = with_number(c, OP_AND, with_number(c, OP_SUBTRACT, length, full), s->lanes - 1);
    Register count = with_number(c, OP_ADD, odd, full);
    LOOP (c, item, number(c, 0), count)
        store(c, selection.candidates, item, plus(c, s->begin, item));
    selection.count = code_variable(c, count);
    selection.next = code_variable(c, plus(c, s->begin, count));
    LOOP (c, bound, number(c, 0), length) {
        keep_first(&selection, kept);
        code_break_if(c, code_compare(c, code_get(c, selection.next), DIRECTION_EQ, selection.end));
        collect_candidates(&selection);
    }
}

void select_first(Sorter *s)
{
    Code *c = &s->code;
    int64_t shortest = max_i64(LEAST_PIECE_LENGTH, LEAST_PIECE_RATIO * s->kept);
    int64_t pieces = clamp_i64(s->length / shortest, 1, max_i64(MOST_PIECES / s->rows, 1));
    begin_phase(s, method, "scan for candidates", ceil_div(s->length, pieces), SCAN_CYCLES);
    if (pieces == 1) {
        View kept = code_scratch(c, ELEMENT_U32, s->kept);
        select_in_piece(s, kept);
        s->picks = (View){0};
        s->end = number(c, s->kept);
        write_results(s, kept);
        return;
    }
    int64_t count = pieces * s->kept;
    const Tensor *finalists = tensor_create(c->arena, ELEMENT_U32, s->rows * count);
    Register share = plus(c, times(c, s->row, pieces), s->piece);
    select_in_piece(s, (View){finalists, times(c, share, s->kept), 1});
    end_launch(s);
    begin_phase(s, method, "take the pieces' candidates", s->length, 0);
    pick_items(s, (View){finalists, times(c, s->row, count), 1}, number(c, count), count);
    write_results(s, sort_items(s));
}
