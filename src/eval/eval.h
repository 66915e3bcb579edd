/* The reference evaluator: StableHLO's semantics, written for clarity. It is the oracle for
 * generated kernels, so it shares no indexing code with them. */
#ifndef PLAIT_EVAL_EVAL_H
#define PLAIT_EVAL_EVAL_H

#include "ir/collective.h"
#include "ir/target.h"

/* What a running program needs from outside. */
typedef struct EvalHost {
    /* Carries out a flattened foreign call, on its operands and then its results. */
    Status (*call)(const void *context, const Node *node, void *const *buffers);
    /* Asked on each trip of a loop, which a failure ends. */
    Status (*check_cancelled)(const void *context);
    const void *context; /* through which the functions report to the evaluation's Error */

    /* With several devices, collectives must be in the normal form of shard/shard.h. */
    int device, device_count;
    /* Carries out this device's part in an all-gather or a send, on a buffer for each part. */
    Status (*communicate)(const void *context, const Collective *collective,
                          const CommBuffer *inputs, const CommBuffer *outputs);
} EvalHost;

typedef struct EvalOptions {
    const Allocator *allocator;
    /* NULL for the oracle, which takes transcendentals from libm in a wider type. Otherwise they
     * have the bits that kernels for this target give. */
    const Target *match_kernels;
    const EvalHost *host; /* NULL for none, and then foreign calls fail */
} EvalOptions;

/* Runs a function of a verified module, which it only reads, so threads may share one. Arguments
 * and results are dense row-major arrays that the caller owns, aligned for their elements. A result
 * overlaps nothing else. docs/numerics.md gives the values that the specification leaves open. */
Status eval_function(const EvalOptions *options, const Module *module, const Function *function,
                     const void *const *arguments, void *const *results, Error *error);

/* What one run of a function leaves for the next: its prepared regions, and its memory. */
typedef struct Evaluation Evaluation;

/* The same, but with nothing to prepare or allocate when a small function runs again. `*evaluation`
 * starts as NULL, serves one function with equal options, and is NULL again after a failure. */
Status eval_again(Evaluation **evaluation, const EvalOptions *options, const Module *module,
                  const Function *function, const void *const *arguments, void *const *results,
                  Error *error);

/* Accepts NULL. */
void evaluation_destroy(Evaluation *evaluation);

/* Fails with ERR_UNSUPPORTED if running `node` with no host would, whatever its operands hold.
 * Regions and callees are not looked into. */
Status eval_supports(const Node *node, Error *error);

#endif
