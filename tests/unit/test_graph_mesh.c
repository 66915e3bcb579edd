/* An allgather of [5, d * 3] along its inner axis, through plait.h: on four devices of one process,
 * or under mpirun, on one device in each of four. */
#include "plait.h"
#include "support/unit.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 5, COLUMNS = 3, MOST_DEVICES = 4, SIZE = sizeof(int32_t) };

#define assert_fine(call)                                                                          \
    do {                                                                                           \
        if ((call) != PLAIT_OK)                                                                    \
            fail_msg("%s", error.message);                                                         \
    } while (0)

static const plait_type part_type = {PLAIT_I32, 2, (const int64_t[]){ROWS, COLUMNS}};
static const int64_t by_columns[] = {SIZE, (int64_t)ROWS *SIZE};

static bool is_under_mpirun(void)
{
    return getenv("OMPI_COMM_WORLD_SIZE");
}

/* The mesh lists the devices backwards. */
static plait_executable *compile_allgather(plait_client *client, int64_t d, bool takes_rows)
{
    plait_graph *graph;
    plait_executable *executable;
    plait_error error;
    assert_fine(plait_graph_create(client, &graph, &error));
    plait_tensor in = plait_input(
        graph, "in", (plait_type){PLAIT_I32, 2, (int64_t[]){ROWS, d * COLUMNS}}, &error);
    plait_tensor out = plait_copy(graph, in, &error);
    assert_fine(plait_output(graph, out, &error));
    plait_list devices = {(const int64_t[]){3, 2, 1, 0} + MOST_DEVICES - d, (size_t)d};
    assert_fine(plait_set_mesh(graph, PLAIT_EMPTY, PLAIT_LIST(d), devices, &error));
    assert_fine(plait_split_outer(graph, in, 1, d, &error));
    assert_fine(plait_parallelize(graph, in, 1, PLAIT_DEVICE_X, &error));
    if (!takes_rows)
        assert_fine(plait_allocate(graph, in, PLAIT_LIST(1, 0), PLAIT_EMPTY, &error));
    assert_fine(plait_allocate(graph, out, PLAIT_LIST(1, 0), PLAIT_EMPTY, &error));
    assert_int_equal(plait_tensor_type(graph, in).dims[1], d * COLUMNS);
    assert_fine(plait_graph_compile(graph, NULL, &executable, &error));
    plait_graph_destroy(graph);
    return executable;
}

/* Element (i, j) of the whole is 100 * i + j. */
static plait_buffer *upload_part(const plait_executable *executable, int d, int device,
                                 bool takes_rows)
{
    plait_shard shard;
    plait_buffer *buffer;
    plait_error error;
    assert_fine(plait_argument_shard(executable, 0, device, &shard, &error));
    assert_int_equal(shard.global[1], d * COLUMNS);
    assert_int_equal(shard.start[1], (d - 1 - device) * COLUMNS);
    int32_t data[ROWS * COLUMNS];
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < COLUMNS; j++)
            data[takes_rows ? i * COLUMNS + j : i + ROWS * j] = 100 * i + (int)shard.start[1] + j;
    assert_fine(plait_argument_upload(executable, 0, device, part_type, data,
                                      takes_rows ? NULL : by_columns, &buffer, &error));
    return buffer;
}

static void check_whole(const plait_executable *executable, int d, plait_buffer *result)
{
    int32_t data[ROWS * COLUMNS * MOST_DEVICES];
    plait_type whole = {PLAIT_I32, 2, (int64_t[]){ROWS, (int64_t)d * COLUMNS}};
    plait_error error;
    assert_int_equal(plait_result_read(executable, 0, result, whole, data, NULL, &error),
                     PLAIT_INVALID);
    assert_non_null(strstr(error.message, "axis 0 of result 0 has a stride of"));
    assert_fine(plait_result_read(executable, 0, result, whole, data, by_columns, &error));
    for (int at = 0; at < ROWS * COLUMNS * d; at++)
        assert_int_equal(data[at], 100 * (at % ROWS) + at / ROWS);
}

static void check_report(plait_client *client, const plait_executable *executable, int d,
                         bool takes_rows)
{
    char *text;
    assert_int_equal(plait_explain_count(executable, "collectives"), d > 1);
    assert_int_equal(plait_explain_count(executable, "layout_copies"), d > 1 && takes_rows);
    assert_int_equal(plait_explain_count(executable, "kernels"), takes_rows);
    assert_int_equal(plait_explain_count(executable, "reference_ops"), 0);
    assert_int_equal(plait_explain(executable, PLAIT_EXPLAIN_TEXT, &text, NULL), PLAIT_OK);
    if (d > 1 &&
        (!strstr(text, "all_gather") || !strstr(text, is_under_mpirun() ? "mpi" : "local")))
        fail_msg("%s", text);
    plait_free(client, text);
}

static void check_allgather(plait_client *client, int d, bool takes_rows)
{
    if (plait_process(client) >= d)
        return;
    plait_executable *executable = compile_allgather(client, d, takes_rows);
    check_report(client, executable, d, takes_rows);
    plait_buffer *arguments[MOST_DEVICES], *results[MOST_DEVICES];
    plait_error error;
    size_t count = 0;
    for (int device = 0; device < d; device++)
        if (plait_device_process(client, device) == plait_process(client))
            arguments[count++] = upload_part(executable, d, device, takes_rows);
    assert_fine(plait_run(executable, arguments, count, results, count, NULL, NULL, &error));
    for (size_t at = 0; at < count; at++) {
        check_whole(executable, d, results[at]);
        plait_buffer_destroy(arguments[at]);
        plait_buffer_destroy(results[at]);
    }
    plait_executable_destroy(executable);
}

static void columns_are_gathered_with_no_copy(void **client)
{
    for (int d = 1; d <= MOST_DEVICES; d++)
        check_allgather(*client, d, false);
}

static void a_row_major_input_costs_one_copy(void **client)
{
    for (int d = 1; d <= MOST_DEVICES; d++)
        check_allgather(*client, d, true);
}

static void wrong_sizes_and_strides_are_refused(void **client)
{
    const struct {
        plait_type type;
        const int64_t *strides;
        const char *message;
    } cases[] = {
        {part_type, NULL, "axis 0 of argument 0 has a stride of 12 bytes"},
        {part_type, (int64_t[]){SIZE, 24}, "axis 1 of argument 0 has a stride of 24 bytes"},
        {{PLAIT_I32, 2, (int64_t[]){ROWS, 12}},
         by_columns,
         "3 of the 12 entries along axis 1 of argument 0, not 12"},
        {{PLAIT_I32, 2, (int64_t[]){COLUMNS, ROWS}}, NULL, "along axis 0 of argument 0, not 3"},
        {{PLAIT_F32, 2, part_type.dims}, by_columns, "is i32 of rank 2, not f32"},
    };
    plait_executable *executable = compile_allgather(*client, MOST_DEVICES, false);
    int32_t data[ROWS * COLUMNS * MOST_DEVICES] = {0};
    for (size_t c = 0; c < sizeof cases / sizeof *cases; c++) {
        plait_buffer *buffer;
        plait_error error = {0};
        plait_argument_upload(executable, 0, plait_process(*client), cases[c].type, data,
                              cases[c].strides, &buffer, &error);
        if (buffer || !strstr(error.message, cases[c].message))
            fail_msg("expected `%s`, not `%s`", cases[c].message, error.message);
    }
    plait_shard shard;
    assert_int_equal(plait_result_shard(executable, 1, 0, &shard, NULL), PLAIT_INVALID);
    assert_int_equal(plait_result_shard(executable, 0, MOST_DEVICES, &shard, NULL), PLAIT_INVALID);
    plait_executable_destroy(executable);
}

static int open_devices(void **client)
{
    plait_client_options options = {sizeof options, .devices = is_under_mpirun() ? "cpu" : "cpu:4",
                                    .engine = "compiled", .joins_processes = is_under_mpirun()};
    return (int)plait_client_create(&options, (plait_client **)client, NULL);
}

static int close_devices(void **client)
{
    plait_client_destroy(*client);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_are_gathered_with_no_copy),
        cmocka_unit_test(a_row_major_input_costs_one_copy),
        cmocka_unit_test(wrong_sizes_and_strides_are_refused),
    };
    return cmocka_run_group_tests(tests, open_devices, close_devices);
}
