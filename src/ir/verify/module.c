/* The structure of a module: values and their scopes, functions and their calls. */
#include "base/hash.h"
#include "base/table.h"
#include "ir/verify.h"
#include "ir/verify/rules.h"

#include <string.h>

/* A function in the graph of calls. */
typedef struct Routine {
    const Function *function;
    VEC(struct Routine *) callees;
    int next_callee;
    bool is_on_path;
    /* Its own at first, and once it has been searched, with its calls inlined. */
    int64_t operations, values;
} Routine;

typedef struct Verifier {
    const Module *module;
    Arena *scratch;
    Error *error;
    Table routines_by_name;
    Routine *current;
    bool limits_size;
    /* By value id. */
    bool *was_defined;
    const Value **in_scope;
} Verifier;

static Status verify_region(Verifier *verifier, const Region *region, int depth, const Node *owner);

static uint64_t hash_name(const char *name)
{
    return hash_bytes(0, name, strlen(name));
}

static bool has_name(const void *routine, const void *name)
{
    return strcmp(((const Routine *)routine)->function->name, name) == 0;
}

static Routine *find_routine(const Verifier *verifier, const char *name)
{
    return table_find(&verifier->routines_by_name, hash_name(name), has_name, name);
}

static Status blame_function(Error *error, const Function *function)
{
    Location where = function->location;
    error_prefix(error, "function @%.200s: ", function->name);
    if (where.file)
        error_prefix(error, "%s:%d:%d: ", where.file, where.line, where.column);
    return error->status;
}

/* Names `node`, or without one the current function, if `status` is a failure. */
static Status blamed(const Verifier *verifier, const Node *node, Status status)
{
    if (status != OK && node)
        error_blame(verifier->error, node);
    else if (status != OK)
        blame_function(verifier->error, verifier->current->function);
    return status;
}

static bool has_valid_id(const Verifier *verifier, const Value *value)
{
    return value->id >= 0 && value->id < verifier->module->value_count;
}

static Status define_values(Verifier *verifier, Values values, const Node *node)
{
    for (int at = 0; at < values.count; at++) {
        const Value *value = values.items[at];
        REQUIRE(verifier, has_valid_id(verifier, value) && !verifier->was_defined[value->id],
                "a value's id, %d, is out of range or taken", value->id);
        REQUIRE(verifier, value->node == node && value->index == at,
                "a value does not point back to its definition");
        TRY(verify_type(value->type, verifier->error));
        verifier->was_defined[value->id] = true;
    }
    return OK;
}

static void set_in_scope(Verifier *verifier, Values values, bool is_in_scope)
{
    FOR_EACH (value, values)
        verifier->in_scope[value->id] = is_in_scope ? value : NULL;
}

static Status require_in_scope(const Verifier *verifier, const char *what, Values values)
{
    for (int at = 0; at < values.count; at++) {
        const Value *value = values.items[at];
        REQUIRE(verifier, has_valid_id(verifier, value) && verifier->in_scope[value->id] == value,
                "%s %d is not defined at this point", what, at);
    }
    return OK;
}

static Status note_call(Verifier *verifier, const Attr *symbol, const Function **callee)
{
    REQUIRE(verifier, symbol && symbol->kind == ATTR_STRING, "no function is named to call");
    Routine *routine = find_routine(verifier, symbol->string.chars);
    REQUIRE(verifier, routine, "there is no function @%.200s", symbol->string.chars);
    vec_push(verifier->scratch, &verifier->current->callees, routine);
    *callee = routine->function;
    return OK;
}

static int64_t count_parts(Type type)
{
    int64_t count = 1;
    for (int m = 0; m < type.member_count; m++)
        count += count_parts(type.members[m]);
    return count;
}

static void add_values(Verifier *verifier, Values values)
{
    for (int at = 0; at < values.count && verifier->current->values <= MAX_VALUES; at++)
        verifier->current->values += count_parts(values.items[at]->type);
}

static Status check_size(const Verifier *verifier, const Routine *routine)
{
    bool has_many_operations = routine->operations > MAX_OPERATIONS;
    if (!verifier->limits_size || (!has_many_operations && routine->values <= MAX_VALUES))
        return OK;
    error_set(verifier->error, ERR_UNSUPPORTED, "with its calls inlined, it has more than %d %s",
              has_many_operations ? MAX_OPERATIONS : MAX_VALUES,
              has_many_operations ? "operations" : "operands and results");
    return blame_function(verifier->error, routine->function);
}

static Status verify_operation(Verifier *verifier, const Node *node)
{
    Check check = {verifier->scratch, verifier->error, .node = node};
    TRY(require_in_scope(verifier, "operand", node->operands));
    TRY(define_values(verifier, node->results, node));
    if (node->op == OP_CALL || node->op == OP_COMPOSITE) {
        Key key = node->op == OP_CALL ? KEY_CALLEE : KEY_DECOMPOSITION;
        TRY(note_call(verifier, attrs_find(node->attrs, key), &check.callee));
    }
    TRY(verify_node(&check));
    const Attr *others = attrs_find(node->attrs, KEY_CALLED_COMPUTATIONS);
    for (int at = 0; others && at < others->members.count; at++)
        TRY(note_call(verifier, &others->members.items[at], &check.callee));
    return OK;
}

static Status verify_region(Verifier *verifier, const Region *region, int depth, const Node *owner)
{
    if (depth > MAX_NESTING)
        return fail_at(verifier->error, ERR_UNSUPPORTED, owner, "regions nest more than %d deep",
                       MAX_NESTING);
    add_values(verifier, region->parameters);
    add_values(verifier, region->results);
    TRY(check_size(verifier, verifier->current));
    TRY(blamed(verifier, owner, define_values(verifier, region->parameters, NULL)));
    set_in_scope(verifier, region->parameters, true);
    FOR_EACH (node, region->nodes) {
        verifier->current->operations++;
        add_values(verifier, node->operands);
        add_values(verifier, node->results);
        TRY(check_size(verifier, verifier->current));
        FOR_EACH (inner, node->regions)
            TRY(verify_region(verifier, inner, depth + 1, node));
        TRY(blamed(verifier, node, verify_operation(verifier, node)));
        set_in_scope(verifier, node->results, true);
    }
    TRY(blamed(verifier, owner, require_in_scope(verifier, "returned value", region->results)));
    set_in_scope(verifier, region->parameters, false);
    FOR_EACH (node, region->nodes)
        set_in_scope(verifier, node->results, false);
    return OK;
}

/* Calls can double a program at each level, so a short text could otherwise fill all memory. */
static Status inline_sizes(const Verifier *verifier, Routine *caller)
{
    for (; verifier->limits_size && caller->callees.count; caller->callees.count--) {
        caller->operations += vec_last(caller->callees)->operations;
        caller->values += vec_last(caller->callees)->values;
        TRY(check_size(verifier, caller));
    }
    return OK;
}

/* A depth-first search. A routine that was searched before has no callees left to follow. */
static Status verify_calls(Verifier *verifier, Routine *routines, int count)
{
    Routine **path = NEW_ARRAY(verifier->scratch, Routine *, count);
    for (int root = 0; root < count; root++) {
        path[0] = &routines[root];
        for (int length = 1; length;) {
            Routine *caller = path[length - 1];
            caller->is_on_path = caller->next_callee < caller->callees.count;
            if (!caller->is_on_path) {
                TRY(inline_sizes(verifier, caller));
                length--;
                continue;
            }
            Routine *callee = caller->callees.items[caller->next_callee++];
            if (callee->is_on_path) {
                error_set(verifier->error, ERR_UNSUPPORTED, "its call of @%.200s is recursive",
                          callee->function->name);
                return blame_function(verifier->error, caller->function);
            }
            path[length++] = callee;
        }
    }
    return OK;
}

static Status verify_functions(Verifier *verifier)
{
    int count = verifier->module->functions.count;
    Routine *routines = NEW_ARRAY(verifier->scratch, Routine, count);
    for (int at = 0; at < count; at++) {
        const Function *function = routines[at].function = verifier->module->functions.items[at];
        if (find_routine(verifier, function->name)) {
            error_set(verifier->error, ERR_INVALID, "another function has this name");
            return blame_function(verifier->error, function);
        }
        table_add(verifier->scratch, &verifier->routines_by_name, hash_name(function->name),
                  &routines[at]);
    }
    for (int at = 0; at < count; at++) {
        verifier->current = &routines[at];
        TRY(verify_region(verifier, routines[at].function->body, 0, NULL));
    }
    return verify_calls(verifier, routines, count);
}

static Status verify(const Module *module, bool limits_size, Error *error)
{
    Verifier verifier = {module, arena_child(module->arena), .error = error,
                         .limits_size = limits_size};
    verifier.was_defined = NEW_ARRAY(verifier.scratch, bool, module->value_count);
    verifier.in_scope = NEW_ARRAY(verifier.scratch, const Value *, module->value_count);
    Status status = verify_functions(&verifier);
    arena_destroy(verifier.scratch);
    return status;
}

Status verify_module(const Module *module, Error *error)
{
    return verify(module, false, error);
}

Status verify_input(const Module *module, Error *error)
{
    return verify(module, true, error);
}
