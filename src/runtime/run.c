/* One run of an executable: checked, given its memory and queued, all under one hold of the lock so
 * that it happens on every device or on none, and in the same order on each. */
#include "base/arith.h"
#include "runtime/perform.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct TypeName {
    char chars[400];
} TypeName;

static TypeName name_of(Type type)
{
    TypeName name;
    size_t used = 0;
    for (int d = 0; d < type.rank; d++) /* MAX_ELEMENTS bounds the digits */
        used += (size_t)snprintf(name.chars + used, sizeof name.chars - used, "%" PRId64 "x",
                                 type.dims[d]);
    snprintf(name.chars + used, sizeof name.chars - used, "%s", element_name(type.element));
    return name;
}

/* Quicker than type_equal, since a buffer never holds a tuple. */
static bool has_type(const Buffer *buffer, const Type *type)
{
    bool is_equal = buffer->type.element == type->element && buffer->type.rank == type->rank;
    for (int d = 0; is_equal && d < type->rank; d++)
        is_equal = buffer->dims[d] == type->dims[d];
    return is_equal;
}

static Status check_argument(const Buffer *buffer, int index, const Type *type,
                             const Executor *executor, Error *error)
{
    if (!buffer)
        return fail(error, ERR_INVALID, "argument %d is NULL", index);
    if (buffer->executor->client != executor->client)
        return fail(error, ERR_INVALID, "argument %d belongs to another client", index);
    if (buffer->executor != executor)
        return fail(error, ERR_INVALID, "argument %d is on device %d, not on device %d", index,
                    buffer->executor->index, executor->index);
    if (buffer->is_deleted)
        return fail(error, ERR_INVALID, "argument %d has been deleted or donated", index);
    /* JAX passes an empty array for a token: all that matters is when it is ready. */
    bool stands_for_token = type->element == ELEMENT_TOKEN && type_bytes(buffer->type) == 0;
    if (!has_type(buffer, type) && !stands_for_token)
        return fail(error, ERR_INVALID, "argument %d must be tensor<%s>, not tensor<%s>", index,
                    name_of(*type).chars, name_of(buffer->type).chars);
    return OK;
}

/* A pipeline's device does not look at the arguments that live elsewhere. */
static bool takes(const Executable *executable, const Placement *placement, int argument)
{
    return is_at_home(argument_home(executable->program, argument), placement->place);
}

static Status check_arguments(const Executable *executable, const Placement *placement,
                              Buffer *const *buffers, Error *error)
{
    const Pipeline *pipeline = executable->program->pipeline;
    const ProgramArgument *arguments = executable->program->arguments.items;
    for (int at = 0; at < executable->program->arguments.count; at++) {
        if (!takes(executable, placement, at) ||
            check_argument(buffers[at], at, &arguments[at].type, placement->executor, error) == OK)
            continue;
        if (pipeline && pipeline->first_stages.items[at])
            error_prefix(error, "for stage `%s`: ", pipeline->first_stages.items[at]);
        return ERR_INVALID;
    }
    return OK;
}

static Status check_options(const Program *program, RunOptions options, Error *error)
{
    if (options.argument_count != program->arguments.count)
        return fail(error, ERR_INVALID, "the program takes %d arguments, not %d",
                    program->arguments.count, options.argument_count);
    for (int at = 0; at < options.kept_count; at++)
        if (options.kept[at] < 0 || options.kept[at] >= options.argument_count)
            return fail(error, ERR_INVALID, "there is no argument %" PRId64 " to keep",
                        options.kept[at]);
    return OK;
}

static bool is_kept(RunOptions options, int argument)
{
    for (int at = 0; at < options.kept_count; at++)
        if (options.kept[at] == argument)
            return true;
    return false;
}

static Status take_fresh(Job *job, Type type, PoolBlock **storage, Error *error)
{
    int64_t bytes = type_bytes(type);
    TRY(pool_take(&job->executor->pool, bytes, storage, error));
    job_hold(job, *storage);
    job->fresh_bytes += bytes;
    return OK;
}

/* The program may overwrite a donated argument only if nothing else can see its memory. */
static Status bind_arguments(Job *job, Buffer *const *buffers, RunOptions options, Error *error)
{
    Run *run = job->details;
    const ProgramArgument *arguments = run->executable->program->arguments.items;
    for (int at = 0; at < options.argument_count; at++)
        if (takes(run->executable, run->placement, at))
            buffers[at]->uses++;
    Status status = OK;
    for (int at = 0; at < options.argument_count && status == OK; at++) {
        Buffer *buffer = buffers[at];
        run->originals[at] = NULL;
        if (!takes(run->executable, run->placement, at))
            continue;
        job_hold(job, pool_block_retain(buffer->storage));
        job_await(job, buffer->ready);
        /* The buffer has one reference and this job another; any more belong to earlier jobs. */
        bool is_busy = arguments[at].is_donated && buffer->storage->references > 2;
        bool needs_copy =
            arguments[at].is_donated &&
            (buffer->pins || buffer->storage->outside_readers || buffer->uses > 1 ||
             is_kept(options, at) || (is_busy && is_in_callback(job->executor->client)));
        job->keeps_order |= is_busy && !needs_copy;
        run->arguments[at] = buffer->storage;
        run->originals[at] = needs_copy ? buffer->storage : NULL;
        if (needs_copy)
            status = take_fresh(job, buffer->type, &run->arguments[at], error);
    }
    for (int at = 0; at < options.argument_count; at++)
        if (takes(run->executable, run->placement, at))
            buffers[at]->uses = 0;
    return status;
}

static void free_results(Buffer **results, int count)
{
    for (int at = 0; at < count; at++) {
        buffer_free(results[at]);
        results[at] = NULL;
    }
}

static Status make_results(Job *job, Buffer **buffers, Error *error)
{
    static const int64_t no_elements = 0;
    Run *run = job->details;
    FOR_EACH (result, run->executable->program->results) {
        PoolBlock **storage = &run->results[result_at];
        Status status = OK;
        if (!is_at_home(result_home(run->executable->program, result_at), run->placement->place))
            result =
                (ProgramResult){{result.type.element, .rank = result.type.element != ELEMENT_TOKEN,
                                 .dims = &no_elements},
                                -1};
        if (result.argument >= 0)
            *storage = run->arguments[result.argument];
        else
            status = take_fresh(job, result.type, storage, error);
        if (status == OK)
            status = buffer_create(job->executor, result.type, *storage, job->done,
                                   &buffers[result_at], error);
        if (status != OK) {
            free_results(buffers, result_at);
            return status;
        }
    }
    return OK;
}

static Status create_job(Executable *executable, Placement *placement, Error *error)
{
    const Program *program = executable->program;
    int arguments = program->arguments.count, results = program->results.count;
    size_t pointers = 2 * (size_t)arguments + (size_t)results + (size_t)program->slots.count +
                      (size_t)executable->widest_step;
    bool is_member = program_device_count(program) > 1;
    size_t member_bytes = is_member ? sizeof(Member) + executable->flight_bytes : 0;
    TRY(job_create(placement->executor, &run_kind,
                   sizeof(Run) + pointers * sizeof(void *) + member_bytes,
                   2 * arguments + results + 1, &placement->job, error));
    placement->job->nanoseconds =
        atomic_load_explicit(&placement->nanoseconds, memory_order_relaxed);
    placement->job->calls_back = executable->call_sites.has_callback;
    Run *run = placement->job->details;
    run->executable = executable;
    run->placement = placement;
    run->id = executable->client->runs;
    run->cancellations = atomic_load(&placement->executor->cancellations);
    run->arguments = (PoolBlock **)run->room;
    run->originals = run->arguments + arguments;
    run->results = run->originals + arguments;
    run->addresses = (void **)(run->results + results);
    run->operands = run->addresses + program->slots.count;
    run->member = is_member ? (Member *)(run->room + pointers) : NULL;
    if (is_member)
        *run->member = (Member){.executable = executable,
                                .placement = placement,
                                .cancellations = run->cancellations,
                                .flights = (char *)(run->member + 1)};
    return OK;
}

/* Does all that can fail. */
static Status prepare(Executable *executable, Placement *placement, const DeviceRun *part,
                      RunOptions options, Error *error)
{
    TRY(check_arguments(executable, placement, part->arguments, error));
    TRY(create_job(executable, placement, error));
    Status status = bind_arguments(placement->job, part->arguments, options, error);
    if (status == OK)
        status = make_results(placement->job, part->results, error);
    if (status != OK)
        job_discard(placement->job);
    return status;
}

/* True if the caller should start the job. */
static bool commit(Executable *executable, Job *job, const DeviceRun *part, RunOptions options)
{
    executable_retain(executable);
    CallbackRuns *counts = executable->client->handlers.callback_runs;
    if (job->calls_back && counts)
        counts->queued++;
    FOR_EACH (argument, executable->program->arguments)
        if (argument.is_donated && !is_kept(options, argument_at) &&
            takes(executable, ((Run *)job->details)->placement, argument_at))
            buffer_mark_deleted(part->arguments[argument_at]);
    if (part->done)
        *part->done = event_share(job->done);
    return stream_add(job);
}

static void discard(Executable *executable, const DeviceRun *runs, int count)
{
    while (count--) {
        free_results(runs[count].results, executable->program->results.count);
        job_discard(executable->placements[count].job);
    }
}

/* Whether the caller should run all of the jobs, in turns. */
static bool suits_one_thread(const Executable *executable)
{
    int64_t nanoseconds = 0;
    for (int at = 0; at < executable->placement_count; at++) {
        const Job *job = executable->placements[at].job;
        if (!executable->can_take_turns || !job_could_start(job))
            return false;
        nanoseconds = min_i64(nanoseconds + job->nanoseconds, INT64_MAX / 2);
    }
    return nanoseconds <= 2 * executable->client->short_nanoseconds;
}

/* Jobs that wait for each other either all go to the caller or all to their streams' threads. */
static Status commit_together(Executable *executable, const DeviceRun *runs, RunOptions options,
                              Error *error)
{
    Client *client = executable->client;
    int count = executable->placement_count;
    bool is_for_caller = suits_one_thread(executable);
    Ensemble *ensemble = record_take(&client->records, sizeof *ensemble);
    if (!ensemble)
        return fail(error, ERR_NO_MEMORY, "out of memory queueing work");
    ensemble->references = count;
    atomic_init(&ensemble->has_failed, false);
    Job *jobs[MOST_DEVICES];
    for (int at = 0; at < count; at++) {
        Job *job = jobs[at] = executable->placements[at].job;
        ((Run *)job->details)->member->ensemble = ensemble;
        job->meets_others = true;
        job->nanoseconds = is_for_caller ? 0 : INT64_MAX;
        commit(executable, job, &runs[at], options);
    }
    if (is_for_caller)
        stream_run(jobs, count);
    return OK;
}

static void commit_apart(Executable *executable, const DeviceRun *runs, RunOptions options)
{
    const Placement *placements = executable->placements;
    int count = executable->placement_count;
    bool is_for_caller[MOST_DEVICES];
    for (int at = 0; at < count; at++)
        is_for_caller[at] = commit(executable, placements[at].job, &runs[at], options);
    for (int at = 0; at < count; at++)
        if (is_for_caller[at])
            stream_advance(placements[at].executor);
}

static Status submit(Executable *executable, const DeviceRun *runs, RunOptions options,
                     Error *error)
{
    Placement *placements = executable->placements;
    int count = executable->placement_count, ready = 0;
    for (int at = 0; at < count; at++)
        stream_make_room(placements[at].executor);
    executable->client->runs++;
    Status status = OK;
    while (ready < count &&
           (status = prepare(executable, &placements[ready], &runs[ready], options, error)) == OK)
        ready++;
    if (status == OK && count && program_device_count(executable->program) > 1)
        status = commit_together(executable, runs, options, error);
    else if (status == OK)
        commit_apart(executable, runs, options);
    if (status != OK)
        discard(executable, runs, ready);
    return status;
}

Status executable_run(Executable *executable, const DeviceRun *runs, RunOptions options,
                      Error *error)
{
    TRY(check_options(executable->program, options, error));
    Client *client = executable->client;
    client_lock(client);
    Status status = submit(executable, runs, options, error);
    client_unlock(client);
    return status;
}
