#include "matmul/plan.h"

bool matmul_library_applies(const MatmulContext *context, const MatmulDescriptor *descriptor)
{
    return context->library && descriptor->policy != POLICY_GENERATED;
}

static Status choose_algorithm(const MatmulContext *context, const MatmulDescriptor *descriptor,
                               MatmulAlgorithm *algorithm, Error *error)
{
    if (context->pinned) {
        *algorithm = *context->pinned;
        return OK;
    }
    const MatmulLibrary *library = context->library;
    *algorithm = (MatmulAlgorithm){0};
    if (target_is_gpu(&context->target))
        algorithm->gpu_blocking = choose_gpu_blocking(descriptor, &context->target);
    else
        algorithm->blocking = choose_blocking(descriptor, &context->target);
    if (context->tuner)
        return context->tuner->tune(context, descriptor, algorithm, error);
    if (!matmul_library_applies(context, descriptor))
        return OK;
    int count = 1;
    TRY(library->propose(library->handle, descriptor, &algorithm->library, &count, error));
    algorithm->uses_library = count > 0;
    return OK;
}

Status matmul_plan_build(const MatmulContext *context, const MatmulDescriptor *descriptor,
                         MatmulPlan *plan, Error *error)
{
    *plan = (MatmulPlan){.descriptor = *descriptor};
    TRY(choose_algorithm(context, descriptor, &plan->algorithm, error));
    if (!plan->algorithm.uses_library)
        return OK;
    const MatmulLibrary *library = context->library;
    TRY(library->prepare(library->handle, descriptor, &plan->algorithm.library, &plan->prepared,
                         error));
    plan->library = library;
    return OK;
}

void matmul_plan_discard(const MatmulPlan *plan)
{
    if (plan->library)
        plan->library->discard(plan->library->handle, plan->prepared);
}

Status matmul_plan_call(const MatmulPlan *plan, const MatmulCall *call, Error *error)
{
    return plan->library->multiply(plan->library->handle, plan->prepared, call, error);
}
