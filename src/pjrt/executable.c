/* Compiling, running and releasing executables. */
#include "pjrt/options.h"
#include "pjrt/plugin.h"

#include <inttypes.h>

typedef struct Compilation {
    Arena *arena;
    const PjrtClient *client;
    Recipe recipe;
    Bytes stored; /* the recipe, if it is yet to be decoded */
    PjrtExecutable *executable;
    Error error;
} Compilation;

static Status place(PjrtExecutable *executable, const PjrtClient *client, Bytes options,
                    Error *error)
{
    Placement placement;
    TRY(pjrt_read_placement((String){options.data, options.size}, &placement, error));
    if (placement.replicas > 1 || placement.partitions > 1)
        return fail(error, ERR_UNSUPPORTED,
                    "Plait runs a program on one device, and this one spans several "
                    "(partitions: %" PRIu64 ", replicas: %" PRIu64 ")",
                    placement.partitions, placement.replicas);
    if (placement.first_device >= (uint64_t)client->device_count)
        return fail(error, ERR_INVALID, "there is no device %" PRIu64 " among Plait's %d",
                    placement.first_device, client->device_count);
    executable->device = client->devices[placement.first_device];
    String bytes = placement.device_assignment;
    if (bytes.length)
        executable->device_assignment =
            (List){COPY_ARRAY(executable->arena, bytes.chars, bytes.length), bytes.length};
    return OK;
}

static Signature describe(Arena *arena, const PjrtLayout **layouts, int count)
{
    const char **kinds = NEW_ARRAY(arena, const char *, count);
    size_t *lengths = NEW_ARRAY(arena, size_t, count);
    for (int i = 0; i < count; i++) {
        kinds[i] = MEMORY_KIND;
        lengths[i] = strlen(MEMORY_KIND);
    }
    return (Signature){{(size_t)count, kinds, lengths}, {(size_t)count, layouts}};
}

static void describe_program(PjrtExecutable *executable)
{
    Arena *arena = executable->arena;
    const Program *program = executable_program(executable->runtime);
    const PjrtLayout **layouts = NEW_ARRAY(arena, const PjrtLayout *, program->arguments.count);
    FOR_EACH (argument, program->arguments)
        layouts[argument_at] = pjrt_layout(argument.type.rank);
    executable->arguments = describe(arena, layouts, program->arguments.count);
    layouts = NEW_ARRAY(arena, const PjrtLayout *, program->results.count);
    FOR_EACH (result, program->results)
        layouts[result_at] = pjrt_layout(result.type.rank);
    executable->results = describe(arena, layouts, program->results.count);
}

static Status compile(void *context)
{
    Compilation *c = context;
    PjrtExecutable *executable = c->executable = NEW(c->arena, PjrtExecutable);
    executable->arena = c->arena;
    atomic_init(&executable->references, 1);
    atomic_init(&executable->is_deleted, false);
    executable->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    TRY(place(executable, c->client, c->recipe.pjrt_options, &c->error));
    c->recipe.devices = (DeviceList){&executable->device->id, 1};
    TRY(executable_build(c->client->runtime, &c->recipe, &executable->runtime, &c->error));
    describe_program(executable);
    return OK;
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
    if (record->device_count != 1 || (record->device && record->device != executable->device))
        return pjrt_fail(ERR_INVALID, "the executable runs on %s alone",
                         executable->device->short_name);
    const ExecuteOptions *options = record->options;
    DeviceRun run = {.arguments = record->argument_count ? record->arguments[0] : NULL,
                     .results = record->results[0],
                     .done = record->done};
    RunOptions run_options = {.argument_count = (int)record->argument_count,
                              .kept = options->kept.items,
                              .kept_count = (int)options->kept.count};
    Error error;
    return pjrt_outcome(executable_run(executable->runtime, &run, run_options, &error), &error);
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
    deallocate(client_allocator(executable->device->client->runtime), executable->explanation);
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
