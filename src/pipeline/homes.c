/* An operation outside any stage runs where its largest operand is. What depends on nothing that
 * has a home goes to where it is first needed. */
#include "base/arith.h"
#include "pipeline/tasks.h"

/* Bounds the recursion that makes a recipe, and how much work each task repeats. */
enum { DEEPEST_RECIPE = 8, MOST_INLINED_BYTES = 1024 };

typedef struct Homing {
    Pipeliner *p;
    const Mesh *fallback; /* the first home that the program names */
    bool is_final;        /* whatever is left must now be given one */
    bool has_changed;
} Homing;

bool is_stored_constant(const Value *value)
{
    const Literal *literal = value_literal(value);
    return literal && (!literal->splat || type_bytes(value->type) <= MOST_INLINED_BYTES);
}

static void note_recipe(const Pipeliner *p, const Node *node)
{
    bool is_cheap = node->op == OP_IOTA || op_has(node->op, TRAIT_ELEMENTWISE | TRAIT_VIEW);
    if (node->op == OP_CONSTANT)
        is_cheap = value_literal(node_result(node, 0))->splat ||
                   type_bytes(node_result(node, 0)->type) <= MOST_INLINED_BYTES;
    int depth = 1;
    FOR_EACH (operand, node->operands) {
        is_cheap &= fact_of(p, operand)->recipe_depth > 0;
        depth = (int)max_i64(depth, 1 + fact_of(p, operand)->recipe_depth);
    }
    if (is_cheap && depth <= DEEPEST_RECIPE)
        fact_of(p, node_result(node, 0))->recipe_depth = depth;
}

static bool needs_home(const Pipeliner *p, const Node *node)
{
    return node->op != OP_CONSTANT && !map_get(&p->homes, node) &&
           !(node->results.count && fact_of(p, node_result(node, 0))->recipe_depth);
}

static void settle_node(Homing *h, const Node *node, const Mesh *home)
{
    map_set(h->p->scratch, &h->p->homes, node, home);
    FOR_EACH (result, node->results)
        fact_of(h->p, result)->home = home;
    h->has_changed = true;
}

static void settle_marked(Homing *h, const Region *region)
{
    FOR_EACH (node, region->nodes) {
        const Mesh *home = marked_home(h->p, node->attrs);
        h->fallback = h->fallback ? h->fallback : home;
        if (home && node->op != OP_CONSTANT)
            settle_node(h, node, home);
        else if (spans_stages(node))
            FOR_EACH (inner, node->regions)
                settle_marked(h, inner);
        else
            note_recipe(h->p, node);
    }
}

/* What every device has is at hand anywhere, and so has no say. */
static const Mesh *home_of_largest(const Pipeliner *p, Values values, bool *is_any_everywhere)
{
    const Value *largest = NULL;
    FOR_EACH (value, values) {
        const Mesh *home = fact_of(p, value)->home;
        *is_any_everywhere |= home == p->everywhere;
        if (home && home != p->everywhere &&
            (!largest || type_bytes(value->type) >= type_bytes(largest->type)))
            largest = value;
    }
    return largest ? fact_of(p, largest)->home : NULL;
}

/* Every device must know how a loop goes on, so that need outweighs the others. */
static const Mesh *either_wanted(const Pipeliner *p, const Mesh *kept, const Mesh *other)
{
    return kept == p->everywhere || !other ? kept : other;
}

static const Mesh *wanted_for(const Pipeliner *p, const Node *node)
{
    const Mesh *wanted = NULL;
    FOR_EACH (result, node->results)
        wanted = either_wanted(p, wanted, fact_of(p, result)->wanted);
    return wanted;
}

static void follow_operands(Homing *h, const Node *node)
{
    const Pipeliner *p = h->p;
    bool is_any_everywhere = false;
    Values inputs = node->regions.count ? node_inputs(p->scratch, node) : node->operands;
    const Mesh *home = home_of_largest(p, inputs, &is_any_everywhere);
    if (!home && h->is_final)
        home = wanted_for(p, node);
    if (!home && h->is_final)
        home = is_any_everywhere ? p->everywhere : h->fallback;
    if (home)
        settle_node(h, node, home);
}

/* The values that may become result `at` of a loop or a case. */
static Values choices_for(Arena *arena, const Node *node, int at)
{
    Values choices = {0};
    FOR_EACH (region, node->regions)
        if (node->op == OP_CASE || region_at == 1)
            vec_push(arena, &choices, region->results.items[at]);
    if (node->op == OP_WHILE)
        vec_push(arena, &choices, node_operand(node, at));
    return choices;
}

static void settle_choice(Homing *h, const Node *node, int at, const Mesh *home)
{
    fact_of(h->p, node_result(node, at))->home = home;
    for (int region = 0; node->op == OP_WHILE && region < node->regions.count; region++)
        fact_of(h->p, node->regions.items[region]->parameters.items[at])->home = home;
    h->has_changed = true;
}

static void spread_forwards(Homing *h, const Region *region)
{
    const Pipeliner *p = h->p;
    FOR_EACH (node, region->nodes) {
        if (!spans_stages(node)) {
            if (needs_home(p, node))
                follow_operands(h, node);
            continue;
        }
        FOR_EACH (inner, node->regions)
            spread_forwards(h, inner);
        FOR_EACH (result, node->results) {
            Values choices = choices_for(p->scratch, node, result_at);
            const Mesh *home = home_of_largest(p, choices, &(bool){false});
            if (home && !fact_of(p, result)->home)
                settle_choice(h, node, result_at, home);
        }
    }
}

static void want(const Pipeliner *p, Values values, const Mesh *home)
{
    FOR_EACH (value, values)
        fact_of(p, value)->wanted = either_wanted(p, fact_of(p, value)->wanted, home);
}

/* A carry that no stage feeds, such as a counter, is kept by every device for itself. */
static void spread_backwards(Homing *h, const Region *region)
{
    const Pipeliner *p = h->p;
    for (int at = region->nodes.count - 1; at >= 0; at--) {
        const Node *node = region->nodes.items[at];
        if (!spans_stages(node)) {
            const Mesh *home = map_get(&p->homes, node);
            want(p, node_inputs(p->scratch, node), home ? home : wanted_for(p, node));
            continue;
        }
        FOR_EACH (result, node->results) {
            if (!fact_of(p, result)->home)
                settle_choice(h, node, result_at, p->everywhere);
            want(p, choices_for(p->scratch, node, result_at), fact_of(p, result)->home);
        }
        want(p, node->op == OP_CASE ? node->operands : node->regions.items[0]->results,
             p->everywhere);
        FOR_EACH (inner, node->regions)
            spread_backwards(h, inner);
    }
}

void choose_homes(Pipeliner *p)
{
    const Region *body = p->entry->body;
    Homing h = {.p = p};
    settle_marked(&h, body);
    FOR_EACH (parameter, body->parameters)
        fact_of(p, parameter)->home =
            marked_home(p, attrs_at(p->entry->parameter_attrs, parameter_at));
    FOR_EACH (result, body->results)
        fact_of(p, result)->wanted = marked_home(p, attrs_at(p->entry->result_attrs, result_at));
    h.fallback = h.fallback ? h.fallback : p->everywhere;
    do {
        h.has_changed = false;
        spread_forwards(&h, body);
    } while (h.has_changed);
    spread_backwards(&h, body);
    FOR_EACH (parameter, body->parameters) {
        Fact *fact = fact_of(p, parameter);
        fact->home = fact->home ? fact->home : fact->wanted ? fact->wanted : h.fallback;
    }
    h.is_final = true;
    spread_forwards(&h, body);
}
