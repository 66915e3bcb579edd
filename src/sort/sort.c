/* Choosing a method. */
#include "sort/sorter.h"

/* Fewer rows than this are split as soon as they are long enough to pay for the launches. */
enum { ENOUGH_ROWS = 4, LEAST_SPLIT_ITEMS = 1 << 15 };

View sort_items(Sorter *s)
{
    if (!s->order.keys.count)
        return sort_by_merging(s);
    return !s->is_split && rank_cycles(s) <= radix_cycles(s) ? sort_by_ranks(s) : sort_by_radix(s);
}

static bool is_among(Values values, const Value *value)
{
    FOR_EACH (other, values)
        if (other == value)
            return true;
    return false;
}

static const Tensor *tensor_of(Arena *arena, const Value *value)
{
    Tensor tensor = {value->type.element, type_count(value->type), value};
    return COPY_ARRAY(arena, &tensor, 1);
}

static void add_tensors(Sorter *s, const Unit *unit)
{
    Arena *arena = s->code.arena;
    const Node *node = unit->node;
    FOR_EACH (result, node->results) {
        /* The indices of top_k have no operand, and the fuser does not store one that counts. */
        bool is_stored = result_at < node->operands.count &&
                         is_among(unit->inputs, node_operand(node, result_at));
        vec_push(arena, &s->operands,
                 is_stored ? tensor_of(arena, node_operand(node, result_at))
                           : tensor_create(arena, result->type.element, 0));
        vec_push(arena, &s->results,
                 is_among(unit->outputs, result) ? tensor_of(arena, result) : NULL);
    }
}

SortLaunches sort_launches(Arena *arena, const Unit *unit, const Target *target)
{
    const Node *node = unit->node;
    Type type = node_operand(node, 0)->type;
    int axis = sort_axis(node);
    Sorter s = {.code = {.arena = arena},
                .order = order_of(arena, node),
                .rows = type_count(type) / type.dims[axis],
                .length = type.dims[axis],
                .stride = type_span(type, axis + 1, type.rank),
                .kept = node_result(node, 0)->type.dims[axis],
                .capacity = type.dims[axis]};
    s.lanes = target->vector_bytes / element_bytes(s.order.lane);
    add_tensors(&s, unit);
    if (target_is_gpu(target)) {
        sort_on_gpu(&s, &target->gpu);
    } else if (selection_pays(&s)) {
        select_first(&s);
    } else {
        s.is_split = s.length > (s.rows < ENOUGH_ROWS ? LEAST_SPLIT_ITEMS : MOST_UNSPLIT_ITEMS);
        write_results(&s, sort_items(&s));
    }
    return s.launches;
}
