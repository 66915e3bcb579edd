/* A tiny program with collectives. The evaluator takes the stretches between them, so that it never
 * blocks and one thread can run every device. No memory is shared, there being so little. */
#include "base/arith.h"
#include "plan/outline.h"
#include "plan/plan.h"

typedef struct Stretcher {
    Arena *scratch;
    Module *module;
    Program *program;
    const Region *body;
    int *slots;     /* by value id: one more than the slot that has it */
    int *last_uses; /* by value id: a node's position, or the count of nodes for a result */
} Stretcher;

static int add_slot(const Stretcher *s, Slot slot)
{
    vec_push(s->module->arena, &s->program->slots, slot);
    return s->program->slots.count - 1;
}

static int slot_of(const Stretcher *s, const Value *value)
{
    if (s->slots[value->id])
        return s->slots[value->id] - 1;
    Slot slot = {.kind = SLOT_TEMPORARY, .bytes = type_bytes(value->type)};
    FOR_EACH (result, s->body->results)
        if (result == value)
            slot = (Slot){.kind = SLOT_RESULT, .index = result_at, .bytes = slot.bytes};
    if (slot.kind == SLOT_TEMPORARY) {
        slot.offset = s->program->temporary_bytes;
        s->program->temporary_bytes += round_up(slot.bytes, BUFFER_ALIGNMENT);
    }
    s->slots[value->id] = add_slot(s, slot) + 1;
    return s->slots[value->id] - 1;
}

static void add_step(const Stretcher *s, Step step, Values inputs, Values outputs)
{
    FOR_EACH (input, inputs)
        vec_push(s->module->arena, &step.slots, slot_of(s, input));
    FOR_EACH (output, outputs)
        vec_push(s->module->arena, &step.slots, slot_of(s, output));
    vec_push(s->module->arena, &s->program->steps, step);
}

/* The nodes from `first` up to `end`. What they read from before has its slot already. */
static void add_stretch(const Stretcher *s, int first, int end)
{
    Step step = {.kind = STEP_EVALUATE};
    Region stretch = {0};
    PointerMap taken = {0};
    for (int at = first; at < end; at++) {
        Node *node = s->body->nodes.items[at];
        vec_push(s->module->arena, &step.nodes, node);
        vec_push(s->scratch, &stretch.nodes, node);
        Values inputs = node_inputs(s->scratch, node);
        FOR_EACH (input, inputs) {
            if (s->slots[input->id] && !map_get(&taken, input))
                vec_push(s->scratch, &stretch.parameters, input);
            map_set(s->scratch, &taken, input, input);
        }
        FOR_EACH (result, node->results)
            if (s->last_uses[result->id] >= end)
                vec_push(s->scratch, &stretch.results, result);
    }
    step.function = outline_region(s->scratch, s->module, &stretch);
    add_step(s, step, stretch.parameters, stretch.results);
}

static Status add_exchange(const Stretcher *s, const Node *node, Processes processes, Error *error)
{
    Step start = {.kind = STEP_START, .collective = s->program->collectives.count};
    TRY(add_collective(s->program, node, processes, error));
    vec_push(s->module->arena, &start.nodes, node);
    add_step(s, start, node->operands, node->results);
    add_step(s, (Step){.kind = STEP_WAIT, .collective = start.collective}, node->operands,
             node->results);
    return OK;
}

/* For a result that is an argument, or is given twice. */
static void copy_results(const Stretcher *s)
{
    Arena *arena = s->module->arena;
    FOR_EACH (result, s->body->results) {
        int source = slot_of(s, result);
        Slot slot = s->program->slots.items[source];
        if (slot.kind == SLOT_RESULT && slot.index == result_at)
            continue;
        Step copy = {.kind = STEP_COPY};
        vec_push(arena, &copy.slots, source);
        vec_push(arena, &copy.slots,
                 add_slot(s, (Slot){.kind = SLOT_RESULT, .index = result_at, .bytes = slot.bytes}));
        vec_push(arena, &s->program->steps, copy);
    }
}

Status plan_stretches(Arena *scratch, Module *module, Program *program, const Function *entry,
                      Processes processes, Error *error)
{
    const Region *body = entry->body;
    Stretcher s = {scratch,
                   module,
                   program,
                   body,
                   NEW_ARRAY(scratch, int, module->value_count),
                   NEW_ARRAY(scratch, int, module->value_count)};
    FOR_EACH (node, body->nodes) {
        Values inputs = node_inputs(scratch, node);
        FOR_EACH (input, inputs)
            s.last_uses[input->id] = node_at;
    }
    FOR_EACH (result, body->results)
        s.last_uses[result->id] = body->nodes.count;
    FOR_EACH (parameter, body->parameters)
        s.slots[parameter->id] = 1 + add_slot(&s, (Slot){.kind = SLOT_ARGUMENT,
                                                         .index = parameter_at,
                                                         .bytes = type_bytes(parameter->type)});
    for (int first = 0, end = 0; end <= body->nodes.count; end++) {
        const Node *node = end < body->nodes.count ? body->nodes.items[end] : NULL;
        if (node && !(op_has(node->op, TRAIT_COLLECTIVE) && has_back_end(node)))
            continue;
        if (first < end)
            add_stretch(&s, first, end);
        if (node)
            TRY(add_exchange(&s, node, processes, error));
        first = end + 1;
    }
    copy_results(&s);
    return OK;
}
