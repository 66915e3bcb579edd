/* Builds a graph, schedules it by hand for the CPU's threads and vectors, and runs it.
 *
 *     cc schedule.c $(pkg-config --cflags --libs plait) -o schedule && ./schedule */
#include <plait.h>

#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 2, COLUMNS = 100 };

static plait_error error;

static void check(plait_status status)
{
    if (status != PLAIT_OK) {
        fprintf(stderr, "schedule: %s\n", error.message);
        exit(EXIT_FAILURE);
    }
}

static void build_and_schedule(plait_graph *graph)
{
    plait_type type = {PLAIT_F32, 2, (const int64_t[]){ROWS, COLUMNS}};
    plait_tensor x = plait_input(graph, "x", type, &error);
    plait_tensor squares = plait_binary(graph, "multiply", x, x, &error);
    plait_tensor sums = plait_reduce(graph, "add", squares, PLAIT_LIST(1), &error);
    plait_tensor norms = plait_unary(graph, "sqrt", sums, &error);
    check(plait_output(graph, norms, &error)); /* which reports any failure above */

    /* A row for each task, summed in eight running parts that are then added up. */
    check(plait_split(graph, sums, 1, 8, &error));
    check(plait_parallelize(graph, sums, 0, PLAIT_TASK, &error));
    check(plait_parallelize(graph, sums, 2, PLAIT_VECTOR, &error));
    check(plait_transform_like(graph, PLAIT_EMPTY, sums, &error));
    check(plait_rename(graph, plait_rfactor(graph, sums, PLAIT_LIST(1), &error), "parts", &error));
    check(plait_inline_most(graph, PLAIT_EMPTY, &error));
}

int main(void)
{
    plait_client *client;
    plait_graph *graph;
    check(plait_client_create(
        &(plait_client_options){sizeof(plait_client_options), .devices = "cpu"}, &client, &error));
    check(plait_graph_create(client, &graph, &error));
    build_and_schedule(graph);

    char *loops;
    check(plait_graph_print(graph, PLAIT_LIST_LOOPS, &loops, &error));
    fputs(loops, stdout);
    plait_free(client, loops);

    float rows[ROWS][COLUMNS], norms[ROWS];
    for (int at = 0; at < ROWS * COLUMNS; at++)
        rows[at / COLUMNS][at % COLUMNS] = at < COLUMNS ? 1 : 3;
    plait_executable *executable;
    plait_buffer *argument, *result;
    check(plait_graph_compile(graph, NULL, &executable, &error));
    check(plait_buffer_upload(client, 0, plait_argument_type(executable, 0), rows, NULL, &argument,
                              &error));
    check(plait_run(executable, &argument, 1, &result, 1, NULL, NULL, &error));
    check(plait_buffer_read(result, norms, sizeof norms, &error));
    printf("row norms: %g %g\n", norms[0], norms[1]);

    plait_buffer_destroy(result);
    plait_buffer_destroy(argument);
    plait_executable_destroy(executable);
    plait_graph_destroy(graph);
    plait_client_destroy(client);
    return EXIT_SUCCESS;
}
