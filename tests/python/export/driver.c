/* Runs an exported model named `model`, with its arguments from the standard input and its results
 * to the standard output. Its weights file, if it has one, is the only word of the command.
 *
 * It is as awkward a caller as the header allows: each array ends at a page that cannot be touched,
 * arguments are read-only, memory starts dirty, and the thread rounds upward. It runs the model
 * alone, then with tasks dealt backwards to three threads and each result in the place of the
 * argument that it may replace. Both runs must give the same bits. */
#define _DEFAULT_SOURCE
#include "model.h"

#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { THREADS = 3 };

static void require(int condition, const char *complaint)
{
    if (!condition) {
        fprintf(stderr, "%s\n", complaint);
        exit(1);
    }
}

/* Filled from `file`, and then read-only, unless that is NULL. */
static void *fenced(size_t bytes, FILE *file)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), inside = (bytes + page - 1) / page * page;
    char *start = mmap(NULL, inside + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(start != MAP_FAILED && mprotect(start + page, inside, PROT_READ | PROT_WRITE) == 0,
            "out of memory");
    char *memory = memset(start + page + inside - bytes, 0xa5, bytes);
    if (file) {
        require(fread(memory, 1, bytes, file) == bytes, "an input is too short");
        mprotect(start + page, inside, PROT_READ);
    }
    return memory;
}

/* fegetround may look at a register that kernels do not use. */
static float third_of(volatile float number)
{
    volatile float three = 3, third = number / three;
    return third;
}

static void backwards(void *user, int64_t count, int width, plait_model_tasks *tasks, void *job)
{
    (void)user;
    require(width >= 2 && width <= THREADS && width <= count, "the width is out of range");
    fenv_t before;
    fegetenv(&before);
    fesetround(FE_DOWNWARD);
    for (int64_t end = count; end > 0; end -= 2)
        tasks(job, (int)(end % THREADS), end > 2 ? end - 2 : 0, end);
    require(third_of(1) == 0x1.555554p-2f, "the tasks changed the rounding mode");
    fesetenv(&before);
}

static void run(plait_model_context context, const void **arguments, void **results)
{
    context.workspace_bytes = MODEL_WORKSPACE_BYTES(context.parallel_for ? THREADS : 1);
    context.workspace = fenced(context.workspace_bytes + 1, NULL);
    fesetround(FE_UPWARD);
    plait_model_status status = model_run(&context, arguments, results);
    require(status == PLAIT_MODEL_OK, plait_model_status_text(status));
    require(-third_of(-1) == 0x1.555554p-2f, "the run changed the rounding mode");
}

int main(int count, char **words)
{
    const plait_model_signature *model = &model_signature;
    plait_model_context context = {.weights_bytes = MODEL_WEIGHTS_BYTES};
    if (model->weights_bytes) {
        FILE *file = count > 1 ? fopen(words[1], "rb") : NULL;
        require(file != NULL, "cannot read the weights");
        context.weights = fenced(MODEL_WEIGHTS_BYTES, file);
    }
    plait_model_status status = model_check_weights(context.weights, context.weights_bytes);
    require(status == PLAIT_MODEL_OK, plait_model_status_text(status));

    static const void *arguments[MODEL_ARGUMENT_COUNT + 1];
    static void *results[MODEL_RESULT_COUNT + 1], *again[MODEL_RESULT_COUNT + 1];
    for (int at = 0; at < model->argument_count; at++)
        arguments[at] = fenced(model->arguments[at].bytes, stdin);
    for (int at = 0; at < model->result_count; at++)
        results[at] = fenced(model->results[at].bytes, NULL);
    run(context, arguments, results);

    for (int at = 0; at < model->result_count; at++) {
        const plait_model_array *result = &model->results[at];
        again[at] = fenced(result->bytes, NULL);
        if (result->replaces >= 0)
            arguments[result->replaces] =
                memcpy(again[at], arguments[result->replaces], result->bytes);
    }
    context.threads = THREADS;
    context.parallel_for = backwards;
    run(context, arguments, again);
    for (int at = 0; at < model->result_count; at++) {
        size_t bytes = model->results[at].bytes;
        require(memcmp(results[at], again[at], bytes) == 0, "the two runs differ");
        require(fwrite(results[at], 1, bytes, stdout) == bytes, "cannot write a result");
    }
    return 0;
}
