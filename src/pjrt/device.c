/* Devices and their memories. */
#include "pjrt/plugin.h"

PjrtError *pjrt_device_description(PointerQuery *record)
{
    record->answer = record->self;
    return NULL;
}

PjrtError *pjrt_device_id(IntQuery *record)
{
    const PjrtDevice *device = record->self;
    record->answer = device->id;
    return NULL;
}

PjrtError *pjrt_device_own_id(IntQuery *record)
{
    const PjrtDevice *device = record->self;
    const PjrtClient *client = device->client;
    record->answer = client_owns_device(client->runtime, device->id)
                         ? device->id - client->topology->first_device
                         : -1;
    return NULL;
}

PjrtError *pjrt_device_process(IntQuery *record)
{
    const PjrtDevice *device = record->self;
    record->answer = device->client->topology->processes[device->id];
    return NULL;
}

PjrtError *pjrt_device_kind(StringQuery *record)
{
    const PjrtDevice *device = record->self;
    record->answer = pjrt_string(client_device_kind(device->client->runtime, device->id));
    return NULL;
}

PjrtError *pjrt_device_short_name(StringQuery *record)
{
    const PjrtDevice *device = record->self;
    record->answer = pjrt_string(device->short_name);
    return NULL;
}

PjrtError *pjrt_device_name(StringQuery *record)
{
    const PjrtDevice *device = record->self;
    record->answer = pjrt_string(device->name);
    return NULL;
}

PjrtError *pjrt_description_attributes(CountedListQuery *record)
{
    record->answer = (CountedList){0};
    return NULL;
}

PjrtError *pjrt_device_attributes(LentListQuery *record)
{
    record->answer = (LentList){.loan = pjrt_standing_loan()};
    return NULL;
}

PjrtError *pjrt_device_is_addressable(BoolQuery *record)
{
    const PjrtDevice *device = record->self;
    record->answer = client_owns_device(device->client->runtime, device->id);
    return NULL;
}

PjrtError *pjrt_device_memories(ListQuery *record)
{
    const PjrtDevice *device = record->self;
    record->answer = (List){device->memories, (size_t)device->client->memory_kind_count};
    return NULL;
}

PjrtError *pjrt_device_default_memory(PointerQuery *record)
{
    const PjrtDevice *device = record->self;
    record->answer = device->memories[MEMORY_DEVICE];
    return NULL;
}

PjrtError *pjrt_device_memory_stats(DeviceMemoryStats *record)
{
    const PjrtDevice *device = record->device;
    if (!client_owns_device(device->client->runtime, device->id))
        return pjrt_fail(ERR_UNSUPPORTED, "%s is in another process", device->short_name);
    DeviceStatistics statistics = client_device_statistics(device->client->runtime, device->id);
    pjrt_clear_from(&record->head, &record->bytes_in_use);
    record->bytes_in_use = statistics.bytes_in_use;
    record->peak_bytes_in_use = (OptionalCount){statistics.peak_bytes_in_use, true};
    record->allocations = (OptionalCount){statistics.allocations, true};
    record->pool_bytes = statistics.bytes_in_use + statistics.bytes_pooled;
    record->pool_bytes_is_set = true;
    return NULL;
}

PjrtError *pjrt_memory_id(IntQuery *record)
{
    const PjrtMemory *memory = record->self;
    record->answer = memory->device->id * MEMORY_KINDS + (int)memory->kind;
    return NULL;
}

const char *pjrt_memory_kind_name(MemoryKind kind)
{
    static const char *const names[MEMORY_KINDS] = {"device", "pinned_host", "unpinned_host"};
    return names[kind];
}

PjrtError *pjrt_memory_kind(StringQuery *record)
{
    const PjrtMemory *memory = record->self;
    record->answer = pjrt_string(pjrt_memory_kind_name(memory->kind));
    return NULL;
}

PjrtError *pjrt_memory_kind_id(IntQuery *record)
{
    const PjrtMemory *memory = record->self;
    record->answer = (int)memory->kind;
    return NULL;
}

PjrtError *pjrt_memory_name(StringQuery *record)
{
    const PjrtMemory *memory = record->self;
    record->answer = pjrt_string(memory->device->short_name);
    return NULL;
}

PjrtError *pjrt_memory_devices(ListQuery *record)
{
    const PjrtMemory *memory = record->self;
    record->answer = (List){&memory->device, 1};
    return NULL;
}
