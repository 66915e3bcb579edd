#include "compile/compile.h"

typedef struct Compilation {
    Module *module;
    const CompileOptions *options;
    Program *program;
    Error *error;
} Compilation;

static Status plan_reference(void *context)
{
    Compilation *c = context;
    Arena *arena = c->module->arena;
    const Function *entry = module_function(c->module, "main");
    if (!entry)
        return fail(c->error, ERR_INVALID, "the program has no function named main");
    Program *program = c->program = NEW(arena, Program);
    program->module = c->module;
    program->target = c->options->target;
    program->is_reference = true;
    Step step = {.kind = STEP_EVALUATE, .function = entry};
    FOR_EACH (value, entry->body->parameters) {
        vec_push(arena, &step.slots, program->slots.count);
        vec_push(
            arena, &program->slots,
            (Slot){.kind = SLOT_ARGUMENT, .index = value_at, .bytes = type_bytes(value->type)});
        vec_push(arena, &program->arguments, (ProgramArgument){.type = value->type});
    }
    FOR_EACH (value, entry->body->results) {
        vec_push(arena, &step.slots, program->slots.count);
        vec_push(arena, &program->slots,
                 (Slot){.kind = SLOT_RESULT, .index = value_at, .bytes = type_bytes(value->type)});
        vec_push(arena, &program->results, (ProgramResult){value->type, -1});
    }
    FOR_EACH (node, entry->body->nodes)
        vec_push(arena, &step.nodes, node);
    vec_push(arena, &program->steps, step);
    return OK;
}

Status compile_module(Module *module, const CompileOptions *options, const Program **program,
                      Error *error)
{
    Compilation c = {.module = module, .options = options, .error = error};
    TRY(arena_guard(module->arena, error, plan_reference, &c));
    *program = c.program;
    return OK;
}
