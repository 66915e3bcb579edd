#ifndef PLAIT_SIMPLIFY_SIMPLIFY_H
#define PLAIT_SIMPLIFY_SIMPLIFY_H

#include "ir/graph.h"
#include "ir/target.h"

typedef struct SimplifyOptions {
    const Allocator *allocator;
    const Target *target;
    bool fold_constants;
} SimplifyOptions;

/* Rewrites a verified module into one function, `main`, in the core operations that later stages
 * handle. Runs under the guard of the module's arena.
 * Leaves: no call, composite, `if`, dead node or repeated computation; tuples only where main's
 * signature or a foreign operation has them; other functions only if a custom call names any. */
Status simplify_module(Module *module, const SimplifyOptions *options, Error *error);

/* Transposes the operands of products that suit the target's library, where their batch, free and
 * contracting axes are not each a run. It follows simplify_module, which would undo it. */
void arrange_for_library(Module *module, const Target *target);

/* Turns a sum of a product that has no other use into an OP_FMA. It runs last and before fusion, so
 * that a value has the same bits wherever it is recomputed. */
void contract_multiply_add(Module *module, const Target *target);

/* Whether an operation becomes a formula in f64 for any element, on a target that has f64. */
bool is_worked_out_in_f64(Op op);

#endif
