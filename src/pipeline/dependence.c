#include "pipeline/dependence.h"

#include <limits.h>

typedef struct Edge {
    int from, to;
} Edge;

typedef VEC(Edge) Edges;

static Edges list_edges(Arena *arena, const MergeProblem *problem)
{
    /* These count operations from 1, so that 0 is none. */
    int *makers = NEW_ARRAY(arena, int, problem->array_count);
    int *donors = NEW_ARRAY(arena, int, problem->array_count);
    int *last_runs = NEW_ARRAY(arena, int, problem->lane_count);
    FOR_EACH (op, problem->ops) {
        FOR_EACH (array, op.makes)
            makers[array] = op_at + 1;
        FOR_EACH (array, op.donates)
            donors[array] = op_at + 1;
    }
    Edges edges = {0};
    FOR_EACH (op, problem->ops) {
        FOR_EACH (array, op.reads) {
            if (makers[array])
                vec_push(arena, &edges, (Edge){makers[array] - 1, op_at});
            if (donors[array] && donors[array] - 1 != op_at)
                vec_push(arena, &edges, (Edge){op_at, donors[array] - 1});
        }
        FOR_EACH (earlier, op.follows)
            vec_push(arena, &edges, (Edge){earlier, op_at});
        if (op.key != NOT_A_TRANSFER)
            continue;
        if (last_runs[op.lane])
            vec_push(arena, &edges, (Edge){last_runs[op.lane] - 1, op_at});
        last_runs[op.lane] = op_at + 1;
    }
    return edges;
}

static void connect(Arena *arena, const Dependences *graph, Edges edges, const int *positions)
{
    Vertex *vertices = graph->vertices;
    FOR_EACH (edge, edges) {
        vertices[positions[edge.from]].after.capacity++;
        vertices[positions[edge.to]].before.capacity++;
    }
    int *room = NEW_ARRAY(arena, int, 2 * (size_t)edges.count);
    for (Vertex *vertex = vertices; vertex < vertices + graph->count; vertex++) {
        vertex->before.items = room;
        vertex->after.items = room + vertex->before.capacity;
        room = vertex->after.items + vertex->after.capacity;
    }
    FOR_EACH (edge, edges) {
        int from = positions[edge.from], to = positions[edge.to];
        vertices[from].after.items[vertices[from].after.count++] = to;
        vertices[to].before.items[vertices[to].before.count++] = from;
    }
}

Dependences build_dependences(Arena *arena, const MergeProblem *problem, Batching batching)
{
    Dependences graph = {
        problem, NEW_ARRAY(arena, Vertex, batching.count), batching.count,
        NEW_ARRAY(arena, int, (size_t)batching.count *(size_t)problem->lane_count)};
    int *run_counts = NEW_ARRAY(arena, int, problem->lane_count);
    FOR_EACH (op, problem->ops) {
        int position = batching.positions[op_at];
        graph.vertices[position].key = op.key;
        graph.vertices[position].bytes += op.bytes;
        if (op.key == NOT_A_TRANSFER)
            clock_at(&graph, graph.clocks, position)[op.lane] = ++run_counts[op.lane];
    }
    connect(arena, &graph, list_edges(arena, problem), batching.positions);
    for (int at = 0; at < graph.count; at++)
        FOR_EACH (earlier, graph.vertices[at].before)
            clock_raise(&graph, clock_at(&graph, graph.clocks, at),
                        clock_at(&graph, graph.clocks, earlier));
    return graph;
}

int *latest_clocks(Arena *arena, const Dependences *graph, int count)
{
    size_t size = (size_t)count * (size_t)graph->problem->lane_count;
    int *clocks = NEW_ARRAY(arena, int, size);
    for (size_t at = 0; at < size; at++)
        clocks[at] = INT_MAX;
    return clocks;
}

void clock_raise(const Dependences *graph, int *clock, const int *other)
{
    for (int lane = 0; lane < graph->problem->lane_count; lane++)
        clock[lane] = clock[lane] > other[lane] ? clock[lane] : other[lane];
}

void clock_lower(const Dependences *graph, int *clock, const int *other)
{
    for (int lane = 0; lane < graph->problem->lane_count; lane++)
        clock[lane] = clock[lane] < other[lane] ? clock[lane] : other[lane];
}

bool try_to_load(const Dependences *graph, Load *batch, Load candidate)
{
    const MergeProblem *problem = graph->problem;
    if (candidate.bytes > problem->most_bytes - batch->bytes)
        return false;
    for (int lane = 0; !problem->may_add_waits && lane < problem->lane_count; lane++)
        if (candidate.waits[lane] > batch->limit[lane] ||
            batch->waits[lane] > candidate.limit[lane])
            return false;
    batch->bytes += candidate.bytes;
    clock_raise(graph, batch->waits, candidate.waits);
    clock_lower(graph, batch->limit, candidate.limit);
    return true;
}
