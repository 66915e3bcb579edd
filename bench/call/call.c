/* What a cached call of a tiny program costs through plait.h, under each engine.
 *
 *     call_bench                        a table of nanoseconds
 *     call_bench PROGRAM ENGINE CALLS   only so many calls, for a profiler to count */
#include <plait.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_ARGUMENTS = 3, MOST_BYTES = 256, ROUNDS = 201, CALLS_PER_ROUND = 2000 };

static const struct {
    const char *name, *text;
} programs[] = {
    {"add", "func.func @main(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {\n"
            "  %sum = stablehlo.add %x, %y : tensor<4xf32>\n"
            "  return %sum : tensor<4xf32>\n}"},
    {"affine", "func.func @main(%x: tensor<10xf32>) -> tensor<10xf32> {\n"
               "  %half = stablehlo.constant dense<0.5> : tensor<10xf32>\n"
               "  %one = stablehlo.constant dense<1.0> : tensor<10xf32>\n"
               "  %scaled = stablehlo.multiply %x, %half : tensor<10xf32>\n"
               "  %shifted = stablehlo.add %scaled, %one : tensor<10xf32>\n"
               "  return %shifted : tensor<10xf32>\n}"},
    {"norms", "func.func @main(%x: tensor<2x3xf32>) -> tensor<2xf32> {\n"
              "  %zero = stablehlo.constant dense<0.0> : tensor<f32>\n"
              "  %squares = stablehlo.multiply %x, %x : tensor<2x3xf32>\n"
              "  %sums = stablehlo.reduce(%squares init: %zero) applies stablehlo.add\n"
              "      across dimensions = [1] : (tensor<2x3xf32>, tensor<f32>) -> tensor<2xf32>\n"
              "  %norms = stablehlo.sqrt %sums : tensor<2xf32>\n"
              "  return %norms : tensor<2xf32>\n}"},
    {"layer", "func.func @main(%w: tensor<4x8xf32>, %x: tensor<8xf32>, %b: tensor<4xf32>)\n"
              "    -> tensor<4xf32> {\n"
              "  %product = stablehlo.dot_general %w, %x, contracting_dims = [1] x [0]\n"
              "      : (tensor<4x8xf32>, tensor<8xf32>) -> tensor<4xf32>\n"
              "  %sum = stablehlo.add %product, %b : tensor<4xf32>\n"
              "  %y = stablehlo.tanh %sum : tensor<4xf32>\n"
              "  return %y : tensor<4xf32>\n}"},
};

typedef struct Rig {
    plait_client *client;
    plait_executable *executable;
    size_t argument_count, result_bytes;
    plait_buffer *arguments[MOST_ARGUMENTS];
    float host[MOST_BYTES / sizeof(float)];
    plait_error error;
} Rig;

static void check(const Rig *rig, plait_status status)
{
    if (status != PLAIT_OK) {
        fprintf(stderr, "call_bench: %s\n", rig->error.message);
        exit(EXIT_FAILURE);
    }
}

static void upload(Rig *rig, size_t index)
{
    plait_buffer_destroy(rig->arguments[index]);
    check(rig, plait_buffer_upload(rig->client, 0, plait_argument_type(rig->executable, (int)index),
                                   rig->host, NULL, &rig->arguments[index], &rig->error));
}

static void open_rig(Rig *rig, const char *text, const char *engine)
{
    *rig = (Rig){0};
    for (size_t at = 0; at < MOST_BYTES / sizeof(float); at++)
        rig->host[at] = 0.1f * (float)(at % 7) - 0.25f;
    plait_client_options options = {.size = sizeof options, .devices = "cpu", .engine = engine};
    check(rig, plait_client_create(&options, &rig->client, &rig->error));
    check(rig, plait_compile(rig->client, text, strlen(text), NULL, &rig->executable, &rig->error));
    rig->argument_count = (size_t)plait_argument_count(rig->executable);
    rig->result_bytes = (size_t)plait_type_bytes(plait_result_type(rig->executable, 0));
    for (size_t at = 0; at < rig->argument_count; at++)
        upload(rig, at);
}

static void close_rig(Rig *rig)
{
    for (size_t at = 0; at < rig->argument_count; at++)
        plait_buffer_destroy(rig->arguments[at]);
    plait_executable_destroy(rig->executable);
    plait_client_destroy(rig->client);
}

/* Until the result is computed, and its handle is gone. */
static void call(Rig *rig)
{
    plait_buffer *result;
    plait_event *done;
    check(rig, plait_run(rig->executable, rig->arguments, rig->argument_count, &result, 1, NULL,
                         &done, &rig->error));
    check(rig, plait_event_wait(done, &rig->error));
    plait_event_destroy(done);
    plait_buffer_destroy(result);
}

/* From one argument in the host's memory to the result there. */
static void round_trip(Rig *rig)
{
    float output[MOST_BYTES / sizeof(float)];
    plait_buffer *result;
    upload(rig, 0);
    check(rig, plait_run(rig->executable, rig->arguments, rig->argument_count, &result, 1, NULL,
                         NULL, &rig->error));
    check(rig, plait_buffer_read(result, output, rig->result_bytes, &rig->error));
    plait_buffer_destroy(result);
}

static double nanoseconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double time_round(Rig *rig, void (*work)(Rig *rig))
{
    double start = nanoseconds_now();
    for (int at = 0; at < CALLS_PER_ROUND; at++)
        work(rig);
    return (nanoseconds_now() - start) / CALLS_PER_ROUND;
}

static void print_rounds(double *rounds)
{
    qsort(rounds, ROUNDS, sizeof *rounds, by_value);
    printf(" %9.0f %6.0f", rounds[ROUNDS / 2], rounds[0]);
}

/* The cases take turns, so that a slow spell of the machine falls on all of them. */
static void print_table(void)
{
    enum { CASES = 2 * sizeof programs / sizeof *programs };
    static const char *const engines[] = {"auto", "compiled"};
    static Rig rigs[CASES];
    static double calls[CASES][ROUNDS], trips[CASES][ROUNDS];
    for (int at = 0; at < CASES; at++)
        open_rig(&rigs[at], programs[at / 2].text, engines[at % 2]);
    for (int round = 0; round < ROUNDS; round++) {
        for (int at = 0; at < CASES; at++) {
            calls[at][round] = time_round(&rigs[at], call);
            trips[at][round] = time_round(&rigs[at], round_trip);
        }
    }
    printf("nanoseconds                    call       round trip\n"
           "program  engine       median   best    median   best\n");
    for (int at = 0; at < CASES; at++) {
        printf("%-8s %-9s", programs[at / 2].name, engines[at % 2]);
        print_rounds(calls[at]);
        print_rounds(trips[at]);
        printf("\n");
        close_rig(&rigs[at]);
    }
}

int main(int count, char **words)
{
    if (count == 1) {
        print_table();
        return EXIT_SUCCESS;
    }
    for (size_t at = 0; count == 4 && at < sizeof programs / sizeof *programs; at++) {
        if (strcmp(words[1], programs[at].name) != 0)
            continue;
        Rig rig;
        open_rig(&rig, programs[at].text, words[2]);
        for (long calls = strtol(words[3], NULL, 10); calls > 0; calls--)
            call(&rig);
        close_rig(&rig);
        return EXIT_SUCCESS;
    }
    fprintf(stderr, "usage: call_bench [add|affine|norms|layer ENGINE CALLS]\n");
    return 2;
}
