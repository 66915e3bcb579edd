#include "runtime/perform.h"

#include "backend/host.h"
#include "base/arith.h"

static void bind_slots(const Run *run, char *workspace)
{
    const Program *program = run->executable->program;
    const int64_t *offsets = run->placement->share->offsets;
    char *constants = run->placement->constants->memory.address;
    for (int at = 0; at < program->slots.count; at++) {
        const Slot *slot = &program->slots.items[at];
        void **address = &run->addresses[at];
        switch (is_at_home(slot->home, run->placement->place) ? slot->kind : SLOT_BOUND) {
        case SLOT_BOUND: *address = NULL; break;
        case SLOT_ARGUMENT: *address = run->arguments[slot->index]->memory.address; break;
        case SLOT_RESULT:
            *address = (char *)run->results[slot->index]->memory.address + slot->offset;
            break;
        case SLOT_CONSTANT: *address = constants + offsets[at]; break;
        case SLOT_TEMPORARY: *address = workspace + offsets[at]; break;
        }
    }
}

static int64_t scratch_offset(const Run *run)
{
    return round_up(run->placement->share->temporary_bytes, BUFFER_ALIGNMENT);
}

/* The workspace is taken only when the run's turn comes, so queued runs all use the same block. */
static Status take_workspace(Job *job, char **workspace, Error *error)
{
    const Run *run = job->details;
    const Executable *executable = run->executable;
    int64_t bytes = scratch_offset(run) + executable->scratch_stride * job->executor->threads;
    PoolBlock *storage = run->placement->constants; /* any address will do for no bytes */
    if (bytes) {
        client_lock(executable->client);
        Status status = pool_take(&job->executor->pool, bytes, &storage, error);
        if (status == OK)
            job_hold(job, storage);
        client_unlock(executable->client);
        TRY(status);
    }
    *workspace = storage->memory.address;
    return OK;
}

static void make_interpreter(Run *run, char *workspace, Error *error)
{
    const Executable *executable = run->executable;
    Client *client = executable->client;
    run->interpreter = (Interpreter){.program = executable->program,
                                     .call_sites = &executable->call_sites,
                                     .caller = {&client->allocator, &client->handlers,
                                                run->placement->executor->index,
                                                run->placement->executor->threads, run->id},
                                     .backend = client->backend,
                                     .device = run->placement->executor->device,
                                     .code = run->placement->code,
                                     .plans = run->placement->plans,
                                     .addresses = run->addresses,
                                     .operands = run->operands,
                                     .spare_evaluations = run->placement->spare_evaluations,
                                     .tape = executable->tape,
                                     .scratch = workspace + scratch_offset(run),
                                     .scratch_stride = executable->scratch_stride,
                                     .cancellations = &run->placement->executor->cancellations,
                                     .cancellations_at_start = run->cancellations,
                                     .member = run->member,
                                     .error = error};
}

static Status set_up(Job *job, Error *error)
{
    Run *run = job->details;
    const Executable *executable = run->executable;
    char *workspace;
    TRY(take_workspace(job, &workspace, error));
    bind_slots(run, workspace);
    make_interpreter(run, workspace, error);
    run->traced_start = trace_begin(job->executor->tracer);
    if (run->traced_start || executable->timer.report) {
        run->interpreter.observed = executable;
        run->interpreter.placement = run->placement;
    }
    if (run->member)
        member_begin(run->member, run->id);
    const ProgramArgument *arguments = executable->program->arguments.items;
    for (int at = 0; at < executable->program->arguments.count; at++)
        if (run->originals[at])
            TRY(executable->client->backend->copy(
                job->executor->device, run->arguments[at]->memory.address,
                run->originals[at]->memory.address, type_bytes(arguments[at].type), error));
    return OK;
}

/* Several devices take turns, each going on to its next wait. By then all have started what it
 * waits for, which is all that a wait needs. */
static Status take_turns(Job *const *jobs, int count, Steps steps)
{
    for (int first = 0, end; first < steps.count; first = end) {
        for (end = count > 1 ? first + 1 : steps.count; end < steps.count; end++)
            if (steps.items[end].kind == STEP_WAIT)
                break;
        Steps turn = {steps.items + first, end - first, end - first};
        for (int at = 0; at < count; at++)
            TRY(interpret(&((const Run *)jobs[at]->details)->interpreter, &turn));
    }
    return OK;
}

static bool is_worth_timing(const Run *run)
{
    return run->executable->is_always_timed ||
           atomic_load_explicit(&run->placement->nanoseconds, memory_order_relaxed) >
               UNTIMED_NANOSECONDS;
}

static Status perform_runs(Job *const *jobs, int count, Error *error)
{
    const Executable *executable = ((const Run *)jobs[0]->details)->executable;
    bool is_timed = is_worth_timing(jobs[0]->details);
    int64_t start = is_timed ? host_nanoseconds() : 0;
    for (int at = 0; at < count; at++)
        TRY(set_up(jobs[at], error));
    FloatMode mode;
    float_mode_enter(&mode);
    Status status = take_turns(jobs, count, executable->program->steps);
    float_mode_leave(&mode);
    /* After a failure too, since the run's memory and kernels are about to be let go. */
    for (int at = 0; at < count; at++) {
        Error later;
        Status finished = backend_finish(executable->client->backend, jobs[at]->executor->device,
                                         status == OK ? error : &later);
        status = status == OK ? finished : status;
        const Run *run = jobs[at]->details;
        if (run->traced_start)
            observe_run(executable, run->placement, run->id, run->traced_start);
    }
    TRY(status);
    if (!is_timed)
        return OK;
    int64_t all = host_nanoseconds() - start, each = all / count;
    for (int at = 0; at < count; at++) {
        const Run *run = jobs[at]->details;
        int64_t idle = run->member ? run->member->party.idle_nanoseconds : 0;
        atomic_store_explicit(&run->placement->nanoseconds, each - idle, memory_order_relaxed);
        atomic_store_explicit(&run->placement->last_nanoseconds, all, memory_order_relaxed);
    }
    return OK;
}

static void leave_ensemble(Job *job, Member *member, const Error *failure)
{
    Client *client = job->executor->client;
    if (failure)
        member_fail(member, failure);
    client_lock(client);
    for (int at = 0; member->has_stranded_memory && at < job->held_count; at++)
        pool_block_retain(job->held[at]);
    if (--member->ensemble->references == 0)
        record_give(&client->records, member->ensemble, sizeof(Ensemble));
    client_unlock(client);
}

static void retire_run(Job *job, const Error *failure)
{
    Run *run = job->details;
    if (run->member)
        leave_ensemble(job, run->member, failure);
    executable_release(run->executable);
    CallbackRuns *counts = job->executor->client->handlers.callback_runs;
    if (job->calls_back && counts)
        counts->ended++;
}

const JobKind run_kind = {perform_runs, retire_run};
