/* plait run: arrays from files in, results printed or saved. Tokens are neither given nor saved. */
#include "base/arith.h"
#include "cli/command.h"
#include "cli/file.h"
#include "ir/print_attr.h"

#include <stdio.h>
#include <string.h>

typedef VEC(HostArray) HostArrays;

static Status load_inputs(Command *command, NamedFiles *inputs)
{
    int64_t wanted = 0;
    for (int at = 0; at < plait_argument_count(command->executable); at++)
        wanted = min_i64(wanted + type_bytes(argument_type(command, at)), INT64_MAX / 2);
    for (int at = 1; at < command->file_count; at++) {
        NamedFile file = {command->files[at], {.arena = command->arena}};
        TRY(load_file(file.name, &file.contents, command->error));
        if (is_archive(&file.contents))
            TRY(unpack_archive(command->arena, &file, wanted, inputs, command->error));
        else
            vec_push(command->arena, inputs, file);
    }
    return OK;
}

static Status check_input_count(Command *command, int given)
{
    Text types = {.arena = command->arena};
    int wanted = 0;
    for (int at = 0; at < plait_argument_count(command->executable); at++) {
        if (argument_type(command, at).element == ELEMENT_TOKEN)
            continue;
        text_add(&types, wanted++ ? ", " : "");
        type_print(&types, argument_type(command, at));
    }
    if (given == wanted)
        return OK;
    return fail(command->error, ERR_INVALID, "%s: got %d input%s, but main takes %d: (%s)",
                command->files[0], given, given == 1 ? "" : "s", wanted, text_string(&types));
}

static Status read_argument(Command *command, int index, NamedFile input, HostArray *argument)
{
    Type expected = argument_type(command, index);
    Status status = read_npy(command->arena, input.name, text_string(&input.contents),
                             input.contents.length, expected.element, argument, command->error);
    if (status == OK && !type_equal(argument->type, expected))
        status = fail(command->error, ERR_INVALID, "%s holds %s", input.name,
                      type_string(command->arena, argument->type));
    if (status != OK)
        error_prefix(command->error, "argument %d must be %s: ", index,
                     type_string(command->arena, expected));
    return status;
}

Status read_arguments(Command *command, HostArray **arguments)
{
    NamedFiles inputs = {0};
    TRY(load_inputs(command, &inputs));
    TRY(check_input_count(command, inputs.count));
    *arguments = NEW_ARRAY(command->arena, HostArray, plait_argument_count(command->executable));
    int index = 0;
    FOR_EACH (input, inputs) {
        while (argument_type(command, index).element == ELEMENT_TOKEN)
            index++;
        TRY(read_argument(command, index, input, &(*arguments)[index]));
        index++;
    }
    return OK;
}

static void print_results(Command *command, HostArrays results)
{
    FOR_EACH (result, results) {
        Text line = {.arena = command->arena};
        Literal literal = literal_of(result.type, result.data);
        print_literal(&line, &literal, true);
        puts(text_string(&line));
    }
}

static bool ends_with(const char *path, const char *suffix)
{
    const char *dot = strrchr(path, '.');
    return dot && strcmp(dot, suffix) == 0;
}

static Status check_output(const Command *command)
{
    int count = 0;
    for (int at = 0; at < plait_result_count(command->executable); at++)
        count += plait_result_type(command->executable, at).element != PLAIT_TOKEN;
    if (ends_with(command->output, ".npy") && count != 1)
        return fail(command->error, ERR_INVALID,
                    "main gives %d results, but %s can hold just one; name a .npz file", count,
                    command->output);
    return OK;
}

static Status save_results(Command *command, HostArrays results)
{
    NamedFiles files = {0};
    FOR_EACH (result, results) {
        NamedFile file = {arena_printf(command->arena, "arr_%d.npy", files.count),
                          {.arena = command->arena}};
        write_npy(&file.contents, result);
        if (ends_with(command->output, ".npy"))
            return save_file(command->output, file.contents.chars, file.contents.length,
                             command->error);
        vec_push(command->arena, &files, file);
    }
    return save_archive(command->output, files, command->error);
}

Status command_run(Command *command)
{
    TRY(compile_file(command, command->files[0]));
    if (command->output)
        TRY(check_output(command));
    HostArray *arguments, *results;
    TRY(read_arguments(command, &arguments));
    TRY(execute(command, arguments, &results));

    if (plait_process(command->client) != 0)
        return OK;
    HostArrays arrays = {0};
    for (int at = 0; at < plait_result_count(command->executable); at++)
        if (results[at].type.element != ELEMENT_TOKEN)
            vec_push(command->arena, &arrays, results[at]);
    if (command->output)
        return save_results(command, arrays);
    print_results(command, arrays);
    return OK;
}
