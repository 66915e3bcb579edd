/* Common subexpressions: each scope has a table of its nodes, found by structure. */
#include "base/hash.h"
#include "ir/foreign.h"
#include "simplify/rewriter.h"

bool is_local_node(const Node *node)
{
    if (node->op == OP_CONSTANT)
        return splat_element(only_result(node)) || is_empty(only_result(node)->type);
    return node->op == OP_IOTA || node->op == OP_BROADCAST_IN_DIM || node->op == OP_WINDOWS;
}

/* Neither the order of attributes nor that of commuting operands may tell equal nodes apart. */
static void put_in_order(Node *node)
{
    Attr *attrs = node->attrs.items;
    for (int at = 1; at < node->attrs.count; at++)
        for (int to = at; to && attrs[to - 1].key > attrs[to].key; to--) {
            Attr moved = attrs[to];
            attrs[to] = attrs[to - 1];
            attrs[to - 1] = moved;
        }
    if (!op_has(node->op, TRAIT_COMMUTES))
        return;
    Value *left = node_operand(node, 0), *right = node_operand(node, 1);
    /* Of two complex numbers that tie or hold NaNs, these give the first. */
    if ((node->op == OP_MAXIMUM || node->op == OP_MINIMUM) &&
        element_is(left->type.element, CLASS_COMPLEX))
        return;
    int left_order = splat_element(left) != NULL, right_order = splat_element(right) != NULL;
    if (left_order == right_order ? left->id > right->id : left_order) {
        node->operands.items[0] = right;
        node->operands.items[1] = left;
    }
}

/* Values of the node's own regions are left out: they differ between equal nodes. */
static uint64_t hash_uses(Rewriter *r, uint64_t hash, Values values)
{
    FOR_EACH (value, values)
        if (facts_of(r, value)->depth <= r->scope->depth)
            hash = hash_word(hash, (uint64_t)value->id);
    return hash;
}

static uint64_t hash_node(Rewriter *r, uint64_t hash, const Node *node)
{
    hash = hash_uses(r, attrs_hash(hash_word(hash, node->op), node->attrs), node->operands);
    FOR_EACH (result, node->results)
        hash = type_hash(hash, result->type);
    FOR_EACH (region, node->regions) {
        FOR_EACH (inner, region->nodes)
            hash = hash_node(r, hash, inner);
        hash = hash_uses(r, hash, region->results);
    }
    return hash;
}

typedef struct Comparison {
    Arena *scratch;
    PointerMap twins; /* from values inside one node to those inside the other */
} Comparison;

static bool same_uses(const Comparison *c, Values a, Values b)
{
    if (a.count != b.count)
        return false;
    FOR_EACH (value, a)
        if (value != b.items[value_at] && map_get(&c->twins, value) != b.items[value_at])
            return false;
    return true;
}

static bool same_types(Values a, Values b)
{
    if (a.count != b.count)
        return false;
    FOR_EACH (value, a)
        if (!type_equal(value->type, b.items[value_at]->type))
            return false;
    return true;
}

static void pair_up(Comparison *c, Values a, Values b)
{
    FOR_EACH (value, a)
        map_set(c->scratch, &c->twins, value, b.items[value_at]);
}

static bool same_node(Comparison *c, const Node *a, const Node *b);

static bool same_region(Comparison *c, const Region *a, const Region *b)
{
    if (a->nodes.count != b->nodes.count || !same_types(a->parameters, b->parameters))
        return false;
    pair_up(c, a->parameters, b->parameters);
    FOR_EACH (node, a->nodes) {
        if (!same_node(c, node, b->nodes.items[node_at]))
            return false;
        pair_up(c, node->results, b->nodes.items[node_at]->results);
    }
    return same_uses(c, a->results, b->results);
}

static bool same_node(Comparison *c, const Node *a, const Node *b)
{
    if (a->op != b->op || a->regions.count != b->regions.count ||
        !same_uses(c, a->operands, b->operands) || !same_types(a->results, b->results) ||
        !attrs_equal(a->attrs, b->attrs))
        return false;
    FOR_EACH (region, a->regions)
        if (!same_region(c, region, b->regions.items[region_at]))
            return false;
    return true;
}

typedef struct Sought {
    Arena *scratch;
    const Node *node;
} Sought;

static bool is_sought(const void *entry, const void *key)
{
    const Sought *sought = key;
    return same_node(&(Comparison){.scratch = sought->scratch}, entry, sought->node);
}

const Node *merge_node(Rewriter *r, Node *node)
{
    put_in_order(node);
    bool is_opaque = is_foreign_call(node) || op_has(node->op, TRAIT_COLLECTIVE);
    if (node->op == OP_OPTIMIZATION_BARRIER ||
        (is_opaque ? node_acts(node) : node_has_effect(node)))
        return NULL;
    uint64_t hash = hash_node(r, 0, node);
    /* Taking a view from an outer region would have it stored there. */
    bool stays_inside = r->scope->is_scalar || is_local_node(node) || op_has(node->op, TRAIT_VIEW);
    for (const Scope *scope = r->scope; scope; scope = stays_inside ? NULL : scope->outer) {
        const Node *equal = table_find(&scope->nodes, hash, is_sought, &(Sought){r->scratch, node});
        if (equal)
            return equal;
    }
    table_add(r->scratch, &r->scope->nodes, hash, node);
    return NULL;
}
