/* plait.h: exporting a program as C. */
#include "export/export.h"
#include "api/handles.h"
#include "backend/cpu/target.h"
#include "backend/host.h"
#include "read/read.h"

#include <string.h>

typedef struct Exporting {
    Client *client;
    Bytes program;
    plait_export_options options;
    Arena *arena;
    Export made;
    Error error;
} Exporting;

static Status export_program(void *context)
{
    static const WeightsPlace places[] = {[PLAIT_WEIGHTS_BY_SIZE] = WEIGHTS_BY_SIZE,
                                          [PLAIT_WEIGHTS_IN_SOURCE] = WEIGHTS_IN_SOURCE,
                                          [PLAIT_WEIGHTS_IN_FILE] = WEIGHTS_IN_FILE};
    Exporting *e = context;
    const plait_export_options *given = &e->options;
    CompileOptions compile = *client_compile_options(e->client);
    if (target_is_gpu(&compile.target))
        return fail(&e->error, ERR_UNSUPPORTED, "exported code is for a CPU, and the device is %s",
                    client_device_kind(e->client, 0));
    if (given->weights < 0 || given->weights >= COUNT_OF(places))
        return fail(&e->error, ERR_INVALID, "there is no such place for weights");
    if (given->isa)
        TRY(cpu_name_target(given->isa, &compile.target, &e->error));
    compile.matmuls = NULL; /* its plans are for the client's own target */
    Module *module;
    TRY(read_module(e->arena, given->program_name ? given->program_name : "program",
                    e->program.data, e->program.size, &module, &e->error));
    ExportOptions options = {given->name ? given->name : "model", places[given->weights],
                             given->argument_names, given->argument_name_count};
    return export_module(module, compile, &options, &e->made, &e->error);
}

static void *copy_out(Client *client, const void *bytes, size_t size)
{
    enum { CACHE_LINE = 64 };
    void *copy = allocate_aligned(client_allocator(client), size, CACHE_LINE);
    return copy ? memcpy(copy, bytes, size) : NULL;
}

static Status hand_over(Exporting *e, plait_exported *files)
{
    const Export *made = &e->made;
    plait_exported copies = {
        copy_out(e->client, text_string(&made->source), made->source.length + 1),
        copy_out(e->client, text_string(&made->header), made->header.length + 1),
        made->weights ? copy_out(e->client, made->weights, made->weights_size) : NULL,
        made->weights_size};
    if (copies.source && copies.header && (copies.weights || !made->weights)) {
        *files = copies;
        return OK;
    }
    deallocate(client_allocator(e->client), copies.source);
    deallocate(client_allocator(e->client), copies.header);
    deallocate(client_allocator(e->client), copies.weights);
    return fail(&e->error, ERR_NO_MEMORY, "out of memory exporting a program");
}

static Status export_files(Exporting *e, plait_exported *files)
{
    e->arena = arena_create(client_allocator(e->client));
    if (!e->arena)
        return fail(&e->error, ERR_NO_MEMORY, "out of memory exporting a program");
    arena_watch(e->arena, client_compile_cancellation(e->client));
    /* Reading and folding constants round, and must do so as a run would. */
    FloatMode mode;
    float_mode_enter(&mode);
    Status status = arena_guard(e->arena, &e->error, export_program, e);
    float_mode_leave(&mode);
    if (status == OK)
        status = hand_over(e, files);
    arena_destroy(e->arena);
    return status;
}

plait_status plait_export(plait_client *client, const void *program, size_t size,
                          const plait_export_options *options, plait_exported *files,
                          plait_error *error)
{
    REQUIRE(files);
    *files = (plait_exported){0};
    REQUIRE(client);
    REQUIRE(program);
    Exporting e = {.client = (Client *)client, .program = {program, size}};
    Status status = api_read_options(options, &e.options, sizeof e.options, &e.error);
    if (status == OK)
        status = export_files(&e, files);
    return api_finish(status, &e.error, error);
}
