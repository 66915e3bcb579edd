#include "plan/plan.h"

#include "ir/foreign.h"
#include "plan/outline.h"
#include "plan/walk.h"

/* A carry or a donated argument is kept for the value that will be returned in it. */
int walk_preference(const Walk *walk, const Allocation *allocation, const Value *output)
{
    if (allocation->is_carry)
        return allocation->destined == output ? 3 : 0;
    if (allocation->slot.kind == SLOT_ARGUMENT)
        return allocation->destined == output                                    ? 3
               : walk->planner->is_returned[output->id] && !allocation->destined ? 2
                                                                                 : 0;
    return 1;
}

static Allocation *choose_output_memory(Walk *walk, const Unit *unit, const UnitCode *code,
                                        const Value *output)
{
    if (unit->updated) {
        bool is_read = false;
        FOR_EACH (launch, code->launches)
            FOR_EACH (argument, launch.arguments)
                is_read |= argument.value == unit->updated;
        Allocation *target = held_in(walk, unit->updated);
        return !is_read && may_take(walk, unit->updated, unit)
                   ? target
                   : walk_copy(walk, target, unit->updated, COPIED_TO_UPDATE);
    }
    Allocation *best = NULL;
    FOR_EACH (overwrite, code->overwrites) {
        Allocation *candidate = held_in(walk, overwrite.input);
        if (overwrite.output == output && may_take(walk, overwrite.input, unit) &&
            walk_preference(walk, candidate, output) >
                (best ? walk_preference(walk, best, output) : 0))
            best = candidate;
    }
    return best ? best : walk_temporary(walk, type_bytes(output->type));
}

/* Temporaries and outputs are written, unless the launch only reads what an earlier one left. */
static void note_argument(Walk *walk, Step *step, int at, const Unit *unit, const Value *value)
{
    const Program *program = walk->planner->generator->program;
    bool is_own = !value;
    FOR_EACH (output, unit->outputs)
        is_own |= output == value;
    if (!is_own || (step->kind == STEP_LAUNCH &&
                    kernel_only_reads(&program->kernels.items[step->kernel], at))) {
        note_read(walk, step, at, unit, value);
        return;
    }
    if (value && unit->updated)
        note_read(walk, step, at, unit, unit->updated);
    note_write(walk, step, at, value);
}

static void plan_kernel(Walk *walk, const Unit *unit)
{
    Planner *planner = walk->planner;
    const UnitCode *code = map_get(&planner->generator->codes, unit);
    FOR_EACH (output, unit->outputs) {
        Allocation *allocation = choose_output_memory(walk, unit, code, output);
        walk_hold(walk, output, allocation);
        allocation->holders++; /* even if nothing reads it, no other output may take its place */
    }
    Allocation **temporaries =
        NEW_ARRAY(planner->scratch, Allocation *, code->temporary_bytes.count);
    FOR_EACH (bytes, code->temporary_bytes)
        temporaries[bytes_at] = walk_temporary(walk, bytes);
    Nodes nodes = unit_nodes(planner->arena, unit);
    FOR_EACH (launch, code->launches) {
        Step step = {.kind = calls_library(code->plan) ? STEP_MATMUL : STEP_LAUNCH,
                     .kernel = launch.kernel,
                     .part = launch_at,
                     .part_count = code->launches.count,
                     .plan = launch_at == 0 ? code->plan : NULL,
                     .offsets = {launch.offsets[0], launch.offsets[1]}};
        step.nodes.items = nodes.items;
        step.nodes.count = step.nodes.capacity = nodes.count;
        FOR_EACH (argument, launch.arguments) {
            walk_use(walk, &step,
                     argument.value ? held_in(walk, argument.value)
                                    : temporaries[argument.temporary]);
            note_argument(walk, &step, argument_at, unit, argument.value);
        }
        walk_add_step(walk, step);
    }
    FOR_EACH (output, unit->outputs)
        held_in(walk, output)->holders--;
}

/* A handler that works in place gets its operand's own memory, if nothing else needs that. */
static Allocation *choose_reference_memory(Walk *walk, const Unit *unit, const Value *output)
{
    const Node *node = unit->node;
    int aliased = is_foreign_call(node) ? foreign_aliased_operand(node, output->index) : -1;
    if (aliased >= 0) {
        const Value *input = node_operand(node, aliased);
        int uses = 0;
        FOR_EACH (operand, node->operands)
            uses += operand == input;
        if (uses == 1 && may_take(walk, input, unit) &&
            walk_preference(walk, held_in(walk, input), output))
            return held_in(walk, input);
    }
    return walk_temporary(walk, type_bytes(output->type));
}

static void plan_reference(Walk *walk, const Unit *unit)
{
    Planner *planner = walk->planner;
    const Collective *collective = map_get(&planner->collectives, unit->node);
    if (collective) {
        plan_collective(walk, unit, collective);
        return;
    }
    Step step = {.kind = STEP_EVALUATE,
                 .function =
                     outline_node(planner->scratch, planner->module, unit->node, unit->inputs)};
    vec_push(planner->arena, &step.nodes, unit->node);
    FOR_EACH (input, unit->inputs) {
        note_read(walk, &step, step.slots.count, unit, input);
        walk_use(walk, &step, held_in(walk, input));
    }
    FOR_EACH (output, unit->outputs) {
        walk_hold(walk, output, choose_reference_memory(walk, unit, output));
        note_write(walk, &step, step.slots.count, output);
        walk_use(walk, &step, held_in(walk, output));
    }
    walk_add_step(walk, step);
}

static void plan_constant(Walk *walk, const Value *value)
{
    Slot slot = {.kind = SLOT_CONSTANT,
                 .bytes = type_bytes(value->type),
                 .is_device_id = value->node->op == OP_PARTITION_ID};
    if (!slot.is_device_id)
        slot.literal = *value_literal(value);
    walk_hold(walk, value, walk_allocate(walk, slot));
}

static void note_last_readers(Planner *planner, const Partition *partition)
{
    PointerMap own = {0};
    FOR_EACH (parameter, partition->region->parameters)
        map_set(planner->scratch, &own, parameter, parameter);
    for (int u = 0; u < partition->units.count; u++) {
        const Unit *unit = &partition->units.items[u];
        FOR_EACH (input, unit->inputs)
            if (map_get(&own, input))
                planner->last_reader[input->id] = unit;
        FOR_EACH (output, unit->outputs)
            map_set(planner->scratch, &own, output, output);
        FOR_EACH (inner, unit->partitions)
            note_last_readers(planner, inner);
    }
    FOR_EACH (result, partition->region->results)
        planner->is_returned[result->id] |= map_get(&own, result) != NULL;
}

void plan_units(Walk *walk)
{
    Planner *planner = walk->planner;
    for (int u = 0; u < walk->partition->units.count; u++) {
        const Unit *unit = &walk->partition->units.items[u];
        planner->now++;
        land_flights(walk, unit);
        switch (unit->kind) {
        case UNIT_SORT:
        case UNIT_LINALG:
        case UNIT_KERNEL: plan_kernel(walk, unit); break;
        case UNIT_REFERENCE: plan_reference(walk, unit); break;
        case UNIT_ALIAS:
            walk_hold(walk, unit->outputs.items[0], held_in(walk, unit->inputs.items[0]));
            break;
        case UNIT_CONTROL: (unit->node->op == OP_WHILE ? plan_while : plan_case)(walk, unit); break;
        case UNIT_CONSTANT: plan_constant(walk, unit->outputs.items[0]); break;
        }
        FOR_EACH (output, unit->outputs)
            held_in(walk, output)->dies = planner->now;
        FOR_EACH (input, unit->inputs) {
            held_in(walk, input)->dies = planner->now;
            held_in(walk, input)->holders -= dies_at(walk, input, unit);
        }
    }
    planner->now++;
    land_flights(walk, NULL);
}

static void plan_arguments(Walk *walk, const Function *entry)
{
    const Program *program = walk->planner->generator->program;
    const Region *region = walk->partition->region;
    FOR_EACH (parameter, region->parameters) {
        Allocation *argument = walk_allocate(walk, (Slot){.kind = SLOT_ARGUMENT,
                                                          .index = parameter_at,
                                                          .bytes = type_bytes(parameter->type)});
        walk_hold(walk, parameter, argument);
        if (!program->arguments.items[parameter_at].is_donated)
            continue;
        argument->owner = walk->partition;
        const Attr *alias = attrs_named(entry->parameter_attrs[parameter_at], "tf.aliasing_output");
        if (alias && alias->kind == ATTR_INT && alias->integer >= 0 &&
            alias->integer < region->results.count)
            argument->destined = region->results.items[alias->integer];
    }
}

void plan_steps(const Generator *generator, Module *module, const Function *entry,
                const Partition *partition)
{
    Program *program = generator->program;
    Arena *scratch = generator->scratch;
    Planner planner = {.generator = generator,
                       .arena = module->arena,
                       .scratch = scratch,
                       .module = module,
                       .held = NEW_ARRAY(scratch, Allocation *, module->value_count),
                       .last_reader = NEW_ARRAY(scratch, const Unit *, module->value_count),
                       .is_returned = NEW_ARRAY(scratch, bool, module->value_count)};
    Walk walk = {.planner = &planner, .partition = partition, .steps = &program->steps};
    FOR_EACH (collective, program->collectives)
        map_set(scratch, &planner.collectives, collective.node,
                &program->collectives.items[collective_at]);
    note_last_readers(&planner, partition);
    plan_arguments(&walk, entry);
    plan_units(&walk);
    for (int r = 0; r < program->results.count; r++) {
        Slot *slot = &claim_result(&walk, r)->slot;
        if (slot->kind == SLOT_ARGUMENT)
            program->results.items[r].argument = slot->index;
        else
            *slot = (Slot){
                .kind = SLOT_RESULT, .index = r, .bytes = slot->bytes, .element = slot->element};
    }
    lodge_in_results(scratch, planner.allocations);
    program->temporary_bytes = place_temporaries(scratch, planner.allocations);
    number_slots(program, scratch, planner.allocations);
}
