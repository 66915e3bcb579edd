/* A run on one device, as a job. run.c makes these, and perform.c carries them out. */
#ifndef PLAIT_RUNTIME_PERFORM_H
#define PLAIT_RUNTIME_PERFORM_H

#include "runtime/interpret.h"
#include "runtime/member.h"

typedef struct Run {
    Executable *executable;
    Placement *placement;
    unsigned cancellations;
    int64_t id;
    int64_t traced_start;
    /* By argument: where the program finds it, and the memory to copy it from first, or NULL. */
    PoolBlock **arguments, **originals;
    PoolBlock **results;
    void **addresses, **operands; /* the interpreter's */
    Interpreter interpreter;      /* set when the run's turn comes */
    Member *member;               /* NULL if the device works alone */
    void *room[];                 /* for the five arrays, the member and its flights */
} Run;

extern const JobKind run_kind;

#endif
