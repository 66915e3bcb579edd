/* Random programs give the same results on the compiled engine as on the reference evaluator.
 *
 * PLAIT_RANDOM_FIRST and PLAIT_RANDOM_COUNT choose the seeds. A program that fails is shrunk, and
 * written with its arguments as TMPDIR/plait-seed-<seed>.*, ready for `plait run`. */
#include "ir/literal.h"
#include "plait.h"
#include "read/npy.h"
#include "support/random_graph.h"
#include "support/unit.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_COUNT = 150, MOST_SHRINKING_TRIALS = 60 };

static plait_client *compiled_client, *reference_client;

/* One program with its arguments. */
typedef struct Trial {
    Arena *arena;
    const RandomGraph *graph;
    RandomProgram program;
    void **arguments;
} Trial;

typedef struct Run {
    plait_executable *executable;
    plait_buffer **arguments, **results;
    void **outputs;
    const char *problem;
    plait_error error;
} Run;

static Trial prepare(Arena *arena, const RandomGraph *graph)
{
    Trial trial = {arena, graph, .program = random_program(graph)};
    Tensors arguments = trial.program.arguments;
    trial.arguments = NEW_ARRAY(arena, void *, arguments.count);
    for (int at = 0; at < arguments.count; at++)
        trial.arguments[at] = random_contents(arena, graph, arguments.items[at]);
    return trial;
}

/* Gives NULL if the buffer holds an error. */
static void *contents_of(Arena *arena, plait_buffer *buffer, plait_error *error)
{
    size_t size = (size_t)plait_type_bytes(plait_buffer_type(buffer));
    void *contents = NEW_ARRAY(arena, char, size);
    return plait_buffer_read(buffer, contents, size, error) == PLAIT_OK ? contents : NULL;
}

/* Gives what went wrong, or NULL. */
static const char *execute(const Trial *trial, plait_client *client, Run *run)
{
    const char *text = trial->program.text;
    Tensors arguments = trial->program.arguments, outputs = trial->graph->outputs;
    plait_error *error = &run->error;
    if (plait_compile(client, text, strlen(text), NULL, &run->executable, error))
        return error->message;
    for (int at = 0; at < arguments.count; at++)
        if (plait_buffer_upload(client, 0, plait_argument_type(run->executable, at),
                                trial->arguments[at], NULL, &run->arguments[at], error))
            return error->message;
    if (plait_run(run->executable, run->arguments, (size_t)arguments.count, run->results,
                  (size_t)outputs.count, NULL, NULL, error))
        return error->message;
    for (int at = 0; at < outputs.count; at++) {
        run->outputs[at] = contents_of(trial->arena, run->results[at], error);
        if (!run->outputs[at])
            return error->message;
    }
    for (int at = 0; at < arguments.count; at++) {
        if (arguments.items[at]->is_donated)
            continue;
        const void *after = contents_of(trial->arena, run->arguments[at], error);
        size_t size = (size_t)type_bytes(arguments.items[at]->type);
        if (!after || memcmp(after, trial->arguments[at], size) != 0)
            return arena_printf(trial->arena, "argument %d was not donated, yet it changed", at);
    }
    return NULL;
}

static Run *run_on(const Trial *trial, plait_client *client)
{
    int argument_count = trial->program.arguments.count, count = trial->graph->outputs.count;
    Run *run = NEW(trial->arena, Run);
    run->arguments = NEW_ARRAY(trial->arena, plait_buffer *, argument_count);
    run->results = NEW_ARRAY(trial->arena, plait_buffer *, count);
    run->outputs = NEW_ARRAY(trial->arena, void *, count);
    run->problem = execute(trial, client, run);
    for (int at = 0; at < argument_count; at++)
        plait_buffer_destroy(run->arguments[at]);
    for (int at = 0; at < count; at++)
        plait_buffer_destroy(run->results[at]);
    plait_executable_destroy(run->executable);
    return run;
}

static const char *element_difference(Arena *arena, const Tensor *tensor, const void *actual,
                                      const void *expected)
{
    Element element = tensor->type.element;
    if (!element_is(element, CLASS_FLOAT)) {
        uint64_t got = load_bits(element, actual), wanted = load_bits(element, expected);
        return got == wanted ? NULL
                             : arena_printf(arena, "0x%" PRIx64 ", not 0x%" PRIx64, got, wanted);
    }
    double got = load_float(element, actual), wanted = load_float(element, expected);
    if (fabs(got - wanted) <= tensor->facts.error && fabs(wanted) <= tensor->facts.bound)
        return NULL;
    char *message = NEW_ARRAY(arena, char, 200);
    snprintf(message, 200, "%.17g, not %.17g (tolerance %.3g, magnitude at most %.3g)", got, wanted,
             tensor->facts.error, tensor->facts.bound);
    return message;
}

/* Gives how the engines disagree on the graph, or NULL. */
static const char *disagreement(Arena *arena, const RandomGraph *graph)
{
    Trial trial = prepare(arena, graph);
    const Run *expected = run_on(&trial, reference_client);
    if (expected->problem)
        return arena_printf(arena, "reference engine: %s", expected->problem);
    const Run *actual = run_on(&trial, compiled_client);
    if (actual->problem)
        return arena_printf(arena, "compiled engine: %s", actual->problem);
    for (int at = 0; at < graph->outputs.count; at++) {
        const Tensor *output = graph->outputs.items[at];
        const char *got = actual->outputs[at], *wanted = expected->outputs[at];
        int64_t count = type_count(output->type), step = element_bytes(output->type.element);
        for (int64_t position = 0; position < count; position++) {
            const char *difference =
                element_difference(arena, output, got + position * step, wanted + position * step);
            if (difference)
                return arena_printf(arena, "element %" PRId64 " of output %d is %s", position, at,
                                    difference);
        }
    }
    return NULL;
}

typedef struct Shrinker {
    RandomGraph *graph;
    int trials_left;
} Shrinker;

static bool still_fails(Shrinker *shrinker)
{
    if (shrinker->trials_left-- <= 0)
        return false;
    Arena *scratch = arena_child(shrinker->graph->arena);
    bool fails = disagreement(scratch, shrinker->graph) != NULL;
    arena_destroy(scratch);
    return fails;
}

static bool try_outputs(Shrinker *shrinker, Tensors outputs)
{
    Tensors before = shrinker->graph->outputs;
    shrinker->graph->outputs = outputs;
    if (still_fails(shrinker))
        return true;
    shrinker->graph->outputs = before;
    return false;
}

static void drop_outputs(Shrinker *shrinker)
{
    RandomGraph *graph = shrinker->graph;
    for (int dropped = graph->outputs.count - 1; dropped >= 0; dropped--) {
        Tensors others = {0};
        for (int at = 0; at < graph->outputs.count; at++)
            if (at != dropped)
                vec_push(graph->arena, &others, graph->outputs.items[at]);
        if (others.count)
            try_outputs(shrinker, others);
    }
}

/* Makes the first tensor that is wrong by itself the only output. */
static void drop_tail(Shrinker *shrinker)
{
    Statements statements = random_program(shrinker->graph).statements;
    FOR_EACH (statement, statements) {
        Tensor **last = &vec_last(statement->results);
        if ((*last)->is_public && try_outputs(shrinker, (Tensors){last, 1, 1}))
            return;
    }
}

/* Puts arguments in the place of results, the latest first. */
static void drop_heads(Shrinker *shrinker)
{
    RandomProgram program = random_program(shrinker->graph);
    for (int at = program.statements.count - 1; at >= 0; at--) {
        Statement *statement = program.statements.items[at];
        if (!vec_last(statement->results)->is_public || !strstr(program.text, statement->text))
            continue;
        statement->is_cut = true;
        statement->is_cut = still_fails(shrinker);
        program.text = random_program(shrinker->graph).text;
    }
}

static void write_file(const char *path, const char *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");
    if (!file)
        fail_msg("cannot write %s", path);
    bool is_whole = fwrite(bytes, 1, size, file) == size;
    if (fclose(file) != 0 || !is_whole)
        fail_msg("cannot write %s", path);
}

static const char *path_for(const RandomGraph *graph, const char *ending)
{
    const char *folder = getenv("TMPDIR");
    return arena_printf(graph->arena, "%s/plait-seed-%" PRIu64 "%s", folder ? folder : "/tmp",
                        graph->seed, ending);
}

static void write_program(const RandomGraph *graph)
{
    const char *text = random_program(graph).text;
    write_file(path_for(graph, ".mlir"), text, strlen(text));
}

static void write_arguments(const RandomGraph *graph)
{
    Trial trial = prepare(graph->arena, graph);
    for (int at = 0; at < trial.program.arguments.count; at++) {
        Text file = {.arena = graph->arena};
        write_npy(&file, (HostArray){trial.program.arguments.items[at]->type, trial.arguments[at]});
        write_file(path_for(graph, arena_printf(graph->arena, ".%02d.npy", at)), file.chars,
                   file.length);
    }
}

typedef struct Seed {
    uint64_t number;
    Arena *arena;
    Error *error;
    char name[32];
} Seed;

static Status check_seed(void *context)
{
    const Seed *seed = context;
    RandomGraph *graph = random_graph(seed->arena, seed->number);
    write_program(graph); /* now, so that it is there after a crash too */
    const char *first = disagreement(seed->arena, graph);
    if (!first) {
        remove(path_for(graph, ".mlir"));
        return OK;
    }
    Shrinker shrinker = {graph, MOST_SHRINKING_TRIALS};
    drop_outputs(&shrinker);
    drop_tail(&shrinker);
    drop_heads(&shrinker);
    write_program(graph);
    write_arguments(graph);
    const char *shrunk = disagreement(seed->arena, graph);
    return fail(seed->error, ERR_CHECK_FAILED, "%s: %s: %s", seed->name, path_for(graph, ".mlir"),
                shrunk ? shrunk : arena_printf(seed->arena, "not every time: %s", first));
}

static void engines_agree(void **state)
{
    Error error;
    Seed *seed = *state;
    seed->arena = arena_create(&system_allocator);
    seed->error = &error;
    assert_non_null(seed->arena);
    Status status = arena_guard(seed->arena, &error, check_seed, seed);
    arena_destroy(seed->arena);
    seed->error = NULL;
    assert_ok(status, error);
}

static int create_clients(void **state)
{
    (void)state;
    plait_error error;
    plait_client_options compiled = {sizeof compiled, .engine = "compiled"};
    plait_client_options reference = {sizeof reference, .devices = "cpu", .engine = "reference",
                                      .isa = "generic"};
    if (plait_client_create(&compiled, &compiled_client, &error) ||
        plait_client_create(&reference, &reference_client, &error))
        fail_msg("%s", error.message);
    return 0;
}

static int destroy_clients(void **state)
{
    (void)state;
    plait_client_destroy(compiled_client);
    plait_client_destroy(reference_client);
    return 0;
}

int main(void)
{
    uint64_t first = random_setting("PLAIT_RANDOM_FIRST", 1);
    size_t count = random_setting("PLAIT_RANDOM_COUNT", DEFAULT_COUNT);
    Seed *seeds = count ? calloc(count, sizeof *seeds) : NULL;
    struct CMUnitTest *tests = count ? calloc(count, sizeof *tests) : NULL;
    int failures = 1;
    if (seeds && tests) {
        for (size_t at = 0; at < count; at++) {
            seeds[at].number = first + at;
            snprintf(seeds[at].name, sizeof seeds[at].name, "seed %" PRIu64, seeds[at].number);
            tests[at] =
                (struct CMUnitTest){seeds[at].name, engines_agree, .initial_state = &seeds[at]};
        }
        failures =
            _cmocka_run_group_tests("random graphs", tests, count, create_clients, destroy_clients);
    } else {
        print_error("PLAIT_RANDOM_COUNT should be a positive number of moderate size\n");
    }
    free(seeds);
    free(tests);
    return failures != 0;
}
