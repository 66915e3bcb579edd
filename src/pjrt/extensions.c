/* The Layouts and Shardings extensions. Without them, jaxlib asks for the compiled program as HLO
 * to find out the same things. */
#include "pjrt/plugin.h"

#include <stdio.h>

/* A layout's handle is the address of the entry for its rank, so there is nothing to free. */
struct PjrtLayout {
    char unused;
};
static const PjrtLayout layouts[MAX_RANK + 1];

const PjrtLayout *pjrt_layout(int rank)
{
    return &layouts[rank];
}

Status pjrt_check_rank(size_t rank, Error *error)
{
    if (rank > MAX_RANK)
        return fail(error, ERR_UNSUPPORTED, "an array has %zu dimensions, and the limit is %d",
                    rank, MAX_RANK);
    return OK;
}

Status pjrt_check_layout(const LayoutRecord *layout, Type type, Error *error)
{
    if (!layout)
        return OK;
    bool is_row_major = layout->kind == LAYOUT_ORDERED && layout->tile_count == 0 &&
                        layout->minor_to_major.count == (size_t)type.rank;
    for (int i = 0; is_row_major && i < type.rank; i++)
        is_row_major = layout->minor_to_major.items[i] == type.rank - 1 - i;
    return is_row_major ? OK : fail(error, ERR_UNSUPPORTED, "Plait's arrays are always row-major");
}

/* Lists the dimensions from minor to major, as in `{1,0}`. */
static PjrtError *serialize_layout(LentListQuery *record)
{
    enum { CAPACITY = sizeof "{}" + MAX_RANK * sizeof "99" };
    char *text = allocate_zeroed(&system_allocator, CAPACITY, 1);
    if (!text)
        return pjrt_fail(ERR_NO_MEMORY, "out of memory");
    size_t length = 0;
    text[length++] = '{';
    for (int axis = (int)((const PjrtLayout *)record->self - layouts) - 1; axis >= 0; axis--)
        length += (size_t)snprintf(text + length, CAPACITY - length, axis ? "%d," : "%d", axis);
    text[length++] = '}';
    record->answer = (LentList){{text, length}, pjrt_heap_loan(text)};
    return NULL;
}

static PjrtError *default_layout(DefaultLayout *record)
{
    Error error;
    if (pjrt_check_rank(record->dims.count, &error) != OK)
        return pjrt_error_from(&error);
    record->layout = pjrt_layout((int)record->dims.count);
    return NULL;
}

static PjrtError *buffer_layout(PointerQuery *record)
{
    record->answer = (void *)pjrt_layout(buffer_type(record->self).rank);
    return NULL;
}

static PjrtError *result_layouts(CountedListQuery *record)
{
    const PjrtExecutable *executable = record->self;
    record->answer = executable->results.layouts;
    return NULL;
}

static PjrtError *argument_layouts(CountedListQuery *record)
{
    const PjrtExecutable *executable = record->self;
    record->answer = executable->arguments.layouts;
    return NULL;
}

static PjrtError *argument_shardings(StringsQuery *record)
{
    const PjrtExecutable *executable = record->self;
    record->answer = executable->arguments.shardings;
    return NULL;
}

static PjrtError *result_shardings(StringsQuery *record)
{
    const PjrtExecutable *executable = record->self;
    record->answer = executable->results.shardings;
    return NULL;
}

static const ShardingsExtension shardings_extension = {
    .base = {SIZE_OF_ShardingsExtension, EXTENSION_SHARDINGS, &pjrt_profiler_extension.base},
    .of_arguments = argument_shardings,
    .of_results = result_shardings,
};

const LayoutsExtension pjrt_layouts_extension = {
    .base = {SIZE_OF_LayoutsExtension, EXTENSION_LAYOUTS, &shardings_extension.base},
    .destroy = pjrt_do_nothing,
    .serialize = serialize_layout,
    .client_default = default_layout,
    .of_buffer = buffer_layout,
    .topology_default = default_layout,
    .of_results = result_layouts,
    .of_arguments = argument_layouts,
};
