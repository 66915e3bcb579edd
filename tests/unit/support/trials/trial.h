/* Trying random programs against the reference evaluator. */
#ifndef PLAIT_TESTS_TRIAL_H
#define PLAIT_TESTS_TRIAL_H

#include "compile/compile.h"
#include "support/random_graph.h"

typedef struct Trial {
    RandomGraph *graph;
    Engine engine;
    bool is_sharded;
    /* Kernels are generated but not compiled, and the evaluator runs the simplified graph. */
    bool skips_kernels;
    /* Plants a fault, to test the fuzzer itself: the oracle has the first word, and the program
     * under test the second in its place. */
    const char *swapped_words[2];
} Trial;

typedef enum Outcome { OUTCOME_UNTRIED, OUTCOME_PASSED, OUTCOME_FAILED } Outcome;

typedef struct Verdict {
    Outcome outcome;
    int kernels;
    char reason[sizeof(Error)];
} Verdict;

#define TOO_SLOW "it did not finish in time"

/* trial.c */

/* What a seed stands for, where there are so many devices. */
Trial trial_for(Arena *arena, uint64_t seed, int device_count);
int trial_device_count(void); /* by PLAIT_DEVICES, or else as many CPUs as any seed wants */

/* The program that is under test. */
const char *trial_text(const Trial *trial);

/* The contents of an argument for one replica. */
void *trial_argument(Arena *arena, const Trial *trial, const Tensor *tensor, int replica);

/* Gives each untried verdict its outcome, under the guard of the graphs' arena. `*current` says
 * whose turn it is, or is -1, in case the process dies. */
void run_trials(const Trial *trials, Verdict *verdicts, int count, int *current);

/* compare.c */

/* Gives how an array differs from what is expected of it, or NULL. */
const char *array_difference(Arena *arena, const RandomGraph *graph, const Tensor *tensor,
                             int64_t count, const char *actual, const char *expected);

/* isolate.c */

/* As run_trials, but in child processes, so that a crash or a hang is one more failure. */
void run_isolated(const Trial *trials, Verdict *verdicts, int count);

/* Runs `work` in a child, and gives how that ended, as waitpid does. */
int status_of_child(void (*work)(void *context), void *context);

/* shrink.c */

/* Cuts the graph of a failing trial down to a part that still fails. */
void shrink(Trial *trial, Verdict *verdict);

/* Writes STEM.mlir and the first replica's arguments, STEM.00.npy and so on. */
void write_failure(const Trial *trial, const Verdict *verdict, const char *stem);

/* fences.c */

/* Whether the process has AddressSanitizer's run time, be it only preloaded. */
bool has_sanitizers(void);

/* PLAIT_CC, with the sanitizers if the process has them. */
const char *kernel_compiler(Arena *arena);

/* From now on, a CPU's launch of one of the program's kernels works on copies of its buffers, each
 * in an allocation of its exact size. So the sanitizer sees bounds that pooling would hide. */
struct Client;
void fence_launches(struct Client *client, const Program *program);

#endif
