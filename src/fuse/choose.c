/* Which values are computed once, and which are recomputed wherever they are used.
 *
 * A backward pass counts how many times each element would be evaluated. A forward pass weighs the
 * repeated work against storing the value. Costs are in instructions for each element. */
#include "fuse/anchor.h"

#include "base/arith.h"
#include "fuse/library.h"

#include <math.h>

enum {
    FREE_COST = 2,       /* hidden behind the memory traffic of any kernel */
    STORE_COST = 12,     /* of writing a value and reading it back */
    GPU_STORE_COST = 64, /* where some ten instructions fit in the time of a byte */
    COST_PER_BYTE = 1,   /* of reading more than the stored value would take */
    SCATTERED_READ_COST = 6,
    INFLATED_STORE_COST = 200,
    LARGEST_CACHED_BYTES = 16 << 20,
    /* A broadcast this narrow is unrolled, and its copies share one computation. */
    MOST_UNROLLED_COPIES = 4,
    ASSUMED_TRIPS = 16,
    ASSUMED_PACKINGS = 3,
    /* These bound one expression, and so the depth of recursion and the time to compile it. */
    MOST_TERMS = 400,
    MOST_REGROUPINGS = 3,
};

typedef struct Estimate {
    double evaluations; /* of all its elements together */
    const Region *region;
    /* Uses that reach one node through elementwise work alone share one evaluation. `sink` is that
     * node if all uses do, and else the value's own. */
    const Node *sink, *last_sink;
    int uses;
    const Node *searched_for;
    double cost, bytes, terms;
    int depth, regroupings;
    bool is_plain_view;         /* of something stored or constant */
    bool is_tiled, is_windowed; /* a tiled product reads it through views; windows are among them */
    bool follows_sum;           /* it is computed from the result of a reduction or a product */
} Estimate;

typedef struct Chooser {
    Fuser *fuser;
    Estimate *estimates;
} Chooser;

static double count_of(const Value *value)
{
    return (double)type_count(value->type);
}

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

static void count_use(Chooser *chooser, const Region *region, const Node *node, Role role, int at)
{
    const Value *operand = node_operand(node, at), *result = node_result(node, 0);
    Estimate *estimate = &chooser->estimates[operand->id];
    bool is_elementwise = op_has(node->op, TRAIT_ELEMENTWISE) && estimate->region == region;
    const Node *sink = is_elementwise ? chooser->estimates[result->id].sink : NULL;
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

static void count_evaluations(Chooser *chooser, const Region *region)
{
    ValueInfo *values = chooser->fuser->values;
    FOR_EACH (result, region->results)
        values[result->id].is_stored = true;
    for (int n = region->nodes.count - 1; n >= 0; n--) {
        const Node *node = region->nodes.items[n];
        Role role = node_role(chooser->fuser, node);
        if (role == ROLE_CONTROL)
            FOR_EACH (inner, node->regions)
                count_evaluations(chooser, inner);
        if (role > ROLE_UPDATE && role != ROLE_CONSTANT) {
            Values inputs = stored_inputs(chooser->fuser, node);
            FOR_EACH (input, inputs) {
                values[input->id].is_stored = true;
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
            if (role == ROLE_UPDATE && operand_at == 0)
                values[operand->id].is_stored = values[operand->id].is_updated = true;
            else
                count_use(chooser, region, node, role, operand_at);
        }
    }
}

static bool reads_scattered(const Node *node)
{
    int last = node_operand(node, 0)->type.rank - 1;
    if (node->op == OP_TRANSPOSE)
        return node_int_at(node, KEY_PERMUTATION, last, last) != last;
    return node->op == OP_GATHER && last >= 0 && node_int_at(node, KEY_SLICE_SIZES, last, 1) == 1;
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

/* What one element of the node costs, given the decisions on its operands. */
static void estimate_node(Chooser *chooser, const Node *node, Estimate *sum)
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

/* A small part of an array that is later updated in place must be taken out before the update. */
static bool must_precede_update(const Chooser *chooser, const Node *node)
{
    return (node->op == OP_DYNAMIC_SLICE || node->op == OP_GATHER) &&
           chooser->fuser->values[node_operand(node, 0)->id].is_updated &&
           2 * count_of(node_result(node, 0)) <= count_of(node_operand(node, 0));
}

static bool ends_library_product(const Chooser *chooser, const Node *node)
{
    bool is_only_use[2] = {0};
    for (int at = 0; at < min_i64(node->operands.count, 2); at++) {
        const Estimate *operand = &chooser->estimates[node_operand(node, at)->id];
        is_only_use[at] = operand->uses == 1 &&
                          operand->region == chooser->estimates[node_result(node, 0)->id].region;
    }
    return library_take_epilogue(chooser->fuser, node, is_only_use);
}

/* A large array that is made from small ones, as the pairs of N points are, would alone take its
 * readers out of the caches, and may not fit in memory at all. */
static double store_cost(const Chooser *chooser, const Value *value)
{
    if (type_bytes(value->type) > LARGEST_CACHED_BYTES &&
        2 * chooser->estimates[value->id].bytes < element_bytes(value->type.element))
        return INFLATED_STORE_COST;
    return target_is_gpu(chooser->fuser->target) ? GPU_STORE_COST : STORE_COST;
}

static void decide(Chooser *chooser, const Node *node)
{
    const Value *result = node_result(node, 0);
    ValueInfo *info = &chooser->fuser->values[result->id];
    Estimate *estimate = &chooser->estimates[result->id];
    estimate_node(chooser, node, estimate);
    double surplus_bytes = fmax(0, estimate->bytes - element_bytes(result->type.element));
    double cost = estimate->cost + COST_PER_BYTE * surplus_bytes;
    double repeats = estimate->evaluations / count_of(result) - 1;
    bool is_free = cost <= FREE_COST && estimate->is_plain_view;
    bool is_too_large = estimate->terms > MOST_TERMS || estimate->depth > MOST_TERMS ||
                        estimate->regroupings > MOST_REGROUPINGS;
    /* Storing what is mostly unread, or a mere repetition of something smaller, gains nothing. */
    bool pays = cost > FREE_COST && repeats * cost > store_cost(chooser, result) &&
                node->op != OP_BROADCAST_IN_DIM && node->op != OP_WINDOWS;
    /* Once an image is padded in memory, a CPU's tiles can read its windows where they lie. */
    pays |= node->op == OP_PAD && estimate->is_windowed && repeats >= 1 &&
            !target_is_gpu(chooser->fuser->target);
    info->is_boundary = ends_library_product(chooser, node) || (info->is_stored && !is_free) ||
                        is_too_large || pays || must_precede_update(chooser, node);
}

static const Value *through_reshapes(const Value *value)
{
    while (value->node && value->node->op == OP_RESHAPE)
        value = node_operand(value->node, 0);
    return value;
}

/* Bounded by MOST_TERMS. Values found not to read `source` are marked with `search`. */
static bool reads_from(Chooser *chooser, const Value *value, const Value *source,
                       const Node *search)
{
    if (value == source)
        return true;
    Estimate *estimate = &chooser->estimates[value->id];
    if (chooser->fuser->values[value->id].is_boundary || estimate->searched_for == search)
        return false;
    FOR_EACH (operand, value->node->operands)
        if (reads_from(chooser, operand, source, search))
            return true;
    estimate->searched_for = search;
    return false;
}

/* An update is done in place, so what it writes must not be computed from the array on the way. */
static void separate_from_target(Chooser *chooser, const Node *node)
{
    const Value *target = through_reshapes(node_operand(node, 0));
    if (value_literal(target))
        return;
    chooser->fuser->values[target->id].is_updated = true;
    FOR_EACH (operand, node->operands)
        if (operand_at && reads_from(chooser, operand, target, node))
            chooser->fuser->values[operand->id].is_boundary = true;
}

static void decide_region(Chooser *chooser, const Region *region)
{
    FOR_EACH (node, region->nodes) {
        Role role = node_role(chooser->fuser, node);
        if (role == ROLE_INLINE) {
            decide(chooser, node);
            continue;
        }
        FOR_EACH (result, node->results)
            chooser->fuser->values[result->id].is_boundary = true;
        if (role == ROLE_MATMUL)
            library_take_product(chooser->fuser, node);
        if (role == ROLE_UPDATE)
            separate_from_target(chooser, node);
        if (role == ROLE_CONTROL)
            FOR_EACH (inner, node->regions)
                decide_region(chooser, inner);
    }
}

void choose_anchors(Fuser *fuser, const Region *body, int value_count)
{
    Arena *scratch = arena_child(fuser->arena);
    Chooser chooser = {fuser, NEW_ARRAY(scratch, Estimate, value_count)};
    note_regions(&chooser, body);
    count_evaluations(&chooser, body);
    decide_region(&chooser, body);
    arena_destroy(scratch);
}
