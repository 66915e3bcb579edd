/* Takes each kernel unit through scheduling, lowering and printing. */
#ifndef PLAIT_PLAN_GENERATE_H
#define PLAIT_PLAN_GENERATE_H

#include "fuse/fuse.h"
#include "matmul/cache.h"
#include "plan/program.h"
#include "schedule/schedule.h"

/* A value of the graph, or else the unit's own temporary of that number. */
typedef struct CodeArgument {
    const Value *value;
    int temporary;
} CodeArgument;

typedef struct CodeLaunch {
    int kernel;
    VEC(CodeArgument) arguments;
    int64_t offsets[2]; /* as in a STEP_MATMUL, which has no kernel */
} CodeLaunch;

typedef struct UnitCode {
    VEC(CodeLaunch) launches;
    VEC(int64_t) temporary_bytes;
    Overwrites overwrites;
    const ProgramPlan *plan; /* of a contraction */
} UnitCode;

typedef struct Generator {
    Arena *scratch; /* outlives planning, and is under the program's guard */
    Program *program;
    Error *error;
    MatmulCache *matmuls;    /* may be NULL */
    const Schedule *by_hand; /* if set, of the only kernel unit */
    Table plans;             /* by descriptor */
    Table kernels;           /* by digest */
    Table twins;             /* by likeness */
    PointerMap codes;        /* from each kernel Unit to its UnitCode */
} Generator;

/* Adds the distinct kernels to the program. */
Status generate_kernels(Generator *generator, const Partition *partition);

#endif
