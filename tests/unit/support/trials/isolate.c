/* Trials in child processes, which may crash, hang, or be stopped by a sanitizer. */
#include "support/trials/trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int status_of_child(void (*work)(void *context), void *context)
{
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        /* cmocka's handlers would carry on with the parent's tests. */
        static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS};
        for (int at = 0; at < COUNT_OF(signals); at++)
            signal(signals[at], SIG_DFL);
        setenv("CMOCKA_TEST_ABORT", "1", 1);

        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});

        work(context);
        exit(0);
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child ? status : -1;
}

/* In memory that parent and child share. */
typedef struct Batch {
    const Trial *trials;
    int count, current;
    Verdict verdicts[];
} Batch;

static Status run_guarded(void *context)
{
    Batch *batch = context;
    run_trials(batch->trials, batch->verdicts, batch->count, &batch->current);
    return OK;
}

static void run_batch(void *context)
{
    Error error;
    if (arena_guard(((Batch *)context)->trials->graph->arena, &error, run_guarded, context) == OK)
        return;
    fprintf(stderr, "%s\n", error.message);
    abort();
}

static void blame(Verdict *verdict, int status)
{
    verdict->outcome = OUTCOME_FAILED;
    if (WIFSIGNALED(status) && (WTERMSIG(status) == SIGPROF || WTERMSIG(status) == SIGALRM))
        snprintf(verdict->reason, sizeof verdict->reason, TOO_SLOW);
    else if (WIFSIGNALED(status))
        snprintf(verdict->reason, sizeof verdict->reason, "the process died: %s",
                 strsignal(WTERMSIG(status)));
    else
        snprintf(verdict->reason, sizeof verdict->reason, "the process ended with status %d",
                 WEXITSTATUS(status));
}

void run_isolated(const Trial *trials, Verdict *verdicts, int count)
{
    size_t size = sizeof(Batch) + (size_t)count * sizeof(Verdict);
    Batch *batch = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ENSURE(trials->graph->arena, batch != MAP_FAILED);
    batch->trials = trials;
    batch->count = count;
    int status;
    for (;;) {
        batch->current = -1;
        status = status_of_child(run_batch, batch);
        if (status == 0 || batch->current < 0)
            break;
        blame(&batch->verdicts[batch->current], status);
    }
    memcpy(verdicts, batch->verdicts, (size_t)count * sizeof(Verdict));
    munmap(batch, size);
    /* It was nobody's turn, as when a leak is reported. */
    for (int at = 0; status != 0 && at < count; at++) {
        if (count == 1)
            blame(verdicts, status);
        else
            run_isolated(&trials[at], &verdicts[at], 1);
    }
}
