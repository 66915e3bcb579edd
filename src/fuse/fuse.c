/* Takes a region's nodes in order, and makes an anchor and a group for each that needs one. */
#include "fuse/cutter.h"

enum { LARGEST_HELD_SPLAT = 4096 }; /* bytes; a kernel fills a larger one when it is needed */

static Partition *fuse_region(Fuser *fuser, const Region *region);

static void add_input(Fuser *fuser, Anchor *anchor, const Value *value)
{
    ValueInfo *info = info_of(fuser, value);
    if (info->readers.count && vec_last(info->readers) == anchor)
        return;
    vec_push(fuser->arena, &info->readers, anchor);
    vec_push(fuser->arena, &anchor->inputs, (Value *)value);
}

static void add_captures(Fuser *fuser, Anchor *anchor, const Partition *partition)
{
    PointerMap defined = {0};
    FOR_EACH (parameter, partition->region->parameters)
        map_set(fuser->arena, &defined, parameter, parameter);
    FOR_EACH (unit, partition->units) {
        FOR_EACH (input, unit.inputs)
            if (!map_get(&defined, input))
                add_input(fuser, anchor, input);
        FOR_EACH (output, unit.outputs)
            map_set(fuser->arena, &defined, output, output);
    }
    FOR_EACH (result, partition->region->results)
        if (!map_get(&defined, result))
            add_input(fuser, anchor, result);
}

static bool is_plain_copy(const Anchor *anchor)
{
    const Expr *value = anchor->definition.values.items[0];
    return anchor->role == ROLE_INLINE && !anchor->definition.target && value->kind == EXPR_READ &&
           value->index == anchor->position && value->tensor->count == space_count(&anchor->space);
}

static Anchor *make_anchor(Fuser *fuser, const Node *node, Role role)
{
    Anchor *anchor = NEW(fuser->arena, Anchor);
    anchor->node = node;
    anchor->role = role;
    if (node->op == OP_CONSTANT && type_bytes(node_result(node, 0)->type) <= LARGEST_HELD_SPLAT)
        anchor->role = ROLE_CONSTANT;
    if (anchor->role <= ROLE_UPDATE) {
        define_anchor(fuser, anchor);
        if (role == ROLE_UPDATE)
            add_input(fuser, anchor, node_operand(node, 0));
        FOR_EACH (read, anchor->reads)
            add_input(fuser, anchor, read->tensor->value);
        const Link *link = info_of(fuser, node_result(node, 0))->link;
        for (int r = 0; link && r < link->reads.count; r++)
            add_input(fuser, anchor, link->reads.items[r]->tensor->value);
        if (!link && is_plain_copy(anchor))
            anchor->role = ROLE_ALIAS;
    } else if (role == ROLE_CONTROL) {
        FOR_EACH (region, node->regions)
            vec_push(fuser->arena, &anchor->partitions, fuse_region(fuser, region));
        FOR_EACH (partition, anchor->partitions)
            add_captures(fuser, anchor, partition);
        anchor->capture_count = anchor->inputs.count;
        Values inputs = stored_inputs(fuser, node);
        FOR_EACH (operand, inputs)
            add_input(fuser, anchor, operand);
    } else {
        Values inputs = stored_inputs(fuser, node);
        vec_push(fuser->arena, &anchor->nodes, node);
        FOR_EACH (input, inputs)
            add_input(fuser, anchor, input);
    }
    anchor->refusals = NEW_ARRAY(fuser->arena, Refusal, anchor->inputs.count);
    FOR_EACH (result, node->results)
        info_of(fuser, result)->anchor = anchor;
    return anchor;
}

static void start_group(Cutter *cutter, Anchor *anchor)
{
    Arena *arena = cutter->fuser->arena;
    Group *group = anchor->group = NEW(arena, Group);
    *group = (Group){
        .fuser = cutter->fuser, .role = anchor->role, .frame = anchor->space, .size = anchor->size};
    vec_push(arena, &group->members, anchor);
    anchor->order = cutter->anchors.count;
    vec_push(arena, &cutter->anchors, anchor);
    map_set(arena, &cutter->own, anchor, anchor);
    FOR_EACH (input, anchor->inputs) {
        Group *producer = producer_of(cutter, input);
        if (producer)
            graph_add_edge(&cutter->graph, producer, group);
    }
    /* Effects may hide in these, so they keep their order. */
    if (anchor->role >= ROLE_CONTROL) {
        if (cutter->last_opaque)
            graph_add_edge(&cutter->graph, cutter->last_opaque, group);
        cutter->last_opaque = group;
    }
}

/* An update that runs after its target's other readers needs no copy of it. */
static void put_updates_last(Cutter *cutter)
{
    FOR_EACH (anchor, cutter->anchors) {
        if (anchor->role != ROLE_UPDATE)
            continue;
        const ValueInfo *target = info_of(cutter->fuser, node_operand(anchor->node, 0));
        FOR_EACH (reader, target->readers)
            if (map_get(&cutter->own, reader) && reader->role < ROLE_UPDATE &&
                !graph_has_edge(anchor->group, reader->group) &&
                !graph_has_detour(&cutter->graph, anchor->group, reader->group))
                graph_add_edge(&cutter->graph, reader->group, anchor->group);
    }
}

static Partition *fuse_region(Fuser *fuser, const Region *region)
{
    Cutter cutter = {.fuser = fuser, .graph = {.arena = fuser->arena}};
    FOR_EACH (node, region->nodes) {
        Role role = node_role(fuser, node);
        const ValueInfo *info = role == ROLE_INLINE ? info_of(fuser, node_result(node, 0)) : NULL;
        if (info && !info->is_boundary && !info->is_stored)
            continue;
        Anchor *anchor = make_anchor(fuser, node, role);
        start_group(&cutter, anchor);
        const Link *link = link_of(fuser, anchor);
        anchor->group->attention = link ? link->attention : NULL;
        merge_with_neighbours(&cutter, anchor);
    }
    FOR_EACH (anchor, cutter.anchors) {
        const Link *link = link_of(fuser, anchor);
        if (link && link == vec_last(link->attention->links))
            settle_attention(&cutter, link->attention);
    }
    put_updates_last(&cutter);
    Partition *partition = NEW(fuser->arena, Partition);
    partition->region = region;
    Groups order = graph_order(&cutter.graph, cutter.anchors);
    FOR_EACH (group, order) {
        Unit unit = unit_of(group);
        /* Index maps can prove a value unread, as in a slice of padding. */
        if (group->role > ROLE_SORT || unit.outputs.count)
            vec_push(fuser->arena, &partition->units, unit);
    }
    return partition;
}

Partition *fuse_function(Arena *arena, const Module *module, const Function *function,
                         const Target *target, bool fuses_attention)
{
    Fuser *fuser = NEW(arena, Fuser);
    *fuser =
        (Fuser){arena, expr_pool_create(arena), NEW_ARRAY(arena, ValueInfo, module->value_count),
                target, function->body->parameters};
    choose_anchors(fuser, function->body, module->value_count);
    if (fuses_attention)
        find_attention(fuser, function->body);
    return fuse_region(fuser, function->body);
}
