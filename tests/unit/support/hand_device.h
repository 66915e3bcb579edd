/* Running kernels that were built by hand on a GPU back end, without the runtime. It is OpenCL,
 * unless PLAIT_DEVICES is `cuda`. */
#ifndef PLAIT_TESTS_HAND_DEVICE_H
#define PLAIT_TESTS_HAND_DEVICE_H

#include "plan/program.h"
#include "support/hand_kernel.h"

HandKernel *hand_gpu_kernel(Arena *arena, Grid grid);

/* The thread's number among all those along x. */
const Index *hand_position(HandKernel *hand);

typedef struct HandDevice {
    Arena *arena;
    const struct Backend *backend;
    Target target;
    struct Device *device;
    VEC(ProgramKernel) kernels;
    struct LoadedKernel **code;
} HandDevice;

/* `isa` is as PLAIT_ISA, or NULL. The disk cache is that of PLAIT_CACHE_DIR, if it is set. */
HandDevice *hand_device(Arena *arena, const char *isa);
void hand_close(HandDevice *hand);

/* Once for each device. */
void hand_load_kernels(HandDevice *hand, Sources sources);

typedef struct HandArray {
    void *data;
    int bytes;
} HandArray;

/* Copies each argument to the device, runs one of the loaded kernels, and copies them all back. */
void hand_launch(HandDevice *hand, int kernel, Grid grid, const HandArray *arguments);

#endif
