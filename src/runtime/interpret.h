/* Carrying out a program's steps on one device. */
#ifndef PLAIT_RUNTIME_INTERPRET_H
#define PLAIT_RUNTIME_INTERPRET_H

#include "backend/backend.h"

#include <stdatomic.h>

typedef struct Interpreter {
    const Program *program;
    const Allocator *allocator; /* for the evaluator */
    const Backend *backend;
    Device *device;
    LoadedKernel *const *code; /* for each of the program's kernels */
    void **addresses;          /* for each slot */
    void **operands;           /* room for the slots of the widest step */
    char *scratch;
    int64_t scratch_stride;
    /* The run stops once the counter has moved from its value at the start. */
    const atomic_uint *cancellations;
    unsigned cancellations_at_start;
    Error *error;
} Interpreter;

Status interpret(const Interpreter *interpreter, const Steps *steps);

#endif
