/* Compiling and running through plait.h, with arrays on the host. */
#include "cli/command.h"

#include "cli/file.h"

#include <string.h>

Status adopt_failure(plait_status status, const plait_error *failure, Error *error)
{
    return status == PLAIT_OK ? OK : fail(error, (Status)status, "%s", failure->message);
}

Status compile_program(Command *command, const char *name, const void *bytes, size_t size)
{
    plait_executable_destroy(command->executable);
    command->executable = NULL;
    plait_compile_options options = {.size = sizeof options, .name = name};
    plait_error failure;
    plait_status status =
        plait_compile(command->client, bytes, size, &options, &command->executable, &failure);
    return adopt_failure(status, &failure, command->error);
}

Status compile_file(Command *command, const char *path)
{
    Text program = {.arena = arena_child(command->arena)};
    TRY(load_file(path, &program, command->error));
    Status status = compile_program(command, path, text_string(&program), program.length);
    arena_destroy(program.arena);
    return status;
}

Type type_from_public(plait_type type)
{
    Element element = 0;
    while (element < ELEMENT_TOKEN &&
           strcmp(element_name(element), plait_element_name(type.element)) != 0)
        element++;
    return (Type){.element = element, .rank = type.rank, .dims = type.dims};
}

typedef struct Run {
    const HostArray *arguments;
    HostArray *results;
    int argument_count, result_count;
    plait_buffer **buffers; /* the arguments', then the results' */
    plait_event *done;
} Run;

static plait_status upload_run_and_read(const Command *command, Run *run, plait_error *failure)
{
    plait_status status = PLAIT_OK;
    plait_buffer **outputs = run->buffers + run->argument_count;
    for (int at = 0; status == PLAIT_OK && at < run->argument_count; at++)
        status =
            plait_buffer_upload(command->client, 0, plait_argument_type(command->executable, at),
                                run->arguments[at].data, NULL, &run->buffers[at], failure);
    if (status == PLAIT_OK)
        status = plait_run(command->executable, run->buffers, (size_t)run->argument_count, outputs,
                           (size_t)run->result_count, NULL, &run->done, failure);
    if (status == PLAIT_OK)
        status = plait_event_wait(run->done, failure);
    for (int at = 0; status == PLAIT_OK && at < run->result_count; at++)
        status = plait_buffer_read(outputs[at], run->results[at].data,
                                   (size_t)type_bytes(run->results[at].type), failure);
    return status;
}

Status execute(Command *command, const HostArray *arguments, HostArray **results)
{
    Run run = {.arguments = arguments,
               .argument_count = plait_argument_count(command->executable),
               .result_count = plait_result_count(command->executable)};
    int buffer_count = run.argument_count + run.result_count;
    run.buffers = NEW_ARRAY(command->arena, plait_buffer *, buffer_count);
    *results = run.results = NEW_ARRAY(command->arena, HostArray, run.result_count);
    for (int at = 0; at < run.result_count; at++) {
        Type type = type_from_public(plait_result_type(command->executable, at));
        run.results[at] = (HostArray){type, NEW_ARRAY(command->arena, char, type_bytes(type))};
    }

    plait_error failure;
    plait_status status = upload_run_and_read(command, &run, &failure);
    plait_event_destroy(run.done);
    for (int at = 0; at < buffer_count; at++)
        plait_buffer_destroy(run.buffers[at]);
    return adopt_failure(status, &failure, command->error);
}
