/* Which values are computed once, and which are recomputed wherever they are used.
 *
 * A forward pass weighs the repeated work against storing the value. Costs are in instructions for
 * each element. */
#include "base/arith.h"
#include "fuse/estimate.h"
#include "fuse/library.h"

#include <math.h>

enum {
    FREE_COST = 2,       /* hidden behind the memory traffic of any kernel */
    STORE_COST = 12,     /* of writing a value and reading it back */
    GPU_STORE_COST = 64, /* where some ten instructions fit in the time of a byte */
    COST_PER_BYTE = 1,   /* of reading more than the stored value would take */
    INFLATED_STORE_COST = 200,
    LARGEST_CACHED_BYTES = 16 << 20,
    /* These bound one expression, and so the depth of recursion and the time to compile it. */
    MOST_TERMS = 400,
    MOST_REGROUPINGS = 3,
};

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

static Keeping reason_to_keep(Chooser *chooser, const Node *node)
{
    const Value *result = node_result(node, 0);
    const ValueInfo *info = info_of(chooser->fuser, result);
    Estimate *estimate = &chooser->estimates[result->id];
    estimate_node(chooser, node, estimate);
    double surplus_bytes = fmax(0, estimate->bytes - element_bytes(result->type.element));
    double cost = estimate->cost + COST_PER_BYTE * surplus_bytes;
    double repeats = estimate->evaluations / count_of(result) - 1;
    bool is_free = cost <= FREE_COST && estimate->is_plain_view;
    if (ends_library_product(chooser, node))
        return (Keeping){.kind = KEPT_LIBRARY_RESULT};
    if (info->is_stored && !is_free)
        return info->keeping;
    if (estimate->terms > MOST_TERMS || estimate->depth > MOST_TERMS)
        return (Keeping){.kind = KEPT_TOO_LARGE};
    if (estimate->regroupings > MOST_REGROUPINGS)
        return (Keeping){.kind = KEPT_REGROUPED};
    /* Storing what is mostly unread, or a mere repetition of something smaller, gains nothing. */
    if (cost > FREE_COST && repeats * cost > store_cost(chooser, result) &&
        node->op != OP_BROADCAST_IN_DIM && node->op != OP_WINDOWS)
        return (Keeping){.kind = KEPT_REUSED, .evaluations = repeats + 1, .cost = cost};
    /* Once an image is padded in memory, a CPU's tiles can read its windows where they lie. */
    if (node->op == OP_PAD && estimate->is_windowed && repeats >= 1 &&
        !target_is_gpu(chooser->fuser->target))
        return (Keeping){.kind = KEPT_PADDED};
    return (Keeping){.kind = must_precede_update(chooser, node) ? KEPT_BEFORE_UPDATE : KEPT_NOT};
}

static void decide(Chooser *chooser, const Node *node)
{
    ValueInfo *info = info_of(chooser->fuser, node_result(node, 0));
    Keeping keeping = reason_to_keep(chooser, node);
    info->is_boundary = keeping.kind != KEPT_NOT;
    if (info->is_boundary)
        info->keeping = keeping;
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
            make_boundary(chooser->fuser, operand, KEPT_FROM_TARGET, node);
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
    count_evaluations(&chooser, body);
    decide_region(&chooser, body);
    arena_destroy(scratch);
}
