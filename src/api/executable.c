/* plait.h: compiling, running and explaining. */
#include "api/handles.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* What the options say takes the place of what the recipe does. */
static Status build(Client *client, Recipe recipe, const plait_compile_options *given,
                    Executable **executable, Error *error)
{
    plait_compile_options options;
    TRY(api_read_options(given, &options, sizeof options, error));
    if (options.device_count > MOST_DEVICES || (options.device_count && !options.devices))
        return fail(error, ERR_INVALID, "the options do not list %zu devices",
                    options.device_count);
    if (options.name)
        recipe.name = options.name;
    if (options.device_count)
        recipe.devices = (DeviceList){options.devices, (int)options.device_count};
    return executable_build(client, &recipe, executable, error);
}

plait_status plait_compile(plait_client *client, const void *program, size_t size,
                           const plait_compile_options *options, plait_executable **executable,
                           plait_error *error)
{
    REQUIRE(client);
    REQUIRE(program);
    REQUIRE(executable);
    Executable *made = NULL;
    Error cause;
    Recipe recipe = {.name = "program", .program = {program, size}};
    Status status = build((Client *)client, recipe, options, &made, &cause);
    *executable = (plait_executable *)made;
    return api_finish(status, &cause, error);
}

typedef struct Contents {
    char *bytes;
    size_t size, capacity;
} Contents;

static bool reserve(const Allocator *allocator, Contents *contents, size_t capacity)
{
    char *larger = allocate_aligned(allocator, capacity, sizeof(int64_t));
    if (!larger)
        return false;
    if (contents->size)
        memcpy(larger, contents->bytes, contents->size);
    deallocate(allocator, contents->bytes);
    *contents = (Contents){larger, contents->size, capacity};
    return true;
}

/* The file may be a pipe, so its size is only a first guess. */
static Status read_to_end(const Allocator *allocator, int file, const char *path,
                          Contents *contents, Error *error)
{
    struct stat facts;
    size_t guess = (fstat(file, &facts) == 0 ? (size_t)facts.st_size : 0) + 4096;
    for (;;) {
        if (contents->size == contents->capacity &&
            !reserve(allocator, contents, contents->size ? 2 * contents->size : guess))
            return fail(error, ERR_NO_MEMORY, "out of memory reading %s", path);
        ssize_t count =
            read(file, contents->bytes + contents->size, contents->capacity - contents->size);
        if (count == 0)
            return OK;
        if (count < 0 && errno != EINTR)
            return fail(error, ERR_INVALID, "cannot read %s: %s", path, strerror(errno));
        contents->size += count < 0 ? 0 : (size_t)count;
    }
}

plait_status plait_compile_file(plait_client *client, const char *path,
                                const plait_compile_options *options, plait_executable **executable,
                                plait_error *error)
{
    REQUIRE(client);
    REQUIRE(path);
    REQUIRE(executable);
    *executable = NULL;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return refuse(error, "cannot open %s: %s", path, strerror(errno));
    const Allocator *allocator = client_allocator((Client *)client);
    Contents contents = {0};
    Executable *made = NULL;
    Error cause;
    Status status = read_to_end(allocator, file, path, &contents, &cause);
    close(file);
    Recipe recipe = {.name = path, .program = {contents.bytes, contents.size}};
    if (status == OK)
        status = build((Client *)client, recipe, options, &made, &cause);
    deallocate(allocator, contents.bytes);
    *executable = (plait_executable *)made;
    return api_finish(status, &cause, error);
}

plait_status plait_executable_save(const plait_executable *executable, void **bytes, size_t *size,
                                   plait_error *error)
{
    REQUIRE(executable);
    REQUIRE(bytes);
    REQUIRE(size);
    *bytes = NULL;
    const Executable *self = (const Executable *)executable;
    Error cause;
    Status status = recipe_encode(client_allocator(executable_client(self)),
                                  executable_recipe(self), bytes, size, &cause);
    return api_finish(status, &cause, error);
}

typedef struct Restoring {
    Arena *arena;
    Client *client;
    Bytes stored;
    const plait_compile_options *options;
    Executable *made;
    Error error;
} Restoring;

static Status restore(void *context)
{
    Restoring *r = context;
    Recipe recipe;
    TRY(recipe_decode(r->arena, r->stored, &recipe, &r->error));
    return build(r->client, recipe, r->options, &r->made, &r->error);
}

plait_status plait_executable_load(plait_client *client, const void *bytes, size_t size,
                                   const plait_compile_options *options,
                                   plait_executable **executable, plait_error *error)
{
    REQUIRE(client);
    REQUIRE(bytes);
    REQUIRE(executable);
    Restoring r = {.client = (Client *)client, .stored = {bytes, size}, .options = options};
    r.arena = arena_create(client_allocator(r.client));
    Status status = r.arena ? arena_guard(r.arena, &r.error, restore, &r)
                            : fail(&r.error, ERR_NO_MEMORY, "out of memory loading an executable");
    arena_destroy(r.arena);
    *executable = (plait_executable *)r.made;
    return api_finish(status, &r.error, error);
}

void plait_executable_destroy(plait_executable *executable)
{
    executable_release((Executable *)executable);
}

static const Program *program_of(const plait_executable *executable)
{
    return executable_program((const Executable *)executable);
}

int plait_argument_count(const plait_executable *executable)
{
    return program_of(executable)->arguments.count;
}

int plait_result_count(const plait_executable *executable)
{
    return program_of(executable)->results.count;
}

plait_type plait_argument_type(const plait_executable *executable, int index)
{
    bool exists = index >= 0 && index < plait_argument_count(executable);
    return exists ? api_type(program_of(executable)->arguments.items[index].type) : (plait_type){0};
}

plait_type plait_result_type(const plait_executable *executable, int index)
{
    bool exists = index >= 0 && index < plait_result_count(executable);
    return exists ? api_type(program_of(executable)->results.items[index].type) : (plait_type){0};
}

int plait_argument_is_donated(const plait_executable *executable, int index)
{
    return index >= 0 && index < plait_argument_count(executable) &&
           program_of(executable)->arguments.items[index].is_donated;
}

const char *plait_fingerprint(const plait_executable *executable)
{
    return executable_fingerprint((const Executable *)executable);
}

/* `whole` holds the arrays for all devices, one after another. */
static Status run(Executable *executable, DeviceRun whole, size_t argument_count,
                  size_t result_count, const plait_run_options *given, Error *error)
{
    plait_run_options options;
    TRY(api_read_options(given, &options, sizeof options, error));
    if (options.kept_count > INT_MAX || (options.kept_count && !options.kept))
        return fail(error, ERR_INVALID, "the options do not list %zu arguments to keep",
                    options.kept_count);
    const Program *program = executable_program(executable);
    size_t devices = (size_t)executable_own_devices(executable).count;
    size_t arguments = (size_t)program->arguments.count, results = (size_t)program->results.count;
    if (argument_count != arguments * devices)
        return fail(error, ERR_INVALID, "the program takes %zu arguments, not %zu",
                    arguments * devices, argument_count);
    if (result_count != results * devices)
        return fail(error, ERR_INVALID, "the program gives %zu results, not %zu", results * devices,
                    result_count);
    uintptr_t inputs = (uintptr_t)whole.arguments, outputs = (uintptr_t)whole.results;
    if (inputs < outputs + result_count * sizeof(Buffer *) &&
        outputs < inputs + argument_count * sizeof(Buffer *) && arguments && results)
        return fail(error, ERR_INVALID, "the arrays of arguments and results overlap");
    DeviceRun parts[MOST_DEVICES];
    for (size_t at = 0; at < devices; at++)
        parts[at] = (DeviceRun){arguments ? whole.arguments + at * arguments : NULL,
                                results ? whole.results + at * results : NULL,
                                whole.done ? whole.done + at : NULL};
    return executable_run(executable, parts,
                          (RunOptions){(int)arguments, options.kept, (int)options.kept_count},
                          error);
}

plait_status plait_run(plait_executable *executable, plait_buffer *const *arguments,
                       size_t argument_count, plait_buffer **results, size_t result_count,
                       const plait_run_options *options, plait_event **done, plait_error *error)
{
    REQUIRE(executable);
    if (argument_count)
        REQUIRE(arguments);
    if (result_count)
        REQUIRE(results);
    DeviceRun whole = {(Buffer *const *)arguments, (Buffer **)results, (Event **)done};
    Error cause;
    Status status =
        run((Executable *)executable, whole, argument_count, result_count, options, &cause);
    return api_finish(status, &cause, error);
}

plait_status plait_explain(const plait_executable *executable, plait_explain_format format,
                           char **text, plait_error *error)
{
    static const ExplainFormat formats[] = {[PLAIT_EXPLAIN_TEXT] = EXPLAIN_TEXT,
                                            [PLAIT_EXPLAIN_SCHEDULES] = EXPLAIN_SCHEDULES,
                                            [PLAIT_EXPLAIN_JSON] = EXPLAIN_JSON,
                                            [PLAIT_EXPLAIN_SOURCE] = EXPLAIN_SOURCE,
                                            [PLAIT_EXPLAIN_HTML] = EXPLAIN_HTML};
    REQUIRE(executable);
    REQUIRE(text);
    *text = NULL;
    if ((unsigned)format >= COUNT_OF(formats))
        return refuse(error, "there is no explanation format %d", format);
    Error cause;
    Status status =
        executable_explain((const Executable *)executable, formats[format], text, &cause);
    return api_finish(status, &cause, error);
}

int64_t plait_explain_count(const plait_executable *executable, const char *key)
{
    const Report *report = executable_report((const Executable *)executable);
    int64_t value;
    const char *name;
    for (int at = 0; key && (name = report_field(report, at, &value)); at++)
        if (strcmp(name, key) == 0)
            return value;
    return -1;
}
