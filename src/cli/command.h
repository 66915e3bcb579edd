/* The `plait` command: what its subcommands share. They run under the guard of `arena`. */
#ifndef PLAIT_CLI_COMMAND_H
#define PLAIT_CLI_COMMAND_H

#include "base/vec.h"
#include "plait.h"
#include "read/npy.h"

typedef struct Command {
    char *const *files; /* at least one, but for doctor */
    int file_count;
    const char *trace, *runs;
    const char *device, *output, *emit_folder; /* NULL when not given */
    const char *isa, *weights;                 /* likewise */
    bool json, schedules, html;
    bool explains_only, joins_processes;

    Arena *arena;
    Error *error; /* a failure that has been printed already leaves an empty message */
    plait_client *client;
    plait_executable *executable; /* the latest one compiled */
    plait_executable *helper;     /* for the moment that it runs */
} Command;

Status command_run(Command *command);
Status command_check(Command *command);
Status command_explain(Command *command);
Status command_bench(Command *command);
Status command_doctor(Command *command);
Status command_export(Command *command);

/* Gives `status`, and on failure copies the library's message to `error`. */
Status adopt_failure(plait_status status, const plait_error *failure, Error *error);

/* Replaces `command->client`, and gives up the executable. `devices` may be NULL. */
Status open_client(Command *command, const char *devices);
Status open_client_with(Command *command, plait_client_options options);

/* Both replace `command->executable`. */
Status compile_program(Command *command, const char *name, const void *bytes, size_t size);
Status compile_file(Command *command, const char *path);

/* That of the whole array. With several replicas it has a further first axis, which counts them. */
Type argument_type(const Command *command, int index);

/* From the files after the first. */
Status read_arguments(Command *command, HostArray **arguments);

/* Runs the executable on whole arrays. The results are right in the first process. */
Status execute(Command *command, const HostArray *arguments, HostArray **results);

/* The same, but gives each device's own results, or NULL for a device of another process. */
Status execute_on_devices(Command *command, const HostArray *arguments, HostArray ***shards);

/* Uploads the arguments once, and runs on them for as long as `goes_on` says, which hears how long
 * each run took and must not allocate. Donated arguments are copied before the clock starts. */
Status execute_repeatedly(Command *command, const HostArray *arguments,
                          bool (*goes_on)(void *context, int64_t nanoseconds), void *context);

#endif
