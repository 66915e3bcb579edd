/* From a failing program to a small one, and to files. */
#include "read/npy.h"
#include "support/trials/trial.h"

#include <stdio.h>
#include <string.h>

enum { MOST_ATTEMPTS = 80, ATTEMPTS_PER_HANG = 8 };

typedef struct Shrinker {
    const Trial *trial;
    RandomGraph *graph;
    Verdict *verdict;
    int attempts_left;
} Shrinker;

static bool still_fails(Shrinker *shrinker)
{
    if (shrinker->attempts_left-- <= 0)
        return false;
    Verdict verdict;
    run_isolated(shrinker->trial, &verdict, 1);
    if (verdict.outcome == OUTCOME_FAILED)
        *shrinker->verdict = verdict;
    shrinker->attempts_left -= strcmp(verdict.reason, TOO_SLOW) == 0 ? ATTEMPTS_PER_HANG : 0;
    return verdict.outcome == OUTCOME_FAILED;
}

static bool try_outputs(Shrinker *shrinker, Tensors outputs)
{
    Tensors before = shrinker->graph->outputs;
    shrinker->graph->outputs = outputs;
    if (still_fails(shrinker))
        return true;
    shrinker->graph->outputs = before;
    return false;
}

static void drop_outputs(Shrinker *shrinker)
{
    RandomGraph *graph = shrinker->graph;
    for (int dropped = graph->outputs.count - 1; dropped >= 0; dropped--) {
        Tensors others = {0};
        for (int at = 0; at < graph->outputs.count; at++)
            if (at != dropped)
                vec_push(graph->arena, &others, graph->outputs.items[at]);
        if (others.count)
            try_outputs(shrinker, others);
    }
}

/* Makes the first tensor that is wrong by itself the only output. */
static void drop_tail(Shrinker *shrinker)
{
    Statements statements = random_program(shrinker->graph).statements;
    FOR_EACH (statement, statements) {
        Tensor **last = &vec_last(statement->results);
        if ((*last)->is_public && try_outputs(shrinker, (Tensors){last, 1, 1}))
            return;
    }
}

/* Puts arguments in the place of results, the latest first. */
static void drop_heads(Shrinker *shrinker)
{
    RandomProgram program = random_program(shrinker->graph);
    for (int at = program.statements.count - 1; at >= 0; at--) {
        Statement *statement = program.statements.items[at];
        if (!vec_last(statement->results)->is_public || !strstr(program.text, statement->text))
            continue;
        statement->is_cut = true;
        statement->is_cut = still_fails(shrinker);
        program.text = random_program(shrinker->graph).text;
    }
}

void shrink(Trial *trial, Verdict *verdict)
{
    Shrinker shrinker = {trial, trial->graph, verdict, MOST_ATTEMPTS};
    if (trial->is_sharded) {
        trial->is_sharded = false;
        trial->is_sharded = !still_fails(&shrinker);
    }
    drop_outputs(&shrinker);
    drop_tail(&shrinker);
    drop_heads(&shrinker);
}

static void write_file(const char *path, const Text *contents)
{
    FILE *file = fopen(path, "wb");
    bool is_whole = file && fwrite(contents->chars, 1, contents->length, file) == contents->length;
    if (!file || fclose(file) != 0 || !is_whole)
        perror(path);
}

void write_failure(const Trial *trial, const Verdict *verdict, const char *stem)
{
    static const char *const engines[] = {
        [ENGINE_AUTO] = "auto", [ENGINE_COMPILED] = "compiled", [ENGINE_REFERENCE] = "reference"};
    Arena *arena = trial->graph->arena;
    Text text = {.arena = arena};
    text_printf(&text, "// With PLAIT_ENGINE=%s, %.*s\n%s", engines[trial->engine],
                (int)strcspn(verdict->reason, "\n"), verdict->reason, trial_text(trial));
    write_file(arena_printf(arena, "%s.mlir", stem), &text);
    Tensors arguments = random_program(trial->graph).arguments;
    FOR_EACH (tensor, arguments) {
        Text file = {.arena = arena};
        write_npy(&file, (HostArray){tensor->type, trial_argument(arena, trial, tensor, 0)});
        write_file(arena_printf(arena, "%s.%02d.npy", stem, tensor_at), &file);
    }
}
