/* The table of rules. */
#include "base/arith.h"
#include "ir/collective.h"
#include "shard/global.h"
#include "shard/rule.h"

#include <stdlib.h>

/* Every tensor has the same axes, or none; `whole` are those along which the operation works. */
static void write_except(Arena *arena, Rule *rule, uint64_t whole)
{
    for (int d = 0; d < rule_result(rule).rank; d++)
        rule_share_axis(arena, rule, whole >> d & 1 ? FACTOR_WHOLE : FACTOR_PARALLEL, d,
                        rule->operand_count);
}

/* The first `count` axes only number separate problems. */
static void write_batch(Arena *arena, Rule *rule, int count)
{
    for (int d = 0; d < count; d++)
        rule_share_axis(arena, rule, FACTOR_PARALLEL, d, rule->operand_count);
}

static void write_elementwise(Arena *arena, const Node *node, Rule *rule)
{
    (void)node;
    write_except(arena, rule, 0);
}

static void write_sort(Arena *arena, const Node *node, Rule *rule)
{
    int64_t axis = floor_mod(node_int(node, KEY_DIMENSION), rule_result(rule).rank);
    write_except(arena, rule, UINT64_C(1) << axis);
}

static void write_reverse(Arena *arena, const Node *node, Rule *rule)
{
    uint64_t reversed = 0;
    Ints axes = node_ints(node, KEY_DIMENSIONS);
    FOR_EACH (axis, axes)
        reversed |= UINT64_C(1) << axis;
    write_except(arena, rule, reversed);
}

static void write_bitcast(Arena *arena, const Node *node, Rule *rule)
{
    write_batch(arena, rule,
                (int)min_i64(node_operand(node, 0)->type.rank, rule_result(rule).rank));
}

static void write_top_k(Arena *arena, const Node *node, Rule *rule)
{
    write_batch(arena, rule, node_operand(node, 0)->type.rank - 1);
}

static void write_fft(Arena *arena, const Node *node, Rule *rule)
{
    write_batch(arena, rule, rule_result(rule).rank - node_ints(node, KEY_FFT_LENGTH).count);
}

static void write_matrices(Arena *arena, const Node *node, Rule *rule)
{
    write_batch(arena, rule, node_operand(node, 0)->type.rank - 2);
}

static void write_dot(Arena *arena, const Node *node, Rule *rule)
{
    DotSide sides[] = {dot_side(node, 0), dot_side(node, 1)};
    int next = 0;
    FOR_EACH (axis, sides[0].batch) {
        int factor = rule_share_axis(arena, rule, FACTOR_PARALLEL, next++, 0);
        rule_bind(rule, 0, axis, factor);
        rule_bind(rule, 1, sides[1].batch.items[axis_at], factor);
    }
    for (int side = 0; side < 2; side++) {
        Dims free_axes = dot_free_axes(&sides[side]);
        FOR_EACH (axis, free_axes)
            rule_bind(rule, side, axis, rule_share_axis(arena, rule, FACTOR_PARALLEL, next++, 0));
    }
    FOR_EACH (axis, sides[0].contracting) {
        int factor = rule_add_factor(arena, rule, FACTOR_REDUCED, sides[0].value->type.dims[axis]);
        rule_bind(rule, 0, axis, factor);
        rule_bind(rule, 1, sides[1].contracting.items[axis_at], factor);
    }
}

static bool is_one(const Value *value)
{
    const Literal *literal = value_literal(value);
    Element element = value->type.element;
    if (!literal || element_is(element, CLASS_COMPLEX))
        return false;
    return element_is(element, CLASS_FLOAT) ? load_float(element, literal->data) == 1
                                            : load_integer(element, literal->data) == 1;
}

/* Each device starts from the initial value, so it must be harmless to repeat, or be a term. Other
 * combiners keep their order, except that values with their indices are taken for an argmax. */
static bool reduces_in_parts(const Node *node, Op combiner)
{
    FOR_EACH (result, node->results)
        if (result->type.element != node_operand(node, result_at)->type.element)
            return false;
    if (node->results.count == 2)
        return node_operand(node, 1)->node && node_operand(node, 1)->node->op == OP_IOTA;
    if (combiner == OP_MULTIPLY)
        return is_one(node_operand(node, 1));
    return combiner != OP_COUNT && combiner != OP_XOR;
}

static void write_reduce(Arena *arena, const Node *node, Rule *rule)
{
    int count = node->results.count, next = 0;
    Type input = node_operand(node, 0)->type;
    rule->combiner = collective_combiner(node);
    bool in_parts = reduces_in_parts(node, rule->combiner);
    rule->term_count = in_parts && rule->combiner == OP_ADD ? 2 : 0;
    for (int d = 0; d < input.rank; d++) {
        int factor = ints_find(node_ints(node, KEY_DIMENSIONS), d) < 0
                         ? rule_share_axis(arena, rule, FACTOR_PARALLEL, next++, 0)
                         : rule_add_factor(arena, rule, in_parts ? FACTOR_REDUCED : FACTOR_WHOLE,
                                           input.dims[d]);
        for (int at = 0; at < count; at++)
            rule_bind(rule, at, d, factor);
    }
}

/* Inside a manual computation, the axes that a collective leaves alone may be sharded further. */
static void write_collective(Arena *arena, const Node *node, Rule *rule)
{
    static const Key keys[] = {KEY_ALL_GATHER_DIM, KEY_SCATTER_DIMENSION, KEY_SPLIT_DIMENSION,
                               KEY_CONCAT_DIMENSION};
    uint64_t moved = 0;
    for (int at = 0; at < COUNT_OF(keys); at++)
        if (attrs_find(node->attrs, keys[at]))
            moved |= UINT64_C(1) << node_int(node, keys[at]) % MAX_RANK;
    if (node->operands.count == 1)
        write_except(arena, rule, moved);
}

/* The digits that an edge takes over are a factor that only its outer side has. */
static void write_edge(Arena *arena, const Node *node, Rule *rule)
{
    int outer = is_marker(node, LEAVE_MANUAL);
    Type whole = rule->tensors.items[outer]->type, part = rule->tensors.items[!outer]->type;
    for (int d = 0; d < whole.rank; d++) {
        if (!whole.dims[d])
            continue;
        int manual = rule_add_factor(arena, rule, FACTOR_PARALLEL, whole.dims[d] / part.dims[d]);
        int rest = rule_add_factor(arena, rule, FACTOR_PARALLEL, part.dims[d]);
        rule->factors.items[manual].is_even = rule->factors.items[rest].is_even = true;
        rule->axes[outer][d] = (AxisFactors){manual, 2};
        rule_bind(rule, !outer, d, rest);
    }
}

/* JAX marks the calls, such as LAPACK's, whose leading axes number separate problems. */
static int batch_axes_of(const Node *node, const Rule *rule)
{
    const Attr *notes = attrs_named(node->attrs, "mhlo.frontend_attributes");
    const Attr *note =
        notes && notes->kind == ATTR_DICT ? attrs_named(notes->members, "num_batch_dims") : NULL;
    long count = note && note->kind == ATTR_STRING ? strtol(note->string.chars, NULL, 10) : 0;
    FOR_EACH (tensor, rule->tensors)
        for (int d = 0; d < count; d++)
            if (d >= tensor->type.rank || d >= rule_result(rule).rank ||
                tensor->type.dims[d] != rule_result(rule).dims[d])
                return 0;
    return rule->tensors.count && count > 0 ? (int)count : 0;
}

static void write_custom_call(Arena *arena, const Node *node, Rule *rule)
{
    if (is_edge(node)) {
        write_edge(arena, node, rule);
        return;
    }
    write_batch(arena, rule, batch_axes_of(node, rule));
    rule->exists = rule->factors.count > 0;
    for (int factor = 0; factor < rule->factors.count; factor++)
        rule->factors.items[factor].is_even = true; /* a handler might refuse what padding holds */
}

enum { ALL_OPERANDS = -1 };

typedef struct Row {
    RuleWriter *write;
    int first_term, term_count;
} Row;

/* The other elementwise operations are not listed, nor are collectives. */
static const Row rows[OP_COUNT] = {
    [OP_ADD] = {write_elementwise, 0, 2},
    [OP_SUBTRACT] = {write_elementwise, 0, 2},
    [OP_NEGATE] = {write_elementwise, 0, 1},
    [OP_MULTIPLY] = {write_elementwise, 0, 1}, /* or the second alone */
    [OP_DIVIDE] = {write_elementwise, 0, 1},
    [OP_CONVERT] = {write_elementwise, 0, 1},
    [OP_SELECT] = {write_elementwise, 1, 2},
    [OP_MAP] = {write_elementwise, 0, 0},
    [OP_SHARDING_CONSTRAINT] = {write_elementwise, 0, 1},
    [OP_PROPAGATION_BARRIER] = {write_elementwise, 0, 1},
    [OP_BITCAST_CONVERT] = {write_bitcast, 0, 0},
    [OP_IOTA] = {write_elementwise, 0, 0},
    [OP_BROADCAST_IN_DIM] = {write_broadcast, 0, 1},
    [OP_RESHAPE] = {write_reshape, 0, 1},
    [OP_TRANSPOSE] = {write_transpose, 0, 1},
    [OP_REVERSE] = {write_reverse, 0, 1},
    [OP_SLICE] = {write_slice, 0, 1},
    [OP_PAD] = {write_pad, 0, 2},
    [OP_CONCATENATE] = {write_concatenate, 0, ALL_OPERANDS},
    [OP_GATHER] = {write_gather, 0, 1},
    [OP_SCATTER] = {write_scatter, 0, 0},
    [OP_DYNAMIC_SLICE] = {write_dynamic_slice, 0, 1},
    [OP_DYNAMIC_UPDATE_SLICE] = {write_dynamic_update, 0, 2},
    [OP_REDUCE] = {write_reduce, 0, 0},
    [OP_REDUCE_WINDOW] = {write_reduce_window, 0, 0},
    [OP_SELECT_AND_SCATTER] = {write_select_and_scatter, 0, 0},
    [OP_SORT] = {write_sort, 0, 0},
    [OP_TOP_K] = {write_top_k, 0, 0},
    [OP_DOT_GENERAL] = {write_dot, 0, 0},
    [OP_CONVOLUTION] = {write_convolution, 0, 0},
    [OP_FFT] = {write_fft, 0, 0},
    [OP_CHOLESKY] = {write_matrices, 0, 0},
    [OP_TRIANGULAR_SOLVE] = {write_matrices, 0, 0},
    [OP_CUSTOM_CALL] = {write_custom_call, 0, 0},
};

static Rule blank_rule(Arena *arena, Values tensors, int operand_count)
{
    Rule rule = {true, operand_count, tensors, NEW_ARRAY(arena, AxisFactors *, tensors.count),
                 .combiner = OP_ADD};
    FOR_EACH (tensor, tensors) {
        rule.axes[tensor_at] = NEW_ARRAY(arena, AxisFactors, tensor->type.rank);
        rule.exists &= tensor->type.rank <= MAX_SHARDED_RANK;
    }
    return rule;
}

Rule rule_for(Arena *arena, const Node *node)
{
    Values tensors = {node->operands.items, node->operands.count, node->operands.count};
    FOR_EACH (result, node->results)
        vec_push(arena, &tensors, result);
    Rule rule = blank_rule(arena, tensors, node->operands.count);
    Row row = rows[node->op];
    if (!row.write && op_has(node->op, TRAIT_ELEMENTWISE | TRAIT_COLLECTIVE))
        row.write = op_has(node->op, TRAIT_COLLECTIVE) ? write_collective : write_elementwise;
    rule.exists &= row.write != NULL;
    if (!rule.exists)
        return rule;
    rule.first_term = row.first_term;
    rule.term_count = row.term_count == ALL_OPERANDS ? node->operands.count : row.term_count;
    row.write(arena, node, &rule);
    return rule;
}

Rule rule_alike(Arena *arena, Values tensors, int operand_count)
{
    Rule rule = blank_rule(arena, tensors, operand_count);
    rule.term_count = operand_count;
    if (rule.exists)
        write_except(arena, &rule, 0);
    return rule;
}
