/* The rules of views that regroup or repeat axes. */
#include "base/arith.h"
#include "shard/rule.h"

void write_broadcast(Arena *arena, const Node *node, Rule *rule)
{
    for (int d = 0; d < rule_result(rule).rank; d++)
        rule_share_axis(arena, rule, FACTOR_PARALLEL, d, 0);
    Ints axes = node_ints(node, KEY_BROADCAST_DIMENSIONS);
    FOR_EACH (axis, axes)
        if (node_operand(node, 0)->type.dims[axis_at] == rule_result(rule).dims[axis])
            rule_bind(rule, 0, axis_at, (int)axis);
}

void write_transpose(Arena *arena, const Node *node, Rule *rule)
{
    Ints order = node_ints(node, KEY_PERMUTATION);
    FOR_EACH (axis, order)
        rule_bind(rule, 0, axis, rule_share_axis(arena, rule, FACTOR_PARALLEL, axis_at, 0));
}

/* One side of a reshape, as its axes are used up from the outermost. */
typedef struct Side {
    Type type;
    AxisFactors *axes;
    int axis;
    int64_t left, done; /* of that axis; the product of all that came before */
} Side;

static bool has_more(Side *side)
{
    while (side->left == 1 && side->axis + 1 < side->type.rank)
        side->left = side->type.dims[++side->axis];
    return side->left > 1;
}

static void use_up(Side *side, int factor, int64_t size)
{
    AxisFactors *axis = &side->axes[side->axis];
    if (factor >= 0 && (!axis->count || axis->first + axis->count == factor))
        *axis = (AxisFactors){axis->count ? axis->first : factor, axis->count + 1};
    side->left /= size;
    side->done *= size;
}

/* Where [6, 5] meets [4, ...], a 2 is shared, and then nothing until both have ended an axis. */
void write_reshape(Arena *arena, const Node *node, Rule *rule)
{
    Side a = {node_operand(node, 0)->type, rule->axes[0], -1, 1, 1};
    Side b = {rule_result(rule), rule->axes[1], -1, 1, 1};
    while (type_count(a.type) && has_more(&a) && has_more(&b)) {
        int64_t size = gcd_i64(a.left, b.left);
        if (size == 1) {
            do {
                Side *behind = a.done * a.left < b.done * b.left ? &a : &b;
                use_up(behind, -1, behind->left);
                has_more(behind);
            } while (a.done * a.left != b.done * b.left);
            use_up(&a, -1, a.left);
            use_up(&b, -1, b.left);
            continue;
        }
        int factor = rule_add_factor(arena, rule, FACTOR_PARALLEL, size);
        rule->factors.items[factor].is_even =
            size != a.type.dims[a.axis] || size != b.type.dims[b.axis];
        use_up(&a, factor, size);
        use_up(&b, factor, size);
    }
}
