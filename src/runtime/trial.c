/* Timing two matmul algorithms against each other. */
#include "backend/host.h"
#include "base/arith.h"
#include "runtime/tune.h"

#include <string.h>

enum {
    LEAST_ROUNDS = 5,
    RACE_NANOSECONDS = 30000000,
    /* Less than this is noise, and is not worth leaving the plan that the rules chose. */
    WINNING_PERCENT = 97,
    MOST_PITCH_RATIO = 16,
};

/* Writes the operand as a slice of argument `side`, and gives the types of both. */
static void write_operand(Text *text, const MatmulDescriptor *d, int side, Type *whole,
                          Type *sliced)
{
    const MatmulOperand *operand = side ? &d->right : &d->left;
    int64_t dims[] = {d->batch, d->depth, d->depth};
    dims[operand->order == ORDER_ACROSS ? 2 : 1] = side ? d->columns : d->rows;
    *sliced = type_tensor(text->arena, operand->element, 3, dims);
    text_printf(text, "%%s%d = stablehlo.slice %%x%d [0:%lld, 0:%lld, 0:%lld] : ", side, side,
                (long long)dims[0], (long long)dims[1], (long long)dims[2]);
    dims[2] = clamp_i64(operand->pitch, dims[2], MOST_PITCH_RATIO * dims[2]);
    *whole = type_tensor(text->arena, operand->element, 3, dims);
    const char *from = type_string(text->arena, *sliced);
    text_printf(text, "(%s) -> %s\n", type_string(text->arena, *whole), from);
    *sliced = type_with_element(*sliced, d->accumulator);
    text_printf(text, "%%y%d = stablehlo.convert %%s%d : (%s) -> %s\n", side, side, from,
                type_string(text->arena, *sliced));
}

Status trial_begin(Trial *trial, Arena *arena, const MatmulDescriptor *d, Error *error)
{
    Text body = {.arena = arena};
    Type whole[2], factors[2];
    for (int side = 0; side < 2; side++)
        write_operand(&body, d, side, &whole[side], &factors[side]);
    const char *result = type_string(
        arena, type_tensor(arena, d->accumulator, 3, (int64_t[]){d->batch, d->rows, d->columns}));
    trial->program = arena_printf(
        arena,
        "func.func @main(%%x0: %s, %%x1: %s) -> %s {\n%s"
        "%%p = stablehlo.dot_general %%y0, %%y1, batching_dims = [0] x [0], "
        "contracting_dims = [%d] x [%d] : (%s, %s) -> %s\nreturn %%p : %s\n}\n",
        type_string(arena, whole[0]), type_string(arena, whole[1]), result, text_string(&body),
        d->left.order == ORDER_ACROSS ? 1 : 2, d->right.order == ORDER_ACROSS ? 1 : 2,
        type_string(arena, factors[0]), type_string(arena, factors[1]), result, result);
    for (int side = 0; side < 2; side++)
        TRY(buffer_upload(trial->executor->client, trial->executor->index, whole[side],
                          &(uint64_t){0}, (int64_t[3]){0}, &trial->operands[side], error));
    return OK;
}

void trial_end(Trial *trial)
{
    buffer_destroy(trial->operands[0]);
    buffer_destroy(trial->operands[1]);
}

typedef struct Runner {
    MatmulCache *plans; /* which all take one algorithm */
    Executable *executable;
    int64_t least_nanoseconds;
} Runner;

static Status enter(const Trial *trial, const MatmulAlgorithm *algorithm, Runner *runner,
                    Error *error)
{
    Client *client = trial->executor->client;
    MatmulContext context = *trial->context;
    context.pinned = algorithm;
    TRY(matmul_cache_create(&client->allocator, &context, 1, &runner->plans, error));
    CompileOptions options = {.allocator = &client->allocator,
                              .target = context.target,
                              .matmuls = runner->plans,
                              .engine = ENGINE_COMPILED};
    Recipe recipe = {.name = "a matmul trial",
                     .program = {trial->program, strlen(trial->program)},
                     .devices = {&trial->executor->index, 1}};
    return executable_build_with(client, &recipe, options, trial->cancellation, &runner->executable,
                                 error);
}

static Status time_run(const Trial *trial, Runner *runner, Error *error)
{
    int64_t start = host_nanoseconds();
    Buffer *result;
    Event *done;
    TRY(executable_run(runner->executable, &(DeviceRun){trial->operands, &result, &done},
                       (RunOptions){.argument_count = 2}, error));
    Status status = event_wait(done, error);
    runner->least_nanoseconds = min_i64(runner->least_nanoseconds, host_nanoseconds() - start);
    event_release(done);
    buffer_destroy(result);
    return status;
}

/* The two alternate, so that they meet the same disturbances. */
static Status run_race(const Trial *trial, Runner *runners, Error *error)
{
    int64_t deadline = host_nanoseconds() + RACE_NANOSECONDS;
    for (int round = 0; round < LEAST_ROUNDS || host_nanoseconds() < deadline; round++) {
        TRY(time_run(trial, &runners[0], error));
        TRY(time_run(trial, &runners[1], error));
        if (round && runners[1].least_nanoseconds > 2 * runners[0].least_nanoseconds)
            break;
    }
    return OK;
}

Status trial_race(const Trial *trial, const MatmulAlgorithm *holder,
                  const MatmulAlgorithm *challenger, bool *wins, Error *error)
{
    Runner runners[2] = {{.least_nanoseconds = INT64_MAX / 100},
                         {.least_nanoseconds = INT64_MAX / 100}};
    Status status = enter(trial, holder, &runners[0], error);
    if (status == OK)
        status = enter(trial, challenger, &runners[1], error);
    if (status == OK)
        status = run_race(trial, runners, error);
    *wins = 100 * runners[1].least_nanoseconds < WINNING_PERCENT * runners[0].least_nanoseconds;
    for (int at = 0; at < 2; at++) {
        executable_release(runners[at].executable);
        matmul_cache_destroy(runners[at].plans);
    }
    return status;
}
