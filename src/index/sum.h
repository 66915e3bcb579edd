/* Inside the index simplifier: building sums and interning atoms. */
#ifndef PLAIT_INDEX_SUM_H
#define PLAIT_INDEX_SUM_H

#include "index/index.h"

enum { INLINE_TERMS = 8 };

/* A sum under construction, its terms in order of id. Most never leave `first_terms`. */
typedef struct Sum {
    IndexPool *pool;
    int64_t constant;
    int count, capacity;
    IndexTerm *spilled_terms;
    IndexTerm first_terms[INLINE_TERMS];
} Sum;

void sum_add(Sum *sum, const Index *a, int64_t factor);
const Index *sum_finish(Sum *sum);

/* Any expression seen as a sum: an atom is its own only term. */
static inline int term_count(const Index *a)
{
    return a->kind == INDEX_SUM ? a->term_count : 1;
}

static inline IndexTerm term_at(const Index *a, int at)
{
    return a->kind == INDEX_SUM ? a->terms[at] : (IndexTerm){1, a};
}

static inline int64_t constant_part(const Index *a)
{
    return a->kind == INDEX_SUM ? a->constant : 0;
}

/* The pool's one copy of `candidate`, whose bounds the caller has set. */
const Index *index_intern(IndexPool *pool, Index candidate);

#endif
