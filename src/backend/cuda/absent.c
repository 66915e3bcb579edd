/* Stands for the whole back end in a build without the CUDA toolkit. */
#include "backend/backend.h"
#include "backend/cuda/target.h"

static Status refuse(const char *isa, Target *target, Error *error)
{
    (void)isa, (void)target;
    return fail(error, ERR_UNSUPPORTED,
                "this Plait was built without the CUDA toolkit; install that, and build again");
}

const Backend cuda_backend = {.name = "cuda",
                              .typical_target = &typical_cuda_target,
                              .typical_library = &typical_cuda_library,
                              .find_target = refuse};
