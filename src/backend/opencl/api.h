/* The part of OpenCL 1.2 that Plait calls. It is declared here and found at run time, so that Plait
 * builds and starts without it. A test compares it with the Khronos headers. */
#ifndef PLAIT_BACKEND_OPENCL_API_H
#define PLAIT_BACKEND_OPENCL_API_H

#include "base/status.h"

#include <stddef.h>
#include <stdint.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the tags are OpenCL's. */
typedef struct _cl_platform_id *ClPlatform;
typedef struct _cl_device_id *ClDevice;
typedef struct _cl_context *ClContext;
typedef struct _cl_command_queue *ClQueue;
typedef struct _cl_mem *ClMemory;
typedef struct _cl_program *ClProgram;
typedef struct _cl_kernel *ClKernel;
typedef struct _cl_event *ClEvent;
/* NOLINTEND(bugprone-reserved-identifier) */

enum {
#define CONSTANT(name, value) OPENCL_##name = (value),
#define FAILURE(name, value, meaning) CONSTANT(name, value)
#include "backend/opencl/constants.def"
#undef CONSTANT
#undef FAILURE
};

typedef struct OpenCl {
#define CALL(result, name, ...) result (*name)(__VA_ARGS__); /* NOLINT: a declarator */
#include "backend/opencl/calls.def"
#undef CALL
} OpenCl;

/* The library stays loaded, since drivers leave threads behind. */
Status opencl_load(OpenCl *cl, Error *error);

/* OK for a code of zero. `action` completes "OpenCL could not". */
Status opencl_check(int32_t code, const char *action, Error *error);

#endif
