/* Autotuning. Which algorithm wins is up to the clock, so these check what is done with it. */
#include "backend/files.h"
#include "backend/host.h"
#include "runtime/tune.h"
#include "support/mock_library.h"
#include "support/runtime_rig.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 16, CELLS = SIDE * SIDE, RECORD_BYTES = 4096 };

#define T "tensor<16x16xf32>"
static const char square[] =
    "func.func @main(%a: " T ") -> " T " {\n"
    "%p = stablehlo.dot_general %a, %a, contracting_dims = [1] x [0] : (" T ", " T ") -> " T "\n"
    "return %p : " T "\n}\n";

typedef struct Outcome {
    MatmulAlgorithm algorithm;
    bool ran_trials;
} Outcome;

/* A process's life: it opens a client, and compiles and checks the product. */
static Outcome tune_in(const char *folder, int threads, const MatmulLibrary *library)
{
    setenv("PLAIT_AUTOTUNE", "1", 1);
    Client *client = open_client(
        (ClientOptions){.engine = "compiled", .cache_folder = folder, .threads = threads});
    unsetenv("PLAIT_AUTOTUNE");
    Executor *executor = client->executors;
    Error error;
    if (library) {
        MatmulContext context = {.target = client->compile_options.target,
                                 .library = library,
                                 .tuner = tuner_create(client->arena, executor, folder)};
        matmul_cache_destroy(executor->matmuls);
        assert_ok(matmul_cache_create(&system_allocator, &context, 4, &executor->matmuls, &error),
                  error);
    }
    Executable *executable;
    assert_ok(executable_compile(client, "square", square, strlen(square), (DeviceList){0},
                                 &executable, &error),
              error);
    Outcome outcome = {executable_program(executable)->plans.items[0]->algorithm, client->runs > 0};

    Type type = {.element = ELEMENT_F32, .rank = 2, .dims = (int64_t[]){SIDE, SIDE}};
    Buffer *threes;
    assert_ok(buffer_upload(client, 0, type, &(float){3}, (int64_t[2]){0}, &threes, &error), error);
    Buffer *result = run_for_result(executable, &threes, 1);
    int32_t expected[CELLS];
    for (int at = 0; at < CELLS; at++)
        memcpy(&expected[at], &(float){9 * SIDE}, sizeof(float));
    assert_ints(result, expected, CELLS);
    buffer_destroy(result);
    buffer_destroy(threes);
    executable_release(executable);
    client_destroy(client);
    return outcome;
}

/* The path of the one record that holds `words`. */
static const char *find_record(Arena *arena, const char *folder, const char *words, char *record)
{
    glob_t found;
    const char *path = NULL;
    assert_int_equal(glob(arena_printf(arena, "%s/matmul-plans-1/*", folder), 0, NULL, &found), 0);
    for (size_t at = 0; at < found.gl_pathc; at++) {
        host_read_line(record, RECORD_BYTES, "%s", found.gl_pathv[at]);
        assert_true(!path || !strstr(record, words));
        path = strstr(record, words) ? arena_printf(arena, "%s", found.gl_pathv[at]) : path;
    }
    globfree(&found);
    assert_non_null(path);
    host_read_line(record, RECORD_BYTES, "%s", path);
    return path;
}

/* Replaces the rest of the line that `name` starts. */
static void edit_record(Arena *arena, const char *folder, const char *name, const char *rest)
{
    char record[RECORD_BYTES];
    const char *path = find_record(arena, folder, name, record);
    const char *line = strstr(record, name) + strlen(name);
    const char *edited =
        arena_printf(arena, "%.*s%s%s", (int)(line - record), record, rest, strchr(line, '\n'));
    assert_int_equal(unlink(path), 0);
    assert_true(write_new_file(path, edited, strlen(edited)));
}

static void a_record_holds_the_algorithm_for_its_key_alone(Arena *arena)
{
    const char *folder = scratch_folder(arena);
    MockLibrary mock;
    mock_library_init(&mock);
    assert_true(tune_in(folder, 1, &mock.library).ran_trials);
    assert_true(mock.calls > 1);

    /* No rule or move gives this depth. */
    edit_record(arena, folder, "\nblocking.depth ", "5");
    Outcome outcome = tune_in(folder, 1, &mock.library);
    assert_false(outcome.ran_trials);
    assert_int_equal(outcome.algorithm.blocking.depth, 5);

    const char *const damage[][2] = {{"\nblocking.depth ", "100000"},
                                     {"\nblocking.form ", "one"},
                                     {"\nhardware ", "another"},
                                     {"matmul-plans-", "0"}};
    for (int at = 0; at < COUNT_OF(damage); at++) {
        edit_record(arena, folder, damage[at][0], damage[at][1]);
        assert_true(tune_in(folder, 1, &mock.library).ran_trials);
        assert_false(tune_in(folder, 1, &mock.library).ran_trials);
    }

    char record[RECORD_BYTES];
    const char *path = find_record(arena, folder, "\nlibrary mock 1\n", record);
    Text text = {.arena = arena};
    text_append(&text, record, (size_t)(strstr(record, "uses_library") - record));
    text_add(&text, "uses_library 1\nlibrary.workspace_bytes 64\n");
    for (int word = 0; word < 8; word++)
        text_printf(&text, "library.words[%d] %d\n", word, -word);
    assert_int_equal(unlink(path), 0);
    assert_true(write_new_file(path, text.chars, text.length));
    mock.calls = 0;
    assert_int_equal(tune_in(folder, 1, &mock.library).algorithm.library.words[7], -7);
    assert_int_equal(mock.calls, 1);

    mock.library.name = "mock 2";
    assert_true(tune_in(folder, 1, &mock.library).ran_trials);
    assert_true(tune_in(folder, 2, &mock.library).ran_trials);
    assert_true(tune_in(folder, 1, NULL).ran_trials);
    assert_false(tune_in(folder, 1, NULL).ran_trials);
    assert_int_equal(mock.live, 0);
    remove_tree(folder);
}

static void the_switch_takes_zero_or_one(void **state)
{
    (void)state;
    Client *client;
    Error error;
    setenv("PLAIT_AUTOTUNE", "yes", 1);
    assert_refused(client_create(NULL, &client, &error), error, ERR_INVALID,
                   "PLAIT_AUTOTUNE must be 0 or 1");
    unsetenv("PLAIT_AUTOTUNE");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(a_record_holds_the_algorithm_for_its_key_alone),
        cmocka_unit_test(the_switch_takes_zero_or_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
