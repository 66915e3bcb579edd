#include "plan/plan.h"

#include "ir/foreign.h"
#include "plan/memory.h"
#include "plan/outline.h"

typedef struct Planner {
    const Generator *generator;
    Arena *arena, *scratch;
    Module *module;
    Allocations allocations; /* a step's slots are their numbers */
    Allocation **held;       /* by value id */
    /* By value id: the last unit of its own region to read it, and whether that region returns it.
     */
    const Unit **last_reader;
    bool *is_returned;
    int now;
} Planner;

/* One region's planning. */
typedef struct Walk {
    Planner *planner;
    const Partition *partition;
    Steps *steps;
} Walk;

static void plan_units(Walk *walk);

static Allocation *allocate(Walk *walk, Slot slot)
{
    Planner *planner = walk->planner;
    Allocation *allocation = NEW(planner->scratch, Allocation);
    *allocation = (Allocation){.slot = slot,
                               .number = planner->allocations.count,
                               .born = planner->now,
                               .dies = planner->now,
                               .owner = slot.kind == SLOT_TEMPORARY ? walk->partition : NULL};
    vec_push(planner->scratch, &planner->allocations, allocation);
    return allocation;
}

static Allocation *allocate_temporary(Walk *walk, int64_t bytes)
{
    return allocate(walk, (Slot){.kind = SLOT_TEMPORARY, .bytes = bytes});
}

static Allocation *held_in(const Walk *walk, const Value *value)
{
    return walk->planner->held[value->id];
}

static void hold(Walk *walk, const Value *value, Allocation *allocation)
{
    Planner *planner = walk->planner;
    planner->held[value->id] = allocation;
    allocation->holders += planner->last_reader[value->id] || planner->is_returned[value->id];
}

static void use(Walk *walk, Step *step, Allocation *allocation)
{
    allocation->dies = walk->planner->now;
    vec_push(walk->planner->arena, &step->slots, allocation->number);
}

static void add_step(Walk *walk, Step step)
{
    vec_push(walk->planner->arena, walk->steps, step);
}

static void copy_into(Walk *walk, Allocation *from, Allocation *to)
{
    Step step = {.kind = STEP_COPY};
    use(walk, &step, from);
    use(walk, &step, to);
    if (from->slot.bytes)
        add_step(walk, step);
}

static Allocation *copy_of(Walk *walk, Allocation *original)
{
    Allocation *copy = allocate_temporary(walk, original->slot.bytes);
    copy_into(walk, original, copy);
    return copy;
}

static bool dies_at(const Walk *walk, const Value *value, const Unit *unit)
{
    return walk->planner->last_reader[value->id] == unit && !walk->planner->is_returned[value->id];
}

/* Whether `unit` is the last to need the memory that holds `value`, and may write to it. */
static bool may_take(const Walk *walk, const Value *value, const Unit *unit)
{
    const Allocation *allocation = held_in(walk, value);
    return allocation->owner == walk->partition && allocation->holders == 1 &&
           dies_at(walk, value, unit);
}

/* A carry or a donated argument is kept for the value that will be returned in it. */
static int preference(const Walk *walk, const Allocation *allocation, const Value *output)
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
        return !is_read && may_take(walk, unit->updated, unit) ? target : copy_of(walk, target);
    }
    Allocation *best = NULL;
    FOR_EACH (overwrite, code->overwrites) {
        Allocation *candidate = held_in(walk, overwrite.input);
        if (overwrite.output == output && may_take(walk, overwrite.input, unit) &&
            preference(walk, candidate, output) > (best ? preference(walk, best, output) : 0))
            best = candidate;
    }
    return best ? best : allocate_temporary(walk, type_bytes(output->type));
}

static void plan_kernel(Walk *walk, const Unit *unit)
{
    Planner *planner = walk->planner;
    const UnitCode *code = map_get(&planner->generator->codes, unit);
    FOR_EACH (output, unit->outputs) {
        Allocation *allocation = choose_output_memory(walk, unit, code, output);
        hold(walk, output, allocation);
        allocation->holders++; /* even if nothing reads it, no other output may take its place */
    }
    Allocation **temporaries =
        NEW_ARRAY(planner->scratch, Allocation *, code->temporary_bytes.count);
    FOR_EACH (bytes, code->temporary_bytes)
        temporaries[bytes_at] = allocate_temporary(walk, bytes);
    Nodes nodes = unit_nodes(planner->arena, unit);
    FOR_EACH (launch, code->launches) {
        Step step = {.kind = STEP_LAUNCH,
                     .kernel = launch.kernel,
                     .is_matmul = code->is_matmul && launch_at == 0};
        step.nodes.items = nodes.items;
        step.nodes.count = step.nodes.capacity = nodes.count;
        FOR_EACH (argument, launch.arguments)
            use(walk, &step,
                argument.value ? held_in(walk, argument.value) : temporaries[argument.temporary]);
        add_step(walk, step);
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
            preference(walk, held_in(walk, input), output))
            return held_in(walk, input);
    }
    return allocate_temporary(walk, type_bytes(output->type));
}

static void plan_reference(Walk *walk, const Unit *unit)
{
    Planner *planner = walk->planner;
    Step step = {.kind = STEP_EVALUATE,
                 .function =
                     outline_node(planner->scratch, planner->module, unit->node, unit->inputs)};
    vec_push(planner->arena, &step.nodes, unit->node);
    FOR_EACH (input, unit->inputs)
        use(walk, &step, held_in(walk, input));
    FOR_EACH (output, unit->outputs) {
        hold(walk, output, choose_reference_memory(walk, unit, output));
        use(walk, &step, held_in(walk, output));
    }
    add_step(walk, step);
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

/* Memory that holds result `at` of the walk's region and nothing else that outlives the region. */
static Allocation *claim_result(Walk *walk, int at)
{
    Allocation *allocation = held_in(walk, walk->partition->region->results.items[at]);
    if (allocation->owner != walk->partition || allocation->is_carry || allocation->is_claimed)
        allocation = copy_of(walk, allocation);
    allocation->is_claimed = true;
    return allocation;
}

static Walk enter(Walk *outer, const Unit *unit, Step *step, int region)
{
    Planner *planner = outer->planner;
    if (!step->bodies.count) {
        step->bodies.count = step->bodies.capacity = unit->partitions.count;
        step->bodies.items = NEW_ARRAY(planner->arena, Steps, unit->partitions.count);
    }
    return (Walk){planner, unit->partitions.items[region], &step->bodies.items[region]};
}

static void plan_case(Walk *walk, const Unit *unit)
{
    Step step = {.kind = STEP_CASE};
    use(walk, &step, held_in(walk, node_operand(unit->node, 0)));
    FOR_EACH (output, unit->outputs)
        hold(walk, output, allocate_temporary(walk, type_bytes(output->type)));
    for (int b = 0; b < unit->partitions.count; b++) {
        Walk branch = enter(walk, unit, &step, b);
        plan_units(&branch);
        FOR_EACH (output, unit->outputs)
            claim_result(&branch, output_at)->same_as = held_in(walk, output);
    }
    vec_push(walk->planner->arena, &step.nodes, unit->node);
    add_step(walk, step);
}

/* Whether the loop's regions read `value` itself, or it starts another carry too. */
static bool is_otherwise_needed(const Unit *unit, int carry)
{
    const Value *value = node_operand(unit->node, carry);
    FOR_EACH (operand, unit->node->operands)
        if (operand == value && operand_at > carry)
            return true;
    FOR_EACH (captured, unit->captures)
        if (captured == value)
            return true;
    return false;
}

static void plan_while(Walk *walk, const Unit *unit)
{
    Planner *planner = walk->planner;
    Step step = {.kind = STEP_WHILE};
    Walk condition = enter(walk, unit, &step, 0), body = enter(walk, unit, &step, 1);
    int start = planner->now;
    Allocations carries = {0};
    FOR_EACH (initial, unit->node->operands) {
        Allocation *carry = held_in(walk, initial);
        if (!may_take(walk, initial, unit) || is_otherwise_needed(unit, initial_at))
            carry = copy_of(walk, carry);
        vec_push(planner->scratch, &carries, carry);
    }
    /* The body sees the carries as its own; what they were outside is restored afterwards. */
    Allocation *outside = NEW_ARRAY(planner->scratch, Allocation, carries.count);
    FOR_EACH (carry, carries) {
        outside[carry_at] = *carry;
        carry->owner = NULL;
        planner->held[condition.partition->region->parameters.items[carry_at]->id] = carry;
    }
    plan_units(&condition);
    use(walk, &step, held_in(walk, condition.partition->region->results.items[0]));
    const Region *region = body.partition->region;
    FOR_EACH (carry, carries) {
        carry->owner = body.partition;
        carry->holders = 0;
        carry->is_carry = true;
        carry->destined = region->results.items[carry_at];
        hold(&body, region->parameters.items[carry_at], carry);
    }
    plan_units(&body);
    FOR_EACH (carry, carries) {
        if (held_in(walk, region->results.items[carry_at]) == carry)
            continue;
        Allocation *next = claim_result(&body, carry_at);
        next->born = start;
        use(walk, &step, carry);
        use(walk, &step, next);
    }
    FOR_EACH (carry, carries) {
        *carry = outside[carry_at];
        hold(walk, unit->outputs.items[carry_at], carry);
    }
    vec_push(planner->arena, &step.nodes, unit->node);
    add_step(walk, step);
}

static void plan_units(Walk *walk)
{
    Planner *planner = walk->planner;
    for (int u = 0; u < walk->partition->units.count; u++) {
        const Unit *unit = &walk->partition->units.items[u];
        planner->now++;
        switch (unit->kind) {
        case UNIT_SORT:
        case UNIT_KERNEL: plan_kernel(walk, unit); break;
        case UNIT_REFERENCE: plan_reference(walk, unit); break;
        case UNIT_ALIAS:
            hold(walk, unit->outputs.items[0], held_in(walk, unit->inputs.items[0]));
            break;
        case UNIT_CONTROL: (unit->node->op == OP_WHILE ? plan_while : plan_case)(walk, unit); break;
        case UNIT_CONSTANT: {
            const Value *value = unit->outputs.items[0];
            hold(walk, value,
                 allocate(walk, (Slot){.kind = SLOT_CONSTANT,
                                       .bytes = type_bytes(value->type),
                                       .literal = *value_literal(value)}));
            break;
        }
        }
        FOR_EACH (output, unit->outputs)
            held_in(walk, output)->dies = planner->now;
        FOR_EACH (input, unit->inputs) {
            held_in(walk, input)->dies = planner->now;
            held_in(walk, input)->holders -= dies_at(walk, input, unit);
        }
    }
    planner->now++;
}

static void plan_arguments(Walk *walk, const Function *entry)
{
    const Program *program = walk->planner->generator->program;
    const Region *region = walk->partition->region;
    FOR_EACH (parameter, region->parameters) {
        Allocation *argument = allocate(walk, (Slot){.kind = SLOT_ARGUMENT,
                                                     .index = parameter_at,
                                                     .bytes = type_bytes(parameter->type)});
        hold(walk, parameter, argument);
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
    Walk walk = {&planner, partition, &program->steps};
    note_last_readers(&planner, partition);
    plan_arguments(&walk, entry);
    plan_units(&walk);
    for (int r = 0; r < program->results.count; r++) {
        Slot *slot = &claim_result(&walk, r)->slot;
        if (slot->kind == SLOT_ARGUMENT)
            program->results.items[r].argument = slot->index;
        else
            *slot = (Slot){.kind = SLOT_RESULT, .index = r, .bytes = slot->bytes};
    }
    program->temporary_bytes = place_temporaries(scratch, planner.allocations);
    number_slots(program, scratch, planner.allocations);
}
