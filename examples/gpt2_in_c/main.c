/* Greedy generation with the GPT-2 that export.py writes. It needs no Python and no Plait.
 *
 *     generate COUNT TOKEN...
 *
 * Run it in the folder of gpt2.weights. It prints the text, the new tokens, and its speed. */
#define _DEFAULT_SOURCE
#include "gpt2.h"

#include "pool.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { VOCABULARY = 50257, TOKEN_BYTES = 256, HUGE_PAGE = 2 << 20 };

static void require(int condition, const char *complaint)
{
    if (!condition) {
        fprintf(stderr, "generate: %s\n", complaint);
        exit(1);
    }
}

/* Zeroed, and in huge pages if it is large: each token reads every weight. */
static void *allocate(size_t bytes)
{
    void *memory = NULL;
    require(posix_memalign(&memory, bytes < HUGE_PAGE ? 64 : HUGE_PAGE, bytes) == 0, "no memory");
#ifdef MADV_HUGEPAGE
    if (bytes >= HUGE_PAGE)
        madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return memset(memory, 0, bytes);
}

static void *load(const char *path, size_t bytes)
{
    void *contents = allocate(bytes);
    FILE *file = fopen(path, "rb");
    if (!file || fread(contents, 1, bytes, file) != bytes) {
        fprintf(stderr, "generate: cannot read all of %s\n", path);
        exit(1);
    }
    fclose(file);
    return contents;
}

static int number_below(long limit, const char *word, const char *complaint)
{
    char *end;
    long number = strtol(word, &end, 10);
    require(*word && !*end && number >= 0 && number < limit, complaint);
    return (int)number;
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int word_count, char **words)
{
    require(word_count > 2, "give the count of tokens to generate, and then the prompt's tokens");
    int prompt = word_count - 2;
    long room = (long)gpt2_signature.arguments[GPT2_IN_CACHES_0_0].dims[1] - prompt;
    int count = number_below(room + 1, words[1], "the caches have no room for so many tokens");
    int32_t *tokens = allocate((size_t)(prompt + count) * sizeof *tokens);
    for (int at = 0; at < prompt; at++)
        tokens[at] = number_below(VOCABULARY, words[2 + at], "there is no such token");

    /* Each result replaces an argument, so the caches and the position are updated in place. */
    const void *arguments[GPT2_ARGUMENT_COUNT];
    void *results[GPT2_RESULT_COUNT];
    for (int at = 0; at < GPT2_RESULT_COUNT; at++) {
        const plait_model_array *result = &gpt2_signature.results[at];
        arguments[result->replaces] = results[at] = allocate(result->bytes);
    }
    int32_t *token = results[GPT2_OUT_TOKEN];

    static Pool pool;
    plait_model_context context = {.weights = load("gpt2.weights", GPT2_WEIGHTS_BYTES),
                                   .weights_bytes = GPT2_WEIGHTS_BYTES,
                                   .parallel_for = pool_for,
                                   .user = &pool};
    plait_model_status status = gpt2_check_weights(context.weights, context.weights_bytes);
    context.threads = pool_start(&pool, (int)sysconf(_SC_NPROCESSORS_ONLN));
    context.workspace_bytes = GPT2_WORKSPACE_BYTES(context.threads);
    context.workspace = allocate(context.workspace_bytes);

    double start = seconds();
    for (int at = 0; at + 1 < prompt + count && status == PLAIT_MODEL_OK; at++) {
        *token = tokens[at];
        status = gpt2_run(&context, arguments, results);
        if (at + 1 >= prompt)
            tokens[at + 1] = *token;
    }
    double elapsed = seconds() - start;
    pool_stop(&pool);
    require(status == PLAIT_MODEL_OK, plait_model_status_text(status));

    const char *spellings = load("gpt2.tokens", (size_t)VOCABULARY * TOKEN_BYTES);
    for (int at = 0; at < prompt + count; at++)
        printf("%.*s", TOKEN_BYTES, spellings + (size_t)tokens[at] * TOKEN_BYTES);
    printf("\n");
    for (int at = prompt; at < prompt + count; at++)
        printf("%d ", tokens[at]);
    printf("\n%.1f tokens per second\n", (prompt + count - 1) / elapsed);
    return 0;
}
