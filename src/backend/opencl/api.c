#include "backend/opencl/api.h"

#include "base/vec.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    size_t offset;
} calls[] = {
#define CALL(result, name, ...) {"cl" #name, offsetof(OpenCl, name)},
#include "backend/opencl/calls.def"
};

/* What the process already has comes first, as it would for a program that linked the loader. That
 * is how tools such as Oclgrind step in. */
Status opencl_load(OpenCl *cl, Error *error)
{
    const char *path = secure_getenv("PLAIT_OPENCL_LIBRARY");
    path = path && *path ? path : "libOpenCL.so.1";
    void *library = NULL;
    for (int at = 0; at < COUNT_OF(calls); at++) {
        void *function = dlsym(RTLD_DEFAULT, calls[at].name);
        if (!function && !library && !(library = dlopen(path, RTLD_NOW | RTLD_LOCAL)))
            return fail(error, ERR_UNSUPPORTED,
                        "OpenCL is not installed: %s. Install a loader (on Debian, "
                        "ocl-icd-libopencl1) and a driver for the device",
                        dlerror());
        function = function ? function : dlsym(library, calls[at].name);
        if (!function)
            return fail(error, ERR_UNSUPPORTED, "%s is not an OpenCL 1.2 library: it lacks %s",
                        path, calls[at].name);
        memcpy((char *)cl + calls[at].offset, &function, sizeof function);
    }
    return OK;
}

static const struct {
    int32_t code;
    const char *meaning;
} failures[] = {
#define CONSTANT(name, value)
#define FAILURE(name, value, meaning) {value, meaning},
#include "backend/opencl/constants.def"
};

static const char *meaning_of(int32_t code)
{
    for (int at = 0; at < COUNT_OF(failures); at++)
        if (failures[at].code == code)
            return failures[at].meaning;
    return "the driver reports a failure";
}

Status opencl_check(int32_t code, const char *action, Error *error)
{
    if (!code)
        return OK;
    bool lacks_memory =
        code == OPENCL_MEM_OBJECT_ALLOCATION_FAILURE || code == OPENCL_OUT_OF_HOST_MEMORY;
    return fail(error, lacks_memory ? ERR_NO_MEMORY : ERR_SYSTEM,
                "OpenCL could not %s: %s (error %d)", action, meaning_of(code), (int)code);
}
