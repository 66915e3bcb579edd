/* Shardings spread from the annotations along the factors of each operation, both ways, until
 * nothing changes. A value only ever gains digits, so each link is visited a bounded number of
 * times for each of its tensors. */
#include "base/arith.h"
#include "shard/global.h"
#include "shard/rule.h"
#include "simplify/passes.h"

/* Where shardings conflict, the first to arrive stays. So the surest links go first. */
typedef enum Wave {
    WAVE_SAME_ELEMENTS, /* elementwise operations, views that keep every element, control flow */
    WAVE_KEPT_AXES,     /* all operations, but along no reduced factor, and broadcasts backwards */
    WAVE_ALL,
} Wave;

/* As a propagation barrier numbers them. */
typedef enum Flow { FLOW_FORWARD = 1, FLOW_BACKWARD = 2, FLOW_BOTH = 3 } Flow;

/* Bounds the recursion that makes a recipe, and how much work is repeated for each sharding. */
enum { DEEPEST_RECIPE = 8 };

typedef struct Link {
    Rule rule;
    Op op;
    Flow flow;
    bool is_queued;
} Link;

typedef VEC(Link *) Links;

/* The values that must be sharded alike, as a union-find. */
typedef struct Class {
    Annotation annotation;
    struct Class *parent;
    Links links;
    int recipe_depth;
    const Annotation *asked; /* what the constraints on the value want, if they agree */
    bool is_disputed, is_argument;
} Class;

typedef struct Propagator {
    Global *g;
    Class *classes; /* by value id */
    Links links, queue;
    Table groups;
    Wave wave;
} Propagator;

static Class *class_of(const Propagator *p, const Value *value)
{
    Class *class = &p->classes[value->id];
    for (; class->parent; class = class->parent)
        if (class->parent->parent)
            class->parent = class->parent->parent;
    return class;
}

/* Two that are both annotated stay apart: their constraints hold. */
static void unite(Propagator *p, const Value *a, const Value *b)
{
    Class *kept = class_of(p, a), *other = class_of(p, b);
    if (kept == other || !type_same_shape(a->type, b->type) ||
        (kept->annotation.is_given && other->annotation.is_given))
        return;
    if (other->annotation.is_given)
        kept->annotation = other->annotation;
    other->parent = kept;
}

typedef struct Group {
    int64_t id;
    const Value *first;
} Group;

static bool has_id(const void *group, const void *id)
{
    return ((const Group *)group)->id == *(const int64_t *)id;
}

static void join_group(Propagator *p, int64_t id, const Value *value)
{
    p->g->is_recipe[value->id] = false;
    const Group *group = table_find(&p->groups, (uint64_t)id, has_id, &id);
    if (group)
        unite(p, group->first, value);
    else
        table_add(p->g->scratch, &p->groups, (uint64_t)id,
                  COPY_ARRAY(p->g->scratch, (&(Group){id, value}), 1));
}

static void add_link(Propagator *p, Rule rule, Op op, Flow flow)
{
    Link link = {rule, op, flow, false};
    if (rule.factors.count || rule.term_count)
        vec_push(p->g->scratch, &p->links, COPY_ARRAY(p->g->scratch, &link, 1));
}

/* Result `at` of a loop, a case or a barrier is one of several values. */
static void link_choices(Propagator *p, const Node *node, int at)
{
    Arena *arena = p->g->scratch;
    Values tensors = {0};
    if (node->op != OP_CASE)
        vec_push(arena, &tensors, node_operand(node, at));
    FOR_EACH (region, node->regions) {
        if (node->op == OP_WHILE)
            unite(p, node_result(node, at), region->parameters.items[at]);
        if (node->op == OP_CASE || region_at == 1)
            vec_push(arena, &tensors, region->results.items[at]);
    }
    vec_push(arena, &tensors, node_result(node, at));
    add_link(p, rule_alike(arena, tensors, tensors.count - 1), node->op, FLOW_BOTH);
}

/* Constants, and what is cheaply made of them, would otherwise join their unrelated users. */
static bool note_recipe(Propagator *p, const Node *node)
{
    bool is_fill = node->op == OP_BROADCAST_IN_DIM && !node_operand(node, 0)->type.rank &&
                   !(class_of(p, node_operand(node, 0))->annotation.sharding.pending);
    bool is_cheap = node->op == OP_CONSTANT || node->op == OP_IOTA ||
                    node->op == OP_BROADCAST_IN_DIM || node->op == OP_RESHAPE ||
                    node->op == OP_TRANSPOSE || op_has(node->op, TRAIT_ELEMENTWISE);
    int depth = 1;
    FOR_EACH (operand, node->operands) {
        is_cheap &= is_fill || p->g->is_recipe[operand->id];
        depth = (int)max_i64(depth, 1 + p->classes[operand->id].recipe_depth);
    }
    if (!is_cheap || depth > DEEPEST_RECIPE || map_get(&p->g->given, node))
        return false;
    p->classes[node_result(node, 0)->id].recipe_depth = depth;
    return p->g->is_recipe[node_result(node, 0)->id] = true;
}

static bool is_closed(const Annotation *annotation, Type type)
{
    return annotation->is_given && !(~annotation->closed & ((UINT64_C(1) << type.rank) - 1));
}

static void note_annotation(Propagator *p, const Value *value)
{
    const Annotation *given = map_get(&p->g->given, value);
    if (!given)
        return;
    Annotation *own = &p->classes[value->id].annotation;
    *own = *given;
    own->barred |= own->manual;
    if (own->group)
        join_group(p, -own->group, value);
    if (!value->node || value->node->op != OP_SHARDING_CONSTRAINT || !given->is_given)
        return;
    Class *source = &p->classes[node_operand(value->node, 0)->id];
    source->is_disputed |=
        !is_closed(given, value->type) ||
        (source->asked && !sharding_equal(&source->asked->sharding, &given->sharding));
    source->asked = given;
}

static void link_region(Propagator *p, const Region *region)
{
    FOR_EACH (node, region->nodes) {
        bool chooses = holds_code(node) || node->op == OP_OPTIMIZATION_BARRIER;
        FOR_EACH (result, node->results)
            note_annotation(p, result);
        if (holds_code(node))
            FOR_EACH (inner, node->regions)
                link_region(p, inner);
        for (int at = 0; chooses && at < node->results.count; at++)
            link_choices(p, node, at);
        if (node->op == OP_SHARDING_GROUP)
            join_group(p, node_int(node, KEY_GROUP_ID), node_operand(node, 0));
        else if (!chooses && !note_recipe(p, node) && !map_get(&p->g->given, node))
            add_link(p, rule_for(p->g->scratch, node), node->op,
                     node->op == OP_PROPAGATION_BARRIER
                         ? (Flow)(node_int(node, KEY_ALLOWED_DIRECTION) & FLOW_BOTH)
                         : FLOW_BOTH);
    }
}

static void enqueue(Propagator *p, Link *link)
{
    bool keeps_elements = op_has(link->op, TRAIT_ELEMENTWISE) || link->op == OP_RESHAPE ||
                          link->op == OP_TRANSPOSE || link->op == OP_SHARDING_CONSTRAINT ||
                          link->op == OP_WHILE || link->op == OP_CASE ||
                          link->op == OP_OPTIMIZATION_BARRIER;
    if (link->is_queued || (p->wave == WAVE_SAME_ELEMENTS && !keeps_elements))
        return;
    link->is_queued = true;
    vec_push(p->g->scratch, &p->queue, link);
}

static void note_change(Propagator *p, const Class *class)
{
    FOR_EACH (link, class->links)
        enqueue(p, link);
}

/* The class of a link's tensor, if that can give to or take from a sharding on `mesh`. */
static Class *party(const Propagator *p, const Link *link, int tensor, const Mesh *mesh)
{
    const Value *value = link->rule.tensors.items[tensor];
    Class *class = class_of(p, value);
    const Mesh *own = class->annotation.sharding.mesh;
    return p->g->is_recipe[value->id] || (own && own != mesh) ? NULL : class;
}

/* What the tensors agree on for one factor. */
typedef struct Offer {
    int factor;
    Digits digits;
    int64_t weight; /* the size of the tensor that has the most of them */
    int source;
} Offer;

static Offer offer_for(const Propagator *p, const Link *link, const Mesh *mesh, int factor)
{
    Offer offer = {.factor = factor};
    int most = MAX_DIGITS;
    FOR_EACH (value, link->rule.tensors) {
        const Class *class = party(p, link, value_at, mesh);
        int axis = class ? axis_with_factor(&link->rule, value_at, factor) : -1;
        if (axis < 0)
            continue;
        Digits own =
            factor_digits(&link->rule, value_at, axis, &class->annotation.sharding, factor);
        int common = digits_in_common(own, offer.digits);
        if (common < own.count && common < offer.digits.count)
            most = (int)min_i64(most, common);
        else if (own.count > offer.digits.count ||
                 (own.count == offer.digits.count && type_count(value->type) > offer.weight))
            offer = (Offer){factor, own, type_count(value->type), value_at};
    }
    offer.digits.count = (int)min_i64(offer.digits.count, most);
    return offer;
}

/* Adds what it can of the offer to one tensor. */
static bool accept(const Rule *rule, int tensor, Annotation *own, const Mesh *mesh, Offer offer)
{
    int axis = axis_with_factor(rule, tensor, offer.factor);
    if (axis < 0 || own->closed >> axis & 1)
        return false;
    Digits all = sharding_on(&own->sharding, axis);
    Digits held = factor_digits(rule, tensor, axis, &own->sharding, offer.factor);
    int64_t outer = 1, extent = rule->tensors.items[tensor]->type.dims[axis];
    for (int factor = rule->axes[tensor][axis].first; factor < offer.factor; factor++)
        outer *= rule->factors.items[factor].size;
    if (digits_in_common(held, offer.digits) < held.count ||
        digits_product(mesh, all) != outer * digits_product(mesh, held))
        return false;
    DigitSet taken = sharding_digits(&own->sharding) | own->sharding.pending | own->barred;
    int before = all.count;
    for (int at = held.count;
         at < offer.digits.count && !has_digit(taken, offer.digits.items[at]) &&
         (!extent || digits_product(mesh, all) < extent);
         at++)
        digits_push(&all, offer.digits.items[at]);
    if (all.count == before)
        return false;
    own->sharding.mesh = mesh;
    sharding_set(&own->sharding, axis, all);
    return true;
}

/* What a program leaves unreduced stays so through linear operations, until it says otherwise. */
static void pass_on_pending(Propagator *p, const Link *link, const Mesh *mesh)
{
    const Rule *rule = &link->rule;
    Class *result = party(p, link, rule->tensors.count - 1, mesh);
    if (!result || result->annotation.is_given)
        return;
    Sharding *own = &result->annotation.sharding;
    for (int at = 0; at < rule->term_count + (link->op == OP_MULTIPLY); at++) {
        const Class *term = party(p, link, rule->first_term + at, mesh);
        DigitSet added = term ? term->annotation.sharding.pending : 0;
        if (!(added & ~own->pending & ~sharding_digits(own)))
            continue;
        own->mesh = mesh;
        own->pending |= added & ~sharding_digits(own);
        note_change(p, result);
    }
}

static void follow_offer(Propagator *p, const Link *link, const Mesh *mesh, Offer offer)
{
    const Rule *rule = &link->rule;
    Flow flow = link->flow;
    if (p->wave != WAVE_ALL && link->op == OP_BROADCAST_IN_DIM)
        flow = FLOW_BACKWARD;
    /* An operand takes only what the result has taken, or it would have to be resharded again. */
    for (int tensor = rule->tensors.count - 1; tensor >= 0; tensor--) {
        Class *class = party(p, link, tensor, mesh);
        bool is_result = tensor >= rule->operand_count;
        if (class && flow & (is_result ? FLOW_FORWARD : FLOW_BACKWARD) &&
            accept(rule, tensor, &class->annotation, mesh, offer))
            note_change(p, class);
        int axis = class && is_result ? axis_with_factor(rule, tensor, offer.factor) : -1;
        if (axis >= 0 && rule->factors.items[offer.factor].kind == FACTOR_PARALLEL)
            offer.digits.count = digits_in_common(
                offer.digits,
                factor_digits(rule, tensor, axis, &class->annotation.sharding, offer.factor));
    }
}

static bool goes_before(Offer a, Offer b)
{
    return a.weight != b.weight ? a.weight > b.weight : a.source < b.source;
}

static void visit(Propagator *p, const Link *link)
{
    const Mesh *mesh = NULL;
    FOR_EACH (value, link->rule.tensors) {
        const Sharding *own = &class_of(p, value)->annotation.sharding;
        if (!mesh && (own->count || own->pending))
            mesh = own->mesh;
    }
    if (!mesh)
        return;
    pass_on_pending(p, link, mesh);
    Offer offers[3 * MAX_SHARDED_RANK];
    int count = 0;
    FOR_EACH (factor, link->rule.factors) {
        if (factor.kind == FACTOR_REDUCED && p->wave != WAVE_ALL)
            continue;
        Offer offer = offer_for(p, link, mesh, factor_at);
        if (!offer.digits.count)
            continue;
        int at = count++;
        for (; at && goes_before(offer, offers[at - 1]); at--)
            offers[at] = offers[at - 1];
        offers[at] = offer;
    }
    for (int at = 0; at < count; at++)
        follow_offer(p, link, mesh, offers[at]);
}

/* A value that is only ever wanted in one sharding is made in it. */
static void apply_constraints(Propagator *p)
{
    for (int id = 0; id < p->g->module->value_count; id++) {
        const Class *member = &p->classes[id];
        Class *class = class_of(p, &(Value){.id = id});
        if (!member->asked || member->is_disputed || class->annotation.is_given ||
            p->g->is_recipe[id])
            continue;
        const Mesh *mesh = member->asked->sharding.mesh;
        if (mesh && !mesh->has_all)
            continue;
        class->annotation =
            (Annotation){member->asked->sharding, member->asked->closed, .is_given = true};
        if (class->is_argument)
            class->annotation.sharding.pending = 0;
    }
}

void propagate_shardings(Global *g)
{
    int count = g->module->value_count;
    Propagator p = {g, NEW_ARRAY(g->scratch, Class, count), .wave = WAVE_SAME_ELEMENTS};
    g->annotations = NEW_ARRAY(g->scratch, Annotation *, count);
    g->is_recipe = NEW_ARRAY(g->scratch, bool, count);
    g->uses = NEW_ARRAY(g->scratch, int, count);
    count_uses(g->entry->body, g->uses);
    FOR_EACH (parameter, g->entry->body->parameters) {
        p.classes[parameter->id].is_argument = true;
        note_annotation(&p, parameter);
    }
    link_region(&p, g->entry->body);
    apply_constraints(&p);
    FOR_EACH (link, p.links)
        FOR_EACH (value, link->rule.tensors)
            vec_push(g->scratch, &class_of(&p, value)->links, link);
    for (; p.wave <= WAVE_ALL; p.wave++) {
        FOR_EACH (link, p.links)
            enqueue(&p, link);
        FOR_EACH (link, p.queue) {
            link->is_queued = false;
            visit(&p, link);
        }
        p.queue.count = 0;
    }
    for (int id = 0; id < count; id++)
        g->annotations[id] = &class_of(&p, &(Value){.id = id})->annotation;
}
