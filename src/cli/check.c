/* plait check: self-checking programs. The operands of each check become results of the program and
 * are compared here, so that the code under test does not judge itself. */
#include "eval/check.h"
#include "cli/command.h"
#include "cli/file.h"
#include "cli/parallel.h"
#include "ir/print.h"
#include "read/read.h"

#include <stdio.h>
#include <string.h>

typedef struct Case {
    Command *command;
    const char *path;
    const char *start; /* of the file */
    const char *text, *end;
    bool is_checked; /* whether the program holds any check */
} Case;

typedef struct HostCheck {
    const Node *node;
    Check check;
    const Literal *expected; /* NULL if the program has to compute it */
} HostCheck;

typedef VEC(HostCheck) HostChecks;

/* `main`, or else the only function, which is renamed. */
static Status find_entry(const Case *test, Module *module, Function **entry)
{
    Error *error = test->command->error;
    *entry =
        module->functions.count == 1 ? module->functions.items[0] : module_function(module, "main");
    if (!*entry)
        return fail(error, ERR_INVALID, "%s: there is no function @main", test->path);
    if ((*entry)->body->parameters.count)
        return fail(error, ERR_INVALID, "%s: @%s takes arguments, so it cannot check itself",
                    test->path, (*entry)->name);
    (*entry)->name = "main";
    (*entry)->is_public = true;
    return OK;
}

/* The constant behind `value`, seen through calls, or NULL. */
static const Literal *find_constant(const Module *module, const Value *value)
{
    while (value->node && value->node->op == OP_CALL) {
        const Function *callee = module_function(module, node_string(value->node, KEY_CALLEE));
        value = callee->body->results.items[value->index];
    }
    return value_literal(value);
}

/* Makes the entry return what its checks compare, then its own results. An expected constant does
 * not pass through the program, where one fault could spoil both sides alike. */
static HostChecks hoist_checks(Module *module, Function *entry)
{
    Arena *arena = module->arena;
    HostChecks checks = {0};
    Region body = {0};
    FOR_EACH (node, entry->body->nodes) {
        Check check;
        bool is_check = check_of(node, &check);
        if (is_check) {
            const Literal *expected = find_constant(module, node_operand(node, 1));
            vec_push(arena, &checks, (HostCheck){node, check, expected});
            for (int side = 0; side < (expected ? 1 : 2); side++)
                vec_push(arena, &body.results, node_operand(node, side));
        }
        if (!is_check || check.returns_verdict)
            vec_push(arena, &body.nodes, node);
    }
    FOR_EACH (result, entry->body->results)
        if (result->type.element != ELEMENT_TUPLE)
            vec_push(arena, &body.results, result);
    *entry->body = body;
    entry->result_attrs = NULL;
    return checks;
}

/* Blank lines stand in for the cases before this one, so that messages give the file's lines. */
static Status read_case(const Case *test, Module **module)
{
    Command *command = test->command;
    Text text = {.arena = command->arena};
    for (const char *at = test->start; at < test->text; at++)
        text_add(&text, *at == '\n' ? "\n" : "");
    text_append(&text, test->text, (size_t)(test->end - test->text));
    return read_module(command->arena, test->path, text_string(&text), text.length, module,
                       command->error);
}

static void *expanded(Arena *arena, const Literal *literal)
{
    char *data = NEW_ARRAY(arena, char, type_bytes(literal->type));
    literal_expand(literal, data);
    return data;
}

static Status compare_results(Command *command, HostChecks checks, const HostArray *results)
{
    FOR_EACH (hoisted, checks) {
        HostArray actual = *results++;
        const void *expected =
            hoisted.expected ? expanded(command->arena, hoisted.expected) : results++->data;
        Status status =
            check_compare(&hoisted.check, actual.type, actual.data, expected, command->error);
        if (status != OK) {
            error_blame(command->error, hoisted.node);
            return status;
        }
    }
    return OK;
}

/* A case that lays out its own devices gets as many as it needs. */
static Status provide_devices(Command *command, int count)
{
    if (count <= plait_device_count(command->client))
        return OK;
    const char *kind = plait_device_kind(command->client, 0);
    return open_client(command, arena_printf(command->arena, "%s:%d", kind, count));
}

static Status execute_in_parallel(Command *command, const Parallel *parallel, Values checked,
                                  HostArray **results)
{
    HostArray **shards;
    TRY(execute_on_devices(command, NULL, &shards));
    *results = NEW_ARRAY(command->arena, HostArray, checked.count);
    FOR_EACH (value, checked) {
        int device;
        TRY(parallel_owner(parallel, value, &device, command->error));
        (*results)[value_at] = shards[device][value_at];
    }
    return OK;
}

static Status run_case(void *context)
{
    Case *test = context;
    Command *command = test->command;
    Module *module;
    Function *entry;
    TRY(read_case(test, &module));
    TRY(find_entry(test, module, &entry));
    Parallel parallel;
    TRY(unfold_parallel(module, entry, &parallel, command->error));
    TRY(provide_devices(command, parallel.device_count));
    HostChecks checks = hoist_checks(module, entry);
    test->is_checked = checks.count > 0;

    Text program = {.arena = command->arena};
    print_module(&program, module, (PrintOptions){.locations = true});
    TRY(compile_program(command, test->path, program.chars, program.length));
    HostArray *results;
    TRY(parallel.node ? execute_in_parallel(command, &parallel, entry->body->results, &results)
                      : execute(command, NULL, &results));
    return compare_results(command, checks, results);
}

typedef struct Tally {
    int passed, failed;
    Status worst;
} Tally;

static void record(Tally *tally, const char *name, Status status, const Error *error)
{
    if (status == OK) {
        tally->passed++;
        return;
    }
    tally->failed++;
    printf("FAIL %s: %s\n", name, error->message);
    if (tally->worst != ERR_INVALID && tally->worst != ERR_UNSUPPORTED)
        tally->worst = status;
}

static void check_case(Case test, const char *name, Tally *tally)
{
    Command *command = test.command;
    Arena *outer = command->arena;
    command->arena = arena_child(outer);
    Status status = arena_guard(command->arena, command->error, run_case, &test);
    arena_destroy(command->arena);
    command->arena = outer;
    record(tally, name, status, command->error);
    if (status == OK && !test.is_checked)
        printf("NOTE %s: it ran, but main holds no check\n", name);
    fflush(stdout);
}

/* The end of the case that starts at `text`. A separator is a comment, so it opens the next one. */
static const char *case_end(const char *text, const char *end)
{
    static const char separator[] = "// -----";
    for (const char *at = text; *at && (at = strstr(at + 1, separator));) {
        const char *after = at + strlen(separator);
        after += strspn(after, " \t\r");
        if (*after == '\n' && after[strspn(after, " \t\r\n")])
            return at;
    }
    return end;
}

static void check_file(Command *command, const char *path, Tally *tally)
{
    Text file = {.arena = arena_child(command->arena)};
    Status status = load_file(path, &file, command->error);
    if (status != OK)
        record(tally, path, status, command->error);
    const char *start = text_string(&file), *end = start + file.length;
    bool is_text = strlen(start) == file.length;
    Case test = {.command = command, .path = path, .start = start, .end = start};
    for (int number = 1; status == OK && (number == 1 || test.end < end); number++) {
        test.text = test.end;
        test.end = is_text ? case_end(test.text, end) : end;
        bool is_whole = number == 1 && test.end == end;
        check_case(test, is_whole ? path : arena_printf(file.arena, "%s#%d", path, number), tally);
    }
    arena_destroy(file.arena);
}

Status command_check(Command *command)
{
    Tally tally = {0};
    for (int at = 0; at < command->file_count; at++)
        check_file(command, command->files[at], &tally);
    printf("%d passed, %d failed\n", tally.passed, tally.failed);
    command->error->message[0] = '\0';
    return tally.worst;
}
