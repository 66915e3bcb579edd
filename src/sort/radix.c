/* Long rows: a radix sort, from the least significant digit up.
 *
 * A record is a 32-bit word of the keys above the number of its item. Each pass moves the records
 * between the halves of their buffer, unless its digit is the same throughout the row. */
#include "sort/sorter.h"

enum {
    NARROW_DIGIT = 8,
    WIDE_DIGIT = 11,
    LEAST_ITEMS_FOR_WIDE_DIGITS = 4096,
    MOST_PIECES = 64,
    /* For each item, or in the last case each bucket. */
    RECORD_CYCLES = 4,
    COUNT_CYCLES = 2,
    MOVE_CYCLES = 3,
    BUCKET_CYCLES = 3,
};

static const char method[] = "radix sort";

typedef struct Digits {
    int count, bits;
    const Tensor *varying; /* for each piece, the bits in which some word differs from the first */
} Digits;

typedef struct Radix {
    Sorter *sorter;
    int64_t pieces, piece_length;
    const Tensor *records, *counts;
    Digits digits; /* of the word that the records hold */
} Radix;

static int widest_digit(const Sorter *s)
{
    return s->capacity < LEAST_ITEMS_FOR_WIDE_DIGITS ? NARROW_DIGIT : WIDE_DIGIT;
}

static Digits digits_of(const Sorter *s, SortKey word)
{
    int count = (int)ceil_div(word.bits, widest_digit(s));
    return (Digits){count, (int)ceil_div(word.bits, count), NULL};
}

int64_t radix_cycles(const Sorter *s)
{
    SortKeys words = order_words(&s->order);
    int64_t cycles = 0;
    FOR_EACH (word, words) {
        Digits digits = digits_of(s, word);
        cycles += RECORD_CYCLES + digits.count * (COUNT_CYCLES + MOVE_CYCLES) +
                  (digits.count * BUCKET_CYCLES << digits.bits) / s->capacity;
    }
    return cycles;
}

static Register digit_of(const Radix *r, Register record, int pass)
{
    Code *c = &r->sorter->code;
    Register shifted = with_number(c, OP_SHIFT_RIGHT_LOGICAL, record, 32 + pass * r->digits.bits);
    return with_number(c, OP_AND, shifted, (1 << r->digits.bits) - 1);
}

static Register varying_bits(const Radix *r)
{
    Code *c = &r->sorter->code;
    Register bits = code_variable(c, number(c, 0));
    LOOP (c, piece, number(c, 0), number(c, r->pieces)) {
        Register more = load(c, in_row(r->sorter, r->digits.varying), piece);
        code_set(c, bits, code_binary(c, OP_OR, code_get(c, bits), more));
    }
    return code_get(c, bits);
}

static Register is_needed(const Radix *r, Register varying, int pass)
{
    Code *c = &r->sorter->code;
    return code_compare(c, digit_of(r, varying, pass), DIRECTION_NE, number(c, 0));
}

/* Where the records lie before `pass`. */
static View records_before(const Radix *r, Register varying, int pass)
{
    Code *c = &r->sorter->code;
    Register half = number(c, 0);
    for (int earlier = 0; earlier < pass; earlier++)
        half = plus(c, half, code_convert(c, ELEMENT_I64, is_needed(r, varying, earlier)));
    return view_from(c, in_row(r->sorter, r->records),
                     times(c, with_number(c, OP_AND, half, 1), r->sorter->capacity));
}

static View sorted_records(const Radix *r)
{
    return records_before(r, varying_bits(r), r->digits.count);
}

static Register raised_word(Sorter *s, SortKey word, Register item)
{
    Register value = sort_key_at(s, word.value, position_of(s, item), false);
    return with_number(&s->code, OP_SHIFT_LEFT, code_convert(&s->code, ELEMENT_I64, value), 32);
}

/* Fills the first half, in the order that the less significant words have given. */
static void make_records(Radix *r, SortKey word)
{
    Sorter *s = r->sorter;
    Code *c = &s->code;
    View earlier = r->digits.count ? sorted_records(r) : (View){0};
    r->digits = digits_of(s, word);
    r->digits.varying = work_space(s, ELEMENT_I64, r->pieces);
    Register first = raised_word(s, word, number(c, 0)), varying = code_variable(c, number(c, 0));
    LOOP (c, place, s->begin, s->end) {
        Register item = earlier.tensor ? item_at(c, earlier, place) : place;
        Register raised = raised_word(s, word, item);
        store(c, in_row(s, r->records), place, code_binary(c, OP_OR, raised, item));
        Register differing = code_binary(c, OP_XOR, raised, first);
        code_set(c, varying, code_binary(c, OP_OR, code_get(c, varying), differing));
    }
    store(c, in_row(s, r->digits.varying), s->piece, code_get(c, varying));
}

static View counts_of(const Radix *r, Register piece)
{
    Code *c = &r->sorter->code;
    return view_from(c, in_row(r->sorter, r->counts), times(c, piece, 1 << r->digits.bits));
}

static void count_digits(const Radix *r, int pass)
{
    Sorter *s = r->sorter;
    Code *c = &s->code;
    Register varying = varying_bits(r);
    WHEN (c, is_needed(r, varying, pass)) {
        View records = records_before(r, varying, pass), counts = counts_of(r, s->piece);
        LOOP (c, digit, number(c, 0), number(c, 1 << r->digits.bits))
            store(c, counts, digit, number(c, 0));
        LOOP (c, place, s->begin, s->end)
            take_next(c, counts, digit_of(r, load(c, records, place), pass));
    }
}

/* For each digit, the first place of this piece's records: after those of all lesser digits, and
 * those of the same digit in earlier pieces. */
static View first_places(const Radix *r)
{
    Sorter *s = r->sorter;
    Code *c = &s->code;
    View places =
        s->is_split ? code_scratch(c, ELEMENT_U32, 1 << r->digits.bits) : counts_of(r, s->piece);
    Register total = code_variable(c, number(c, 0));
    LOOP (c, digit, number(c, 0), number(c, 1 << r->digits.bits)) {
        LOOP (c, piece, number(c, 0), s->piece)
            increase(c, total, load(c, counts_of(r, piece), digit));
        Register place = code_get(c, total);
        LOOP (c, piece, s->piece, number(c, r->pieces))
            increase(c, total, load(c, counts_of(r, piece), digit));
        store(c, places, digit, place);
    }
    return places;
}

static void move_records(const Radix *r, int pass)
{
    Sorter *s = r->sorter;
    Code *c = &s->code;
    Register varying = varying_bits(r);
    WHEN (c, is_needed(r, varying, pass)) {
        View from = records_before(r, varying, pass), to = records_before(r, varying, pass + 1);
        View places = first_places(r);
        LOOP (c, place, s->begin, s->end) {
            Register record = load(c, from, place);
            store(c, to, take_next(c, places, digit_of(r, record, pass)), record);
        }
    }
}

View sort_by_radix(Sorter *s)
{
    Radix r = {.sorter = s, .pieces = 1};
    /* Each piece reads the counts of all, which must not outweigh its own records. */
    while (s->is_split && r.pieces < MOST_PIECES &&
           4 * r.pieces * r.pieces << widest_digit(s) <= s->length)
        r.pieces *= 2;
    r.piece_length = ceil_div(s->length, r.pieces);
    SortKeys words = order_words(&s->order);
    for (int w = words.count - 1; w >= 0; w--) {
        begin_phase(s, method, "make records of a word of the keys", r.piece_length, RECORD_CYCLES);
        if (!r.records) {
            r.records = work_space(s, ELEMENT_I64, 2 * s->capacity);
            r.counts = work_space(s, ELEMENT_U32, r.pieces << widest_digit(s));
        }
        make_records(&r, words.items[w]);
        for (int pass = 0; pass < r.digits.count; pass++) {
            begin_phase(s, method, "count a digit", r.piece_length, COUNT_CYCLES);
            count_digits(&r, pass);
            begin_phase(s, method, "move by that digit", r.piece_length, MOVE_CYCLES);
            move_records(&r, pass);
        }
    }
    begin_phase(s, method, "gather", r.piece_length, RECORD_CYCLES);
    return sorted_records(&r);
}
