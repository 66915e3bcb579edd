/* The attributes that place operations, arguments and results. */
#include "ir/annotate.h"
#include "pipeline/pipeline.h"
#include "pipeline/tasks.h"
#include "simplify/passes.h"

#include <inttypes.h>
#include <string.h>

/* To the inliner a stage call looks like a custom call to this, so it stays. */
#define STAGE_TARGET "plait.stage"

static bool is_marked(Attrs attrs)
{
    return attrs_named(attrs, DEVICES_ATTRIBUTE) || attrs_named(attrs, STAGE_ATTRIBUTE);
}

const Node *first_placed_node(const Region *region)
{
    FOR_EACH (node, region->nodes) {
        if (is_marked(node->attrs))
            return node;
        FOR_EACH (inner, node->regions) {
            const Node *placed = first_placed_node(inner);
            if (placed)
                return placed;
        }
    }
    return NULL;
}

static bool any_marked(const Attrs *each, Values values)
{
    for (int at = 0; each && at < values.count; at++)
        if (is_marked(each[at]))
            return true;
    return false;
}

bool is_pipeline(const Module *module)
{
    FOR_EACH (function, module->functions)
        if (first_placed_node(function->body) ||
            any_marked(function->parameter_attrs, function->body->parameters) ||
            any_marked(function->result_attrs, function->body->results))
            return true;
    return attrs_named(module->attrs, MERGE_BYTES_ATTRIBUTE) != NULL;
}

bool spans_stages(const Node *node)
{
    if (!is_control_flow(node) || is_marked(node->attrs))
        return false;
    FOR_EACH (region, node->regions)
        if (first_placed_node(region))
            return true;
    return false;
}

const char *marked_stage(const Node *node)
{
    const Attr *name = attrs_named(node->attrs, STAGE_ATTRIBUTE);
    return name && name->kind == ATTR_STRING ? name->string.chars : NULL;
}

bool is_stage_call(const Node *node)
{
    return node->op == OP_CUSTOM_CALL && is_marked(node->attrs) &&
           strcmp(node_string(node, KEY_CALL_TARGET_NAME), STAGE_TARGET) == 0 &&
           attrs_find(node->attrs, KEY_CALLEE);
}

Ints marked_numbers(Arena *arena, Attrs attrs, const char *name)
{
    const Attr *attr = attrs_named(attrs, name);
    if (attr && attr->kind == ATTR_INTS)
        return attr->ints;
    const Literal *list = attr && attr->kind == ATTR_LITERAL ? &attr->literal : NULL;
    if (!list || list->type.rank != 1 || list->type.dims[0] > MAX_DEVICES ||
        !element_is(list->type.element, CLASS_INTEGER))
        return (Ints){0};
    int64_t *numbers = NEW_ARRAY(arena, int64_t, list->type.dims[0]);
    for (int at = 0; at < list->type.dims[0]; at++)
        numbers[at] = load_integer(list->type.element, literal_at(list, at));
    return (Ints){numbers, (int)list->type.dims[0]};
}

const Mesh *marked_home(Pipeliner *p, Attrs attrs)
{
    Ints numbers = marked_numbers(p->scratch, attrs, DEVICES_ATTRIBUTE);
    int *devices = NEW_ARRAY(p->scratch, int, numbers.count);
    FOR_EACH (number, numbers)
        devices[number_at] = (int)number;
    return numbers.count ? fleet_mesh(&p->fleet, devices, numbers.count, (IntVec){0}) : NULL;
}

typedef struct Checker {
    Pipeliner *p;
    int64_t device_count; /* as stated, or else the most that there can be */
    int needed;
    int *last_lists, list_count; /* by device: the last list to name it */
    VEC(Node *) calls;
    bool has_effects;
} Checker;

/* The message goes on from the name of what is marked. */
static Status check_devices(Checker *c, Attrs attrs)
{
    Error *error = c->p->error;
    Ints devices = marked_numbers(c->p->scratch, attrs, DEVICES_ATTRIBUTE);
    if (!devices.count)
        return fail(error, ERR_INVALID, "needs a list of devices in `%s`", DEVICES_ATTRIBUTE);
    c->list_count++;
    FOR_EACH (device, devices) {
        if (device < 0 || device >= c->device_count)
            return fail(error, ERR_INVALID,
                        "is on device %" PRId64 ", and the program's go from 0 to %" PRId64, device,
                        c->device_count - 1);
        if (c->last_lists[device] == c->list_count)
            return fail(error, ERR_INVALID, "lists device %" PRId64 " twice", device);
        c->last_lists[device] = c->list_count;
        c->needed = device < c->needed ? c->needed : (int)device + 1;
    }
    return OK;
}

static Status check_node(Checker *c, Node *node)
{
    Error *error = c->p->error;
    if (node->op == OP_COMPOSITE)
        return fail(error, ERR_UNSUPPORTED, "is a composite; call its decomposition instead");
    TRY(check_devices(c, node->attrs));
    Ints donated = marked_numbers(c->p->scratch, node->attrs, DONATED_ATTRIBUTE);
    FOR_EACH (operand, donated)
        if (operand < 0 || operand >= node->operands.count)
            return fail(error, ERR_INVALID, "has no operand %" PRId64 " to donate", operand);
    if (node->op == OP_CALL)
        vec_push(c->p->scratch, &c->calls, node);
    return OK;
}

static Status check_region(Checker *c, const Region *region)
{
    Error *error = c->p->error;
    FOR_EACH (node, region->nodes) {
        c->has_effects |= node_acts(node);
        if (is_marked(node->attrs) && check_node(c, node) != OK) {
            if (marked_stage(node))
                error_prefix(error, "stage `%s` ", marked_stage(node));
            else
                error_prefix(error, "it ");
            error_blame(error, node);
            return error->status;
        }
        FOR_EACH (inner, node->regions)
            TRY(check_region(c, inner));
    }
    return OK;
}

static Status check_signature(Checker *c, const Attrs *each, Values values, const char *what)
{
    Error *error = c->p->error;
    for (int at = 0; each && at < values.count; at++) {
        Status status = is_marked(each[at]) ? check_devices(c, each[at]) : OK;
        if (attrs_named(each[at], AXIS_ORDER_ATTRIBUTE))
            status =
                fail(error, ERR_UNSUPPORTED, "has an axis order, which a pipeline cannot keep");
        if (status != OK) {
            error_prefix(error, "%s %d of main ", what, at);
            return status;
        }
    }
    return OK;
}

static int64_t stated_count(const Module *module, const char *name, int given)
{
    const Attr *attr = attrs_named(module->attrs, name);
    return given ? given : attr && attr->kind == ATTR_INT ? attr->integer : 0;
}

static Status check_module(Checker *c)
{
    Pipeliner *p = c->p;
    int64_t stated = stated_count(p->module, "mhlo.num_partitions", p->options->partitions);
    if (stated < 0 || stated > MAX_DEVICES ||
        stated_count(p->module, "mhlo.num_replicas", p->options->replicas) > 1)
        return fail(p->error, ERR_UNSUPPORTED, "a pipeline has one replica, on up to %d devices",
                    MAX_DEVICES);
    c->device_count = stated ? stated : MAX_DEVICES;
    c->last_lists = NEW_ARRAY(p->scratch, int, c->device_count);
    FOR_EACH (function, p->module->functions)
        TRY(check_region(c, function->body));
    const Function *entry = p->entry;
    TRY(check_signature(c, entry->parameter_attrs, entry->body->parameters, "argument"));
    TRY(check_signature(c, entry->result_attrs, entry->body->results, "result"));
    p->fleet = (Fleet){p->module->arena, 1, .partitions = stated ? (int)stated : c->needed};
    return OK;
}

static void disguise_call(Arena *arena, Node *call, bool has_effects)
{
    call->op = OP_CUSTOM_CALL;
    if (!marked_stage(call)) {
        Attr name = attr_string(arena, KEY_OTHER, node_string(call, KEY_CALLEE));
        name.name = STAGE_ATTRIBUTE;
        vec_push(arena, &call->attrs, name);
    }
    vec_push(arena, &call->attrs, attr_string(arena, KEY_CALL_TARGET_NAME, STAGE_TARGET));
    vec_push(arena, &call->attrs, attr_int(KEY_HAS_SIDE_EFFECT, has_effects));
}

void erase_marks(Arena *arena, Node *node)
{
    bool is_call = is_stage_call(node);
    Attrs all = node->attrs;
    node->attrs = (Attrs){0};
    node->op = is_call ? OP_CALL : node->op;
    FOR_EACH (attr, all)
        if (is_call ? attr.key == KEY_CALLEE
                    : strcmp(attr.name, STAGE_ATTRIBUTE) != 0 &&
                          strcmp(attr.name, DEVICES_ATTRIBUTE) != 0)
            vec_push(arena, &node->attrs, attr);
}

static void substitute(Value *const *replacements, Values values)
{
    for (int at = 0; at < values.count; at++)
        if (replacements[values.items[at]->id])
            values.items[at] = replacements[values.items[at]->id];
}

/* A barrier, or a carry that never changes, would drag values from their homes for nothing. */
static void skip_detours(Value **replacements, const Region *region)
{
    FOR_EACH (node, region->nodes) {
        substitute(replacements, node->operands);
        const Region *body =
            node->op == OP_WHILE && spans_stages(node) ? node->regions.items[1] : NULL;
        bool is_barrier = node->op == OP_OPTIMIZATION_BARRIER && !is_marked(node->attrs);
        FOR_EACH (operand, node->operands) {
            if (!is_barrier &&
                !(body && body->results.items[operand_at] == body->parameters.items[operand_at]))
                continue;
            replacements[node_result(node, operand_at)->id] = operand;
            FOR_EACH (inner, node->regions)
                replacements[inner->parameters.items[operand_at]->id] = operand;
        }
        FOR_EACH (inner, node->regions)
            skip_detours(replacements, inner);
    }
    substitute(replacements, region->results);
}

Status read_marks(Pipeliner *p)
{
    Checker c = {p, .needed = 1};
    TRY(check_module(&c));
    p->everywhere = fleet_mesh(&p->fleet, NULL, p->fleet.partitions, (IntVec){0});
    FOR_EACH (call, c.calls)
        disguise_call(p->module->arena, call, c.has_effects);
    TRY(inline_calls(p->module, p->entry, p->error));
    skip_detours(NEW_ARRAY(p->scratch, Value *, p->module->value_count), p->entry->body);
    prune(p->module, p->entry->body);
    return OK;
}
