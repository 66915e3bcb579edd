/* OpenCL 1.2 has buffers but no addresses, so the runtime is given made-up ones. From the top, an
 * address has a set bit, which makes the host fault if it follows one; the device's number; the
 * buffer's entry in the device's table; and an offset. */
#include "backend/opencl/device.h"

enum { OFFSET_BITS = 38, ENTRY_BITS = 20, FIRST_CAPACITY = 256 };

_Static_assert(MOST_OPENCL_DEVICES == 1 << (63 - ENTRY_BITS - OFFSET_BITS), "all bits are used");
_Static_assert(INT64_C(1) << (OFFSET_BITS - 32) == BUFFER_ALIGNMENT, "kernels take 32-bit offsets");

static void *address_of(const Device *device, int entry)
{
    uint64_t buffer = (uint64_t)(MOST_OPENCL_DEVICES + device->options.index) << ENTRY_BITS | entry;
    return (void *)(uintptr_t)(buffer << OFFSET_BITS); /* NOLINT(performance-no-int-to-ptr) */
}

static int entry_of(const void *address)
{
    return (int)((uintptr_t)address >> OFFSET_BITS & ((1 << ENTRY_BITS) - 1));
}

Place opencl_place(Device *device, const void *address)
{
    const Device *first = device->options.first ? device->options.first : device;
    Device *owner =
        first->siblings[((uintptr_t)address >> (OFFSET_BITS + ENTRY_BITS)) - MOST_OPENCL_DEVICES];
    pthread_mutex_lock(&owner->buffers.lock);
    ClMemory memory = owner->buffers.entries[entry_of(address)].memory;
    pthread_mutex_unlock(&owner->buffers.lock);
    return (Place){owner, memory, (uintptr_t)address & ((UINT64_C(1) << OFFSET_BITS) - 1)};
}

static bool grow(BufferTable *table, const Allocator *allocator)
{
    int capacity = table->capacity ? 2 * table->capacity : FIRST_CAPACITY;
    BufferEntry *entries = capacity <= 1 << ENTRY_BITS
                               ? allocate_zeroed(allocator, (size_t)capacity, sizeof *entries)
                               : NULL;
    if (!entries)
        return false;
    for (int at = 0; at < capacity; at++)
        entries[at] =
            at < table->capacity ? table->entries[at] : (BufferEntry){.next_free = at + 1};
    deallocate(allocator, table->entries);
    table->entries = entries;
    table->capacity = capacity;
    return true;
}

/* Drivers hand out more than they have, and fail only on its first use. Refusing it here lets the
 * pool give back what it keeps. */
static bool has_room(const Device *device, int64_t bytes)
{
    return bytes <= device->facts.largest_allocation && bytes < INT64_C(1) << OFFSET_BITS &&
           bytes <= device->facts.memory_bytes - device->buffers.bytes;
}

Memory opencl_allocate(Device *device, int64_t bytes)
{
    BufferTable *table = &device->buffers;
    ClMemory memory = NULL;
    pthread_mutex_lock(&table->lock);
    int entry = table->first_free;
    if (has_room(device, bytes) &&
        (entry < table->capacity || grow(table, device->options.allocator)))
        memory = device->cl.CreateBuffer(device->context, OPENCL_MEM_READ_WRITE, (size_t)bytes,
                                         NULL, &(int32_t){0});
    if (memory) {
        table->first_free = table->entries[entry].next_free;
        table->entries[entry] = (BufferEntry){.memory = memory, .bytes = bytes};
        table->bytes += bytes;
    }
    pthread_mutex_unlock(&table->lock);
    return memory ? (Memory){address_of(device, entry), memory} : (Memory){0};
}

void opencl_release(Device *device, Memory memory)
{
    BufferTable *table = &device->buffers;
    int entry = entry_of(memory.address);
    pthread_mutex_lock(&table->lock);
    table->bytes -= table->entries[entry].bytes;
    table->entries[entry] = (BufferEntry){.next_free = table->first_free};
    table->first_free = entry;
    pthread_mutex_unlock(&table->lock);
    device->cl.ReleaseMemObject(memory.allocation);
}
