/* Liveness spreads back from main's results and from effects, one value at a time, so a carry that
 * only feeds itself is found dead too. */
#include "simplify/passes.h"

typedef struct Liveness {
    bool is_live;
    bool node_runs; /* kept with a node's first result */
    Node *loop;     /* of a while's parameters */
} Liveness;

typedef struct Pruner {
    Arena *scratch;
    Liveness *values; /* by id */
    Values pending;
} Pruner;

/* A custom call with no result can only be there for what it does. All devices run one program, so
 * all drop the same collectives. */
bool node_acts(const Node *node)
{
    if (node->op == OP_CUSTOM_CALL)
        return node_int(node, KEY_HAS_SIDE_EFFECT) || !node->results.count;
    return op_has(node->op, TRAIT_EFFECT) && !op_has(node->op, TRAIT_COLLECTIVE);
}

bool node_has_effect(const Node *node)
{
    FOR_EACH (region, node->regions)
        FOR_EACH (inner, region->nodes)
            if (node_has_effect(inner))
                return true;
    return op_has(node->op, TRAIT_EFFECT);
}

void count_uses(const Region *region, int *uses)
{
    FOR_EACH (node, region->nodes) {
        FOR_EACH (operand, node->operands)
            uses[operand->id]++;
        FOR_EACH (inner, node->regions)
            count_uses(inner, uses);
    }
    FOR_EACH (result, region->results)
        uses[result->id]++;
}

static void need(Pruner *p, Value *value)
{
    if (!p->values[value->id].is_live)
        vec_push(p->scratch, &p->pending, value);
    p->values[value->id].is_live = true;
}

static void need_all(Pruner *p, Values values)
{
    FOR_EACH (value, values)
        need(p, value);
}

/* What running `node` needs, whichever of its results are used. */
static void need_node(Pruner *p, const Node *node)
{
    if (node->results.count) {
        Liveness *first = &p->values[node_result(node, 0)->id];
        if (first->node_runs)
            return;
        first->node_runs = true;
    }
    if (node->op == OP_WHILE) {
        need_all(p, node->regions.items[0]->results);
        return;
    }
    need_all(p, node->operands);
    if (node->op != OP_CASE)
        FOR_EACH (region, node->regions)
            need_all(p, region->results);
}

/* Tells whether `region` holds anything that must run. */
static bool find_roots(Pruner *p, const Region *region)
{
    bool any = false;
    FOR_EACH (node, region->nodes) {
        bool must_run = node_acts(node);
        FOR_EACH (inner, node->regions) {
            must_run |= find_roots(p, inner);
            if (node->op == OP_WHILE)
                FOR_EACH (parameter, inner->parameters)
                    p->values[parameter->id].loop = node;
        }
        if (must_run)
            need_node(p, node);
        any |= must_run;
    }
    return any;
}

static void spread(Pruner *p, const Value *value)
{
    const Node *node = value->node, *loop = p->values[value->id].loop;
    if (loop)
        need(p, node_result(loop, value->index));
    if (!node)
        return;
    need_node(p, node);
    if (node->op == OP_WHILE) {
        need(p, node_operand(node, value->index));
        need(p, node->regions.items[1]->results.items[value->index]);
    } else if (node->op == OP_CASE) {
        FOR_EACH (branch, node->regions)
            need(p, branch->results.items[value->index]);
    }
}

/* Keeps the entries of `list` at the places where `node` has a live result. */
static void keep_live(const Pruner *p, const Node *node, Values *list, bool defines)
{
    int kept = 0;
    for (int at = 0; at < list->count; at++) {
        if (!p->values[node_result(node, at)->id].is_live)
            continue;
        if (defines)
            list->items[at]->index = kept;
        list->items[kept++] = list->items[at];
    }
    list->count = kept;
}

static void drop_dead_results(const Pruner *p, Node *node)
{
    FOR_EACH (region, node->regions) {
        keep_live(p, node, &region->parameters, true);
        if (node->op == OP_CASE || region_at == 1)
            keep_live(p, node, &region->results, false);
    }
    if (node->op == OP_WHILE)
        keep_live(p, node, &node->operands, false);
    keep_live(p, node, &node->results, true);
}

/* Tells whether `region` holds anything that must run. */
static bool sweep(const Pruner *p, Region *region)
{
    bool any = false;
    int kept = 0;
    FOR_EACH (node, region->nodes) {
        bool must_run = node_acts(node);
        FOR_EACH (inner, node->regions)
            must_run |= sweep(p, inner);
        any |= must_run;
        if (!must_run && !(node->results.count && p->values[node_result(node, 0)->id].node_runs))
            continue;
        if (is_control_flow(node))
            drop_dead_results(p, node);
        region->nodes.items[kept++] = node;
    }
    region->nodes.count = kept;
    return any;
}

void prune(Module *module, Region *body)
{
    Pruner p = {.scratch = arena_child(module->arena)};
    p.values = NEW_ARRAY(p.scratch, Liveness, module->value_count);
    find_roots(&p, body);
    need_all(&p, body->results);
    while (p.pending.count)
        spread(&p, p.pending.items[--p.pending.count]);
    sweep(&p, body);
    arena_destroy(p.scratch);
}
