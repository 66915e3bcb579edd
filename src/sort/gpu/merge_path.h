/* Inside sorting on a GPU: one level of a merge sort, shared among threads.
 *
 * Each thread makes a chunk of the output. A binary search tells it how many of the items before
 * its chunk come from the left run (the merge path of Odeh, Green and others). */
#ifndef PLAIT_SORT_GPU_MERGE_PATH_H
#define PLAIT_SORT_GPU_MERGE_PATH_H

#include "sort/sorter.h"

enum { CHUNK_BITS = 3, CHUNK = 1 << CHUNK_BITS };

/* What moves with each item: its keys, or if the order has none, the operands that the comparator
 * reads. The last column holds the item's position. */
typedef struct Columns {
    Tensors tensors;
    Register start;
    bool is_skewed; /* has a gap after every SKEW_PERIOD cells, to spread chunks over banks */
} Columns;

enum { SKEW_PERIOD = 32 };

typedef VEC(Element) ColumnTypes;

ColumnTypes column_types(Sorter *s);

/* The item at a position of the present row of the operands, as a value for each column. */
Register *item_from_operands(Sorter *s, Register position);

Register *load_item(Code *c, Columns columns, Register at);
void store_item(Code *c, Columns columns, Register at, const Register *item);
Register load_position(Code *c, Columns columns, Register at);

/* Merges the runs of 2^level among `length` items in pairs. Of each run, only as many items as the
 * results keep are read or written. */
typedef struct Merge {
    Columns from, to;
    Register length, level;
    /* For an order with no keys, two numbers for each chunk. A search can go astray if the
     * comparator is no ordering, so each chunk notes where in the left run it began and ended. */
    View marks;
} Merge;

/* Writes the `size` items from `place`, which lie in one pair's output. */
void merge_chunk(Sorter *s, const Merge *merge, Register place, Register size);

/* Once all chunks are written, and if a pair starts at `place`: goes through its chunks, and makes
 * again any that did not begin where the one before ended. The pair is then merged as one thread
 * would have done it, and as the evaluator does. */
void mend_pair(Sorter *s, const Merge *merge, Register place);

#endif
