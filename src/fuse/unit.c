/* From a finished group to what later stages see of it. */
#include "fuse/cutter.h"
#include "ir/counted.h"

static bool is_needed_outside(const Group *group, const Value *value)
{
    const ValueInfo *info = info_of(group->fuser, value);
    FOR_EACH (reader, info->readers)
        if (reader->group != group)
            return true;
    return info->is_stored;
}

/* Arguments and constants are in memory from the start. */
static bool is_given(const Fuser *fuser, const Value *value)
{
    const Anchor *anchor = info_of(fuser, value)->anchor;
    if (anchor)
        return anchor->role == ROLE_CONSTANT;
    return value->index < fuser->arguments.count && fuser->arguments.items[value->index] == value;
}

static Cut cut_at(const Fuser *fuser, const Anchor *reader, int input)
{
    const Value *value = reader->inputs.items[input];
    const ValueInfo *info = info_of(fuser, value);
    if (is_given(fuser, value))
        return (Cut){0};
    bool had_choice = reader->role <= ROLE_UPDATE && info->anchor &&
                      (info->anchor->role == ROLE_INLINE || info->anchor->role == ROLE_ALIAS);
    return (Cut){reader->node, had_choice ? info->keeping : (Keeping){0}, reader->refusals[input]};
}

Unit unit_of(Group *group)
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
            if (info->last_reader != group && !(info->anchor && info->anchor->group == group)) {
                vec_push(fuser->arena, &unit.inputs, input);
                vec_push(fuser->arena, &unit.cuts, cut_at(fuser, member, input_at));
            }
            info->last_reader = group;
        }
        FOR_EACH (result, member->node->results)
            if (group->role > ROLE_SORT || is_needed_outside(group, result))
                vec_push(fuser->arena, &unit.outputs, result);
    }
    return unit;
}

Nodes unit_nodes(Arena *arena, const Unit *unit)
{
    Nodes nodes = {0};
    Arena *scratch = arena_child(arena);
    PointerMap seen = {0};
    FOR_EACH (member, unit->group->members) {
        FOR_EACH (node, member->nodes) {
            if (!map_get(&seen, node))
                vec_push(arena, &nodes, node);
            map_set(scratch, &seen, node, node);
        }
    }
    arena_destroy(scratch);
    return nodes;
}
