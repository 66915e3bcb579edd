/* How one kind of contraction is computed: a function of its descriptor and an executor alone. */
#ifndef PLAIT_MATMUL_PLAN_H
#define PLAIT_MATMUL_PLAN_H

#include "matmul/blocking.h"
#include "matmul/gpu_blocking.h"
#include "matmul/library.h"

/* Plain data. */
typedef struct MatmulAlgorithm {
    /* Every plan has a generated form, for one kind of target or the other. */
    MatmulBlocking blocking;
    GpuBlocking gpu_blocking;
    bool uses_library;
    LibraryAlgorithm library;
} MatmulAlgorithm;

typedef struct MatmulContext MatmulContext;

/* Replaces the algorithm that the rules chose with one that measures faster. */
typedef struct MatmulTuner {
    Status (*tune)(const MatmulContext *context, const MatmulDescriptor *descriptor,
                   MatmulAlgorithm *algorithm, Error *error);
} MatmulTuner;

/* All that a plan may know of its executor. What it points to outlives the plans. */
struct MatmulContext {
    Target target;
    const MatmulLibrary *library; /* may be NULL */
    const MatmulTuner *tuner;     /* likewise */
    /* If set, every plan takes it: how one algorithm is timed or tested. */
    const MatmulAlgorithm *pinned;
};

bool matmul_library_applies(const MatmulContext *context, const MatmulDescriptor *descriptor);

typedef struct MatmulPlan {
    MatmulDescriptor descriptor;
    MatmulAlgorithm algorithm;
    const MatmulLibrary *library; /* NULL for a generated kernel */
    void *prepared;               /* the library's */
} MatmulPlan;

/* For the cache, through which all others get their plans. */
Status matmul_plan_build(const MatmulContext *context, const MatmulDescriptor *descriptor,
                         MatmulPlan *plan, Error *error);
void matmul_plan_discard(const MatmulPlan *plan);

/* Of a plan that uses a library. */
Status matmul_plan_call(const MatmulPlan *plan, const MatmulCall *call, Error *error);

#endif
