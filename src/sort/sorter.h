/* Inside sorting: what the methods share.
 *
 * A method finds the order of a row's items, and the operands are then gathered once. It is written
 * as a series of phases. If rows are split, each phase is a launch whose tasks take pieces of rows;
 * otherwise one task runs all the phases of a row. */
#ifndef PLAIT_SORT_SORTER_H
#define PLAIT_SORT_SORTER_H

#include "base/arith.h"
#include "lower/code.h"
#include "sort/order.h"
#include "sort/sort.h"

/* Bounds the scratch memory of a thread, to 2 MiB for a radix sort. */
enum { MOST_UNSPLIT_ITEMS = 1 << 17 };

typedef struct Sorter {
    Code code;
    Order order;
    int lanes;
    int64_t rows, length, stride;
    int64_t kept; /* the results' rows hold the first this many */
    /* An operand with no value is each item's position; a NULL result is not wanted. */
    Tensors operands, results;
    bool is_split;
    int64_t capacity; /* the most items that a row has to sort */

    /* The phase that is being written is for items `begin` to `end`, a piece of one row. */
    SortLaunch phase;
    Register row, piece, begin, end;
    View picks; /* if set, the items are those at these positions rather than the whole row */
    SortLaunches launches;
} Sorter;

/* `cycles` are for each item of a row's capacity. Unless rows are split, a phase continues the
 * launch that is open. */
void begin_phase(Sorter *s, const char *method, const char *job, int64_t piece_length,
                 int64_t cycles);
void end_launch(Sorter *s);

/* Makes the items the `count` positions in `picks`. */
void pick_items(Sorter *s, View picks, Register count, int64_t capacity);

/* Memory that lasts from phase to phase, and the present row's `count` elements of it. */
const Tensor *work_space(Sorter *s, Element element, int64_t count);
View in_row(Sorter *s, const Tensor *work);

Register position_of(Sorter *s, Register item);

/* A vector is of consecutive positions. */
Register sort_operand_at(Sorter *s, int operand, Register position, bool is_vector);
Register sort_key_at(Sorter *s, const Expr *key, Register position, bool is_vector);

/* Each method leaves a phase open, and gives the row's items in order, for item_at to read. */
View sort_by_ranks(Sorter *s);
View sort_by_radix(Sorter *s);
View sort_by_merging(Sorter *s);
View sort_items(Sorter *s); /* by the best of those */
Register item_at(Code *c, View sorted, Register place);

/* For each item. */
int64_t rank_cycles(const Sorter *s);
int64_t radix_cycles(const Sorter *s);

/* Copies the operands at `position` of the present row to `place` in the results. */
void write_item(Sorter *s, Register place, Register position);

/* Gathers the operands for the present piece, and ends the launch. */
void write_results(Sorter *s, View sorted);

/* For an order of one key, with few enough items kept. */
bool selection_pays(const Sorter *s);
void select_first(Sorter *s);

/* All of a sort or top_k, with no phases or pieces. */
void sort_on_gpu(Sorter *s, const GpuLimits *limits);

#endif
