/* The steps and memory of collectives. Each is waited for as late as its memory allows. */
#include "plan/walk.h"

#include <string.h>

/* Every collective in flight holds on to inputs that would otherwise be free. */
enum { MOST_IN_FLIGHT = 3 };

static void use_all(Walk *walk, Step *step, Allocations allocations)
{
    FOR_EACH (allocation, allocations)
        walk_use(walk, step, allocation);
}

static void land(Walk *walk, int at)
{
    Flight flight = walk->flights.items[at];
    for (walk->flights.count--; at < walk->flights.count; at++)
        walk->flights.items[at] = walk->flights.items[at + 1];
    Step step = {.kind = STEP_WAIT, .collective = flight.collective};
    use_all(walk, &step, flight.inputs);
    use_all(walk, &step, flight.outputs);
    FOR_EACH (input, flight.inputs)
        input->holders--;
    walk_add_step(walk, step);
    walk->planner->now++;
}

static bool is_among(Allocations allocations, const Allocation *wanted)
{
    FOR_EACH (allocation, allocations)
        if (allocation == wanted)
            return true;
    return false;
}

/* A unit also waits for a collective that reads what the unit would update in place. */
static bool needs(const Walk *walk, const Unit *unit, const Flight *flight)
{
    FOR_EACH (input, unit->inputs)
        if (is_among(flight->outputs, held_in(walk, input)))
            return true;
    return unit->updated && !flight->is_send &&
           is_among(flight->inputs, held_in(walk, unit->updated));
}

void land_flights(Walk *walk, const Unit *unit)
{
    for (int at = 0; at < walk->flights.count;) {
        if (!unit || (unit->kind != UNIT_ALIAS && needs(walk, unit, &walk->flights.items[at])))
            land(walk, at);
        else
            at++;
    }
}

/* A send stays in flight, since its receiver may first have to hear from this device. */
static void make_room(Walk *walk)
{
    int oldest = -1, count = 0;
    FOR_EACH (flight, walk->flights)
        if (!flight.is_send && count++ == 0)
            oldest = flight_at;
    if (count >= MOST_IN_FLIGHT)
        land(walk, oldest);
}

static bool occupies_nccl(const Collective *c)
{
    return c->transport == TRANSPORT_NCCL && c->kind != COLLECTIVE_SEND;
}

static bool has_same_teams(const Collective *a, const Collective *b)
{
    return a->team_size == b->team_size && a->team_count == b->team_count &&
           memcmp(a->members, b->members, (size_t)a->team_size * a->team_count * sizeof(int)) == 0;
}

/* NCCL may deadlock if two communicators are at work on one device at once. */
static void land_other_teams(Walk *walk, const Collective *next)
{
    const Collective *all = walk->planner->generator->program->collectives.items;
    for (int at = 0; occupies_nccl(next) && at < walk->flights.count;) {
        const Collective *other = &all[walk->flights.items[at].collective];
        if (occupies_nccl(other) && !has_same_teams(other, next))
            land(walk, at);
        else
            at++;
    }
}

static bool reduces_in_place(const Walk *walk, const Unit *unit, int part)
{
    const Value *input = node_operand(unit->node, part);
    FOR_EACH (operand, unit->node->operands)
        if (operand == input && operand_at != part)
            return false;
    return unit->node->op == OP_ALL_REDUCE && may_take(walk, input, unit) &&
           walk_preference(walk, held_in(walk, input), node_result(unit->node, part));
}

void plan_collective(Walk *walk, const Unit *unit, const Collective *collective)
{
    Planner *planner = walk->planner;
    const Node *node = unit->node;
    land_other_teams(walk, collective);
    make_room(walk);
    Flight flight = {.collective =
                         (int)(collective - planner->generator->program->collectives.items),
                     .is_send = node->op == OP_SEND};
    FOR_EACH (output, unit->outputs) {
        bool is_part = !flight.is_send && output_at < collective->part_count;
        Allocation *memory =
            is_part && node->op != OP_RECV && reduces_in_place(walk, unit, output_at)
                ? held_in(walk, node_operand(node, output_at))
                : walk_temporary(walk, type_bytes(output->type));
        walk_hold(walk, output, memory);
        if (is_part)
            vec_push(planner->scratch, &flight.outputs, memory);
    }
    for (int part = 0; node->op != OP_RECV && part < collective->part_count; part++) {
        vec_push(planner->scratch, &flight.inputs, held_in(walk, node_operand(node, part)));
        vec_last(flight.inputs)->holders++;
    }
    Step step = {.kind = STEP_START, .collective = flight.collective};
    use_all(walk, &step, flight.inputs);
    use_all(walk, &step, flight.outputs);
    for (int part = 0; part < flight.inputs.count; part++)
        note_read(walk, &step, part, unit, node_operand(node, part));
    for (int part = 0; part < flight.outputs.count; part++)
        note_write(walk, &step, flight.inputs.count + part, unit->outputs.items[part]);
    vec_push(planner->arena, &step.nodes, node);
    walk_add_step(walk, step);
    vec_push(planner->scratch, &walk->flights, flight);
}
