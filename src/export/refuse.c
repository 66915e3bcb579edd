/* What only the runtime can do. */
#include "export/model.h"

#include "base/quote.h"
#include "ir/foreign.h"
#include "pipeline/pipeline.h"

#include <string.h>

Status refuse_pipelines(const Module *module, Error *error)
{
    if (!is_pipeline(module))
        return OK;
    error_set(error, ERR_UNSUPPORTED,
              "a pipeline cannot be exported; export each stage's function by itself");
    const Node *placed = NULL;
    FOR_EACH (function, module->functions)
        placed = placed ? placed : first_placed_node(function->body);
    if (placed)
        error_blame(error, placed);
    return ERR_UNSUPPORTED;
}

static const Node *first_communication(Steps steps)
{
    FOR_EACH (step, steps) {
        if (step_communications(&step))
            return step.nodes.items[0];
        FOR_EACH (body, step.bodies) {
            const Node *inner = first_communication(body);
            if (inner)
                return inner;
        }
    }
    return NULL;
}

static Status refuse_devices(const Program *program, Error *error)
{
    error_set(error, ERR_UNSUPPORTED,
              "a program for %d devices cannot be exported, since exported code runs on one",
              program_device_count(program));
    const Node *collective = first_communication(program->steps);
    const Location *where = &module_function(program->module, "main")->location;
    if (collective)
        error_blame(error, collective);
    else if (where->file)
        error_prefix(error, "%s:%d:%d: ", where->file, where->line, where->column);
    return ERR_UNSUPPORTED;
}

static Status refuse_call(Arena *arena, const Node *node, Error *error)
{
    const char *target = node_string(node, KEY_CALL_TARGET_NAME);
    Text shown = {.arena = arena};
    text_add_printable(&shown, target);
    if (!is_foreign_call(node))
        return fail_at(error, ERR_UNSUPPORTED, node, "the check `%s` cannot be exported",
                       text_string(&shown));
    if (strstr(target, "python") && strstr(target, "callback"))
        return fail_at(error, ERR_UNSUPPORTED, node, "a callback to Python cannot be exported");
    bool is_lapack = strncmp(target, "lapack_", strlen("lapack_")) == 0;
    return fail_at(error, ERR_UNSUPPORTED, node,
                   "the %s `%s` cannot be exported, since exported code calls no library",
                   is_lapack ? "LAPACK routine" : "FFI handler", text_string(&shown));
}

static bool gives_data(const Node *node)
{
    FOR_EACH (result, node->results)
        if (result->type.element == ELEMENT_TUPLE || type_bytes(result->type))
            return true;
    return false;
}

/* A call may hide in a region, such as a sort's comparator. */
static Status refuse_effects(Arena *arena, const Node *node, Error *error)
{
    if (node->op == OP_CUSTOM_CALL && !is_annotation(node))
        return refuse_call(arena, node, error);
    if (op_has(node->op, TRAIT_COLLECTIVE) ||
        (op_has(node->op, TRAIT_EFFECT) && node->op != OP_RNG))
        return fail_at(error, ERR_UNSUPPORTED, node,
                       "communication with a host or a device cannot be exported");
    FOR_EACH (region, node->regions)
        FOR_EACH (inner, region->nodes)
            TRY(refuse_effects(arena, inner, error));
    return OK;
}

static Status refuse_steps(Arena *arena, Steps steps, Error *error)
{
    FOR_EACH (step, steps) {
        FOR_EACH (body, step.bodies)
            TRY(refuse_steps(arena, body, error));
        if (step.kind == STEP_LAUNCH || step.kind == STEP_COPY || step.bodies.count)
            continue;
        const Node *node = step.nodes.items[0];
        TRY(refuse_effects(arena, node, error));
        bool is_transform = node->op == OP_FFT && type_count(node_operand(node, 0)->type);
        if (gives_data(node) && !is_transform)
            return fail_at(error, ERR_UNSUPPORTED, node,
                           "this cannot be exported, since only Plait's evaluator can run it");
    }
    return OK;
}

Status refuse_what_needs_plait(const Program *program, Error *error)
{
    if (program_device_count(program) > 1)
        return refuse_devices(program, error);
    return refuse_steps(program->module->arena, program->steps, error);
}
