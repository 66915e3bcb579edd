/* Offering each anchor to the groups before it, those that save most traffic first. */
#include "fuse/cutter.h"

enum {
    /* What a launch costs, in bytes of traffic: reason enough to merge small unrelated work. */
    LAUNCH_BYTES = 256,
    /* Merging distant anchors holds their results in memory for all the time between. */
    MOST_SIBLING_DISTANCE = 48,
    MOST_CANDIDATES = 24,
};

typedef struct Candidate {
    Group *group;
    int64_t saved_bytes;
    Refusal refusal; /* at the latest try */
} Candidate;

typedef struct Candidates {
    Candidate items[MOST_CANDIDATES];
    int count;
} Candidates;

/* Why no other anchor may join the group. */
static Refusal why_closed(const Group *group)
{
    static const RefusalKind kinds[] = {
        [ROLE_SCAN] = REFUSED_SCAN,       [ROLE_UPDATE] = REFUSED_UPDATE,
        [ROLE_SORT] = REFUSED_SORT,       [ROLE_LINALG] = REFUSED_LINALG,
        [ROLE_CONSTANT] = REFUSED_HOST,   [ROLE_ALIAS] = REFUSED_ALIAS,
        [ROLE_CONTROL] = REFUSED_CONTROL, [ROLE_REFERENCE] = REFUSED_HOST};
    const Node *node = group->members.items[0]->node;
    RefusalKind kind = group->attention ? REFUSED_ATTENTION : kinds[group->role];
    if (kind == REFUSED_HOST && op_has(node->op, TRAIT_COLLECTIVE))
        kind = REFUSED_COLLECTIVE;
    return (Refusal){.kind = kind, .first = node};
}

/* Why the anchor joins no earlier group. A product takes its readers in, but not its producers. */
static Refusal why_alone(const Anchor *anchor)
{
    if (anchor->role == ROLE_MATMUL && !anchor->group->attention)
        return (Refusal){.kind = REFUSED_PRODUCT, .first = anchor->node};
    return why_closed(anchor->group);
}

static void offer(Candidates *candidates, Group *group, int64_t saved_bytes)
{
    if (!group || why_closed(group).kind)
        return;
    FOR_EACH (known, *candidates) {
        if (known.group == group) {
            candidates->items[known_at].saved_bytes += saved_bytes;
            return;
        }
    }
    if (candidates->count < MOST_CANDIDATES)
        candidates->items[candidates->count++] =
            (Candidate){.group = group, .saved_bytes = saved_bytes};
}

/* Producers, which could hand a value over, and recent siblings, which could share its reading. */
static void find_candidates(Cutter *cutter, const Anchor *anchor, Candidates *candidates)
{
    FOR_EACH (input, anchor->inputs) {
        int64_t bytes = type_bytes(input->type);
        offer(candidates, producer_of(cutter, input), 2 * bytes + LAUNCH_BYTES);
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
                offer(candidates, sibling->group, bytes);
        }
    }
    if (space_count(&anchor->space) <= LAUNCH_BYTES && cutter->last_small)
        offer(candidates, group_current(cutter->last_small), 1);
}

static Refusal try_merge(Cutter *cutter, Group *into, Group *from)
{
    if (into == from)
        return (Refusal){0};
    /* Work that a product does not feed would only slow its inner loops' surroundings. */
    if (from->role == ROLE_MATMUL && !graph_has_edge(from, into))
        return (Refusal){.kind = REFUSED_PRODUCT, .first = from->members.items[0]->node};
    Group merged;
    Refusal refusal = group_unite(into, from, &merged);
    if (refusal.kind)
        return refusal;
    GroupGraph *graph = &cutter->graph;
    if (graph_has_detour(graph, into, from) || graph_has_detour(graph, from, into))
        return graph->detour ? (Refusal){.kind = REFUSED_CYCLE,
                                         .first = graph->detour->members.items[0]->node}
                             : (Refusal){.kind = REFUSED_SEARCH};
    graph_merge(graph, into, from);
    merged.before = into->before;
    merged.after = into->after;
    merged.level = into->level;
    *into = merged;
    FOR_EACH (member, into->members)
        member->group = into;
    return refusal;
}

/* One merge can remove the detour that barred another, so the list is tried until none works. */
static void try_candidates(Cutter *cutter, Anchor *anchor, Candidates *candidates)
{
    for (int members = 0; members != anchor->group->members.count;) {
        members = anchor->group->members.count;
        for (int first = 0; first < candidates->count; first++) {
            Candidate *best = &candidates->items[first];
            for (int c = first + 1; c < candidates->count; c++) {
                if (candidates->items[c].saved_bytes > best->saved_bytes) {
                    Candidate better = candidates->items[c];
                    candidates->items[c] = *best;
                    *best = better;
                }
            }
            best->refusal = try_merge(cutter, anchor->group, group_current(best->group));
        }
    }
}

/* An alias seldom is the cause: it mostly stands for a result that some library or call gives. */
static Refusal why_aliased(const Fuser *fuser, const Anchor *alias, const Anchor *reader)
{
    if (info_of(fuser, node_result(alias->node, 0))->keeping.kind != KEPT_LIBRARY_RESULT)
        return alias->refusals[0];
    return (Refusal){
        .kind = REFUSED_LIBRARY, .first = alias->inputs.items[0]->node, .second = reader->node};
}

/* Of several bars, the one that says most about the program. */
static Refusal why_apart(const Group *producer, const Anchor *reader, Refusal alone,
                         const Candidates *tried)
{
    if (!producer)
        return (Refusal){.kind = REFUSED_REGION};
    Refusal closed = why_closed(producer);
    if (closed.kind == REFUSED_ALIAS)
        closed = why_aliased(producer->fuser, producer->members.items[0], reader);
    bool yields = closed.kind == REFUSED_ATTENTION || closed.kind == REFUSED_ALIAS ||
                  closed.kind == REFUSED_LIBRARY;
    if (closed.kind && !(yields && alone.kind))
        return closed;
    if (alone.kind)
        return alone;
    FOR_EACH (candidate, *tried)
        if (candidate.group == producer)
            return candidate.refusal;
    return (Refusal){.kind = REFUSED_CANDIDATES};
}

void merge_with_neighbours(Cutter *cutter, Anchor *anchor)
{
    Candidates candidates;
    candidates.count = 0;
    Refusal alone = why_alone(anchor);
    if (!alone.kind) {
        find_candidates(cutter, anchor, &candidates);
        try_candidates(cutter, anchor, &candidates);
        if (space_count(&anchor->space) <= LAUNCH_BYTES)
            cutter->last_small = anchor->group;
    }
    FOR_EACH (input, anchor->inputs) {
        const Group *producer = producer_of(cutter, input);
        if (producer != anchor->group)
            anchor->refusals[input_at] = why_apart(producer, anchor, alone, &candidates);
    }
}

/* Readers were turned away for an attention that is not to be, so its failure is their reason. */
static void pass_on_failure(const Fuser *fuser, const Attention *attention, Refusal failure)
{
    FOR_EACH (link, attention->links) {
        const Value *value = node_result(link->node, 0);
        FOR_EACH (reader, info_of(fuser, value)->readers) {
            const Link *own = link_of(fuser, reader);
            FOR_EACH (input, reader->inputs)
                if (input == value && (reader->refusals[input_at].kind == REFUSED_ATTENTION ||
                                       (own && own->attention == attention)))
                    reader->refusals[input_at] = failure;
        }
    }
}

void settle_attention(Cutter *cutter, const Attention *attention)
{
    Refusal failure = unite_attention(cutter->fuser, &cutter->graph, attention);
    if (!failure.kind)
        return;
    FOR_EACH (link, attention->links) {
        Anchor *anchor = info_of(cutter->fuser, node_result(link->node, 0))->anchor;
        anchor->group->attention = NULL;
        merge_with_neighbours(cutter, anchor);
    }
    pass_on_failure(cutter->fuser, attention, failure);
}
