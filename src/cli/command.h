/* The `plait` command: what its subcommands share. They run under the guard of `arena`. */
#ifndef PLAIT_CLI_COMMAND_H
#define PLAIT_CLI_COMMAND_H

#include "base/vec.h"
#include "plait.h"
#include "read/npy.h"

typedef struct Command {
    char *const *files; /* at least one */
    int file_count;
    const char *device, *output, *emit_folder; /* NULL when not given */
    bool json, schedules;

    Arena *arena;
    Error *error; /* a failure that has been printed already leaves an empty message */
    plait_client *client;
    plait_executable *executable; /* the latest one compiled */
} Command;

Status command_run(Command *command);
Status command_check(Command *command);
Status command_explain(Command *command);

/* Gives `status`, and on failure copies the library's message to `error`. */
Status adopt_failure(plait_status status, const plait_error *failure, Error *error);

/* Both replace `command->executable`. */
Status compile_program(Command *command, const char *name, const void *bytes, size_t size);
Status compile_file(Command *command, const char *path);

/* The extents are shared. */
Type type_from_public(plait_type type);

/* Runs the executable on device 0. `arguments` have its argument types. */
Status execute(Command *command, const HostArray *arguments, HostArray **results);

#endif
