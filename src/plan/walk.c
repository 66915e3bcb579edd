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

Allocation *walk_copy(Walk *walk, Allocation *original)
{
    Allocation *copy = walk_temporary(walk, original->slot.bytes);
    Step step = {.kind = STEP_COPY};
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
    Allocation *allocation = held_in(walk, walk->partition->region->results.items[at]);
    if (allocation->owner != walk->partition || allocation->is_carry || allocation->is_claimed)
        allocation = walk_copy(walk, allocation);
    allocation->is_claimed = true;
    return allocation;
}
