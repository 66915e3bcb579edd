/* Between the sharding of a tensor and that of its factors. */
#include "shard/rule.h"

Assignment assignment_create(Arena *arena, const Rule *rule, const Mesh *mesh)
{
    return (Assignment){mesh, NEW_ARRAY(arena, Digits, rule->factors.count)};
}

Digits factor_digits(const Rule *rule, int tensor, int axis, const Sharding *sharding, int factor)
{
    Digits all = sharding_on(sharding, axis);
    for (int at = 0, current = rule->axes[tensor][axis].first;; current++) {
        const Factor *f = &rule->factors.items[current];
        Digits own = {0};
        int64_t left = f->size;
        for (; at < all.count; at++) {
            int radix = sharding->mesh->radices[all.items[at]];
            if (f->is_even && left % radix)
                break;
            left /= radix;
            digits_push(&own, all.items[at]);
        }
        if (current == factor)
            return own;
        if (left != 1)
            return (Digits){0};
    }
}

Digits axis_digits(const Rule *rule, AxisFactors axis, const Assignment *assignment)
{
    Digits all = {0};
    for (int factor = axis.first; factor < axis.first + axis.count; factor++) {
        Digits own = assignment->digits[factor];
        if (digits_set(all) & digits_set(own))
            break;
        all = digits_joined(all, own);
        if (digits_product(assignment->mesh, own) != rule->factors.items[factor].size)
            break;
    }
    return all;
}

Sharding tensor_sharding(const Rule *rule, int tensor, const Assignment *assignment)
{
    Sharding sharding = {.mesh = assignment->mesh};
    for (int d = 0; d < rule->tensors.items[tensor]->type.rank; d++)
        sharding_set(&sharding, d, axis_digits(rule, rule->axes[tensor][d], assignment));
    return sharding;
}

int axis_with_factor(const Rule *rule, int tensor, int factor)
{
    for (int d = 0; d < rule->tensors.items[tensor]->type.rank; d++) {
        AxisFactors axis = rule->axes[tensor][d];
        if (factor >= axis.first && factor < axis.first + axis.count)
            return d;
    }
    return -1;
}

int rule_add_factor(Arena *arena, Rule *rule, FactorKind kind, int64_t size)
{
    vec_push(arena, &rule->factors, (Factor){.kind = kind, .size = size});
    return rule->factors.count - 1;
}

void rule_bind(Rule *rule, int tensor, int64_t axis, int factor)
{
    rule->axes[tensor][axis] = (AxisFactors){factor, 1};
}

int rule_share_axis(Arena *arena, Rule *rule, FactorKind kind, int axis, int count)
{
    int factor = rule_add_factor(arena, rule, kind, vec_last(rule->tensors)->type.dims[axis]);
    rule->factors.items[factor].axis = axis;
    FOR_EACH (tensor, rule->tensors)
        if ((tensor_at < count || tensor_at >= rule->operand_count) && axis < tensor->type.rank)
            rule_bind(rule, tensor_at, axis, factor);
    return factor;
}
