#include "plan/walk.h"

Allocation *walk_allocate(Walk *walk, Slot slot)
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

Allocation *walk_temporary(Walk *walk, int64_t bytes)
{
    return walk_allocate(walk, (Slot){.kind = SLOT_TEMPORARY, .bytes = bytes});
}

Allocation *held_in(const Walk *walk, const Value *value)
{
    return walk->planner->held[value->id];
}

void walk_hold(Walk *walk, const Value *value, Allocation *allocation)
{
    Planner *planner = walk->planner;
    planner->held[value->id] = allocation;
    allocation->slot.element = value->type.element;
    allocation->holders += planner->last_reader[value->id] || planner->is_returned[value->id];
}

void walk_use(Walk *walk, Step *step, Allocation *allocation)
{
    allocation->dies = walk->planner->now;
    vec_push(walk->planner->arena, &step->slots, allocation->number);
}

void walk_add_step(Walk *walk, Step step)
{
    vec_push(walk->planner->arena, walk->steps, step);
}

void note_read(Walk *walk, Step *step, int at, const Unit *unit, const Value *value)
{
    SlotUse use = {.at = at, .value = value};
    /* Reads mostly come in the order of the inputs, of which there may be thousands. */
    for (int k = 0; k < unit->cuts.count; k++) {
        int input = (at + k) % unit->cuts.count;
        if (unit->inputs.items[input] != value)
            continue;
        if (unit->cuts.items[input].reader)
            use.cut = COPY_ARRAY(walk->planner->arena, &unit->cuts.items[input], 1);
        break;
    }
    vec_push(walk->planner->arena, &step->uses, use);
}

void note_write(Walk *walk, Step *step, int at, const Value *value)
{
    vec_push(walk->planner->arena, &step->uses, (SlotUse){at, true, value, NULL});
}

Allocation *walk_copy(Walk *walk, Allocation *original, const Value *value, CopyReason why)
{
    Allocation *copy = walk_temporary(walk, original->slot.bytes);
    bool is_borrowed =
        original->slot.kind == SLOT_ARGUMENT && !original->owner && !original->is_carry;
    Step step = {.kind = STEP_COPY,
                 .copied = is_borrowed && why != COPIED_TO_RETURN ? COPIED_ARGUMENT : why};
    vec_push(walk->planner->arena, &step.uses, (SlotUse){.value = value});
    note_write(walk, &step, 1, value);
    walk_use(walk, &step, original);
    walk_use(walk, &step, copy);
    if (original->slot.bytes)
        walk_add_step(walk, step);
    return copy;
}

bool dies_at(const Walk *walk, const Value *value, const Unit *unit)
{
    return walk->planner->last_reader[value->id] == unit && !walk->planner->is_returned[value->id];
}

bool may_take(const Walk *walk, const Value *value, const Unit *unit)
{
    const Allocation *allocation = held_in(walk, value);
    return allocation->owner == walk->partition && allocation->holders == 1 &&
           dies_at(walk, value, unit);
}

Allocation *claim_result(Walk *walk, int at)
{
    const Value *result = walk->partition->region->results.items[at];
    Allocation *allocation = held_in(walk, result);
    if (allocation->owner != walk->partition || allocation->is_carry || allocation->is_claimed)
        allocation = walk_copy(walk, allocation, result, COPIED_TO_RETURN);
    allocation->is_claimed = true;
    return allocation;
}
