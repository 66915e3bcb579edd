/* What an executable says about itself. */
#include "backend/host.h"
#include "pjrt/plugin.h"

static Strings strings_of(Arena *arena, const String *strings, int count)
{
    const char **chars = NEW_ARRAY(arena, const char *, count);
    size_t *lengths = NEW_ARRAY(arena, size_t, count);
    for (int at = 0; at < count; at++) {
        chars[at] = strings[at].chars;
        lengths[at] = strings[at].length;
    }
    return (Strings){(size_t)count, chars, lengths};
}

static Status find_memory_kind(const PjrtClient *client, Attrs attrs, MemoryKind *kind,
                               Error *error)
{
    const Attr *attr = attrs_named(attrs, "mhlo.memory_kind");
    if (!attr || attr->kind != ATTR_STRING || !attr->string.length)
        return OK;
    for (*kind = 0; (int)*kind < client->memory_kind_count; ++*kind)
        if (strcmp(attr->string.chars, pjrt_memory_kind_name(*kind)) == 0)
            return OK;
    return fail(error, ERR_UNSUPPORTED, "the devices have no memory of the kind `%s`",
                attr->string.chars);
}

/* `attrs` may be NULL. Null shardings say that the program is not partitioned. */
static Status describe_values(const PjrtExecutable *executable, const ShardedType *types,
                              const Attrs *attrs, int count, Signature *signature, Error *error)
{
    Arena *arena = executable->arena;
    bool is_partitioned = executable_program(executable->runtime)->distribution.partitions > 1;
    const PjrtLayout **layouts = NEW_ARRAY(arena, const PjrtLayout *, count);
    MemoryKind *kinds = NEW_ARRAY(arena, MemoryKind, count);
    String *names = NEW_ARRAY(arena, String, 2 * count), *shardings = names + count;
    for (int at = 0; at < count; at++) {
        layouts[at] = pjrt_layout(types[at].global.rank);
        if (attrs)
            TRY(find_memory_kind(executable->client, attrs[at], &kinds[at], error));
        names[at] = pjrt_string(pjrt_memory_kind_name(kinds[at]));
        /* jaxlib aborts on a sharding that leaves devices out, so a pipeline's pass as replicated.
         */
        if (is_partitioned)
            shardings[at] = executable_program(executable->runtime)->pipeline
                                ? pjrt_string("")
                                : pjrt_encode_sharding(arena, &types[at]);
    }
    *signature = (Signature){.kinds = kinds,
                             .memory_kinds = strings_of(arena, names, count),
                             .layouts = {(size_t)count, layouts}};
    if (is_partitioned && count)
        signature->shardings = strings_of(arena, shardings, count);
    return OK;
}

static void describe_devices(PjrtExecutable *executable, int partitions)
{
    DeviceList all = executable_devices(executable->runtime);
    size_t count = 0, most = (size_t)executable_own_devices(executable->runtime).count;
    PjrtDevice **devices = NEW_ARRAY(executable->arena, PjrtDevice *, most);
    int *ids = NEW_ARRAY(executable->arena, int, 2 * most);
    FOR_EACH (device, all) {
        if (!client_owns_device(executable->client->runtime, device))
            continue;
        ids[2 * count] = device_at / partitions;
        ids[2 * count + 1] = device_at % partitions;
        devices[count++] = executable->client->devices[device];
    }
    executable->devices = (List){devices, count};
    executable->logical_ids = (List){ids, count};
}

Status pjrt_describe_executable(PjrtExecutable *executable, Error *error)
{
    const Program *program = executable_program(executable->runtime);
    const Distribution *distribution = &program->distribution;
    const Function *entry = module_function(program->module, "main");
    describe_devices(executable, distribution->partitions);
    TRY(describe_values(executable, distribution->arguments.items, entry->parameter_attrs,
                        program->arguments.count, &executable->arguments, error));
    return describe_values(executable, distribution->results.items, entry->result_attrs,
                           program->results.count, &executable->results, error);
}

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
    const PjrtExecutable *executable = record->self;
    record->answer = (size_t)executable_program(executable->runtime)->distribution.replicas;
    return NULL;
}

PjrtError *pjrt_executable_partition_count(SizeQuery *record)
{
    const PjrtExecutable *executable = record->self;
    record->answer = (size_t)executable_program(executable->runtime)->distribution.partitions;
    return NULL;
}

PjrtError *pjrt_executable_devices(ListQuery *record)
{
    const PjrtExecutable *executable = record->self;
    record->answer = executable->devices;
    return NULL;
}

PjrtError *pjrt_executable_logical_ids(ListQuery *record)
{
    const PjrtExecutable *executable = record->self;
    record->answer = executable->logical_ids;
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
    /* With these handles of plait.h, Python can ask for the formats that few callers want. */
    const void *handles[] = {executable_client(executable->runtime), executable->runtime};
    for (int at = 0; at < COUNT_OF(handles); at++)
        vec_push(executable->arena, &properties,
                 (NamedValue){head,
                              pjrt_string(at ? "plait_executable" : "plait_client"),
                              VALUE_INT64,
                              {.integer = (intptr_t)handles[at]},
                              1});
    String text = pjrt_string(executable->explanation);
    vec_push(executable->arena, &properties,
             (NamedValue){head, pjrt_string("text"), VALUE_STRING, {text.chars}, text.length});
    if (executable_program(executable->runtime)->pipeline) {
        Text places = {.arena = executable->arena};
        explain_program(&places, executable_program(executable->runtime), EXPLAIN_PLACES);
        vec_push(
            executable->arena, &properties,
            (NamedValue){head, pjrt_string("places"), VALUE_STRING, {places.chars}, places.length});
    }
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
    host_defer_forks();
    pthread_mutex_lock(&executable->lock);
    Status status = analyse_once(executable, &error);
    record->answer = executable->properties;
    pthread_mutex_unlock(&executable->lock);
    host_allow_forks();
    return pjrt_outcome(status, &error);
}
