/* plait explain: the compiler's report, and the kernels' source. */
#include "cli/command.h"
#include "cli/file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* To the file at `path`, or with none to the standard output. */
static Status write_explanation(Command *command, plait_explain_format format, const char *path)
{
    char *text;
    plait_error failure;
    TRY(adopt_failure(plait_explain(command->executable, format, &text, &failure), &failure,
                      command->error));
    Status status = OK;
    size_t length = strlen(text);
    if (path)
        status = save_file(path, text, length, command->error);
    else
        printf("%s%s", text, length && text[length - 1] == '\n' ? "" : "\n");
    plait_free(command->client, text);
    return status;
}

static Status emit_kernels(Command *command, const char *folder)
{
    if (mkdir(folder, 0777) != 0 && errno != EEXIST)
        return fail(command->error, ERR_SYSTEM, "cannot create %s: %s", folder, strerror(errno));
    const char *kind = plait_device_kind(command->client, 0);
    const char *suffix = strcmp(kind, "opencl") == 0 ? "cl"
                         : strcmp(kind, "cuda") == 0 ? "cu"
                                                     : "c";
    return write_explanation(command, PLAIT_EXPLAIN_SOURCE,
                             arena_printf(command->arena, "%s/kernels.%s", folder, suffix));
}

Status command_explain(Command *command)
{
    if (command->file_count > 1)
        return fail(command->error, ERR_INVALID, "explain takes one file, but got %d%s",
                    command->file_count, command->html ? "; name the page with -o" : "");
    if (command->json + command->schedules + command->html > 1)
        return fail(command->error, ERR_INVALID,
                    "--json, --schedules and --html exclude each other");
    TRY(compile_file(command, command->files[0]));
    if (plait_process(command->client) != 0)
        return OK;
    if (command->emit_folder)
        TRY(emit_kernels(command, command->emit_folder));
    plait_explain_format format = command->json        ? PLAIT_EXPLAIN_JSON
                                  : command->html      ? PLAIT_EXPLAIN_HTML
                                  : command->schedules ? PLAIT_EXPLAIN_SCHEDULES
                                                       : PLAIT_EXPLAIN_TEXT;
    return write_explanation(command, format, command->output);
}
