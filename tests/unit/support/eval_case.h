/* Single operations with known results, for tables of them. */
#ifndef PLAIT_TESTS_EVAL_CASE_H
#define PLAIT_TESTS_EVAL_CASE_H

#include "eval/eval.h"

enum { MOST_CASE_TENSORS = 5 };

/* A tensor is written as its type, a space and its elements: "2xi32 [1, 2]". */
typedef struct EvalCase {
    const char *op; /* in the stablehlo dialect, unless it names another */
    const char *operands[MOST_CASE_TENSORS], *results[MOST_CASE_TENSORS];
    const char *details; /* regions and attributes, in the generic form */
    double tolerance;    /* absolute; with none the bits must be equal, NaN payloads aside */
    const char *refusal; /* if set, the run must fail with a message that holds this */
} EvalCase;

/* A region that combines two scalars of `type` with `op`. */
#define COMBINER(op, type)                                                                         \
    "{^bb0(%x: tensor<" type ">, %y: tensor<" type ">): %z = stablehlo." op                        \
    " %x, %y : tensor<" type "> stablehlo.return %z : tensor<" type ">}"

void assert_eval_cases(Arena *arena, const EvalCase *cases, int count);

/* Reads and verifies; fails the test on an error. */
Module *read_verified(Arena *arena, const char *text);

#endif
