/* A tiny straight-line function with all looked up and laid out beforehand, so that a run is one
 * short loop. Its results have the bits that the evaluator gives when it matches kernels. */
#ifndef PLAIT_EVAL_TAPE_H
#define PLAIT_EVAL_TAPE_H

#include "ir/graph.h"
#include "ir/target.h"

typedef struct Tape Tape;

/* NULL unless the function is small, and has only elementwise operations, the simple views, and
 * plain reductions and products. The tape points into the function's module. */
const Tape *tape_record(Arena *arena, const Function *function, const Target *target);

/* `buffers` are the arguments and then the results. It cannot fail, and threads may share a tape.
 */
void tape_play(const Tape *tape, void *const *buffers);

#endif
