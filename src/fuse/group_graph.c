/* Keeping the groups' dependence graph acyclic as they merge. */
#include "fuse/group.h"

#include <limits.h>

/* Bounds one search, and so keeps fusion near linear. */
enum { MOST_SEARCHED_EDGES = 512 };

Group *group_current(Group *group)
{
    Group *root = group;
    while (root->merged_into)
        root = root->merged_into;
    while (group != root) {
        Group *next = group->merged_into;
        group->merged_into = root;
        group = next;
    }
    return root;
}

static void raise_level(GroupGraph *graph, Group *start, int level)
{
    if (start->level < level)
        start->level = level;
    Groups pending = {0};
    vec_push(graph->arena, &pending, start);
    for (int at = 0; at < pending.count; at++) {
        Group *group = pending.items[at];
        FOR_EACH (entry, group->after) {
            Group *next = group_current(entry);
            if (next != group && next->level <= group->level) {
                next->level = group->level + 1;
                vec_push(graph->arena, &pending, next);
            }
        }
    }
}

void graph_add_edge(GroupGraph *graph, Group *from, Group *to)
{
    if (from == to || (from->after.count && vec_last(from->after) == to))
        return;
    vec_push(graph->arena, &from->after, to);
    vec_push(graph->arena, &to->before, from);
    if (to->level <= from->level)
        raise_level(graph, to, from->level + 1);
}

bool graph_has_edge(Group *from, Group *to)
{
    FOR_EACH (entry, to->before)
        if (group_current(entry) == from)
            return true;
    return false;
}

bool graph_has_detour(GroupGraph *graph, Group *from, Group *to)
{
    Group *pending[MOST_SEARCHED_EDGES + 1] = {to};
    int count = 1, searched = 0;
    to->visit = ++graph->visits;
    while (count) {
        Group *group = pending[--count];
        FOR_EACH (entry, group->before) {
            Group *earlier = group_current(entry);
            graph->detour = earlier == from && group != to ? group : NULL;
            if (graph->detour || ++searched > MOST_SEARCHED_EDGES)
                return true;
            if (earlier->level > from->level && earlier->visit != graph->visits) {
                earlier->visit = graph->visits;
                pending[count++] = earlier;
            }
        }
    }
    return false;
}

bool graph_has_detour_among(GroupGraph *graph, Groups set)
{
    int inside = ++graph->visits, seen = ++graph->visits, lowest = INT_MAX;
    Groups pending = {0};
    FOR_EACH (group, set) {
        group->visit = inside;
        lowest = group->level < lowest ? group->level : lowest;
        vec_push(graph->arena, &pending, group);
    }
    FOR_EACH (group, pending) {
        FOR_EACH (entry, group->before) {
            Group *earlier = group_current(entry);
            if (earlier->visit == inside && group->visit != inside)
                return true;
            if (earlier->level > lowest && earlier->visit < inside) {
                earlier->visit = seen;
                vec_push(graph->arena, &pending, earlier);
            }
        }
        if (pending.count > MOST_SEARCHED_EDGES)
            return true;
    }
    return false;
}

static Groups united(GroupGraph *graph, Group *owner, Groups a, Groups b)
{
    owner->visit = ++graph->visits;
    int kept = 0;
    FOR_EACH (entry, b)
        vec_push(graph->arena, &a, entry);
    FOR_EACH (entry, a) {
        Group *group = group_current(entry);
        if (group->visit != graph->visits)
            a.items[kept++] = group;
        group->visit = graph->visits;
    }
    a.count = kept;
    return a;
}

void graph_merge(GroupGraph *graph, Group *into, Group *from)
{
    from->merged_into = into;
    into->before = united(graph, into, into->before, from->before);
    into->after = united(graph, into, into->after, from->after);
    int level = 0;
    FOR_EACH (earlier, into->before)
        level = earlier->level >= level ? earlier->level + 1 : level;
    into->level = level;
    raise_level(graph, into, level);
}

typedef struct Visit {
    Group *group;
    int next;
} Visit;

Groups graph_order(GroupGraph *graph, Anchors anchors)
{
    Groups order = {0};
    VEC(Visit) stack = {0};
    int seen = ++graph->visits;
    FOR_EACH (anchor, anchors) {
        if (anchor->group->visit == seen || anchor != vec_last(anchor->group->members))
            continue;
        anchor->group->visit = seen;
        vec_push(graph->arena, &stack, (Visit){anchor->group, 0});
        while (stack.count) {
            Visit *top = &vec_last(stack);
            if (top->next == top->group->before.count) {
                vec_push(graph->arena, &order, stack.items[--stack.count].group);
                continue;
            }
            Group *earlier = group_current(top->group->before.items[top->next++]);
            if (earlier->visit != seen) {
                earlier->visit = seen;
                vec_push(graph->arena, &stack, (Visit){earlier, 0});
            }
        }
    }
    return order;
}
