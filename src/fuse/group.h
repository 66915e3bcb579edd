/* Inside the fuser: groups of anchors, each of which becomes one unit. */
#ifndef PLAIT_FUSE_GROUP_H
#define PLAIT_FUSE_GROUP_H

#include "fuse/anchor.h"

typedef struct Group Group;
typedef VEC(Group *) Groups;
typedef VEC(Anchor *) Anchors;

struct Group {
    Fuser *fuser;
    Anchors members; /* in program order */
    Role role;       /* of its most demanding member */
    /* Every member ranges over the whole frame, or over its kept axes. */
    Space frame;
    bool is_persistent;
    int size;
    const Attention *attention; /* that its members make up, or are kept for */

    /* The dependence graph. Entries may name groups that have since been merged. */
    Group *merged_into;
    Groups before, after;
    int level; /* above that of every group before it */
    int visit;
};

static inline bool group_is_kernel(const Group *group)
{
    return group->role <= ROLE_UPDATE;
}

/* How a member's points lie in its group's frame. */
typedef enum Placement {
    PLACED_WHOLE,
    PLACED_KEPT,
    PLACED_ACROSS, /* over the whole frame, reducing the axes that the frame keeps */
    PLACED_NOWHERE,
} Placement;

Placement placement_in(const Space *frame, const Anchor *anchor);

/* Why one loop nest cannot compute both groups. If one can, it fills in the members, role, frame,
 * is_persistent and size of `merged`. Paths through other groups are not its concern. */
Refusal group_unite(const Group *a, const Group *b, Group *merged);

/* Whether `read`, by `reader`, is of the element that `writer` gives at the same point. */
bool reads_same_point(const Anchor *reader, const Expr *read, const Anchor *writer);

/* The dependence graph of one region's groups. */
typedef struct GroupGraph {
    Arena *arena;
    int visits;
    const Group *detour; /* on the one that graph_has_detour last found; NULL if it ran out */
} GroupGraph;

Group *group_current(Group *group);
void graph_add_edge(GroupGraph *graph, Group *from, Group *to);

/* Whether `to` may wait for `from` by way of some third group. Its search is bounded, and says yes
 * when it runs out. */
bool graph_has_detour(GroupGraph *graph, Group *from, Group *to);
bool graph_has_edge(Group *from, Group *to);

/* The same, between any two groups of a set. */
bool graph_has_detour_among(GroupGraph *graph, Groups set);

/* Gives `into` the edges of `from`, which ceases to be. */
void graph_merge(GroupGraph *graph, Group *into, Group *from);

/* The groups of `anchors` in an order that they can run in, close to the program's. */
Groups graph_order(GroupGraph *graph, Anchors anchors);

#endif
