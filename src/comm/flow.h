/* Inside comm: every collective as a list of flows, which is all that a back end knows of kinds. */
#ifndef PLAIT_COMM_FLOW_H
#define PLAIT_COMM_FLOW_H

#include "comm/meeting.h"

enum { EVERYONE = -2, NOBODY = -1 };

/* For each part, one chunk of the source's input goes to one chunk of the target's output. What
 * comes from EVERYONE is combined in the order of the team. */
typedef struct Flow {
    int source, source_chunk;
    int target, target_chunk;
} Flow;

static inline int flow_count(const Collective *c)
{
    switch (c->kind) {
    case COLLECTIVE_ALL_REDUCE:
    case COLLECTIVE_BROADCAST:
    case COLLECTIVE_REDUCE:
    case COLLECTIVE_SEND: return 1;
    case COLLECTIVE_TRANSFER: return 0; /* it has routes instead */
    case COLLECTIVE_ALL_TO_ALL: return c->team_size * c->team_size;
    default: return c->team_size;
    }
}

/* Where there are several, flow `at` ends at, or failing that starts from, member at % team_size.
 */
static inline Flow flow_at(const Collective *c, int at)
{
    int member = at % c->team_size, other = at / c->team_size;
    switch (c->kind) {
    case COLLECTIVE_ALL_GATHER: return (Flow){member, 0, EVERYONE, member};
    case COLLECTIVE_ALL_REDUCE: return (Flow){EVERYONE, 0, EVERYONE, 0};
    case COLLECTIVE_REDUCE_SCATTER: return (Flow){EVERYONE, member, member, 0};
    case COLLECTIVE_ALL_TO_ALL: return (Flow){other, member, member, other};
    case COLLECTIVE_PERMUTE: return (Flow){c->sources[member], 0, member, 0};
    case COLLECTIVE_BROADCAST: return (Flow){c->root, 0, EVERYONE, 0};
    case COLLECTIVE_GATHER: return (Flow){member, 0, c->root, member};
    case COLLECTIVE_SCATTER: return (Flow){c->root, member, member, 0};
    case COLLECTIVE_REDUCE: return (Flow){EVERYONE, 0, c->root, 0};
    default: return (Flow){0, 0, 1, 0};
    }
}

/* Whether any flow ends at the member. */
static inline bool is_reached(const Collective *c, int position)
{
    if (c->kind == COLLECTIVE_GATHER || c->kind == COLLECTIVE_REDUCE)
        return position == c->root;
    return c->kind != COLLECTIVE_PERMUTE || c->sources[position] != NOBODY;
}

static inline char *flow_input(const Post *post, Flow flow, int part)
{
    return (char *)post->inputs[part].address +
           flow.source_chunk * post->collective->parts[part].chunk_bytes;
}

static inline char *route_input(const Post *post, const Route *route)
{
    return (char *)post->inputs[route->part].address + route->source_offset;
}

static inline char *route_output(const Post *post, const Route *route)
{
    return (char *)post->outputs[route->part].address + route->target_offset;
}

static inline char *flow_output(const Post *post, Flow flow, int part)
{
    return (char *)post->outputs[part].address +
           flow.target_chunk * post->collective->parts[part].chunk_bytes;
}

#endif
