/* The function table, and the calls that concern no object. */
#include "pjrt/plugin.h"

static PjrtError *refuse_short_record(const char *function, const Head *head, size_t size)
{
    return pjrt_fail(ERR_INVALID, "%s got a record of %zu bytes and needs %zu: jaxlib is too old",
                     function, head->size, size);
}

#define CALL(slot, function, Record)                                                               \
    static PjrtError *slot_##slot(void *record)                                                    \
    {                                                                                              \
        if (((const Head *)record)->size < SIZE_OF_##Record)                                       \
            return refuse_short_record(#function, record, SIZE_OF_##Record);                       \
        return function(record);                                                                   \
    }
#define ABSENT(slot, name)                                                                         \
    static PjrtError *slot_##slot(void *record)                                                    \
    {                                                                                              \
        (void)record;                                                                              \
        return pjrt_fail(ERR_UNSUPPORTED, "Plait does not implement PJRT_" #name);                 \
    }
#include "pjrt/calls.def"
#undef CALL
#undef ABSENT

static const PjrtApi api = {
    .head = {sizeof api, &pjrt_layouts_extension.base},
    .version = {.head = {sizeof api.version, NULL}, .major = 0, .minor = 112},
    .slots =
        {
#define CALL(slot, function, Record) [slot] = slot_##slot,
#define ABSENT(slot, name) [slot] = slot_##slot,
#include "pjrt/calls.def"
#undef CALL
#undef ABSENT
        },
};

const PjrtApi *GetPjrtApi(void)
{
    return &api;
}

PjrtError *pjrt_do_nothing(Head *record)
{
    (void)record;
    return NULL;
}

PjrtError *pjrt_plugin_attributes(PluginAttributes *record)
{
    /* jaxlib converts each program to this version, so that the reader's operations stay fixed. */
    static const int64_t version[] = {1, 13, 7};
    static const char name[] = "stablehlo_current_version";
    static const NamedValue attribute = {.head = {SIZE_OF_NamedValue, NULL},
                                         .name = {name, sizeof name - 1},
                                         .kind = VALUE_INT64_LIST,
                                         .integers = version,
                                         .count = COUNT_OF(version)};
    record->attributes = (List){&attribute, 1};
    return NULL;
}

static void keep(void *owner)
{
    (void)owner;
}

Loan pjrt_standing_loan(void)
{
    return (Loan){NULL, keep};
}

static void release(void *memory)
{
    deallocate(&system_allocator, memory);
}

Loan pjrt_heap_loan(void *memory)
{
    return (Loan){memory, release};
}
