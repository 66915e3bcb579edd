/* Both C99 and C++11, and includes plait.h before anything else. */
#include <plait.h>

#include <stdio.h>

int main(void)
{
    printf("header %s %d, library %s %d\n", PLAIT_VERSION, PLAIT_VERSION_NUMBER, plait_version(),
           plait_version_number());
    plait_client *client;
    plait_graph *graph;
    plait_executable *executable;
    plait_buffer *argument, *result;
    const int64_t count = 6;
    const plait_type type = {PLAIT_I32, 1, &count};
    int32_t values[] = {1, 2, 3, 4, 5, 6};
    if (plait_client_create(NULL, &client, NULL) || plait_graph_create(client, &graph, NULL))
        return 1;
    plait_tensor x = plait_input(graph, "x", type, NULL);
    x = plait_reshape(graph, x, PLAIT_LIST(2, count / 2), NULL);
    x = plait_transpose(graph, x, PLAIT_LIST(1, 0), NULL);
    x = plait_slice(graph, x, PLAIT_LIST(0, 0), PLAIT_LIST(3, 2), PLAIT_EMPTY, NULL);
    if (plait_output(graph, x, NULL) || plait_graph_compile(graph, NULL, &executable, NULL) ||
        plait_buffer_upload(client, 0, type, values, NULL, &argument, NULL) ||
        plait_run(executable, &argument, 1, &result, 1, NULL, NULL, NULL) ||
        plait_buffer_read(result, values, sizeof values, NULL))
        return 1;
    for (int at = 0; at < count; at++)
        printf("%d%c", values[at], at + 1 < count ? ' ' : '\n');
    puts(plait_status_name(plait_buffer_read(result, values, 1, NULL)));
    plait_buffer_destroy(result);
    plait_buffer_destroy(argument);
    plait_executable_destroy(executable);
    plait_graph_destroy(graph);
    plait_client_destroy(client);
    return 0;
}
