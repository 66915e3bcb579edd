/* Choosing how to divide one operation. Each of its tensors proposes the sharding that it has, and
 * the proposal that moves and computes least wins. */
#include "shard/moves.h"
#include "shard/partitioner.h"

#include <math.h>

enum { MOST_PROPOSALS = 8 };

/* What a byte that a kernel touches, and a multiply-add, cost beside a byte from another device. */
#define BYTE_COST 0.25
#define PRODUCT_COST 0.0625

typedef struct Proposal {
    int tensor;
    const Sharding *sharding;
} Proposal;

typedef struct Divider {
    const Partitioner *p;
    const Sharding *wanted;
    Proposal proposals[MOST_PROPOSALS];
    int proposal_count;
    Division best;
    double least_cost, least_traffic;
} Divider;

Digits divided_digits(const Division *division, FactorKind kind)
{
    Digits digits = {0};
    FOR_EACH (factor, division->rule.factors)
        if (factor.kind == kind)
            digits = digits_joined(digits, division->assignment.digits[factor_at]);
    return digits;
}

Sharding divided_sharding(const Division *division, int tensor)
{
    const Rule *rule = &division->rule;
    Op op = division->node->op;
    Sharding sharding = tensor_sharding(rule, tensor, &division->assignment);
    DigitSet reduced = digits_set(divided_digits(division, FACTOR_REDUCED));
    bool is_result = tensor >= rule->operand_count;
    if (is_result || (tensor >= rule->first_term && tensor < rule->first_term + rule->term_count))
        sharding.pending = division->carried;
    /* What a sum starts from must be counted once. */
    if (is_result || (op == OP_SCATTER && tensor == 0) ||
        (op == OP_REDUCE && rule->combiner == OP_ADD && tensor == 1))
        sharding.pending |= reduced;
    if (is_result)
        sharding.pending |=
            digits_set(divided_digits(division, FACTOR_INDEXED)) & ~sharding_digits(&sharding);
    return sharding;
}

static const Sharding *computed_sharding(const Partitioner *p, const Value *value)
{
    static const Sharding replicated = {0};
    const Form *first = p->forms[value->id].first;
    return first && !p->g->is_recipe[value->id] ? &first->sharding : &replicated;
}

/* Scaling each term gives what scaling the sum would, unless by zero, an infinity or a NaN. */
static bool is_ordinary_constant(const Value *x)
{
    while (x->node && x->node->op == OP_BROADCAST_IN_DIM)
        x = node_operand(x->node, 0);
    const Literal *literal = value_literal(x);
    return literal && (literal->splat || !x->type.rank) &&
           element_is(x->type.element, CLASS_FLOAT) &&
           isnormal(load_float(x->type.element, literal->data));
}

static bool is_linear(const Node *node)
{
    if (node->op != OP_CONVERT && node->op != OP_DIVIDE)
        return true;
    return element_is(node_operand(node, 0)->type.element, CLASS_INEXACT) &&
           element_is(node_result(node, 0)->type.element, CLASS_INEXACT);
}

/* A sum waits if its terms have no other use, and it will be no larger for having waited. */
static bool gains_by_waiting(const Partitioner *p, const Division *d, const Sharding *first)
{
    const Node *node = d->node;
    const Rule *rule = &d->rule;
    bool scales = node->op == OP_MULTIPLY || node->op == OP_DIVIDE;
    if (node->op == OP_CONVERT ||
        (scales && !is_ordinary_constant(node_operand(node, !rule->first_term))))
        return false;
    int64_t count = 0;
    for (int at = 0; at < (node->op == OP_REDUCE ? 1 : rule->term_count); at++) {
        const Value *term = node_operand(node, rule->first_term + at);
        const Sharding *own = computed_sharding(p, term);
        if (own->mesh != first->mesh || own->pending != first->pending ||
            p->g->uses[term->id] != 1 || p->forms[term->id].home != p->scope)
            return false;
        count += type_count(term->type);
    }
    return type_count(node_result(node, 0)->type) <= count;
}

static void find_carried(const Partitioner *p, Division *d, const Sharding *wanted)
{
    Rule *rule = &d->rule;
    if (!rule->term_count || !is_linear(d->node))
        return;
    if (d->node->op == OP_MULTIPLY)
        rule->first_term = !computed_sharding(p, node_operand(d->node, 0))->pending;
    for (int at = 0; at < rule->term_count && !d->carried; at++) {
        const Sharding *own = computed_sharding(p, node_operand(d->node, rule->first_term + at));
        if (own->pending && gains_by_waiting(p, d, own))
            d->carried = own->pending;
        else if (own->mesh == wanted->mesh)
            d->carried = own->pending & wanted->pending;
        d->assignment.mesh = d->carried ? own->mesh : NULL;
    }
}

static DigitSet digits_taken(const Division *d)
{
    DigitSet taken = d->carried;
    for (int factor = 0; factor < d->rule.factors.count; factor++)
        taken |= digits_set(d->assignment.digits[factor]);
    return taken;
}

/* Adds what it can of a proposal to the assignment. */
static void adopt(Division *d, Proposal proposal)
{
    Assignment *assignment = &d->assignment;
    if (!assignment->mesh && !is_replicated(proposal.sharding))
        assignment->mesh = proposal.sharding->mesh;
    if (assignment->mesh != proposal.sharding->mesh)
        return;
    FOR_EACH (factor, d->rule.factors) {
        int axis = axis_with_factor(&d->rule, proposal.tensor, factor_at);
        if (axis < 0 || factor.kind == FACTOR_WHOLE)
            continue;
        Digits *own = &assignment->digits[factor_at], grown = *own;
        Digits offered =
            factor_digits(&d->rule, proposal.tensor, axis, proposal.sharding, factor_at);
        if (digits_in_common(grown, offered) < grown.count)
            continue;
        DigitSet taken = digits_taken(d);
        while (grown.count < offered.count && !has_digit(taken, offered.items[grown.count]))
            digits_push(&grown, offered.items[grown.count]);
        if (factor.kind != FACTOR_WINDOW ||
            halo_for(&d->rule, factor_at, digits_product(assignment->mesh, grown)).is_possible)
            *own = grown;
    }
}

/* Digits that operand 0 has where the operation cannot use them may split another axis instead. */
static bool relocate_digits(const Partitioner *p, Division *d)
{
    const Sharding *own = computed_sharding(p, node_operand(d->node, 0));
    Digits spare = digits_in(sharding_digits(own) & ~digits_taken(d));
    if (!spare.count || own->mesh != d->assignment.mesh)
        return false;
    FOR_EACH (factor, d->rule.factors) {
        Digits grown = digits_joined(d->assignment.digits[factor_at], spare);
        if (factor.kind == FACTOR_PARALLEL && axis_with_factor(&d->rule, 0, factor_at) >= 0 &&
            factor.size % digits_product(own->mesh, grown) == 0) {
            d->assignment.digits[factor_at] = grown;
            return true;
        }
    }
    return false;
}

/* An inner factor of an axis cannot be split unless the outer ones are, entirely. */
static bool drop_hidden_digits(Division *d)
{
    bool has_dropped = false;
    FOR_EACH (value, d->rule.tensors)
        for (int axis = 0; axis < value->type.rank; axis++) {
            AxisFactors factors = d->rule.axes[value_at][axis];
            DigitSet visible = digits_set(axis_digits(&d->rule, factors, &d->assignment));
            for (int factor = factors.first; factor < factors.first + factors.count; factor++)
                if (digits_set(d->assignment.digits[factor]) & ~visible) {
                    d->assignment.digits[factor].count = 0;
                    has_dropped = true;
                }
        }
    return has_dropped;
}

static double cost_of_halos(const Division *d)
{
    double cost = 0;
    FOR_EACH (factor, d->rule.factors) {
        int parts = digits_product(d->assignment.mesh, d->assignment.digits[factor_at]);
        if (factor.kind != FACTOR_WINDOW || parts == 1)
            continue;
        Halo halo = halo_for(&d->rule, factor_at, parts);
        Type type = d->rule.tensors.items[factor.operand]->type;
        Sharding own = divided_sharding(d, factor.operand);
        double entry_bytes = (double)sharding_local_count(&own, type) *
                             element_bytes(type.element) * parts / (double)type.dims[factor.axis];
        cost += (double)(halo.before + halo.after) * entry_bytes +
                (halo.before || halo.after ? LATENCY_BYTES : 0);
    }
    return cost;
}

static double cost_of_products(const Division *d)
{
    if (d->node->op != OP_DOT_GENERAL && d->node->op != OP_CONVOLUTION)
        return 0;
    double count = 1;
    FOR_EACH (factor, d->rule.factors)
        count *= (double)factor.size /
                 digits_product(d->assignment.mesh, d->assignment.digits[factor_at]);
    return count * PRODUCT_COST;
}

static void weigh(Divider *divider, Division *d)
{
    while (drop_hidden_digits(d))
        continue;
    const Partitioner *p = divider->p;
    double traffic = cost_of_halos(d), work = cost_of_products(d);
    FOR_EACH (value, d->rule.tensors) {
        Sharding own = divided_sharding(d, value_at);
        int result = value_at - d->rule.operand_count;
        traffic += result < 0 ? cost_to_obtain(p, value, own)
                              : reshard_cost(value->type, own,
                                             result ? *sharding_of(p->g, value) : *divider->wanted);
        work += (double)sharding_local_count(&own, value->type) *
                element_bytes(value->type.element) * BYTE_COST;
    }
    if (traffic + work >= divider->least_cost)
        return;
    divider->best = *d;
    divider->best.assignment.digits =
        COPY_ARRAY(p->g->scratch, d->assignment.digits, d->rule.factors.count);
    divider->least_cost = traffic + work;
    divider->least_traffic = traffic;
}

static void propose(Divider *divider, int tensor, const Sharding *sharding)
{
    const Proposal *last = &divider->proposals[divider->proposal_count - 1];
    if (divider->proposal_count < MOST_PROPOSALS && !is_replicated(sharding) &&
        (last->tensor != tensor || !sharding_equal(last->sharding, sharding)))
        divider->proposals[divider->proposal_count++] = (Proposal){tensor, sharding};
}

static void try_first(Divider *divider, Division d, Proposal first, bool adds_others)
{
    d.assignment = assignment_create(divider->p->g->scratch, &d.rule, d.assignment.mesh);
    adopt(&d, first);
    for (int at = 0; adds_others && at < divider->proposal_count; at++)
        adopt(&d, divider->proposals[at]);
    weigh(divider, &d);
    if (adds_others && divider->least_traffic > 0 && d.node->operands.count &&
        relocate_digits(divider->p, &d))
        weigh(divider, &d);
}

Division divide(const Partitioner *p, const Node *node, const Sharding *wanted)
{
    Division blank = {node, rule_for(p->g->scratch, node), .carried = 0};
    blank.assignment = assignment_create(p->g->scratch, &blank.rule, NULL);
    if (!blank.rule.exists || p->scope->is_scalar || !node->results.count)
        return blank;
    find_carried(p, &blank, wanted);
    Divider divider = {p, wanted, {{node->operands.count, wanted}}, 1, blank, INFINITY, INFINITY};
    FOR_EACH (operand, node->operands) {
        propose(&divider, operand_at, sharding_of(p->g, operand));
        propose(&divider, operand_at, computed_sharding(p, operand));
    }
    for (int at = 0; at < 2 * divider.proposal_count && divider.least_traffic > 0; at++)
        try_first(&divider, blank, divider.proposals[at / 2], at % 2 == 0);
    return divider.best;
}
