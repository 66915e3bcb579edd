/* Shardings spread from the annotations along the factors of each operation, both ways, until
 * nothing changes. A value only ever gains digits, so each link is visited a bounded number of
 * times for each of its tensors. */
#include "base/arith.h"
#include "shard/propagator.h"
#include "simplify/passes.h"

static void enqueue(Propagator *p, Link *link)
{
    bool keeps_elements = op_has(link->op, TRAIT_ELEMENTWISE) || link->op == OP_RESHAPE ||
                          link->op == OP_TRANSPOSE || link->op == OP_SHARDING_CONSTRAINT ||
                          link->op == OP_WHILE || link->op == OP_CASE ||
                          link->op == OP_OPTIMIZATION_BARRIER;
    for (Wave wave = 0; wave < WAVE_COUNT; wave++) {
        if (link->is_queued[wave] || keeps_elements != (wave == WAVE_SAME_ELEMENTS))
            continue;
        link->is_queued[wave] = true;
        vec_push(p->g->scratch, &p->queues[wave], link);
    }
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

static void settle(Propagator *p)
{
    int done[WAVE_COUNT] = {0};
    FOR_EACH (link, p->links)
        enqueue(p, link);
    for (p->wave = 0; p->wave < WAVE_COUNT;) {
        if (done[p->wave] == p->queues[p->wave].count) {
            p->wave++;
            continue;
        }
        Link *link = p->queues[p->wave].items[done[p->wave]++];
        link->is_queued[p->wave] = false;
        visit(p, link);
        p->wave = 0;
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
    link_program(&p);
    settle(&p);
    for (int id = 0; id < count; id++)
        g->annotations[id] = &class_of(&p, &(Value){.id = id})->annotation;
}
