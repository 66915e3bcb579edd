/* The pipeline, from a program's bytes to a host program with its kernels' source. */
#ifndef PLAIT_COMPILE_COMPILE_H
#define PLAIT_COMPILE_COMPILE_H

#include "matmul/cache.h"
#include "plan/collectives.h"
#include "trace/trace.h"

typedef enum Engine {
    ENGINE_AUTO,      /* the evaluator for tiny straight-line programs, kernels for the rest */
    ENGINE_COMPILED,  /* always kernels, and no constant folding */
    ENGINE_REFERENCE, /* always the evaluator, on the graph as it was read */
} Engine;

typedef struct CompileOptions {
    const Allocator *allocator;
    Target target;
    MatmulCache *matmuls; /* an executor's; NULL for a device that is absent */
    Engine engine;
    int replicas, partitions; /* 0 for what the module says */
    Processes processes;
    bool lacks_compiler;     /* ENGINE_AUTO then leaves every program to the evaluator */
    bool is_standalone;      /* there will be no evaluator, so no program is too tiny to compile */
    bool stores_scores;      /* attention is not fused, so nothing in it is skipped */
    const char *dump_folder; /* receives each pass's output; NULL for none */
    Tracer tracer;
} CompileOptions;

/* Compiles `main` of a verified module, which it rewrites. The program lives in the module's arena,
 * whose guard this sets for itself. */
Status compile_module(Module *module, const CompileOptions *options, const Program **program,
                      Error *error);

#endif
