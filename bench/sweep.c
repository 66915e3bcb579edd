/* Times matrix products in Plait, OpenBLAS and oneDNN, and checks their results.
 *
 * Each contender has a process, which is stopped while the others take their turns, so that its
 * idle threads cannot spin. The turns alternate, and each contender keeps its best median. */
#include "contender.h"

#include <getopt.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { CONTENDERS = 3, LEAST_CALLS = 3, MOST_CALLS = 1000 };
#define TURN_SECONDS 0.02

static const char usage[] =
    "matmul_sweep [--threads N] [--rounds N] [--openblas LIBRARY] [--onednn LIBRARY]\n"
    "             [--need GEOMETRIC_MEAN] [--floor LEAST_RATIO] SHAPES";

typedef enum Order { ORDER_BEGIN, ORDER_TIME, ORDER_END } Order;

/* Shared between the sweep and one contender's process. */
typedef struct Desk {
    pid_t process;
    Order order;
    Problem problem;
    bool takes;
    double seconds;
} Desk;

typedef struct Options {
    const char *libraries[CONTENDERS];
    int threads, rounds;
    double need, floor;
} Options;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_seconds(const Contender *contender, const Problem *problem)
{
    double times[MOST_CALLS], total = 0;
    int count = 0;
    while (count < LEAST_CALLS || (count < MOST_CALLS && total < TURN_SECONDS)) {
        double start = now();
        contender->multiply(problem);
        total += times[count++] = now() - start;
    }
    qsort(times, (size_t)count, sizeof *times, compare_times);
    return times[count / 2];
}

static _Noreturn void serve(const Contender *contender, Desk *desk)
{
    for (Problem *problem = &desk->problem;;) {
        raise(SIGSTOP);
        if (desk->order == ORDER_BEGIN) {
            problem_fill(problem);
            desk->takes = contender->begin(problem);
        } else if (desk->order == ORDER_TIME && desk->takes) {
            desk->seconds = fmin(desk->seconds, median_seconds(contender, problem));
        } else if (desk->order == ORDER_END) {
            if (contender->end)
                contender->end(problem);
            if (desk->takes && !problem_is_solved(problem))
                die(contender->name, "a wrong result");
            problem_free(problem);
        }
    }
}

static void await(const Desk *desk)
{
    int status;
    if (waitpid(desk->process, &status, WUNTRACED) < 0 || !WIFSTOPPED(status))
        die("the sweep", "a contender has failed");
}

static void start(const Contender *contender, const char *library, int threads, Desk *desk)
{
    pid_t process = fork();
    if (process < 0)
        die("the sweep", "cannot fork");
    if (process == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        printf("%s: %s\n", contender->name, contender->open(library, threads));
        serve(contender, desk);
    }
    desk->process = process;
    await(desk);
}

static void take_turns(Desk *desks, Order order)
{
    for (Desk *desk = desks; desk < desks + CONTENDERS; desk++) {
        desk->order = order;
        kill(desk->process, SIGCONT);
        await(desk);
    }
}

/* Gives Plait's speed over the better library's, or 0 if no library has the type. */
static double run_shape(Desk *desks, const char *line, int rounds)
{
    Problem problem = problem_parse(line);
    for (int at = 0; at < CONTENDERS; at++)
        desks[at] = (Desk){.process = desks[at].process, .problem = problem, .seconds = INFINITY};
    take_turns(desks, ORDER_BEGIN);
    for (int round = 0; round < rounds; round++)
        take_turns(desks, ORDER_TIME);
    take_turns(desks, ORDER_END);

    double operations = (problem.kind == KIND_C64 ? 8.0 : 2.0) * (double)problem.rows *
                        (double)problem.columns * (double)problem.depth;
    printf("%-28s", line);
    for (int at = 0; at < CONTENDERS; at++)
        if (desks[at].takes)
            printf("%10.1f", 1e-9 * operations / desks[at].seconds);
        else
            printf("%10s", "-");
    double ratio = fmin(desks[1].seconds, desks[2].seconds) / desks[0].seconds;
    printf(isinf(ratio) ? "\n" : "%8.2f\n", ratio);
    return isinf(ratio) ? 0 : ratio;
}

static Options parse_options(int argc, char **argv)
{
    static const struct option known[] = {{"threads", 1, NULL, 't'},
                                          {"rounds", 1, NULL, 'r'},
                                          {"openblas", 1, NULL, 'b'},
                                          {"onednn", 1, NULL, 'd'},
                                          {"need", 1, NULL, 'n'},
                                          {"floor", 1, NULL, 'f'},
                                          {0}};
    Options options = {.libraries = {NULL, "libopenblas.so.0", "libdnnl.so"},
                       .threads = (int)sysconf(_SC_NPROCESSORS_ONLN),
                       .rounds = 7};
    for (int letter; (letter = getopt_long(argc, argv, "", known, NULL)) >= 0;) {
        switch (letter) {
        case 't': options.threads = (int)strtol(optarg, NULL, 10); break;
        case 'r': options.rounds = (int)strtol(optarg, NULL, 10); break;
        case 'b': options.libraries[1] = optarg; break;
        case 'd': options.libraries[2] = optarg; break;
        case 'n': options.need = strtod(optarg, NULL); break;
        case 'f': options.floor = strtod(optarg, NULL); break;
        default: die("usage", usage);
        }
    }
    if (optind != argc - 1 || options.threads < 1 || options.rounds < 1)
        die("usage", usage);
    return options;
}

int main(int argc, char **argv)
{
    Options options = parse_options(argc, argv);
    setvbuf(stdout, NULL, _IOLBF, 0);
    const Contender *contenders[] = {&plait_contender, &openblas_contender, &onednn_contender};
    Desk *desks = mmap(NULL, CONTENDERS * sizeof *desks, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    FILE *shapes = fopen(argv[argc - 1], "r");
    if (!shapes || desks == MAP_FAILED)
        die(argv[argc - 1], "cannot be read");
    for (int at = 0; at < CONTENDERS; at++)
        start(contenders[at], options.libraries[at], options.threads, &desks[at]);

    printf("%-28s%10s%10s%10s%8s\n", "GFLOP/s", "Plait", "OpenBLAS", "oneDNN", "ratio");
    double logarithms = 0, worst = INFINITY;
    int count = 0;
    for (char line[256]; fgets(line, sizeof line, shapes);) {
        line[strcspn(line, "#\n")] = 0;
        double ratio = *line ? run_shape(desks, line, options.rounds) : 0;
        if (ratio > 0) {
            logarithms += log(ratio);
            worst = fmin(worst, ratio);
            count++;
        }
    }
    fclose(shapes);
    double mean = exp(logarithms / count);
    if (count)
        printf(
            "%d shapes, %d threads; against the better library: geometric mean %.2f, worst %.2f\n",
            count, options.threads, mean, worst);
    return mean < options.need || worst < options.floor;
}
