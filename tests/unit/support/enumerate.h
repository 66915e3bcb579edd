/* The true verdict on each read, found by visiting every trip of every stage's loops. It uses
 * neither lowering's index maps nor the simplifier. */
#ifndef PLAIT_TESTS_ENUMERATE_H
#define PLAIT_TESTS_ENUMERATE_H

#include "lower/lower.h"

typedef struct Truth {
    Verdict verdict;
    int64_t reads;     /* of single elements */
    int64_t foreign;   /* those that some other thread wrote */
    bool is_unwritten; /* some element that it reads is never computed */
} Truth;

/* One for each of the dependences. Tensors are in the memory that lowering gave them; or with
 * `asked`, the schedule before lowering, in the narrowest that it and the true verdicts allow. */
const Truth *enumerate_reads(Arena *arena, const Lowered *lowered, const Schedule *asked);

#endif
