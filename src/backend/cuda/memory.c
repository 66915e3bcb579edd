/* Device memory, from a stream-ordered pool. The runtime keeps freed blocks for itself, so this
 * pool keeps none: what comes back here is free for other users of the GPU. */
#include "backend/cuda/device.h"

static Device *sibling(Device *device, int index)
{
    return (device->options.first ? device->options.first : device)->siblings[index];
}

static CUmemLocation location_of(const Device *device)
{
    return (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device->options.index};
}

/* Without access, a copy between the two goes through the host: slower, but as right. */
static void grant_access(const Device *owner, const Device *visitor)
{
    int can = 0;
    CUmemAccessDesc access = {location_of(visitor), CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    if (owner->cu.cuDeviceCanAccessPeer(&can, visitor->facts.id, owner->facts.id) == CUDA_SUCCESS &&
        can)
        owner->cu.cuMemPoolSetAccess(owner->pool, &access, 1);
}

Status cuda_open_memory(Device *device, Error *error)
{
    TRY(cuda_open_stream(device, &device->allocations, error));
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = location_of(device)};
    TRY(cuda_check(device, device->cu.cuMemPoolCreate(&device->pool, &properties),
                   "make a memory pool", error));
    for (int other = 0; other < device->options.index; other++) {
        grant_access(device, sibling(device, other));
        grant_access(sibling(device, other), device);
    }
    return OK;
}

void cuda_close_memory(Device *device)
{
    cuda_close_stream(device, device->allocations);
    if (device->pool)
        device->cu.cuMemPoolDestroy(device->pool);
}

/* Once the allocation has completed on its own stream, any stream may use the memory. */
static CUresult take(const Device *device, int64_t bytes, CUdeviceptr *address)
{
    const Driver *cu = &device->cu;
    CUresult result =
        cu->cuMemAllocFromPoolAsync(address, (size_t)bytes, device->pool, device->allocations);
    if (result != CUDA_SUCCESS)
        return result;
    result = cu->cuStreamSynchronize(device->allocations);
    if (result != CUDA_SUCCESS)
        cu->cuMemFreeAsync(*address, device->allocations);
    return result;
}

Memory cuda_allocate(Device *device, int64_t bytes)
{
    if (cuda_enter(device, &(Error){0}) != OK)
        return (Memory){0};
    CUdeviceptr address = 0;
    CUresult result = take(device, bytes, &address);
    /* Memory that was released comes back only when the work before it has finished. */
    if (result == CUDA_ERROR_OUT_OF_MEMORY &&
        device->cu.cuStreamSynchronize(device->work) == CUDA_SUCCESS)
        result = take(device, bytes, &address);
    cuda_leave(device, OK);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (Memory){.address = result == CUDA_SUCCESS ? (void *)(uintptr_t)address : NULL};
}

void cuda_release(Device *device, Memory memory)
{
    device->releases++;
    if (cuda_enter(device, &(Error){0}) != OK)
        return;
    device->cu.cuMemFreeAsync(device_pointer(memory.address), device->work);
    cuda_leave(device, OK);
}

static Status find_owner(Device *device, const void *address, Device **owner, Error *error)
{
    int ordinal = device->options.index;
    if (sibling(device, 1))
        TRY(cuda_check(device,
                       device->cu.cuPointerGetAttribute(
                           &ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, device_pointer(address)),
                       "place a buffer", error));
    *owner = sibling(device, ordinal);
    return OK;
}

static Status copy(Device *device, void *to, const void *from, int64_t bytes, Error *error)
{
    const Driver *cu = &device->cu;
    Device *target, *source;
    TRY(find_owner(device, to, &target, error));
    TRY(find_owner(device, from, &source, error));
    if (target == device && source == device)
        return cuda_check(device,
                          cu->cuMemcpyDtoDAsync(device_pointer(to), device_pointer(from),
                                                (size_t)bytes, cuda_stream(device)),
                          "copy a buffer", error);
    if (source != device)
        TRY(cuda_finish(source, error));
    TRY(cuda_check(device,
                   cu->cuMemcpyPeerAsync(device_pointer(to), target->context, device_pointer(from),
                                         source->context, (size_t)bytes, device->work),
                   "copy between devices", error));
    return cuda_finish(device, error);
}

Status cuda_copy(Device *device, void *to, const void *from, int64_t bytes, Error *error)
{
    if (!bytes || to == from)
        return OK;
    TRY(cuda_enter(device, error));
    return cuda_leave(device, copy(device, to, from, bytes, error));
}
