/* What the runtime asks of a kind of device. Any function may be called from any thread. */
#ifndef PLAIT_BACKEND_BACKEND_H
#define PLAIT_BACKEND_BACKEND_H

#include "base/cancel.h"
#include "plan/program.h"
#include "trace/trace.h"

typedef struct Device Device;
typedef struct LoadedKernel LoadedKernel;

/* The strings and the allocator outlive the device. */
typedef struct DeviceOptions {
    const Allocator *allocator;
    Target target;
    int threads;              /* that compute for this device, the launching one included */
    int compiler_jobs;        /* the most compiler processes at once */
    int compiler_seconds;     /* how long one may take; 0 for the default */
    int index;                /* among the client's devices */
    Device *first;            /* device 0, if this is another; none is used once one is closed */
    const char *compiler;     /* NULL to look for one */
    const char *cache_folder; /* NULL for no disk cache */
    /* If the compiler proves unusable, loads make do with the disk cache, or else fail with
     * ERR_NO_COMPILER. */
    bool is_compiler_optional;
    Tracer tracer;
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

/* Consecutive launches, copies and library calls, which depend only on their slots' addresses. */
typedef struct Stretch {
    const Program *program;
    const Step *steps;
    int count;
    void *const *addresses;                           /* by slot */
    Status (*perform)(const struct Stretch *stretch); /* makes the calls one by one */
    const void *context;
} Stretch;

typedef struct KernelCounts {
    int64_t loaded, compiled, from_disk;
} KernelCounts;

typedef struct Backend {
    const char *name;
    /* Otherwise an address is not the host's to follow, though an offset may be added to it. */
    bool has_host_memory;
    bool shares_kernels; /* what one device has loaded, the others of its client can launch */
    /* What to compile for when the device is absent; NULL for the host's own. */
    const Target *typical_target;
    /* Proposes what that device's library would take, and can compute nothing. May be NULL. */
    const MatmulLibrary *typical_library;

    /* `isa` is NULL, or names an instruction set to use in place of the best one. */
    Status (*find_target)(const char *isa, Target *target, Error *error);
    Status (*open)(const DeviceOptions *options, Device **device, Error *error);
    void (*close)(Device *device);
    /* Called in the child of a fork, which has none of the device's threads, and may not allocate.
     * NULL if the child cannot use the device. */
    void (*after_fork)(Device *device);
    /* How the device falls short of Plait's numerical promises, or NULL. May itself be NULL. */
    const char *(*caveat)(const Device *device);

    /* Names its model and driver in one line, for what is measured on it and stored. NULL for a
     * device that cannot run anything. */
    void (*describe)(const Device *device, Text *text);

    Memory (*allocate)(Device *device, int64_t bytes);
    void (*release)(Device *device, Memory memory);

    /* These and launches take effect in the order of the calls. A write or a read is complete on
     * return, and so is a copy to or from another device of the client. */
    Status (*write)(Device *device, void *address, const HostArray *source, Error *error);
    Status (*read)(Device *device, void *host, const void *address, int64_t bytes, Error *error);
    Status (*copy)(Device *device, void *to, const void *from, int64_t bytes, Error *error);

    /* Fills `code`, which starts as NULLs, with a counted reference for each kernel. Unloading
     * skips NULLs, and is due after a failure too. */
    Status (*load)(Device *device, const ProgramKernel *kernels, int count, LoadedKernel **code,
                   Cancellation cancellation, Error *error);
    void (*unload)(Device *device, LoadedKernel *const *code, int count);
    KernelCounts (*count_kernels)(Device *device);

    Status (*launch)(Device *device, const Launch *launch, Error *error);
    /* Independent launches, each on one thread. NULL if the device gains nothing by that. */
    void (*launch_abreast)(Device *device, const Launch *launches, int count);
    /* Waits for the launches and copies so far, and fails if one did. NULL if each is complete on
     * return. */
    Status (*finish)(Device *device, Error *error);
    /* Performs the stretch, or has its effect from a recording, which lasts until the program is
     * forgotten. Both are NULL for a back end that records nothing. */
    Status (*replay)(Device *device, const Stretch *stretch, Error *error);
    void (*forget)(Device *device, const Program *program);

    /* It lasts until the device closes. Either this or what it gives may be NULL. */
    const MatmulLibrary *(*matmul_library)(Device *device);

    /* The host threads that compute for the device, and may move bytes for it; may be NULL. */
    struct ThreadPool *(*host_threads)(Device *device);
} Backend;

extern const Backend cpu_backend, opencl_backend, cuda_backend;

static inline Status backend_finish(const Backend *backend, Device *device, Error *error)
{
    return backend->finish ? backend->finish(device, error) : OK;
}

#endif
