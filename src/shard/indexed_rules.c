/* The rules of operations that read or write at computed places. */
#include "ir/collective.h"
#include "shard/rule.h"

/* A place on another device is told by its index, which must be able to go below zero. A read from
 * there gives a zero, which must add to any element and leave it as it was. */
bool can_serve_in_parts(const Node *node, Element index)
{
    Element element = node_operand(node, 0)->type.element;
    return index != ELEMENT_U64 && type_count(node_operand(node, 0)->type) &&
           (element_bits(element) > 8 || element_is(element, CLASS_LOGICAL));
}

int rule_add_indexed(Arena *arena, Rule *rule, int axis, int component)
{
    int factor =
        rule_add_factor(arena, rule, FACTOR_INDEXED, rule->tensors.items[0]->type.dims[axis]);
    rule->factors.items[factor].axis = axis;
    rule->factors.items[factor].component = component;
    rule_bind(rule, 0, axis, factor);
    return factor;
}

void write_dynamic_slice(Arena *arena, const Node *node, Rule *rule)
{
    Type whole = node_operand(node, 0)->type, part = node_result(node, 0)->type;
    for (int d = 0; d < whole.rank; d++) {
        if (part.dims[d] == whole.dims[d])
            rule_share_axis(arena, rule, FACTOR_PARALLEL, d, 1);
        else if (can_serve_in_parts(node, node_operand(node, 1)->type.element))
            rule_add_indexed(arena, rule, d, d);
    }
}

void write_dynamic_update(Arena *arena, const Node *node, Rule *rule)
{
    Type whole = node_operand(node, 0)->type, part = node_operand(node, 1)->type;
    for (int d = 0; d < whole.rank; d++) {
        if (part.dims[d] == whole.dims[d])
            rule_share_axis(arena, rule, FACTOR_PARALLEL, d, 2);
        else if (part.dims[d] == 1 && can_serve_in_parts(node, node_operand(node, 2)->type.element))
            rule_bind(rule, rule->operand_count, d, rule_add_indexed(arena, rule, d, d));
        else
            rule_share_axis(arena, rule, FACTOR_WHOLE, d, 1);
    }
}

/* What gather and scatter have in common. The slices are a gather's result, a scatter's updates. */
typedef struct Indexing {
    int indices, slices;                         /* tensors of the rule */
    Ints window_axes;                            /* of the slices */
    Ints dropped_axes, batch_axes, indexed_axes; /* of the operand */
    Ints index_batch_axes;
} Indexing;

/* The factors of the axes that number the slices. */
static void write_batch_axes(Arena *arena, const Node *node, Rule *rule, const Indexing *x,
                             FactorKind unbatched)
{
    Type slices = rule->tensors.items[x->slices]->type;
    for (int d = 0, index_axis = 0; d < slices.rank; d++) {
        if (ints_find(x->window_axes, d) >= 0)
            continue;
        index_axis += index_axis == node_int(node, KEY_INDEX_VECTOR_DIM);
        int batch = ints_find(x->index_batch_axes, index_axis);
        int factor =
            rule_add_factor(arena, rule, batch < 0 ? unbatched : FACTOR_PARALLEL, slices.dims[d]);
        rule->factors.items[factor].is_even = unbatched == FACTOR_REDUCED && batch < 0;
        rule_bind(rule, x->slices, d, factor);
        rule_bind(rule, x->indices, index_axis++, factor);
        if (batch >= 0)
            rule_bind(rule, 0, x->batch_axes.items[batch], factor);
    }
}

static void write_operand_axes(Arena *arena, const Node *node, Rule *rule, const Indexing *x)
{
    Type operand = node_operand(node, 0)->type, slices = rule->tensors.items[x->slices]->type;
    for (int d = 0, next = 0; d < operand.rank; d++) {
        if (ints_find(x->batch_axes, d) >= 0)
            continue;
        int64_t axis = ints_find(x->dropped_axes, d) < 0 ? x->window_axes.items[next++] : -1;
        int64_t extent = axis < 0 ? 1 : slices.dims[axis];
        int component = ints_find(x->indexed_axes, d);
        if (axis >= 0 && extent == operand.dims[d] && (component < 0 || node->op == OP_GATHER)) {
            int factor = rule_add_factor(arena, rule, FACTOR_PARALLEL, extent);
            rule_bind(rule, 0, d, factor);
            rule_bind(rule, x->slices, axis, factor);
        } else if (extent == 1 && component >= 0 &&
                   can_serve_in_parts(node, rule->tensors.items[x->indices]->type.element)) {
            rule_add_indexed(arena, rule, d, component);
        } else {
            rule_bind(rule, 0, d, rule_add_factor(arena, rule, FACTOR_WHOLE, operand.dims[d]));
        }
    }
}

void write_gather(Arena *arena, const Node *node, Rule *rule)
{
    Indexing x = {1,
                  2,
                  node_ints(node, KEY_OFFSET_DIMS),
                  node_ints(node, KEY_COLLAPSED_SLICE_DIMS),
                  node_ints(node, KEY_OPERAND_BATCHING_DIMS),
                  node_ints(node, KEY_START_INDEX_MAP),
                  node_ints(node, KEY_START_INDICES_BATCHING_DIMS)};
    write_batch_axes(arena, node, rule, &x, FACTOR_PARALLEL);
    write_operand_axes(arena, node, rule, &x);
}

/* Updates that are added can be added on any device, to a term of the operand. */
void write_scatter(Arena *arena, const Node *node, Rule *rule)
{
    int count = node->results.count;
    Indexing x = {count,
                  count + 1,
                  node_ints(node, KEY_UPDATE_WINDOW_DIMS),
                  node_ints(node, KEY_INSERTED_WINDOW_DIMS),
                  node_ints(node, KEY_INPUT_BATCHING_DIMS),
                  node_ints(node, KEY_SCATTER_DIMS_TO_OPERAND_DIMS),
                  node_ints(node, KEY_SCATTER_INDICES_BATCHING_DIMS)};
    bool adds = collective_combiner(node) == OP_ADD;
    write_batch_axes(arena, node, rule, &x, adds ? FACTOR_REDUCED : FACTOR_WHOLE);
    write_operand_axes(arena, node, rule, &x);
    for (int at = 0; at < count; at++) {
        rule->axes[at] = rule->axes[rule->operand_count + at] = rule->axes[0];
        rule->axes[x.slices + at] = rule->axes[x.slices];
    }
}
