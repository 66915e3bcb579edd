/* Random programs give what the reference evaluator gives.
 *
 * PLAIT_RANDOM_FIRST and PLAIT_RANDOM_COUNT choose the seeds. A program that fails is shrunk, and
 * written with its arguments as TMPDIR/plait-seed-<seed>.*, ready for `plait run`. */
#include "base/arith.h"
#include "support/trials/trial.h"
#include "support/unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCH = 50, DEFAULT_COUNT = 200, SANITIZED_COUNT = 30 };

typedef struct Tally {
    int64_t programs, with_kernels, kernels, sharded, replicated, failures;
} Tally;

static void report_failure(Trial *trial, Verdict *verdict, uint64_t seed)
{
    const char *folder = getenv("TMPDIR");
    const char *stem =
        arena_printf(trial->graph->arena, "%s/plait-seed-%" PRIu64, folder ? folder : "/tmp", seed);
    shrink(trial, verdict);
    write_failure(trial, verdict, stem);
    printf("FAIL %s.mlir: %s\n", stem, verdict->reason);
}

static void try_batch(Arena *arena, uint64_t first, int count, Tally *tally)
{
    Trial trials[BATCH];
    Verdict verdicts[BATCH];
    for (int at = 0; at < count; at++) {
        trials[at] = trial_for(arena, first + (uint64_t)at, trial_device_count());
        trials[at].skips_kernels = !random_setting("PLAIT_RANDOM_KERNELS", 1);
    }
    run_isolated(trials, verdicts, count);
    for (int at = 0; at < count; at++) {
        tally->programs++;
        tally->with_kernels += verdicts[at].kernels > 0;
        tally->kernels += verdicts[at].kernels;
        tally->sharded += trials[at].is_sharded;
        tally->replicated += trials[at].graph->replicas > 1;
        tally->failures += verdicts[at].outcome != OUTCOME_PASSED;
        if (verdicts[at].outcome != OUTCOME_PASSED)
            report_failure(&trials[at], &verdicts[at], first + (uint64_t)at);
    }
}

static void engines_agree(Arena *arena)
{
    uint64_t first = random_setting("PLAIT_RANDOM_FIRST", 1);
    int64_t count = (int64_t)random_setting("PLAIT_RANDOM_COUNT",
                                            has_sanitizers() ? SANITIZED_COUNT : DEFAULT_COUNT);
    Tally tally = {0};
    while (tally.programs < count) {
        Arena *scratch = arena_child(arena);
        try_batch(scratch, first + (uint64_t)tally.programs,
                  (int)min_i64(count - tally.programs, BATCH), &tally);
        arena_destroy(scratch);
        /* A long run that is stopped can go on from here. */
        printf("seeds %" PRIu64 " to %" PRIu64 ": %" PRId64 " failed; %" PRId64
               " had kernels, %" PRId64 " in all; %" PRId64 " were sharded and %" PRId64
               " replicated\n",
               first, first + (uint64_t)tally.programs - 1, tally.failures, tally.with_kernels,
               tally.kernels, tally.sharded, tally.replicated);
    }
    assert_true(tally.programs > 0);
    assert_int_equal(tally.failures, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {arena_test(engines_agree)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
