/* Compiling, running and releasing executables. */
#include "pjrt/options.h"
#include "pjrt/plugin.h"

typedef struct Compilation {
    Arena *arena;
    const PjrtClient *client;
    Recipe recipe;
    Bytes stored; /* the recipe, if it is yet to be decoded */
    PjrtExecutable *executable;
    Error error;
} Compilation;

static Status compile(void *context)
{
    Compilation *c = context;
    PjrtExecutable *executable = c->executable = NEW(c->arena, PjrtExecutable);
    executable->arena = c->arena;
    atomic_init(&executable->references, 1);
    atomic_init(&executable->is_deleted, false);
    executable->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    executable->client = c->client;
    String assignment;
    TRY(pjrt_read_options(c->arena, &c->recipe, &assignment, &c->error));
    if (assignment.length)
        executable->device_assignment =
            (List){COPY_ARRAY(c->arena, assignment.chars, assignment.length), assignment.length};
    TRY(pjrt_admit_compile(&c->error));
    TRY(executable_build(c->client->runtime, &c->recipe, &executable->runtime, &c->error));
    return pjrt_describe_executable(executable, &c->error);
}

/* Options that the caller gave take the place of the stored ones. */
static Status decode_and_compile(void *context)
{
    Compilation *c = context;
    Bytes given = c->recipe.pjrt_options;
    TRY(recipe_decode(c->arena, c->stored, &c->recipe, &c->error));
    if (given.size)
        c->recipe.pjrt_options = given;
    return compile(c);
}

static PjrtError *make_executable(Compilation *c, Status (*work)(void *), PjrtExecutable **made)
{
    c->arena = arena_create(client_allocator(c->client->runtime));
    if (!c->arena)
        return pjrt_fail(ERR_NO_MEMORY, "out of memory");
    if (arena_guard(c->arena, &c->error, work, c) != OK) {
        executable_release(c->executable ? c->executable->runtime : NULL);
        arena_destroy(c->arena);
        return pjrt_error_from(&c->error);
    }
    *made = c->executable;
    return NULL;
}

static Bytes bytes_of(String string)
{
    return (Bytes){string.chars, string.length};
}

PjrtError *pjrt_client_compile(ClientCompile *record)
{
    const ProgramRecord *program = record->program;
    if (!pjrt_string_is(program->format, "mlir"))
        return pjrt_fail(ERR_UNSUPPORTED, "Plait compiles the format mlir, not %.*s",
                         (int)program->format.length, program->format.chars);
    Compilation c = {.client = record->client,
                     .recipe = {.name = "<jax>",
                                .program = bytes_of(program->code),
                                .pjrt_options = bytes_of(record->options)}};
    return make_executable(&c, compile, &record->executable);
}

PjrtError *pjrt_executable_deserialize(Deserialize *record)
{
    Compilation c = {.client = record->client,
                     .recipe.pjrt_options = bytes_of(record->options),
                     .stored = bytes_of(record->bytes)};
    return make_executable(&c, decode_and_compile, &record->executable);
}

PjrtError *pjrt_executable_serialize(LentListQuery *record)
{
    const PjrtExecutable *executable = record->self;
    void *bytes;
    size_t size;
    Error error;
    if (recipe_encode(&system_allocator, executable_recipe(executable->runtime), &bytes, &size,
                      &error) != OK)
        return pjrt_error_from(&error);
    record->answer = (LentList){{bytes, size}, pjrt_heap_loan(bytes)};
    return NULL;
}

PjrtError *pjrt_execute(Execute *record)
{
    const PjrtExecutable *executable = record->executable;
    if (atomic_load_explicit(&executable->is_deleted, memory_order_relaxed))
        return pjrt_fail(ERR_INVALID, "the executable has been deleted");
    size_t count = executable->devices.count;
    PjrtDevice *const *devices = executable->devices.items;
    if (record->device_count != count ||
        (record->device && (count != 1 || record->device != *devices)))
        return pjrt_fail(ERR_INVALID, "the executable runs on its own %zu devices of this process",
                         count);
    if (!count)
        return NULL;
    DeviceRun runs[MOST_DEVICES];
    for (size_t at = 0; at < count; at++)
        runs[at] = (DeviceRun){.arguments = record->argument_count ? record->arguments[at] : NULL,
                               .results = record->results[at],
                               .done = record->done ? &record->done[at] : NULL};
    RunOptions options = {.argument_count = (int)record->argument_count,
                          .kept = record->options->kept.items,
                          .kept_count = (int)record->options->kept.count};
    Error error;
    if (executable_run(executable->runtime, runs, options, &error) != OK)
        return pjrt_error_from(&error);
    for (size_t result = 0; result < executable->results.layouts.count; result++)
        for (size_t at = 0; executable->results.kinds[result] != MEMORY_DEVICE && at < count; at++)
            buffer_set_label(runs[at].results[result], (int)executable->results.kinds[result]);
    return NULL;
}

PjrtError *pjrt_executable_retain(PointerQuery *record)
{
    PjrtExecutable *executable = record->answer = record->self;
    atomic_fetch_add(&executable->references, 1);
    return NULL;
}

PjrtError *pjrt_executable_release(Command *record)
{
    PjrtExecutable *executable = record->self;
    if (!executable || atomic_fetch_sub(&executable->references, 1) > 1)
        return NULL;
    deallocate(client_allocator(executable->client->runtime), executable->explanation);
    executable_release(executable->runtime);
    pthread_mutex_destroy(&executable->lock);
    arena_destroy(executable->arena);
    return NULL;
}

PjrtError *pjrt_executable_delete(Command *record)
{
    PjrtExecutable *executable = record->self;
    atomic_store(&executable->is_deleted, true);
    return NULL;
}

PjrtError *pjrt_executable_is_deleted(BoolQuery *record)
{
    const PjrtExecutable *executable = record->self;
    record->answer = atomic_load(&executable->is_deleted);
    return NULL;
}
