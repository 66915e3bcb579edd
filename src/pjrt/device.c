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
    record->answer = true;
    return NULL;
}

PjrtError *pjrt_device_memories(ListQuery *record)
{
    const PjrtDevice *device = record->self;
    record->answer = (List){&device->client->memories[device->id], 1};
    return NULL;
}

PjrtError *pjrt_device_default_memory(PointerQuery *record)
{
    const PjrtDevice *device = record->self;
    record->answer = device->client->memories[device->id];
    return NULL;
}

PjrtError *pjrt_device_memory_stats(DeviceMemoryStats *record)
{
    const PjrtDevice *device = record->device;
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
    record->answer = memory->device->id;
    return NULL;
}

PjrtError *pjrt_memory_kind(StringQuery *record)
{
    record->answer = pjrt_string(MEMORY_KIND);
    return NULL;
}

PjrtError *pjrt_memory_kind_id(IntQuery *record)
{
    record->answer = 0;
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
