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
} Routine;

typedef struct Verifier {
    const Module *module;
    Arena *scratch;
    Error *error;
    Table routines_by_name;
    Routine *current;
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
    TRY(blamed(verifier, owner, define_values(verifier, region->parameters, NULL)));
    set_in_scope(verifier, region->parameters, true);
    FOR_EACH (node, region->nodes) {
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

/* A depth-first search. A routine that was searched before has no callees left to follow. */
static Status refuse_recursion(Verifier *verifier, Routine *routines, int count)
{
    Routine **path = NEW_ARRAY(verifier->scratch, Routine *, count);
    for (int root = 0; root < count; root++) {
        path[0] = &routines[root];
        for (int length = 1; length;) {
            Routine *caller = path[length - 1];
            caller->is_on_path = caller->next_callee < caller->callees.count;
            if (!caller->is_on_path) {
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
    return refuse_recursion(verifier, routines, count);
}

Status verify_module(const Module *module, Error *error)
{
    Verifier verifier = {module, arena_child(module->arena), .error = error};
    verifier.was_defined = NEW_ARRAY(verifier.scratch, bool, module->value_count);
    verifier.in_scope = NEW_ARRAY(verifier.scratch, const Value *, module->value_count);
    Status status = verify_functions(&verifier);
    arena_destroy(verifier.scratch);
    return status;
}
