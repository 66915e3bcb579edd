/* The steps and memory of loops and branches. */
#include "plan/walk.h"

#include "ir/counted.h"

static Walk enter(Walk *outer, const Unit *unit, Step *step, int region)
{
    Planner *planner = outer->planner;
    if (!step->bodies.count) {
        step->bodies.count = step->bodies.capacity = unit->partitions.count;
        step->bodies.items = NEW_ARRAY(planner->arena, Steps, unit->partitions.count);
    }
    return (Walk){.planner = planner,
                  .partition = unit->partitions.items[region],
                  .steps = &step->bodies.items[region]};
}

void plan_case(Walk *walk, const Unit *unit)
{
    Step step = {.kind = STEP_CASE};
    walk_use(walk, &step, held_in(walk, node_operand(unit->node, 0)));
    note_read(walk, &step, 0, unit, node_operand(unit->node, 0));
    FOR_EACH (output, unit->outputs)
        walk_hold(walk, output, walk_temporary(walk, type_bytes(output->type)));
    for (int b = 0; b < unit->partitions.count; b++) {
        Walk branch = enter(walk, unit, &step, b);
        plan_units(&branch);
        FOR_EACH (output, unit->outputs)
            claim_result(&branch, output_at)->same_as = held_in(walk, output);
    }
    vec_push(walk->planner->arena, &step.nodes, unit->node);
    walk_add_step(walk, step);
}

/* Whether the loop's regions read `value` itself, or it starts another carry too. */
static bool is_otherwise_needed(const Unit *unit, int carry)
{
    const Value *value = node_operand(unit->node, carry);
    FOR_EACH (operand, unit->node->operands)
        if (operand == value && operand_at > carry && !unit->overwritten[operand_at])
            return true;
    FOR_EACH (captured, unit->captures)
        if (captured == value)
            return true;
    return false;
}

void plan_while(Walk *walk, const Unit *unit)
{
    Planner *planner = walk->planner;
    Step step = {.kind = STEP_WHILE, .trips = count_trips(unit->node)};
    Walk condition = enter(walk, unit, &step, 0), body = enter(walk, unit, &step, 1);
    int start = planner->now;
    Allocations carries = {0};
    FOR_EACH (initial, unit->node->operands) {
        Allocation *carry = held_in(walk, initial);
        if (unit->overwritten[initial_at])
            carry = walk_temporary(walk, type_bytes(initial->type));
        else if (!may_take(walk, initial, unit) || is_otherwise_needed(unit, initial_at))
            carry = walk_copy(walk, carry, initial, COPIED_TO_CARRY);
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
    walk_use(walk, &step, held_in(walk, condition.partition->region->results.items[0]));
    const Region *region = body.partition->region;
    FOR_EACH (carry, carries) {
        carry->owner = body.partition;
        carry->holders = 0;
        carry->is_carry = true;
        carry->destined = region->results.items[carry_at];
        walk_hold(&body, region->parameters.items[carry_at], carry);
    }
    plan_units(&body);
    FOR_EACH (carry, carries) {
        if (held_in(walk, region->results.items[carry_at]) == carry)
            continue;
        Allocation *next = claim_result(&body, carry_at);
        next->born = start;
        walk_use(walk, &step, carry);
        walk_use(walk, &step, next);
    }
    FOR_EACH (carry, carries) {
        *carry = outside[carry_at];
        walk_hold(walk, unit->outputs.items[carry_at], carry);
    }
    vec_push(planner->arena, &step.nodes, unit->node);
    walk_add_step(walk, step);
}
