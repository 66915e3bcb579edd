/* Choosing OpenCL devices, and reading their limits. */
#ifndef PLAIT_BACKEND_OPENCL_DISCOVER_H
#define PLAIT_BACKEND_OPENCL_DISCOVER_H

#include "backend/opencl/api.h"
#include "base/hash.h"
#include "ir/target.h"

enum { MOST_OPENCL_DEVICES = 32 };

typedef struct OpenClDevice {
    ClPlatform platform;
    ClDevice id;
    char name[256];
    Digest identity; /* changes with the kind of device, and with its driver */
    Target target;
    int64_t memory_bytes, largest_allocation;
    bool keeps_subnormals, divides_exactly; /* in f32 */
} OpenClDevice;

/* Device 0 is the first GPU, or failing that any device, whose name or platform has the text of
 * PLAIT_OPENCL_DEVICE in it. The others are those of its kind on its platform. */
Status opencl_find_device(const OpenCl *cl, int index, OpenClDevice *device, Error *error);

extern const Target typical_opencl_target;

/* As Backend's. `isa` may be `no-f64`, or `generic` for no more than the typical limits. */
Status opencl_find_target(const char *isa, Target *target, Error *error);

#endif
