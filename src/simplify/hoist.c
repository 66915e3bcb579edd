/* Loop-invariant work moves in front of its loop if holding the result costs no more memory than
 * holding what it is made from. Views move only when hoisted work needs them. */
#include "base/arith.h"
#include "simplify/passes.h"

/* Any result up to this many elements may be held. */
enum { SMALL_COUNT = 256 };

typedef struct Motion {
    const Node *varies_in; /* the loop whose trips change the value, if that is the current one */
    const Node *leaves;    /* the loop that it moves out of */
    const Node *sized_in;  /* the loop for which `source_count` holds */
    int64_t source_count;  /* the largest stored array that it is made from */
} Motion;

typedef struct Hoister {
    Arena *arena, *scratch;
    Motion *values; /* by id */
    bool moved;
} Hoister;

static bool is_free(const Node *node)
{
    return op_has(node->op, TRAIT_VIEW) || node->op == OP_CONSTANT || node->op == OP_IOTA ||
           node->op == OP_BITCAST_CONVERT;
}

/* An inner loop may not end, and a barrier is there to keep work where it is. */
static bool is_pinned(const Node *node)
{
    return is_control_flow(node) || node->op == OP_OPTIMIZATION_BARRIER || node_has_effect(node);
}

static void classify(Hoister *h, const Node *loop, const Node *node)
{
    bool varies = is_pinned(node);
    int64_t source_count = 0;
    Values inputs = varies ? (Values){0} : node_inputs(h->scratch, node);
    FOR_EACH (input, inputs) {
        const Motion *from = &h->values[input->id];
        varies |= from->varies_in == loop;
        source_count = max_i64(source_count, from->sized_in == loop ? from->source_count
                                                                    : type_count(input->type));
    }
    FOR_EACH (result, node->results) {
        const Literal *literal = value_literal(result);
        int64_t count = type_count(result->type);
        bool moves = !varies && !is_free(node) && count <= max_i64(source_count, SMALL_COUNT);
        h->values[result->id] = (Motion){varies ? loop : NULL, moves ? loop : NULL, loop,
                                         literal && !literal->splat ? count : source_count};
    }
}

static bool leaves_loop(const Hoister *h, const Node *loop, const Node *node)
{
    FOR_EACH (result, node->results)
        if (h->values[result->id].leaves == loop)
            return true;
    return false;
}

static void hoist_from(Hoister *h, const Node *loop, Region *inner, Region *outer)
{
    FOR_EACH (parameter, inner->parameters)
        h->values[parameter->id].varies_in = loop;
    FOR_EACH (node, inner->nodes)
        classify(h, loop, node);
    for (int at = inner->nodes.count - 1; at >= 0; at--) {
        if (!leaves_loop(h, loop, inner->nodes.items[at]))
            continue;
        Values inputs = node_inputs(h->scratch, inner->nodes.items[at]);
        FOR_EACH (input, inputs)
            h->values[input->id].leaves = loop;
    }
    int kept = 0;
    FOR_EACH (node, inner->nodes) {
        if (leaves_loop(h, loop, node))
            vec_push(h->arena, &outer->nodes, node);
        else
            inner->nodes.items[kept++] = node;
    }
    h->moved |= kept < inner->nodes.count;
    inner->nodes.count = kept;
}

static void hoist_within(Hoister *h, Region *region)
{
    Region rebuilt = {0};
    FOR_EACH (node, region->nodes) {
        if (is_control_flow(node))
            FOR_EACH (inner, node->regions) {
                hoist_within(h, inner);
                if (node->op == OP_WHILE)
                    hoist_from(h, node, inner, &rebuilt);
            }
        vec_push(h->arena, &rebuilt.nodes, node);
    }
    region->nodes = rebuilt.nodes;
}

bool hoist_invariants(Module *module, Region *body)
{
    Hoister h = {module->arena, arena_child(module->arena), NULL, false};
    h.values = NEW_ARRAY(h.scratch, Motion, module->value_count);
    hoist_within(&h, body);
    arena_destroy(h.scratch);
    return h.moved;
}
