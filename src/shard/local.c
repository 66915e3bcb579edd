/* One device's share of an operation: mostly the operation itself, on smaller tensors. */
#include "base/arith.h"
#include "shard/partitioner.h"

Value *share_start(const Share *share, int factor, int64_t extent)
{
    const Assignment *assignment = &share->division->assignment;
    return build_coordinate(&share->p->builder, &share->p->g->fleet, assignment->mesh,
                            assignment->digits[factor], extent);
}

static bool is_split_on(const Division *d, int tensor, int axis)
{
    return axis_digits(&d->rule, d->rule.axes[tensor][axis], &d->assignment).count > 0;
}

/* Tells the user when an operand is gathered because the operation cannot use it as it is. */
static void note_gathering(Partitioner *p, const Division *d, int operand, const Sharding *taken)
{
    const Value *value = node_operand(d->node, operand);
    const Form *had = p->forms[value->id].first;
    if (p->g->is_recipe[value->id] || had->sharding.count <= taken->count)
        return;
    for (int at = 0; at < had->sharding.count; at++) {
        int axis = had->sharding.splits[at].axis;
        AxisFactors factors = d->rule.axes[operand][axis];
        if (is_split_on(d, operand, axis) ||
            (factors.count && d->rule.factors.items[factors.first].kind < FACTOR_WINDOW))
            continue;
        Error note;
        error_set(&note, OK, "operand %d is gathered, as there is no rule %s", operand,
                  d->rule.exists ? arena_printf(p->g->scratch, "for splitting its axis %d", axis)
                                 : "for this operation");
        error_blame(&note, d->node);
        Arena *arena = p->g->module->arena;
        vec_push(arena, &p->distribution->notes, arena_printf(arena, "%s", note.message));
        return;
    }
}

/* Padding along a reduced factor must not count. */
static void mask_padding(Share *share, int factor)
{
    Builder *b = &share->p->builder;
    const Division *d = share->division;
    int64_t extent = d->rule.factors.items[factor].size;
    if (extent % digits_product(d->assignment.mesh, d->assignment.digits[factor]) == 0)
        return;
    FOR_EACH (x, share->node->operands) {
        int axis = axis_with_factor(&d->rule, x_at, factor);
        if (axis < 0)
            continue;
        Value *fill = d->rule.combiner == OP_ADD
                          ? build_nothing(b, x->type.element)
                          : node_operand(share->node, d->node->results.count + x_at);
        share->node->operands.items[x_at] =
            build_masked(b, x, axis, share_start(share, factor, x->type.dims[axis]), extent, fill);
    }
}

static void prepare_operands(Share *share)
{
    const Division *d = share->division;
    FOR_EACH (factor, d->rule.factors) {
        if (!d->assignment.digits[factor_at].count)
            continue;
        if (factor.kind == FACTOR_REDUCED)
            mask_padding(share, factor_at);
        else if (factor.kind == FACTOR_WINDOW)
            exchange_halo(share, factor_at);
        else if (factor.kind == FACTOR_INDEXED)
            shift_indices(share, factor_at);
    }
    if (share->is_served && share->node->op == OP_DYNAMIC_UPDATE_SLICE)
        share->node->operands.items[1] = drop_unserved(share, node_operand(share->node, 1));
}

/* Attributes that count entries of an axis follow its extent. */
static void fit_attributes(const Share *share)
{
    Node *node = share->node;
    Key key = node->op == OP_SLICE ? KEY_LIMIT_INDICES : KEY_SLICE_SIZES;
    if (node->op != OP_SLICE && node->op != OP_DYNAMIC_SLICE && node->op != OP_GATHER)
        return;
    Dims extents = node_dims(node, key);
    for (int d = 0; d < extents.count; d++) {
        int64_t held = node_operand(node, 0)->type.dims[d];
        if (is_split_on(share->division, 0, d))
            extents.items[d] = node->op == OP_SLICE ? held : min_i64(extents.items[d], held);
    }
    draft_dims(&share->p->builder, node, key, extents);
}

static Value *build_own_iota(const Share *share, Element element, Dims shape)
{
    Builder *b = &share->p->builder;
    int axis = (int)node_int(share->node, KEY_IOTA_DIMENSION);
    int64_t extent = node_result(share->division->node, 0)->type.dims[axis];
    Element counter = extent < INT32_MAX / 2 ? ELEMENT_I32 : ELEMENT_I64;
    Value *start = build_convert(b, share_start(share, axis, shape.items[axis]), counter);
    Value *places =
        build_binary(b, OP_ADD, build_iota(b, counter, shape, axis), build_fill(b, start, shape));
    return build_convert(b, places, element);
}

/* Terms of a narrow float stay in f32 until they have been summed. */
static bool sums_in_f32(const Division *d)
{
    if (!divided_digits(d, FACTOR_REDUCED).count || d->rule.combiner != OP_ADD ||
        d->node->op == OP_SCATTER)
        return false;
    Element element = node_result(d->node, 0)->type.element;
    return element_is(element, CLASS_FLOAT) && element_bits(element) < 32;
}

static Values only(Builder *b, Value *value)
{
    return (Values){COPY_ARRAY(b->module->arena, &value, 1), 1, 1};
}

static Values build_own_node(Share *share)
{
    Partitioner *p = share->p;
    Builder *b = &p->builder;
    const Division *d = share->division;
    Node *node = share->node;
    if (node->op == OP_REDUCE && sums_in_f32(d))
        return only(b, build_sum(b, build_convert(b, node_operand(node, 0), ELEMENT_F32),
                                 build_convert(b, node_operand(node, 1), ELEMENT_F32),
                                 node_dims(node, KEY_DIMENSIONS)));
    node->regions = (Node){0}.regions;
    FOR_EACH (region, d->node->regions)
        vec_push(b->module->arena, &node->regions, copy_scalar_region(p, region));
    FOR_EACH (result, d->node->results) {
        Sharding sharding = divided_sharding(d, d->rule.operand_count + result_at);
        Dims shape = sharding_local_shape(&sharding, result->type);
        Type type = sums_in_f32(d) ? type_with_element(result->type, ELEMENT_F32) : result->type;
        if (node->op == OP_IOTA && is_split_on(d, 0, (int)node_int(node, KEY_IOTA_DIMENSION)))
            return only(b, build_own_iota(share, type.element, shape));
        if (sharding.count)
            type = type_tensor(b->module->arena, type.element, shape.count, shape.items);
        node_add_result(b->module, node, type);
    }
    Values results = build_node(b, node);
    bool drops = share->is_served && node->op != OP_DYNAMIC_UPDATE_SLICE;
    return drops ? only(b, drop_unserved(share, results.items[0])) : results;
}

/* A combiner that no collective has is applied again, to the gathered terms. */
static void reduce_again(const Share *share, Shard *results)
{
    Partitioner *p = share->p;
    Builder *b = &p->builder;
    const Division *d = share->division;
    Digits team = divided_digits(d, FACTOR_REDUCED);
    Values operands =
        draft_like(b, d->node, share->node->operands.items, d->rule.operand_count)->operands;
    for (int at = 0; at < d->node->results.count; at++) {
        Dims shape = dims_filled(1, 1), own = type_dims(results[at].local->type);
        FOR_EACH (extent, own)
            dims_push(&shape, extent);
        Exchange exchange = {OP_ALL_GATHER, fleet_teams(&p->g->fleet, d->assignment.mesh, team),
                             .joined = dims_filled(shape.count, 1)};
        exchange.joined.items[0] = digits_product(d->assignment.mesh, team);
        operands.items[at] =
            build_exchange(b, build_reshape(b, results[at].local, shape), exchange);
    }
    Values joined = build_reduce(b, operands, dims_range(0, 1),
                                 copy_scalar_region(p, d->node->regions.items[0]));
    FOR_EACH (local, joined) {
        results[local_at].local = local;
        results[local_at].sharding.pending = 0;
    }
}

/* Only a sum, in the result's own element type, may be left pending. */
static void finish_reduction(const Share *share, Sharding wanted, Shard *result)
{
    Partitioner *p = share->p;
    Op combiner = share->division->rule.combiner;
    if (combiner == OP_COUNT) {
        reduce_again(share, result);
    } else if (combiner != OP_ADD || sums_in_f32(share->division)) {
        wanted.pending = combiner == OP_ADD ? wanted.pending : 0;
        Shard terms = *result;
        terms.global.element = terms.local->type.element;
        Value *joined = reshard(&p->builder, &p->g->fleet, terms, wanted, combiner);
        result->local = build_convert(&p->builder, joined, result->global.element);
        result->sharding = wanted;
    }
}

static Value *build_device_number(Partitioner *p, Op op)
{
    Builder *b = &p->builder;
    const Fleet *fleet = &p->g->fleet;
    Value *number = op == OP_PARTITION_ID ? build_partition(b, fleet)
                                          : build_binary(b, OP_DIVIDE, build_device(b),
                                                         build_index(b, fleet->partitions));
    return build_convert(b, number, ELEMENT_U32);
}

/* Gives false unless the node takes no operands and needs no rule. */
static bool build_source(Partitioner *p, const Node *node, const Sharding *wanted, Shard *result)
{
    Builder *b = &p->builder;
    if (node->op == OP_PARTITION_ID || node->op == OP_REPLICA_ID) {
        *result = (Shard){build_device_number(p, node->op), .global = node_result(node, 0)->type};
        return true;
    }
    const Literal *literal = node->op == OP_CONSTANT ? value_literal(node_result(node, 0)) : NULL;
    if (!literal || !literal->splat || !wanted->count)
        return false;
    Dims shape = sharding_local_shape(wanted, literal->type);
    Type type = type_tensor(b->module->arena, literal->type.element, shape.count, shape.items);
    *result = (Shard){build_splat(b, type, literal->data), literal->type, *wanted};
    result->sharding.pending = 0;
    return true;
}

void build_share(Partitioner *p, const Node *node, const Sharding *wanted, Shard *results)
{
    if (build_source(p, node, wanted, results))
        return;
    Division d = divide(p, node, wanted);
    Share share = {p, &d, draft_like(&p->builder, node, NULL, 0), NULL};
    FOR_EACH (operand, node->operands) {
        Sharding sharding = divided_sharding(&d, operand_at);
        note_gathering(p, &d, operand_at, &sharding);
        vec_push(p->g->module->arena, &share.node->operands, obtain(p, operand, sharding));
    }
    prepare_operands(&share);
    fit_attributes(&share);
    Values locals = {0};
    if (op_has(node->op, TRAIT_COLLECTIVE))
        p->status = normalise_collective(p, node, share.node->operands, &locals);
    else
        locals = build_own_node(&share);
    FOR_EACH (local, locals)
        results[local_at] = (Shard){local, node_result(node, local_at)->type,
                                    divided_sharding(&d, d.rule.operand_count + local_at)};
    if (divided_digits(&d, FACTOR_REDUCED).count)
        finish_reduction(&share, *wanted, results);
}
