/* A program's arguments and results, and programs that only the evaluator runs. */
#include "plan/plan.h"

static bool fits_a_result(const Function *entry, int parameter)
{
    int64_t bytes = type_bytes(entry->body->parameters.items[parameter]->type);
    FOR_EACH (result, entry->body->results)
        if (type_bytes(result->type) == bytes)
            return true;
    return false;
}

/* As in XLA, a donor that no result could use is left to its owner. */
static bool asks_for_donation(const Function *entry, int parameter)
{
    if (!entry->parameter_attrs)
        return false;
    Attrs attrs = entry->parameter_attrs[parameter];
    const Attr *donor = attrs_named(attrs, "jax.buffer_donor");
    return attrs_named(attrs, "tf.aliasing_output") ||
           (donor && donor->kind == ATTR_INT && donor->integer && fits_a_result(entry, parameter));
}

static Status refuse_tuples(Values values, const char *what, Error *error)
{
    FOR_EACH (value, values)
        if (value->type.element == ELEMENT_TUPLE)
            return fail(error, ERR_UNSUPPORTED,
                        "%s %d of main is a tuple; pass its members one by one", what, value_at);
    return OK;
}

Status plan_interface(Module *module, const Function *entry, const Target *target,
                      Program **program, Error *error)
{
    TRY(refuse_tuples(entry->body->parameters, "argument", error));
    TRY(refuse_tuples(entry->body->results, "result", error));
    Program *empty = *program = NEW(module->arena, Program);
    empty->module = module;
    empty->target = *target;
    FOR_EACH (value, entry->body->parameters)
        vec_push(module->arena, &empty->arguments,
                 (ProgramArgument){value->type, asks_for_donation(entry, value_at)});
    FOR_EACH (value, entry->body->results)
        vec_push(module->arena, &empty->results, (ProgramResult){value->type, -1});
    return OK;
}

static void add_slots(Program *program, Step *step, SlotKind kind, Values values)
{
    Arena *arena = program->module->arena;
    FOR_EACH (value, values) {
        vec_push(arena, &step->slots, program->slots.count);
        vec_push(arena, &program->slots,
                 (Slot){.kind = kind, .index = value_at, .bytes = type_bytes(value->type)});
    }
}

void plan_evaluation(Program *program, const Function *entry)
{
    Arena *arena = program->module->arena;
    Step step = {.kind = STEP_EVALUATE, .function = entry};
    add_slots(program, &step, SLOT_ARGUMENT, entry->body->parameters);
    add_slots(program, &step, SLOT_RESULT, entry->body->results);
    FOR_EACH (node, entry->body->nodes)
        vec_push(arena, &step.nodes, node);
    vec_push(arena, &program->steps, step);
}
