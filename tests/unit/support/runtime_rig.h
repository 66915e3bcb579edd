/* What the tests of the runtime share: a watched allocator, a scratch folder, and programs whose
 * kernels are written by hand. */
#ifndef PLAIT_TESTS_RUNTIME_RIG_H
#define PLAIT_TESTS_RUNTIME_RIG_H

#include "runtime/executable.h"
#include "support/unit.h"

#include <stdatomic.h>

/* Counts what it hands out, and fails the request numbered `fail_at`, from 1. */
typedef struct WatchedAllocator {
    Allocator allocator;
    atomic_long requests, live, fail_at;
} WatchedAllocator;

void watch_allocator(WatchedAllocator *watched);

/* A new empty folder, and the removal of one with all that it holds. */
const char *scratch_folder(Arena *arena);
void remove_tree(const char *folder);

/* Fails the test unless the call fails with this status and a message that holds `words`. */
#define assert_refused(call, error, expected, words)                                               \
    check_refusal((call), &(error), (expected), (words))
void check_refusal(Status status, const Error *error, Status expected, const char *words);

/* A client with two threads for each device unless the options say otherwise. */
Client *open_client(ClientOptions options);

/* An empty program in an arena of its own, which these functions add to. */
Program *sketch_program(const Client *client);

/* Each gives the number of a new slot of `count` 32-bit integers. */
int sketch_argument(Program *program, int64_t count, bool is_donated);
int sketch_result(Program *program, int64_t count);
int sketch_temporary(Program *program, int64_t count);
int sketch_splat(Program *program, int64_t count, int32_t value);

/* A result that is left in the memory of a donated argument. */
void sketch_alias(Program *program, int argument);

/* Gives the number of a kernel with this C body, in which `a[k]` is an int * to the k-th slot, and
 * `task` and `scratch` are as the launch gives them. */
int sketch_kernel(Program *program, const char *body, int64_t task_count);

/* Appends a step. Its bodies are there to be filled, until `steps` next grows. */
Step *sketch_step(Program *program, Steps *steps, StepKind kind, const int *slots, int slot_count,
                  int body_count);
#define SLOTS(...) (const int[]){__VA_ARGS__}, COUNT_OF(((const int[]){__VA_ARGS__}))
#define sketch_launch(program, steps, number, ...)                                                 \
    (sketch_step((program), (steps), STEP_LAUNCH, SLOTS(__VA_ARGS__), 0)->kernel = (number))

/* Adds one to its argument, of `count` integers, in place if that is donated. */
Program *sketch_increment(const Client *client, int64_t count, bool is_donated);

/* Loops for ever, and has one result. */
Program *sketch_endless(const Client *client);

/* These fail the test if anything goes wrong. */
Executable *load_sketch(Client *client, const Program *program);
Buffer *upload_ints(Client *client, int device, const int32_t *values, int64_t count);
Buffer *run_for_result(Executable *executable, Buffer *const *arguments, int count);
void assert_ints(Buffer *buffer, const int32_t *expected, int64_t count);
#define INTS(...) (const int32_t[]){__VA_ARGS__}, COUNT_OF(((const int32_t[]){__VA_ARGS__}))

Status wait_for_buffer(Buffer *buffer, Error *error);

#endif
