#include "fuse/estimate.h"

#include "base/arith.h"

#include <math.h>

enum {
    SCATTERED_READ_COST = 6,
    /* A broadcast this narrow is unrolled, and its copies share one computation. */
    MOST_UNROLLED_COPIES = 4,
    ASSUMED_TRIPS = 16,
    ASSUMED_PACKINGS = 3,
};

static void note_regions(Chooser *chooser, const Region *region)
{
    FOR_EACH (parameter, region->parameters)
        chooser->fuser->values[parameter->id].is_boundary = true;
    FOR_EACH (node, region->nodes) {
        bool follows_sum = node->op == OP_REDUCE || node->op == OP_DOT_GENERAL;
        FOR_EACH (operand, node->operands)
            follows_sum |= chooser->estimates[operand->id].follows_sum;
        FOR_EACH (result, node->results)
            chooser->estimates[result->id] =
                (Estimate){.region = region, .follows_sum = follows_sum};
        if (node->op == OP_WHILE || node->op == OP_CASE)
            FOR_EACH (inner, node->regions)
                note_regions(chooser, inner);
    }
}

/* How many elements of operand `at` are evaluated for this one use. */
static double evaluations_for(const Chooser *chooser, const Node *node, Role role, int at)
{
    const Value *operand = node_operand(node, at), *result = node_result(node, 0);
    double own = count_of(operand);
    if (own == 1)
        return 1;
    if (node->op == OP_DOT_GENERAL) {
        DotShape shape = dot_shape(node);
        double reuse = (double)(at ? shape.rows : shape.columns);
        /* A plan computes a costly operand once, as it packs it. But one that an earlier kernel can
         * store in passing is better stored, above all the left, which then needs no packing. */
        if (reuse <= MOST_UNROLLED_COPIES ||
            (role == ROLE_MATMUL && !chooser->estimates[operand->id].follows_sum))
            return own;
        return own * (role == ROLE_MATMUL && at ? ASSUMED_PACKINGS : reuse);
    }
    if (role != ROLE_INLINE || !op_has(node->op, TRAIT_VIEW))
        return own;
    double wanted = chooser->estimates[result->id].evaluations;
    if (node->op == OP_CONCATENATE || node->op == OP_PAD)
        return wanted * fmin(1, own / count_of(result));
    if (node->op == OP_BROADCAST_IN_DIM && count_of(result) <= MOST_UNROLLED_COPIES * own)
        return wanted * own / count_of(result);
    return at ? own : wanted;
}

/* Short windows along the innermost axis, one for each element before padding. Their rows then lie
 * end to end, so they are packed with whole vectors and masks, which a padded copy would spoil. */
static bool keeps_row_length(const Node *windows)
{
    const Node *pad = node_operand(windows, 0)->node;
    Type type = node_result(windows, 0)->type;
    int last = type.rank / 2 - 1;
    int64_t size = type.dims[type.rank - 1];
    return pad && pad->op == OP_PAD && size > 1 && size < type.dims[last] &&
           type.dims[last] == node_operand(pad, 0)->type.dims[last];
}

/* Whether the operand's coordinates need a division to find. */
static bool regroups(const Node *node)
{
    if (node->op != OP_RESHAPE)
        return false;
    Type from = node_operand(node, 0)->type, to = node_result(node, 0)->type;
    int surplus = 0;
    for (int d = 0; d < from.rank; d++)
        surplus += from.dims[d] > 1;
    for (int d = 0; d < to.rank; d++)
        surplus -= to.dims[d] > 1;
    return surplus != 0 ||
           (from.rank && to.rank && from.dims[from.rank - 1] != to.dims[to.rank - 1] &&
            from.dims[from.rank - 1] > 1 && to.dims[to.rank - 1] > 1);
}

/* Pieces that each fill one place of a short axis, as the parts of a complex number do. That axis
 * is unrolled, so they are all evaluated at one point. */
static bool is_short_stack(const Node *node)
{
    return node->op == OP_CONCATENATE && node->operands.count <= MOST_UNROLLED_COPIES &&
           node_result(node, 0)->type.dims[node_int(node, KEY_DIMENSION)] == node->operands.count;
}

/* The node at whose points an operand of `node` is evaluated along with its other uses, if any. */
static const Node *sink_through(const Chooser *chooser, const Node *node)
{
    const Node *onward = chooser->estimates[node_result(node, 0)->id].sink;
    if (is_short_stack(node))
        return node;
    bool feeds_stack = node->op == OP_RESHAPE && onward && onward != node &&
                       is_short_stack(onward) && !regroups(node);
    return feeds_stack || op_has(node->op, TRAIT_ELEMENTWISE) ? onward : NULL;
}

static void count_use(Chooser *chooser, const Region *region, const Node *node, Role role, int at)
{
    const Value *operand = node_operand(node, at), *result = node_result(node, 0);
    Estimate *estimate = &chooser->estimates[operand->id];
    const Node *sink = estimate->region == region ? sink_through(chooser, node) : NULL;
    estimate->sink = sink && (!estimate->uses || estimate->sink == sink) ? sink : operand->node;
    estimate->uses++;
    const Estimate *user = &chooser->estimates[result->id];
    bool is_viewed = role == ROLE_INLINE && op_has(node->op, TRAIT_VIEW) && user->is_tiled;
    estimate->is_tiled |= role == ROLE_MATMUL || is_viewed;
    estimate->is_windowed |=
        is_viewed && (node->op == OP_WINDOWS ? !keeps_row_length(node) : user->is_windowed);
    if (!sink || sink != estimate->last_sink)
        estimate->evaluations += evaluations_for(chooser, node, role, at) *
                                 (estimate->region == region ? 1 : ASSUMED_TRIPS);
    estimate->last_sink = sink;
}

static void store(ValueInfo *info, KeepingKind kind, const Node *node)
{
    if (!info->is_stored)
        info->keeping = (Keeping){.kind = kind, .node = node};
    info->is_stored = true;
}

/* `owner` is the loop or branch that has the region, if any does. */
static void count_in_region(Chooser *chooser, const Region *region, const Node *owner)
{
    ValueInfo *values = chooser->fuser->values;
    FOR_EACH (result, region->results)
        store(&values[result->id], owner ? KEPT_CARRIED : KEPT_RETURNED, owner);
    for (int n = region->nodes.count - 1; n >= 0; n--) {
        const Node *node = region->nodes.items[n];
        Role role = node_role(chooser->fuser, node);
        if (role == ROLE_CONTROL)
            FOR_EACH (inner, node->regions)
                count_in_region(chooser, inner, node);
        if (role > ROLE_UPDATE && role != ROLE_CONSTANT) {
            Values inputs = stored_inputs(chooser->fuser, node);
            FOR_EACH (input, inputs) {
                store(&values[input->id], KEPT_FOR_NODE, node);
                values[input->id].is_sent |= op_has(node->op, TRAIT_COLLECTIVE);
            }
            continue;
        }
        const Value *result = node_result(node, 0);
        if (values[result->id].is_stored) {
            chooser->estimates[result->id].evaluations += count_of(result);
            chooser->estimates[result->id].sink = node;
        }
        FOR_EACH (operand, node->operands) {
            if (role == ROLE_UPDATE && operand_at == 0) {
                store(&values[operand->id], KEPT_FOR_NODE, node);
                values[operand->id].is_updated = true;
            } else {
                count_use(chooser, region, node, role, operand_at);
            }
        }
    }
}

void count_evaluations(Chooser *chooser, const Region *body)
{
    note_regions(chooser, body);
    count_in_region(chooser, body, NULL);
}

static bool reads_scattered(const Node *node)
{
    int last = node_operand(node, 0)->type.rank - 1;
    if (node->op == OP_TRANSPOSE)
        return node_int_at(node, KEY_PERMUTATION, last, last) != last;
    return node->op == OP_GATHER && last >= 0 && node_int_at(node, KEY_SLICE_SIZES, last, 1) == 1;
}

void estimate_node(Chooser *chooser, const Node *node, Estimate *sum)
{
    const Value *result = node_result(node, 0);
    bool is_view = op_has(node->op, TRAIT_VIEW);
    double copies = node->op == OP_REDUCE ? count_of(node_operand(node, 0)) / count_of(result)
                    : node->op == OP_DOT_GENERAL ? (double)dot_shape(node).depth
                                                 : 1;
    sum->terms = 1;
    sum->is_plain_view = is_view || node->op == OP_CONSTANT || node->op == OP_IOTA;
    FOR_EACH (operand, node->operands) {
        Estimate part = chooser->estimates[operand->id];
        /* Uses that share an evaluation share its cost. */
        double weight = part.sink && part.sink != operand->node ? copies / part.uses : copies;
        if (chooser->fuser->values[operand->id].is_boundary)
            part = (Estimate){
                .bytes = element_bytes(operand->type.element), .terms = 1, .is_plain_view = true};
        /* Pieces each cover a share of the result; what is broadcast stays in the cache. */
        double share = fmin(1, count_of(operand) / count_of(result));
        bool is_amortized =
            node->op == OP_CONCATENATE || count_of(operand) == 1 || (is_view && operand_at);
        sum->cost += part.cost * weight * (is_amortized ? share : 1);
        sum->bytes += part.bytes * weight * share;
        sum->terms += part.terms * weight;
        sum->depth = (int)max_i64(sum->depth, part.depth + (int)copies);
        sum->regroupings = (int)max_i64(sum->regroupings, part.regroupings);
        sum->is_plain_view &= part.is_plain_view;
    }
    sum->regroupings += regroups(node);
    if (is_view && reads_scattered(node))
        sum->cost += SCATTERED_READ_COST;
    else if (!is_view && node->op != OP_CONSTANT)
        sum->cost += copies * op_cost(node->op, result->type.element);
}
