/* Programs of sorts, run as kernels and compared with the evaluator bit for bit. */
#ifndef PLAIT_TESTS_SORT_CASE_H
#define PLAIT_TESTS_SORT_CASE_H

#include "runtime/client.h"

typedef enum Contents {
    CONTENTS_MIXED,     /* any bits, with many duplicates, zeros of both signs and NaNs */
    CONTENTS_SPARSE,    /* differing in two bits far apart, so that some digits are constant */
    CONTENTS_EQUAL,     /* all the same */
    CONTENTS_ASCENDING, /* as integers */
    CONTENTS_COUNT,
} Contents;

typedef struct SortCase {
    /* The operands' elements, as in "f32 i8". A last operand that counts along the axis is added,
     * and shows whether the sort was stable. */
    const char *elements;
    /* Lines of `name op operand... element`, where operand k is `ak` on the left and `bk` on the
     * right. An op in capitals is a comparison, in the total order if it ends in `!`. The last line
     * gives the verdict. NULL makes the case the composite top_k. */
    const char *comparator;
    int64_t outer, length, inner; /* the sorted axis is the middle one; top_k has no inner */
    int64_t k;
    const char *method; /* of the first launch; NULL for any */
} SortCase;

typedef VEC(SortCase) SortCases;

/* Generates the kernels' source, and does not run the C compiler. */
const Program *plan_sort_case(Arena *arena, const Client *client, SortCase test);

/* Compiles all the cases as one program, and runs it on each of the first `kinds` of contents. */
void assert_sort_cases(Arena *arena, Client *client, const SortCase *cases, int count, int kinds);

#endif
