/* Making one group of an attention's anchors. */
#include "fuse/attention.h"

#include <stdlib.h>

static bool is_wanted_outside(const Fuser *fuser, const Link *link)
{
    const ValueInfo *info = &fuser->values[node_result(link->node, 0)->id];
    FOR_EACH (reader, info->readers)
        if (reader->group->attention != link->attention)
            return true;
    return info->is_stored;
}

/* Whether a matrix would have to be written across its rows. */
static bool stores_across(const Fuser *fuser, const Link *link)
{
    int64_t stride;
    return link->spans_keys && is_wanted_outside(fuser, link) &&
           index_stride(link->position, vec_last(link->attention->keys)->variable, &stride) &&
           stride != 1;
}

static int compare_order(const void *a, const void *b)
{
    return (*(Group *const *)a)->members.items[0]->order -
           (*(Group *const *)b)->members.items[0]->order;
}

Refusal unite_attention(const Fuser *fuser, GroupGraph *graph, const Attention *attention)
{
    /* Index maps can prove the result unread. */
    if (!is_wanted_outside(fuser, vec_last(attention->links)))
        return (Refusal){.kind = REFUSED_ATTENTION};
    Groups parts = {0};
    FOR_EACH (link, attention->links) {
        if (stores_across(fuser, link))
            return (Refusal){.kind = REFUSED_ATTENTION_STORES, .first = link->node};
        vec_push(fuser->arena, &parts, fuser->values[node_result(link->node, 0)->id].anchor->group);
    }
    ENSURE(fuser->arena, parts.items);
    if (graph_has_detour_among(graph, parts))
        return (Refusal){.kind = REFUSED_ATTENTION_CYCLE};
    /* In program order, no step on the way makes a cycle. */
    qsort(parts.items, (size_t)parts.count, sizeof *parts.items, compare_order);
    Group *first = parts.items[0];
    for (int p = 1; p < parts.count; p++) {
        Anchor *anchor = parts.items[p]->members.items[0];
        graph_merge(graph, first, anchor->group);
        vec_push(fuser->arena, &first->members, anchor);
        anchor->group = first;
    }
    return (Refusal){0};
}
