#include "backend/stand_in.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static Status refuse(Error *error)
{
    return fail(error, ERR_UNSUPPORTED, "this client only explains programs, and has no device");
}

static Status open_nothing(const DeviceOptions *options, Device **device, Error *error)
{
    *device = NULL;
    return OK;
}

static void do_nothing(Device *device)
{
}

static Memory allocate_nothing(Device *device, int64_t bytes)
{
    return (Memory){.address = (void *)BUFFER_ALIGNMENT}; /* NOLINT(performance-no-int-to-ptr) */
}

static void release_nothing(Device *device, Memory memory)
{
}

static Status write_nothing(Device *device, void *address, const HostArray *source, Error *error)
{
    return OK;
}

static Status refuse_to_move(Device *device, void *to, const void *from, int64_t bytes,
                             Error *error)
{
    return refuse(error);
}

static Status load_nothing(Device *device, const ProgramKernel *kernels, int count,
                           LoadedKernel **code, Cancellation cancellation, Error *error)
{
    return OK;
}

static void unload_nothing(Device *device, LoadedKernel *const *code, int count)
{
}

static KernelCounts count_nothing(Device *device)
{
    return (KernelCounts){0};
}

static Status refuse_to_launch(Device *device, const Launch *launch, Error *error)
{
    return refuse(error);
}

static Status refuse_to_finish(Device *device, Error *error)
{
    return refuse(error);
}

Backend stand_in_for(const Backend *real)
{
    return (Backend){.name = real->name,
                     .typical_target = real->typical_target,
                     .typical_library = real->typical_library,
                     .find_target = real->find_target,
                     .open = open_nothing,
                     .close = do_nothing,
                     .after_fork = do_nothing,
                     .allocate = allocate_nothing,
                     .release = release_nothing,
                     .write = write_nothing,
                     .read = refuse_to_move,
                     .copy = refuse_to_move,
                     .load = load_nothing,
                     .unload = unload_nothing,
                     .count_kernels = count_nothing,
                     .launch = refuse_to_launch,
                     .finish = refuse_to_finish};
}

static Status fail_in_child(Device *device, Error *error)
{
    return fail(error, ERR_UNSUPPORTED,
                "the child of a fork cannot use a device whose driver its parent opened; start a "
                "fresh process instead");
}

static Status write_in_child(Device *device, void *address, const HostArray *source, Error *error)
{
    return fail_in_child(device, error);
}

static Status move_in_child(Device *device, void *to, const void *from, int64_t bytes, Error *error)
{
    return fail_in_child(device, error);
}

static Status load_in_child(Device *device, const ProgramKernel *kernels, int count,
                            LoadedKernel **code, Cancellation cancellation, Error *error)
{
    return fail_in_child(device, error);
}

static Status launch_in_child(Device *device, const Launch *launch, Error *error)
{
    return fail_in_child(device, error);
}

Backend unusable_in_child(const Backend *real)
{
    Backend backend = stand_in_for(real);
    backend.shares_kernels = real->shares_kernels;
    backend.write = write_in_child;
    backend.read = backend.copy = move_in_child;
    backend.load = load_in_child;
    backend.launch = launch_in_child;
    backend.finish = fail_in_child;
    return backend;
}
