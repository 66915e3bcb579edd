#include "runtime/observe.h"

#include "explain/names.h"
#include "runtime/interpret.h"
#include "runtime/loaded.h"
#include "trace/file.h"

Trace *client_trace(const Client *client)
{
    return client->trace;
}

Status client_trace_to(Client *client, const char *path, Error *error)
{
    TRY(trace_file_close(atomic_exchange(&client->trace_file, NULL), error));
    if (!path)
        return OK;
    TraceFile *file;
    TRY(trace_file_open(&client->allocator, client->trace, path, client_topology(client)->process,
                        &file, error));
    /* Another thread may have started one meanwhile. */
    return trace_file_close(atomic_exchange(&client->trace_file, file), error);
}

void client_save_trace(Client *client)
{
    Error error;
    if (client_trace_to(client, NULL, &error) != OK && client->notices.receive)
        client->notices.receive(client->notices.user, error.message);
}

void executable_time_steps(Executable *executable, StepTimer timer)
{
    executable->timer = timer;
}

typedef struct Topic {
    const Executable *executable;
    const Step *step;
    int collective;
} Topic;

static void add_field(Arena *arena, Label *label, const char *key, const char *value)
{
    if (*value)
        vec_push(arena, &label->fields, (LabelField){key, value});
}

static const char *program_name(const Executable *executable)
{
    return executable->program->module->name;
}

static Label label_step(Arena *arena, const void *context)
{
    const Topic *topic = context;
    const Program *program = topic->executable->program;
    StepNames names = name_step(arena, program, topic->step);
    Label label = {.name = names.name, .category = names.kind};
    add_field(arena, &label, "program", program_name(topic->executable));
    add_field(arena, &label, "operations", names.operations);
    add_field(arena, &label, "source", names.lines);
    if (topic->step->kind == STEP_COPY)
        label.amount_key = "bytes";
    return label;
}

Status observe_step(const Interpreter *in, const Step *step,
                    Status (*perform)(const Interpreter *in, const Step *step))
{
    const Executable *executable = in->observed;
    const Placement *placement = in->placement;
    if (in->member && !is_at_home(step->home, placement->place))
        return OK;
    int64_t start = trace_clock();
    Status status = perform(in, step);
    bool is_enqueued =
        step->kind == STEP_LAUNCH || step->kind == STEP_MATMUL || step->kind == STEP_COPY;
    if (status == OK && is_enqueued)
        status = backend_finish(in->backend, in->device, in->error);
    if (executable->timer.report)
        executable->timer.report(executable->timer.user, placement->place, step,
                                 trace_clock() - start);
    int64_t bytes =
        step->kind == STEP_COPY ? in->program->slots.items[step->slots.items[0]].bytes : 0;
    Topic topic = {executable, .step = step};
    trace_subject(placement->executor->tracer, TRACK_RUNS, start,
                  (Subject){step, executable->serial, label_step, &topic}, bytes);
    return status;
}

static Label label_program(Arena *arena, const Executable *executable, const char *verb)
{
    Label label = {.name = arena_printf(arena, "%s %s", verb, program_name(executable)),
                   .category = verb};
    add_field(arena, &label, "fingerprint", executable->fingerprint.hex);
    return label;
}

static Label label_run(Arena *arena, const void *executable)
{
    Label label = label_program(arena, executable, "run");
    label.amount_key = "run_id";
    return label;
}

void observe_run(const Executable *executable, const Placement *placement, int64_t id,
                 int64_t start)
{
    trace_subject(placement->executor->tracer, TRACK_RUNS, start,
                  (Subject){executable, executable->serial, label_run, executable}, id);
}

static Label label_collective(Arena *arena, const void *context)
{
    const Topic *topic = context;
    Label label = {name_collective(arena, topic->executable->program, topic->collective),
                   "collective", .amount_key = "chunk_bytes"};
    add_field(arena, &label, "program", program_name(topic->executable));
    return label;
}

void observe_collective(const Executable *executable, const Placement *placement, int number,
                        int64_t start)
{
    if (!start)
        return;
    const Collective *collective = &executable->program->collectives.items[number];
    Topic topic = {executable, .collective = number};
    trace_subject(placement->executor->tracer, TRACK_COLLECTIVES, start,
                  (Subject){collective, executable->serial, label_collective, &topic},
                  collective_chunk_bytes(collective));
}

static Label label_compile(Arena *arena, const void *executable)
{
    Label label = label_program(arena, executable, "compile");
    label.amount_key = "distinct_kernels";
    return label;
}

void observe_compile(Tracer tracer, const Executable *executable, int64_t start)
{
    if (executable)
        trace_subject(tracer, TRACK_COMPILES, start,
                      (Subject){executable->program, executable->serial, label_compile, executable},
                      executable->program->kernels.count);
    else
        trace_end(tracer, TRACK_COMPILES, start, "compile (failed)", NULL, 0);
}
