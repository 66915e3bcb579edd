/* The comparisons that self-checking programs ask for, through custom calls named `check.*`. */
#ifndef PLAIT_EVAL_CHECK_H
#define PLAIT_EVAL_CHECK_H

#include "ir/graph.h"

typedef enum CheckKind { CHECK_EXACT, CHECK_ABSOLUTE, CHECK_ULP } CheckKind;

/* Bools and integers must be equal under every kind. Any NaN matches any other, the two zeros
 * match, and the parts of a complex number are judged apart. */
typedef struct Check {
    CheckKind kind;
    double tolerance;            /* CHECK_ABSOLUTE */
    uint64_t min_ulps, max_ulps; /* CHECK_ULP; what is not finite is UINT64_MAX from all else */
    bool returns_verdict;        /* the call gives a bool instead of failing */
} Check;

/* Whether `node` is a well-formed check of its first operand against its second, and if so which.
 */
bool check_of(const Node *node, Check *check);

/* Fails with ERR_CHECK_FAILED, saying where and by how much, unless two dense tensors agree. */
Status check_compare(const Check *check, Type type, const void *actual, const void *expected,
                     Error *error);

#endif
