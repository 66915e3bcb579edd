/* Clients and executables, through plait.h. */
#include "cli/command.h"

#include "cli/file.h"
#include "cli/signals.h"

#include <stdio.h>

Status adopt_failure(plait_status status, const plait_error *failure, Error *error)
{
    yield_to_signal();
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

static void print_notice(void *user, const char *message)
{
    (void)user;
    fprintf(stderr, "plait: %s\n", message);
}

Status open_client_with(Command *command, plait_client_options options)
{
    plait_executable_destroy(command->executable);
    command->executable = NULL;
    plait_client_destroy(command->client);
    options.size = sizeof options;
    plait_error failure;
    return adopt_failure(plait_client_create(&options, &command->client, &failure), &failure,
                         command->error);
}

Status open_client(Command *command, const char *devices)
{
    return open_client_with(command,
                            (plait_client_options){.devices = devices,
                                                   .notice = print_notice,
                                                   .explains_only = command->explains_only,
                                                   .joins_processes = command->joins_processes});
}
