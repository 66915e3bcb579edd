/* Pools, pinned memory and copies. Fresh memory has every bit set, which makes floats NaN. */
#include "double.h"

#include <sys/mman.h>

#define REGION_BYTES (1ul << 36)
#define WINDOW_BYTES (1ul << 30)
#define DEVICE_BIT (1ul << 62)

enum { ALIGNMENT = 256, GAP_BYTES = 4096 };

struct CUmemPoolHandle_st {
    Object object;
};

typedef struct Allocation {
    Object object;
    CUmemoryPool pool;
    Range range;
    bool is_usable, is_being_freed;
    struct Allocation *above;
} Allocation;

typedef struct Pinned {
    Object object;
    char *memory;
    size_t bytes;
} Pinned;

static char *region;
static Allocation *lowest;
static size_t used_bytes[MOST_DEVICES];

Range device_region(void)
{
    if (!region)
        region = mmap(NULL, REGION_BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    RULE(region != MAP_FAILED, "the host has no room for device memory");
    return (Range){(uintptr_t)region, REGION_BYTES};
}

static char *on_host(uintptr_t address)
{
    return region + ((address & ~DEVICE_BIT) - (uintptr_t)region);
}

char *shared_windows(size_t bytes)
{
    RULE(bytes + 2 * (size_t)GAP_BYTES < WINDOW_BYTES, "the double has too little shared memory");
    return on_host(device_region().start + GAP_BYTES);
}

static Allocation *find(CUdeviceptr address, size_t bytes)
{
    uintptr_t start = address ^ DEVICE_BIT;
    Allocation *a = lowest;
    while (a && a->range.start + a->range.bytes <= start)
        a = a->above;
    RULE(a && a->range.start <= start && start + bytes <= a->range.start + a->range.bytes,
         "%zu bytes at %llx are not allocated device memory", bytes, address);
    return a;
}

static Allocation *usable(Allocation *a, int device)
{
    RULE(a->is_usable, "memory is used before its allocation, or after its release");
    RULE(a->object.device == device, "device %d uses device %d's memory", device, a->object.device);
    return a;
}

void *reach(const void *address, size_t bytes, int device)
{
    usable(find((uintptr_t)address, bytes), device);
    return on_host((uintptr_t)address);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    ENTER();
    RULE(properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
             properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE,
         "a pool is of pinned memory on a device");
    *pool = make_object("pool", sizeof **pool, properties->location.id);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    ENTER_SURELY();
    end_object(live(pool, "pool"));
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *access, size_t count)
{
    ENTER_SURELY();
    live(pool, "pool");
    RULE(count == 1 && (access->location.id ^ pool->object.device) == 1, "they are not peers");
    return CUDA_SUCCESS;
}

static bool begin_life(void *details)
{
    Allocation *a = *(Allocation **)details;
    memset(on_host(a->range.start), 0xff, a->range.bytes);
    a->is_usable = true;
    return true;
}

static bool end_life(void *details)
{
    Allocation *a = *(Allocation **)details, **link = &lowest;
    RULE(a->is_usable, "memory is released before its allocation");
    while (*link != a)
        link = &(*link)->above;
    *link = a->above;
    used_bytes[a->object.device] -= a->range.bytes;
    a->is_usable = false;
    end_object(a);
    return true;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream)
{
    ENTER();
    int device = ((Object *)in_context(pool, "pool"))->device;
    if (used_bytes[device] + bytes > (size_t)setting("CUDA_DOUBLE_MEMORY", 8l << 30))
        return CUDA_ERROR_OUT_OF_MEMORY;
    used_bytes[device] += bytes;
    uintptr_t start = device_region().start + WINDOW_BYTES;
    Allocation **link = &lowest;
    for (; *link && start + bytes + GAP_BYTES > (*link)->range.start; link = &(*link)->above)
        start = ((*link)->range.start + (*link)->range.bytes + GAP_BYTES) / ALIGNMENT * ALIGNMENT;
    Allocation *a = make_object("allocation", sizeof *a, device);
    a->pool = pool;
    a->range = (Range){start, bytes};
    a->above = *link;
    *link = a;
    enqueue(in_context(stream, "stream"), begin_life, &a, sizeof a);
    *address = start | DEVICE_BIT;
    return CUDA_SUCCESS;
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    ENTER_SURELY();
    Allocation *a = find(address, 0);
    RULE(a->range.start == (address ^ DEVICE_BIT) && !a->is_being_freed, "that is not allocated");
    a->is_being_freed = true;
    enqueue(in_context(stream, "stream"), end_life, &a, sizeof a);
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    ENTER();
    RULE(attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, "the double lacks that attribute");
    *(int *)value = find(address, 0)->object.device;
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **memory, size_t bytes, unsigned flags)
{
    ENTER();
    RULE(!flags, "the double knows no flags");
    Pinned *pinned = make_object("pinned memory", sizeof *pinned, current_device());
    *memory = pinned->memory = fresh(pinned->bytes = bytes);
    return CUDA_SUCCESS;
}

static Pinned *find_pinned(const char *memory, size_t bytes)
{
    for (Object *object = all_objects(); object; object = object->next) {
        const Pinned *p = (Pinned *)object;
        if (is_live(object, "pinned memory") && memory >= p->memory &&
            memory + bytes <= p->memory + p->bytes)
            return (Pinned *)object;
    }
    broken_rule("the host memory is not pinned");
}

void *admit_argument(void *argument, int device, Range *allocation)
{
    uintptr_t address = (uintptr_t)argument;
    if (address & DEVICE_BIT) {
        *allocation = usable(find(address, 0), device)->range;
        return on_host(address);
    }
    if (address > UINT32_MAX)
        find_pinned(argument, sizeof(unsigned));
    return argument;
}

CUresult cuMemFreeHost(void *memory)
{
    ENTER_SURELY();
    end_object(find_pinned(memory, 0));
    free(memory);
    return CUDA_SUCCESS;
}

/* A copy holds on to the objects that it was enqueued with, as a graph's node would. */
typedef struct End {
    const Object *owner;
    char *memory;
} End;

typedef struct Copy {
    End to, from;
    size_t bytes;
    int fill; /* if there is no source */
} Copy;

static End device_end(CUdeviceptr address, size_t bytes, int device)
{
    const Allocation *a = find(address, bytes);
    RULE(a->object.device == device, "the memory is another device's");
    return (End){&a->object, on_host(address)};
}

static End host_end(const void *memory, size_t bytes)
{
    return (End){&find_pinned(memory, bytes)->object, (char *)memory};
}

static void check_end(End end)
{
    if (!is_live(end.owner, "pinned memory"))
        usable(live(end.owner, "allocation"), end.owner->device);
}

static bool copy_now(void *details)
{
    const Copy *c = details;
    check_end(c->to);
    if (!c->from.owner) {
        memset(c->to.memory, c->fill, c->bytes);
        return true;
    }
    check_end(c->from);
    RULE(c->to.memory + c->bytes <= c->from.memory || c->from.memory + c->bytes <= c->to.memory,
         "the two ends of a copy overlap");
    memcpy(c->to.memory, c->from.memory, c->bytes);
    return true;
}

static CUresult copy_later(CUstream stream, Copy copy)
{
    enqueue(in_context(stream, "stream"), copy_now, &copy, sizeof copy);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    ENTER();
    return copy_later(
        stream, (Copy){device_end(to, bytes, current_device()), host_end(from, bytes), bytes, 0});
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    ENTER();
    return copy_later(
        stream, (Copy){host_end(to, bytes), device_end(from, bytes, current_device()), bytes, 0});
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    ENTER();
    int device = current_device();
    return copy_later(
        stream, (Copy){device_end(to, bytes, device), device_end(from, bytes, device), bytes, 0});
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext target, CUdeviceptr from, CUcontext source,
                           size_t bytes, CUstream stream)
{
    ENTER();
    return copy_later(stream, (Copy){device_end(to, bytes, device_of(target)),
                                     device_end(from, bytes, device_of(source)), bytes, 0});
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char fill, size_t bytes, CUstream stream)
{
    ENTER();
    return copy_later(
        stream,
        (Copy){.to = device_end(to, bytes, current_device()), .bytes = bytes, .fill = fill});
}
