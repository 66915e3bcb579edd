/* Simplifies a program, and compares what the evaluator gives before and after. */
#ifndef PLAIT_TESTS_SIMPLIFIED_H
#define PLAIT_TESTS_SIMPLIFIED_H

#include "simplify/simplify.h"

extern const Target target_with_fma;

typedef struct SimplifyCase {
    /* Main's body, with `<2xf32>` for `tensor<2xf32>` and `$` for `stablehlo.`; `signature` is what
     * follows main's name, and `functions` are the others. */
    const char *signature, *body;
    /* The operations that remain, constants aside, as in `reduce{add} negate`; NULL for any. */
    const char *outline;
    const char *functions;
    bool folds, contracts;
    double tolerance; /* relative; with none the bits must be equal, NaN payloads aside */
} SimplifyCase;

Module *read_simplify_case(Arena *arena, const SimplifyCase *test);
void simplify_verified(Module *module, bool folds);
const char *outline_of(const Module *module);

/* Runs main on arguments made from `seed`: small whole numbers and, for odd seeds, NaN, infinities
 * and zeros of both signs as well. */
void **run_seeded(const Module *module, uint64_t seed);

/* Fails the test, showing `module`, if any result differs. */
void assert_same_results(const Module *module, void **expected, void **actual, double tolerance);

void assert_simplify_cases(Arena *arena, const SimplifyCase *cases, int count);

#endif
