/* plait export: standalone C. */
#include "cli/command.h"
#include "cli/file.h"

#include <stdio.h>
#include <string.h>

static Status parse_place(const char *word, int64_t *place, Error *error)
{
    if (word && strcmp(word, "source") != 0 && strcmp(word, "file") != 0)
        return fail(error, ERR_INVALID, "--weights takes source or file, not '%s'", word);
    *place = !word          ? PLAIT_WEIGHTS_BY_SIZE
             : *word == 's' ? PLAIT_WEIGHTS_IN_SOURCE
                            : PLAIT_WEIGHTS_IN_FILE;
    return OK;
}

Status command_export(Command *command)
{
    Error *error = command->error;
    const char *path = command->output;
    size_t length = path ? strlen(path) : 0;
    if (command->file_count > 1)
        return fail(error, ERR_INVALID, "export takes one file, but got %d", command->file_count);
    if (length < 2 || strcmp(path + length - 2, ".c") != 0)
        return fail(error, ERR_INVALID, "export needs the name of a C file, as in -o model.c");
    const char *stem = arena_string(command->arena, path, length - 2), *slash = strrchr(stem, '/');
    const char *header = arena_printf(command->arena, "%s.h", stem);
    const char *weights = arena_printf(command->arena, "%s.weights", stem);
    plait_export_options options = {.size = sizeof options,
                                    .name = slash ? slash + 1 : stem,
                                    .program_name = command->files[0],
                                    .isa = command->isa};
    TRY(parse_place(command->weights, &options.weights, error));
    Text program = {.arena = command->arena};
    TRY(load_file(command->files[0], &program, error));

    plait_exported files;
    plait_error failure;
    TRY(adopt_failure(plait_export(command->client, text_string(&program), program.length, &options,
                                   &files, &failure),
                      &failure, error));
    /* The largest goes first, so that a full disk leaves no new source beside old weights. */
    Status status =
        files.weights ? save_file(weights, files.weights, files.weights_size, error) : OK;
    if (status == OK)
        status = save_file(path, files.source, strlen(files.source), error);
    if (status == OK)
        status = save_file(header, files.header, strlen(files.header), error);
    if (status == OK)
        printf("Wrote %s%s%s%s%s\n", path, files.weights ? ", " : " and ", header,
               files.weights ? " and " : "", files.weights ? weights : "");
    plait_free(command->client, files.source);
    plait_free(command->client, files.header);
    plait_free(command->client, files.weights);
    return status;
}
