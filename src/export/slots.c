/* Where each slot lives. A caller's arguments are never written, so a donated one is first copied
 * to the memory in which the program works on it: its result's, which may be its own. */
#include "export/model.h"

#include "base/arith.h"

static int add_slot(Model *model, const char *stem, int number, ModelSlot slot)
{
    slot.name = arena_printf(model->arena, "%s%d", stem, number);
    vec_push(model->arena, &model->slots, slot);
    return model->slots.count - 1;
}

static int add_port(Model *model, Home home, int number)
{
    Ports ports = home == HOME_RESULT ? model->results : model->arguments;
    int64_t bytes = type_bytes(ports.items[number].type);
    return add_slot(model, home == HOME_RESULT ? "result" : "arg", number,
                    (ModelSlot){.home = home, .bytes = bytes, .number = number});
}

static int add_inner(Model *model, Home home, const Slot *slot)
{
    return add_slot(
        model, "temp", model->slots.count,
        (ModelSlot){
            .home = home, .bytes = slot->bytes, .offset = slot->offset, .number = slot->index});
}

int add_temporary(Model *model, int64_t bytes)
{
    Slot slot = {.offset = round_up(model->temporary_bytes, BUFFER_ALIGNMENT), .bytes = bytes};
    model->temporary_bytes = slot.offset + bytes;
    return add_inner(model, HOME_WORKSPACE, &slot);
}

/* A result's memory may serve temporaries first, whose elements may be wider. */
static void add_in_result(Model *model, const Slot *slot, int *slots_left)
{
    Port *port = &model->results.items[slot->index];
    port->alignment = (int)max_i64(port->alignment, element_bytes(element_part(slot->element)));
    if (slots_left[slot->index]-- == 1 && slot->bytes == type_bytes(port->type))
        add_port(model, HOME_RESULT, slot->index);
    else
        add_inner(model, HOME_RESULT, slot);
}

/* The program's own word comes first, so that the header does not vary with the memory plan. */
static void pair_results(Model *model)
{
    const Program *program = model->program;
    const Function *entry = module_function(program->module, "main");
    bool *is_paired = NEW_ARRAY(model->arena, bool, model->arguments.count);
    FOR_EACH (argument, program->arguments) {
        const Attr *alias = argument.is_donated ? attrs_named(entry->parameter_attrs[argument_at],
                                                              "tf.aliasing_output")
                                                : NULL;
        if (!alias || alias->kind != ATTR_INT || alias->integer < 0 ||
            alias->integer >= model->results.count)
            continue;
        Port *result = &model->results.items[alias->integer];
        is_paired[argument_at] =
            result->replaces < 0 && type_bytes(result->type) == type_bytes(argument.type);
        result->replaces = is_paired[argument_at] ? argument_at : result->replaces;
    }
    FOR_EACH (result, program->results) {
        Port *port = &model->results.items[result_at];
        if (result.argument >= 0 && !is_paired[result.argument] && port->replaces < 0)
            port->replaces = result.argument;
    }
}

/* `result` is the one that the program leaves in the argument's memory, or -1. */
static void add_donated(Model *model, const Slot *slot, int result)
{
    if (result >= 0 && model->results.items[result].replaces == slot->index)
        add_port(model, HOME_RESULT, result);
    else
        add_temporary(model, slot->bytes);
}

static void move_donated(Model *model, int number, int result)
{
    const Slot *slot = &model->program->slots.items[number];
    vec_push(model->arena, &model->first_moves,
             (Move){number, add_port(model, HOME_ARGUMENT, slot->index)});
    if (result >= 0 && model->slots.items[number].home != HOME_RESULT)
        vec_push(model->arena, &model->last_moves,
                 (Move){add_port(model, HOME_RESULT, result), number});
}

static bool is_donated(const Program *program, const Slot *slot)
{
    return slot->kind == SLOT_ARGUMENT && program->arguments.items[slot->index].is_donated;
}

void place_slots(Model *model)
{
    const Program *program = model->program;
    pair_results(model);
    int *held = NEW_ARRAY(model->arena, int, program->arguments.count); /* a result, plus one */
    FOR_EACH (result, program->results)
        if (result.argument >= 0)
            held[result.argument] = result_at + 1;
    int *slots_left = NEW_ARRAY(model->arena, int, program->results.count);
    FOR_EACH (slot, program->slots)
        if (slot.kind == SLOT_RESULT)
            slots_left[slot.index]++;
    model->temporary_bytes = program->temporary_bytes;
    FOR_EACH (slot, program->slots) {
        if (is_donated(program, &slot))
            add_donated(model, &slot, held[slot.index] - 1);
        else if (slot.kind == SLOT_ARGUMENT)
            add_port(model, HOME_ARGUMENT, slot.index);
        else if (slot.kind == SLOT_RESULT)
            add_in_result(model, &slot, slots_left);
        else
            add_inner(model, HOME_WORKSPACE, &slot); /* constants move later */
    }
    FOR_EACH (slot, program->slots)
        if (is_donated(program, &slot))
            move_donated(model, slot_at, held[slot.index] - 1);
}

int64_t table_bytes(const Model *model)
{
    enum { WIDEST_POINTER = 8 };
    return round_up((int64_t)(model->slots.count + model->most_operands) * WIDEST_POINTER,
                    BUFFER_ALIGNMENT);
}

/* The gap keeps one thread's scratch off the cache lines that its neighbour's prefetcher takes. */
int64_t thread_bytes(const Model *model)
{
    enum { GAP = 2 * BUFFER_ALIGNMENT };
    return model->scratch_bytes ? round_up(model->scratch_bytes, BUFFER_ALIGNMENT) + GAP : 0;
}

/* With room to reach a boundary from any address. */
int64_t workspace_bytes(const Model *model)
{
    return BUFFER_ALIGNMENT + table_bytes(model) +
           round_up(model->temporary_bytes, BUFFER_ALIGNMENT);
}
