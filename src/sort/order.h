/* Inside sorting: what a comparator means. */
#ifndef PLAIT_SORT_ORDER_H
#define PLAIT_SORT_ORDER_H

#include "fuse/expr.h"

/* A u32 or u64 below 2^bits, computed from the left item alone. */
typedef struct SortKey {
    const Expr *value;
    int bits;
} SortKey;

typedef VEC(SortKey) SortKeys;

/* Parameters 2k and 2k + 1 are operand k of the left item and of the right one. */
typedef struct Order {
    ExprPool *pool;
    const Expr *precedes;
    /* If there are any, `precedes` is their ascending lexicographic order. */
    SortKeys keys;
    Element lane; /* i64 if a key is computed through some 64-bit value, else i32 */
} Order;

/* Of a sort or a top_k. */
Order order_of(Arena *arena, const Node *node);

/* The keys in pieces of at most 32 bits, as u32. */
SortKeys order_words(const Order *order);

/* A key as an `order->lane`: processors compare signed vectors faster. */
const Expr *order_signed(const Order *order, SortKey key);

bool reads_operand(Arena *arena, const Expr *expr, int operand);

#endif
