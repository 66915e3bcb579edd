#include "explain/sources.h"

#include <inttypes.h>
#include <string.h>

/* The names of the calls that `location` was inlined from, and its own; innermost first. */
typedef struct Names {
    const char *items[DEEPEST_STACK];
    int count;
} Names;

static Names names_of(const Location *location)
{
    Names names = {.count = 0};
    for (int left = DEEPEST_STACK; location && left > 0; location = location->inlined_at, left--)
        if (location->name)
            names.items[names.count++] = location->name;
    return names;
}

/* The length of `f` in a name whose first part is `jit(f)`, or 0. */
static size_t traced_length(const char *name)
{
    if (strncmp(name, "jit(", 4) != 0)
        return 0;
    const char *end = strstr(name, ")/");
    end = end ? end : name + strlen(name) - 1;
    return *end == ')' ? (size_t)(end - name) - 4 : 0;
}

static bool is_in_function(const Location *frame, const char *name, size_t length)
{
    const char *dot = frame->function ? strrchr(frame->function, '.') : NULL;
    const char *own = dot ? dot + 1 : frame->function;
    return own && strlen(own) == length && memcmp(own, name, length) == 0;
}

CallStack traced_stack(const Location *location)
{
    CallStack stack = location_stack(location);
    Names names = names_of(location);
    size_t length = names.count ? traced_length(vec_last(names)) : 0;
    for (int count = stack.count; length && count > 0; count--) {
        if (is_in_function(stack.items[count - 1], vec_last(names) + 4, length)) {
            stack.count = count;
            break;
        }
    }
    return stack;
}

const Location *user_caller(const Location *location)
{
    CallStack stack = traced_stack(location);
    const Location *own = user_frame(location);
    FOR_EACH (frame, stack)
        if (!is_library_frame(frame) &&
            (frame->line != own->line || strcmp(frame->file, own->file) != 0))
            return frame;
    return NULL;
}

const char *scope_of(Arena *arena, const Location *location)
{
    Text scope = {.arena = arena};
    Names names = names_of(location);
    for (int at = names.count - 1; at >= 0; at--) {
        const char *name = names.items[at];
        if (at == names.count - 1 && traced_length(name))
            name += traced_length(name) + strlen("jit()");
        name += *name == '/';
        const char *primitive = strrchr(name, '/');
        if (!primitive)
            continue;
        text_add(&scope, scope.length ? "/" : "");
        text_append(&scope, name, (size_t)(primitive - name));
    }
    return text_string(&scope);
}

const char *base_name(const char *file)
{
    const char *slash = strrchr(file, '/');
    return slash ? slash + 1 : file;
}

const char *short_op_name(Op op)
{
    const char *dot = strchr(op_name(op), '.');
    return dot ? dot + 1 : op_name(op);
}

const char *describe_node(Arena *arena, const Node *node)
{
    if (!node)
        return "an operation";
    Text text = {.arena = arena};
    if (node->op == OP_CUSTOM_CALL)
        text_printf(&text, "the call of `%s`", node_string(node, KEY_CALL_TARGET_NAME));
    else
        text_printf(&text, "the %s", short_op_name(node->op));
    const Location *frame = user_frame(&node->location);
    if (frame->file)
        text_printf(&text, " at %s:%d", base_name(frame->file), frame->line);
    const Location *caller = user_caller(&node->location);
    if (caller && frame->file && strcmp(caller->file, frame->file) == 0)
        text_printf(&text, " (from line %d)", caller->line);
    else if (caller)
        text_printf(&text, " (from %s:%d)", base_name(caller->file), caller->line);
    return text_string(&text);
}

const char *describe_type(Arena *arena, Type type)
{
    Text text = {.arena = arena};
    text_printf(&text, "%s[", element_name(type.element));
    for (int d = 0; d < type.rank; d++)
        text_printf(&text, "%s%" PRId64, d ? "," : "", type.dims[d]);
    text_add(&text, "]");
    return text_string(&text);
}

const char *slot_name(const Program *program, const Slot *slot)
{
    bool is_outer = slot->kind == SLOT_ARGUMENT || (slot->kind == SLOT_RESULT && !slot->is_lodger);
    const Function *entry = is_outer ? module_function(program->module, "main") : NULL;
    if (!entry)
        return NULL;
    if (slot->kind == SLOT_ARGUMENT)
        return entry->parameter_names.count == program->arguments.count
                   ? entry->parameter_names.items[slot->index]
                   : NULL;
    const Attr *name = entry->result_attrs && slot->index < entry->body->results.count
                           ? attrs_named(entry->result_attrs[slot->index], "jax.result_info")
                           : NULL;
    return name && name->kind == ATTR_STRING ? name->string.chars : NULL;
}
