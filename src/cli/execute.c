/* Running an executable on whole arrays: cutting them into shards, and joining the results'. */
#include "cli/command.h"
#include "eval/array.h"
#include "runtime/executable.h"
#include "trace/trace.h"

typedef struct Execution {
    Command *command;
    plait_executable *executable;
    const Program *program;
    DeviceList own; /* the executable's list counts from 0, so a device is its own place */
    int argument_count, result_count;
    plait_buffer **arguments, **results; /* device after device */
    plait_event **done;
    plait_error failure;
} Execution;

static const Program *program_of(const plait_executable *executable)
{
    return executable_program((const Executable *)executable);
}

static Type whole_type(const Command *command, const ShardedType *type)
{
    int replicas = program_of(command->executable)->distribution.replicas;
    if (replicas == 1 || type->global.element == ELEMENT_TOKEN || type->global.rank == MAX_RANK)
        return type->global;
    Dims dims = {1, {replicas}};
    for (int d = 0; d < type->global.rank; d++)
        dims_push(&dims, type->global.dims[d]);
    return type_tensor(command->arena, type->global.element, dims.count, dims.items);
}

Type argument_type(const Command *command, int index)
{
    return whole_type(command,
                      &program_of(command->executable)->distribution.arguments.items[index]);
}

/* Where a device's buffer lies in the whole array; false if the device holds none of it. */
static bool find_shard(const Program *program, const ShardedType *type, int device, View *view)
{
    int partitions = program->distribution.partitions;
    const Mesh *mesh = type->sharding.mesh;
    bool is_held = !mesh || mesh->positions[device % partitions] >= 0;
    View whole = view_dense(type->global);
    view->offset = device / partitions * type_count(type->global);
    for (int d = 0; d < type->global.rank; d++) {
        view->strides[d] = whole.strides[type->order.items[d]];
        if (is_held)
            view->offset += sharding_part_on(&type->sharding, d, device % partitions) *
                            type->local.dims[d] * whole.strides[d];
    }
    return is_held;
}

static Execution prepare(Command *command, plait_executable *executable)
{
    Execution e = {.command = command,
                   .executable = executable,
                   .program = program_of(executable),
                   .own = executable_own_devices((const Executable *)executable),
                   .argument_count = plait_argument_count(executable),
                   .result_count = plait_result_count(executable)};
    e.arguments = NEW_ARRAY(command->arena, plait_buffer *, e.own.count * e.argument_count);
    e.results = NEW_ARRAY(command->arena, plait_buffer *, e.own.count * e.result_count);
    e.done = NEW_ARRAY(command->arena, plait_event *, e.own.count);
    return e;
}

static plait_status upload_shards(Execution *e, const HostArray *arguments)
{
    plait_status status = PLAIT_OK;
    for (int at = 0; status == PLAIT_OK && at < e->own.count * e->argument_count; at++) {
        int device = e->own.items[at / e->argument_count], index = at % e->argument_count;
        const ShardedType *type = &e->program->distribution.arguments.items[index];
        int size = element_bytes(type->global.element);
        View view;
        find_shard(e->program, type, device, &view);
        if (!is_at_home(argument_home(e->program, index), device))
            continue;
        for (int d = 0; d < type->global.rank; d++)
            view.strides[d] *= size;
        const char *data = arguments[index].data;
        status = plait_buffer_upload(
            e->command->client, device, plait_argument_type(e->executable, index),
            data ? data + view.offset * size : NULL, view.strides, &e->arguments[at], &e->failure);
    }
    return status;
}

static plait_status run_and_wait(Execution *e, plait_buffer *const *arguments)
{
    plait_status status = plait_run(
        e->executable, arguments, (size_t)e->own.count * (size_t)e->argument_count, e->results,
        (size_t)e->own.count * (size_t)e->result_count, NULL, e->done, &e->failure);
    for (int at = 0; status == PLAIT_OK && at < e->own.count; at++)
        status = plait_event_wait(e->done[at], &e->failure);
    return status;
}

/* Fills in the arrays of this process's devices, whose room is there already. */
static plait_status run_and_read(Execution *e, HostArray *const *shards)
{
    plait_status status = run_and_wait(e, e->arguments);
    for (int at = 0; status == PLAIT_OK && at < e->own.count * e->result_count; at++) {
        HostArray shard = shards[e->own.items[at / e->result_count]][at % e->result_count];
        if (is_at_home(result_home(e->program, at % e->result_count),
                       e->own.items[at / e->result_count]))
            status = plait_buffer_read(e->results[at], shard.data, (size_t)type_bytes(shard.type),
                                       &e->failure);
    }
    return status;
}

static void drop_results(Execution *e)
{
    for (int at = 0; at < e->own.count; e->done[at++] = NULL)
        plait_event_destroy(e->done[at]);
    for (int at = 0; at < e->own.count * e->result_count; e->results[at++] = NULL)
        plait_buffer_destroy(e->results[at]);
}

static Status finish(Execution *e, plait_status status)
{
    drop_results(e);
    for (int at = 0; at < e->own.count * e->argument_count; at++)
        plait_buffer_destroy(e->arguments[at]);
    return adopt_failure(status, &e->failure, e->command->error);
}

static HostArray **room_for_results(const Execution *e)
{
    Arena *arena = e->command->arena;
    HostArray **shards = NEW_ARRAY(arena, HostArray *, program_device_count(e->program));
    FOR_EACH (device, e->own) {
        shards[device] = NEW_ARRAY(arena, HostArray, e->result_count);
        FOR_EACH (result, e->program->results)
            shards[device][result_at] = (HostArray){
                type_tensor(arena, result.type.element, result.type.rank, result.type.dims),
                NEW_ARRAY(arena, char, type_bytes(result.type))};
    }
    return shards;
}

Status execute_on_devices(Command *command, const HostArray *arguments, HostArray ***shards)
{
    Execution e = prepare(command, command->executable);
    *shards = room_for_results(&e);
    plait_status status = upload_shards(&e, arguments);
    return finish(&e, status == PLAIT_OK ? run_and_read(&e, *shards) : status);
}

/* Gives the argument itself unless a run would take it. */
static plait_status lend_argument(Execution *e, int at, plait_buffer **lent)
{
    plait_buffer *own = *lent = e->arguments[at];
    if (!own || !plait_argument_is_donated(e->executable, at % e->argument_count))
        return PLAIT_OK;
    plait_status status = plait_buffer_copy(own, plait_buffer_device(own), lent, &e->failure);
    if (status != PLAIT_OK)
        return status;
    plait_event *copied = plait_buffer_ready_event(*lent);
    status = plait_event_wait(copied, &e->failure);
    plait_event_destroy(copied);
    return status;
}

static plait_status time_run(Execution *e, plait_buffer **lent, int64_t *nanoseconds)
{
    plait_status status = PLAIT_OK;
    int count = 0;
    for (; status == PLAIT_OK && count < e->own.count * e->argument_count; count++)
        status = lend_argument(e, count, &lent[count]);
    int64_t start = trace_clock();
    if (status == PLAIT_OK)
        status = run_and_wait(e, lent);
    *nanoseconds = trace_clock() - start;
    drop_results(e);
    while (count--)
        if (lent[count] != e->arguments[count])
            plait_buffer_destroy(lent[count]);
    return status;
}

Status execute_repeatedly(Command *command, const HostArray *arguments,
                          bool (*goes_on)(void *context, int64_t nanoseconds), void *context)
{
    Execution e = prepare(command, command->executable);
    plait_buffer **lent = NEW_ARRAY(command->arena, plait_buffer *, e.own.count * e.argument_count);
    plait_status status = upload_shards(&e, arguments);
    for (int64_t nanoseconds; status == PLAIT_OK;)
        if ((status = time_run(&e, lent, &nanoseconds)) == PLAIT_OK &&
            !goes_on(context, nanoseconds))
            break;
    return finish(&e, status);
}

static const char gathering[] =
    "module attributes {mhlo.num_replicas = %d : i32} {\n"
    "  func.func @main(%%own: tensor<%lldxui8>) -> tensor<%lldxui8> {\n"
    "    %%all = \"stablehlo.all_gather\"(%%own) {all_gather_dim = 0 : i64,\n"
    "        replica_groups = dense<> : tensor<0x0xi64>} : (tensor<%lldxui8>) -> tensor<%lldxui8>\n"
    "    return %%all : tensor<%lldxui8>\n"
    "  }\n"
    "}\n";

/* Gives this process every device's shard of one result, end to end, through a program that does
 * only that. */
static Status gather_shards(Command *command, HostArray *const *shards, int index, char **all)
{
    const Program *program = program_of(command->executable);
    int count = program_device_count(program);
    long long bytes = type_bytes(program->results.items[index].type), total = count * bytes;
    const char *text =
        arena_printf(command->arena, gathering, count, bytes, total, bytes, total, total);
    plait_error failure;
    TRY(adopt_failure(
        plait_compile(command->client, text, strlen(text), NULL, &command->helper, &failure),
        &failure, command->error));
    Execution e = prepare(command, command->helper);
    HostArray **gathered = room_for_results(&e);
    plait_status status = PLAIT_OK;
    for (int at = 0; status == PLAIT_OK && at < e.own.count; at++)
        status = plait_buffer_upload(
            command->client, e.own.items[at], plait_argument_type(e.executable, 0),
            shards[e.own.items[at]][index].data, NULL, &e.arguments[at], &e.failure);
    Status outcome = finish(&e, status == PLAIT_OK ? run_and_read(&e, gathered) : status);
    *all = e.own.count ? gathered[e.own.items[0]]->data : NULL;
    plait_executable_destroy(command->helper);
    command->helper = NULL;
    return outcome;
}

static Status join_result(Command *command, HostArray *const *shards, int index, HostArray *whole)
{
    const Program *program = program_of(command->executable);
    const ShardedType *type = &program->distribution.results.items[index];
    Type shard = program->results.items[index].type;
    if (type->sharding.pending)
        return fail(command->error, ERR_UNSUPPORTED,
                    "result %d is unreduced, and so is no one array", index);
    whole->type = whole_type(command, type);
    whole->data = NEW_ARRAY(command->arena, char, type_bytes(whole->type));
    bool is_spread = type->sharding.mesh || program->distribution.replicas > 1;
    char *all = NULL;
    if (is_spread && program->transport == TRANSPORT_MPI && type_bytes(shard))
        TRY(gather_shards(command, shards, index, &all));
    int size = element_bytes(shard.element);
    for (int device = 0; size && device < (is_spread ? program_device_count(program) : 1);
         device++) {
        View to, from = view_dense(shard);
        char *data = all              ? all + device * type_bytes(shard)
                     : shards[device] ? shards[device][index].data
                                      : NULL;
        if (data && find_shard(program, type, device, &to))
            array_copy(shard, (Array){.size = size, .data = whole->data}, &to,
                       (Array){.size = size, .data = data}, &from);
    }
    return OK;
}

Status execute(Command *command, const HostArray *arguments, HostArray **results)
{
    FOR_EACH (type, program_of(command->executable)->distribution.arguments)
        if (type.sharding.pending)
            return fail(command->error, ERR_UNSUPPORTED,
                        "argument %d is unreduced, and so is no one array", type_at);
    HostArray **shards;
    TRY(execute_on_devices(command, arguments, &shards));
    int count = plait_result_count(command->executable);
    *results = NEW_ARRAY(command->arena, HostArray, count);
    for (int at = 0; at < count; at++)
        TRY(join_result(command, shards, at, &(*results)[at]));
    return OK;
}
