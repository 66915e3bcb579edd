/* Small collectives cost their latency, so those of one kind travel together. Each gets a level
 * that is higher than that of any that it depends on; those of one level are then independent, and
 * merging them makes no cycle. Levels counted from the start bring together what can begin at once,
 * such as gathering weights, and levels counted from the end what can wait, such as summing
 * gradients. */
#include "base/arith.h"
#include "base/hash.h"
#include "ir/collective.h"
#include "shard/global.h"
#include "simplify/passes.h"

enum { SMALL_BYTES = 1 << 16, BATCH_BYTES = 1 << 20 };

typedef struct Vertex {
    Node *node;
    IntVec before, after; /* the vertices that it waits for, and that wait for it */
    int level;
    int batch;     /* the vertex that it is merged into, or itself */
    int64_t bytes; /* of its operands, and of those merged into it */
    int waiting;
    bool is_eager;
} Vertex;

typedef struct Combiner {
    Module *module;
    Arena *scratch;
    Vertex *vertices; /* by the node's place in the region */
    int count;
} Combiner;

static void add_edge(Combiner *c, const Vertex *from, int to)
{
    if (!from)
        return;
    vec_push(c->scratch, &c->vertices[to].before, (int)(from - c->vertices));
    vec_push(c->scratch, &c->vertices[from - c->vertices].after, to);
}

static void build_graph(Combiner *c, const Region *region)
{
    PointerMap vertices = {0};
    const Vertex *last_effect = NULL;
    c->count = region->nodes.count;
    c->vertices = NEW_ARRAY(c->scratch, Vertex, c->count);
    FOR_EACH (node, region->nodes) {
        Vertex *vertex = &c->vertices[node_at];
        *vertex = (Vertex){node, .batch = node_at};
        map_set(c->scratch, &vertices, node, vertex);
        Values inputs = node_inputs(c->scratch, node);
        FOR_EACH (input, inputs) {
            add_edge(c, input->node ? map_get(&vertices, input->node) : NULL, node_at);
            vertex->bytes += op_has(node->op, TRAIT_COLLECTIVE) ? type_bytes(input->type) : 0;
        }
        if (node_has_effect(node) && !op_has(node->op, TRAIT_COLLECTIVE)) {
            add_edge(c, last_effect, node_at);
            last_effect = vertex;
        }
    }
}

static bool is_small(const Vertex *vertex)
{
    const Node *node = vertex->node;
    return op_has(node->op, TRAIT_COLLECTIVE) &&
           vertex->bytes <= (int64_t)SMALL_BYTES * node->operands.count &&
           vertex->bytes < BATCH_BYTES;
}

static bool can_travel_with(const void *entry, const void *key)
{
    const Vertex *batch = entry, *vertex = key;
    const Node *a = batch->node, *b = vertex->node;
    if (batch->level != vertex->level || batch->bytes + vertex->bytes > BATCH_BYTES ||
        a->op != b->op || !attrs_equal(a->attrs, b->attrs))
        return false;
    return !a->regions.count ||
           (node_operand(a, 0)->type.element == node_operand(b, 0)->type.element &&
            collective_combiner(a) == collective_combiner(b) && collective_combiner(a) != OP_COUNT);
}

static void merge_levels(Combiner *c, bool from_end)
{
    Table batches = {0};
    for (int step = 0; step < c->count; step++) {
        Vertex *vertex = &c->vertices[from_end ? c->count - 1 - step : step];
        IntVec earlier = from_end ? vertex->after : vertex->before;
        FOR_EACH (other, earlier)
            vertex->level = (int)max_i64(vertex->level, c->vertices[other].level);
        if (!is_small(vertex))
            continue;
        vertex->level++;
        uint64_t hash = hash_word((uint64_t)vertex->level, vertex->node->op);
        Vertex *batch = table_find(&batches, hash, can_travel_with, vertex);
        if (batch) {
            vertex->batch = batch->batch;
            batch->bytes += vertex->bytes;
        } else {
            table_add(c->scratch, &batches, hash, vertex);
        }
    }
}

static void absorb(Combiner *c, Vertex *batch, const Vertex *member)
{
    Node *node = batch->node;
    FOR_EACH (result, member->node->results) {
        vec_push(c->module->arena, &node->operands, node_operand(member->node, result_at));
        result->node = node;
        result->index = node->results.count;
        vec_push(c->module->arena, &node->results, result);
    }
    FOR_EACH (later, member->after)
        vec_push(c->scratch, &batch->after, later);
}

/* A collective that makes nothing larger starts as soon as it can, with the views that feed it.
 * That frees its operand, and leaves it the most work to overlap with. */
static void find_eager(Combiner *c)
{
    for (int at = c->count - 1; at >= 0; at--) {
        Vertex *vertex = &c->vertices[at];
        Op op = vertex->node->op;
        if (op_has(op, TRAIT_COLLECTIVE))
            vertex->is_eager = op != OP_ALL_GATHER && op != OP_COLLECTIVE_GATHER;
        else if (op_has(op, TRAIT_VIEW) && vertex->after.count == 1)
            vertex->is_eager = c->vertices[vertex->after.items[0]].is_eager;
    }
}

static void heap_push(Arena *arena, IntVec *heap, int key)
{
    vec_push(arena, heap, key);
    for (int at = heap->count - 1; at && heap->items[(at - 1) / 2] > key; at = (at - 1) / 2) {
        heap->items[at] = heap->items[(at - 1) / 2];
        heap->items[(at - 1) / 2] = key;
    }
}

static int heap_pop(IntVec *heap)
{
    int least = heap->items[0], key = heap->items[--heap->count], at = 0;
    for (int child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        child += child + 1 < heap->count && heap->items[child + 1] < heap->items[child];
        if (heap->items[child] >= key)
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = key;
    return least;
}

static void release(Combiner *c, IntVec *ready, int at)
{
    if (!c->vertices[at].waiting)
        heap_push(c->scratch, ready, c->vertices[at].is_eager ? at - c->count : at);
}

/* Puts the nodes back in their old order, as far as the batches allow. */
static void reorder(Combiner *c, Region *region)
{
    IntVec ready = {0};
    for (int at = 0; at < c->count; at++) {
        const Vertex *vertex = &c->vertices[at];
        c->vertices[vertex->batch].waiting += vertex->before.count;
        if (vertex->batch != at)
            absorb(c, &c->vertices[vertex->batch], vertex);
    }
    for (int at = 0; at < c->count; at++)
        if (c->vertices[at].batch == at)
            release(c, &ready, at);
    region->nodes.count = 0;
    while (ready.count) {
        const Vertex *vertex = &c->vertices[floor_mod(heap_pop(&ready), c->count)];
        region->nodes.items[region->nodes.count++] = vertex->node;
        FOR_EACH (later, vertex->after) {
            c->vertices[c->vertices[later].batch].waiting--;
            release(c, &ready, c->vertices[later].batch);
        }
    }
}

static void combine_in(Module *module, Region *region)
{
    bool has_collective = false;
    FOR_EACH (node, region->nodes) {
        has_collective |= op_has(node->op, TRAIT_COLLECTIVE);
        if (holds_code(node))
            FOR_EACH (inner, node->regions)
                combine_in(module, inner);
    }
    for (int from_end = 0; has_collective && from_end < 2; from_end++) {
        Combiner c = {module, .scratch = arena_child(module->arena)};
        build_graph(&c, region);
        merge_levels(&c, from_end);
        find_eager(&c);
        reorder(&c, region);
        arena_destroy(c.scratch);
    }
}

void combine_collectives(Module *module)
{
    combine_in(module, module_function(module, "main")->body);
}
