#include "ir/counted.h"

#include "base/table.h"

/* Small enough that no sum of a few of them wraps in 32 bits. */
enum { LARGEST_COUNT = 1 << 26, DEEPEST_SUM = 4 };

/* slope * counter + offset */
typedef struct Affine {
    int64_t slope, offset;
} Affine;

static bool affine_of(const Value *value, const Value *counter, int depth, Affine *form)
{
    Element element = value->type.element;
    const Literal *literal = value_literal(value);
    if (value->type.rank || (element != ELEMENT_I32 && element != ELEMENT_I64))
        return false;
    if (value == counter || literal) {
        *form = (Affine){!literal, literal ? load_integer(element, literal->data) : 0};
        return form->offset > -LARGEST_COUNT && form->offset < LARGEST_COUNT;
    }
    const Node *node = value->node;
    Affine a, b;
    if (!node || !depth || (node->op != OP_ADD && node->op != OP_SUBTRACT) ||
        !affine_of(node_operand(node, 0), counter, depth - 1, &a) ||
        !affine_of(node_operand(node, 1), counter, depth - 1, &b))
        return false;
    int sign = node->op == OP_ADD ? 1 : -1;
    *form = (Affine){a.slope + sign * b.slope, a.offset + sign * b.offset};
    return true;
}

typedef struct Counter {
    const Value *value; /* the body's parameter */
    int64_t first, end;
} Counter;

static bool find_counter(const Node *loop, Counter *counter)
{
    const Region *condition = loop->regions.items[0], *body = loop->regions.items[1];
    const Node *test = condition->results.items[0]->node;
    if (!test || test->op != OP_COMPARE || node_int(test, KEY_COMPARISON_DIRECTION) != DIRECTION_LT)
        return false;
    FOR_EACH (parameter, condition->parameters) {
        if (parameter != node_operand(test, 0))
            continue;
        const Value *own = body->parameters.items[parameter_at];
        Affine first, end, next;
        if (!affine_of(node_operand(loop, parameter_at), NULL, 0, &first) ||
            !affine_of(node_operand(test, 1), NULL, 0, &end) ||
            !affine_of(body->results.items[parameter_at], own, 1, &next))
            return false;
        *counter = (Counter){own, first.offset, end.offset};
        return next.slope == 1 && next.offset == 1 && first.offset < end.offset;
    }
    return false;
}

int64_t count_trips(const Node *loop)
{
    FOR_EACH (node, loop->regions.items[0]->nodes)
        if (node->op != OP_COMPARE && node->op != OP_CONSTANT)
            return 0;
    Counter counter;
    return find_counter(loop, &counter) ? counter.end - counter.first : 0;
}

/* Whether the trips' updates are, in some order, all the slices of the array along one axis. */
static bool covers(const Node *update, Counter counter)
{
    Type whole = node_operand(update, 0)->type, part = node_operand(update, 1)->type;
    int stepped = 0;
    for (int d = 0; d < whole.rank; d++) {
        Affine start;
        if (part.dims[d] == whole.dims[d])
            continue;
        if (stepped++ || part.dims[d] != 1 || counter.end - counter.first != whole.dims[d] ||
            !affine_of(node_operand(update, 2 + d), counter.value, DEEPEST_SUM, &start) ||
            (start.slope != 1 && start.slope != -1) ||
            start.slope * (start.slope > 0 ? counter.first : counter.end - 1) + start.offset != 0)
            return false;
    }
    return true;
}

static void count_use(const PointerMap *uses, const Value *value)
{
    int *count = map_get(uses, value);
    if (count)
        ++*count;
}

static void count_uses_in(Arena *arena, const PointerMap *uses, const Region *region)
{
    FOR_EACH (node, region->nodes) {
        Values inputs = node->regions.count ? node_inputs(arena, node) : node->operands;
        FOR_EACH (input, inputs)
            count_use(uses, input);
    }
    FOR_EACH (result, region->results)
        count_use(uses, result);
}

const bool *overwritten_carries(Arena *arena, const Node *loop)
{
    const Region *condition = loop->regions.items[0], *body = loop->regions.items[1];
    bool *overwritten = NEW_ARRAY(arena, bool, loop->operands.count);
    int *counts = NEW_ARRAY(arena, int, loop->operands.count);
    Counter counter;
    if (!find_counter(loop, &counter))
        return overwritten;
    PointerMap uses = {0};
    FOR_EACH (parameter, body->parameters) {
        const Value *next = body->results.items[parameter_at];
        if (!next->node || next->node->op != OP_DYNAMIC_UPDATE_SLICE ||
            node_operand(next->node, 0) != parameter || map_get(&uses, next) ||
            !covers(next->node, counter))
            continue;
        const Value *forms[] = {parameter, next, condition->parameters.items[parameter_at]};
        for (int f = 0; f < COUNT_OF(forms); f++)
            map_set(arena, &uses, forms[f], &counts[parameter_at]);
    }
    count_uses_in(arena, &uses, condition);
    count_uses_in(arena, &uses, body);
    /* The update takes the carry, and the body returns the update. */
    for (int at = 0; at < loop->operands.count; at++)
        overwritten[at] = counts[at] == 2;
    return overwritten;
}
