/* A batch of transfers as one collective. */
#include "pipeline/actions.h"

bool homes_meet(const Mesh *a, const Mesh *b)
{
    for (int at = 0; at < a->size; at++)
        if (is_at_home(b, a->devices[at]))
            return true;
    return false;
}

/* In the order of the devices, so that both directions between two homes have one team. */
static const Mesh *team_of(Pipeliner *p, const Mesh *source, const Mesh *target)
{
    IntVec devices = {0};
    for (int device = 0; device < p->fleet.partitions; device++)
        if (is_at_home(source, device) || is_at_home(target, device))
            vec_push(p->scratch, &devices, device);
    return fleet_mesh(&p->fleet, devices.items, devices.count, (IntVec){0});
}

/* Stands for the transfer in messages. */
static const Node *describe(Module *module, Copies outputs, Location location)
{
    Node *node = region_add_node(module, &(Region){0}, OP_SEND, location);
    FOR_EACH (output, outputs)
        vec_push(module->arena, &node->operands,
                 node_add_result(module, node, output->layout.type.global));
    return node;
}

const Mesh *add_transfer(Pipeliner *p, Program *program, Copies inputs, Copies outputs,
                         Location location)
{
    Arena *arena = p->module->arena;
    const Mesh *source = inputs.items[0]->layout.home, *target = outputs.items[0]->layout.home;
    const Mesh *team = team_of(p, source, target);
    Part *parts = NEW_ARRAY(arena, Part, inputs.count);
    Routes routes = {0};
    FOR_EACH (output, outputs) {
        Type local = output->layout.type.local;
        parts[output_at] = (Part){local.element, type_bytes(local)};
        add_routes(p->scratch, &inputs.items[output_at]->layout, &output->layout, output_at,
                   &routes);
    }
    for (Route *route = routes.items; routes.count && route < routes.items + routes.count;
         route++) {
        route->source = team->positions[route->source];
        route->target = team->positions[route->target];
    }
    Collective collective = {.node = describe(p->module, outputs, location),
                             .kind = COLLECTIVE_TRANSFER,
                             .combiner = OP_COUNT,
                             .team_size = team->size,
                             .team_count = 1,
                             .members = team->devices,
                             .places = team->positions,
                             .part_count = inputs.count,
                             .parts = parts,
                             .route_count = routes.count,
                             .routes = COPY_ARRAY(arena, routes.items, routes.count)};
    collective.transport = choose_transport(&collective, p->options->target, p->options->processes);
    vec_push(arena, &program->collectives, collective);
    return team;
}
