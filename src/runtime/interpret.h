/* Carrying out a program's steps on one device. */
#ifndef PLAIT_RUNTIME_INTERPRET_H
#define PLAIT_RUNTIME_INTERPRET_H

#include "backend/backend.h"
#include "eval/eval.h"
#include "eval/tape.h"
#include "ffi/ffi.h"

#include <stdatomic.h>

typedef struct Interpreter {
    const Program *program;
    const CallSites *call_sites;
    Caller caller; /* whose allocator serves the evaluator too */
    const Backend *backend;
    Device *device;
    LoadedKernel *const *code;      /* for each of the program's kernels */
    const MatmulPlan *const *plans; /* and of its plans */
    void **addresses;               /* for each slot */
    void **operands;                /* room for the slots, or the buffers, of the widest step */
    /* By step: where a tiny program keeps its evaluations between runs; NULL for others. */
    Evaluation *_Atomic *spare_evaluations;
    const Tape *tape; /* if there is one, it stands for the program's only step */
    char *scratch;
    int64_t scratch_stride;
    /* The run stops once the counter has moved from its value at the start. */
    const atomic_uint *cancellations;
    unsigned cancellations_at_start;
    struct Member *member; /* NULL if the device works alone */
    /* Both are NULL unless the steps are being timed. */
    const struct Executable *observed;
    const struct Placement *placement;
    Error *error;
} Interpreter;

Status interpret(const Interpreter *interpreter, const Steps *steps);

/* The foreign call that is all that a STEP_EVALUATE does, or NULL. */
const Node *only_foreign_call(const Step *step);

#endif
