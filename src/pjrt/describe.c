/* What an executable says about itself. */
#include "pjrt/plugin.h"

PjrtError *pjrt_executable_name(StringQuery *record)
{
    const PjrtExecutable *executable = record->self;
    const char *name = executable_program(executable->runtime)->module->name;
    record->answer = pjrt_string(name ? name : "main");
    return NULL;
}

PjrtError *pjrt_executable_fingerprint(StringQuery *record)
{
    const PjrtExecutable *executable = record->self;
    record->answer = pjrt_string(executable_fingerprint(executable->runtime));
    return NULL;
}

PjrtError *pjrt_executable_replica_count(SizeQuery *record)
{
    record->answer = 1;
    return NULL;
}

PjrtError *pjrt_executable_partition_count(SizeQuery *record)
{
    const PjrtExecutable *executable = record->self;
    record->answer = (size_t)executable_devices(executable->runtime).count;
    return NULL;
}

PjrtError *pjrt_executable_devices(ListQuery *record)
{
    const PjrtExecutable *executable = record->self;
    record->answer = (List){&executable->device, 1};
    return NULL;
}

PjrtError *pjrt_executable_logical_ids(ListQuery *record)
{
    static const int replica_and_partition[2] = {0, 0};
    record->answer = (List){replica_and_partition, 1};
    return NULL;
}

PjrtError *pjrt_executable_device_assignment(LentListQuery *record)
{
    const PjrtExecutable *executable = record->self;
    record->answer = (LentList){executable->device_assignment, pjrt_standing_loan()};
    return NULL;
}

PjrtError *pjrt_executable_result_count(SizeQuery *record)
{
    const PjrtExecutable *executable = record->self;
    record->answer = executable->results.layouts.count;
    return NULL;
}

PjrtError *pjrt_executable_argument_memory_kinds(StringsQuery *record)
{
    const PjrtExecutable *executable = record->self;
    record->answer = executable->arguments.memory_kinds;
    return NULL;
}

PjrtError *pjrt_executable_result_memory_kinds(StringsQuery *record)
{
    const PjrtExecutable *executable = record->self;
    record->answer = executable->results.memory_kinds;
    return NULL;
}

/* Kernels belong to the device, which shares them among executables. Failing would abort jaxlib. */
PjrtError *pjrt_executable_code_size(SizeQuery *record)
{
    record->answer = 0;
    return NULL;
}

PjrtError *pjrt_executable_memory_stats(CompiledMemoryStats *record)
{
    const Report *report = executable_report(record->executable->runtime);
    pjrt_clear_from(&record->head, &record->code_bytes);
    record->argument_bytes = report->argument_bytes;
    record->result_bytes = report->result_bytes;
    record->aliased_bytes = report->aliased_bytes;
    record->temporary_bytes = report->temporary_bytes;
    record->peak_bytes = report->peak_bytes;
    return NULL;
}

static Status list_properties(void *context)
{
    PjrtExecutable *executable = context;
    const Report *report = executable_report(executable->runtime);
    const Head head = {SIZE_OF_NamedValue, NULL};
    VEC(NamedValue) properties = {0};
    const char *name;
    for (int64_t value; (name = report_field(report, properties.count, &value));)
        vec_push(executable->arena, &properties,
                 (NamedValue){head, pjrt_string(name), VALUE_INT64, {.integer = value}, 1});
    String text = pjrt_string(executable->explanation);
    vec_push(executable->arena, &properties,
             (NamedValue){head, pjrt_string("text"), VALUE_STRING, {text.chars}, text.length});
    executable->properties = (CountedList){(size_t)properties.count, properties.items};
    return OK;
}

static Status analyse_once(PjrtExecutable *executable, Error *error)
{
    if (executable->properties.count)
        return OK;
    if (!executable->explanation)
        TRY(executable_explain(executable->runtime, EXPLAIN_TEXT, &executable->explanation, error));
    return arena_guard(executable->arena, error, list_properties, executable);
}

/* The report's fields, and its wording under the name `text`: the source of plait.explain. */
PjrtError *pjrt_executable_cost_analysis(CountedListQuery *record)
{
    PjrtExecutable *executable = record->self;
    Error error;
    pthread_mutex_lock(&executable->lock);
    Status status = analyse_once(executable, &error);
    record->answer = executable->properties;
    pthread_mutex_unlock(&executable->lock);
    return pjrt_outcome(status, &error);
}
