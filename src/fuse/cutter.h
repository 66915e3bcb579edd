/* Inside the fuser: the state of one region as it is cut into groups. */
#ifndef PLAIT_FUSE_CUTTER_H
#define PLAIT_FUSE_CUTTER_H

#include "fuse/attention.h"

typedef struct Cutter {
    Fuser *fuser;
    GroupGraph graph;
    Anchors anchors;
    Group *last_opaque, *last_small;
    PointerMap own; /* this region's anchors */
} Cutter;

/* The group of this region that gives `value`, if any does. */
static inline Group *producer_of(const Cutter *cutter, const Value *value)
{
    const Anchor *anchor = info_of(cutter->fuser, value)->anchor;
    return anchor && map_get(&cutter->own, anchor) ? anchor->group : NULL;
}

static inline const Link *link_of(const Fuser *fuser, const Anchor *anchor)
{
    return anchor->role <= ROLE_MATMUL ? info_of(fuser, node_result(anchor->node, 0))->link : NULL;
}

/* Merges the anchor's group with those before it that save traffic and can share its loops. For
 * each input that is still made elsewhere, it leaves the reason in `anchor->refusals`. */
void merge_with_neighbours(Cutter *cutter, Anchor *anchor);

/* The links have been kept from other groups, which they are offered to if they cannot unite. */
void settle_attention(Cutter *cutter, const Attention *attention);

/* For a group that is complete. */
Unit unit_of(Group *group);

#endif
