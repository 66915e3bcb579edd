#include "support/random_schedule.h"

#include "base/hash.h"

enum { MOST_RANK = 3, MOST_ELEMENTS = 150 };

int roll(Dice *dice, int count)
{
    dice->state = hash_word(dice->state, 0);
    return (int)((dice->state >> 33) % (uint64_t)count);
}

plait_list roll_order(Arena *arena, Dice *dice, int count)
{
    int64_t *order = NEW_ARRAY(arena, int64_t, count);
    for (int at = 0; at < count; at++) {
        int other = roll(dice, at + 1);
        order[at] = order[other];
        order[other] = at;
    }
    return (plait_list){order, (size_t)count};
}

typedef struct Grower {
    Arena *arena;
    plait_graph *graph;
    Dice *dice;
    VEC(plait_tensor) made;
    plait_tensor x; /* the next operand */
    Dims shape;
    int64_t count;
} Grower;

static plait_list list_of(const Dims *dims)
{
    return (plait_list){dims->items, (size_t)dims->count};
}

static Type type_of(const Grower *g, plait_tensor tensor)
{
    return g->graph->graph->script.entries.items[tensor - 1].type;
}

static plait_tensor scalar(Grower *g)
{
    int32_t odd = 3 + 2 * roll(g->dice, 50);
    return plait_constant(g->graph, (plait_type){PLAIT_I32, 0, NULL}, &odd, NULL);
}

/* With an earlier tensor if one fits, which makes diamonds and broadcasts. */
static plait_tensor grow_binary(Grower *g)
{
    const char *op = roll(g->dice, 2) ? "add" : "subtract";
    plait_list order = roll_order(g->arena, g->dice, g->made.count);
    for (int at = 0; at < g->made.count; at++) {
        plait_tensor other = g->made.items[order.items[at]];
        plait_tensor sum = other == g->x || type_count(type_of(g, other)) > g->count
                               ? 0
                               : plait_binary(g->graph, op, g->x, other, NULL);
        if (sum)
            return sum;
    }
    return plait_binary(g->graph, "multiply", g->x, scalar(g), NULL);
}

static plait_tensor grow_broadcast(Grower *g)
{
    int added = roll(g->dice, g->shape.count + 1), extent = 2 + roll(g->dice, 4);
    if (g->shape.count == MOST_RANK || g->count * extent > MOST_ELEMENTS)
        return 0;
    Dims shape = {0}, axes = {0};
    for (int d = 0; d <= g->shape.count; d++) {
        dims_push(&shape, d == added ? extent : g->shape.items[axes.count]);
        if (d != added)
            dims_push(&axes, d);
    }
    plait_tensor spread = plait_broadcast(g->graph, g->x, list_of(&shape), list_of(&axes), NULL);
    return plait_binary(g->graph, "add", spread, hand_input(g->graph, list_of(&shape)), NULL);
}

static plait_tensor grow_reshape(Grower *g)
{
    Dims shape = dims_filled(1 + roll(g->dice, MOST_RANK), 1);
    for (int64_t rest = g->count, prime = 2; rest > 1; prime++)
        for (; rest % prime == 0; rest /= prime)
            shape.items[roll(g->dice, shape.count)] *= prime;
    return plait_reshape(g->graph, g->x, list_of(&shape), NULL);
}

static plait_tensor grow_transpose(Grower *g)
{
    return plait_transpose(g->graph, g->x, roll_order(g->arena, g->dice, g->shape.count), NULL);
}

static plait_tensor slice_along(Grower *g, int axis, int64_t start, int64_t limit, int64_t stride)
{
    Dims starts = dims_filled(g->shape.count, 0), limits = g->shape,
         strides = dims_filled(g->shape.count, 1);
    starts.items[axis] = start;
    limits.items[axis] = limit;
    strides.items[axis] = stride;
    return plait_slice(g->graph, g->x, list_of(&starts), list_of(&limits), list_of(&strides), NULL);
}

static plait_tensor grow_resize(Grower *g)
{
    int axis = roll(g->dice, g->shape.count), extent = (int)g->shape.items[axis];
    int cut = roll(g->dice, extent), kind = roll(g->dice, 7);
    Dims before = dims_filled(g->shape.count, 0), after = before;
    before.items[axis] = roll(g->dice, 3);
    after.items[axis] = roll(g->dice, 3);
    if (kind == 0)
        return plait_reverse(g->graph, g->x, PLAIT_LIST(axis), NULL);
    if (kind <= 2)
        return slice_along(g, axis, cut / 2, extent - roll(g->dice, (extent + 1) / 2),
                           1 + !roll(g->dice, 4));
    if (kind <= 4 || !cut)
        return g->count > MOST_ELEMENTS
                   ? 0
                   : plait_pad(g->graph, g->x, scalar(g), list_of(&before), list_of(&after), NULL);
    plait_tensor halves[] = {slice_along(g, axis, 0, cut, 1), slice_along(g, axis, cut, extent, 1)};
    return plait_concatenate(g->graph, PLAIT_LIST(halves[kind % 2], halves[!(kind % 2)]), axis,
                             NULL);
}

/* Half of them are spread over their operand again, as in a normalisation. */
static plait_tensor grow_reduce(Grower *g)
{
    plait_list axes = roll_order(g->arena, g->dice, g->shape.count);
    axes.count = 1 + (g->shape.count > 1 && !roll(g->dice, 4));
    plait_tensor sum =
        plait_reduce(g->graph, roll(g->dice, 5) ? "add" : "maximum", g->x, axes, NULL);
    if (roll(g->dice, 2))
        return sum;
    Dims kept = {0};
    for (int d = 0; d < g->shape.count; d++)
        if (ints_find((Ints){axes.items, (int)axes.count}, d) < 0)
            dims_push(&kept, d);
    plait_tensor spread = plait_broadcast(g->graph, sum, list_of(&g->shape), list_of(&kept), NULL);
    return plait_binary(g->graph, "subtract", g->x, spread, NULL);
}

static plait_tensor grow_dot(Grower *g)
{
    int axis = roll(g->dice, g->shape.count);
    if (g->count > MOST_ELEMENTS / 2)
        return 0;
    int64_t columns = 1 + roll(g->dice, 4);
    plait_tensor other = hand_input(g->graph, PLAIT_LIST(g->shape.items[axis], columns));
    return plait_dot(g->graph, g->x, other, PLAIT_LIST(axis), PLAIT_LIST(0), 0, NULL);
}

void add_random_operations(Arena *arena, plait_graph *graph, Dice *dice)
{
    static plait_tensor (*const kinds[])(Grower *) = {
        grow_binary, grow_broadcast, grow_binary, grow_reshape, grow_transpose,
        grow_resize, grow_resize,    grow_reduce, grow_reduce,  grow_dot};
    static const int largest[] = {40, 12, 5};
    Grower g = {.arena = arena, .graph = graph, .dice = dice};
    for (int rank = 1 + roll(dice, MOST_RANK); g.shape.count < rank;)
        dims_push(&g.shape, roll(dice, 12) ? 2 + roll(dice, largest[rank - 1] - 1) : 1);
    vec_push(arena, &g.made,
             plait_unary(graph, "negate", hand_input(graph, list_of(&g.shape)), NULL));
    for (int wanted = 2 + roll(dice, 4); g.made.count < wanted;) {
        g.x = roll(dice, 5) ? vec_last(g.made) : g.made.items[roll(dice, g.made.count)];
        g.shape = type_dims(type_of(&g, g.x));
        g.count = type_count(type_of(&g, g.x));
        plait_tensor grown = kinds[roll(dice, g.shape.count ? COUNT_OF(kinds) : 2)](&g);
        if (grown && (g.x != vec_last(g.made) || !roll(dice, 12)))
            plait_output(graph, vec_last(g.made), NULL);
        if (grown)
            vec_push(arena, &g.made, grown);
    }
    plait_output(graph, vec_last(g.made), NULL);
}
