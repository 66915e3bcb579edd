/* One implementation of a matrix product, for the sweep to time. */
#ifndef PLAIT_BENCH_CONTENDER_H
#define PLAIT_BENCH_CONTENDER_H

#include "problem.h"

/* Each runs in a process of its own, and exits with a message if anything fails. */
typedef struct Contender {
    const char *name;
    /* Gives its version. */
    const char *(*open)(const char *library, int threads);
    /* Gives false for a kind that it lacks. */
    bool (*begin)(const Problem *problem);
    void (*multiply)(const Problem *problem);
    /* Leaves the product in `result`. May be NULL. */
    void (*end)(const Problem *problem);
} Contender;

extern const Contender plait_contender, openblas_contender, onednn_contender;

#endif
