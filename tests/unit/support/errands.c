#include "support/errands.h"

#include "api/dlpack_abi.h"
#include "backend/files.h"
#include "base/hash.h"
#include "base/vec.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_BUFFERS = 8, MOST_WORDS = 1024 };

/* Makes the call unless an earlier one has failed. */
#define THEN(function, ...)                                                                        \
    (status = status == PLAIT_OK ? function(__VA_ARGS__, &outcome->error) : status)

void fill_with_floats(uint32_t *bits, size_t count)
{
    for (size_t at = 0; at < count; at++)
        bits[at] = 0x3f000000 | (uint32_t)(hash_word(0, at) >> 41);
}

static plait_status create_client(const Setting *s, Outcome *outcome)
{
    plait_client_options options = {sizeof options, .devices = s->errand->devices, .threads = 4};
    plait_client *client = NULL;
    plait_status status = plait_client_create(&options, &client, &outcome->error);
    plait_client_destroy(client);
    return status;
}

static plait_status note_text(const Setting *s, plait_status status, char *text, Outcome *outcome)
{
    if (status == PLAIT_OK)
        NOTE(outcome, text, strlen(text));
    plait_free(s->client, text);
    return status;
}

static plait_status note_explanation(const Setting *s, const plait_executable *executable,
                                     plait_explain_format format, Outcome *outcome)
{
    char *text = NULL;
    plait_status status = plait_explain(executable, format, &text, &outcome->error);
    return note_text(s, status, text, outcome);
}

static plait_status note_contents(plait_buffer *buffer, Outcome *outcome)
{
    uint32_t words[MOST_WORDS];
    size_t size = (size_t)plait_type_bytes(plait_buffer_type(buffer));
    assert_true(size <= sizeof words);
    plait_status status = plait_buffer_read(buffer, words, size, &outcome->error);
    if (status == PLAIT_OK)
        NOTE(outcome, words, size);
    return status;
}

static plait_status note_run(const Setting *s, plait_executable *executable, Outcome *outcome)
{
    int devices = 0, each = plait_argument_count(executable);
    while (plait_executable_device(executable, devices) >= 0)
        devices++;
    int argument_count = devices * each, result_count = devices * plait_result_count(executable);
    uint32_t floats[MOST_WORDS];
    fill_with_floats(floats,
                     MOST_BUFFERS + (size_t)plait_type_bytes(plait_argument_type(executable, 0)) /
                                        sizeof *floats);
    plait_buffer *arguments[MOST_BUFFERS] = {NULL}, *results[MOST_BUFFERS] = {NULL};
    plait_status status = PLAIT_OK;
    for (int at = 0; at < argument_count; at++)
        THEN(plait_buffer_upload, s->client, at / each, plait_argument_type(executable, at % each),
             floats + at, NULL, &arguments[at]);
    THEN(plait_run, executable, arguments, (size_t)argument_count, results, (size_t)result_count,
         NULL, NULL);
    for (int at = 0; at < result_count && status == PLAIT_OK; at++)
        status = note_contents(results[at], outcome);
    for (int at = 0; at < MOST_BUFFERS; at++) {
        plait_buffer_destroy(arguments[at]);
        plait_buffer_destroy(results[at]);
    }
    return status;
}

static plait_status run(const Setting *s, Outcome *outcome)
{
    return note_run(s, s->executable, outcome);
}

static plait_status run_and_destroy(const Setting *s, plait_status status,
                                    plait_executable *executable, Outcome *outcome)
{
    if (status == PLAIT_OK)
        status = note_run(s, executable, outcome);
    plait_executable_destroy(executable);
    return status;
}

static plait_status compile_and_run(const Setting *s, Outcome *outcome)
{
    plait_executable *executable = NULL;
    plait_status status =
        plait_compile(s->client, s->program, s->size, NULL, &executable, &outcome->error);
    return run_and_destroy(s, status, executable, outcome);
}

static plait_status compile_file(const Setting *s, Outcome *outcome)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "tests/unit/%s", s->errand->path);
    plait_executable *executable = NULL;
    plait_status status = plait_compile_file(s->client, path, NULL, &executable, &outcome->error);
    return run_and_destroy(s, status, executable, outcome);
}

/* The program has every operation, and so is read to its end only to be refused. */
static plait_status be_refused(const Setting *s, Outcome *outcome)
{
    plait_status status = compile_file(s, outcome);
    if (status != PLAIT_UNSUPPORTED)
        return status;
    NOTE(outcome, outcome->error.message, strlen(outcome->error.message));
    return PLAIT_OK;
}

static plait_status save_and_load(const Setting *s, Outcome *outcome)
{
    void *bytes = NULL;
    size_t size = 0;
    plait_executable *loaded = NULL;
    plait_status status = plait_executable_save(s->executable, &bytes, &size, &outcome->error);
    THEN(plait_executable_load, s->client, bytes, size, NULL, &loaded);
    plait_free(s->client, bytes);
    return run_and_destroy(s, status, loaded, outcome);
}

static plait_status explain(const Setting *s, Outcome *outcome)
{
    static const plait_explain_format formats[] = {PLAIT_EXPLAIN_TEXT, PLAIT_EXPLAIN_SCHEDULES,
                                                   PLAIT_EXPLAIN_JSON, PLAIT_EXPLAIN_SOURCE};
    plait_status status = PLAIT_OK;
    for (int at = 0; at < COUNT_OF(formats) && status == PLAIT_OK; at++)
        status = note_explanation(s, s->executable, formats[at], outcome);
    return status;
}

static plait_status export(const Setting *s, Outcome *outcome)
{
    plait_export_options options = {sizeof options, .weights = PLAIT_WEIGHTS_IN_FILE};
    plait_exported files = {0};
    plait_status status =
        plait_export(s->client, s->program, s->size, &options, &files, &outcome->error);
    if (status == PLAIT_OK && files.weights)
        NOTE(outcome, files.weights, files.weights_size);
    plait_free(s->client, files.weights);
    note_text(s, status, files.header, outcome);
    return note_text(s, status, files.source, outcome);
}

static void ignore_event(void *user, const plait_error *failure)
{
    (void)user, (void)failure;
}

static plait_status move_buffers(const Setting *s, Outcome *outcome)
{
    enum { SIDE = 8 };
    uint32_t given[SIDE * SIDE], got[SIDE * SIDE] = {0};
    fill_with_floats(given, COUNT_OF(given));
    plait_buffer *first = NULL, *second = NULL;
    plait_event *done = NULL;
    const void *mapped = NULL;
    plait_status status = PLAIT_OK;
    THEN(plait_buffer_upload, s->client, 0, ((plait_type){PLAIT_F32, 2, (int64_t[]){SIDE, SIDE}}),
         given, ((int64_t[]){sizeof *given, SIDE * sizeof *given}), &first);
    THEN(plait_buffer_copy, first, 1, &second);
    THEN(plait_buffer_download, second, got, sizeof got, &done);
    THEN(plait_event_on_ready, done, ignore_event, NULL);
    THEN(plait_event_wait, done);
    if (done)
        plait_event_wait(done, NULL);
    if (THEN(plait_buffer_map, second, &mapped) == PLAIT_OK)
        NOTE(outcome, mapped, sizeof got);
    NOTE(outcome, got, sizeof got);
    plait_event_destroy(done);
    plait_buffer_destroy(first);
    plait_buffer_destroy(second);
    return status;
}

static plait_status pass_through_dlpack(const Setting *s, Outcome *outcome)
{
    uint32_t given[16];
    fill_with_floats(given, COUNT_OF(given));
    plait_buffer *buffer = NULL;
    plait_status status = PLAIT_OK;
    THEN(plait_buffer_upload, s->client, 0, ((plait_type){PLAIT_F32, 1, (int64_t[]){16}}), given,
         NULL, &buffer);
    for (int ways = 0; ways < 4 && status == PLAIT_OK; ways++) {
        DlpackTensor *tensor = NULL;
        plait_buffer *back = NULL;
        THEN(plait_buffer_to_dlpack, buffer, ways & 1 ? PLAIT_COPY : PLAIT_SHARE, &tensor);
        THEN(plait_buffer_from_dlpack, s->client, 0, tensor,
             ways & 2 ? PLAIT_COPY : PLAIT_SHARE_OR_COPY, &back);
        if (status == PLAIT_OK)
            status = note_contents(back, outcome);
        if (tensor && !back)
            tensor->deleter(tensor);
        plait_buffer_destroy(back);
    }
    plait_buffer_destroy(buffer);
    return status;
}

static plait_status trace(const Setting *s, Outcome *outcome)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/trace.json", s->folder);
    plait_status status = plait_trace_start(s->client, path, &outcome->error);
    if (status == PLAIT_OK)
        status = compile_and_run(s, outcome);
    THEN(plait_trace_stop, s->client);
    return status;
}

/* A call that fails leaves its error, and those after it that need its tensor repeat that. */
static plait_status build_graph(const Setting *s, Outcome *outcome)
{
    static const uint32_t tenth = 0x3dcccccd;
    plait_graph *graph = NULL;
    plait_error *error = &outcome->error;
    plait_status status = plait_graph_create(s->client, &graph, error);
    if (status != PLAIT_OK)
        return status;
    plait_tensor x = plait_input(graph, "x", (plait_type){PLAIT_F32, 2, (int64_t[]){4, 8}}, error);
    plait_tensor scale = plait_constant(graph, (plait_type){.element = PLAIT_F32}, &tenth, error);
    plait_tensor scaled = plait_binary(graph, "multiply", x, scale, error);
    plait_tensor sums = plait_reduce(graph, "add", scaled, PLAIT_LIST(1), error);
    plait_executable *executable = NULL;
    char *loops = NULL;
    THEN(plait_output, graph, sums);
    THEN(plait_split, graph, sums, 1, 4);
    THEN(plait_undo, graph);
    THEN(plait_parallelize, graph, sums, 0, PLAIT_TASK);
    THEN(plait_inline_most, graph, PLAIT_LIST(scaled));
    THEN(plait_graph_print, graph, PLAIT_LIST_LOOPS, &loops);
    note_text(s, status, loops, outcome);
    THEN(plait_graph_compile, graph, NULL, &executable);
    plait_graph_destroy(graph);
    return run_and_destroy(s, status, executable, outcome);
}

static plait_status read_graph(const Setting *s, Outcome *outcome)
{
    plait_graph *graph = NULL;
    char *text = NULL;
    plait_status status = plait_graph_read(s->client, s->program, s->size, &graph, &outcome->error);
    THEN(plait_graph_print, graph, PLAIT_LIST_PROGRAM, &text);
    plait_graph_destroy(graph);
    return note_text(s, status, text, outcome);
}

#define TINY "errands/tiny.mlir"
#define LOOPS "errands/loops.mlir"
#define WIDE "errands/wide.mlir"
#define SHARDED "errands/sharded.mlir"
#define PIPELINE "errands/pipeline.mlir"

const Errand errands[] = {
    {"client", create_client, NULL, "auto", "cpu:2", GIVEN_CLIENT},
    {"buffers", move_buffers, NULL, "auto", "cpu:2", GIVEN_CLIENT},
    {"dlpack", pass_through_dlpack, NULL, "auto", "cpu", GIVEN_CLIENT},
    {"tiny", compile_and_run, TINY, "auto", "cpu", GIVEN_CLIENT},
    {"tiny again", run, TINY, "auto", "cpu", GIVEN_EXECUTABLE},
    {"loops", compile_and_run, LOOPS, "compiled", "cpu", GIVEN_CLIENT},
    {"loops evaluated", compile_and_run, LOOPS, "reference", "cpu", GIVEN_CLIENT},
    {"threads", run, WIDE, "compiled", "cpu", GIVEN_EXECUTABLE},
    {"bytecode", compile_file, "bytecode/tiny.mlirbc", "auto", "cpu", GIVEN_CLIENT},
    {"refusal", be_refused, "bytecode/everything.1.17.0.mlirbc", "reference", "cpu", GIVEN_CLIENT},
    {"sharded", compile_and_run, SHARDED, "compiled", "cpu:2", GIVEN_CLIENT},
    {"sharded again", run, SHARDED, "compiled", "cpu:2", GIVEN_EXECUTABLE},
    {"sharded evaluated", compile_and_run, SHARDED, "reference", "cpu:2", GIVEN_CLIENT},
    {"pipeline", compile_and_run, PIPELINE, "compiled", "cpu:2", GIVEN_CLIENT},
    {"graph", build_graph, NULL, "auto", "cpu", GIVEN_CLIENT},
    {"graph read", read_graph, TINY, "auto", "cpu", GIVEN_CLIENT},
    {"save", save_and_load, TINY, "compiled", "cpu", GIVEN_EXECUTABLE},
    {"explain", explain, TINY, "compiled", "cpu", GIVEN_EXECUTABLE},
    {"explain pipeline", explain, PIPELINE, "compiled", "cpu:2", GIVEN_EXECUTABLE},
    {"export", export, TINY, "auto", "cpu", GIVEN_CLIENT},
    {"trace", trace, SHARDED, "auto", "cpu:2", GIVEN_CLIENT},
    {"plugin's client", plugin_create, NULL, "auto", "cpu:2", GIVEN_PLUGIN},
    {"plugin", plugin_compile_and_run, TINY, "compiled", "cpu", GIVEN_PLUGIN},
    {"plugin sharded", plugin_compile_and_run, SHARDED, "auto", "cpu:2", GIVEN_PLUGIN},
    {"plugin's profiler", plugin_profile, TINY, "auto", "cpu", GIVEN_PLUGIN},
    {0},
};

const Errand *errand_named(const char *name)
{
    for (const Errand *errand = errands; errand->name; errand++)
        if (strcmp(errand->name, name) == 0)
            return errand;
    fail_msg("there is no errand %s", name);
}

static void read_program(Setting *s)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "tests/unit/%s", s->errand->path);
    struct stat facts;
    assert_int_equal(stat(path, &facts), 0);
    s->size = (size_t)facts.st_size;
    char *bytes = malloc(s->size);
    s->program = bytes;
    assert_true(read_file_start(path, bytes, s->size));
}

Setting setting_open(const Errand *errand, const char *folder)
{
    Setting s = {errand, .folder = folder};
    if (errand->path)
        read_program(&s);
    setenv("PLAIT_ENGINE", errand->engine, 1);
    setenv("PLAIT_DEVICES", errand->devices, 1);
    setenv("PLAIT_THREADS", "2", 1);
    plait_error error;
    if (errand->given == GIVEN_PLUGIN)
        s.plugin = plugin_open();
    else
        assert_ok((Status)plait_client_create(NULL, &s.client, &error), error);
    if (errand->given == GIVEN_EXECUTABLE)
        assert_ok((Status)plait_compile(s.client, s.program, s.size, NULL, &s.executable, &error),
                  error);
    return s;
}

void setting_close(Setting *setting)
{
    plait_executable_destroy(setting->executable);
    plait_client_destroy(setting->client);
    plugin_close(setting->plugin);
    free((char *)setting->program);
}

uint64_t errand_run(const Setting *setting)
{
    Outcome outcome = {0};
    if (setting->errand->work(setting, &outcome) != PLAIT_OK)
        fail_msg("%s: %s", setting->errand->name, outcome.error.message);
    return outcome.digest;
}
