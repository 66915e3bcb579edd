/* plait bench: whole runs are timed first, as they really go, and then runs with each step timed.
 */
#include "cli/bench.h"

#include "base/arith.h"
#include "base/table.h"
#include "cli/command.h"
#include "cli/generate.h"
#include "runtime/observe.h"

#include <stdlib.h>

enum {
    /* Without --runs, each kind of run goes on for this long, within these counts. */
    BUDGET_NANOSECONDS = 500000000,
    FEWEST_RUNS = 3,
    MOST_RUNS = 1000,
    RUNS_ACROSS_PROCESSES = 10, /* which must agree on the count without asking */
    MOST_RUNS_ASKED = 100000,
};

/* A row while it is being measured. */
typedef struct Meter {
    const Step *first;
    Step sites;       /* has the nodes of them all */
    Tally *by_place;  /* in this run; each device's thread has its own */
    Tally mean;       /* of the last run, over the devices that took part */
    int64_t *samples; /* by run */
} Meter;

typedef struct Site {
    Meter *meter;
    Work work;
} Site;

typedef struct Bench {
    Arena *arena;
    const Program *program;
    VEC(Meter *) meters;
    PointerMap meter_of; /* by kernel, collective or step */
    PointerMap site_of;  /* by step */

    int fewest_runs, most_runs;
    int runs; /* so far, and -1 during the first, which only warms up */
    int64_t deadline, *samples;
} Bench;

static const void *subject_of(const Program *program, const Step *step)
{
    if (step->kind == STEP_LAUNCH)
        return &program->kernels.items[step->kernel];
    if (step->kind == STEP_START || step->kind == STEP_WAIT)
        return &program->collectives.items[step->collective];
    return step;
}

static void add_site(void *context, const Step *step, Work work)
{
    Bench *bench = context;
    Arena *arena = bench->arena;
    Meter *meter = map_get(&bench->meter_of, subject_of(bench->program, step));
    if (!meter) {
        meter = NEW(arena, Meter);
        *meter = (Meter){.first = step,
                         .sites = {.kind = STEP_COPY},
                         .by_place = NEW_ARRAY(arena, Tally, program_device_count(bench->program)),
                         .samples = NEW_ARRAY(arena, int64_t, bench->most_runs)};
        map_set(arena, &bench->meter_of, subject_of(bench->program, step), meter);
        vec_push(arena, &bench->meters, meter);
    }
    FOR_EACH (node, step->nodes)
        vec_push(arena, &meter->sites.nodes, node);
    Site site = {meter, work};
    map_set(arena, &bench->site_of, step, COPY_ARRAY(arena, &site, 1));
}

static void add_to_tally(Tally *tally, Tally more)
{
    tally->calls += more.calls;
    tally->nanoseconds += more.nanoseconds;
    tally->work.bytes += more.work.bytes;
    tally->work.flops += more.work.flops;
}

static void count_step(void *context, int place, const Step *step, int64_t nanoseconds)
{
    const Bench *bench = context;
    const Site *site = map_get(&bench->site_of, step);
    if (site)
        add_to_tally(&site->meter->by_place[place],
                     (Tally){step->kind != STEP_WAIT, nanoseconds, site->work});
}

static void read_meter(const Bench *bench, Meter *meter)
{
    Tally sum = {0};
    int devices = 0;
    for (int place = 0; place < program_device_count(bench->program); place++) {
        Tally *tally = &meter->by_place[place];
        add_to_tally(&sum, *tally);
        devices += tally->calls > 0;
        *tally = (Tally){0};
    }
    devices = devices ? devices : 1;
    meter->mean = (Tally){ceil_div(sum.calls, devices),
                          sum.nanoseconds / devices,
                          {sum.work.bytes / devices, sum.work.flops / devices}};
    meter->samples[max_i64(bench->runs, 0)] = meter->mean.nanoseconds;
}

static bool count_run(void *context, int64_t nanoseconds)
{
    Bench *bench = context;
    FOR_EACH (meter, bench->meters)
        read_meter(bench, meter);
    if (bench->runs < 0)
        bench->deadline = trace_clock() + BUDGET_NANOSECONDS;
    else
        bench->samples[bench->runs] = nanoseconds;
    bench->runs++;
    return bench->runs < bench->fewest_runs ||
           (bench->runs < bench->most_runs && trace_clock() < bench->deadline);
}

static Status repeat(Command *command, Bench *bench, const HostArray *arguments)
{
    bench->runs = -1;
    return execute_repeatedly(command, arguments, count_run, bench);
}

static int ascending(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

/* Sorts the samples. */
static int64_t median(int64_t *samples, int count)
{
    qsort(samples, (size_t)count, sizeof *samples, ascending);
    return (samples[(count - 1) / 2] + samples[count / 2]) / 2;
}

static int slowest_first(const void *a, const void *b)
{
    return ascending(&((const Row *)b)->tally.nanoseconds, &((const Row *)a)->tally.nanoseconds);
}

static void list_rows(const Bench *bench, Measurement *measurement)
{
    FOR_EACH (meter, bench->meters) {
        const Step *step = meter->first;
        Row row = {name_step(bench->arena, bench->program, step),
                   step->kind == STEP_LAUNCH ? step->kernel : -1, meter->mean};
        StepNames everywhere = name_step(bench->arena, bench->program, &meter->sites);
        row.names.lines = everywhere.lines;
        row.names.short_lines = everywhere.short_lines;
        if (step->kind == STEP_START || step->kind == STEP_WAIT) {
            row.names.kind = "collective";
            row.names.name = name_collective(bench->arena, bench->program, step->collective);
        }
        row.tally.nanoseconds = median(meter->samples, bench->runs);
        if (row.tally.calls)
            vec_push(bench->arena, &measurement->rows, row);
    }
    if (measurement->rows.count)
        qsort(measurement->rows.items, (size_t)measurement->rows.count, sizeof(Row), slowest_first);
}

static Status measure(Command *command, Bench *bench, const HostArray *arguments,
                      Measurement *measurement)
{
    bench->samples = NEW_ARRAY(bench->arena, int64_t, bench->most_runs);
    TRY(repeat(command, bench, arguments));
    measurement->runs = bench->runs;
    measurement->median_nanoseconds = median(bench->samples, bench->runs);
    measurement->best_nanoseconds = bench->samples[0];

    survey_work(bench->arena, bench->program, add_site, bench);
    executable_time_steps((Executable *)command->executable, (StepTimer){count_step, bench});
    TRY(repeat(command, bench, arguments));
    measurement->stepwise_runs = bench->runs;
    list_rows(bench, measurement);
    return OK;
}

static Status choose_run_counts(const Command *command, Bench *bench)
{
    long asked = command->joins_processes ? RUNS_ACROSS_PROCESSES : 0;
    if (command->runs) {
        char *end;
        asked = strtol(command->runs, &end, 10);
        if (*end || asked < 1 || asked > MOST_RUNS_ASKED)
            return fail(command->error, ERR_INVALID, "--runs must be from 1 to %d, not '%s'",
                        MOST_RUNS_ASKED, command->runs);
    }
    bench->fewest_runs = asked ? (int)asked : FEWEST_RUNS;
    bench->most_runs = asked ? (int)asked : MOST_RUNS;
    return OK;
}

static HostArray *generate_arguments(const Command *command)
{
    int count = plait_argument_count(command->executable);
    HostArray *arguments = NEW_ARRAY(command->arena, HostArray, count);
    for (int at = 0; at < count; at++)
        arguments[at] = generate_array(command->arena, argument_type(command, at), at);
    return arguments;
}

Status command_bench(Command *command)
{
    Bench bench = {.arena = command->arena};
    TRY(choose_run_counts(command, &bench));
    int64_t start = trace_clock();
    TRY(compile_file(command, command->files[0]));
    const Client *client = (const Client *)command->client;
    int device = client_topology(client)->first_device;
    bench.program = executable_program((const Executable *)command->executable);
    Measurement measurement = {
        .program = command->files[0],
        .device_kind = client_device_kind(client, device),
        .devices = program_device_count(bench.program),
        .threads = client_has_host_memory(client) ? client_thread_count(client, device) : 0,
        .has_generated_inputs = command->file_count == 1 && bench.program->arguments.count,
        .compile_nanoseconds = trace_clock() - start};

    HostArray *arguments;
    if (measurement.has_generated_inputs)
        arguments = generate_arguments(command);
    else
        TRY(read_arguments(command, &arguments));
    TRY(measure(command, &bench, arguments, &measurement));
    if (plait_process(command->client) == 0)
        (command->json ? print_measurement_json : print_measurement)(command->arena, &measurement);
    return OK;
}
