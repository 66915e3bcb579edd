#include "support/trials/trial.h"

#include "base/hash.h"
#include "read/read.h"
#include "runtime/state.h"
#include "support/sharded_run.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

enum { MOST_SHARDED_ELEMENTS = 50000, MOST_REPLICAS = 4, THREADS_PER_DEVICE = 2 };

static const char *device_list(void)
{
    const char *devices = getenv("PLAIT_DEVICES");
    return devices ? devices : "cpu:8";
}

int trial_device_count(void)
{
    const char *colon = strchr(device_list(), ':');
    return colon ? (int)strtol(colon + 1, NULL, 10) : 1;
}

Trial trial_for(Arena *arena, uint64_t seed, int device_count)
{
    static const Family families[] = {FAMILY_PLAIN, FAMILY_BROAD, FAMILY_WILD, FAMILY_WILD};
    Family family = families[hash_word(seed, 1) % COUNT_OF(families)];
    uint64_t spread = device_count >= MOST_RANDOM_DEVICES ? hash_word(seed, 2) % 16 : UINT64_MAX;
    int replicas =
        spread == 0 && family != FAMILY_PLAIN ? 2 + (int)(seed % (MOST_REPLICAS - 1)) : 1;
    Trial trial = {random_graph_in(arena, hash_word(seed, 3), family, replicas),
                   hash_word(seed, 4) % 4 ? ENGINE_COMPILED : ENGINE_AUTO,
                   .is_sharded = spread >= 1 && spread <= 4};
    FOR_EACH (tensor, trial.graph->tensors)
        trial.is_sharded &= type_count(tensor->type) <= MOST_SHARDED_ELEMENTS;
    /* The partitioner comes before the engines part, and this tests it at little cost. */
    if (trial.is_sharded && spread > 1)
        trial.engine = ENGINE_REFERENCE;
    return trial;
}

const char *trial_text(const Trial *trial)
{
    Arena *arena = trial->graph->arena;
    const char *text = random_program(trial->graph).text, *const *words = trial->swapped_words;
    const char *found = words[0] ? strstr(text, words[0]) : NULL;
    if (found)
        text = arena_printf(arena, "%.*s%s%s", (int)(found - text), text, words[1],
                            found + strlen(words[0]));
    return trial->is_sharded ? with_random_shardings(arena, text, trial->graph->seed) : text;
}

void *trial_argument(Arena *arena, const Trial *trial, const Tensor *tensor, int replica)
{
    RandomGraph graph = *trial->graph;
    graph.seed += (uint64_t)replica;
    return random_contents(arena, &graph, tensor);
}

typedef struct Compiling {
    Client *client;
    const char *text;
    Engine engine;
    bool lacks_compiler;
    Arena *arena;
    const Program *program;
    Error *error;
} Compiling;

static Status read_and_compile(void *context)
{
    Compiling *c = context;
    Module *module;
    TRY(read_module(c->arena, "random", c->text, strlen(c->text), &module, c->error));
    CompileOptions options = *client_compile_options(c->client);
    const Topology *topology = client_topology(c->client);
    options.processes = (Processes){topology->processes, topology->device_count};
    options.engine = c->engine;
    options.lacks_compiler = c->lacks_compiler;
    return compile_module(module, &options, &c->program, c->error);
}

/* The program has an arena of its own. Gives NULL on failure. */
static const Program *compiled(Client *client, const char *text, Engine engine, bool lacks_compiler,
                               Error *error)
{
    Compiling c = {
        client,        text, engine, lacks_compiler, arena_create(client_allocator(client)),
        .error = error};
    if (c.arena && arena_guard(c.arena, error, read_and_compile, &c) == OK)
        return c.program;
    arena_destroy(c.arena);
    return NULL;
}

static const Program *program_under_test(Client *client, const Trial *trial, Error *error)
{
    const char *text = trial_text(trial);
    const Program *program = compiled(client, text, trial->engine, false, error);
    if (!program || !trial->skips_kernels)
        return program;
    arena_destroy(program->module->arena);
    return compiled(client, text, ENGINE_AUTO, true, error);
}

typedef struct Contents {
    void **of_device[MOST_RANDOM_DEVICES];
} Contents;

/* One program on its devices. */
typedef struct Execution {
    Arena *arena;
    Error *error;
    Executable *executable;
    const Program *program;
    int device_count;
    Contents arguments;
    Buffer **buffers[MOST_RANDOM_DEVICES];
} Execution;

static Status read_back(const Execution *e, Buffer *buffer, void **contents)
{
    Event *done;
    *contents = NEW_ARRAY(e->arena, char, type_bytes(buffer_type(buffer)));
    TRY(buffer_download(buffer, *contents, &done, e->error));
    Status status = event_wait(done, e->error);
    event_release(done);
    return status;
}

static void *own_part(const Execution *e, ShardedTypes types, int at, int device, void *whole)
{
    return e->program->distribution.partitions > 1
               ? shard_of(e->arena, &types.items[at], device, whole)
               : whole;
}

/* Takes over the program. */
static Status prepare(Execution *e, Client *client, const Program *program, const Contents *wholes)
{
    TRY(executable_load(client, program, (Digest){0}, (DeviceList){0}, &e->executable, e->error));
    e->program = program;
    for (; e->device_count < program_device_count(program);) {
        int device = e->device_count++;
        void **own = e->arguments.of_device[device] =
            NEW_ARRAY(e->arena, void *, program->arguments.count);
        e->buffers[device] = NEW_ARRAY(e->arena, Buffer *, program->arguments.count);
        FOR_EACH (argument, program->arguments) {
            void *whole =
                wholes->of_device[program->distribution.replicas > 1 ? device : 0][argument_at];
            own[argument_at] =
                own_part(e, program->distribution.arguments, argument_at, device, whole);
            TRY(buffer_upload(client, device, argument.type, own[argument_at], NULL,
                              &e->buffers[device][argument_at], e->error));
        }
    }
    return OK;
}

static void finish(const Execution *e)
{
    for (int device = 0; device < e->device_count; device++)
        for (int at = 0; at < e->program->arguments.count; at++)
            buffer_destroy(e->buffers[device][at]);
    executable_release(e->executable);
}

static Status check_arguments_unchanged(const Execution *e)
{
    for (int device = 0; device < e->device_count; device++)
        FOR_EACH (argument, e->program->arguments) {
            void *after;
            if (buffer_is_deleted(e->buffers[device][argument_at]))
                continue;
            TRY(read_back(e, e->buffers[device][argument_at], &after));
            if (memcmp(after, e->arguments.of_device[device][argument_at],
                       (size_t)type_bytes(argument.type)) != 0)
                return fail(e->error, ERR_CHECK_FAILED,
                            "argument %d was not donated, yet it changed", argument_at);
        }
    return OK;
}

static Status run(const Execution *e, bool donates, Contents *results)
{
    int argument_count = e->program->arguments.count, result_count = e->program->results.count;
    int64_t *all = NEW_ARRAY(e->arena, int64_t, argument_count);
    for (int at = 0; at < argument_count; at++)
        all[at] = at;
    DeviceRun runs[MOST_RANDOM_DEVICES];
    for (int device = 0; device < e->device_count; device++)
        runs[device] =
            (DeviceRun){e->buffers[device], NEW_ARRAY(e->arena, Buffer *, result_count), NULL};
    TRY(executable_run(e->executable, runs,
                       (RunOptions){argument_count, all, donates ? 0 : argument_count}, e->error));
    Status status = OK;
    for (int device = 0; device < e->device_count; device++) {
        results->of_device[device] = NEW_ARRAY(e->arena, void *, result_count);
        for (int at = 0; at < result_count; at++) {
            if (status == OK)
                status = read_back(e, runs[device].results[at], &results->of_device[device][at]);
            buffer_destroy(runs[device].results[at]);
        }
    }
    return status == OK ? check_arguments_unchanged(e) : status;
}

/* The first device that holds the same part of a result. */
static int first_holder(const Execution *e, int result, int device)
{
    if (e->program->distribution.partitions <= 1)
        return device;
    const ShardedType *type = &e->program->distribution.results.items[result];
    for (int other = 0;; other++) {
        bool is_same = true;
        for (int d = 0; d < type->global.rank; d++)
            is_same &= sharding_part_on(&type->sharding, d, other) ==
                       sharding_part_on(&type->sharding, d, device);
        if (is_same)
            return other;
    }
}

static Status check_runs(const Execution *e, const RandomGraph *graph, const Contents *expected)
{
    Contents first, second;
    TRY(run(e, false, &first));
    TRY(run(e, true, &second));
    for (int device = 0; device < e->device_count; device++)
        FOR_EACH (output, graph->outputs) {
            Type type = e->program->results.items[output_at].type;
            const void *actual = first.of_device[device][output_at];
            void *whole = expected->of_device[graph->replicas > 1 ? device : 0][output_at];
            const char *difference = array_difference(
                e->arena, graph, output, type_count(type), actual,
                own_part(e, e->program->distribution.results, output_at, device, whole));
            const void *again = second.of_device[first_holder(e, output_at, device)][output_at];
            if (!difference && memcmp(actual, again, (size_t)type_bytes(type)) != 0)
                difference = "its bits differ from one run or device to the next";
            if (difference)
                return fail(e->error, ERR_CHECK_FAILED, "output %d on device %d: %s", output_at,
                            device, difference);
        }
    return OK;
}

typedef struct Clients {
    Client *oracle, *tested;
} Clients;

static Status ask_oracle(Arena *arena, Client *oracle, const Trial *trial, Contents *arguments,
                         Contents *results, Error *error)
{
    RandomProgram source = random_program(trial->graph);
    for (int replica = 0; replica == 0 || replica < trial->graph->replicas; replica++) {
        arguments->of_device[replica] = NEW_ARRAY(arena, void *, source.arguments.count);
        FOR_EACH (tensor, source.arguments)
            arguments->of_device[replica][tensor_at] =
                trial_argument(arena, trial, tensor, replica);
    }
    const Program *program = compiled(oracle, source.text, ENGINE_REFERENCE, false, error);
    Execution e = {arena, .error = error};
    Status status = program ? prepare(&e, oracle, program, arguments) : ERR_INTERNAL;
    if (status == OK)
        status = run(&e, true, results);
    finish(&e);
    if (status != OK)
        error_prefix(error, "the oracle failed: ");
    return status;
}

/* Takes over the program. */
static Status judge(Clients clients, const Trial *trial, const Program *program, Error *error)
{
    Contents arguments = {0}, expected = {0};
    Execution e = {arena_child(trial->graph->arena), .error = error};
    Status status = ask_oracle(e.arena, clients.oracle, trial, &arguments, &expected, error);
    if (has_sanitizers())
        fence_launches(clients.tested, program);
    if (status == OK)
        status = prepare(&e, clients.tested, program, &arguments);
    else
        arena_destroy(program->module->arena);
    if (status == OK)
        status = check_runs(&e, trial->graph, &expected);
    finish(&e);
    arena_destroy(e.arena);
    return status;
}

static void record(Verdict *verdict, Status status, const Error *error)
{
    snprintf(verdict->reason, sizeof verdict->reason, "%s", status == OK ? "" : error->message);
    verdict->outcome = status == OK ? OUTCOME_PASSED : OUTCOME_FAILED;
}

static Clients open_clients(Arena *arena)
{
    /* No kernel will be wanted again, and a folder that cannot be made keeps none. */
    return (Clients){
        open_client((ClientOptions){.devices = arena_printf(arena, "cpu:%d", MOST_REPLICAS),
                                    .engine = "reference",
                                    .isa = "generic"}),
        open_client((ClientOptions){
            .devices = device_list(),
            .engine = "compiled",
            .cache_folder = "/dev/null/none",
            .compiler = kernel_compiler(arena),
            .threads = (int)random_setting("PLAIT_THREADS", (uint64_t)THREADS_PER_DEVICE *
                                                                (uint64_t)trial_device_count())})};
}

/* An endless loop ends the process, and so, much later, does a deadlock. */
static void begin_turn(int *current, int turn)
{
    enum { MOST_CPU_SECONDS = 20, MOST_SANITIZED_SECONDS = 200, MOST_SECONDS = 1200 };
    time_t seconds = (time_t)random_setting(
        "PLAIT_RANDOM_SECONDS", has_sanitizers() ? MOST_SANITIZED_SECONDS : MOST_CPU_SECONDS);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = turn < 0 ? 0 : seconds}, NULL);
    alarm(MOST_SECONDS);
    *current = turn;
}

void run_trials(const Trial *trials, Verdict *verdicts, int count, int *current)
{
    Arena *arena = trials->graph->arena;
    Clients clients = open_clients(arena);
    const Program **programs = NEW_ARRAY(arena, const Program *, count);
    VEC(ProgramKernel) kernels = {0};
    Error error = {.status = ERR_NO_MEMORY};
    for (int at = 0; at < count; at++) {
        if (verdicts[at].outcome != OUTCOME_UNTRIED)
            continue;
        begin_turn(current, at);
        programs[at] = program_under_test(clients.tested, &trials[at], &error);
        if (!programs[at]) {
            record(&verdicts[at], error.status, &error);
            continue;
        }
        verdicts[at].kernels = programs[at]->kernels.count;
        FOR_EACH (kernel, programs[at]->kernels)
            vec_push(arena, &kernels, kernel);
    }
    /* Loading all the kernels at once saves starting a compiler for each program. If that fails,
     * the program at fault will say so when it is loaded. */
    begin_turn(current, -1);
    const Backend *backend = clients.tested->backend;
    Device *device = clients.tested->executors->device;
    LoadedKernel **code = NEW_ARRAY(arena, LoadedKernel *, kernels.count);
    backend->load(device, kernels.items, kernels.count, code, (Cancellation){0}, &error);
    for (int at = 0; at < count; at++) {
        begin_turn(current, at);
        if (programs[at])
            record(&verdicts[at], judge(clients, &trials[at], programs[at], &error), &error);
    }
    begin_turn(current, -1);
    backend->unload(device, code, kernels.count);
    client_destroy(clients.tested);
    client_destroy(clients.oracle);
}
