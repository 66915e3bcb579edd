/* What the runtime asks of a kind of device. Any function may be called from any thread. */
#ifndef PLAIT_BACKEND_BACKEND_H
#define PLAIT_BACKEND_BACKEND_H

#include "plan/program.h"

typedef struct Device Device;
typedef struct LoadedKernel LoadedKernel;

/* The strings and the allocator outlive the device. */
typedef struct DeviceOptions {
    const Allocator *allocator;
    Target target;
    int threads;              /* that compute for this device, the launching one included */
    int compiler_jobs;        /* the most compiler processes at once */
    const char *compiler;     /* NULL to look for one */
    const char *cache_folder; /* NULL for no disk cache */
    /* If the compiler proves unusable, loads make do with the disk cache, or else fail with
     * ERR_NO_COMPILER. */
    bool is_compiler_optional;
} DeviceOptions;

typedef struct Memory {
    void *address;    /* on a BUFFER_ALIGNMENT boundary; NULL if allocation failed */
    void *allocation; /* the back end's own */
} Memory;

typedef struct HostArray {
    Type type;
    const void *data;            /* the element at index zero */
    const int64_t *byte_strides; /* NULL for row-major */
} HostArray;

typedef struct Launch {
    const LoadedKernel *code;
    const ProgramKernel *kernel;
    void *const *arguments;
    char *scratch; /* thread t has the bytes from t * scratch_stride */
    int64_t scratch_stride;
} Launch;

typedef struct KernelCounts {
    int64_t loaded, compiled, from_disk;
} KernelCounts;

typedef struct Backend {
    const char *name;
    bool has_host_memory;

    /* `isa` is NULL, or names an instruction set to use in place of the best one. */
    Status (*find_target)(const char *isa, Target *target, Error *error);
    Status (*open)(const DeviceOptions *options, Device **device, Error *error);
    void (*close)(Device *device);

    Memory (*allocate)(Device *device, int64_t bytes);
    void (*release)(Device *device, Memory memory);

    /* Each is complete on return. A copy may go to another device of the same back end. */
    void (*write)(Device *device, void *address, const HostArray *source);
    void (*read)(Device *device, void *host, const void *address, int64_t bytes);
    void (*copy)(Device *device, void *to, const void *from, int64_t bytes);

    /* Fills `code`, which starts as NULLs, with a counted reference for each kernel. Unloading
     * skips NULLs, and is due after a failure too. */
    Status (*load)(Device *device, const ProgramKernel *kernels, int count, LoadedKernel **code,
                   Error *error);
    void (*unload)(Device *device, LoadedKernel *const *code, int count);
    KernelCounts (*count_kernels)(Device *device);

    Status (*launch)(Device *device, const Launch *launch, Error *error);

    /* It lasts until the device closes. Either this or what it gives may be NULL. */
    const MatmulLibrary *(*matmul_library)(Device *device);
} Backend;

extern const Backend cpu_backend;

#endif
