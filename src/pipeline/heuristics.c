/* Two ways to form batches. The sweep goes forwards and brings transfers ahead; the window goes
 * backwards and puts them off. Each sees merges in chains of transfers that the other misses. */
#include "pipeline/dependence.h"

#include <stdlib.h>
#include <string.h>

/* A batch stops looking after so many refusals, which keeps the sweep near linear. */
enum { MOST_REFUSALS = 64 };

enum { UNPLACED = -1 };

/* When a vertex is needed. */
typedef struct Need {
    int run;    /* the first that depends on it; a run needs itself */
    int height; /* the longest chain of transfers from it to that run */
    int vertex;
} Need;

typedef struct Sweep {
    const Dependences *graph;
    Batching batching;
    int *next_of_key; /* by vertex, in order of need; -1 ends the list */
    int *limits;      /* by vertex */
    int *waits;       /* by new position */
    int *candidate;   /* room for one clock */
} Sweep;

static int compare_needs(const void *left, const void *right)
{
    const Need *a = left, *b = right;
    return a->run != b->run         ? a->run - b->run
           : a->height != b->height ? b->height - a->height
                                    : a->vertex - b->vertex;
}

/* Every transfer as late as can be, and long chains first. Sets the limits on the way. */
static Need *order_by_need(Arena *arena, const Sweep *s)
{
    const Dependences *graph = s->graph;
    Need *needs = NEW_ARRAY(arena, Need, graph->count);
    for (int at = graph->count - 1; at >= 0; at--) {
        int *limit = clock_at(graph, s->limits, at);
        if (graph->vertices[at].key == NOT_A_TRANSFER) {
            needs[at] = (Need){at, 0, at};
            clock_lower(graph, limit, clock_at(graph, graph->clocks, at));
            continue;
        }
        needs[at] = (Need){graph->count, 1, at};
        FOR_EACH (later, graph->vertices[at].after) {
            Need through = {needs[later].run, needs[later].height + 1, at};
            if (compare_needs(&through, &needs[at]) < 0)
                needs[at] = through;
            clock_lower(graph, limit, clock_at(graph, s->limits, later));
        }
    }
    qsort(needs, (size_t)graph->count, sizeof *needs, compare_needs);
    return needs;
}

static void link_keys(Arena *arena, const Sweep *s, const Need *needs)
{
    int *firsts = NEW_ARRAY(arena, int, s->graph->problem->key_count); /* counting from 1 */
    for (int at = s->graph->count - 1; at >= 0; at--) {
        int vertex = needs[at].vertex, key = s->graph->vertices[vertex].key;
        s->next_of_key[vertex] = key == NOT_A_TRANSFER ? -1 : firsts[key] - 1;
        if (key != NOT_A_TRANSFER)
            firsts[key] = vertex + 1;
    }
}

/* Whether all that the vertex depends on is in earlier positions; if so, what it now waits for. */
static bool is_ready(const Sweep *s, int vertex, int *waits)
{
    const Dependences *graph = s->graph;
    memcpy(waits, clock_at(graph, graph->clocks, vertex),
           (size_t)graph->problem->lane_count * sizeof *waits);
    FOR_EACH (earlier, graph->vertices[vertex].before) {
        int position = s->batching.positions[earlier];
        if (position == UNPLACED || position == s->batching.count)
            return false;
        clock_raise(graph, waits, clock_at(graph, s->waits, position));
    }
    return true;
}

static Load load_of(const Sweep *s, int vertex, int *waits)
{
    return (Load){s->graph->vertices[vertex].bytes, waits, clock_at(s->graph, s->limits, vertex)};
}

/* Places the vertex, and with it the ready transfers of its key that are needed soonest. */
static void place_with_others(Sweep *s, int first)
{
    int *positions = s->batching.positions;
    Load batch = load_of(s, first, clock_at(s->graph, s->waits, s->batching.count));
    is_ready(s, first, batch.waits);
    positions[first] = s->batching.count;
    int *link = &s->next_of_key[first];
    for (int refusals = 0; *link >= 0 && refusals < MOST_REFUSALS;) {
        int other = *link;
        if (is_ready(s, other, s->candidate) &&
            try_to_load(s->graph, &batch, load_of(s, other, s->candidate))) {
            positions[other] = s->batching.count;
            *link = s->next_of_key[other];
        } else {
            link = &s->next_of_key[other];
            refusals++;
        }
    }
    s->batching.count++;
}

Batching batch_by_sweep(Arena *arena, const Dependences *graph)
{
    size_t lanes = (size_t)graph->problem->lane_count;
    Sweep s = {graph,
               {NEW_ARRAY(arena, int, graph->count), 0},
               NEW_ARRAY(arena, int, graph->count),
               latest_clocks(arena, graph, graph->count),
               NEW_ARRAY(arena, int, lanes *(size_t)graph->count),
               NEW_ARRAY(arena, int, lanes)};
    const Need *needs = order_by_need(arena, &s);
    link_keys(arena, &s, needs);
    for (int at = 0; at < graph->count; at++)
        s.batching.positions[at] = UNPLACED;
    for (int at = 0; at < graph->count; at++)
        if (s.batching.positions[needs[at].vertex] == UNPLACED)
            place_with_others(&s, needs[at].vertex);
    return s.batching;
}

/* A batch stands where its last member did, which is its anchor. */
typedef struct Window {
    const Dependences *graph;
    int *anchors;    /* by vertex */
    Load *loads;     /* by anchor */
    IntVec *batches; /* by key: anchors, from the last */
} Window;

/* The first entry of a falling list that is below `bound`. */
static int first_below(IntVec list, int bound)
{
    int low = 0;
    for (int high = list.count; low < high;) {
        int middle = low + (high - low) / 2;
        if (list.items[middle] < bound)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* The latest batch that precedes its readers leaves most room to what feeds the transfer. If the
 * rules bar that one, the nearest is likeliest to take it. */
static int choose_anchor(const Window *w, int vertex)
{
    const Dependences *graph = w->graph;
    Load own = w->loads[vertex];
    int deadline = graph->count;
    FOR_EACH (later, graph->vertices[vertex].after) {
        int anchor = w->anchors[later];
        deadline = anchor < deadline ? anchor : deadline;
        clock_lower(graph, own.limit, w->loads[anchor].waits);
    }
    IntVec batches = w->batches[graph->vertices[vertex].key];
    int latest = first_below(batches, deadline);
    if (latest == batches.count)
        return vertex;
    if (try_to_load(graph, &w->loads[batches.items[latest]], own))
        return batches.items[latest];
    return try_to_load(graph, &w->loads[vec_last(batches)], own) ? vec_last(batches) : vertex;
}

Batching batch_by_window(Arena *arena, const Dependences *graph)
{
    Window w = {graph, NEW_ARRAY(arena, int, graph->count), NEW_ARRAY(arena, Load, graph->count),
                NEW_ARRAY(arena, IntVec, graph->problem->key_count)};
    int *waits =
        COPY_ARRAY(arena, graph->clocks, (size_t)graph->count * (size_t)graph->problem->lane_count);
    int *limits = latest_clocks(arena, graph, graph->count);
    for (int at = graph->count - 1; at >= 0; at--) {
        const Vertex *vertex = &graph->vertices[at];
        w.loads[at] =
            (Load){vertex->bytes, clock_at(graph, waits, at), clock_at(graph, limits, at)};
        w.anchors[at] = vertex->key == NOT_A_TRANSFER ? at : choose_anchor(&w, at);
        if (vertex->key != NOT_A_TRANSFER && w.anchors[at] == at)
            vec_push(arena, &w.batches[vertex->key], at);
    }
    Batching batching = {NEW_ARRAY(arena, int, graph->count), 0};
    for (int at = 0; at < graph->count; at++)
        if (w.anchors[at] == at)
            batching.positions[at] = batching.count++;
    for (int at = 0; at < graph->count; at++)
        batching.positions[at] = batching.positions[w.anchors[at]];
    return batching;
}
