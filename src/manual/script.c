#include "manual/script.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define ATTRIBUTE "plait.schedule"
#define HEADING "version 1"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

enum { LONGEST_NAME = 100 };

typedef struct Words {
    const char *const *items;
    int count;
} Words;

static const char *const origins[] = {"input", "result", "added"};
static const char *const verbs[] = {
#define VERB(id, word, ...) word,
#include "manual/verbs.def"
#undef VERB
};

const char *verb_name(Verb verb)
{
    return verbs[verb];
}

/* The last word of a command that chooses; NULL past its last choice. */
static const char *choice_word(Verb verb, int choice)
{
    if (verb == VERB_PARALLELIZE && choice < PARALLEL_COUNT)
        return parallel_name((Parallel)choice);
    return verb == VERB_MEMORY && choice <= MEMORY_GLOBAL ? memory_name((MemoryType)choice) : NULL;
}

static int words_find(Words words, const char *word)
{
    FOR_EACH (known, words)
        if (strcmp(known, word) == 0)
            return known_at;
    return -1;
}

int script_find(const Script *script, const char *name)
{
    FOR_EACH (entry, script->entries)
        if (strcmp(entry.name, name) == 0)
            return entry_at;
    return -1;
}

Status script_check_name(const Script *script, const char *name, Error *error)
{
    if (!strspn(name, LETTERS) || name[strspn(name, LETTERS "0123456789.")] ||
        strlen(name) > LONGEST_NAME)
        return fail(error, ERR_INVALID,
                    "`%.200s` is no name: use up to %d letters, digits, `_` and `.`, and start "
                    "with a letter",
                    name, LONGEST_NAME);
    if (script_find(script, name) >= 0)
        return fail(error, ERR_INVALID, "another tensor is named %s", name);
    return OK;
}

bool module_has_script(const Module *module)
{
    return attrs_named(module->attrs, ATTRIBUTE);
}

static const char *command_line(Arena *arena, const Script *script, const Command *command)
{
    Text line = {.arena = arena};
    text_add(&line, verbs[command->verb]);
    FOR_EACH (id, command->tensors)
        text_printf(&line, " %s", script->entries.items[id].name);
    for (int n = 0; n < command->numbers.count; n++)
        text_printf(&line, " %" PRId64, command->numbers.items[n]);
    if (choice_word(command->verb, command->choice))
        text_printf(&line, " %s", choice_word(command->verb, command->choice));
    return text_string(&line);
}

static void add_line(Arena *arena, Attr *list, const char *line)
{
    Attr member = attr_string(arena, KEY_OTHER, line);
    member.name = NULL;
    vec_push(arena, &list->members, member);
}

Attr script_write(Arena *arena, const Script *script)
{
    Attr list = {.key = KEY_OTHER, .name = ATTRIBUTE, .kind = ATTR_LIST, .members = {0}};
    add_line(arena, &list, HEADING);
    FOR_EACH (entry, script->entries)
        add_line(arena, &list, arena_printf(arena, "%s %s", origins[entry.origin], entry.name));
    FOR_EACH (command, script->commands)
        add_line(arena, &list, command_line(arena, script, &command));
    return list;
}

typedef struct ScriptReader {
    Arena *arena;
    const Region *body;
    Script *script;
    Error *error;
    int counts[COUNT_OF(origins)];
} ScriptReader;

static Words split_words(Arena *arena, const char *line)
{
    VEC(const char *) words = {0};
    while (*(line += strspn(line, " "))) {
        size_t length = strcspn(line, " ");
        vec_push(arena, &words, arena_string(arena, line, length));
        line += length;
    }
    return (Words){words.items, words.count};
}

static Status read_entry(ScriptReader *reader, Origin origin, const char *name)
{
    const Region *body = reader->body;
    TRY(script_check_name(reader->script, name, reader->error));
    int at = reader->counts[origin]++;
    Entry entry = {.name = name, .origin = origin};
    if (origin == ORIGIN_INPUT && at < body->parameters.count)
        entry.value = body->parameters.items[at];
    if (origin == ORIGIN_RESULT && at < body->nodes.count && body->nodes.items[at]->results.count)
        entry.value = node_result(body->nodes.items[at], 0);
    if (origin != ORIGIN_ADDED && (!entry.value || reader->counts[ORIGIN_ADDED]))
        return fail(reader->error, ERR_INVALID, "main has no such %s", origins[origin]);
    vec_push(reader->arena, &reader->script->entries, entry);
    return OK;
}

static Status read_command(ScriptReader *reader, Verb verb, Words words)
{
    Command command = {.verb = verb};
    if (choice_word(verb, 0)) {
        const char *last = words.items[--words.count];
        while (strcmp(choice_word(verb, command.choice), last) != 0)
            if (!choice_word(verb, ++command.choice))
                return fail(reader->error, ERR_INVALID, "%s does not take %.100s", verbs[verb],
                            last);
    }
    int64_t *numbers = NEW_ARRAY(reader->arena, int64_t, words.count);
    command.numbers.items = numbers;
    for (int w = 1; w < words.count; w++) {
        char *end;
        errno = 0;
        int64_t number = strtoll(words.items[w], &end, 10);
        int id = script_find(reader->script, words.items[w]);
        if (id >= 0)
            vec_push(reader->arena, &command.tensors, id);
        else if (!*end && !errno)
            numbers[command.numbers.count++] = number;
        else
            return fail(reader->error, ERR_INVALID, "%.100s is neither a tensor nor a number",
                        words.items[w]);
    }
    vec_push(reader->arena, &reader->script->commands, command);
    return OK;
}

static Status read_line(ScriptReader *reader, const char *line)
{
    Words words = split_words(reader->arena, line);
    const char *first = words.count < 2 ? "" : words.items[0];
    int origin = words_find((Words){origins, COUNT_OF(origins)}, first);
    int verb = words_find((Words){verbs, COUNT_OF(verbs)}, first);
    if (origin >= 0 && words.count == 2)
        return read_entry(reader, (Origin)origin, words.items[1]);
    if (verb >= 0)
        return read_command(reader, (Verb)verb, words);
    return fail(reader->error, ERR_INVALID, "there is no such command");
}

Status script_read(Arena *arena, const Module *module, Script *script, Error *error)
{
    const Attr *list = attrs_named(module->attrs, ATTRIBUTE);
    ScriptReader reader = {arena, module_function(module, "main")->body, script, error, {0}};
    bool is_lines = list->kind == ATTR_LIST && list->members.count;
    for (int at = 0; is_lines && at < list->members.count; at++)
        is_lines = list->members.items[at].kind == ATTR_STRING;
    if (!is_lines)
        return fail(error, ERR_INVALID, ATTRIBUTE " should be a list of strings");
    if (strcmp(list->members.items[0].string.chars, HEADING) != 0)
        return fail(error, ERR_UNSUPPORTED,
                    ATTRIBUTE " starts with `%.100s`, and this release reads only `" HEADING "`",
                    list->members.items[0].string.chars);
    FOR_EACH (line, list->members) {
        if (line_at && read_line(&reader, line.string.chars) != OK) {
            error_prefix(error, ATTRIBUTE ", at `%.200s`: ", line.string.chars);
            return error->status;
        }
    }
    if (reader.counts[ORIGIN_INPUT] != reader.body->parameters.count ||
        reader.counts[ORIGIN_RESULT] != reader.body->nodes.count)
        return fail(error, ERR_INVALID, ATTRIBUTE " must name every input and result in main");
    return OK;
}
