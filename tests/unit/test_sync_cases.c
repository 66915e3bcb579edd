/* Worked cases of synchronization: their verdicts, their values on OpenCL, and Oclgrind's opinion
 * of them, both as they are and with each barrier taken out. */
#include "support/enumerate.h"
#include "support/hand_device.h"
#include "support/machine.h"
#include "support/sync_cases.h"
#include "support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNDER_OCLGRIND "--under-oclgrind"
#define CLEAN "== clean: "
#define RACY "== racy: "

typedef struct Run {
    const char *name;
    Trial trial;
    bool is_racy;
} Run;

typedef VEC(Run) Runs;

typedef struct Suite {
    Arena *arena;
    const Target *target;
    VEC(plait_graph *) graphs;
    Runs runs;
} Suite;

static Run *add_run(Suite *suite, const char *name, bool is_joined, bool is_racy)
{
    vec_push(suite->arena, &suite->runs, (Run){.name = name, .is_racy = is_racy});
    Error error;
    assert_ok(trial_start(suite->arena, vec_last(suite->graphs), is_joined,
                          &vec_last(suite->runs).trial, &error),
              error);
    return &vec_last(suite->runs);
}

/* Counts the barriers from `seen`, and removes the one numbered `removed`. Those of a grid become a
 * block's, which is all that one launch has. */
static int strip_barriers(Block *block, int seen, int removed)
{
    int kept = 0;
    FOR_EACH (instr, *block) {
        seen =
            strip_barriers(&instr->otherwise, strip_barriers(&instr->body, seen, removed), removed);
        if (instr->kind == INSTR_BARRIER)
            instr->bits &= ~(uint64_t)FENCE_GRID;
        if (instr->kind != INSTR_BARRIER || seen++ != removed)
            block->items[kept++] = instr;
    }
    block->count = kept;
    return seen;
}

static Block *first_body(const Run *run)
{
    return &run->trial.lowered.launches.items[0].kernel.body;
}

static void add_case(Suite *suite, const SyncCase *c, bool with_racy)
{
    vec_push(suite->arena, &suite->graphs, hand_graph(suite->arena, suite->target));
    c->build(vec_last(suite->graphs), c->variant);
    const Run *run = add_run(suite, c->name, false, false);
    if (run->trial.lowered.launches.count != 1 + (c->verdict == VERDICT_GRID) ||
        strip_barriers(first_body(run), 0, -1) != c->barriers)
        fail_msg("case %s has the wrong number of launches or barriers", c->name);
    for (int b = 0; with_racy && b < c->barriers; b++) {
        const char *name = arena_printf(suite->arena, "%s, without barrier %d", c->name, b);
        strip_barriers(first_body(add_run(suite, name, false, true)), 0, b);
    }
    if (with_racy && c->verdict == VERDICT_GRID) {
        run = add_run(suite, arena_printf(suite->arena, "%s, joined", c->name), true, true);
        assert_int_equal(run->trial.lowered.launches.count, 1);
        assert_int_equal(strip_barriers(first_body(run), 0, -1), 1);
    }
}

static Suite open_suite(Arena *arena, const Target *target, bool with_racy)
{
    Suite suite = {.arena = arena, .target = target};
    for (int c = 0; c < sync_case_count; c++)
        add_case(&suite, &sync_cases[c], with_racy);
    return suite;
}

static void close_suite(const Suite *suite)
{
    FOR_EACH (graph, suite->graphs)
        hand_graph_close(graph);
}

static void verdicts_and_foreign_reads_are_as_counted(Arena *arena)
{
    Suite suite = open_suite(arena, &small_gpu, false);
    FOR_EACH (run, suite.runs) {
        const SyncCase *c = &sync_cases[run_at];
        const Truth *truths = enumerate_reads(arena, &run.trial.lowered, NULL);
        Verdict widest = VERDICT_NONE;
        int foreign = 0, reads = 0;
        FOR_EACH (read, run.trial.lowered.dependences) {
            assert_int_equal(read.verdict, truths[read_at].verdict);
            if (read.producer->name[0] != 'p')
                continue;
            widest = read.verdict > widest ? read.verdict : widest;
            foreign += (int)truths[read_at].foreign;
            reads += (int)truths[read_at].reads;
        }
        if (widest != c->verdict || foreign != c->foreign || reads != c->reads)
            fail_msg("case %s: verdict %d, %d of %d", c->name, widest, foreign, reads);
    }
    close_suite(&suite);
}

static void registers_that_another_thread_needs_are_refused(Arena *arena)
{
    plait_graph *graph = hand_graph(arena, &small_gpu);
    build_merged_broadcast(graph, PLAIT_LOCAL);
    Trial trial;
    Error error;
    assert_int_equal(trial_start(arena, graph, false, &trial, &error), ERR_INVALID);
    assert_non_null(strstr(error.message, "p cannot be in local memory"));
    assert_non_null(strstr(error.message, "loop 0 (thread.x 4, from axis 0 and 1)"));
    assert_non_null(strstr(error.message, "add_5 by loop 0 (thread.x 12, from axis 0 and 1)"));
    hand_graph_close(graph);
}

/* This is what shows that the machine, which judges the random schedules, can see a race. */
static void the_machine_finds_just_the_races(Arena *arena)
{
    Suite suite = open_suite(arena, &small_gpu, true);
    FOR_EACH (run, suite.runs) {
        const char *fault = machine_run(arena, run.trial.lowered.launches, &run.trial.memory);
        if (run.is_racy ? !fault || !strstr(fault, "race") : fault || !trial_succeeded(&run.trial))
            fail_msg("case %s: %s", run.name, fault ? fault : "no race, or wrong values");
    }
    close_suite(&suite);
}

static void launch_run(HandDevice *device, const Run *run, int first_kernel)
{
    PointerMap private = {0};
    FOR_EACH (launch, run->trial.lowered.launches) {
        HandArray *arrays = NEW_ARRAY(device->arena, HandArray, launch.arguments.count);
        FOR_EACH (argument, launch.arguments) {
            const Tensor *tensor = argument.tensor;
            if (!map_get(&private, tensor))
                map_set(device->arena, &private, tensor,
                        NEW_ARRAY(device->arena, char, argument.bytes));
            void *data = tensor->value ? map_get(&run->trial.memory, tensor->value)
                                       : map_get(&private, tensor);
            arrays[argument_at] = (HandArray){data, (int)argument.bytes};
        }
        hand_launch(device, first_kernel + launch_at, launch.kernel.grid, arrays);
    }
}

static void run_on_device(Arena *arena, bool is_watched)
{
    HandDevice *device = hand_device(arena, NULL);
    Suite suite = open_suite(arena, &device->target, is_watched);
    Sources sources = {0};
    FOR_EACH (run, suite.runs) {
        FOR_EACH (launch, run.trial.lowered.launches) {
            KernelSource source = emit_kernel(arena, &launch.kernel, &device->target);
            vec_push(arena, &sources, COPY_ARRAY(arena, &source, 1));
        }
    }
    hand_load_kernels(device, sources);
    int kernel = 0;
    FOR_EACH (run, suite.runs) {
        if (is_watched)
            fprintf(stderr, "%s%s\n", run.is_racy ? RACY : CLEAN, run.name);
        launch_run(device, &run, kernel);
        kernel += run.trial.lowered.launches.count;
        if (!run.is_racy && !trial_succeeded(&run.trial))
            fail_msg("case %s gives wrong values", run.name);
    }
    hand_close(device);
    close_suite(&suite);
}

static void values_are_right_on_the_device(Arena *arena)
{
    run_on_device(arena, false);
}

static void run_watched(Arena *arena)
{
    run_on_device(arena, true);
}

/* Between one heading and the next, Oclgrind must say nothing, or that there is a race. */
static void oclgrind_finds_just_the_races(Arena *arena)
{
    char *self = realpath("/proc/self/exe", NULL), line[4096];
    const char *command =
        arena_printf(arena,
                     "ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0 oclgrind --data-races "
                     "--uniform-writes "
                     "--max-errors 1000000 '%s' " UNDER_OCLGRIND " 2>&1 >/dev/null",
                     self);
    free(self);
    FILE *report = popen(command, "r"); /* NOLINT(cert-env33-c) */
    assert_non_null(report);
    const char *heading = CLEAN, *fault = NULL;
    int runs = 0, racy = 0, caught = 0;
    while (fgets(line, sizeof line, report)) {
        bool is_racy = strstr(heading, RACY);
        if (strstr(line, CLEAN) || strstr(line, RACY)) {
            heading = arena_printf(arena, "%s", line);
            runs++;
            racy += strstr(line, RACY) != NULL;
        } else if (is_racy && strstr(line, "data race")) {
            caught++;
            heading = "";
        } else if (strstr(heading, CLEAN) && line[0] != '[' && !fault) {
            fault = arena_printf(arena, "%s%s", heading, line);
        }
    }
    assert_int_equal(pclose(report), 0);
    if (fault)
        fail_msg("%s", fault);
    Suite suite = open_suite(arena, &small_gpu, true);
    assert_int_equal(runs, suite.runs.count);
    assert_int_equal(racy, runs - sync_case_count);
    assert_int_equal(caught, racy);
    printf("Oclgrind: %d clean runs, and a race in each of %d others\n", runs - racy, caught);
    close_suite(&suite);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest watched[] = {arena_test(run_watched)};
    const struct CMUnitTest tests[] = {
        arena_test(verdicts_and_foreign_reads_are_as_counted),
        arena_test(registers_that_another_thread_needs_are_refused),
        arena_test(the_machine_finds_just_the_races),
        arena_test(values_are_right_on_the_device),
        arena_test(oclgrind_finds_just_the_races),
    };
    const struct CMUnitTest on_device[] = {arena_test(values_are_right_on_the_device)};
    if (argc > 1 && strcmp(argv[1], "--on-device") == 0)
        return cmocka_run_group_tests(on_device, NULL, NULL);
    if (argc > 1 && strcmp(argv[1], UNDER_OCLGRIND) == 0)
        return cmocka_run_group_tests(watched, NULL, NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
