#include "fuse/attention.h"
#include "ir/counted.h"

enum {
    /* What a launch costs, in bytes of traffic: reason enough to merge small unrelated work. */
    LAUNCH_BYTES = 256,
    /* Merging distant anchors holds their results in memory for all the time between. */
    MOST_SIBLING_DISTANCE = 48,
    LARGEST_HELD_SPLAT = 4096, /* bytes; a kernel fills a larger one when it is needed */
    MOST_CANDIDATES = 24,
};

typedef struct Cutter {
    Fuser *fuser;
    GroupGraph graph;
    Anchors anchors;
    Group *last_opaque, *last_small;
    PointerMap own; /* this region's anchors */
} Cutter;

static Partition *fuse_region(Fuser *fuser, const Region *region);

static ValueInfo *info_of(const Fuser *fuser, const Value *value)
{
    return &fuser->values[value->id];
}

/* The group of this region that gives `value`, if any does. */
static Group *producer_of(const Cutter *cutter, const Value *value)
{
    const Anchor *anchor = info_of(cutter->fuser, value)->anchor;
    return anchor && map_get(&cutter->own, anchor) ? anchor->group : NULL;
}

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

typedef struct Candidate {
    Group *group;
    int64_t saved_bytes;
} Candidate;

typedef struct Candidates {
    Candidate items[MOST_CANDIDATES];
    int count;
} Candidates;

static void offer(Candidates *candidates, Group *group, int64_t saved_bytes)
{
    if (!group || group->role > ROLE_MATMUL || group->attention)
        return;
    FOR_EACH (known, *candidates) {
        if (known.group == group) {
            candidates->items[known_at].saved_bytes += saved_bytes;
            return;
        }
    }
    if (candidates->count < MOST_CANDIDATES)
        candidates->items[candidates->count++] = (Candidate){group, saved_bytes};
}

/* Producers, which could hand a value over, and recent siblings, which could share its reading. */
static Candidates find_candidates(Cutter *cutter, const Anchor *anchor)
{
    Candidates candidates = {.count = 0};
    FOR_EACH (input, anchor->inputs) {
        int64_t bytes = type_bytes(input->type);
        offer(&candidates, producer_of(cutter, input), 2 * bytes + LAUNCH_BYTES);
        /* What is much smaller than the anchor stays in the cache anyway. */
        if (4 * type_count(input->type) < space_count(&anchor->space))
            continue;
        const ValueInfo *info = info_of(cutter->fuser, input);
        for (int r = info->readers.count - 2; r >= 0; r--) {
            const Anchor *sibling = info->readers.items[r];
            if (!map_get(&cutter->own, sibling) ||
                anchor->order - sibling->order > MOST_SIBLING_DISTANCE)
                break;
            if (sibling->group->role != ROLE_MATMUL)
                offer(&candidates, sibling->group, bytes);
        }
    }
    if (space_count(&anchor->space) <= LAUNCH_BYTES && cutter->last_small)
        offer(&candidates, group_current(cutter->last_small), 1);
    return candidates;
}

static void try_merge(Cutter *cutter, Group *into, Group *from)
{
    Group merged;
    /* Work that a product does not feed would only slow its inner loops' surroundings. */
    if (from->role == ROLE_MATMUL && !graph_has_edge(from, into))
        return;
    if (into == from || !group_unite(into, from, &merged) ||
        graph_has_detour(&cutter->graph, into, from) ||
        graph_has_detour(&cutter->graph, from, into))
        return;
    graph_merge(&cutter->graph, into, from);
    merged.before = into->before;
    merged.after = into->after;
    merged.level = into->level;
    *into = merged;
    FOR_EACH (member, into->members)
        member->group = into;
}

static void merge_with_neighbours(Cutter *cutter, Anchor *anchor)
{
    Candidates candidates = find_candidates(cutter, anchor);
    /* One merge can remove the detour that barred another, so the list is tried until none works.
     */
    for (int members = 0; members != anchor->group->members.count;) {
        members = anchor->group->members.count;
        for (int first = 0; first < candidates.count; first++) {
            Candidate *best = &candidates.items[first];
            for (int c = first + 1; c < candidates.count; c++) {
                if (candidates.items[c].saved_bytes > best->saved_bytes) {
                    Candidate better = candidates.items[c];
                    candidates.items[c] = *best;
                    *best = better;
                }
            }
            try_merge(cutter, anchor->group, group_current(best->group));
        }
    }
    if (space_count(&anchor->space) <= LAUNCH_BYTES)
        cutter->last_small = anchor->group;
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

static bool is_needed_outside(const Group *group, const Value *value)
{
    const ValueInfo *info = info_of(group->fuser, value);
    FOR_EACH (reader, info->readers)
        if (reader->group != group)
            return true;
    return info->is_stored;
}

static const Link *link_of(const Fuser *fuser, const Anchor *anchor)
{
    return anchor->role <= ROLE_MATMUL ? info_of(fuser, node_result(anchor->node, 0))->link : NULL;
}

/* The links have been kept from other groups, which they are offered to if they cannot unite. */
static void settle_attention(Cutter *cutter, const Attention *attention)
{
    if (unite_attention(cutter->fuser, &cutter->graph, attention))
        return;
    FOR_EACH (link, attention->links) {
        Anchor *anchor = info_of(cutter->fuser, node_result(link->node, 0))->anchor;
        anchor->group->attention = NULL;
        if (anchor->role < ROLE_MATMUL)
            merge_with_neighbours(cutter, anchor);
    }
}

static Unit unit_of(Group *group)
{
    static const UnitKind kinds[] = {
        [ROLE_SORT] = UNIT_SORT,         [ROLE_LINALG] = UNIT_LINALG,
        [ROLE_CONSTANT] = UNIT_CONSTANT, [ROLE_ALIAS] = UNIT_ALIAS,
        [ROLE_CONTROL] = UNIT_CONTROL,   [ROLE_REFERENCE] = UNIT_REFERENCE};
    Fuser *fuser = group->fuser;
    const Anchor *first = group->members.items[0];
    bool is_kernel = group_is_kernel(group);
    Unit unit = {
        .kind = is_kernel ? UNIT_KERNEL : kinds[group->role], .node = first->node, .group = group};
    unit.updated = group->role == ROLE_UPDATE ? node_operand(first->node, 0) : NULL;
    unit.overwritten =
        unit.node->op == OP_WHILE ? overwritten_carries(fuser->arena, unit.node) : NULL;
    unit.captures = (Values){first->inputs.items, first->capture_count, first->capture_count};
    FOR_EACH (partition, first->partitions)
        vec_push(fuser->arena, &unit.partitions, partition);
    FOR_EACH (member, group->members) {
        FOR_EACH (input, member->inputs) {
            ValueInfo *info = info_of(fuser, input);
            if (info->last_reader != group && !(info->anchor && info->anchor->group == group))
                vec_push(fuser->arena, &unit.inputs, input);
            info->last_reader = group;
        }
        FOR_EACH (result, member->node->results)
            if (group->role > ROLE_SORT || is_needed_outside(group, result))
                vec_push(fuser->arena, &unit.outputs, result);
    }
    return unit;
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
        if (link)
            anchor->group->attention = link->attention;
        else if (anchor->role < ROLE_MATMUL)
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
    *fuser = (Fuser){arena, expr_pool_create(arena),
                     NEW_ARRAY(arena, ValueInfo, module->value_count), target};
    choose_anchors(fuser, function->body, module->value_count);
    if (fuses_attention)
        find_attention(fuser, function->body);
    return fuse_region(fuser, function->body);
}

Nodes unit_nodes(Arena *arena, const Unit *unit)
{
    Nodes nodes = {0};
    PointerMap seen = {0};
    FOR_EACH (member, unit->group->members) {
        FOR_EACH (node, member->nodes) {
            if (!map_get(&seen, node))
                vec_push(arena, &nodes, node);
            map_set(unit->group->fuser->arena, &seen, node, node);
        }
    }
    return nodes;
}
