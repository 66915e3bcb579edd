/* Names from the user's program, made safe. An identifier is only ever used after a prefix of the
 * model's, so it can be no keyword and none of the system's macros. */
#include "export/model.h"

#include <string.h>
#include <strings.h>

enum { LONGEST_IDENTIFIER = 64, LONGEST_REMARK = 200, LONGEST_NAME = 200 };

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool is_alphanumeric(char c)
{
    return is_letter(c) || (c >= '0' && c <= '9');
}

const char *identifier_from(Arena *arena, const char *name, bool is_upper)
{
    Text text = {.arena = arena};
    for (const char *at = name; *at && text.length < LONGEST_IDENTIFIER; at++) {
        if (!is_alphanumeric(*at))
            continue;
        if (text.length && !is_alphanumeric(at[-1]))
            text_add(&text, "_");
        text_printf(&text, "%c", is_upper && *at >= 'a' ? *at - 'a' + 'A' : *at);
    }
    return text_string(&text);
}

/* A question mark may start a trigraph. */
static bool is_plain(char c, const char *special)
{
    return c >= ' ' && c <= '~' && c != '\\' && c != '?' && !strchr(special, c);
}

void add_remark(Text *text, const char *name)
{
    size_t length = strlen(name);
    for (size_t at = 0; at < length && at < LONGEST_REMARK; at++) {
        if (is_plain(name[at], "*"))
            text_append(text, name + at, 1);
        else
            text_printf(text, "\\x%02x", (unsigned char)name[at]);
    }
    text_add(text, length > LONGEST_REMARK ? "..." : "");
}

void add_string_literal(Text *text, const char *name)
{
    text_add(text, "\"");
    for (const char *at = name; *at; at++) {
        if (is_plain(*at, "\""))
            text_append(text, at, 1);
        else
            text_printf(text, "\\%03o", (unsigned char)*at);
    }
    text_add(text, "\"");
}

static const char *result_name(const Function *entry, int at)
{
    const Attr *attr =
        entry->result_attrs ? attrs_named(entry->result_attrs[at], "jax.result_info") : NULL;
    return attr && attr->kind == ATTR_STRING ? attr->string.chars : "";
}

static bool is_same_text(const void *entry, const void *key)
{
    return strcmp(entry, key) == 0;
}

/* `stem` is what the enumerator is made from. One that is taken gets the port's number. */
static void add_port(Model *model, Ports *ports, Table *taken, Port port, const char *stem)
{
    Arena *arena = model->arena;
    stem = identifier_from(arena, stem, true);
    const char *name =
        arena_printf(arena, "%s_%s_%s", model->macro, ports == &model->arguments ? "IN" : "OUT",
                     *stem ? stem : arena_printf(arena, "%d", ports->count));
    while (table_find(taken, hash_bytes(0, name, strlen(name)), is_same_text, name))
        name = arena_printf(arena, "%s_%d", name, ports->count);
    table_add(arena, taken, hash_bytes(0, name, strlen(name)), (void *)name);
    port.enumerator = name;
    port.alignment = type_bytes(port.type) ? element_bytes(element_part(port.type.element)) : 1;
    port.replaces = -1;
    vec_push(arena, ports, port);
}

static Status check_name(Arena *arena, const char *name, Error *error)
{
    bool is_valid = is_letter(*name) && strlen(name) <= LONGEST_NAME;
    for (const char *at = name; *at; at++)
        is_valid &= is_alphanumeric(*at) || strchr("_-.", *at);
    Text shown = {.arena = arena};
    add_remark(&shown, name);
    if (!is_valid)
        return fail(error, ERR_INVALID,
                    "`%s` cannot name a model: start with a letter, and go on with at most %d "
                    "letters, digits, `_`, `-` and `.`",
                    text_string(&shown), LONGEST_NAME - 1);
    if (strncasecmp(name, "plait", 5) == 0 && !is_alphanumeric(name[5]))
        return fail(error, ERR_INVALID, "`%s` cannot name a model: Plait's own names start so",
                    name);
    return OK;
}

Status name_model(Model *model, const ExportOptions *options, Error *error)
{
    const Program *program = model->program;
    TRY(check_name(model->arena, options->name, error));
    if (options->argument_names && options->argument_name_count != (size_t)program->arguments.count)
        return fail(error, ERR_INVALID, "the program takes %d arguments, but %zu are named",
                    program->arguments.count, options->argument_name_count);
    model->name = options->name;
    model->prefix = identifier_from(model->arena, options->name, false);
    model->macro = identifier_from(model->arena, options->name, true);
    const Function *entry = module_function(program->module, "main");
    Table taken = {0};
    FOR_EACH (argument, program->arguments) {
        const char *name = options->argument_names ? options->argument_names[argument_at] : NULL;
        if (!name && argument_at < entry->parameter_names.count)
            name = entry->parameter_names.items[argument_at];
        name = name ? name : "";
        add_port(model, &model->arguments, &taken, (Port){argument.type, .name = name}, name);
    }
    FOR_EACH (result, program->results) {
        /* JAX writes result[0] or result['loss']. */
        const char *name = result_name(entry, result_at);
        bool is_path = strncmp(name, "result", 6) == 0 && !is_alphanumeric(name[6]);
        add_port(model, &model->results, &taken, (Port){result.type, .name = name},
                 is_path ? name + 6 : name);
    }
    return OK;
}
