#include "support/runtime_rig.h"

#include "base/arith.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *watched_allocate(void *user, size_t size, size_t alignment)
{
    WatchedAllocator *watched = user;
    if (++watched->requests == watched->fail_at)
        return NULL;
    void *memory = allocate_aligned(&system_allocator, size, alignment);
    watched->live += memory != NULL;
    return memory;
}

static void watched_release(void *user, void *memory)
{
    ((WatchedAllocator *)user)->live--;
    deallocate(&system_allocator, memory);
}

void watch_allocator(WatchedAllocator *watched)
{
    *watched = (WatchedAllocator){.allocator = {watched_allocate, watched_release, watched}};
}

const char *scratch_folder(Arena *arena)
{
    const char *folder = mkdtemp(arena_printf(arena, "/tmp/plait test-XXXXXX"));
    assert_non_null(folder);
    return folder;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk)
{
    (void)facts, (void)kind, (void)walk;
    return remove(path);
}

void remove_tree(const char *folder)
{
    assert_int_equal(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

void check_refusal(Status status, const Error *error, Status expected, const char *words)
{
    if (status != expected || !strstr(error->message, words))
        fail_msg("expected status %d and '%s', got %d: %s", expected, words, status,
                 status == OK ? "" : error->message);
}

Client *open_client(ClientOptions options)
{
    options.threads = options.threads ? options.threads : options.devices ? 4 : 2;
    options.devices = options.devices ? options.devices : "cpu";
    Client *client;
    Error error;
    assert_ok(client_create(&options, &client, &error), error);
    return client;
}

/* Sketches use the system's allocator, which does not fail here, and so need no guard. */
Program *sketch_program(const Client *client)
{
    Arena *arena = arena_create(&system_allocator);
    Program *program = NEW(arena, Program);
    program->module = module_create(arena, "sketch");
    program->target = client_compile_options(client)->target;
    return program;
}

static Type ints_type(const Program *program, int64_t count)
{
    return type_tensor(program->module->arena, ELEMENT_I32, 1, &count);
}

static int add_slot(Program *program, Slot slot, int64_t count)
{
    slot.bytes = count * 4;
    vec_push(program->module->arena, &program->slots, slot);
    return program->slots.count - 1;
}

int sketch_argument(Program *program, int64_t count, bool is_donated)
{
    vec_push(program->module->arena, &program->arguments,
             (ProgramArgument){.type = ints_type(program, count), .is_donated = is_donated});
    return add_slot(program, (Slot){.kind = SLOT_ARGUMENT, .index = program->arguments.count - 1},
                    count);
}

int sketch_result(Program *program, int64_t count)
{
    vec_push(program->module->arena, &program->results,
             (ProgramResult){.type = ints_type(program, count), .argument = -1});
    return add_slot(program, (Slot){.kind = SLOT_RESULT, .index = program->results.count - 1},
                    count);
}

void sketch_alias(Program *program, int argument)
{
    vec_push(
        program->module->arena, &program->results,
        (ProgramResult){.type = program->arguments.items[argument].type, .argument = argument});
}

int sketch_temporary(Program *program, int64_t count)
{
    Slot slot = {.kind = SLOT_TEMPORARY, .offset = program->temporary_bytes};
    program->temporary_bytes += round_up(count * 4, BUFFER_ALIGNMENT);
    return add_slot(program, slot, count);
}

int sketch_splat(Program *program, int64_t count, int32_t value)
{
    Literal literal = {ints_type(program, count), true,
                       COPY_ARRAY(program->module->arena, &value, 1)};
    return add_slot(program, (Slot){.kind = SLOT_CONSTANT, .literal = literal}, count);
}

int sketch_kernel(Program *program, const char *body, int64_t task_count)
{
    Arena *arena = program->module->arena;
    KernelSource source = {.digest = digest_bytes(body, strlen(body))};
    source.symbol = arena_printf(arena, "sketch_%s", source.digest.hex);
    source.code = arena_printf(arena,
                               "void %s(void *const *arguments, void *scratch, long task)\n"
                               "{ int *const *a = (int *const *)arguments; %s }\n",
                               source.symbol, body);
    vec_push(arena, &program->kernels,
             (ProgramKernel){.source = source,
                             .task_count = task_count,
                             .work = 100 * task_count,
                             .scheduler = "by hand"});
    return program->kernels.count - 1;
}

Step *sketch_step(Program *program, Steps *steps, StepKind kind, const int *slots, int slot_count,
                  int body_count)
{
    Arena *arena = program->module->arena;
    Step step = {.kind = kind};
    for (int at = 0; at < slot_count; at++)
        vec_push(arena, &step.slots, slots[at]);
    for (int at = 0; at < body_count; at++)
        vec_push(arena, &step.bodies, (Steps){0});
    vec_push(arena, steps, step);
    return &vec_last(*steps);
}

Program *sketch_increment(const Client *client, int64_t count, bool is_donated)
{
    Program *program = sketch_program(client);
    int input = sketch_argument(program, count, is_donated);
    int output = is_donated ? input : sketch_result(program, count);
    if (is_donated)
        sketch_alias(program, 0);
    int kernel = sketch_kernel(program, "a[1][task] = a[0][task] + 1;", count);
    sketch_launch(program, &program->steps, kernel, input, output);
    return program;
}

Program *sketch_endless(const Client *client)
{
    Program *program = sketch_program(client);
    sketch_result(program, 3);
    int always = sketch_splat(program, 1, 1);
    sketch_step(program, &program->steps, STEP_WHILE, &always, 1, 2);
    return program;
}

Executable *load_sketch(Client *client, const Program *program)
{
    Executable *executable;
    Error error;
    assert_ok(executable_load(client, program, (Digest){{0}}, (DeviceList){0}, &executable, &error),
              error);
    return executable;
}

Buffer *upload_ints(Client *client, int device, const int32_t *values, int64_t count)
{
    Type type = {.element = ELEMENT_I32, .rank = 1, .dims = &count};
    Buffer *buffer;
    Error error;
    assert_ok(buffer_upload(client, device, type, values, NULL, &buffer, &error), error);
    return buffer;
}

Buffer *run_for_result(Executable *executable, Buffer *const *arguments, int count)
{
    Buffer *result;
    Error error;
    assert_ok(executable_run(executable, &(DeviceRun){arguments, &result, NULL},
                             (RunOptions){.argument_count = count}, &error),
              error);
    return result;
}

void assert_ints(Buffer *buffer, const int32_t *expected, int64_t count)
{
    size_t size = (size_t)count * sizeof *expected;
    assert_int_equal(type_bytes(buffer_type(buffer)), size);
    void *found = allocate_zeroed(&system_allocator, 1, size);
    Event *done;
    Error error;
    assert_ok(buffer_download(buffer, found, &done, &error), error);
    assert_ok(event_wait(done, &error), error);
    event_release(done);
    assert_memory_equal(found, expected, size);
    deallocate(&system_allocator, found);
}

Status wait_for_buffer(Buffer *buffer, Error *error)
{
    Event *ready = buffer_ready_event(buffer);
    Status status = event_wait(ready, error);
    event_release(ready);
    return status;
}
