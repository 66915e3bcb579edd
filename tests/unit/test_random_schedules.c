/* Random schedules against two oracles. An enumeration of writers and readers gives each read's
 * true verdict, and a machine that runs the kernels thread by thread finds races and wrong values.
 *
 * PLAIT_SCHEDULE_FIRST and PLAIT_SCHEDULE_COUNT choose the seeds. A run of one seed prints it. */
#include "support/enumerate.h"
#include "support/machine.h"
#include "support/random_schedule.h"
#include "support/unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
enum { SEEDS = 200 };
#else
enum { SEEDS = 1500 };
#endif

typedef struct Tally {
    int schedules, failures;
    int barriers, overwrites, promotions; /* to show that the sample has them */
    int reads[VERDICT_GRID + 1];          /* by true verdict */
    int needless;                         /* need none, and were given a barrier */
    int too_wide;                         /* need a block's, and were given the grid's */
} Tally;

typedef struct Sample {
    Arena *arena;
    plait_graph *graph;
    Dice dice;
    Tally *tally;
    bool is_shown;
    Error error;
} Sample;

static void show(plait_graph *graph)
{
    for (plait_listing listing = PLAIT_LIST_TENSORS; listing <= PLAIT_LIST_PROGRAM; listing++) {
        char *text;
        plait_error error;
        plait_status status = plait_graph_print(graph, listing, &text, &error);
        puts(status == PLAIT_OK ? text : error.message);
        deallocate(&system_allocator, text);
    }
}

#define fail_sample(sample, ...) fail(&(sample)->error, ERR_CHECK_FAILED, __VA_ARGS__)

static Status check_run(Sample *s, const Trial *trial)
{
    const Lowered *lowered = &trial->lowered;
    const Truth *truths = enumerate_reads(s->arena, lowered, NULL);
    FOR_EACH (read, lowered->dependences)
        if (truths[read_at].is_unwritten ||
            (!read.crosses_launches && read.verdict < truths[read_at].verdict))
            return fail_sample(s, "%s reads %s %s", read.consumer->name, read.producer->name,
                               truths[read_at].is_unwritten ? "where it is not computed"
                                                            : "with too weak a verdict");
    const char *fault = machine_run(s->arena, lowered->launches, &trial->memory);
    if (fault || !trial_succeeded(trial))
        return fail_sample(s, "%s", fault ? fault : "the values are wrong");
    return OK;
}

static void count_verdicts(Sample *s, const Trial *trial)
{
    const Truth *truths = enumerate_reads(s->arena, &trial->lowered, trial->schedule);
    FOR_EACH (read, trial->lowered.dependences) {
        Truth truth = truths[read_at];
        /* Stages with different task loops are never one launch, and get no verdict. */
        if (!truth.reads || (read.verdict == VERDICT_GRID && read.parallel == PARALLEL_SERIAL))
            continue;
        s->tally->reads[truth.verdict]++;
        if (read.verdict <= truth.verdict)
            continue;
        ++*(truth.verdict == VERDICT_NONE ? &s->tally->needless : &s->tally->too_wide);
        if (s->is_shown)
            printf("%s needs less to read %s\n", read.consumer->name, read.producer->name);
    }
    FOR_EACH (launch, trial->lowered.launches) {
        s->tally->barriers += launch.barriers.count;
        FOR_EACH (reason, launch.barriers)
            s->tally->overwrites += strstr(reason, "overwrites") != NULL;
    }
    Manual *manual;
    assert_ok(graph_replay(s->graph->graph, s->arena, &manual), s->error);
    FOR_EACH (tensor, manual->tensors)
        s->tally->promotions += is_promoted(tensor);
    s->tally->schedules++;
}

static Status check_sample(void *context)
{
    Sample *s = context;
    Trial joined, cut;
    add_random_operations(s->arena, s->graph, &s->dice);
    add_random_schedule(s->arena, s->graph, &s->dice);
    while (trial_start(s->arena, s->graph, true, &joined, &s->error) != OK)
        assert_int_equal(plait_undo(s->graph, NULL), PLAIT_OK);
    TRY(check_run(s, &joined));
    count_verdicts(s, &joined);
    if (!target_is_gpu(joined.schedule->target))
        return OK;
    TRY(trial_start(s->arena, s->graph, false, &cut, &s->error));
    return cut.lowered.launches.count > 1 ? check_run(s, &cut) : OK;
}

static int64_t setting(const char *name, int64_t absent)
{
    const char *text = getenv(name);
    return text ? strtoll(text, NULL, 10) : absent;
}

static void verdicts_are_safe_and_seldom_needless(Arena *arena)
{
    int64_t first = setting("PLAIT_SCHEDULE_FIRST", 0),
            count = setting("PLAIT_SCHEDULE_COUNT", SEEDS);
    Tally tally = {0};
    for (int64_t seed = first; seed < first + count; seed++) {
        Sample s = {.arena = arena_child(arena),
                    .dice = {(uint64_t)seed},
                    .tally = &tally,
                    .is_shown = count == 1};
        Target target = seed % 8 ? small_gpu : plain_cpu;
        target.gpu.has_exchange = seed % 8 >= 6;
        s.graph = hand_graph(s.arena, &target);
        if (arena_guard(s.arena, &s.error, check_sample, &s) != OK) {
            printf("seed %" PRId64 ": %s\n", seed, s.error.message);
            tally.failures++;
        }
        if (s.is_shown)
            show(s.graph);
        hand_graph_close(s.graph);
        arena_destroy(s.arena);
    }
    const int *reads = tally.reads, all = reads[0] + reads[1] + reads[2];
    printf("%d schedules, with %d promotions and %d barriers, %d of them before an overwrite\n",
           tally.schedules, tally.promotions, tally.barriers, tally.overwrites);
    printf("reads that need no barrier %d, a block's %d, the grid's %d\n", reads[0], reads[1],
           reads[2]);
    printf("given one for none %d, the grid's for a block's %d\n", tally.needless, tally.too_wide);
    assert_int_equal(tally.failures, 0);
    if (count < 1000)
        return;
    assert_true(tally.promotions && tally.overwrites);
    assert_true(50 * tally.needless <= reads[VERDICT_NONE]);
    for (int verdict = 0; verdict <= VERDICT_GRID; verdict++)
        assert_true(5 * reads[verdict] >= all);
}

int main(void)
{
    const struct CMUnitTest tests[] = {arena_test(verdicts_are_safe_and_seldom_needless)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
